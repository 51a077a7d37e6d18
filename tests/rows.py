"""What the rows of `cases.py` are made of."""

from dataclasses import dataclass

import numpy as np
from support import ALL, HALVES, laid_out, random

from nd4py.ops._record import RECORDS, as_tuple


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
        self.inputs, self.settings = inputs, settings
        self.smooth, self.needs_sizes, self.only = smooth, needs_sizes, only


class Row:
    """An op's oracle, which takes its arguments as NumPy arrays, and calls to try.

    The op must refuse the dtypes that are not in `takes`.
    """

    def __init__(self, oracle, *calls, takes=ALL):
        self.oracle, self.calls, self.takes = oracle, calls, takes


@dataclass
class Case:
    """One call of one op, with its inputs as a flat list."""

    name: str
    row: Row
    call: Call

    def __str__(self):
        return f"{self.name}-{self.row.calls.index(self.call)}"

    @property
    def record(self):
        return RECORDS[self.name]

    @property
    def attrs(self):
        given = self.call.settings
        return self.record.normalise(
            tuple(given.get(p.name, p.default) for p in self.record.settings)
        )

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
        return as_tuple(self.record.apply(inputs, self.attrs, out))

    def expected(self, dtype):
        """The oracle's results. It sees 16-bit floats as float32, in which they are computed."""
        own, working = dtype.dtype, np.float32 if dtype in HALVES else dtype.dtype
        values = [x.astype(working) if x.dtype == own else x for x in self.values(dtype)]
        with np.errstate(all="ignore"):
            results = as_tuple(self.row.oracle(*self.record.group(values), **self.call.settings))
            return [x.astype(own) if x.dtype == working else x for x in map(np.asarray, results)]
