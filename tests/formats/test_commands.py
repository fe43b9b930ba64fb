"""Reading and writing as a command does them."""

import io
import shlex
import subprocess
import sys

import pytest
from cyclopts import App

from crowdcost.cli import main
from crowdcost.cli.inputs import AS_FOUND, Reading, keep_dashes

PILOT = "task,worker,label\n1,x,a\n1,y,a\n2,x,b\n2,y,\n"


def test_a_command_first_says_what_it_read(command, save):
    run = command("aggregate", save(PILOT), "--gold", save("task,label\n1,A\n", "gold.csv"))
    assert run.err.splitlines()[:2] == [
        "Read CSV: 3 labels, 2 tasks, 2 workers, 2 classes, 1 gold; left out 1 row with no label.",
        "Read 'A' as 'a'. --exact-labels keeps such spellings apart.",
    ]


def test_escape_codes_stay_text(command, save):
    for content in (PILOT + "3,x,\x1b[31mred\n3,y,\x1b[31mRED\n", "\x1b[2J,[bold]x\n1,2\n"):
        run = command("aggregate", save(content))
        assert "\x1b" not in run.out + run.err
        assert "\\x1b[" in run.err


def test_the_gold_is_not_written_over(command, save):
    gold = save("task,label\n1,a\n", "gold.csv")
    run = command("aggregate", save(PILOT), "--gold", gold, "-o", gold)
    assert (run.status, gold.read_text()) == (2, "task,label\n1,a\n")


def test_flags_survive_being_printed():
    reading = Reading(
        gold=("my gold.csv",), expert=("a", "b"), label="adj_*", wide=True, missing=("-", "-1"), header=False
    )
    app = App(result_action="return_value")

    @app.default
    def run(*files: str, reading: Reading = AS_FOUND):
        return reading

    assert app(shlex.split(shlex.join(["pilot.csv", *reading.words()]))) == reading
    assert AS_FOUND.words() == []


def test_help_imports_nothing_heavy():
    script = "import sys, crowdcost.cli.inputs; print({'numpy', 'polars', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet", "jsonl"])
def test_a_write_that_fails_midway_leaves_the_old_file(save, tmp_path, ending):
    pytest.importorskip("resource")
    output = save(old := '{"task": "old"}', f"final.{ending}")
    script = """
import resource, sys, polars
from crowdcost.formats.output.writing import write_table
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
try:
    write_table(polars.select(task=polars.int_range(5000).hash()), sys.argv[1])
except OSError as error:
    print(error)"""
    run = subprocess.run([sys.executable, "-B", "-c", script, output], capture_output=True, text=True)
    assert (run.stdout.startswith(f"Cannot write {output}"), run.stderr) == (True, "")
    assert (output.read_text(), list(tmp_path.iterdir())) == (old, [output])


def test_a_dash_names_standard_input(capsys, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(PILOT.encode())))
    main(keep_dashes(["aggregate", "-", "--method", "majority"]))
    assert capsys.readouterr().err.startswith("Read CSV: 3 labels")


def test_a_few_classes_are_named(command, save):
    assert "The classes are 'SKIP', 'a', 'b'." in command("aggregate", save(PILOT + "3,x,SKIP\n")).err


def test_the_advice_on_golds_columns_works(command, save):
    words = ("aggregate", save("Case,worker,Decision\n1,x,a\n1,y,b\n"), "--task", "Case", "--label", "Decision")
    assert command(*words, "--gold", save("Case,Final\n1,a\n", "gold.csv")).status == 0
    unclear = command(*words, "--gold", save("Case,Final,By\n1,a,mia\n", "gold.csv"))
    assert unclear.status == 2 and "Rename its column of answers to label" in unclear.err
    assert command(*words, "--gold", save("Case,label,By\n1,a,mia\n", "gold.csv")).status == 0
