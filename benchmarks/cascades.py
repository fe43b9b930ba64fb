"""Tables in docs/evidence.md: what a job costs beside BARGAIN and PAC labelling, at the same target and risk.

Each folder is a set of priced judges, as markets.py describes. It needs the packages `bargain` and `openai`,
which are no dependencies of crowdcost.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np
from markets import NO_ANSWER, RISK, Market, read
from numpy.typing import NDArray
from scipy.stats import binom

BARGAIN_THRESHOLDS = (5, 10, 20, 50)
PAC_DRAWS = (25, 50, 100, 200, 400, 800, 1600, 3200)
TUNING_RUNS, RIVAL_RUNS = 10, 100

Codes, Flags = NDArray[np.int64], NDArray[np.bool_]
# Given a judge's labels, surest first, the reference's, a target and a seed: which tasks the reference was asked about.
Rival = Callable[[Codes, Codes, float, int], Flags]


@cache
def answers_of(market: Market, judge: int) -> tuple[Codes, NDArray[np.float64]]:
    """The judge's label and score for every task. A task with no answer is its least sure."""
    own = market.stock.filter(source=judge)
    label, score = np.full(len(market.truth), NO_ANSWER), np.full(len(market.truth), -np.inf)
    label[own["task"]], score[own["task"]] = own["label"], own["confidence"].fill_null(0)
    return label, score


def pac_labelling(label: Codes, truth: Codes, target: float, seed: int, *, draws: int) -> Flags:
    """Sample with replacement. Keep the judge's labels until the upper bound on their errors passes the target."""
    drawn = np.random.default_rng(seed).integers(len(label), size=draws)
    wrong = np.sort(drawn[label[drawn] != truth[drawn]])
    # The Clopper-Pearson bound is within the target for fewer errors than this.
    too_many = np.count_nonzero(binom.cdf(np.arange(draws + 1), draws, target) <= RISK)
    stop = 0 if too_many == 0 else wrong[too_many - 1] if too_many <= len(wrong) else len(label)
    asked = np.arange(len(label)) >= stop
    asked[drawn] = True
    return asked


class _Recorded:
    """Stands in for both of BARGAIN's models, whose own base classes start a thread pool for every call."""

    def __init__(self, label: Codes) -> None:
        self.label = label

    def reset(self) -> None:
        """Nothing is cached."""

    def get_preds_and_scores(self, _: Codes, records: Codes) -> tuple[Codes, Codes]:
        return self.label[records], -records

    def get_pred(self, records: Codes, _: Codes) -> Codes:
        return self.label[records]

    def is_answer_correct(self, _: Codes, records: Codes, given: Codes) -> Flags:
        return self.label[records] == given


def bargain(label: Codes, truth: Codes, target: float, seed: int, *, thresholds: int) -> Flags:
    from BARGAIN import BARGAIN_A

    method = BARGAIN_A(_Recorded(label), _Recorded(truth), 1 - target, RISK, thresholds, verbose=False, seed=seed)
    return np.array(method.process(np.arange(len(label)), return_oracle_usage=True)[1])


RIVALS: dict[str, list[Rival]] = {
    "BARGAIN": [partial(bargain, thresholds=thresholds) for thresholds in BARGAIN_THRESHOLDS],
    "PAC labelling": [partial(pac_labelling, draws=draws) for draws in PAC_DRAWS],
}


def play_rival(market: Market, target: float, rival: Rival, judge: int, seed: int) -> tuple[float, bool]:
    """The cost as a share of asking the reference about everything, and whether the target was kept."""
    label, score = answers_of(market, judge)
    surest_first = np.lexsort((np.random.default_rng([seed, 1]).random(len(label)), -score))
    label, truth = label[surest_first], market.truth[surest_first]
    asked = rival(label, truth, target, seed)
    spent = np.count_nonzero(label != NO_ANSWER) * market.sources[judge].price + asked.sum() * market.sources[-1].price
    return spent / market.experts_alone, np.mean((label != truth) & ~asked) <= target


def at_its_best(market: Market, target: float, settings: Sequence[Rival]) -> tuple[NDArray[np.float64], str]:
    """The runs of the judge and setting that were cheapest on other seeds. Finding them costs the rival nothing."""

    def runs(rival: Rival, judge: int, seeds: range) -> NDArray[np.float64]:
        return np.array([play_rival(market, target, rival, judge, seed) for seed in seeds])

    choices = [(rival, judge) for rival in settings for judge in range(len(market.sources) - 1)]
    best = min(choices, key=lambda choice: runs(*choice, range(RIVAL_RUNS, RIVAL_RUNS + TUNING_RUNS))[:, 0].mean())
    return runs(*best, range(RIVAL_RUNS)), market.sources[best[1]].name


def play_job(market: Market, target: float, seed: int) -> tuple[float, bool]:
    outcome = market.serve(market.job(target_error=target, seed=seed))
    return outcome.spent / market.experts_alone, np.mean(outcome.labels != market.truth) <= target


def cases(setting: str, folder: Path) -> Iterator[tuple[Market, float]]:
    market = read(folder)
    if setting == "judges":
        return ((market, share * market.usual_error()) for share in (0.9, 0.5))
    market = market.with_a_model_as_expert()
    return ((market, target) for target in (0.1, 0.05))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("setting", choices=("judges", "cascade"), help="the reference is experts, or a dear model")
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--runs", type=int, default=10, help="of each job")
    args = parser.parse_args()
    names, outcomes = ("crowdcost", *RIVALS), []
    print("| Set | Reference | Target | crowdcost |", " | ".join(f"{name} | Its judge" for name in RIVALS), "|")
    for folder in args.folders:
        for market, target in cases(args.setting, folder):
            ours = np.array([play_job(market, target, seed) for seed in range(args.runs)])
            rivals = [at_its_best(market, target, settings) for settings in RIVALS.values()]
            outcomes.append([runs.mean(axis=0) for runs in (ours, *(runs for runs, _ in rivals))])
            cells = [folder.name, market.sources[-1].name, f"{target:.1%}", _cost(ours)]
            print("|", " | ".join(cells + [f"{_cost(runs)} | {judge}" for runs, judge in rivals]), "|", flush=True)
    for name, (cost, kept) in zip(names, np.transpose(outcomes, (1, 2, 0)), strict=True):
        print(f"{name}: geometric mean cost {np.exp(np.log(cost).mean()):.1%}, targets kept {kept.mean():.1%}")


def _cost(runs: NDArray[np.float64]) -> str:
    return f"{100 * runs[:, 0].mean():.1f} ± {100 * runs[:, 0].std(ddof=1) / np.sqrt(len(runs)):.1f}"


if __name__ == "__main__":
    main()
