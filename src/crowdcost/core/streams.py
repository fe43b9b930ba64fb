"""Random streams. Each use of chance has its own, so that neither threads nor other uses can change its draws."""

from enum import IntEnum, unique

import numpy as np


@unique
class Stream(IntEnum):
    """A number is never changed or used again: an audit's sample must come out the same in every release."""

    FITTED_PART = 0
    CHAINS = 1
    BASELINE_SEATS = 2
    BASELINE_JOBS = 3
    SIMULATED_TASKS = 4
    SIMULATED_LABELS = 5
    SIMULATE = 6
    CROSSOVER = 7
    LABEL_SUBSETS = 8
    BACKTEST_TRIALS = 9
    BACKTEST_TASKS = 10
    TIES = 12
    THINNED_GOLD = 13
    SIMULATED_HIRES = 14
    TRUSTED_GOLD = 15
    TRUSTED_PARTS = 16
    GOLD_PARTS = 19
    TRAINING_FOLDS = 20
    TRAINING_TRUTHS = 21
    TRAINING_PURCHASES = 22
    DESCRIBED_CROWD = 23
    JOB_TASKS = 30
    JOB_PLANS = 31
    JOB_COINS = 32
    JOB_ARRIVALS = 33
    RECORDED_SOURCE = 34
    JOB_PROBES = 35
    JOB_LESSONS = 36
    RATES = 38
    PAGE_ORDER = 47
    BALANCED_TASKS = 50
    STRATIFIED_INTERVAL = 51
    AUDIT = 0xA0D17

    def rng(self, seed: int, *index: int) -> np.random.Generator:
        """`index` tells apart the repeats of one use."""
        return np.random.default_rng([seed, self, *index])
