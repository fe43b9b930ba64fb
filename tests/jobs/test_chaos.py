"""Random mishaps, revisions and kills lose no answer, book none twice, and keep to the risk."""

from collections import Counter

from jobs.chaos import RISK, play
from scipy.stats import binom

TRIALS, MISHAPS = 8, 11


def test_a_team_that_makes_every_mistake():
    outcomes = [play(seed) for seed in range(TRIALS)]
    assert sum(is_false for is_false, _ in outcomes) <= binom.ppf(0.99, TRIALS, RISK)
    assert len(sum((played for _, played in outcomes), Counter())) == MISHAPS
