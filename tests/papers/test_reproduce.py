import hashlib
import json
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import polars as pl
import pytest
from matplotlib import rcParams
from matplotlib.image import imread

from crowdcost import InputError
from crowdcost.api.reproduce import reproduce
from crowdcost.formats.features.matrices import read_libsvm
from crowdcost.papers import data, splitting, trees


class Handler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def host(tmp_path, monkeypatch):
    """Every test downloads from this folder through a loopback server, into a cache of its own."""
    root = tmp_path / "host"
    root.mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=root)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setattr(data, "HOST", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.chdir(tmp_path)
        yield root
        server.shutdown()


def simulated_files():
    """Stand-ins for the five downloads, in their layouts."""
    random = np.random.default_rng(0)
    features = random.integers(1, 3, (2600, 4))
    libsvm = "".join(f"{row[0]} {' '.join(f'{i}:{x}' for i, x in enumerate(row, 1))}\n" for row in features)
    truth, task, worker = random.integers(0, 2, 100), np.repeat(np.arange(100), 5), np.tile(np.arange(5), 100)
    label = truth[task] ^ (random.random(500) > np.array([0.95, 0.9, 0.55, 0.55, 0.5])[worker])
    export = {
        "!amt_annotation_ids": np.arange(500),
        "!amt_worker_ids": [f"A{code}" for code in worker],
        "orig_id": task,
        "response": label + 1,
        "gold": truth[task] + 1,
    }
    return {
        "features/mushrooms.txt": libsvm,
        "features/splice.txt": libsvm,
        "crowds/dog/labels.csv": pl.DataFrame({"item": task, "worker": worker, "label": label}).write_csv(),
        "crowds/dog/truth.csv": pl.DataFrame({"item": np.arange(100), "truth": truth}).write_csv(),
        "crowds/temp/temp.standardized.tsv": pl.DataFrame(export).write_csv(separator="\t"),
    }


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


@pytest.fixture
def served(host, monkeypatch):
    for name, text in simulated_files().items():
        address = data.DOWNLOADS[name][0]
        put(host / address, text.encode())
        monkeypatch.setitem(data.DOWNLOADS, name, (address, hashlib.sha256(text.encode()).hexdigest()))
    return host


def test_every_figure_from_a_download(command, served, tmp_path):
    settings = dict(rcParams.items())
    done = command("reproduce", "--repeats", 2, "--json")
    assert done.status == 0, done.err
    figures = json.loads(done.out)["figures"]
    assert len(figures) == 7
    for figure in figures:
        assert imread(figure["picture"]).std() > 0.05
    tables = {figure["figure"]: pl.read_csv(figure["table"]) for figure in figures}
    assert len(list((tmp_path / "crowdcost-figures").iterdir())) == 14
    assert tables["wang-3"].filter(target_error=0.05)["overlap"].to_list()[:3] == [269, 67, 29]
    assert tables["wang-4"].filter(accuracy=0.9)["test_accuracy"].min() > 0.95
    assert tables["fang-3"].equals(tables["fang-4"])  # The same crowd, in two layouts.
    assert tables["fang-3"].filter(method="majority")["error"].n_unique() == 1
    learned = tables["fang-3"].filter(method="one-coin")["error"]
    assert 0 < learned[-1] < learned[0]
    bounds = tables["fang-2"].filter(calibration_tasks=10**6).head(3).sort("error_bound")
    assert bounds["rule"].to_list() == ["weighted", "one-coin", "majority"]
    assert dict(rcParams.items()) == settings


def test_a_download_is_cached_and_its_folder_serves_as_data(command, served, tmp_path):
    assert command("reproduce", "fang-4", "--repeats", 1, "-o", "first").status == 0
    for file in served.rglob("*.tsv"):
        file.unlink()
    assert command("reproduce", "fang-4", "--repeats", 1, "-o", "second").status == 0
    assert command("reproduce", "fang-4", "--repeats", 1, "-o", "third", "--data", "cache").status == 0
    assert len({(tmp_path / name / "fang-4.csv").read_text() for name in ("first", "second", "third")}) == 1


def test_a_wrong_checksum_keeps_nothing(served, tmp_path):
    put(served / data.DOWNLOADS["crowds/dog/labels.csv"][0], b"item,worker,label\n1,1,1\n")
    with pytest.raises(OSError, match="checksum"):
        reproduce(["fang-3"])
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    assert not (tmp_path / "crowdcost-figures").exists()


def test_a_failed_download_offers_the_other_way():
    with pytest.raises(OSError, match=r"404.*--data"):
        reproduce(["fang-3"])


def test_the_checksums_fit_the_public_files(shared, host):
    for name, shape in (("mushrooms", (8124, 112)), ("splice", (3175, 60))):
        file = f"features/{name}.txt"
        put(host / data.DOWNLOADS[file][0], (shared / "data" / file).read_bytes())
        assert data.load_examples(name, None)[0].shape == shape


def test_the_public_crowds_are_the_papers(shared):
    busiest = [np.bincount(data.load_crowd(name, shared / "data").worker).max() for name in ("dog", "temp")]
    assert busiest == [345, 462]


@pytest.mark.parametrize(("module", "figure"), [("sklearn", "wang-4"), ("pooch", "fang-3")])
def test_a_missing_extra_is_named(command, monkeypatch, module, figure):
    monkeypatch.setitem(sys.modules, module, None)
    done = command("reproduce", figure)
    assert done.status == 2
    assert "crowdcost[train]" in done.err
    assert command("reproduce", "wang-2").status == 0


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["wang-9"], "must be one of wang-1"),
        (["--data", "nowhere"], "no folder nowhere"),
        (["--data", "host"], "has no features/mushrooms.txt"),
        (["wang-4", "--data", "small"], "is not the mushrooms data"),
        (["wang-2", "--repeats", 0], "repeats"),
        (["wang-2", "-o", "small/features/mushrooms.txt"], "Cannot make the folder"),
    ],
)
def test_bad_input(command, tmp_path, flags, message):
    put(tmp_path / "small/features/mushrooms.txt", b"1 1:1\n2 2:1\n")
    done = command("reproduce", *flags)
    assert done.status == 2
    assert message in done.err


def test_splitting_keeps_each_label_with_one_real_worker():
    random = np.random.default_rng(0)
    worker = random.permutation(np.repeat([0, 1, 2], [23, 20, 7])).astype(np.int32)
    split = splitting.split_workers(worker, 10, random)
    assert np.bincount(split).tolist() == [10, 10, 3, 10, 10, 7]
    assert (np.array([0, 0, 0, 1, 1, 2])[split] == worker).all()


def test_each_purchase_spends_the_budget_outside_the_test_rows():
    test, purchases = trees.one_split(np.zeros(3000, bool), 0, 0)
    assert len(test) == 900
    for bought in purchases:
        assert len(set(bought.rows) - set(test)) * bought.overlap == 1800
    noise = {(bought.accuracy, bought.overlap): bought.labels.mean() for bought in purchases}
    assert (noise[0.7, 1], noise[0.7, 5]) == pytest.approx((0.3, 0.163), abs=0.04)


def test_libsvm_reading(tmp_path):
    put(tmp_path / "rows.txt", b"+1 1:0.5 3:2\r\n\r\n-1 2:1\r\n")
    features, labels = read_libsvm(tmp_path / "rows.txt")
    assert (features.toarray().tolist(), labels.tolist()) == ([[0.5, 0, 2], [0, 1, 0]], [1, -1])


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "no features"), (b"a,b\n1,2\n", "not in LIBSVM"), (b"1 1:nan\n", "finite"), (b"1 1:0,5\n", "not in LIBSVM")],
)
def test_libsvm_faults(tmp_path, content, message):
    put(tmp_path / "rows.txt", content)
    with pytest.raises(InputError, match=message):
        read_libsvm(tmp_path / "rows.txt")
