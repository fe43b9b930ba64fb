import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.sparse import csr_array

from crowdcost.models.learner.svm import Examples


@pytest.mark.parametrize("classes", [2, 5])
def test_it_finds_the_least_of_its_stated_loss(classes):
    rng = np.random.default_rng(classes)
    rows = (rng.normal(size=(40, 6)) * (rng.random((40, 6)) < 0.6) / 2).astype(np.float32)
    label, weight = rng.integers(classes, size=40).astype(np.int32), rng.uniform(0.1, 1, 40)

    def loss(flat):
        scores = rows @ flat.reshape(6, classes)
        shortfall = np.maximum(1 - (scores[np.arange(40), label, None] - scores), 0)
        shortfall[np.arange(40), label] = 0
        return flat @ flat / 2 + weight @ (shortfall**2).sum(axis=1)

    best = minimize(loss, np.zeros(6 * classes)).x.reshape(6, classes)
    examples = Examples.of(csr_array(rows), label, weight, classes)
    weights = examples.fitted(np.arange(40), rng, passes=300)
    assert examples.scores(weights, np.arange(40)) == pytest.approx(rows @ best, abs=1e-3)


def test_features_that_no_example_has_or_that_do_not_fit_count_for_nothing(monkeypatch):
    monkeypatch.setattr("crowdcost.models.learner.svm._MOST_WEIGHTS", 4)
    rows = csr_array(np.array([[1, 0, 1, 0], [0, 1, 0, 0], [1, 0, 0, 0], [0, 1, 0, 0]], np.float32))
    examples = Examples.of(rows, np.array([0, 1, 0, 1], np.int32), np.ones(4), 2)
    scores = examples.scores_of(examples.fitted(np.arange(4), np.random.default_rng(0)), csr_array(np.eye(4)))
    assert np.sign(scores[:, 0]).tolist() == [1, -1, 0, 0]
