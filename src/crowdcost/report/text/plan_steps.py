"""The steps that carry out an option, and the one that starts the quoted job, as commands that can be pasted."""

import math
import shlex
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from crowdcost.core.phrases import share
from crowdcost.core.sources import with_fee
from crowdcost.core.typed_numbers import as_typed
from crowdcost.planning.options import ROUNDING, Option, expert_tasks, policies_of
from crowdcost.planning.terms import Terms
from crowdcost.policy.strategies.adaptive import ROUND
from crowdcost.policy.strategies.base import Instruction
from crowdcost.report.text.plan_files import PilotFiles
from crowdcost.report.text.plan_flags import as_csv, by_question_value, flag, target_flags
from crowdcost.report.text.plan_option import neediest

SET_UP = "List the new tasks in tasks.csv, and set the job up, for free. Its quote and budget add the pilot's cost."
_AUDIT = "To measure the delivered error, have experts answer a random sample. The cost above leaves this out."
_FIT_FINAL_LABELS = "--gold", "--expert", "--classes", "--questions", "--tags"
_EXACT = 6  # The digits of an expert share in a command.


def with_steps(option: Option, terms: Terms, pilot: PilotFiles) -> Option:
    crowd, experts = policies_of(option, terms)
    variables = job_step_variables(option, terms, pilot) | (crowd.variables if crowd else {})
    buying = [*(crowd.steps if crowd else ()), *(experts.steps if experts else ())]
    steps = [
        Instruction(step.action.format_map(variables), step.command and step.command.format_map(variables))
        for step in buying
    ]
    if crowd:
        answers = ["--expert", "experts.csv"] if experts else []
        steps += [_combine(option, terms, pilot, answers), _audit(terms, pilot, answers)]
    return replace(option, steps=tuple(steps))


def init_command(terms: Terms, pilot: PilotFiles) -> str:
    """Starts the job that was quoted. It takes no expert answers, which are no random sample."""
    reading = [word for before, word in pairwise(["", *pilot.flags]) if "--expert" not in (before, word)]
    words = ["crowdcost", "init", "job", "--tasks-file", "tasks.csv", "--from", *pilot.files, *reading]
    words += [*target_flags(terms.questions), *_mistake_flags(terms, pilot, with_order=not pilot.are_real)]
    if terms.prices:
        words += [*pilot.price_flags, *(["--fee", share(terms.fee, 15)] if terms.fee else [])]
    else:
        words += ["--price", as_typed(with_fee(terms.price or 0, terms.fee))]
    words += ["--expert-price", as_typed(terms.expert_price or 0), "--max-overlap", str(terms.max_overlap)]
    if terms.currency != "$":
        words += ["--currency", terms.currency]
    return shlex.join(words)


def job_step_variables(option: Option, terms: Terms, pilot: PilotFiles) -> dict[str, str]:
    """What a policy leaves blank in its steps, as it knows neither the files nor the terms.

    `{job}` is `{files}` with only the job's tasks on offer, and `{start}` the same before any has a label.
    """
    offer = [word for file in pilot.files for word in ("--exclude", file)]
    if terms.prices:
        offer += ["--tasks-file", "tasks.csv"]
    pairs = zip(terms.questions, option._question_shares, strict=True)
    shares = {name: share(sent, _EXACT) for name, sent in pairs if sent > ROUNDING}
    # Several questions' tasks coincide to an extent that only the job will show.
    roughly = " or so" if len(shares) > 1 else ""
    return {
        "pilot": shlex.join(pilot.alone),
        "files": shlex.join(pilot.with_export),
        "job": shlex.join([*pilot.with_export, *offer]),
        "start": shlex.join([*pilot.alone, *offer]),
        "export": pilot.export,
        "price_flags": _appended(pilot.price_flags),
        "loss_flags": _appended(_loss_flags(terms, pilot)),
        "batch": str(math.ceil(ROUND * terms.tasks)),
        "neediest": neediest(terms),
        "experts": f"{expert_tasks(option.expert_share, terms.tasks):,}{roughly}",
        "expert_share_flag": shlex.join(flag("--expert-share", by_question_value(shares))),
    }


def _combine(option: Option, terms: Terms, pilot: PilotFiles, answers: Sequence[str]) -> Instruction:
    if not isinstance(terms.method, str | None):
        return Instruction(f"Combine the labels with your own method, {option.method}, in Python.")
    words = [*pilot.with_export, *answers, "--method", option.method or "", *_loss_flags(terms, pilot)]
    return Instruction("Combine the labels.", f"crowdcost aggregate {shlex.join(words)} -o {pilot.final}")


def _audit(terms: Terms, pilot: PilotFiles, answers: Sequence[str]) -> Instruction:
    # Experts who err on the hard tasks need a second opinion there, so the audit must not take their word.
    trusted = [] if terms.expert_error else answers
    size = target_flags(terms.questions) if terms.limit else ["--size", "400"]
    words = [pilot.final, *_gold_flags(pilot.flags), *trusted, *size, *pilot.layout]
    words += _mistake_flags(terms, pilot, with_order=True)
    return Instruction(_AUDIT, f"crowdcost audit {shlex.join(words)} -o sample.csv")


def _loss_flags(terms: Terms, pilot: PilotFiles) -> list[str]:
    """For commands that choose labels or tasks."""
    balanced = {name: targets for name, targets in terms.questions.items() if targets.by_class}
    return [*target_flags(balanced), *_mistake_flags(terms, pilot, with_order=not pilot.are_real)]


def _mistake_flags(terms: Terms, pilot: PilotFiles, *, with_order: bool) -> list[str]:
    """What counts as a mistake, and what it costs. A real pilot's own flags state the classes' order already."""
    questions = terms.questions
    tolerances = {name: str(targets.tolerance) for name, targets in questions.items() if targets.tolerance}
    words = [*flag("--tolerance", by_question_value(tolerances)), *pilot.cost_flags]
    if with_order and "--tags" not in pilot.layout:  # There, --classes lists the tags.
        orders = {name: as_csv(targets.order) for name, targets in questions.items() if targets.order}
        words += [f"--classes={by_question_value({name: order})}" for name, order in orders.items()]
    return words


def _gold_flags(flags: Sequence[str]) -> list[str]:
    """So that an audit does not ask for the gold again. Not if it takes flags that would misread the final labels."""
    if any(word.startswith("--") and word.partition("=")[0] not in _FIT_FINAL_LABELS for word in flags):
        return []
    return [word for name, file in pairwise(flags) if name == "--gold" for word in (name, file)]


def _appended(words: Sequence[str]) -> str:
    """Each after a space, so that none leave no gap in a command."""
    return "".join(f" {shlex.quote(word)}" for word in words)
