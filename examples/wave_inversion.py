"""Recover the speed of sound inside a plate from waves that were recorded at its rim: full-waveform inversion.

The solver is plain NumPy that overwrites its arrays. `nd.script` compiles it, and `nd.value_and_grad` derives
its adjoint. The drawing needs matplotlib, and goes to the file on the command line, or to wave_inversion.png.
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.optimize import minimize

import nd4py as nd

SIZE, STEPS, TIME_STEP, FREQUENCY = 48, 200, 0.5, 0.09  # the cells have a width of 1
ANGLES = np.linspace(0, 2 * np.pi, 48, endpoint=False)
RECEIVERS = np.rint(23.5 + 18 * np.stack([np.sin(ANGLES), np.cos(ANGLES)], 1)).astype(int)
SOURCES = RECEIVERS[::6]
RADII = np.hypot(*(np.indices((SIZE, SIZE)) - 23.5))
DAMPING = 1 - 0.02 * np.clip(RADII - 19, 0, 5)  # which keeps the edges from reflecting


@nd.script
def record(speed: Any) -> Any:
    """Return the pressure at each receiver after each step, for a pulse from each source."""
    traces = np.zeros((len(SOURCES), STEPS, len(RECEIVERS)))
    factor = (TIME_STEP * speed[1:-1, 1:-1]) ** 2
    for shot in range(len(SOURCES)):
        u, change = np.zeros_like(speed), np.zeros_like(speed)
        for step in range(STEPS):
            curvature = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
            change[1:-1, 1:-1] += factor * curvature
            phase = (np.pi * (FREQUENCY * TIME_STEP * step - 1)) ** 2
            change[SOURCES[shot, 0], SOURCES[shot, 1]] += (1 - 2 * phase) * np.exp(-phase)
            change *= DAMPING
            u += change
            for k in range(len(RECEIVERS)):
                traces[shot, step, k] = u[RECEIVERS[k, 0], RECEIVERS[k, 1]]
    return traces


def invert(observed: Any) -> Any:
    """Return the speeds that explain the traces best, from a uniform first guess."""
    misfit = nd.value_and_grad(
        lambda flat: ((record(flat.reshape(SIZE, SIZE)) - observed) ** 2).sum()
    )
    bounds = [(0.7, 1.3) if radius < 16 else (1, 1) for radius in RADII.flat]
    options = {"maxiter": 40}
    found = minimize(
        misfit, np.ones(SIZE**2), jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    return found.x.reshape(SIZE, SIZE)


def draw(fields: dict[str, Any], file: str) -> None:
    """Save a picture of each field, with the receivers."""
    figure = Figure(figsize=(8, 3.6), layout="constrained")
    for axes, (title, speed) in zip(figure.subplots(1, len(fields)), fields.items(), strict=True):
        image = axes.imshow(speed, "RdBu_r", vmin=0.85, vmax=1.15)
        axes.plot(*RECEIVERS.T[::-1], "k.")
        axes.set(title=title, xticks=[], yticks=[])
    figure.colorbar(image, label="speed of sound")
    figure.savefig(file)


def main(file: str = "wave_inversion.png") -> None:
    """Hide a fast and a slow spot in the plate, record noisy traces, and find the spots again."""
    rows, columns = np.ogrid[:SIZE, :SIZE]
    fast = np.exp(-((rows - 18) ** 2 + (columns - 19) ** 2) / 20)
    slow = np.exp(-((rows - 29) ** 2 + (columns - 28) ** 2) / 14)
    true = 1 + 0.15 * (fast - slow)
    traces = record(true)
    found = invert(traces + np.random.default_rng(0).normal(0, 0.01 * traces.std(), traces.shape))
    draw({"True": true, "Recovered": found}, file)
    error = np.linalg.norm(found - true) / np.linalg.norm(true - 1)
    print(f"The error is {error:.1%} of the first guess's. The drawing is in {file}.")


if __name__ == "__main__":
    main(*sys.argv[1:2])
