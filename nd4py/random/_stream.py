"""A generator's state, and the keys that it gives to samples."""

from __future__ import annotations

import copy
import os
import struct
from _thread import allocate_lock
from collections.abc import Sequence
from typing import Any, Self

from nd4py._core.arrays.lib import KeyCounter, NDArray, asarray, next_level
from nd4py._core.dtypes import DataType
from nd4py._core.errors import GraphError
from nd4py._ir.rng_keys import defers_sampling, next_rng_key
from nd4py._ir.trace_stack import traces
from nd4py._prims.opdef import Array
from nd4py.random._arguments import check_count, make_sample_shape, refuse_graph
from nd4py.random._samplers import random_bits

_LAST = 2**64 - 1
_ALGORITHM = "threefry4x64-20"


def _hash_seed(name: str, seed: Any) -> list[int]:
    """Return three words that depend on every digit of the seed."""
    if seed is None:
        return list(struct.unpack("<3Q", os.urandom(24)))
    from hashlib import blake2b  # slow to import

    several = isinstance(seed, list | tuple | range) or getattr(seed, "ndim", False)
    numbers = [check_count(name, "seed", x) for x in (seed if several else [seed])]
    text = ",".join(f"{number:x}" for number in numbers)
    return list(struct.unpack("<3Q", blake2b(text.encode(), digest_size=24).digest()))


def make_state(name: str, seed: Any) -> dict[str, Any]:
    """Return the state at the start of a seed's stream."""
    return {"algorithm": _ALGORITHM, "stream": _hash_seed(name, seed), "draws": 0, "children": 0}


def check_state(name: str, state: Any) -> tuple[list[int], int, int]:
    """Return the stream of a saved state, and its numbers of draws and of children."""
    try:
        (a, b, c), draws, children = state["stream"], state["draws"], state["children"]
        valid = (
            state["algorithm"] == _ALGORITHM
            and all(type(x) is int and 0 <= x <= _LAST for x in (a, b, c, draws, children))
            and max(draws, children) < 2**63
        )
    except (TypeError, LookupError, ValueError):
        valid = False
    if not valid:
        raise ValueError(
            f"{name}: state must be one that a generator of nd.random gave, got {state!r}"
        )
    return [a, b, c], draws, children


class KeyStream:
    """Hands out keys: three words that name the stream, and the number of the sample."""

    _CALLER = "default_rng"  # for errors about the seed

    def __init__(self, seed: Any = None) -> None:
        self._lock = allocate_lock()
        self._keys, self._children = KeyCounter(_hash_seed(self._CALLER, seed), 0), 0
        # The level tells which traces seed it anew on each run.
        self._level = 0 if seed is None else next_level()

    def _make_stand_in(self) -> Self:
        """Return a generator in this state for a trace, whose plan then takes its keys from any other."""
        stand_in = copy.copy(self)
        stand_in._level = 0
        return stand_in

    def _next_traced_key(self, name: str, beside: Sequence[Any]) -> Array:
        if beside or traces.open:
            return next_rng_key(name, self._next_key, beside)
        return self._keys.next_key()

    def _next_eager_key(self, name: str) -> NDArray:
        """Return a key for a sample that has to look at its own numbers, and so cannot be traced."""
        key = self._next_traced_key(name, ())
        if not isinstance(key, NDArray):
            raise refuse_graph(name, "of this kind inside nd.jit, nd.vmap or a loop")
        return key

    def _next_key(self) -> NDArray:
        return self._keys.next_key()

    def spawn(self, n_children: int) -> list[Self]:
        """Return new generators, independent of this one and of each other. Its own stream stays.

        >>> first, second = nd.random.default_rng(0).spawn(2)
        >>> bool(first.random() == second.random())
        False
        """
        wanted = check_count("spawn", "n_children", n_children)
        with self._lock:
            name, first = self._keys.name, self._children
            self._children += wanted
        children = [type(self)(0) for _ in range(wanted)]
        for number, child in enumerate(children, first):
            # Children count down, since draws count up.
            key = asarray([*name, _LAST - number], DataType.UINT64)
            child._keys = KeyCounter(random_bits(key, make_sample_shape("spawn", 3)).tolist(), 0)
            child._level = self._level
        return children

    @property
    def state(self) -> dict[str, Any]:
        """The whole state, as plain values that JSON can hold. Assigning one restores it.

        >>> rng = nd.random.default_rng(0)
        >>> saved, x = rng.state, rng.random()
        >>> rng.state = saved
        >>> bool(rng.random() == x)
        True
        """
        if defers_sampling(self._level):
            raise GraphError(
                "Generator: state must be read or copied outside nd.jit, nd.vmap and loops, got a generator from "
                "outside the function, whose samples are made later"
            )
        with self._lock:
            return {
                "algorithm": _ALGORITHM,
                "stream": self._keys.name,
                "draws": self._keys.draws,
                "children": self._children,
            }

    @state.setter
    def state(self, state: dict[str, Any]) -> None:
        stream, draws, children = check_state("Generator", state)
        with self._lock:
            self._keys, self._children = KeyCounter(stream, draws), children
            self._level = next_level()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (0,), self.state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.state = state


def split_subkeys(key: Array, count: int) -> Array:
    """Return a key for each step of a sample, which so takes only one from its generator."""
    return random_bits(key, make_sample_shape("", (count, 4)))


def get_key_source(name: str, rng: Any) -> Any:
    """Return the function that gives a generator's keys, or None for None."""
    if not isinstance(rng, KeyStream | None):
        raise TypeError(
            f"{name}: rng must be a Generator of nd.random or None, got {type(rng).__name__}"
        )
    return None if rng is None else rng._next_key


def next_key(name: str, rng: Any, *beside: Any) -> Array:
    """Return a fresh key for a sample beside some values, from a generator or, for None, an unseeded one."""
    return next_rng_key(name, get_key_source(name, rng), beside)
