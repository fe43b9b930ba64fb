"""`crowdcost backtest`."""

from crowdcost.cli.flags import (
    Costs,
    Count,
    CountOrWords,
    Currency,
    Fee,
    Json,
    Names,
    OnePrice,
    OptionalAmount,
    OptionalCount,
    OptionalUnitPrice,
    Prices,
    Rate,
    Seed,
    TargetPrecision,
    TargetRecall,
    Tolerance,
    class_rates,
    split_commas,
)
from crowdcost.cli.inputs import AS_FOUND, Reading, load
from crowdcost.cli.output import progress_bar, report_and_show


def run(
    *files: str,
    price: OnePrice = None,
    prices: Prices = None,
    target_error: Names = None,
    target_recall: TargetRecall = None,
    target_precision: TargetPrecision = None,
    tolerance: Tolerance = None,
    costs: Costs = None,
    expert_price: OptionalUnitPrice = None,
    fee: Fee = 0.0,
    pilot_tasks: OptionalCount = None,
    pilot_overlap: OptionalCount = None,
    pilot_gold: OptionalCount = None,
    trials: Count = 10,
    job_trials: OptionalCount = None,
    max_overlap: OptionalCount = None,
    strategies: Names = None,
    method: str | None = None,
    labels_per_worker: OptionalAmount = None,
    pool_size: CountOrWords = None,
    level: Rate = 0.9,
    currency: Currency = "$",
    report: str | None = None,
    seed: Seed = 0,
    json: Json = False,
    reading: Reading = AS_FOUND,
) -> None:
    """Cut pilots from a finished job with known truth, plan from each, and replay the plans on the rest.

    For example:

        crowdcost backtest job.csv --gold truth.csv --price 0.05 --expert-price 0.60

    Args:
        files: The finished job's labels. Its true labels come through --gold.
        target_error: One target or several. Default: three quarters and half of majority vote's error at overlap 3.
        expert_price: What one expert's label costs. In a replay, experts give the true label.
        pilot_tasks: The size of each pilot. Default: 200, or half of a small job.
        pilot_overlap: Labels per pilot task. Default: 5, or 3 if the job has no more than 5. With --prices, it
            counts for each source, and the default is 5.
        pilot_gold: How many pilot tasks keep their gold. Default: all.
        trials: How many pilots to cut.
        job_trials: From how many of them to run the job that the plan quotes, which takes longer. Default: all.
        max_overlap: The most labels per task that a plan may buy. Default: as many as most tasks have, up to 15.
        strategies: As in plan.
        method: As in plan.
        labels_per_worker: As in plan.
        pool_size: As in plan.
        level: As in plan.
        report: Also write the result here as one web page (.html).
    """
    from crowdcost.api.backtest import backtest
    from crowdcost.report.pages.page import check_page

    if report is not None:
        check_page(report, inputs=reading.paths(files, prices, costs))
    labels = load(files, reading)
    with progress_bar("Replaying") as progress:
        result = backtest(
            labels,
            price=price,
            prices=prices,
            target_error=target_error,
            target_recall=class_rates(target_recall, "--target-recall"),
            target_precision=class_rates(target_precision, "--target-precision"),
            tolerance=tolerance,
            costs=costs,
            expert_price=expert_price,
            fee=fee,
            pilot_tasks=pilot_tasks,
            pilot_overlap=pilot_overlap,
            pilot_gold=pilot_gold,
            trials=trials,
            job_trials=job_trials,
            max_overlap=max_overlap,
            strategies=split_commas(strategies),
            method=method,
            labels_per_worker=labels_per_worker,
            pool_size=pool_size,
            level=level,
            currency=currency,
            seed=seed,
            progress=progress,
        )
    report_and_show(result, report, as_json=json)
