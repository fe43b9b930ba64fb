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
from crowdcost.planning.training.search import REACH, TOO_FAR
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
            yield f"{goal} {self.purchase(best)}: {self.money(best.cost)}, {self._figure(best)}."
            yield from self._ties(best)
        elif scored:
            closest = max(scored, key=lambda split: split.low or 0)
            yield (
                f"No split is sure to reach {as_given(target or 0)}. The closest is {self.purchase(closest)}: "
                f"{self.money(closest.cost)}, {self._figure(closest)}."
            )
        else:
            yield "No split of this budget can be forecast from so few instances."
        yield from self._limits()
        if self.facts.basis == "crowd":
            yield (
                "This is agreement with the crowd's labels: the true accuracy may be higher or lower. "
                f"To measure that, give gold for {LEAST_GOLD} or more of the pilot's tasks, drawn at random (--gold)."
            )

    def _figure(self, split: TrainTest) -> str:
        return f"model {self.measure} {_accuracy(split)}"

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
            yield f"This is extrapolated from models trained on {largest}, so its interval is wider."
        elif any(split.extrapolated for split in self.splits):
            yield f"Splits beyond {largest} are extrapolated, which cannot foresee a sudden gain from more data."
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
            notes = ["tied with the best" * split.tied, "extrapolated" * split.extrapolated, split.note]
            rows.append([*self.sizes(split), _accuracy(split), "; ".join(filter(None, notes))])
        return self.tabled(["overlap", "instances", "cost", self.measure, ""], rows)

    def assumptions(self) -> Iterator[str]:
        facts, trial = self.facts, self.trial
        against = {
            "truth": "their true labels",
            "gold": f"the truth, estimated from {facts.gold:,} gold and the crowd's labels elsewhere",
            "crowd": "the crowd's combined labels" + (f" and {facts.gold:,} gold" if facts.gold else ""),
        }[facts.basis]
        yield (
            f"A forecast from {trial.trials} trials of {trial.estimator} on {facts.instances:,} instances "
            f"of {facts.classes:,} classes. Each is tested on instances that it did not train on, against {against}."
        )
        yield f"An interval holds the {self.measure} of one such purchase with chance {share(self.options.level)}."
        if facts.pilot is None:
            hard = f"{share(trial.hard)} of instances are hard" if trial.hard else "no instance is hard"
            yield (
                f"Labels are simulated: {share(facts.accuracy)} are true, and {hard}. Real workers err together, "
                "so that repeats help less: a pilot shows by how much."
            )
        else:
            real = (
                f"Real labels come first ({facts.real_overlap:.3g} per instance), and the rest"
                if facts.real_overlap
                else "Labels"
            )
            yield (
                f"{real} come from a crowd fitted to {self.pilot()}, hard tasks included. "
                f"About {percent(facts.accuracy)} of its labels are true."
            )
        if facts.basis != "truth":
            yield (
                "Where an instance has no gold, its truth is drawn from its labels and features. That tends to "
                "understate what experts, and overlaps beyond the pilot's, would give."
            )
        method = method_words(trial.method)
        yield f"Labels are combined by {method}. The cost is of the whole training set, bought afresh."
        yield from self.experts()


def _whole(number: int | None) -> str:
    return "-" if number is None else f"{number:,}"


def _error(split: TrainTest) -> str:
    return "-" if split.accuracy is None else f"{100 * (1 - split.accuracy):.3g}%"


def _accuracy(split: TrainTest) -> str:
    return "-" if split.accuracy is None else estimate(split.accuracy, split.low or 0, split.high or 0)
