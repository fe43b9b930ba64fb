"""`llm`: ask a model behind any OpenAI-compatible endpoint."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, ClassVar

from crowdcost.connectors.base import Request, Setup
from crowdcost.connectors.callers import Caller, Past, Purse, Reply, Step, Terms, task_records
from crowdcost.connectors.llm.attempts import Attempts
from crowdcost.connectors.llm.batches import SHARE, Batches
from crowdcost.connectors.llm.calls import Calls, NotLive
from crowdcost.connectors.llm.ceilings import Ceilings
from crowdcost.connectors.llm.keys import KEYS, Keys
from crowdcost.connectors.llm.lessons import Lessons
from crowdcost.connectors.llm.prompts import Prompts, Question
from crowdcost.connectors.llm.repeats import Repeats
from crowdcost.connectors.llm.server import Server
from crowdcost.formats.faults import listed


class Llm(Caller):
    keys: ClassVar = KEYS

    def __init__(self, setup: Setup) -> None:
        self._setup, self._keys = setup, Keys.of(setup)
        self._prompts = Prompts(setup, self._keys)
        self.named_columns = self._prompts.columns
        self._server, self._ceilings = Server(self._keys, self._prompts), Ceilings(self._keys.tariff)
        tariff, estimate = self._keys.tariff, self._prompts.estimate()
        prices = f"{self._keys.name} costs {tariff.described()}." if tariff.listed_as else ""
        self.terms = Terms(self._keys.identity, estimate and estimate * (SHARE if self._keys.batch else 1), prices)
        self.begin_run()

    def begin_run(self) -> None:
        self._attempts = Attempts(self._server, self._prompts, self._keys)
        self._batches = Batches(self._server, self._attempts, self._ceilings, self._keys, self._setup.asked)

    def call(self, request: Request, purse: Purse, past: Past) -> Generator[Step, None, None]:
        """One try at each task. The job calls again for those that failed, until they have had all their tries."""
        self._resume(past)
        questions = (self._prompts.question(*task) for task in task_records(request, self._setup.tasks))
        repeats = Repeats(questions, past, self._prompts, self._setup.tasks)
        if repeats.known:
            yield Step(repeats.known)
        waiting = {question.code: question for question in repeats.distinct}
        with closing(self._steps(waiting, purse)) as steps:
            for step in steps:
                for reply in step.replies:
                    if reply.outcome != "failed":
                        del waiting[reply.task]
                yield self._with_lessons(replace(step, replies=list(repeats.with_twins(step.replies))))

    def collect(self, receipt: Mapping[str, Any], past: Past) -> Generator[Step, None, None]:
        self._resume(past)
        yield from map(self._with_lessons, self._batches.collect(receipt))

    def _resume(self, past: Past) -> None:
        self._server.client.connect()
        self._server.lessons, self._attempts.has_labelled = Lessons.of(past.lessons, self._keys), past.has_labelled

    def _with_lessons(self, step: Step) -> Step:
        return replace(step, lessons=self._server.lessons.to_dict())

    def _steps(self, waiting: Mapping[int, Question], purse: Purse) -> Generator[Step, None, None]:
        """A task leaves `waiting` once a step has answered it."""
        attempts, name = self._attempts, self._keys.name
        if empty := [question for question in waiting.values() if question.is_empty]:
            notice = f"Tasks with no text, such as {listed([empty[0].task])}, are not sent to {name}. It declines them."
            yield Step([Reply(one.code, "declined", reason="the task is empty") for one in empty], notices=[notice])
        step = Step()
        if questions := [question for code, question in waiting.items() if attempts.can_try(code)]:
            with closing(self._ask(questions, purse)) as steps:
                for step in steps:
                    yield step
        if step.receipt or any(map(attempts.can_try, waiting)):
            return
        # Other sources can take these, but nobody can stand in for the experts.
        too_large = [question for code, question in waiting.items() if attempts.setbacks[code].cause == "too_large"]
        if too_large and attempts.has_labelled and not self._setup.source.expert:
            notice = f"{name} cannot take {attempts.described(too_large)} The job goes on without its labels for them."
            yield replace(
                step, replies=[Reply(one.code, "unanswered") for one in too_large], notices=[notice], estimated=0
            )
        if waiting:
            raise attempts.complaint(list(waiting.values()))

    def _ask(self, questions: Sequence[Question], purse: Purse) -> Generator[Step, None, None]:
        # A batch can take a day to report a fault or a high price. One live call shows both at once.
        if not (self._keys.batch and self._server.is_known and self._attempts.has_labelled):
            try:
                yield from Calls(self._server, self._attempts, self._ceilings, self._keys, purse).steps(iter(questions))
                return
            except NotLive:
                if not self._keys.batch:
                    raise
        yield from self._batches.submit(questions, purse)
