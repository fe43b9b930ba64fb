"""Get the vectors that the learner lacks, before a job decides what to order. Those that cost money need consent."""

import time
from collections.abc import Callable
from contextlib import closing
from itertools import islice
from pathlib import Path

from crowdcost.connectors.connector import Paused
from crowdcost.connectors.embeddings.endpoint import Endpoint
from crowdcost.connectors.embeddings.keys import EndpointKeys
from crowdcost.connectors.embeddings.local_model import LocalModel
from crowdcost.core.errors import InputError
from crowdcost.core.phrases import counted
from crowdcost.jobs.learn_key import LocalVectors, vector_source
from crowdcost.jobs.ledger import events
from crowdcost.jobs.ledger.vector_cache import CACHE
from crowdcost.jobs.state.kept_content import kept_content
from crowdcost.jobs.state.ledger_state import EMBEDDER
from crowdcost.jobs.state.task_vectors import WantedVectors, of_own_tasks
from crowdcost.jobs.store import JobStore

_TEXTS_AT_ONCE = 500  # Seconds of a local model's work, which is all that a kill loses.
_PAUSE = 10  # Seconds between reports of progress.

Notify = Callable[[str], None]


class Embedder:
    def __init__(self, store: JobStore) -> None:
        self._store = store
        self._complete_for: tuple[object, ...] | None = None

    def prepare(self, agrees: Callable[[], bool] | None = None, notify: Notify = lambda _: None) -> bool:
        """Whether the job may go on. It does nothing while labels are open.

        `agrees` is asked when the job's status holds a price. Without it, nothing is spent.
        """
        ledger = self._store.ledger
        source = vector_source(ledger.settings.options.learn)
        if source is None or not ledger.settings.learns or ledger.open.any():
            return True
        if ledger.has_ended and not isinstance(
            source, LocalVectors
        ):  # Nothing is left that is worth money or an error.
            return True
        if self._complete_for == self._situation():
            return True
        wanted = WantedVectors.of(ledger, kept_content(ledger))
        assert wanted is not None
        held = self._store.vectors.keys(wanted.model)
        if wanted.texts is None:
            self._check_own(set(of_own_tasks(wanted.keys, ledger)) - held)
        elif not wanted.texts.count():
            raise InputError(
                "The tasks show no text to embed. For pictures, bring vectors: name their column in learn."
            )
        elif missing := {
            key: text for key, text in zip(wanted.keys, wanted.texts, strict=True) if key and key not in held
        }:
            if isinstance(source, LocalVectors):
                self._compute(source.model, wanted.model, missing, notify)
            elif isinstance(source, EndpointKeys) and not self._buy(source, wanted.model, missing, agrees, notify):
                return False
        self._store.forget_features()
        self._complete_for = self._situation()
        return True

    def prepare_without_calls(self) -> None:
        """For a look at the job, which makes do with those of an endpoint's vectors that are in the cache."""
        if not isinstance(vector_source(self._store.ledger.settings.options.learn), EndpointKeys):
            self.prepare()

    def _situation(self) -> tuple[object, ...]:
        """New settings or tasks give a new state of the ledger."""
        ledger = self._store.ledger
        return ledger, len(ledger.kept), self._store.vectors.exists

    def _check_own(self, missing: set[str]) -> None:
        if missing:
            raise InputError(
                f"{CACHE} lacks {counted(len(missing), 'vector')} that you gave this job: it was deleted or damaged. "
                'Pass the tasks and their vectors to Job again, with the same folder, or go on with learn="words".'
            )

    def _compute(self, name: str, model: str, texts: dict[str, str], notify: Notify) -> None:
        notify(f"Embedding {counted(len(texts), 'text')} with {name}, on this machine.")
        local, report = LocalModel(name, self._store.folder or Path()), _Progress(len(texts), notify)
        keys = iter(texts)
        while batch := list(islice(keys, _TEXTS_AT_ONCE)):
            self._store.vectors.add(model, dict(zip(batch, local.vectors([texts[key] for key in batch]), strict=True)))
            report.add(len(batch))

    def _buy(
        self, keys: EndpointKeys, model: str, texts: dict[str, str], agrees: Callable[[], bool] | None, notify: Notify
    ) -> bool:
        """An agreement holds for this one purchase. Whatever is bought later, or again, is asked for anew."""
        endpoint = Endpoint(keys.config(self._store.ledger.settings.options.currency), texts)
        offer = events.VectorsQuoted(model=keys.model, texts=len(texts), cost=endpoint.estimate, most=endpoint.ceiling)
        if offer.most and not self._is_agreed(offer, agrees):
            return False
        notify(f"Embedding {counted(len(texts), 'text')} with {keys.model}.")
        left = self._left()
        try:
            self._record(endpoint, min(offer.most, left), model, _Progress(len(texts), notify), notify)
        except Paused as pause:
            if agrees is None:
                raise InputError(str(pause)) from None
            notify(str(pause))
            return False
        if not endpoint.has_finished and left < offer.most:
            raise InputError('The budget does not cover the rest of the vectors. Raise it, or set learn = "words".')
        if not endpoint.has_finished:
            most = self._store.ledger.money(offer.most)
            notify(f"More vectors could pass the {most} that you agreed to. Run again for the rest.")
        return endpoint.has_finished

    def _is_agreed(self, offer: events.VectorsQuoted, agrees: Callable[[], bool] | None) -> bool:
        cost = self._store.ledger.money(offer.cost)
        price = f"Embedding {counted(offer.texts, 'text')} with {offer.model} costs about {cost}"
        if agrees is None:
            raise InputError(f"{price}, and ask spends nothing by itself. To buy the vectors, call embed first.")
        if offer.cost > self._left():
            raise InputError(f'{price}, which would pass the budget. Raise that, or set learn = "words".')
        self._store.write(lambda ledger: [] if _is_on_show(ledger.vectors_offer, offer) else [offer])
        return agrees()

    def _left(self) -> float:
        ledger = self._store.ledger
        return max((ledger.budget or float("inf")) - ledger.total_spent, 0)

    def _record(self, endpoint: Endpoint, limit: float, model: str, report: "_Progress", notify: Notify) -> None:
        """Money is held in the ledger before a call starts, and is booked only once its vectors are in the cache."""
        store = self._store
        before = last = store.ledger.calls.get(EMBEDDER, events.NO_CALLS).unconfirmed
        with closing(endpoint.arrivals(limit)) as arriving:
            for new in arriving:
                store.vectors.add(model, new.vectors)
                unconfirmed = round(before + new.unconfirmed, 12)
                if new.cost or unconfirmed != last:
                    self._book(events.Embedded(cost=new.cost, unconfirmed=unconfirmed))
                last = unconfirmed
                for notice in new.notices:
                    notify(notice)
                report.add(len(new.vectors))

    def _book(self, event: events.Embedded) -> None:
        self._store.write(lambda _: [event])


def _is_on_show(shown: events.VectorsQuoted | None, offer: events.VectorsQuoted) -> bool:
    return shown is not None and shown.model_dump() == offer.model_dump()


class _Progress:
    def __init__(self, total: int, notify: Notify) -> None:
        self._total, self._notify, self._done, self._reported = total, notify, 0, time.monotonic()

    def add(self, texts: int) -> None:
        self._done += texts
        if texts and self._done < self._total and time.monotonic() - self._reported >= _PAUSE:
            self._notify(f"Embedded {self._done:,} of {self._total:,} texts.")
            self._reported = time.monotonic()
