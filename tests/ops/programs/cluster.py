"""A small star cluster, integrated by leapfrog, and the heat that spreads in a plate."""

import copy
import json
import math
from dataclasses import dataclass, field

import numpy as np


@dataclass
class State:
    position: np.ndarray
    velocity: np.ndarray
    time: float = 0.0
    energies: list = field(default_factory=list)


def accelerate(position):
    offsets = position[None, :, :] - position[:, None, :]
    distance = np.sqrt(np.einsum("ijk,ijk->ij", offsets, offsets) + 0.05)
    np.fill_diagonal(distance, np.inf)
    potential = -np.sum(np.triu(np.outer(mass, mass) / distance, k=1))
    return (offsets * (mass / distance**3)[..., None]).sum(1), potential


count = 12
angle = np.linspace(0, 2 * np.pi, count, endpoint=False)
radius = 1 + np.arange(count) % 3 / 2
mass = np.logspace(-1, 0, count)
mass /= np.sum(mass)
position = np.c_[radius * np.cos(angle), radius * np.sin(angle), 0.1 * np.sin(3 * angle)]
velocity = np.cross([0, 0, 0.3], position)
velocity -= np.average(velocity, axis=0, weights=mass)
state = State(position, velocity)
first = copy.deepcopy(state)

dt, steps = np.float64(0.01), 200
track = np.empty((steps // 20, *position.shape))
force, _ = accelerate(state.position)
for step in range(steps):
    state.velocity += dt / 2 * force
    state.position += dt * state.velocity
    force, potential = accelerate(state.position)
    state.velocity += dt / 2 * force
    state.time += dt
    state.energies.append(potential + 0.5 * mass @ np.linalg.norm(state.velocity, axis=1) ** 2)
    if step % 20 == 0:
        track[step // 20] = state.position
spins = [mass @ np.cross(s.position, s.velocity) for s in (first, state)]
assert np.allclose(*spins)
assert math.isclose(state.time, 2)
print(f"t = {state.time:.2f}, E = {state.energies[-1]:+.6f}, drift {np.ptp(state.energies):.1e}")
distances = np.linalg.norm(state.position, axis=-1)
half = np.quantile(distances, 0.5, weights=mass, method="inverted_cdf")
print(
    "half-mass radius", np.round(half, 4), "extremes", f"{min(distances):.3f} {max(distances):.3f}"
)
print(np.histogram2d(*track[..., :2].reshape(-1, 2).T, bins=3, range=[[-3, 3]] * 2)[0])

plate = np.full((12, 12), 20.0)
plate[0], plate[:, -1] = 100, np.linspace(100, 0, 12)
change, sweeps = np.inf, 0
while change > 1e-2:
    before = plate.copy()
    plate[1:-1, 1:-1] = 0.25 * (
        plate[2:, 1:-1] + plate[:-2, 1:-1] + plate[1:-1, 2:] + plate[1:-1, :-2]
    )
    change, sweeps = np.abs(plate - before).max(), sweeps + 1
with np.printoptions(formatter={"float": "{:6.1f}".format}):
    print(sweeps, plate[::4, ::4], sep="\n")
with open("summary.json", "w") as f:
    json.dump(
        {
            "sweeps": sweeps,
            "centre": round(plate[6, 6].item(), 6),
            "row": plate[3].round(4).tolist(),
        },
        f,
    )
np.save("track", track)
