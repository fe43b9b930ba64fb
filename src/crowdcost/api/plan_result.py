"""The result of `plan`."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import polars as pl

from crowdcost.api.result import Result
from crowdcost.api.workers import workers
from crowdcost.core.phrases import estimate, percent
from crowdcost.core.progress import Progress
from crowdcost.formats.output.writing import PathLike
from crowdcost.planning.advice import Advice
from crowdcost.planning.best_case import NextPilot
from crowdcost.planning.forecasting.crossover import Crossover
from crowdcost.planning.forecasting.curve import Estimate
from crowdcost.planning.gold_need import GoldNeed
from crowdcost.planning.options import Option, Verdict
from crowdcost.planning.quoting import JobQuote
from crowdcost.planning.steps import PilotFiles, with_steps
from crowdcost.planning.terms import Terms
from crowdcost.planning.textbook import Formula
from crowdcost.planning.whole_price import AuditPrice, audit_price
from crowdcost.report.charts.plan import cost_chart
from crowdcost.report.plan_facts import Guess, PilotFacts, PlanFacts, SourceEvidence
from crowdcost.report.terminal import to_text
from crowdcost.report.text import plan as plan_text
from crowdcost.report.text.plan_screen import beside_once, on_audit, screen
from crowdcost.report.view import Block, Bullets, Commands, Table, View

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CLASSES_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Plan(Result):
    """What to buy.

    Attributes:
        best: The cheapest option that meets the targets, or the most accurate within the budget; None if none does.
        quote: The `cost`, `low` and `high` of a job that starts from this pilot and proves the targets, with its
            `overlap` and `expert_share`. It needs one `price`, faultless experts without a limit, 50 gold tasks, and
            `strategies` and `method` left open; else it is None. The options prove nothing.
        audit: The `tasks` and `cost` of auditing `best` for a target error, if experts have a price.
        options: The best option of each strategy that applies, whether or not it reaches the target.
        verdict: "reaches", "cannot" or "undecided".
        crowd_verdict: The same of the crowd alone.
        floor: The level at which the crowd's error flattens out; None with a recall or a precision. If the
            pilot has one label per task, it is only the error at `max_overlap`.
        more_gold: How many more gold `tasks` would narrow the interval in doubt, to what `low` and `high`.
        by_class: With gold, the recommended option's `error`, `low` and `high` on each true `label`, with the
            class's `share` of the job and its `gold` tasks.
        crossover: From how many `labels_per_worker` a `method` that learns workers beats majority vote.
        textbook: The `overlap`, `cost` and `error` by the exact formula for independent votes, or a `reason` for none.
        guarantee: The same by Hoeffding's bound.
        next_pilot: Only before any pilot, when all figures are a best case: the `tasks`, `overlap` and `cost` of one.
    """

    best: Option | None = field(init=False)
    options: tuple[Option, ...] = field(init=False)
    verdict: Verdict = field(init=False)
    crowd_verdict: Verdict = field(init=False)
    floor: Estimate | None = field(init=False)
    more_gold: GoldNeed | None = field(init=False)
    quote: JobQuote | None = None
    audit: AuditPrice | None = field(init=False)
    by_class: pl.DataFrame | None = None
    crossover: Crossover | None = None
    textbook: Formula
    guarantee: Formula
    next_pilot: NextPilot | None = None
    warnings: tuple[str, ...] = ()
    assumptions: tuple[str, ...]
    _advice: Advice
    _terms: Terms
    _basis: tuple[Block, ...] = ()
    _notes: tuple[Block, ...] = ()
    _evidence: PilotFacts | SourceEvidence | None = None
    _pilot_files: PilotFiles = field(default_factory=PilotFiles)

    def __post_init__(self) -> None:
        super().__post_init__()
        advice = self._advice
        options = tuple(with_steps(option, self._terms, self._pilot_files) for option in advice.options)
        derived: dict[str, Any] = {
            "options": options,
            "best": options[advice.options.index(advice.best)] if advice.best else None,
            "verdict": advice.nearest.verdict,
            "crowd_verdict": advice.crowd.verdict,
            "audit": audit_price(advice.best, self._terms),
            "floor": advice.floor,
            "more_gold": advice.more_gold,
        }
        vars(self).update(derived)

    def report(self, path: PathLike, *, progress: Progress | None = None) -> None:
        """Write the plan as one web page that works offline, in which a reader can try other targets and prices.

        Args:
            path: The file to write; its name ends in `.html`.
            progress: Called with the share of the work that is done.
        """
        from crowdcost.report.pages.page import check_page, write_page
        from crowdcost.report.pages.plan import plan_page

        check_page(path)
        by_class = None if self.by_class is None else _class_table(self.by_class)
        rated = None
        if isinstance(self._evidence, PilotFacts):
            rated = workers(self._evidence.labels, level=self._terms.level).table
        page = plan_page(self._facts(), self.warnings, self.assumptions, by_class, rated)
        if progress:
            progress(1.0)
        write_page(path, page)

    def plot(self) -> "Figure":
        """A matplotlib figure of cost against error for each strategy, with the target or the budget marked."""
        from crowdcost.report.charts.figure import to_figure

        return to_figure(cost_chart(self._facts()))

    def _facts(self) -> PlanFacts:
        settings = self.settings
        return PlanFacts(
            advice=self._advice,
            terms=self._terms,
            basis=self._evidence or Guess(settings["accuracy"], settings["classes"]),
            next_pilot=self.next_pilot,
            quote=self.quote,
            currency=settings["currency"],
            seed=settings["seed"],
            pilot_files=self._pilot_files,
        )

    def _reading_pilot_from(self, files: PilotFiles) -> "Plan":
        return replace(self, _pilot_files=files)

    def details(self) -> str:
        """Every option, the steps, the papers' formulas, the error by class and the assumptions, as text."""
        return to_text(self._details())

    def _view(self) -> View:
        return screen(self._facts(), self.best, self.audit, self._basis, self.warnings)

    def _details(self) -> View:
        advice, terms, currency = self._advice, self._terms, self.settings["currency"]
        headline = plan_text.headline(advice, terms, currency, self.next_pilot)
        blocks: list[Block] = [
            plan_text.options_table(advice, terms, currency),
            *filter(None, [on_audit(self._facts(), self.audit)]),
            *beside_once(self._facts()),
            *self._notes,
        ]
        if self.by_class is not None:
            blocks.append(_class_table(self.by_class))
        blocks.append(Bullets("Take care", self.warnings))
        if self.best and not self.next_pilot:
            blocks.append(Commands("Steps", [(step.action, step.command or "") for step in self.best.steps]))
        return View(headline, [*blocks, Bullets("Assumptions", self.assumptions)])


def _class_table(by_class: pl.DataFrame) -> Table:
    worst = by_class.sort("error", descending=True, maintain_order=True).head(_CLASSES_SHOWN)
    rows = [
        [str(label), percent(share), f"{gold:,}", estimate(error, low, high)]
        for label, share, gold, error, low, high in worst.rows()
    ]
    if len(by_class) > len(worst):
        rows.append([f"and {len(by_class) - len(worst):,} more", "", "", ""])
    return Table(["true class", "of tasks", "gold", "error in the class"], rows, ["of tasks", "gold"])
