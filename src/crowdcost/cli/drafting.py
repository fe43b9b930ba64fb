"""The flags that describe a new job, which `init` and `label` share, and the draft that follows from them."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

from crowdcost.cli.flags import (
    Fee,
    OptionalAmount,
    OptionalCount,
    OptionalRate,
    OptionalUnitPrice,
    TargetFlags,
    split_commas,
)
from crowdcost.cli.inputs import AS_FOUND, Reading, load, names_file
from crowdcost.core.errors import InputError
from crowdcost.policy.defaults import FIRST_ROUNDS, MOST_ROUNDS, USUAL_TARGET

if TYPE_CHECKING:
    from crowdcost.connectors.reading_keys import TaskReadKeys
    from crowdcost.core.labels import Labels
    from crowdcost.jobs.folder.draft import Draft, DraftSources
    from crowdcost.jobs.folder.priced_sources import PricedSource
    from crowdcost.jobs.following.earlier import EarlierJob
    from crowdcost.specification.guideline import Guideline
    from crowdcost.specification.questionnaire import Questionnaire


@Parameter(name="*", group=Group("Setting up a job", sort_key=10), show_default=False)
@dataclass(frozen=True, kw_only=True)
class JobFlags:
    target_margin: OptionalRate = None
    "Buy until each class's rate is known this closely, such as 2%. With no other target, single labels are unproven."
    group: str | None = None
    "A column to give rates by, such as the system that wrote each task. Nobody is shown it."
    pair: str | None = None
    "With --group, a column that says which tasks answer the same item. The groups are compared on those."
    instructions: str | None = None
    "How to label, or a file that says so. People and models are told the same."
    model: list[str] | None = None
    """A model as PROVIDER:NAME: openai, anthropic, gemini, azure, openrouter, deepseek, ollama, or a server's address.
    Repeat it for more."""
    reasons: bool = False
    "Ask the models why, and keep that with each answer."
    budget: OptionalAmount = None
    "A hard cap on the money spent."
    risk: OptionalRate = None
    "The chance that the certificate is wrong. Default: 5%."
    rounds: OptionalCount = None
    """Aim to need at most so many orders. More cost a little less, and take more of your time. Default: 6, or 100 on
    the labelling page."""
    after: Path | None = None
    "The folder of an earlier job. This one has its settings, but for the budget, and learns from its answers."
    clean: str | None = None
    "Labels that exist, as a column of the tasks or a file. Experts mend the likely errors among them."
    currency: str | None = None
    "The sign or code that amounts are shown with. Default: $."
    show: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None
    "The columns that people and models see, such as title,text, or task for the id. Default: all but answers."
    learn: str | None = None
    """How to learn from what the tasks say: words, or false. For vectors too: embeddings, for a small English model on
    this machine; a paid one as PROVIDER:NAME; or your own, as a column or a .npy file. Default: words."""
    seed: int | None = None
    "Make the job repeatable. Whoever knows it can foresee the spot checks. Default: they are drawn in secret."


@Parameter(name="*", group=Group("Crowds and experts", sort_key=5), show_default=False)
@dataclass(frozen=True, kw_only=True)
class SourceFlags:
    expert_model: str | None = None
    "A model that is the expert, in the place of people."
    price: OptionalUnitPrice = None
    "What one crowd label costs. Leave it out if you have no crowd."
    prices: str | None = None
    """With --from, a file with a price for each of the pilot's sources, as in plan. Each becomes a source of the job.
    Default: the pilot's price column, if that tells sources apart."""
    fee: Annotated[Fee, Parameter(help="The platform's percentage on top of --price or --prices, such as 20%.")] = 0.0
    expert_price: OptionalUnitPrice = None
    "What one expert answer costs. At 0, their time is still spared."
    max_overlap: OptionalCount = None
    "The most labels that one task can get from a crowd. Default: 9, or 3 in Label Studio."
    pilot: Annotated[list[str] | None, Parameter(name="--from", consume_multiple=True)] = None
    "Crowd labels that you have already, with their --gold. They take the place of the job's own pilot."
    recorded: Path | None = None
    "Rehearse: buy the crowd's labels, or those of all priced sources, from this file."
    recorded_expert: Path | None = None
    "Rehearse: buy the expert's answers from this file."
    label_studio: str | None = None
    "The address of a Label Studio, where the experts answer. With --price, so does the crowd."
    page: bool = False
    "The experts answer on the page that crowdcost label opens."


NO_JOB_FLAGS, NO_SOURCE_FLAGS = JobFlags(), SourceFlags()


def drafted(
    folder: Path,
    tasks_file: Path,
    targets: TargetFlags,
    job: JobFlags,
    people: SourceFlags,
    reading: Reading,
    *,
    time_price: float | None = None,
) -> "Draft":
    """It is checked, and nothing is written yet."""
    from crowdcost.core import checks
    from crowdcost.core.questions import ONLY
    from crowdcost.core.sources import with_fee
    from crowdcost.jobs.folder.draft import PLACEHOLDER_CLASSES, Draft, DraftSources, named_models, read_new_tasks
    from crowdcost.jobs.folder.existing import ExistingLabels, files_to_clean
    from crowdcost.jobs.following.earlier import EarlierJob
    from crowdcost.jobs.keys import JobOptions, TargetKeys
    from crowdcost.jobs.settings import checked_targets
    from crowdcost.specification.questionnaire import Questionnaire
    from crowdcost.specification.targets import Targets

    earlier = None if job.after is None else EarlierJob.in_folder(job.after)
    keys = _keys(targets, job, earlier, on_page=people.page)
    options = JobOptions.checked({name: keys[name] for name in JobOptions.model_fields if name in keys})
    stated = TargetKeys(**{name: keys.get(name) for name in TargetKeys.model_fields})
    fee, has_pilot = checks.rate("--fee", people.fee), bool(people.pilot)
    sources = DraftSources(
        price=None if people.price is None else with_fee(checks.price("--price", people.price), fee),
        expert_price=0 if people.page and people.expert_price is None else people.expert_price,
        max_overlap=people.max_overlap,
        has_pilot=has_pilot,
        recorded=people.recorded,
        recorded_expert=people.recorded_expert,
        label_studio=people.label_studio,
        on_page=people.page,
        time_price=time_price,
        models=named_models([*(job.model or ()), *filter(None, [people.expert_model])], options.currency),
        has_expert_model=bool(people.expert_model),
        asks_reasons=job.reasons,
    )
    _check_files([tasks_file, *sources.recordings], reading, has_pilot)
    sources.check(has_gold=bool(reading.gold))

    labels = load(people.pilot, reading) if people.pilot else None
    sources = replace(sources, priced=_priced_sources(labels, people.prices, fee, sources, reading))
    read = _read_keys(reading, has_pilot)
    read = earlier.reading(tasks_file, read) if earlier else read
    label_files = [*sources.recordings, *files_to_clean(job.clean, Path())]
    tasks = read_new_tasks(tasks_file, read, labels, label_files, options.learn)
    show = split_commas(job.show) or (earlier.show_beside(options.group) if earlier else None)
    existing = (
        ExistingLabels.found(job.clean, tasks.listing, Path(), show, (AS_FOUND if has_pilot else reading).options())
        if job.clean
        else None
    )
    asked = _asked(reading, labels, earlier)
    if existing and not asked:
        asked = Questionnaire.checked(existing.classes(reading.tags, stated.tolerance))
    guideline = _guideline(job.instructions, reading, asked or PLACEHOLDER_CLASSES)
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
    return draft


def _keys(targets: TargetFlags, job: JobFlags, earlier: "EarlierJob | None", *, on_page: bool) -> dict[str, Any]:
    """Those of `job.toml` that the flags state, or that an earlier job or a default stands in for."""
    from crowdcost.jobs.learn_key import anchored

    plain = {"risk": job.risk, "budget": job.budget, "rounds": job.rounds, "currency": job.currency, "seed": job.seed}
    learn = False if str(job.learn).lower() == "false" else anchored(job.learn)
    plain |= {"target_margin": job.target_margin, "group": job.group, "pair": job.pair}
    flags = plain | {"learn": learn} | dict(targets.keywords())
    keys = {name: value for name, value in flags.items() if value is not None}
    if on_page:
        keys.setdefault("rounds", MOST_ROUNDS)
    if earlier:
        return earlier.keys(keys)
    if on_page and not targets.costs and not any(name.startswith("target_") for name in keys):
        keys["target_error"] = USUAL_TARGET
    return {"rounds": FIRST_ROUNDS} | keys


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
