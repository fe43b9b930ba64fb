"""What a method did, in sentences for the user."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from crowdcost.core.labels import Flags, Votes
from crowdcost.core.phrases import counted
from crowdcost.formats.faults import listed
from crowdcost.models.aggregation.auto.model import Auto
from crowdcost.models.aggregation.copies.search import copies_in, for_forecast
from crowdcost.models.aggregation.correction import LEAST_GOLD_TO_CORRECT, CorrectedModel
from crowdcost.models.aggregation.em import Model
from crowdcost.models.aggregation.names import method_words

_MOST_GROUPS_NAMED = 10


def on_copies(votes: Votes) -> list[str]:
    """For a forecast that leaves out the labels which copies repeat."""
    if for_forecast(votes) is votes:
        return []
    return [
        f"{finding} The forecast counts each group as one worker, so buy from only one of each."
        for finding in _copy_findings(votes)
    ]


def on_uncounted_copies(model: Model | CorrectedModel | None, method: str, votes: Votes) -> list[str]:
    """`auto` counts copies as one, and names them in its notes. The other methods are as published."""
    if isinstance(model.auto if isinstance(model, CorrectedModel) else model, Auto):
        return []
    advice = (
        "" if method == "auto" else " Use the default method, which counts each group as one worker (--method auto)."
    )
    return [
        f"{finding} With {method_words(method)}, that passes for agreement, so the confidence is too high.{advice}"
        for finding in _copy_findings(votes)
    ]


def named_copies(groups: Sequence[pl.Series]) -> Iterator[str]:
    for group in groups[:_MOST_GROUPS_NAMED]:
        yield f"{listed(group)} give nearly the same labels, mistakes included, so they count as one."
    if others := groups[_MOST_GROUPS_NAMED:]:
        yield f"The same holds for {counted(len(others), 'more group')} of workers."


def _copy_findings(votes: Votes) -> Iterator[str]:
    if copies := copies_in(votes):
        workers, groups = sum(map(len, copies.groups)), counted(len(copies.groups), "group")
        yield f"{workers:,} workers, in {groups}, give nearly the same labels, as if those had been copied."


def notes_on(
    model: Model | CorrectedModel | None, method: str, workers: pl.Series, has_confidence: bool
) -> Iterator[str]:
    """`model` is `None` for a user's own method."""
    if isinstance(model, CorrectedModel):
        yield from _fit_notes(model.auto, method, workers)
        yield from _weighing_notes(model, workers, has_confidence)
    elif model is None:
        yield f"Confidence comes from the votes for each label that {method} chose."
    elif model.classes < 2:
        yield "Every label is the same class, so there was nothing to decide."
        return
    else:
        yield from _fit_notes(model, method, workers)
    if has_confidence and (model is None or method != "auto"):
        yield (
            f"With {method_words(method)}, the workers' own confidence is ignored. To use it, give gold and choose the "
            "default method (--method auto)."
        )
    elif has_confidence and not (isinstance(model, CorrectedModel) and model.scales):
        yield (
            "The workers' own confidence cannot be trusted yet, and was not used. To learn what it means, give gold "
            f"for 100 random tasks that have it ({LEAST_GOLD_TO_CORRECT} at the least)."
        )


def _fit_notes(model: Model, method: str, workers: pl.Series) -> Iterator[str]:
    yield from model.findings()
    if isinstance(model, Auto) and model.copies:
        yield from named_copies([workers.gather(group) for group in model.copies.groups])
    if method == "auto" and not isinstance(model, Auto):
        yield "There are too many classes to rate every worker on each one, so the one-coin model was used."
    if not model.converged:
        yield f"The fit stopped at its limit of {model.passes} passes, before it had settled."


def _weighing_notes(model: CorrectedModel, workers: pl.Series, has_confidence: bool) -> Iterator[str]:
    what = "each worker and their own confidence" if model.scales else "each worker"
    basis, answers = counted(model.gold, "gold task"), counted(model.expert, "expert answer")
    if not model.trusts_experts:
        basis += f". The {answers} had no part in that, as the gold did not bear them out as a guide to other tasks"
    elif model.expert:
        basis += f" and {answers}"
    yield f"How far to trust {what}, given the others, was learnt from {basis}."
    if model.scales is None:
        return
    if not has_confidence:
        yield "These labels have no confidence of their own, so each counts as one of middling confidence."
        return
    source = model.posterior.source[: len(workers)]

    def named(flagged: Flags) -> str:
        own = workers.filter(flagged[source] & (source > 0))
        rest = "the workers with few labels on gold, taken together"
        return ", and for ".join([listed(own)] * (len(own) > 0) + [rest] * int(flagged[0]))

    if (rising := model.leaning > 0).any():
        yield f"A higher confidence is right more often for {named(rising)}."
    if (falling := model.leaning < 0).any():
        yield f"A lower confidence is right more often for {named(falling)}."
    if not np.any(model.leaning):
        yield "No worker's own confidence clearly tells right labels from wrong ones on this gold."
