"""How each source compares with the experts in the pilot.

Later tasks are left out: the experts get those on which the sources are weakest, and spot checks must stay unknown.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import bdtr

from crowdcost.core.labels import UNKNOWN
from crowdcost.jobs.state.answer_log import ANSWER, CURRENT, IS_ANSWER, IS_BOUGHT, IS_CURRENT, SUPERSEDED, as_corrected
from crowdcost.jobs.state.ledger_state import LedgerState
from crowdcost.proof.audit.random_sample import error_interval

_LEVEL = 0.9  # As for quotes.
_FALSE_VERDICT = 0.05  # The most chance that a source which is as good as any is called worse.
_MOST_CONFUSIONS = 20
_SLIGHT = 0.2  # Cohen's kappa. Landis and Koch (1977) call agreement below this slight.
_FEWEST_DISAGREEMENTS = 5  # That chance alone would bring. With fewer, kappa is mostly noise.
AGREES = pl.col("given") == pl.col("answer")


@dataclass(frozen=True, kw_only=True)
class Agreement:
    """On so many random `tasks`, this share of a source's answers `agreed` with the experts', from `low` to `high`.

    One label has this `price`. It `is_worse` if another source beat it on the same tasks by more than luck. A row that
    `is_earlier` has its answers from before the guideline or the classes last changed.
    """

    source: str
    is_earlier: bool
    tasks: int
    agreed: float
    low: float
    high: float
    price: float
    is_worse: bool


@dataclass(frozen=True, kw_only=True)
class Confusion:
    """So many `times`, a source has `given` one class where the experts' `answer` was another."""

    source: str
    question: str | None
    answer: str
    given: str
    times: int


@dataclass(frozen=True, kw_only=True)
class Mismatch:
    """On so many `tasks` of one `round`, this share of a source's labels `agreed` with the experts."""

    source: str
    round: int
    tasks: int
    agreed: float
    by_chance: float


def pilot_answers(ledger: LedgerState) -> pl.DataFrame:
    """What each other source has `given` for a task of the pilot, beside the experts' `answer`. Either may decline.

    A task `is_random` unless the round of the `pilot` that sent it to the experts had seen its labels.
    """
    is_known = (ledger.reference.answer != UNKNOWN) & ledger.is_in_pilot[-1]
    # An answer that can still be undone on the page must stay blind.
    unused = ledger.log.rows.slice(ledger.answers_used).filter(IS_BOUGHT, pl.col("file").is_null())
    is_known[unused.filter(pl.col("source").eq_missing(ledger.settings.page))["task"].to_numpy()] = False
    task = np.flatnonzero(is_known)
    answers = pl.DataFrame(
        {
            "task": task.astype(np.int32),
            "answer": ledger.reference.answer[task],
            "pilot": ledger.ordered.round[-1, task],
        }
    )
    rows = ledger.log.rows.with_columns(is_earlier=pl.int_range(pl.len()) < ledger.answers_before_guideline)
    rows = rows.filter(pl.col("task").is_in(answers["task"].implode()))
    rows = rows.filter(IS_ANSWER, pl.col("source").ne_missing(ledger.expert))
    was_seen = pl.col("round").is_between(1, pl.col("pilot") - 1).any().over("task")
    rows = rows.join(answers, on="task", maintain_order="left").with_columns(is_random=~was_seen)
    rows = as_corrected(rows.filter(pl.col("validity").is_in([CURRENT, SUPERSEDED])))
    rows = rows.with_columns(pl.col("source").cast(pl.String), pl.col("is_earlier") | ~IS_CURRENT, given=ANSWER)
    return rows.filter(pl.col("edition") == pl.col("edition").max().over("source", "task", "is_earlier"))


def agreements(answers: pl.DataFrame, ledger: LedgerState) -> tuple[Agreement, ...]:
    """From `pilot_answers`, the best first. A pool's labels for one task count as one trial between them."""
    by_task = answers.filter("is_random").group_by("source", "is_earlier", "task").agg(agreed=AGREES.mean())
    by_source = by_task.sort("source", "is_earlier", "task").partition_by("source", "is_earlier")
    found = []
    for own in by_source:
        source, is_earlier, tasks, agreed = own["source"][0], own["is_earlier"][0], len(own), float(own["agreed"].sum())
        least_error, most_error = error_interval(round(tasks - agreed), tasks, None, _LEVEL)
        rivals = [other for other in by_source if other is not own]
        agreement = Agreement(
            source=source,
            is_earlier=is_earlier,
            tasks=tasks,
            agreed=agreed / tasks,
            low=1 - most_error,
            high=1 - least_error,
            price=float(ledger.prices[ledger.names.index(source)]),
            is_worse=any(_chance_of_losing_so(own, rival) < _FALSE_VERDICT / len(rivals) for rival in rivals),
        )
        found.append(agreement)
    return tuple(sorted(found, key=lambda one: -one.agreed))


def _chance_of_losing_so(own: pl.DataFrame, rival: pl.DataFrame) -> float:
    """Were the two equally good: a sign test on the tasks where one did better.

    A pool's share and a single answer have no fair sign, so each task counts by its majority.
    """
    both = own.join(rival, on="task", suffix="_rival")
    is_right, rival_is_right = both["agreed"] > 0.5, both["agreed_rival"] > 0.5
    wins, losses = int((is_right & ~rival_is_right).sum()), int((~is_right & rival_is_right).sum())
    return float(bdtr(wins, wins + losses, 0.5)) if losses else 1.0


def confusions(answers: pl.DataFrame, ledger: LedgerState) -> tuple[Confusion, ...]:
    """From `pilot_answers`, the commonest first. They are of the same tasks as the `agreements`."""
    labels, asked, found = _labels(answers.filter("is_random", is_earlier=False)), ledger.scope.asked, []
    true_parts, given_parts = (asked.joint.parts(labels[name].to_numpy()) for name in ("answer", "given"))
    for (question, classes), true, given in zip(asked.spellings.items(), true_parts, given_parts, strict=True):
        pairs = labels.select("source", answer=true, given=given).filter(~AGREES)
        found += [
            Confusion(
                source=source, question=question or None, answer=classes[answer], given=classes[said], times=times
            )
            for source, answer, said, times in pairs.group_by(pl.all()).len().sort(pl.all()).rows()
        ]
    return tuple(sorted(found, key=lambda one: -one.times)[:_MOST_CONFUSIONS])


def mismatches(answers: pl.DataFrame) -> tuple[Mismatch, ...]:
    """From `pilot_answers`: those that do not belong together, as when a column was pasted one row off."""
    found = []
    labels = _labels(answers.filter(IS_CURRENT)).sort("source", "pilot")
    for (source, number), own in labels.group_by("source", "pilot", maintain_order=True):
        given, true = (own[name].alias("class").value_counts(normalize=True) for name in ("given", "answer"))
        both = given.join(true, on="class")
        by_chance, tasks = float(both["proportion"].dot(both["proportion_right"]) or 0), own["task"].n_unique()
        agreed = len(own.filter(AGREES)) / len(own)
        if tasks * (1 - by_chance) >= _FEWEST_DISAGREEMENTS and agreed - by_chance < _SLIGHT * (1 - by_chance):
            found.append(Mismatch(source=source, round=number, tasks=tasks, agreed=agreed, by_chance=by_chance))
    return tuple(found)


def _labels(answers: pl.DataFrame) -> pl.DataFrame:
    """Where neither side has declined."""
    return answers.filter(pl.col("given") >= 0, pl.col("answer") >= 0)
