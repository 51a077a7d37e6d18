"""The samples that pick and reorder elements, and plain bytes."""

from __future__ import annotations

import builtins
from collections.abc import MutableSequence
from typing import Any

from nd4py._core.arrays.lib import NDArray, Operand, as_operand, asarray, write_outputs
from nd4py._core.dtypes import DataType
from nd4py._core.errors import ShapeError
from nd4py._ops.partition import unique_with_index
from nd4py._ops.scatter import take_along_axis
from nd4py._ops.sorting import argsort
from nd4py._prims.asserts import depend
from nd4py._prims.gather_scatter import take
from nd4py._prims.opdef import Array, ArrayLike, Ints
from nd4py._prims.shape import check_axis
from nd4py._prims.symbolic_shapes import is_traced
from nd4py._prims.validation import get_known_size
from nd4py.random import _samplers
from nd4py.random._arguments import (
    check_count,
    check_parameter,
    detach,
    finish,
    get_tolerance,
    make_sample_shape,
    make_traced_shape,
    require,
)
from nd4py.random._stream import KeyStream

_INDEX = DataType.INT64


def _check_population(name: str, what: str, x: ArrayLike, axis: int) -> tuple[Array | None, int]:
    """Return the array to pick from, or None for a range, and its length."""
    array = as_operand(x, f"{name}: {what}")
    if array.ndim:
        return array, get_known_size(name, array, check_axis(name, axis, array.ndim))
    length = check_count(name, f"{what}, if it has no axes,", x)
    if length >= 2**63:
        raise ValueError(f"{name}: {what} must be below 2**63, got {length}")
    return None, length


def _check_weights(p: ArrayLike, length: int) -> Array:
    weights = detach(check_parameter("choice", "p", p))
    if weights.shape != (length,):
        raise ShapeError(f"choice: p must have shape ({length},), got {weights.shape}")
    total = weights.sum(dtype=DataType.DOUBLE)
    return depend(
        weights,
        require("choice", "p must sum to 1", total, abs(total - 1) <= get_tolerance(weights)),
    )


def _sample_distinct(key: Array, length: int, wanted: int) -> Array:
    """Return different places in random order, in time that does not grow with `length`."""
    if 8 * wanted > length or is_traced(key):
        return _samplers.random_permutation(key, make_sample_shape("choice", length))[:wanted]
    tries = wanted + wanted // 8 + 8
    while True:  # a longer draw begins with the shorter one, so trying again adds no bias
        drawn = _samplers.random_integers(
            key, make_sample_shape("choice", tries), 0, length - 1, _INDEX
        )
        found = unique_with_index(drawn)[0]
        if found.size >= wanted:
            return found[:wanted]
        tries *= 2


def _pick(array: Array | None, places: Array, axis: int) -> NDArray:
    result = places if array is None else take(array, places, axis)
    return finish(result, result.dtype)


class Selection(KeyStream):
    """The methods of `Generator` that pick and reorder."""

    def choice(
        self,
        a: ArrayLike,
        size: Ints | None = None,
        replace: bool = True,
        p: ArrayLike | None = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> NDArray:
        """Return slices of `a` along `axis`, or numbers below an integer `a`, with probabilities `p`.

        They come in the order drawn, whatever `shuffle` says.

        >>> nd.random.default_rng(0).choice([5, 6, 7], 2, p=[0, 1, 0]).tolist()
        [6, 6]
        """
        array, length = _check_population("choice", "a", a, axis)
        like = make_sample_shape("choice", size)
        needed = min(like.size, 1) if replace else like.size
        if length < needed:
            raise ValueError(f"choice: a must have at least {needed} to choose from, got {length}")
        key = self._next_traced_key("choice", [array, p])
        if p is not None:
            places = _samplers.random_choice(key, like, _check_weights(p, length), bool(replace))
        elif replace:
            places = _samplers.random_integers(key, like, 0, length - 1, _INDEX)
        else:
            places = asarray(
                _sample_distinct(key, length, like.size).reshape(like.shape), copy=True
            )
        return _pick(array, places, axis)

    def permutation(self, x: ArrayLike, axis: int = 0) -> NDArray:
        """Return `x` in random order along `axis`; an integer stands for `arange(x)`.

        >>> sorted(nd.random.default_rng(0).permutation(4).tolist())
        [0, 1, 2, 3]
        """
        array, length = _check_population("permutation", "x", x, axis)
        places = self._sample_order("permutation", length)
        return _pick(array, places, axis)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        """Put an array, ours or NumPy's, or a list in random order along `axis`, in place.

        >>> x = nd.arange(4)
        >>> nd.random.default_rng(0).shuffle(x)
        >>> x.tolist() == nd.random.default_rng(0).permutation(4).tolist()
        True
        """
        if isinstance(x, MutableSequence):
            check_axis("shuffle", axis, 1)
            items = list(x)
            for place, source in enumerate(self._sample_order("shuffle", len(x)).tolist()):
                x[place] = items[source]
        elif isinstance(x, Operand):
            x[...] = take(  # type: ignore[index]
                x, self._sample_order("shuffle", x.shape[check_axis("shuffle", axis, x.ndim)]), axis
            )
        elif hasattr(x, "__array_interface__") and hasattr(
            x, "take"
        ):  # perhaps of strings or objects
            places = self._sample_order("shuffle", x.shape[check_axis("shuffle", axis, x.ndim)])
            x[...] = x.take(places, axis)
        else:
            raise TypeError(
                f"shuffle: x must be an array or a list, got {type(x).__name__}; see permutation"
            )

    def permuted(self, x: ArrayLike, *, axis: int | None = None, out: Any = None) -> NDArray:
        """Return `x` with each line along `axis` in a random order of its own; None mixes all elements.

        >>> nd.random.default_rng(0).permuted([[1, 1], [2, 2]], axis=1).tolist()
        [[1, 1], [2, 2]]
        """
        name, array = "permuted", as_operand(x, "permuted: x")
        axis = None if axis is None else check_axis(name, axis, array.ndim)
        if out is not None and getattr(out, "shape", array.shape) != array.shape:
            raise ShapeError(f"{name}: out must have shape {array.shape}, got {out.shape}")
        like = make_traced_shape(name, None, array)
        places = _samplers.random_permutation(self._next_traced_key(name, [array]), like)
        if axis is None:
            mixed = take(array.reshape(-1), places, 0)
        else:  # the lines of one permutation have independent orders, and no ties
            mixed = take_along_axis(array, argsort(places, axis), axis)
        return finish(mixed, mixed.dtype) if out is None else write_outputs(name, mixed, out)

    def bytes(self, length: int) -> builtins.bytes:
        """Return `length` random bytes.

        >>> len(nd.random.default_rng(0).bytes(5))
        5
        """
        length = check_count("bytes", "length", length)
        like = make_sample_shape("bytes", (length + 7) // 8)
        words = _samplers.random_bits(self._next_eager_key("bytes"), like)
        return words.tobytes()[:length]

    def _sample_order(self, name: str, length: int) -> Array:
        return _samplers.random_permutation(
            self._next_traced_key(name, ()), make_sample_shape(name, length)
        )
