"""Time calls from Cython beside NumPy's, and the example's time loop on one thread and on two.

Run `python -m benchmarks.embedding` in the checkout, on a quiet machine.
"""

from __future__ import annotations

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import nd4py as nd
from buildtools.extensions import ROOT, load_extension

CALLS = 200_000
WORK = 12_800  # particles times steps
ROUNDS = 25


def best_times(*jobs: Callable[[], Any]) -> list[float]:
    """Return each job's best time over rounds in which they take turns."""
    best = [float("inf")] * len(jobs)
    for _ in range(ROUNDS):
        for place, job in enumerate(jobs):
            start = time.perf_counter()
            job()
            best[place] = min(best[place], time.perf_counter() - start)
    return best


def time_add(calls: Any) -> None:
    """Print the cost of an addition of 8 elements into a given output."""
    theirs = np.arange(8.0), np.ones(8), np.zeros(8)
    ours = [nd.array(x) for x in theirs]
    own, other = best_times(
        lambda: calls.add_with_nd4py(*ours, CALLS), lambda: calls.add_with_numpy(*theirs, CALLS)
    )
    nd.testing.assert_allclose(ours[2], theirs[2], rtol=0)
    print(
        f"add of 8: {own / CALLS * 1e9:.0f} ns, NumPy {other / CALLS * 1e9:.0f} ns, {other / own:.1f}x"
    )


def time_loop(distances: Any, stepping: Any, points: int) -> None:
    """Print the cost of a gradient step of so many particles, and its gain from a second thread."""

    def energy(x: Any) -> Any:
        return nd.sum(1 / distances.pairwise_distances(x, x, softening=0.5)) + nd.sum(x**2)

    step = nd.jit(lambda x: x - 0.001 * nd.grad(energy)(x))
    states = nd.random.default_rng(0).normal(size=(16, points, 2))

    def on(threads: int, steps: int) -> None:
        nd.set_num_threads(threads)
        stepping.simulate(step, states, steps)

    # Each call also compiles the step, once; a call of one step shows what that costs.
    steps = WORK // points
    start, *totals = best_times(
        lambda: on(1, 1), lambda: on(1, steps + 1), lambda: on(2, steps + 1)
    )
    one, two = (total - start for total in totals)
    each = one / steps / len(states) * 1e6
    print(
        f"loop of {points} particles: {each:.1f} µs a step on one thread, {one / two:.2f}x on two"
    )


def main() -> None:
    """Build the extensions, and print the figures."""
    example = ROOT / "examples/embedding/particles"
    sources = (
        ROOT / "benchmarks/embedded_calls.pyx",
        example / "distances.pyx",
        example / "stepping.pyx",
    )
    with tempfile.TemporaryDirectory() as folder:
        calls, distances, stepping = (load_extension(source, Path(folder)) for source in sources)
    time_add(calls)
    for points in (8, 32, 64):
        time_loop(distances, stepping, points)


if __name__ == "__main__":
    main()
