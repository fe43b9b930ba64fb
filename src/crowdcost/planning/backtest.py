"""Plan from pilots that are cut from a finished job, replay each plan on the rest, and set the two side by side."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl
from numpy.random import Generator

from crowdcost import theory
from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN, Votes
from crowdcost.core.progress import Progress
from crowdcost.core.questions import ONLY
from crowdcost.core.streams import Stream
from crowdcost.models.aggregation.methods import combine
from crowdcost.planning.forecasting.measured import majority_errors
from crowdcost.planning.job_trials import ReplayedJob, replay_job, trial_pilot
from crowdcost.planning.options import (
    Option,
    assessments_by_question,
    best_of,
    best_options,
    by_question,
    crowd_estimate,
    policies_of,
)
from crowdcost.planning.pilots import fit_scenarios, most_overlap, with_class_shares
from crowdcost.planning.purchases import Purchase, measure_cascades, simulate_purchases
from crowdcost.planning.quoting import quote_needs
from crowdcost.planning.terms import USUAL_OVERLAP, Terms
from crowdcost.planning.textbook import majority_vote, pilot_accuracy, textbook
from crowdcost.planning.trials import Replayed, Trial, cut
from crowdcost.policy.loop import Policy
from crowdcost.policy.orders import State
from crowdcost.policy.source_model import SourceModel, gold_sample
from crowdcost.policy.strategies import STRATEGIES
from crowdcost.specification.targets import Targets

MOST_TASKS = 20_000
_FEWEST_TASKS = 40
_DEEP_ENOUGH = 0.6  # The share of tasks that must have an overlap for it to be replayed.
# With no target error given, these parts of the error of a majority of so many votes are tried.
_USUAL_PARTS, _VOTES = (0.75, 0.5), 3

# The columns of each table. A plan's real figures are null where the job's labels cannot carry it out.
_FORECASTS = {"trial": int, "question": str, "method": str, "overlap": int} | dict.fromkeys(
    ["error", "low", "high", "real_error", "textbook_error"], float
)
_OPTION_FIGURES = ("overlap", "expert_share", "error", "low", "high", "cost")
_PLANS = (
    {"trial": int, "target_error": float, "strategy": str, "best": bool, "method": str}
    | dict.fromkeys([*_OPTION_FIGURES, "real_error", "real_cost"], float)
    | {"met": bool}
)
_TARGETS = (
    {"trial": int, "strategy": str, "best": bool, "question": str, "measure": str, "label": str}
    | dict.fromkeys(["wanted", "value", "low", "high", "real"], float)
    | {"met": bool}
)
_JOBS = (
    {"trial": int, "target_error": float}
    | dict.fromkeys(["cost", "low", "high", "overlap", "expert_share"], float)
    | dict.fromkeys(["real_cost", "real_overlap", "real_expert_share", "real_error"], float)
    | {"certified": bool, "met": bool}
)
JOB = "job"  # In the place of a strategy, for the targets of a quoted job.

_Row: TypeAlias = dict[str, object]


class PilotSize(NamedTuple):
    tasks: int
    overlap: int  # With a price for each source, from each.
    gold: int


@dataclass(frozen=True, eq=False, kw_only=True)
class BacktestFacts:
    """All that a backtest found. The tables are those of `Backtest`."""

    terms: Terms
    target_errors: Sequence[float]  # Empty where there are several measures, which are tried only as they stand.
    pilot_size: PilotSize
    trials: int
    forecasts: pl.DataFrame
    plans: pl.DataFrame
    targets: pl.DataFrame | None
    jobs: pl.DataFrame
    quote_needs: Sequence[str]  # What kept any plan from a quote, and so its job from being run.

    def by_strategy(self) -> pl.DataFrame:
        plans = pl.concat([self.plans.filter("best").with_columns(strategy=pl.lit("best")), self.plans])
        table = plans.group_by("strategy").agg(
            pl.len().alias("plans"),
            pl.col("met").count().alias("replayed"),
            pl.col("met").sum(),
            pl.col("error", "real_error", "cost", "real_cost").filter(pl.col("met").is_not_null()).mean(),
        )
        return table.sort(pl.col("strategy").cast(pl.Enum(["best", *STRATEGIES, "textbook"])))

    def jobs_by_target(self) -> pl.DataFrame:
        """A row for each job and target: the job's columns, and the target's as in `targets`."""
        if self.targets is None:
            measure, label = pl.lit(self.terms.overall_measure), pl.lit(None, pl.String)
            return self.jobs.with_columns(measure=measure, label=label, wanted="target_error", real="real_error")
        own = self.targets.filter(strategy=JOB).drop("low", "high")
        return own.join(self.jobs.drop("met"), on="trial", maintain_order="left")

    def refusals_that_held(self) -> list[bool]:
        """For each time that a pilot advised not to buy: did every replay without experts miss that target error?"""
        advised = set(self.plans.filter("best")["trial", "target_error"].rows())
        least = self.forecasts.group_by("trial").agg(pl.col("real_error").min()).rows()
        return [
            error > target for trial, error in least for target in self.target_errors if (trial, target) not in advised
        ]


class _Setup(NamedTuple):
    """What one pilot offers, and how to try it on the job."""

    terms: Terms
    purchases: Sequence[Purchase]
    forecasts: list[_Row]
    replay: Callable[[Option], Replayed | None]
    accuracy: float | None = None  # For the textbook formula, where it applies.


def replayable(job: Mapping[str, Votes], depth: int | None, seed: int) -> tuple[dict[str, Votes], int]:
    """The tasks that have a true label and `depth` labels, and that depth: by default, what most of them have.

    `job` is from `complete_votes`.
    """
    votes = next(iter(job.values()))
    known = (votes.gold != UNKNOWN) & (votes.overlap > 0)
    if known.sum() < _FEWEST_TASKS:
        raise InputError(
            f"A backtest needs the true label (--gold) of at least {_FEWEST_TASKS} labelled tasks, not {known.sum():,}."
        )
    if depth is None:
        depth = min(USUAL_OVERLAP, int(np.quantile(votes.overlap[known], 1 - _DEEP_ENOUGH, method="lower")))
    usable = np.flatnonzero(known & (votes.overlap >= depth))
    if len(usable) < _FEWEST_TASKS:
        raise InputError(f"Only {len(usable):,} tasks with gold have {depth} labels. Give a lower --max-overlap.")
    is_sampled = np.isin(np.arange(votes.tasks), Stream.BACKTEST_TASKS.rng(seed).permutation(usable)[:MOST_TASKS])
    return {name: own.keep_tasks(is_sampled) for name, own in job.items()}, depth


def usual_target_errors(job: Votes, targets: Targets, seed: int) -> list[float]:
    """Some that the crowd does not reach with ease, the loosest first."""
    if targets.is_plain:
        _, usual, _ = majority_errors(job, _VOTES, seed)[-1]
    else:
        first = cut(job, job.tasks, _VOTES, 0, Stream.LABEL_SUBSETS.rng(seed)).pilot
        usual = targets.overall.value(targets.overall.rate(job.gold, combine(first, "majority").label))
    return sorted({round(part * usual, 3) for part in _USUAL_PARTS}, reverse=True)


def run_trials(
    job: Mapping[str, Votes],
    terms: Terms,
    target_errors: Sequence[float],
    size: PilotSize,
    trials: int,
    job_trials: int,
    progress: Progress,
) -> BacktestFacts:
    """Each strategy's plan is replayed if it claims to reach the target; so is the textbook formula's.

    The first `job_trials` also run the job that the plan quotes.
    """
    forecasts, plans, targets, jobs = list[_Row](), list[_Row](), list[_Row](), list[_Row]()
    needs = list[str]()
    for number in range(trials):
        # Equal rows and equal random numbers give every question the same pilot.
        rngs = {name: Stream.BACKTEST_TRIALS.rng(terms.seed, number) for name in job}
        splits = {name: cut(votes, *size, rngs[name], terms.prices) for name, votes in job.items()}
        # The classes' shares too are taken from this pilot alone.
        questions = {name: with_class_shares(terms.questions[name], split.pilot) for name, split in splits.items()}
        trial, own_terms = Trial(splits, questions), replace(terms, questions=questions, seed=terms.seed + number)
        rng = next(iter(rngs.values()))
        setup = _by_source(trial, own_terms) if terms.prices else _simulated(trial, own_terms, rng)
        key = {"trial": number + 1}
        forecasts += [key | row for row in setup.forecasts]
        for aimed in [setup.terms.with_target_error(error) for error in target_errors] or [setup.terms]:
            own_plans, own_targets = _replay_plans(setup, aimed)
            plans += [key | row for row in own_plans]
            if number < job_trials:
                if replayed := replay_job(trial, aimed, rng):
                    jobs.append(key | _job_row(replayed, aimed))
                    own_targets += _job_targets(replayed.real, aimed)
                else:
                    needs += quote_needs(trial_pilot(trial, aimed.seed), aimed)
            targets += [key | row for row in own_targets]
        progress((number + 1) / trials)
    unnamed = [] if terms.has_named_questions else ["question"]
    return BacktestFacts(
        terms=terms,
        target_errors=target_errors,
        pilot_size=size,
        trials=trials,
        forecasts=pl.DataFrame(forecasts, _FORECASTS).drop(unnamed),
        plans=pl.DataFrame(plans, _PLANS),
        targets=pl.DataFrame(targets, _TARGETS).drop(unnamed) if terms.has_several_targets else None,
        jobs=pl.DataFrame(jobs, _JOBS),
        quote_needs=list(dict.fromkeys(needs)),
    )


def _simulated(trial: Trial, terms: Terms, rng: Generator) -> _Setup:
    """With one price. The forecasts are of each fixed overlap."""
    pilots = {name: split.pilot.keep_tasks(split.pilot.overlap > 0) for name, split in trial.splits.items()}
    scenarios = fit_scenarios(pilots, terms)
    terms = terms.with_overlap_up_to(most_overlap(scenarios))
    purchases = simulate_purchases(scenarios, terms).purchases
    accuracy = pilot_accuracy(scenarios[ONLY]) if terms.is_plain and not terms.has_named_questions else None
    forecasts = []
    for purchase in _distinct([purchase for purchase in purchases if purchase.strategy == "fixed"]):
        real = trial.replay(purchase.policy, {}, terms.method or purchase.method, terms.sources, rng)
        by_formula = None
        if accuracy is not None:
            by_formula = theory.majority_error(accuracy, int(purchase.overlap), classes=pilots[ONLY].classes)
        if real:
            forecasts += [row | {"textbook_error": by_formula} for row in _forecasts(purchase, terms, real)]

    def replay(option: Option) -> Replayed | None:
        if option.strategy == "textbook" and option.overlap > terms.max_overlap:
            return None
        method = "majority" if option.strategy == "textbook" else terms.method or option.method or "majority"
        return trial.replay(*_policies(option, terms), method, terms.sources, rng)

    return _Setup(terms, purchases, forecasts, replay, accuracy)


def _by_source(trial: Trial, terms: Terms) -> _Setup:
    """With a price for each source. The forecasts are of the dearest cascade of each length."""
    assert terms.prices
    golds = {name: gold_sample(split.pilot) for name, split in trial.splits.items()}
    source_models = {name: SourceModel.learnt(gold, terms.prices) for name, gold in golds.items()}
    purchases = measure_cascades(golds, terms).purchases
    by_length = {purchase.policy.most_labels: purchase for purchase in _distinct(purchases)}
    forecasts = []
    for _, purchase in sorted(by_length.items()):
        forecasts += _forecasts(
            purchase, terms, trial.replay_by_source(purchase.policy, {}, source_models, terms.sources)
        )

    def replay(option: Option) -> Replayed:
        return trial.replay_by_source(*_policies(option, terms), source_models, terms.sources)

    return _Setup(terms, purchases, forecasts, replay)


def _policies(option: Option, terms: Terms) -> tuple[Policy[State] | None, dict[str, Policy[State]]]:
    """What an option buys from the crowd, and what each question then sends to experts."""
    crowd, _ = policies_of(option, terms)
    sent = {name: policies_of(part, terms)[1] for name, part in by_question(option, terms).items()}
    return crowd, {name: policy for name, policy in sent.items() if policy}


def _distinct(purchases: Sequence[Purchase]) -> list[Purchase]:
    """Of a policy's balances, the first: that without experts."""
    first: dict[object, Purchase] = {}
    for purchase in purchases:
        first.setdefault((purchase.method, purchase.policy), purchase)
    return list(first.values())


def _forecasts(purchase: Purchase, terms: Terms, real: Replayed) -> list[_Row]:
    """Each question's error without experts."""
    bought: _Row = {"method": purchase.method, "overlap": purchase.policy.most_labels}
    rows = []
    for name, projection in purchase.projections.items():
        estimate = crowd_estimate(projection.curve, terms.about(name))
        rows.append(bought | vars(estimate) | {"question": name, "real_error": real.errors[name]})
    return rows


def _replay_plans(setup: _Setup, terms: Terms) -> tuple[list[_Row], list[_Row]]:
    """A row for each plan, and where there are several targets, one for each of those in each plan."""
    options = [option for option in best_options(setup.purchases, terms).values() if option.verdict == "reaches"]
    best = best_of(options, terms) if options else None
    if setup.accuracy is not None:
        classes = len(terms.targets.classes)
        if overlap := textbook(setup.accuracy, classes, terms).overlap:
            options.append(replace(majority_vote(setup.accuracy, classes, overlap, terms), strategy="textbook"))
    plans, targets = [], []
    for option in options:
        real = setup.replay(option)
        key: _Row = {"strategy": option.strategy, "best": option is best}
        each = _each_target(option, terms, real) if terms.has_several_targets else []
        targets += [key | row for row in each]
        plan = key | {name: getattr(option, name) for name in ("method", *_OPTION_FIGURES)}
        plan["target_error"] = None if terms.has_named_questions else terms.targets.error
        if real:
            met = all(row["met"] for row in each) if each else real.error <= (terms.limit or 0)
            plan |= {"real_error": real.error, "real_cost": real.cost, "met": met}
        plans.append(plan)
    return plans, targets


def _each_target(option: Option, terms: Terms, real: Replayed | None) -> list[_Row]:
    rows = []
    for name, assessments in assessments_by_question(option, terms).items():
        for place in range(len(terms.questions[name].limited)):
            row: _Row = {"question": name, **vars(assessments[place])}
            rows.append(row | _outcome(real, terms, name, place) if real else row)
    return rows


def _outcome(real: Replayed, terms: Terms, question: str, place: int) -> _Row:
    """Of one of the question's `limited` targets."""
    targets = terms.questions[question]
    target, rate = targets.limited[place], real.rates[question][targets.with_limit][place]
    return {"real": target.value(rate), "met": not target.is_missed(rate)}


def _job_targets(real: Replayed, terms: Terms) -> list[_Row]:
    """A job forecasts no value: it buys until each target is proven."""
    return [
        {"strategy": JOB, "best": False, "question": name}
        | {"measure": target.measure, "label": target.label, "wanted": target.wanted}
        | _outcome(real, terms, name, place)
        for name, targets in terms.questions.items()
        for place, target in enumerate(targets.limited)
    ]


def _job_row(job: ReplayedJob, terms: Terms) -> _Row:
    return vars(job.quote) | {
        "target_error": None if terms.has_named_questions else terms.targets.error,
        "real_cost": job.real.cost,
        "real_overlap": job.overlap,
        "real_expert_share": job.expert_share,
        "real_error": job.real.error,
        "certified": job.certified,
        "met": all(row["met"] for row in _job_targets(job.real, terms)),
    }
