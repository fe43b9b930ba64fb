"""A job's status in words."""

import math
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from crowdcost.connectors.page import PAGE
from crowdcost.core.phrases import chosen, counted, money, share
from crowdcost.formats.faults import listed
from crowdcost.jobs.ledger.vector_cache import CACHE
from crowdcost.jobs.results.agreement import Mismatch
from crowdcost.jobs.results.progress import Progress, SourceDrift, VectorsPrice
from crowdcost.jobs.results.proof import Certificate
from crowdcost.jobs.settings import REHEARSAL
from crowdcost.jobs.state.ledger_state import EMBEDDER
from crowdcost.policy.history import Quote
from crowdcost.report.text import margin, rates
from crowdcost.report.text.agreement import pilot_tables
from crowdcost.report.text.bills import itemised, unit_price
from crowdcost.report.text.effort import answers_interval, answers_left
from crowdcost.report.text.following import inheritance
from crowdcost.report.text.proof import claim, goal, proven_so_far, reference
from crowdcost.report.view import Block, Bullets, Commands, Table, View

_YARDSTICKS = {"expert": "the expert", "labels": "earlier labels on their tasks", "learner": "the learner"}


def job_view(job: Progress, settings: Mapping[str, Any]) -> View:
    folder = settings["folder"]
    has_page = PAGE in settings["connectors"].values()
    again = f"crowdcost {'label' if has_page else 'run'} {shlex.quote(folder)}" if folder else ""
    last_step = "Open the page, which also carries the job on." if has_page else "Then carry on."
    steps = [(step, "") for step in job.steps] + [(last_step, again)] * bool(job.steps)
    blocks: list[Block] = [sources_table(job, settings["currency"])] * bool(job.rounds or job.spent)
    blocks[:0] = [] if job.targets else measured(job)
    blocks += unconfirmed(job, settings["currency"])
    blocks += pilot_tables(job, settings["currency"])
    blocks += learning(job)
    blocks += measured(job) if job.targets else []
    blocks += [*cleaned(job), *inheritance(job, settings)]
    if job.state in ("waiting", "ready") and job.rounds > 1 and job.targets:
        blocks.append(proven_so_far(job, settings))
    if job.state in ("new", "ready", "waiting") and again and not steps:
        blocks.append(f"Next: {again}")
    return View(
        [*headline(job, settings), *warnings(job).values(), *mend_advice(job, settings), *rehearsal(settings)],
        [*blocks, Bullets("To look at:", job.notices), Commands(f"Next, in {folder}:", steps)],
    )


def headline(job: Progress, settings: Mapping[str, Any]) -> list[str]:
    currency = settings["currency"]
    spent = money(job.spent, currency)
    if job.state == "done":
        first, *rest = outcome(job, settings)
        return [f"Done: {spent}. {first}", *rest, *comparison(job, settings, "would have cost")]
    if job.state == "stopped":
        first, *rest = outcome(job, settings)
        return [f"Stopped at {spent}, {_shortfall(job, settings)}. {first}", *rest, _remedy(job, settings)]
    if job.state != "waiting" or _awaits_consent(job):
        return offer(job, settings)
    waiting = [
        f"{counted(count, 'label')} from {name}" for name, count in job.sources["source", "open"].rows() if count
    ]
    now = f"Round {job.rounds} is waiting for {' and '.join(waiting)}. Spent so far: {spent}."
    if job.quote is None and job.certificate and job.certificate.unanswered:
        return [now, _unanswered(job.certificate, settings)]
    if job.quote is None:
        return [
            now,
            "A new quote follows." if job.revisions else "This is the pilot. The quote for the whole job follows it.",
        ]
    return [now, f"The whole job will {takes(job, job.quote, settings)}.", *_over_budget(job, settings)]


def _shortfall(job: Progress, settings: Mapping[str, Any]) -> str:
    if settings["target_margin"] and (job.certified or not job.targets):
        return f"short of the margin of {rates.points(settings['target_margin'])}"
    first, *others = job.targets
    targets = "all targets" if others else f"the target of {chosen(first.measure, first.wanted)}"
    return f"{'without proving' if job.certificate else 'short of'} {targets}"


def offer(job: Progress, settings: Mapping[str, Any]) -> list[str]:
    """What the user is asked to agree to."""
    currency, tasks = settings["currency"], counted(job.size, "task")
    if job.vectors_price:
        return _vectors_offer(job, job.vectors_price, currency)
    if job.pilot_price is not None and job.quote:
        spent, price = money(job.spent, currency), money(job.pilot_price, currency)
        return [
            f"Spent so far: {spent}. The pilot's next step costs {price}.",
            f"It sharpens a first quote: labelling all {tasks} looks set to {takes(job, job.quote, settings)}.",
            *comparison(job, settings, "would cost"),
        ]
    if job.pilot_price is not None and _awaits_consent(job):
        spent, price = money(job.spent, currency), money(job.pilot_price, currency)
        return [f"Spent so far: {spent}. What is open after the revision costs {price}. A new quote follows it."]
    if job.pilot_price is not None:
        whole_job = f"labelling all {tasks}" if job.targets else f"measuring the rates of {tasks}"
        return [
            f"The pilot costs {money(job.pilot_price, currency)}. It shows what {whole_job} will cost.",
            *_cut_pilot(job, settings),
            *margin.needs_every_task(job, settings),
            *comparison(job, settings, "would cost"),
        ]
    if job.quote is None:
        return [
            f"Round {job.rounds} is in. The next run quotes the rest."
            if job.rounds
            else f"Nothing has been ordered for these {tasks} yet."
        ]
    opening = f"Spent so far: {money(job.spent, currency)}."
    if job.approved is not None and job.quote.cost > job.approved:
        opening = f"The cost will pass the {money(job.approved, currency)} that you agreed to. {opening}"
    unproven = [] if job.basis else ["No source is the expert, so this is a forecast, and nothing will be proven."]
    if _is_unpaid(settings) and not job.quote.high:
        opening = ""
    is_for_rates = not job.targets or (job.certified and (settings["target_margin"] or settings["group"]))
    aim = margin.goal(job, settings) if is_for_rates else f"Labelling all {tasks} with {goal(job, settings)}"
    whole = f"{aim} will {takes(job, job.quote, settings, ' in all')}."
    return [
        f"{opening} {whole}".lstrip(),
        *comparison(job, settings, "would cost"),
        *_over_budget(job, settings),
        *margin.beyond_quote(job, settings),
        *margin.needs_every_task(job, settings),
        *margin.unproven(job),
        *unproven,
    ]


def _cut_pilot(job: Progress, settings: Mapping[str, Any]) -> list[str]:
    if not (job.pilot_is_cut and settings["budget"]):
        return []
    return [
        f"The budget of {money(settings['budget'], settings['currency'])} cuts the pilot short, which makes the quote "
        "rough and the job dearer. If you would raise the budget later, raise it now."
    ]


def takes(job: Progress, quote: Quote, settings: Mapping[str, Any], after_amount: str = "") -> str:
    """What follows "will": money, and before it the answers of experts who are not paid."""
    cost = f"cost {_amount(quote, settings['currency'])}{after_amount}"
    if not (_is_unpaid(settings) and job.basis and job.effort and job.effort.more is not None):
        return cost
    answers = f"take {answers_left(job.effort)}{answers_interval(job.effort)} from {job.basis.reference}"
    return f"{answers}, and {cost}" if quote.high else answers


def _is_unpaid(settings: Mapping[str, Any]) -> bool:
    return any(source["time_price"] for source in settings["sources"])


def _vectors_offer(job: Progress, price: VectorsPrice, currency: str) -> list[str]:
    cost, most = money(price.cost, currency), money(price.most, currency)
    sentences = [f"Embedding {counted(price.texts, 'text')} with {price.model} costs about {cost}, and at most {most}."]
    if paid := job.sources.filter(source=EMBEDDER)["spent"].sum():
        sentences.append(
            f"The job has paid {money(float(paid), currency)} for vectors before, but {CACHE} lacks these."
        )
    return [*sentences, "The texts are sent to that model's server. The price of the labels follows."]


def _awaits_consent(job: Progress) -> bool:
    """A revision has opened labels, and their price has been shown but not agreed to."""
    return job.state == "waiting" and job.pilot_price is not None and bool(job.revisions)


def round_sentence(job: Progress, settings: Mapping[str, Any], ordered: Mapping[str, int]) -> str:
    currency, parts = settings["currency"], ", ".join(f"{labels:,} from {name}" for name, labels in ordered.items())
    quote = f" Quote: {_amount(job.quote, currency)}." if job.quote else ""
    if job.quote and _is_unpaid(settings):
        quote = f" The job will {takes(job, job.quote, settings)}."
    return f"Round {job.rounds}: ordered {parts}. Spent so far: {money(job.spent, currency)}.{quote}"


def rehearsal(settings: Mapping[str, Any]) -> list[str]:
    names = [name for name, kind in settings["connectors"].items() if kind == REHEARSAL]
    return [f"This is a rehearsal: answers from {' and '.join(names)} are read from a file, not bought."] * bool(names)


def unlabelled(job: Progress) -> list[str]:
    if not job.unlabelled:
        return []
    proof, sentence = job.certificate, f"There is no label for {counted(job.unlabelled, 'task')}"
    if proof is None or not proof.declined:
        return [f"{sentence}."]
    all_of_them = "it" if job.unlabelled == 1 else "them"
    which = all_of_them if proof.declined == job.unlabelled else f"{proof.declined:,} of them"
    return [f"{sentence}: {reference(proof)} declined {which}."]


def cleaned(job: Progress) -> list[str]:
    if (cleaning := job.cleaning) is None or job.certificate is None:
        return []
    sentence = (
        f"Of {counted(cleaning.labels, 'existing label')}, {reference(job.certificate)} looked at {cleaning.seen:,} "
        f"and changed {cleaning.changed:,}. Nobody else changes one."
    )
    blanks = f" The job also labels the {counted(cleaning.blank, 'task')} that had none."
    return [sentence + blanks * bool(cleaning.blank)]


def unconfirmed(job: Progress, currency: str) -> list[str]:
    most = money(job.unconfirmed, currency)
    sentence = f"Calls whose cost has not been reported may be billed up to {most} more. The budget counts that."
    return [sentence] if job.unconfirmed else []


def warnings(job: Progress) -> dict[tuple[object, ...], str]:
    """By what each is about, which stays the same while its figures change."""
    expert = job.basis.reference if job.basis else ""
    found: dict[tuple[object, ...], str] = {(one.source, one.round): _mismatch(one, expert) for one in job.mismatches}
    return found | {(one.source,): _drift(one) for one in job.drift}


def mend_advice(job: Progress, settings: Mapping[str, Any]) -> list[str]:
    if not job.mismatches and not any(one.against == "expert" for one in job.drift):
        return []
    return [
        "Check that the answers are in the right rows before you go on. You can mend a file, or take it back "
        f"(crowdcost revise {_folder(settings)} --withdraw FILE)."
    ]


def _folder(settings: Mapping[str, Any]) -> str:
    return shlex.quote(settings["folder"] or "FOLDER")


def _mismatch(mismatch: Mismatch, expert: str) -> str:
    when = f"round {mismatch.round}" if mismatch.round else "the labels at hand"
    return (
        f"Warning: on {counted(mismatch.tasks, 'task')} of {when}, {mismatch.source} agreed with {expert} "
        f"{mismatch.agreed:.0%} of the time, where guessing would give {mismatch.by_chance:.0%}. Either its labels "
        "tell little, or some answers stand beside the wrong tasks."
    )


def _drift(drift: SourceDrift) -> str:
    who = f"Most at fault: {listed(drift.workers, 10)}." if drift.workers else "No single worker stands out."
    others = _YARDSTICKS[drift.against]
    return (
        f"Warning: labels from {drift.source} became worse in round {drift.round}. {drift.after:.0%} agreed with "
        f"{others}, where {drift.before:.0%} was expected. {who}"
    )


def learning(job: Progress) -> list[str]:
    """What the tasks' content has added."""
    if (learner := job.learner) is None or job.quote is None or not job.targets:
        return []
    own = f" It gave {counted(learner.labels, 'label')} that nobody was paid for." if learner.labels else ""
    if learner.error is None or learner.error_without is None:
        is_done = job.state == "done"
        has_tried = job.rounds > (1 if is_done else 0)  # A job of one round sent everything to the experts.
        return [f"The learner has found nothing in what the tasks say{'' if is_done else ' so far'}.{own}"] * has_tried
    if job.cleaning:  # Its forecast is for labels that it may choose, and here only the experts change one.
        return [f"The learner reads the tasks, to find the labels that look wrong.{own}"]
    if job.state == "done":  # Beside the certificate, a forecast of the errors would read as a second claim.
        return [f"The learner, a classifier trained on these tasks, helped to tell which labels were sure.{own}"]
    error, without = share(learner.error, 2), share(learner.error_without, 2)
    if learner.error >= learner.error_without:
        return [f"What the tasks say adds nothing to the sources' labels.{own}"]
    return [
        f"The learner reads the tasks. As a rough forecast, {error} of the labels would now be wrong with its help, "
        f"and {without} without.{own}"
    ]


def measured(job: Progress) -> list[Block]:
    """While labels are being certified, the spot checks stand for too few tasks to be worth a table."""
    is_due = job.state in ("done", "stopped") or job.certified or not job.targets
    return rates.blocks(job) if is_due and rates.is_ready(job) else []


def outcome(job: Progress, settings: Mapping[str, Any]) -> list[str]:
    """Of a job that is over: what it has proven, and what it has measured."""
    if not job.targets:
        return [*margin.reached(job, settings), *margin.unproven(job)]
    return [claim(job, settings), *margin.reached(job, settings), *unlabelled(job)]


def sources_table(job: Progress, currency: str) -> Table:
    extra = [name for name in ("open", "blocked") if job.sources[name].sum()]
    amounts, total = itemised(job.sources["spent"].to_list(), currency)
    rows = []
    for row, spent in zip(job.sources.iter_rows(named=True), amounts, strict=True):
        price = unit_price(row["spent"] / row["labels"], currency) if row["labels"] else ""
        rows.append([row["source"], f"{row['labels']:,}", price, spent, *(f"{row[name]:,}" for name in extra)])
    if len(rows) > 1:
        rows.append(["in all", "", "", total, *[""] * len(extra)])
    headings = {"open": "labels awaited", "blocked": "workers blocked"}
    columns = ["source", "labels", "price each", "spent", *(headings[name] for name in extra)]
    return Table(columns, rows, columns[1:])


def _amount(quote: Quote, currency: str) -> str:
    cost, low, high = (money(amount, currency) for amount in (quote.cost, quote.low, quote.high))
    return cost if low == high else f"about {cost} ({low}-{high})"


def comparison(job: Progress, settings: Mapping[str, Any], verb: str) -> list[str]:
    if job.experts_alone is None or job.basis is None or job.effort is None:
        return []
    if _is_unpaid(settings):
        answered = f"{job.effort.answered:,} of the {counted(job.size, 'task')}"
        return [f"It took answers from {job.basis.reference} for {answered}."] * (job.state == "done")
    if settings["target_margin"] and not job.targets:
        return []  # Rates alone would never take an answer for every task, so that price would overstate the saving.
    model = settings["identities"].get(settings["sources"][-1]["name"], {}).get("model")
    who = f"The model {model}" if model else "Experts"
    return [f"{who} alone {verb} {money(job.experts_alone, settings['currency'])}."]


def _over_budget(job: Progress, settings: Mapping[str, Any]) -> list[str]:
    if job.quote is None or (budget := settings["budget"]) is None:
        return []
    amount = money(budget, settings["currency"])
    if _is_unpaid(settings):
        sentence = (
            f"That may use up the budget of {amount}. The job then goes on without paid labels, and takes more answers."
        )
        return [sentence] * math.isclose(job.quote.high + job.unconfirmed, budget)
    if job.quote.high <= budget:
        return []
    verb = "is too small" if job.quote.cost > budget else "may be too small"
    work = "prove" if job.targets else "measure"
    return [f"The budget of {amount} {verb}. The job will keep to it, and {work} what it can."]


def _remedy(job: Progress, settings: Mapping[str, Any]) -> str:
    budget, currency = settings["budget"], settings["currency"]
    if job.quote is None and job.basis and job.basis.unanswered and (job.certified or not job.targets):
        return margin.held_up(job, _folder(settings))
    if job.quote and budget is not None and job.quote.high > budget:
        return f"The target would cost {_amount(job.quote, currency)} in all. Raise the budget to go on."
    if job.quote is None and job.certificate and job.certificate.unanswered:
        return _unanswered(job.certificate, settings)
    return "Raise the budget to go on."


def _unanswered(proof: Certificate, settings: Mapping[str, Any]) -> str:
    return (
        f"{counted(proof.unanswered, 'task')} got no answer from {reference(proof)}. Those count as wrong, which puts "
        f"the target out of reach, so nothing more is bought. Bring their answers in, or order them again "
        f"(crowdcost revise {_folder(settings)} --unanswered)."
    )


def verification_view(job: str, claimed: str, content_checked: Sequence[str], *, is_certified: bool) -> View:
    """Of a certificate that holds for some labels."""
    content = (
        f"What the tasks hold in {listed(content_checked)} is what was labelled."
        if content_checked
        else "Only ids and labels were compared, and not what the tasks say."
    )
    return View(
        [
            f"These are the labels that job {job} delivered, and its arithmetic is right.",
            claimed if is_certified else f"{claimed} That falls short of its target.",
            content,
            "A certificate is not signed: it rests on the word of whoever ran the job.",
        ]
    )


def refutation_view(job: str, faults: Sequence[str]) -> View:
    return View([f"The certificate of job {job} does not hold for these labels.", *faults])
