"""Every reference vector, with all its expected values. A check is named after the start of a vector's name."""

import json
import math
from itertools import product

import numpy as np
import pytest
from scipy.stats import binom

from crowdcost import theory as t
from crowdcost.papers.splitting import split_workers
from crowdcost.papers.trees import one_split

RULES = {"MV": "majority", "WMV": "weighted", "linear": "linear", "HDS": "one-coin"}
CHECKS = {}


def check(*prefixes):
    def register(function):
        CHECKS.update(dict.fromkeys(prefixes, function))
        return function

    return register


def pool_of(v):
    if "q" in v:
        return t.Confusions.from_row(v["q"], truth=v["truth"])
    return t.Accuracies(v.get("pool_w", v.get("w")), shares=v.get("pool_prob"), classes=v.get("K", 2))


def pac(v):
    return {"epsilon": v["eps"], "delta": v["delta"], "hypotheses": v["H"]}


def lemma_tasks(v, error):
    """Lemma 3 unrounded: the printed cost without its overlap."""
    return t.printed_cost_complexity(0.7, error, **pac(v)) / t.printed_overlap(0.7, error)


def unrounded(error_at, target, overlap=1000):
    """The real overlap at which a bound of the form a * exp(-b n) meets the target."""
    first, second = error_at(overlap), error_at(2 * overlap)
    return overlap + overlap * math.log(first / target) / math.log(first / second)


@check("majority_error", "normal_approximation")
def _(v):
    return {
        "error": t.majority_error(v["w"], v["n"]),
        "approximation": t.normal_error(v["w"], v["n"]),
        "printed_sum_from_1": t.printed_majority_error(v["w"], v["n"]) if v["n"] % 2 else None,
    }


@check("plurality")
def _(v):
    return {"error": t.majority_error(pool_of(v), v["n"])}


@check("minimum_labels")
def _(v):
    return {"n": t.least_overlap(v["w"], v["eta"]), "printed_n": t.printed_least_overlap(v["w"], v["eta"])}


@check("crowd_versus_expert")
def _(v):
    return {
        "cheaper": [t.crowd_is_cheaper(v["w"], v["eta"], price=v["c_crowd"], expert_price=c) for c in v["c_expert"]]
    }


@check("hoeffding_labels")
def _(v):
    pool = pool_of(v)
    n = t.hoeffding_overlap(pool, v["eta"])
    real = unrounded(lambda overlap: t.hoeffding_error(pool, overlap), v["eta"])
    return {"n": n, "n_real": real, "error_at_n": t.majority_error(pool, n)}


@check("clean_sample_size")
def _(v):
    return {"M": t.clean_sample_size(**pac(v))}


@check("noisy_disagreement")
def _(v):
    return {"value": t.noisy_disagreement(v["true_error"], v["eta"])}


@check("noisy_sample_size")
def _(v):
    assert t.calibration_tasks(v["eta"], **pac(v)) == t.noisy_sample_size(v["eta"], **pac(v))
    return {"M": t.noisy_sample_size(v["eta"], **pac(v)), "M_real": lemma_tasks(v, v["eta"])}


@check("noisy_sample_size_sharp")
def _(v):
    return {"M": t.noisy_sample_size(v["eta"], sharp=True, **pac(v))}


@check("constant_C")
def _(v):
    return {"eta_star": t.ETA_STAR, "C": t.BUDGET_CONSTANT, "w_switch": 1 - t.ETA_STAR}


@check("figure2_curve")
def _(v):
    factors = [t.budget_factor(x) for x in v["x"]]
    return {"phi": factors, "lnln_phi": np.log(np.log(factors)).tolist()}


@check("total_labels")
def _(v):
    single = lemma_tasks(v, 1 - v["w"])
    assert t.cheapest_budget(v["w"], **pac(v)).labels == math.ceil(single)
    totals = {f"eq{number}": t.printed_total_labels(v["w"], equation=number, **pac(v)) for number in (10, 11)}
    return {**totals, "single_label_real": single}


@check("integer_plan")
def _(v):
    budget = t.total_budget(v["w"], **pac(v))
    return {"n": budget.overlap, "M": budget.tasks, "total": budget.labels}


@check("figure4_instances")
def _(v):
    bought = [each for each in one_split(np.zeros(3000, bool), 0, 0)[1] if each.accuracy == v["w"]]
    assert [each.overlap for each in bought] == v["n"]
    return {
        "instances": [len(each.rows) for each in bought],
        "label_error": [t.majority_error(v["w"], n) for n in v["n"]],
    }


@check("mu_")
def _(v):
    return {name: -t.score_moments(pool_of(v), rule=rule).gap for name, rule in RULES.items()}


@check("theorem2_mixed_crew")
def _(v):
    return {"bound": t.crew_error_bound(v["w"]), "error": t.crew_majority_error(v["w"])}


@check("theorem2_wrong_sign")
def _(v):
    crew = [v["w"]] * v["n"]
    assert isinstance(t.crew_error_bound(crew), t.NoGuarantee)
    return {"printed_bound": t.printed_crew_bound(crew), "error": t.crew_majority_error(crew)}


@check("theorem2_wrong_pair")
def _(v):
    crew = pool_of(v).matrices.repeat(v["n"], axis=0)
    assert t.crew_error_bound(crew) == 1
    return {
        "bound_with_rival_2": t.printed_crew_bound(crew, rival=2),
        "bound_with_worst_rival": t.printed_crew_bound(crew, rival=1),
        "error": t.majority_error(crew, v["n"]),
    }


@check("theorem1_three_forms")
def _(v):
    pool, eta = pool_of(v), v["eta"]
    return {
        "G": t.score_moments(pool).gap,
        "V": t.score_moments(pool).variance,
        "n_printed_real": t.printed_overlap(pool, eta),
        "n_printed": math.ceil(t.printed_overlap(pool, eta)),
        "n_derived": math.ceil(t.printed_overlap(pool, eta, form="proof")),
        "n_valid": t.cost_complexity(pool, eta).overlap,
        "n_exact": t.least_overlap(pool, eta),
    }


@check("theorem1_cost")
def _(v):
    return {"cost_real": t.printed_cost_complexity(pool_of(v), v["eta"], **pac(v))}


def crews(v):
    """Each mix of a two-accuracy pool, with its probability."""
    (poor, good), n = v["pool_w"], v["n"]
    return [([good] * k + [poor] * (n - k), binom.pmf(k, n, v["pool_prob"][1])) for k in range(n + 1)]


@check("geometric_mean")
def _(v):
    return {
        "geometric_mean": t.printed_geometric_mean(pool_of(v), v["n"]),
        "arithmetic_mean": sum(chance * t.printed_crew_bound(crew) for crew, chance in crews(v)),
        "error_ties_lost": sum(chance * math.ceil(t.crew_majority_error(crew)) for crew, chance in crews(v)),
        "error": t.majority_error(pool_of(v), v["n"]),
    }


@check("fixed_crew_exceeds")
def _(v):
    return {
        "mean_error": t.majority_error(pool_of(v), v["n"]),
        "share_of_crews_above_eta": sum(chance for crew, chance in crews(v) if t.crew_majority_error(crew) > v["eta"]),
    }


@check("fixed_crew_high")
def _(v):
    pool = t.Accuracies([0.1, 0.9], shares=[1, 3])
    moments = t.score_moments(pool)
    assert (moments.gap, moments.reach, moments.spread) == pytest.approx((v["G"], v["R"], v["mu_range"]))
    return {"n": t.fixed_crew_overlap(pool, v["eta"], delta=v["delta"])}


@check("theorem1_bad_pool")
def _(v):
    assert isinstance(t.cost_complexity(v["w"], v["eta"]), t.NoGuarantee)
    n = math.ceil(t.printed_overlap(v["w"], v["eta"]))
    return {"n_printed": n, "error": t.majority_error(v["w"], n)}


@check("theorem1_item_difficulty")
def _(v):
    n = math.ceil(t.printed_overlap(t.Accuracies(v["item_w"], shares=v["item_prob"]), v["eta"]))
    return {"n_printed": n, "error": np.dot(v["item_prob"], [t.majority_error(w, n) for w in v["item_w"]])}


@check("corollary3_factor_4")
def _(v):
    n = math.ceil(t.printed_overlap(v["w"], v["eta"], form="identical"))
    return {
        "n_printed": n,
        "error_at_printed": t.majority_error(v["w"], n),
        "n_valid": t.hoeffding_overlap(v["w"], v["eta"]),
        "n_exact": t.least_overlap(v["w"], v["eta"]),
    }


@check("corollary3_cost")
def _(v):
    accuracy, eta = (1 - v["mu"]) / 2, v["eta"]
    overlap, tasks = unrounded(lambda n: t.hoeffding_error(accuracy, n), eta), lemma_tasks(v, eta)
    whole = t.cost_complexity(accuracy, eta, rule="weighted", **pac(v))
    assert whole.labels == math.ceil(overlap) * math.ceil(tasks)
    printed = t.printed_cost_complexity(accuracy, eta, form="identical", **pac(v))
    return {"printed_real": printed, "valid_real": overlap * tasks}


@check("corollary2_K")
def _(v):
    crew, rivals = pool_of(v), v["K"] - 1
    exponent = t.printed_linear_vote_exponent(crew, literal=False)
    # The valid bound is capped at 1 and the vector is not, so scale down from a crew ten times the size.
    larger = t.linear_vote_bound(v["w"] * 10, classes=v["K"])
    return {
        "F": v["K"] * rivals * math.sqrt((math.log(rivals) - exponent) / 2),
        "printed_with_right_F": math.exp(exponent),
        "valid_estimated_weights": rivals * (larger / rivals) ** 0.1,
        "valid_known_weights": t.linear_vote_bound(crew, estimated=False),
    }


@check("corollary2_garbled")
def _(v):
    crew = [v["w"]] * v["n"]
    exponent = t.printed_linear_vote_exponent(crew)
    return {
        "F_as_printed": math.sqrt(-2 * exponent),
        "ln_printed_bound": exponent,
        "error": t.crew_majority_error(crew),
    }


@check("corollary2_constant")
def _(v):
    classes, w, n = v["K"], v["w"], v["n"]
    rival = (1 - w) / (classes - 1)
    step = np.zeros(2 * classes - 1)  # The rival's gain, from -(K - 1) to K - 1.
    for (weight, chance), (sign, label_chance) in product(
        [(classes - 1, w), (-1, 1 - w)], [(-1, w), (1, rival), (0, 1 - w - rival)]
    ):
        step[classes - 1 + sign * weight] += chance * label_chance
    gains = np.polynomial.polynomial.polypow(step, n)
    at_least = gains[n * (classes - 1) + 1 :].sum()
    assert t.linear_vote_bound([w] * n, classes=classes) > at_least
    printed = math.exp(t.printed_linear_vote_exponent([w] * n, classes=classes, literal=False))
    return {"printed_with_right_F": printed, "error_lower_bound": at_least}


@check("corollary4")
def _(v):
    return corollary(v, "majority")


@check("corollary6")
def _(v):
    return corollary(v, "one-coin")


@check("pool_")
def _(v):
    return corollary(v, RULES[v["rule"]])


def corollary(v, rule):
    pool = pool_of(v)
    printed, moments = t.printed_overlap(pool, v["eta"], form="corollary", rule=rule), t.score_moments(pool, rule=rule)
    return {
        "G": moments.gap,
        "V": moments.variance,
        "R": moments.reach,
        "n_printed_real": printed,
        "n_printed": math.ceil(printed),
        "error_at_printed": t.majority_error(pool, math.ceil(printed)),
        "n_valid": t.hoeffding_overlap(pool, v["eta"], rule=rule),
    }


@check("eq13_K")
def _(v):
    return {"error": t.independent_learned_error(v["e"], v["d"], classes=v["K"])}


@check("eq13_dependence")
def _(v):
    w = np.array(v["w"])
    weights = np.log(w / (1 - w))
    signs = np.array(list(product([1, -1], repeat=len(w))))
    differs = np.where(signs > 0, w, 1 - w).prod(axis=1) @ ((signs @ weights > 0) != (signs.sum(axis=1) > 0))
    error, learned = t.weighted_vote_error(w, weights), t.crew_majority_error(w)
    low, high = t.learned_error_range(error, differs)
    assert low <= learned <= high
    return {"e": error, "d": differs, "eq13": t.independent_learned_error(error, differs), "error_h": learned}


@check("crossover")
def _(v):
    size, errors = {"delta": v["delta"], "hypotheses": v["H"]}, (v["eta_MV"], v["eta_f"])
    printed, scale = t.printed_crossover_tasks(*errors, **size), 10**6 * t.learned_error_bound(0, 10**6, **size) ** 2
    valid = scale / (v["eta_MV"] - v["eta_f"]) ** 2
    assert t.crossover_tasks(*errors, **size) == math.ceil(valid)
    return {
        "T_printed_real": printed,
        "T_valid_real": valid,
        "bound_at_printed_T": errors[1] + (scale / printed) ** 0.5,
    }


@check("learning_curve")
def _(v):
    return {"bound": t.learned_error_bound(v["eta_f"], v["T"], delta=v["delta"], hypotheses=v["H"])}


@check("hypothesis_count")
def _(v):
    def needed(tasks):
        return t.calibration_tasks(
            v["eta"], epsilon=v["eps"], delta=v["delta"], log_hypotheses=tasks * math.log(v["K"])
        )

    return {"slope": needed(10**12) / 10**12, "has_solution": any(needed(n) <= n for n in range(1, 2000))}


@check("job_cost")
def _(v):
    return {
        "labels_MV": t.job_labels(v["N"], v["n_MV"]),
        "labels_f": t.job_labels(v["N"], v["n_f"], calibration_tasks=v["T"]),
        "smallest_N_where_f_is_cheaper": t.break_even_tasks(v["n_MV"], v["n_f"], v["T"]),
    }


@check("split_worker")
def _(v):
    split = split_workers(np.zeros(v["answers"], np.int32), v["x"], np.random.default_rng(0))
    return {"sizes": np.bincount(split).tolist()}


@check("poisson_binomial")
def _(v):
    return {"error": t.crew_majority_error(v["w"], classes=v["K"])}


@check("weighted_")
def _(v):
    return {"error": t.weighted_vote_error(v["w"], v["weights"], classes=v["K"])}


def chernoff_base(pool, rule):
    return (t.chernoff_error(pool, 50, rule=rule) / (pool.classes - 1)) ** (1 / 50)


@check("chernoff_MV")
def _(v):
    return {"base": chernoff_base(pool_of(v), "majority"), "n": t.chernoff_overlap(pool_of(v), v["eta"])}


@check("chernoff_pool")
def _(v):
    return {f"base_{name}": chernoff_base(pool_of(v), rule) for name, rule in RULES.items()}


@check("chernoff_beta")
def _(v):
    return {"base": chernoff_base(t.BetaPool(v["beta_a"], v["beta_b"]), "one-coin")}


@check("chernoff_information")
def _(v):
    return {
        "I": t.chernoff_information(v["confusion"], fixed_crew=True),
        "bhattacharyya": t.bhattacharyya_exponent(v["confusion"], fixed_crew=True),
    }


@check("lower_bound_fixed")
def _(v):
    return {"n_lower": t.overlap_lower_bound(v["w"], v["eta"]), "n_exact": t.least_overlap(v["w"], v["eta"])}


@check("lead_by_j_w")
def _(v):
    lead = t.least_lead(v["w"], v["eta"])
    outcome, floor = t.stop_at_lead(v["w"], lead), t.sequential_lower_bound(v["w"], v["eta"])
    return {"j": lead, "error": outcome.error, "expected_labels": outcome.labels, "lower_bound_expected_labels": floor}


@check("lead_by_j_capped")
def _(v):
    outcome = t.stop_at_lead(v["w"], v["j"], max_overlap=v["cap"])
    return {"error": outcome.error, "expected_labels": outcome.labels}


@check("allocation_w")
def _(v):
    n = t.best_repeats(v["w"], task_price=v["kappa"])
    return {"n": n, "J": t.repeat_cost(v["w"], n, task_price=v["kappa"])}


@check("allocation_limited")
def _(v):
    return {"n": t.cheapest_budget(v["w"], max_tasks=v["M_available"], **pac(v)).overlap}


def test_every_vector(shared, subtests):
    reference = json.loads((shared / "theory_values.json").read_text())
    assert reference["vectors"]
    for vector in reference["vectors"]:
        with subtests.test(vector["name"]):
            prefixes = [prefix for prefix in CHECKS if vector["name"].startswith(prefix)]
            assert prefixes, "this vector has no check"
            found = CHECKS[max(prefixes, key=len)](vector["inputs"])
            for name, expected in vector["expected"].items():
                exact = not np.issubdtype(np.asarray(expected).dtype, np.floating)
                close = pytest.approx(expected, rel=reference["rel_tolerance"], abs=0)
                assert found[name] == (expected if exact else close), name
