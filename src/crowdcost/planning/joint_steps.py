"""The steps that carry out one purchase for several questions."""

import shlex
from collections.abc import Mapping
from dataclasses import replace

from crowdcost.core.phrases import share
from crowdcost.formats.question_names import as_questions
from crowdcost.planning.options import assessments, expert_tasks
from crowdcost.planning.steps import (
    AUDIT,
    PilotFiles,
    as_csv,
    audited_answers,
    class_flags,
    costs_command,
    exact_target,
)
from crowdcost.planning.terms import Terms
from crowdcost.planning.together import JointOption
from crowdcost.policy.strategies.base import Instruction
from crowdcost.policy.strategies.experts import ExpertsAlone
from crowdcost.policy.strategies.fixed import Fixed


def with_joint_steps(option: JointOption, terms: Mapping[str, Terms], pilot: PilotFiles, tags: bool) -> JointOption:
    parts = {name: replace(one, targets=assessments(one, terms[name])) for name, one in option.questions.items()}
    return replace(option, questions=parts, steps=tuple(_steps(option, terms, pilot, tags)))


def _steps(option: JointOption, terms: Mapping[str, Terms], pilot: PilotFiles, tags: bool) -> list[Instruction]:
    if option.method is None:
        return list(ExpertsAlone().steps)
    targets = {name: own.targets for name, own in terms.items()}
    steps, files, blanks = [], {}, pilot.blanks(by_source=False)
    for number, (name, own) in enumerate(targets.items(), 1):
        if own.costs:
            files[name] = f"costs-{number}.csv"
            steps.append(Instruction(f"Save what each mistake on {name} costs.", costs_command(own.costs, files[name])))
    errors = {name: exact_target(own) for name, own in terms.items() if own.targets.error}
    rates = [word for name, own in targets.items() for word in class_flags(own, f"{name}:")]
    balanced = [*_flag("--target-error", {name: errors[name] for name in errors if targets[name].by_class}), *rates]
    tolerance = _flag("--tolerance", {name: str(own.tolerance) for name, own in targets.items() if own.tolerance})
    orders = [f"--classes={name}={as_csv(own.order)}" for name, own in targets.items() if own.order and not tags]
    priced = [*tolerance, *_flag("--costs", files), *orders * (not pilot.files)]
    loss_flags = shlex.join(["--method", option.method, *balanced, *priced])
    steps += [Instruction(step.action.format_map(blanks)) for step in Fixed(int(option.overlap)).steps]
    is_named = terms[next(iter(terms))].method == option.method  # A user's own method has no name on the command line.
    if option.expert_share:
        shares = {name: share(one.expert_share, 6) for name, one in option.questions.items() if one.expert_share}
        experts = expert_tasks(option.expert_share, next(iter(terms.values())).tasks)
        command = f"crowdcost next {blanks['job']} {loss_flags} {shlex.join(_flag('--expert-share', shares))}"
        action = f"Send about {experts:,} tasks to experts, and save their answers as experts.csv."
        steps.append(Instruction(action, f"{command} -o for-experts.csv" if is_named else None))
    answers = " --expert experts.csv" * bool(option.expert_share)
    command = f"crowdcost aggregate {blanks['files']}{answers} {loss_flags} -o {blanks['final']}"
    steps.append(Instruction("Combine the labels.", command if is_named else None))

    questions = _with_value("--questions", as_questions(terms))
    layout = ["--tags", f"--classes={as_csv(list(terms))}"] if tags else [*questions, *orders]
    measures = [*tolerance, *["--costs", pilot.costs] * any(own.costs for own in targets.values())]
    aimed = [*_flag("--target-error", errors), *rates] or ["--size", "400"]
    flags = shlex.join([*layout, *aimed, *measures])
    audited = blanks["audited"] + audited_answers(next(iter(terms.values())), answers)
    return [*steps, Instruction(AUDIT, f"crowdcost audit {audited} {flags} -o sample.csv")]


def _flag(flag: str, values: Mapping[str, str]) -> list[str]:
    return _with_value(flag, ",".join(f"{name}={value}" for name, value in values.items())) if values else []


def _with_value(flag: str, text: str) -> list[str]:
    return [f"{flag}={text}"] if text.startswith("-") else [flag, text]
