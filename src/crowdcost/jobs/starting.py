"""Make a job's folder, with a `job.toml` that explains itself."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from crowdcost.connectors.exports import answer_table
from crowdcost.connectors.label_studio.client import KEY_VARIABLE
from crowdcost.errors import InputError
from crowdcost.formats.output.writing import write_table
from crowdcost.formats.tables.table import RawTable
from crowdcost.formats.task_files.job_tasks import write_numbered
from crowdcost.jobs.job_file import JOB_FILE
from crowdcost.labels import UNKNOWN, Labels
from crowdcost.phrases import printable
from crowdcost.questionnaire import Questionnaire
from crowdcost.several import SeveralLabels
from crowdcost.targets import Aims

_MODEL = """
# A model behind any OpenAI-compatible endpoint, beside the pool or in its place. It needs crowdcost[llm].
# [sources.model]
# kind = "llm"
# model = "small-1"
# base_url = "https://llm.example.com/v1"
# api_key_env = "LLM_KEY"         # The variable that holds the key.
# prompt = "Label this: {text}"   # The tasks' columns go in braces.
# input_price = 0.15              # Per million tokens.
# output_price = 0.60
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


def start_folder(folder: Path, draft: Draft, pilot: Labels | None) -> int:
    """The folder appears whole or not at all. Returns how many of the pilot's labels a job cannot take."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists already. Choose another name for the job's folder.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".crowdcost-", dir=folder.parent) as temporary:
        (inner := Path(temporary, "job")).mkdir()
        if isinstance(draft.tasks, Path):
            shutil.copyfile(draft.tasks, inner / (tasks := f"tasks{draft.tasks.suffix}"))
        else:
            tasks = write_numbered(draft.tasks, inner)
        given = {"pilot.csv": answer_table(pilot), "gold.csv": _gold_table(pilot)} if pilot else {}
        whole = {name: table.drop_nulls({*table.columns} - {"confidence"}) for name, table in given.items()}
        at_hand = {name: table for name, table in whole.items() if len(table)}
        for name, table in at_hand.items():
            write_table(table, inner / name)
        for name, aims in draft.aims.items():
            if aims.costs:
                write_table(pl.DataFrame(aims.to_dict()["costs"]), inner / _costs_file(name, draft))
        (inner / JOB_FILE).write_text(_text(folder, draft, tasks, list(at_hand)), encoding="utf-8")
        if not folder.exists():
            inner.rename(folder)
        else:  # The user may be standing in the empty folder, so it must stay the same one. The job file goes in last.
            for path in sorted(inner.iterdir(), key=lambda path: path.name == JOB_FILE):
                path.rename(folder / path.name)
    return sum(map(len, given.values())) - sum(map(len, whole.values()))


def _gold_table(pilot: Labels) -> pl.DataFrame:
    """Only gold: a job takes the answers that it starts with for a random sample, and expert answers are none."""
    has_columns = isinstance(pilot, SeveralLabels) and not pilot._are_tags
    columns = {
        name: own._ids.classes.gather(pl.Series(own._votes.gold).replace(UNKNOWN, None))
        for name, own in (pilot.questions if has_columns else {"label": pilot}).items()
    }
    return pl.DataFrame({"task": pilot._ids.tasks, **columns}).filter(
        pl.any_horizontal(pl.exclude("task").is_not_null())
    )


def _text(folder: Path, draft: Draft, tasks: str, at_hand: list[str]) -> str:
    def kind(recorded: Path | None) -> str:
        if draft.label_studio:
            return "".join(
                [
                    _line("kind", "label-studio", "It gets a project of its own."),
                    _line("base_url", draft.label_studio),
                    _line("api_key_env", KEY_VARIABLE, "The variable that holds your personal access token."),
                    _line("question", None, "Stands above the classes.", '"Good or bad?"'),
                ]
            )
        if recorded is None:
            return _line("kind", "files", "Order sheets go to orders/, and you put the answers in inbox/.")
        path = Path(os.path.relpath(recorded.resolve(), folder.resolve())).as_posix()
        return _line("kind", "recorded", "A rehearsal: it sells the labels in this file.") + _line("labels", path)

    def held(name: str) -> str:
        return _line("at_hand", name, "Labels from before the job. They count as paid.") * (name in at_hand)

    by_files = [
        _line("can_block", True, "You can keep single workers out. If not, set it to false."),
        _line(
            "read.label", None, "Only if exports need it. Likewise read.task, read.worker and others.", '"sentiment"'
        ),
    ]
    each = "At most as many as there are people." if draft.label_studio else "Each is from another worker."
    crowd = [
        "\n# A pool of workers. Add a table like this for each other pool or judge.\n[sources.crowd]\n",
        kind(draft.recorded),
        _line("price", draft.price, "Per label, fees included.", "0.05"),
        _line("max_overlap", draft.max_overlap, f"The most labels for one task. {each}"),
        held("pilot.csv"),
        *by_files * (not draft.label_studio),
    ]
    return "".join(
        [
            "# Run this job with: crowdcost run FOLDER\n\n",
            _line("tasks", tasks, "A row per task: its id, and what workers are shown."),
            *(_line(f"read.{key}", value) for key, value in draft.read.items()),
            _line("show", draft.show, "What people see. By default, all columns that hold no answers.", '["text"]'),
            *_classes(draft.asked),
            *(line for name in draft.aims for line in _aims(name, draft)),
            _line("risk", _rate(draft.risk), "The chance that the certificate is wrong."),
            _line("budget", draft.budget, "A hard cap. You can raise it at any time.", "1000"),
            _line("rounds", draft.rounds, "Aim to order at most so often. More rounds cost a little less."),
            _line("currency", draft.currency),
            _line("seed", draft.seed, "Makes the job repeatable, and its spot checks foreseeable.", "1"),
            *crowd * draft.has_crowd,
            _MODEL,
            "\n# The reference. Without it the job runs on its forecast, and proves nothing.\n[sources.experts]\n",
            kind(draft.recorded_expert),
            _line("price", draft.expert_price, "", "0.60"),
            _line("expert", True),
            held("gold.csv"),
        ]
    )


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
        yield _line(f"costs{own}", _costs_file(question, draft), "What each mistake costs. Any other costs 1.")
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


def _costs_file(question: str, draft: Draft) -> str:
    """A question's own name may not be fit for a file."""
    return f"costs-{[*draft.aims].index(question) + 1}.csv" if question else "costs.csv"


def _rate(rate: float | None) -> str | None:
    return None if rate is None else f"{100 * rate:.12g}%"


def _line(key: str, value: object, comment: str = "", example: str = "") -> str:
    line = f"# {key} = {example}" if value is None else f"{key} = {_value(value)}"
    return f"{line:<32}  # {comment}\n" if comment else f"{line}\n"


def _value(value: object) -> str:
    # JSON spells these values as TOML does, apart from a few control characters that it leaves bare.
    text = json.dumps(value, ensure_ascii=False)
    return "".join(char if printable(char) == char else f"\\u{ord(char):04x}" for char in text)
