"""Which of several sources are worth asking at all."""

from dataclasses import replace

from crowdcost.core.labels import Flags
from crowdcost.policy.certify.aiming import ProofTerms, cheapest_aim
from crowdcost.policy.certify.error_budget import ErrorBudget
from crowdcost.policy.certify.fitted_model import FittedModel
from crowdcost.policy.certify.frontier import frontier
from crowdcost.policy.certify.lookahead import Route
from crowdcost.policy.source_choice import Chosen, stepwise

_NEGLIGIBLE = 0.02  # Of the job's cost: what the free steps may come to for all tasks.
_PATHS = 500


def with_panel(fitted: FittedModel, is_undecided: Flags, error_budget: ErrorBudget, terms: ProofTerms) -> FittedModel:
    """Choose by forward selection, for the undecided tasks, by the cost of labels and proof together.

    A source that the job has begun to buy from stays.
    """
    state, every, evidence = fitted.state, fitted.route, fitted.evidence
    if len(codes := sorted(set(every.source.tolist()))) < 2:
        return fitted
    price = state.expert_price

    def route(chosen: Chosen) -> Route:
        return Route.of({code: state.sources[code] for code in chosen}, free)

    def job_cost(route: Route) -> float:
        ahead = frontier(replace(fitted, route=route).paths(is_undecided, _PATHS), error_budget, price)
        # One stage ranks the sources as well as two, and is quicker.
        aim = cheapest_aim(ahead, replace(terms, in_stages=False), fitted.spread)
        return state.spent + aim.mean_cost(fitted.spread)

    def with_one_more(chosen: Chosen) -> list[Chosen]:
        return [(*chosen, code) for code in codes if code not in chosen]

    for_all_tasks = state.offered.sum() * state.prices[every.source].cumsum()
    free = int((for_all_tasks <= _NEGLIGIBLE * job_cost(every)).sum())
    begun = evidence.sources_of(evidence.round >= evidence.pilot_rounds)
    kept = tuple(code for code in codes if code in every.source[:free] or code in begun)
    return fitted.with_route(route(stepwise(kept, with_one_more, lambda chosen: job_cost(route(chosen)))))
