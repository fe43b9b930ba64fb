"""What theorems guarantee about crowd labels: Wang & Zhou 2016, Fang et al. 2018, and sharper results.

Every result assumes that labels are independent given the truth, and that all tasks are equally hard. Real crowds
break both; `crowdcost.forecast` does not assume them. Outside its other premises a bound returns `NoGuarantee`.

A `pool` is an accuracy, a list of accuracies, one or more confusion matrices, or an `Accuracies`, `BetaPool` or
`Confusions`. Each task draws its workers afresh from a pool, while a `crew` is a list of workers who each give one
label. A one-coin worker is right with a fixed chance, and otherwise gives any other class alike.

A `rule` says what a label adds to its class, from a worker of accuracy w among K classes: "majority" adds 1,
"weighted" w, "linear" Kw - 1 (as `aggregate`'s method "weighted" does) and "one-coin" ln((K - 1) w / (1 - w)).
"dawid-skene" adds ln P(label given k) to each class k. A rule of your own is a `WeightedVote` or a `ScoreRule`. Where
a rule needs full confusion matrices, workers * classes**3 can be at most 10**7.

The number of hypotheses is given as `hypotheses`, or as its natural logarithm `log_hypotheses`. Ties are broken at
random, counts are rounded up, and errors are capped at 1. A search that finds nothing returns None.

Names that start with `printed_` give a formula as published: unrounded, with no check of its premises, and even where
it is wrong. A function that cites no paper goes beyond them.
"""

# ruff: noqa: I001
from crowdcost.theory._chernoff import (
    chernoff_error as chernoff_error,
    chernoff_overlap as chernoff_overlap,
    crew_chernoff_bound as crew_chernoff_bound,
)
from crowdcost.theory._complexity import (
    CostComplexity as CostComplexity,
    break_even_tasks as break_even_tasks,
    calibration_tasks as calibration_tasks,
    cost_complexity as cost_complexity,
    crossover_tasks as crossover_tasks,
    independent_learned_error as independent_learned_error,
    job_labels as job_labels,
    learned_error_bound as learned_error_bound,
    learned_error_range as learned_error_range,
)
from crowdcost.theory._crews import (
    crew_majority_error as crew_majority_error,
    weighted_vote_bracket as weighted_vote_bracket,
    weighted_vote_error as weighted_vote_error,
)
from crowdcost.theory._fit import fit_beta_pool as fit_beta_pool
from crowdcost.theory._guarantee import NoGuarantee as NoGuarantee
from crowdcost.theory._hoeffding import (
    ScoreMoments as ScoreMoments,
    crew_error_bound as crew_error_bound,
    fixed_crew_overlap as fixed_crew_overlap,
    hoeffding_error as hoeffding_error,
    hoeffding_overlap as hoeffding_overlap,
    linear_vote_bound as linear_vote_bound,
    score_moments as score_moments,
)
from crowdcost.theory._learning import (
    BUDGET_CONSTANT as BUDGET_CONSTANT,
    ETA_STAR as ETA_STAR,
    TrainingBudget as TrainingBudget,
    best_repeats as best_repeats,
    budget_factor as budget_factor,
    cheapest_budget as cheapest_budget,
    clean_sample_size as clean_sample_size,
    noisy_disagreement as noisy_disagreement,
    noisy_sample_size as noisy_sample_size,
    repeat_cost as repeat_cost,
    total_budget as total_budget,
)
from crowdcost.theory._limits import (
    bhattacharyya_exponent as bhattacharyya_exponent,
    chernoff_information as chernoff_information,
    error_lower_bound as error_lower_bound,
    overlap_lower_bound as overlap_lower_bound,
    sequential_lower_bound as sequential_lower_bound,
)
from crowdcost.theory._majority import (
    crowd_is_cheaper as crowd_is_cheaper,
    least_overlap as least_overlap,
    majority_error as majority_error,
    normal_error as normal_error,
)
from crowdcost.theory._pools import Accuracies as Accuracies, BetaPool as BetaPool, Confusions as Confusions
from crowdcost.theory._printed import (
    printed_cost_complexity as printed_cost_complexity,
    printed_crew_bound as printed_crew_bound,
    printed_crossover_tasks as printed_crossover_tasks,
    printed_geometric_mean as printed_geometric_mean,
    printed_least_overlap as printed_least_overlap,
    printed_linear_vote_exponent as printed_linear_vote_exponent,
    printed_majority_error as printed_majority_error,
    printed_overlap as printed_overlap,
    printed_total_labels as printed_total_labels,
)
from crowdcost.theory._rules import ScoreRule as ScoreRule, WeightedVote as WeightedVote
from crowdcost.theory._sequential import (
    Stopping as Stopping,
    class_posterior as class_posterior,
    lead_error_bound as lead_error_bound,
    least_lead as least_lead,
    stop_at_lead as stop_at_lead,
)

__all__ = [name for name in dir() if not name.startswith("_")]
