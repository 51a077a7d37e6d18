"""Calls of the library's functions: as a plan for open sizes or, failing that, as an eager call with the GIL."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from nd4py._backend.ir.builder import Unreachable
from nd4py._backend.ir.nodes import Access, Array, Op
from nd4py._backend.layouts import ANY_ORDER, ROW_MAJOR
from nd4py._compiler.compile import make_plan
from nd4py._compiler.lower import LoweringTrace
from nd4py._core.arrays.lib import NDArray, asarray, get_version, is_scalar, may_share_memory
from nd4py._core.errors import DataTypeError, ScriptError
from nd4py._core.lazy_imports import import_module
from nd4py._core.scripts.lib import LIMITS
from nd4py._ir.graph import make_symbol
from nd4py._ir.trace_stack import open_trace, suspend_traces
from nd4py._ir.variable import SDVariable
from nd4py._prims.creation import arange
from nd4py._script.semantics import types
from nd4py._script.semantics.constants import check_immutable
from nd4py._script.semantics.fields import WEAK_DTYPES, flatten, get_type, unflatten
from nd4py._script.semantics.flow import Context, hold_handles
from nd4py._script.semantics.types import ArrayType, NumberType, Type
from nd4py._script.semantics.values import (
    NONE,
    PYTHON_NUMBERS,
    Const,
    Deferred,
    Lazy,
    Number,
    PythonError,
    Range,
    Slice,
    Source,
    Tuple,
    Union,
    Value,
    materialise,
)

Build = Callable[
    [Iterator[Any]], Any
]  # makes a Python value from the run-time values that come next
# The sizes and the integers with which a function is tried, to learn the type of its result.
_SAMPLES = ((3, 3), (3, 1), (3, 2), (3, 0), (1, 1), (4, 2), (2, 2))


@dataclass(frozen=True)
class LibraryCall:
    """`function(*leaves)` gives values of the types `results`, and then the new values of the `written` leaves."""

    name: str
    function: Callable[..., list[Any]]
    leaves: Sequence[Value]
    results: Sequence[Type]
    written: Sequence[int]
    is_eager: bool


def _make_builder(t: Context, x: Value, leaves: list[Value]) -> Build:
    """Add the parts of a value that are known only at run time to `leaves`."""
    x = materialise(t.b, x)
    make: Callable[..., Any]
    match x:
        case Const():
            return lambda _: x.value
        case Tuple():
            kind = x.kind
            parts, make = (
                x.items,
                lambda *items: kind(items) if kind in (tuple, list) else kind(*items),
            )
        case Slice():
            parts, make = (x.start, x.stop, x.step), slice
        case Range():
            parts = tuple(Number(op, True) for op in (x.start, x.step, x.count))
            make = lambda start, step, count: range(start, start + step * count, step)  # noqa: E731
        case Deferred():
            parts, make = x.args, x.function
        case _:
            get_type(x)
            leaves.append(x)
            return next
    builders = [_make_builder(t, part, leaves) for part in parts]
    return lambda values: make(*[build(values) for build in builders])


def _bind(
    t: Context, function: Callable[..., Any], args: Sequence[Value]
) -> tuple[Any, list[Value]]:
    """Return a function of the run-time values alone, and those."""
    leaves: list[Value] = []
    build = _make_builder(t, Deferred(function, tuple(args)), leaves)
    return lambda *values: build(iter(values)), leaves


def _check_constants(values: Sequence[Value]) -> None:
    """A plan holds its constants, and the types of an eager call's results depend on them."""
    for x in values:
        check_immutable(x)
        _check_constants(
            x.items if isinstance(x, Tuple) else x.args if isinstance(x, Deferred) else ()
        )


def _flatten_all(t: Context, values: Sequence[Value]) -> tuple[list[Op], list[int]]:
    """Return the words of some values, and their layout as a tuple."""
    whole = Tuple(tuple(values))
    kind = get_type(whole)
    return flatten(t.b, whole, kind), types.encode_type(kind, t.findings.kept)


def _read_results(
    t: Context, call: Op, kinds: Sequence[Type], shapes: Sequence[Sequence[Op | None]] = ()
) -> list[Value]:
    """`shapes` has the sizes that are known beforehand."""
    fields = t.b.read_words(call, [field for kind in kinds for field in types.list_fields(kind)])
    owned, results = iter(hold_handles(t.b, fields, "own")), []
    for number, kind in enumerate(kinds):
        own = [next(owned) for _ in types.list_fields(kind)]
        for axis, size in enumerate(shapes[number] if shapes else ()):
            own[2 + axis] = size or own[2 + axis]
        results.append(unflatten(t.b, kind, iter(own)))
    for x in results:
        if isinstance(x, Array):
            x.home = t.b.block
    return results


def _list_results(result: Any) -> list[Any]:
    if isinstance(result, tuple | list):
        return [leaf for item in result for leaf in _list_results(item)]
    return [result]


def _arrange_results(like: Any, values: Iterator[Value]) -> Value:
    if isinstance(like, tuple | list):
        kind = tuple if isinstance(like, list) else type(like)
        return Tuple(tuple(_arrange_results(item, values) for item in like), kind)
    return next(values)


def make_generator(is_legacy: bool) -> Any:
    """Return a generator that nobody else has."""
    random = import_module("nd4py.random")
    return random.RandomState() if is_legacy else random.Generator()


def _may_view_feed(x: Any, graph: LoweringTrace) -> bool:
    while isinstance(x, SDVariable) and x._node and x._node.opdef.may_view:
        if x._node.opdef.name == "astype" and x.dtype is not x._node.inputs[0].dtype:
            return False
        x = x._node.inputs[0]
    return any(x is feed for feed in graph.feeds)


class _ViewError(Exception):
    """A result may be a view of an argument, which a plan would copy."""


def add_feeds(graph: LoweringTrace, leaves: Sequence[Value]) -> list[Any]:
    """Return what stands for each value in a graph. Sizes that are one op are one symbol."""
    symbols = dict[Op, Any]()

    def stand_in(x: Value) -> Any:
        if isinstance(x, Source):
            return make_generator(x.type.is_legacy)
        if isinstance(x, Number):
            return graph.feed(x.dtype, (), x.weak)
        for size in x.shape:
            symbols.setdefault(size, make_symbol() if size.constant is None else size.constant)
        return graph.feed(x.dtype, tuple(symbols[size] for size in x.shape))

    return list(map(stand_in, leaves))


def _trace(bound: Any, leaves: Sequence[Value], updates: bool) -> tuple[Any, Any, list[Type]]:
    """Return the plan, the traced result, and the types of its parts."""
    graph = LoweringTrace()
    with suspend_traces(), open_trace(graph):
        result = bound(*add_feeds(graph, leaves))
        parts = _list_results(result)
        if not updates and any(x.ndim and _may_view_feed(x, graph) for x in parts):
            raise _ViewError
        is_legacy = any(isinstance(x, Source) and x.type.is_legacy for x in leaves)
        kinds = [
            ArrayType(x.dtype, x.ndim, ROW_MAJOR, True)
            if x.ndim or (type(x) is NDArray and not is_scalar(x))
            else NumberType(
                x.dtype,
                getattr(x, "_weak", False) or (is_legacy and x.dtype in WEAK_DTYPES.values()),
            )
            for x in parts
        ]
        return make_plan(graph, parts), result, kinds


def call_plan(t: Context, plan: Any, detail: LibraryCall) -> list[Value]:
    """Return the results of a plan. If it writes the first leaf, that is its only result."""
    leaves, kinds, updates = detail.leaves, detail.results, bool(detail.written)
    feeds = [x for x in leaves if not isinstance(x, Source)]
    # No result is one of the feeds, so copies stand in for them and their names stay the only ones.
    words, layout = _flatten_all(t, list(map(copy.copy, feeds)))
    keys = len(plan.key_sources)
    counters = [x.counter for x in leaves if isinstance(x, Source)][: bool(keys)]
    outputs = [len(kinds), *(code for kind in kinds for code in types.encode_type(kind, []))]
    site = t.b.make_site(
        inputs=[keys, updates, len(feeds), *layout[3:]], outputs=outputs, plan=plan
    )
    accesses = [Access(x, updates and x is feeds[0]) for x in feeds if isinstance(x, Array)]
    call = t.b.call("plan", [*counters, *words], site, accesses)
    call.detail = dataclasses.replace(detail, leaves=list(map(copy.copy, leaves)))
    sizes = {
        symbol: size
        for slot, x in zip(plan.slots, feeds, strict=False)
        for symbol, size in zip(slot[1], getattr(x, "shape", ()), strict=True)
    }
    shapes = [
        [t.b.const(size) if size >= 0 else sizes.get(size) for size in dims]
        for _, dims in plan.result_specs()
    ]
    return _read_results(t, call, kinds, shapes)


def _make_sample(kind: Type, size: int, number: int, shape: Sequence[Any] = ()) -> Any:
    match kind:
        case NumberType():
            scalar = kind.dtype(number if kind.dtype.kind in "biu" else number + 1)
            return scalar.item() if kind.weak else scalar
        case ArrayType():
            sizes = [size if x is None else x for x in shape or [None] * kind.rank]
            values = arange(math.prod(sizes)).reshape(sizes) % max(size, 1)
            if kind.dtype.kind in "fc" and kind.rank > 1:  # positive definite, for linear algebra
                values = arange(sizes[-2])[:, None] == arange(sizes[-1]) + values * 0
            sample = asarray(values + (kind.dtype.kind in "fc"), kind.dtype, copy=True)
            sample.flags.writeable = kind.writable
            return sample
        case types.TupleType():
            items = [_make_sample(item, size, number) for item in kind.items]
            return tuple.__new__(kind.kind, items)
        case types.ListType():
            return [_make_sample(x, size, number) for x in types.list_members(kind.item)] * size
        case types.SourceType():
            return make_generator(kind.is_legacy)
    return kind.value


def _find_result_type(name: str, x: Any, arguments: Sequence[Any], may_view: bool) -> Type:
    if type(x) in PYTHON_NUMBERS:
        return NumberType(WEAK_DTYPES[type(x)], True)
    if type(x) is NDArray and is_scalar(x):
        return NumberType(x.dtype, False)
    if type(x) is NDArray:
        arrays = (y for y in _list_results(list(arguments)) if type(y) is NDArray)
        is_view = may_view or not x.flags.writeable or any(may_share_memory(x, y) for y in arrays)
        return ArrayType(x.dtype, x.ndim, ANY_ORDER if is_view else ROW_MAJOR, x.flags.writeable)
    if hasattr(x, "_keys"):
        return types.SourceType(hasattr(x, "rand"))
    if x is None:
        return types.ObjectType(None)
    raise ScriptError(f"{name} must give numbers or arrays in a script, got a {type(x).__name__}")


def _conform(name: str, kinds: Sequence[Type], bound: Any, *values: Any) -> tuple[Any, ...]:
    """Call a function, and give its results the layouts that the compiled code expects."""
    with suspend_traces():
        results = _list_results(bound(*values))
    found = [_find_result_type(name, x, (), False) for x in results]

    def outline(kind: Type) -> Any:
        return (kind.dtype, kind.rank) if isinstance(kind, ArrayType) else kind

    if list(map(outline, found)) != list(map(outline, kinds)):
        raise ScriptError(
            f"the type of what {name} gives must not depend on sizes or values, got {', '.join(map(str, found))} "
            f"in place of {', '.join(map(str, kinds))}; call it outside the script, or with constant arguments"
        )
    for place, (x, kind) in enumerate(zip(results, kinds, strict=True)):
        if isinstance(kind, ArrayType):
            copies = kind.writable and not x.flags.writeable
            results[place] = asarray(
                x, order="C" if kind.order == ROW_MAJOR else None, copy=copies or None
            )
    return tuple(results)


def _try_samples(
    name: str, bound: Any, leaves: Sequence[Value], may_view: bool
) -> tuple[Any, list[Type], list[int]]:
    """Return a result of a function, the types of its parts, and the places of the arguments that it writes."""
    errors = []
    for size, number in _SAMPLES:
        samples = [
            _make_sample(get_type(x), size, number, [s.constant for s in getattr(x, "shape", ())])
            for x in leaves
        ]
        arrays = [n for n, x in enumerate(leaves) if isinstance(x, Array)]
        versions = [get_version(samples[n]) for n in arrays]
        try:
            with suspend_traces():
                result = bound(*samples)
        except Exception as error:
            errors.append(error)
        else:
            kinds = [_find_result_type(name, x, samples, may_view) for x in _list_results(result)]
            written = [
                n for n, v in zip(arrays, versions, strict=True) if get_version(samples[n]) != v
            ]
            return result, kinds, written or arrays[: result is None]
    if all(isinstance(error, TypeError) for error in errors):  # no size or value would do
        raise PythonError(
            DataTypeError if isinstance(errors[0], DataTypeError) else TypeError, str(errors[0])
        )
    raise ScriptError(
        f"a script tries {name} on small sample arguments to learn what it gives, and that failed: {errors[0]}; "
        "call it outside the script"
    ) from errors[0]


def _find_python_numbers(
    name: str, bound: Any, leaves: Sequence[Value], kinds: list[Type]
) -> list[Type]:
    """A function such as `allclose` gives a Python number in an eager call, and a scalar in a trace."""
    if len(kinds) == 1 and isinstance(kinds[0], NumberType):
        with contextlib.suppress(ScriptError, PythonError):
            found = _try_samples(name, bound, leaves, False)[1]
            return found if found == [NumberType(kinds[0].dtype, True)] else kinds
    return kinds


def _apply_purely(bound: Any, gives: bool, written: Sequence[int], *values: Any) -> list[Any]:
    own = [x.copy() if place in written else x for place, x in enumerate(values)]
    result = bound(*own)
    return [*(_list_results(result) if gives else ()), *(own[place] for place in written)]


def call_python(
    t: Context,
    name: str,
    bound: Any,
    leaves: Sequence[Value],
    kinds: Sequence[Type] | None,
    written: Sequence[int] = (),
) -> list[Value]:
    """Return the parts of a function's result, which have these types. With None for them, it is dropped."""
    words, layout = _flatten_all(t, leaves)
    function = bound if kinds is None else functools.partial(_conform, name, kinds, bound)
    site = t.b.make_site(inputs=layout, outputs=None if kinds is None else [], function=function)
    accesses = [
        Access(x, place in written) for place, x in enumerate(leaves) if isinstance(x, Array)
    ]
    call = t.b.call("python", words, site, accesses)
    pure = functools.partial(_apply_purely, bound, kinds is not None, written)
    call.detail = LibraryCall(name, pure, list(map(copy.copy, leaves)), kinds or (), written, True)
    return _read_results(t, call, kinds or ())


def call_eagerly(
    t: Context, name: str, bound: Any, leaves: Sequence[Value], may_view: bool = False
) -> Value:
    """Call a function with the GIL. It may write to its arguments."""
    result, kinds, written = _try_samples(name, bound, leaves, may_view)
    results, t.findings.uses_order = call_python(t, name, bound, leaves, kinds, written), True
    t.note(
        f"{name} is called eagerly, with the GIL: it has no plan for open sizes, or may give a view"
    )
    t.note_write()
    return _arrange_results(result, iter(results))


def call_library(
    t: Context,
    name: str,
    function: Callable[..., Any],
    args: Sequence[Value],
    updates: bool = False,
) -> Value:
    """Return `function(*args)`. If it `updates`, its result is written to the first argument, an array."""
    _check_constants(args)
    bound, leaves = _bind(t, function, args)
    # A plan's results are row-major.
    has_order = name == "asfortranarray" or any(
        isinstance(x, Const) and x.value in ("F", "K", "A") for x in args
    )
    if unions := [x for x in leaves if isinstance(x, Union)]:

        def call(*members: Value) -> Value:
            chosen = dict(zip(unions, members, strict=True))
            return _call_with(
                t, name, bound, [chosen.get(x, x) for x in leaves], updates, has_order
            )

        return t.split(call, *unions)
    return _call_with(t, name, bound, leaves, updates, has_order)


def call_function(
    t: Context, name: str, function: Any, args: Sequence[Value], keywords: Mapping[str, Value]
) -> Value:
    """Return `function(*args, **keywords)`."""
    names, count = list(keywords), len(args)

    def call(*values: Any) -> Any:
        return function(*values[:count], **dict(zip(names, values[count:], strict=True)))

    if not isinstance(out := keywords.get("out"), Array | Lazy):
        return call_library(t, name, call, [*args, *keywords.values()])
    _check_constants([*args, *keywords.values()])
    bound, leaves = _bind(t, call, [*args, *keywords.values()])
    place = max(n for n, x in enumerate(leaves) if x is materialise(t.b, out))
    call_python(t, name, bound, leaves, None, [place])
    t.note(f"{name} is called eagerly, with the GIL, since it has `out`")
    t.note_write()
    return out


def call_method(
    t: Context, owner: Value, name: str, args: Sequence[Value], keywords: Mapping[str, Value]
) -> Value:
    """Return `owner.name(*args, **keywords)`."""

    def call(x: Any, /, *values: Any, **named: Any) -> Any:
        return getattr(x, name)(*values, **named)

    return call_function(t, name, call, [owner, *args], keywords)


def _call_with(
    t: Context, name: str, bound: Any, leaves: Sequence[Value], updates: bool, may_view: bool
) -> Value:
    sources = sum(isinstance(x, Source) for x in leaves)
    if all(isinstance(x, Number | Array | Source) for x in leaves) and sources < 2 and not may_view:
        try:
            plan, result, kinds = _trace(bound, leaves, updates)
        except _ViewError:
            may_view = True
        except Exception:  # it needs sizes or values; a fault comes again when it is tried eagerly
            pass
        else:
            if max(len(leaves) + len(plan.key_sources), len(kinds)) <= LIMITS["feeds"]:
                kinds = _find_python_numbers(name, bound, leaves, kinds)
                function = functools.partial(_apply_purely, bound, True, ())
                detail = LibraryCall(
                    name, function, leaves, () if updates else kinds, [0] * updates, False
                )
                values = call_plan(t, plan, detail)
                t.note(f"{name} runs as a plan")
                if updates:
                    t.note_write()
                return NONE if updates else _arrange_results(result, iter(values))
    if updates:
        return NotImplemented
    return call_eagerly(t, name, bound, leaves, may_view)


def call_eagerly_with(
    t: Context, name: str, function: Callable[..., Any], args: Sequence[Value]
) -> Value:
    """Return `function(*args)` from an eager call, whether or not it has a plan."""
    _check_constants(args)
    return call_eagerly(t, name, *_bind(t, function, args))


def call_for_effect(t: Context, function: Callable[..., Any], args: Sequence[Value]) -> None:
    """Call a function that shows some values, as the caller would see them, and drop its result."""
    bound, leaves = _bind(t, function, args)
    words, layout = _flatten_all(t, leaves)
    t.b.call("python", words, t.b.make_site(inputs=layout, function=bound, shows=True), ())


def _raise(error: Any) -> None:
    raise error


def raise_exception(t: Context, error: Value) -> None:
    """Raise an exception, or an instance of its class."""
    call_for_effect(t, _raise, [error])
    t.b.add("unreachable")
    raise Unreachable


def is_fixed(x: Value) -> bool:
    """Return whether nothing can change what a value shows."""
    parts = (
        x.args
        if isinstance(x, Deferred)
        else x.items
        if isinstance(x, Tuple)
        else getattr(x, "members", None)
    )
    return isinstance(x, Const | Number) if parts is None else all(map(is_fixed, parts))
