"""The steps that the distributions of single numbers share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from nd4py._core.arrays.lib import NDArray
from nd4py._core.dtypes import DataType
from nd4py._prims.arithmetic import add, multiply
from nd4py._prims.opdef import Array, Ints
from nd4py._prims.shape import cast
from nd4py.random import _samplers
from nd4py.random._arguments import make_traced_shape


def scale_and_shift(noise: Array, scale: Array, loc: Array | None = None) -> Array:
    """Return `noise * scale + loc`, in the noise's own memory unless something is traced."""
    steps: list[tuple[Any, Array | None, int]] = [(multiply, scale, 1), (add, loc, 0)]
    for step, x, neutral in steps:
        if x is not None and not (isinstance(x, NDArray) and x.size == 1 and x.item() == neutral):
            in_place = isinstance(x, NDArray) and isinstance(noise, NDArray) and noise.ndim
            noise = step(noise, cast(x, noise.dtype), out=noise if in_place else None)
    return noise


def sample_centered(key: Array, like: Array) -> Array:
    """Return uniform numbers that are symmetric about 0, and reach neither it nor -1/2 and 1/2."""
    return _samplers.random_uniform(key, like, DataType.DOUBLE) - (0.5 - 2.0**-54)


class Sampling:
    """Draws from whatever keys a subclass gives."""

    def _next_traced_key(self, name: str, beside: Sequence[Any]) -> Array:
        """Return a key from the innermost graph that is open or has one of these values."""
        raise NotImplementedError

    def _start_sample(
        self, name: str, size: Ints | None, *parameters: Array
    ) -> tuple[Array, Array]:
        """Return the key and the shape token of a sample."""
        like = make_traced_shape(name, size, *parameters)
        return self._next_traced_key(name, [like, *parameters]), like

    def _sample_exponential(self, name: str, size: Ints | None, *parameters: Array) -> Array:
        return _samplers.random_exponential(
            *self._start_sample(name, size, *parameters), DataType.DOUBLE
        )
