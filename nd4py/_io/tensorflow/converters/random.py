"""Random ops. They draw from the graph's generator, which their seeds start; the numbers are not TensorFlow's."""

from __future__ import annotations

from typing import Any

from nd4py._io.importer.node import ForeignNode
from nd4py._io.tensorflow.operands import read_sizes, read_type
from nd4py._io.tensorflow.registry import converts
from nd4py._ops.elementwise.rounding import floor
from nd4py._prims.asserts import assert_that
from nd4py._prims.dtypes import finfo, float64, int64
from nd4py._prims.exponentials import log
from nd4py._prims.gather_scatter import take
from nd4py._prims.opdef import Array
from nd4py._prims.reductions import get_working_dtype
from nd4py._prims.shape import cast
from nd4py._prims.symbolic_shapes import get_sizes, make_shape
from nd4py.random._samplers import (
    random_exponential,
    random_gamma,
    random_integers,
    random_normal,
    random_permutation,
    random_poisson,
    random_truncated_normal,
    random_uniform,
)
from nd4py.random._stream import next_key


def _next_key(node: ForeignNode) -> Array:
    node._ignore("seed", "seed2")  # `model` reads them
    return next_key(node.op_type, None, node.inputs[0])


def _read_shape_token(node: ForeignNode) -> Array:
    return make_shape(read_sizes(node, 0))


@converts("RandomUniform")
def _uniform(node: ForeignNode) -> Any:
    dtype = read_type(node, "dtype")
    x = random_uniform(_next_key(node), _read_shape_token(node), get_working_dtype(dtype))
    steps = 1 / finfo(dtype).eps
    return cast(floor(x * steps) / steps, dtype) if dtype.width == 2 else x  # rounding could give 1


@converts("RandomStandardNormal", "TruncatedNormal")
def _normal(node: ForeignNode) -> Any:
    dtype = read_type(node, "dtype")
    if node.op_type == "TruncatedNormal":
        return cast(
            random_truncated_normal(
                _next_key(node), _read_shape_token(node), -2.0, 2.0, get_working_dtype(dtype)
            ),
            dtype,
        )
    return cast(
        random_normal(_next_key(node), _read_shape_token(node), get_working_dtype(dtype)), dtype
    )


@converts("RandomUniformInt")
def _integers(node: ForeignNode) -> Any:
    _, low, high = node.inputs
    low = assert_that(low, low < high, low, node.op_type, "minval must be below maxval")
    return random_integers(_next_key(node), _read_shape_token(node), low, high - 1, low.dtype)


@converts("RandomGamma", "RandomPoissonV2")
def _with_parameter(node: ForeignNode) -> Any:
    node._ignore("S", "R")
    x = node.inputs[1]
    like = make_shape([*read_sizes(node, 0), *get_sizes(x)])
    if node.op_type == "RandomGamma":
        return cast(random_gamma(_next_key(node), like, x, get_working_dtype(x.dtype)), x.dtype)
    return cast(random_poisson(_next_key(node), like, x, int64), read_type(node, "dtype", int64))


@converts("RandomShuffle")
def _shuffle(node: ForeignNode) -> Any:
    (x,), key = node.inputs, _next_key(node)
    return take(x, random_permutation(key, make_shape(get_sizes(x, [0]))), 0) if x.ndim else x


@converts("Multinomial")
def _multinomial(node: ForeignNode) -> Any:
    logits, (batch, classes) = cast(node.inputs[0], float64), get_sizes(node.inputs[0])
    waits = random_exponential(
        _next_key(node), make_shape([batch, *read_sizes(node, 1), classes]), float64
    )
    return cast((logits[:, None] - log(waits)).argmax(-1), read_type(node, "output_dtype", int64))
