"""Find the four rates of a predator and prey model from noisy counts, by gradients through `nd.scan`."""

from __future__ import annotations

from typing import Any

import nd4py as nd

TRUE_RATES = (1.1, 0.4, 0.1, 0.4)  # prey's growth, predation, predators' gain, predators' death
START, STEP, STEPS = (10.0, 5.0), 0.05, 200


def slope(counts: Any, rates: Any) -> Any:
    """Return the Lotka-Volterra equations' right side."""
    prey, predators = counts
    return nd.stack(
        [prey * (rates[0] - rates[1] * predators), predators * (rates[2] * prey - rates[3])]
    )


def simulate(rates: Any) -> Any:
    """Return the counts after each Runge-Kutta step. The loop is traced once, and runs in C."""

    def advance(counts: Any, _: None) -> tuple[Any, Any]:
        k1 = slope(counts, rates)
        k2 = slope(counts + STEP / 2 * k1, rates)
        k3 = slope(counts + STEP / 2 * k2, rates)
        k4 = slope(counts + STEP * k3, rates)
        counts = counts + STEP / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        return counts, counts

    return nd.scan(advance, nd.asarray(START), length=STEPS)[1]


def fit(observed: Any, iterations: int = 600) -> Any:
    """Return the rates that explain the counts best. Fitting their logarithms keeps them positive."""
    updater = nd.train.Adam(0.03)

    def misfit(logs: Any) -> Any:
        return nd.mean(nd.log(simulate(nd.exp(logs)) / observed) ** 2)

    @nd.jit
    def step(logs: Any, state: Any) -> Any:
        return updater.update(logs, nd.grad(misfit)(logs), state)

    logs = nd.log(nd.asarray([0.8, 0.3, 0.15, 0.6]))
    state = updater.init(logs)
    for _ in range(iterations):
        logs, state = step(logs, state)
    return nd.exp(logs)


def main() -> Any:
    """Make the counts, fit them, and print the rates."""
    noise = nd.random.default_rng(0).normal(0, 0.05, (STEPS, 2))
    rates = fit(simulate(nd.asarray(TRUE_RATES)) * nd.exp(noise))
    print(f"true rates {TRUE_RATES}, fitted {nd.round(rates, 3).tolist()}")
    return rates


if __name__ == "__main__":
    main()
