"""Python's operators on any values, and their truth."""

from __future__ import annotations

import functools
import operator

from nd4py._backend.ir.builder import COMPARISONS
from nd4py._backend.ir.nodes import BOOL, Array, Op
from nd4py._backend.statements import count_elements
from nd4py._core.errors import ScriptError
from nd4py._script.semantics import indexing, library, lists, numbers
from nd4py._script.semantics.constants import check_immutable
from nd4py._script.semantics.elementwise import (
    apply_elementwise,
    cast_node,
    find_result_dtype,
    narrow_unions,
)
from nd4py._script.semantics.fields import describe
from nd4py._script.semantics.flow import Context
from nd4py._script.semantics.reductions import get_static, multiply_matrices
from nd4py._script.semantics.values import (
    NONE,
    Const,
    Deferred,
    Lazy,
    List,
    Number,
    PythonError,
    Range,
    Slice,
    Tuple,
    Union,
    Value,
    is_none,
    is_python_number,
    make_integer,
    materialise,
)


def make_bool(op: Op) -> Value:
    """Return a condition as a Python bool."""
    return Number(op, True) if op.constant is None else Const(bool(op.constant))


def test_truth(t: Context, x: Value) -> Op:
    """Return `bool(x)`."""
    b, x = t.b, materialise(t.b, x)
    match x:
        case Union():
            return test_truth(t, t.split(lambda member: make_bool(test_truth(t, member)), x))
        case Const():
            check_immutable(x, "__bool__", "__len__")
            return b.const(bool(x.value), BOOL)
        case Number():
            return cast_node(b, x.op, BOOL)  # type: ignore[no-any-return]
        case Array():
            size = count_elements(b, x.shape)
            message = "the truth of an array needs one element, got {}; use any() or all()"
            b.check(b.apply("equal", size, 1), ValueError, message, size)
            return test_truth(t, Number(b.load(x)))
        case Tuple() | List() | Range():
            return b.apply("not_equal", get_length(t, x), 0)
    raise ScriptError(f"a script cannot test the truth of {describe(x)}; test a number instead")


def get_length(t: Context, x: Value) -> Op:
    """Return `len(x)`."""
    x = x.array or x if isinstance(x, Lazy) else x
    match x:
        case Array() | Lazy() if x.shape:
            return x.shape[0]
        case Tuple():
            return t.b.const(len(x.items))
        case List():
            return lists.get_length(t, x)
        case Range():
            return x.count
        case Const() if isinstance(x.value, str):
            return t.b.const(len(x.value))
    check_immutable(x)
    raise PythonError(TypeError, f"len: needs an array with axes or a sequence, got {describe(x)}")


def test_identity(t: Context, x: Value, y: Value) -> Value:
    """Return `x is y`, where one is None or another constant that is not a number."""
    known, other = (x, y) if isinstance(x, Const) and not isinstance(y, Const) else (y, x)
    if isinstance(known, Const) and type(known.value) is bool and isinstance(other, Number):
        is_bool = other.weak and other.dtype is BOOL
        return make_bool(t.b.apply("equal", other.op, known.value)) if is_bool else Const(False)
    if not isinstance(known, Const) or type(known.value) in (int, float, complex):
        raise ScriptError(
            "`is` in a script must compare with None, a bool or a type; use == for numbers"
        )
    return Const(isinstance(other, Const) and other.value is known.value)


def _compare_tuples(t: Context, name: str, x: tuple[Value, ...], y: tuple[Value, ...]) -> Value:
    if not (x and y):
        return Const(COMPARISONS[name](len(x), len(y)))

    def decide() -> Value:
        if name in ("equal", "not_equal"):
            return Const(name == "not_equal")
        return make_bool(test_truth(t, apply_operator(t, name, x[0], y[0])))

    are_equal = test_truth(t, apply_operator(t, "equal", x[0], y[0]))
    return t.choose(are_equal, lambda: _compare_tuples(t, name, x[1:], y[1:]), decide)


def _apply_to_others(t: Context, name: str, *operands: Value) -> Value:
    """Apply an operator to values of which none is an array or a scalar of NumPy."""
    x, y = operands[0], operands[-1]
    if all(map(is_python_number, operands)):
        return numbers.apply_operator(t, name, *operands)
    if all(isinstance(z, Const) for z in operands):
        return numbers.fold_operator(name, *operands)
    if isinstance(x, Tuple) and isinstance(y, Tuple) and len(operands) == 2:
        if name in COMPARISONS:
            return _compare_tuples(t, name, x.items, y.items)
        if name == "add":
            return Tuple(x.items + y.items)
    items, count = (x, y) if isinstance(x, Tuple) else (y, x)
    if name == "multiply" and isinstance(items, Tuple) and isinstance(count, Const):
        return Tuple(items.items * count.value)
    if any(isinstance(z, List | Tuple | Deferred | Range) for z in operands) and not any(
        map(is_none, operands)
    ):
        raise ScriptError(
            f"a script cannot apply {name} to {' and '.join(map(describe, operands))}; use arrays, or a loop"
        )
    if name in ("equal", "not_equal"):
        return Const(name == "not_equal")
    raise PythonError(TypeError, f"{name}: cannot take {' and '.join(map(describe, operands))}")


def _is_text(x: Value) -> bool:
    return isinstance(x, Deferred) or (isinstance(x, Const) and isinstance(x.value, str))


def _apply_to_members(t: Context, name: str, *operands: Value) -> Value:
    for x in operands:
        check_immutable(x, *(("__eq__", "__ne__") if name in ("equal", "not_equal") else ()))
    if (
        name in ("add", "remainder")
        and _is_text(operands[0])
        and not isinstance(operands[-1], Const)
    ):
        return Deferred(numbers.OPERATORS[name], operands)
    if name == "add" and isinstance(operands[0], Deferred):
        return Deferred(operator.add, operands)
    if all(is_python_number(x) or not isinstance(x, Number | Array | Lazy) for x in operands):
        return _apply_to_others(t, name, *operands)
    if any(isinstance(x, Const) and not is_python_number(x) for x in operands):
        if name in ("equal", "not_equal") and not any(
            isinstance(x, Array | Lazy) for x in operands
        ):
            return Const(name == "not_equal")
        raise PythonError(TypeError, f"{name}: cannot take {' and '.join(map(describe, operands))}")
    if name == "multiply" and {type(x) for x in operands} in ({Number, Tuple}, {Number, List}):
        raise ScriptError("a script can repeat a sequence only by a Python integer; write int(n)")
    result = (
        multiply_matrices(t, *operands)
        if name == "matmul"
        else apply_elementwise(t, name, *operands)
    )
    if result is NotImplemented:
        return library.call_library(t, name, numbers.OPERATORS[name], operands)
    return result


def apply_operator(t: Context, name: str, *operands: Value) -> Value:
    """Apply a unary or a binary operator, which has the name of the library's function."""
    return t.split(functools.partial(_apply_to_members, t, name), *narrow_unions(t, name, operands))


def apply_in_place(t: Context, name: str, x: Value, y: Value) -> Value:
    """Return the value of `x` after `x op= y`."""

    def update(x: Value, y: Value) -> Value:
        target = materialise(t.b, x)
        if (
            isinstance(target, Array)
            and name != "matmul"
            and (dtype := find_result_dtype(name, target, y))
        ):
            indexing.check_result(name, target, dtype)  # before the shapes, as in NumPy
        result = _apply_to_members(t, name, target, y)
        if not isinstance(target, Array):
            return result
        indexing.store_result(t, name, target, result)
        return x

    members = x.members if isinstance(x, Union) else (x,)
    if not any(isinstance(member, Array | Lazy) for member in members):
        return apply_operator(t, name, x, y)
    return t.split(update, x, y if isinstance(x, Union) else narrow_unions(t, name, [x, y])[1])


def _get_tuple_item(t: Context, x: Tuple, key: Value) -> Value:
    if isinstance(key, Slice):
        bounds = get_static(Tuple((key.start, key.stop, key.step)))
        if bounds is NotImplemented:
            raise ScriptError("the bounds of a tuple's slice must be constants; use an array")
        return Tuple(x.items[slice(*bounds)])
    message = "tuple index {} is out of range for length {}"
    if not x.items:
        raise PythonError(IndexError, "tuple index is out of range for length 0")
    place = t.b.index(
        numbers.to_integer(t, key, "a tuple's index"), t.b.const(len(x.items)), message
    )
    return t.switch(place, [functools.partial(x.items.__getitem__, i) for i in range(len(x.items))])


def get_item(t: Context, x: Value, key: Value) -> Value:
    """Return `x[key]`, where x is no union."""
    x = materialise(t.b, x)
    match x:
        case Array():
            return indexing.get_item(t, x, key)
        case Tuple():
            return _get_tuple_item(t, x, key)
        case List():
            return lists.load_item(t, x, lists.find_place(t, x, key))
        case Range() if isinstance(key, Slice):
            start, step, count = indexing.resolve_slice(t, key, x.count)
            first = t.b.apply("add", x.start, t.b.apply("multiply", start, x.step))
            return Range(first, t.b.apply("multiply", step, x.step), count)
        case Range():
            place = numbers.to_integer(t, key, "a range's index")
            return get_range_item(
                t, x, t.b.index(place, x.count, "range index {} is out of range for length {}")
            )
        case Number() if not x.weak:
            if not all(
                is_none(e) or getattr(e, "value", 0) is ... for e in indexing.list_entries(key)
            ):
                raise PythonError(IndexError, "index: a scalar takes no index")
            return library.call_eagerly_with(t, "indexing a scalar", operator.getitem, [x, key])
    if is_python_number(x) or is_none(x):
        raise PythonError(TypeError, f"{describe(x)} cannot be indexed")
    raise ScriptError(f"a script cannot index {describe(x)}; use an array, a tuple or a list")


def get_range_item(t: Context, x: Range, place: Op) -> Value:
    """Return the number at a place that is in range."""
    return make_integer(t.b.apply("add", x.start, t.b.apply("multiply", place, x.step)))


def set_item(t: Context, x: Value, key: Value, value: Value) -> Value:
    """Do `x[key] = value`, where x is no union, and return None."""
    x = materialise(t.b, x)
    if isinstance(x, Array):
        t.split(lambda member: indexing.set_item(t, x, key, member) or Const(None), value)  # type: ignore[func-returns-value]
    elif isinstance(x, List) and not isinstance(key, Slice):
        lists.set_item(t, x, key, value)
    elif isinstance(x, Number | Tuple) or is_python_number(x) or is_none(x):
        raise PythonError(TypeError, f"{describe(x)} does not take item assignment")
    else:
        raise ScriptError(f"a script cannot assign to this part of {describe(x)}; use an array")
    return NONE
