"""The `crowdcost` command: a table of subcommands, each loaded only when it runs."""

import atexit
import gc
import os
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

from crowdcost import __version__
from crowdcost.cli.output import notice
from crowdcost.core.errors import InputError

if TYPE_CHECKING:
    from cyclopts import App

# By heading and name: (module with a `run` function, the question that it answers).
_GROUPS = {
    "Label it yourself": {
        "label": ("label", "I am the expert: ask me as little as you can."),
    },
    "Run a job": {
        "init": ("init", "Set up a job that buys the labels for me."),
        "run": ("run_job", "Buy the labels, and prove their error."),
        "status": ("status", "Where does my job stand?"),
        "revise": ("revise", "Correct answers, take a file back, or ask again."),
        "export": ("export", "Give me the answers that I paid for."),
        "verify": ("verify", "Is this certificate about these labels?"),
    },
    "Plan what to buy": {
        "plan": ("plan", "What should I buy, and what will it cost?"),
        "train": ("train", "For training a model: label again, or label more?"),
        "backtest": ("backtest", "Would the advice have held on my finished job?"),
    },
    "Work with labels by hand": {
        "aggregate": ("aggregate", "What is the final label of each task?"),
        "workers": ("workers", "Whom should I keep?"),
        "next": ("next_batch", "Which tasks get another label, or an expert?"),
        "audit": ("audit", "Did the finished job meet its target?"),
    },
    "Theory and simulation": {
        "bounds": ("bounds", "What does theory guarantee?"),
        "simulate": ("simulate", "Give me a crowd to try things on."),
        "reproduce": ("reproduce", "Show me the papers' figures."),
    },
}
_COMMANDS = {name: command for group in _GROUPS.values() for name, command in group.items()}


def _app(chosen: str | None) -> "App":
    from cyclopts import App, Group, Parameter

    app = App(
        name="crowdcost",
        help="Know what your labels will cost before you buy them.\n\nFor example:\n\n"
        "    crowdcost label reviews.csv --classes bad,good\n"
        "    crowdcost plan pilot.csv --gold gold.csv --tasks 50000 \\\n"
        "        --target-error 12% --price 0.05",
        group_commands=Group("Help and setup", sort_key=len(_GROUPS)),
        version=__version__,
        default_parameter=Parameter(negative=()),
        result_action="return_value",
    )
    for place, (heading, commands) in enumerate(_GROUPS.items()):
        group = Group(heading, sort_key=place)
        for order, (name, (module, question)) in enumerate(commands.items()):
            # The question lists a command without loading it, but would hide the chosen command's own help.
            summary = None if name == chosen else question
            app.command(f"crowdcost.cli.{module}:run", name=name, help=summary, group=group, sort_key=order)
    app.register_install_completion_command()
    return app


def main(arguments: list[str] | None = None) -> None:
    """Exit 2 on bad input, 1 when the system fails us, 130 on Ctrl-C and 141 on a closed pipe."""
    if arguments is None:
        # numba makes many lasting objects, and searching them for cycles slows both the run and the exit.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    try:
        _run(sys.argv[1:] if arguments is None else arguments)
        sys.stdout.flush()
    except InputError as error:
        notice(f"Error: {error}")
        sys.exit(2)
    except BrokenPipeError:
        _discard_stdout()
        sys.exit(141)
    except OSError as error:
        notice(f"Error: {error}")
        _discard_stdout()
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)


def _run(words: list[str]) -> None:
    # Imported here, so that an early Ctrl-C is caught too.
    from cyclopts import CycloptsError

    from crowdcost.cli.inputs import keep_dashes

    try:
        _app(words[0] if words else None)(keep_dashes(words), exit_on_error=False, print_error=False)
    except CycloptsError as error:
        raise InputError(str(error)) from error


def _discard_stdout() -> None:
    """Python flushes stdout at exit, which would fail a second time."""
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
