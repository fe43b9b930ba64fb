"""`llm`: ask a model behind any OpenAI-compatible endpoint."""

from collections.abc import Generator, Mapping
from typing import Any, ClassVar

from crowdcost.connectors.base import Request, Setup
from crowdcost.connectors.callers import Caller, Purse, Step, Terms, task_records
from crowdcost.connectors.llm.batches import SHARE, Batches
from crowdcost.connectors.llm.calls import Calls
from crowdcost.connectors.llm.keys import KEYS, Keys
from crowdcost.connectors.llm.prompts import Prompts
from crowdcost.connectors.llm.server import Server


class Llm(Caller):
    keys: ClassVar = KEYS

    def __init__(self, setup: Setup) -> None:
        self._setup, self._keys = setup, Keys.of(setup)
        self._prompts = Prompts(setup, self._keys)
        self.named_columns = self._prompts.columns
        self._server = Server(self._keys, self._prompts)
        self._batches, estimate = Batches(self._server, self._keys), self._prompts.estimate()
        self.terms = Terms(self._keys.identity, estimate and estimate * (SHARE if self._keys.batch else 1))

    def call(self, request: Request, purse: Purse) -> Generator[Step, None, None]:
        self._server.connect()
        questions = (self._prompts.question(*task) for task in task_records(request, self._setup.tasks))
        # A batch can take a day to report a fault or a high price. One live call shows both at once.
        if self._keys.batch and self._server.is_known and purse.has_answered:
            yield from self._batches.submit(questions, purse)
        else:
            yield from Calls(self._server, self._keys, purse).steps(questions)

    def collect(self, receipt: Mapping[str, Any]) -> Generator[Step, None, None]:
        self._server.connect()
        yield from self._batches.collect(receipt)
