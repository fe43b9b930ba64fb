"""The arithmetic on a job's page, from the spot checks to the headline."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from crowdcost.core.phrases import as_given, counted, joined, plain_number, share
from crowdcost.formats.faults import shown
from crowdcost.jobs.results.proof import Bound, Certificate, Count, Proof, pools_of
from crowdcost.jobs.results.verifying import charged_errors, worked_bound
from crowdcost.report.pages.result import Section
from crowdcost.report.text.proof import errors, measure, reference
from crowdcost.report.view import Table

_MOST_ABREAST = 4  # Kinds of error. More get a row each, and share one explanation.
_DIGITS = 5  # Of a worked bound: one more than the headline can have, so that its rounding shows.


def glossary(job: Proof) -> str:
    """The words that the rest of the page relies on."""
    if job.certificate is None:
        return "A task is one item to label, and a source is a person, a crowd or a model that gives labels."
    who = reference(job.certificate)
    meanings = {
        "recall": "The recall of a class is the share of its tasks that got its label.",
        "precision": "The precision of a class is the share of the tasks with its label that belong to it.",
        "cost": "Each kind of mistake has a cost. The mean cost is the cost of all mistakes, per task.",
    }
    asked = {target.measure for target in job.targets}
    return " ".join(
        [
            f"A task is one item to label. Answers from {who} are the reference: a label counts as wrong if it differs "
            f"from the answer that {who} would give. A spot check is a task that was picked at random, after its label "
            f"was fixed, for {who} to answer.",
            *(text for name, text in meanings.items() if name in asked),
        ]
    )


def proof_sections(job: Proof, proof: Certificate, settings: Mapping[str, Any]) -> list[Section]:
    names = [errors(count, settings) for count in proof.counts]
    sections = [_make_up(proof, names), *_checks(proof, names), *_samples(proof, names)]
    if proof.accepted or proof.sampled:
        sections += [_errors_left(proof, names), _bounds(job.targets, proof, settings)]
    return sections


def _make_up(proof: Certificate, names: list[str]) -> Section:
    unchecked, counts = proof.tasks - proof.by_expert - proof.unproven - proof.sampled, proof.counts
    who, none = reference(proof), [0] * len(counts)
    parts = [
        (f"Answered by {who}, spot checks included", [proof.by_expert - proof.by_hand, *none]),
        (f"Corrected by hand, in the name of {who}", [proof.by_hand, *none]),
        ("Accepted without a spot check", [unchecked, *(count.missed for count in counts)]),
        ("Not checked, but covered by a random sample", [proof.sampled, *(count.sample_missed for count in counts)]),
        (f"Left unanswered by {who}, and so counted as wrong", [proof.unanswered] * (1 + len(counts))),
        ("Not checked in any way, and so counted as wrong", [proof.unproven - proof.unanswered] * (1 + len(counts))),
    ]
    total = [sum(column) for column in zip(*(figures for _, figures in parts), strict=True)]
    rows = [[name, *(f"{figure:,}" for figure in figures)] for name, figures in [*parts, ("All", total)] if figures[0]]
    columns = ["tasks", *(f"{name}, at most" for name in names)]
    text = (
        f"Where {who} answered a task, that answer is its label, so it cannot count as wrong."
        if proof.by_expert
        else f"No task has an answer from {who}."
    )
    return Section(
        "Where the labels came from",
        text,
        table=_fitted(Table(["origin of the label", *columns], rows, columns, len(rows) - 1), names),
    )


def _fitted(table: Table, names: list[str]) -> Table:
    if len(names) <= _MOST_ABREAST:
        return table
    columns, *rows = map(list, zip(table.columns, *table.rows, strict=True))
    return Table(columns, rows, columns[1:])


def _figures(rows: Mapping[str, Sequence[int]], *, always: int) -> list[list[str]]:
    """After the first few, rows of zeros are left out."""
    kept = [(name, own) for number, (name, own) in enumerate(rows.items()) if number < always or any(own)]
    return [[name, *(f"{figure:,}" for figure in own)] for name, own in kept]


def _checks(proof: Certificate, names: list[str]) -> list[Section]:
    counts = proof.counts
    if not counts[0].stop_at:
        return []
    figures = {
        "Limit on errors found, set in advance": [one.stop_at or 0 for one in counts],
        "Spot checks made": [one.spot_checks for one in counts],
        "Errors found": [one.errors_found - one.unanswered for one in counts],
        "Checks with no answer, which count as errors found": [one.unanswered for one in counts],
    }
    rates = [["Chance of a spot check, set in advance", *(_rate(one.stages[0].rate) for one in counts)]]
    if any(one.earlier_stages for one in counts):
        rates.append(["Raised chance, also set in advance", *map(_raised_rate, counts)])
    section = Section(
        "Spot checks",
        f"The job accepted the labels of {counted(proof.accepted, 'task')}, one after another. Each label was fixed "
        f"first, and then a random draw decided whether {reference(proof)} checked it. Once the checks had found as "
        "many errors of a kind as its limit, the job accepted no more labels that could be errors of that kind. "
        "So only a limited number can have slipped through.",
        table=_fitted(Table(["labels that are", *names], [*rates, *_figures(figures, always=3)], names), names),
    )
    sums = {name: _rule(count) for name, count in zip(names, counts, strict=True) if not count.pooled}
    pools = (_pool({names[kind]: counts[kind] for kind in pool.kinds}) for pool in pools_of(proof))
    return [section, *_worked("Check the arithmetic", sums, is_only=len(names) == 1), *pools]


def _pool(counts: Mapping[str, Count]) -> Section:
    terms = " + ".join(f"{plain_number(count.cost or 0)} * {count.allowed}" for count in counts.values())
    risk = share(sum(count.rule_risk or 0 for count in counts.values()))
    text = (
        f"One limit covers {joined(list(counts))}. The chance that those which slipped through cost more than {terms} "
        f"in all is below {risk}. That sum is too long for a spreadsheet, so the command above works it "
        "out. It uses the fact that no label can be two kinds of mistake, so the numbers that slip through are "
        "independent, each with a negative binomial distribution."
    )
    return Section("The costs together", text)


def _rate(rate: float) -> str:
    return f"{100 * rate:.6g}%"


def _raised_rate(count: Count) -> str:
    if not count.earlier_stages:
        return ""
    first, second = count.stages
    return f"{_rate(second.rate)} after {counted(first.stop_at, 'error')}"


def _samples(proof: Certificate, names: list[str]) -> list[Section]:
    sums = {
        name: _sample(count, reference(proof))
        for name, count in zip(names, proof.counts, strict=True)
        if count.sample_size and count.sample_most < count.sample_tasks - count.sample_size + count.sample_errors
    }
    return _worked("The sample", sums, is_only=len(names) == 1)


def _errors_left(proof: Certificate, names: list[str]) -> Section:
    counts, who = proof.counts, reference(proof)
    figures: dict[str, list[int]] = {}
    if counts[0].stop_at:
        figures["Errors that may have slipped past the spot checks"] = [one.allowed or 0 for one in counts]
        figures[f"Minus those that {who} corrected later"] = [one.corrected for one in counts]
        figures["Unchecked accepted labels that could be such errors"] = [one.unseen for one in counts]
        figures["Errors left in the accepted labels, at most"] = [one.missed for one in counts]
    if proof.sampled:
        figures["Errors that the tasks covered by the sample may have held"] = [one.sample_most for one in counts]
        figures[f"Minus those that {who} corrected"] = [one.sample_corrected for one in counts]
        figures["Unchecked labels outside the sample that could be such errors"] = [one.sample_unseen for one in counts]
        figures["Errors left outside the sample, at most"] = [one.sample_missed for one in counts]
    text = (
        f"Errors that {who} corrected are gone, so they are subtracted. The errors that are left also cannot "
        "outnumber the unchecked labels."
    )
    if any(one.pooled for one in counts):
        text += (
            " Mistakes of different costs share one limit on their total cost, and the first row splits it among them. "
            "The errors left are what each kind would come to if it used up that limit alone. They cannot all be that "
            "high at once."
        )
    if any(one.refuted or one.sample_refuted for one in counts):
        text += (
            " Here more errors came to light than the proof allowed for, so every unchecked label that could be such "
            "an error counts as one."
        )
    table = Table(["labels that are", *names], _figures(figures, always=len(figures)), names)
    return Section("The errors that are left", text, table=_fitted(table, names))


def _bounds(targets: Sequence[Bound], proof: Certificate, settings: Mapping[str, Any]) -> Section:
    rows = []
    for target in targets:
        value = worked_bound(target, proof)
        result = plain_number(value, _DIGITS) if target.measure == "cost" else share(value, _DIGITS)
        rows.append([measure(target, settings), _formula(target, proof), result])
    text = " ".join(dict.fromkeys(_meanings(targets, proof)))
    return Section(
        "How the proven figures follow", text, table=Table(["measure", "calculation", "result"], rows, ["result"])
    )


def _meanings(targets: Sequence[Bound], proof: Certificate) -> Iterator[str]:
    meanings = {
        "error": "The share of wrong labels is the number of errors left, divided by the number of tasks.",
        "cost": "For the mean cost, the errors left are multiplied by their costs, and divided by the number of tasks.",
        "precision": "Precision is the right labels of a class, divided by all the tasks that have its label.",
        "recall": "Recall is the right labels of a class, divided by those plus the class's missed tasks.",
    }
    yield from (
        f"The label {shown(label)} was settled for {counted(tasks, 'task')}." for label, tasks in proof.settled.items()
    )
    if proof.settled:
        yield "The right labels of a class are its settled ones, minus the most that can be wrong."
    yield from (meanings[target.measure] for target in targets)
    if any(count.pooled for count in proof.counts):
        yield (
            "Where mistakes share a limit, the calculation takes each kind's part of it, less those corrected, if that "
            "gives a lower cost."
        )
    if proof.unproven:
        yield f"Every target counts as wrong the {counted(proof.unproven, 'task')} that no check covers."
    yield "At the top of this page, results are rounded so that they never look better than they are."
    yield (
        f"The chances in the sections above add up to at most {as_given(proof.risk)}, together with those of any "
        "result that the job gave at an earlier stop."
    )


def _formula(target: Bound, proof: Certificate) -> str:
    most = charged_errors(proof)
    if target.false_kind is not None:
        found = f"{target.settled} - {min(most[target.false_kind], target.settled or 0)}"
        unproven = f" + {proof.unproven}" if proof.unproven else ""
        return f"=({found}) / ({found} + {most[target.kinds[0]]}{unproven})"
    costs = [proof.counts[kind].cost for kind in target.kinds]
    terms = [*zip(costs, (most[kind] for kind in target.kinds), strict=True)]
    if proof.unproven:
        terms.append((costs[0] if costs else None, proof.unproven))  # The dearest kind comes first.
    lost = " + ".join(f"{plain_number(cost)} * {count}" if cost else f"{count}" for cost, count in terms)
    return f"=({lost}) / {proof.tasks}" if " " in lost else f"={lost or 0} / {proof.tasks}"


class _Sum(NamedTuple):
    text: str
    formula: str
    risk: str


def _worked(title: str, sums: Mapping[str, _Sum], *, is_only: bool) -> list[Section]:
    titles = [title if is_only else f"{title}: labels that are {name}" for name in sums]
    sections = [
        Section(own, f"{one.text} This spreadsheet formula gives the chance:", shell_line=one.formula)
        for own, one in zip(titles, sums.values(), strict=True)
    ]
    if len(sums) <= _MOST_ABREAST:
        return sections
    first_name, first = next(iter(sums.items()))
    text = f"Take the labels that are {first_name}. {first.text} The table has a spreadsheet formula for each kind."
    rows = [[name, one.formula, one.risk] for name, one in sums.items()]
    return [Section(title, text, table=Table(["labels that are", "chance", "at most"], rows))]


def _rule(count: Count) -> _Sum:
    assert count.allowed is not None and count.stop_at and count.rule_risk
    risk, errors_allowed = share(count.rule_risk), counted(count.allowed, "error")
    if count.earlier_stages:
        first, second = count.stages
        rows = f"ROW(A1:A{count.allowed + 1})"
        in_first = f"NEGBINOM.DIST({rows} - 1, {first.stop_at}, {first.rate:.6f}, FALSE)"
        to_find = second.stop_at - first.stop_at
        in_second = f"NEGBINOM.DIST({count.allowed + 1} - {rows}, {to_find}, {second.rate:.6f}, TRUE)"
        formula = f"=1 - SUMPRODUCT({in_first}, {in_second})"
        text = (
            "Wrong labels can slip through both before and after the chance of a spot check rises. The chance that "
            f"more than {errors_allowed} slipped through in all is below {risk}."
        )
        return _Sum(text, formula, risk)
    coins = count.allowed + count.stop_at
    formula = f"=BINOM.DIST({count.stop_at - 1}, {coins}, {count.check_rate:.6f}, TRUE)"
    text = (
        f"For more than {errors_allowed} to slip through, fewer than {count.stop_at:,} of the "
        f"first {coins:,} wrong labels would have had to be drawn for a check. The chance of that is below {risk}."
    )
    return _Sum(text, formula, risk)


def _sample(count: Count, who: str) -> _Sum:
    most, risk = count.sample_most + 1, share(count.sample_risk)
    formula = f"=HYPGEOM.DIST({count.sample_errors}, {count.sample_size}, {most}, {count.sample_tasks}, TRUE)"
    found = f"The checks found {counted(count.sample_errors - count.sample_unanswered, 'error')}"
    if count.sample_unanswered:
        found += f", and {count.sample_unanswered:,} more got no answer and so count as errors"
    text = (
        f"The budget ran out, so {who} checked a random {count.sample_size:,} of the remaining "
        f"{counted(count.sample_tasks, 'task')}. {found}. If the remaining tasks held {most:,} errors or more, the "
        f"chance of finding so few would be at most {risk}."
    )
    return _Sum(text, formula, risk)
