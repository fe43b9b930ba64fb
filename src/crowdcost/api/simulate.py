"""Give me a crowd to try things on."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from crowdcost.api.pilot import MOST_CLASSES, class_names, pilot_votes
from crowdcost.api.result import Result, require_labels
from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.labels import Ids, Labels
from crowdcost.core.phrases import counted, percent
from crowdcost.core.streams import Stream
from crowdcost.models.crowd.described import describe_crowd
from crowdcost.models.crowd.drawing import draw_tasks
from crowdcost.models.crowd.pool import Pool
from crowdcost.models.crowd.stock import draw_stock
from crowdcost.planning.forecasting.scenario import fit_scenario
from crowdcost.planning.terms import MOST_OVERLAP
from crowdcost.report.view import View

_MOST_LABELS, _MOST_WORKERS = 20_000_000, 1_000_000
# The crowd that is drawn where the user describes none.
_ACCURACY, _SPREAD, _HARD, _WORKERS = 0.75, 0.1, 0.2, 30


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Simulation(Result):
    """Simulated `labels` (task, worker, label), the `truth` of every task (task, label), and the labels' `accuracy`."""

    labels: pl.DataFrame
    truth: pl.DataFrame
    accuracy: float

    def _view(self) -> View:
        return View(
            [
                f"Simulated {counted(len(self.labels), 'label')} on {counted(len(self.truth), 'task')} from "
                f"{counted(self.labels['worker'].n_unique(), 'worker')}; {percent(self.accuracy)} of them are true."
            ]
        )


def simulate(
    labels: Labels | None = None,
    *,
    tasks: int = 200,
    overlap: int = 5,
    workers: int | None = None,
    classes: int | None = None,
    accuracy: float | None = None,
    spread: float | None = None,
    hard: float | None = None,
    seed: int = 0,
) -> Simulation:
    """Draw new tasks and labels from the crowd of a pilot, or from a described one.

    `hard=0` and `spread=0` give the independent, equal workers of the textbook. At most 20 million labels are drawn.

    Args:
        labels: A pilot to imitate. Without it, `accuracy`, `spread` and `hard` describe the crowd.
        tasks: How many tasks to draw.
        overlap: Labels per task.
        workers: How many workers share the job. Default: as busy as in the pilot, or else 30.
        classes: The number of classes. Default: the pilot's, or else 2.
        accuracy: The share of labels that are true. Default 0.75.
        spread: The standard deviation of the workers' accuracies. Default 0.1.
        hard: The share of tasks on which workers err together. Default 0.2, or less if `accuracy` needs it.
        seed: The same arguments and seed give the same result.
    """
    tasks, overlap = checks.count("tasks", tasks), checks.count("overlap", overlap, most=MOST_OVERLAP)
    if tasks * overlap > _MOST_LABELS:
        raise InputError(f"At most {_MOST_LABELS:,} labels can be simulated, not {tasks * overlap:,}.")
    if workers is not None:
        workers = checks.count(f"For an overlap of {overlap}, workers", workers, least=overlap, most=_MOST_WORKERS)
    seed = checks.count("seed", seed, least=0)
    rng = Stream.SIMULATE.rng(seed)
    if labels is None:
        accuracy = checks.rate("accuracy", _ACCURACY if accuracy is None else accuracy)
        spread = checks.rate("spread", _SPREAD if spread is None else spread)
        hard = checks.rate("hard", min(_HARD, 1 - accuracy, accuracy) if hard is None else hard)
        classes = checks.count("classes", 2 if classes is None else classes, least=2, most=MOST_CLASSES)
        workers = workers or max(_WORKERS, overlap)
        crowd = describe_crowd(accuracy=accuracy, classes=classes, workers=workers, spread=spread, hard=hard, rng=rng)
        pool, names = Pool(crowd.share, crowd.volume, workers), _numbered("class", classes)
    else:
        if (accuracy, spread, hard) != (None, None, None):
            raise InputError("Give a pilot or a description (accuracy, spread, hard), not both.")
        votes = pilot_votes(require_labels(labels), classes)
        scenario = fit_scenario(votes, pool_size=workers, labels_per_worker=None, seed=seed)
        crowd, pool, names = scenario.crowd, scenario.pool, labels._ids.classes
        pool = replace(pool, size=pool.size and max(pool.size, overlap))
        if votes.classes > len(names):
            names = pl.Series(class_names(labels, votes.classes))
    stock = draw_stock(draw_tasks(crowd, 0, tasks, rng), pool, overlap, rng)
    votes, task_names = stock.votes(), _numbered("task", tasks)
    return Simulation(
        labels=Labels(votes, Ids(task_names, _numbered("worker", votes.workers), names)).table,
        truth=pl.DataFrame({"task": task_names, "label": names.gather(stock.tasks.truth)}),
        accuracy=float(np.mean(stock.label == stock.tasks.truth[:, None])),
        settings={
            "tasks": tasks,
            "overlap": overlap,
            "workers": workers,
            "classes": crowd.classes,
            "accuracy": accuracy,
            "spread": spread,
            "hard": hard,
            "seed": seed,
        },
    )


def _numbered(noun: str, count: int) -> pl.Series:
    return f"{noun}-" + pl.int_range(1, count + 1, eager=True).cast(pl.String).str.zfill(len(str(count)))
