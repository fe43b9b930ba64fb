"""How numeric kernels are compiled and spread over threads."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Output = TypeVar("Output")


def kernel(function: Function) -> Function:
    """Compile with numba, free of the GIL. Keep a kernel and its helpers in one file: the cache watches no other."""
    try:
        return cast(Function, numba.njit(nogil=True, cache=True, error_model="numpy")(function))
    except RuntimeError:  # No folder is writable for the cache.
        return cast(Function, numba.njit(nogil=True, error_model="numpy")(function))


def thread_count() -> int:
    """The threads to use: `CROWDCOST_THREADS`, or else one per core that numba sees."""
    setting = os.environ.get("CROWDCOST_THREADS", "")
    return max(1, int(setting) if setting.isdecimal() else int(vars(numba.config)["NUMBA_DEFAULT_NUM_THREADS"]))


def in_threads(function: Callable[[Item], Output], items: Iterable[Item]) -> list[Output]:
    """Map in order. The pool lives for one call, so that a forked child inherits no dead threads."""
    jobs = list(items)
    threads = min(thread_count(), len(jobs))
    if threads <= 1:
        return [function(job) for job in jobs]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, jobs))
