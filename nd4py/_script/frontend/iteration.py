"""What a `for` loop iterates over."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable
from dataclasses import dataclass

from nd4py._backend.ir.nodes import BOOL, Op
from nd4py._core.errors import ScriptError
from nd4py._script.frontend.expressions import Evaluator
from nd4py._script.semantics import lists, numbers, operators
from nd4py._script.semantics.fields import describe
from nd4py._script.semantics.flow import Context
from nd4py._script.semantics.values import (
    Const,
    List,
    PythonError,
    Range,
    Tuple,
    Value,
    is_array,
    is_none,
    is_python_number,
    make_integer,
    materialise,
)


@dataclass
class Iteration:
    """`get` gives the item at a place. The `count` of one that `may_grow` is taken before each step."""

    count: Callable[[], Op]
    get: Callable[[Op], Value]
    may_grow: bool = False
    is_unrolled: bool = False  # its items may have different types


def iterate_value(t: Context, x: Value) -> Iteration:
    """Return the iteration over a value that is no union."""
    x = materialise(t.b, x)
    count = functools.partial(operators.get_length, t, x)
    if isinstance(x, Range):
        return Iteration(count, functools.partial(operators.get_range_item, t, x))
    if isinstance(x, List):
        return Iteration(count, functools.partial(lists.load_item, t, x), may_grow=True)
    if isinstance(x, Tuple) or is_array(x):
        get = lambda place: operators.get_item(t, x, make_integer(place))  # noqa: E731
        return Iteration(count, get, is_unrolled=isinstance(x, Tuple))
    if isinstance(x, Const) and not (is_none(x) or is_python_number(x)):
        raise ScriptError(
            f"a script cannot iterate over {describe(x)}; use a range, an array, a tuple or a list"
        )
    raise PythonError(TypeError, f"{describe(x)} is not iterable")


def _zip(t: Context, parts: list[Iteration], is_strict: Op) -> Iteration:
    def count() -> Op:
        return functools.reduce(functools.partial(t.b.apply, "minimum"), (x.count() for x in parts))

    for x in parts[1:]:
        message = "zip: the iterables must be equally long, got lengths {} and {}"
        counts = parts[0].count(), x.count()
        fits = t.b.apply(
            "logical_or", t.b.apply("logical_not", is_strict), t.b.apply("equal", *counts)
        )
        t.b.check(fits, ValueError, message, *counts)
    is_unrolled = all(x.count().constant is not None for x in parts) and any(
        x.is_unrolled for x in parts
    )
    may_grow = any(x.may_grow for x in parts)
    return Iteration(
        count, lambda place: Tuple(tuple(x.get(place) for x in parts)), may_grow, is_unrolled
    )


def _reverse(t: Context, inner: Iteration) -> Iteration:
    count = inner.count()

    def get(place: Op) -> Value:
        back = t.b.apply("subtract", t.b.apply("subtract", count, 1), place)
        message = "reversed: the list has become shorter during the loop"
        t.b.check(
            t.b.apply("less", back, inner.count()), RuntimeError, message
        ) if inner.may_grow else None
        return inner.get(back)

    return Iteration(lambda: count, get, False, inner.is_unrolled)


def iterate(e: Evaluator, node: ast.expr, use: Callable[[Iteration], Value]) -> Value:
    """Return `use(iteration)` for the expression after `in`, with a case for each type that it may have."""
    t = e.t
    callee = (
        e.evaluate(node.func)
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name)
        else None
    )
    function = callee.value if isinstance(callee, Const) else None
    if not (
        isinstance(node, ast.Call)
        and node.args
        and any(function is f for f in (zip, enumerate, reversed))
    ):
        return t.split(
            lambda x: use(iterate_value(t, x)),
            e.evaluate_argument(node) if _is_flat(node) else e.evaluate(node),
        )
    options = [*node.args[1:], *(keyword.value for keyword in node.keywords)]
    if function is reversed:
        return iterate(e, node.args[0], lambda inner: use(_reverse(t, inner)))
    if function is enumerate:

        def count_from(inner: Iteration) -> Value:
            start = numbers.to_integer(
                t, e.evaluate(options[0]) if options else Const(0), "enumerate: start"
            )

            def get(place: Op) -> Value:
                return Tuple((make_integer(t.b.apply("add", start, place)), inner.get(place)))

            return use(Iteration(inner.count, get, inner.may_grow, inner.is_unrolled))

        return iterate(e, node.args[0], count_from)

    def collect(parts: list[Iteration]) -> Value:
        if len(parts) < len(node.args):
            return iterate(e, node.args[len(parts)], lambda part: collect([*parts, part]))
        return use(
            _zip(
                t,
                parts,
                e.test(node.keywords[0].value) if node.keywords else t.b.const(False, BOOL),
            )
        )

    return collect([])


def _is_flat(node: ast.expr) -> bool:
    """Return whether this is a list display without lists in it, which can be unrolled as a tuple."""
    return isinstance(node, ast.List) and not any(
        isinstance(x, ast.List) for item in node.elts for x in ast.walk(item)
    )
