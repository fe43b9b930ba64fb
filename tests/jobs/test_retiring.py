"""A source that will never answer again."""

import pytest
from jobs.provider import error
from jobs.world import edit, entries, finish_by_sheets, run

import crowdcost as cc


@pytest.mark.parametrize("successor", [False, True])
def test_a_job_goes_on_without_a_model_that_is_gone(provider, world, tmp_path, monkeypatch, successor):
    folder = provider.folder(tmp_path / "job")
    run(folder)
    world.answer_sheets(folder)
    provider.mishap = lambda number, task, body: error(404, "The model does not exist.", "model_not_found")
    with pytest.raises(cc.InputError, match="retired = true"):
        run(folder)
    bought, rounds = cc.Job.open(folder).status().sources["labels"][0], len(entries(folder, "order"))
    provider.mishap = lambda number, task, body: None
    edit(folder, 'api_key_env = "LLM_KEY"', 'api_key_env = "NO_SUCH_KEY"\nretired = true')
    with (folder / "job.toml").open("a") as file:
        file.write(provider.source("second") * successor)
    status = finish_by_sheets(world, folder)
    labels = dict(status.sources["source", "labels"].rows())
    assert status.certified and labels["small"] == bought
    assert not any(b"small" in rows for *_, rows in entries(folder, "order")[rounds:])
    assert (labels["experts"] < len(world.ids) * 0.75) == successor


def test_a_batch_that_is_paid_for_is_still_collected(provider, world, tmp_path):
    folder = provider.folder(tmp_path / "job", batch=True)
    run(folder)
    edit(folder, "batch = true", "batch = true\nretired = true")
    assert "Gave up" not in run(folder)[1]
    provider.finish(status="expired", calls=5)
    assert run(folder)[0].sources["labels", "open"].row(0) == (6, 0) and len(provider.batches) == 1


def test_the_expert_and_the_last_source_cannot_be_retired(provider, alone):
    folder = alone(retired=True)
    with pytest.raises(cc.InputError, match="The expert cannot be retired"):
        run(folder)
    edit(folder, "expert = true\n", "")
    with pytest.raises(cc.InputError, match="Every source is retired"):
        run(folder)
