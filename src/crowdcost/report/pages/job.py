"""A job as a page to hand a client: the claim, its proof and its cost. It must be true in every state."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from crowdcost.core.phrases import as_given, counted, joined
from crowdcost.formats.faults import listed, shown
from crowdcost.jobs.results.progress import Progress
from crowdcost.jobs.results.proof import Certificate
from crowdcost.jobs.state.ledger_state import Revision
from crowdcost.report.pages.job_figures import figures_of
from crowdcost.report.pages.job_proof import glossary, proof_sections
from crowdcost.report.pages.rates import rate_sections
from crowdcost.report.pages.result import Section, result_page
from crowdcost.report.text import agreement
from crowdcost.report.text import job as words
from crowdcost.report.text.bills import itemised
from crowdcost.report.text.following import inheritance
from crowdcost.report.text.proof import measure, proven, proven_so_far, reference
from crowdcost.report.text.targets import bound
from crowdcost.report.view import Bullets, Table, View
from crowdcost.specification.questionnaire import Questionnaire

_MOST_REVISIONS = 30  # That are listed one by one.
_OF_RATES = (
    "A rate is what the other sources suggest, corrected by the reference's answers to tasks that chance picked."
)


def job_page(job: Progress, settings: Mapping[str, Any]) -> str:
    proof, is_over = job.certificate, job.state in ("done", "stopped")
    sections = [*rate_sections(job)] if words.measured(job) else []
    sections += [_cost(job, settings), *_pilot(job, settings["currency"])]
    lists = [Bullets("During the job", [*words.warnings(job).values()]), Bullets("Revisions", [*_revisions(job)])]
    lists.append(Bullets("From an earlier job", inheritance(job, settings)))
    if proof and is_over:
        sections[:0] = [_targets(job, proof, settings), _subject(proof), *proof_sections(job, proof, settings)]
        lists.append(Bullets("What this does not say", _limits(proof)))
    elif not is_over:
        sections[:0] = _under_way(job, settings)
    is_certificate = job.state == "done" and job.certified
    title = (
        "Certificate of label quality" if is_certificate else "Labelling job" if is_over else "Labelling job under way"
    )
    if not job.targets:
        title = "Measured rates" if is_over else "Rates being measured"
    is_shown = job.certified or not job.targets
    name = f"{shown(Path(settings['folder']).resolve().name)} ({job.job})" if settings["folder"] else job.job
    asked = Questionnaire.checked(settings["classes"], settings["tags"])
    return result_page(
        title,
        f"Job {name}: {counted(job.size, 'task')}, with {asked.described()}. As of {job.updated[:10]}.",
        View([*_headline(job, settings), *words.rehearsal(settings)], lists),
        sections,
        tone="reaches" if job.state == "done" and is_shown else "cannot" if job.state == "stopped" else "undecided",
        glossary=glossary(job) if job.targets else _OF_RATES,
        figures=figures_of(job, settings),
    )


def _headline(job: Progress, settings: Mapping[str, Any]) -> list[str]:
    if job.state == "done":
        return [*words.outcome(job, settings), *words.cleaned(job)]
    sentences = words.headline(job, {**settings, "folder": None})  # A client has no use for the folder's path.
    so = "this page certifies nothing yet" if job.targets else "its rates may change"
    return sentences if job.state == "stopped" else [f"This job is not finished, so {so}.", *sentences]


def _under_way(job: Progress, settings: Mapping[str, Any]) -> list[Section]:
    rows = [[measure(one, settings), bound(one, one.wanted), "yes" if one.met else "not yet"] for one in job.targets]
    step = "Run the job again once those answers are in." if job.state == "waiting" else "Run the job to carry on."
    sections = [Section("Next", " ".join([*job.steps, step]))]
    if job.targets:
        sections.append(
            Section("So far", proven_so_far(job, settings), table=Table(["measure", "target", "proven"], rows))
        )
    return sections


def _pilot(job: Progress, currency: str) -> Iterator[Section]:
    if table := agreement.agreement_table(job, currency):
        text = f"The pilot is the job's small first round. {agreement.METHOD} The result does not rest on them."
        yield Section("The sources in the pilot", text, table=table)
    if table := agreement.confusion_table(job):
        yield Section("Confused classes", "These were the commonest disagreements in the pilot.", table=table)


def _cost(job: Progress, settings: Mapping[str, Any]) -> Section:
    currency = settings["currency"]
    _, total = itemised(job.sources["spent"].to_list(), currency)
    spent = f"The job has spent {total} in {counted(job.rounds, 'round')} of orders, its pilot and samples included."
    besides = [*words.unconfirmed(job, currency), *words.comparison(job, settings, "would cost")]
    if job.learner and job.learner.labels:  # Its forecasts are left out, as a client could take them for the proof.
        besides.append(
            f"{counted(job.learner.labels, 'task')} cost nothing, as a learner labelled them by their content."
        )
    text = " ".join([spent, *besides])
    return Section("Cost", text, table=words.sources_table(job, currency))


def _targets(job: Progress, proof: Certificate, settings: Mapping[str, Any]) -> Section:
    rows = [
        [measure(one, settings), bound(one, one.wanted), bound(one, proven(one)), "yes" if one.met else "no"]
        for one in job.targets
    ]
    subject = "the proven figure does not hold" if len(rows) == 1 else "any of the proven figures does not hold"
    provided = (
        "That is so as long as nobody who gave labels knew the job's seed, the number that decides the spot checks."
        if proof.seeded
        else "That is so however good or bad the other sources of labels were."
    )
    return Section(
        "Target" if len(rows) == 1 else "Targets",
        f"The chance that {subject} is at most {as_given(proof.risk)}. {provided}",
        table=Table(["measure", "target", "proven", "met"], rows),
    )


def _subject(proof: Certificate) -> Section:
    who = f"{reference(proof)}, called {shown(proof.reference)} in this job" if proof.model else proof.reference
    rows = [["Job", proof.job], ["Whose answers count as right", who]]
    if proof.shown:
        rows.append(["Columns that the labellers saw", listed(proof.shown, 30, str)])
    rows.append([f"Tasks with no label, because {reference(proof)} declined them", f"{proof.declined:,}"])
    if proof.spot_checks or proof.accepted or proof.sampled:
        rows.append(["Spot checks", "drawn from a seed that the user gave" if proof.seeded else "drawn in secret"])
    digests = {"Checksum of the labels": proof.labels_digest, "Checksum of the tasks": proof.content_digest}
    # In groups, so that a line can break.
    rows += [[name, " ".join(_groups(digest))] for name, digest in digests.items() if digest]
    table = Table(["item", "in this job"], rows)
    if proof.labels_digest is None:
        text = "The labels have not been delivered yet, so this page has no checksum of them. Run the job once more."
        return Section("Which labels this covers", text, table=table)
    text = "Anyone who has this page and the file of labels can check that they belong together:"
    return Section(
        "Which labels this covers", text, table=table, shell_line="crowdcost verify certificate.html labels.csv"
    )


def _groups(digest: str, size: int = 8) -> list[str]:
    return [digest[start : start + size] for start in range(0, len(digest), size)]


def _revisions(job: Progress) -> Iterator[str]:
    # Corrections can be many, and they must not crowd out what could sway the proof.
    corrections = [one for one in job.revisions if one.kind == "corrected"]
    is_brief = len(corrections) > _MOST_REVISIONS
    for one in job.revisions:
        if not (is_brief and one.kind == "corrected"):
            yield f"{one.at[:10]}: {_revision(one, job.certificate)}"
    if is_brief:
        yield f"{sum(one.size for one in corrections):,} answers were corrected, on {len(corrections):,} occasions."
    if (proof := job.certificate) is None:
        return
    if proof.revised_checks:
        yield (
            f"{counted(proof.revised_checks, 'spot check')} got different answers. Each counts as an error found if "
            "any of its answers says so."
        )
    if job.disputed:
        yield f"{proof.reference} differ on {counted(job.disputed, 'task')}, not yet settled. The first answer counts."
    if proof.proof > 1:
        yield f"This is proof number {proof.proof}. The earlier ones were given up when the reference changed."


def _revision(revision: Revision, proof: Certificate | None) -> str:
    who, file = joined(revision.sources), f" ({revision.file})" if revision.file else ""
    answers, tasks = counted(revision.size, "answer"), counted(revision.size, "task")
    sentence = {
        "corrected": f"Corrected {answers} from {who}{file}.",
        "withdrawn": f"Withdrew {answers}, as never given by {who}{file}.",
        "unanswered": f"Ordered {tasks} again, which had got no answer from {who}.",
        "content": f"The content of {tasks} changed, which voided their answers.",
        "classes": f"A class was added, which may touch {tasks}. Earlier answers to those are no longer the reference.",
        "guideline": f"The guideline changed for {tasks}. Earlier answers to those are no longer the reference.",
    }[revision.kind]
    if revision.kind == "guideline" and proof and proof.reference not in revision.sources:
        sentence = "The guideline changed, and the reference's answers were kept."
    return f"{sentence} Note: {revision.note}" if revision.note else sentence


def _limits(proof: Certificate) -> list[str]:
    where = "in a class with no target of its own" if proof.settled else "in one class"
    return [
        f"It measures agreement with {reference(proof)}, and not the truth. "
        "A label that repeats a mistake of the reference counts as right.",
        f"It is about the whole job. The errors may be more common {where}, or in one part of the list.",
        "It holds for the labels as delivered. A label may be changed only to the reference's answer.",
        "It relies on the honesty of whoever ran the job, and of any revisions that they made.",
    ]
