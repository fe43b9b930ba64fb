"""`crowdcost status`."""

from pathlib import Path

from crowdcost.cli.flags import Json, Output
from crowdcost.cli.output import notice, report_and_show, save
from crowdcost.core.phrases import counted


def run(folder: str, *, report: str | None = None, output: Output = None, json: Json = False) -> None:
    """Where does my job stand?

    It shows the money spent by source, what is open, and what is proven, as of the last run. It orders nothing.

    For example:

        crowdcost status reviews --report certificate.html

    Args:
        folder: The job's folder.
        report: Write a page to hand a client, with the certificate and its arithmetic, to this .html file.
        output: Write the labels that are still open to this table. They are ordered already: do not buy them again.
    """
    from crowdcost.api.job_status import status_of
    from crowdcost.jobs.loaded_job import LoadedJob
    from crowdcost.jobs.results.answer_tables import wanted_labels

    job = LoadedJob.open(folder, as_last_run=True)
    if job.store.ledger.content:
        job.check_content()
    if output is not None:
        save(wanted := wanted_labels(job.store.ledger), output, inputs=Path(folder).rglob("*"))
        notice(f"Wrote {counted(len(wanted), 'open label')} to {output}.")
    report_and_show(status_of(job.store), report, as_json=json)
