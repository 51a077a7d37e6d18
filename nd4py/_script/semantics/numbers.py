"""Python's own numbers: their operators, their conversions, and the module `math`."""

from __future__ import annotations

import functools
import math
import operator
from typing import Any

from nd4py._backend.elementwise import convert
from nd4py._backend.ir.builder import COMPARISONS, LARGEST, Builder
from nd4py._backend.ir.nodes import BOOL, FLOAT64, INT64, Array, Op
from nd4py._core.dtypes import DataType
from nd4py._script.semantics.constants import check_immutable
from nd4py._script.semantics.fields import INTEGER_OVERFLOW, describe, get_type, lift_number
from nd4py._script.semantics.flow import Context
from nd4py._script.semantics.values import (
    Const,
    Number,
    PythonError,
    Union,
    Value,
    is_number,
    is_python_number,
)

COMPLEX128 = DataType.COMPLEX128
OPERATORS: dict[str, Any] = COMPARISONS | {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
    "pow": operator.pow,
    "matmul": operator.matmul,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "bitwise_left_shift": operator.lshift,
    "bitwise_right_shift": operator.rshift,
    "negative": operator.neg,
    "positive": operator.pos,
    "bitwise_invert": operator.invert,
    "abs": abs,
}
_LOGIC = {"bitwise_and": "logical_and", "bitwise_or": "logical_or", "bitwise_xor": "not_equal"}
_ORDER = (BOOL, INT64, FLOAT64, COMPLEX128)
_DOMAIN = "math domain error"
# The functions of `math` that the C library has, by their number of arguments.
LIBM = dict.fromkeys(
    """acos acosh asin asinh atan atanh cbrt cos cosh erf erfc exp exp2 expm1 gamma lgamma log log10
    log1p log2 sin sinh tan tanh""".split(),  # noqa: SIM905
    1,
) | dict.fromkeys(("atan2", "copysign", "fmod", "hypot", "pow"), 2)


def to_number(t: Context, x: Value, what: str) -> Number:
    """Return a number, or the element of an array with no axes."""
    if isinstance(x, Array) and not x.shape:
        return Number(t.b.load(x))
    if not is_number(x):
        check_immutable(x)
        raise PythonError(TypeError, f"{what} must be a number, got {describe(x)}")
    return lift_number(t.b, x)


def to_integer(t: Context, x: Value, what: str, error: type[Exception] = TypeError) -> Op:
    """Return an integer as int64. One that is too large for that becomes the largest."""
    if isinstance(x, Union):
        return t.split(lambda y: Number(to_integer(t, y, what, error)), x).op  # type: ignore[no-any-return]
    if isinstance(x, Const) and type(x.value) in (int, bool):
        return t.b.const(min(max(int(x.value), -LARGEST), LARGEST))
    is_scalar = isinstance(x, Number) or (isinstance(x, Array) and not x.shape)
    if not (is_scalar and (x.dtype.is_int_type or (x.dtype is BOOL and is_python_number(x)))):
        check_immutable(x)
        raise PythonError(error, f"{what} must be an integer, got {describe(x)}")
    op = to_number(t, x, what).op
    return t.b.cast(t.b.apply("minimum", op, LARGEST) if op.type is DataType.UINT64 else op, INT64)


def to_real(t: Context, x: Value, what: str) -> Op:
    """Return a real number as a double."""
    if isinstance(x, Const) and type(x.value) is int:
        return t.b.const(float(x.value), FLOAT64)
    op = to_number(t, x, what).op
    if op.type.is_complex:
        raise PythonError(TypeError, f"{what} must be real, got {describe(x)}")
    return convert(t.b, op, FLOAT64)  # type: ignore[no-any-return]


def truncate(b: Builder, x: Op) -> Op:
    """Return the whole part of a double, with the errors of `int`."""
    b.check(b.apply("equal", x, x), ValueError, "cannot convert float NaN to integer")
    fits = b.apply("logical_and", b.apply("less", x, 2.0**63), b.apply("less_equal", -(2.0**63), x))
    b.check(fits, OverflowError, INTEGER_OVERFLOW)
    return b.cast(x, INT64)


def call_libm(b: Builder, name: str, *args: Op) -> Op:
    """Call a function of `math`, with its errors."""
    result = b.share("libm", FLOAT64, *args, attr="tgamma" if name == "gamma" else name)

    def test(function: str, combine: str) -> Op:
        return functools.reduce(
            functools.partial(b.apply, combine), (b.apply(function, x) for x in args)
        )

    if name in ("atan", "atan2", "asinh", "cbrt", "copysign", "erf", "erfc", "hypot", "tanh"):
        return result
    is_not_nan = b.apply("equal", result, result)
    b.check(b.apply("logical_or", is_not_nan, test("isnan", "logical_or")), ValueError, _DOMAIN)
    overflows = b.apply("logical_and", b.apply("isinf", result), test("isfinite", "logical_and"))
    is_pole = b.const(name.startswith(("log", "atanh")), BOOL)
    if name in ("pow", "gamma", "lgamma"):
        is_pole = b.apply("equal" if name == "pow" else "less_equal", args[0], 0.0)
    b.check(b.apply("logical_not", b.apply("logical_and", overflows, is_pole)), ValueError, _DOMAIN)
    b.check(b.apply("logical_not", overflows), OverflowError, "math range error")
    return result


def _raise_integer(t: Context, x: Op, y: Op) -> Value:
    b = t.b

    def multiply(first: Op, second: Op) -> Op:
        return b.checked("multiply", first, second, OverflowError, INTEGER_OVERFLOW)

    def raise_exactly() -> Value:
        if y.constant is not None and y.constant <= 4:
            return Number(functools.reduce(multiply, [x] * y.constant, b.const(1)), True)
        result = b.apply("pow", x, y)
        estimate = b.share("libm", FLOAT64, b.cast(x, FLOAT64), b.cast(y, FLOAT64), attr="pow")
        gap = b.apply("subtract", b.apply("abs", estimate), b.apply("abs", b.cast(result, FLOAT64)))
        wraps = b.apply("not_equal", b.apply("less", result, 0), b.apply("less", estimate, 0.0))
        wraps = b.apply("logical_and", wraps, b.apply("greater", b.apply("abs", estimate), 1.0))
        fits = b.apply("logical_and", b.apply("less", gap, 2.0**20), b.apply("logical_not", wraps))
        b.check(fits, OverflowError, INTEGER_OVERFLOW)
        return Number(result, True)

    def raise_as_floats() -> Value:
        return Number(_raise_float(b, b.cast(x, FLOAT64), b.cast(y, FLOAT64)), True)

    return t.choose(b.apply("less", y, 0), raise_as_floats, raise_exactly)


def _raise_float(b: Builder, x: Op, y: Op) -> Op:
    if y.constant == 2:
        result = b.apply("multiply", x, x)
    else:
        is_pole = b.apply("logical_and", b.apply("equal", x, 0.0), b.apply("less", y, 0.0))
        is_pole = b.apply("logical_and", is_pole, b.apply("isfinite", y))
        message = "0.0 cannot be raised to a negative power"
        b.check(b.apply("logical_not", is_pole), ZeroDivisionError, message)
        result = b.share("libm", FLOAT64, x, y, attr="pow")
    are_finite = b.apply("logical_and", b.apply("isfinite", x), b.apply("isfinite", y))
    for test, error, message in (
        ("isinf", OverflowError, "the power is too large for a float"),
        (
            "isnan",
            ValueError,
            "a negative float to a fractional power is complex; write complex(x) ** y",
        ),
    )[: 1 if y.constant == 2 else 2]:
        fails = b.apply("logical_and", are_finite, b.apply(test, result))
        b.check(b.apply("logical_not", fails), error, message)
    return result


def _apply_to_integers(t: Context, name: str, x: Op, y: Op) -> Value:
    b = t.b
    if name in ("add", "subtract", "multiply"):
        return Number(b.checked(name, x, y, OverflowError, INTEGER_OVERFLOW), True)
    if name == "pow":
        return _raise_integer(t, x, y)
    if name in ("floor_divide", "remainder"):
        b.check(b.apply("not_equal", y, 0), ZeroDivisionError, "integer division or modulo by zero")
    if name == "floor_divide":
        fits = b.apply(
            "logical_or", b.apply("not_equal", y, -1), b.apply("not_equal", x, -LARGEST - 1)
        )
        b.check(fits, OverflowError, INTEGER_OVERFLOW)
    if name.endswith("shift"):
        b.check(b.apply("greater_equal", y, 0), ValueError, "negative shift count")
    result = b.apply(name, x, y)
    if name == "bitwise_left_shift":
        back = b.apply("bitwise_right_shift", result, y)
        b.check(b.apply("equal", back, x), OverflowError, INTEGER_OVERFLOW)
    return Number(result, True)


def _apply_to_inexact(b: Builder, name: str, x: Op, y: Op) -> Op:
    if name in ("divide", "floor_divide", "remainder"):
        b.check(b.cast(y, BOOL), ZeroDivisionError, "division by zero")
    if name in ("floor_divide", "remainder") or (
        x.type is COMPLEX128 and name in ("divide", "pow")
    ):
        result = b.share("loop_call", x.type, x, y, attr=(name, x.type, y.type))
        if name == "floor_divide":  # beside an infinity, the array API and Python differ
            rest = b.share("loop_call", FLOAT64, x, y, attr=("remainder", FLOAT64, FLOAT64))
            beside = b.select(b.apply("isinf", rest), -1.0, result)
            result = b.select(b.apply("isnan", rest), rest, beside)
        return result
    return _raise_float(b, x, y) if name == "pow" else b.apply(name, x, y)


def _apply_unary(b: Builder, name: str, x: Op) -> Op:
    x = b.cast(x, INT64) if x.type is BOOL else x
    if name == "positive":
        return x
    if x.type is INT64 and name != "bitwise_invert":
        negated = b.checked("subtract", b.const(0), x, OverflowError, INTEGER_OVERFLOW)
        return negated if name == "negative" else b.apply("maximum", x, negated)
    if x.type is COMPLEX128 and name == "abs":
        return b.share("loop_call", FLOAT64, x, attr=("abs", COMPLEX128))
    return b.apply(name, x)


def _compare_exactly(t: Context, name: str, *operands: Value) -> Op:
    """Compare an integer with a float. Rounding it keeps their order, unless it makes them equal."""
    b, reals = t.b, [to_real(t, x, name) for x in operands]
    rounded = b.apply(name, *reals)
    place = [get_type(x).dtype for x in operands].index(INT64)
    whole = operands[place]
    if isinstance(whole, Const) and float(whole.value) == whole.value:
        return rounded
    if isinstance(whole, Const):
        error = b.const(1 if whole.value > float(whole.value) else -1)
    else:
        is_beyond = b.apply("equal", reals[place], 2.0**63)
        error = b.select(is_beyond, -1, b.apply("subtract", whole.op, b.cast(reals[place], INT64)))
    exact = b.apply(name, *((0, error) if place else (error, 0)))
    return b.select(b.apply("equal", *reals), exact, rounded)


def fold_operator(name: str, *operands: Const) -> Value:
    """Apply an operator to constants."""
    try:
        return Const(OPERATORS[name](*(x.value for x in operands)))
    except (ArithmeticError, TypeError, ValueError) as error:
        raise PythonError(type(error), str(error)) from None


def apply_operator(t: Context, name: str, *operands: Value) -> Value:
    """Apply an operator to Python numbers."""
    if all(isinstance(x, Const) for x in operands):
        return fold_operator(name, *operands)
    b = t.b
    if name in COMPARISONS and {get_type(x).dtype for x in operands} == {INT64, FLOAT64}:
        return Number(_compare_exactly(t, name, *operands), True)
    samples = [Const(x.value if isinstance(x, Const) else x.dtype(1).item()) for x in operands]
    has_float = any(type(x.value) in (float, complex) for x in samples)
    try:
        OPERATORS[name](*(type(x.value)(1) for x in samples))
    except TypeError as error:
        raise PythonError(TypeError, str(error)) from None
    ops = [
        to_real(t, x, name)
        if has_float and type(getattr(x, "value", None)) is int
        else lift_number(b, x).op
        for x in operands
    ]
    if len(ops) == 1:
        return Number(_apply_unary(b, name, ops[0]), True)
    dtype = max((x.type for x in ops), key=_ORDER.index)
    if dtype is BOOL and name in _LOGIC:
        return Number(b.apply(_LOGIC[name], *ops), True)
    dtype = max(dtype, FLOAT64 if name == "divide" else INT64, key=_ORDER.index)
    x, y = (b.cast(op, dtype) for op in ops)
    if name in COMPARISONS:
        return Number(b.apply(name, x, y), True)
    if dtype is INT64:
        return _apply_to_integers(t, name, x, y)
    return Number(_apply_to_inexact(b, name, x, y), True)


def call_math(t: Context, name: str, *args: Value) -> Value:
    """Call a function of `math`, or return NotImplemented."""
    b, what = t.b, f"math.{name}: an argument"
    if name in ("floor", "ceil", "trunc") and len(args) == 1:
        if (op := to_number(t, args[0], what).op).type.kind in "biu":
            return Number(to_python_integer(b, op), True)
        return Number(truncate(b, b.apply(name, to_real(t, args[0], what))), True)
    if name not in (*LIBM, "sqrt", "fabs", "isnan", "isinf", "isfinite", "degrees", "radians"):
        return NotImplemented
    ops = [to_real(t, x, what) for x in args]
    if name == "log" and len(ops) == 2:
        return apply_operator(t, "divide", *(Number(call_libm(b, name, x), True) for x in ops))
    if name == "hypot" and len(ops) > 2:
        return Number(functools.reduce(functools.partial(call_libm, b, name), ops), True)
    if len(ops) != LIBM.get(name, 1):
        return NotImplemented
    if name in LIBM:
        return Number(call_libm(b, name, *ops), True)
    if name in ("degrees", "radians"):
        return Number(b.apply("multiply", ops[0], getattr(math, name)(1)), True)
    if name == "sqrt":
        b.check(b.apply("logical_not", b.apply("less", ops[0], 0.0)), ValueError, _DOMAIN)
    return Number(b.apply("abs" if name == "fabs" else name, *ops), True)


def to_python_integer(b: Builder, x: Op) -> Op:
    """Return a real scalar as `int` does."""
    if x.type is DataType.UINT64:
        b.check(b.apply("less_equal", x, LARGEST), OverflowError, INTEGER_OVERFLOW)
    return b.cast(x, INT64) if x.type.kind in "biu" else truncate(b, convert(b, x, FLOAT64))
