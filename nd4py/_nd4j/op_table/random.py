"""ND4J's random ops. They draw from the graph's generator, so the numbers are not ND4J's."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from nd4py._core.dtypes import DataType
from nd4py._io.tensorflow.operands import read_numbers
from nd4py._nd4j.op_table.operands import choose
from nd4py._nd4j.op_table.registry import BArg, Context, DArg, IArg, IArgs, Integers, TArg, defines
from nd4py._ops.elementwise.rounding import floor
from nd4py._ops.searching import where
from nd4py._prims.dtypes import float32, float64, int64
from nd4py._prims.exponentials import exp
from nd4py._prims.opdef import Array
from nd4py._prims.reductions import get_working_dtype
from nd4py._prims.shape import cast
from nd4py._prims.symbolic_shapes import as_sizes, make_shape
from nd4py.random._samplers import (
    random_binomial,
    random_exponential,
    random_normal,
    random_truncated_normal,
    random_uniform,
)
from nd4py.random._stream import next_key


def _draw(
    sampler: Callable[..., Array],
    shape: Integers,
    context: Context,
    *parameters: Any,
    dtype: DataType = float64,
) -> Array:
    like = make_shape(as_sizes("a random op", read_numbers(shape)))
    return sampler(next_key("a random op", None, context.zero, shape), like, *parameters, dtype)


def _draw_like(x: Array) -> Array:
    return random_uniform(next_key("dropout", None, x), x, get_working_dtype(x.dtype))


@defines("randomuniform distribution_uniform")
def _uniform(
    shape: Integers,
    low_input: Array | None = None,
    high_input: Array | None = None,
    *,
    code: IArg = 5,
    seed: IArg = 0,
    low: TArg = 0.0,
    high: TArg = 1.0,
    dtype: DArg | None = None,
    context: Context,
) -> Array:
    least, most = (
        choose("the lower bound", low_input, low),
        choose("the upper bound", high_input, high),
    )
    dtype = dtype or DataType.from_int(code)
    found = least + (most - least) * _draw(random_uniform, shape, context)
    return cast(floor(found) if dtype.is_int_type else found, dtype)


@defines("random_normal distribution_gaussian")
def _normal(
    shape: Integers,
    *,
    mean: TArg = 0.0,
    stddev: TArg = 1.0,
    dtype: DArg = float32,
    context: Context,
) -> Array:
    return cast(mean + stddev * _draw(random_normal, shape, context), dtype)


@defines("distribution_lognormal")
def _log_normal(
    shape: Integers, *, mean: TArg, stddev: TArg, dtype: DArg = float32, context: Context
) -> Array:
    return cast(exp(mean + stddev * _draw(random_normal, shape, context)), dtype)


@defines("distribution_truncated")
def _truncated_normal(
    shape: Integers, *, mean: TArg, stddev: TArg, dtype: DArg = float32, context: Context
) -> Array:
    return cast(mean + stddev * _draw(random_truncated_normal, shape, context, -2.0, 2.0), dtype)


@defines("random_bernoulli distribution_bernoulli")
def _bernoulli(
    shape: Integers, *, probability: TArg, dtype: DArg = float32, context: Context
) -> Array:
    return cast(_draw(random_uniform, shape, context) < probability, dtype)


@defines("distribution_binomial")
def _binomial(
    shape: Integers, *, trials: TArg, probability: TArg, dtype: DArg = float32, context: Context
) -> Array:
    return cast(
        _draw(random_binomial, shape, context, int(trials), probability, dtype=int64), dtype
    )


@defines("random_exponential")
def _exponential(
    shape: Integers, *, sizes: IArgs = (), rate: TArg, dtype: DArg = float32, context: Context
) -> Array:
    return cast(_draw(random_exponential, shape, context) / rate, dtype)


@defines("dropout", outputs=-1)
def _dropout(x: Array, *, seed: IArg = 0, keep: TArg, is_rate: BArg | None = None) -> list[Array]:
    """The form with a b argument came after 1.0.0-M2.1. It does not rescale, and also gives its draws."""
    noise = _draw_like(x)
    if is_rate is None:
        return [where(noise < keep, x / keep, 0)]
    return [where(noise < (1 - keep if is_rate else keep), x, 0), cast(noise, x.dtype)]


@defines("dropout_unscaled")
def _dropout_unscaled(x: Array, *, keep: TArg) -> Array:
    return where(_draw_like(x) < keep, x, 0)
