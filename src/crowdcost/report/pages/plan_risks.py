"""For each option on a plan's page, the warning about a rare class that the command would give with it."""

from collections.abc import Sequence
from typing import TypeAlias

from crowdcost.planning.class_errors import ClassErrors, Risk
from crowdcost.planning.options import Option, expert_tasks
from crowdcost.planning.terms import Terms
from crowdcost.report.pages.plan_words import for_page
from crowdcost.report.plan_facts import PilotFacts, SourceEvidence
from crowdcost.report.text.phrasebook import Blanks
from crowdcost.report.text.plan_blanks import rare_class_blanks, rare_error

_Case: TypeAlias = tuple[float, int, str]
"""The least target at which it holds, the place of its blanks in `classes`, and the class's own error."""


class RiskTable:
    def __init__(self, evidence: PilotFacts | SourceEvidence, terms: Terms) -> None:
        self._errors, self._names = ClassErrors.of(evidence.pilot, terms), evidence.labels._ids.classes
        self._places: dict[tuple[int, float, int], int] = {}

    def changes(self, options: Sequence[Option]) -> list[tuple[int, list[_Case]]]:
        """For one purchase: each number of experts at which the cases change, and the new ones."""
        found: list[tuple[int, list[_Case]]] = []
        for option in options:
            cases = [self._case(risk) for risk in self._risks(option)]
            if cases != (found[-1][1] if found else []):
                found.append((expert_tasks(option.expert_share, self._errors.terms.tasks), cases))
        return found

    def classes(self) -> list[Blanks]:
        """The blanks that the cases so far refer to."""
        return [for_page(rare_class_blanks(*key, self._names)) for key in self._places]

    def _risks(self, option: Option) -> list[Risk]:
        if not self._errors.terms.targets.by_class:
            return self._errors.risks(option)
        risk = self._errors.risk(option)  # The form has no field for the target.
        return [risk._replace(least_target=0)] if risk else []

    def _case(self, risk: Risk) -> _Case:
        place = self._places.setdefault((risk.code, risk.share, risk.others), len(self._places))
        return risk.least_target, place, rare_error(risk)
