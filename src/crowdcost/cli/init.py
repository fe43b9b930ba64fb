"""`crowdcost init`."""

import os
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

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
from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.phrases import counted, printable
from crowdcost.policy.defaults import FIRST_ROUNDS, USUAL_RISK

if TYPE_CHECKING:
    from crowdcost.connectors.display import Display
    from crowdcost.connectors.llm.naming import NamedModel
    from crowdcost.core.labels import Labels
    from crowdcost.formats.task_files.job_tasks import JobTasks
    from crowdcost.jobs.draft import Draft
    from crowdcost.specification.guideline import Guideline
    from crowdcost.specification.questionnaire import Questionnaire
    from crowdcost.specification.targets import Targets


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
        show: The columns that people and models see, such as title,text, or task for the id. Default: all but answers.
        seed: Make the job repeatable. Whoever knows it can foresee the spot checks. Default: they are drawn in secret.
    """
    from crowdcost.connectors.display import Display
    from crowdcost.connectors.label_studio.keys import server_address
    from crowdcost.core.questions import ONLY
    from crowdcost.core.sources import Source
    from crowdcost.jobs.draft import Draft
    from crowdcost.jobs.job_file import JOB_FILE
    from crowdcost.jobs.settings import Scope, Settings, checked_aims
    from crowdcost.jobs.starting import start_folder
    from crowdcost.specification.questionnaire import Questionnaire
    from crowdcost.specification.targets import Targets

    stated = mirrored(Targets.checked, locals())
    recordings = [path for path in (recorded, recorded_expert) if path]
    has_crowd = price is not None or max_overlap is not None or bool(pilot or recorded)
    _check_files([tasks_file, *recordings], reading, has_pilot=bool(pilot))
    checks.price("--price", price or 0)
    checks.price("--expert-price", expert_price or 0)
    if expert_model:
        has_human_expert = expert_price is not None or bool(recorded_expert or reading.gold)
        _check_expert_model(has_human_expert, has_idle_studio=bool(label_studio) and not has_crowd)
    if label_studio is not None and recordings:
        raise InputError("A rehearsal buys from files. Leave out either --label-studio or the --recorded flags.")
    studio = None if label_studio is None else server_address(label_studio, "--label-studio")
    models = _models([*(model or ()), *filter(None, [expert_model])], currency)
    max_overlap = (3 if label_studio else 9) if max_overlap is None else max_overlap  # Teams there are small.
    crowd = Source("crowd", price=0, max_overlap=max_overlap)
    Settings.checked([crowd], {ONLY: Targets(0)}, risk, budget, seed, currency, rounds)

    labels = load(pilot, reading) if pilot else None
    found, read = _read_tasks(tasks_file, reading, labels, recordings)
    tasks, numbered = found.listing["task"], found.numbered
    asked = _asked(reading, labels)
    asked_or_any = asked or Questionnaire.checked(["a", "b"])  # The classes may be left to fill in later.
    show = split_commas(show)
    display = Display.of(found.listing, asked_or_any, show)
    Scope.checked(tasks, asked_or_any)
    pictures = display.pictures() if models or studio else []
    if models:
        _check_shown_to_models(display, pictures, tasks_file)
    aims = checked_aims(asked, stated) if asked else {ONLY: Targets.checked(**stated)}
    if labels:
        _check_tolerance(aims, labels)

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
        image=pictures[0] if len(pictures) == 1 else None,
    )
    left_out = start_folder(folder, draft, labels)
    lines = [
        f"Wrote {folder / JOB_FILE}, for {counted(len(tasks), 'task')}. Nothing has been bought.",
        *_about_tasks(found),
        *_about_classes(reading),
        *_about_display(display, draft, folder),
        *(_about_pilot(labels, found, left_out) if labels else ()),
        *_about_prices(draft),
        *_left_to_do(draft),
        f"Next: crowdcost run {shlex.quote(str(folder))}",
    ]
    print("\n".join(map(printable, lines)))


def _check_files(paths: list[Path], reading: Reading, has_pilot: bool) -> None:
    if reading.expert or (reading.gold and not has_pilot):
        raise InputError("A job can start from a pilot and its gold: --from FILE --gold FILE. It takes no --expert.")
    for path in paths:
        if not path.is_file():
            advice = " Name the table of tasks, not their number." if str(path).isdecimal() else ""
            raise InputError(f"There is no file {path}.{advice}")


def _check_expert_model(has_human_expert: bool, has_idle_studio: bool) -> None:
    if has_human_expert:
        raise InputError("With --expert-model, a model is the expert. Leave out --expert-price, and people's answers.")
    if has_idle_studio:
        raise InputError("With --expert-model, only a crowd would work in Label Studio. Give its --price.")


def _check_shown_to_models(display: "Display", pictures: list[str], tasks_file: Path) -> None:
    from crowdcost.formats.faults import listed

    if not display.shown:
        ids = listed(display.tasks["task"].head(2))
        others = f" To show any of {listed(display.stored)}, name it with --show." if display.stored else ""
        raise InputError(
            f"{tasks_file} has nothing to show a model but ids, such as {ids}. If those are what it is to label, "
            f"pass --show task.{others}"
        )
    if len(pictures) > 1:
        raise InputError(
            f"{tasks_file} has pictures in {listed(pictures)}, and a model is sent only one for each task. Name one of "
            "those with --show, beside any columns of text."
        )


def _check_tolerance(aims: "Mapping[str, Targets]", pilot: "Labels") -> None:
    from crowdcost.core.questions import ONLY
    from crowdcost.specification.classes import grades_of

    for name, own in (pilot.questions or {ONLY: pilot}).items():
        if aims[name].tolerance and own._ids.order is None and grades_of(own.classes) is None:
            raise InputError(
                "A tolerance needs the classes in order. State them from lowest to highest with --classes."
            )


def _read_tasks(
    path: Path, reading: Reading, pilot: "Labels | None", recordings: list[Path]
) -> "tuple[JobTasks, dict[str, str | bool]]":
    """The tasks, and the keys with which `job.toml` reads them in the same way."""
    from crowdcost.connectors.reading_keys import reading_options
    from crowdcost.formats.cleaning.rules import as_text
    from crowdcost.formats.task_files.job_tasks import ids_named_in, read_job_tasks
    from crowdcost.jobs.job_file import TASK_READ_KEYS

    # With a pilot, the flags describe its file. Only the column of ids is likely to be the same in both.
    keys = ("task",) if pilot else TASK_READ_KEYS
    read = {key: value for key in keys if (value := getattr(reading, key)) not in (None, "")}
    found = read_job_tasks(
        path,
        reading_options(read),
        known_ids=lambda: [*ids_named_in(recordings), *(as_text(pilot._ids.tasks) if pilot else ())],
        may_number=not (pilot or recordings),
    )
    if found.id_column:
        read["task"] = found.id_column
    return found, read


def _about_tasks(found: "JobTasks") -> Iterator[str]:
    from crowdcost.formats.faults import listed, shown
    from crowdcost.formats.task_files.clues import could_be_ids

    yield from found.notices
    if found.numbered is None:
        return
    columns = found.numbered.columns[1:]
    yield f"The tasks have {listed(columns, 5)} and no ids, so the job's copy numbers the rows."
    if len(columns) > 1:
        frame = found.numbered.frame(columns)
        if column := next((own.name for own in frame if could_be_ids(own)), None):
            yield f"If {shown(column)} holds the ids, start again with --task {shlex.quote(column)}."


def _about_classes(reading: Reading) -> Iterator[str]:
    from crowdcost.formats.faults import listed

    if defined := reading.defined_classes():
        explained = sum(map(bool, defined.values()))
        yield f"Read {counted(len(defined), 'class', 'classes')}, {explained} with a definition: {listed(defined)}."


def _about_display(display: "Display", draft: "Draft", folder: Path) -> Iterator[str]:
    from crowdcost.formats.faults import shown

    if draft.asked and display.hidden and not draft.recorded_expert:
        yield display.hidden_notice()
    if draft.show is None and "task" in display.shown and display.shown_data:
        example = shown(display.tasks["task"][0])
        yield f"The ids, such as {example}, are shown as part of each task. To change that, set show."
    if draft.image:
        yield (
            f"The column {shown(draft.image)} is sent as pictures. Paths are read from the job's folder, so put any "
            f"such files under {folder}."
        )


def _about_pilot(pilot: "Labels", found: "JobTasks", left_out: int) -> Iterator[str]:
    from crowdcost.formats.cleaning.matching import find_ids

    inside = int((find_ids(pilot._ids.tasks, found.listing["task"]) >= 0).sum())
    yield f"By their ids, the job includes {inside:,} of the pilot's {counted(len(pilot._ids.tasks), 'task')}."
    if left_out:
        yield f"Left out {counted(left_out, 'label')} of the pilot or its gold that skip a question."


def _about_prices(draft: "Draft") -> Iterator[str]:
    for name, model in draft.models.items():
        yield f"{name} costs {model.prices}." if model.prices else model.why_no_prices(draft.currency)


def _left_to_do(draft: "Draft") -> Iterator[str]:
    from crowdcost.connectors.label_studio.client import KEY_VARIABLE

    is_missing = {
        "classes": draft.asked is None,
        "target_error": not any(own.has_target for own in draft.aims.values()),
        "the crowd's price": draft.has_crowd and draft.price is None,
        "the expert's price": not draft.expert_model and draft.expert_price is None,
    }
    missing = [name for name, is_so in is_missing.items() if is_so]
    missing += [f"the prices of {name}" for name, model in draft.models.items() if not model.prices]
    missing += [f"the base_url of {name}" for name, model in draft.models.items() if model.needs_address]
    if missing:
        yield f"Fill in there: {', '.join(missing)}."
    if not draft.has_crowd and not draft.models:
        yield "The experts will label every task, unless you uncomment a crowd or a model there."
    variables = [str(model.keys["api_key_env"]) for model in draft.models.values() if "api_key_env" in model.keys]
    for variable in dict.fromkeys(variables):
        if not os.environ.get(variable):
            yield f"Put your key in the environment variable {variable}."
    if draft.label_studio:
        yield f"Put a personal access token from Label Studio's Account & Settings in {KEY_VARIABLE}."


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
    from crowdcost.specification.guideline import Guideline

    if instructions and names_file(instructions):
        if " " in instructions and not os.path.exists(os.path.expanduser(instructions)):  # noqa: PTH110, PTH111
            raise InputError(
                f"There is no file {instructions}. If those are the instructions themselves, end them with a full stop."
            )
        instructions = read_text(instructions)
    definitions = reading.defined_classes()
    return Guideline.checked(
        instructions, dict.fromkeys(asked.names, definitions) if asked.has_columns else definitions, asked
    )


def _asked(reading: Reading, pilot: "Labels | None") -> "Questionnaire | None":
    """None if the classes are left to fill in."""
    from crowdcost.formats.cleaning.rules import as_text
    from crowdcost.formats.question_names import names_in
    from crowdcost.specification.questionnaire import Questionnaire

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
