"""What a forecast rests on, in sentences."""

from collections.abc import Mapping

import numpy as np

from crowdcost.core.labels import UNKNOWN, Votes
from crowdcost.core.phrases import counted, percent, share
from crowdcost.formats.faults import shown
from crowdcost.models.aggregation.notes import on_copies
from crowdcost.models.crowd.mixing import UNSETTLED
from crowdcost.planning.forecasting.measured import Dependence, beats_chance, gold_part
from crowdcost.planning.forecasting.scenario import Scenario
from crowdcost.planning.forecasting.uniformity import Unevenness
from crowdcost.report.text import targets as targets_text
from crowdcost.specification.per_question import level_per_question
from crowdcost.specification.targets import Targets

_FEW_GOLD, _FEW_TASKS, _FEW_OF_A_CLASS = 30, 50, 20


def basis(scenario: Scenario) -> str:
    pilot = scenario.pilot
    gold = gold_part(pilot).tasks
    sentence = (
        f"Based on {counted(int(np.count_nonzero(pilot.overlap)), 'task')}, {counted(len(pilot.label), 'label')}, "
        f"{counted(len(np.unique(pilot.worker)), 'worker')}, {f'{gold:,}' if gold else 'no'} gold."
    )
    if scenario.fitted.tasks < np.count_nonzero(pilot.overlap):
        sentence += f" The crowd was fitted to a sample of {counted(scenario.fitted.tasks, 'task')}."
    return sentence


def crowd_assumptions(scenario: Scenario, level: float) -> list[str]:
    pool = scenario.pool
    if pool.size is None:
        volume = "as in the pilot" if pool.volume is scenario.crowd.volume else "as given"
        workers = (
            f"The pool is open: new workers like the pilot's keep coming, and give "
            f"{counted(round(pool.labels_per_worker), 'label')} each on average, {volume} (--labels-per-worker)."
        )
        if scenario.most_overlap:
            workers += (
                f" A task gets at most {scenario.most_overlap:,}, as in the pilot, unless more workers can be hired "
                "(--pool-size open)."
            )
    else:
        workers = (
            f"The pool is closed: {counted(pool.size, 'worker')} like the pilot's will do the whole job, so a task "
            f"can get at most {counted(pool.size, 'label')}. If more can be hired, say so (--pool-size)."
        )
    return [*forecast_assumptions(level), workers]


def forecast_assumptions(level: float) -> list[str]:
    return [
        f"Errors are forecasts, not guarantees: each has a {share(level)} interval for the finished job.",
        "The pilot's tasks, and its gold, are a random sample of the job, and the gold is right.",
    ]


def target_assumptions(targets: Targets, level: float) -> list[str]:
    sentences = targets_text.meaning(targets)
    if targets.by_class:
        each = share(targets.level_for_each(level))
        sentences.append(f"Each target's interval is widened to {each}, so that all hold together.")
    return sentences


def shared_level(level: float, questions: Mapping[str, Targets]) -> list[str]:
    if level_per_question(level, questions) == level:
        return []
    return [f"The questions' intervals are widened, so that they hold together at {share(level)}."]


def target_warnings(targets: Targets, pilot: Votes) -> list[str]:
    """A pilot with no gold at all has a warning of its own."""
    gold = gold_part(pilot).gold
    named = {one.code: one.label for one in targets.of_classes} if len(gold) else {}
    return [
        f"The class {shown(label)} has {counted(count, 'gold task')}, so what is said of it rests largely on a prior. "
        f"A larger random pilot, with {_FEW_OF_A_CLASS} or more, would measure it."
        for code, label in named.items()
        if (count := int(np.count_nonzero(gold == code))) < _FEW_OF_A_CLASS
    ]


def pilot_warnings(scenario: Scenario, test_questions: int, deepest: int) -> list[str]:
    pilot, gold, warnings = scenario.pilot, scenario.fitted_gold, _uneven(scenario.uneven)
    if not gold:
        warnings.append(
            "The pilot has no gold, and without it a confident crowd looks like a correct one. The intervals rest on "
            "a prior for how often crowds are misled, and yours may be worse."
        )
    elif gold < _FEW_GOLD:
        warnings.append(f"With only {counted(gold, 'gold task')}, the intervals rest largely on a prior.")
    elif not beats_chance(pilot):
        warnings.append(
            "On the gold, the labels are not clearly better than chance, so more of them may gain nothing. "
            "Check the instructions and the gold before you buy."
        )
    warnings += [*on_copies(pilot), *unused_answers(pilot, test_questions)]
    if scenario.pilot_overlap < 2 <= deepest:
        warnings.append(
            "Most pilot tasks have one label, so task difficulty is unknown: beyond overlap 1 the forecast rests on a "
            "prior. A pilot with 3 to 5 labels per task would measure it."
        )
    # Single labels leave open how workers err together, and a forecast of single labels does not need it.
    if scenario.crowd.r_hat > UNSETTLED and max(deepest, scenario.pilot_overlap) > 1:
        warnings.append(
            f"Repeated fits of this pilot did not come to agree (R-hat {scenario.crowd.r_hat:.2f}), so the forecast is "
            "less sure than its interval says. Another seed shows how far it moves (--seed)."
        )
    if scenario.fitted.tasks < _FEW_TASKS:
        warnings.append(f"A pilot of {counted(scenario.fitted.tasks, 'task')} is very small; 200 is a usual size.")
    return warnings


def _uneven(found: Unevenness | None) -> list[str]:
    if found is None:
        return []
    if found.is_steered:
        return [
            f"Left out the {counted(found.tasks, 'task')} without gold: they got more labels where labels were split, "
            "so they are no random pilot. If the crowd has changed since the gold tasks, this cannot show it. To "
            "finish tasks that are begun, start a job (crowdcost init --from). Its proof holds whatever the crowd does."
        ]
    return [
        f"Do not rely on this forecast: two labels agree {found.with_gold:.0%} of the time on the gold tasks, but "
        f"{found.without:.0%} on the other {found.tasks:,}. Either the gold is no random sample, or the crowd has "
        "changed. Get gold for a random sample of the latest tasks (crowdcost audit)."
    ]


def unused_answers(pilot: Votes, test_questions: int) -> list[str]:
    gold, warnings = gold_part(pilot).tasks, []
    if unlabelled := int(np.count_nonzero((pilot.gold != UNKNOWN) & (pilot.overlap == 0))):
        warnings.append(f"Gold counts only where there are crowd labels; it has none on {counted(unlabelled, 'task')}.")
    if test_questions:
        warnings.append(
            f"The platform's {counted(test_questions, 'test question')} did not count as gold: test questions are "
            f"often easier than the job.{'' if gold else ' They are all that this pilot has.'}"
        )
    if experts := int(np.count_nonzero(pilot.expert != UNKNOWN)) - test_questions:
        warnings.append(
            f"The {counted(experts, 'expert answer')} did not count as gold: chosen tasks are no sample of the job."
        )
    return warnings


def premise(found: Dependence | None, has_gold: bool) -> str:
    """What the pilot says of the formulas' premise."""
    if found and found.significant:
        return (
            f"The pilot contradicts their premise of independent votes: {percent(found.wrong)} of labels are wrong, "
            f"and that rises to {percent(found.wrong_together)} where another label on the task is wrong."
        )
    if found:
        return "Both assume independent votes. The pilot's gold does not contradict that, nor can it confirm it."
    lack = "this pilot's gold" if has_gold else "a pilot without gold"
    return f"Both assume independent votes, which {lack} cannot check."
