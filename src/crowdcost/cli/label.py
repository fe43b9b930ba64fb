"""`crowdcost label`."""

import re
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from threading import Thread
from typing import Annotated

from cyclopts import Group, Parameter

from crowdcost.cli.drafting import NO_JOB_FLAGS, JobFlags, SourceFlags, drafted
from crowdcost.cli.flags import NO_TARGET_FLAGS, OptionalUnitPrice, TargetFlags, split_commas
from crowdcost.cli.inputs import AS_FOUND, Reading
from crowdcost.cli.output import notice
from crowdcost.core import checks
from crowdcost.core.errors import InputError

_PAGE = Group("The page", sort_key=50)
_HOST = re.compile(r"[A-Za-z0-9]([A-Za-z0-9.-]*[A-Za-z0-9])?")
_LAST_PORT = 65_535


@Parameter(name="*", group=Group("The tasks and their classes", sort_key=0), show_default=False)
@dataclass(frozen=True, kw_only=True)
class TaskFlags:
    """The part of `Reading` that is about a file of tasks."""

    classes: Annotated[tuple[str, ...], Parameter(allow_leading_hyphen=True)] = ()
    "The classes, as in bad,fair,good. Or a file with one on each line, and perhaps its definition after a colon."
    tags: bool = False
    "A task can have any number of the classes."
    questions: str | None = None
    "Several questions about each task, such as tone,topic. Give each its classes, as in --classes tone=calm,rude."
    task: str | None = None
    "The column of task ids, or several, such as question,turn."
    header: Annotated[bool | None, Parameter(negative="--no-header")] = None
    "Whether the first row names the columns, where the file leaves that in doubt."
    sheet: str | None = None
    "The sheet of a workbook."
    separator: str | None = None
    "The character between cells, or tab."
    encoding: str | None = None
    "The text encoding, if not UTF-8, UTF-16 or Windows-1252."


_NO_TASK_FLAGS = TaskFlags()


def run(
    tasks: Path,
    *,
    about_tasks: TaskFlags = _NO_TASK_FLAGS,
    targets: TargetFlags = NO_TARGET_FLAGS,
    folder: Path | None = None,
    time_price: OptionalUnitPrice = None,
    job: JobFlags = NO_JOB_FLAGS,
    yes: Annotated[bool, Parameter(alias="-y", show_default=False, group=_PAGE)] = False,
    team: Annotated[list[str] | None, Parameter(consume_multiple=True, group=_PAGE)] = None,
    host: Annotated[str | None, Parameter(group=_PAGE)] = None,
    port: Annotated[int, Parameter(show_default=False, group=_PAGE)] = 0,
    no_browser: Annotated[bool, Parameter(show_default=False, group=_PAGE)] = False,
) -> None:
    """I am the expert: ask me as little as you can.

    It sets up a job, and opens a page on which you answer what the job asks. It learns from your answers, labels the
    rest, and proves how many of those labels can differ from yours. By default that is at most 5%. With no --model, it
    needs no key and no network. Stop it with Ctrl-C at any time, and give the same command to carry on.

    For example:

        crowdcost label reviews.csv --classes bad,good
        crowdcost label reviews.csv --classes classes.txt --model ollama:llama3.2 --target-error 3%
        crowdcost label reviews-job

    Args:
        tasks: A table with a row per task, or a .txt file with a text on each line. Or a job's folder, to carry on.
        folder: Where the new job is kept. Default: here, under the file's name and -job.
        time_price: What your time for one answer is worth, beside a model's price. It is never spent. Default: 0.10.
        yes: Agree to every price, up to the budget. Without it, the page asks first.
        team: The names of teammates, such as ann,bob. Each gets a link, and the page is then open to your network.
        host: With --team, the name or address under which they reach this machine. Default: its own name.
        port: The port on which the page is served. Default: any that is free.
        no_browser: Only print the link.
    """
    from crowdcost.web.access import OWNER, checked_team
    from crowdcost.web.server import serving
    from crowdcost.web.warm_up import warming_up

    reading = Reading(**asdict(about_tasks))
    teammates = checked_team(split_commas(team) or [])
    _check_address(host, port, has_team=bool(teammates))
    if tasks.is_dir():
        if (targets, job, reading, folder, time_price) != (NO_TARGET_FLAGS, NO_JOB_FLAGS, AS_FOUND, None, None):
            raise InputError(
                f"{tasks} is a folder. If it is a job's, its settings are in job.toml there, so leave those flags out. "
                "To label the files in a folder, list their paths in a table."
            )
        folder = tasks
    else:
        folder = folder or Path(f"{tasks.stem}-job")
        _set_up(folder, tasks, targets, job, reading, time_price)

    with serving(folder, notice, team=teammates, host=host, port=port, agrees_to_all=yes) as served:
        print(f"Answer at {served.links[OWNER]}")
        for name in teammates:
            print(f"{name} answers at {served.links[name]}")
        sys.stdout.flush()
        notice(_about_links(has_team=bool(teammates)))
        if not no_browser and sys.stdout.isatty():
            _open_browser(served.opener)
        with warming_up(served.runner):
            served.runner.keep()


def _check_address(host: str | None, port: int, *, has_team: bool) -> None:
    checks.count("--port", port, least=0, most=_LAST_PORT)
    if host is not None and not has_team:
        raise InputError("--host goes with --team. Without that, only this machine can reach the page.")
    if host is not None and not _HOST.fullmatch(host):
        raise InputError("--host must be a machine's name or its IPv4 address, such as 192.168.1.20, with no port.")


def _set_up(
    folder: Path, tasks: Path, targets: TargetFlags, job: JobFlags, reading: Reading, time_price: float | None
) -> None:
    from crowdcost.jobs.folder.new_job import is_made_from, start_folder
    from crowdcost.jobs.store import command_line
    from crowdcost.report.text.new_job import new_job_lines

    draft = drafted(folder, tasks, targets, job, SourceFlags(page=True), reading, time_price=time_price)
    if draft.asked is None:
        raise InputError("Name the classes, as in --classes bad,good, or a file that lists them.")
    if is_made_from(folder, draft):
        notice(f"Carrying on the job in {folder}.")
    elif folder.is_dir() and any(folder.iterdir()):
        raise InputError(
            f"{folder} exists already, and was not made from these tasks and flags. To carry its job on: "
            f"{command_line('label', folder)}. To start again, delete that folder or name another --folder."
        )
    else:
        left_out = start_folder(folder, draft)
        for line in new_job_lines(folder, draft, reading.defined_classes, left_out):
            notice(line.replace("\n", " "))


def _about_links(*, has_team: bool) -> str:
    secret = (
        "Give each link only to its person. The connection is not encrypted, so use a network that you trust."
        if has_team
        else "Keep the link to yourself."
    )
    return f"{secret} Ctrl-C stops the page, and loses nothing."


def _open_browser(link: str) -> None:
    import webbrowser

    Thread(target=webbrowser.open, args=(link,), daemon=True).start()  # Some browsers return only when they are closed.
