"""The one loop. What it does on a simulated market is forecast, and what it does on a recorded one is a backtest."""

from typing import Protocol, TypeVar

from crowdcost.policy.orders import Answers, Order, State

Seen = TypeVar("Seen", bound=State, contravariant=True)
Kept = TypeVar("Kept", bound=State)


class Policy(Protocol[Seen]):
    """Frozen, with plain fields: all that changes is in the state."""

    def order(self, state: Seen) -> Order | None:
        """What to buy next, or None if the purchase is complete."""


class Market(Protocol):
    def fill(self, order: Order) -> Answers:
        """As much of the order as can be had."""


def buy(policy: Policy[Kept], market: Market, state: Kept) -> Kept:
    while (order := policy.order(state)) is not None:
        state = state.after(order, market.fill(order))
    return state
