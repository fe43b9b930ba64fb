"""A backtest in sentences and tables."""

import polars as pl

from crowdcost.core.phrases import chosen, counted, joined, money, percent, share
from crowdcost.models.aggregation.names import method_words
from crowdcost.planning.backtest import MOST_TASKS, BacktestFacts
from crowdcost.policy.defaults import FIRST_ROUNDS, USUAL_RISK
from crowdcost.report.text import targets as targets_text
from crowdcost.report.text.plan_figures import asked, meaning
from crowdcost.report.text.plan_option import strategy_name
from crowdcost.report.view import Bullets, Table, View
from crowdcost.specification.target import measure_name

_INSIDE = pl.col("real_error").is_between("low", "high")
_COST_INSIDE = pl.col("real_cost").is_between("low", "high")


def view(facts: BacktestFacts, left_out: int) -> View:
    """`left_out` counts the job's tasks that were not used."""
    detail = _forecasts_table(facts) if facts.targets is None else _targets_table(facts.targets)
    tables = [_plans_table(facts), detail]
    if len(facts.jobs):
        tables.insert(0, _jobs_table(facts))
    return View(_headline(facts), [*tables, Bullets("Assumptions", _assumptions(facts, left_out))])


def best_name(facts: BacktestFacts) -> str:
    """Beside a quote, a plan recommends the job."""
    return "best plan to buy once" if len(facts.jobs) else "recommended plan"


def _headline(facts: BacktestFacts) -> list[str]:
    terms, measure = facts.terms, facts.terms.overall_measure
    rows = {row["strategy"]: row for row in facts.by_strategy().iter_rows(named=True) if row["replayed"]}
    if terms.has_several_targets:
        noun, targets = "targets", asked(terms)
    else:
        noun, targets = "target", " and ".join(chosen(measure, target) for target in facts.target_errors)
    if best := rows.get("best"):
        replays = counted(best["replayed"], "replay")
        first = f"The {best_name(facts)} met its {noun} ({targets}) in {best['met']} of {replays}."
    elif facts.plans["best"].any():
        first = f"No pilot gave a plan for {targets} that could be replayed."
    else:
        first = f"Asked for {targets}, every pilot advised not to buy."
    if formula := rows.get("textbook"):
        replays = counted(formula["replayed"], "replay")
        first += f" The textbook formula's plan met the target in {formula['met']} of {replays}."
    return [*_on_jobs(facts.jobs, noun), first, *_on_refusals(facts), *_on_forecasts(facts)]


def _on_jobs(jobs: pl.DataFrame, noun: str) -> list[str]:
    if jobs.is_empty():
        return []
    ratio = pl.col("real_cost") / pl.col("cost")
    met, times, miss, inside = jobs.select(
        pl.col("met").sum(), ratio.mean().alias("times"), (ratio - 1).abs().mean().alias("miss"), _COST_INSIDE.sum()
    ).row(0)
    return [
        f"The recommended job, with proof, met its {noun} in {met} of {counted(len(jobs), 'replay')}.",
        f"On average it cost {times:.2f} times its quote, and the quote was off by {miss:.0%}. The cost was within "
        f"the quoted range in {inside} of {len(jobs)}.",
    ]


def _on_refusals(facts: BacktestFacts) -> list[str]:
    if facts.terms.has_several_targets:
        refusals = facts.trials - int(facts.plans["best"].sum())
        return [f"{counted(refusals, 'pilot')} advised not to buy."] if 0 < refusals < facts.trials else []
    if not (held := facts.refusals_that_held()):
        return []
    cases = counted(facts.trials * len(facts.target_errors), "case")
    return [
        f"The advice was not to buy in {len(held)} of {cases}. That was right in {sum(held)}, where no purchase that "
        "was replayed without experts reached the target."
    ]


def _on_forecasts(facts: BacktestFacts) -> list[str]:
    if facts.terms.has_several_targets:
        return []
    overall = facts.terms.targets.overall
    miss, inside, formula_miss = facts.forecasts.select(
        (pl.col("error") - pl.col("real_error")).abs().mean().alias("miss"),
        _INSIDE.mean(),
        (pl.col("textbook_error") - pl.col("real_error")).filter(pl.col("method") == "majority").abs().mean(),
    ).row(0)
    beside = "" if formula_miss is None else f" (the textbook formula by {100 * formula_miss:.1f})"
    by = targets_text.figure("cost", miss) if overall.measure == "cost" else f"{100 * miss:.1f} points"
    return [
        f"Forecasts missed the real {overall.name} by {by} on average{beside}. The real figure was within their "
        f"{share(facts.terms.level)} range {inside:.0%} of the time."
    ]


def _assumptions(facts: BacktestFacts, left_out: int) -> list[str]:
    terms, size = facts.terms, facts.pilot_size
    if terms.prices:
        labels, too_few = f"every source's labels (up to {size.overlap} from a pool)", ""
        replays = (
            "A source with no label for a task declined it, for free. Each forecast is for the most expensive "
            "way to ask the sources in turn, with at most that many labels per task and no experts."
        )
    else:
        labels = f"{counted(size.overlap, 'label')} each"
        too_few = f", with fewer than {counted(terms.max_overlap, 'label')},"
        replays = (
            "A plan that needs more labels than the job has could not be replayed, and a plan that screens "
            "workers was judged on the tasks that had enough labels left."
        )
    trials = "The trial" if facts.trials == 1 else f"Each of {facts.trials:,} trials"
    sentences = [
        f"{trials} drew a pilot of {counted(size.tasks, 'task')} with {labels}, and "
        f"knew the true label of {size.gold:,}. Its plans were replayed on the other {terms.tasks:,} tasks. All trials "
        "draw on the same job, so they are not independent.",
        f"The true labels stood in for the experts' answers. {replays}",
    ]
    if len(facts.jobs):
        sentences.append(
            f"Each job started from its trial's pilot, and aimed for {share(1 - USUAL_RISK)} confidence in "
            f"{FIRST_ROUNDS} rounds. Its cost includes spot checks, and leaves out that pilot."
        )
    if facts.quote_needs:
        sentences.append(
            f"A job with proof is run only where the plan has a quote. That needs {joined(facts.quote_needs)}."
        )
    if len(terms.questions) > 1:
        sentences.append(
            "Only labels and gold that answer every question were used. A plan's worst error is the highest error or "
            "mean cost of any question, even one with no target."
        )
    sentences += [*terms.price_notes, *meaning(terms)]
    if left_out:
        sentences.append(
            f"Left out: {counted(left_out, 'task')} without gold{too_few} or beyond a sample of {MOST_TASKS:,}."
        )
    return sentences


def _jobs_table(facts: BacktestFacts) -> Table:
    """Means, target by target. Targets that are proven together share their jobs, whose costs are shown once."""
    each, currency = facts.jobs_by_target(), facts.terms.currency
    named = ["question"] if "question" in each else []
    means = each.group_by(*named, "measure", "label", "wanted", maintain_order=True).agg(
        pl.col("real", "cost", "low", "high", "real_cost").mean(),
        pl.col("met").sum(),
        _COST_INSIDE.sum().alias("inside"),
        pl.len(),
    )
    rows: list[list[str]] = []
    for *question, measure, label, target, real, cost, low, high, real_cost, met, inside, count in means.rows():
        cost, low, high, real_cost = (money(round(amount, 2), currency) for amount in (cost, low, high, real_cost))
        costs = [f"{cost} ({low}-{high})", real_cost, f"{inside} of {count}"]
        if rows and facts.terms.has_several_targets:
            costs = [""] * len(costs)
        aim = f"{measure_name(measure, label)} {chosen(measure, target)}"
        rows.append([*question, aim, targets_text.figure(measure, real), f"{met} of {count}", *costs])
    columns = [*named, "target of the job", "real", "met", "mean quote", "real cost", "in range"]
    return Table(columns, rows, ["real", "met", "real cost", "in range"])


def _plans_table(facts: BacktestFacts) -> Table:
    measure, rows = facts.terms.overall_measure, []
    best = best_name(facts).capitalize()
    own_names = {"best": best, "textbook": "Textbook formula"}
    for strategy, plans, replayed, met, error, real_error, cost, real_cost in facts.by_strategy().rows():
        figures = ["too few labels to replay", *[""] * 4]
        if replayed:
            costs = [money(round(amount, 2), facts.terms.currency) for amount in (cost, real_cost)]
            errors = [targets_text.figure(measure, value) for value in (error, real_error)]
            figures = [f"{met} of {replayed}", *errors, *costs]
        rows.append([own_names.get(strategy) or strategy_name(strategy), str(plans), *figures])
    name = "worst error" if facts.terms.has_named_questions else measure_name(measure, None)
    columns = [
        "way to buy",
        "plans",
        "met the target",
        f"predicted {name}",
        f"real {name}",
        "predicted cost",
        "real cost",
    ]
    is_recommended = rows and rows[0][0] == best and facts.jobs.is_empty()
    return Table(columns, rows, columns[1:], 0 if is_recommended else None)


def _forecasts_table(facts: BacktestFacts) -> Table:
    terms = facts.terms
    means = facts.forecasts.group_by("method", "overlap", maintain_order=True).agg(
        pl.col("error", "low", "high", "real_error", "textbook_error").mean(), _INSIDE.mean().alias("inside")
    )
    if terms.prices:
        shown = means.sort("overlap")
    else:
        shown = means.filter((pl.col("overlap") % 2 == 1) | (pl.col("overlap") == pl.col("overlap").max()))
    measure, real_name = terms.targets.measure, f"real {terms.targets.overall.name}"
    rows = []
    for method, overlap, error, low, high, real, formula, inside in shown.rows():
        forecast = targets_text.figures(measure, error, low, high)
        row = [method_words(method), str(overlap), forecast, targets_text.figure(measure, real), f"{inside:.0%}"]
        rows.append(row if formula is None else [*row, percent(formula)])
    columns = ["combined by", "labels per task", "mean forecast", real_name, "in range"]
    if terms.is_plain and not terms.prices:
        columns.append("textbook formula")
    return Table(columns, rows, ["labels per task", real_name, "in range", "textbook formula"])


def _targets_table(targets: pl.DataFrame) -> Table:
    """The best plans, target by target."""
    named = ["question"] if "question" in targets else []
    replayed = targets.filter(pl.col("best"), pl.col("real").is_not_null())
    means = replayed.group_by(*named, "measure", "label", "wanted", maintain_order=True).agg(
        pl.col("value", "low", "high", "real").mean(),
        pl.col("met").sum(),
        pl.col("real").is_between("low", "high").mean().alias("inside"),
        pl.len(),
    )
    rows = [
        [
            *question,
            measure_name(measure, label),
            chosen(measure, target),
            targets_text.figures(measure, value, low, high),
            targets_text.figure(measure, real),
            f"{met} of {count}",
            f"{inside:.0%}",
        ]
        for *question, measure, label, target, value, low, high, real, met, inside, count in means.rows()
    ]
    columns = [*named, "measure", "target", "mean forecast", "real", "met", "in range"]
    return Table(columns, rows, ["target", "real", "met", "in range"])
