"""With a recall or a precision among the targets, find the loss that makes the most of one way to buy labels."""

from collections.abc import Callable

import numpy as np

from crowdcost.core.labels import Floats
from crowdcost.planning.forecasting.curve import SHARES
from crowdcost.planning.forecasting.projection import Projection
from crowdcost.planning.terms import Terms
from crowdcost.specification.loss import Loss
from crowdcost.specification.targets import Targets

_PER_DOUBLING = 4  # Of the weights tried. Each new one takes a forecast.
_CROWD_BILL = 0.1  # As a share of the tasks sent to experts. A target that needs no experts still costs something.


def balances(project: Callable[[Loss], Projection], terms: Terms) -> list[Projection]:
    """The best without experts, and the one that needs fewest of them. No price changes either."""
    if not (targets := terms.targets).by_class:
        return [project(terms.targets.loss())]
    most = 1.0 if terms.max_expert_tasks is None else terms.max_expert_tasks / terms.tasks
    shares = SHARES[most >= SHARES]

    def experts_needed(loss: Loss) -> Floats:
        """Each target's least share. One that no share meets counts as 1 plus its strain."""
        strain = _strain(project(loss), targets, shares, terms.tasks, terms.level, terms.expert_error)
        # From the most experts down, the worst strain so far rises, so it can be inverted.
        rising = np.maximum.accumulate(strain[:, ::-1], axis=1)
        needed = [np.interp(1, own, shares[::-1]) if own[0] <= 1 else 1 + own[0] for own in rising]
        return np.array(needed) + _CROWD_BILL

    without_experts = alone(project, targets, terms.tasks, terms.level)
    with_experts = project(targets.balanced_loss(experts_needed, per_doubling=_PER_DOUBLING))
    return list(dict.fromkeys([without_experts, with_experts]))


def alone(project: Callable[[Loss], Projection], targets: Targets, tasks: int, level: float) -> Projection:
    """The best balance without experts."""

    def strain(loss: Loss) -> Floats:
        return _strain(project(loss), targets, SHARES[:1], tasks, level, 0.0)[:, 0]

    return project(targets.balanced_loss(strain, per_doubling=_PER_DOUBLING))


def _strain(
    found: Projection, targets: Targets, shares: Floats, tasks: int, level: float, expert_error: float
) -> Floats:
    """[limited target, share], at the high end of the interval."""
    level = targets.level_for_each(level)
    return targets.strain([one.interval(shares, tasks, level, expert_error=expert_error).high for one in found.curves])
