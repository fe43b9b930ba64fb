"""Random mishaps, revisions and kills lose no answer, and book none twice.

`play` checks that. Whether the bounds keep to their risk takes far more jobs, which `make chaos` plays.
"""

from collections import Counter

from jobs.chaos import play

TRIALS, MISHAPS = 3, 11


def test_a_team_that_makes_every_mistake():
    played = sum((play(seed)[1] for seed in range(TRIALS)), Counter())
    assert len(played) == MISHAPS
