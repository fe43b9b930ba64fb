"""`llm`: ask a model behind any OpenAI-compatible endpoint."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import ClassVar

from crowdcost.connectors.base import Request, Setup
from crowdcost.connectors.callers import ModelTerms, Past, Paused, Reply, SpendingLimits, Step, task_records
from crowdcost.connectors.connector import Account, Connector
from crowdcost.connectors.llm.attempts import Attempts
from crowdcost.connectors.llm.batches import SHARE, Batches
from crowdcost.connectors.llm.calls import LiveCalls, NotLive
from crowdcost.connectors.llm.ceilings import Ceilings
from crowdcost.connectors.llm.keys import KEYS, Keys
from crowdcost.connectors.llm.prompts import Prompts, Question
from crowdcost.connectors.llm.repeats import Repeats
from crowdcost.connectors.llm.server import Server
from crowdcost.formats.faults import shown


class Llm(Connector):
    keys: ClassVar = KEYS
    makes_calls = True

    def __init__(self, setup: Setup) -> None:
        self._setup, self._keys = setup, Keys.of(setup)
        self._prompts = Prompts(setup, self._keys)
        self.named_columns = self._prompts.columns
        self._server, self._ceilings = Server(self._keys, self._prompts), Ceilings(self._keys.tariff)
        tariff, estimate = self._keys.tariff, self._prompts.estimate()
        prices = f"{self._keys.name} costs {tariff.described()}." if tariff.listed_as else ""
        self.terms = ModelTerms(self._keys.identity, estimate and estimate * (SHARE if self._keys.batch else 1), prices)
        self.begin_run()

    def begin_run(self) -> None:
        self._attempts = Attempts(self._server, self._prompts, self._keys, is_expert=self._setup.source.expert)
        self._batches = Batches(self._server, self._attempts, self._ceilings, self._keys, self._setup.asked)

    def order(self, request: Request, account: Account) -> None:
        account.record(self._answer(request, account.limits(), account.past()))

    def collect(self, account: Account) -> None:
        if receipt := account.receipt:
            self._resume(past := account.past())
            account.record(self._with_lessons(step) for step in self._batches.collect(receipt, past.id_of))

    def _answer(self, request: Request, limits: SpendingLimits, past: Past) -> Generator[Step, None, None]:
        """The job calls again for tasks that failed, until they have had all their tries."""
        self._resume(past)
        questions = (self._prompts.question(*task) for task in task_records(request, self._setup.tasks))
        repeats = Repeats(questions, past, self._prompts, self._setup.tasks)
        if repeats.known:
            yield Step(repeats.known)
        # Tasks that have failed before go last, so that they hold up no others.
        in_order = sorted(repeats.distinct, key=lambda question: past.failures.get(question.code, 0))
        waiting, has_receipt = {question.code: question for question in in_order}, False
        try:
            with closing(self._steps(in_order, limits)) as steps:
                for step in steps:
                    for reply in step.replies:
                        if reply.outcome != "failed":
                            del waiting[reply.task]
                    has_receipt = step.receipt is not None
                    yield self._with_lessons(replace(step, replies=list(repeats.with_twins(step.replies))))
            if waiting and not has_receipt and not any(map(self._attempts.can_try, waiting)):
                raise self._attempts.complaint(list(waiting.values()))
        except Paused:
            self._attempts.after_pause()
            raise

    def _resume(self, past: Past) -> None:
        self._server.client.connect()
        self._server.lessons.recall(past.lessons)
        self._attempts.earlier_failures = past.failures
        self._attempts.has_labelled = past.has_labelled
        self._attempts.confidences.has_given = past.has_given_confidence

    def _with_lessons(self, step: Step) -> Step:
        notices = [*self._attempts.confidences.news(), *step.notices]
        return replace(step, lessons=self._server.lessons.to_dict(), notices=notices)

    def _steps(self, questions: Sequence[Question], limits: SpendingLimits) -> Generator[Step, None, None]:
        if empty := [question for question in questions if question.is_empty]:
            notice = f"Tasks with no text, such as {shown(empty[0].task)}, are not sent to {self._keys.name}."
            replies = [Reply(question.code, "declined", reason="the task is empty") for question in empty]
            yield Step(replies, notices=[f"{notice} It declines them."])
        if to_ask := [one for one in questions if not one.is_empty and self._attempts.can_try(one.code)]:
            yield from self._ask(to_ask, limits)

    def _ask(self, questions: Sequence[Question], limits: SpendingLimits) -> Generator[Step, None, None]:
        # A batch can take a day to report a fault or a high price. One live call shows both at once.
        if not (self._keys.batch and self._server.is_known and self._attempts.has_labelled):
            try:
                yield from LiveCalls(self._server, self._attempts, self._ceilings, self._keys, limits).steps(questions)
                return
            except NotLive:
                if not self._keys.batch:
                    raise
        yield from self._batches.submit(questions, limits)
