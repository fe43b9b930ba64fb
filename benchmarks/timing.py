"""Time and peak memory of a crowdcost command, as a whole process."""

import os
import subprocess
import sys
import time


def timed(*arguments: object) -> str:
    start = time.perf_counter()
    command = [sys.executable, "-m", "crowdcost", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command[2:])} failed")
    seconds = time.perf_counter() - start
    return f"{seconds:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss / 2**20:.2f} GiB"
