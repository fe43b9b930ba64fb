"""The certificate against exact arithmetic, and against sources made to fool it."""

import math
from dataclasses import replace
from fractions import Fraction
from functools import cache
from itertools import combinations, product

import numpy as np
import polars as pl
import pytest
from rules import one_error_later, one_stage, rate_of, rule_for
from scipy.stats import binom, hypergeom, nbinom

import crowdcost as cc
from crowdcost.core.labels import UNKNOWN
from crowdcost.policy.history import JobOrder, standing_of
from crowdcost.proof.certificate import (
    Acceptance,
    Sample,
    accept,
    allowed_errors,
    next_sample_risk,
    risk_left,
    sample,
)
from crowdcost.proof.error_kinds import ErrorKinds
from crowdcost.proof.reference import DECLINED, Reference
from crowdcost.proof.standing import standing
from crowdcost.proof.stop_rule import chance_to_miss
from crowdcost.specification.target import Target

RIGHT, WRONG = 0, 1  # The experts would answer 0 for every task.
ERROR = ErrorKinds.of([Target.error(2)])


def tossed(task, label, checked, rule):
    return Acceptance(task, label, checked, np.where(checked, 0, 999_999), (rule,))


def toss_once(task, label, rule, seed, **cap):
    return accept(task, label, (rule,), [0], ERROR, seed, **cap)


def most_errors(proof):
    return int(proof.most[0]) + proof.unproven


def stand(acceptances, answered, given_up=None, last_sample=None):
    expert = np.where(answered, RIGHT, UNKNOWN)
    given_up = np.zeros_like(answered) if given_up is None else given_up
    return standing(acceptances, last_sample, ERROR, Reference.unrevised(expert, given_up), np.ones_like(answered))


def claims_too_much(proof, answered):
    """Of all tasks, or of the accepted ones. A task with no label is wrong."""
    is_wrong = ~answered & (proof.label != RIGHT)
    return bool(is_wrong.sum() > most_errors(proof) or is_wrong[proof.accepted].sum() > proof.by_rule[0].left)


def flags(text, letters):
    return np.array([letter in letters for letter in text])


@pytest.mark.parametrize("risk", [1e-6, 0.005, 0.045, 0.05, 0.5])
@pytest.mark.parametrize("allowed", [0, 1, 7, 50, 2_500, 50_000])
def test_rates_are_the_least_that_keep_to_the_risk(allowed, risk):
    stop_at = np.unique(np.geomspace(1, 3 * allowed + 10, 4).round().astype(np.int64))
    rates = np.array([rate_of(rule_for(allowed, one, risk)) for one in stop_at.tolist()])
    assert (nbinom.cdf(stop_at - 1, allowed + 1, np.maximum(1 - rates, 1e-15)) <= risk + 1e-9).all()
    assert (nbinom.cdf(stop_at - 1, allowed + 1, np.minimum(1 - rates + 2e-6, 1)) > risk - 2e-9).all()


@pytest.mark.parametrize(("allowed", "stop_at"), [(0, 1), (3, 2), (50, 13), (500, 43)])
def test_the_printed_rate_passes_a_clients_check_in_exact_fractions(allowed, stop_at):
    rate = rate_of(rule_for(allowed, stop_at, 0.05))
    printed, coins = Fraction(f"{rate:.6f}"), allowed + stop_at
    assert float(printed) == rate
    chance = sum(math.comb(coins, k) * printed**k * (1 - printed) ** (coins - k) for k in range(stop_at))
    assert Fraction(499, 10_000) < chance <= Fraction(5, 100)


def test_errors_allowed_are_the_target_rounded_down():
    for tasks, per_mille in product([1, 7, 100, 999, 1_000, 50_000, 1_999_999], range(1_000)):
        assert allowed_errors(per_mille / 1_000, tasks) == per_mille * tasks // 1_000


def chance_of_a_false_claim(labels, rule, fates):
    """Over every way that the coins can fall. `fates` says if the experts answer, drop or delay each check."""
    task, label, total = np.arange(len(labels)), np.where(flags(labels, "x"), WRONG, RIGHT), 0.0
    for coins in product([False, True], repeat=len(task)):
        checked = np.array(coins)
        answered = checked & flags(fates, "a")
        proof = stand([tossed(task, label, checked, rule)], answered, checked & flags(fates, "d"))
        total += claims_too_much(proof, answered) * np.where(checked, rate_of(rule), 1 - rate_of(rule)).prod()
    return total


@pytest.mark.parametrize(("allowed", "stop_at"), [(0, 1), (1, 3), (3, 2), (4, 4)])
def test_by_enumeration_labels_that_are_all_wrong_use_up_exactly_the_risk(allowed, stop_at):
    rule = rule_for(allowed, stop_at, 0.1)
    chance = chance_of_a_false_claim("x" * 9, rule, "a" * 9)
    assert chance == pytest.approx(nbinom.cdf(stop_at - 1, allowed + 1, 1 - rate_of(rule)))
    assert 0.0999 < chance <= 0.1
    assert chance_of_a_false_claim("x" * 9, one_error_later(rule), "a" * 9) > 0.15


def test_by_enumeration_no_labels_and_no_experts_pass_the_risk():
    rule = rule_for(1, 2, 0.1)
    # Wrong labels in any places, whose checks are answered, given up or left open; right ones, answered or given up.
    cases = product(["xa", "xd", "xo", ".a", ".d"], repeat=4)
    chances = [chance_of_a_false_claim([a for a, _ in case], rule, [b for _, b in case]) for case in cases]
    assert 0.0999 < max(chances) <= 0.1


TASKS, BATCH, TRIALS = 160, 40, 1_500
RULE = rule_for(8, 4, 0.2)


def confident_and_wrong(task, past, rng):
    return np.ones(len(task), bool)


def drifting(task, past, rng):
    return rng.random(len(task)) < 0.6 * (task / TASKS) ** 2


def wrong_where_sure(task, past, rng):
    return task < 3 * RULE.allowed


def adapting(task, past, rng):
    """Bold while few errors have been found. It also errs on the places that the last round left unchecked."""
    found = sum(int((part.checked & (part.label == WRONG)).sum()) for part in past)
    was_spared = ~past[-1].checked if past else np.ones(len(task), bool)
    return was_spared & (was_spared.cumsum() <= (RULE.allowed if found < 2 else 3))


def answer_all(checked, is_wrong):
    return [(checked, np.zeros_like(checked))]


def leave_the_wrong(checked, is_wrong):
    return [(checked & ~is_wrong, checked & is_wrong), *answer_all(checked, is_wrong)]


def answer_the_wrong_late(checked, is_wrong):
    return [(checked & ~is_wrong, np.zeros_like(checked)), *answer_all(checked, is_wrong)]


def leave_all_at_first(checked, is_wrong):
    return [(np.zeros_like(checked), checked), (checked & ~is_wrong, checked & is_wrong)]


def false_claims(source, experts=answer_all, toss=toss_once, judge=stand):
    """In how many trials any claim is false, when the standing is looked at after each batch of answers."""
    failures = 0
    for seed in range(TRIALS):
        rng, past = np.random.default_rng(seed), []
        checked, is_wrong = np.zeros((2, TASKS), bool)
        for task in np.arange(TASKS).reshape(-1, BATCH):
            is_wrong[task] = source(task, past, rng)
            past.append(toss(task, np.where(is_wrong[task], WRONG, RIGHT), RULE, seed))
            checked[task] = past[-1].checked
            looks = [(judge(past, *moment), moment[0]) for moment in experts(checked, is_wrong)]
            if any(claims_too_much(*look) for look in looks):
                failures += 1
                break
            if (checked & is_wrong).sum() >= RULE.stop_at:
                break
    return failures


FEWEST, MOST = binom.interval(0.999, TRIALS, RULE.risk)


@pytest.mark.parametrize(
    ("source", "experts"),
    [
        *product([confident_and_wrong, drifting, wrong_where_sure, adapting], [answer_all]),
        *product([drifting], [leave_the_wrong, answer_the_wrong_late, leave_all_at_first]),
    ],
)
def test_the_worst_sources_come_to_the_risk_and_no_further(source, experts):
    assert FEWEST <= false_claims(source, experts) <= MOST


def toss_twice(task, label, rule, seed):
    tries = [toss_once(task, label, rule, seed + TRIALS * again) for again in range(2)]
    return min(tries, key=lambda part: part.checked.sum())


def toss_the_same_coins(task, label, rule, seed):
    return replace(toss_once(np.arange(BATCH), np.zeros(BATCH, int), rule, seed), task=task, label=label)


def stop_one_error_late(task, label, rule, seed):
    return toss_once(task, label, one_error_later(rule), seed)


def pass_unanswered_checks(past, answered, given_up):
    return stand([tossed(part.task, part.label, part.checked & answered[part.task], RULE) for part in past], answered)


@pytest.mark.parametrize(
    ("source", "fault"),
    [
        (confident_and_wrong, {"toss": toss_twice}),
        (confident_and_wrong, {"toss": stop_one_error_late}),
        (adapting, {"toss": toss_the_same_coins}),
        (drifting, {"experts": leave_the_wrong, "judge": pass_unanswered_checks}),
        (drifting, {"experts": answer_the_wrong_late, "judge": pass_unanswered_checks}),
    ],
)
def test_the_simulation_catches_a_broken_rule(source, fault):
    assert false_claims(source, **fault) > MOST


def test_a_cap_on_checks_cuts_the_same_coins_short():
    task, label = np.arange(200), np.zeros(200, np.int32)
    whole, cut = toss_once(task, label, RULE, 1), toss_once(task, label, RULE, 1, most_checks=5)
    assert cut.task.tolist() == list(range(np.flatnonzero(whole.checked)[4] + 1))
    assert cut.checked.tolist() == whole.checked[cut.task].tolist()


def eight_accepted():
    label = np.where(flags(".x..x...", "x"), WRONG, RIGHT)
    return [tossed(np.arange(8), label, flags("..c.c.c.", "c"), one_stage(1, 0.5, 2, 0.1))]


@pytest.mark.parametrize(
    ("fates", "accepted", "found", "missed", "unproven"),
    [
        ("..a.a.a.", "yyyyyyyy", 1, 1, 0),
        ("....a.a.", "yy......", 0, 1, 4),  # An open check holds back all that follows it.
        ("..d.a.a.", "yy.yy...", 2, 1, 3),  # One that is given up is an error found, and unproven.
        (".aa.a.a.", "yyyyyyyy", 1, 0, 0),  # A correction makes up for an error that was allowed.
    ],
)
def test_what_each_kind_of_answer_proves(fates, accepted, found, missed, unproven):
    proof = stand(eight_accepted(), flags(fates, "a"), flags(fates, "d"))
    assert proof.accepted.tolist() == flags(accepted, "y").tolist()
    assert (proof.by_rule[0].found, proof.by_rule[0].left, proof.unproven) == (found, missed, unproven)


def test_more_corrections_than_allowed_leave_nothing_proven():
    acceptance = tossed(np.arange(8), np.full(8, WRONG), np.zeros(8, bool), one_stage(1, 0.5, 2, 0.1))
    assert most_errors(stand([acceptance], flags("aa......", "a"))) == 6


@pytest.mark.parametrize("leaves_the_wrong", [False, True])
def test_by_enumeration_a_sample_keeps_to_its_risk(leaves_the_wrong):
    task, chances = np.arange(10), []
    draws = [np.isin(task, drawn) for drawn in combinations(task, 4)]
    for errors in range(11):
        label, false = np.where(task < errors, WRONG, RIGHT), 0
        for checked in draws:
            answered = checked & ~((label == WRONG) & leaves_the_wrong)
            false += claims_too_much(
                stand([], answered, checked & ~answered, Sample(task, label, checked, 0.2)), answered
            )
        chances.append(false / len(draws))
    assert 0.15 < max(chances) <= 0.2


@pytest.mark.parametrize("corrected_later", [0, 30])
def test_a_samples_bound_is_the_hypergeometric_one(corrected_later):
    task = np.arange(1_000)
    drawn = sample(task, np.where(task < 100, WRONG, RIGHT), 120, 0.025, 3)
    answered = drawn.checked | (task < corrected_later)
    proof = stand([], answered, last_sample=drawn)
    (tally,) = proof.by_sample
    passes, fails = hypergeom.cdf(tally.found, 1_000, [tally.most, tally.most + 1], 120)
    assert passes > proof.sample_risk == 0.025 >= fails
    assert most_errors(proof) == tally.most - answered[:100].sum()


def test_every_sample_is_as_likely():
    task, label = np.arange(5), np.zeros(5, np.int32)
    draws = [sample(task, label, 2, 0.1, seed).checked for seed in range(2_000)]
    counts = np.unique(draws, axis=0, return_counts=True)[1]
    low, high = binom.interval(0.9999, 2_000, 0.1)
    assert len(counts) == 10 and low <= counts.min() and counts.max() <= high


def test_a_later_order_frees_a_samples_labels_and_ends_its_claim():
    task, nobody = np.arange(100), np.empty(0, np.int64)
    drawn = sample(task, np.full(100, RIGHT), 50, 0.05, 0)
    orders = [JobOrder(nobody, nobody, stage="sample", frozen=drawn), JobOrder(nobody, nobody, stage="labels")]
    facts = ERROR, Reference.unrevised(np.where(drawn.checked, RIGHT, UNKNOWN), np.zeros(100, bool)), np.ones(100, bool)
    assert most_errors(standing_of(orders[:1], *facts)) == 4
    later = standing_of(orders, *facts)
    assert most_errors(later) == 50 and (later.label == UNKNOWN).all()


def test_samples_and_a_rule_share_one_risk():
    task, past = np.arange(10), [None]
    for size in (3, 0, 3):
        past.append(sample(task, task, size, next_sample_risk(0.06, past), 0))
    assert [part.risk for part in past[1:]] == pytest.approx([0.03, 0.01, 0.01])
    assert risk_left(0.06, past) == pytest.approx(0.02)  # An empty sample claims nothing, and so risks nothing.
    past += [toss_once(part, 0 * part, one_stage(1, 0.5, 2, 0.018), 0) for part in np.split(task, 2)]
    assert next_sample_risk(0.06, past) == pytest.approx(0.002 / 4)


def test_a_budget_raised_again_and_again_keeps_to_one_risk(tmp_path):
    rng = np.random.default_rng(0)
    truth, is_hard = rng.integers(2, size=500), rng.random(500) < 0.3
    sources = [cc.Source("judge", price=0.01), cc.Source("expert", price=1, expert=True)]
    for budget in (50, 65, 85, None):
        job = cc.Job(range(500), classes=[0, 1], sources=sources, target_error=0.1, budget=budget, folder=tmp_path)
        while (order := job.ask()) is not None:
            task, by_judge = order["task"].to_numpy(), (order["source"] == "judge").to_numpy()
            job.tell(order.with_columns(label=truth[task] ^ (by_judge & is_hard[task])))
    frozen = [order.frozen for order in job._job.store.ledger.orders]
    risks = [part.risk for part in frozen if isinstance(part, Sample) and part.checked.any()]
    assert len(risks) > 1
    assert sum(risks) + (job.status().certificate.counts[0].rule_risk or 0) <= 0.05 + 1e-12


@cache
def drifting_job():
    """Each result of a job whose judge goes bad after the pilot, and whose experts leave a few tasks."""
    rng = np.random.default_rng(0)
    truth, is_hard, is_left = rng.integers(2, size=600), rng.random(600) < 0.15, rng.random(600) < 0.02
    sources = [cc.Source("judge", price=0.01), cc.Source("expert", price=1, expert=True)]
    # Ids of one length sort as text in the order of their codes.
    job, results = cc.Job(range(1_000, 1_600), classes=[0, 1], sources=sources, target_error=0.1, seed=0), []
    while (order := job.ask()) is not None:
        task, by_judge = order["task"].to_numpy() - 1_000, (order["source"] == "judge").to_numpy()
        label = pl.Series(truth[task] ^ (by_judge & is_hard[task] & bool(results)))
        job.tell(order.with_columns(label=label).filter(by_judge | ~is_left[task]))
        job.give_up("expert")
        results.append((job.result(), job._job.store.ledger.standing))
    return job._job.store.ledger.orders, results, truth


def test_a_job_tosses_once_for_each_task_and_under_one_rule():
    frozen = [order.frozen for order in drifting_job()[0] if order.frozen]
    task = np.concatenate([part.task for part in frozen])
    assert len(task) == len(set(task.tolist())) > 0
    ((rule,),) = {part.rules for part in frozen}
    assert chance_to_miss(rule.allowed, rule.stages) <= rule.risk <= 0.05
    assert rule.allowed <= 60


def test_a_job_delivers_the_labels_that_it_froze():
    _, results, truth = drifting_job()
    assert results[-1][1].accepted.any()
    for result, proof in results:
        expected = np.where((result.tasks["source"] == "expert").fill_null(False), truth, proof.label)
        assert (result.tasks["label"].to_numpy() == expected)[proof.accepted].all()
        assert result.bounds["error"] == pytest.approx(most_errors(proof) / 600)


def revised(first, last):
    """Each task's first answer, and the one that counts now."""
    changed = np.flatnonzero((first != last) & (first != UNKNOWN))
    return Reference(
        answer=last,
        is_blind=first != UNKNOWN,
        given_up=np.zeros(len(last), bool),
        other_task=changed,
        other_answer=first[changed],
    )


@pytest.mark.parametrize(("keeps_first", "holds"), [(True, True), (False, False)])
def test_by_enumeration_experts_who_give_in_on_a_second_look_cannot_edit_errors_away(keeps_first, holds):
    """All labels are wrong by a blind answer. The first check of each run is then corrected to agree with its label."""
    rule, task, chance = rule_for(2, 2, 0.1), np.arange(8), 0.0
    for checked in map(np.array, product([False, True], repeat=8)):
        first = np.where(checked, RIGHT, UNKNOWN)
        last = np.where(checked & (checked.cumsum() == 1), WRONG, first)
        reference = revised(first if keeps_first else last, last)
        proof = standing([tossed(task, np.full(8, WRONG), checked, rule)], None, ERROR, reference, task >= 0)
        is_false = (proof.accepted & ~checked).sum() > proof.by_rule[0].left
        chance += is_false * np.where(checked, rate_of(rule), 1 - rate_of(rule)).prod()
    assert (0.0999 < chance <= 0.1) == holds


@pytest.mark.parametrize(
    ("first", "last", "left"),
    [(RIGHT, RIGHT, 1), (RIGHT, WRONG, 2), (WRONG, RIGHT, 2), (UNKNOWN, RIGHT, 2), (DECLINED, RIGHT, 1)],
)
def test_an_unchecked_label_lowers_the_bound_only_if_every_answer_and_a_blind_one_differ(first, last, left):
    frozen = tossed(np.arange(6), np.full(6, WRONG), np.zeros(6, bool), one_stage(2, 0.5, 2, 0.1))
    reference = revised(*(np.array([answer] + [UNKNOWN] * 5) for answer in (first, last)))
    assert standing([frozen], None, ERROR, reference, np.ones(6, bool)).by_rule[0].left == left


def test_a_declined_check_is_an_error_found_and_its_task_is_settled():
    answer = np.array([UNKNOWN, UNKNOWN, DECLINED, UNKNOWN, RIGHT, UNKNOWN, RIGHT, UNKNOWN])
    proof = standing(eight_accepted(), None, ERROR, revised(answer, answer), np.ones(8, bool))
    assert (proof.by_rule[0].found, proof.accepted.tolist(), proof.unproven) == (2, flags("yyyyy...", "y").tolist(), 2)
