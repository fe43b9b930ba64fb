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
        ("Accepted, and not drawn for a spot check", [unchecked, *(count.missed for count in counts)]),
        ("Covered by a random sample", [proof.sampled, *(count.sample_missed for count in counts)]),
        (f"Left unanswered by {who}, and so counted as wrong", [proof.unanswered] * (1 + len(counts))),
        ("Not checked in any way, and so counted as wrong", [proof.unproven - proof.unanswered] * (1 + len(counts))),
    ]
    total = [sum(column) for column in zip(*(figures for _, figures in parts), strict=True)]
    rows = [[name, *(f"{figure:,}" for figure in figures)] for name, figures in [*parts, ("All", total)] if figures[0]]
    columns = ["tasks", *(f"{name}, at most" for name in names)]
    text = (
        f"A task that {who} answered has that answer as its label."
        if proof.by_expert
        else f"No task has an answer from {who}."
    )
    return Section(
        "Where the labels came from",
        text,
        table=_fitted(Table(["labels", *columns], rows, columns, len(rows) - 1), names),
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
        "Errors found at which accepting ends, fixed beforehand": [one.stop_at or 0 for one in counts],
        "Spot checks": [one.spot_checks for one in counts],
        "Errors found": [one.errors_found - one.unanswered for one in counts],
        "Checks with no answer, which count as errors found": [one.unanswered for one in counts],
    }
    rates = ["Chance of a spot check, fixed beforehand", *map(_rates, counts)]
    section = Section(
        "Spot checks",
        f"{counted(proof.accepted, 'task')} were accepted, one after another. Each one's label was fixed, and then "
        f"chance decided whether {reference(proof)} checked it. Once a rule had found its number of errors, no label "
        "that could be such an error was accepted.",
        table=_fitted(Table(["rule for labels that are", *names], [rates, *_figures(figures, always=3)], names), names),
    )
    sums = {name: _rule(count) for name, count in zip(names, counts, strict=True) if not count.pooled}
    pools = (_pool({names[kind]: counts[kind] for kind in pool.kinds}) for pool in pools_of(proof))
    return [section, *_worked("Check the arithmetic", sums, is_only=len(names) == 1), *pools]


def _pool(counts: Mapping[str, Count]) -> Section:
    terms = " + ".join(f"{plain_number(count.cost or 0)} * {count.allowed}" for count in counts.values())
    risk = share(sum(count.rule_risk or 0 for count in counts.values()))
    text = (
        f"The rules for {joined(list(counts))} hold together. No label is two such mistakes, so the numbers that slip "
        "through at each rate are independent, and each has a negative binomial distribution. The chance that they "
        f"cost more than {terms} in all is below {risk}. That sum is too long for a spreadsheet's cell, and "
        "crowdcost's check of this page works it out."
    )
    return Section("The costs together", text)


def _rates(count: Count) -> str:
    first, *later = (f"{100 * stage.rate:.6g}%" for stage in count.stages)
    rises = (f"{rate} after {counted(one.stop_at, 'error')}" for rate, one in zip(later, count.stages, strict=False))
    return "; ".join([first, *rises])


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
        figures[f"Less those that {who} corrected later"] = [one.corrected for one in counts]
        figures[f"Accepted labels that could be such errors, unseen by {who}"] = [one.unseen for one in counts]
        figures["Left among the accepted, at most"] = [one.missed for one in counts]
    if proof.sampled:
        figures["Errors that the sampled tasks may have held"] = [one.sample_most for one in counts]
        figures[f"Less those that {who} corrected"] = [one.sample_corrected for one in counts]
        figures[f"Sampled labels that could be such errors, unseen by {who}"] = [one.sample_unseen for one in counts]
        figures["Left among the sampled, at most"] = [one.sample_missed for one in counts]
    text = "Each error that was corrected is one fewer. And no more can be wrong than the labels that are still unseen."
    if any(one.pooled for one in counts):
        text += (
            " Where costs are bounded together, the errors that may have slipped past are shares of one sum. Any one "
            "cost may have used up all of that, so the errors left can be more than its share, but not for all at once."
        )
    if any(one.refuted or one.sample_refuted for one in counts):
        text += (
            " Here more errors came to light than a bound allowed, so every label that it left unseen counts as wrong."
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
    return Section("From those to the bounds", text, table=Table(["measure", "worked out", "gives"], rows, ["gives"]))


def _meanings(targets: Sequence[Bound], proof: Certificate) -> Iterator[str]:
    meanings = {
        "error": "The error is the errors left over all tasks.",
        "cost": "The mean cost is each cost times its errors left, over all tasks.",
        "precision": "A precision is the tasks with the label less the wrong ones, over all those with the label.",
        "recall": "A recall is the tasks with the label less the wrong ones, over those and the misses together.",
    }
    yield from (
        f"{shown(label)} is the settled label of {counted(tasks, 'task')}." for label, tasks in proof.settled.items()
    )
    yield from (meanings[target.measure] for target in targets)
    if any(count.pooled for count in proof.counts):
        yield "Costs that are bounded together count with their shares, less those corrected, if that comes to less."
    if proof.unproven:
        yield f"The {counted(proof.unproven, 'task')} that nothing vouches for count against every target."
    yield "The headline rounds to the safe side."
    yield f"The chances above, with those of any earlier stop, add up to no more than {as_given(proof.risk)}."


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
    texts = [f"Labels that are {name}. " * (not is_only) + one.text for name, one in sums.items()]
    if len(sums) <= _MOST_ABREAST:
        return [Section(title, text) for text in texts]
    rows = [[name, one.formula, one.risk] for name, one in sums.items()]
    return [Section(title, f"{texts[0]} Likewise:", table=Table(["labels that are", "chance", "at most"], rows))]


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
            f"Some wrong labels slip through at the first rate, and some at the second. In a spreadsheet, the chance "
            f"that they add up to more than {errors_allowed} is {formula}. It is below {risk}."
        )
        return _Sum(text, formula, risk)
    coins = count.allowed + count.stop_at
    formula = f"=BINOM.DIST({count.stop_at - 1}, {coins}, {count.check_rate:.6f}, TRUE)"
    text = (
        f"For more than {errors_allowed} to slip through, fewer than {count.stop_at:,} of the "
        f"first {coins:,} wrong labels would have had to be drawn for a check. In a spreadsheet, the chance of that is "
        f"{formula}. It is below {risk}."
    )
    return _Sum(text, formula, risk)


def _sample(count: Count, who: str) -> _Sum:
    most, risk = count.sample_most + 1, share(count.sample_risk)
    formula = f"=HYPGEOM.DIST({count.sample_errors}, {count.sample_size}, {most}, {count.sample_tasks}, TRUE)"
    found = f"The checks found {counted(count.sample_errors - count.sample_unanswered, 'error')}"
    if count.sample_unanswered:
        found += f", and {count.sample_unanswered:,} more got no answer and so count as errors"
    text = (
        f"The budget ran out, so a random {count.sample_size:,} of the other {counted(count.sample_tasks, 'task')} "
        f"went to {who}. {found}. Had those tasks held {most:,} errors, the chance of finding so few would be "
        f"{formula}. That is at most {risk}."
    )
    return _Sum(text, formula, risk)
