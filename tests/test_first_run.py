import subprocess
import sys
from unittest.mock import Mock

import numba
import pytest

from crowdcost.cli import first_run


@pytest.mark.parametrize(("threads", "cache", "processes"), [(1, True, 0), (2, True, 1), (2, False, 0)])
def test_compiling_is_announced_once_and_leaves_no_process(monkeypatch, capsys, tmp_path, threads, cache, processes):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    start, kernel = Mock(), numba.njit(lambda number: number + 1, cache=cache)
    monkeypatch.setattr(first_run.subprocess, "Popen", start)
    monkeypatch.setattr(first_run, "thread_count", lambda: threads)
    with first_run.compiling_ahead():
        kernel(1), kernel(1.5)
    said = capsys.readouterr().err
    assert (said.count("Compiling"), "happens once" in said) == (1, cache)
    assert start.call_count == start.return_value.kill.call_count == processes

    with first_run.compiling_ahead():
        kernel(2)
    assert capsys.readouterr().err == ""


def test_the_second_process_ends_well():
    done = subprocess.run([sys.executable, "-Pm", first_run.__name__], capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (0, b"")
