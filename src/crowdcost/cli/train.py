"""`crowdcost train`."""

from dataclasses import replace
from typing import Annotated

from cyclopts import Group, Parameter

from crowdcost.cli.flags import (
    Currency,
    Fee,
    Json,
    Names,
    OptionalAmount,
    OptionalCount,
    OptionalRate,
    OptionalUnitPrice,
    Price,
    Rate,
    Seed,
    UnitPrice,
    split_commas,
)
from crowdcost.cli.inputs import AS_FOUND, Reading, load
from crowdcost.cli.output import progress_bar, report_and_show
from crowdcost.core.errors import InputError

_DATA = Parameter(group=Group("From your data", sort_key=1))
_THEORY = Parameter(group=Group("From theory", sort_key=2))


def run(
    *files: str,
    price: Price,
    budget: OptionalAmount = None,
    target_accuracy: OptionalRate = None,
    instance_price: UnitPrice = 0.0,
    expert_price: OptionalUnitPrice = None,
    fee: Fee = 0.0,
    max_instances: OptionalCount = None,
    accuracy: OptionalRate = None,
    features: Annotated[str | None, _DATA] = None,
    truth: Annotated[str | None, _DATA] = None,
    ids: Annotated[str | None, _DATA] = None,
    features_header: Annotated[bool | None, _DATA, Parameter(negative="--no-features-header")] = None,
    estimator: Annotated[str | None, _DATA] = None,
    overlaps: Annotated[Names, _DATA] = None,
    method: Annotated[str | None, _DATA] = None,
    hard: Annotated[OptionalRate, _DATA] = None,
    trials: Annotated[OptionalCount, _DATA] = None,
    epsilon: Annotated[OptionalRate, _THEORY] = None,
    delta: Annotated[OptionalRate, _THEORY] = None,
    hypotheses: Annotated[OptionalAmount, _THEORY] = None,
    log_hypotheses: Annotated[float | None, _THEORY] = None,
    level: Rate = 0.9,
    currency: Currency = "$",
    report: str | None = None,
    seed: Seed = 0,
    json: Json = False,
    reading: Reading = AS_FOUND,
) -> None:
    """Split a training set's budget between more instances and more labels for each.

    With --features, your model is trained on each split. Without, PAC bounds give a guarantee.

    For example:

        crowdcost train pilot.csv --gold gold.csv --features features.csv \\
            --estimator tree --budget 40 --price 0.05

        crowdcost train --accuracy 70% --epsilon 5% --hypotheses 1e9 \\
            --price 0.05 --expert-price 0.60

    Args:
        files: The pilot's labels. Without any, give --accuracy.
        budget: What you can spend on the whole training set.
        target_accuracy: The accuracy that the model must have, instead of a budget.
        instance_price: What it costs to obtain one more unlabelled instance.
        expert_price: What one expert's label costs. With it, experts alone are compared too.
        max_instances: How many instances exist. Default: as many as can be paid for.
        accuracy: Without a pilot: the share of crowd labels that you expect to be true.
        features: A row per instance: CSV, Excel, Parquet, .npy or LIBSVM.
        truth: The true labels: a column of the features, a file with task and label, or a file with one per line.
        ids: The task of each row: a column of the features, or a file with one per line. Default: as for --task.
        features_header: Whether the features' first row names their columns. Without a pilot, --no-header will do.
        estimator: The model to train: logistic (the default), tree, pruned-tree, forest, boosting or neighbours.
        overlaps: The labels per instance to try. Default: 1,2,3,5,7,9,11,15.
        method: How an instance's labels are combined. Default: auto with a pilot, else majority.
        hard: Without a pilot: the share of instances on which workers err together. Default 0.
        trials: How often each split is bought, trained and tested. Default 30, or 100 for a target on up to 1,000
            instances.
        epsilon: The error that the model may have, instead of a target accuracy.
        delta: The chance that the guarantee fails. Default 5%.
        hypotheses: The size of a class of models that holds a perfect one.
        log_hypotheses: Its natural logarithm, instead.
        level: The chance that a model's accuracy lies inside an interval.
        report: Also write the plan here as one web page (.html).
    """
    from crowdcost.api.train import plan_training
    from crowdcost.report.pages.page import check_page

    reading, classes = reading.counting_classes(files)
    if report is not None:
        check_page(report, inputs=[*reading.paths(files), *filter(None, (features, truth, ids))])
    if not files and truth is None and len(reading.gold) == 1:
        truth, reading = reading.gold[0], replace(reading, gold=())
    if not files and features is not None and features_header is None:
        features_header, reading = reading.header, replace(reading, header=None)
    if not files and reading != AS_FOUND:
        raise InputError(
            f"{reading.words()[0]} reads a pilot, and none is named. For the features, see --ids and --truth."
        )
    words = split_commas(overlaps)
    if words is not None and not all(word.isdecimal() for word in words):
        raise InputError(f"--overlaps takes whole numbers, such as 1,3,9, not {','.join(words)!r}.")
    numbers = None if words is None else [int(word) for word in words]
    labels = load(files, reading) if files else None
    with progress_bar("Training") as progress:
        result = plan_training(
            labels,
            price=price,
            budget=budget,
            target_accuracy=target_accuracy,
            instance_price=instance_price,
            expert_price=expert_price,
            fee=fee,
            max_instances=max_instances,
            accuracy=accuracy,
            features=features,
            truth=truth,
            ids=ids,
            features_header=features_header,
            estimator=estimator,
            overlaps=numbers,
            method=method,
            hard=hard,
            trials=trials,
            epsilon=epsilon,
            delta=delta,
            hypotheses=hypotheses,
            log_hypotheses=log_hypotheses,
            classes=classes,
            level=level,
            currency=currency,
            seed=seed,
            progress=progress,
        )
    report_and_show(result, report, as_json=json)
