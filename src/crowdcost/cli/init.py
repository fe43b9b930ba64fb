"""`crowdcost init`."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from crowdcost.cli.flags import NO_TARGET_FLAGS, Fee, OptionalRate, TargetFlags, split_commas
from crowdcost.cli.inputs import AS_FOUND, Reading, load, names_file
from crowdcost.core.errors import InputError
from crowdcost.core.phrases import printable
from crowdcost.policy.defaults import FIRST_ROUNDS

if TYPE_CHECKING:
    from crowdcost.connectors.reading_keys import TaskReadKeys
    from crowdcost.core.labels import Labels
    from crowdcost.jobs.folder.draft import DraftSources
    from crowdcost.jobs.folder.priced_sources import PricedSource
    from crowdcost.jobs.following.earlier import EarlierJob
    from crowdcost.specification.guideline import Guideline
    from crowdcost.specification.questionnaire import Questionnaire


def run(
    folder: Path,
    *,
    tasks_file: Annotated[Path, Parameter(alias="--tasks")],
    targets: TargetFlags = NO_TARGET_FLAGS,
    instructions: str | None = None,
    model: list[str] | None = None,
    expert_model: str | None = None,
    reasons: Annotated[bool, Parameter(show_default=False)] = False,
    price: float | None = None,
    prices: str | None = None,
    fee: Fee = 0.0,
    expert_price: float | None = None,
    max_overlap: int | None = None,
    budget: float | None = None,
    risk: OptionalRate = None,
    rounds: int | None = None,
    after: Path | None = None,
    clean: str | None = None,
    pilot: Annotated[list[str] | None, Parameter(name="--from", consume_multiple=True)] = None,
    recorded: Path | None = None,
    recorded_expert: Path | None = None,
    label_studio: str | None = None,
    currency: str | None = None,
    show: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    learn: str | None = None,
    seed: int | None = None,
    reading: Reading = AS_FOUND,
) -> None:
    """Set up a job that buys the labels for me.

    It makes a folder with a job.toml, in which you can fill in or change any of these settings. It spends nothing.

    For example:

        crowdcost init reviews --tasks texts.csv --classes bad,good --target-error 5% --model openai:gpt-5-mini
        crowdcost init reviews --tasks-file tasks.csv --classes bad,good --target-error 5% --price 0.05
        crowdcost init posts --tasks-file tasks.csv --tags --classes spam,violence --target-error 2%
        crowdcost init week2 --tasks new.csv --after reviews
        crowdcost init audit --tasks labelled.csv --clean label --target-error 3% --expert-price 0.60

    Args:
        folder: The job's folder, which must be new or empty.
        tasks_file: A table with a row per task, or a .txt file with a text on each line. Rows with no ids are numbered.
        instructions: How to label, or a file that says so. People and models are told the same.
        model: A model as PROVIDER:NAME: openai, anthropic, gemini, azure, openrouter, deepseek, ollama, or a server's
            address. Repeat it for more.
        expert_model: A model that is the expert, in the place of people.
        reasons: Ask the models why, and keep that with each answer.
        price: What one crowd label costs. Leave it out if you have no crowd.
        prices: With --from, a file with a price for each of the pilot's sources, as in plan. Each becomes a source of
            the job. Default: the pilot's price column, if that tells sources apart.
        fee: The platform's percentage on top of --price or --prices, such as 20%.
        expert_price: What one expert answer costs.
        max_overlap: The most labels that one task can get from a crowd. Default: 9, or 3 in Label Studio.
        budget: A hard cap on the money spent.
        risk: The chance that the certificate is wrong. Default: 5%.
        rounds: Aim to need at most so many orders. More cost a little less, and take more of your time. Default: 6.
        after: The folder of an earlier job. This one has its settings, but for the budget, and learns from its answers.
        clean: Labels that exist, as a column of the tasks or a file. Experts mend the likely errors among them.
        pilot: Crowd labels that you have already, with their --gold. They take the place of the job's own pilot.
        recorded: Rehearse: buy the crowd's labels, or those of all priced sources, from this file.
        recorded_expert: Rehearse: buy the expert's answers from this file.
        label_studio: The address of a Label Studio, where the experts answer. With --price, so does the crowd.
        currency: The sign or code that amounts are shown with. Default: $.
        show: The columns that people and models see, such as title,text, or task for the id. Default: all but answers.
        learn: How to learn from what the tasks say: words, or false. For vectors too: embeddings, for a small English
            model on this machine; a paid one as PROVIDER:NAME; or your own, as a column or a .npy file. Default: words.
        seed: Make the job repeatable. Whoever knows it can foresee the spot checks. Default: they are drawn in secret.
    """
    from crowdcost.core import checks
    from crowdcost.core.questions import ONLY
    from crowdcost.core.sources import with_fee
    from crowdcost.jobs.folder.draft import PLACEHOLDER_CLASSES, Draft, DraftSources, named_models, read_new_tasks
    from crowdcost.jobs.folder.existing import ExistingLabels, files_to_clean
    from crowdcost.jobs.folder.new_job import start_folder
    from crowdcost.jobs.following.earlier import EarlierJob
    from crowdcost.jobs.keys import JobOptions, TargetKeys
    from crowdcost.jobs.learn_key import anchored
    from crowdcost.jobs.settings import checked_targets
    from crowdcost.report.text.new_job import new_job_lines
    from crowdcost.specification.questionnaire import Questionnaire
    from crowdcost.specification.targets import Targets

    plain = {"risk": risk, "budget": budget, "rounds": rounds, "currency": currency, "seed": seed}
    flags = plain | {"learn": False if str(learn).lower() == "false" else anchored(learn)} | dict(targets.keywords())
    keys = {name: value for name, value in flags.items() if value is not None}
    earlier = None if after is None else EarlierJob.in_folder(after)
    keys = earlier.keys(keys) if earlier else {"rounds": FIRST_ROUNDS} | keys
    options = JobOptions.checked({name: keys[name] for name in JobOptions.model_fields if name in keys})
    stated = TargetKeys(**{name: keys.get(name) for name in TargetKeys.model_fields})
    fee = checks.rate("--fee", fee)
    sources = DraftSources(
        price=None if price is None else with_fee(checks.price("--price", price), fee),
        expert_price=expert_price,
        max_overlap=max_overlap,
        has_pilot=bool(pilot),
        recorded=recorded,
        recorded_expert=recorded_expert,
        label_studio=label_studio,
        models=named_models([*(model or ()), *filter(None, [expert_model])], options.currency),
        has_expert_model=bool(expert_model),
        asks_reasons=reasons,
    )
    _check_files([tasks_file, *sources.recordings], reading, has_pilot=bool(pilot))
    sources.check(has_gold=bool(reading.gold))

    labels = load(pilot, reading) if pilot else None
    sources = replace(sources, priced=_priced_sources(labels, prices, fee, sources, reading))
    read = _read_keys(reading, has_pilot=bool(pilot))
    read = earlier.reading(tasks_file, read) if earlier else read
    tasks = read_new_tasks(
        tasks_file, read, labels, [*sources.recordings, *files_to_clean(clean, Path())], options.learn
    )
    show = split_commas(show) or (earlier.show if earlier else None)
    existing = (
        ExistingLabels.found(clean, tasks.listing, Path(), show, (AS_FOUND if pilot else reading).options())
        if clean
        else None
    )
    asked = _asked(reading, labels, earlier)
    if existing and not asked:
        asked = Questionnaire.checked(existing.classes(reading.tags, stated.tolerance))
    guideline = _guideline(instructions, reading, asked or PLACEHOLDER_CLASSES)
    draft = Draft(
        tasks_file=tasks_file,
        tasks=tasks,
        read=read,
        show=show,
        asked=asked,
        targets=checked_targets(asked, stated) if asked else {ONLY: Targets.checked(**dict(stated))},
        guideline=earlier.guideline(guideline, asked) if earlier and asked else guideline,
        options=options,
        sources=sources,
        pilot=labels,
        existing=existing,
        after=earlier.for_draft(folder) if earlier else None,
    )
    draft.check()
    left_out = start_folder(folder, draft)
    print("\n".join(map(printable, new_job_lines(folder, draft, reading.defined_classes, left_out))))


def _check_files(paths: list[Path], reading: Reading, has_pilot: bool) -> None:
    if reading.expert or (reading.gold and not has_pilot):
        raise InputError("A job can start from a pilot and its gold: --from FILE --gold FILE. It takes no --expert.")
    for path in paths:
        if not path.is_file():
            advice = " Name the table of tasks, not their number." if str(path).isdecimal() else ""
            raise InputError(f"There is no file {path}.{advice}")


def _priced_sources(
    pilot: "Labels | None", prices: str | None, fee: float, sources: "DraftSources", reading: Reading
) -> list["PricedSource"]:
    """Those that `plan` would find in this pilot. A rehearsal's labels are read as the pilot's are."""
    from crowdcost.api.pricing import find_pricing
    from crowdcost.formats.prices import read_prices
    from crowdcost.jobs.folder.draft import EXPERTS
    from crowdcost.jobs.folder.priced_sources import labels_by_source, priced_sources

    if prices is not None and pilot is None:
        raise InputError("--prices needs a pilot with those sources' labels: --from FILE. Without one, give --price.")
    found = find_pricing(pilot, sources.price, prices, needed=False).prices
    if pilot is None or found is None:
        if fee and sources.price is None:
            raise InputError("--fee is added to a price. Give --price or --prices too.")
        return []
    recorded = None
    if sources.recorded:
        stock = replace(reading, gold=()).labels_in([str(sources.recorded)])
        recorded = labels_by_source(stock, read_prices(prices or found.by_name(), stock))
    for_job = found.for_job(pilot._votes, sources.crowd_overlap, fee)
    return priced_sources(for_job, labels_by_source(pilot, found), recorded, [EXPERTS, *sources.models])


def _read_keys(reading: Reading, has_pilot: bool) -> "TaskReadKeys":
    """The flags that say how to read the tasks."""
    from crowdcost.connectors.reading_keys import TaskReadKeys

    # With a pilot, the flags describe its file. Only the column of ids is likely to be the same in both.
    names = ["task"] if has_pilot else list(TaskReadKeys.model_fields)
    return TaskReadKeys.checked({name: value for name in names if (value := getattr(reading, name)) not in (None, "")})


def _guideline(instructions: str | None, reading: Reading, asked: "Questionnaire") -> "Guideline":
    from crowdcost.formats.tables.opening import read_text
    from crowdcost.specification.guideline import Guideline

    if instructions and names_file(instructions):
        if " " in instructions and not os.path.exists(os.path.expanduser(instructions)):  # noqa: PTH110, PTH111
            raise InputError(
                f"There is no file {instructions}. If those are the instructions themselves, end them with a full stop."
            )
        instructions = read_text(instructions)
    definitions = reading.defined_classes
    return Guideline.checked(
        instructions, dict.fromkeys(asked.names, definitions) if asked.has_columns else definitions, asked
    )


def _asked(reading: Reading, pilot: "Labels | None", earlier: "EarlierJob | None") -> "Questionnaire | None":
    """None if the classes are left to fill in."""
    from crowdcost.formats.cleaning.rules import as_text
    from crowdcost.formats.question_names import names_in
    from crowdcost.specification.questionnaire import Questionnaire

    classes = reading.stated_classes()
    if earlier and not classes:
        return earlier.asked
    are_tags = reading.tags or bool(earlier and earlier.asked.are_tags)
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
    return Questionnaire.checked(classes, are_tags) if classes else None
