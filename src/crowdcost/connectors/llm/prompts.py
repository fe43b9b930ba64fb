"""From a task to the messages that a model is sent, and what they may cost."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from crowdcost.connectors.base import Setup
from crowdcost.connectors.images import image_url
from crowdcost.connectors.llm.keys import Keys
from crowdcost.errors import InputError
from crowdcost.formats.cells import cell_text
from crowdcost.formats.faults import listed

# Braces around quotes or line breaks are the user's own JSON, and stay as they are.
_FIELD = re.compile(r'\{\{([^{}"\n]+)\}\}|\{([^{}"\n]+)\}')
_SAMPLE = 1_000  # Tasks, for an estimate.
# In tokens. No token is shorter than a byte, and a server wraps the messages in a template of its own.
_BYTES_PER_TOKEN, _USUAL_WRAPPING, _MOST_WRAPPING, _USUAL_ANSWER = 3.5, 30, 300, 10


@dataclass(frozen=True)
class Question:
    """The call for one task, with the `estimate` of its cost and the `most` that it can cost."""

    code: int
    task: str
    text: str
    image: str
    estimate: float
    most: float


class Prompts:
    def __init__(self, setup: Setup, keys: Keys) -> None:
        self._setup, self._keys, self.asked = setup, keys, setup.asked
        self.columns = [name.strip() for _, name in _FIELD.findall(keys.prompt) if name]
        self.columns += [keys.image] if keys.image else []
        self._check_columns()
        # A yes or a no for each tag, unlike a list, makes the model weigh every one.
        self._fields = self.asked.fields if self.asked.is_one else self.asked.spellings
        self.schema = {
            "type": "object",
            "properties": {name: {"type": "string", "enum": own} for name, own in self._fields.items()},
            "required": list(self._fields),
            "additionalProperties": False,
        }
        self._instruction_size = _size(self._instruction(is_structured=True))
        self._schema_size = _size(json.dumps(self.schema, ensure_ascii=False))

    def question(self, code: int, record: Mapping[str, Any]) -> Question:
        """The template is filled in one pass, so braces in a task's text are text."""
        keys = self._keys
        text = _FIELD.sub(lambda at: f"{{{at[1]}}}" if at[1] else cell_text(record.get(at[2].strip())), keys.prompt)
        image = cell_text(record.get(keys.image)).strip() if keys.image else ""
        size, seen = _size(text) + self._instruction_size, keys.image_tokens * bool(image)
        answer = min(_USUAL_ANSWER * len(self._fields), keys.max_tokens)
        usual = keys.tariff.cost(size / _BYTES_PER_TOKEN + _USUAL_WRAPPING + seen, answer)
        most = keys.tariff.cost(size + self._schema_size + _MOST_WRAPPING + seen, keys.max_tokens)
        return Question(code, cell_text(record["task"]), text, image, usual, most)

    def messages(self, question: Question, *, is_structured: bool) -> list[dict[str, Any]]:
        content: object = question.text
        if question.image:
            image = {"type": "image_url", "image_url": {"url": image_url(question.image, self._setup.folder)}}
            content = [{"type": "text", "text": question.text}, image]
        instruction = self._instruction(is_structured=is_structured)
        return [{"role": "system", "content": instruction}, {"role": "user", "content": content}]

    def estimate(self) -> float | None:
        """The mean cost of a call, if it goes by the token. The order of the tasks does not sway it."""
        tasks = self._setup.tasks
        if not self._keys.tariff.is_metered or tasks.is_empty():
            return None
        sample = tasks.sort(tasks["data"].str.len_bytes(), "task").gather_every(1 + len(tasks) // _SAMPLE)
        records = ({**json.loads(data or "{}"), "task": task} for task, data in sample["task", "data"].rows())
        return float(f"{fmean(self.question(0, record).estimate for record in records):.3g}")

    def _instruction(self, *, is_structured: bool) -> str:
        if not self.asked.is_one:
            choices = json.dumps(self._fields, ensure_ascii=False)
            what = "whether each of these tags applies" if self.asked.are_tags else "each of these questions"
            task = f"Answer {what}, with one of its choices: {choices}. Reply with a JSON object of the answers alone."
            return f"{self._keys.system}\n\n{task}".lstrip()
        labels = ", ".join(json.dumps(name, ensure_ascii=False) for name in self._fields["label"])
        form = 'the JSON object {"label": "..."}' if is_structured else "the label"
        return f"{self._keys.system}\n\nChoose one of these labels: {labels}. Reply with {form} alone.".lstrip()

    def _check_columns(self) -> None:
        wanted, columns = self.columns, dict.fromkeys(["task", *self._setup.display.cells])
        if not wanted:
            raise InputError(
                f"The prompt shows nothing of the task. Name a column in braces, such as {{{[*columns][-1]}}}."
            )
        if unknown := [name for name in wanted if name not in columns]:
            raise InputError(
                f"The tasks have no column {listed(unknown)}. They have {listed(columns, 20)}, where task is the id. "
                "For plain braces around a word, double them."
            )


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))
