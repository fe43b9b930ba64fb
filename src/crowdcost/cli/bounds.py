"""`crowdcost bounds`."""

from crowdcost.cli.flags import Count, Json, OptionalRate, OptionalUnitPrice, Rate
from crowdcost.cli.inputs import AS_FOUND, Reading, load
from crowdcost.cli.output import show


def run(
    *files: str,
    target_error: Rate,
    accuracy: str | None = None,
    beta: tuple[float, float] | None = None,
    tasks: Count = 10_000,
    price: OptionalUnitPrice = None,
    expert_price: OptionalUnitPrice = None,
    epsilon: OptionalRate = None,
    delta: Rate = 0.05,
    json: Json = False,
    reading: Reading = AS_FOUND,
) -> None:
    """Show what theorems guarantee for majority, weighted and one-coin voting, with the exact need and lower bounds.

    The theorems assume independent labels and equally hard tasks. To spend money, use `crowdcost plan`.

    For example:

        crowdcost bounds --accuracy 65% --target-error 5% --tasks 50000 --price 0.05

    Args:
        files: A pilot or a qualification test, best with --gold. A Beta pool is fitted to it. Under 20 gold
            tasks, the fit rests on agreement between workers, which flatters those who share mistakes.
        target_error: The share of final labels that may be wrong, such as 5% or 0.05.
        accuracy: In place of a pilot: one accuracy, or several equally common ones, such as 60%,90%.
        beta: In place of a pilot: the two parameters of a Beta distribution of accuracies.
        tasks: The tasks to label.
        price: The price of one label. Without it, totals are in labels.
        expert_price: The price of an expert's label, to compare with the crowd at the same error.
        epsilon: Let calibration add this much error beyond the target, as Fang et al. do. By default all rows meet the
            target.
        delta: The chance that calibration fails.
    """
    from crowdcost.api.bounds import bounds
    from crowdcost.core import checks
    from crowdcost.core.errors import InputError

    reading, classes = reading.counting_classes(files)
    if not files and reading != AS_FOUND:
        raise InputError(f"{reading.words()[0]} needs a pilot: name a file of labels.")
    accuracies = [] if accuracy is None else [checks.rate("--accuracy", part) for part in accuracy.split(",")]
    result = bounds(
        load(files, reading) if files else None,
        target_error=target_error,
        accuracy=accuracies,
        beta=beta,
        classes=classes,
        tasks=tasks,
        price=price,
        expert_price=expert_price,
        epsilon=epsilon,
        delta=delta,
    )
    show(result, as_json=json)
