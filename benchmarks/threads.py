"""Time small eager calls on one Python thread and on two, each with arrays of its own.

Run `python -m benchmarks.threads` with free-threaded Python, on a quiet machine. Two processes share nothing,
so their gain is the most that the machine allows.
"""

from __future__ import annotations

import multiprocessing
import os
import statistics
import sys
import threading
import time
import timeit
from typing import Any

import nd4py as nd
from benchmarks.small_calls import CALLS, operands

SECONDS = 0.02  # of one measurement
ROUNDS = 9
FORK = multiprocessing.get_context("fork")
SETUPS = (threading.Thread, 1), (threading.Thread, 2), (FORK.Process, 2)


def measure_rate(call: str, count: int, kind: Any, workers: int) -> float:
    """Return the calls a second of some threads or processes together, each of which makes `count` calls."""
    barrier, moments = FORK.Barrier(workers), FORK.RawArray("d", 2 * workers)

    def run(place: int) -> None:
        if hasattr(os, "sched_setaffinity"):  # Linux is slow to move a new thread to an idle core
            os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[place::2])
        timer = timeit.Timer(call, "c = b.copy()", globals=operands(nd))
        timer.timeit(100)
        barrier.wait()
        moments[2 * place] = time.monotonic()
        timer.timeit(count)
        moments[2 * place + 1] = time.monotonic()

    started = [kind(target=run, args=(place,)) for place in range(workers)]
    for worker in started:
        worker.start()
    for worker in started:
        worker.join()
    return float(workers * count / (max(moments) - min(moments)))


def main() -> None:
    """Print a row for each call, and the geometric means of the gains."""
    print("The GIL is", "on" if getattr(sys, "_is_gil_enabled", lambda: True)() else "off")
    gains = []
    for call in CALLS.strip().replace("\n", "; ").split("; "):
        count = max(1, int(SECONDS * measure_rate(call, 1000, *SETUPS[0])))
        rounds = [[measure_rate(call, count, *setup) for setup in SETUPS] for _ in range(ROUNDS)]
        one, threads, processes = map(statistics.median, zip(*rounds, strict=True))
        gains.append((threads / one, processes / one))
        print(
            f"{call:30} one thread {1e9 / one:5.0f} ns   "
            f"two threads {threads / one:4.2f}x   two processes {processes / one:4.2f}x"
        )
    threads, processes = map(statistics.geometric_mean, zip(*gains, strict=True))
    print(f"geometric mean: two threads {threads:.2f}x, two processes {processes:.2f}x")


if __name__ == "__main__":
    main()
