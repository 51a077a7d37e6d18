"""Dropout, and whether it is on."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from nd4py._ir import graph as _graph
from nd4py._ir.graph import Trace
from nd4py._ir.rng_keys import make_unseeded_key, next_rng_key
from nd4py._ir.trace_stack import traces
from nd4py._ir.variable import SDVariable
from nd4py._ops.composite import composite
from nd4py._prims.activations import as_working_floats
from nd4py._prims.asserts import assert_that
from nd4py._prims.dtypes import float32
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array, ArrayLike
from nd4py._prims.shape import cast
from nd4py._prims.symbolic_shapes import is_traced
from nd4py._prims.validation import check_operand
from nd4py.nn._arguments import check_floats, check_training
from nd4py.random._generator import Generator
from nd4py.random._samplers import random_uniform
from nd4py.random._stream import get_key_source, next_key

if TYPE_CHECKING:
    from nd4py._samediff.samediff import SameDiff


def _find_same_diff(*values: Any) -> SameDiff | None:
    """Return the `SameDiff` that these values come from, or that an open loop or branch reads."""
    waiting: list[Any] = [*values, *traces.open]
    seen: set[int] = set()
    for item in waiting:
        if isinstance(item, Trace) and item._is_named:
            return item  # type: ignore[return-value]
        if id(item) not in seen:
            seen.add(id(item))
            if isinstance(item, SDVariable):
                waiting += item._graph, item._value
            elif isinstance(item, _graph.Trace):
                waiting += *getattr(item, "beside", ()), *getattr(item, "outer", {}).values()
    return None


class _OutsideGraphs:
    """Keys for a dropout that has found no graph. One that the sample ends up in after all refuses them."""

    assumes_training = True

    def __init__(self, key_source: Any) -> None:
        self.key_source = key_source or make_unseeded_key
        # This is the generator, as it is for a generator's method.
        self.__self__ = getattr(key_source, "__self__", None)

    def __call__(self) -> Any:
        return self.key_source()


def _drop_elements(x: Array, noise: Array, rate: Any, factor: Any) -> Array:
    return cast(where(noise < rate, 0, as_working_floats("drop", "x", x) * factor), x.dtype)


@composite(internal=True)
def drop(x: ArrayLike, noise: ArrayLike, /, rate: float) -> Array:
    """Return 0 where `noise` is below `rate`, and elsewhere `x / (1 - rate)`."""
    return _drop_elements(x, noise, rate, 1 / (1 - rate) if rate < 1 else 0)


def prepare_dropout(
    name: str, inputs: list[Array], rate: Any, training: ArrayLike | None, rng: Any
) -> tuple[Array, Any, Any] | None:
    """Return the random key, the checked rate and whether it is on, or None if nothing is ever dropped."""
    need, varies = "the rate of dropout must be from 0 to 1", is_traced(rate)
    if varies:
        rate = check_operand(name, "the rate of dropout", rate, 0, 0)
        rate = assert_that(rate, (rate >= 0) & (rate <= 1), rate, name, need)
    elif not hasattr(rate, "__float__") or not 0 <= rate <= 1:
        raise ValueError(f"{name}: {need}, got {rate!r}")
    active = True if training is None else check_training(name, training)
    if active is False or (not varies and rate == 0):
        return None
    if training is None and (graph := _find_same_diff(*inputs, rate)):
        active = training = graph.training
    if training is None:
        key = next_rng_key(name, _OutsideGraphs(get_key_source(name, rng)), [*inputs, rate])
    else:
        key = next_key(name, rng, *inputs, rate, active)
    return key, rate, active


def apply_dropout(name: str, x: Array, rate: Any, training: ArrayLike | None, rng: Any) -> Array:
    """Return `dropout`, for the function `name`."""
    if (prepared := prepare_dropout(name, [x], rate, training, rng)) is None:
        return x
    key, rate, active = prepared
    noise = random_uniform(key, x, float32)
    if is_traced(rate):
        factor = cast(1 / where(rate < 1, 1 - rate, 1), as_working_floats(name, "x", x).dtype)
        thinned = _drop_elements(x, noise, cast(rate, float32), factor)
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
    return apply_dropout("dropout", check_floats("dropout", "x", x), rate, training, rng)
