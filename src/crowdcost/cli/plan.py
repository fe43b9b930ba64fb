"""`crowdcost plan`."""

from typing import Annotated

from cyclopts import Group, Parameter

from crowdcost.cli.flags import (
    NO_TARGET_FLAGS,
    Count,
    CountOrWords,
    Currency,
    Fee,
    Json,
    Names,
    OnePrice,
    OptionalAmount,
    OptionalCount,
    OptionalRate,
    OptionalUnitPrice,
    Prices,
    Rate,
    Seed,
    TargetFlags,
    split_commas,
)
from crowdcost.cli.inputs import AS_FOUND, Reading, load
from crowdcost.cli.output import progress_bar, report_and_show
from crowdcost.core.errors import InputError

_EXPERTS = Parameter(group=Group("Experts", sort_key=1))
_CHOICES = Parameter(group=Group("What to consider", sort_key=2))
_CROWD = Parameter(group=Group("The crowd", sort_key=3))


def run(
    *files: str,
    tasks: Count,
    price: OnePrice = None,
    prices: Prices = None,
    targets: TargetFlags = NO_TARGET_FLAGS,
    budget: OptionalAmount = None,
    fee: Fee = 0.0,
    currency: Currency = "$",
    report: str | None = None,
    expert_price: Annotated[OptionalUnitPrice, _EXPERTS] = None,
    expert_error: Annotated[Rate, _EXPERTS] = 0.0,
    max_expert_tasks: Annotated[OptionalCount, _EXPERTS] = None,
    strategies: Annotated[Names, _CHOICES] = None,
    method: Annotated[str | None, _CHOICES] = None,
    max_overlap: Annotated[OptionalCount, _CHOICES] = None,
    test_questions: Annotated[OptionalCount, _CHOICES] = None,
    pass_mark: Annotated[OptionalRate, _CHOICES] = None,
    labels_per_worker: Annotated[OptionalAmount, _CROWD] = None,
    pool_size: Annotated[CountOrWords, _CROWD] = None,
    accuracy: Annotated[OptionalRate, _CROWD] = None,
    level: Rate = 0.9,
    seed: Seed = 0,
    details: Annotated[bool, Parameter(show_default=False)] = False,
    json: Json = False,
    reading: Reading = AS_FOUND,
) -> None:
    """Find the cheapest purchase that meets your targets, or the least error that a budget buys.

    For example:

        crowdcost plan pilot.csv --gold gold.csv --tasks 50000 \\
            --target-error 12% --price 0.05 --expert-price 0.60
        crowdcost plan judges.csv --gold gold.csv --tasks 100000 \\
            --target-error 10% --prices prices.csv --expert-price 0.50

    Args:
        files: The pilot's labels. Without any, give --accuracy and --classes for a best case.
        tasks: The new tasks to label; the pilot's are not counted.
        budget: What you can spend, instead of a target.
        report: Also write the plan here as one web page (.html), for whoever approves the money.
        expert_price: What one expert's label costs. Without it, no plan uses experts.
        expert_error: The share of tasks that an expert gets wrong.
        max_expert_tasks: The most tasks that experts can take.
        strategies: Any of fixed, escalate, adaptive, screen, expert and cascade, with commas. Default: all that apply.
        method: How labels will be combined. Default: the better of auto and majority.
        max_overlap: The most labels that a task may get. Default: 15, or 300 before a pilot.
        test_questions: The length of the qualification test that screen prices. Default: the most useful.
        pass_mark: The share of those questions that a worker must get right. Default: the most useful.
        labels_per_worker: How many labels each worker will give. Default: as in the pilot.
        pool_size: How many workers will do the whole job, or open. Default: the pilot's workers if nearly all of
            them saw a third of its tasks, else open.
        accuracy: Before a pilot: the share of crowd labels that you expect to be true.
        level: The chance that the job's error lies inside an interval.
        details: Show every option, the steps, the papers' formulas and the assumptions.
    """
    from crowdcost.api.plan import plan
    from crowdcost.cli.first_run import compiling_ahead
    from crowdcost.report.pages.page import check_page

    reading, classes = reading.counting_classes(files)
    if not files and reading != AS_FOUND:
        raise InputError(f"{reading.words()[0]} says how to read a pilot, but no pilot file is given.")
    if report is not None:
        check_page(report, inputs=reading.paths(files, prices, targets.costs))
    labels = load(files, reading) if files else None
    with compiling_ahead(), progress_bar("Planning") as progress:
        result = plan(
            labels,
            tasks=tasks,
            price=price,
            prices=prices,
            **targets.keywords(),
            budget=budget,
            fee=fee,
            expert_price=expert_price,
            expert_error=expert_error,
            max_expert_tasks=max_expert_tasks,
            max_overlap=max_overlap,
            strategies=split_commas(strategies),
            method=method,
            test_questions=test_questions,
            pass_mark=pass_mark,
            labels_per_worker=labels_per_worker,
            pool_size=pool_size,
            accuracy=accuracy,
            classes=classes,
            level=level,
            currency=currency,
            seed=seed,
            progress=progress,
        )
    named = ["pilot.csv" if file == "-" else file for file in files]
    result = result._read_from(named, reading.words(), prices, targets.costs)
    report_and_show(result, report, as_json=json, text=result.details() if details else None)
