"""Results go to stdout; notices and progress go to stderr."""

import json
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING

from crowdcost.core.phrases import printable

if TYPE_CHECKING:
    import polars as pl

    from crowdcost import Backtest, JobStatus, Plan, TrainingPlan
    from crowdcost.api.result import Result


def show(result: "Result", *, as_json: bool, text: str | None = None) -> None:
    print(json.dumps(result.to_dict(), indent=2) if as_json else text or result)


def report_and_show(
    result: "Plan | Backtest | TrainingPlan | JobStatus", report: str | None, *, as_json: bool, text: str | None = None
) -> None:
    if report is not None:
        write: Callable[..., None] = result.report
        with progress_bar("Writing the report") as progress:
            write(report, **({"progress": progress} if "progress" in signature(write).parameters else {}))
        notice(f"Wrote {report}.")
    show(result, as_json=as_json, text=text)


def save(table: "pl.DataFrame", path: str | Path, *, inputs: Iterable[str | Path] = ()) -> None:
    """Write the table that a flag asks for."""
    from crowdcost.formats.output.writing import check_output, write_table

    check_output(path, inputs=inputs, table=True)
    make_way(path, table.columns, blank=[column.name for column in table if not column.count()])
    write_table(table, path)


def make_way(path: str | Path, columns: Sequence[str], blank: Collection[str] = ()) -> None:
    """For a new table with these columns. A file that may hold answers is copied first."""
    from crowdcost.formats.output.replacing import keep_answers

    if kept := keep_answers(Path(path), columns, blank):
        notice(f"{path} was there already and may hold answers, so it is kept as {kept}.")


def notice(message: str) -> None:
    print("\n".join(map(printable, message.split("\n"))), file=sys.stderr)


def agrees() -> bool:
    """Ask in the terminal. Only a yes is one."""
    print("Go on? [y/N] ", end="", file=sys.stderr, flush=True)
    if not (reply := sys.stdin.readline()).endswith("\n"):  # Ctrl-D.
        print(file=sys.stderr)
    return reply.strip().lower() in ("y", "yes")


@contextmanager
def working(title: str) -> Iterator[Callable[[], AbstractContextManager[None]]]:
    """Show a spinner on a terminal, for work of unknown length. Yields a way to hide it for a question."""
    from rich.console import Console

    spinner = Console(stderr=True).status(title)

    @contextmanager
    def paused() -> Iterator[None]:
        spinner.stop()
        yield
        spinner.start()

    with spinner:
        yield paused


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the share done, from 0 to 1. The bar shows on a terminal only."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal) as bar:
        job = bar.add_task(title, total=1)
        yield lambda done: bar.update(job, completed=done)
