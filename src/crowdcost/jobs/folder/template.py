"""A new job's settings, and the `job.toml` that explains them."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import tomlkit

from crowdcost.connectors.label_studio.client import KEY_VARIABLE
from crowdcost.connectors.llm.model_names import NamedModel
from crowdcost.connectors.llm.providers import PROVIDERS
from crowdcost.core.phrases import printable
from crowdcost.formats.tables.table import RawTable
from crowdcost.specification.guideline import Guideline
from crowdcost.specification.questionnaire import Questionnaire
from crowdcost.specification.targets import Aims

_EXAMPLE_MODEL = f"""
# A model. The providers are {", ".join(PROVIDERS)}.
# For any other server, give base_url, api_key_env and prices instead.
# [sources.model]
# kind = "llm"
# provider = "openai"
# model = "gpt-5-mini"
"""


@dataclass(frozen=True, eq=False, kw_only=True)
class Draft:
    """What is None is left for the user to fill in."""

    tasks: Path | RawTable  # A file to copy, or its rows with the numbers that they were given.
    read: Mapping[str, str | bool]  # How to read the tasks.
    asked: Questionnaire | None
    aims: Mapping[str, Aims]  # By question.
    risk: float
    rounds: int
    budget: float | None
    price: float | None
    expert_price: float | None
    max_overlap: int
    currency: str
    seed: int | None
    show: list[str] | None
    recorded: Path | None
    recorded_expert: Path | None
    label_studio: str | None
    has_crowd: bool
    guideline: Guideline
    models: Mapping[str, NamedModel]  # By the source's name.
    expert_model: str | None  # Which of those is the expert.
    asks_reasons: bool
    image: str | None  # The column of pictures.


def job_text(folder: Path, draft: Draft, tasks: str, at_hand: list[str]) -> str:
    """`tasks` and those `at_hand` are files in the folder."""
    crowd = _crowd(folder, draft, at_hand)
    models = [_model(name, draft) for name in draft.models]
    return "".join(
        [
            "# Run this job with: crowdcost run FOLDER\n\n",
            _line("tasks", tasks, "A row per task: its id, and what workers are shown."),
            *(_line(f"read.{key}", value) for key, value in draft.read.items()),
            _line("show", draft.show, "What people and models see. By default, all but the answers.", '["text"]'),
            *_classes(draft.asked),
            *_guideline(draft.guideline),
            *(line for name in draft.aims for line in _aims(name, draft)),
            _line("risk", _rate(draft.risk), "The chance that the certificate is wrong."),
            _line("budget", draft.budget, "A hard cap. You can raise it at any time.", "1000"),
            _line("rounds", draft.rounds, "Aim to order at most so often. More rounds cost a little less."),
            _line("currency", draft.currency),
            _line("seed", draft.seed, "Makes the job repeatable, and its spot checks foreseeable.", "1"),
            "\n# A pool of workers. Add a table like this for each other pool or judge.\n",
            crowd if draft.has_crowd else _commented(crowd),
            *(models or [_EXAMPLE_MODEL]),
            "" if draft.expert_model else _experts(folder, draft, at_hand),
        ]
    )


def _crowd(folder: Path, draft: Draft, at_hand: list[str]) -> str:
    each = "At most as many as there are people." if draft.label_studio else "Each is from another worker."
    lines = [
        "[sources.crowd]\n",
        _kind(draft.recorded, folder, draft),
        _line("price", draft.price if draft.has_crowd else 0.05, "Per label, fees included.", "0.05"),
        _line("max_overlap", draft.max_overlap, f"The most labels for one task. {each}"),
        _at_hand("pilot.csv", at_hand),
    ]
    if not draft.label_studio:
        lines += [
            _line("can_block", True, "You can keep single workers out. If not, set it to false."),
            _line("read.label", None, "Only if exports need it. Likewise read.task and others.", '"sentiment"'),
        ]
    return "".join(lines)


def _experts(folder: Path, draft: Draft, at_hand: list[str]) -> str:
    lines = [
        "\n# The reference. Without it the job runs on its forecast, and proves nothing.\n[sources.experts]\n",
        _kind(draft.recorded_expert, folder, draft),
        _line("price", draft.expert_price, "", "0.60"),
        _line("expert", True),
        _at_hand("gold.csv", at_hand),
    ]
    return "".join(lines)


def _model(name: str, draft: Draft) -> str:
    model = draft.models[name]
    lines = [f"\n# It costs {printable(model.prices)}." if model.prices else "", f"\n[sources.{_key(name)}]\n"]
    lines += [_line(key, value) for key, value in {"kind": "llm", **model.keys}.items()]
    if model.needs_address:
        lines.append(_line("base_url", None, "", '"https://NAME.openai.azure.com"'))
    if not model.prices:
        lines += [_line("input_price", None, "Per million tokens.", "0.15"), _line("output_price", None, "", "0.60")]
    lines.append(_image(draft))
    lines.append(_line("prompt", None, "By default, it gets what people see.", '"Label this: {text}"'))
    lines.append(_line("reason", draft.asks_reasons or None, "Ask why, and keep that with each answer.", "true"))
    if name == draft.expert_model:
        lines.append(_line("expert", True, "The certificate is about agreement with this model."))
    return "".join(lines)


def _kind(recorded: Path | None, folder: Path, draft: Draft) -> str:
    if draft.label_studio:
        return "".join(
            [
                _line("kind", "label-studio", "It gets a project of its own."),
                _line("base_url", draft.label_studio),
                _line("api_key_env", KEY_VARIABLE, "The variable that holds your personal access token."),
                _line("question", None, "Stands above the classes.", '"Good or bad?"'),
                _image(draft),
            ]
        )
    if recorded is None:
        return _line("kind", "files", "Order sheets go to orders/, and you put the answers in inbox/.")
    path = Path(os.path.relpath(recorded.resolve(), folder.resolve())).as_posix()
    return _line("kind", "recorded", "A rehearsal: it sells the labels in this file.") + _line("labels", path)


def _image(draft: Draft) -> str:
    meaning = "The column of pictures. Paths are read from this folder."
    return _line("image", draft.image, meaning) if draft.image else ""


def _at_hand(name: str, at_hand: list[str]) -> str:
    return _line("at_hand", name, "Labels from before the job. They count as paid.") if name in at_hand else ""


def _commented(table: str) -> str:
    return "".join(f"# {line}" for line in table.splitlines(keepends=True))


def _guideline(guideline: Guideline) -> Iterator[str]:
    meaning = "For people and models alike."
    yield _line("instructions", guideline.instructions or None, meaning, '"Good or bad?"')
    for question, own in guideline.definitions.items():
        table = f"definitions.{_key(question)}" if question else "definitions"
        yield from (_line(f"{table}.{_key(name)}", text) for name, text in own.items())
    if not guideline.definitions:
        yield _line("definitions.bad", None, "What a class means.", '"Regrets it."')


def _classes(asked: Questionnaire | None) -> Iterator[str]:
    if asked and asked.has_columns:
        yield "# Each label answers all of these questions.\n"
        yield from (_line(f"classes.{_value(name)}", own) for name, own in asked.fields.items())
        return
    yield _line("classes", asked and asked.stated(), "The labels that a task can have.", '["bad", "good"]')
    if asked and asked.are_tags:
        yield _line("tags", True, "A task can have any number of them.")


def _aims(question: str, draft: Draft) -> Iterator[str]:
    aims, own = draft.aims[question], f".{_value(question)}" if question else ""
    if aims.costs:
        yield _line(f"costs{own}", costs_file(question, draft), "What each mistake costs. Any other costs 1.")
        yield _line(f"target_error{own}", aims.error, "The mean cost per task.", "0.1")
    else:
        meaning = "How many final labels may differ from the expert's."
        yield _line(f"target_error{own}", _rate(aims.error), meaning, '"5%"')
    if aims.tolerance:
        yield _line(f"tolerance{own}", aims.tolerance, "So many grades off, in the order of classes, is no error.")
    for key, rates, meaning in (
        ("target_recall", aims.recall, "The share of this class's tasks that must be found."),
        ("target_precision", aims.precision, "The share of this class's labels that must be right."),
    ):
        yield from (_line(f"{key}{own}.{_value(label)}", _rate(rate), meaning) for label, rate in rates)
        if not rates and not question:
            yield _line(f"{key}.bad", None, meaning, '"90%"')


def costs_file(question: str, draft: Draft) -> str:
    """A question's own name may not be fit for a file."""
    return f"costs-{[*draft.aims].index(question) + 1}.csv" if question else "costs.csv"


def _rate(rate: float | None) -> str | None:
    return None if rate is None else f"{100 * rate:.12g}%"


def _line(key: str, value: object, comment: str = "", example: str = "") -> str:
    line = f"# {key} = {example}" if value is None else f"{key} = {_value(value)}"
    return f"{line:<32}  # {comment}\n" if comment else f"{line}\n"


def _key(name: str) -> str:
    return tomlkit.key(name).as_string()


def _value(value: object) -> str:
    return tomlkit.item(value).as_string()
