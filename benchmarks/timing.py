"""Timing and reporting that every benchmark shares."""

import ctypes
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def best_time(work: Callable[[], object], repeats: int = 3) -> float:
    """Return the shortest wall time of several calls."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def call_cost(work: Callable[[], object]) -> Cost:
    """Return the best time of the calls that fit in half a second, and the first's added memory."""
    import pyarrow

    # Memory that was freed but kept would hide what the call needs.
    pyarrow.default_memory_pool().release_unused()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from here
    before = _peak_megabytes()
    first = best_time(work, 1)
    added = _peak_megabytes() - before
    more = min(10, int(0.5 / first))
    return Cost(min(first, best_time(work, more)) if more else first, added)


def _peak_megabytes() -> float:
    [kilobytes] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) / 1024


# A child's peak memory starts at its parent's, so a small go-between starts the command.
_GO_BETWEEN = """
import resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
seconds = time.perf_counter() - start
print(code, seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def process_cost(*arguments: object, repeats: int = 3, **environment: str) -> Cost:
    """Return the wall time and peak memory of the fastest of several runs of `python ARGUMENTS`."""
    command = [sys.executable, "-S", "-c", _GO_BETWEEN, sys.executable, *map(str, arguments)]
    costs = []
    for _ in range(repeats):
        run = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
        code, seconds, kilobytes = run.stdout.split()
        # Exit code 1 is a finding, unless a traceback comes with it.
        if code not in ("0", "1") or "Traceback" in run.stderr:
            raise RuntimeError(f"{arguments} failed:\n{run.stderr}")
        costs.append(Cost(float(seconds), int(kilobytes) / 1024))
    return min(costs)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is ready."""
    print("| " + " | ".join(header) + " |\n|" + "---|" * len(header), flush=True)
    for row in rows:
        cells = (_figure(cell) if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)
    print()


def _figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
