"""The generator."""

from __future__ import annotations

from typing import Any

from nd4py.random._counts import Counts
from nd4py.random._distributions import Distributions
from nd4py.random._gamma_family import GammaFamily
from nd4py.random._inversions import Inversions
from nd4py.random._rejection import Rejection
from nd4py.random._selection import Selection
from nd4py.random._vectors import Vectors


class Generator(Selection, Vectors, Rejection, Distributions, Counts, Inversions, GammaFamily):
    """Draws random arrays, by NumPy's method names. `seed` is as for `default_rng`.

    Parameters broadcast together, or to `size`. Floats are float64 unless `dtype` says otherwise,
    and `nd.grad` differentiates them by their location and scale. Threads may share a generator.

    >>> nd.random.Generator(0).normal([0.0, 10.0], size=(3, 2), dtype=nd.float32).shape
    (3, 2)
    """

    def __repr__(self) -> str:
        return f"<nd4py.random.Generator after {self._keys.draws} draws>"


def default_rng(seed: Any = None) -> Generator:
    """Return a generator for a seed: an integer from 0 up, or a sequence of them.

    None takes a fresh seed from the system, and a generator is returned as it is.

    >>> nd.random.default_rng(1).random().item() == nd.random.default_rng(1).random().item()
    True
    """
    return seed if isinstance(seed, Generator) else Generator(seed)
