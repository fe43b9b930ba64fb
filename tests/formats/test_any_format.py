"""One set of labels gives one result in every format, and a damaged file gives a result or an `InputError`."""

import csv
import io
import json
import os
import random
from contextlib import suppress

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import crowdcost as cc
from crowdcost.formats.output.writing import write_table
from crowdcost.formats.task_data import task_data


def delimited(header, rows, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([header, *rows])
    return text.getvalue()


def wide(rows):
    workers = list(dict.fromkeys(worker for _, worker, _ in rows))
    tasks = {}
    for task, worker, label in rows:
        tasks.setdefault(task, {})[worker] = label
    return delimited(["task", *workers], [[task, *map(own.get, workers)] for task, own in tasks.items()])


def label_studio(rows):
    tasks = {}
    for task, worker, label in rows:
        result = [{"from_name": "q", "type": "choices", "value": {"choices": [label]}}]
        tasks.setdefault(task, []).append({"completed_by": {"id": worker}, "result": result})
    return json.dumps([{"id": task, "data": {"text": "hi"}, "annotations": own} for task, own in tasks.items()])


def label_studio_min(rows):
    return json.dumps([{"id": t, "annotator": w, "annotation_id": 1, "lead_time": 1, "q": a} for t, w, a in rows])


def prodigy(rows):
    common = {"answer": "accept", "options": [{"id": "a"}], "_timestamp": 5}
    return "\n".join(json.dumps({"_input_hash": t, "_annotator_id": w, "accept": [a], **common}) for t, w, a in rows)


def zooniverse(rows):
    rows = [(task, worker, json.dumps([{"task": "T0", "value": label}])) for task, worker, label in rows]
    return delimited(["subject_ids", "user_name", "annotations"], rows)


WRITERS = {
    "long.txt": lambda rows: delimited(["Item", "Rater", "Answer"], rows, ";"),
    "wide.csv": wide,
    "mturk.csv": lambda rows: delimited(["HITId", "WorkerId", "Answer.q"], rows),
    "toloka.tsv": lambda rows: delimited(["ASSIGNMENT:task_id", "ASSIGNMENT:worker_id", "OUTPUT:q"], rows, "\t"),
    "crowdflower.csv": lambda rows: delimited(["_unit_id", "_worker_id", "q"], rows),
    "studio.json": label_studio,
    "studio-min.json": label_studio_min,
    "prodigy.jsonl": prodigy,
    "zooniverse.csv": zooniverse,
}
NAMES = [*WRITERS, "ours.csv", "ours.tsv", "ours.xlsx", "ours.parquet", "ours.jsonl"]


def as_frame(rows):
    return pl.DataFrame(rows, schema=["task", "worker", "label"], orient="row")


def written(folder, name, rows):
    if name in WRITERS:
        (folder / name).write_bytes(WRITERS[name](rows).encode())
    else:
        write_table(as_frame(rows), folder / name)
    return folder / name


IDS = st.sampled_from(["1", "007", "7", "1e3", "é", "a b", 'say "a"', "x,y;z", "=A1", "日本", "NA"])
CLASSES = st.sampled_from(["a", "A", "b", "1", "1.0", "task", "null", "-1", "=1+1", 'it\'s, "so"', "ü"])
LABELS = st.dictionaries(st.tuples(IDS, IDS), CLASSES, min_size=1, max_size=12)


@settings(max_examples=12)
@given(LABELS, st.randoms(use_true_random=False))
def test_every_format_and_row_order_gives_the_same_result(tmp_path_factory, given_labels, rng):
    folder = tmp_path_factory.mktemp("formats")
    rows = [(*pair, label) for pair, label in given_labels.items()]
    expected = cc.read(as_frame(rows))
    final = cc.aggregate(expected, method="majority").tasks
    for name in NAMES:
        rng.shuffle(rows)
        labels = cc.read(written(folder, name, rows), wide=name == "wide.csv")
        assert labels.table.equals(expected.table), name
        assert cc.aggregate(labels, method="majority").tasks.equals(final), name


PIECES = [
    b'"',
    b",",
    b";",
    b"\t",
    b"\n",
    b"\r",
    b"\0",
    b"\xff",
    b"\xc3",
    b"[",
    b"]",
    b"{",
    b"}",
    b":",
    b"\\",
    b"*",
    b" ",
]
PIECES += [b"null", b"1e999", b"\\ud800", b"\xef\xbb\xbf", b"[]", b"{}", b"task", b"gold", b"time", b"^a$", b'""']
VALUES = [None, True, 0, -1.5, "", " ", "x", [], {}, [[]], [1, 2], {"id": []}, [{"task": []}], "\ud800", {"\ud800": 1}]


def damaged(content, rng):
    if content.startswith(b"[") and rng.random() < 0.5:
        return json.dumps(_retyped(json.loads(content), rng)).encode()
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(content) + 1)
        end = start + rng.choice([0, 0, 1, 1, 5, 20, len(content)])
        middle = rng.choice([b"", rng.choice(PIECES), rng.choice(PIECES), content[start:end] * 2, rng.randbytes(1)])
        content = content[:start] + middle + content[end:]
    return content


def _retyped(value, rng):
    if rng.random() < 0.04:
        return rng.choice(VALUES)
    if isinstance(value, dict):
        return {key: _retyped(item, rng) for key, item in value.items() if rng.random() > 0.02}
    return [_retyped(item, rng) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("name", NAMES)
def test_a_damaged_file_gives_labels_or_an_input_error(tmp_path, name):
    """FUZZ_ROUNDS makes the run longer."""
    rng = random.Random(name)
    path = written(tmp_path, name, [(f"t{row // 3}", f"w{row % 3}", "aab"[row % 4 % 3]) for row in range(9)])
    content = path.read_bytes()
    for _ in range(int(os.environ.get("FUZZ_ROUNDS", 40))):
        path.write_bytes(damaged(content, rng))
        options = rng.choice([{}] * 6 + [{"wide": True}, {"label": "*"}, {"gold": path}, {"exact_labels": True}])
        with suppress(cc.InputError):
            labels = cc.read([path] * rng.choice([1, 1, 2]), **{"wide": name == "wide.csv"} | options)
            assert not labels.table.select("task", "worker").is_duplicated().any()
            assert labels.table.null_count().row(0) == (0, 0, 0)
            assert len(task_data(labels, labels._ids.tasks)) == labels.to_dict()["tasks"]
