"""One way to buy once, in words: what to do, what it costs, and whether it is enough."""

from crowdcost.core.phrases import counted, labels_per_task, money
from crowdcost.planning.options import Option, crowd_labels, crowd_units, expert_tasks
from crowdcost.planning.purchases import Purchase
from crowdcost.planning.terms import Terms
from crowdcost.policy.strategies.cascade import Cascade
from crowdcost.report.text.bills import itemised, unit_price
from crowdcost.report.text.plan_figures import estimate_of, expert_part

_PLAIN_NAMES = {
    "fixed": "Plain crowd",
    "escalate": "Crowd, then experts",
    "adaptive": "Crowd in rounds",
    "screen": "Screened crowd",
    "expert": "Experts only",
    "cascade": "Sources in turn",
}


def strategy_name(strategy: str) -> str:
    return _PLAIN_NAMES.get(strategy, strategy)


def offer(option: Option, terms: Terms) -> str:
    """`buy 3 labels per task: $300, error 9.8% (7.6-12.0%)`."""
    forecast = measured(estimate_of(option, terms), terms)
    return f"{action(option, terms)}: {money(option.cost, terms.currency)}, {forecast}"


def action(option: Option, terms: Terms) -> str:
    """`buy 3 labels per task and send the least certain 5.0% to experts`."""
    if not option.overlap:
        return "send every task to experts"
    policy = option._purchase.policy if option._purchase else None
    purchase = policy.summary if policy else labels_per_task(option.overlap)
    experts = expert_tasks(option.expert_share, terms.tasks)
    if not experts:
        return f"ask {purchase}" if terms.prices else f"buy {purchase}"
    sent = expert_part(option.expert_share) if option.expert_share >= 0.01 else counted(experts, "task")
    if isinstance(policy, Cascade):
        return f"ask {', '.join(policy.clauses)}, and experts about {sent}"
    comma = "," if "," in purchase else ""
    return f"buy {purchase}{comma} and send the {neediest(terms)} {sent} to experts"


def measured(said: str, terms: Terms) -> str:
    """The measure's name, and then what is `said` of it. The figures of several measures bring their own names."""
    if terms.measure == "several":
        return said
    if terms.measure == "cost":
        return f"mean cost {said}"
    if tolerance := terms.targets.tolerance:
        return f"error beyond {counted(tolerance, 'grade')} {said}"
    return f"error {said}"


def neediest(terms: Terms) -> str:
    """Which tasks go to experts."""
    return "least certain" if terms.is_plain else "riskiest"


def outcome(option: Option, terms: Terms) -> str:
    """Its verdict, for a table's cell."""
    if terms.budget is not None:
        return "within budget" if option.verdict == "reaches" else "over budget"
    is_several = terms.measure == "several"
    if option.verdict == "reaches":
        return "meets the targets" if is_several else "meets the target"
    target = "a target" if is_several else "the target"
    return f"may miss {target}" if option.verdict == "undecided" else f"misses {target}"


def bill(option: Option, terms: Terms) -> str:
    items = (
        [(_crowd_item(option, terms), crowd_units(option, terms.tasks) * terms.label_price)] if option.overlap else []
    )
    if experts := expert_tasks(option.expert_share, terms.tasks):
        price = terms.expert_price or 0
        items.append((f"{counted(experts, 'expert label')} at {unit_price(price, terms.currency)}", experts * price))
    amounts, total = itemised([cost for _, cost in items], terms.currency)
    parts = [f"{what} ({amount})" for (what, _), amount in zip(items, amounts, strict=True)]
    in_all = f", which makes {total}" if len(parts) > 1 else ""
    return f"That pays for {' and '.join(parts)}{in_all}."


def screening_note(purchase: Purchase | None) -> str:
    """What a purchase does to the pool of workers, if anything."""
    if purchase is None or purchase.policy.effect is None:
        return ""
    usage, before = purchase.usage, purchase.pool_accuracy
    sentences = [
        purchase.policy.effect,
        f"It takes the share of true labels from {before:.1%} to {before + purchase.projection.gain:.1%}.",
    ]
    if usage.test_answers_per_task:
        sentences.append(f"Its answers add {usage.test_answers_per_task / usage.overlap:.0%} to the crowd's bill.")
    if usage.test_answers_once:
        sentences.append(f"It takes {usage.test_answers_once:,.0f} paid answers.")
    return " ".join(sentences)


def _crowd_item(option: Option, terms: Terms) -> str:
    labels = counted(round(crowd_labels(option, terms.tasks)), "label" if terms.prices else "crowd label")
    price = "their sources' prices" if terms.prices else unit_price(terms.label_price, terms.currency)
    fee = " with the fee" if terms.fee else ""
    tests = ", test answers included" if option._purchase and option._purchase.usage.has_tests else ""
    return f"{labels} at {price}{fee}{tests}"
