"""A plan or a backtest for several questions, as a page."""

from collections.abc import Sequence

from crowdcost.core.phrases import counted
from crowdcost.formats.faults import listed
from crowdcost.planning.options import Verdict
from crowdcost.report.pages.result import Section, result_page, tables_of
from crowdcost.report.view import Bullets, Commands, View

_GLOSSARY = (
    "A label is one person's answers to all of a task's questions, and the overlap is the number of labels per task. "
    "Figures in brackets are a forecast's interval."
)


def several_plan_page(view: View, verdict: Verdict, tasks: int, names: Sequence[str]) -> str:
    by_question, options = tables_of(view)
    steps = [Bullets("Steps", [action for action, _ in one.steps]) for one in view.blocks if isinstance(one, Commands)]
    return result_page(
        "Labelling plan",
        f"{counted(tasks, 'task')}, each with {listed(names, 30)}.",
        View(view.headline, [*steps, *view.blocks]),
        [
            Section("Each question", "What this purchase is forecast to deliver.", table=by_question),
            Section("Ways to buy", "The best of each kind.", table=options),
        ],
        tone=verdict,
        glossary=_GLOSSARY,
    )


def several_backtest_page(view: View, names: Sequence[str]) -> str:
    plans, targets = tables_of(view)
    return result_page(
        "Backtest",
        f"Plans for {listed(names, 30)}, replayed on a finished job.",
        view,
        [
            Section("Plans", "A plan has to meet every target.", table=plans),
            Section("Each target", "Under the recommended plans.", table=targets),
        ],
        tone=None,
        glossary=_GLOSSARY,
    )
