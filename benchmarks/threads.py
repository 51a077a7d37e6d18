"""Time small eager calls on one Python thread and on two, each with arrays of its own.

Run `python -m benchmarks.threads` with free-threaded Python, on a quiet machine. With a GIL, two threads gain nothing.
"""

from __future__ import annotations

import statistics
import sys
import threading
import time
import timeit

import nd4py as nd
from benchmarks.small_calls import CALLS, operands

SECONDS = 0.02  # of one measurement
ROUNDS = 7


def measure_rate(call: str, threads: int, count: int) -> float:
    """Return the calls a second of some threads together, each of which makes `count` calls."""
    barrier = threading.Barrier(threads)
    moments: list[float] = []

    def run() -> None:
        timer = timeit.Timer(call, "c = b.copy()", globals=operands(nd))
        barrier.wait()
        moments.append(time.perf_counter())
        timer.timeit(count)
        moments.append(time.perf_counter())

    workers = [threading.Thread(target=run) for _ in range(threads)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    return threads * count / (max(moments) - min(moments))


def main() -> None:
    """Print the best rates of each call, and the geometric mean of their ratios."""
    print("The GIL is", "on" if getattr(sys, "_is_gil_enabled", lambda: True)() else "off")
    ratios = []
    for call in CALLS.strip().replace("\n", "; ").split("; "):
        count = max(1, int(SECONDS * measure_rate(call, 1, 1000)))
        rounds = [[measure_rate(call, threads, count) for threads in (1, 2)] for _ in range(ROUNDS)]
        one, two = (max(rates) for rates in zip(*rounds, strict=True))
        ratios.append(two / one)
        print(f"{call:30} one thread {one / 1e6:6.2f}M/s   two {two / 1e6:6.2f}M/s   {two / one:4.2f}x")
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}x")


if __name__ == "__main__":
    main()
