"""Buy a whole job's labels, and prove their error."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import polars as pl
from numpy.typing import ArrayLike

from crowdcost.api.job_start import Origins
from crowdcost.api.job_status import Callbacks, JobResult, JobStatus, result_of, status_of
from crowdcost.api.revision import RevisionOptions, revise
from crowdcost.connectors.display import Display
from crowdcost.connectors.functions import Labeller
from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.sources import Source
from crowdcost.formats.options import Options
from crowdcost.formats.output.writing import PathLike
from crowdcost.formats.tables.opening import Readable
from crowdcost.formats.task_files.job_tasks import ids_named_in, read_job_tasks
from crowdcost.jobs.folder.at_hand import tasks_named
from crowdcost.jobs.folder.existing import ExistingLabels
from crowdcost.jobs.folder.job_file import JOB_FILE, recorded_ids
from crowdcost.jobs.intake.coding import answer_frame
from crowdcost.jobs.learn_key import anchored, own_vectors
from crowdcost.jobs.loaded_job import LoadedJob, folder_path
from crowdcost.jobs.results.answer_tables import answer_history, bought_answers, dispute_sheet
from crowdcost.jobs.running.run import Run
from crowdcost.jobs.running.waiting import Poller
from crowdcost.jobs.settings import Scope
from crowdcost.policy.defaults import USUAL_POLL
from crowdcost.policy.history import Quote
from crowdcost.proof.rates.grouping import Grouping
from crowdcost.specification.questionnaire import Questionnaire
from crowdcost.specification.targets import Rates


class Job:
    """A purchase that learns as it buys, and ends with labels and a certificate of their error.

    Args:
        tasks: Ids; or a path or a frame with a row per task. Rows that have no ids are numbered from 1.
        task: The column of ids, if its name is none of the usual ones. It is called `task` from then on.
        header: Whether the first row of that file names its columns, where the file leaves it in doubt.
        classes: The labels that a task can have. For several questions, bought together, a list for each by its name.
            A target then holds for every question, unless it too is given by name.
        tags: A label is a list of any of the `classes`. Each is a yes-or-no question, and a recall is that of a tag.
        instructions: How to label. With the `definitions`, it is the guideline that the certificate is about.
        definitions: By class, what it means. With several questions, by question first.
        sources: Who sells labels. Without one that is the `expert`, nothing can be proven.
        target_error: The share of final labels that may differ from the expert's. With `costs`, the mean cost per task.
        target_recall: By class, the share of its tasks that must get its label.
        target_precision: By class, the share of the tasks with its label that must belong to it.
        target_margin: Buy until each class's rate is known this closely, to either side. Alone, it proves no label.
        group: A column of the tasks to give rates by, such as the system that wrote each. Nobody is shown it.
        pair: A column that says which tasks of different groups answer the same item, so that they are compared on it.
        tolerance: A label at most so many grades off is no error. The grades are `classes`, in the order given.
        costs: What each (true, given) mistake costs, or a table of that. Any other costs 1.
        risk: The chance that the certificate is wrong about any target. By default, 5%.
        budget: A hard cap on the money spent.
        folder: Where the job keeps its ledger. One that holds this job already is carried on, perhaps with another
            budget or other prices. Without a folder, the job lives in memory.
        show: The columns that people are shown. By default, all that hold no answers.
        learn: The job learns from what is shown of the tasks, and keeps a copy of that in its ledger. False stops both.
            Vectors can stand beside the words: "embeddings", for a small English model on this machine; an endpoint,
            as "PROVIDER:NAME" or a dict of keys; or your own, as a column's name, a .npy file or an array.
        seed: The same answers and seed give the same orders. Whoever knows it can foresee the spot checks, so without
            one they are drawn in secret.
        currency: The sign or code that amounts are shown with. By default, $.
        rounds: Aim to need at most so many orders, by default 12. Fewer take less of your time, and cost a little more.
        after: An earlier job, or its folder. This one learns from its answers, for nothing, and has its settings
            wherever you state none, but for `budget` and `seed`.
        at_hand: By source, a path or a frame of labels from before the job. They count as paid. Those of the experts
            must be for a random sample of tasks.
        clean: Labels that exist: a column of the tasks, which nobody is then shown, or a path or a frame of them. The
            experts mend the likely errors, and the rest are certified. The classes default to those found there.
    """

    def __init__(
        self,
        tasks: Readable,
        *,
        classes: Iterable[object] | Mapping[str, Iterable[object]] | None = None,
        tags: bool | None = None,
        instructions: str | None = None,
        definitions: Mapping[Any, Any] | None = None,
        sources: Iterable[Source] | None = None,
        target_error: float | str | Mapping[str, float | str] | None = None,
        target_recall: Rates | None = None,
        target_precision: Rates | None = None,
        target_margin: float | str | None = None,
        group: str | None = None,
        pair: str | None = None,
        tolerance: int | Mapping[str, int] | None = None,
        costs: Mapping[tuple[Any, Any], float] | Readable | None = None,
        risk: float | str | None = None,
        budget: float | None = None,
        folder: PathLike | None = None,
        show: Sequence[str] | None = None,
        learn: str | bool | PathLike | Mapping[str, Any] | ArrayLike | None = None,
        task: str | None = None,
        header: bool | None = None,
        seed: int | None = None,
        currency: str | None = None,
        rounds: int | None = None,
        after: "Job | PathLike | None" = None,
        at_hand: Mapping[str, Readable] | None = None,
        clean: Readable | None = None,
    ) -> None:
        stated = {
            "classes": classes,
            "tags": tags,
            "instructions": instructions,
            "definitions": definitions,
            "target_error": target_error,
            "target_recall": target_recall,
            "target_precision": target_precision,
            "target_margin": target_margin,
            "group": group,
            "pair": pair,
            "tolerance": tolerance,
            "costs": costs,
            "risk": risk,
            "budget": budget,
            "seed": seed,
            "currency": currency,
            "rounds": rounds,
            "learn": anchored(learn),
        }
        path = None if folder is None else folder_path(folder)
        origins = Origins(path, after._job if isinstance(after, Job) else after, sources, at_hand, clean)
        reading = Options(
            task=None if task is None else checks.text("task", task),
            header=None if header is None else checks.flag("header", header),
        )
        listing = read_job_tasks(
            tasks,
            reading,
            known_ids=lambda: recorded_ids(path) or ids_named_in(origins.label_tables),
            may_number=not origins.label_tables,
            vectors=own_vectors(origins.learn(learn), Path()),
        ).listing
        existing = None if clean is None else ExistingLabels.found(clean, listing, Path(), show)
        listing = existing.listing if existing else listing
        keys = origins.keys(stated, existing)
        asked = Questionnaire.checked(keys.classes, keys.tags)
        show = origins.show(listing, keys.group) if show is None else show
        grouping = Grouping.found(listing, keys.group, keys.pair, show)
        display = Display.of(grouping.listing, asked, show)
        connected = origins.connected(keys, asked, display).cleaning(existing, asked).grouped(grouping)
        scope = Scope.checked(listing["task"], asked, tasks_named(connected.at_hand))
        self._job: LoadedJob = LoadedJob.start(path, scope, connected, origins.following(show))

    @classmethod
    def open(cls, folder: PathLike, *, as_last_run: bool = False) -> Self:
        """The job in a folder, with the settings and connectors of its `job.toml`, if it has one.

        With `as_last_run`, only the ledger is read. That is quicker, and lets you `revise` a job whose tasks or classes
        have changed. Open it again to run it.
        """
        job = cls.__new__(cls)
        job._job = LoadedJob.open(folder, as_last_run=as_last_run)
        return job

    def embed(
        self, *, confirm: Callable[[JobStatus], bool] | None = None, notify: Callable[[str], None] | None = None
    ) -> bool:
        """Get the vectors that the next order needs, as `run` does by itself. Returns whether the job can go on.

        `ask` gets only those that are free. `confirm` sees the `vectors_price` of others, and `notify` the progress.
        """
        job, user = self._job, Callbacks(self._job, confirm, notify or (lambda _: None))
        job.apply_changes()
        with job.store.only_run():
            return job.embedder.prepare(user.agrees, user.notify)

    def ask(self) -> pl.DataFrame | None:
        """A row of `task` and `source` for each label that is still wanted, or None when the job is over."""
        return self._job.ask()

    def tell(self, answers: Readable) -> tuple[str, ...]:
        """Record answers: a frame of `task`, `source`, `worker` and `label`, and any of `confidence`, `cost`, `reason`.

        With several questions, a column for each stands for `label`. Tags are a list, or text such as `spam|violence`.
        A null label says that the source looked at the task, and has no label for it. From the experts, that is their
        answer: the task is delivered with none. Answers that the job has already are passed over, and the notices that
        are returned say if any of those had another label. Any part of an order can be told, and a fault changes
        nothing.
        """
        return self._job.store.tell(answer_frame(answers)).notices

    def give_up(self, source: str) -> None:
        """Stop waiting for what `ask` wants of a source. A task that the experts leave so counts as wrong."""
        self._job.check_sources([source])
        self._job.store.close(source)

    def revise(
        self,
        *,
        correct: Readable | None = None,
        withdraw: Readable | None = None,
        book: PathLike | None = None,
        cancel: str | None = None,
        settle: float | None = None,
        unanswered: bool = False,
        changed_tasks: Readable | bool = False,
        reworded: bool = False,
        add_class: object = None,
        guideline: str | None = None,
        ask_again: Readable | None = None,
        ask_class: object = None,
        source: str | Sequence[str] | None = None,
        confirm: Callable[[Sequence[str]], bool] | None = None,
    ) -> tuple[str, ...]:
        """Mend a mistake, or take a change in. It orders nothing, and returns sentences on what it did.

        Args:
            correct: A table of `task` and the right `label`, and `worker` for a pool. `skip` declines a task, and a
                blank changes nothing. This also settles the tasks in `disputes`.
            withdraw: A file that was never its source's answer, or a frame of such answers: `task`, `source` and
                perhaps `worker`. They come off the bill, and their orders are open again.
            book: A file in the inbox, or a source, whose answers nobody ordered. They are used, and count as paid.
            cancel: A source whose open order is no longer wanted.
            settle: What the calls that are `unconfirmed` have really cost, by the provider's bill. That becomes spent,
                and the rest of the money is free again.
            unanswered: Order again what the job gave up waiting for.
            changed_tasks: Ask again the tasks whose content has changed: True for those of `job.toml`, or the tasks.
            reworded: They still mean the same, so their answers are not void, but stay as evidence.
            add_class: A class to add, or a list of them. With several questions, a dict by question.
            guideline: A note on how the guideline has changed.
            ask_again: The tasks that a new class or guideline touches. Without this or `ask_class`, it may touch any.
            ask_class: A class, or a list of them: it touches the tasks that were answered so.
            source: Whose answers are corrected, if not the experts', or whose calls are settled. In asking again,
                further sources to ask.
            confirm: Gets the sentences first. Nothing changes if it returns False.
        """
        options = RevisionOptions(
            correct=correct,
            withdraw=withdraw,
            book=book,
            cancel=cancel,
            settle=settle,
            unanswered=unanswered,
            changed_tasks=changed_tasks,
            reworded=reworded,
            add_class=add_class,
            guideline=guideline,
            ask_again=ask_again,
            ask_class=ask_class,
        )
        return revise(self._job, options, source, confirm)

    def answers(self, *, history: bool = False) -> pl.DataFrame:
        """Every answer that was bought, as last corrected. Their costs add up to what the job has spent.

        The columns are `task`, `source`, `worker`, `label`, `confidence`, `cost`, `round`, `file`, `status` and any
        `reason`. The status is `current`, `declined`, `failed` for a call that was billed and gave no usable reply,
        `superseded` by a new guideline or class, or `outdated` by new content. An amount that was `settled` has a row
        with no task, as do any `vectors` that were bought.

        With `history`, it is all that the job has heard, in order: also each correction, and what was withdrawn or
        never booked. `outcome`, `role` and `validity` then take the place of `status`.
        """
        return (answer_history if checks.flag("history", history) else bought_answers)(self._job.store.ledger)

    def disputes(self) -> pl.DataFrame:
        """The tasks on which the experts differ, with what they `said`. Fill in `label`, and pass it to `revise`."""
        return dispute_sheet(self._job.store.ledger, self._job.display)

    @property
    def blocked(self) -> pl.DataFrame:
        """The `source` and `worker` of those to keep out, in sources that `can_block`."""
        ledger = self._job.store.ledger
        rows = [(name, worker) for name in ledger.names for worker in ledger.blocked(name)]
        return pl.DataFrame(rows, schema={"source": pl.String, "worker": pl.String}, orient="row")

    @property
    def guideline(self) -> str:
        """The instructions and the definitions as one text, for your own code to show to those who label."""
        return self._job.store.ledger.settings.guideline.text

    def quote(self) -> Quote | None:
        """The `cost`, `low` and `high` of the whole job, money spent included. None until the pilot is in."""
        return self._job.quote()

    def status(self) -> JobStatus:
        """Money, open orders and what is proven. Unlike `result`, it fits no model, so it is quick."""
        return status_of(self._job.store)

    def result(self) -> JobResult:
        """The labels and the certificate as they stand, at the end or before."""
        if self._job.file and self._job.file.has_changed():
            self._job.check_content()
        return result_of(self._job)

    def run(
        self,
        *,
        confirm: Callable[[JobStatus], bool] | None = None,
        notify: Callable[[str], None] | None = None,
        give_up: Iterable[str] = (),
        functions: Mapping[str, Labeller] | None = None,
        wait: bool = False,
        poll: float = USUAL_POLL,
    ) -> JobStatus:
        """Buy through the connectors of `job.toml`, or from `functions`, until the job is over or must wait.

        The end writes `labels.csv`, if the job has a folder.

        Args:
            confirm: Asked before any vectors are bought, before the pilot, before the rest, and if the cost will pass
                the quote's top. The run stops if it returns False. Without it, the job spends what it needs, up to its
                budget.
            notify: Gets a sentence about each step.
            give_up: Sources whose open orders will never be answered.
            functions: By source, a function from a dict of one task's columns to its label. It may also return None
                to decline the task, or a dict with `label` and any of `confidence`, `cost`, `worker` and `reason`.
                If it cannot answer now, it must raise: from the experts, a decline means that the task has no label.
            wait: Keep looking for answers, every `poll` seconds, until the job is over or `confirm` refuses. A source
                that is paused, or gives no reply, is tried less often, down to once an hour. A faulty file in the
                inbox holds up new orders until it is mended. Any other fault ends the wait.
        """
        job, functions = self._job, {} if functions is None else functions
        if not isinstance(functions, Mapping) or not all(map(callable, functions.values())):
            raise InputError("functions must be a dict from a source's name to a function.")
        if not job.connectors and not functions:
            raise InputError(
                f"This job's sources have no connectors, which {JOB_FILE} sets up. Use ask and tell, or functions."
            )
        notify = notify or (lambda _: None)
        poller = Poller(job.store, checks.amount("poll", poll, zero=False), notify)
        user = Callbacks(job, confirm, poller.notify if checks.flag("wait", wait) else notify)
        run = Run(job, user, functions, [give_up] if isinstance(give_up, str) else list(give_up))
        if wait:
            poller.keep(run.look)
        else:
            run.look()
        return user.result or self.status()

    def __repr__(self) -> str:
        return repr(self.status())

    def _repr_html_(self) -> str:
        return self.status()._repr_html_()
