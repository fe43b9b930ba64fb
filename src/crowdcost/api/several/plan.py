"""What to buy for several questions, at one price for all of a task's answers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

from crowdcost.api.plan import plan
from crowdcost.api.plan_result import Plan
from crowdcost.api.questions import stacked_if_any
from crowdcost.api.result import Result
from crowdcost.api.several.each import each, has_target, like, refuse
from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.labels import Labels
from crowdcost.core.progress import Progress
from crowdcost.core.questions import merged_notices
from crowdcost.formats.output.writing import PathLike
from crowdcost.formats.question_names import as_questions
from crowdcost.planning.borderline import joint_borderlines
from crowdcost.planning.joint_steps import with_joint_steps
from crowdcost.planning.steps import PilotFiles, as_csv
from crowdcost.planning.textbook import Formula
from crowdcost.planning.together import JointOption, Question, joint_options
from crowdcost.report.plan_facts import PilotFacts
from crowdcost.report.text import several as text
from crowdcost.report.text.plan import borderline_warnings
from crowdcost.report.view import Bullets, Commands, Table, View

_STRATEGIES = ("fixed", "escalate", "expert")
_NO_FORMULA = Formula(reason="it takes one question at a time")
_BY_JOB = "A job (crowdcost init) buys several questions in rounds, from any priced sources."


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SeveralPlan(Plan):
    """Each option also has `questions`, with its forecast for each. The plan's own `questions` are for each alone."""

    questions: Mapping[str, Plan]
    _joint: tuple[JointOption, ...]  # The best first.
    _crowd: JointOption
    _are_tags: bool

    def __post_init__(self) -> None:
        Result.__post_init__(self)
        terms = {name: one._terms for name, one in self.questions.items()}
        options = tuple(with_joint_steps(one, terms, self._pilot_files, self._are_tags) for one in self._joint)
        verdict = options[0].verdict
        vars(self).update(
            _joint=options,
            options=options,
            best=options[0] if verdict == "reaches" else None,
            verdict=verdict,
            crowd_verdict=self._crowd.verdict,
            audit=None,
            floor=None,
            more_gold=None,
        )

    def report(self, path: PathLike, *, progress: Progress | None = None) -> None:
        """Write the plan as one web page that works offline."""
        from crowdcost.report.pages.page import check_page, write_page
        from crowdcost.report.pages.several import several_plan_page

        check_page(path)
        write_page(path, several_plan_page(self._details(), self.verdict, self.settings["tasks"], list(self.questions)))

    def plot(self) -> NoReturn:
        raise InputError("A chart shows one question. Call plot on one of .questions.")

    def _view(self) -> View:
        return text.screen(*self._parts())

    def _details(self) -> View:
        headline, questions, options, warnings, steps = self._parts()
        assumed = Bullets("Assumptions", self.assumptions)
        return View(headline, [questions, options, Bullets("Take care", warnings), steps, assumed])

    def _parts(self) -> tuple[list[str], Table, Table, tuple[str, ...], Commands]:
        terms = {name: one._terms for name, one in self.questions.items()}
        currency, budget = self.settings["currency"], self.settings["budget"]
        steps = [(step.action, step.command or "") for step in self.best.steps] if self.best else []
        return (
            text.headline(self._joint, self._crowd, terms, budget, currency),
            text.questions_table(self._joint[0], terms),
            text.options_table(self._joint, currency),
            self.warnings,
            Commands("Steps", steps),
        )


def together(labels: Labels, options: dict[str, Any]) -> SeveralPlan:
    refuse(options, "prices", "test_questions", "pass_mark", instead=_BY_JOB)
    refuse(options, "classes", instead="Name each question's classes when they are read.")
    given = options["strategies"]
    wanted = _STRATEGIES if given is None else [given] if isinstance(given, str) else list(given)
    if strange := [name for name in wanted if name not in _STRATEGIES]:
        raise InputError(
            f"For several questions, the strategies are fixed, escalate and expert, not {strange[0]}. {_BY_JOB}"
        )
    if options["price"] is None:
        raise InputError("Give the price of one label, which answers all of a task's questions (--price).")
    budget = None if options["budget"] is None else checks.amount("budget", options["budget"])
    if has_target(options) == (budget is not None):
        raise InputError("Give either targets (--target-error) or a budget (--budget).")

    def alone(own: Labels, its: dict[str, Any]) -> Plan:
        free = {} if has_target(its) else {"budget": budget or 0}
        return plan(own, **{**its, **free, "strategies": _STRATEGIES, "method": its["method"] or "auto"})

    found = each(labels, options, alone)
    questions = {name: _question(one) for name, one in found.items()}
    joint = joint_options(questions, budget)
    if not (listed := tuple(option for option in joint if option.strategy in wanted)):
        raise InputError(
            f"None of the strategies asked for applies ({', '.join(wanted)}). Experts need --expert-price."
        )
    borderline = joint_borderlines(listed[0], questions, wanted) if budget is None else []
    names = list(labels.questions)
    layout = ["--tags", f"--classes={as_csv(names)}"] if labels._are_tags else [f"--questions={as_questions(names)}"]
    return like(
        SeveralPlan,
        found,
        options | {"budget": budget, "strategies": tuple(wanted)},
        by_class=stacked_if_any({name: one.by_class for name, one in found.items()}, "label"),
        quote=None,
        crossover=None,
        textbook=_NO_FORMULA,
        guarantee=_NO_FORMULA,
        warnings=(
            *merged_notices({name: _shared_warnings(one) for name, one in found.items()}),
            *borderline_warnings(borderline, next(iter(found.values())).settings["currency"]),
        ),
        assumptions=(
            *text.assumptions(listed[0], options["level"], sum(one._terms.bar is not None for one in found.values())),
            *merged_notices({name: one.assumptions for name, one in found.items()}),
        ),
        _joint=listed,
        _crowd=next(option for option in joint if option.strategy == "fixed"),
        _are_tags=labels._are_tags,
        _pilot_files=PilotFiles(
            stand_in=["pilot.csv", *["--gold", "gold.csv"] * bool(labels.to_dict()["gold"]), *layout]
        ),
    )


def _shared_warnings(alone: Plan) -> list[str]:
    """What a question would cost alone says nothing of the joint purchase."""
    on_cost = borderline_warnings(alone._advice.borderline, alone.settings["currency"])
    return [warning for warning in alone.warnings if warning not in on_cost]


def _question(alone: Plan) -> Question:
    assert isinstance(alone._evidence, PilotFacts)
    return Question(alone._evidence.study.purchases, alone._terms)
