"""`crowdcost init`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from crowdcost.cli.drafting import NO_JOB_FLAGS, NO_SOURCE_FLAGS, JobFlags, SourceFlags, drafted
from crowdcost.cli.flags import NO_TARGET_FLAGS, TargetFlags
from crowdcost.cli.inputs import AS_FOUND, Reading
from crowdcost.core.phrases import printable


def run(
    folder: Path,
    *,
    tasks_file: Annotated[Path, Parameter(alias="--tasks")],
    targets: TargetFlags = NO_TARGET_FLAGS,
    sources: SourceFlags = NO_SOURCE_FLAGS,
    job: JobFlags = NO_JOB_FLAGS,
    reading: Reading = AS_FOUND,
) -> None:
    """Set up a job that buys the labels for me.

    It makes a folder with a job.toml, in which you can fill in or change any of these settings. It spends nothing.

    For example:

        crowdcost init reviews --tasks texts.csv --classes bad,good --target-error 5% --model openai:gpt-5-mini
        crowdcost init reviews --tasks-file tasks.csv --classes bad,good --target-error 5% --price 0.05
        crowdcost init posts --tasks-file tasks.csv --tags --classes spam,violence --target-error 2%
        crowdcost init week2 --tasks new.csv --after reviews
        crowdcost init audit --tasks labelled.csv --clean label --target-error 3% --expert-price 0.60

    Args:
        folder: The job's folder, which must be new or empty.
        tasks_file: A table with a row per task, or a .txt file with a text on each line. Rows with no ids are numbered.
    """
    from crowdcost.jobs.folder.new_job import start_folder
    from crowdcost.jobs.store import command_line
    from crowdcost.report.text.new_job import new_job_lines

    draft = drafted(folder, tasks_file, targets, job, sources, reading)
    left_out = start_folder(folder, draft)
    lines = new_job_lines(folder, draft, reading.defined_classes, left_out)
    print("\n".join(map(printable, [*lines, f"Next: {command_line('label' if sources.page else 'run', folder)}"])))
