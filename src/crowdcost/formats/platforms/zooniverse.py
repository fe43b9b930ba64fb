"""Zooniverse's classification export: a row per classification."""

from collections import defaultdict
from collections.abc import Iterator

from crowdcost.formats.faults import listed, shown
from crowdcost.formats.layouts.choices import LOST, choice
from crowdcost.formats.options import Options
from crowdcost.formats.platforms.export import Export, ExportTable, has_columns, is_true, question_columns
from crowdcost.formats.tables.records import text_column
from crowdcost.formats.tables.table import RawTable

# What the export has for an answer that the workflow no longer lists.
_UNKNOWN = "unknown answer label"


def recognises(table: RawTable) -> bool:
    return has_columns(table, "subject_ids", "annotations")


def read(sheet: ExportTable, options: Options) -> Export:
    workflows = sheet.get("workflow_id")
    # Every workflow numbers its questions from T0, so the name alone would mix them.
    mixed = workflows.drop_nulls().n_unique() > 1
    versions = sheet.get("workflow_version")
    by_version = "@" in (options.label or "")
    answers: list[dict[str, object]] = []
    wordings = defaultdict[str, dict[str, object]](dict)
    for steps, workflow, version in zip(sheet.json("annotations", list), workflows, versions, strict=True):
        answers.append({})
        for step, wording, answer in _answers(steps):
            question = f"{f'{workflow}:' * mixed}{step}{f'@{version}' * by_version}"
            answers[-1][question] = LOST if answer == _UNKNOWN else answer
            wordings[question][version or ""] = wording
    subjects = sheet.json("subject_data", dict) if "subject_data" in sheet else [{}] * len(sheet)
    return Export(
        platform="Zooniverse",
        sheet=sheet,
        task=sheet["subject_ids"],
        worker=sheet.get() if options.worker else sheet["user_name"],
        questions=question_columns(answers, sheet.table.name),
        time=sheet.get("created_at"),
        is_gold=is_true(sheet.get("gold_standard")),
        data=text_column(map(_metadata, subjects)),
        separate_questions=True,
        remarks={question: [_merged(question, own)] for question, own in wordings.items() if len(own) > 1},
    )


def _answers(steps: list[object]) -> Iterator[tuple[str, object, object]]:
    """Each question's name, wording and answer."""
    for step in steps:
        if isinstance(step, dict) and "task" in step:
            value = step.get("value")
            if _all_have(value, "task"):  # A combo task holds the answers of several others.
                yield from _answers(step["value"])
            elif _all_have(value, "select_label"):  # A dropdown. What a volunteer typed in has no label.
                for menu in step["value"]:
                    name = f"{step['task']}:{menu['select_label']}" if len(step["value"]) > 1 else str(step["task"])
                    yield name, menu["select_label"], choice(menu.get("label", menu.get("value")))
            else:
                yield str(step["task"]), step.get("task_label"), choice(value)


def _all_have(value: object, key: str) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(part, dict) and key in part for part in value)


def _merged(question: str, wordings: dict[str, object]) -> str:
    asked = sorted(set(map(str, wordings.values())))
    differing = f", which ask {listed(asked, 3)}" if len(asked) > 1 else ""
    return (
        f"Merged the answers to {shown(question)} from the workflow versions {listed(sorted(wordings))}{differing}. "
        f"--label {shown(f'{question}@{min(wordings)}')} reads one version."
    )


def _metadata(subjects: dict[str, object]) -> dict[str, object]:
    fields = next(iter(subjects.values()), None)
    return {key: value for key, value in fields.items() if key != "retired"} if isinstance(fields, dict) else {}
