"""What a model's confidence saves a job, on recorded answers: the same job with it, and without.

python benchmarks/confidence.py FOLDER... [--seeds 10]

Each FOLDER is a set of judges, as markets.py describes. The one that is most often right sells its labels at 0.002.
"""

import argparse
from pathlib import Path
from statistics import fmean

from markets import JUDGE_PRICE, Market, read

import crowdcost as cc


def mean_cost(market: Market, target: float, seeds: int) -> float:
    return fmean(market.serve(market.job(target_error=target, seed=seed)).spent for seed in range(seeds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+", metavar="FOLDER")
    parser.add_argument("--seeds", type=int, default=10)
    args, model = parser.parse_args(), cc.Source("model", price=JUDGE_PRICE)
    for folder in args.folders:
        market = read(folder)
        best, experts = min(market.stock.partition_by("source"), key=market.error), Market.of_experts(market.truth)
        blind = experts.with_source(model, task=best["task"], label=best["label"])
        seeing = experts.with_source(model, task=best["task"], label=best["label"], confidence=best["confidence"])
        print(f"{folder.name}: {market.sources[best['source'][0]].name} on {len(market.truth):,} tasks")
        for target in (0.9 * market.usual_error(), 0.5 * market.usual_error()):
            without, with_it = (mean_cost(one, target, args.seeds) for one in (blind, seeing))
            print(
                f"  target {target:.1%}: {without:,.0f} without, {with_it:,.0f} with: {1 - with_it / without:.0%} saved"
            )


if __name__ == "__main__":
    main()
