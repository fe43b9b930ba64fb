"""`job.toml`: its faults, and what may change once a job has begun."""

from inspect import signature

import polars as pl
import pytest
from jobs.world import edit, entries

import crowdcost as cc
from crowdcost.cli.drafting import JobFlags
from crowdcost.jobs.keys import JobOptions


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("rounds", "budgte = 5\nrounds", "Did you mean budget"),
        ("expert = true", "expert = true\nbudget = 5", "belongs at the top"),
        ('"8%"', "8%", "need quotes"),
        ("0.02", "-0.02", r"\[sources.crowd\] price must be a number of 0 or more"),
        ('"files"', '"email"', "kind must be one of files, page, recorded"),
        ('"files"', '"recorded"', "Fill in labels. The file that it sells from"),
        ("sources.crowd", 'sources."../crowd"', "goes into file names"),
        ("max_overlap", 'read.lable = "x"\nmax_overlap', "Did you mean label"),
        ("max_overlap", 'read.encoding = "klingon"\nmax_overlap', "encoding must be one such as"),
        ("tasks.csv", "gone.csv", "Cannot read"),
        (
            'target_error = "8%"\nrounds = 5\n\n[sources.crowd]\nkind = "files"',
            "[sources.crowd]",
            "(?s)target_error.*kind",
        ),
    ],
)
def test_a_fault_is_named_and_leaves_no_trace(world, tmp_path, old, new, message):
    folder = world.folder(tmp_path / "job")
    edit(folder, old, new)
    with pytest.raises(cc.InputError, match=message):
        cc.Job.open(folder)
    assert sorted(path.name for path in folder.iterdir()) == ["job.toml", "tasks.csv"]


def test_all_faults_of_the_keys_are_named_at_once(world, tmp_path):
    folder = world.folder(tmp_path / "job")
    edit(folder, "rounds = 5", 'rounds = 2\nbudgte = 5\nread = "id"')
    edit(folder, "max_overlap", 'sheets = "pdf"\ncan_block = "yes"\nmax_ovrlap')
    with pytest.raises(cc.InputError) as caught:
        cc.Job.open(folder)
    assert str(caught.value).replace(f"{folder / 'job.toml'}: ", "").splitlines() == [
        "rounds must be a number of 4 or more.",
        "read must be a table, with keys of its own.",
        "The key 'budgte' is unknown. Did you mean budget?",
        "[sources.crowd] can_block must be true or false.",
        "[sources.crowd] sheets must be one of csv, tsv, xlsx, jsonl, parquet.",
        "[sources.crowd] The key 'max_ovrlap' is unknown. Did you mean max_overlap?",
    ]


def test_every_option_is_a_keyword_of_job_and_a_flag_of_init():
    for function in (cc.Job, JobFlags):
        assert JobOptions.model_fields.keys() <= signature(function).parameters.keys()


def test_options_go_from_init_through_job_toml_to_the_ledger(command, world, tmp_path):
    stated = {"risk": 0.025, "budget": 70.5, "rounds": 7, "learn": False, "currency": '"\x1b\n#', "seed": 3}
    stated |= {"target_margin": 0.035, "group": "system", "pair": "item"}
    assert stated.keys() == JobOptions.model_fields.keys()
    flags = [f"--{name}={value}" for name, value in stated.items()]
    tasks, folder = world.folder(tmp_path / "files") / "tasks.csv", tmp_path / "job"
    pl.read_csv(tasks).with_columns(system=pl.int_range(pl.len()) % 2, item=pl.int_range(pl.len()) // 2).write_csv(
        tasks
    )
    command("init", folder, "--tasks", tasks, "--classes=a,b", "--target-error=5%", "--expert-price=1", *flags)
    cc.Job.open(folder)
    settings = cc.Job.open(folder, as_last_run=True).status().settings
    assert {name: settings[name] for name in stated} == stated


def test_two_tasks_with_one_id_are_refused(world, tmp_path):
    """Else the text would vanish from every order sheet."""
    folder = world.folder(tmp_path / "job")
    (folder / "tasks.csv").write_text("task,text\na,one\nb,two\nb,two\n")
    assert cc.Job.open(folder).status().size == 2
    (folder / "tasks.csv").write_text("task,text\na,one\nb,two\na,three\n")
    with pytest.raises(cc.InputError, match="lines 2, 4: different rows have the id 'a'"):
        cc.Job.open(folder)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"8%"', '"9%"', "target_error cannot change now.*back to 8%"),
        ("rounds", "risk = 0.01\nrounds", "risk cannot change now"),
        ("seed = 0", "seed = 1", "seed cannot change now"),
        ('"good"]', '"good", "fine"]', "classes have changed, by 'fine'"),
        ("expert = true", "", "cannot cease to be the expert"),
        ("sources.experts", "sources.team", "'experts' is gone"),
        ('"recorded"\nlabels = "experts.csv"', '"files"', "mix rehearsed answers and money with real ones"),
    ],
)
def test_a_change_that_would_void_the_certificate_is_refused(finished, old, new, message):
    before = entries(finished)
    edit(finished, old, new)
    with pytest.raises(cc.InputError, match=message):
        cc.Job.open(finished)
    assert entries(finished) == before


def test_the_risk_is_fixed_by_a_stopped_jobs_sample(world, tmp_path):
    """Else a bound that holds half the time could be shown with 99% confidence."""
    assert world.finish(world.job(folder=tmp_path, budget=40, risk=0.5, target_error=0.01)).certificate.sampled
    with pytest.raises(cc.InputError, match="risk cannot change now"):
        world.job(folder=tmp_path, budget=40, risk=0.01, target_error=0.01)


def test_the_tasks_may_be_reordered_but_not_changed(finished):
    header, *rows = (finished / "tasks.csv").read_text().splitlines()
    (finished / "tasks.csv").write_text("\n".join([header, *reversed(rows)]))
    assert cc.Job.open(finished).run().certified
    (finished / "tasks.csv").write_text("\n".join([header, *rows[1:]]))
    with pytest.raises(cc.InputError, match="list of tasks has changed, by 't0000'"):
        cc.Job.open(finished)


def test_harmless_changes_keep_the_money_and_the_certificate(finished):
    before = cc.Job.open(finished).status()
    edit(
        finished, "rounds = 5", 'rounds = 9\nbudget = 5000\ncurrency = "EUR"\n[sources.bot]\nkind = "files"\nprice = 0'
    )
    edit(finished, "0.02", "0.5")
    after = cc.Job.open(finished).run()
    assert (after.state, after.spent, after.certificate) == ("done", before.spent, before.certificate)


def test_the_target_may_change_after_a_quote_is_refused(rehearsal):
    first = cc.Job.open(rehearsal).run(confirm=lambda status: status.quote is None)
    edit(rehearsal, '"8%"', '"1%"')
    job = cc.Job.open(rehearsal)
    assert job.status().quote is None
    assert job.quote().cost > first.quote.cost


@pytest.mark.parametrize(("line", "is_kept"), [("rounds = 9", False), ("rounds = 5\nbudget = 900", True)])
def test_a_quote_lasts_only_while_its_settings_do(rehearsal, line, is_kept):
    cc.Job.open(rehearsal).run(confirm=lambda status: status.quote is None)
    edit(rehearsal, "rounds = 5", line)
    assert (cc.Job.open(rehearsal).status().quote is not None) == is_kept


def test_anything_may_change_before_the_first_order(rehearsal):
    cc.Job.open(rehearsal).run(confirm=lambda status: False)
    edit(rehearsal, '"good"]', '"good", "fine"]')
    (rehearsal / "tasks.csv").write_text("task\nt0001\nt0002\n")
    assert cc.Job.open(rehearsal).run().size == 2
