"""Draw the unknown truths of training instances from their labels and their features.

Drawn from its labels alone, a truth would have less to do with the features than a real one has, and further labels
would look useless. So two predictors guess each instance from the others, and are trusted as far as the labels bear
them out. No test instance plays a part.
"""

from contextlib import suppress
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import sparse
from scipy.special import log_softmax, logsumexp, softmax

from crowdcost.core.labels import Codes, Floats
from crowdcost.planning.training.learners import Learner, TrainingError

_BLOCK, _MOST_FOR_LEARNER = 800, 2_000
_RIDGES = np.geomspace(0.01, 100, 9)
_TINY, _MOST_TRUST = 1e-300, 50.0


def draw_truths(chances: Floats, rows: np.ndarray, numbers: Any, learner: Learner, rng: Generator) -> Codes:
    """`chances` is [instance, class], from the labels of `rows`; `numbers` is the matrix of features, or None."""
    guesses = [_learner_guesses(chances, rows, learner, rng)]
    if numbers is not None:
        smoothed = np.empty_like(chances)
        for block in np.array_split(rng.permutation(len(rows)), -(-len(rows) // _BLOCK)):
            smoothed[block] = _left_out_fit(_similarities(numbers[rows[block]]), chances[block])
        guesses.append(smoothed)
    log_chances = np.log(chances + _TINY)
    evidence = np.tensordot(_trust(np.array(guesses), log_chances), guesses, 1)
    return np.asarray((log_chances + evidence + rng.gumbel(size=chances.shape)).argmax(axis=1), np.int32)


def _learner_guesses(chances: Floats, rows: np.ndarray, learner: Learner, rng: Generator) -> Floats:
    """The user's own model, trained on the other half, may see what a plain smoother cannot."""
    guesses, likeliest = np.zeros_like(chances), chances.argmax(axis=1).astype(np.int32)
    halves = np.array_split(rng.permutation(len(rows)), 2)
    for own, other in (halves, halves[::-1]):
        train = other[:_MOST_FOR_LEARNER]
        with suppress(TrainingError):
            guesses[own, learner.predict(rows[train], likeliest[train], rows[own], int(rng.integers(2**31)))] = 1
    return np.asarray(guesses - guesses.mean(axis=0))


def _similarities(numbers: Any) -> Floats:
    """A linear kernel plus a Gaussian one, each of size about 1."""
    if sparse.issparse(numbers):
        products = (numbers.astype(float) @ numbers.T).toarray()
        products += products.mean() - products.mean(axis=0) - products.mean(axis=1)[:, None]
    else:
        numbers = np.asarray(numbers, float)
        scaled = (numbers - np.nanmean(numbers, axis=0)) / np.nanstd(numbers, axis=0)
        scaled[~np.isfinite(scaled)] = 0
        products = scaled @ scaled.T
    products = np.nan_to_num(products / (products.diagonal().mean() or 1))
    lengths = products.diagonal()
    return np.asarray(products + np.exp(2 * products - lengths - lengths[:, None]))


def _left_out_fit(similarities: Floats, chances: Floats) -> Floats:
    """Kernel ridge regression's prediction of each row from all the others, which has a closed form."""
    centred = chances - chances.mean(axis=0)
    values, vectors = np.linalg.eigh(similarities)
    rotated, squares = vectors.T @ centred, vectors**2
    misses = []
    for ridge in _RIDGES:
        weights = 1 / (np.maximum(values, 0) + ridge)
        misses.append(vectors @ (weights[:, None] * rotated) / (squares @ weights)[:, None])
    return np.asarray(centred - min(misses, key=lambda miss: float(np.sum(miss**2))))


def _trust(guesses: Floats, log_chances: Floats) -> Floats:
    """The weight of each [predictor, instance, class] in the log-odds that makes the labels likeliest."""
    from scipy.optimize import minimize

    log_shares = logsumexp(log_chances, axis=0) - np.log(len(log_chances))

    def misfit(weights: Floats) -> tuple[float, Floats]:
        log_prior = log_softmax(log_shares + np.tensordot(weights, guesses, 1), axis=1)
        joint = log_prior + log_chances - log_shares
        slopes = np.tensordot(guesses, np.exp(log_prior) - softmax(joint, axis=1), 2)
        return -float(logsumexp(joint, axis=1).sum()), slopes

    start = np.zeros(len(guesses))
    return np.asarray(minimize(misfit, start, jac=True, method="L-BFGS-B", bounds=[(0, _MOST_TRUST)] * len(start)).x)
