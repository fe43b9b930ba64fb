"""Batch files: hand many calls over at half price, and collect them on a later run."""

import json
import shlex
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict
from typing import Any, Final

from crowdcost.connectors.callers import Gone, Paused, Purse, Reply, Step
from crowdcost.connectors.llm.completions import part, read_completion
from crowdcost.connectors.llm.keys import Keys, Tariff
from crowdcost.connectors.llm.prompts import Question
from crowdcost.connectors.llm.server import Failure, Server
from crowdcost.errors import InputError
from crowdcost.formats.faults import shown
from crowdcost.phrases import counted

SHARE = 0.5  # Of the usual price.
MOST_CALLS, MOST_BYTES = 50_000, 200_000_000
_ENDPOINT: Final = "/v1/chat/completions"
_PREFIX = "task-"
_ENDED = ("completed", "failed", "expired", "cancelled")


class Batches:
    """A receipt has the input `file`, the batch's `id` once that is known, and what the calls were expected to cost."""

    def __init__(self, server: Server, keys: Keys) -> None:
        self._server, self._keys, self._name = server, keys, keys.name

    def submit(self, questions: Iterable[Question], purse: Purse) -> Generator[Step, None, None]:
        """An upload is free. Its id is recorded before the batch is made, so a cut-off run can find that again."""
        lines, chosen = self._lines(questions, purse)
        if not chosen:
            yield Step(is_out_of_money=True)
            return
        client, held = self._server.client, sum(map(self._ceiling, chosen))
        with self._explained("could not upload a batch"):
            file = client.files.create(file=("crowdcost.jsonl", b"".join(lines)), purpose="batch")
        receipt = {
            "file": self._id(file),
            "size": len(chosen),
            "last": max(question.code for question in chosen),
            "ceiling": held,
            "tariff": asdict(self._keys.tariff),  # An order keeps its price.
            "estimate": SHARE * sum(question.estimate for question in chosen) / len(chosen),
        }
        yield Step(unconfirmed=held, receipt=receipt)
        with self._explained("could not start a batch"):
            batch = client.batches.create(input_file_id=file.id, endpoint=_ENDPOINT, completion_window="24h")
        yield Step(unconfirmed=held, receipt={**receipt, "id": self._id(batch)})

    def collect(self, receipt: Mapping[str, Any]) -> Generator[Step, None, None]:
        """All answers and the end of the receipt are one step, so none is taken twice."""
        client, name = self._server.client, self._name
        with self._explained(
            "could not look its batch up", f"If it is gone for good, run with --give-up {shlex.quote(name)}."
        ):
            if "id" in receipt:
                batch = client.batches.retrieve(receipt["id"])
            else:
                made = (batch for batch in client.batches.list(limit=100) if batch.input_file_id == receipt["file"])
                if (found := next(made, None)) is None:
                    yield Step(unconfirmed=-receipt["ceiling"])
                    return
                batch, receipt = found, {**receipt, "id": self._id(found)}
                yield Step(receipt=receipt)
            self._id(batch)
            done, size = getattr(batch.request_counts, "completed", None) or 0, receipt["size"]
            if batch.status not in _ENDED:
                raise Paused(f"The batch {shown(batch.id)} at {name} has done {done:,} of {counted(size, 'call')}.")
            files = [client.files.content(one).content for one in (batch.output_file_id, batch.error_file_id) if one]
        step, answered, faults = self._read(b"\n".join(files), receipt)
        if answered < done:
            raise Paused(f"The batch {shown(batch.id)} at {name} has more answers than its file shows. Run again.")
        yield step
        if not step.replies:
            faults += [self._server.quoted(str(one.message)) for one in getattr(batch.errors, "data", None) or ()]
            why = f": {faults[0]}" if faults else ""
            raise (Paused if batch.status in ("expired", "cancelled") else Gone)(
                f"The batch at {name} ended as {batch.status}, with no answer{why}. The next run sends its tasks again."
            )

    def _lines(self, questions: Iterable[Question], purse: Purse) -> tuple[list[bytes], list[Question]]:
        lines, chosen, fault = list[bytes](), list[Question](), None
        size, held = 0, 0.0
        for question in questions:
            try:
                body = self._server.body(question)
            except InputError as error:  # It stays open, and is named when no other task is left.
                fault = fault or InputError(f"{self._name} cannot be asked about {shown(question.task)}: {error}.")
                continue
            request = {"custom_id": f"{_PREFIX}{question.code}", "method": "POST", "url": _ENDPOINT, "body": body}
            line = json.dumps(request).encode() + b"\n"
            size, held = size + len(line), held + self._ceiling(question)
            is_full = len(lines) == MOST_CALLS or size > MOST_BYTES or (len(lines) + 1) * purse.price > purse.approved
            if held > purse.budget or (lines and is_full):
                return lines, chosen
            lines.append(line)
            chosen.append(question)
        if fault and not lines:
            raise fault
        return lines, chosen

    def _read(self, content: bytes, receipt: Mapping[str, Any]) -> tuple[Step, int, list[str]]:
        """Also returns the number of calls that were answered, and why others were not. Their tasks stay open."""
        replies, faults, answered, guessed = dict[int, Reply](), list[str](), 0, 0
        tariff = Tariff(**receipt["tariff"]) if "tariff" in receipt else self._keys.tariff
        for code, row in _rows(content, receipt["last"]):
            status, body = part(row, "response", "status_code"), part(row, "response", "body")
            if code in replies:
                continue
            if status == 200 and not part(body, "error"):
                found = read_completion(body, self._server.asked, tariff)
                cost = receipt["estimate"] if found.cost is None else SHARE * found.cost
                replies[code] = Reply(code, found.label, cost, found.confidence, declines=found.is_refusal)
                answered, guessed = answered + 1, guessed + (found.cost is None)
            elif (
                failure := self._server.failure(status if isinstance(status, int) else 500, body or row)
            ).cause == "task":
                replies[code] = Reply(code, None, 0.0)
            else:
                faults.append(failure.message)
        labels, size = sum(reply.label is not None for reply in replies.values()), receipt["size"]
        notice = f"Took {counted(labels, 'label')} from the batch of {size:,} at {self._name}."
        notice += f" {len(replies) - labels:,} gave no label." * (len(replies) > labels)
        notice += f" {size - len(replies):,} were not made, and stay open." * (size > len(replies))
        doubt = guessed * (receipt["ceiling"] / size - receipt["estimate"])
        step = Step(
            list(replies.values()),
            unconfirmed=doubt - receipt["ceiling"],
            estimated=answered * receipt["estimate"],
            notices=[notice] * bool(replies),
        )
        return step, answered, faults

    def _ceiling(self, question: Question) -> float:
        return SHARE * question.most * self._server.excess

    def _id(self, reply: object) -> str:
        if not isinstance(found := getattr(reply, "id", None), str):
            raise InputError(f"{self._name}: the server's reply is no batch or file. Does it take batches?")
        return found

    @contextmanager
    def _explained(self, what: str, remedy: str = "If it takes no batches, set batch = false.") -> Iterator[None]:
        try:
            with self._server.failures():
                yield
        except Failure as failure:
            if failure.cause in ("setup", "task", "rejected"):
                raise Gone(f"{self._name} {what}: {failure.said or failure.message}. {remedy}") from None
            raise Paused.after(f"{self._name} {what}: {failure.message}", failure.wait) from None


def _rows(content: bytes, last: int) -> Iterator[tuple[int, object]]:
    for line in content.splitlines():
        with suppress(ValueError, RecursionError):
            row = json.loads(line)
            if 0 <= (code := int(str(part(row, "custom_id")).removeprefix(_PREFIX))) <= last:
                yield code, row
