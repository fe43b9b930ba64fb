"""`crowdcost simulate`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from crowdcost.cli.flags import Count, Json, OptionalCount, OptionalRate, Seed
from crowdcost.cli.inputs import AS_FOUND, Reading, load
from crowdcost.cli.output import make_way, show
from crowdcost.core.errors import InputError


def run(
    *files: str,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    truth: Path | None = None,
    tasks: Count = 200,
    overlap: Count = 5,
    workers: OptionalCount = None,
    accuracy: OptionalRate = None,
    spread: OptionalRate = None,
    hard: OptionalRate = None,
    seed: Seed = 0,
    json: Json = False,
    reading: Reading = AS_FOUND,
) -> None:
    """Draw simulated labels from a described crowd, or from one like a pilot's.

    For example:

        crowdcost simulate --accuracy 70% --classes 4 -o pilot.csv --truth gold.csv

    Args:
        files: A pilot to imitate. Without one, --accuracy, --spread and --hard describe the crowd.
        output: Where to write the labels.
        truth: Where to write each task's true label, for use as gold.
        tasks: How many tasks to draw.
        overlap: Labels per task.
        workers: How many workers share the job. Default: as busy as in the pilot, or else 30.
        accuracy: The share of labels that are true. Default 75%.
        spread: The standard deviation of the workers' accuracies. Default 10%.
        hard: The share of tasks on which workers err together. Default 20%, or less if --accuracy needs it.
    """
    from crowdcost.api.simulate import simulate
    from crowdcost.formats.output.writing import check_tables, whole_file, write_table

    reading, classes = reading.counting_classes(files)
    if output is None and not json:
        raise InputError("Say where the labels go with -o FILE, or ask for --json.")
    check_tables({"-o": output, "--truth": truth}, inputs=reading.paths(files))
    result = simulate(
        load(files, reading) if files else None,
        tasks=tasks,
        overlap=overlap,
        workers=workers,
        classes=classes,
        accuracy=accuracy,
        spread=spread,
        hard=hard,
        seed=seed,
    )
    # Neither file is replaced until both are written: labels beside another run's truth would mislead.
    with ExitStack() as both:
        for path, frame in ((output, result.labels), (truth, result.truth)):
            if path:
                make_way(path, frame.columns)
                write_table(frame, both.enter_context(whole_file(path)))
    show(result, as_json=json)
