"""How the time for a graph grows with its nodes, and the peak memory of a long element-wise chain."""

from __future__ import annotations

import resource
import sys
import time

import nd4py as nd


def peak_bytes() -> int:
    """Return the most memory that this process has held."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )


def chain(x: nd.NDArray) -> nd.NDArray:
    """Apply 50 element-wise ops."""
    for _ in range(10):
        x = nd.tanh(x * 0.9 + 0.1) - x / 7
    return x


def chain_memory() -> float:
    """Return the peak for a 100 MB array, as a multiple of the input and the output together."""
    before = peak_bytes()
    x = nd.ones(25_000_000, nd.float32)
    nd.jit(chain)(x)
    return (peak_bytes() - before) / (2 * x.nbytes)


def graph_seconds(nodes: int) -> tuple[float, float, float]:
    """Return the times to build a graph, to compile and run its gradient, and to run that again."""
    times = [time.perf_counter()]
    sd = nd.SameDiff()
    w, x = sd.var("w", nd.full(8, 0.5)), sd.placeholder("x", nd.float64, 8)
    h = x
    for _ in range(nodes // 4):
        h = nd.tanh(h * w + x)[::-1]
    h.sum().mark_as_loss()
    for _ in range(2):
        times.append(time.perf_counter())
        sd.calculate_gradients({"x": nd.ones(8)}, "w")
    return times[1] - times[0], times[2] - times[1], time.perf_counter() - times[2]


if __name__ == "__main__":
    print(f"50 element-wise ops on 100 MB peak at {chain_memory():.2f} times input plus output")
    for count in (1000, 10_000, 100_000):
        build, first, again = (1e6 * seconds / count for seconds in graph_seconds(count))
        print(
            f"{count:7} nodes, us per node: build {build:.1f}, first gradient {first:.0f}, again {again:.2f}"
        )
