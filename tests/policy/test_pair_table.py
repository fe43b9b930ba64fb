"""The short cuts for hundreds of classes, against the plain arithmetic."""

import numpy as np
import pytest

from crowdcost.policy.certify.ranking import class_at, place_of
from crowdcost.proof.error_kinds import ErrorKinds
from crowdcost.specification.pair_table import PairTable
from crowdcost.specification.targets import Targets

CLASSES = 150


@pytest.mark.parametrize("decline_rate", [0, 0.1])
@pytest.mark.parametrize(
    ("stated", "irregular"),
    [
        ({}, 0),
        ({"target_recall": {0: 0.9, 7: 0.8}, "target_precision": {0: 0.9, 149: 0.7}}, 0),
        ({"costs": {(0, 1): 5, (30, 2): 0.5}}, 2),
        ({"tolerance": 2}, CLASSES),
    ],
)
def test_split_tables_give_what_whole_ones_do(stated, irregular, decline_rate):
    rng = np.random.default_rng(0)
    error_kinds = ErrorKinds.of(Targets.checked(target_error=0.05, **stated).for_classes(range(CLASSES)).limited)
    weight = rng.uniform(0.1, 1, len(error_kinds.kinds))
    chances = [(1 - decline_rate) * kind.errors + decline_rate * kind.if_declined for kind in error_kinds.kinds]
    (table,) = error_kinds.loss(weight, decline_rate)
    np.testing.assert_allclose(table, np.tensordot(weight, chances, 1))

    belief, barred = rng.dirichlet(np.full(CLASSES, 0.05), (2, 250)), rng.random(CLASSES) < 0.2
    split, means = PairTable.of(table), belief @ table
    assert len(split.irregular) == irregular
    label = split.least(belief, barred)
    assert not barred[label].any()
    np.testing.assert_allclose(split.mean(belief, label), means[..., ~barred].min(axis=-1), atol=1e-8)
    label = rng.integers(CLASSES, size=label.shape)
    for kind, own in zip(error_kinds.kinds, chances, strict=True):
        plain = (belief * own.T[label]).sum(axis=-1)
        np.testing.assert_allclose(kind.chance(belief, label, decline_rate), plain, atol=1e-12)


def test_ranks_are_those_of_a_stable_sort():
    rng = np.random.default_rng(0)
    belief, task = rng.integers(4, size=(50, 9)) / 4, rng.integers(50, size=300)
    place = rng.integers(9, size=300)
    label = np.argsort(-belief, axis=1, kind="stable")[task, place]
    np.testing.assert_array_equal(class_at(belief, task, place), label)
    np.testing.assert_array_equal(place_of(belief[task], label), place)
