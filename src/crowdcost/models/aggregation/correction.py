"""The posterior of finished labels: a method, corrected by what gold shows of judges and of anyone's confidence."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from crowdcost.core.labels import UNKNOWN, Flags, Floats, Offsets, Votes
from crowdcost.core.streams import Stream
from crowdcost.models.aggregation.auto.model import Auto
from crowdcost.models.aggregation.copies.panel import Panel
from crowdcost.models.aggregation.decisions import Decisions
from crowdcost.models.aggregation.em import Model
from crowdcost.models.aggregation.holding_out import decide_by_folds, folds
from crowdcost.models.posterior.examples import examples_of
from crowdcost.models.posterior.posterior import Posterior
from crowdcost.models.posterior.scales import Scales
from crowdcost.specification.loss import ZERO_ONE, Loss

LEAST_GOLD_TO_CORRECT = 20
# Workers with fewer labels than this on known tasks share one weight, and one meaning of their confidence.
_LEAST_FOR_OWN_WEIGHT = 15
# Gold with so many times the job's labels per task must also show what fewer labels are worth.
_MUCH_DEEPER = 1.25
_CLEAR = 2.0  # Standard errors.


@dataclass(frozen=True, eq=False)
class Whole:
    """What the known tasks cannot tell of the whole job."""

    overlap: float
    scales: Scales | None


@dataclass(frozen=True, eq=False)
class CorrectedModel:
    """Has nothing per task, so it labels any batch. `scales` is `None` if confidence is not used."""

    auto: Model
    scales: Scales | None
    posterior: Posterior  # Each worker with enough labels on known tasks is a source. The rest share source 0.
    leaning: Floats  # [source]: 1 if higher confidence is clearly right more often on gold, -1 if less often, or 0.
    gold: int
    expert: int
    trusts_experts: bool

    def probabilities(self, votes: Votes) -> Floats:
        ranked = _ranked(votes, self.scales, self.leaning[self.posterior.source])
        return replace(self.posterior, methods=[self.auto]).probabilities(ranked)


def panel_of(model: Model) -> Panel | None:
    return model.panel if isinstance(model, Auto) else None


def known_tasks(votes: Votes) -> Flags:
    return np.asarray((votes.pinned != UNKNOWN) & (votes.overlap > 0))


def can_correct(model: Model, votes: Votes, by_class: bool) -> bool:
    """Of `votes`, only the gold tasks are read. `by_class` says that every class's probability must be right."""
    wanted = panel_of(model) or (by_class and model.classes > 1)
    if wanted and np.count_nonzero(votes.overlap[votes.gold != UNKNOWN]) >= LEAST_GOLD_TO_CORRECT:
        return True
    return model.classes > 1 and _can_read_confidence(votes)


class Correction:
    """What the `known` tasks teach. `fit_without` gives `auto` without the answers of some of them."""

    def __init__(self, model: Model, known: Votes, whole: Whole, fit_without: Callable[[Flags], Model]) -> None:
        is_gold = known.gold != UNKNOWN
        has_own = np.bincount(known.worker, minlength=known.workers + 1) >= _LEAST_FOR_OWN_WEIGHT
        source = has_own.cumsum() * has_own
        scales = whole.scales if _can_read_confidence(known) else None
        leaning = _leaning(_ranked(known.keep_tasks(is_gold), scales, np.zeros(len(source))), source)
        ranked = _ranked(replace(known, expert=known.pinned), scales, leaning[source])

        self._known, self._models = known, [fit_without(fold) for fold in folds(known.tasks)]
        self._prior = Posterior.prior(ranked, self._models, source)
        panel = panel_of(model)
        self._examples = examples_of(
            ranked,
            self._prior.has_evidence(ranked),
            Stream.GOLD_PARTS.rng(0),
            panel.place[: known.workers] if panel else None,
            in_parts=known.overlap[is_gold].mean() > _MUCH_DEEPER * whole.overlap,
        )
        is_from_gold = is_gold[self._examples.task]
        if not (trusts_experts := self._experts_foretell_gold(is_from_gold)):
            self._examples = self._examples.only(is_from_gold)
        self.model = CorrectedModel(
            auto=model,
            scales=scales,
            posterior=self._prior.fitted(self._examples),
            leaning=leaning,
            gold=int(is_gold.sum()),
            expert=int((~is_gold).sum()),
            trusts_experts=trusts_experts,
        )

    def unaided(self, seed: int, loss: Loss = ZERO_ONE) -> Decisions:
        """Each known task, decided by records and weights that lack its answer."""

        def without(fold: Flags) -> CorrectedModel:
            posterior = self._prior.fitted(self._examples.only(~fold[self._examples.task]))
            return replace(self.model, auto=self._models[fold.argmax()], posterior=posterior)

        return decide_by_folds(self._known, seed, without, loss)

    def _experts_foretell_gold(self, is_gold: Flags) -> bool:
        """Does a fit to the expert answers alone beat a fit to nothing, on the gold?

        Tasks chosen by their labels are a fair test of those labels. Answers that were kept only where
        they differ are not: they would teach that labels are wrong. Nothing says which kind the answers are.
        """
        if is_gold.all():
            return True
        examples = self._examples

        def score_on_gold(posterior: Posterior) -> float:
            chance = posterior.probabilities(examples.votes, examples.task)[np.arange(len(is_gold)), examples.answer]
            return float(np.log(chance) @ examples.only(is_gold).count)

        return score_on_gold(self._prior.fitted(examples.only(~is_gold))) > score_on_gold(self._prior)


def _can_read_confidence(votes: Votes) -> bool:
    if votes.confidence is None:
        return False
    gold = votes.keep_tasks(votes.gold != UNKNOWN)
    return (
        gold.confidence is not None and len(np.unique(gold.task[~np.isnan(gold.confidence)])) >= LEAST_GOLD_TO_CORRECT
    )


def _ranked(votes: Votes, scales: Scales | None, leaning: Floats) -> Votes:
    """`leaning` is each worker's. A scale that runs backwards is turned, so that it shares in what the others show."""
    if scales is None or votes.confidence is None:
        return replace(votes, confidence=None)
    ranks = scales.ranks(votes.confidence, votes.worker)
    return replace(votes, confidence=np.where(leaning[votes.worker] < 0, -ranks, ranks))


def _leaning(gold: Votes, source: Offsets) -> Floats:
    """By the correlation of rank with being right, whose standard error is one over the root of the labels."""
    own, sources = source[gold.worker], source.max() + 1
    if gold.confidence is None:
        return np.zeros(sources)
    labels = np.maximum(np.bincount(own, minlength=sources), 1)
    right = 1.0 * (gold.label == gold.gold[gold.task])
    rank, right = (part - (np.bincount(own, part, sources) / labels)[own] for part in (gold.confidence, right))
    both, ranks, rights = (np.bincount(own, part, sources) for part in (rank * right, rank**2, right**2))
    errors = both * np.sqrt(labels / (ranks * rights + 1e-9))
    leaning: Floats = np.sign(errors) * (np.abs(errors) > _CLEAR)
    return leaning
