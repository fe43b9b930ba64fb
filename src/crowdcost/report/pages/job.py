"""A job as a page to hand a client: the claim, its proof and its cost."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from crowdcost.formats.faults import shown
from crowdcost.jobs.progress import Progress
from crowdcost.jobs.proof import Certificate, Count
from crowdcost.phrases import as_given, counted, money, share
from crowdcost.questionnaire import Questionnaire
from crowdcost.report.pages.result import Section, result_page
from crowdcost.report.text.job import decline_sentence, headline, rehearsal, sources_table
from crowdcost.report.text.proof import claim, errors, measure, proven
from crowdcost.report.text.targets import bound
from crowdcost.report.view import Bullets, Table, View

_MOST_ABREAST = 4  # Kinds of error. More get a row each, and share one explanation.


def job_page(job: Progress, settings: Mapping[str, Any]) -> str:
    proof, currency = job.certificate, settings["currency"]
    alone = "" if job.experts_alone is None else f" Experts alone: {money(job.experts_alone, currency)}."
    cost = f"{money(job.spent, currency)} in {counted(job.rounds, 'round')}, pilot and spot checks included.{alone}"
    sections = [Section("Cost", cost, table=sources_table(job, currency))]
    lists = [Bullets("During the job", [decline_sentence(decline) for decline in job.drift])]
    if proof:
        names = [errors(count, settings) for count in proof.counts]
        sections[:0] = [_targets(job, proof, settings), _make_up(proof, names), *_checks(proof, names)]
        lists.append(Bullets("What this does not say", _limits(proof)))
    asked = Questionnaire.checked(settings["classes"], settings["tags"])
    is_done = job.state == "done"
    return result_page(
        "Certificate of label quality" if job.certified else "Labelling job",
        f"{counted(job.size, 'task')}, with {asked.described()}. As of {job.updated[:10]}.",
        View([*([claim(job, settings)] if is_done else headline(job, settings)), *rehearsal(settings)], lists),
        sections,
        tone="reaches" if job.certified else "cannot" if job.state == "stopped" else "undecided",
        glossary="A label is wrong if the reference would not give it. A spot check is a task that chance sent to the "
        "reference after its label was fixed.",
    )


def _targets(job: Progress, proof: Certificate, settings: Mapping[str, Any]) -> Section:
    unmet = "no" if job.state == "stopped" else "not yet"
    rows = [
        [
            measure(one, settings),
            bound(one, one.wanted),
            bound(one, proven(one)),
            "yes" if one.met else unmet,
        ]
        for one in job.targets
    ]
    subject = "The bound is wrong" if len(rows) == 1 else "Any of the bounds is wrong"
    return Section(
        "Target" if len(rows) == 1 else "Targets",
        f"The reference is the source {proof.reference}. {subject} with a chance of at most "
        f"{as_given(proof.risk)}, whatever the other sources did.",
        table=Table(["measure", "target", "proven", "met"], rows),
    )


def _make_up(proof: Certificate, names: list[str]) -> Section:
    unchecked, counts = proof.tasks - proof.by_expert - proof.unproven - proof.sampled, proof.counts
    parts = [
        (f"Given by {proof.reference}, spot checks included", [proof.by_expert, *(0 for _ in counts)]),
        ("Accepted, and not drawn for a spot check", [unchecked, *(count.missed for count in counts)]),
        ("Covered by a random sample", [proof.sampled, *(count.sample_missed for count in counts)]),
        ("Not checked in any way, and so counted as wrong", [proof.unproven] * (1 + len(counts))),
    ]
    total = [sum(column) for column in zip(*(figures for _, figures in parts), strict=True)]
    rows = [[name, *(f"{figure:,}" for figure in figures)] for name, figures in [*parts, ("All", total)] if figures[0]]
    columns = ["tasks", *(f"{name}, at most" for name in names)]
    text = "Errors that a check found were corrected."
    for label, tasks in proof.settled.items():
        text += f" {shown(label)} is the settled label of {counted(tasks, 'task')}."
    if proof.settled:
        text += (
            " Less the wrong ones, those are the tasks of the class that were found. Its precision is their share of "
            "those so labelled, and its recall their share of themselves and the misses."
        )
    table = Table(["labels", *columns], rows, columns, len(rows) - 1)
    return Section("Where the labels came from", text, table=_fitted(table, names))


def _fitted(table: Table, names: list[str]) -> Table:
    if len(names) <= _MOST_ABREAST:
        return table
    columns, *rows = map(list, zip(table.columns, *table.rows, strict=True))
    return Table(columns, rows, columns[1:])


def _checks(proof: Certificate, names: list[str]) -> list[Section]:
    counts, sections = proof.counts, []
    if counts[0].stop_at:
        facts = [
            ["Chance of a spot check, fixed beforehand", *(f"{100 * (one.check_rate or 0):.6g}%" for one in counts)],
            ["Errors found at which accepting ends, fixed beforehand", *(f"{one.stop_at:,}" for one in counts)],
            ["Spot checks", *(f"{one.spot_checks:,}" for one in counts)],
            ["Errors found", *(f"{one.errors_found:,}" for one in counts)],
        ]
        sections.append(
            Section(
                "Spot checks",
                f"{counted(proof.accepted, 'task')} were accepted, one after another. Each one's label was fixed, and "
                f"then chance decided whether {proof.reference} checked it. Once a rule had found its number of "
                "errors, no label that could be such an error was accepted.",
                table=_fitted(Table(["rule for labels that are", *names], facts, names), names),
            )
        )
        sums = {name: _arithmetic(count) for name, count in zip(names, counts, strict=True)}
        sections += _worked("Check the arithmetic", sums, is_only=len(names) == 1)
    sums = {
        name: _sample(count, proof.reference)
        for name, count in zip(names, counts, strict=True)
        if count.sample_size and count.sample_most < count.sample_tasks - count.sample_size + count.sample_errors
    }
    return [*sections, *_worked("The sample", sums, is_only=len(names) == 1)]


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


def _arithmetic(count: Count) -> _Sum:
    assert count.allowed is not None and count.stop_at and count.rule_risk
    coins, risk = count.allowed + count.stop_at, share(count.rule_risk)
    formula = f"=BINOM.DIST({count.stop_at - 1}, {coins}, {count.check_rate:.6f}, TRUE)"
    text = (
        f"For more than {counted(count.allowed, 'error')} to slip through, fewer than {count.stop_at:,} of the "
        f"first {coins:,} wrong labels would have had to be drawn for a check. In a spreadsheet, the chance of that is "
        f"{formula}. It is below {risk}."
    )
    return _Sum(text, formula, risk)


def _sample(count: Count, reference: str) -> _Sum:
    most, risk = count.sample_most + 1, share(count.sample_risk)
    formula = f"=HYPGEOM.DIST({count.sample_errors}, {count.sample_size}, {most}, {count.sample_tasks}, TRUE)"
    text = (
        f"The budget ran out, so {reference} checked a random {count.sample_size:,} of the other "
        f"{counted(count.sample_tasks, 'task')}, and found {counted(count.sample_errors, 'error')}. Had those held "
        f"{most:,} errors, the chance of finding so few would be {formula}. That is at most {risk}."
    )
    return _Sum(text, formula, risk)


def _limits(proof: Certificate) -> list[str]:
    where = "in a class with no target of its own" if proof.settled else "in one class"
    return [
        f"It measures agreement with {proof.reference}. Where that source is mistaken, so are the labels.",
        f"It is about the whole job. The errors may be more common {where}, or in one part of the list.",
        "It holds for the labels as delivered. A label may be changed only to the reference's answer.",
    ]
