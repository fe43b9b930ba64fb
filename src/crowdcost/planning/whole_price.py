"""What a plan's own price leaves out: the proof, and the gold that it advises."""

import shlex
from dataclasses import dataclass, replace

from crowdcost.core.phrases import plain_number
from crowdcost.planning.advice import Advice, Study
from crowdcost.planning.options import Option, best_of, best_options, expert_tasks
from crowdcost.planning.steps import PilotFiles, exact_target, job_step_blanks
from crowdcost.planning.terms import Terms
from crowdcost.proof.audit.design import AuditDesign
from crowdcost.proof.audit.random_sample import EXPECTED_SHARE


@dataclass(frozen=True)
class AuditPrice:
    """The expert answers that `crowdcost audit` will ask for."""

    tasks: int
    cost: float


def audit_price(best: Option | None, terms: Terms) -> AuditPrice | None:
    """Under costs, a recall or a precision, the sample depends on the final labels."""
    target, price = terms.targets.error, terms.expert_price
    if (
        not best
        or best.method is None
        or not target
        or price is None
        or terms.targets.by_class
        or terms.targets.measure != "error"
    ):
        return None
    settled = 0 if terms.expert_error else expert_tasks(best.expert_share, terms.tasks)
    design = AuditDesign(terms.tasks, terms.level, settled=settled)
    if target >= design.ceiling:
        return None
    size = design.size(target, EXPECTED_SHARE * target, terms.tasks - design.settled)
    return AuditPrice(size, round(size * price, 8))


def with_gold_priced(advice: Advice, found: Study, terms: Terms, task_price: float) -> Advice:
    """`task_price` is that of a pilot task's labels."""
    if (need := advice.more_gold) is None or terms.expert_price is None:
        return advice
    saving = None
    if advice.best and terms.bar is not None:
        better = replace(terms, more_gold=need.tasks)
        saving = max(advice.best.cost - best_of(best_options(found.purchases, better).values(), better).cost, 0)
    cost = round(need.tasks * (task_price + terms.expert_price), 8)
    return replace(advice, more_gold=replace(need, cost=cost, saving=saving))


def init_command(terms: Terms, pilot: PilotFiles, currency: str, seed: int) -> str:
    """Starts the job that was quoted."""
    return init_template(terms).format_map(job_step_blanks(terms, pilot) | init_blanks(terms, pilot, currency, seed))


def init_template(terms: Terms) -> str:
    """A page fills in its reader's target and prices."""
    flags = "{targets}" if terms.targets.by_class else "--target-error {exact_target}"
    return (
        f"{{init_start}} {flags}{{job_flags}} --price {{paid_price}} --expert-price {{given_expert_price}} {{init_end}}"
    )


def init_blanks(terms: Terms, pilot: PilotFiles, currency: str, seed: int) -> dict[str, str]:
    """The job takes no expert answers, which are no random sample."""
    files, flags = pilot.words
    kept = [word for word, before in zip(flags, ["", *flags], strict=False) if "--expert" not in (word, before)]
    others = ["--currency", currency] * (currency != "$")
    return {
        "init_start": shlex.join(["crowdcost", "init", "job", "--tasks-file", "tasks.csv", "--from", *files, *kept]),
        "exact_target": exact_target(terms),
        "paid_price": plain_number(terms.label_price, 12),
        "given_expert_price": plain_number(terms.expert_price or 0),
        "init_end": shlex.join(["--max-overlap", str(terms.max_overlap), *others]),
    }
