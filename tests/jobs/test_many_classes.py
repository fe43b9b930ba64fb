"""Jobs with a taxonomy: from its file to the sheets, the prompts and the certificate."""

import json
import tomllib

import numpy as np
import polars as pl
import pytest
from jobs.provider import completion, error
from jobs.world import edit, run

import crowdcost as cc
from crowdcost.connectors.label_studio.form import Form, new_config
from crowdcost.specification.questionnaire import Questionnaire

# Each group is a class too, so some names begin with another.
TAXONOMY = [f"Group {code // 10}" + f" > Kind {code % 10}, and such" * bool(code % 10) for code in range(1_000)]
SOURCES = [cc.Source("crowd", price=0.05, max_overlap=3), cc.Source("experts", price=1, expert=True)]


def test_a_job_with_hundreds_of_classes_is_certified_for_less_than_experts_cost():
    rng, classes = np.random.default_rng(0), np.array(TAXONOMY[:150])
    truth = {f"t{task}": label for task, label in enumerate(rng.choice(classes, 2_000).tolist())}
    job = cc.Job(list(truth), classes=classes, sources=SOURCES, target_error=0.08, rounds=6, seed=0)
    turn = 0
    while (order := job.ask()) is not None:
        right = order["task"].replace_strict(truth).to_numpy()
        is_right = (order["source"] == "experts").to_numpy() | (rng.random(len(order)) < 0.9)
        label = pl.Series(np.where(is_right, right, rng.choice(classes, len(order))).tolist())
        worker = (3 * turn + pl.int_range(pl.len()).over("task", "source")).cast(pl.String)
        job.tell(order.with_columns(label=label, worker=worker))
        turn += 1
    result = job.result()
    assert result.certified and result.spent < len(truth) / 2
    assert (result.tasks["label"] != result.tasks["task"].replace_strict(truth)).mean() <= 0.08


def test_too_many_targets_for_the_classes_are_refused():
    recall = dict.fromkeys(TAXONOMY[:21], 0.9)
    with pytest.raises(cc.InputError, match="can have 20 targets of recall or precision, not 21"):
        cc.Job(["a", "b"], classes=TAXONOMY, sources=SOURCES, target_error=0.05, target_recall=recall)


def test_a_taxonomy_goes_from_its_file_to_a_sheet_and_back(tmp_path, command):
    import fastexcel

    definitions, folder = {name: f'Whatever is "{name}".' for name in TAXONOMY}, tmp_path / "job"
    (tmp_path / "classes.json").write_text(json.dumps(definitions))
    pl.DataFrame({"task": [f"t{task}" for task in range(900)], "text": "An item"}).write_csv(tmp_path / "tasks.csv")
    files = ("--tasks", tmp_path / "tasks.csv", "--classes", tmp_path / "classes.json")
    assert command("init", folder, *files, "--target-error", "5%", "--expert-price", 1).status == 0
    written = tomllib.loads((folder / "job.toml").read_text())
    assert (written["classes"], written["definitions"]) == (TAXONOMY, definitions)

    edit(folder, "\nexpert = true", '\nexpert = true\nsheets = "xlsx"')
    run(folder)
    (path,) = (folder / "orders").glob("*.xlsx")
    book = fastexcel.read_excel(path)
    assert book.load_sheet(1, header_row=None).to_polars().to_series().to_list() == [*sorted(TAXONOMY), "skip"]
    labels = [*TAXONOMY[-30:], *(f"{name}s" for name in TAXONOMY[1:31])]
    book.load_sheet(0).to_polars().head(60).with_columns(label=pl.Series(labels)).write_csv(
        folder / "inbox/experts/done.csv"
    )
    done = command("run", folder, "--yes")
    said = " ".join((done.out + done.err).split())
    assert f"Did you mean '{TAXONOMY[1]}'?" in said and "10 more rows have other faults" in said
    assert sorted(cc.Job.open(folder).answers()["label"]) == sorted(TAXONOMY[-30:])


def test_label_studio_offers_every_class():
    asked = Questionnaire.checked(TAXONOMY)
    assert Form.of(new_config("", ["text"], "", asked)).questions == {"label": TAXONOMY}


def test_a_server_that_refuses_the_list_is_asked_in_words(provider, alone):
    def reply(number, task, body):
        if "response_format" in body:
            return error(400, "The specified schema produces a constraint that has too many states for serving.")
        return completion(TAXONOMY[11], tokens=[("Group 1", 0.9), (" > Kind 1", 0.5), (", and such", 1)])

    folder, provider.mishap = alone(size=3), reply
    edit(folder, '["bad", "good"]', json.dumps(TAXONOMY))
    run(folder)
    answers = cc.Job.open(folder).answers()
    assert answers["label"].to_list() == [TAXONOMY[11]] * 3 and len(provider.requests) == 4
    assert answers["confidence"].to_list() == pytest.approx([0.45] * 3)
    assert all(json.dumps(name) in provider.requests[-1]["messages"][0]["content"] for name in TAXONOMY)


@pytest.mark.parametrize(
    ("classes", "with_enum"),
    [
        ({"kind": TAXONOMY[:500], "tone": ["bad", "good"]}, {"kind", "tone"}),
        ({"kind": TAXONOMY[:900], "tone": ["bad", "good"]}, {"tone"}),  # Too many characters.
        ({"kind": [f"k{code}" for code in range(999)], "tone": ["bad", "good"]}, {"tone"}),  # Too many values.
    ],
)
def test_a_schema_keeps_to_the_limits_of_openai_and_azure(provider, alone, classes, with_enum):
    answer = {name: own[-1] for name, own in classes.items()}
    provider.mishap = lambda *_: completion(json.dumps(answer))
    provider.key = None
    answer_at = provider.answer
    provider.answer = lambda method, path, content: answer_at(method, path.partition("?")[0], content)
    folder = alone(size=1, base_url=f"{provider.url}?api-version=2024-10-21")
    edit(folder, 'classes = ["bad", "good"]', "\n".join(f"classes.{n} = {json.dumps(c)}" for n, c in classes.items()))
    run(folder)
    fields = provider.requests[0]["response_format"]["json_schema"]["schema"]["properties"]
    assert {name for name in classes if "enum" in fields[name]} == with_enum
    assert cc.Job.open(folder).answers().select(*classes).to_dicts() == [answer]
