"""What it costs to learn the workers' weights, and when that beats majority vote (Fang et al. 2018).

The learned rule is the one with the fewest mistakes on gold tasks, from a finite class that was fixed beforehand and
holds the rule with the true weights. Unsupervised EM is not covered.
"""

import math
from dataclasses import dataclass

from crowdcost.core import checks
from crowdcost.theory._chernoff import chernoff_rate
from crowdcost.theory._guarantee import NoGuarantee, round_up
from crowdcost.theory._hoeffding import hoeffding_rate, overlap_at_rate
from crowdcost.theory._learning import excess_scale, noisy_sample_size
from crowdcost.theory._pools import PoolLike, as_pool, class_count
from crowdcost.theory._rules import Rule

_RATES = {"hoeffding": hoeffding_rate, "chernoff": chernoff_rate}


@dataclass(frozen=True)
class CostComplexity:
    """`overlap` workers each label `calibration_tasks` gold tasks: `labels` in all. The rule then errs at most `error`.

    Both counts must be met; their product alone promises nothing. Majority vote learns nothing, so it has no
    calibration tasks, and its `labels` are those of one task.
    """

    overlap: int
    calibration_tasks: int
    labels: int
    error: float


def cost_complexity(
    pool: PoolLike,
    target_error: float,
    *,
    rule: Rule = "majority",
    classes: int | None = None,
    bound: str = "hoeffding",
    epsilon: float | None = None,
    delta: float = 0.05,
    hypotheses: float | None = None,
    log_hypotheses: float | None = None,
) -> CostComplexity | NoGuarantee:
    """Fang et al.'s Theorem 1 and Corollaries 3-6 (eq. 7 and 16-19) in valid form: the cost of calibrating one crew.

    `target_error` is for the rule with true weights, by the "hoeffding" or "chernoff" `bound`. A learned rule needs
    `epsilon` and a class size, and errs at most `target_error + epsilon`, with probability 1 - `delta`. Errors are
    averages over the crews that the pool can give.

    One accuracy or one matrix as the pool gives the case of identical workers. The size of the job is not in the cost:
    see `job_labels`. The learned rule is the one with the fewest mistakes on gold tasks, among `hypotheses` rules that
    were fixed beforehand and include the one with the true weights. Weights that are learnt without gold, as by EM, are
    not covered.
    """
    workers, target = as_pool(pool, classes), checks.rate("target_error", target_error)
    overlap = overlap_at_rate(workers.classes, target, _RATES[checks.choice("bound", bound, _RATES)](workers, rule))
    if rule == "majority":
        return overlap if isinstance(overlap, NoGuarantee) else CostComplexity(overlap, 0, overlap, target)
    epsilon = checks.rate("epsilon", epsilon)
    if target >= 0.5:
        return NoGuarantee("calibration needs a target error below 50%")
    # The lemma's count exceeds what `learned_error_bound` needs, so the error holds for any number of classes.
    tasks = calibration_tasks(
        target, epsilon=epsilon, delta=delta, hypotheses=hypotheses, log_hypotheses=log_hypotheses
    )
    if isinstance(overlap, NoGuarantee):
        return overlap
    if isinstance(tasks, NoGuarantee):
        return tasks
    return CostComplexity(overlap, tasks, overlap * tasks, min(1.0, target + epsilon))


def calibration_tasks(
    rule_error: float,
    *,
    epsilon: float,
    delta: float = 0.05,
    hypotheses: float | None = None,
    log_hypotheses: float | None = None,
    classes: int = 2,
) -> int | NoGuarantee:
    """Gold tasks after which the learned rule differs from the true one on under `epsilon` of tasks.

    The lemma takes the true rule's mistakes to be independent of the labels. `learned_error_bound` does not.

    This is Fang et al.'s Lemma 1 (eq. 14), for two classes and a rule learned as in `cost_complexity`.
    """
    tasks = noisy_sample_size(
        checks.rate("rule_error", rule_error),
        epsilon=epsilon,
        delta=delta,
        hypotheses=hypotheses,
        log_hypotheses=log_hypotheses,
    )
    return tasks if class_count(classes) == 2 else NoGuarantee("the lemma is for two classes")


def learned_error_bound(
    rule_error: float,
    calibration_tasks: int,
    *,
    delta: float = 0.05,
    hypotheses: float | None = None,
    log_hypotheses: float | None = None,
) -> float:
    """With probability 1 - `delta`, the learned rule errs at most this, if the true weights give `rule_error`.

    This is the curve of Fang et al.'s section 5.1 and Figure 2, for a rule learned as in `cost_complexity`.
    """
    tasks = checks.count("calibration_tasks", calibration_tasks)
    excess = math.sqrt(excess_scale(delta, hypotheses, log_hypotheses) / tasks)
    return min(1.0, checks.rate("rule_error", rule_error) + excess)


def crossover_tasks(
    rival_error: float,
    rule_error: float,
    *,
    delta: float = 0.05,
    hypotheses: float | None = None,
    log_hypotheses: float | None = None,
) -> int | NoGuarantee:
    """Calibration tasks that bring `learned_error_bound` below `rival_error`, such as majority vote's exact error.

    This many suffice; nothing follows for fewer.

    It is the crossover of Fang et al.'s section 5.1, in valid form.
    """
    gain = checks.rate("rival_error", rival_error) - checks.rate("rule_error", rule_error)
    scale = excess_scale(delta, hypotheses, log_hypotheses)
    if gain <= 0:
        return NoGuarantee("the rule is no better than its rival even with the true weights")
    return round_up(scale / gain / gain)


def learned_error_range(rule_error: float, disagreement: float) -> tuple[float, float]:
    """The least and the most that a rule can err, if it differs from one with `rule_error` this often.

    It takes the place of Fang et al.'s eq. 13, and needs no premise.
    """
    error, differs = checks.rate("rule_error", rule_error), checks.rate("disagreement", disagreement)
    return abs(error - differs), min(1.0, error + differs)


def independent_learned_error(rule_error: float, disagreement: float, *, classes: int = 2) -> float:
    """A learned rule's error, if it differs from one with `rule_error` independently, and evenly over the classes.

    For two classes this is Fang et al.'s eq. 13.
    """
    error, differs = checks.rate("rule_error", rule_error), checks.rate("disagreement", disagreement)
    return error + differs - error * differs * class_count(classes) / (classes - 1)


def job_labels(tasks: int, overlap: int, *, calibration_tasks: int = 0, reuse: bool = False) -> int:
    """The labels that a whole job takes. With `reuse`, calibration tasks are drawn from the job's own."""
    tasks, extra = checks.count("tasks", tasks), checks.count("calibration_tasks", calibration_tasks, least=0)
    return checks.count("overlap", overlap) * (max(tasks, extra) if reuse else tasks + extra)


def break_even_tasks(majority_overlap: int, overlap: int, calibration_tasks: int) -> int | None:
    """The smallest job on which a learned rule takes fewer labels than majority vote, or None if there is none."""
    saved = checks.count("majority_overlap", majority_overlap) - checks.count("overlap", overlap)
    extra = checks.count("calibration_tasks", calibration_tasks, least=0)
    return int(overlap) * extra // saved + 1 if saved > 0 else None
