"""`next_batch` as one step of a policy: when to stop instead, and the sentences that explain it."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from crowdcost.core.labels import UNKNOWN, Flags, Labels, Offsets, Votes
from crowdcost.core.phrases import as_given, counted, estimate, money, percent, share
from crowdcost.core.sources import UNPRICED
from crowdcost.models.aggregation.methods import Method
from crowdcost.planning.stopping import GoldScore, assessments_on_gold, lasting_error, score_on_gold, without_gold
from crowdcost.policy.orders import State
from crowdcost.policy.strategies.adaptive import OPENING, ROUND, Round
from crowdcost.policy.strategies.experts import Escalate
from crowdcost.proof.audit.random_sample import least_size
from crowdcost.report.text import targets as targets_text
from crowdcost.specification.loss import Loss
from crowdcost.specification.target import Assessment
from crowdcost.specification.targets import Targets

EXPERT_NOTE = "Pass their answers as --expert, not --gold: the hardest tasks are no sample of the job."
_LUCKY_STOP = "Looking after every round favours a lucky stop. Confirm it with `crowdcost audit`."


@dataclass(frozen=True, kw_only=True)
class BatchOptions:
    size: int | None
    expert_share: float | None
    budget: float | None
    price: float | None
    fee: float
    currency: str
    max_overlap: int | None
    method: Method
    level: float
    seed: int
    targets: Targets

    def bill(self, labels: int) -> float | None:
        return None if self.price is None else round(labels * self.price * (1 + self.fee), 10)

    def money(self, amount: float | None) -> str:
        return money(amount or 0, self.currency)

    def cost_of(self, cost: float, spent: float) -> str:
        limit = "" if self.budget is None else f" of {self.money(self.budget)}"
        return f"That costs {self.money(cost)}, and brings the spend to {self.money(spent + cost)}{limit}."

    def budget_spent(self, spent: float | None) -> str:
        return f"Stop: {self.money(spent)} is spent, and the budget is {self.money(self.budget)}."


@dataclass(eq=False)
class Selection:
    """Task codes, and what there is to say about them."""

    tasks: Offsets = field(default_factory=lambda: np.empty(0, np.int64))
    sources: Offsets = field(default_factory=lambda: np.empty(0, np.int64))  # Where each has a price.
    stop: str | None = None
    score: GoldScore | None = None
    assessments: tuple[Assessment, ...] = ()
    headline: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def for_crowd(votes: Votes, allowed: Flags, request: BatchOptions, loss: Loss) -> Selection:
    choice, overlap, target = Selection(), votes.overlap, request.targets.error
    # Gold can measure the job only while its tasks get labels by the same rule as the others.
    ranked = without_gold(votes) if request.targets.has_target else votes
    state = replace(State.of(ranked, UNPRICED, allowed, request.seed), loss=loss)
    depth = request.max_overlap or math.inf
    eligible, size = Round(0, depth).eligible(state), request.size
    if size is None:
        size = max(math.ceil(ROUND * votes.tasks), int((overlap[eligible] < OPENING.overlap).sum()))
    unlabelled = int((overlap[eligible] == 0).sum())
    if not loss.is_zero_one and request.targets.has_target:
        _stop_on_targets(votes, request, loss, choice, unlabelled)
    elif target is not None:
        _stop_on_error(votes, request, target, choice, unlabelled)
    if choice.stop:
        return choice

    spent, affordable = request.bill(len(votes.label)), len(eligible)
    if request.budget is not None and request.price is not None:
        affordable = math.floor(min(request.budget / request.price / (1 + request.fee) + 1e-6, 1e18)) - len(votes.label)
    if not len(eligible):
        choice.stop, action = "done", "Stop: every task is excluded, at its most labels, or has a known answer."
    elif affordable <= 0:
        choice.stop = "budget"
        action = request.budget_spent(spent)
    else:
        if order := Round(min(size, affordable), depth).order(state):
            choice.tasks = order.task
        cost = request.bill(len(choice.tasks))
        action = f"Get one more label for {counted(len(choice.tasks), 'task')}, each from a worker new to it."
        if cost is not None and spent is not None:
            action += f" {request.cost_of(cost, spent)}"
        if request.budget is not None and len(choice.tasks) == affordable:
            action += " It is the last batch that the budget allows."
        choice.notes += _batch_notes(votes, choice.tasks, eligible)
    choice.headline.insert(0, action)
    return choice


def _batch_notes(votes: Votes, tasks: Offsets, eligible: Offsets) -> list[str]:
    notes, overlap = [], votes.overlap
    if waiting := int((overlap[eligible] == 0).sum()):
        notes.append(f"Tasks with no label come first. The job has {waiting:,}.")
    if full := int((overlap[tasks] >= votes.workers).sum()):
        notes.append(
            f"Every worker so far has already seen {full:,} of these tasks. If there are no other workers, "
            f"pass --max-overlap {votes.workers}."
        )
    if gold := int((votes.gold[tasks] != UNKNOWN).sum()):
        notes.append(f"The list has {counted(gold, 'gold task')}: they must keep pace with the job to measure it.")
    return notes


def _stop_on_error(votes: Votes, request: BatchOptions, target: float, choice: Selection, unlabelled: int) -> None:
    score = _measure(votes, request, target, choice)
    if score is None:
        return
    found = f"error is {estimate(score.error, score.low, score.high)} on {counted(score.gold, 'held-out gold task')}"
    if score.high <= target and not unlabelled:
        choice.stop = "target"
        choice.headline.append(f"Stop: the {found}, within the target of {as_given(target)}.")
        choice.notes.append(_LUCKY_STOP)
    elif score.low > target and (lasting := lasting_error(votes, request.level)) > target:
        choice.stop = "cannot"
        choice.headline += [
            f"Stop: more labels from this crowd are unlikely to reach {as_given(target)}. The {found}.",
            f"On at least {percent(lasting)} of tasks, workers make the same mistake together.",
        ]
        choice.notes.append("`crowdcost plan` prices experts instead. To buy regardless, leave out --target-error.")
    else:
        choice.headline.append(f"The {found}, {_standing(score, target)}.")
        if (votes.expert != UNKNOWN).any():
            choice.notes.append("That is the crowd's own error, before any expert's answer.")


def _stop_on_targets(votes: Votes, request: BatchOptions, loss: Loss, choice: Selection, unlabelled: int) -> None:
    if not (found := _measure_targets(votes, request, loss, choice)):
        return
    if all(one.verdict in (None, "met") for one in choice.assessments) and not unlabelled:
        choice.stop = "target"
        choice.headline.append(f"Stop: {found}")
        choice.notes.append(_LUCKY_STOP)
    else:
        choice.headline.append(found)
        choice.notes.append("More labels may not be enough. `crowdcost plan` tells, and prices experts.")


def _measure_targets(votes: Votes, request: BatchOptions, loss: Loss, choice: Selection) -> str | None:
    """Score the job on its gold, and say where it stands."""
    if not (gold := int((votes.gold != UNKNOWN).sum())):
        _lacking_gold(choice, f"the job has {targets_text.asked(request.targets)}")
        return None
    choice.assessments = assessments_on_gold(
        votes,
        request.method,
        request.targets,
        loss,
        expert_share=request.expert_share or 0,
        level=request.level,
        seed=request.seed,
    )
    parts = [f"{targets_text.found([one])}, target {one.verdict}" for one in choice.assessments if one.verdict]
    return f"{counted(gold, 'held-out gold task')} show {'; '.join(parts)}."


def _lacking_gold(choice: Selection, claim: str) -> None:
    choice.headline.append(f"Without gold, nothing can tell whether {claim}.")
    choice.notes.append(
        "A crowd that is wrong together looks just as confident as one that is right. `crowdcost audit` draws "
        "tasks for experts; pass their answers as --gold. Until then, set the end with --budget or --max-overlap."
    )


def _measure(votes: Votes, request: BatchOptions, target: float, choice: Selection) -> GoldScore | None:
    """Score the job on its gold, and say so if there is too little of it to show that the target is met."""
    level, gold = request.level, int((votes.gold != UNKNOWN).sum())
    least = least_size(0, None, target, level, 10**15)
    if not gold:
        _lacking_gold(choice, f"the error is within {as_given(target)}")
        return None
    score = score_on_gold(votes, request.method, expert_share=request.expert_share or 0, level=level, seed=request.seed)
    if gold < least:
        choice.notes.append(
            f"Showing {as_given(target)} takes at least {counted(least, 'gold task')}, even if none is wrong."
        )
    elif score.error < target < score.high:
        choice.notes.append("More gold would narrow the interval, and may cost less than more labels.")
    choice.score = score
    return score


def _standing(score: GoldScore, target: float) -> str:
    if score.high <= target:
        return f"within the target of {as_given(target)}"
    return (
        f"above the target of {as_given(target)}" if score.low > target else f"so {as_given(target)} is not yet shown"
    )


def for_experts(labels: Labels, allowed: Flags, request: BatchOptions, loss: Loss) -> Selection:
    votes, choice, policy = labels._votes, Selection(), Escalate(request.expert_share or 0, request.method)
    state = replace(
        State.of(votes, UNPRICED, allowed, request.seed), test_questions=labels._origin.test_questions, loss=loss
    )
    quota, answered, order = policy.quota(state), policy.answered(state), policy.order(state)
    if order:
        choice.tasks = order.task[: request.size]

    whole = f"the {'least confident' if loss.is_zero_one else 'riskiest'} {share(request.expert_share or 0)}"
    if len(choice.tasks):
        of = "" if len(choice.tasks) == quota else f"they are among the {quota:,} that are "
        choice.headline.append(f"Send {counted(len(choice.tasks), 'task')} to experts: {of}{whole} of the job.")
        choice.notes.append(EXPERT_NOTE)
    elif not order:
        choice.stop = "done"
        choice.headline.append(f"Stop: nothing in {whole} of the job is left to send to experts.")
    else:
        choice.headline.append("No task is listed, as the size is 0.")
    if answered:
        choice.notes.append(f"Experts have answered {counted(answered, 'task')}, which count towards the share.")
    if not loss.is_zero_one:
        if request.targets.has_target and (found := _measure_targets(votes, request, loss, choice)):
            choice.headline.append(f"If the experts make no mistakes, {found}")
    elif (target := request.targets.error) is not None and (score := _measure(votes, request, target, choice)):
        choice.headline.append(
            f"If the experts make no mistakes, {counted(score.gold, 'held-out gold task')} put the final error at "
            f"{estimate(score.error, score.low, score.high)}, {_standing(score, target)}."
        )
    return choice
