"""What the frozen labels, their coins and the experts' answers prove.

`docs/explanations/certificate.md` has the argument. A task that a stopped rule has cut off may be accepted again with
another label, as a new entry with a new coin. A check that is answered late counts as what it was, and the tasks that
it had cut off are accepted again with the same labels and coins. Where an answer that was no spot check is corrected,
its task lowers the bound only if all of its answers call the frozen label an error.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from crowdcost.core.labels import UNKNOWN, Codes, Flags, Floats, Offsets
from crowdcost.proof.audit.random_sample import most_wrong
from crowdcost.proof.certificate import Acceptance, Sample
from crowdcost.proof.error_kinds import ErrorKind, ErrorKinds
from crowdcost.proof.pooled_rules import cheaper, most_of_each
from crowdcost.proof.reference import DECLINED, Reference
from crowdcost.proof.stop_rule import StopRule


@dataclass(frozen=True, kw_only=True)
class Tally:
    """Of one kind of error, among the accepted tasks or among those that a sample was drawn from."""

    tasks: int = 0  # Those whose label could be such an error.
    checks: int = 0
    found: int = 0
    unanswered: int = 0  # Checks that are among the `found` only for want of an answer.
    most: int = 0  # With the stated risk, the most that got past the checks of a rule, or that a sample was among.
    corrected: int = 0  # Of those, by the experts' blind answers.
    is_refuted: bool = False  # The experts have seen more than `most`, or than its pool allows.
    unseen: int = 0  # Labels that could be such an error, and that the experts have not seen.
    share: int | None = None  # Of the errors left in its pool. Only the cost of all the shares is a bound.

    @property
    def left(self) -> int:
        """The most errors among the labels as they stand."""
        return self.unseen if self.is_refuted else min(self.most - self.corrected, self.unseen)

    @property
    def charged(self) -> int:
        """The errors that the targets are charged for."""
        return self.left if self.share is None else self.share


@dataclass(frozen=True, eq=False, kw_only=True)
class Standing:
    """What is proven so far."""

    error_kinds: ErrorKinds
    tasks: int
    rules: tuple[StopRule, ...]  # By kind, once they are fixed.
    label: Codes  # [task]: its frozen label, or `UNKNOWN`.
    accepted: Flags  # [task]: not one whose check got no answer, for nothing vouches for it.
    spot_checks: int  # Up to the last accepted task.
    check_chance: Floats  # [task]: that a spot check, or the sample, would fall on its frozen label. Else 0.
    is_check: Flags  # [task]: one did.
    open_checks: Offsets  # The tasks whose checks the rules wait for, ordered or not, in their order.
    by_rule: tuple[Tally, ...]
    by_sample: tuple[Tally, ...]
    sample_risk: float
    sample_unchecked: int
    settled: Offsets  # [class]: the tasks that have it for good, from the experts or frozen.
    is_unproven: Flags  # [task]: nothing vouches for it, so it counts as wrong.
    given_up: int  # Of those, the ones that the experts left with no answer. Nothing more is bought for them.

    @property
    def unproven(self) -> int:
        return int(self.is_unproven.sum())

    @property
    def most(self) -> Offsets:
        """[kind]: the most errors among the settled tasks."""
        return np.array([one.left + other.left for one, other in zip(self.by_rule, self.by_sample, strict=True)])

    @property
    def charged(self) -> Offsets:
        """[kind]: the same as `most`, but for pooled kinds, which cannot all have their most at once."""
        return np.array([one.charged + other.left for one, other in zip(self.by_rule, self.by_sample, strict=True)])

    @property
    def rates(self) -> Floats:
        return self.error_kinds.rates(self.charged, self.settled, self.unproven, self.tasks)

    @property
    def is_certified(self) -> bool:
        return bool(self.error_kinds.are_met(self.rates).all())

    def is_in_reach(self, class_sizes: Floats | None = None) -> bool:
        """Whether the targets would be proven if the experts answered every task that they have not left.

        Without a forecast of the `class_sizes`, any of the tasks still to settle may have any class.
        """
        sizes = self.settled + (self.unproven - self.given_up) if class_sizes is None else class_sizes
        no_errors = np.zeros_like(self.most)
        return bool(self.error_kinds.are_met(self.error_kinds.rates(no_errors, sizes, self.given_up, self.tasks)).all())

    @property
    def barred(self) -> Flags:
        """[class]: a rule has stopped that its tasks would need."""
        stopped = [tally.found == rule.stop_at for tally, rule in zip(self.by_rule, self.rules, strict=False)]
        return np.asarray(self.error_kinds.exposed[np.flatnonzero(stopped)].any(axis=0))

    @property
    def is_closed(self) -> bool:
        """Whether no further task can be accepted."""
        return self.error_kinds.covers_a_question(self.barred)


def standing(
    acceptances: Sequence[Acceptance],
    last_sample: Sample | None,
    error_kinds: ErrorKinds,
    reference: Reference,
    offered: Flags,
) -> Standing:
    """`offered` flags the tasks that the certificate is about."""
    is_unseen = reference.answer == UNKNOWN
    label, accepted = np.full_like(reference.answer, UNKNOWN), np.zeros(len(offered), bool)
    unproven, spot_checks, open_checks = offered & is_unseen, 0, np.empty(0, np.int64)
    by_rule = by_sample = (Tally(),) * len(error_kinds.kinds)
    check_chance, is_check = np.zeros(len(offered)), np.zeros(len(offered), bool)
    if acceptances:
        columns = ("task", "label", "checked", "coin")
        task, given, ordered, coin = (np.concatenate([getattr(one, name) for one in acceptances]) for name in columns)
        in_force, checked, is_awaited, rate, by_rule = _under_rules(
            Acceptance(task, given, ordered, coin, acceptances[0].rules), error_kinds, reference
        )
        spot_checks, open_checks = int((checked & in_force).sum()), task[is_awaited]
        label[task[in_force]] = given[in_force]
        # A task that was cut off may have been accepted again. It keeps a label that something vouches for.
        vouched = in_force & ~(checked & is_unseen[task])
        label[task[vouched]], accepted[task[vouched]] = given[vouched], True
        unproven[task[in_force & ~checked]] = False
        check_chance[task[in_force]], is_check[task[in_force]] = rate[in_force], checked[in_force]

    sample_unchecked = 0
    if last_sample:
        # Late answers can bring acceptances back into force. The sample's bound holds for any part of its tasks.
        is_own = ~accepted[last_sample.task]
        own = last_sample.task[is_own]
        label[own] = last_sample.label[is_own]
        check_chance[own] = last_sample.checked.sum() / max(len(last_sample.task), 1)
        is_check[own] = last_sample.checked[is_own]
        if reference.is_blind[last_sample.task[last_sample.checked]].any():  # Or else it has shown nothing.
            by_sample = tuple(
                _in_sample(last_sample, error_kinds, kind, reference, is_own) for kind in error_kinds.kinds
            )
            sample_unchecked, unproven[own] = int(is_unseen[own].sum()), False
    final = np.where(is_unseen, label, reference.answer)[offered & ~unproven]
    return Standing(
        error_kinds=error_kinds,
        tasks=int(offered.sum()),
        rules=acceptances[0].rules if acceptances else (),
        label=label,
        accepted=accepted,
        spot_checks=spot_checks,
        check_chance=check_chance,
        is_check=is_check,
        open_checks=open_checks,
        by_rule=by_rule,
        by_sample=by_sample,
        sample_risk=last_sample.risk if last_sample else 0.0,
        sample_unchecked=sample_unchecked,
        settled=error_kinds.joint.counts(final[final != DECLINED]),
        is_unproven=unproven,
        given_up=int((unproven & reference.given_up).sum()),
    )


class _UnderRules(NamedTuple):
    """The flags are for each task, in the order of acceptance."""

    in_force: Flags
    checked: Flags
    is_awaited: Flags
    rate: Floats  # The highest at which a rule checked it.
    tallies: tuple[Tally, ...]  # By kind.


def _under_rules(whole: Acceptance, error_kinds: ErrorKinds, reference: Reference) -> _UnderRules:
    """An open check holds back its own task, and all that its rule covers after it."""
    in_force, checked, is_awaited = np.ones_like(whole.checked), whole.checked.copy(), np.zeros_like(whole.checked)
    is_blind, tallies, seen = reference.is_blind[whole.task], [], []
    rate = np.zeros(len(whole.task))
    is_open = ~is_blind & ~reference.given_up[whole.task]
    for kind, rule in zip(error_kinds.kinds, whole.rules, strict=True):
        findings = reference.findings(whole.task, whole.label, partial(error_kinds.is_error, kind))
        is_exposed, fails = error_kinds.exposes(kind, whole.label), findings.fails_check & ~is_open
        is_reached, heads, own_rate = _walk(rule, whole.coin, is_exposed, fails)
        rate = np.maximum(rate, own_rate)
        found = heads & fails
        covered = is_reached & ((heads & is_open).cumsum() == 0)
        in_force &= covered | ~is_exposed
        checked |= heads
        is_awaited |= heads & is_open
        checks, tails = covered & heads, covered & ~heads
        seen.append(int((tails & findings.is_wrong).sum()))
        tally = Tally(
            tasks=int(covered.sum()),
            checks=int(checks.sum()),
            found=int((checks & found).sum()),
            unanswered=int((checks & ~is_blind).sum()),
            most=rule.allowed,
            corrected=int((tails & findings.earns_credit).sum()),
            is_refuted=seen[-1] > rule.allowed,
        )
        tallies.append(tally)
    unseen = error_kinds.joint.counts(whole.label[in_force & ~checked & (reference.answer[whole.task] == UNKNOWN)])
    by_kind = zip(tallies, error_kinds.exposed, strict=True)
    tallies = [replace(tally, unseen=int(unseen[exposed].sum())) for tally, exposed in by_kind]
    for codes, costs in error_kinds.pools:
        if whole.rules[codes[0]].is_pooled:  # A job keeps the rules that it began under.
            pooled = _pooled(costs, [tallies[code] for code in codes], [seen[code] for code in codes])
            for code, tally in zip(codes, pooled, strict=True):
                tallies[code] = tally
    return _UnderRules(in_force, checked, is_awaited, rate, tuple(tallies))


def _pooled(costs: list[float], tallies: list[Tally], seen: list[int]) -> list[Tally]:
    """Any one kind may have used up all that the others have not. The experts have `seen` so many that were missed."""
    not_seen = [tally.most - count for tally, count in zip(tallies, seen, strict=True)]
    if min(most_of_each(costs, not_seen)) < 0:
        return [replace(tally, is_refuted=True) for tally in tallies]
    shares = [tally.most - tally.corrected for tally in tallies]
    alone = [
        replace(tally, most=tally.corrected + most, is_refuted=False)
        for tally, most in zip(tallies, most_of_each(costs, shares), strict=True)
    ]
    charged = cheaper(costs, shares, [tally.left for tally in alone])
    return [replace(tally, share=share) for tally, share in zip(alone, charged, strict=True)]


def _walk(rule: StopRule, coin: Codes, is_exposed: Flags, fails: Flags) -> tuple[Flags, Flags, Floats]:
    """The tasks that a rule reaches before it stops, its checks among them, and each one's rate.

    Those that `fails` flags are errors.
    """
    rate = np.zeros(len(coin))
    is_left, checks, found_before = is_exposed.copy(), np.zeros_like(is_exposed), 0
    for stage in rule.stages:
        heads = is_left & stage.heads(coin)
        found = heads & fails
        is_in_stage = found_before + found.cumsum() - found < stage.stop_at
        checks |= heads & is_in_stage
        rate[is_left & is_in_stage] = stage.rate
        is_left &= ~is_in_stage
        found_before = stage.stop_at
    return is_exposed & ~is_left, checks, rate


def _in_sample(drawn: Sample, error_kinds: ErrorKinds, kind: ErrorKind, reference: Reference, is_own: Flags) -> Tally:
    findings = reference.findings(drawn.task, drawn.label, partial(error_kinds.is_error, kind))
    is_exposed = error_kinds.exposes(kind, drawn.label)
    # The checks that fell among the exposed tasks are a simple random sample of those.
    checks = drawn.checked & is_exposed
    tasks, size, found = int(is_exposed.sum()), int(checks.sum()), int((checks & findings.fails_check).sum())
    risk = drawn.risk / len(error_kinds.kinds)
    most = most_wrong(found, size, tasks, 1 - 2 * risk) if size else tasks  # The upper end of a central interval.
    return Tally(
        tasks=tasks,
        checks=size,
        found=found,
        unanswered=int((checks & ~reference.is_blind[drawn.task]).sum()),
        most=most,
        corrected=int((is_own & findings.earns_credit).sum()),
        is_refuted=int((is_own & findings.is_wrong).sum()) > most,
        unseen=int((is_own & is_exposed & (reference.answer[drawn.task] == UNKNOWN)).sum()),
    )
