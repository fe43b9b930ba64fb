"""`crowdcost init`."""

import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from crowdcost import checks
from crowdcost.buying.defaults import FIRST_ROUNDS, USUAL_RISK
from crowdcost.cli.flags import (
    Costs,
    Currency,
    Rate,
    TargetError,
    TargetPrecision,
    TargetRecall,
    Tolerance,
    mirrored,
    split_commas,
)
from crowdcost.cli.inputs import AS_FOUND, Reading, load, names_file
from crowdcost.errors import InputError
from crowdcost.phrases import counted, printable

if TYPE_CHECKING:
    from crowdcost.connectors.llm.naming import NamedModel
    from crowdcost.guideline import Guideline
    from crowdcost.labels import Labels
    from crowdcost.questionnaire import Questionnaire


def run(
    folder: Path,
    *,
    tasks_file: Annotated[Path, Parameter(alias="--tasks")],
    target_error: TargetError = None,
    target_recall: TargetRecall = None,
    target_precision: TargetPrecision = None,
    tolerance: Tolerance = None,
    costs: Costs = None,
    instructions: str | None = None,
    model: list[str] | None = None,
    expert_model: str | None = None,
    reasons: Annotated[bool, Parameter(show_default=False)] = False,
    price: float | None = None,
    expert_price: float | None = None,
    max_overlap: int | None = None,
    budget: float | None = None,
    risk: Rate = USUAL_RISK,
    rounds: int = FIRST_ROUNDS,
    pilot: Annotated[list[str] | None, Parameter(name="--from", consume_multiple=True)] = None,
    recorded: Path | None = None,
    recorded_expert: Path | None = None,
    label_studio: str | None = None,
    currency: Currency = "$",
    show: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    seed: int | None = None,
    reading: Reading = AS_FOUND,
) -> None:
    """Set up a job that buys the labels for me.

    It makes a folder with a job.toml, in which you can fill in or change any of these settings. It spends nothing.

    For example:

        crowdcost init reviews --tasks texts.csv --classes bad,good --target-error 5% --model openai:gpt-5-mini
        crowdcost init reviews --tasks-file tasks.csv --classes bad,good --target-error 5% --price 0.05
        crowdcost init posts --tasks-file tasks.csv --tags --classes spam,violence --target-error 2%

    Args:
        folder: The job's folder, which must be new or empty.
        tasks_file: A table with a row per task, or a .txt file with a text on each line. Rows with no ids are numbered.
        instructions: How to label, or a file that says so. People and models are told the same.
        model: A model as PROVIDER:NAME: openai, anthropic, gemini, azure, openrouter, deepseek, ollama, or a server's
            address. Repeat it for more.
        expert_model: A model that is the expert, in the place of people.
        reasons: Ask the models why, and keep that with each answer.
        price: What one crowd label costs, fees included. Leave it out if you have no crowd.
        expert_price: What one expert answer costs.
        max_overlap: The most crowd labels that one task can get. Default: 9, or 3 in Label Studio.
        budget: A hard cap on the money spent.
        risk: The chance that the certificate is wrong.
        rounds: Aim to need at most so many orders. More cost a little less, and take more of your time.
        pilot: Crowd labels that you have already, with their --gold. They take the place of the job's own pilot.
        recorded: Rehearse: buy the crowd's labels from this file.
        recorded_expert: Rehearse: buy the expert's answers from this file.
        label_studio: The address of a Label Studio, where the experts answer. With --price, so does the crowd.
        show: The columns that people are shown, such as title,text. Default: all that hold no answers.
        seed: Make the job repeatable. Whoever knows it can foresee the spot checks. Default: they are drawn in secret.
    """
    from crowdcost.connectors.display import Display
    from crowdcost.connectors.label_studio.client import KEY_VARIABLE
    from crowdcost.connectors.label_studio.keys import server_address
    from crowdcost.connectors.reading_keys import reading_options
    from crowdcost.formats.cleaning.matching import find_ids
    from crowdcost.formats.cleaning.rules import as_text
    from crowdcost.formats.faults import listed
    from crowdcost.formats.task_files.job_tasks import ids_named_in, read_job_tasks
    from crowdcost.jobs.draft import Draft
    from crowdcost.jobs.job_file import JOB_FILE, TASK_READ_KEYS
    from crowdcost.jobs.settings import Scope, Settings, checked_aims
    from crowdcost.jobs.starting import start_folder
    from crowdcost.questionnaire import ONLY, Questionnaire
    from crowdcost.sources import Source
    from crowdcost.targets import Aims, grades_of

    if reading.expert or (reading.gold and not pilot):
        raise InputError("A job can start from a pilot and its gold: --from FILE --gold FILE. It takes no --expert.")
    for path in (tasks_file, recorded, recorded_expert):
        if path is not None and not path.is_file():
            raise InputError(
                f"There is no file {path}." + " Name the table of tasks, not their number." * str(path).isdecimal()
            )
    for flag, amount in (("--price", price), ("--expert-price", expert_price)):
        checks.price(flag, amount or 0)
    stated = mirrored(Aims.checked, locals())
    if expert_model and (expert_price is not None or recorded_expert or reading.gold):
        raise InputError("With --expert-model, a model is the expert. Leave out --expert-price, and people's answers.")
    has_crowd = price is not None or max_overlap is not None or bool(pilot or recorded)
    if expert_model and label_studio and not has_crowd:
        raise InputError("With --expert-model, only a crowd would work in Label Studio. Give its --price.")
    models = _models([*(model or ()), *filter(None, [expert_model])], currency)
    max_overlap = (3 if label_studio else 9) if max_overlap is None else max_overlap  # Teams there are small.
    crowd = Source("crowd", price=0, max_overlap=max_overlap)
    Settings.checked([crowd], {ONLY: Aims(0)}, risk, budget, seed, currency, rounds)
    if label_studio is not None and (recorded or recorded_expert):
        raise InputError("A rehearsal buys from files. Leave out either --label-studio or the --recorded flags.")
    studio = None if label_studio is None else server_address(label_studio, "--label-studio")
    labels = load(pilot, reading) if pilot else None
    # With a pilot, the flags describe its file. Only the column of ids is likely to be the same in both.
    keys = ("task",) if pilot else TASK_READ_KEYS
    read = {key: value for key in keys if (value := getattr(reading, key)) not in (None, "")}
    recordings = [path for path in (recorded, recorded_expert) if path]
    found = read_job_tasks(
        tasks_file,
        reading_options(read),
        known_ids=lambda: [*ids_named_in(recordings), *(as_text(labels._ids.tasks) if labels else ())],
        may_number=not (pilot or recordings),
    )
    read |= {"task": found.id_column} if found.id_column else {}
    listing, numbered = found.listing, found.numbered
    tasks, asked = listing["task"], _asked(reading, labels)
    show = split_commas(show)
    asked_or_any = asked or Questionnaire.checked(["a", "b"])  # The classes may be left to fill in later.
    display = Display.of(listing, asked_or_any, show)
    Scope.checked(tasks, asked_or_any)
    if models and not display.shown:
        raise InputError(f"{tasks_file} has nothing to show a model but ids. Name the columns with --show.")
    aims = checked_aims(asked, stated) if asked else {ONLY: Aims.checked(**stated)}
    for name, own in (labels.questions or {ONLY: labels}).items() if labels else ():
        if aims[name].tolerance and own._ids.order is None and grades_of(own.classes) is None:
            raise InputError(
                "A tolerance needs the classes in order. State them from lowest to highest with --classes."
            )
    draft = Draft(
        tasks=tasks_file if numbered is None else numbered,
        read=read if numbered is None else {},
        asked=asked,
        aims=aims,
        risk=risk,
        rounds=rounds,
        budget=budget,
        price=price,
        expert_price=expert_price,
        max_overlap=max_overlap,
        currency=currency,
        seed=seed,
        show=show,
        recorded=recorded,
        recorded_expert=recorded_expert,
        label_studio=studio,
        has_crowd=has_crowd,
        guideline=_guideline(instructions, reading, asked_or_any),
        models=models,
        expert_model=[*models][-1] if expert_model else None,
        asks_reasons=reasons,
    )
    partial = start_folder(folder, draft, labels)
    lines = [f"Wrote {folder / JOB_FILE}, for {counted(len(tasks), 'task')}. Nothing has been bought."]
    lines += found.notices
    if numbered is not None:
        columns = listed(numbered.columns[1:], 5)
        lines.append(f"The tasks have {columns} and no ids, so the job's copy numbers the rows.")
    if defined := reading.defined_classes():
        explained = sum(map(bool, defined.values()))
        lines.append(
            f"Read {counted(len(defined), 'class', 'classes')}, {explained} with a definition: {listed(defined)}."
        )
    if asked and display.hidden and not recorded_expert:
        lines.append(display.hidden_notice())
    if labels:
        inside = int((find_ids(labels._ids.tasks, tasks) >= 0).sum())
        lines.append(
            f"By their ids, the job includes {inside:,} of the pilot's {counted(len(labels._ids.tasks), 'task')}."
        )
    if partial:
        lines.append(f"Left out {counted(partial, 'label')} of the pilot or its gold that skip a question.")
    needed = {
        "classes": asked,
        "target_error": any(own.has_target for own in aims.values()) or None,
        "the crowd's price": price if has_crowd else 0,
        "the expert's price": 0 if expert_model else expert_price,
        **{f"the prices of {name}": one.prices or None for name, one in models.items()},
        **{f"the base_url of {name}": None for name, one in models.items() if one.needs_address},
    }
    lines += [f"{name} costs {one.prices}." for name, one in models.items() if one.prices]
    if missing := [name for name, value in needed.items() if value is None]:
        lines.append(f"Fill in there: {', '.join(missing)}.")
    if not has_crowd and not models:
        lines.append("The experts will label every task, unless you uncomment a crowd or a model there.")
    variables = {str(one.keys["api_key_env"]): None for one in models.values() if "api_key_env" in one.keys}
    lines += [f"Put your key in the environment variable {name}." for name in variables if not os.environ.get(name)]
    if studio:
        lines.append(f"Put a personal access token from Label Studio's Account & Settings in {KEY_VARIABLE}.")
    print("\n".join(map(printable, [*lines, f"Next: crowdcost run {shlex.quote(str(folder))}"])))


def _models(names: list[str], currency: str) -> "dict[str, NamedModel]":
    """By the names of their sources."""
    from crowdcost.connectors.llm.naming import NamedModel
    from crowdcost.jobs.settings import MOST_SOURCES

    models: dict[str, NamedModel] = {}
    if len(set(names)) < len(names):
        raise InputError("Name each model once. A second call to the same one would only repeat its answer.")
    if len(names) > MOST_SOURCES - 2:
        raise InputError(f"A job can have {MOST_SOURCES} sources, with its crowd and its experts.")
    for model in (NamedModel.of(name, currency) for name in names):
        models[model.source_name(["crowd", "experts", *models])] = model
    return models


def _guideline(instructions: str | None, reading: Reading, asked: "Questionnaire") -> "Guideline":
    from crowdcost.formats.tables.opening import read_text
    from crowdcost.guideline import Guideline

    if instructions and names_file(instructions):
        instructions = read_text(instructions)
    definitions = reading.defined_classes()
    return Guideline.checked(
        instructions, dict.fromkeys(asked.names, definitions) if asked.has_columns else definitions, asked
    )


def _asked(reading: Reading, pilot: "Labels | None") -> "Questionnaire | None":
    """None if the classes are left to fill in."""
    from crowdcost.formats.cleaning.rules import as_text
    from crowdcost.formats.question_names import names_in
    from crowdcost.questionnaire import Questionnaire

    classes = reading.stated_classes()
    if pilot and reading.questions:
        classes = {name: as_text(own.classes).to_list() for name, own in pilot.questions.items()}
    elif pilot:
        classes = classes or as_text(pilot.classes).to_list()
    elif reading.questions and classes:
        names = names_in(reading.questions, classes if isinstance(classes, dict) else ())
        classes = classes if isinstance(classes, dict) else dict.fromkeys(names, classes)
        if set(names) != set(classes) or any("*" in name for name in names):
            raise InputError("Name each question in --questions, and give its classes, as in --classes q1=no,yes.")
    if not classes and (reading.questions or reading.tags):
        raise InputError("--questions and --tags need --classes, or a pilot (--from).")
    return Questionnaire.checked(classes, reading.tags) if classes else None
