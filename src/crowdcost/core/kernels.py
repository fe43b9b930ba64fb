"""How numeric kernels are compiled and spread over threads."""

import hashlib
import inspect
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Output = TypeVar("Output")

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile with numba, free of the GIL, and keep the result until any source that it may rest on changes."""
    try:
        # numba watches only the kernel's own file, and unpickles the classes of its old arguments before it looks.
        # It names the cache's files after the function, so under a new name a stale file is never opened.
        function.__qualname__ += "_" + _source_digest(function.__module__)
        return cast(Function, numba.njit(nogil=True, cache=True, **_OPTIONS)(function))
    except (OSError, RuntimeError):  # The source is not at hand, or no folder is writable for the cache.
        return cast(Function, numba.njit(nogil=True, **_OPTIONS)(function))


def helper(function: Function) -> Function:
    """Let kernels of any file call this, as part of their own code. Called from Python, it stays plain Python."""
    # Counting references to its arrays would cost more than its arithmetic. So it may not make arrays.
    return register_jitable(forceinline=True, _nrt=False, **_OPTIONS)(function)


def routine(function: Function) -> Function:
    """As `helper`, for one that is too long to copy into each caller. It compiles far sooner than a kernel would."""
    return register_jitable(_nrt=False, **_OPTIONS)(function)


@cache
def _source_digest(module: str) -> str:
    """A hash of the module and of all that it imports from its own package, directly or not."""
    names, digest, package = [module], hashlib.sha256(), module.partition(".")[0]
    for name in names:
        source = inspect.getsource(sys.modules[name])
        digest.update(source.encode())
        for owner, items in re.findall(rf"^(?:from|import) ({package}\b[\w.]*)(.*\([^)]*|.*)", source, re.MULTILINE):
            imported = [owner, *(f"{owner}.{item}" for item in re.findall(r"\w+", items))]
            names += [other for other in dict.fromkeys(imported) if other in sys.modules and other not in names]
    return digest.hexdigest()[:12]


def thread_count() -> int:
    """The threads to use: `CROWDCOST_THREADS`, or else one per core that numba sees."""
    setting = os.environ.get("CROWDCOST_THREADS", "")
    return max(1, int(setting) if setting.isdecimal() else int(vars(numba.config)["NUMBA_DEFAULT_NUM_THREADS"]))


def in_threads(
    function: Callable[[Item], Output],
    items: Iterable[Item],
    *,
    safe: bool = True,
    progress: Callable[[float], None] = lambda done: None,
) -> list[Output]:
    """Map in order, in threads if that is `safe`. The pool lives for one call, so that no fork inherits dead ones."""
    jobs = list(items)

    def collect(outputs: Iterable[Output]) -> list[Output]:
        found = []
        for output in outputs:
            found.append(output)
            progress(len(found) / len(jobs))
        return found

    if len(jobs) <= 1 or not safe or (threads := min(thread_count(), len(jobs))) == 1:
        return collect(map(function, jobs))
    pool = ThreadPoolExecutor(threads)
    try:
        return collect(pool.map(function, jobs))
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def meanwhile(work: Callable[[], Output]) -> Iterator[Callable[[], Output]]:
    """Yields a way to get the result of `work`, which runs beside the block if there is a thread to spare."""
    with ThreadPoolExecutor(1) as pool:
        yield pool.submit(work).result if thread_count() > 1 else work
