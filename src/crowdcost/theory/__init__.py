"""What theorems guarantee about crowd labels: Wang & Zhou 2016, Fang et al. 2018, and sharper results.

Every result assumes that labels are independent given the truth, and that all tasks are equally hard. Real crowds
break both; `crowdcost.forecast` does not assume them. Outside its other premises a bound returns `NoGuarantee`.

A `pool` is an accuracy, a list of accuracies, one or more confusion matrices, or an `Accuracies`, `BetaPool` or
`Confusions`. A `rule` is "majority", "weighted", "linear", "one-coin", "dawid-skene", a `WeightedVote` or a
`ScoreRule`. Names that start with `printed_` give a formula as published, even where it is wrong.
"""

from crowdcost.theory._fit import fit_beta_pool
from crowdcost.theory._guarantee import NoGuarantee
from crowdcost.theory._hoeffding import (
    ScoreMoments,
    crew_error_bound,
    fixed_crew_overlap,
    hoeffding_error,
    hoeffding_overlap,
    linear_vote_bound,
    score_moments,
)
from crowdcost.theory._learning import (
    BUDGET_CONSTANT,
    ETA_STAR,
    TrainingBudget,
    best_repeats,
    budget_factor,
    cheapest_budget,
    clean_sample_size,
    noisy_disagreement,
    noisy_sample_size,
    repeat_cost,
    total_budget,
)
from crowdcost.theory._majority import crowd_is_cheaper, least_overlap, majority_error, normal_error
from crowdcost.theory._pools import Accuracies, BetaPool, Confusions
from crowdcost.theory._rules import ScoreRule, WeightedVote

__all__ = [
    "BUDGET_CONSTANT",
    "ETA_STAR",
    "Accuracies",
    "BetaPool",
    "Confusions",
    "NoGuarantee",
    "ScoreMoments",
    "ScoreRule",
    "TrainingBudget",
    "WeightedVote",
    "best_repeats",
    "budget_factor",
    "cheapest_budget",
    "clean_sample_size",
    "crew_error_bound",
    "crowd_is_cheaper",
    "fit_beta_pool",
    "fixed_crew_overlap",
    "hoeffding_error",
    "hoeffding_overlap",
    "least_overlap",
    "linear_vote_bound",
    "majority_error",
    "noisy_disagreement",
    "noisy_sample_size",
    "normal_error",
    "repeat_cost",
    "score_moments",
    "total_budget",
]
