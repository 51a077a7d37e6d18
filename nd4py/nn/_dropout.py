"""Dropout, and whether it is on."""

from __future__ import annotations

from typing import Any

from nd4py.nn._arguments import floats, switch
from nd4py.ops._activations import working_floats
from nd4py.ops._arguments import operand
from nd4py.ops._dimensions import is_traced
from nd4py.ops._logic import where
from nd4py.ops._record import Array, ArrayLike, op
from nd4py.ops._shapes import cast, require
from nd4py.ops._types import float32
from nd4py.random._draws import random_uniform
from nd4py.random._generator import Generator
from nd4py.random._keys import draw_key, supplier_of
from nd4py.samediff import _graph
from nd4py.samediff._building import Building
from nd4py.samediff._traces import traces

__all__ = ["dropout"]


def _same_diff_around(*values: Any) -> Building | None:
    """Return the `SameDiff` that these values come from, or that an open loop or branch reads."""
    waiting: list[Any] = [*values, *traces.open]
    seen: set[int] = set()
    for item in waiting:
        if isinstance(item, Building):
            return item
        if id(item) not in seen:
            seen.add(id(item))
            if isinstance(item, _graph.SDVariable):
                waiting += item._graph, item._value
            elif isinstance(item, _graph.Graph):
                waiting += *getattr(item, "beside", ()), *getattr(item, "outer", {}).values()
    return None


class _OutsideGraphs:
    """Keys for a dropout that has found no graph. One that the draw ends up in after all refuses them."""

    assumes_training = True

    def __init__(self, supplier: Any) -> None:
        self.supplier = supplier or _graph.unseeded_key
        # This is the generator, as it is for a generator's method.
        self.__self__ = getattr(supplier, "__self__", None)

    def __call__(self) -> Any:
        return self.supplier()


def _thinned(x: Array, noise: Array, rate: Any, factor: Any) -> Array:
    return cast(where(noise < rate, 0, working_floats("drop", "x", x) * factor), x.dtype)


@op(internal=True)
def drop(x: ArrayLike, noise: ArrayLike, /, rate: float) -> Array:
    """Return 0 where `noise` is below `rate`, and elsewhere `x / (1 - rate)`."""
    return _thinned(x, noise, rate, 1 / (1 - rate) if rate < 1 else 0)


def dropped(name: str, x: Array, rate: Any, training: ArrayLike | None, rng: Any) -> Array:
    """Return `dropout`, for the function `name`."""
    need, varies = "the rate of dropout must be from 0 to 1", is_traced(rate)
    if varies:
        rate = operand(name, "the rate of dropout", rate, 0, 0)
        rate = require(rate, (rate >= 0) & (rate <= 1), rate, name, need)
    elif not hasattr(rate, "__float__") or not 0 <= rate <= 1:
        raise ValueError(f"{name}: {need}, got {rate!r}")
    active = True if training is None else switch(name, training)
    if active is False or (not varies and rate == 0):
        return x
    if training is None and (graph := _same_diff_around(x, rate)):
        active = training = graph.training
    if training is None:
        key = _graph.draw_key(name, _OutsideGraphs(supplier_of(name, rng)), [x, rate])
    else:
        key = draw_key(name, rng, x, rate, active)
    noise = random_uniform(key, x, float32)
    if varies:
        factor = cast(1 / where(rate < 1, 1 - rate, 1), working_floats(name, "x", x).dtype)
        thinned = _thinned(x, noise, cast(rate, float32), factor)
    else:
        thinned = drop(x, noise, rate)
    return thinned if active is True else where(active, thinned, x)


def dropout(
    x: ArrayLike,
    /,
    rate: ArrayLike = 0.5,
    training: ArrayLike | None = None,
    *,
    rng: Generator | None = None,
) -> Array:
    """Return `x` with each element zeroed with the chance `rate`, and the rest divided by `1 - rate`.

    Unless `training`, a bool or a traced one, is true, the result is `x`. By default it is `sd.training`
    in a `SameDiff` graph, and true elsewhere. Each run of a compiled function or a graph draws anew.

    >>> sorted(set(nd.nn.dropout(nd.ones(100), 0.5, rng=nd.random.default_rng(0)).tolist()))
    [0.0, 2.0]
    """
    return dropped("dropout", floats("dropout", "x", x), rate, training, rng)
