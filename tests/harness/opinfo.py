"""`OpInfo`, which describes how to test an op, and its parts. The table is in `cases/`."""

import operator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from support import ALL, FLOATS, HALVES, INTEGERS, assert_close, copy_to_layout, random

import nd4py as nd
from nd4py._prims.opdef import OP_REGISTRY, as_tuple


class RandomInput:
    """A random input of this shape, in the dtype under test."""

    def __init__(self, *shape, low=-3, high=3):
        self.shape, self.low, self.high = shape, low, high


class Call:
    """One call of an op. An input is a `RandomInput`, a list of inputs, or values for `numpy.asarray`.

    A function stands for the values that it gives for the NumPy dtype under test. `smooth=False`
    marks values at which no derivative exists, `needs_sizes` a call that a graph with unknown
    sizes refuses, and `only` limits the dtypes.
    """

    def __init__(self, *inputs, smooth=True, needs_sizes=False, only=ALL, **attributes):
        self.inputs, self.attributes = inputs, attributes
        self.smooth, self.needs_sizes, self.only = smooth, needs_sizes, only


class OpInfo:
    """An op's oracle, which takes its arguments as NumPy arrays, and calls to try.

    The op must refuse the dtypes that are not in `takes`. `roundings` bounds the error, for results
    that take many steps. For a plain function, `through(function, *inputs, **attributes)` makes the
    call, if it is not plain.
    """

    def __init__(self, oracle, *calls, takes=ALL, roundings=8, through=operator.call):
        self.oracle, self.calls, self.takes = oracle, calls, takes
        self.roundings, self.through = roundings, through


BITS = (nd.bool, *INTEGERS)
ORDERED = (*INTEGERS, *FLOATS)


def unary(oracle, takes=ALL, **span):
    return OpInfo(
        oracle, *(Call(RandomInput(*shape, **span)) for shape in [(3, 37), (), (0, 2)]), takes=takes
    )


def binary(oracle, takes=ALL, **span):
    shapes = [((3, 37), (3, 37)), ((2, 1, 5), (3, 1)), ((), (4,)), ((0, 2), (1,))]
    return OpInfo(
        oracle,
        *(Call(RandomInput(*a, **span), RandomInput(*b, **span)) for a, b in shapes),
        takes=takes,
    )


def reduction(oracle, *more, takes=ALL):
    x = RandomInput(3, 4, 5)
    calls = (
        Call(x),
        Call(x, axis=0),
        Call(x, axis=-1, keepdims=True),
        Call(RandomInput()),
        Call(RandomInput(0, 2), axis=1),
    )
    return OpInfo(oracle, *calls, *more, takes=takes)


def cast(values):
    return lambda dtype: np.array(values).astype(dtype)


TWO_AXES = Call(RandomInput(3, 4, 5), axis=(2, 0))
NOTHING = Call(RandomInput(0, 2), axis=0)


@dataclass
class Case:
    """One call of one op, with its inputs as a flat list."""

    name: str
    info: OpInfo
    call: Call
    cancels: bool

    def __str__(self):
        return f"{self.name}-{self.info.calls.index(self.call)}"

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

    @cached_property
    def group(self):
        """The function that arranges flat inputs as the call has them."""
        counts = [len(item) if isinstance(item, list) else None for item in self.call.inputs]

        def group(inputs):
            rest = iter(inputs)
            return [next(rest) if n is None else [next(rest) for _ in range(n)] for n in counts]

        return group

    @property
    def dtypes(self):
        return [dtype for dtype in self.info.takes if dtype in self.call.only]

    def values(self, dtype):
        rng = np.random.default_rng(0)
        flat = [
            x for item in self.call.inputs for x in (item if isinstance(item, list) else [item])
        ]
        return [
            random(rng, x.shape, dtype, x.low, x.high)
            if isinstance(x, RandomInput)
            else np.asarray(x(dtype.dtype) if callable(x) else x)
            for x in flat
        ]

    def assert_close(self, got, want):
        assert_close(got, want, self.info.roundings, cancels=self.cancels)

    def arrays(self, dtype, layout="c"):
        return [copy_to_layout(x, layout) for x in self.values(dtype)]

    @cached_property
    def run(self):
        """The call as a function of flat inputs.

        It is no method, since `jit` guards all that a function can reach: here, the whole registry.
        """
        apply, attrs = self.opdef.apply, self.attrs
        return lambda *inputs, out=None: as_tuple(apply(inputs, attrs, out))

    def run_oracle(self, dtype):
        """The oracle's results. It sees 16-bit floats as float32, in which they are computed."""
        own, working = dtype.dtype, np.float32 if dtype in HALVES else dtype.dtype
        values = [x.astype(working) if x.dtype == own else x for x in self.values(dtype)]
        with np.errstate(all="ignore"):
            results = as_tuple(self.info.oracle(*self.group(values), **self.call.attributes))
            return [x.astype(own) if x.dtype == working else x for x in map(np.asarray, results)]


class FunctionCase(Case):
    """One call of a plain function."""

    @property
    def smooth(self):
        return self.call.smooth

    @cached_property
    def run(self):
        function, through = operator.attrgetter(self.name)(nd), self.info.through
        group, attributes = self.group, self.call.attributes

        def run(*inputs):
            result = through(function, *group(inputs), **attributes)
            return tuple(result) if isinstance(result, tuple | list) else (result,)

        return run
