"""`crowdcost export`."""

import shlex
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from crowdcost.cli.flags import Output
from crowdcost.cli.output import notice, save
from crowdcost.core.errors import InputError
from crowdcost.core.phrases import counted


def run(
    folder: str,
    *,
    output: Output = None,
    history: Annotated[bool, Parameter(show_default=False)] = False,
    labels: str | None = None,
    disputes: str | None = None,
) -> None:
    """Give me the answers that I paid for.

    It works at any point of a job, and changes nothing. A table can be .csv, .tsv, .xlsx, .parquet or .jsonl.

    For example:

        crowdcost export reviews -o answers.csv

    Args:
        folder: The job's folder.
        output: Write every answer here: task, source, worker, label, confidence, cost, round, file and status.
        history: With -o, write all that the job has heard: also corrections, and what was withdrawn or never booked.
        labels: Write each task's label as it stands here, with the task's own columns.
        disputes: Write the tasks on which the experts differ here, to fill in for revise --correct.
    """
    from crowdcost.api.job_status import result_of
    from crowdcost.formats.output.writing import check_tables
    from crowdcost.jobs.loaded_job import LoadedJob
    from crowdcost.jobs.results.answer_tables import answer_history, bought_answers, dispute_sheet

    if output is None and labels is None and disputes is None:
        raise InputError("Name a file to write: -o for the answers, --labels or --disputes.")
    job = LoadedJob.open(folder, as_last_run=True)
    check_tables({"-o": output, "--labels": labels, "--disputes": disputes}, inputs=list(Path(folder).rglob("*")))
    if output is not None:
        answers = answer_history(job.store.ledger) if history else bought_answers(job.store.ledger)
        save(answers, output)
        notice(f"Wrote {counted(len(answers), 'answer')} to {output}.")
    if labels is not None or disputes is not None:
        job.check_content()
    if labels is not None:
        save((result := result_of(job)).tasks, labels)
        state = "They are certified." if result.certified else "They are not certified."
        state += "" if result.targets else " The job only measures rates, so do not count them for one."
        notice(f"Wrote the labels of {counted(result.size, 'task')} to {labels}. {state}")
    if disputes is not None:
        save(sheet := dispute_sheet(job.store.ledger, job.display), disputes)
        advice = f" Fill it in, and then: {job.store.command('revise')} --correct {shlex.quote(str(disputes))}" * bool(
            len(sheet)
        )
        notice(f"Wrote {counted(len(sheet), 'task')} on which the experts differ to {disputes}.{advice}")
