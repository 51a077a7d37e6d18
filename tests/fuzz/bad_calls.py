"""Spoils the valid calls of `cases/*.py`. Every op must then give a result, or one of our errors.

`python -m tests.fuzz.bad_calls 0 1000000` tries a million, and `python -m tests.fuzz.bad_calls 123` shows one.
"""

import functools
import inspect
import operator
import random

import fuzzing
import numpy as np
from cases import CASES
from opinfo import FunctionCase
from support import ALL, LAYOUTS, copy_to_layout

import nd4py as nd
from buildtools import namespaces  # noqa: F401 (registers every op)
from nd4py._prims.opdef import as_tuple, make_function

OURS = (nd.AxisError, nd.DataTypeError, nd.GraphError, nd.ShapeError, nd.UnsupportedOpError)
OURS += (nd.linalg.LinAlgError,)
PLAIN = (ValueError, TypeError, IndexError, OverflowError, MemoryError)
INTEGERS = [0, 1, -1, 2, -2, 3, 5, 32, 33, 64, 2**31 - 1, 2**31, -(2**31), 2**32 + 1, 2**40, 2**62]
INTEGERS += [2**63 - 1, -(2**63), -(2**63) + 1]
FLOATS = [0.0, -0.0, 0.5, -1.5, 1e-320, 1e19, 1e300, -1e300, np.inf, -np.inf, np.nan]
OTHERS = [None, True, False, "x", "", (), [[1], []], 2**64, 1j, nd.int8, nd.complex64, {}, ..., len]
SHAPES = [(), (0,), (1,), (2,), (0, 3), (3, 0), (2, 2), (1, 1, 1), (2, 3, 1, 2), (1,) * 32]
SHAPES += [(0, 2**40), (0, 2**29, 2**29)]


def mutate_array(x, rng):
    x, how = np.array(x), rng.randrange(9)
    axis = rng.randrange(x.ndim or 1)
    if how == 0:
        return x.astype(rng.choice(ALL).dtype)
    if how == 1:
        return np.ones(rng.choice(SHAPES), x.dtype)
    if how == 2 and x.ndim:
        return x[(slice(None),) * axis + (rng.choice([slice(0), slice(1), slice(1, None)]),)]
    if how == 3 and x.ndim:
        return np.concatenate([x, x], axis) if x.size and rng.random() < 0.5 else x.T
    if how == 4 and x.ndim < 32:
        return x[None] if rng.random() < 0.5 or not x.size else x[(0,) * min(x.ndim, 1)]
    for _ in range(rng.choice([1, 1, x.size]) if x.size else 0):
        value = rng.choice(INTEGERS if x.dtype.kind in "iub" or how == 5 else FLOATS)
        x.flat[rng.randrange(x.size)] = np.array(value).astype(x.dtype)
    return x


def mutate_attribute(value, rng):
    if isinstance(value, tuple | list) and value and rng.random() < 0.8:
        place = rng.randrange(len(value))
        changed = [mutate_attribute(value[place], rng)] * rng.choice([0, 1, 1, 1, 1, 2, 40])
        return (*value[:place], *changed, *value[place + 1 :])
    if isinstance(value, nd.DataType) and rng.random() < 0.8:
        return rng.choice(ALL)
    if type(value) is bool and rng.random() < 0.8:
        return not value
    usual = FLOATS if isinstance(value, float) else INTEGERS
    return rng.choice(rng.choice([usual] * 6 + [FLOATS, OTHERS, SHAPES]))


@functools.cache
def defaults_of(name, inputs):
    rest = list(inspect.signature(operator.attrgetter(name)(nd)).parameters.values())[inputs:]
    return {
        p.name: p.default for p in rest if p.default is not p.empty and p.kind > p.POSITIONAL_ONLY
    }


class Trial:
    """A case with one to three faults, and a way to call it."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.case = case = CASES[seed % len(CASES)]
        self.is_op = not isinstance(case, FunctionCase)
        values = case.values(rng.choice(case.dtypes))
        self.attributes = (
            case.opdef.name_attrs(case.attrs) if self.is_op else dict(case.call.attributes)
        )
        if not self.is_op and case.info.through is operator.call and rng.random() < 0.5:
            self.attributes = defaults_of(case.name, len(case.call.inputs)) | self.attributes
        for _ in range(rng.choice([1, 1, 2, 3])):
            if self.attributes and (not values or rng.random() < 0.45):
                name = rng.choice(list(self.attributes))
                self.attributes[name] = mutate_attribute(self.attributes[name], rng)
            elif values:
                place = rng.randrange(len(values))
                with np.errstate(all="ignore"):
                    values[place] = mutate_array(values[place], rng)
        self.inputs = [
            copy_to_layout(x, rng.choice(LAYOUTS) if x.size and x.ndim < 9 else "c") for x in values
        ]
        ways = ["plain", "jit", "graph", "grad"] + ["out", "out"] * self.is_op
        ways += ["builder", "builder"] * (self.is_op and not case.opdef.internal)
        self.way = rng.choice(ways + ["plain"] * 8)

    def __str__(self):
        return f"{self.case.name}/{self.way} {self.inputs} {self.attributes}"

    def call(self, *inputs, **more):
        if not self.is_op:
            function = operator.attrgetter(self.case.name)(nd)
            result = self.case.info.through(function, *self.case.group(inputs), **self.attributes)
            return tuple(result) if isinstance(result, tuple | list) else (result,)
        return as_tuple(
            make_function(self.case.opdef)(*self.case.group(inputs), **self.attributes, **more)
        )

    def plain(self):
        return self.call(*self.inputs)

    def jit(self):
        return nd.jit(self.call)(*self.inputs)

    def graph(self):
        sd = nd.SameDiff()
        feeds = {f"x{place}": x for place, x in enumerate(self.inputs)}
        results = self.call(
            *(sd.placeholder(k, x.dtype, (None,) * x.ndim) for k, x in feeds.items())
        )
        return [sd.output(feeds, y)[y.name] if isinstance(y, nd.SDVariable) else y for y in results]

    def grad(self):
        def total(*inputs):
            return sum((nd.sum(nd.real(y)) for y in map(nd.asarray, self.call(*inputs))), 0.0)

        if floats := [place for place, x in enumerate(self.inputs) if x.dtype.is_fp_type]:
            nd.grad(total, tuple(floats))(*self.inputs)

    def outputs(self):
        """Arrays to write into: inputs, their views, read-only ones, and others that may fit."""
        rng, targets = self.rng, []
        for y in self.plain():
            alike = [x for x in self.inputs if x.size == y.size] or [nd.empty_like(y)]
            x = rng.choice(alike)
            wrong = nd.asarray(
                mutate_array(np.zeros(y.shape if 0 < y.size < 10**6 else (0,), y.dtype.dtype), rng)
            )
            targets.append(rng.choice([x, x, nd.flip(x), x.T, nd.broadcast_to(y, y.shape), wrong]))
        return targets

    def out(self):
        targets = self.outputs()
        self.call(*self.inputs, out=targets)
        return targets

    def builder(self):
        rng = self.rng
        builder = nd.DynamicCustomOp.builder(self.case.name)
        builder.add_inputs(*(self.inputs * 2)[: len(self.inputs) + rng.choice([0, 0, 0, 0, -1, 1])])
        given = [x for v in self.attributes.values() for x in (v if isinstance(v, tuple) else [v])]
        for kind, add, pool in (
            (int, builder.add_integer_arguments, INTEGERS),
            (float, builder.add_floating_point_arguments, FLOATS),
            (bool, builder.add_boolean_arguments, [False, True]),
            (nd.DataType, builder.add_data_type_arguments, ALL),
        ):
            add(
                *(x for x in given if type(x) is kind),
                *rng.choices(pool, k=rng.choice([0] * 6 + [1, 2])),
            )
        if rng.random() < 0.2:
            builder.add_outputs(*self.outputs())
        op = builder.call_inplace(rng.random() < 0.1).build()
        op.calculate_output_shape()
        nd.execute(op)


def attempt(function):
    """Return the results, or the type of one of our errors, whose message starts with who raised it."""
    try:
        return function()
    except (*OURS, *PLAIN) as error:
        name = str(error).partition(":")[0]
        named = type(error) in PLAIN and f"_{name}".replace(".", "_").isidentifier()
        if not (named or isinstance(error, (*OURS, MemoryError))):
            raise
        return type(error)


def trial(seed):
    """Where the plain call and another way both give results, those must agree."""
    t = Trial(seed)
    want = attempt(t.plain) if t.way in ("jit", "graph", "out") else None
    want = (
        [y.copy() if isinstance(y, nd.NDArray) and 0 < y.size < 10**6 else None for y in want]
        if isinstance(want, tuple)
        else None
    )
    got = attempt(getattr(t, t.way))
    if isinstance(got, type):
        return got.__name__
    unset = ("empty", "template", "extent", "dropout", "random")  # their values may be any
    if not want or t.attributes.get("dropout") or any(word in t.case.name for word in unset):
        return "result"
    if "adaptive" in t.case.name and (abs(t.inputs[0]) > 1e9).any():
        return "result"  # the order of the axes depends on which sizes are known, and huge terms cancel
    for ours, theirs in zip(got, want, strict=True):
        if theirs is not None and ours.dtype is theirs.dtype:
            a, b = (np.asarray(y.astype(nd.complex128)) for y in (ours, theirs))
            # `out` may be broadcast to, and a graph keeps an axis that turns out to have size 1.
            b = np.broadcast_to(b, a.shape) if t.way == "out" else b
            np.testing.assert_allclose(a.squeeze(), b.squeeze(), rtol=0.05, atol=0.05, strict=True)
    return "result"


if __name__ == "__main__":
    fuzzing.main(trial, lambda seed: str(Trial(seed)))
