"""Turns the repeated calls of a plain function over ops into plans, which skip its Python.

Nobody may be able to tell: a plan is used only where it gives the same bits in the same layout, and
an error comes from running the function itself.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Hashable, Iterator
from typing import Any, cast

from nd4py._core.arrays.lib import NDArray
from nd4py._core.plans.lib import call_signature, flatten, unflatten
from nd4py.ops._record import Function, Record

WARM_UP = 128  # calls on tiny arrays, which together take about as long as compiling does
_SMALL = 4096  # elements whose arithmetic costs about as much as a function's Python
_MAX_KEYS = 128  # for each function


def _substituted(value: Any, feeds: Iterator[Any]) -> Any:
    if type(value) in (tuple, list):
        return type(value)(_substituted(item, feeds) for item in value)
    return next(feeds) if type(value) is NDArray else value


def _owner(x: NDArray) -> int:
    return id(x if x.base is None else x.base)


def _is_fresh(x: Any, arrays: list[NDArray]) -> bool:
    """Return whether a result is what a plan's are: row-major, writable and no view of an argument."""
    if type(x) is not NDArray or not (x.flags.c_contiguous and x.flags.writeable):
        return False
    return _owner(x) not in map(_owner, arrays)


def _compiled(
    function: Callable[..., Any],
    call: tuple[Any, dict[str, Any]],
    arrays: list[NDArray],
    result: Any,
) -> Callable[[list[NDArray]], Any] | None:
    """Return what gives the results of such a call from its arrays, if anything can."""
    leaves, structure = flatten(result)
    if not all(_is_fresh(x, arrays) for x in leaves):
        return None

    def traced(feeds: list[Any]) -> list[Any]:
        rest = iter(feeds)
        args, values = _substituted((call[0], list(call[1].values())), rest)
        if list(rest):  # such as a slice's bound, whose value would stay in the plan
            raise TypeError("an array cannot be traced")
        return flatten(function(*args, **dict(zip(call[1], values, strict=True))))[0]

    plan = Record.compiler.faithful_plan(traced, arrays)
    if plan is None:
        return None
    if type(result) is NDArray:
        return lambda feeds: plan.run(feeds)[0]
    return lambda feeds: unflatten(structure, plan.run(feeds))


def _replaying(function: Function, limit: float) -> Function:
    known: dict[Hashable, Any] = {}  # for each key its plan, or the calls so far, or None for never

    @functools.wraps(function)
    def replaying(*args: Any, **kwargs: Any) -> Any:
        key, arrays, size = call_signature(args, kwargs)
        entry = known.get(key, 0) if key is not None and size <= limit else None
        if type(entry) is int:
            result = function(*args, **kwargs)
            entry += min(1 + size // _SMALL, WARM_UP // 2)  # a single call never compiles
            if len(known) >= _MAX_KEYS and key not in known:
                known.clear()
            ripe = entry >= WARM_UP
            known[key] = _compiled(function, (args, kwargs), arrays, result) if ripe else entry
            return result
        if entry is not None:
            try:
                return entry(arrays)
            except Exception:  # the function says it better
                pass
        return function(*args, **kwargs)

    return cast("Function", replaying)


def replayed(function: Function) -> Function:
    """Mark a function without side effects whose Python outweighs its work on small arrays."""
    return _replaying(function, _SMALL)


def fused(function: Function) -> Function:
    """As `replayed`, for one whose element-wise steps also gain from fusion on large arrays."""
    return _replaying(function, math.inf)
