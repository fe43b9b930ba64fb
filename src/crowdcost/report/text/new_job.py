"""What `init` says of the job that it has made."""

import json
import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from crowdcost.connectors.embeddings.keys import EndpointKeys
from crowdcost.connectors.embeddings.local_model import INSTALL, USUAL_MODEL, is_installed
from crowdcost.connectors.label_studio.client import KEY_VARIABLE
from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN, Labels
from crowdcost.core.phrases import counted, money
from crowdcost.formats.cleaning.matching import find_ids
from crowdcost.formats.columns import named
from crowdcost.formats.faults import listed, shown
from crowdcost.formats.task_files.inspection import could_be_ids
from crowdcost.formats.task_files.job_tasks import JobTasks
from crowdcost.formats.task_files.vectors import VECTOR
from crowdcost.jobs.folder.draft import CROWD, Draft, DraftAfter
from crowdcost.jobs.folder.job_file import JOB_FILE
from crowdcost.jobs.folder.priced_sources import PricedSource
from crowdcost.jobs.learn_key import LocalVectors, OwnVectors, naming_column, vector_source
from crowdcost.jobs.settings import REHEARSAL
from crowdcost.jobs.state.kept_content import has_content
from crowdcost.policy.defaults import FEW_TASKS
from crowdcost.report.text.margin import most_needed

_MOST_COLUMNS = 30  # Enough that a private one is not lost among "others".


def new_job_lines(folder: Path, draft: Draft, class_file: Mapping[str, str], left_out: int) -> Iterator[str]:
    """`class_file` has the classes that were read from one, and `left_out` counts labels that the job cannot take."""
    yield f"Wrote {folder / JOB_FILE}, for {counted(len(draft.tasks.listing), 'task')}. Nothing has been bought."
    yield from _about_tasks(draft.tasks)
    if class_file:
        classes, defined = counted(len(class_file), "class", "classes"), sum(map(bool, class_file.values()))
        yield f"Read {classes}, {defined:,} with a definition: {listed(class_file)}."
    yield from _about_display(draft, folder)
    yield from _about_rates(draft)
    yield from _about_vectors(draft)
    if draft.to_clean is not None and draft.asked:
        labels, blank = len(draft.to_clean), len(draft.tasks.listing) - len(draft.to_clean)
        yield (
            f"It cleans {counted(labels, 'label')} with {draft.asked.described()}, and shows them to nobody."
            + f" It also labels the {counted(blank, 'task')} with none." * bool(blank)
        )
    if draft.after:
        yield from _about_earlier(draft.after)
    if draft.pilot:
        yield from _about_pilot(draft.pilot, draft.tasks, left_out)
    if draft.sources.priced:
        yield from _about_priced(draft.sources.priced)
    for name, model in draft.sources.models.items():
        yield f"{name} costs {model.prices}." if model.prices else model.why_no_prices(draft.options.currency)
    yield from _about_time(draft)
    yield from _left_to_do(draft)


def _about_tasks(tasks: JobTasks) -> Iterator[str]:
    yield from tasks.notices
    if tasks.numbered is None:
        return
    columns = tasks.numbered.columns[1:]
    yield f"The tasks have {listed(columns, 5)} and no ids, so the job's copy numbers the rows."
    if len(columns) > 1:
        frame = tasks.numbered.frame(columns)
        if column := next((own.name for own in frame if could_be_ids(own)), None):
            flag = f"--task {shlex.quote(column)}"
            yield f"If {shown(column)} holds the ids, delete the folder and start again with {flag}."


def _about_display(draft: Draft, folder: Path) -> Iterator[str]:
    display = draft.display
    if draft.asked and display.hidden and not draft.sources.recorded_expert:
        yield display.hidden_notice()
    if draft.show is None and len(display.shown_data) > 1:
        yield f"Whoever labels is shown {listed(display.shown_data, _MOST_COLUMNS)}. To keep any from them, set show."
    if draft.show is None and "task" in display.shown and display.shown_data:
        example = shown(display.tasks["task"][0])
        yield f"The ids, such as {example}, are shown as part of each task. To change that, set show."
    if draft.picture_root:
        yield f"The pictures stay where they are, and their paths are read from {draft.picture_root.resolve()}."
    elif draft.image:
        yield (
            f"The column {shown(draft.image)} is sent as pictures. Paths are read from the job's folder, so put any "
            f"such files under {folder}."
        )


def _about_rates(draft: Draft) -> Iterator[str]:
    options, table = draft.options, draft.grouping.table
    sizes = [len(draft.tasks.listing)] if table is None else table["group"].value_counts()["count"].to_list()
    if table is not None and options.group:
        is_shown = named(draft.display.shown, options.group)
        yield f"It gives rates for {counted(len(sizes), 'group')} in {shown(options.group)}" + (
            ", which those who label are shown." if is_shown else ", which nobody is shown."
        )
        if not is_shown and draft.grouping.is_in_ids:
            yield "Warning: the ids name the groups, and sheets and Label Studio carry ids. Give the tasks others."
    if options.target_margin:
        yield most_needed(options.target_margin, options.risk, sizes)


def _about_earlier(after: DraftAfter) -> Iterator[str]:
    yield (
        f"Where you stated nothing else, it has the settings and the sources of {after.folder}, but not its budget. "
        "The first run copies that job's answers, so keep its folder until then."
    )
    if rehearsed := [name for name, table in after.tables.items() if table["kind"] == REHEARSAL]:
        yield f"That job only rehearsed {listed(rehearsed)}. To buy real answers, change the kind in {JOB_FILE}."


def _about_vectors(draft: Draft) -> Iterator[str]:
    display, source = draft.display, vector_source(draft.options.learn)
    for name in (name for name in display.vector_columns if name not in display.shown):
        advice = (
            "" if source else f" To learn from it, set learn = {json.dumps(naming_column(name), ensure_ascii=False)}."
        )
        yield f"Nobody is shown {shown(name)}, which holds vectors.{advice}"
    if isinstance(source, OwnVectors):
        vectors = display.tasks[VECTOR].drop_nulls()
        length, tasks = counted(len(vectors[0]), "number"), counted(len(vectors), "task")
        yield f"It learns from your vectors of {length}, for {tasks}."
    elif isinstance(source, LocalVectors):
        about = ", a model for English that the first run downloads" if source.model == USUAL_MODEL else ""
        yield f"The texts are embedded on this machine by {source.model}{about}."
        if not is_installed():
            yield f"That needs an extra: {INSTALL}"
    elif source:
        yield from _about_endpoint(source, draft.options.currency)


def _about_endpoint(keys: EndpointKeys, currency: str) -> Iterator[str]:
    try:
        config = keys.config(currency)
    except InputError as error:  # It says what is left to fill in.
        yield str(error)
        return
    price = (
        "nothing"
        if config.tariff.is_free
        else f"{money(config.tariff.input_per_million, currency)} for a million tokens"
    )
    yield f"The texts are embedded by {keys.model}, which costs {price}."
    if config.key_variable and not os.environ.get(config.key_variable):
        yield f"Put its key in the environment variable {config.key_variable}."


def _about_pilot(pilot: Labels, tasks: JobTasks, left_out: int) -> Iterator[str]:
    inside = int((find_ids(pilot._ids.tasks, tasks.listing["task"]) != UNKNOWN).sum())
    yield f"By their ids, the job includes {inside:,} of the pilot's {counted(len(pilot._ids.tasks), 'task')}."
    if left_out:
        yield f"Left out {counted(left_out, 'label')} of the pilot or its gold that skip a question."


def _about_priced(priced: Sequence[PricedSource]) -> Iterator[str]:
    names = [one.source.name for one in priced]
    yield f"It can ask {counted(len(names), 'source')} from the pilot, each at its own price: {listed(names)}."
    for one in priced:
        if one.source.name != one.given_name:
            yield f"In the job, {shown(one.given_name)} is called {shown(one.source.name)}."
    if priced[0].recorded is None:
        yield f"Each gets order sheets. For a model that the job is to call, first change its kind in {JOB_FILE}."


def _about_time(draft: Draft) -> Iterator[str]:
    if price := draft.sources.unpaid_price:
        whose = "your" if draft.sources.on_page else "the experts'"
        yield (
            f"It counts {whose} time as {money(price, draft.options.currency)} an answer, to weigh it against other "
            "sources. That is never spent. To change it, set time_price."
        )


def _about_experts_alone(draft: Draft) -> str:
    can_learn = draft.options.learn and has_content(draft.display) and len(draft.tasks.listing) > FEW_TASKS
    if draft.sources.on_page and can_learn:
        return "It learns from your answers, and labels by itself the tasks that it is sure enough of."
    if draft.sources.on_page:
        return "You will answer every task: there are too few to learn from, or there is no text."
    if can_learn:
        return (
            "The job will learn from the experts' answers, and label by itself the tasks that it is sure enough of. "
            "The experts will label the rest, unless you uncomment a crowd or a model there."
        )
    return "The experts will label every task, unless you uncomment a crowd or a model there."


def _left_to_do(draft: Draft) -> Iterator[str]:
    sources, earlier = draft.sources, draft.after.tables if draft.after else {}
    has_target = any(own.has_target for own in draft.targets.values())
    is_for_rates = bool(draft.options.target_margin) and not has_target
    is_missing = {
        "classes": draft.asked is None,
        "target_error": not has_target and not is_for_rates,
        "the crowd's price": sources.has_crowd and sources.price is None and CROWD not in earlier,
        "the expert's price": not (sources.expert_model or earlier) and sources.expert_price is None,
    }
    missing = [name for name, is_so in is_missing.items() if is_so]
    missing += [f"the prices of {name}" for name, model in sources.models.items() if not model.prices]
    missing += [f"the base_url of {name}" for name, model in sources.models.items() if model.needs_address]
    if missing:
        yield f"Fill in there: {', '.join(missing)}."
    if sources.has_crowd and not sources.recorded and not draft.guideline.text:
        yield "Workers will get only the names of the classes. Add instructions and definitions there first."
    has_help = sources.has_crowd or sources.priced or sources.models or earlier or draft.existing
    if not has_help and not is_for_rates:
        yield _about_experts_alone(draft)
    variables = [str(model.keys["api_key_env"]) for model in sources.models.values() if "api_key_env" in model.keys]
    for variable in dict.fromkeys(variables):
        if not os.environ.get(variable):
            yield f"Put your key in the environment variable {variable}."
    if sources.label_studio:
        yield f"Put a personal access token from Label Studio's Account & Settings in {KEY_VARIABLE}."
