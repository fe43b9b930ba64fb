"""How often an audit confirms a simulated job, at its first look and after every top-up that it offers.

python benchmarks/audits.py [--trials 300]
"""

import argparse
from typing import Any

import numpy as np
import polars as pl
from scipy import stats

import crowdcost as cc
from crowdcost.proof.audit import strata
from crowdcost.proof.audit.design import AuditDesign
from crowdcost.proof.audit.random_sample import passing_errors
from crowdcost.proof.audit.top_ups import GROWTH, level_at

TASKS, TARGET = 10_000, 0.08
BAD, GOOD, NEAR = TARGET + 1 / TASKS, TARGET * 2 / 3, TARGET * 5 / 6


def audited(
    error: float, seed: int, slips: float = 0, shared: float = 0, sent: float = 0, **aims: Any
) -> tuple[bool, bool, bool, int, int]:
    """Two classes. Experts err on `slips` of the tasks, at random or with a `shared` part on wrong labels.

    Experts made the `sent` share of the labels.
    """
    random, tasks = np.random.default_rng(seed), np.arange(TASKS)
    truth, made, errs = tasks % 2, tasks < sent * TASKS, random.random(TASKS) < slips
    wrong = errs & made
    among = tasks[truth == 1 if "target_recall" in aims else ~made]
    wrong[random.choice(among, round(error * TASKS) - wrong.sum(), replace=False)] = True
    if shared:
        errs = random.random(TASKS) < slips * np.where(wrong, shared / error, (1 - shared) / (1 - error))
    final, experts = (pl.DataFrame({"task": tasks, "label": truth ^ flips}) for flips in (wrong, errs))
    aims = {"target_error": TARGET, "seed": seed, "expert": final.filter(made) if sent else None} | aims
    sheet, sheets, verdicts = cc.audit(final, **aims).tasks, [], []
    while len(sheet):
        sheets.append(experts[sheet["task"]])
        report = cc.audit(final, answers=sheets, **aims)
        sheet = report.top_up
        verdicts.append(report.verdict)
    return verdicts[0] == "met", verdicts[-1] == "met", verdicts[-1] == "missed", len(sheets[0]), sum(map(len, sheets))


def exact_risks() -> list[float]:
    """The chance that the bad job has been confirmed by each look, even if `missed` never stops the audit."""
    design, bad = AuditDesign(TASKS, 0.9), round(BAD * TASKS)
    first, seen, risks = design.size(TARGET, GOOD, TASKS), 0, list[float]()
    going, counts = np.eye(1, bad + 1)[0], np.arange(bad + 1)  # By the errors found so far.
    while (size := first * GROWTH ** len(risks)) < TASKS:
        found = np.flatnonzero(going > 1e-14)[:, None]
        going = going[found[:, 0]] @ stats.hypergeom.pmf(counts - found, TASKS - seen, bad - found, size - seen)
        level = level_at(len(risks), design.spare(first, TARGET)[1]) if risks else design.level
        going[: passing_errors(size, TASKS, TARGET, level) + 1], seen = 0, size
        risks.append(1 - going.sum())
    return risks


CASES: dict[str, dict[str, Any]] = {
    "bad": {"error": BAD},
    "near": {"error": NEAR},
    "good": {"error": GOOD},
    "bad recall": {"error": TARGET / 2 + 1 / TASKS, "target_recall": {1: 1 - TARGET}, "target_error": None},
    "good recall": {"error": GOOD / 2, "target_recall": {1: 1 - TARGET}, "target_error": None},
    "bad, 30% by experts": {"error": BAD, "sent": 0.3},
    "good, 30% by experts": {"error": GOOD, "sent": 0.3},
    "good, 97% experts, not stated": {"error": GOOD, "slips": 0.03},
    "good, 97% experts": {"error": GOOD, "slips": 0.03, "expert_error": 0.03},
    "bad, 97% experts": {"error": BAD, "slips": 0.03, "expert_error": 0.03},
    "bad, 97% experts who made 30%": {"error": BAD, "slips": 0.03, "expert_error": 0.03, "sent": 0.3},
    "bad, 99% experts stated as 97%": {"error": BAD, "slips": 0.01, "expert_error": 0.03},
    "bad, 97% experts, a third of slips shared": {"error": BAD, "slips": 0.03, "shared": 1 / 3, "expert_error": 0.03},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=300)
    vars(strata)["DRAWS"] = 0  # The table of classes takes most of the time, and has no part in a verdict.
    trials = parser.parse_args().trials
    print("exact risk by look:", *(f"{risk:.1%}" for risk in exact_risks()))
    print("job | met at first | met in the end | missed | first sample | answers in all")
    for name, case in CASES.items():
        *shares, first, answers = np.mean([audited(seed=seed, **case) for seed in range(trials)], axis=0)
        print(name, *(f"{one:.1%}" for one in shares), f"{first:,.0f}", f"{answers:,.0f}", sep=" | ", flush=True)


if __name__ == "__main__":
    main()
