"""Check a certificate as its client would: from its own figures and the labels, with none of the job's ledger."""

import math
from collections.abc import Iterator
from itertools import pairwise

import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.core.phrases import counted
from crowdcost.core.sources import MOST_JOB_TASKS
from crowdcost.formats.cleaning.rules import as_text, tidy
from crowdcost.formats.columns import named
from crowdcost.formats.faults import listed
from crowdcost.formats.tables.table import RawTable
from crowdcost.jobs.results.final_labels import labels_digest, names_beside_labels
from crowdcost.jobs.results.proof import Bound, Certificate, Count, Proof, pools_of
from crowdcost.jobs.state.content import table_digest, task_digests
from crowdcost.proof.error_kinds import CostPool
from crowdcost.proof.pooled_rules import chance_to_lose, cheaper, most_of_each
from crowdcost.proof.stop_rule import StopRule, chance_to_miss
from crowdcost.specification.questionnaire import Questionnaire

_ROUNDING = 1e-9
_MOST_FOUND = 10 * MOST_JOB_TASKS  # No job's rule comes near it, and a damaged page must not overflow.


def check_certificate(proof: Proof, table: RawTable, asked: Questionnaire) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Its faults, and the columns of the tasks that were found to be as they were labelled."""
    certificate = proof.certificate
    assert certificate is not None
    faults = list(_label_faults(table, certificate, asked))
    is_same = None if faults else _has_same_content(table, certificate, asked)
    if is_same is False:
        faults.append(f"The labels are as certified, but what the tasks hold in {listed(certificate.shown)} is not.")
    faults += dict.fromkeys(_arithmetic_faults(proof, certificate))
    return tuple(faults), certificate.shown if is_same else ()


def _label_faults(table: RawTable, certificate: Certificate, asked: Questionnaire) -> Iterator[str]:
    frame = _rows(table, ["task", *asked.fields])
    texts = asked.texts(frame)
    label = asked.codes_of(texts)
    if len(frame) != certificate.tasks:
        yield f"The table has {counted(len(frame), 'row')}, but the job had {counted(certificate.tasks, 'task')}."
    elif len(strays := texts.filter(label.is_null()).drop_nulls().unique().sort()):
        yield f"The table has labels that are not among the job's classes: {listed(strays, 5)}."
    elif labels_digest(tidy(frame["task"]), label, asked) != certificate.labels_digest:
        yield "At least one label or id differs from those that were certified. A spreadsheet can change ids."


def _has_same_content(table: RawTable, certificate: Certificate, asked: Questionnaire) -> bool | None:
    """None if the certificate or the table lacks the columns that people were shown."""
    names = names_beside_labels(list(certificate.shown), asked)
    if not certificate.content_digest or not all(named(table.columns, name) for name in names.values()):
        return None
    frame = _rows(table, ["task", *names.values()])
    digests = task_digests({column: frame[name] for column, name in names.items()}, certificate.shown, len(frame))
    return table_digest(as_text(tidy(frame["task"])), digests) == certificate.content_digest


def _arithmetic_faults(proof: Proof, certificate: Certificate) -> Iterator[str]:
    from scipy.stats import hypergeom

    pools = pools_of(certificate)
    if not all(_pool_keeps_its_risk(pool, proof, certificate) for pool in pools):
        yield "The rules for spot checks do not keep to their risk together."
        return  # Nothing can be worked out from them.
    most = [_share_left(count) for count in certificate.counts]
    for kinds, costs in pools:
        for kind, own in zip(kinds, most_of_each(costs, [most[kind] for kind in kinds]), strict=True):
            most[kind] = own
    for count, most_by_rule in zip(certificate.counts, most, strict=True):
        has_own_rule = not count.pooled and (count.stages or count.allowed is not None)
        if has_own_rule and not _keeps_its_risk(count):
            yield "The rule for spot checks does not keep to its risk."
        if count.sample_most < count.sample_tasks - count.sample_size + count.sample_errors:
            chance = hypergeom.cdf(count.sample_errors, count.sample_tasks, count.sample_most + 1, count.sample_size)
            if not chance <= count.sample_risk + _ROUNDING:
                yield "The sample does not bear out its bound."
        if count.missed + count.sample_missed != _errors_left(count, most_by_rule):
            yield "The errors left do not follow from those allowed and those corrected."
    risks = [(count.rule_risk or 0) + count.sample_risk * bool(count.sample_size) for count in certificate.counts]
    if math.fsum(risks) > certificate.risk + _ROUNDING:
        yield "The risks of its parts add up to more than the whole."
    for target in proof.targets:
        bound = worked_bound(target, certificate)
        is_met = bound <= target.wanted + _ROUNDING if target.label is None else bound >= target.wanted - _ROUNDING
        if target.proven is None or abs(bound - target.proven) > _ROUNDING or (target.met and not is_met):
            yield "A target's bound does not follow from the counts of errors."
    if proof.certified and not all(target.met for target in proof.targets):
        yield "It calls itself certified, though a target is not met."


def _keeps_its_risk(count: Count) -> bool:
    if not _is_a_rule(count, MOST_JOB_TASKS):
        return False
    return chance_to_miss(count.allowed or 0, count.stages) <= (count.rule_risk or 0) + _ROUNDING


def _pool_keeps_its_risk(pool: CostPool, proof: Proof, certificate: Certificate) -> bool:
    counts = [certificate.counts[kind] for kind in pool.kinds]
    is_a_mean_cost = any(target.measure == "cost" and list(target.kinds) == pool.kinds for target in proof.targets)
    most_lost = MOST_JOB_TASKS * sum(pool.costs)
    has_costs = all(cost > 0 and math.isfinite(most_lost / cost) for cost in pool.costs)
    if not (is_a_mean_cost and has_costs and all(map(_is_a_rule, counts, (most_lost / cost for cost in pool.costs)))):
        return False
    rules = [StopRule(count.allowed or 0, tuple(count.stages), count.rule_risk or 0) for count in counts]
    return chance_to_lose(pool.costs, rules) <= sum(rule.risk for rule in rules) + _ROUNDING


def _is_a_rule(count: Count, most_allowed: float) -> bool:
    """`most_allowed` only keeps the sums in range: a cheap mistake may be allowed more often than there are tasks."""
    rates, stops = [stage.rate for stage in count.stages], [stage.stop_at for stage in count.stages]
    return (
        bool(stops)
        and 0 <= (count.allowed or 0) <= most_allowed
        and all(0 < rate <= later for rate, later in pairwise((*rates, 1)))
        and all(earlier < stop for earlier, stop in pairwise((0, *stops, _MOST_FOUND)))
        and count.errors_found <= stops[-1]
    )


def charged_errors(certificate: Certificate) -> list[int]:
    """[kind]: those that the targets are charged for. Pooled kinds cannot all have their most at once."""
    by_rule = [count.missed for count in certificate.counts]
    for kinds, costs in pools_of(certificate):
        counts = [certificate.counts[kind] for kind in kinds]
        if not any(count.refuted for count in counts):
            charged = cheaper(costs, [_share_left(count) for count in counts], [count.missed for count in counts])
            for kind, own in zip(kinds, charged, strict=True):
                by_rule[kind] = own
    return [own + count.sample_missed for own, count in zip(by_rule, certificate.counts, strict=True)]


def worked_bound(target: Bound, certificate: Certificate) -> float:
    """From the certificate's counts, by the formulas of `docs/explanations/certificate.md`."""
    most = charged_errors(certificate)
    if target.false_kind is None:
        costs = {kind: certificate.counts[kind].cost or 1 for kind in target.kinds}
        dearest = max(costs.values(), default=1)
        lost = sum(cost * most[kind] for kind, cost in costs.items()) + certificate.unproven * dearest
        return lost / certificate.tasks
    right = max((target.settled or 0) - most[target.false_kind], 0)
    lost = most[target.kinds[0]] + certificate.unproven
    return right / (right + lost) if right + lost else 1.0


def _share_left(count: Count) -> int:
    return (count.allowed or 0) - count.corrected


def _errors_left(count: Count, most_by_rule: int) -> int:
    by_rule = count.unseen if count.refuted else min(most_by_rule, count.unseen)
    in_sample = min(count.sample_most - count.sample_corrected, count.sample_unseen)
    return by_rule + (count.sample_unseen if count.sample_refuted else in_sample)


def _rows(table: RawTable, columns: list[str]) -> pl.DataFrame:
    """As text, without the empty ones."""
    if not table.columns:
        raise InputError(f"{table.name} is empty.")
    found = {name: named(table.columns, name) for name in columns}
    if missing := [name for name, column in found.items() if column is None]:
        raise InputError(f"{table.name} has no column {listed(missing)}. It has {listed(table.columns, 20)}.")
    frame = table.texts_of({name: column for name, column in found.items() if column})
    return frame.filter(tidy(frame["task"]).is_not_null())
