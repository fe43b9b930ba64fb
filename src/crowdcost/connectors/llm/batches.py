"""Batch files: hand many calls over at half price, and collect them on a later run."""

import json
import math
import re
import shlex
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from typing import Any

from crowdcost.connectors.calls import Reply, SpendingLimits, Step
from crowdcost.connectors.connector import Gone, Paused
from crowdcost.connectors.http_replies import json_part, parse_json
from crowdcost.connectors.llm.attempts import Attempts, CostBounds
from crowdcost.connectors.llm.batch_api import BatchApi, ProviderBatch
from crowdcost.connectors.llm.completions import Completion, read_completion
from crowdcost.connectors.llm.endings import PASSING, Failure
from crowdcost.connectors.llm.keys import LlmConfig
from crowdcost.connectors.llm.prices import Tariff
from crowdcost.connectors.llm.prompts import BYTES_PER_TOKEN, Prompt
from crowdcost.connectors.llm.server import Attempt, Server, as_completion
from crowdcost.core.errors import InputError
from crowdcost.core.phrases import counted
from crowdcost.specification.questionnaire import Questionnaire

BATCH_PRICE_SHARE = 0.5  # Of the usual price.
MOST_CALLS, MOST_BYTES = 50_000, 200_000_000
_TRIAL_CALLS = 100  # For a model that no live call could test.
_QUEUE_SHARE = 0.75  # Of a stated limit, as our count of tokens is an estimate.
_PREFIX = "task-"
# As in "Limit: 2,000,000 enqueued tokens" and "the configured limit of 30K".
_QUEUE_LIMIT = re.compile(r"limit(?::| of) ([\d,]*\d)([KM]?)", re.IGNORECASE)


class Batches:
    """A receipt has the input `file`, the batch's `id` once that is known, and what the calls were expected to cost."""

    def __init__(
        self, server: Server, attempts: Attempts, cost_bounds: CostBounds, config: LlmConfig, asked: Questionnaire
    ) -> None:
        self._server, self._attempts, self._cost_bounds, self._config, self._asked = (
            server,
            attempts,
            cost_bounds,
            config,
            asked,
        )
        self._api, self._name = BatchApi(server.client, config), config.name

    def submit(self, prompts: Sequence[Prompt], limits: SpendingLimits) -> Generator[Step, None, None]:
        """An upload is free. Its id is recorded before the batch is made, so a cut-off run can find that again."""
        lines, chosen = self._lines(prompts, limits)
        if not chosen:
            yield Step(is_out_of_money=any(self._attempts.can_try(prompt.code) for prompt in prompts))
            return
        held = BATCH_PRICE_SHARE * sum(map(self._cost_bounds.of, chosen))
        with self._explained("could not upload a batch"):
            file = self._api.upload(b"".join(lines))
        receipt = {
            "file": file,
            "size": len(chosen),
            "last": max(attempt.prompt.code for attempt in chosen),
            "ceiling": held,
            "tariff": asdict(self._config.tariff),  # An order keeps its price.
            "estimate": BATCH_PRICE_SHARE * sum(attempt.prompt.estimate for attempt in chosen) / len(chosen),
            "tokens": math.ceil(sum(attempt.prompt.tokens for attempt in chosen)),
            "room": max(attempt.token_limit for attempt in chosen),
        }
        yield Step(unconfirmed=held, receipt=receipt)
        with self._explained("could not start a batch"):
            try:
                batch = self._api.create(file)
            except Failure as failure:
                if failure.ending != "queue_full":
                    raise
                # Some regions of Azure refuse at once.
                yield from self._make_smaller(failure, receipt, Step())
                yield from self.submit(prompts, limits)
                return
        yield Step(unconfirmed=held, receipt={**receipt, "id": batch.id})

    def collect(self, receipt: Mapping[str, Any], id_of: Callable[[int], object]) -> Generator[Step, None, None]:
        """All answers and the end of the receipt are one step, so none is taken twice."""
        name, ended = self._name, Step(unconfirmed=-receipt["ceiling"])
        with self._explained(
            "could not look its batch up", f"If it is gone for good, run with --give-up {shlex.quote(name)}."
        ):
            batch = self._api.retrieve(receipt["id"]) if "id" in receipt else self._api.made_from(receipt["file"])
            if batch is None:
                yield ended
                return
            if "id" not in receipt:
                yield Step(receipt={**receipt, "id": batch.id})
            title = f"The batch {self._server.client.quoted(batch.id)} at {name}"
            if not batch.has_ended:
                raise Paused(f"{title} has done {batch.done:,} of {counted(receipt['size'], 'call')}.")
            content = b"\n".join(map(self._api.download, batch.files))
        rows = list(_rows(content, receipt["last"]))
        results = self._results(rows)
        if len({code for code, row in rows if json_part(row, "response", "status_code") == 200}) < batch.done:
            raise Paused(f"{title} has more answers than its file shows. Run again.")
        if results:
            yield self._take(results, receipt, id_of)
        else:
            yield from self._end_unanswered(batch, receipt, ended)

    def _end_unanswered(self, batch: ProviderBatch, receipt: Mapping[str, Any], ended: Step) -> Iterator[Step]:
        failures = [self._server.client.failure(400, error) for error in batch.errors]
        if full := [failure for failure in failures if failure.ending == "queue_full"]:
            yield from self._make_smaller(full[0], receipt, ended)
            return
        yield ended
        why = f": {failures[0].said}" if failures else ""
        raise (Paused if batch.status in ("expired", "cancelled") else Gone)(
            f"The batch at {self._name} ended as {batch.status}, with no answer{why}. "
            "The next run sends its tasks again."
        )

    def _make_smaller(self, failure: Failure, receipt: Mapping[str, Any], ended: Step) -> Iterator[Step]:
        """The provider's queue has no place for the batch. It may be too large, or the queue full of other work."""
        profile, limit = self._server.profile, _queue_limit(failure.said)
        tokens = receipt.get("tokens", MOST_BYTES / BYTES_PER_TOKEN)
        would_fit = tokens * BYTES_PER_TOKEN <= limit  # Even at a token for each byte.
        if would_fit or receipt["size"] == 1:
            if not limit:  # Ever smaller batches were refused, so their size was not the cause.
                profile.batch_tokens = None
            yield ended
            raise Paused.after(f"The queue at {self._name} has no place for a batch now: {failure.said}")
        within_limit = _QUEUE_SHARE * limit if limit else math.inf
        profile.batch_tokens = int(min(tokens / 2, within_limit))
        notice = f"A batch of {counted(receipt['size'], 'call')} is too large for the queue at {self._name}."
        yield replace(ended, notices=[f"{notice} Smaller ones follow."])

    def _lines(self, prompts: Sequence[Prompt], limits: SpendingLimits) -> tuple[list[bytes], list[Attempt]]:
        lines, chosen = list[bytes](), list[Attempt]()
        most_calls = MOST_CALLS if self._attempts.has_labelled else min(_TRIAL_CALLS, MOST_CALLS)
        file_size, tokens, held = 0, 0.0, 0.0
        for attempt in map(self._attempts.next_for, prompts):
            code = attempt.prompt.code
            try:
                body = self._server.body(attempt)
            except InputError as error:
                self._attempts.turned_away(code, Failure("rejected", str(error)))
                continue
            request = {"custom_id": f"{_PREFIX}{code}", "method": "POST", "url": self._api.line_url, "body": body}
            line = json.dumps(request).encode() + b"\n"
            file_size, tokens = file_size + len(line), tokens + attempt.prompt.tokens
            held += BATCH_PRICE_SHARE * self._cost_bounds.of(attempt)
            is_too_large = file_size > MOST_BYTES or tokens > (self._server.profile.batch_tokens or math.inf)
            is_full = len(lines) == most_calls or is_too_large or (len(lines) + 1) * limits.price > limits.approved
            if held > limits.budget or (lines and is_full):
                break
            lines.append(line)
            chosen.append(attempt)
        return lines, chosen

    def _results(self, rows: Sequence[tuple[int, object]]) -> dict[int, Completion | Failure]:
        """By the task's code. Calls that were never made have none."""
        results: dict[int, Completion | Failure] = {}
        for code, row in rows:
            status, body = json_part(row, "response", "status_code"), json_part(row, "response", "body")
            if not isinstance(status, int) or isinstance(results.get(code), Completion):
                continue
            if status == 200 and not json_part(body, "error"):
                results[code] = read_completion(body, self._asked)
            else:
                failure = self._server.client.failure(500 if status == 200 else status, body or row)
                results[code] = as_completion(failure) or failure
        return results

    def _take(
        self, results: Mapping[int, Completion | Failure], receipt: Mapping[str, Any], id_of: Callable[[int], object]
    ) -> Step:
        tariff = Tariff(**receipt["tariff"]) if "tariff" in receipt else self._config.tariff
        token_limit, replies, guessed = receipt.get("room") or self._server.token_limits.usual(), list[Reply](), 0
        failures = {code: one for code, one in results.items() if isinstance(one, Failure)}
        for code, result in results.items():
            if isinstance(result, Completion):
                # A provider's own figure may or may not have the discount in it.
                full_cost = result.usage.cost(tariff, in_dollars=False)
                cost = receipt["estimate"] if full_cost is None else BATCH_PRICE_SHARE * full_cost
                guessed += full_cost is None
                completion = replace(result, token_limit=token_limit)
                replies.append(self._attempts.reply(code, str(id_of(code)), completion, cost))
        labels, size = sum(reply.outcome == "labelled" for reply in replies), receipt["size"]
        self._plan_retries(failures, replies, token_limit, has_labels=bool(labels))

        closed = sum(reply.outcome != "failed" for reply in replies)
        notice = f"Took {counted(labels, 'label')} from the batch of {size:,} at {self._name}."
        if size > closed:
            notice += f" {size - closed:,} failed or were not made, and stay open."
        doubt = guessed * (receipt["ceiling"] / size - receipt["estimate"])
        return Step(
            replies,
            unconfirmed=doubt - receipt["ceiling"],
            estimated=closed * receipt["estimate"],
            notices=[notice, *self._attempts.summary()],
        )

    def _plan_retries(
        self, failures: Mapping[int, Failure], replies: Sequence[Reply], token_limit: int, *, has_labels: bool
    ) -> None:
        """A batch that gave no label is followed by another in this run only if that one will be different."""
        server, attempts = self._server, self._attempts
        named = {name for failure in failures.values() for name in server.extras_named(failure)}
        if named and not attempts.has_labelled:  # No live call could find the form that the server takes.
            server.leave_out(*named)
            failures = {}
        for code, failure in failures.items():
            if failure.ending not in PASSING:
                attempts.turned_away(code, replace(failure, ending="rejected"))
            elif not has_labels:
                attempts.turned_away(code, failure)
        for code in (reply.task for reply in replies if reply.outcome == "failed"):
            if not has_labels and attempts.setbacks[code].token_limit in (None, token_limit):
                attempts.set_aside(code)

    @contextmanager
    def _explained(self, what: str, remedy: str = "If it takes no batches, set batch = false.") -> Iterator[None]:
        try:
            yield
        except Failure as failure:
            if failure.ending in PASSING:
                raise Paused.after(f"{self._name} {what}: {failure.message}", failure.wait) from None
            raise Gone(f"{self._name} {what}: {failure.said or failure.message}. {remedy}") from None


def _queue_limit(message: str) -> int:
    """In tokens, or 0 if the message does not say."""
    if (found := _QUEUE_LIMIT.search(message)) is None:
        return 0
    return int(found[1].replace(",", "")) * {"": 1, "K": 1_000, "M": 1_000_000}[found[2].upper()]


def _rows(content: bytes, last: int) -> Iterator[tuple[int, object]]:
    for row in map(parse_json, content.splitlines()):
        with suppress(ValueError):
            if 0 <= (code := int(str(json_part(row, "custom_id")).removeprefix(_PREFIX))) <= last:
                yield code, row
