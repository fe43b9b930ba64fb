"""The table of methods, and the ways to run one on integer arrays."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import TypeAlias, cast

import numpy as np

from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN, Flags, Floats, Ids, Votes
from crowdcost.core.progress import Progress
from crowdcost.models.aggregation.auto.model import Auto
from crowdcost.models.aggregation.balancing import balanced_on
from crowdcost.models.aggregation.calibration import LEAST_GOLD, Calibration, discounted, fit_calibration
from crowdcost.models.aggregation.correction import (
    CorrectedModel,
    Correction,
    Whole,
    can_correct,
    known_tasks,
    panel_of,
)
from crowdcost.models.aggregation.custom import Aggregator, decide_custom
from crowdcost.models.aggregation.dawid_skene import DawidSkene
from crowdcost.models.aggregation.decisions import Decisions, decide, keys_of, lottery
from crowdcost.models.aggregation.em import Model, Total, fit, sum_in_memory, total_in_memory, usual_accuracy
from crowdcost.models.aggregation.glad import Glad
from crowdcost.models.aggregation.holding_out import decide_by_folds, forgetting, without_answers
from crowdcost.models.aggregation.mace import Mace
from crowdcost.models.aggregation.majority import Majority
from crowdcost.models.aggregation.one_coin import OneCoin, Weighted
from crowdcost.models.posterior.scales import Scales, sampled_share
from crowdcost.specification.loss import ZERO_ONE, Loss
from crowdcost.specification.pair_table import MOST_PLAIN_CLASSES
from crowdcost.specification.targets import NO_TARGETS, Targets

Method: TypeAlias = str | Aggregator
Learnt: TypeAlias = Model | CorrectedModel


_MODELS: dict[str, type[Model]] = {
    "auto": Auto,
    "majority": Majority,
    "weighted": Weighted,
    "one-coin": OneCoin,
    "dawid-skene": DawidSkene,
    "mace": Mace,
    "glad": Glad,
}
METHODS = tuple(_MODELS)

# A fit holds its statistics and parameters a few times over, so this many numbers come to about 1.5 GB.
_MOST_CELLS = 30_000_000
# How many gold tasks it takes to halve the weight of the first guess at a worker.
_OPENING_LABELS = 4.0
MOST_LABELS_TO_REFIT = 200_000
_FOLDS = 10
_MOST_CELLS_IN_FOLDS = 10_000_000  # A model is kept for each fold, which comes to about 1 GB.


@dataclass(frozen=True, eq=False)
class MethodRun:
    """A run of a method. `model` is `None` for a user's own, and `calibration` if confidence is the method's own."""

    decisions: Decisions
    model: Learnt | None
    calibration: Calibration | None
    loss: Loss = ZERO_ONE

    def reported(self, votes: Votes) -> Decisions:
        """The decisions as the user sees them, in the same order of confidence."""
        if not is_discounted(self.model, self.calibration, self.loss):
            return self.decisions
        own = self.decisions.confidence
        return replace(
            self.decisions, confidence=np.where(votes.pinned == UNKNOWN, discounted(own, 1 / votes.classes), own)
        )


def is_discounted(model: Learnt | None, calibration: Calibration | None, loss: Loss) -> bool:
    """Under a loss matrix, confidence must stay the probability by which the label was chosen."""
    return isinstance(model, Auto) and calibration is None and loss.is_zero_one


def check_method(method: object) -> Method:
    """A user's `method` argument, or an `InputError`."""
    if isinstance(method, type) and hasattr(method, "fit_predict"):
        raise InputError(f"method must be an object, not a class: pass {method.__name__}().")
    if callable(getattr(method, "fit_predict", None)):
        return cast(Aggregator, method)
    return checks.choice("method", method, METHODS)


def method_name(method: Method) -> str:
    return method if isinstance(method, str) else type(method).__name__


def start(method: str, votes: Votes) -> Model:
    """The model before its first pass. Of `votes` it reads only the gold tasks and the numbers of workers and classes.

    It has one worker more than `votes`, with no labels: code `votes.workers` stands for anyone not seen in the fit.
    """
    workers, classes = votes.workers + 1, votes.classes
    model = _MODELS[method] if classes > 1 else Majority
    if model is Majority:
        return Majority.start(np.empty(workers), classes)
    if model.cells(workers, classes) > max(_MOST_CELLS, OneCoin.cells(workers, classes)):
        if model is not Auto:
            raise InputError(
                f"{method} cannot fit {classes:,} classes for {votes.workers:,} workers in memory: it would keep "
                f"{model.cells(workers, classes):,} numbers, and the limit is {_MOST_CELLS:,}. Use auto, which can."
            )
        model = OneCoin
    return model.start(_opening_accuracy(votes), classes)


def fitted(votes: Votes, method: str, progress: Progress | None = None, loss: Loss = ZERO_ONE) -> Model:
    model = start(method, votes).prepared(sum_in_memory(votes))
    return graded(fit(model, total_in_memory(votes), progress), loss)


def cross_fitted(votes: Votes) -> list[Model]:
    """For each fold of the tasks, `auto` without it. The labels may have been bought by what earlier ones showed."""
    is_too_large = (
        Auto.cells(votes.workers + 1, votes.classes) > _MOST_CELLS_IN_FOLDS and votes.classes > MOST_PLAIN_CLASSES
    )
    model = start("one-coin" if is_too_large else "auto", votes).prepared(sum_in_memory(votes))
    model = fit(replace(model, is_adaptive=True) if isinstance(model, Auto) else model, total_in_memory(votes))
    parts = [model.statistics(votes.take_tasks(np.arange(fold, votes.tasks, _FOLDS))) for fold in range(_FOLDS)]
    total = reduce(np.add, parts)
    # Each part is let go as its model is made, or both would be held for all folds at once.
    return [model.updated(np.maximum(total - parts.pop(0), 0)) for _ in range(_FOLDS)]


def graded(model: Model, loss: Loss) -> Model:
    """Told the order of the classes, if the loss has one."""
    return model if loss.grades is None else replace(model, grades=loss.grades)


def learnt(votes: Votes, method: str, loss: Loss = ZERO_ONE, *, by_class: bool = False) -> Learnt:
    """What `combine` decides by: the fit, and what the known answers add to it.

    A loss matrix rests on the probability of every class, so for one, gold corrects any method `by_class`.
    """
    model, total = fitted(votes, method, loss=loss), total_in_memory(votes)
    correction = _correction(model, total, votes, method, lambda: _whole(votes, None), refit=True, by_class=by_class)
    return correction.model if correction else model


def loss_for(targets: Targets, votes: Votes, method: Method, expert_share: float = 0.0) -> Loss:
    """Recall and precision are balanced on the job's own labels, as it will be once the experts have their share."""
    if not targets.by_class:
        return targets.loss()
    # Without the experts' answers, so that their list stays the same while they work through it.
    before = replace(votes, expert=np.full_like(votes.expert, UNKNOWN)) if expert_share else votes
    return balanced_on(targets, learnt(before, str(method), targets.loss(), by_class=True), before, expert_share)


def finished(
    model: Model,
    total: Total,
    votes: Votes,
    method: str,
    seed: int,
    whole: Callable[[], Whole],
    *,
    refit: bool,
    by_class: bool = False,
) -> tuple[Learnt, Calibration | None]:
    """A fitted model with what the known answers add to it, and its calibration. `total` is called at most once.

    Of `votes` it reads only the tasks with a known class, unless it may `refit`: then `votes` must be the whole job.
    """
    if correction := _correction(model, total, votes, method, whole, refit=refit, by_class=by_class):
        return correction.model, _record_on_gold(correction.unaided(seed), votes)
    usable = (votes.gold != UNKNOWN) & (votes.overlap > 0)
    if by_class or np.count_nonzero(usable) < LEAST_GOLD:
        return model, None
    unaided = _decide_unaided(model, total, votes, usable, seed, method if refit else None)
    return model, fit_calibration(unaided.confidence, unaided.label == votes.gold[usable], votes.classes)


def scales_of(votes: Votes) -> Scales | None:
    return None if votes.confidence is None else Scales.of(votes.confidence, votes.worker)


def run(
    votes: Votes,
    method: Method,
    *,
    seed: int,
    ids: Ids | None = None,
    progress: Progress | None = None,
    targets: Targets = NO_TARGETS,
) -> MethodRun:
    """Fit, calibrate and decide. Ties are broken by `ids`, or else by the codes. A loss matrix needs a named method."""
    if not isinstance(method, str):
        return _run_custom(votes, method, True, ids)
    model = fitted(votes, method, progress, targets.loss())
    total, whole = total_in_memory(votes), partial(_whole, votes, ids)
    found, calibration = finished(model, total, votes, method, seed, whole, refit=True, by_class=not targets.is_plain)
    return apply(found, calibration, votes, seed, ids, balanced_on(targets, found, votes))


def apply(
    model: Learnt,
    calibration: Calibration | None,
    votes: Votes,
    seed: int,
    ids: Ids | None,
    loss: Loss = ZERO_ONE,
) -> MethodRun:
    """Decide any tasks with a fitted model."""
    decisions = decide(model, votes, seed, (keys_of(ids.tasks), keys_of(ids.classes)) if ids else None, loss)
    return MethodRun(_calibrated(decisions, calibration, votes), model, calibration, loss)


def combine(
    votes: Votes, method: Method, *, seed: int = 0, calibrate: bool = False, loss: Loss = ZERO_ONE
) -> Decisions:
    """The labels and the order of confidence that `crowdcost.aggregate` gives, apart from which class wins a tie.

    With `calibrate`, which takes up to six times as long, gold makes the confidence itself the same too.
    Under a loss matrix it always is.
    """
    if not isinstance(method, str):
        return _run_custom(votes, method, calibrate, None).decisions
    if calibrate and loss.is_zero_one:
        return run(votes, method, seed=seed).decisions
    return decide(learnt(votes, method, loss, by_class=not loss.is_zero_one), votes, seed, loss=loss)


def held_out(
    votes: Votes, method: Method, *, seed: int = 0, calibrate: bool = False, loss: Loss = ZERO_ONE
) -> Decisions:
    """As `combine`, but each gold or expert task is decided by a fit that did not know its answer."""
    untold = without_answers(votes)
    if not isinstance(method, str):
        curve = _run_custom(votes, method, True, None).calibration if calibrate else None
        return _calibrated(combine(untold, method), curve, untold)
    model, total, whole = fitted(votes, method, loss=loss), total_in_memory(votes), partial(_whole, votes, None)
    if correction := _correction(model, total, votes, method, whole, refit=True, by_class=not loss.is_zero_one):
        decisions = decide(correction.model, untold, seed, loss=loss)
        return decisions.overwrite(known_tasks(votes), correction.unaided(seed, loss))
    curve = (
        finished(model, total, votes, method, seed, whole, refit=True)[1] if calibrate and loss.is_zero_one else None
    )
    decisions = decide(model, votes, seed, loss=loss)
    for known in (votes.gold != UNKNOWN, votes.pinned != votes.gold):
        if known.any():
            decisions.overwrite(known, _decide_unaided(model, total, votes, known, seed, method, loss))
    return _calibrated(decisions, curve, untold)


def _correction(
    model: Model, total: Total, votes: Votes, method: str, whole: Callable[[], Whole], *, refit: bool, by_class: bool
) -> Correction | None:
    if method != "auto":  # Only auto reads the workers' own confidence.
        votes = replace(votes, confidence=None)
    if (method != "auto" and not by_class) or not can_correct(model, votes, by_class):
        return None
    # A panel's records rest on so many labels each that subtracting a fold does as well as fitting afresh.
    known, again = known_tasks(votes), method if refit and not panel_of(model) else None
    return Correction(model, votes.keep_tasks(known), whole(), _fitter_without(model, total, votes, known, again))


def _whole(votes: Votes, ids: Ids | None) -> Whole:
    overlap, scores = len(votes.label) / votes.tasks, votes.confidence
    if scores is not None and (share := sampled_share(int(np.count_nonzero(~np.isnan(scores))))) < 1:
        votes = votes.keep_tasks(lottery(keys_of(ids.tasks) if ids else np.arange(votes.tasks, dtype=np.uint64), share))
    return Whole(overlap, scales_of(votes))


def _record_on_gold(unaided: Decisions, votes: Votes) -> Calibration:
    """`unaided` has the known tasks."""
    gold = votes.gold[known_tasks(votes)]
    return Calibration(1 / votes.classes, None, int(np.sum(gold != UNKNOWN)), int(np.sum(unaided.label == gold)))


def _decide_unaided(
    model: Model, total: Total, votes: Votes, known: Flags, seed: int, refit: str | None, loss: Loss = ZERO_ONE
) -> Decisions:
    """Decisions for the `known` tasks only."""
    return decide_by_folds(votes.keep_tasks(known), seed, _fitter_without(model, total, votes, known, refit), loss)


def _fitter_without(
    model: Model, total: Total, votes: Votes, known: Flags, refit: str | None
) -> Callable[[Flags], Model]:
    """Gives the model without the answers of some `known` tasks. A small job is fitted afresh, if the method is given.

    Subtracting a fold is far quicker, but its answers linger in what is believed of other tasks. That flatters the
    method by a point or two when gold is a large part of the job.
    """
    if refit is None or len(votes.label) + model.cells(votes.workers, votes.classes) > MOST_LABELS_TO_REFIT:
        statistics, tasks = total(model), votes.keep_tasks(known)
        return lambda fold: forgetting(model, statistics, tasks.keep_tasks(fold))

    def fit_without(fold: Flags) -> Model:
        hidden = known.copy()
        hidden[known] = fold
        return replace(fitted(without_answers(votes, hidden), refit), grades=model.grades)

    return fit_without


def _run_custom(votes: Votes, method: Aggregator, calibrate: bool, ids: Ids | None) -> MethodRun:
    own = decide_custom(method, fitted(without_answers(votes), "majority"), votes, ids)
    gold, pinned = (votes.gold != UNKNOWN) & (own.label != UNKNOWN), votes.pinned
    curve = fit_calibration(own.confidence[gold], (own.label == votes.gold)[gold], votes.classes) if calibrate else None
    is_open = pinned == UNKNOWN
    decisions = Decisions(np.where(is_open, own.label, pinned), np.where(is_open, own.confidence, 1.0), own.tied)
    return MethodRun(_calibrated(decisions, curve, votes), None, curve)


def _calibrated(decisions: Decisions, calibration: Calibration | None, votes: Votes) -> Decisions:
    if calibration is None:
        return decisions
    return replace(decisions, confidence=np.where(votes.pinned == UNKNOWN, calibration(decisions.confidence), 1.0))


def _opening_accuracy(votes: Votes) -> Floats:
    """Gold sets the first guess, so that EM does not settle on a majority that gold shows to be wrong.

    Expert answers do not: on tasks chosen for being hard, good workers can look worse than chance.
    """
    right: Floats = np.full(votes.workers + 1, _OPENING_LABELS * usual_accuracy(votes.classes))
    checked = np.full(votes.workers + 1, _OPENING_LABELS)
    if votes.gold.max(initial=UNKNOWN) != UNKNOWN:
        truth = np.repeat(votes.gold, votes.overlap)
        right += np.bincount(votes.worker[truth == votes.label], minlength=len(right))
        checked += np.bincount(votes.worker[truth != UNKNOWN], minlength=len(right))
    right /= checked
    return right
