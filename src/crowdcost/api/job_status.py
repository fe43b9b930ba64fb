"""What a job says of itself: its status, its result, and its remarks as it runs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from crowdcost.api.result import Result
from crowdcost.formats.output.writing import PathLike
from crowdcost.jobs.loaded_job import LoadedJob
from crowdcost.jobs.results.progress import Progress, progress
from crowdcost.jobs.store import JobStore
from crowdcost.report.text.job import job_view, round_sentence, warnings
from crowdcost.report.view import View


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class JobStatus(Progress, Result):
    """Where a job stands.

    Attributes:
        job: Its id, which its sheets and its certificate carry.
        state: `new`; `waiting` for answers; `ready` to order more; `done`; or `stopped` short of its target.
        size: The number of tasks.
        unlabelled: The number of tasks with no label: no source has given one, or the experts declined them.
        rounds: The number of orders so far.
        spent: What all answers so far, and any vectors, have cost.
        unconfirmed: The most that calls whose replies never came may have cost besides. The budget counts it.
        pilot_price: What the pilot costs, once `run` has worked it out and until it is ordered.
        pilot_is_cut: Whether the budget has made the step of the pilot that is on offer, or under way, smaller.
        vectors_price: While `run` waits for consent to buy vectors: their `model`, `texts`, `cost` and the `most`.
        quote: The latest `cost`, `low` and `high` of reaching the target, money spent included.
        effort: How many tasks the experts have `answered` and left `unanswered`, and how many `more` answers the job
            expects of them, from `low` to `high`.
        experts_alone: What all tasks would cost from the expert source.
        approved: The total up to which `run` may spend without asking again.
        sources: A row per `source`, with its `labels`, money `spent`, `open` labels and `blocked` workers.
        steps: What you must do for the open orders.
        notices: What else needs you: faulty rows, answers that nobody ordered, experts who differ.
        drift: Each `source` whose labels have become worse, since which `round`, and the `workers` at fault. It was
            measured `against` the `expert`, the task's earlier `labels` or the `learner`.
        learner: How many `labels` came from the tasks' content alone, and the forecast `error` and `error_without` it.
        agreement: How often each `source` `agreed` with the experts on the pilot's random `tasks`, from `low` to
            `high`; its `price`; and whether it `is_worse` than another, or `is_earlier`, from before a new guideline.
        confusions: How many `times` a `source` has `given` one class in the pilot, where the `answer` was another.
        mismatches: Each `source` that `agreed` with the experts in a pilot hardly more than `by_chance`.
        disputed: The number of tasks on which the experts differ.
        revisions: Each one's `kind`, its `size` in answers or tasks, its `sources`, and the time that it was made `at`.
        after: If it follows a `job`: the earlier `tasks` that it learns from, the `same_tasks` whose answers it reuses,
            and by source, why answers were `set_aside` as mere evidence.
        cleaning: If it cleans: how many existing `labels` there are, how many the experts have `seen` and `changed`,
            and how many tasks were `blank`.
        certified: Whether every target is proven.
        targets: Each one's `measure` and class `label`, the value `wanted`, the one `proven`, and whether it is `met`.
        bounds: What is proven so far: the `error` or mean `cost`, and by class the `recall` and `precision`. It is
            empty with no expert source, and by question if there are several.
        certificate: The figures of that proof.
        rates: By `group` and class `label`, the share of the tasks that the experts would give it: its `rate`, `low`
            and `high`. It is a measurement, and no certificate. Like the next three, it is None with no expert source.
        grades: For ratings, each `group`'s `mean` grade, `low` and `high`.
        differences: For each `group`, `other` and `label`: the `difference`, `low`, `high`, any `leader`, and the
            number of `items` that pair them. A mean grade's has no label. All these intervals hold together.
            A blank group has no name, so if you have one, read who leads from `low` and `high`.
        basis: What the rates rest on: the experts' `answers`, and the `margin` that those have brought.
        updated: When the ledger last grew.
    """

    def report(self, path: PathLike) -> None:
        """Write one web page that works offline: the result, its proof and its cost. `path` ends in `.html`."""
        from crowdcost.report.pages.job import job_page
        from crowdcost.report.pages.page import check_page, write_page

        check_page(path)
        write_page(path, job_page(self, self.settings))

    def _view(self) -> View:
        return job_view(self, self.settings)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class JobResult(JobStatus):
    """A job's status, and its `tasks`.

    Those have each `task`, its `label` so far, a forecast `confidence`, the `source`, and the task's own columns.

    A job that cleans labels has `changes`: each `task` whose label differs, `before` and `after`, and `by` whom.
    """

    tasks: pl.DataFrame
    changes: pl.DataFrame | None


def status_of(store: JobStore) -> JobStatus:
    ledger = store.ledger
    settings: Mapping[str, Any] = {
        **ledger.settings.to_dict(),
        "classes": ledger.scope.asked.stated(),
        "tags": ledger.scope.asked.are_tags,
        "folder": store.folder and str(store.folder),
    }
    return JobStatus(**vars(progress(store)), settings=settings)


def result_of(job: LoadedJob) -> JobResult:
    tasks = job.display.tasks if job.display else None
    final = job.final_labels()
    return JobResult(**vars(status_of(job.store)), tasks=final.table(tasks), changes=final.changes())


class Callbacks:
    """A run's `User`, made of the functions that `Job.run` was given. Each warning comes once, when there is cause."""

    def __init__(
        self, job: LoadedJob, confirm: Callable[[JobStatus], bool] | None, notify: Callable[[str], None]
    ) -> None:
        self._job, self._confirm, self._notify = job, confirm, notify
        self._warned = set(warnings(status_of(job.store)))
        self.result: JobResult | None = None

    def agrees(self) -> bool:
        if self._confirm is None:
            return True
        status = status_of(self._job.store)
        self._warned |= set(warnings(status))
        return bool(self._confirm(status))

    def notify(self, notice: str) -> None:
        self._notify(notice)

    def on_order(self, labels: dict[str, int]) -> None:
        status = status_of(self._job.store)
        for topic, warning in warnings(status).items():
            if topic not in self._warned:
                self._warned.add(topic)
                self.notify(warning)
        self.notify(round_sentence(status, status.settings, labels))

    def on_end(self) -> None:
        self.result = result_of(self._job)
