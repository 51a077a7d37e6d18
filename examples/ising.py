"""Find the phase transition of the two-dimensional Ising model, by Metropolis sweeps in a script."""

from __future__ import annotations

import math
from typing import Any

import nd4py as nd


@nd.script
def simulate(size: int, temperature: float, sweeps: int, generator: Any) -> Any:
    """Return the mean magnetisation of a periodic lattice, over the second half of the sweeps."""
    spins = nd.ones((size, size), nd.int8)
    history = []
    for _ in range(sweeps):
        for i in range(size):
            for j in range(size):
                around = (
                    spins[i - 1, j]
                    + spins[i, j - 1]
                    + spins[(i + 1) % size, j]
                    + spins[i, (j + 1) % size]
                )
                cost = 2 * spins[i, j] * around
                if cost <= 0 or generator.random() < math.exp(-cost / temperature):
                    spins[i, j] = -spins[i, j]
        history.append(abs(spins.mean()))
    return nd.array(history[sweeps // 2 :]).mean()


def solve_exactly(temperature: float) -> float:
    """Return the magnetisation of an infinite lattice, as Onsager and Yang found it."""
    return math.pow(max(1 - math.sinh(2 / temperature) ** -4, 0), 1 / 8)


def main() -> None:
    generator = nd.random.default_rng(0)
    for temperature in (1.5, 2.0, 2.2, 2.6, 3.5):
        found = simulate(64, temperature, 600, generator)
        print(
            f"T = {temperature}: magnetisation {found:.3f}, exactly {solve_exactly(temperature):.3f}"
        )


if __name__ == "__main__":
    main()
