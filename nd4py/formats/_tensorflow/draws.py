"""Random ops. They draw from the graph's generator, which their seeds start; the numbers are not TensorFlow's."""

from __future__ import annotations

from typing import Any

from nd4py.formats._foreign.nodes import ForeignNode
from nd4py.formats._tensorflow.operands import sizes_in, type_of
from nd4py.formats._tensorflow.table import converts
from nd4py.ops._dimensions import sized, sizes_of
from nd4py.ops._exponentials import log
from nd4py.ops._picking import take
from nd4py.ops._record import Array
from nd4py.ops._reductions import working_dtype
from nd4py.ops._rounding import floor
from nd4py.ops._shapes import cast, require
from nd4py.ops._types import finfo, float64, int64
from nd4py.random._draws import (
    random_exponential,
    random_gamma,
    random_integers,
    random_normal,
    random_permutation,
    random_poisson,
    random_truncated_normal,
    random_uniform,
)
from nd4py.random._keys import draw_key


def _key(node: ForeignNode) -> Array:
    node._ignore("seed", "seed2")  # `model` reads them
    return draw_key(node.op_type, None, node.inputs[0])


def _like(node: ForeignNode) -> Array:
    return sized(sizes_in(node, 0))


@converts("RandomUniform")
def _uniform(node: ForeignNode) -> Any:
    dtype = type_of(node, "dtype")
    x = random_uniform(_key(node), _like(node), working_dtype(dtype))
    steps = 1 / finfo(dtype).eps
    return cast(floor(x * steps) / steps, dtype) if dtype.width == 2 else x  # rounding could give 1


@converts("RandomStandardNormal", "TruncatedNormal")
def _normal(node: ForeignNode) -> Any:
    dtype = type_of(node, "dtype")
    if node.op_type == "TruncatedNormal":
        return cast(
            random_truncated_normal(_key(node), _like(node), -2.0, 2.0, working_dtype(dtype)), dtype
        )
    return cast(random_normal(_key(node), _like(node), working_dtype(dtype)), dtype)


@converts("RandomUniformInt")
def _integers(node: ForeignNode) -> Any:
    _, low, high = node.inputs
    low = require(low, low < high, low, node.op_type, "minval must be below maxval")
    return random_integers(_key(node), _like(node), low, high - 1, low.dtype)


@converts("RandomGamma", "RandomPoissonV2")
def _with_parameter(node: ForeignNode) -> Any:
    node._ignore("S", "R")
    x = node.inputs[1]
    like = sized([*sizes_in(node, 0), *sizes_of(x)])
    if node.op_type == "RandomGamma":
        return cast(random_gamma(_key(node), like, x, working_dtype(x.dtype)), x.dtype)
    return cast(random_poisson(_key(node), like, x, int64), type_of(node, "dtype", int64))


@converts("RandomShuffle")
def _shuffle(node: ForeignNode) -> Any:
    (x,), key = node.inputs, _key(node)
    return take(x, random_permutation(key, sized(sizes_of(x, [0]))), 0) if x.ndim else x


@converts("Multinomial")
def _multinomial(node: ForeignNode) -> Any:
    logits, (batch, classes) = cast(node.inputs[0], float64), sizes_of(node.inputs[0])
    waits = random_exponential(_key(node), sized([batch, *sizes_in(node, 1), classes]), float64)
    return cast((logits[:, None] - log(waits)).argmax(-1), type_of(node, "output_dtype", int64))
