"""What comes of each attempt at a task, live or in a batch: a reply for the ledger, and perhaps another try."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from crowdcost.connectors.calls import Reply
from crowdcost.connectors.connector import Paused, Stuck
from crowdcost.connectors.llm.completions import Completion
from crowdcost.connectors.llm.confidences import Confidences
from crowdcost.connectors.llm.endings import PASSING, CallEnding, Failure
from crowdcost.connectors.llm.keys import LlmConfig
from crowdcost.connectors.llm.model_profile import LARGEST_TOKEN_LIMIT
from crowdcost.connectors.llm.prices import Tariff
from crowdcost.connectors.llm.prompts import Prompt, PromptBuilder
from crowdcost.connectors.llm.server import Attempt, Server
from crowdcost.core.errors import InputError
from crowdcost.core.phrases import counted
from crowdcost.formats.faults import listed, shown

_TRIES = 3  # For a task in one run: enough to go through each token limit.
_RUNAWAYS = 3  # Once so many replies in a row have reached the largest limit, the model is taken to be looping.


@dataclass(frozen=True, kw_only=True)
class Setback:
    """Why a task has no answer yet. Only `tries` that may be billed count. One that is `set_aside` gets no more now."""

    ending: CallEnding
    why: str
    tries: int = 0
    set_aside: bool = False
    token_limit: int | None = None  # For its next try.
    wait: float = 0.0  # Seconds, that the server has asked for.


class Attempts:
    """Those of one run."""

    def __init__(self, server: Server, builder: PromptBuilder, config: LlmConfig, *, is_expert: bool) -> None:
        self._server, self._builder, self._config, self._is_expert = server, builder, config, is_expert
        self.confidences = Confidences(server, builder, config)
        self.setbacks: dict[int, Setback] = {}  # By the task's code.
        self.earlier_failures: Mapping[int, int] = {}  # How many the ledger has, by the task's code.
        self.has_labelled = False
        self._runaways = self._refusals = 0
        self._too_large: dict[str, str] = {}  # Why, by the task's id.

    def next_for(self, prompt: Prompt) -> Attempt:
        usual = self._server.token_limits.usual()
        if (setback := self.setbacks.get(prompt.code)) is None:
            return Attempt(prompt, usual)
        token_limit = setback.token_limit or usual
        if setback.ending == "cut_off":  # Other replies may since have shown that still more is needed.
            token_limit = max(token_limit, usual)
        return Attempt(prompt, token_limit, reminds=setback.ending == "unreadable")

    def can_try(self, code: int) -> bool:
        if (setback := self.setbacks.get(code)) is None:
            return True
        is_looping = setback.token_limit == LARGEST_TOKEN_LIMIT and self._runaways >= _RUNAWAYS
        return setback.tries < _TRIES and not setback.set_aside and not is_looping

    def set_aside(self, code: int) -> None:
        self.setbacks[code] = replace(self.setbacks[code], set_aside=True)

    def turned_away(self, code: int, failure: Failure) -> Reply:
        """For a call that has had its retries, or that no retry would help."""
        tries = self._tries(code) + (failure.ending == "silent")
        self.setbacks[code] = Setback(
            ending=failure.ending, why=failure.message, tries=tries, set_aside=True, wait=failure.wait
        )
        return Reply(code, "failed", reason=failure.message)

    def reply(self, code: int, task: str, completion: Completion, cost: float) -> Reply:
        token_limits, ending, token_limit = self._server.token_limits, completion.ending, completion.token_limit
        token_limits.learn(completion)
        if token_limit == LARGEST_TOKEN_LIMIT:
            self._runaways = self._runaways + 1 if ending == "cut_off" else 0
        if ending == "labelled":
            self.has_labelled = True
            reason = completion.stated_reason(self._builder.reason_key)
            reason = reason and self._server.client.scrubbed(reason)
            return Reply(code, "labelled", cost, completion.label, self.confidences.of(completion), reason=reason)
        why = self._why(completion)
        if ending == "refused":
            self._refusals += 1
            return Reply(code, "declined", cost, reason=why)
        if ending != "too_large":
            more = token_limits.more(token_limit) if ending == "cut_off" else None
            self.setbacks[code] = Setback(ending=ending, why=why, tries=self._tries(code) + 1, token_limit=more)
        elif (
            completion.usage.is_unbilled and token_limits.less(token_limit) < token_limit
        ):  # Only a batch leaves that to be tried.
            self.setbacks[code] = Setback(
                ending=ending, why=why, tries=self._tries(code), token_limit=token_limits.less(token_limit)
            )
        elif self._is_expert:
            self.setbacks[code] = Setback(ending=ending, why=why, set_aside=True)
        else:  # Other sources can take it, whereas nobody can stand in for the experts.
            self._too_large[task] = why
            return Reply(code, "unanswered", cost, reason=why)
        return Reply(code, "failed", cost, reason=why)

    def _tries(self, code: int) -> int:
        return self.setbacks[code].tries if code in self.setbacks else 0

    def _why(self, completion: Completion) -> str:
        said = self._server.client.quoted(completion.text)
        match completion.ending:
            case "refused":
                return f"it refused: {said}"
            case "cut_off":
                advice = (
                    ". Raise max_tokens, or leave it out"
                    if completion.token_limit == self._config.keys.max_tokens
                    else ""
                )
                return f"its reply was cut off at max_tokens, {completion.token_limit:,}{advice}"
            case "broken":
                return f"its reply ended in an error: {said}"
            case "too_large":
                return completion.text
        return f"its reply gives no one class: {said}" if completion.text else "its reply was empty"

    def summary(self) -> list[str]:
        """Of the replies since the last one."""
        name, notices = self._config.name, self.confidences.summary()
        if self._refusals:
            notices.append(f"{name} refused {counted(self._refusals, 'task')}.")
        if self._too_large:
            tasks = _described(self._too_large)
            notices.append(f"{name} cannot take {tasks} The job goes on without its labels for them.")
        self._refusals, self._too_large = 0, {}
        return notices

    def complaint(self, prompts: Sequence[Prompt]) -> Exception:
        """About tasks that can have no more tries now."""
        name, setbacks = self._config.name, [self.setbacks[prompt.code] for prompt in prompts]
        tasks = _described({prompt.task: one.why for prompt, one in zip(prompts, setbacks, strict=True)})
        message = (
            f"{name} has no answer for {tasks} They stay open. Run again to retry, or go on without them: "
            f"--give-up {shlex.quote(name)}."
        )
        if any(one.ending == "rejected" for one in setbacks):
            return InputError(message)
        may_pass = any(one.ending in PASSING and one.tries < _TRIES for one in setbacks)
        pause = Paused(message) if may_pass else Stuck(message)
        pause.wait = max(one.wait for one in setbacks)
        return pause

    def after_pause(self) -> None:
        """Tasks that met a passing fault can be tried again."""
        for code, setback in self.setbacks.items():
            if setback.ending in PASSING:
                self.setbacks[code] = replace(setback, set_aside=False)


def _described(reasons: Mapping[str, str]) -> str:
    """Names these tasks, and gives the first one's reason."""
    first = next(iter(reasons))
    return f"{counted(len(reasons), 'task')}: {listed(reasons, 3)}. For {shown(first)}, {reasons[first]}."


class CostBounds:
    """The most that a call can cost. The budget must cover it before the call starts.

    A bill above its bound shows that the prices or the limits are wrong, so it raises the bounds of later calls.
    """

    def __init__(self, tariff: Tariff) -> None:
        self._tariff, self._factor, self._floor = tariff, 1.0, 0.0

    def of(self, attempt: Attempt) -> float:
        return max(self._factor * self._by_tariff(attempt), self._floor)

    def learn(self, attempt: Attempt, cost: float) -> None:
        if bound := self._by_tariff(attempt):
            self._factor = max(self._factor, cost / bound)
        else:  # It was taken to be free.
            self._floor = max(self._floor, cost)

    def _by_tariff(self, attempt: Attempt) -> float:
        read = attempt.prompt.most_tokens
        return self._tariff.cost(read, attempt.token_limit, cache_written=read)
