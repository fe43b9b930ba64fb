"""From a task to the messages that a model is sent, and what they may cost."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from crowdcost.connectors.connector import Setup
from crowdcost.connectors.display import image_url, name_beside
from crowdcost.connectors.llm.keys import LlmConfig
from crowdcost.core.errors import InputError
from crowdcost.formats.faults import listed
from crowdcost.formats.task_data import cell_text

# Braces around quotes or line breaks are the user's own JSON, and stay as they are.
_FIELD = re.compile(r'\{\{([^{}"\n]+)\}\}|\{([^{}"\n]+)\}')
_SAMPLE = 1_000  # Tasks, for an estimate.
# In tokens. No token is shorter than a byte, and a server wraps the messages in a template of its own.
BYTES_PER_TOKEN, _USUAL_WRAPPING, _MOST_WRAPPING = 3.5, 30, 300
# In tokens: what a reply usually takes, and a limit that is ample for it, unless the model thinks first.
_USUAL_ANSWER, _USUAL_REASON = 10, 40
_LIMIT_FOR_FRAME, _LIMIT_FOR_ANSWER, _LIMIT_FOR_REASON = 70, 30, 200
# OpenAI's limits on a schema: its enums' values and their characters, and the characters of one enum of many values.
_MOST_ENUM_VALUES, _MOST_ENUM_TEXT = 1_000, 100_000  # Of 120,000, which the fields' names share.
_LARGE_ENUM, _MOST_LARGE_ENUM_TEXT = 250, 15_000
_NEGLIGIBLE_ENUM = 100  # Values. A schema is billed as input, so an estimate must count a longer list twice.
_REMINDER = "Write nothing before or after it, and give exactly one answer."


@dataclass(frozen=True)
class Prompt:
    """The call for one task. Its messages have a `size` in bytes, about so many `tokens`, and at most `most_tokens`."""

    code: int
    task: str
    text: str
    image: str
    is_empty: bool
    asks_reason: bool
    size: int
    tokens: float
    most_tokens: int
    estimate: float


@dataclass(frozen=True, kw_only=True)
class ReplyForm:
    """How a reply is asked for. One that follows an unreadable reply `reminds` the model of that."""

    has_schema: bool
    asks_confidence: bool
    asks_reason: bool
    reminds: bool = False


class PromptBuilder:
    def __init__(self, setup: Setup, config: LlmConfig) -> None:
        keys = config.keys
        self._setup, self._keys, self._tariff, self.asked = setup, keys, config.tariff, setup.asked
        named = columns_in(keys.prompt)
        self._shown = named if keys.prompt else [name for name in setup.display.shown if name != keys.image]
        self.columns = [*self._shown, keys.image] if keys.image else self._shown
        self._check_columns()
        # A yes or a no for each tag, unlike a list, makes the model weigh every one.
        self._fields = self.asked.fields if self.asked.is_one else self.asked.spellings
        is_limited = config.address.is_openai or config.address.is_azure
        self._enums = _within_limits(self._fields) if is_limited else self._fields
        self.confidence_key, self.reason_key = (name_beside(key, self._fields, ()) for key in ("confidence", "reason"))
        self.least_token_limit = (
            _LIMIT_FOR_FRAME + _LIMIT_FOR_ANSWER * len(self._fields) + _LIMIT_FOR_REASON * bool(keys.reason)
        )

        usual = ReplyForm(
            has_schema=True, asks_confidence=keys.confidence and not keys.logprobs, asks_reason=keys.reason is True
        )
        longest = ReplyForm(
            has_schema=True, asks_confidence=keys.confidence, asks_reason=bool(keys.reason), reminds=True
        )
        self._usual_size = _size(self._instruction(usual))
        longest_size = _size(self._instruction(longest) + json.dumps(self.schema(longest), ensure_ascii=False))
        self._most_added = longest_size - self._usual_size + _MOST_WRAPPING
        billed = [own for own in self._enums.values() if keys.structured and len(own) > _NEGLIGIBLE_ENUM]
        self._enum_size = sum(_size(json.dumps(own, ensure_ascii=False)) for own in billed)
        self._usual_answer = _USUAL_ANSWER * (len(self._fields) + usual.asks_confidence)

    def build(self, code: int, record: Mapping[str, Any], *, in_pilot: bool = False) -> Prompt:
        keys, cells = self._keys, {name: cell_text(record.get(name)) for name in self.columns}
        if keys.prompt:  # In one pass, so that braces in a task's text are text.
            text = _FIELD.sub(lambda at: f"{{{at[1]}}}" if at[1] else cells[at[2].strip()], keys.prompt)
        else:
            text = "\n\n".join(f"<{name}>\n{cells[name]}\n</{name}>" for name in self._shown if cells[name].strip())
        image, size = cells[keys.image].strip() if keys.image else "", _size(text) + self._usual_size
        content = [cell for name, cell in cells.items() if name != "task" or name in self._setup.display.shown]
        seen = keys.image_tokens * bool(image)
        tokens = (size + self._enum_size) / BYTES_PER_TOKEN + _USUAL_WRAPPING + seen
        asks_reason = bool(keys.reason) if in_pilot else keys.reason is True
        written = self._usual_answer + _USUAL_REASON * asks_reason
        return Prompt(
            code=code,
            task=cell_text(record["task"]),
            text=text,
            image=image,
            is_empty=bool(content) and not any(cell.strip() for cell in content),
            asks_reason=asks_reason,
            size=size,
            tokens=tokens,
            most_tokens=size + self._most_added + seen,
            estimate=self._tariff.cost(tokens, min(written, keys.max_tokens or written)),
        )

    def messages(self, prompt: Prompt, form: ReplyForm) -> list[dict[str, Any]]:
        content: object = prompt.text
        if prompt.image:
            image = {"type": "image_url", "image_url": {"url": image_url(prompt.image, self._setup.picture_folder)}}
            content = [{"type": "text", "text": prompt.text}, image] if prompt.text else [image]
        return [{"role": "system", "content": self._instruction(form)}, {"role": "user", "content": content}]

    def schema(self, form: ReplyForm) -> dict[str, Any]:
        """The answers come first. After a reason, the chance of their tokens would be near 1 whatever the task."""
        fields: dict[str, Any] = {name: {"type": "string"} for name in self._fields}
        for name, own in self._enums.items():
            fields[name]["enum"] = own
        if form.asks_confidence:
            fields[self.confidence_key] = {"type": "number"}
        if form.asks_reason:
            fields[self.reason_key] = {"type": "string"}
        return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}

    def estimate(self, *, in_pilot: bool = False) -> float | None:
        """The mean cost of a call, if it goes by the token. The order of the tasks does not sway it."""
        tasks = self._setup.tasks
        if not self._tariff.is_metered or tasks.is_empty():
            return None
        sample = tasks.sort(tasks["data"].str.len_bytes(), "task").gather_every(1 + len(tasks) // _SAMPLE)
        records = ({**json.loads(data or "{}"), "task": task} for task, data in sample["task", "data"].rows())
        return float(f"{fmean(self.build(0, record, in_pilot=in_pilot).estimate for record in records):.3g}")

    def _instruction(self, form: ReplyForm) -> str:
        further = []
        if form.asks_confidence:
            further.append(f'"{self.confidence_key}", the probability from 0 to 1 that your answer is right')
        if form.asks_reason:
            further.append(f'"{self.reason_key}", which says why in one sentence')
        if self.asked.is_one:
            labels = ", ".join(json.dumps(name, ensure_ascii=False) for name in self._fields["label"])
            reply = 'the JSON object {"label": "..."}' if form.has_schema or further else "the label"
            sentences = [f"Choose one of these labels: {labels}.", f"Reply with {reply} alone."]
        else:
            choices = json.dumps(self._fields, ensure_ascii=False)
            what = "whether each of these tags applies" if self.asked.are_tags else "each of these questions"
            sentences = [
                f"Answer {what}, with one of its choices: {choices}.",
                "Reply with a JSON object of the answers alone.",
            ]
        if further:
            sentences.append(f"At the end of that object, add {', and then '.join(further)}.")
        if form.reminds:
            sentences.append(_REMINDER)
        parts = [self._keys.system, self._setup.guideline.text, " ".join(sentences)]
        return "\n\n".join(filter(None, parts)).lstrip()

    def _check_columns(self) -> None:
        columns = dict.fromkeys(["task", *self._setup.display.cells])
        if not self.columns:
            raise InputError(
                f"The prompt shows nothing of the task. Name a column in braces, such as {{{[*columns][-1]}}}."
            )
        if unknown := [name for name in self.columns if name not in columns]:
            raise InputError(
                f"The tasks have no column {listed(unknown)}. They have {listed(columns, 20)}, where task is the id. "
                "For plain braces around a word, double them."
            )


def columns_in(prompt: str) -> list[str]:
    """Those that it names in braces."""
    return [name.strip() for _, name in _FIELD.findall(prompt) if name]


def _within_limits(fields: Mapping[str, list[str]]) -> dict[str, list[str]]:
    """The lists of classes that OpenAI takes in one schema, shortest first. The others stand in the prompt alone."""
    kept: dict[str, list[str]] = {}
    values = characters = 0
    for name, own in sorted(fields.items(), key=lambda field: len(field[1])):
        text = sum(map(len, own))
        is_too_long = len(own) > _LARGE_ENUM and text > _MOST_LARGE_ENUM_TEXT
        if not is_too_long and values + len(own) <= _MOST_ENUM_VALUES and characters + text <= _MOST_ENUM_TEXT:
            kept[name], values, characters = own, values + len(own), characters + text
    return kept


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))
