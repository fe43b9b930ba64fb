"""The round trip through a real Label Studio. Set LABEL_STUDIO to its command, installed in its own environment."""

import json

import polars as pl
import pytest
from servers import needs

import crowdcost as cc
from crowdcost.formats.output.sheets import write_label_studio

pytestmark = needs("LABEL_STUDIO")

CONFIG = """<View><Text name="shown" value="$text"/>
<Choices name="mood" toName="shown"><Choice value="glad"/><Choice value="sad"/></Choices></View>"""
TEXTS = ["a fine day", 'rain, "again"', "café closed\nfor good", "=1+1"]


@pytest.fixture(scope="module")
def studio(real_studio):
    """A function that calls the API of the server."""
    http = real_studio.owner.http

    def call(path, body=None):
        body = json.loads(body) if isinstance(body, bytes) else body
        reply = http.request("GET" if body is None else "POST", path, json=body, follow_redirects=True)
        return reply.raise_for_status().content

    return call


def _project(studio, tasks, answers):
    """Import tasks, and answer each by its text: with a class, or `None` to skip."""
    project = json.loads(studio("api/projects/", {"title": "round", "label_config": CONFIG}))["id"]
    studio(f"api/projects/{project}/import", tasks)
    for task in json.loads(studio(f"api/tasks?project={project}"))["tasks"]:
        for answer, extra in answers.get(task["data"]["text"], []):
            result = [{"from_name": "mood", "to_name": "shown", "type": "choices", "value": {"choices": [answer]}}]
            studio(f"api/tasks/{task['id']}/annotations/", {"result": result if answer else [], **extra})
    return project


def _export(studio, project, kind, folder):
    path = folder / f"{project}-{kind}.{'csv' if kind == 'CSV' else 'json'}"
    path.write_bytes(studio(f"api/projects/{project}/export?exportType={kind}&download_all_tasks=true"))
    return path


@pytest.mark.parametrize("kind", ["JSON", "JSON_MIN", "CSV"])
def test_a_second_round_joins_the_first(studio, kind, tmp_path):
    answers = {TEXTS[0]: [("glad", {})], TEXTS[1]: [("sad", {})], TEXTS[2]: [("sad", {})]}
    first = _export(studio, _project(studio, [{"text": text} for text in TEXTS], answers), kind, tmp_path)
    before = cc.read(first)
    assert (before.to_dict()["labels"], before.to_dict()["tasks"]) == (3, 4)

    tasks = before._ids.tasks
    assert write_label_studio(before, tasks, tmp_path / "next.json") == 0
    task_of = {
        task["data"]["text"]: task["data"]["crowdcost_task"]
        for task in json.loads((tmp_path / "next.json").read_text())
    }
    assert sorted(task_of) == sorted(TEXTS)
    answers = {TEXTS[1]: [("glad", {})], TEXTS[2]: [("sad", {})], TEXTS[3]: [("sad", {})]}
    second = _export(studio, _project(studio, (tmp_path / "next.json").read_bytes(), answers), kind, tmp_path)

    # The server has one account, whose later label replaces the earlier.
    both = cc.read([first, second], worker="annotator")
    assert both._ids.tasks.equals(tasks)
    expected = dict(zip(map(task_of.get, TEXTS), ["glad", "glad", "sad", "sad"], strict=True))
    assert dict(both.table.select("task", "label").rows()) == expected


def test_skips_are_left_out_and_ground_truth_is_gold(studio, tmp_path):
    answers = {TEXTS[0]: [("glad", {}), ("sad", {"ground_truth": True})], TEXTS[1]: [(None, {"was_cancelled": True})]}
    project = _project(studio, [{"text": text} for text in TEXTS[:2]], answers)
    read = cc.read(_export(studio, project, "JSON", tmp_path)).to_dict()
    assert (read["labels"], read["tasks"], read["gold"], read["left_out"]) == (1, 2, 1, {"skipped": 1})


def test_next_writes_what_the_server_imports(studio, command, tmp_path):
    pilot = pl.DataFrame(
        {"task": ["007", "007", "8", "8"], "worker": ["x", "y"] * 2, "label": ["glad", "sad", "sad", "sad"]}
    )
    pilot.with_columns(text=pl.Series([TEXTS[0]] * 2 + [TEXTS[1]] * 2)).write_csv(tmp_path / "pilot.csv")
    assert command("next", tmp_path / "pilot.csv", "--size", 1, "-o", tmp_path / "next.json").status == 0
    project = _project(studio, (tmp_path / "next.json").read_bytes(), {TEXTS[0]: [("glad", {})]})
    final = cc.aggregate(
        cc.read([tmp_path / "pilot.csv", _export(studio, project, "JSON", tmp_path)]), method="majority"
    )
    assert final.tasks.select("task", "label", "overlap").rows() == [("007", "glad", 3), ("8", "sad", 2)]
