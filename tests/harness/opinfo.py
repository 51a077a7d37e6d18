"""What the rows of `cases.py` are made of."""

import operator
from dataclasses import dataclass

import numpy as np
from support import ALL, FLOATS, HALVES, INTEGERS, laid_out, random

import nd4py as nd
from nd4py._prims.opdef import OP_REGISTRY, as_tuple


class X:
    """A random input of this shape, in the dtype under test."""

    def __init__(self, *shape, low=-3, high=3):
        self.shape, self.low, self.high = shape, low, high


class Call:
    """One call of an op. An input is an `X`, a list of inputs, or values for `numpy.asarray`.

    A function stands for the values that it gives for the NumPy dtype under test. `smooth=False`
    marks values at which no derivative exists, `needs_sizes` a call that a graph with unknown
    sizes refuses, and `only` limits the dtypes.
    """

    def __init__(self, *inputs, smooth=True, needs_sizes=False, only=ALL, **settings):
        self.inputs, self.attributes = inputs, settings
        self.smooth, self.needs_sizes, self.only = smooth, needs_sizes, only


class Row:
    """An op's oracle, which takes its arguments as NumPy arrays, and calls to try.

    The op must refuse the dtypes that are not in `takes`. `roundings` bounds the error, for results
    that take many steps. For a plain function, `through(function, *inputs, **settings)` makes the
    call, if it is not plain.
    """

    def __init__(self, oracle, *calls, takes=ALL, roundings=8, through=operator.call):
        self.oracle, self.calls, self.takes = oracle, calls, takes
        self.roundings, self.through = roundings, through


BITS = (nd.bool, *INTEGERS)
ORDERED = (*INTEGERS, *FLOATS)


def unary(oracle, takes=ALL, **span):
    return Row(oracle, *(Call(X(*shape, **span)) for shape in [(3, 37), (), (0, 2)]), takes=takes)


def binary(oracle, takes=ALL, **span):
    shapes = [((3, 37), (3, 37)), ((2, 1, 5), (3, 1)), ((), (4,)), ((0, 2), (1,))]
    return Row(oracle, *(Call(X(*a, **span), X(*b, **span)) for a, b in shapes), takes=takes)


def reduction(oracle, *more, takes=ALL):
    x = X(3, 4, 5)
    calls = (
        Call(x),
        Call(x, axis=0),
        Call(x, axis=-1, keepdims=True),
        Call(X()),
        Call(X(0, 2), axis=1),
    )
    return Row(oracle, *calls, *more, takes=takes)


def cast(values):
    return lambda dtype: np.array(values).astype(dtype)


TWO_AXES = Call(X(3, 4, 5), axis=(2, 0))
NOTHING = Call(X(0, 2), axis=0)


@dataclass
class Case:
    """One call of one op, with its inputs as a flat list."""

    name: str
    row: Row
    call: Call

    def __str__(self):
        return f"{self.name}-{self.row.calls.index(self.call)}"

    @property
    def opdef(self):
        return OP_REGISTRY[self.name]

    @property
    def attrs(self):
        given = self.call.attributes
        return self.opdef.normalise(
            tuple(given.get(p.name, p.default) for p in self.opdef.attributes)
        )

    @property
    def smooth(self):
        return self.call.smooth and not self.opdef.no_grad

    def group(self, inputs):
        """Arrange flat inputs as the call has them."""
        rest = iter(inputs)
        return [
            [next(rest) for _ in item] if isinstance(item, list) else next(rest)
            for item in self.call.inputs
        ]

    @property
    def dtypes(self):
        return [dtype for dtype in self.row.takes if dtype in self.call.only]

    def values(self, dtype):
        rng = np.random.default_rng(0)
        flat = [
            x for item in self.call.inputs for x in (item if isinstance(item, list) else [item])
        ]
        return [
            random(rng, x.shape, dtype, x.low, x.high)
            if isinstance(x, X)
            else np.asarray(x(dtype.dtype) if callable(x) else x)
            for x in flat
        ]

    def arrays(self, dtype, layout="c"):
        return [laid_out(x, layout) for x in self.values(dtype)]

    def run(self, *inputs, out=None):
        return as_tuple(self.opdef.apply(inputs, self.attrs, out))

    def expected(self, dtype):
        """The oracle's results. It sees 16-bit floats as float32, in which they are computed."""
        own, working = dtype.dtype, np.float32 if dtype in HALVES else dtype.dtype
        values = [x.astype(working) if x.dtype == own else x for x in self.values(dtype)]
        with np.errstate(all="ignore"):
            results = as_tuple(self.row.oracle(*self.group(values), **self.call.attributes))
            return [x.astype(own) if x.dtype == working else x for x in map(np.asarray, results)]


class FunctionCase(Case):
    """One call of a plain function."""

    @property
    def smooth(self):
        return self.call.smooth

    def run(self, *inputs):
        function = operator.attrgetter(self.name)(nd)
        result = self.row.through(function, *self.group(inputs), **self.call.attributes)
        return tuple(result) if isinstance(result, tuple | list) else (result,)
