"""Whatever is said of a plan that depends on its prices, target or budget. plan_variables.py has the variables."""

from crowdcost.report.text.phrasebook import Phrasebook

HEADLINE = ("opening", "crowd_alone", "next_move")

PLAN_PHRASES: Phrasebook = {
    "opening": [({"best_case": True}, "Best case: {recommendation}"), ({}, "{recommendation}")],
    "recommendation": [
        ({"verdict": "reaches"}, "{offer}"),
        ({"goal": "budget"}, "nothing fits a budget of {budget}. The cheapest is to {offer}"),
        ({"verdict": "undecided"}, "do not buy yet: {open} whether {aim} can be reached. {nearest}"),
        ({}, "do not buy: none of the purchases considered reaches {aim}. {nearest}"),
    ],
    # Another option may have a lower error, and a wider range.
    "nearest": [
        ({"best_case": True}, "The nearest is to {offer}"),
        ({}, "Going by the ranges, the nearest is to {offer}"),
    ],
    "aim": [
        ({"measure": "several"}, "the targets"),
        ({"measure": "cost"}, "a mean cost of {target}"),
        ({}, "{target}"),
    ],
    "measured": [({"measure": "several"}, ""), ({"measure": "cost"}, "mean cost "), ({}, "error{beyond} ")],
    "beyond": [({"tolerance": ""}, ""), ({}, " beyond {tolerance}")],
    "offer": [({}, "{action}: {cost}, {measured}{estimate}.")],
    "action": [
        ({"uses_crowd": False}, "send every task to experts"),
        ({"uses_experts": False}, "{buy} {purchase}"),
        ({"priced": "by source"}, "ask {asks}, and experts about {expert_part}"),
        ({}, "buy {purchase}{comma} and send the {neediest} {expert_part} to experts"),
    ],
    "buy": [({"priced": "by source"}, "ask"), ({}, "buy")],
    "crowd": [({"priced": "by source"}, "these sources"), ({}, "the crowd")],
    "crowd_alone": [
        ({"goal": "budget"}, ""),
        ({"best_case": True, "alone_verdict": "cannot"}, "The crowd cannot reach {aim} {at_most} {alone_estimate}."),
        ({"best_case": True}, ""),
        ({"alone_verdict": "reaches", "verdict": "reaches", "uses_experts": False}, ""),
        (
            {"alone_verdict": "reaches"},
            "Without experts, {buy} {alone_purchase}: {alone_cost}, {measured}{alone_estimate}.",
        ),
        ({"alone_verdict": "undecided", "uses_experts": False}, ""),
        ({"alone_verdict": "undecided"}, "{open} whether {crowd} alone can reach {aim}: {how_near}."),
        ({"priced": "by source"}, "These sources alone cannot reach {aim}: {how_near}."),
        ({"measure": "several"}, "The crowd alone cannot reach the targets: {how_near}."),
        ({"shows_floor": False}, "The crowd alone cannot reach {aim} {at_most} {least}."),
        ({"levelled": True}, "The crowd alone cannot reach {aim}: its {measured}levels off near {floor}."),
        ({}, "The crowd alone cannot reach {aim} {at_most} {least}, and levels off near {floor}."),
    ],
    "open": [
        ({"doubt": "tiny job"}, "the job is too small to tell"),
        ({"doubt": "no gold"}, "without gold, the pilot cannot tell"),
        ({}, "the pilot is too small to tell"),
    ],
    "how_near": [({"measure": "several"}, "the nearest purchase gives {alone_estimate}"), ({}, "at best, {least}")],
    "at_most": [({}, "with up to {max_overlap}: its {measured}is at best")],
    "next_move": [
        (
            {"best_case": True},
            "Real crowds err together and usually do worse. First run a pilot of {pilot_tasks}, "
            "with {pilot_overlap} labels and gold for each ({pilot_cost}{pilot_gold}), and plan from that.",
        ),
        ({"verdict": "reaches"}, ""),
        (
            {"untried_experts": True, "experts_priced": False},
            "Experts may reach {it}: give their price (--expert-price).",
        ),
        (
            {"untried_experts": True},
            "Experts may reach {it}: lift the limit on them (--max-expert-tasks, --strategies).",
        ),
    ],
    "it": [({"measure": "several"}, "them"), ({}, "it")],
    "pilot_gold": [({"experts_priced": False}, " plus the gold")],
    "rare_class": [
        (
            {"at_risk": True},
            "The job can do as forecast while the class {rare} is mostly missed: its own error is {rare_error}."
            "{other_rare} To prevent that, {rare_cure}",
        ),
    ],
    "outcome": [
        ({"goal": "budget", "verdict": "reaches"}, "within budget"),
        ({"goal": "budget"}, "over budget"),
        ({"verdict": "reaches"}, "meets the target{s}"),
        ({"verdict": "undecided"}, "may miss {a} target"),
        ({}, "misses {a} target"),
    ],
    "s": [({"measure": "several"}, "s")],
    "a": [({"measure": "several"}, "a"), ({}, "the")],
    "prices": [
        ({"priced": "by source"}, "A label costs its source's price{fee}. {expert_terms}"),
        ({}, "A crowd label costs {price}{fee}. {expert_terms}"),
    ],
    "expert_terms": [
        ({"experts_priced": False}, "No experts were priced (--expert-price)."),
        ({}, "An expert costs {expert_price} and {expert_errs} (--expert-error).{expert_limit}"),
    ],
    "summary": [
        ({"experts_priced": True}, "{request}, at {label_price} and {expert_price} an expert label."),
        ({}, "{request}, at {label_price}."),
    ],
    "label_price": [({"priced": "by source"}, "each source's own price"), ({}, "{price} a crowd label")],
    "request": [
        ({"goal": "budget"}, "{tasks}, a budget of {budget}"),
        ({"measure": "several"}, "{tasks}, {targets_asked}"),
        ({"measure": "cost"}, "{tasks}, a mean cost of at most {target}"),
        ({}, "{tasks}, at most {target} {wrong}"),
    ],
    "bill": [({"verdict": "reaches"}, "That pays for {bill_items}.")],
    "bill_items": [
        ({"uses_crowd": False}, "{expert_item}"),
        ({"uses_experts": False}, "{crowd_item}"),
        ({}, "{crowd_item} and {expert_item}"),
    ],
    "crowd_item": [
        ({"fee": ""}, "{crowd_labels} ({crowd_bill}{with_tests})"),
        ({}, "{crowd_labels} ({crowd_bill} with the fee{with_tests})"),
    ],
    "expert_item": [({}, "{expert_labels} ({expert_bill})")],
    "no_proof": [
        ({"best_case": True}, ""),
        ({"verdict": "reaches", "uses_crowd": True}, "Buying once proves nothing. An audit would cost extra."),
    ],
    "in_brief": [
        ({"verdict": "reaches", "best_case": True}, "Best case: {cost}, {measured}{estimate}."),
        ({"verdict": "reaches", "uses_crowd": False}, "Experts alone: {cost}, {measured}{estimate}."),
        ({"verdict": "reaches"}, "Without proof: {cost}, {measured}{estimate}."),
        ({"goal": "budget"}, "Nothing fits. The cheapest costs {cost}."),
        ({"verdict": "undecided"}, "Do not buy yet: {open}."),
        ({}, "Do not buy: nothing reaches {aim}."),
    ],
    "rare_in_brief": [({"at_risk": True}, "A rare class could be mostly missed.")],
    "before_job": [
        ({"experts_priced": True, "has_target": True}, "{set_up}"),
        ({}, "A job with proof needs a price for experts, and a target above zero."),
    ],
    "set_up": [({}, "List the new tasks in tasks.csv, and set the job up. That buys nothing yet.")],
    "before_steps": [({"verdict": "reaches"}, "{note}"), ({}, "Buy nothing for now. {instead}")],
    "instead": [
        ({"goal": "budget"}, "Raise the budget, or label fewer tasks."),
        (
            {"verdict": "undecided", "doubt": "no gold"},
            "Get the true labels of a random sample of the pilot's tasks, and plan again.",
        ),
        (
            {"verdict": "undecided", "doubt": "small pilot"},
            "Extend the pilot with more random tasks and their true labels, and plan again.",
        ),
        ({}, "Accept more error, or improve the instructions and run a new pilot."),
    ],
    "goal_line": [
        ({"goal": "budget"}, "Budget {budget}"),
        ({"measure": "several"}, "Targets"),
        ({}, "Target {target}"),
    ],
    "callout": [
        ({"best_case": True}, "Best case"),
        ({"beside_quote": True}, "Cheapest"),
        ({"verdict": "reaches"}, "Recommended"),
        ({}, "Nearest"),
    ],
}
