"""A forecast in sentences and a table."""

from collections.abc import Mapping, Sequence

from crowdcost.core.phrases import counted
from crowdcost.core.questions import ONLY, merged_notices
from crowdcost.planning.overlaps import OverlapForecast
from crowdcost.report.text import assumptions
from crowdcost.report.text import targets as targets_text
from crowdcost.report.view import Bullets, Table, View


def view(questions: Mapping[str, OverlapForecast], warned: Sequence[str], assumed: Sequence[str]) -> View:
    overlaps = list(next(iter(questions.values())).estimates)
    columns = {"overlap": [str(overlap) for overlap in overlaps]}
    for name, found in questions.items():
        prefix = "" if name == ONLY else f"{name}: "
        columns |= {prefix + measure: cells for measure, cells in _columns(found).items()}
    bases = merged_notices({name: [assumptions.basis(found.scenario)] for name, found in questions.items()})
    return View(
        merged_notices({name: [_expected(found)] for name, found in questions.items()}),
        [
            Table(list(columns), list(zip(*columns.values(), strict=True)), ["overlap"]),
            " ".join(bases),
            Bullets("Take care", warned),
            Bullets("Assumptions", assumed),
        ],
    )


def warnings(found: OverlapForecast, test_questions: int) -> list[str]:
    scenario, deepest = found.scenario, max(found.estimates)
    sentences = assumptions.pilot_warnings(scenario, test_questions, deepest)
    if scenario.most_overlap and deepest > scenario.most_overlap:
        sentences.append(
            f"Overlaps above {scenario.most_overlap:,} assume that more workers like the pool's can be hired."
        )
    return [*sentences, *assumptions.target_warnings(found.targets, scenario.fitted)]


def assumed(questions: Mapping[str, OverlapForecast], level: float) -> tuple[str, ...]:
    """`level` is that of all the questions together."""
    each = {
        name: [
            *assumptions.target_assumptions(found.targets, found.level),
            *assumptions.crowd_assumptions(found.scenario, level),
        ]
        for name, found in questions.items()
    }
    shared = assumptions.shared_level(level, {name: found.targets for name, found in questions.items()})
    return *shared, *merged_notices(each)


def _columns(found: OverlapForecast) -> dict[str, list[str]]:
    """For each measure, its figures at each overlap."""
    targets = found.targets
    if not targets.by_class:
        cells = [
            targets_text.figures(targets.measure, one.error, one.low, one.high) for one in found.estimates.values()
        ]
        return {targets.overall.name: cells}
    columns: dict[str, list[str]] = {}
    for assessments in found.assessments.values():
        for one in assessments:
            columns.setdefault(one.name, []).append(targets_text.figures(one.measure, one.value, one.low, one.high))
    return columns


def _expected(found: OverlapForecast) -> str:
    targets, deepest = found.targets, max(found.estimates)
    opening = f"With {counted(deepest, 'label')} per task, expect"
    if targets.by_class:
        return f"{opening} {targets_text.found(found.assessments[deepest])}."
    last, floor = (
        targets_text.figures(targets.measure, one.error, one.low, one.high)
        for one in (found.estimates[deepest], found.floor)
    )
    sentence = f"{opening} {'a' if targets.measure == 'cost' else 'an'} {targets.overall.name} of {last}."
    return f"{sentence} It levels off near {floor}." if found.scenario.shows_floor else sentence
