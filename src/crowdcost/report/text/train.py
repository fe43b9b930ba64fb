"""A training plan in words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from crowdcost.core.phrases import as_given, counted, estimate, money, percent, share, span
from crowdcost.models.aggregation.names import method_words
from crowdcost.planning.training.advice import (
    TheoryOptions,
    TrainingAdvice,
    TrainingFacts,
    TrainingOptions,
    TrialOptions,
)
from crowdcost.planning.training.scoring import LEAST_GOLD
from crowdcost.planning.training.search import MAY_MISS, MISSES, REACH, TOO_FAR, Leeway
from crowdcost.planning.training.splits import EXPERT, TrainTest
from crowdcost.report.text.bills import itemised
from crowdcost.report.view import Block, Bullets, Table, View

PLAN_NAMES = {"paper": "Published", "exact": "Tuned", "sharp": "Sharpest", "expert": "Experts only"}
_BOUNDS = {
    "paper": "Wang & Zhou's eta* plan",
    "exact": "their bound, best overlap",
    "sharp": "Chernoff's bound, best overlap",
    "expert": "clean labels",
}
_WORTH_SAVING = 0.95
_STEADY = 0.25  # Sizes are tried 9% apart, so a cost is borderline only if it moves by more than this part of itself.


def view(advice: TrainingAdvice) -> View:
    text: _GuaranteeText | _ForecastText
    if isinstance(advice.approach, TheoryOptions):
        text = _GuaranteeText(advice.splits, advice.best, advice.facts, advice.options, advice.approach)
    else:
        text = _ForecastText(advice.splits, advice.best, advice.facts, advice.options, advice.approach)
    blocks: list[Block] = [
        text.table(),
        Bullets("Assumptions", list(text.assumptions())),
        Bullets("Features", advice.facts.notices),
    ]
    return View(list(text.headline()), blocks)


@dataclass(frozen=True)
class _TrainingText:
    splits: Sequence[TrainTest]
    best: TrainTest | None
    facts: TrainingFacts
    options: TrainingOptions

    def money(self, amount: float | None) -> str:
        return "-" if amount is None else money(amount, self.options.currency)

    def purchase(self, split: TrainTest) -> str:
        labels = "an expert's label" if split.overlap == EXPERT else counted(split.overlap or 0, "label")
        return f"{labels} for each of {counted(split.instances or 0, 'instance')}"

    def tabled(self, columns: list[str], rows: list[list[str]]) -> Table:
        marked = None if self.best is None else self.splits.index(self.best)
        return Table(columns, rows, ("overlap", "instances", "cost"), marked)

    def sizes(self, split: TrainTest) -> list[str]:
        overlap = "expert" if split.strategy == "expert" else _whole(split.overlap)
        return [overlap, _whole(split.instances), self.money(split.cost)]

    def pilot(self) -> str:
        pilot = self.facts.pilot or {}
        return (
            f"a pilot of {counted(pilot['labels'], 'label')} on {counted(pilot['tasks'], 'task')} with "
            f"{pilot['gold'] or 'no'} gold"
        )

    def experts(self) -> Iterator[str]:
        if self.options.expert_price is not None:
            yield "Experts make no mistakes."


@dataclass(frozen=True)
class _GuaranteeText(_TrainingText):
    theory: TheoryOptions

    def headline(self) -> Iterator[str]:
        best = self.best
        if self.facts.err_together:
            yield "Do not buy on these figures: they assume independent labels, and the pilot's workers err together."
        if best is None:
            reason = next(split.note for split in self.splits if split.strategy == "sharp")
            yield f"No plan has a guarantee, because {reason}."
            return
        yield (
            f"Buy {self.purchase(best)}: {self.money(best.cost)} guarantees a model with at most {_error(best)} error, "
            f"with probability {share(1 - self.theory.delta)}, if the premises below hold."
        )
        yield from self._against_experts()
        yield "A bound is a worst case, and real models differ. To try your own, give its features (--features)."

    def _against_experts(self) -> Iterator[str]:
        experts = next((split for split in self.splits if split.strategy == "expert"), None)
        if experts is None:
            return
        if experts.note is not None:
            yield f"Experts alone have no guarantee, because {experts.note}."
            return
        crowds = [split for split in self.splits if split.strategy != "expert" and split.note is None]
        if not crowds:
            yield "The crowd has no guarantee."
        elif self.options.budget is not None:
            crowd = max(crowds, key=lambda split: split.accuracy or 0)
            yield f"For this budget the crowd guarantees {_error(crowd)} error, and experts alone {_error(experts)}."
        elif (least := min(split.cost or 0 for split in crowds)) < (cost := experts.cost or 0):
            (crowds_cost, saving), alone = itemised([least, cost - least], self.options.currency)
            yield f"The crowd saves {saving}: it costs {crowds_cost}, and experts alone would cost {alone}."
        else:
            yield f"The crowd saves no money: its cheapest plan costs {self.money(least)}."

    def table(self) -> Table:
        rows = [
            [PLAN_NAMES[split.strategy], _BOUNDS[split.strategy], *self.sizes(split), _error(split), split.note or ""]
            for split in self.splits
        ]
        return self.tabled(["plan", "by", "overlap", "instances", "cost", "error", ""], rows)

    def assumptions(self) -> Iterator[str]:
        facts = self.facts
        fitted = f" ({span(*facts.accuracy_span)}), as fitted to {self.pilot()}" if facts.accuracy_span else ""
        yield (
            f"A crowd label is true with chance {percent(facts.accuracy)}{fitted}. There are {facts.classes:,} classes"
            f"{', and mistakes fall evenly among them' * (facts.classes > 2)}. An instance takes its majority label."
        )
        if facts.accuracy_span and self.best is not None:
            worst = facts.at_low_end
            outcome = f"to buy {self.purchase(worst)}: {self.money(worst.cost)}, error {_error(worst)}" if worst else ""
            yield f"At {percent(facts.accuracy_span[0])}, " + (f"the plan is {outcome}." if worst else "no plan holds.")
        yield "Labels are independent and instances are equally hard. Real crowds break this."
        yield (
            f"The model is the one with the fewest training mistakes in a class that holds a perfect one, and has "
            f"ln |H| = {self.theory.log_hypotheses:,.4g}."
        )
        yield from self.experts()


@dataclass(frozen=True)
class _ForecastText(_TrainingText):
    trial: TrialOptions

    @property
    def measure(self) -> str:
        return "agreement" if self.facts.basis == "crowd" else "accuracy"

    def headline(self) -> Iterator[str]:
        best, target = self.best, self.options.target_accuracy
        scored = [split for split in self.splits if split.accuracy is not None]
        if best is not None:
            goal = f"To reach {as_given(target)}, buy" if target else "Buy"
            yield f"{goal} {self._offer(best)}."
            yield from self._margin(best, self.facts.leeway or Leeway())
            yield from self._ties(best)
        elif scored:
            yield from self._out_of_reach(scored, self.facts.leeway or Leeway())
        else:
            yield "No split of this budget can be forecast from so few instances."
        yield from self._limits()
        yield from self._little_gold()
        if self.facts.basis == "crowd":
            yield (
                "This is agreement with the crowd's labels: the true accuracy may be higher or lower. "
                f"To measure that, give gold for {LEAST_GOLD} or more of the pilot's tasks, drawn at random (--gold)."
            )

    def _figure(self, split: TrainTest) -> str:
        return f"model {self.measure} {_accuracy(split)}"

    def _offer(self, split: TrainTest) -> str:
        return f"{self.purchase(split)}: {self.money(split.cost)}, {self._figure(split)}"

    def _margin(self, best: TrainTest, leeway: Leeway) -> Iterator[str]:
        cost, (even, least, most) = best.cost or 0, leeway
        if even is not None and (even.cost or 0) < (1 - _STEADY) * cost:
            yield (
                f"About {counted(even.instances or 0, 'instance')} ({self.money(even.cost)}) would give an even "
                "chance. The rest is a margin for luck and for what these data leave unknown."
            )
        if least is not None and (most is None or max(cost - least, most - cost) > _STEADY * cost):
            if most is None:
                span = f"{self.money(least)} or more, or miss the target"
            else:
                span = f"{self.money(least)}-{self.money(most)}"
            yield f"Borderline: with other luck in the simulation, this choice may cost {span} (--seed, --trials)."

    def _out_of_reach(self, scored: Sequence[TrainTest], leeway: Leeway) -> Iterator[str]:
        verdict = f"No split is sure to reach {as_given(self.options.target_accuracy or 0)}."
        if leeway.even is not None:
            yield f"{verdict} The cheapest with an even chance is {self._offer(leeway.even)}."
        else:
            yield f"{verdict} The closest is {self._offer(max(scored, key=lambda split: split.accuracy or 0))}."
            yield "Lower the target, or try other features or another model (--estimator)."
        if any(split.note != MISSES for split in scored):
            more = "the true labels of more instances" if self.facts.pilot is None else "a larger pilot"
            gold = "more gold or " * (self.facts.basis != "truth")
            yield f"To narrow the intervals, plan again with {gold}{more}. Or see what a sum buys (--budget)."

    def _little_gold(self) -> Iterator[str]:
        facts = self.facts
        if facts.basis == "gold" and 2 * facts.gold < facts.instances:
            deep = any((split.overlap or 0) > facts.real_overlap for split in self.splits)
            understated = " It also understates overlaps above the pilot's." * deep
            yield (
                f"Only {facts.gold:,} of the {facts.instances:,} instances have gold, which widens every interval."
                f"{understated} Before you choose between close splits, add gold (--gold)."
            )

    def _ties(self, best: TrainTest) -> Iterator[str]:
        tied = [split for split in self.splits if split.tied]
        if tied:
            overlaps = [str(split.overlap) for split in tied if split.overlap != EXPERT]
            names = [*overlaps, *["experts"] * (len(overlaps) < len(tied))]
            joined = f"{', '.join(names[:-1])} or {names[-1]}" if len(names) > 1 else names[0]
            yield f"For the same money, it cannot be told apart from {'overlap ' * bool(overlaps)}{joined}."
            cheapest = min(tied, key=lambda split: split.cost or 0)
            if self.options.budget and (cheapest.cost or 0) < _WORTH_SAVING * (best.cost or 0):
                yield f"The cheapest of those, {self.purchase(cheapest)}, costs {self.money(cheapest.cost)}."
        elif len(self.splits) > 1 and all(split.accuracy and not split.extrapolated for split in self.splits):
            yield "On average it is clearly better than the other splits in the table."
        if best.overlap == max(self.trial.overlaps) and len(self.trial.overlaps) > 1:
            yield "That is the largest overlap tried, and a larger one may do better (--overlaps)."

    def _limits(self) -> Iterator[str]:
        largest = counted(self.facts.largest, "instance")
        if self.best is not None and self.best.extrapolated:
            source = "fewer instances" if self.best.overlap == EXPERT else largest
            yield f"This is extrapolated from models trained on {source}, so its interval is wider."
        elif any(split.extrapolated for split in self.splits):
            yield "An extrapolated split extends the trend of smaller sets, and cannot foresee a sudden gain."
        if short := [split for split in self.splits if split.note in (MISSES, MAY_MISS)]:
            is_all = short[0].instances == self.options.max_instances
            why = "all that exist" if is_all else f"{REACH} times as many as the trials could train on"
            yield f"A split that is not sure to reach the target is shown at {short[0].instances:,} instances, {why}."
        if unseen := [split for split in self.splits if split.note == TOO_FAR]:
            most = min(REACH * self.facts.largest * (split.cost or 0) / (split.instances or 1) for split in unseen)
            yield (
                f"{counted(len(unseen), 'split')} went unjudged and may be {'better' if self.best else 'good'}: models "
                f"were trained on at most {largest}, and a curve is extrapolated to {REACH} times that. "
                f"Give features and labels for more instances, or plan a first {self.money(most)}."
            )

    def table(self) -> Table:
        rows = []
        for split in self.splits:
            # For a target, a tie is about the best's cost and not this row's, so only the headline tells of it.
            is_tied = split.tied and self.options.budget is not None
            notes = ["tied with the best" * is_tied, "extrapolated" * split.extrapolated, split.note]
            rows.append([*self.sizes(split), _accuracy(split), "; ".join(filter(None, notes))])
        return self.tabled(["overlap", "instances", "cost", self.measure, ""], rows)

    def assumptions(self) -> Iterator[str]:
        facts, trial = self.facts, self.trial
        against = {
            "truth": "Its answers were compared with the true labels.",
            "gold": f"Its answers were compared with the crowd's, and {facts.gold:,} gold labels corrected that score.",
            "crowd": "Its answers were compared with the crowd's"
            + f", or with gold for {facts.gold:,}" * bool(facts.gold)
            + ".",
        }[facts.basis]
        yield (
            f"The model ({trial.estimator}) was trained {trial.trials} times for each split, on part of your "
            f"{facts.instances:,} instances of {facts.classes:,} classes, and tested on others. {against}"
        )
        yield (
            f"If you buy a split once, the model's {self.measure} has a {share(self.options.level)} chance to lie "
            "within the brackets."
        )
        if facts.pilot is None:
            hard = f"{share(trial.hard)} of instances are hard" if trial.hard else "no instance is hard"
            yield (
                f"Labels are simulated: {share(facts.accuracy)} are true, and {hard}. Real workers err together, "
                "so that repeats help less: a pilot shows by how much."
            )
        else:
            real = f"Trials use the pilot's own labels first, about {facts.real_overlap:.3g} an instance. Any more"
            yield (
                f"{real if facts.real_overlap else 'Labels'} are simulated to imitate {self.pilot()}, "
                f"in which about {percent(facts.accuracy)} of the labels are right."
            )
        if facts.basis != "truth":
            yield "Where an instance has no gold, the simulation guesses its true class from its labels and features."
        yield f"An instance's labels are combined into one by {method_words(trial.method)}."
        yield "Each cost is for the whole training set, with no credit for labels that you already have."
        yield from self.experts()


def _whole(number: int | None) -> str:
    return "-" if number is None else f"{number:,}"


def _error(split: TrainTest) -> str:
    return "-" if split.accuracy is None else f"{100 * (1 - split.accuracy):.3g}%"


def _accuracy(split: TrainTest) -> str:
    return "-" if split.accuracy is None else estimate(split.accuracy, split.low or 0, split.high or 0)
