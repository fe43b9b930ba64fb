"""The EM loop of `crowdcost.aggregate`, with each pass a Spark job.

No fit starts from a sample of the tasks: that saves about as many stages as it costs, and can end at other labels.
"""

import math
import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from crowdcost.api.targets import Costs, refuse_lone_error, targets_for
from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN, Ids
from crowdcost.core.progress import Progress
from crowdcost.formats.cleaning.matching import stated_order
from crowdcost.formats.options import Options, checked_classes, missing_words
from crowdcost.formats.tables.opening import Readable
from crowdcost.models.aggregation import methods
from crowdcost.models.aggregation.balancing import balanced_on, tasks_to_balance
from crowdcost.models.aggregation.calibration import LEAST_GOLD, Calibration
from crowdcost.models.aggregation.correction import Whole, panel_of
from crowdcost.models.aggregation.em import Model, Total, fit, total_in_memory
from crowdcost.models.aggregation.notes import notes_on
from crowdcost.models.posterior.scales import sampled_share
from crowdcost.report.text.targets import loss_notes
from crowdcost.spark._blocks import Block, Renumbering, no_tasks
from crowdcost.spark._cluster import OTHER_VERSION, Cluster, cores
from crowdcost.spark._findings import ReadSummary
from crowdcost.spark._frames import open_frames
from crowdcost.spark._labelling import Labeller
from crowdcost.spark._reading import Reader
from crowdcost.spark._result import Aggregation, aggregation
from crowdcost.spark._survey import survey_classes, survey_dates, survey_scores, survey_workers
from crowdcost.specification.targets import Rates, Targets

_ROWS_PER_PARTITION = 1_000_000
# Smaller partitions cost more to schedule than they save, and larger ones do not fit in a cell of Spark's.
_LEAST_ROWS_PER_PARTITION, _MOST_ROWS_PER_PARTITION = 100_000, 20_000_000
_MOST_PARTITIONS = 1_000_000
MOST_GOLD_LABELS = 5_000_000
_NOT_INSTALLED = ("No module named 'crowdcost", OTHER_VERSION)


def aggregate(
    frame: DataFrame,
    *,
    gold: Readable | None = None,
    expert: Readable | None = None,
    method: str = "auto",
    costs: Costs | None = None,
    tolerance: int | None = None,
    target_recall: Rates | None = None,
    target_precision: Rates | None = None,
    target_error: float | str | None = None,
    seed: int = 0,
    task: str | None = None,
    worker: str | None = None,
    label: str | None = None,
    time: str | None = None,
    questions: None = None,
    tags: bool = False,
    classes: Iterable[object] | None = None,
    exact_labels: bool = False,
    missing: str | Iterable[object] = (),
    partitions: int | None = None,
    progress: Progress | None = None,
) -> Aggregation:
    """What `crowdcost.aggregate(crowdcost.read(...))` gives, for a Spark frame, whose labels stay on the executors.

    Args:
        frame: A row per label, with a task, a worker and a label. It is read more than once.
        gold: True labels of a random sample of the tasks: a Spark frame of task and label, the name of a column of
            `frame`, or a file or local frame as in `crowdcost.read`.
        expert: Answers for tasks that were chosen, for instance for being hard. Given like `gold`.
        method: Any built-in method of `crowdcost.aggregate`.
        costs: What mistakes cost, as in `crowdcost.aggregate`: a mapping, a file or a local frame.
        tolerance: As in `crowdcost.aggregate`, and so are `target_recall`, `target_precision` and `target_error`.
        seed: Breaks ties.
        partitions: How many parts to split the tasks into. Default: about one per million rows.
        progress: Called with the share done, from 0 to 1.

    The other arguments are those of `crowdcost.read`, but `questions` and `tags` are refused.
    """
    if questions is not None or tags:
        raise InputError(
            "On Spark, aggregate does not take questions or tags. Call it once for each question with label=..., and "
            "give each tag a column of its own, for instance with array_contains."
        )
    method, seed = checks.choice("method", method, methods.METHODS), checks.count("seed", seed, least=0)
    stated = Targets.checked(
        target_error=target_error,
        target_recall=target_recall,
        target_precision=target_precision,
        tolerance=tolerance,
        costs=costs,
    )
    refuse_lone_error(stated)
    if partitions is not None:
        partitions = checks.count("partitions", partitions, most=_MOST_PARTITIONS)
    report = progress or (lambda share: None)
    words = missing_words(missing)
    options = Options(task=task, worker=worker, label=label, time=time, exact_labels=bool(exact_labels), missing=words)
    options = replace(options, classes=checked_classes(classes, options))
    frames = open_frames(frame, {"gold": gold, "expert": expert}, options)
    frames, surveyed = survey_classes(frames)
    partitions = _partitions(partitions, surveyed.rows, frame.sparkSession)
    reader = Reader(
        survey_workers(frames), surveyed, survey_dates(frames), survey_scores(frames), frames.clock or "", bool(time)
    )
    report(0.1)

    cluster = Cluster.load(frames.stacked(), reader, partitions)
    with _released_on_failure(cluster):
        found = replace(cluster.findings(len(reader.workers)), keeps_classes=bool(options.classes), clock=reader.clock)
        found.raise_faults(surveyed.names, options.exact_labels)
        report(0.5)
        has_confidence = found.has_confidence(reader.workers)
        cluster = replace(cluster, renumbering=Renumbering(found.workers, found.classes, has_confidence))
        names = surveyed.names.filter(found.classes)
        ids = Ids(
            reader.workers.clear(), reader.workers.filter(found.workers), names, order=stated_order(names, options)
        )
        targets = targets_for(stated, ids)
        loss = targets.loss()
        model = methods.graded(_fit(cluster, found, method, lambda share: report(0.5 + 0.4 * share)), loss)
        learnt, calibration = _finish(cluster, found, model, method, seed, has_confidence, not targets.is_plain)
        if targets.by_class:
            share = tasks_to_balance(len(names)) / found.tasks
            loss = cluster.on_one_executor(lambda block: block.sample(share), partial(balanced_on, targets, learnt))
        result = aggregation(
            cluster,
            Labeller(learnt, calibration, seed, ids.classes, targets, loss),
            ids.workers,
            frames.labels,
            settings={"method": method, "seed": seed, "partitions": partitions, **stated.to_dict()},
            notes=(
                *loss_notes(targets, loss),
                *notes_on(learnt, method, ids.workers, has_confidence),
                *_gold_notes(found),
            ),
            notices=(*frames.notices, *surveyed.notices, *found.notices(ids, reader.workers)),
        )
        report(1.0)
    return result


def _fit(cluster: Cluster, found: ReadSummary, method: str, progress: Progress) -> Model:
    # Even with gold, this is done here first, so that a model too large to fit is refused on the driver.
    model = methods.start(method, no_tasks(int(found.workers.sum()), int(found.classes.sum())))
    if found.gold_labels:
        model = cluster.on_one_executor(_known(found, experts=False), lambda votes: methods.start(method, votes))
    return fit(model.prepared(cluster.total), _total(cluster, found, model), progress)


def _finish(
    cluster: Cluster, found: ReadSummary, model: Model, method: str, seed: int, has_confidence: bool, by_class: bool
) -> tuple[methods.Learnt, Calibration | None]:
    if found.gold_labels < LEAST_GOLD:
        return model, None
    share, uses_confidence = sampled_share(found.scored), has_confidence and method == "auto"
    whole = Whole(
        found.labels / found.tasks,
        cluster.on_one_executor(lambda block: block.scored().sample(share), methods.scales_of)
        if uses_confidence
        else None,
    )
    if found.labels + model.cells(int(found.workers.sum()), model.classes) <= methods.MOST_LABELS_TO_REFIT:
        return cluster.on_one_executor(
            lambda block: block,
            lambda votes: methods.finished(
                model, total_in_memory(votes), votes, method, seed, lambda: whole, refit=True, by_class=by_class
            ),
        )
    statistics = _total(cluster, found, model)(model)
    return cluster.on_one_executor(
        _known(found, experts=by_class or uses_confidence or panel_of(model) is not None),
        lambda votes: methods.finished(
            model, lambda _: statistics, votes, method, seed, lambda: whole, refit=False, by_class=by_class
        ),
    )


def _total(cluster: Cluster, found: ReadSummary, like: Model) -> Total:
    size = max(len(pickle.dumps(like)), 8 * like.cells(int(found.workers.sum()), like.classes))
    return lambda model: cluster.total(model.statistics, size)


def _known(found: ReadSummary, *, experts: bool) -> Callable[[Block], Block]:
    """Picks a block's gold tasks, and perhaps those that experts answered: as many of each as one executor can hold."""
    gold_share = MOST_GOLD_LABELS / max(1, found.gold_labels)
    expert_share = MOST_GOLD_LABELS / max(1, found.known_labels - found.gold_labels)

    def pick(block: Block) -> Block:
        known = block.keep((block.votes.pinned if experts else block.votes.gold) != UNKNOWN)
        return known.sample(np.where(known.votes.gold != UNKNOWN, gold_share, expert_share))

    return pick


def _gold_notes(found: ReadSummary) -> Iterator[str]:
    if found.gold_labels > MOST_GOLD_LABELS:
        yield (
            f"The gold tasks have {found.gold_labels:,} labels. All count in the fit, but its first guess and the "
            f"calibration rest on a sample of about {MOST_GOLD_LABELS:,}."
        )


def _partitions(given: int | None, rows: int, session: SparkSession) -> int:
    if given is None:
        spread = min(cores(session), math.ceil(rows / _LEAST_ROWS_PER_PARTITION))
        return max(spread, math.ceil(rows / _ROWS_PER_PARTITION))
    if given < (least := math.ceil(rows / _MOST_ROWS_PER_PARTITION)):
        raise InputError(f"partitions must be {least:,} or more for {rows:,} rows, as each is read whole into memory.")
    return given


@contextmanager
def _released_on_failure(cluster: Cluster) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        cluster.release()
        if isinstance(error, PySparkException) and any(sign in str(error) for sign in _NOT_INSTALLED):
            raise InputError(
                "The executors lack this version of crowdcost. Install crowdcost[spark] on each, in the same version "
                "as on the driver, and set PYSPARK_PYTHON to that Python."
            ) from error
        raise
