"""A plan on one screen: the whole price, the ways to buy, and what to do next."""

from collections.abc import Sequence

from crowdcost.core.phrases import counted, joined, money, percent
from crowdcost.planning.options import Option
from crowdcost.planning.quoting import JobQuote, quote_needs
from crowdcost.planning.whole_price import AuditPrice, init_command
from crowdcost.report.plan_facts import Guess, PlanFacts, SourceEvidence
from crowdcost.report.terminal import to_text
from crowdcost.report.text import plan as plan_text
from crowdcost.report.text import targets as targets_text
from crowdcost.report.text.phrasebook import phrase, sentence
from crowdcost.report.text.plan_blanks import expert_part, option_blanks
from crowdcost.report.text.plan_phrases import PLAN_PHRASES
from crowdcost.report.view import Block, Bullets, Commands, Table, View

MOST_LINES = 25
MORE = "--details, or .details() in Python, shows"


def screen(
    facts: PlanFacts, best: Option | None, audit: AuditPrice | None, basis: Sequence[Block], warnings: Sequence[str]
) -> View:
    """Steps give way first, then the tables of `basis`, then the remarks, and only then the last warnings."""
    quote, tables = facts.quote, [block for block in basis if not isinstance(block, str)]
    headline = _headline(facts, quote)
    # Where nothing is recommended, more gold is the advice itself.
    on_gold = plan_text.gold_advice(facts.advice, facts.currency) if best else ""
    remarks = " ".join([on_audit(facts, audit), *(block for block in basis if isinstance(block, str))])
    steps = [(step.action, step.command or "") for step in best.steps] if best and not facts.next_pilot else []
    start = []
    if quote:
        command = init_command(facts.terms, facts.pilot_files, facts.currency, facts.seed)
        start = [Commands("Next", [(phrase("set_up", PLAN_PHRASES, {}), command)])]

    def view(level: int, shown: int) -> View:
        left_out = [counted(len(warnings) - shown, "more warning")] * (shown < len(warnings))
        left_out += ["the steps to buy once"] * (bool(steps) and level < 2)
        left_out += ["advice on gold"] * (bool(on_gold) and level < 0)
        more = f"{remarks * (level >= 0)} {MORE} {', '.join([*left_out, 'every option'])} and the assumptions.".strip()
        said = [line for line in headline if level >= 0 or line != on_gold]
        blocks: list[Block] = [_ways(facts, quote), *tables * (level > 0), more, Bullets("Take care", warnings[:shown])]
        return View(said, [*blocks, Commands("Steps", steps * (level > 1)), *start])

    views = [view(level, len(warnings)) for level in ((1,) if quote else (2, 1))]
    return first_to_fit([*views, *(view(level, shown) for shown in range(len(warnings), -1, -1) for level in (0, -1))])


def first_to_fit(views: Sequence[View]) -> View:
    """Or else the last."""
    return next((one for one in views if to_text(one).count("\n") < MOST_LINES), views[-1])


def unquoted(facts: PlanFacts) -> list[str]:
    """Why a plan from a pilot has no quote."""
    if facts.quote or isinstance(facts.basis, Guess):
        return []
    if isinstance(facts.basis, SourceEvidence):
        return [quoted_by_job("for priced sources")]
    return [f"A quote with proof needs {joined(quote_needs(facts.basis.scenario.fitted, facts.terms))}."]


def quoted_by_job(case: str) -> str:
    return f"A plan {case} has no quote with proof. A job gives one after its pilot (crowdcost init)."


def beside_once(facts: PlanFacts) -> list[str]:
    """For a text that leads with a single purchase."""
    if facts.quote is None:
        return unquoted(facts)
    return [f"Buying once proves nothing, and a job that buys in rounds does. {quoted(facts, facts.quote)}"]


def quoted(facts: PlanFacts, quote: JobQuote) -> str:
    terms, currency = facts.terms, facts.currency
    cost, low, high = (money(round(amount, 2), currency) for amount in (quote.cost, quote.low, quote.high))
    amount = cost if low == high else f"about {cost} ({low}-{high})"
    aim = targets_text.asked(terms.targets)
    alone = money(terms.tasks * (terms.expert_price or 0), currency)
    return f"{aim[0].upper()}{aim[1:]} will cost {amount}, proof included. Experts alone would cost {alone}."


def _headline(facts: PlanFacts, quote: JobQuote | None) -> list[str]:
    if quote is None:
        return [*plan_text.headline(facts.advice, facts.terms, facts.currency, facts.next_pilot), *unquoted(facts)]
    # A purchase that the table prices needs no sentence.
    alone = "" if facts.advice.crowd.verdict == "reaches" else sentence("crowd_alone", PLAN_PHRASES, facts.blanks())
    return list(filter(None, [quoted(facts, quote), alone, plan_text.gold_advice(facts.advice, facts.currency)]))


def _bounds(facts: PlanFacts) -> list[str]:
    return [targets_text.bound(one, one.wanted) for one in facts.terms.targets.limited]


def _ways(facts: PlanFacts, quote: JobQuote | None) -> Table:
    advice, terms, currency = facts.advice, facts.terms, facts.currency
    listed = plan_text.listed_options(advice)
    once = next((one for one in listed if one.method is not None), None)
    is_offered = advice.crowd.strategy in terms.strategies
    ways = {
        "buy once, without proof": once,
        "buy once, no experts": advice.crowd if once and once.expert_share and is_offered else None,
        "experts alone": next((one for one in listed if one.method is None), None),
    }
    rows, marked = [], 0 if quote else None
    if quote:
        shares = [f"about {quote.overlap:.1f}", f"about {percent(quote.expert_share)}"]
        rows.append(["run it, with proof", *shares, *_bounds(facts), money(round(quote.cost, 2), currency), ""])
    for way, option in ways.items():
        if option is not None:
            marked = len(rows) if marked is None and option is advice.best else marked
            blanks = option_blanks(option, terms, currency)
            outcome, tests = phrase("outcome", PLAN_PHRASES, blanks), " + tests" if blanks["with_tests"] else ""
            rows.append(
                [
                    way,
                    f"{option.overlap:g}{tests}" if option.overlap else "",
                    expert_part(option.expert_share) if option.expert_share else "",
                    *plan_text.figures_of(option, terms),
                    money(option.cost, currency),
                    outcome * (option.verdict != "reaches"),
                ]
            )
    columns = ["way", "labels", "to experts", *plan_text.measures_of(advice, terms), "cost", ""]
    return Table(columns, rows, ["labels", "to experts", "cost"], marked)


def on_audit(facts: PlanFacts, audit: AuditPrice | None) -> str:
    if audit is None:
        return ""
    cost = money(audit.cost, facts.currency)
    return f"If you buy once, an audit of {counted(audit.tasks, 'task')} adds {cost}, and may not confirm the target."
