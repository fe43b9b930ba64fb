"""A plan for several questions, in sentences and tables."""

from collections.abc import Mapping, Sequence

from crowdcost import checks
from crowdcost.formats.faults import listed, shown
from crowdcost.phrases import joined, labels_per_task, money, percent, share
from crowdcost.planning.options import Option
from crowdcost.planning.terms import Terms
from crowdcost.planning.together import JointOption
from crowdcost.report.text import targets as targets_text
from crowdcost.report.view import Table
from crowdcost.targets import Assessment

_MOST_NAMED = 5
_OUTCOMES = {"reaches": "", "undecided": "undecided", "cannot": "misses"}


def headline(
    options: Sequence[JointOption], crowd: JointOption, terms: Mapping[str, Terms], budget: float | None, currency: str
) -> list[str]:
    best = options[0]
    purchase = f"{_purchase(best)}, for {'about ' * (best.strategy == 'escalate')}{money(best.cost, currency)}"
    if budget is not None:
        if best.verdict == "reaches":
            return [f"Within {money(budget, currency)}, the fewest errors come from {purchase}."]
        return [f"A budget of {money(budget, currency)} is too small. The least is {purchase}."]

    def failing(option: JointOption) -> str:
        names = [name for name, one in option.questions.items() if terms[name].bar is not None]
        names = [name for name in names if option.questions[name].verdict != "reaches"]
        return listed(names, _MOST_NAMED) if len(names) > _MOST_NAMED else joined(list(map(shown, names)))

    if best.verdict == "reaches":
        sentences = [f"Every target is reached by {purchase}."]
    else:
        verb = "can reach" if best.verdict == "cannot" else "is shown by this pilot to reach"
        sentences = [f"Nothing {verb} the target on {failing(best)}. The nearest is {purchase}."]
    if crowd.verdict != "reaches" and best.strategy != "fixed":
        verb = "cannot" if crowd.verdict == "cannot" else "may not"
        sentences.append(f"The crowd alone {verb} get there on {failing(crowd)}.")
    if best.verdict != "reaches" and next(iter(terms.values())).expert_price is None:
        sentences.append("To let experts take the hardest tasks, give their price (--expert-price).")
    return sentences


def assessed(option: Option, terms: Terms) -> tuple[Assessment, ...]:
    """Each of a question's targets, or its error if it has none."""
    whole = Assessment(
        measure=terms.goals.overall.measure if terms.goals else "error",
        label=None,
        wanted=terms.target_error,
        value=option.error,
        low=option.low,
        high=option.high,
        verdict=None if terms.bar is None else option.verdict,
    )
    return option.targets or (whole,)


def questions_table(option: JointOption, terms: Mapping[str, Terms]) -> Table:
    rows = []
    for name, part in option.questions.items():
        tolerance = goals.aims.tolerance if (goals := terms[name].goals) else 0
        table = targets_text.table(assessed(part, terms[name]), tolerance)
        sent = percent(part.expert_share) if part.expert_share else ""
        rows += [
            [name * (not place), *cells, sent * (not place), _OUTCOMES.get(verdict, "")]
            for place, (*cells, verdict) in enumerate(table.rows)
        ]
    return Table(["question", "measure", "target", "forecast", "to experts", ""], rows, ["to experts"])


def options_table(options: Sequence[JointOption], currency: str) -> Table:
    rows = [
        [
            one.strategy,
            f"{one.overlap:g}" if one.overlap else "",
            percent(one.expert_share) if one.expert_share else "",
            money(one.cost, currency),
            _OUTCOMES[one.verdict],
        ]
        for one in options
    ]
    columns = ["strategy", "overlap", "to experts", "cost", ""]
    return Table(columns, rows, columns[1:4], 0 if options[0].verdict == "reaches" else None)


def assumptions(best: JointOption, level: float | str, aimed: int) -> list[str]:
    sentences = ["A label, and an expert's answer, covers all of a task's questions for its one price."]
    if sum(one.expert_share > 0 for one in best.questions.values()) > 1 and best.strategy == "escalate":
        sentences.append(
            "The questions' hardest tasks are priced as if they coincided only by chance, and no forecast counts what "
            "another question sends. A job ranks the tasks on all questions at once (crowdcost init)."
        )
    if aimed > 1:
        sentences.append(
            f"The intervals are widened, so that they hold together at {share(checks.rate('level', level))}."
        )
    return sentences


def _purchase(option: JointOption) -> str:
    if option.strategy == "expert":
        return "experts for every task"
    experts = f", and experts for {percent(option.expert_share)} of the tasks" * bool(option.expert_share)
    return f"{labels_per_task(option.overlap)}{experts}"
