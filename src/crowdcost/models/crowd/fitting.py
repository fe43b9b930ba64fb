"""Fit a crowd to a pilot: draw versions of it from the posterior."""

from dataclasses import replace
from itertools import count

import numpy as np

from crowdcost.core.kernels import in_threads
from crowdcost.core.labels import UNKNOWN, Votes
from crowdcost.core.progress import Progress, between
from crowdcost.core.streams import Stream
from crowdcost.models.aggregation.copies.search import for_forecast
from crowdcost.models.crowd.chain import ChainState, Priors, workspace
from crowdcost.models.crowd.likelihood import Observed, Way
from crowdcost.models.crowd.mixing import SETTLED, r_hat
from crowdcost.models.crowd.model import AMBIGUITY, Crowd
from crowdcost.models.crowd.sampler import advance

_CHAINS, _VERSIONS_PER_CHAIN = 4, 32
_WARM_UP = 160  # Sweeps. A larger pilot needs no fewer to forget where its chains began.
_MOST_DOUBLINGS = 4
_MOST_LABELS = 20_000
_LABEL_VISITS_PER_VERSION, _MOST_LABEL_VISITS_PER_VERSION = 8_000, 256_000

# Before any gold, a clear task is taken to mislead with a chance of 1% (90% within 0.06% to 14%), the most
# ambiguous with 40% (13% to 75%). Without gold, these are all that is known of it.
_MISLED = np.array([0.01, 0.4])
_MISLED_SPREAD = np.array([1.7, 0.9])
_LEANING_SPREAD = 0.6

_WAY_SHAPE = {Way.KNOW: 1.5, Way.READ: 2.0, Way.SLIP: 0.2, Way.HABIT: 0.3, Way.GUESS: 0.3}
_LEVEL_SHAPE = np.array([3.0, 2.0, 1.5, 1.0, 0.5])


def fitted_part(votes: Votes, seed: int) -> Votes:
    """The tasks that have labels; of a large pilot, a sample that keeps its gold first."""
    rng = Stream.FITTED_PART.rng(seed)
    # Gold stops at three quarters of the sample, since it may all be of one batch.
    priority = rng.random(votes.tasks)
    by_chance = np.argsort(priority)
    gold = by_chance[votes.gold[by_chance] != UNKNOWN]
    priority[gold[np.cumsum(votes.overlap[gold]) <= 0.75 * _MOST_LABELS]] = -1
    order = np.argsort(priority, kind="stable")
    keep = np.empty(votes.tasks, bool)
    keep[order] = np.cumsum(votes.overlap[order]) - votes.overlap[order] < _MOST_LABELS
    return votes.keep_tasks(keep & (votes.overlap > 0))


def fit_crowd(votes: Votes, seed: int, progress: Progress = lambda done: None) -> Crowd:
    """Needs two classes. Copied labels are left out, and so are expert answers, which are no sample of the job.

    Most pilots need only short chains. Those whose chains disagree get twice the sweeps, as often as time allows.
    """
    votes = for_forecast(votes)
    part = fitted_part(votes, seed)
    code, worker = np.unique(part.worker, return_inverse=True)
    part = replace(part, worker=worker.astype(np.int32), workers=len(code))
    chains = [_Chain(part, Stream.CHAINS.rng(seed, chain)) for chain in range(_CHAINS)]
    # Each task weighs the same, however many labels it got.
    share = np.bincount(part.worker, 1 / part.overlap[part.task]) / part.tasks
    for doublings in count():
        this_run = between(progress, doublings / (_MOST_DOUBLINGS + 1), (doublings + 1) / (_MOST_DOUBLINGS + 1))
        runs = in_threads(_Chain.lengthen, chains, progress=this_run)
        # Interleaved, so that the first few versions already span the chains.
        versions = [version for group in zip(*runs, strict=True) for version in group]
        confused, hidden = sum(chain.tables for chain in chains) / sum(chain.draws for chain in chains)  # type: ignore[misc]
        crowd = Crowd(
            leaning=np.array([version.leaning for version in versions]),
            level=np.array([version.level for version in versions]),
            misled=np.array([version.misled for version in versions]),
            rival_is_true=np.array([version.rival_is_true[0] for version in versions]),
            ways=np.array([version.ways for version in versions]),
            favourite=np.array([version.favourite for version in versions]),
            confused=confused,
            hidden=hidden,
            share=share,
            volume=np.bincount(votes.worker)[code].astype(float),
            code=code,
        )
        crowd = replace(crowd, r_hat=r_hat(crowd, _CHAINS))
        if crowd.r_hat <= SETTLED or doublings == _MOST_DOUBLINGS or not chains[0].has_time:
            break
    return crowd


class _Chain:
    def __init__(self, votes: Votes, rng: np.random.Generator) -> None:
        self._observed = Observed(votes.starts, votes.worker, votes.label, votes.gold)
        self._priors, self._rng = _priors(votes.classes), rng
        self._state = _start(votes, self._priors, rng)
        self._space = workspace(self._state)
        self._spacing = int(np.clip(_LABEL_VISITS_PER_VERSION // len(votes.label), 3, 12))
        self._versions: list[ChainState] = []
        self.tables, self.draws = np.zeros((2, votes.classes, votes.classes)), 0  # The sums of `confused` and `hidden`.

    @property
    def has_time(self) -> bool:
        return 2 * self._spacing * len(self._observed.label) <= _MOST_LABEL_VISITS_PER_VERSION

    def lengthen(self) -> list[ChainState]:
        """Run for the first time, or as long again. Gives the versions, evenly spaced over the whole run."""
        if self._versions:
            self._versions, self._spacing = self._versions[1::2], 2 * self._spacing
        else:
            self._advance(_WARM_UP)
        state = self._state
        while len(self._versions) < _VERSIONS_PER_CHAIN:
            self._advance(self._spacing)
            self.tables[0] += state.confused
            self.tables[1] += state.hidden
            self.draws += 1
            small = state._replace(confused=np.empty(0), hidden=np.empty(0))
            self._versions.append(ChainState(*(field.copy() for field in small)))  # type: ignore[arg-type]
        return self._versions

    def _advance(self, sweeps: int) -> None:
        advance(self._observed, self._state, self._priors, *self._space, sweeps, self._rng)


def _priors(classes: int) -> Priors:
    return Priors(
        ambiguity=AMBIGUITY,
        level_shape=_LEVEL_SHAPE,
        way_shape=np.array([_WAY_SHAPE[way] for way in Way]),
        rate=2.0,
        leaning=np.ones(classes),
        confused=0.7 * (1 - np.eye(classes)),
        rival_is_true=np.array([2.0, 1.0]),
        logit_centre=np.r_[np.log(_MISLED / (1 - _MISLED)), np.zeros(classes)],
        logit_spread=np.r_[_MISLED_SPREAD, np.full(classes, _LEANING_SPREAD)],
    )


def _start(votes: Votes, priors: Priors, rng: np.random.Generator) -> ChainState:
    """Each task leans to one of its own labels, and everything else is as the priors expect."""
    classes = votes.classes
    lean = votes.label[votes.starts[:-1] + rng.integers(votes.overlap)]
    rival = (lean + rng.integers(1, classes, votes.tasks)) % classes
    return ChainState(
        tasks=np.column_stack([lean, rival, np.zeros_like(lean)]).astype(np.int32),
        leaning=(np.bincount(lean, minlength=classes) + 1) / (votes.tasks + classes),
        level=np.tile(priors.level_shape / priors.level_shape.sum(), (classes, 1)),
        misled=np.full((classes, len(AMBIGUITY)), 0.2),
        rival_is_true=np.array([0.5, 0.5]),
        ways=np.tile(priors.way_shape / priors.way_shape.sum(), (votes.workers, 1)),
        favourite=rng.integers(classes, size=votes.workers, dtype=np.int32),
        confused=(1 - np.eye(classes)) / (classes - 1),
        hidden=(1 - np.eye(classes)) / (classes - 1),
        level_prior=priors.level_shape.copy(),
        way_prior=priors.way_shape.copy(),
        logits=priors.logit_centre.copy(),
    )
