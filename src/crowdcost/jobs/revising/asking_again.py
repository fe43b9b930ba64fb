"""Ask tasks again, since their content, the classes or the guideline have changed, or since no answer came."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from crowdcost.connectors.display import Display
from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN, Flags, Floats, Offsets
from crowdcost.core.phrases import counted
from crowdcost.core.questions import ONLY, YES
from crowdcost.formats.cleaning.matching import find_ids
from crowdcost.formats.cleaning.rules import as_text, class_key
from crowdcost.formats.faults import listed, shown
from crowdcost.formats.tables.opening import Readable
from crowdcost.formats.task_files.job_tasks import read_job_tasks
from crowdcost.formats.task_lists import read_tasks
from crowdcost.jobs.folder.editing import add_classes
from crowdcost.jobs.folder.job_file import JOB_FILE, JobFile
from crowdcost.jobs.learn_key import OwnVectors, vector_source
from crowdcost.jobs.ledger import events, records
from crowdcost.jobs.ledger.events import Event
from crowdcost.jobs.loaded_job import LoadedJob
from crowdcost.jobs.revising import Change
from crowdcost.jobs.settings import classes_event
from crowdcost.jobs.state.answer_log import IS_ANSWER, IS_BOUGHT, IS_CURRENT, IS_LABEL
from crowdcost.jobs.state.content import Content, recorded_columns
from crowdcost.jobs.state.ledger_state import LedgerState
from crowdcost.jobs.state.task_vectors import cache_own
from crowdcost.proof.rates.grouping import Grouping
from crowdcost.specification.questionnaire import Questionnaire
from crowdcost.specification.targets import Targets


@dataclass(frozen=True, eq=False, kw_only=True)
class NewReference:
    """What has changed. Where it names neither `tasks` nor `classes`, a guideline or a class may touch any task."""

    content: Content | None = None
    is_reworded: bool = False  # The changed tasks mean the same as before.
    asked: Questionnaire | None = None  # With the added classes.
    guideline: str | None = None
    tasks: Offsets | None = None
    classes: Sequence[str] = ()
    sources: Sequence[str] = ()  # Whose answers no longer hold, beside the experts'.


def ask_again(new: NewReference, job: LoadedJob) -> Change:
    ledger = job.store.ledger
    check_no_batch(ledger)
    found, sentences = list[Event](), list[str]()
    # By [source, task]: answers about other content, which are void; and those that are now only evidence.
    void, stale = np.zeros((2, *ledger.open.shape), bool)
    ordered = ledger.is_in_pilot.copy()
    is_expert = np.array([name == ledger.expert for name in ledger.names])[:, None]

    changed = new.content.changed_tasks(ledger) if new.content else np.empty(0, np.int64)
    if new.content:
        cache_own(new.content.display, job.store.vectors)
        found += new.content.events(ledger.scope.tasks["task"], ledger.settings, ledger)
    if len(changed) and not new.is_reworded:
        void[:, changed] = ledger.is_used[:, changed]
        ordered |= void & is_expert
        found.append(asking_event("content", "", void, ordered, ledger))
        sentences.append(f"What is shown of {counted(len(changed), 'task')} has changed, so their answers are void.")
    if new.asked:
        found += _class_events(new.asked, ledger)
        sentences.append(
            f"This adds {listed(sorted(new.asked.choices() - ledger.scope.asked.choices()))} to the classes."
        )

        graded = [name for name, own in ledger.settings.targets.items() if own.order]
        sentences += [f"The grades will be, in order: {listed(new.asked.spellings[name], 100)}." for name in graded]

    notes = [new.guideline] if new.guideline else []
    if new.content and new.content.shows_other_columns(ledger):
        notes.append("People are shown other columns.")
    if new.asked or notes or new.tasks is not None or new.classes:
        stale, is_named = touched_by(new, ledger)
        ordered |= stale & is_named
    if len(changed) and new.is_reworded:
        stale[:, changed] |= (_is_among(new.sources, ledger) & ledger.is_used)[:, changed]
        notes.append(f"{counted(len(changed), 'task was', 'tasks were')} reworded.")
    if new.asked or notes or stale.any():
        stale &= ~void
        found.append(asking_event("classes" if new.asked else "guideline", " ".join(notes), stale, ordered, ledger))
        answered = int((stale & ledger.is_used).any(axis=0).sum())
        sentences.append(
            f"The earlier answers for {counted(answered, 'task')} no longer hold. "
            + "The experts' stay as evidence." * bool(ledger.expert)
        )
        models = [name for name in ledger.settings.identities if name not in (ledger.expert, *new.sources)]
        if (new.asked or new.guideline) and (told := [name for name in models if ledger.has_called(name)]):
            sentences.append(
                f"The labels from {listed(told, show=str)} stay, though they were given without this change. To ask a "
                "model again, name it with --source."
            )
    if not sentences:
        return Change(["No task that has been ordered has changed."], found)
    sentences.append(_price((void | stale) & ordered & ledger.offered, ledger.prices[:, None], ledger))
    if any(past.frozen for past in ledger.rounds):
        sentences.append("The proof starts afresh, with new spot checks. The next run quotes that.")
    if (out := ledger.ordered.out * (void | stale)).any():
        sentences.append(
            f"Call off what is out: {counted(int(out.sum()), 'label')}. Those that come do not count, but are paid "
            f"for, even past the budget: up to {ledger.money(ledger.cost_of(out))}."
        )
    return Change([sentence.strip() for sentence in sentences], found, partial(_update_files, new, job))


def check_no_batch(ledger: LedgerState) -> None:
    if batches := [name for name in ledger.names if ledger.receipt(name)]:
        raise InputError(f"{batches[0]} has a batch under way, which is paid for. Let run collect it first.")


def _update_files(new: NewReference, job: LoadedJob) -> None:
    folder = job.store.folder
    if new.asked and folder and (folder / JOB_FILE).exists():
        add_classes(folder, new.asked)
    if new.content:
        job.display = new.content.display


def ask_unanswered(sources: Sequence[str], ledger: LedgerState) -> Change:
    """The reference is the same, so the proof goes on: a spot check is open again, with the same coin."""
    chosen = _is_among(sources, ledger) & (ledger.ordered.asked > 0) & (ledger.open == 0) & ledger.offered
    chosen[records.cells(ledger.log.rows.filter(IS_CURRENT, IS_BOUGHT, IS_ANSWER), ledger.names)] = False
    if not chosen.any():
        return Change(["No order was left without an answer."])
    sentences = [
        f"This orders {counted(int(chosen.any(axis=0).sum()), 'task')} again.",
        _price(chosen, ledger.ordered.price, ledger),
    ]
    return Change(sentences, [asking_event("unanswered", "", chosen, chosen, ledger)])


def new_content(tasks: Readable | bool, file: JobFile | None, ledger: LedgerState) -> Content:
    """Of these tasks, or with True, of those that `job.toml` names."""
    ids, asked = as_text(ledger.scope.tasks["task"]), ledger.scope.asked
    if not isinstance(tasks, bool):
        source = vector_source(ledger.settings.options.learn)
        column = source.column if isinstance(source, OwnVectors) else None
        listing = read_job_tasks(tasks, known_ids=lambda: ids, vectors=column).listing
        options = ledger.settings.options
        listing = Grouping.found(listing, options.group, options.pair, recorded_columns(ledger)).listing
        display = Display.of(listing, asked)
        if (earlier := recorded_columns(ledger)) and display.cells.keys() >= set(earlier):
            display = Display.of(listing, asked, earlier)
        content = Content.of(display)
    elif file:
        content = file.content
    else:
        raise InputError(f"This job has no {JOB_FILE} that names its tasks. Pass the tasks as they are now.")
    if changed := set(as_text(content.display.tasks["task"])) ^ set(ids.filter(ledger.offered)):
        raise InputError(f"The list of tasks has changed, by {listed(sorted(changed), 3)}. Only their content can.")
    return content


def task_codes(tasks: Readable, ledger: LedgerState) -> Offsets:
    ids = read_tasks(tasks)["task"]
    codes = find_ids(ids, ledger.scope.tasks["task"])
    if len(unknown := ids.filter(codes == UNKNOWN)):
        raise InputError(f"These tasks are not in the job: {listed(unknown.head(5), total=len(unknown))}.")
    if not len(codes):
        raise InputError("The list of tasks to ask again is empty.")
    return codes.astype(np.int64)


def with_classes(added: object, file: JobFile | None, ledger: LedgerState) -> Questionnaire:
    """`added` is a class, several, or a mapping of those by question. A list with all the classes gives their order."""
    # The user may have put it in job.toml already, and in its place among the grades.
    asked = _with_added(file.asked if file else ledger.asked_in_order(), added)
    if not asked.extends(ledger.scope.asked):
        raise InputError(f"{JOB_FILE} lacks some of the job's classes. Put them back first.")
    if asked.choices() == ledger.scope.asked.choices():
        raise InputError("The job has those classes already.")
    return asked


def _with_added(asked: Questionnaire, added: object) -> Questionnaire:
    stated = asked.stated()
    if not isinstance(stated, dict):
        assert isinstance(stated, list)
        return Questionnaire.checked(_extended(stated, added), asked.are_tags)
    if not isinstance(added, Mapping):
        pairs = [str(one).partition("=") for one in as_list(added)]
        added = {name.strip(): [own for same, _, own in pairs if same == name] for name, *_ in pairs}
    if unknown := [name for name in added if name not in stated]:
        raise InputError(f"The job has no question {listed(unknown)}. Name a class as in {asked.names[0]}=other.")
    return Questionnaire.checked({name: _extended(own, added.get(name, [])) for name, own in stated.items()})


def _extended(classes: list[object], added: object) -> list[object]:
    """A class that is typed on a command line takes the type of the others. Among numbers in order, it keeps that."""
    new = [_like(one, classes[0]) for one in as_list(added)]
    if all(one in new for one in classes):
        return new
    extended = [*classes, *(one for one in new if one not in classes)]
    values = pl.Series(list(map(str, extended))).cast(pl.Float64, strict=False)
    is_scale = not values.has_nulls() and values.head(len(classes)).is_sorted()
    return [extended[place] for place in values.arg_sort()] if is_scale else extended


def _like(added: object, other: object) -> object:
    if not isinstance(added, str) or isinstance(other, str):
        return added
    if isinstance(other, bool):
        raise InputError("The job's classes are true and false, so there can be no other.")
    try:
        return int(added) if isinstance(other, int) else float(added)
    except ValueError:
        raise InputError(f"The job's classes are numbers, unlike {shown(added)}.") from None


def as_list(values: object) -> list[object]:
    return list(values) if isinstance(values, list | tuple) else [values]


def _class_events(asked: Questionnaire, ledger: LedgerState) -> list[Event]:
    """A new tag gets the error target that the others share."""
    errors = {own.error for own in ledger.settings.targets.values()}
    targets = {
        name: ledger.settings.targets.get(name, Targets(min(errors, key=str) if len(errors) == 1 else None))
        for name in asked.names
    }
    targets = {
        name: replace(own, order=tuple(as_text(asked.classes[name]))) if own.order else own
        for name, own in targets.items()
    }
    for name, own in targets.items():
        own.for_classes(asked.classes[name])
    return [classes_event(asked.sorted()), replace(ledger.settings, targets=targets).event()]


def touched_by(new: NewReference, ledger: LedgerState) -> tuple[Flags, bool]:
    """By [source, task], and whether the user has named them."""
    is_among = _is_among(new.sources, ledger)
    if new.tasks is None and not new.classes:
        return is_among & np.ones(ledger.open.shape, bool), False
    touched = np.zeros(ledger.open.shape, bool)
    if new.tasks is not None:
        touched[:, new.tasks] = True
    if new.classes or new.asked:  # An answer that is on its way may be any, and follows the earlier guideline.
        touched |= ledger.ordered.owed > 0
    rows = ledger.log.rows.filter(IS_CURRENT, IS_ANSWER)
    has_class = _has_class(rows["label"], new.classes, ledger.scope.asked)
    # A task that fitted no class may fit a new one.
    touched[records.cells(rows.filter(has_class | (~IS_LABEL & (new.asked is not None))), ledger.names)] = True
    return is_among & touched, True


def _has_class(label: pl.Series, names: Sequence[str], asked: Questionnaire) -> pl.Series:
    places = {
        class_key(question if asked.are_tags else one if question == ONLY else f"{question}={one}"): (number, code)
        for number, (question, own) in enumerate(asked.spellings.items())
        for code, one in enumerate(own)
        if one == YES or not asked.are_tags
    }
    if unknown := [name for name in names if class_key(name) not in places]:
        raise InputError(f"The job has no class {listed(unknown)}. It has {listed(sorted(asked.choices()), 20)}.")
    parts, has_class = asked.joint.parts(label.fill_null(-1).to_numpy()), np.zeros(len(label), bool)
    for number, code in (places[class_key(name)] for name in names):
        has_class |= parts[number] == code
    return pl.Series(has_class)


def _is_among(sources: Sequence[str], ledger: LedgerState) -> Flags:
    """[source, 1]: the experts, and these."""
    if not sources and not ledger.expert:
        raise InputError(f"The job has no expert source. Name one of {listed(ledger.names, 20)} with --source.")
    return np.array([name in sources or name == ledger.expert for name in ledger.names])[:, None]


def asking_event(reason: events.Reason, note: str, touched: Flags, ordered: Flags, ledger: LedgerState) -> Event:
    source, task = np.nonzero(touched)
    is_ordered = ordered[source, task] & ledger.offered[task]
    rows = pl.DataFrame({"task": task, "source": pl.Series(ledger.names).gather(source), "ordered": is_ordered})
    return events.AskedAgain(reason=reason, note=note, rows=records.packed(rows, records.ASKED_AGAIN))


def _price(ordered: Flags, prices: Floats, ledger: LedgerState) -> str:
    labels = np.maximum(ledger.ordered.asked, 1) * ordered
    parts = [
        f"{count:,} from {name}" for name, count in zip(ledger.names, labels.sum(axis=1).tolist(), strict=True) if count
    ]
    if not parts:
        return "The next run decides what to order."
    price = ledger.money(float((labels * prices).sum()))
    return f"The next run asks before it orders {' and '.join(parts)}, for {price}."
