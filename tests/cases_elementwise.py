"""The rows of the element-wise functions."""

import numpy as np
from rows import BITS, ORDERED, Call, Row, X, binary, unary
from support import NUMBERS, REALS

IDS = np.array([2, 0, 2, 2, 0])

# fmt: off
ROWS = {
    "add": binary(np.add),
    "subtract": binary(np.subtract, NUMBERS),
    "multiply": binary(np.multiply),
    "divide": binary(np.divide, low=0.5),
    "floor_divide": binary(np.floor_divide, REALS),
    "remainder": Row(np.remainder, Call(X(3, 37), X(3, 37, low=0.5)), Call(X(2, 1, 5), X(3, 1, high=-1)), takes=REALS),
    "pow": binary(np.power, low=0.25),
    "maximum": binary(np.maximum, REALS),
    "minimum": binary(np.minimum, REALS),
    "negative": unary(np.negative, NUMBERS),
    "abs": unary(np.abs),
    "sign": unary(np.sign, ORDERED),
    "square": unary(np.square),
    "sqrt": unary(np.sqrt, low=0.25),
    "exp": unary(np.exp),
    "log": unary(np.log, low=0.25),
    "log1p": unary(np.log1p, REALS, low=-0.5),
    "tanh": unary(np.tanh),

    "equal": binary(np.equal),
    "not_equal": binary(np.not_equal),
    "less": binary(np.less, REALS),
    "less_equal": binary(np.less_equal, REALS),
    "greater": binary(np.greater, REALS),
    "greater_equal": binary(np.greater_equal, REALS),
    "isnan": unary(np.isnan),
    "isfinite": unary(np.isfinite),
    "where": Row(np.where, Call(IDS > 0, X(3, 5), X(3, 1)), Call(IDS, X(), X(5))),
    "logical_and": binary(np.logical_and),
    "logical_or": binary(np.logical_or),
    "logical_xor": binary(np.logical_xor),
    "logical_not": unary(np.logical_not),
    "bitwise_and": binary(np.bitwise_and, BITS, low=-100, high=100),
    "bitwise_or": binary(np.bitwise_or, BITS, low=-100, high=100),
    "bitwise_xor": binary(np.bitwise_xor, BITS, low=-100, high=100),
    "bitwise_invert": unary(np.invert, BITS),

}
# fmt: on
