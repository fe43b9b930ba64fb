"""The steps that carry out an option, as commands that can be pasted."""

import csv
import io
import math
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, count, pairwise
from pathlib import PurePath

from crowdcost.core.phrases import chosen, plain_number, share
from crowdcost.formats.costs import Cost
from crowdcost.planning.options import Option, assessments, expert_tasks, policies_of
from crowdcost.planning.terms import Terms
from crowdcost.policy.strategies.adaptive import ROUND
from crowdcost.policy.strategies.base import Instruction
from crowdcost.specification.targets import Targets

AUDIT = "To measure the delivered error, have experts answer a random sample. The cost above leaves this out."
_FIT_FINAL_LABELS = "--gold", "--expert", "--classes", "--questions", "--tags"
_EXACT = 6  # The digits of an expert share in a command.


@dataclass(frozen=True)
class PilotFiles:
    """How a command reads the pilot: its files, and the flags that go with them.

    Python knows no files, so `stand_in` names some: the labels, then their flags. `prices` is the file of
    prices, unless the labels hold them, and `costs` that of the mistakes' costs.
    """

    files: Sequence[str] = ()
    flags: Sequence[str] = ()
    stand_in: Sequence[str] = ()
    prices: str | None = None
    costs: str = "costs.csv"

    @property
    def words(self) -> tuple[Sequence[str], Sequence[str]]:
        """The files and their flags, or those that stand in for them."""
        return (self.files, self.flags) if self.files else (self.stand_in[:1], self.stand_in[1:])

    @property
    def price_flags(self) -> list[str]:
        return [] if self.prices is None else ["--prices", self.prices]

    def blanks(self, by_source: bool) -> dict[str, str]:
        """`{job}` is `{files}` with only the job's tasks on offer, and `{start}` the same before any has a label."""
        files, flags = self.words
        taken = {PurePath(word).name for word in (*files, *flags)}
        export, final = _unused("job", taken), _unused("labels", taken)
        both = [*files, export, *flags]
        excluded = [word for file in files for word in ("--exclude", file)]
        offer = excluded + ["--tasks-file", "tasks.csv"] * by_source
        words = {"pilot": [*files, *flags], "files": both, "job": both + offer, "start": [*files, *flags, *offer]}
        prices = "".join(f" {shlex.quote(word)}" for word in self.price_flags)
        words["audited"] = [final, *_gold_flags(flags)]
        names = {"price_flags": prices, "export": export, "final": final}
        return {name: shlex.join(own) for name, own in words.items()} | names


def _unused(stem: str, taken: set[str]) -> str:
    names = chain([f"{stem}.csv"], (f"{stem}-{number}.csv" for number in count(2)))
    return next(name for name in names if name not in taken)


def _gold_flags(flags: Sequence[str]) -> list[str]:
    """So that an audit does not ask for the gold again. Not if it takes flags that would misread the final labels."""
    if any(word.startswith("--") and word.partition("=")[0] not in _FIT_FINAL_LABELS for word in flags):
        return []
    return [word for flag, file in pairwise(flags) if flag == "--gold" for word in (flag, file)]


def audited_answers(terms: Terms, answers: str) -> str:
    """Experts who err on the hard tasks need a second opinion there, so the audit must not take their word."""
    return "" if terms.expert_error else answers


def with_steps(option: Option, terms: Terms, pilot: PilotFiles) -> Option:
    blanks = {**job_step_blanks(terms, pilot), **share_step_blanks(option, terms)}
    blanks |= purchase_step_blanks(option) | {"exact_target": exact_target(terms)}
    blanks["audit"] = audit_flags(terms, bool(terms.targets.error)).format_map(blanks)
    filled = (
        Instruction(step.action.format_map(blanks), step.command and step.command.format_map(blanks))
        for step in step_templates(option, terms)
    )
    return replace(option, steps=tuple(filled), targets=assessments(option, terms))


def step_templates(option: Option, terms: Terms) -> list[Instruction]:
    """The same for any share of experts but none, so that a page need hold them only once for each purchase."""
    crowd, experts = policies_of(option, terms)
    sending = [
        Instruction(step.action, step.command and re.sub(r"(?<=--expert-share )\S+", "{expert_share}", step.command))
        for step in (experts.steps if experts else ())
    ]
    if crowd is None:
        return sending
    answers = " --expert experts.csv" if experts else ""
    combine = Instruction(
        "Combine the labels.", f"crowdcost aggregate {{files}}{answers} --method {{method}}{{loss_flags}} -o {{final}}"
    )
    if not isinstance(terms.method, str | None):
        combine = Instruction("Combine the labels with your own method, {method}, in Python.")
    audit = Instruction(AUDIT, f"crowdcost audit {{audited}}{audited_answers(terms, answers)} {{audit}} -o sample.csv")
    return [*crowd.steps, *sending, combine, audit]


def audit_flags(terms: Terms, has_target: bool) -> str:
    if terms.targets.by_class:
        return "{targets}{measure_flags}"
    return ("--target-error {exact_target}" if has_target else "--size 400") + "{measure_flags}"


def neediest(terms: Terms) -> str:
    """Which tasks go to experts."""
    return "least certain" if terms.targets.is_plain else "riskiest"


def exact_target(terms: Terms) -> str:
    return chosen(terms.targets.measure, terms.targets.error or 0)


def job_step_blanks(terms: Terms, pilot: PilotFiles) -> dict[str, str]:
    """`{loss_flags}` is for commands that choose labels or tasks, and `{measure_flags}` for those that judge them."""
    blanks = {**pilot.blanks(terms.prices is not None), "batch": str(math.ceil(ROUND * terms.tasks))}
    blanks["neediest"] = neediest(terms)
    targets = terms.targets
    tolerance = ["--tolerance", str(targets.tolerance)] if targets.tolerance else []
    order = [f"--classes={as_csv(targets.order)}"] if targets.order else []
    costs = ["--costs", pilot.costs] if targets.costs else []
    limits = [*["--target-error", exact_target(terms)] * (terms.targets.error is not None), *class_flags(targets)]
    # A pilot's own flags state the order already.
    flags = {
        "loss_flags": [*limits * targets.by_class, *tolerance, *costs, *order[: not pilot.files]],
        "measure_flags": [*tolerance, *costs, *order],
        "job_flags": [*tolerance, *costs, *order[: not pilot.files]],
    }
    blanks["targets"] = shlex.join(limits)
    return blanks | {name: "".join(f" {shlex.quote(word)}" for word in words) for name, words in flags.items()}


def class_flags(targets: Targets, prefix: str = "") -> list[str]:
    words = []
    for flag, rates in (("--target-recall", targets.recall), ("--target-precision", targets.precision)):
        for label, rate in rates:
            value = f"{prefix}{label}={share(rate, 15)}"
            words += [f"{flag}={value}"] if value.startswith("-") else [flag, value]
    return words


def recall_example(label: str) -> str:
    return shlex.join(class_flags(Targets(recall=((label, 0.9),))))


def purchase_step_blanks(option: Option) -> dict[str, str]:
    return {"method": option.method or "", **(option._purchase.policy.blanks if option._purchase else {})}


def costs_command(costs: Sequence[Cost], file: str) -> str:
    rows = [as_csv([true, given, plain_number(cost)]) for true, given, cost in costs]
    return f"printf '%s\\n' {shlex.join(['true,given,cost', *rows])} > {file}"


def share_step_blanks(option: Option, terms: Terms) -> dict[str, str]:
    experts = expert_tasks(option.expert_share, terms.tasks)
    return {"experts": f"{experts:,}", "expert_share": share(option.expert_share, _EXACT)}


def as_csv(cells: Sequence[str]) -> str:
    csv.writer(line := io.StringIO()).writerow(cells)
    return line.getvalue().removesuffix("\r\n")
