"""`job.toml`: its faults, and what may change once a job has begun."""

import pytest
from jobs.world import edit, entries

import crowdcost as cc


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("rounds", "budgte = 5\nrounds", "Did you mean budget"),
        ("expert = true", "expert = true\nbudget = 5", "belongs at the top"),
        ('"8%"', "8%", "need quotes"),
        ("0.02", "-0.02", "price of the source 'crowd' must be a number of 0 or more"),
        ('"files"', '"email"', "kind must be one of files, recorded"),
        ('"files"', '"recorded"', 'needs labels = "FILE"'),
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


def test_anything_may_change_before_the_first_order(rehearsal):
    cc.Job.open(rehearsal).run(confirm=lambda status: False)
    edit(rehearsal, '"good"]', '"good", "fine"]')
    (rehearsal / "tasks.csv").write_text("task\nt0001\nt0002\n")
    assert cc.Job.open(rehearsal).run().size == 2
