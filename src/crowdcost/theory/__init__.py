"""What theorems guarantee about crowd labels: Wang & Zhou 2016, Fang et al. 2018, and sharper results.

Every result assumes that labels are independent given the truth, and that all tasks are equally hard. Real crowds
break both; `crowdcost.forecast` does not assume them. Outside its other premises a bound returns `NoGuarantee`.

A `pool` is an accuracy, a list of accuracies, one or more confusion matrices, or an `Accuracies`, `BetaPool` or
`Confusions`. A `rule` is "majority", "weighted", "linear", "one-coin", "dawid-skene", a `WeightedVote` or a
`ScoreRule`. Names that start with `printed_` give a formula as published, even where it is wrong.
"""

from crowdcost.theory._chernoff import chernoff_error, chernoff_overlap, crew_chernoff_bound
from crowdcost.theory._complexity import (
    CostComplexity,
    break_even_tasks,
    calibration_tasks,
    cost_complexity,
    crossover_tasks,
    independent_learned_error,
    job_labels,
    learned_error_bound,
    learned_error_range,
)
from crowdcost.theory._crews import crew_majority_error, weighted_vote_bracket, weighted_vote_error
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
from crowdcost.theory._limits import (
    bhattacharyya_exponent,
    chernoff_information,
    error_lower_bound,
    overlap_lower_bound,
    sequential_lower_bound,
)
from crowdcost.theory._majority import crowd_is_cheaper, least_overlap, majority_error, normal_error
from crowdcost.theory._pools import Accuracies, BetaPool, Confusions
from crowdcost.theory._printed import (
    printed_cost_complexity,
    printed_crew_bound,
    printed_crossover_tasks,
    printed_geometric_mean,
    printed_least_overlap,
    printed_linear_vote_exponent,
    printed_majority_error,
    printed_overlap,
    printed_total_labels,
)
from crowdcost.theory._rules import ScoreRule, WeightedVote
from crowdcost.theory._sequential import Stopping, class_posterior, lead_error_bound, least_lead, stop_at_lead

__all__ = [
    "BUDGET_CONSTANT",
    "ETA_STAR",
    "Accuracies",
    "BetaPool",
    "Confusions",
    "CostComplexity",
    "NoGuarantee",
    "ScoreMoments",
    "ScoreRule",
    "Stopping",
    "TrainingBudget",
    "WeightedVote",
    "best_repeats",
    "bhattacharyya_exponent",
    "break_even_tasks",
    "budget_factor",
    "calibration_tasks",
    "cheapest_budget",
    "chernoff_error",
    "chernoff_information",
    "chernoff_overlap",
    "class_posterior",
    "clean_sample_size",
    "cost_complexity",
    "crew_chernoff_bound",
    "crew_error_bound",
    "crew_majority_error",
    "crossover_tasks",
    "crowd_is_cheaper",
    "error_lower_bound",
    "fit_beta_pool",
    "fixed_crew_overlap",
    "hoeffding_error",
    "hoeffding_overlap",
    "independent_learned_error",
    "job_labels",
    "lead_error_bound",
    "learned_error_bound",
    "learned_error_range",
    "least_lead",
    "least_overlap",
    "linear_vote_bound",
    "majority_error",
    "noisy_disagreement",
    "noisy_sample_size",
    "normal_error",
    "overlap_lower_bound",
    "printed_cost_complexity",
    "printed_crew_bound",
    "printed_crossover_tasks",
    "printed_geometric_mean",
    "printed_least_overlap",
    "printed_linear_vote_exponent",
    "printed_majority_error",
    "printed_overlap",
    "printed_total_labels",
    "repeat_cost",
    "score_moments",
    "sequential_lower_bound",
    "stop_at_lead",
    "total_budget",
    "weighted_vote_bracket",
    "weighted_vote_error",
]
