import subprocess
import sys
from unittest.mock import Mock

import numba
import pytest

from crowdcost.cli import first_run


@pytest.mark.parametrize(("threads", "processes"), [(1, 0), (2, 1)])
def test_compiling_is_announced_once_and_leaves_no_process(monkeypatch, capsys, threads, processes):
    start, kernel = Mock(), numba.njit(lambda number: number + 1)
    monkeypatch.setattr(first_run.subprocess, "Popen", start)
    monkeypatch.setattr(first_run, "thread_count", lambda: threads)
    with first_run.compiling_ahead():
        kernel(1), kernel(1.5)
    assert capsys.readouterr().err.count("Compiling") == 1
    assert start.call_count == start.return_value.kill.call_count == processes

    with first_run.compiling_ahead():
        kernel(2)
    assert capsys.readouterr().err == ""


def test_the_second_process_ends_well():
    done = subprocess.run([sys.executable, "-Pm", first_run.__name__], capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (0, b"")
