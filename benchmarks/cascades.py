"""Tables in docs/evidence.md: what a job costs beside BARGAIN and PAC labelling, at the same target and risk.

Each folder has labels.csv (task, worker, label and perhaps confidence), truth.csv and prices.csv, with tasks and labels
as whole numbers. It needs the `bargain` package, which is not a dependency of crowdcost.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.stats import binom

import crowdcost as cc

RISK, EXPERT_PRICE, NO_ANSWER = 0.05, 0.60, -1
BARGAIN_THRESHOLDS = (5, 10, 20, 50)
PAC_DRAWS = (25, 50, 100, 200, 400, 800, 1600, 3200)
TUNING_RUNS, RIVAL_RUNS = 10, 100

Codes, Flags = NDArray[np.int64], NDArray[np.bool_]
# Given a judge's labels, surest first, the reference's, a target and a seed: which tasks the reference was asked about.
Rival = Callable[[Codes, Codes, float, int], Flags]


@dataclass(frozen=True)
class Market:
    """`answers` has task, source, label and confidence. The reference sells `truth`, at `reference_price`."""

    answers: pl.DataFrame
    truth: pl.DataFrame
    prices: dict[str, float]
    reference: str
    reference_price: float

    @classmethod
    def read(cls, folder: Path) -> "Market":
        truth = pl.read_csv(folder / "truth.csv").sort("task")
        labels = pl.read_csv(folder / "labels.csv", schema_overrides={"confidence": pl.Float64})
        confidence = pl.col("confidence") if "confidence" in labels.columns else pl.lit(None, pl.Float64)
        answers = labels.select("task", "label", source="worker", confidence=confidence)
        prices = dict(sorted(pl.read_csv(folder / "prices.csv").select("worker", "price").rows()))
        return cls(answers, truth, prices, "experts", EXPERT_PRICE)

    @cached_property
    def judges(self) -> dict[str, tuple[Codes, NDArray[np.float64]]]:
        """Each judge's label and score for every task. A task with no answer is its least sure."""
        columns = {}
        for judge in self.prices:
            own = self.answers.filter(source=judge).with_columns(pl.col("confidence").fill_null(0))
            own = self.truth.select("task").join(own, on="task", how="left", maintain_order="left")
            columns[judge] = (
                own["label"].fill_null(NO_ANSWER).to_numpy(),
                own["confidence"].fill_null(-np.inf).to_numpy(),
            )
        return columns

    @cached_property
    def errors(self) -> dict[str, float]:
        return {judge: np.mean(label != self.truth["label"].to_numpy()) for judge, (label, _) in self.judges.items()}

    def with_a_model_as_reference(self) -> "Market":
        """The dearest of the judges within a point of the best."""
        best = (judge for judge, error in self.errors.items() if error <= min(self.errors.values()) + 0.01)
        dear = max(best, key=self.prices.__getitem__)
        truth = self.answers.filter(source=dear).select("task", "label").join(self.truth, on="task", how="semi")
        others = {judge: price for judge, price in self.prices.items() if judge != dear}
        return Market(
            self.answers.filter(pl.col("source") != dear), truth.sort("task"), others, dear, self.prices[dear]
        )

    def outcome(self, spent: float, final: Codes, truth: Codes, target: float) -> tuple[float, bool]:
        """The cost as a share of asking the reference about everything, and whether the target was kept."""
        return spent / (len(truth) * self.reference_price), np.mean(final != truth) <= target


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


def play_rival(market: Market, target: float, rival: Rival, judge: str, seed: int) -> tuple[float, bool]:
    label, score = market.judges[judge]
    surest_first = np.lexsort((np.random.default_rng([seed, 1]).random(len(label)), -score))
    label, truth = label[surest_first], market.truth["label"].to_numpy()[surest_first]
    asked = rival(label, truth, target, seed)
    spent = np.count_nonzero(label != NO_ANSWER) * market.prices[judge] + asked.sum() * market.reference_price
    return market.outcome(spent, np.where(asked, truth, label), truth, target)


def at_its_best(market: Market, target: float, settings: Sequence[Rival]) -> tuple[NDArray[np.float64], str]:
    """The runs of the judge and setting that were cheapest on other seeds. Finding them costs the rival nothing."""

    def runs(rival: Rival, judge: str, seeds: range) -> NDArray[np.float64]:
        return np.array([play_rival(market, target, rival, judge, seed) for seed in seeds])

    choices = [(rival, judge) for rival in settings for judge in market.prices]
    best = min(choices, key=lambda choice: runs(*choice, range(RIVAL_RUNS, RIVAL_RUNS + TUNING_RUNS))[:, 0].mean())
    return runs(*best, range(RIVAL_RUNS)), best[1]


def play_job(market: Market, target: float, seed: int) -> tuple[float, bool]:
    stock = pl.concat([market.answers, market.truth.with_columns(source=pl.lit(market.reference))], how="diagonal")
    prices, spent = market.prices | {market.reference: market.reference_price}, 0.0
    job = cc.Job(
        market.truth["task"].to_list(),
        classes=sorted(set(stock["label"])),
        sources=[cc.Source(name, price=price, expert=name == market.reference) for name, price in prices.items()],
        target_error=target,
        risk=RISK,
        seed=seed,
    )
    while (order := job.ask()) is not None:
        sold = order.select("task", "source", worker="source").join(stock, on=["task", "source"], how="left")
        spent += sold.drop_nulls("label")["source"].replace_strict(prices, return_dtype=pl.Float64).sum()
        job.tell(sold)
    final = market.truth.select("task").join(job.result().tasks, on="task", how="left", maintain_order="left")
    return market.outcome(
        spent, final["label"].fill_null(NO_ANSWER).to_numpy(), market.truth["label"].to_numpy(), target
    )


def cases(setting: str, folder: Path) -> Iterator[tuple[Market, float]]:
    market = Market.read(folder)
    if setting == "judges":
        return ((market, share * min(market.errors.values())) for share in (0.9, 0.5))
    market = market.with_a_model_as_reference()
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
            cells = [folder.name, market.reference, f"{target:.1%}", _cost(ours)]
            print("|", " | ".join(cells + [f"{_cost(runs)} | {judge}" for runs, judge in rivals]), "|", flush=True)
    for name, (cost, kept) in zip(names, np.transpose(outcomes, (1, 2, 0)), strict=True):
        print(f"{name}: geometric mean cost {np.exp(np.log(cost).mean()):.1%}, targets kept {kept.mean():.1%}")


def _cost(runs: NDArray[np.float64]) -> str:
    return f"{100 * runs[:, 0].mean():.1f} ± {100 * runs[:, 0].std(ddof=1) / np.sqrt(len(runs)):.1f}"


if __name__ == "__main__":
    main()
