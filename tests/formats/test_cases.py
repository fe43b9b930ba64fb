"""Small invented files in ../shared/data, in the shapes that models and labelling tools write.

Each folder of `cases` and `answers` has an `expect.json`: the arguments, and the right labels or a word of the refusal.
The Label Studio files in `mismatches` are a real server's exports of invented tasks, edited in one case.
"""

import json
from pathlib import Path

import polars as pl
import pytest

import crowdcost as cc
from crowdcost.formats.task_data import task_data

DATA = Path(__file__).parents[3] / "shared/data"
pytestmark = pytest.mark.usefixtures("shared")


@pytest.mark.parametrize("case", sorted([*DATA.glob("cases/*"), *DATA.glob("answers/*")]), ids=lambda case: case.name)
def test_a_case(case, command, tmp_path, monkeypatch):
    expected = json.loads((case / "expect.json").read_text())
    monkeypatch.chdir(case)
    run = command("aggregate", *expected["args"], "-o", tmp_path / "out.csv")
    if "refuse" in expected:
        assert (run.status, expected["refuse"] in " ".join(run.err.split())) == (2, True), run.err
    else:
        assert run.status == 0, run.err
        assert dict(pl.read_csv(tmp_path / "out.csv", infer_schema=False)["task", "label"].rows()) == expected["labels"]


def read(pattern, **options):
    return cc.read(sorted((DATA / "mismatches").glob(pattern)), **options)


@pytest.mark.parametrize(
    ("pattern", "options", "counts", "classes", "notice"),
    [
        ("label-studio-data-id.*", {}, (8, 4, 2), "neg pos", "already given"),
        ("label-studio-email.*", {}, (7, 4, 3), "neg pos", "already given"),
        ("label-studio-rating.csv", {}, (6, 2, 3), "1 2", ""),
        ("label-studio-rating-min.json", {}, (6, 2, 3), "1 2", ""),
        ("mturk-radio-group.csv", {}, (12, 4, 3), "cat dog", ""),
        ("mturk-radio-group.csv", {"label": "cat"}, (12, 4, 3), "false true", ""),
        ("mturk-batch-*", {}, (14, 4, 4), "cat dog", "Joined 2 HITs"),
        ("mturk-batch-*", {"task": "HITId"}, (14, 6, 4), "cat dog", ""),
        ("prodigy-pairs.jsonl", {}, (12, 4, 3), "A B", "_task_hash"),
        ("prodigy-round-*", {}, (4, 4, 1), "accept reject", "one person"),
        ("prodigy-round-*", {"worker": "_annotator_id"}, (8, 4, 2), "accept reject", ""),
        ("zooniverse-dropdown.csv", {}, (12, 4, 3), "cat dog", ""),
        ("zooniverse-unknown.csv", {}, (6, 4, 2), "cat dog", "6 rows with no label"),
        ("zooniverse-versions.csv", {}, (12, 4, 3), "No Yes", "'Is it a cat?', 'Is it a dog?'"),
        ("zooniverse-versions.csv", {"label": "T0@2.2"}, (8, 4, 2), "No Yes", ""),
    ],
)
def test_an_export_is_read_as_its_platform_means_it(pattern, options, counts, classes, notice):
    labels = read(pattern, **options)
    assert tuple(labels.to_dict()[key] for key in ("labels", "tasks", "workers")) == counts
    assert " ".join(labels.classes) == classes
    assert notice in " ".join(labels.notices)


def test_label_studio_numbers_are_matched_to_addresses_by_the_annotations_times(save):
    tasks = json.loads((DATA / "mismatches/label-studio-email.json").read_text())
    notes = [note for task in tasks for note in task["annotations"]]
    for note in notes:
        note["completed_by"] = note["completed_by"]["id"]
    flat = DATA / "mismatches/label-studio-email.csv"
    assert cc.read([save(tasks), flat]).to_dict()["workers"] == 3
    for note in notes:
        note["updated_at"] = "2027-01-01T00:00:00Z"
    assert "one person may count as two" in " ".join(cc.read([save(tasks), flat]).notices)


def test_a_list_in_label_studios_csv_stays_a_list():
    data = task_data(read("label-studio-data-id.csv"), pl.Series(["100"]))
    assert data == [{"dialogue": [{"author": "a", "text": "hi 0"}]}]
