"""What comes of each attempt at a task, live or in a batch: a reply for the ledger, and perhaps another try."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from crowdcost.connectors.callers import Outcome, Paused, Reply, Stuck
from crowdcost.connectors.llm.completions import Completion
from crowdcost.connectors.llm.failures import PASSING
from crowdcost.connectors.llm.keys import Keys
from crowdcost.connectors.llm.prompts import Prompts, Question
from crowdcost.connectors.llm.server import Attempt, Server
from crowdcost.errors import InputError
from crowdcost.formats.faults import listed, shown
from crowdcost.phrases import counted

TRIES = 3  # Billed ones for a task in one run: enough to go through each size of room.


@dataclass(frozen=True, kw_only=True)
class Setback:
    """Why a task has no answer yet, and the `room` that its next try should have."""

    cause: str
    why: str
    tries: int
    room: int | None = None
    wait: float = 0.0  # Seconds, that the server has asked for.


class Attempts:
    """Those of one run."""

    def __init__(self, server: Server, prompts: Prompts, keys: Keys) -> None:
        self._server, self._prompts, self._keys = server, prompts, keys
        self.setbacks: dict[int, Setback] = {}  # By the task's code.
        self.has_labelled = False
        self._counts, self._notices = Counter[str](), list[str]()

    def next_for(self, question: Question) -> Attempt:
        usual = self._server.usual_room()
        if (setback := self.setbacks.get(question.code)) is None:
            return Attempt(question, usual)
        room = max(setback.room or 0, usual) if setback.cause == "cut_off" else setback.room or usual
        return Attempt(question, room, reminds=setback.cause == "unreadable")

    def can_try(self, code: int) -> bool:
        return code not in self.setbacks or self.setbacks[code].tries < TRIES

    def stop_trying(self, code: int, cause: str, why: str, wait: float = 0.0) -> None:
        self.setbacks[code] = Setback(cause=cause, why=why, tries=TRIES, wait=wait)

    def reply(self, code: int, room: int, completion: Completion, cost: float) -> Reply:
        self._server.learn(completion, room)
        if completion.kind == "label":
            self.setbacks.pop(code, None)
            return self._label(code, completion, cost)
        outcome: Outcome = "declined" if completion.kind == "refusal" else "failed"
        why = self.why(completion, room)
        if outcome == "declined":
            self.setbacks.pop(code, None)
        elif completion.kind == "too_large":
            self.stop_trying(code, completion.kind, why)
        else:
            tries = 1 + (self.setbacks[code].tries if code in self.setbacks else 0)
            more = self._server.more_room(room) if completion.kind == "cut_off" else None
            self.setbacks[code] = Setback(cause=completion.kind, why=why, tries=tries, room=more)
        self._counts[outcome] += 1
        return Reply(code, outcome, cost, reason=why)

    def why(self, completion: Completion, room: int) -> str:
        """For one that is no label."""
        said = self._server.client.quoted(completion.text)
        match completion.kind:
            case "refusal":
                return f"it refused: {said}"
            case "cut_off":
                advice = ". Raise max_tokens, or leave it out" if self._keys.max_tokens else ""
                return f"its reply was cut off at max_tokens, {room:,}{advice}"
            case "broken":
                return f"its reply ended in an error: {said}"
            case "too_large":
                return completion.text
        return f"its reply gives no one class: {said}" if completion.text else "its reply was empty"

    def _label(self, code: int, completion: Completion, cost: float) -> Reply:
        server, name = self._server, self._keys.name
        is_stated = server.asks_confidence
        confidence = completion.stated_confidence(self._prompts.confidence_key) if is_stated else completion.chance
        if not self.has_labelled and self._keys.confidence:
            # Only at the first label, as the job learns what a source's confidences are worth on one scale.
            if completion.chance is None and not is_stated:
                server.leave_out("logprobs")
            if server.asks_confidence:
                self._notices.append(f"{name} gives no log-probabilities, so it is asked to state its confidence.")
        self.has_labelled = True
        if is_stated:
            self._counts["without_confidence" if confidence is None else "with_confidence"] += 1
        reason = completion.stated_reason(self._prompts.reason_key)
        return Reply(
            code, "labelled", cost, completion.label, confidence, reason=reason and server.client.scrubbed(reason)
        )

    def news(self) -> list[str]:
        """What the user should hear at once."""
        notices, self._notices = self._notices, []
        return notices

    def summary(self) -> list[str]:
        """Of the replies since the last one."""
        name, counts, notices = self._keys.name, self._counts, self.news()
        if counts["declined"]:
            notices.append(f"{name} refused {counted(counts['declined'], 'task')}.")
        if counts["without_confidence"] > counts["with_confidence"]:
            notices.append(
                f"{name} states no confidence either. The job cannot tell which of its labels to doubt, so it will "
                "send more tasks to other sources."
            )
        counts.clear()
        return notices

    def described(self, questions: Sequence[Question]) -> str:
        """Names these tasks, which have had setbacks, and gives the first one's."""
        first, tasks = questions[0], listed([question.task for question in questions], 3)
        return f"{counted(len(questions), 'task')}: {tasks}. For {shown(first.task)}, {self.setbacks[first.code].why}."

    def complaint(self, questions: Sequence[Question]) -> Exception:
        """About tasks that have had all their tries. Those that met a passing fault get new ones after a wait."""
        name, setbacks = self._keys.name, [self.setbacks[question.code] for question in questions]
        message = (
            f"{name} has no answer for {self.described(questions)} They stay open. Run again to retry, or go on "
            f"without them: --give-up {shlex.quote(name)}."
        )
        self.forget_passing()
        if any(one.cause == "rejected" for one in setbacks):
            return InputError(message)
        pause = Paused(message) if any(one.cause in PASSING for one in setbacks) else Stuck(message)
        pause.wait = max(one.wait for one in setbacks)
        return pause

    def forget_passing(self) -> None:
        self.setbacks = {code: one for code, one in self.setbacks.items() if one.cause not in PASSING}
