import subprocess
import sys

import pytest

import crowdcost as cc
from crowdcost.cli import _COMMANDS, _app
from crowdcost.report.markup import to_html
from crowdcost.report.terminal import to_text
from crowdcost.report.view import Bullets, Commands, Table, View


@pytest.mark.parametrize("name", _COMMANDS)
def test_every_command_has_help_with_an_example(command, name):
    run = command(name, "--help")
    assert run.status == 0
    assert f"crowdcost {name} " in run.out.split("For example")[1]


def test_help_groups_the_commands_with_the_main_ones_first(command):
    text = command("--help").out
    assert text.split("For example:")[1].split()[:2] == ["crowdcost", "label"]
    order = ["Label it yourself", " label  ", "Run a job", " init  ", "Plan what", " plan  ", "by hand", "Theory and"]
    assert sorted(order, key=text.index) == order


def test_help_loads_no_heavy_library():
    calls = "main(['--help']); main(['plan', '--help']); main(['init', '--help'])"
    script = f"import sys; from crowdcost.cli import main; {calls}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "cyclopts" in loaded
    assert not {"numpy", "numba", "polars", "scipy", "matplotlib"} & set(loaded)


def test_version_and_completion(command):
    assert command("--version").out.strip() == cc.__version__
    assert "--target-error" in _app(None).generate_completion(shell="bash")


def test_an_unknown_command_gets_a_message(command):
    run = command("plna")
    assert (run.status, run.out) == (2, "")
    assert "plan" in run.err


def test_users_text_stays_text():
    text = '"<b>\x1b[31m\u202e'
    view = View([text], [text, Table([text], [[text]]), Bullets(text, [text]), Commands(text, [(text, text)])])
    assert to_text(view).count(r"<b>\x1b[31m\u202e") == 9
    assert to_html(view).count("&quot;&lt;b&gt;") == 10  # A cell names its column too.
