"""The table of strategies. Each proposes the policies that a plan should try."""

from collections.abc import Callable, Sequence

from crowdcost.policy.strategies import adaptive, dropping, fixed, qualify
from crowdcost.policy.strategies.base import CrowdPolicy, PlanningContext

# Experts may follow any crowd policy, so their strategies propose none. A fixed overlap and then experts is `escalate`.
STRATEGIES: dict[str, Sequence[Callable[[PlanningContext], Sequence[CrowdPolicy]]]] = {
    "fixed": [fixed.candidates],
    "escalate": [],
    "adaptive": [adaptive.candidates],
    "screen": [dropping.candidates, qualify.candidates],
    "expert": [],
    "cascade": [],  # Found on the gold, by cascade_search.py.
}
EXPERT_STRATEGIES = ("escalate", "expert")
# The others steer by the answers to one question, and each question is simulated on its own.
STRATEGIES_BY_QUESTION = ("fixed", "escalate", "expert", "cascade")


def usual_strategies(*, by_source: bool, has_experts: bool, by_question: bool) -> tuple[str, ...]:
    """With a price for each source, a cascade takes the place of every other way to buy from a crowd."""
    names = STRATEGIES_BY_QUESTION if by_question else tuple(STRATEGIES)
    priced = [name for name in names if name == "expert" or (name == "cascade") == by_source]
    return tuple(name for name in priced if has_experts or name not in EXPERT_STRATEGIES)
