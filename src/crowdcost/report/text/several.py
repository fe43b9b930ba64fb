"""A plan for several questions, in sentences and tables."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from crowdcost.core import checks
from crowdcost.core.phrases import counted, joined, labels_per_task, money, share
from crowdcost.formats.faults import listed, shown
from crowdcost.planning.options import Option
from crowdcost.planning.terms import Terms
from crowdcost.planning.together import JointOption
from crowdcost.report.text import targets as targets_text
from crowdcost.report.text.plan_blanks import expert_part
from crowdcost.report.text.plan_screen import MORE, MOST_LINES, first_to_fit, quoted_by_job
from crowdcost.report.view import Block, Bullets, Commands, Table, View
from crowdcost.specification.target import Assessment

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
    return [*sentences, quoted_by_job("for several questions")]


def screen(headline: Sequence[str], questions: Table, options: Table, warnings: Sequence[str], steps: Commands) -> View:
    """Steps give way first, then the last rows of `questions`, and then the last warnings."""

    def view(has_steps: bool, rows: int, shown: int) -> View:
        left_out = [counted(len(questions.rows) - rows, "more forecast")] * (rows < len(questions.rows))
        left_out += [counted(len(warnings) - shown, "more warning")] * (shown < len(warnings))
        left_out += ["the steps"] * (bool(steps.steps) and not has_steps)
        blocks: list[Block] = [replace(questions, rows=questions.rows[:rows]), options]
        blocks += [Bullets("Take care", warnings[:shown]), *[steps] * has_steps]
        return View(headline, [*blocks, f"{MORE} {joined([*left_out, 'the assumptions'])}."])

    views = [view(True, len(questions.rows), len(warnings))]
    views += [view(False, rows, len(warnings)) for rows in range(min(len(questions.rows), MOST_LINES), 0, -1)]
    return first_to_fit([*views, *(view(False, 1, shown) for shown in reversed(range(len(warnings))))])


def assessed(option: Option, terms: Terms) -> tuple[Assessment, ...]:
    """Each of a question's targets, or its error if it has none."""
    whole = Assessment(
        measure=terms.targets.measure,
        label=None,
        wanted=terms.targets.error,
        value=option.error,
        low=option.low,
        high=option.high,
        verdict=None if terms.bar is None else option.verdict,
    )
    return option.targets or (whole,)


def questions_table(option: JointOption, terms: Mapping[str, Terms]) -> Table:
    rows = []
    for name, part in option.questions.items():
        tolerance = terms[name].targets.tolerance
        table = targets_text.table(assessed(part, terms[name]), tolerance)
        sent = expert_part(part.expert_share) if part.expert_share else ""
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
            expert_part(one.expert_share) if one.expert_share else "",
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
    experts = f", and experts for {expert_part(option.expert_share)} of the tasks" * bool(option.expert_share)
    return f"{labels_per_task(option.overlap)}{experts}"
