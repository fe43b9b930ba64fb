"""The table of strategies. Each proposes the policies that a plan should try."""

from collections.abc import Callable, Sequence

from crowdcost.policy.strategies import adaptive, dropping, fixed, qualify
from crowdcost.policy.strategies.base import Brief, CrowdPolicy

# Experts may follow any crowd policy, so their strategies propose none. A fixed overlap and then experts is `escalate`.
STRATEGIES: dict[str, Sequence[Callable[[Brief], Sequence[CrowdPolicy]]]] = {
    "fixed": [fixed.candidates],
    "escalate": [],
    "adaptive": [adaptive.candidates],
    "screen": [dropping.candidates, qualify.candidates],
    "expert": [],
    "cascade": [],  # Found on the gold, by cascade_search.py.
}
EXPERT_STRATEGIES = ("escalate", "expert")


def usual_strategies(*, by_source: bool, has_experts: bool) -> tuple[str, ...]:
    """With a price for each source, a cascade takes the place of every other way to buy from a crowd."""
    names = [name for name in STRATEGIES if name == "expert" or (name == "cascade") == by_source]
    return tuple(name for name in names if has_experts or name not in EXPERT_STRATEGIES)
