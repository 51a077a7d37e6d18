"""Built-in functions that are loops. They are written in the language of scripts, and compiled into them."""

from __future__ import annotations

import math
from typing import Any


def _sum(items: Any, /, start: Any = 0) -> Any:
    for item in items:
        start = start + item
    return start


def _prod(items: Any, /, *, start: Any = 1) -> Any:
    for item in items:
        start = start * item
    return start


def _any(items: Any, /) -> bool:
    for item in items:  # noqa: SIM110
        if item:
            return True
    return False


def _all(items: Any, /) -> bool:
    for item in items:  # noqa: SIM110
        if not item:
            return False
    return True


def _min(items: Any, /) -> Any:
    if not len(items):
        raise ValueError("min: needs at least one item, got none")
    best = items[0]
    for item in items:
        best = min(best, item)
    return best


def _max(items: Any, /) -> Any:
    if not len(items):
        raise ValueError("max: needs at least one item, got none")
    best = items[0]
    for item in items:
        best = max(best, item)
    return best


def _list(items: Any = (), /) -> list[Any]:
    return [item for item in items]  # noqa: C416


def _gcd(a: int, b: int, /) -> int:
    a, b = abs(int(a & -1)), abs(int(b & -1))  # the `&` refuses floats
    while b:
        a, b = b, a % b
    return a


def _factorial(n: int, /) -> int:
    if n < 0:
        raise ValueError("factorial: n must not be negative")
    result = 1
    for factor in range(2, n + 1):
        result *= factor
    return result


def _isqrt(n: int, /) -> int:
    n = int(n & -1)
    root = int(math.sqrt(n))
    return root - 1 if root and root > n // root else root


def contains(items: Any, x: Any) -> bool:
    """`x in items`."""
    for item in items:  # noqa: SIM110
        if item == x:
            return True
    return False


def extend(items: list[Any], more: Any) -> None:
    """`items.extend(more)`."""
    for item in list(more):
        items.append(item)


def add_lists(first: list[Any], second: list[Any]) -> list[Any]:
    """`first + second`."""
    result = list(first)
    extend(result, second)
    return result


def repeat_list(items: list[Any], count: int) -> list[Any]:
    """`items * count`."""
    return [item for _ in range(count) for item in items]


def slice_list(items: list[Any], key: slice) -> list[Any]:
    """`items[key]`."""
    return [items[place] for place in range(len(items))[key]]


def _clear(items: list[Any]) -> None:
    while items:
        items.pop()


def _reverse(items: list[Any]) -> None:
    for i in range(len(items) // 2):
        items[i], items[-1 - i] = items[-1 - i], items[i]


def _sort(items: list[Any], /, *, reverse: bool = False) -> None:
    """A stable merge sort, from the bottom up."""
    width, count = 1, len(items)
    while width < count:
        before = list(items)
        for start in range(0, count, 2 * width):
            middle, end = min(start + width, count), min(start + 2 * width, count)
            i, j = start, middle
            for place in range(start, end):
                if i == middle or (
                    j < end and (before[i] < before[j] if reverse else before[j] < before[i])
                ):
                    items[place], j = before[j], j + 1
                else:
                    items[place], i = before[i], i + 1
        width *= 2


def _sorted(items: Any, /, *, reverse: bool = False) -> list[Any]:
    result = list(items)
    _sort(result, reverse=reverse)
    return result


def shuffle(generator: Any, items: list[Any]) -> None:
    """`generator.shuffle(items)`."""
    before = list(items)
    for place, source in enumerate(generator.permutation(len(items))):
        items[place] = before[source]


FUNCTIONS: dict[Any, Any] = {
    sum: _sum,
    any: _any,
    all: _all,
    min: _min,
    max: _max,
    list: _list,
    sorted: _sorted,
    math.prod: _prod,
    math.gcd: _gcd,
    math.factorial: _factorial,
    math.isqrt: _isqrt,
}
LIST_METHODS = {
    "extend": extend,
    "copy": _list,
    "clear": _clear,
    "reverse": _reverse,
    "sort": _sort,
}
