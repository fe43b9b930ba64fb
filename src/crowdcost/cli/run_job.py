"""`crowdcost run`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from crowdcost.cli.flags import Json
from crowdcost.cli.output import agrees, notice, show, working
from crowdcost.policy.defaults import USUAL_POLL

if TYPE_CHECKING:
    from crowdcost.api.job_status import JobStatus


def run(
    folder: str,
    *,
    yes: Annotated[bool, Parameter(alias="-y", show_default=False)] = False,
    give_up: Annotated[tuple[str, ...], Parameter(show_default=False)] = (),
    wait: Annotated[bool, Parameter(show_default=False)] = False,
    poll: float = USUAL_POLL,
    json: Json = False,
) -> None:
    """Buy the labels, and prove their error.

    It takes in any answers that have arrived, and orders what comes next. It asks before the pilot, before the rest,
    and if the cost will pass the top of its quote. Run it again whenever there are new answers: that is always safe.

    For example:

        crowdcost run reviews

    Args:
        folder: The job's folder, from `crowdcost init`.
        yes: Agree to every price, up to the budget. Without it and with no terminal, the run stops at the question.
        give_up: A source whose open orders will never be answered. Those tasks go on without it.
        wait: Keep looking for answers from people, files and batches, until the job is over.
        poll: With --wait, the seconds between looks.
    """
    from crowdcost.api.job import Job
    from crowdcost.api.job_status import JobStatus
    from crowdcost.jobs.labels_file import delivered_files
    from crowdcost.report.terminal import to_text
    from crowdcost.report.text.job import mend_advice, offer, rehearsal, warnings
    from crowdcost.report.view import View

    refusals = []

    def confirm(status: "JobStatus") -> bool:
        if not yes and not sys.stdin.isatty():
            refusals.append("Stopped before spending, as there is no terminal to ask in. Pass --yes to agree.")
            return False
        settings = status.settings
        doubts = [*warnings(status).values(), *mend_advice(status, settings)]
        with paused():
            notice(to_text(View([*doubts, *offer(status, settings), *rehearsal(settings)])))
            if not yes and not agrees():
                refusals.append("Stopped. Nothing more was ordered, and you can change job.toml.")
        return not refusals

    with working("Working") as paused:
        status = Job.open(folder).run(confirm=confirm, notify=notice, give_up=give_up, wait=wait, poll=poll)
    if status.state in ("done", "stopped"):
        paths = (str(Path(folder, name)) for name in delivered_files(cleans=status.cleaning is not None))
        notice(f"Wrote {' and '.join(paths)}{'' if status.targets else ', which is not certified'}.")
    if json or not refusals or not sys.stdin.isatty():
        show(
            JobStatus(**{name: value for name, value in vars(status).items() if name not in ("tasks", "changes")}),
            as_json=json,
        )
    for refusal in refusals:
        sys.stdout.flush()
        notice(refusal)
