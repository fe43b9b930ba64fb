"""Long and wide tables, as people and spreadsheets save them."""

import gzip
import io
import os
import threading

import polars as pl
import pytest
import xlsxwriter

import crowdcost as cc
from crowdcost.formats.tables import delimited, files

CLEAN = "task,worker,label\n007,Zoë,café\n007,bob,tea\n8,Zoë,tea\n"
ROWS = [("007", "Zoë", "café"), ("007", "bob", "tea"), ("8", "Zoë", "tea")]
GRID = [["task", "worker", "label"], *ROWS]

SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces after commas": CLEAN.replace(",", ", ").replace("tea", '"tea"'),
    "all quoted": "\n".join(",".join(f'"{cell}"' for cell in row) for row in GRID),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n"),
    "title": "Pilot, March; second try\n\n" + CLEAN,
    "padded title": "Pilot;;\n;;\n" + CLEAN.replace(",", ";"),
    "Excel's separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "other names": CLEAN.replace("task,worker,label", " Item ID,ANNOTATOR ,Response"),
    "trailing commas": CLEAN.replace("\n", ",\n").replace("label,", "label"),
    "a row id": "id,task,worker,label\n" + "".join(f"{n},{','.join(row)}\n" for n, row in enumerate(ROWS)),
    "bare quotes": 'task,worker,label,size\n007,Zoë,café,5" disk\n007,bob,tea,\n8,Zoë,tea,3" disk\n',
    "bare and proper quotes": 'task,worker,label,size\n007,Zoë,café,5" disk\n007,bob,tea,"a, b"\n8,Zoë,tea,\n',
    "doubled returns": CLEAN.replace("tea", '"tea"').replace("\n", "\r\r\n"),
    "joined files": CLEAN.replace("8,", "task,worker,label\n8,"),
    "labels in lists": CLEAN.replace("tea", '"[""tea""]"'),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_file_as_saved_reads_like_a_clean_one(save, content):
    labels = cc.read(save(content))
    assert labels.table.rows() == ROWS
    assert labels.to_dict()["tasks"] == 2


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_file_too_large_to_hold_reads_the_same(save, content, monkeypatch):
    path = save(content)
    monkeypatch.setattr(files, "_HEAD_BYTES", path.stat().st_size // 4 * 4 - 4)
    assert cc.read(path).table.rows() == ROWS


MANY_ROWS = "task,worker,label\n" + '1,x,"two\nlines"\n' * 100


@pytest.mark.parametrize("is_large", [False, True])
def test_a_late_row_may_be_typed_by_hand(save, monkeypatch, is_large):
    if is_large:
        monkeypatch.setattr(files, "_HEAD_BYTES", 1_000)
        monkeypatch.setattr(delimited, "_SCANNED_BYTES", 77)
        sound = save(('"task"' + MANY_ROWS.removeprefix("task")).encode("utf-8-sig"), "sound.csv")
        assert delimited._is_standard(sound, delimited.Dialect(","))
    labels = cc.read(save(MANY_ROWS + '2,x,5" disk,\n'), exact_labels=True)
    assert labels.table.row(1) == ("2", "x", '5" disk')


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("2,x,a,b\n", "line 202: more cells"),
        ("2,x,a,b,c,d,e\n", "line 202: more cells"),
        ('2,x,"a\n', "line 202: a quote opens and never closes"),
        ('2,x,"a" b\n', "line 202: a quote is out of place"),
        ('2,x,"a" or "b"\n', "line 202: a quote is out of place"),
        ("2,,a\n", "line 202: no worker id"),
    ],
)
def test_a_late_fault_is_named_with_its_line(save, monkeypatch, is_large, row, message):
    if is_large:
        monkeypatch.setattr(files, "_HEAD_BYTES", 1_000)
    with pytest.raises(cc.InputError, match=message):
        cc.read(save(MANY_ROWS + row))


def test_a_header_that_was_guarded_against_spreadsheets_is_read_back(save):
    labels = cc.read(save("task,worker,'-tone*\n1,x,a\n"), label="-tone*")
    assert labels.table.rows() == [("1", "x", "a")]


def test_a_large_file_that_leaves_utf_8_late(save, monkeypatch):
    monkeypatch.setattr(files, "_HEAD_BYTES", 1_000)
    with pytest.raises(cc.InputError, match="--encoding"):
        cc.read(save((MANY_ROWS + "2,x,café\n").encode("cp1252")))


def test_flags_settle_what_the_content_cannot(save):
    russian = save("a:b:c\n1:x:да\n".encode("cp1251"))
    labels = cc.read(russian, task="A", worker="b", label="c", separator=":", encoding="cp1251")
    assert labels.table.rows() == [("1", "x", "да")]
    assert cc.read(save(CLEAN.partition("\n")[2]), header=False).table.rows() == ROWS
    assert "--encoding" in cc.read(save(CLEAN.encode("cp1252"))).notices[0]


def test_classes_named_like_columns(save):
    assert cc.read(save("id,rater,class\ntask,worker,label\n")).table.rows() == [("task", "worker", "label")]


def test_several_files_and_frames_join(save):
    frame = pl.DataFrame({"item": [8], "judge": ["bob"], "answer": ["TEA"]})
    labels = cc.read([save(CLEAN), frame], gold=[save("id;drink\n8;Tea\n", "gold.csv"), save("", "none.csv")])
    assert labels.table.rows() == [*ROWS, ("8", "bob", "tea")]
    assert labels._votes.gold.tolist() == [-1, 1]


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert cc.read("-").table.rows() == ROWS
    with pytest.raises(cc.InputError, match="only once"):
        cc.read("-", gold="-")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes")
def test_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[CLEAN.encode()], daemon=True).start()
    assert cc.read(pipe).table.rows() == ROWS


def test_a_name_is_no_pattern(save):
    save("task,worker,label\n1,x,other\n", "round1.csv")
    assert cc.read(save(CLEAN, "round[1].csv")).table.rows() == ROWS


def test_a_pattern_picks_several_questions(save):
    labels = cc.read(save("task,worker,q1,q2,note\n1,x,a,b,hi\n"), label="q*")
    assert labels.table.rows() == [("1:q1", "x", "a"), ("1:q2", "x", "b")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("task,worker,label\n", "no rows"),
        (
            'Title\n\ntask,worker,label\n1,x,"two\nlines"\n\n2,,a\n,x,a\n',
            r"line 8: no task id.\n.*line 7: no worker id",
        ),
        ("task,worker,label\n1,x,a\n2,x,red, dark\n", "line 3: more cells"),
        ("task,worker,label,note\n1,x,a,\n2,x,red, dark,\n3,x,b,c,d\n", "line 4: more cells"),
        ('task,worker,label\n1,x,a\n2,x,"b\n3,x,a\n', "line 3: a quote opens and never closes"),
        ("task,ann,bob\n1,a,b\n", "--wide"),
        ("task,worker,label,label\n1,x,a,b\n", "Choose with --label"),
        ("task,annotator,rater,label\n1,x,y,a\n", "Choose with --worker"),
        ('task,worker,label\n1,x,"[""a"", ""b""]"\n', "line 2.*single-choice"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
        (gzip.compress(CLEAN.encode(), mtime=0), "compressed"),
        (b"PAR1 cut short", "damaged Parquet"),
        (b"PK\x03\x04 cut short", "not a workbook"),
        (
            '{"task": 1, "worker": 1, "label": 1}\n{"task": \n{"task": 2}\n[1]\n',
            r"line 2: not valid JSON.*\n.*line 4: expected an",
        ),
        ('[{"task": 1, "worker": 1, "label": 1},\n', "cut short"),
        ('{"task": 1, "worker": 1, "label": 1}\n\n{"task": 2, "label": 1}', "line 3: no worker id"),
    ],
)
def test_a_fault_is_named(save, content, message):
    with pytest.raises(cc.InputError, match=message):
        cc.read(save(content))


def test_the_faults_of_several_files_come_together(save):
    files = [save(CLEAN + "9,,tea\n", "one.csv"), save("task,worker\n", "two.csv")]
    with pytest.raises(cc.InputError, match=r"two\.csv has no label column.*\n.*one\.csv, line 5: no worker id"):
        cc.read(files)


def test_limits(save):
    for depth in (101, 100_000):
        with pytest.raises(cc.InputError, match="deeper than the limit"):
            cc.read(save('{"task": ' + "[" * depth + "]" * depth + "}"))
    with pytest.raises(cc.InputError, match="line 102: a cell is longer than the limit"):
        cc.read(save("task,worker,label,note\n" + "1,x,a,\n" * 100 + "2,x,a," + "n" * 10_000_001))


def test_a_missing_file_and_a_folder(tmp_path):
    with pytest.raises(cc.InputError, match=r"Cannot read .*absent\.csv: No such file"):
        cc.read(tmp_path / "absent.csv")
    with pytest.raises(cc.InputError, match="is a folder"):
        cc.read(tmp_path)


def test_json_values_are_text(save):
    records = [
        {"task": 2**70, "worker": 1.0, "label": True},
        {"task": "\ud83d", "worker": 1, "label": ["x"], "gold": "x"},
    ]
    labels = cc.read(save(records, "labels.jsonl"))
    assert labels.table.rows() == [(str(2**70), "1", "true"), ("\\ud83d", "1", "x")]
    assert labels.to_dict()["gold"] == 1


def workbook(path, corner=(0, 0), **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(corner[0] + number, corner[1], row)
    return path


def test_a_sheet_with_a_title_and_mixed_cells(tmp_path):
    rows = [["Pilot"], [], GRID[0], [1, "x", 1], ["007", "x", "NA"], [123456789012345, "x", True], [2, "x", "NULL"]]
    assert cc.read(workbook(tmp_path / "a.xlsx", (2, 1), pilot=rows)).table.select("task", "label").rows() == [
        ("007", "NA"),
        ("1", "1"),
        ("123456789012345", "true"),
        ("2", "NULL"),
    ]
    with pytest.raises(cc.InputError, match="row 10: no worker id"):
        cc.read(workbook(tmp_path / "a.xlsx", (2, 1), pilot=[*rows, [3, None, "a"]]))


def test_the_sheet_is_found_or_asked_for(tmp_path):
    book = workbook(
        tmp_path / "a.xlsx", notes=[["Read me"]], pilot=GRID, truth=[["task", "label"], [8, "tea"]], spare=[]
    )
    labels = cc.read(book, gold=book)
    assert (labels.table.rows(), labels.to_dict()["gold"]) == (ROWS, 1)
    book = workbook(tmp_path / "b.xlsx", first=GRID[:2], second=GRID)
    with pytest.raises(cc.InputError, match=r"'first', 'second'.*--sheet"):
        cc.read(book)
    assert cc.read(book, sheet="Second").table.rows() == ROWS


def test_a_stray_cell_far_away_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "task")
        sheet.write("XFD1048576", "x")
    with pytest.raises(cc.InputError, match="stray cell"):
        cc.read(tmp_path / "a.xlsx")


def cells(labels):
    return " ".join(map(":".join, labels.table.cast(pl.String).rows())).replace("column ", "#")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("task,ann,bob\nt,a,b\nu,,a\n", "t:ann:a t:bob:b u:bob:a"),
        ("Ratings, March\n\ntask;ann;bob\nt;a;b\n;;\nu;;a\n", "t:ann:a t:bob:b u:bob:a"),
        ("photo,ann,bob\nt,a,b\nu,,a\n", "t:ann:a t:bob:b u:bob:a"),
        ("ann,bob\na,b\n,a\n", "1:ann:a 1:bob:b 2:bob:a"),
        ("t,a,b\nu,b,a\n", "t:#2:a t:#3:b u:#2:b u:#3:a"),
        ("a,,\na,b,\n,,b\n", "1:#1:a 2:#1:a 2:#2:b 3:#3:b"),
        ("a,a\nb,b\n", "1:#1:a 1:#2:a 2:#1:b 2:#2:b"),
        (",0,1\n0,0,\n1,1,0\n2,,1\n", "0:0:0 1:0:1 1:1:0 2:1:1"),
        ("task,text,ann,bob,majority\nt,Hello,a,a,a\n", "t:ann:a t:bob:a"),
    ],
)
def test_wide_layouts(save, content, expected):
    assert cells(cc.read(save(content), wide=True)) == expected


def test_wide_gold_and_a_task_without_labels(save):
    labels = cc.read(save("id,ann,bob,truth\nt,a,b,b\nu,,,\n"), wide=True)
    assert (labels.to_dict()["workers"], labels._votes.gold.tolist()) == (2, [1, -1])


def test_a_wide_tables_gold_may_be_empty(save):
    assert cc.read(save("id,ann,bob,check\nt,a,b,\n"), wide=True, gold="check").to_dict()["workers"] == 2


def test_a_wide_frame_keeps_its_types():
    labels = cc.read(pl.DataFrame({"task": [5, 6], "ann": [1, 0], "bob": [None, 1]}), wide=True)
    assert labels.table.rows() == [(5, "ann", 1), (6, "ann", 0), (6, "bob", 1)]


def test_wide_columns_of_other_things_are_named_and_can_be_picked(save):
    path = save("task,source,r1,r2\n" + "".join(f"{task},web,a,a\n" for task in range(10)))
    assert "Took 'r1', 'r2' for the workers, and not 'source'" in cc.read(path, wide=True).notices[0]
    assert cc.read(path, wide=True, label="r*")._ids.workers.to_list() == ["r1", "r2"]
    assert cc.read(path, wide=True, label="source, r2")._ids.workers.to_list() == ["r2", "source"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1,2,3\n1,1,2\n3,3,3\n1,2,2\n", "--header or --no-header"),
        ("task,ann,ann\nt,a,a\n", "more than one column named 'ann'"),
        ("task,ann\nt,a\n,b\n", "line 3: no task id"),
        (CLEAN, "not wide"),
    ],
)
def test_a_wide_fault_is_named(save, content, message):
    with pytest.raises(cc.InputError, match=message):
        cc.read(save(content), wide=True)


def test_a_panic_in_the_parquet_reader_is_not_shown(tmp_path, capfd, monkeypatch):
    def panic(*_, **__):
        os.write(2, b"a warning\n\nthread 'async-executor-0' panicked at bitmap.rs:1:1:\nassertion failed\n")
        raise pl.exceptions.PanicException("assertion failed")

    pl.DataFrame({"task": [1]}).write_parquet(tmp_path / "a.parquet")
    monkeypatch.setattr(pl, "scan_parquet", panic)
    with pytest.raises(cc.InputError, match="damaged Parquet"):
        cc.read(tmp_path / "a.parquet")
    assert capfd.readouterr().err == "a warning\n"
