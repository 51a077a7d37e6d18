"""Python's built-in functions. Each returns NotImplemented for arguments that it does not take."""

from __future__ import annotations

import functools
from typing import Any

from nd4py._backend.elementwise import convert
from nd4py._backend.ir.builder import LARGEST
from nd4py._backend.ir.nodes import INT64, Array
from nd4py._core.arrays.lib import NDArray
from nd4py._core.dtypes import DataType
from nd4py._script.semantics import library, numbers
from nd4py._script.semantics.fields import get_type, lift_number
from nd4py._script.semantics.flow import Context
from nd4py._script.semantics.operators import apply_operator, get_length, make_bool, test_truth
from nd4py._script.semantics.reductions import get_static
from nd4py._script.semantics.types import NumberType
from nd4py._script.semantics.values import (
    NONE,
    Const,
    Lazy,
    List,
    Number,
    PythonError,
    Range,
    Slice,
    Tuple,
    Value,
    is_none,
    is_python_number,
    make_integer,
    materialise,
)

_ZERO = Const(0)


def make_range(t: Context, *bounds: Value) -> Value:
    """The count is taken without a sign, since the distance of two int64 may not fit one."""
    if not 1 <= len(bounds) <= 3:
        raise PythonError(TypeError, f"range: takes 1 to 3 arguments, got {len(bounds)}")
    b = t.b
    ops = [numbers.to_integer(t, x, "a bound of range") for x in bounds]
    start, stop, step = [b.const(0), *ops, b.const(1)] if len(ops) == 1 else [*ops, b.const(1)][:3]
    b.check(b.apply("not_equal", step, 0), ValueError, "range: the step must not be zero")
    if None not in (known := [x.constant for x in (start, stop, step)]):
        return Range(
            start, step, b.const(max(min(-((known[0] - known[1]) // known[2]), LARGEST), 0))
        )
    if (start.constant, step.constant) == (0, 1):
        return Range(start, step, b.apply("maximum", stop, 0))
    rises = b.apply("greater", step, 0)
    low, high = b.select(rises, start, stop), b.select(rises, stop, start)
    size = b.select(rises, step, b.apply("subtract", 0, step))
    if size.constant == 1:
        return Range(start, step, b.apply("distance", low, high))
    span = b.apply("subtract", b.cast(b.apply("subtract", high, low), DataType.UINT64), 1)
    count = b.apply("add", b.apply("floor_divide", span, b.cast(size, DataType.UINT64)), 1)
    count = b.cast(b.apply("minimum", count, LARGEST), INT64)
    return Range(start, step, b.select(b.apply("less", low, high), count, 0))


def _choose_extreme(relation: str, t: Context, *values: Value) -> Value:
    def choose(best: Value, x: Value) -> Value:
        is_better = test_truth(t, apply_operator(t, relation, x, best))
        kind = get_type(x)
        if is_better.constant is None and isinstance(kind, NumberType) and kind == get_type(best):
            return Number(
                t.b.select(is_better, *(lift_number(t.b, y).op for y in (x, best))), kind.weak
            )
        return t.choose(is_better, lambda: x, lambda: best)

    return functools.reduce(choose, values) if len(values) > 1 else NotImplemented


def _read_scalar(t: Context, x: Value, what: str) -> Number:
    return numbers.to_number(t, materialise(t.b, x), what)


def to_int(t: Context, x: Value = _ZERO) -> Value:
    """Return `int(x)`."""
    if (op := _read_scalar(t, x, "int: the argument").op).type.is_complex:
        raise PythonError(TypeError, "int: the argument must be real, got a complex number")
    return make_integer(numbers.to_python_integer(t.b, op))


def to_float(t: Context, x: Value = _ZERO) -> Value:
    """Return `float(x)`."""
    return Number(numbers.to_real(t, materialise(t.b, x), "float: the argument"), True)


def to_complex(t: Context, real: Value = _ZERO, imag: Value = NONE) -> Value:
    """Return `complex(real, imag)`, where two arguments are real."""
    if is_none(imag):
        return Number(
            convert(t.b, _read_scalar(t, real, "complex: real").op, numbers.COMPLEX128),
            True,
        )
    if any(_read_scalar(t, x, "complex: a part").dtype.is_complex for x in (real, imag)):
        return NotImplemented
    parts = [numbers.to_real(t, x, "complex: a part") for x in (real, imag)]
    return Number(t.b.share("apply", numbers.COMPLEX128, *parts, attr="complex"), True)


def round_number(t: Context, number: Value, ndigits: Value = NONE) -> Value:
    """Return `round(number, ndigits)`."""
    if not is_none(ndigits):
        if is_python_number(number):
            return library.call_eagerly_with(t, "round", round, [number, ndigits])
        return library.call_library(
            t, "round", lambda x, digits: x.round(digits), [number, ndigits]
        )
    if _read_scalar(t, number, "round: the argument").dtype.kind in "biu":
        return to_int(t, number)
    return to_int(t, Number(t.b.apply("rint", numbers.to_real(t, number, "round: the argument"))))


def test_instance(t: Context, x: Value, kinds: Value) -> Value:
    """Return `isinstance(x, kinds)`, as for NumPy's arrays and scalars."""
    wanted = get_static(kinds)
    if wanted is NotImplemented:
        return NotImplemented
    if isinstance(x, Number) and not x.weak:
        own = x.dtype.dtype.type(0)
        kinds = wanted if isinstance(wanted, tuple) else (wanted,)
        return Const(any(kind is not NDArray and isinstance(own, kind) for kind in kinds))
    samples: dict[type, Any] = {
        Array: NDArray(1),
        Lazy: NDArray(1),
        Tuple: (),
        List: [],
        Range: range(0),
    }
    if isinstance(x, Tuple) and x.kind is not tuple:
        return Const(issubclass(x.kind, wanted))
    if isinstance(x, Const | Number):
        return Const(isinstance(x.value if isinstance(x, Const) else x.dtype(0).item(), wanted))
    return Const(isinstance(samples[type(x)], wanted)) if type(x) in samples else NotImplemented


def _raise_power(t: Context, base: Value, exp: Value, mod: Value = NONE) -> Value:
    if is_none(mod):
        return apply_operator(t, "pow", base, exp)
    return library.call_eagerly_with(t, "pow with a modulus", pow, [base, exp, mod])


def _make_slice(_t: Context, *bounds: Value) -> Value:
    return Slice(NONE, bounds[0], NONE) if len(bounds) == 1 else Slice(*(*bounds, NONE)[:3])


FUNCTIONS: dict[Any, Any] = {
    range: make_range,
    len: lambda t, x, /: make_integer(get_length(t, x)),
    abs: lambda t, x, /: apply_operator(t, "abs", x),
    min: functools.partial(_choose_extreme, "less"),
    max: functools.partial(_choose_extreme, "greater"),
    int: to_int,
    float: to_float,
    complex: to_complex,
    bool: lambda t, x=_ZERO, /: make_bool(test_truth(t, x)),
    round: round_number,
    pow: _raise_power,
    divmod: lambda t, x, y, /: Tuple(
        tuple(apply_operator(t, name, x, y) for name in ("floor_divide", "remainder"))
    ),
    isinstance: test_instance,
    slice: _make_slice,
    tuple: lambda t, x=Tuple(()), /: Tuple(x.items) if isinstance(x, Tuple) else NotImplemented,  # noqa: B008
}
