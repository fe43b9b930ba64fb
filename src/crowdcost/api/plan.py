"""What should I buy, and what will it cost?"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import polars as pl

from crowdcost.api.pilot import MOST_CLASSES, crowd_settings, pilot_questions, require_gold_for_all
from crowdcost.api.pricing import find_pricing, require_gold
from crowdcost.api.questions import merged_settings, stacked_if_any
from crowdcost.api.result import Result, check_labels
from crowdcost.api.targets import Costs, RateByQuestion, Tolerance
from crowdcost.api.terms import as_settings, check_terms
from crowdcost.api.workers import workers
from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.labels import Labels
from crowdcost.core.progress import Progress
from crowdcost.core.questions import ONLY
from crowdcost.formats.output.writing import PathLike
from crowdcost.formats.tables.opening import Readable
from crowdcost.models.aggregation.methods import Method, check_method
from crowdcost.planning.advice import AuditPrice
from crowdcost.planning.forecasting.crossover import Crossover
from crowdcost.planning.forecasting.curve import Estimate
from crowdcost.planning.gold_need import GoldNeed
from crowdcost.planning.nearby_quotes import nearby_quotes
from crowdcost.planning.options import Option, Verdict, in_full
from crowdcost.planning.pilots import AssumedCrowd, FittedPilot, PricedPilot, complete_like
from crowdcost.planning.planner import PlanFacts, plan_before_pilot, plan_from_pilot, plan_from_prices
from crowdcost.planning.quoting import JobQuote
from crowdcost.planning.terms import MOST_OVERLAP, USUAL_OVERLAP, Terms
from crowdcost.planning.textbook import Formula, NextPilot
from crowdcost.policy.source_model import gold_sample
from crowdcost.report.charts.plan import cost_chart
from crowdcost.report.terminal import to_text
from crowdcost.report.text import plan_cautions, plan_screen
from crowdcost.report.text.plan_files import PilotFiles
from crowdcost.report.text.plan_steps import with_steps
from crowdcost.report.view import View
from crowdcost.specification.per_question import targets_by_question
from crowdcost.specification.targets import Rates

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["Option", "Plan", "plan"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Plan(Result):
    """What to buy.

    Attributes:
        best: The cheapest option that meets the targets, or the most accurate within the budget; None if none does.
        quote: The `cost`, `low` and `high` of a job that starts from this pilot and proves the targets, with its
            `overlap` and `expert_share`. It needs faultless experts without a limit, 50 gold tasks, and
            `strategies` and `method` left open, and at most 19 priced sources; else it is None. It is for a risk of 5%
            and six rounds, and above 2 million tasks it is scaled in proportion. The options prove nothing.
        audit: The `tasks` and `cost` of auditing `best` for a target error, if experts have a price.
        options: The best option of each strategy that applies, whether or not it reaches the target.
        verdict: "reaches", "cannot" or "undecided".
        crowd_verdict: The same of the crowd alone.
        floor: The level at which the crowd's error flattens out; None with a recall, a precision or several
            questions. If the pilot has one label per task, it is only the error at `max_overlap`.
        more_gold: How many more gold `tasks` would narrow the interval in doubt, to what `low` and `high`.
        by_class: With gold, the recommended option's `error`, `low` and `high` on each true `label`, with the
            class's `share` of the job and its `gold` tasks. With several questions, it also has a `question`.
        crossover: From how many `labels_per_worker` a `method` that learns workers beats majority vote.
        textbook: The `overlap`, `cost` and `error` by the exact formula for independent votes, or a `reason` for none.
        guarantee: The same by Hoeffding's bound.
        next_pilot: Only before any pilot, when all figures are a best case: the `tasks`, `overlap` and `cost` of one.
    """

    best: Option | None
    options: tuple[Option, ...]
    verdict: Verdict
    crowd_verdict: Verdict
    floor: Estimate | None
    more_gold: GoldNeed | None
    quote: JobQuote | None
    audit: AuditPrice | None
    by_class: pl.DataFrame | None
    crossover: Crossover | None
    textbook: Formula
    guarantee: Formula
    next_pilot: NextPilot | None
    warnings: tuple[str, ...]
    assumptions: tuple[str, ...]
    _facts: PlanFacts
    _files: PilotFiles

    @classmethod
    def _of(cls, facts: PlanFacts, files: PilotFiles) -> Self:
        advice, terms, class_errors = facts.advice, facts.terms, facts.class_errors
        options = tuple(with_steps(in_full(option, terms), terms, files) for option in advice.options)
        return cls(
            best=options[advice.options.index(advice.best)] if advice.best else None,
            options=options,
            verdict=advice.nearest.verdict,
            crowd_verdict=advice.crowd.verdict,
            floor=advice.floor,
            more_gold=advice.more_gold,
            quote=facts.quote,
            audit=facts.audit,
            by_class=stacked_if_any(class_errors.tables(advice.nearest), "label") if class_errors else None,
            crossover=facts.crossover,
            textbook=facts.textbook,
            guarantee=facts.guarantee,
            next_pilot=facts.next_pilot,
            warnings=tuple(plan_cautions.warnings(facts)),
            assumptions=tuple(plan_cautions.assumed(facts)),
            settings=as_settings(terms) | _crowd_settings(facts),
            _facts=facts,
            _files=files,
        )

    def _read_from(self, files: Sequence[str], flags: Sequence[str], prices: str | None, costs: str | None) -> Self:
        """With the command's own files in the steps."""
        named = replace(self._files, files=files, flags=flags, prices=prices, costs=costs or "", are_real=True)
        return self._of(self._facts, named)

    def report(self, path: PathLike, *, progress: Progress | None = None) -> None:
        """Write the plan as one web page that works offline. With a quote, it also quotes tighter and looser targets.

        Args:
            path: The file to write; its name ends in `.html`.
            progress: Called with the share of the work that is done.
        """
        from crowdcost.report.pages.page import check_page, write_page
        from crowdcost.report.pages.plan import plan_page

        check_page(path)
        level = self._facts.terms.level
        nearby = nearby_quotes(self._facts, progress or (lambda done: None))
        page = plan_page(
            self._facts, self._files, nearby, self.by_class, lambda labels: workers(labels, level=level).table
        )
        if progress:
            progress(1.0)
        write_page(path, page)

    def plot(self) -> "Figure":
        """A matplotlib figure of cost against error for each strategy and the quoted job, with the goal marked.

        The star is the quote, and its bar the interval of its cost. Each line is the least error that a strategy buys
        at each cost: `high` for a target, and `error` under a budget. In a notebook, run `%matplotlib inline` first.
        """
        from crowdcost.report.charts.figure import to_figure

        return to_figure(cost_chart(self._facts))

    def details(self) -> str:
        """Every option, the steps, the papers' formulas, the error by class and the assumptions, as text."""
        return to_text(self._details())

    def _view(self) -> View:
        return plan_screen.screen(self._facts, self.best, self._files, self.warnings)

    def _details(self) -> View:
        return plan_screen.details(self._facts, self.best, self.by_class, self.warnings, self.assumptions)


def plan(
    labels: Labels | None = None,
    *,
    tasks: int,
    price: float | None = None,
    prices: Readable | None = None,
    target_error: RateByQuestion | None = None,
    target_recall: Rates | None = None,
    target_precision: Rates | None = None,
    tolerance: Tolerance | None = None,
    costs: Costs | None = None,
    budget: float | None = None,
    fee: float | str = 0.0,
    expert_price: float | None = None,
    expert_error: float | str = 0.0,
    max_expert_tasks: int | None = None,
    max_overlap: int | None = None,
    strategies: Iterable[str] | None = None,
    method: Method | None = None,
    test_questions: int | None = None,
    pass_mark: float | str | None = None,
    labels_per_worker: float | None = None,
    pool_size: int | str | None = None,
    accuracy: float | str | None = None,
    classes: int | None = None,
    level: float | str = 0.9,
    currency: str = "$",
    seed: int = 0,
    progress: Progress | None = None,
) -> Plan:
    """Find the cheapest purchase that meets the targets, or the least error that `budget` buys.

    "fixed" buys one overlap for all tasks, and "escalate" then sends the least confident to experts. "adaptive" buys
    two labels each, and then rounds of `next_batch`. "screen" drops the workers whom `workers` finds weak, or pays for
    a qualification test, which needs 5 known answers. A closed pool is tested only if `test_questions` or `pass_mark`
    is given. "cascade" asks priced sources in turn, and needs 30 gold tasks. A source's repeats on a task count once,
    so name each run as its own worker if you would pay for several.

    A plan takes at most 1,000 classes, an overlap of 300 and 40 priced sources. A crowd is fitted to at most 20,000 of
    the pilot's labels, gold first.

    Args:
        labels: The pilot, with as much gold as there is. Without one, give `accuracy` and `classes` for a best case.
        tasks: The new tasks to label; the pilot's are not counted.
        price: What one crowd label costs.
        prices: Instead, a price for each source that can be asked by name: `{worker: price}`, or a file or frame with
            `worker` and `price`, where a `source` column makes pools. Default: the labels' own `price` column.
        target_error: The share of wrong final labels that you can accept, as `0.12` or `"12%"`. With `costs`,
            the mean cost per task. With several questions, any target can be given by question, as `{"tone": 0.1}`.
        target_recall: The share of each named class that must be found, as `{label: rate}`.
        target_precision: The share of each named class's final labels that must be right, given the same way.
        tolerance: For ordered classes: a label at most this many grades off is no error.
        costs: What mistakes cost, as `{(true, given): cost}` or a table. Any other costs 1.
        budget: What you can spend, instead of a target.
        fee: The platform's percentage on crowd labels.
        expert_price: What one expert's label costs. Without it, no plan uses experts.
        expert_error: The share of tasks that an expert gets wrong.
        max_expert_tasks: The most tasks that experts can take.
        max_overlap: The most labels that a task may get. Default: 15, or 300 before a pilot.
        strategies: Any of "fixed", "escalate", "adaptive", "screen" and "expert". Default: all that apply. With
            "escalate" among them, experts may also follow "adaptive" and "screen". With `prices`, "cascade" and
            "expert" apply. "adaptive" and "screen" take one question at a time.
        method: How labels will be combined. Default: the better of "auto" and "majority".
        test_questions: The length of the qualification test that "screen" prices. Default: the most useful.
        pass_mark: The share of those questions that a worker must get right. Default: the most useful.
        labels_per_worker: How many labels each worker of an open pool will give. Default: as in the pilot.
        pool_size: The number of workers who will do the whole job, or "open". Default: the pilot's workers if
            nearly all of them saw a third of its tasks, else open.
        accuracy: Before a pilot: the share of crowd labels that you expect to be true.
        classes: The number of classes: needed before a pilot, or if the pilot lacks some.
        level: The chance that the job's error lies between an option's `low` and `high`.
        currency: The sign or code that amounts are shown with.
        seed: The same input and seed give the same result.
        progress: Called with the share of the work that is done.
    """
    pricing = find_pricing(None if labels is None else check_labels(labels), price, prices, needed=True)
    method = None if method is None else check_method(method)
    targets = targets_by_question(
        [ONLY] if labels is None else labels._by_question,
        are_tags=labels is not None and labels._are_tags,
        target_error=target_error,
        target_recall=target_recall,
        target_precision=target_precision,
        tolerance=tolerance,
        costs=costs,
    )
    if labels is None and not targets[ONLY].is_plain:
        raise InputError("Recall, precision, tolerance and costs need a pilot, which shows which mistakes are made.")
    if max_overlap is None:
        max_overlap = MOST_OVERLAP if labels is None else USUAL_OVERLAP
    terms = check_terms(
        targets,
        pricing,
        method,
        tasks=tasks,
        budget=budget,
        fee=fee,
        expert_price=expert_price,
        expert_error=expert_error,
        max_expert_tasks=max_expert_tasks,
        max_overlap=max_overlap,
        strategies=strategies,
        test_questions=test_questions,
        pass_mark=pass_mark,
        labels_per_worker=labels_per_worker,
        pool_size=pool_size,
        level=level,
        currency=currency,
        seed=seed,
    )
    if labels is None:
        facts = _before_pilot(accuracy, classes, terms)
    elif accuracy is None:
        facts = _from_pilot(labels, classes, terms, progress or (lambda done: None))
    else:
        raise InputError("Give a pilot or an accuracy, not both: a pilot measures the accuracy.")
    return Plan._of(facts, PilotFiles.made_up(facts, has_price_file=prices is not None))


def _from_pilot(labels: Labels, classes: int | None, terms: Terms, progress: Progress) -> PlanFacts:
    votes, targets = pilot_questions(labels, terms.questions, classes, terms.method)
    terms = replace(terms, questions=targets)
    if terms.prices is None:
        return plan_from_pilot(labels, votes, terms, progress)
    require_gold_for_all(votes, "Choosing among priced sources")
    golds = {name: require_gold(gold_sample(own)) for name, own in complete_like(labels, votes).items()}
    return plan_from_prices(PricedPilot(labels, golds), terms, progress)


def _before_pilot(accuracy: float | str | None, classes: int | None, terms: Terms) -> PlanFacts:
    if accuracy is None or classes is None:
        raise InputError("Give a pilot, or for a best case both the crowd's --accuracy and the number of --classes.")
    if terms.method not in (None, "majority") or terms.test_questions or terms.pass_mark:
        raise InputError("Before a pilot only a plain majority vote can be planned: other methods and tests need one.")
    crowd = AssumedCrowd(
        checks.rate("accuracy", accuracy), checks.count("classes", classes, least=2, most=MOST_CLASSES)
    )
    return plan_before_pilot(crowd, replace(terms, questions={ONLY: terms.targets.for_classes(range(crowd.classes))}))


def _crowd_settings(facts: PlanFacts) -> dict[str, Any]:
    """What the plan took the crowd to be, whether the user said so or the pilot showed it."""
    basis = facts.basis
    unset: dict[str, Any] = dict.fromkeys(("labels_per_worker", "pool_size", "accuracy"))
    if isinstance(basis, AssumedCrowd):
        return unset | {"accuracy": basis.accuracy, "classes": basis.classes}
    if isinstance(basis, FittedPilot):
        return unset | merged_settings({name: crowd_settings(own) for name, own in basis.scenarios.items()})
    return unset | merged_settings({name: {"classes": gold.classes} for name, gold in basis.votes.items()})
