"""What should I buy, and what will it cost?"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import polars as pl

from crowdcost.api.pilot import MOST_CLASSES, MOST_OVERLAP, check_pool, pilot_targets, pilot_votes
from crowdcost.api.plan_result import Plan
from crowdcost.api.pricing import find_pricing, refuse_with_prices, require_gold
from crowdcost.api.result import require_labels
from crowdcost.api.several.each import takes_several
from crowdcost.api.targets import Costs, targets_in
from crowdcost.api.terms import as_settings, check_currency, check_terms
from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.kernels import meanwhile
from crowdcost.core.labels import Labels, Votes
from crowdcost.core.phrases import as_given
from crowdcost.core.progress import Progress, between
from crowdcost.formats.tables.opening import Readable
from crowdcost.models.aggregation.methods import Method, check_method
from crowdcost.planning.advice import Advice, advise, study, study_sources
from crowdcost.planning.best_case import best_case, next_pilot
from crowdcost.planning.class_errors import ClassErrors
from crowdcost.planning.forecasting.crossover import crossover
from crowdcost.planning.forecasting.measured import dependence
from crowdcost.planning.forecasting.scenario import Scenario, fit_scenario
from crowdcost.planning.options import Option
from crowdcost.planning.quoting import job_quote
from crowdcost.planning.steps import PilotFiles
from crowdcost.planning.terms import Terms
from crowdcost.planning.textbook import Formula, guarantee, pilot_accuracy, textbook
from crowdcost.planning.whole_price import with_gold_priced
from crowdcost.policy.trust import gold_sample
from crowdcost.report.plan_facts import PilotFacts, SourceEvidence
from crowdcost.report.text import assumptions
from crowdcost.report.text import plan as plan_text
from crowdcost.report.text import sources as sources_text
from crowdcost.specification.targets import Rates

__all__ = ["Option", "Plan", "plan"]

_USUAL_MAX_OVERLAP = 15
_FITTING = 0.3  # About this share of the time.
_EXACT_ONLY = Formula(reason="it counts every wrong label alike")


@takes_several
def plan(
    labels: Labels | None = None,
    *,
    tasks: int,
    price: float | None = None,
    prices: Readable | None = None,
    target_error: float | str | None = None,
    target_recall: Rates | None = None,
    target_precision: Rates | None = None,
    tolerance: int | None = None,
    costs: Costs | None = None,
    budget: float | None = None,
    fee: float | str = 0.0,
    expert_price: float | None = None,
    expert_error: float | str = 0.0,
    max_expert_tasks: int | None = None,
    max_overlap: int | None = None,
    strategies: Iterable[str] | None = None,
    method: Method | None = None,
    test_questions: int | None = None,
    pass_mark: float | str | None = None,
    labels_per_worker: float | None = None,
    pool_size: int | str | None = None,
    accuracy: float | str | None = None,
    classes: int | None = None,
    level: float | str = 0.9,
    currency: str = "$",
    seed: int = 0,
    progress: Progress | None = None,
) -> Plan:
    """Find the cheapest purchase that meets the targets, or the least error that `budget` buys.

    Args:
        labels: The pilot, with as much gold as there is. Without one, give `accuracy` and `classes` for a best case.
        tasks: The new tasks to label; the pilot's are not counted.
        price: What one crowd label costs.
        prices: Instead, a price for each source that can be asked by name: `{worker: price}`, or a file or frame with
            `worker` and `price`, where a `source` column makes pools. Default: the labels' own `price` column.
        target_error: The share of wrong final labels that you can accept, as `0.12` or `"12%"`. With `costs`,
            the mean cost per task.
        target_recall: The share of each named class that must be found, as `{label: rate}`.
        target_precision: The share of each named class's final labels that must be right, given the same way.
        tolerance: For ordered classes: a label at most this many grades off is no error.
        costs: What mistakes cost, as `{(true, given): cost}` or a table. Any other costs 1.
        budget: What you can spend, instead of a target.
        fee: The platform's percentage on crowd labels.
        expert_price: What one expert's label costs. Without it, no plan uses experts.
        expert_error: The share of tasks that an expert gets wrong.
        max_expert_tasks: The most tasks that experts can take.
        max_overlap: The most labels that a task may get. Default: 15, or 300 before a pilot.
        strategies: Any of "fixed", "escalate", "adaptive", "screen" and "expert". Default: all that apply. With
            "escalate" among them, experts may also follow "adaptive" and "screen". With `prices`, "cascade" and
            "expert" apply.
        method: How labels will be combined. Default: the better of "auto" and "majority".
        test_questions: The length of the qualification test that "screen" prices. Default: the most useful.
        pass_mark: The share of those questions that a worker must get right. Default: the most useful.
        labels_per_worker: How many labels each worker of an open pool will give. Default: as in the pilot.
        pool_size: The number of workers who will do the whole job, or "open". Default: the pilot's workers if
            nearly all of them saw a third of its tasks, else open.
        accuracy: Before a pilot: the share of crowd labels that you expect to be true.
        classes: The number of classes: needed before a pilot, or if the pilot lacks some.
        level: The chance that the job's error lies between an option's `low` and `high`.
        currency: The sign or code that amounts are shown with.
        seed: The same input and seed give the same result.
        progress: Called with the share of the work that is done.
    """
    usual = MOST_OVERLAP if labels is None else _USUAL_MAX_OVERLAP
    pricing = find_pricing(labels if labels is None else require_labels(labels), price, prices, needed=True)
    if pricing.prices:
        refuse_with_prices(method=method, test_questions=test_questions, pass_mark=pass_mark)
        refuse_with_prices(labels_per_worker=labels_per_worker, pool_size=pool_size)
    targets, method = targets_in(locals()), None if method is None else check_method(method)
    if labels is None and not targets.is_plain:
        raise InputError("Recall, precision, tolerance and costs need a pilot, which shows which mistakes are made.")
    terms = check_terms(
        tasks=tasks,
        targets=targets if labels is None else pilot_targets(targets, labels, classes, method),
        budget=budget,
        pricing=pricing,
        fee=fee,
        expert_price=expert_price,
        expert_error=expert_error,
        max_expert_tasks=max_expert_tasks,
        max_overlap=usual if max_overlap is None else max_overlap,
        strategies=strategies,
        method=method,
        test_questions=test_questions,
        pass_mark=pass_mark,
        level=level,
    )
    pool_size, labels_per_worker = check_pool(pool_size, labels_per_worker)
    seed = checks.count("seed", seed, least=0)
    settings = {"currency": check_currency(currency), "seed": seed}
    if labels is None:
        return _before_pilot(accuracy, classes, _within_pool(terms, pool_size), settings)
    if accuracy is not None:
        raise InputError("Give a pilot or an accuracy, not both: a pilot measures the accuracy.")
    votes, progress = pilot_votes(labels, classes), progress or (lambda _: None)
    if terms.prices:
        files = PilotFiles(
            stand_in=["pilot.csv", "--gold", "gold.csv"], prices=None if prices is None else "prices.csv"
        )
        return _from_sources(labels, votes, terms, settings, progress, pricing.notes)._reading_pilot_from(files)
    fitting, studying = between(progress, 0, _FITTING), between(progress, _FITTING, 1)
    scenario = fit_scenario(
        votes, pool_size=pool_size, labels_per_worker=labels_per_worker, seed=seed, progress=fitting
    )
    return _from_pilot(labels, scenario, _within_pool(terms, scenario.most_overlap), settings, studying, pricing.notes)


def _within_pool(terms: Terms, size: int | str | None) -> Terms:
    return replace(terms, max_overlap=min(terms.max_overlap, size)) if isinstance(size, int) else terms


def _from_pilot(
    labels: Labels,
    scenario: Scenario,
    terms: Terms,
    settings: dict[str, Any],
    progress: Progress,
    on_prices: tuple[str, ...],
) -> Plan:
    with meanwhile(lambda: job_quote(scenario.fitted, terms, scenario.seed)) as quoted:
        found, quote = study(scenario, terms, progress), quoted()
    advice = _applicable(advise(found, terms, scenario.fitted_gold), terms)
    advice = with_gold_priced(advice, found, terms, scenario.pilot_overlap * terms.label_price)
    accuracy, classes, currency = pilot_accuracy(scenario), scenario.pilot.classes, settings["currency"]
    formulas = textbook(accuracy, classes, terms), guarantee(accuracy, classes, terms)
    premise = assumptions.premise(dependence(scenario.pilot), scenario.fitted_gold > 0)
    notes = [f"{assumptions.basis(scenario)} {plan_text.formulas(*formulas, terms, currency)} {premise}"]
    if not terms.targets.is_plain:
        formulas, notes = (_EXACT_ONLY, _EXACT_ONLY), [assumptions.basis(scenario)]
    notes += [option._purchase.note for option in advice.options if option._purchase and option._purchase.note]
    pays = None
    if terms.max_overlap > 1 and terms.method != "majority" and terms.targets.is_plain:
        overlap = min(terms.max_overlap, max(3, min(5, round(advice.nearest.overlap))))
        pays = crossover(scenario, terms.method or "auto", overlap)
        notes.append(plan_text.method_advice(pays, advice.best.method if advice.best else None))
    by_class, class_warnings = _by_class(labels, scenario.pilot, advice.nearest, terms)
    pool = scenario.pool
    return Plan(
        by_class=by_class,
        quote=quote,
        crossover=pays,
        textbook=formulas[0],
        guarantee=formulas[1],
        warnings=(
            *assumptions.pilot_warnings(scenario, labels._origin.test_questions, terms.max_overlap),
            *assumptions.target_warnings(terms.targets, scenario.fitted),
            *class_warnings,
            *plan_text.borderline_warnings(advice.borderline, currency),
        ),
        assumptions=(
            *assumptions.target_assumptions(terms.targets, terms.level),
            *assumptions.crowd_assumptions(scenario, terms.level),
            *on_prices,
            *assumptions.price_assumptions(terms, currency),
        ),
        _advice=advice,
        _terms=terms,
        _basis=(assumptions.basis(scenario),),
        _notes=tuple(notes),
        _pilot_files=PilotFiles(stand_in=["pilot.csv", *(["--gold", "gold.csv"] if scenario.fitted_gold else [])]),
        _evidence=PilotFacts(labels, scenario, found),
        settings=as_settings(terms)
        | {
            "labels_per_worker": None if pool.size else pool.labels_per_worker,
            "pool_size": pool.size or "open",
            "accuracy": None,
            "classes": classes,
        }
        | settings,
    )


def _from_sources(
    labels: Labels,
    votes: Votes,
    terms: Terms,
    settings: dict[str, Any],
    progress: Progress,
    on_prices: tuple[str, ...],
) -> Plan:
    assert terms.prices
    gold, currency = require_gold(gold_sample(votes)), settings["currency"]
    found = study_sources(gold, terms, settings["seed"], progress)
    advice = _applicable(advise(found, terms, gold.tasks), terms)
    by_class, class_warnings = _by_class(labels, gold, advice.nearest, terms)
    no_formula = Formula(reason="it takes all labels to be equally good and equally dear")
    evidence = SourceEvidence(labels, gold, found)
    basis = sources_text.table(gold, terms, currency, advice.nearest), sources_text.basis(evidence, terms.prices)
    return Plan(
        by_class=by_class,
        textbook=no_formula,
        guarantee=no_formula,
        warnings=(
            *sources_text.warnings(evidence, terms.prices),
            *assumptions.target_warnings(terms.targets, gold),
            *class_warnings,
            *plan_text.borderline_warnings(advice.borderline, currency),
        ),
        assumptions=(
            *assumptions.target_assumptions(terms.targets, terms.level),
            *sources_text.assumptions(terms),
            *on_prices,
            *assumptions.price_assumptions(terms, currency),
        ),
        _advice=advice,
        _terms=terms,
        _basis=basis,
        _notes=basis,
        _evidence=evidence,
        settings=as_settings(terms)
        | {"labels_per_worker": None, "pool_size": None, "accuracy": None, "classes": votes.classes}
        | settings,
    )


def _by_class(labels: Labels, pilot: Votes, option: Option, terms: Terms) -> tuple[pl.DataFrame | None, list[str]]:
    errors, names = ClassErrors.of(pilot, terms), labels._ids.classes
    if (found := errors.missed(option)) is None:
        return None, []
    columns = {"share": found[0], "gold": errors.gold.astype(int), **found[1]._asdict()}
    table = pl.DataFrame(columns).head(len(names)).insert_column(0, names.alias("label"))
    return table, plan_text.class_warnings(errors.risk(option), names)


def _before_pilot(accuracy: float | str | None, classes: int | None, terms: Terms, settings: dict[str, Any]) -> Plan:
    if accuracy is None or classes is None:
        raise InputError("Give a pilot, or for a best case both the crowd's --accuracy and the number of --classes.")
    if terms.method not in (None, "majority") or terms.test_questions or terms.pass_mark:
        raise InputError("Before a pilot only a plain majority vote can be planned: other methods and tests need one.")
    accuracy, classes = checks.rate("accuracy", accuracy), checks.count("classes", classes, least=2, most=MOST_CLASSES)
    terms = replace(terms, targets=terms.targets.for_classes(range(classes)))
    advice = _applicable(best_case(accuracy, classes, terms), terms)
    formulas = textbook(accuracy, classes, terms), guarantee(accuracy, classes, terms)
    premise = (
        f"Every label is true with a chance of {as_given(accuracy)}, whatever the task and the other labels, and "
        f"mistakes spread evenly over the other classes. Errors are those of an exact formula for majority vote."
    )
    return Plan(
        textbook=formulas[0],
        guarantee=formulas[1],
        next_pilot=next_pilot(advice.crowd.error, classes, terms),
        assumptions=(premise, *assumptions.price_assumptions(terms, settings["currency"])),
        _advice=advice,
        _terms=terms,
        _notes=(plan_text.formulas(*formulas, terms, settings["currency"]),),
        settings=as_settings(terms)
        | {"labels_per_worker": None, "pool_size": None, "accuracy": accuracy, "classes": classes}
        | settings,
    )


def _applicable(advice: Advice | None, terms: Terms) -> Advice:
    if advice is None:
        raise InputError(
            f"None of the strategies asked for applies ({', '.join(terms.strategies)}). Before a pilot only fixed and "
            "expert do; adaptive needs an overlap of 3, screen needs weak workers or gold for a test, and experts "
            "must be able to take the tasks."
        )
    return advice
