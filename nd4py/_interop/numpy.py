"""Lets NumPy's functions take NDArrays, and give NDArrays back.

A call that one of our functions can answer as NumPy would goes to that function. Any other is
NumPy's own work, on views of our arrays.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
from collections.abc import Callable, Iterable
from typing import Any

from nd4py._core.arrays.lib import NDArray, Operand, asarray, bind_method
from nd4py._core.errors import DataTypeError, GraphError, UnsupportedOpError
from nd4py._transforms.functionalize.tracer import Tracer

# Besides the ufuncs, these answer as NumPy's do. Sharing a name is not enough: `isin` rounds a Python
# number as the standard says, and `result_type` gives our types.
_ALIKE = frozenset(
    """all any argmax argmin argsort argwhere clip concatenate count_nonzero cumprod cumsum diff dot einsum
    flatnonzero hstack max mean min nonzero outer prod repeat sort stack std sum take take_along_axis
    tensordot tile var vstack where""".split()  # noqa: SIM905
)
# Libraries call these as they call `asarray`, to have a NumPy array from there on: SciPy's optimisers do.
_CONVERSIONS = frozenset(("atleast_1d", "atleast_2d", "atleast_3d"))
# For any of these, NumPy either knows the argument or the type, or raises its own error.
_REFUSALS = (TypeError, ValueError, IndexError, OverflowError, UnsupportedOpError)


def _map_arrays(change: Callable[[Any], Any], value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(_map_arrays(change, item) for item in value)
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(_map_arrays(change, item) for item in value)
    return change(value)


def _call_numpy(function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    numpy = sys.modules["numpy"]
    given: dict[int, tuple[Any, Any]] = {}  # by the id of what NumPy gets: that, and the original

    # Many functions need only an array's methods. A ufunc would hand a tracer back to us.
    is_ufunc = isinstance(getattr(function, "__self__", None), numpy.ufunc)
    converted: Any = (NDArray, Tracer) if is_ufunc else NDArray

    def to_numpy(value: Any) -> Any:
        view = value.__array__() if isinstance(value, converted) else value
        given[id(view)] = view, value
        return view

    def convert_back(value: Any) -> Any:
        if id(value) in given and ("out" in keywords or type(given[id(value)][1]) is NDArray):
            return given[id(value)][1]
        if type(value) is numpy.ndarray or isinstance(value, numpy.generic):
            try:
                return asarray(value)
            except DataTypeError:
                return value
        return value

    named = {name: _map_arrays(to_numpy, value) for name, value in keywords.items()}
    result = function(*_map_arrays(to_numpy, arguments), **named)
    return result if function.__name__ in _CONVERSIONS else _map_arrays(convert_back, result)


def _find_own_function(function: Any) -> Any:
    """Return our function of the same name as one at NumPy's top level, or None."""
    name, numpy = function.__name__, sys.modules["numpy"]
    if getattr(numpy, name, None) is not function or not (
        name in _ALIKE or isinstance(function, numpy.ufunc)
    ):
        return None
    return getattr(sys.modules["nd4py"], name, None)


def _is_plain(kinds: Iterable[type]) -> bool:
    """Return whether no subclass of NumPy's array, such as a masked one, is among the types."""
    ndarray = sys.modules["numpy"].ndarray
    return not any(kind is not ndarray and issubclass(kind, ndarray) for kind in kinds)


def _knows_all(kinds: Iterable[type], protocol: str) -> bool:
    ndarray = sys.modules["numpy"].ndarray
    return all(issubclass(k, Operand | ndarray) or not hasattr(k, protocol) for k in kinds)


def _list_refusals(kinds: Iterable[type]) -> tuple[type[Exception], ...]:
    """Return the errors after which NumPy may try. It could not compute with a traced value."""
    return () if Tracer in kinds else _REFUSALS


@functools.lru_cache(256)
def _find_own_ufunc(ufunc: Any, *kinds: type) -> tuple[Any, tuple[type[Exception], ...]]:
    """Return our function for a plain call with one or two inputs of these types, or None, and its refusals."""
    is_ours = _knows_all(kinds, "__array_ufunc__") and _is_plain(kinds)
    return _find_own_function(ufunc) if is_ours else None, _list_refusals(kinds)


def _write_traced(name: str, ours: Any, inputs: tuple[Any, ...], out: tuple[Any, ...]) -> Any:
    if not all(isinstance(x, Operand) for x in out):
        raise GraphError(
            f"{name}: cannot write a traced value into a NumPy array, got one as out or on the left of an "
            "in-place operator; make the array with nd4py, or convert it with nd.asarray"
        )
    return ours(*inputs, out=out)


def __array_ufunc__(_x: NDArray, ufunc: Any, method: str, /, *inputs: Any, **keywords: Any) -> Any:
    """Answer for a NumPy ufunc, or an operator of a NumPy array."""
    if method == "__call__" and not keywords:
        ours, refusals = _find_own_ufunc(ufunc, type(inputs[0]), type(inputs[-1]))  # type: ignore[arg-type]
        if ours is not None:
            try:
                return ours(*inputs)
            except refusals:
                pass
    kinds = {*map(type, inputs), *map(type, keywords.get("out", ()))}
    if not _knows_all(kinds, "__array_ufunc__"):
        return NotImplemented
    if (
        Tracer in kinds
        and method == "__call__"
        and keywords.keys() == {"out"}
        and (ours := _find_own_function(ufunc))
    ):
        return _write_traced(ufunc.__name__, ours, inputs, keywords["out"])
    return _call_numpy(getattr(ufunc, method), inputs, keywords)


@functools.cache
def _make_translator(function: Any) -> Callable[..., Any] | None:
    """Return what calls our function with NumPy's arguments, if we have one."""
    ours = _find_own_function(function)
    if ours is None:
        return None
    target = inspect.signature(ours)
    try:
        source = inspect.signature(function)
    except (
        ValueError
    ):  # before NumPy 2.4, `concatenate`, `dot` and `where` have none; ours begin alike
        source = target
    unnamed = sum(p.kind is p.POSITIONAL_ONLY for p in target.parameters.values())
    leading = list(source.parameters)[:unnamed]

    def translate(*arguments: Any, **keywords: Any) -> Any:
        first: list[Any] = []
        named: dict[str, Any] = {}
        for name, value in source.bind(*arguments, **keywords).arguments.items():
            parameter = source.parameters[name]
            if parameter.kind is parameter.VAR_POSITIONAL:
                first += value
            elif parameter.kind is parameter.VAR_KEYWORD:
                named |= value
            elif name in leading[len(first) : len(first) + 1]:
                first.append(value)
            elif value is not parameter.default:
                named[name] = value
        if "out" in named:
            raise TypeError("NumPy computes in the type of out")
        return ours(*first, **named)

    return translate


def __array_function__(
    _x: NDArray, function: Any, kinds: Any, arguments: tuple[Any, ...], keywords: dict[str, Any], /
) -> Any:
    """Answer for any other function of NumPy."""
    if not _knows_all(kinds, "__array_function__"):
        return NotImplemented
    if function.__name__ == "empty_like" and isinstance(keywords.get("dtype"), list):
        # So Dask's argmax learns to keep its values and their places apart, and as NDArrays.
        raise DataTypeError(f"empty_like: an NDArray has no fields, got {keywords['dtype']}")
    translate = _make_translator(function) if _is_plain(kinds) else None
    if translate is not None:
        with contextlib.suppress(*_list_refusals(kinds)):
            return translate(*arguments, **keywords)
    # Going round the dispatch also serves arrays that lie deeper than `_map_arrays` looks.
    return _call_numpy(getattr(function, "_implementation", function), arguments, keywords)


bind_method("__array_ufunc__", __array_ufunc__, True)
bind_method("__array_function__", __array_function__, True)
for _protocol in (__array_ufunc__, __array_function__):
    setattr(Tracer, _protocol.__name__, _protocol)
bind_method("__array_priority__", 0.0, True)  # as for NumPy's own arrays; Dask reads it
