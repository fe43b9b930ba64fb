"""The files that a plan's commands read and write."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, count
from pathlib import PurePath
from typing import Self

from crowdcost.core.questions import ONLY
from crowdcost.formats.question_names import as_questions
from crowdcost.planning.pilots import AssumedCrowd
from crowdcost.planning.planner import PlanFacts
from crowdcost.report.text.plan_flags import as_csv, by_question_value, flag


@dataclass(frozen=True, kw_only=True)
class PilotFiles:
    """How a command reads the pilot: its `files`, and the `flags` that go with them.

    `prices` is the file of prices, unless the labels hold them, and `costs` the value of `--costs`. `layout` has the
    flags that name the questions or tags.
    """

    files: Sequence[str] = ()
    flags: Sequence[str] = ()
    prices: str | None = None
    costs: str = ""
    layout: Sequence[str] = ()
    are_real: bool = False  # Python knows no files, so there the names are made up.

    @classmethod
    def made_up(cls, facts: PlanFacts, *, has_price_file: bool) -> Self:
        pilot, questions = facts.basis, facts.terms.questions
        if isinstance(pilot, AssumedCrowd):
            return cls()
        layout = []
        if pilot.labels._are_tags:
            layout = ["--tags", f"--classes={as_csv(list(questions))}"]
        elif facts.terms.has_named_questions:
            layout = flag("--questions", as_questions(questions))
        priced = [name for name, targets in questions.items() if targets.costs]
        costs = {name: "costs.csv" if name == ONLY else f"costs-{number}.csv" for number, name in enumerate(priced, 1)}
        gold = ["--gold", "gold.csv"] if any(pilot.gold_tasks.values()) else []
        return cls(
            files=["pilot.csv"],
            flags=[*gold, *layout],
            prices="prices.csv" if has_price_file else None,
            costs=by_question_value(costs),
            layout=layout,
        )

    @property
    def price_flags(self) -> list[str]:
        return [] if self.prices is None else ["--prices", self.prices]

    @property
    def cost_flags(self) -> list[str]:
        return flag("--costs", self.costs)

    @property
    def export(self) -> str:
        """The file for the labels that are bought."""
        return self._unused("job")

    @property
    def final(self) -> str:
        """The file for the final labels."""
        return self._unused("labels")

    @property
    def alone(self) -> list[str]:
        """The words that read the pilot."""
        return [*self.files, *self.flags]

    @property
    def with_export(self) -> list[str]:
        """The words that read the pilot and the labels bought since."""
        return [*self.files, self.export, *self.flags]

    def _unused(self, stem: str) -> str:
        taken = {PurePath(word).name for word in self.alone}
        names = chain([f"{stem}.csv"], (f"{stem}-{number}.csv" for number in count(2)))
        return next(name for name in names if name not in taken)
