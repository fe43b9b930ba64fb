import errno
import json
import zipfile

import polars as pl
import pytest

import crowdcost as cc
from crowdcost.cli import output
from crowdcost.formats.output.sheets import write_label_studio
from crowdcost.formats.output.writing import check_output, whole_file, write_table
from crowdcost.formats.tables.opening import read_table

TEXTS = ["=1+1", "'=1+1", "{=1}", "@SUM(A1)", "+1+1", "-1", "-dQw4", "http://example.com", "007", "a\nb", "é", "'tis"]


@pytest.mark.parametrize("ending", ["csv", "tsv", "xlsx", "parquet", "jsonl", "CSV"])
def test_text_comes_back_unchanged(tmp_path, ending):
    frame = pl.DataFrame({"task": TEXTS, "big": 2**60 + 1, "share": 0.25, "tied": True, "label": None})
    write_table(frame, tmp_path / f"out.{ending}")
    assert read_table(tmp_path / f"out.{ending}").rows() == [
        (text, str(2**60 + 1), "0.25", "true", None) for text in TEXTS
    ]
    assert [path.name for path in tmp_path.iterdir()] == [f"out.{ending}"]


def test_a_spreadsheet_runs_nothing(tmp_path):
    frame = pl.DataFrame({"=name": pl.Series(TEXTS, dtype=pl.Categorical)})
    write_table(frame, tmp_path / "out.xlsx")
    sheet = zipfile.ZipFile(tmp_path / "out.xlsx").read("xl/worksheets/sheet1.xml").decode()
    assert "<f" not in sheet
    assert "hyperlink" not in sheet
    write_table(frame, tmp_path / "out.csv")
    lines = (tmp_path / "out.csv").read_text(encoding="utf-8").splitlines()
    assert lines[:8] == ["'=name", "'=1+1", "''=1+1", "{=1}", "'@SUM(A1)", "'+1+1", "-1", "-dQw4"]


def test_too_many_rows_for_excel(tmp_path):
    with pytest.raises(cc.InputError, match="1,048,575 rows"):
        write_table(pl.select(task=pl.int_range(2**20)), tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_a_failure_leaves_the_old_file(save, tmp_path, failure):
    path = save("old")
    with pytest.raises(type(failure)), whole_file(path) as temporary:
        temporary.write_text("half")
        raise failure
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_a_file_keeps_its_permissions_and_links(save, tmp_path):
    path = save("old")
    path.chmod(0o600)
    (link := tmp_path / "link.csv").symlink_to(path)
    write_table(pl.DataFrame({"task": [1]}), link)
    assert (link.is_symlink(), path.read_text(), path.stat().st_mode & 0o777) == (True, "task\n1\n", 0o600)


def test_an_input_is_never_written_over(save, tmp_path):
    path = save("old")
    (tmp_path / "soft.csv").symlink_to(path)
    (tmp_path / "hard.csv").hardlink_to(path)
    for name in ("labels.csv", "soft.csv", "hard.csv"):
        with pytest.raises(cc.InputError, match="is an input"):
            output.save(pl.DataFrame({"task": [1]}), tmp_path / name, inputs=["a column", path])
    assert path.read_text() == "old"


@pytest.mark.parametrize(
    ("name", "message"), [("out.pdf", "End its name in"), ("no/out.csv", "no folder"), ("d.csv", "a folder")]
)
def test_a_bad_path_is_refused_up_front(tmp_path, name, message):
    (tmp_path / "d.csv").mkdir()
    with pytest.raises(cc.InputError, match=message):
        check_output(tmp_path / name, table=True)


def test_an_import_file_has_each_tasks_data_and_no_answers(save, tmp_path):
    pilot = save("task,worker,label,text,seconds,truth\n007,x,a,café,3,a\n007,y,b,café,4,a\n")
    assert write_label_studio(cc.read(pilot), pl.Series(["007", "new"]), tmp_path / "next.json") == 1
    assert json.loads((tmp_path / "next.json").read_text()) == [
        {"data": {"text": "café", "crowdcost_task": "007"}},
        {"data": {"crowdcost_task": "new"}},
    ]


def test_more_columns_than_excel_holds_are_refused(tmp_path):
    with pytest.raises(cc.InputError, match="16,384 columns"):
        write_table(pl.DataFrame({str(number): [1] for number in range(16_385)}), tmp_path / "wide.xlsx")
