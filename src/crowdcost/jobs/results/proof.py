"""What a job has proven, in plain figures."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from crowdcost.core.labels import UNKNOWN
from crowdcost.jobs.state.content import recorded_columns
from crowdcost.jobs.state.ledger_state import LedgerState, rounded
from crowdcost.proof.error_kinds import CostPool
from crowdcost.proof.reference import DECLINED
from crowdcost.proof.standing import Standing
from crowdcost.proof.stop_rule import Stage


@dataclass(frozen=True, kw_only=True)
class Bound:
    """A target: an `error` or mean `cost` of at most, or a class's `recall` or `precision` of at least, `wanted`.

    `proven` is None with no expert source, and `question` (or tag) if the job has only one. The target's own
    errors are those of the certificate's `counts` at the places in `kinds`. For a class, `false_kind` is the place of
    the labels that are wrongly that class, and `settled` the number of settled labels that are.
    """

    question: str | None
    measure: str
    label: str | None
    wanted: float
    proven: float | None
    met: bool
    kinds: tuple[int, ...]
    false_kind: int | None
    settled: int | None


@dataclass(frozen=True, kw_only=True)
class CheckStage:
    """Tasks were checked at `check_rate` until `stop_at` errors had been found in all."""

    check_rate: float
    stop_at: int


@dataclass(frozen=True, kw_only=True)
class Count:
    """One kind of error: any `error`; those of a `cost`; or tasks of the class `label` `missed`, or `false`ly given it.

    At most `missed` are left among the accepted tasks, and `sample_missed` among those that a stopped job only sampled.
    The spot checks' rule is its `earlier_stages`, and then `check_rate` and `stop_at`: it misses more than `allowed`
    with a chance of `rule_risk` at most. Its fields are None until it is fixed. The `sample_tasks` that could be such
    errors held more than `sample_most`, before corrections, with a chance of `sample_risk` at most.

    `missed` is `allowed` less the errors that the experts have `corrected` since, and no more than the labels that are
    still `unseen`. If the bound is `refuted`, it is all of those. The `unanswered` checks are among the `errors_found`.
    The same goes for the sample.

    The `pooled` counts of a question are bounded together: with the sum of their `rule_risk`, the errors missed cost
    no more than all those `allowed` do. `missed` is then the number that would cost all that is left of that.
    """

    question: str | None
    measure: str
    label: str | None
    cost: float | None
    spot_checks: int
    errors_found: int
    unanswered: int
    corrected: int
    unseen: int
    refuted: bool
    missed: int
    allowed: int | None
    earlier_stages: tuple[CheckStage, ...] = ()
    check_rate: float | None
    stop_at: int | None
    rule_risk: float | None
    pooled: bool = False
    sample_tasks: int
    sample_size: int
    sample_errors: int
    sample_risk: float
    sample_most: int
    sample_unanswered: int
    sample_corrected: int
    sample_unseen: int
    sample_refuted: bool
    sample_missed: int

    @property
    def stages(self) -> list[Stage]:
        """All of the rule's, or none."""
        if self.stop_at is None:
            return []
        earlier = (Stage(one.check_rate, one.stop_at) for one in self.earlier_stages)
        return [*earlier, Stage(self.check_rate or 0, self.stop_at)]


@dataclass(frozen=True, kw_only=True)
class Certificate:
    """With a chance of `1 - risk`, all `counts` of disagreements with the `reference` hold, and so the targets' bounds.

    Each of the `tasks` is labelled `by_expert`, or `accepted` (some are both), or only `sampled`, or `unproven`, which
    counts against every target. `settled` has the number of the others that have each class of a target, which with
    several questions is written `question:class`.

    Attributes:
        job: The job's id.
        model: The model that is the reference, if one is.
        declined: Tasks that the reference looked at and gave no label. They are among those `by_expert`.
        by_hand: Tasks whose label the user gave in its name, though it was never asked. So are these.
        unanswered: Tasks that it left with no answer. They are among the `unproven`.
        revised_checks: Spot checks that got different answers.
        proof: 1, or more if the proof has started afresh since the reference changed.
        seeded: Whether any of its coins follow from a seed that the user gave.
        labels_digest: The SHA-256 digest of the labels that were delivered. None until they are.
        content_digest: That of what their tasks hold in the columns that were `shown`, if any were.
    """

    job: str
    reference: str
    model: str | None
    risk: float
    tasks: int
    by_expert: int
    accepted: int
    spot_checks: int
    sampled: int
    unproven: int
    settled: dict[str, int]
    counts: tuple[Count, ...]
    declined: int
    by_hand: int
    unanswered: int
    revised_checks: int
    proof: int
    seeded: bool
    labels_digest: str | None
    content_digest: str | None
    shown: tuple[str, ...]


def pools_of(certificate: Certificate) -> list[CostPool]:
    by_question: dict[str | None, CostPool] = {}
    for kind, count in enumerate(certificate.counts):
        if count.pooled:
            pool = by_question.setdefault(count.question, CostPool([], []))
            pool.kinds.append(kind)
            pool.costs.append(count.cost or 0)
    return list(by_question.values())


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Proof:
    """The part of a job's status that a client is handed."""

    certified: bool
    targets: tuple[Bound, ...]
    certificate: Certificate | None


def targets_of(ledger: LedgerState, standing: Standing | None) -> tuple[Bound, ...]:
    error_kinds, names = ledger.error_kinds, ledger.scope.asked.names
    rates = standing.rates if standing else np.ones(len(error_kinds.targets))
    return tuple(
        Bound(
            question=names[one.question] or None,
            measure=(target := one.target).measure,
            label=target.label,
            wanted=target.wanted,
            proven=rounded(target.value(rate)) if standing else None,
            met=bool(standing and is_met),
            kinds=tuple(np.flatnonzero(one.charge).tolist()),
            false_kind=one.false,
            settled=int(standing.settled[one.span][target.code]) if standing and one.false is not None else None,
        )
        for one, rate, is_met in zip(error_kinds.targets, rates.tolist(), error_kinds.are_met(rates), strict=True)
    )


def bounds_of(targets: tuple[Bound, ...]) -> dict[str, Any]:
    bounds: dict[str, Any] = {}
    for target in targets:
        if target.proven is not None:
            own = bounds.setdefault(target.question, {}) if target.question else bounds
            by_class = {**own.get(target.measure, {}), target.label: target.proven}
            own[target.measure] = target.proven if target.label is None else by_class
    return bounds


def certificate_of(ledger: LedgerState, standing: Standing, expert: str) -> Certificate:
    kinds, names = ledger.error_kinds.kinds, ledger.scope.asked.names
    settled = {
        ":".join(filter(None, [names[one.question], label])): int(standing.settled[one.span][one.target.code])
        for one in ledger.error_kinds.targets
        if (label := one.target.label) is not None
    }
    counts = (
        Count(
            question=names[kind.question] or None,
            measure=kind.measure,
            label=kind.label,
            cost=kind.cost,
            spot_checks=checked.checks,
            errors_found=checked.found,
            unanswered=checked.unanswered,
            corrected=checked.corrected,
            unseen=checked.unseen,
            refuted=checked.is_refuted,
            missed=checked.left,
            allowed=rule.allowed if rule else None,
            earlier_stages=tuple(
                CheckStage(check_rate=rate, stop_at=stop_at) for rate, stop_at in (rule.stages[:-1] if rule else ())
            ),
            check_rate=rule.stages[-1].rate if rule else None,
            stop_at=rule.stop_at if rule else None,
            rule_risk=rule.risk if rule else None,
            pooled=bool(rule and rule.is_pooled),
            sample_tasks=drawn.tasks,
            sample_size=drawn.checks,
            sample_errors=drawn.found,
            sample_risk=standing.sample_risk / len(kinds),
            sample_most=drawn.most,
            sample_unanswered=drawn.unanswered,
            sample_corrected=drawn.corrected,
            sample_unseen=drawn.unseen,
            sample_refuted=drawn.is_refuted,
            sample_missed=drawn.left,
        )
        for kind, rule, checked, drawn in zip(
            kinds, standing.rules or [None] * len(kinds), standing.by_rule, standing.by_sample, strict=True
        )
    )
    reference, delivered = ledger.reference, ledger.delivered
    by_expert = ledger.offered & (reference.answer != UNKNOWN)
    return Certificate(
        job=ledger.started.id,
        reference=expert,
        model=ledger.settings.identities.get(expert, {}).get("model"),
        risk=ledger.settings.options.risk,
        tasks=int(ledger.offered.sum()),
        by_expert=int(by_expert.sum()),
        accepted=int(standing.accepted.sum()),
        spot_checks=standing.spot_checks,
        sampled=standing.sample_unchecked,
        unproven=standing.unproven,
        settled=settled,
        counts=tuple(counts),
        declined=int((by_expert & (reference.answer == DECLINED)).sum()),
        by_hand=int((by_expert & ~reference.is_blind).sum()),
        unanswered=standing.given_up,
        revised_checks=int(ledger.is_spot_check[np.unique(reference.other_task)].sum()),
        proof=ledger.proof,
        seeded=any(past.is_seeded for past in ledger.rounds if past.frozen),
        labels_digest=delivered.labels if delivered else None,
        content_digest=delivered.content if delivered else None,
        shown=recorded_columns(ledger),
    )
