"""The steps that carry out an option, and the one that starts the quoted job, as commands that can be pasted."""

import csv
import io
import math
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count, pairwise
from pathlib import PurePath
from typing import Self

from crowdcost.core.phrases import chosen, plain_number, share
from crowdcost.core.questions import ONLY
from crowdcost.formats.question_names import as_questions
from crowdcost.planning.options import ROUNDING, Option, expert_tasks, policies_of
from crowdcost.planning.pilots import AssumedCrowd
from crowdcost.planning.planner import PlanFacts
from crowdcost.planning.terms import Terms
from crowdcost.policy.strategies.adaptive import ROUND
from crowdcost.policy.strategies.base import Instruction
from crowdcost.specification.targets import Targets

_AUDIT = "To measure the delivered error, have experts answer a random sample. The cost above leaves this out."
_FIT_FINAL_LABELS = "--gold", "--expert", "--classes", "--questions", "--tags"
_EXACT = 6  # The digits of an expert share in a command.


@dataclass(frozen=True, kw_only=True)
class PilotFiles:
    """How a command reads the pilot: its `files`, and the `flags` that go with them.

    `prices` is the file of prices, unless the labels hold them, and `costs` the value of `--costs`. `layout` has the
    flags that name the questions or tags.
    """

    files: Sequence[str] = ()
    flags: Sequence[str] = ()
    prices: str | None = None
    costs: str = ""
    layout: Sequence[str] = ()
    are_real: bool = False  # Python knows no files, so there the names are made up.

    @classmethod
    def made_up(cls, facts: PlanFacts, *, has_price_file: bool) -> Self:
        pilot, questions = facts.basis, facts.terms.questions
        if isinstance(pilot, AssumedCrowd):
            return cls()
        layout = []
        if pilot.labels._are_tags:
            layout = ["--tags", f"--classes={_as_csv(list(questions))}"]
        elif facts.terms.has_named_questions:
            layout = _flag("--questions", as_questions(questions))
        priced = [name for name, targets in questions.items() if targets.costs]
        costs = {name: "costs.csv" if name == ONLY else f"costs-{number}.csv" for number, name in enumerate(priced, 1)}
        gold = ["--gold", "gold.csv"] if any(pilot.gold_tasks.values()) else []
        return cls(
            files=["pilot.csv"],
            flags=[*gold, *layout],
            prices="prices.csv" if has_price_file else None,
            costs=by_question_value(costs),
            layout=layout,
        )

    @property
    def price_flags(self) -> list[str]:
        return [] if self.prices is None else ["--prices", self.prices]

    @property
    def cost_flags(self) -> list[str]:
        return _flag("--costs", self.costs)

    def variables(self, by_source: bool) -> dict[str, str]:
        """`{job}` is `{files}` with only the job's tasks on offer, and `{start}` the same before any has a label."""
        taken = {PurePath(word).name for word in (*self.files, *self.flags)}
        export, final = _unused("job", taken), _unused("labels", taken)
        pilot, with_export = [*self.files, *self.flags], [*self.files, export, *self.flags]
        offer = [word for file in self.files for word in ("--exclude", file)]
        if by_source:
            offer += ["--tasks-file", "tasks.csv"]
        return {
            "pilot": shlex.join(pilot),
            "files": shlex.join(with_export),
            "job": shlex.join([*with_export, *offer]),
            "start": shlex.join([*pilot, *offer]),
            "audited": shlex.join([final, *_gold_flags(self.flags)]),
            "price_flags": _appended(self.price_flags),
            "export": export,
            "final": final,
        }


def with_steps(option: Option, terms: Terms, pilot: PilotFiles) -> Option:
    variables = job_step_variables(terms, pilot) | share_step_variables(option, terms) | purchase_step_variables(option)
    variables["audit"] = audit_template(terms, has_target=bool(terms.limit)).format_map(variables)
    filled = (
        Instruction(step.action.format_map(variables), step.command and step.command.format_map(variables))
        for step in step_templates(option, terms)
    )
    return replace(option, steps=tuple(filled))


def step_templates(option: Option, terms: Terms) -> list[Instruction]:
    """The same for any share of experts but none, so that a page need hold them only once for each purchase."""
    crowd, experts = policies_of(option, terms)
    sending = list(experts.steps) if experts else []
    if crowd is None:
        return sending
    answers = " --expert experts.csv" if experts else ""
    combine = Instruction(
        "Combine the labels.", f"crowdcost aggregate {{files}}{answers} --method {{method}}{{loss_flags}} -o {{final}}"
    )
    if not isinstance(terms.method, str | None):
        combine = Instruction("Combine the labels with your own method, {method}, in Python.")
    # Experts who err on the hard tasks need a second opinion there, so the audit must not take their word.
    trusted = "" if terms.expert_error else answers
    audit = Instruction(_AUDIT, f"crowdcost audit {{audited}}{trusted} {{audit}} -o sample.csv")
    return [*crowd.steps, *sending, combine, audit]


def audit_template(terms: Terms, *, has_target: bool) -> str:
    return (_target_template(terms) if has_target else "--size 400") + "{measure_flags}"


def init_command(terms: Terms, pilot: PilotFiles) -> str:
    """Starts the job that was quoted."""
    return init_template(terms).format_map(job_step_variables(terms, pilot) | init_variables(terms, pilot))


def init_template(terms: Terms) -> str:
    """A page fills in its reader's target and prices."""
    prices = "{price_flags}{fee_flag}" if terms.prices else " --price {paid_price}"
    experts = "--expert-price {given_expert_price}"
    return f"{{init_start}} {_target_template(terms)}{{job_flags}}{prices} {experts} {{init_end}}"


def init_variables(terms: Terms, pilot: PilotFiles) -> dict[str, str]:
    """The job takes no expert answers, which are no random sample."""
    flags = [word for before, word in pairwise(["", *pilot.flags]) if "--expert" not in (before, word)]
    start = ["crowdcost", "init", "job", "--tasks-file", "tasks.csv", "--from", *pilot.files, *flags]
    currency = [] if terms.currency == "$" else ["--currency", terms.currency]
    return {
        "init_start": shlex.join(start),
        "paid_price": plain_number(terms.label_price, 12),
        "fee_flag": f" --fee {share(terms.fee, 15)}" if terms.fee else "",
        "given_expert_price": plain_number(terms.expert_price or 0),
        "init_end": shlex.join(["--max-overlap", str(terms.max_overlap), *currency]),
    }


def job_step_variables(terms: Terms, pilot: PilotFiles) -> dict[str, str]:
    """`{loss_flags}` is for commands that choose labels or tasks, and `{measure_flags}` for those that judge them."""
    questions = terms.questions
    tolerances = {name: str(targets.tolerance) for name, targets in questions.items() if targets.tolerance}
    measures = [*_flag("--tolerance", by_question_value(tolerances)), *pilot.cost_flags]
    orders = []
    if "--tags" not in pilot.layout:  # There, --classes lists the tags.
        ordered = {name: _as_csv(targets.order) for name, targets in questions.items() if targets.order}
        orders = [f"--classes={by_question_value({name: order})}" for name, order in ordered.items()]
    unstated_orders = [] if pilot.are_real else orders  # A pilot's own flags state them already.
    balanced = {name: targets for name, targets in questions.items() if targets.by_class}
    return pilot.variables(terms.prices is not None) | {
        "batch": str(math.ceil(ROUND * terms.tasks)),
        "neediest": neediest(terms),
        "exact_target": chosen(terms.measure, terms.limit or 0),
        "targets": shlex.join(_target_flags(questions)),
        "loss_flags": _appended([*_target_flags(balanced), *measures, *unstated_orders]),
        "measure_flags": _appended([*pilot.layout, *measures, *orders]),
        "job_flags": _appended([*measures, *unstated_orders]),
    }


def purchase_step_variables(option: Option) -> dict[str, str]:
    return {"method": option.method or "", **(option._purchase.policy.variables if option._purchase else {})}


def share_step_variables(option: Option, terms: Terms) -> dict[str, str]:
    pairs = zip(terms.questions, option._question_shares, strict=True)
    shares = {name: share(sent, _EXACT) for name, sent in pairs if sent > ROUNDING}
    # Several questions' tasks coincide to an extent that only the job will show.
    roughly = " or so" if len(shares) > 1 else ""
    return {
        "experts": f"{expert_tasks(option.expert_share, terms.tasks):,}{roughly}",
        "expert_share_flag": shlex.join(_flag("--expert-share", by_question_value(shares))),
    }


def neediest(terms: Terms) -> str:
    """Which tasks go to experts."""
    return "least certain" if terms.is_plain else "riskiest"


def class_flags(questions: Mapping[str, Targets]) -> list[str]:
    """The recalls and the precisions."""
    words = []
    for name, targets in questions.items():
        prefix = "" if name == ONLY else f"{name}:"
        for flag, rates in (("--target-recall", targets.recall), ("--target-precision", targets.precision)):
            for label, rate in rates:
                words += _flag(flag, f"{prefix}{label}={share(rate, 15)}")
    return words


def recall_example(label: str, question: str = ONLY) -> str:
    return shlex.join(class_flags({question: Targets(recall=((label, 0.9),))}))


def by_question_value(values: Mapping[str, str]) -> str:
    """As a flag takes it: `q1=5%,q2=10%`, or a lone question's value alone."""
    return ",".join(value if name == ONLY else f"{name}={value}" for name, value in values.items())


def _target_template(terms: Terms) -> str:
    return "{targets}" if terms.measure == "several" else "--target-error {exact_target}"


def _target_flags(questions: Mapping[str, Targets]) -> list[str]:
    errors = {name: chosen(own.measure, own.error) for name, own in questions.items() if own.error is not None}
    return [*_flag("--target-error", by_question_value(errors)), *class_flags(questions)]


def _flag(flag: str, value: str) -> list[str]:
    """Nothing for no value. One that begins with a dash is joined on, or it would be taken for a flag."""
    if not value:
        return []
    return [f"{flag}={value}"] if value.startswith("-") else [flag, value]


def _appended(words: Sequence[str]) -> str:
    """Each after a space, so that none leave no gap in a command."""
    return "".join(f" {shlex.quote(word)}" for word in words)


def _unused(stem: str, taken: set[str]) -> str:
    names = chain([f"{stem}.csv"], (f"{stem}-{number}.csv" for number in count(2)))
    return next(name for name in names if name not in taken)


def _gold_flags(flags: Sequence[str]) -> list[str]:
    """So that an audit does not ask for the gold again. Not if it takes flags that would misread the final labels."""
    if any(word.startswith("--") and word.partition("=")[0] not in _FIT_FINAL_LABELS for word in flags):
        return []
    return [word for flag, file in pairwise(flags) if flag == "--gold" for word in (flag, file)]


def _as_csv(cells: Sequence[str]) -> str:
    csv.writer(line := io.StringIO()).writerow(cells)
    return line.getvalue().removesuffix("\r\n")
