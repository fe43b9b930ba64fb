"""The steps that carry out an option, as commands that can be pasted."""

import math
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

from crowdcost.aggregation.methods import METHODS
from crowdcost.planning.options import Option, expert_tasks
from crowdcost.planning.purchase import Step, buy_step
from crowdcost.planning.terms import Terms


@dataclass(frozen=True)
class PilotFiles:
    """How a command reads the pilot: its files, and the flags that go with them.

    Python knows no files, so `stand_in` names some: the labels, then their flags.
    """

    files: Sequence[str] = ()
    flags: Sequence[str] = ()
    stand_in: Sequence[str] = ()

    def blanks(self) -> dict[str, str]:
        """What steps call `{pilot}`, `{files}`, and `{job}`: the same files, with only the job's tasks on offer."""
        files, flags = (self.files, self.flags) if self.files else (self.stand_in[:1], self.stand_in[1:])
        both = [*files, "job.csv", *flags]
        excluded = [word for file in files for word in ("--exclude", file)]
        return {"pilot": shlex.join([*files, *flags]), "files": shlex.join(both), "job": shlex.join(both + excluded)}


def with_steps(option: Option, terms: Terms, pilot: PilotFiles) -> Option:
    purchase, experts = option._purchase, expert_tasks(option.expert_share, terms.tasks)
    if option.strategy == "expert":
        return replace(option, steps=(Step("Send every task to experts."),))
    steps = list(purchase.steps) if purchase else [buy_step(int(option.overlap))]
    method, action = f"--method {option.method}", "Combine the labels."
    if option.method not in METHODS:
        method, action = "--method METHOD", f"Combine the labels with your own method, {option.method}, in Python."
    if experts:
        steps.append(
            Step(
                f"Send the {experts:,} least certain tasks to experts, and save their answers as experts.csv.",
                f"crowdcost next {{job}} {method} --expert-share {100 * option.expert_share:.6g}% -o for-experts.csv",
            )
        )
    answers = " --expert experts.csv" if experts else ""
    steps.append(Step(action, f"crowdcost aggregate {{files}}{answers} {method} -o labels.csv"))
    audit = f"--target-error {100 * terms.target_error:.6g}%" if terms.target_error else "--size 400"
    steps.append(
        Step(
            "To measure the delivered error, have experts answer a random sample. The cost above leaves this out.",
            f"crowdcost audit labels.csv {audit} -o sample.csv",
        )
    )
    blanks: dict[str, object] = {**pilot.blanks(), "batch": math.ceil(terms.tasks / 4)}
    filled = (Step(step.action, _fill(step.command, blanks)) for step in steps)
    return replace(option, steps=tuple(filled))


def _fill(command: str | None, blanks: dict[str, object]) -> str | None:
    """A user's own method has no name on the command line."""
    return None if command is None or "--method METHOD" in command else command.format_map(blanks)
