"""`llm`: ask a model behind any OpenAI-compatible endpoint.

A task's way from an order to the ledger:

1. `prompts` turns it into a `Prompt`, and `duplicates` drops those that need no call.
2. `live_calls`, paced by `throttle`, or `batches`, through `batch_api`, keeps the rest within the budget.
3. `server` makes one call through `client`, in the form and with the token limit that `model_profile` has learnt.
4. `completions` reads a reply, and `endings` an error. Each gives a `CallEnding`.
5. `attempts` turns that into a `Reply` for the ledger, with its confidence from `confidences`, and counts the tries.

`keys` has the source's settings, with defaults from `providers` and `prices`. `model_names` reads `init --model`.
"""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace

from crowdcost.connectors.calls import CallHistory, ModelTerms, Reply, SpendingLimits, Step
from crowdcost.connectors.connector import Account, Connector, Paused, Request, Setup, task_records
from crowdcost.connectors.llm.attempts import Attempts, CostBounds
from crowdcost.connectors.llm.batches import BATCH_PRICE_SHARE, Batches
from crowdcost.connectors.llm.duplicates import Duplicates
from crowdcost.connectors.llm.keys import IN_PILOT, LlmConfig, LlmKeys
from crowdcost.connectors.llm.live_calls import LiveCalls, NotLive
from crowdcost.connectors.llm.prompts import Prompt, PromptBuilder
from crowdcost.connectors.llm.server import Server
from crowdcost.formats.faults import shown


class Llm(Connector):
    keys = LlmKeys
    makes_calls = True

    def __init__(self, setup: Setup, keys: LlmKeys) -> None:
        self._setup, self._config = setup, LlmConfig.of(setup.source.name, keys, setup.currency)
        self._builder = PromptBuilder(setup, self._config)
        self.named_columns = self._builder.columns
        self._server, self._cost_bounds = Server(self._config, self._builder), CostBounds(self._config.tariff)
        tariff, estimate = self._config.tariff, self._builder.estimate()
        prices = f"{self._config.name} costs {tariff.described()}." if tariff.listed_as else ""
        in_pilot = self._builder.estimate(in_pilot=True) if keys.reason == IN_PILOT else estimate
        pilot_factor = in_pilot / estimate if estimate and in_pilot else 1.0
        if estimate and keys.batch:
            estimate *= BATCH_PRICE_SHARE
        self.terms = ModelTerms(self._config.identity, estimate, prices, pilot_factor)
        self.begin_run()

    def begin_run(self) -> None:
        self._attempts = Attempts(self._server, self._builder, self._config, is_expert=self._setup.source.expert)
        self._batches = Batches(self._server, self._attempts, self._cost_bounds, self._config, self._setup.asked)

    def order(self, request: Request, account: Account) -> None:
        account.record(self._answer(request, account.limits(), account.history()))

    def collect(self, account: Account) -> None:
        if receipt := account.receipt:
            self._resume(history := account.history())
            account.record(self._with_profile(step) for step in self._batches.collect(receipt, history.id_of))

    def _answer(self, request: Request, limits: SpendingLimits, history: CallHistory) -> Generator[Step, None, None]:
        """The job calls again for tasks that failed, until they have had all their tries."""
        self._resume(history)
        records = task_records(request, self._setup.tasks)
        prompts = (self._builder.build(*task, in_pilot=request.is_pilot) for task in records)
        duplicates = Duplicates(prompts, history, self._builder, self._setup.tasks)
        if duplicates.known:
            yield Step(duplicates.known)
        # Tasks that have failed before go last, so that they hold up no others.
        in_order = sorted(duplicates.distinct, key=lambda prompt: history.failures.get(prompt.code, 0))
        waiting, has_receipt = {prompt.code: prompt for prompt in in_order}, False
        try:
            with closing(self._steps(in_order, limits)) as steps:
                for step in steps:
                    for reply in step.replies:
                        if reply.outcome != "failed":
                            del waiting[reply.task]
                    has_receipt = step.receipt is not None
                    yield self._with_profile(replace(step, replies=list(duplicates.with_twins(step.replies))))
            if waiting and not has_receipt and not any(map(self._attempts.can_try, waiting)):
                raise self._attempts.complaint(list(waiting.values()))
        except Paused:
            self._attempts.after_pause()
            raise

    def _resume(self, history: CallHistory) -> None:
        self._server.client.connect()
        self._server.profile.recall(history.profile)
        self._attempts.earlier_failures = history.failures
        self._attempts.has_labelled = history.has_labelled
        self._attempts.confidences.has_given = history.has_given_confidence

    def _with_profile(self, step: Step) -> Step:
        notices = [*self._attempts.confidences.news(), *step.notices]
        return replace(step, profile=self._server.profile.to_dict(), notices=notices)

    def _steps(self, prompts: Sequence[Prompt], limits: SpendingLimits) -> Generator[Step, None, None]:
        if empty := [prompt for prompt in prompts if prompt.is_empty]:
            notice = f"Tasks with no text, such as {shown(empty[0].task)}, are not sent to {self._config.name}."
            replies = [Reply(prompt.code, "declined", reason="the task is empty") for prompt in empty]
            yield Step(replies, notices=[f"{notice} It declines them."])
        if to_ask := [one for one in prompts if not one.is_empty and self._attempts.can_try(one.code)]:
            yield from self._ask(to_ask, limits)

    def _ask(self, prompts: Sequence[Prompt], limits: SpendingLimits) -> Generator[Step, None, None]:
        # A batch can take a day to report a fault or a high price. One live call shows both at once.
        if not (self._config.keys.batch and self._server.is_known and self._attempts.has_labelled):
            calls = LiveCalls(self._server, self._attempts, self._cost_bounds, self._config, limits)
            try:
                yield from calls.steps(prompts)
                return
            except NotLive:
                if not self._config.keys.batch:
                    raise
        yield from self._batches.submit(prompts, limits)
