"""Time eager calls on tiny arrays beside NumPy's, where the cost is all overhead.

Run `python benchmarks/small_calls.py` on a quiet machine.
"""

from __future__ import annotations

import statistics
import timeit
from typing import Any

import numpy as np

import nd4py as nd

CALLS = """
a + b; a * 2.0; a < b; -a; a ** b; c += b; xp.add(a, b); xp.add(a, b, out=c); a + whole; m + row
xp.exp(a); xp.tanh(a); xp.sqrt(a); xp.maximum(a, b); xp.where(mask, a, b); a.astype(xp.float64)
a.sum(); xp.sum(m, axis=0); xp.sum(m, axis=1); m.mean(); xp.max(m); xp.argmax(m, axis=1); m @ m
m[1]; m[1, 2]; m[1:3, ::2]; m[1, 2] = 3.0; m[1] = row; m.T; m.reshape(2, 8); xp.reshape(m, (16,))
xp.transpose(m); a.copy(); xp.concat([a, b]); xp.take(a, whole); xp.meshgrid(a, b); xp.arange(8)
xp.zeros(8); xp.ones((4, 4)); xp.zeros_like(a); xp.asarray([1.0, 2.0, 3.0]); xp.asarray(a); m.shape
"""


def operands(xp: Any) -> dict[str, Any]:
    """Return the names that the calls use."""
    a, b = (xp.arange(1, 9, dtype=xp.float32) for _ in range(2))
    m = xp.ones((4, 4), dtype=xp.float32)
    return {"xp": xp, "a": a, "b": b, "m": m, "row": a[:4], "mask": a > 4, "whole": xp.arange(8)}


def nanoseconds(call: str) -> list[float]:
    """Return the best time of nd4py and of NumPy, which take turns."""
    timers = [timeit.Timer(call, "c = b.copy()", globals=operands(xp)) for xp in (nd, np)]
    rounds = [[timer.timeit(2000) / 2000 * 1e9 for timer in timers] for _ in range(15)]
    return [min(times) for times in zip(*rounds, strict=True)]


def main() -> None:
    """Print a row for each call, and the geometric mean of the ratios."""
    ratios = []
    for call in CALLS.strip().replace("\n", "; ").split("; "):
        ours, theirs = nanoseconds(call)
        ratios.append(theirs / ours)
        print(f"{call:30} nd4py {ours:6.0f} ns   NumPy {theirs:6.0f} ns   {theirs / ours:5.2f}x")
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}x")


if __name__ == "__main__":
    main()
