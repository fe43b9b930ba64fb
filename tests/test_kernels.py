"""An upgrade never meets what an earlier version left in numba's cache."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import crowdcost

FILES = {
    "__init__.py": '"""A package with one kernel."""',
    "constants.py": "OFFSET = 100",
    "shapes.py": "from typing import NamedTuple\nclass Pair(NamedTuple):\n    first: int\n    second: int",
    "helpers.py": """
from crowdcost.core.kernels import helper
from toy import constants
@helper
def shifted(value):
    return 2 * value + constants.OFFSET
""",
    "sums.py": """
from crowdcost.core.kernels import kernel
from toy.helpers import shifted
from toy.shapes import Pair
@kernel
def total(pair: Pair):
    return shifted(pair.first + pair.second)
print(total(Pair(1, 2)), "cached" if total.stats.cache_hits else "compiled")
""",
}


@pytest.fixture
def run(tmp_path):
    """Replace a word in the package's files, and run it in a new process."""
    (tmp_path / "toy").mkdir()
    files = dict(FILES)
    paths = os.pathsep.join([str(tmp_path), str(Path(crowdcost.__file__).parents[1])])
    env = os.environ | {"PYTHONPATH": paths, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def run(old="", new=""):
        for name, text in files.items():
            files[name] = text.replace(old, new)
            if files[name] != text or not (tmp_path / "toy" / name).exists():
                (tmp_path / "toy" / name).write_text(files[name])
        done = subprocess.run([sys.executable, "-B", "-c", "import toy.sums"], env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run


def test_a_kernel_is_cached_until_something_that_it_rests_on_changes(run):
    assert run() == "106 compiled"
    assert run() == "106 cached"
    assert run("Pair", "Couple") == "106 compiled", "the class of an argument"
    assert run("2 * value", "3 * value") == "109 compiled", "a helper in another file"
    assert run("100", "200") == "209 compiled", "a constant that only the helper's file imports"
