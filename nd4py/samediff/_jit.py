"""`jit`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol, cast

from nd4py._core.arrays.lib import as_operand
from nd4py._core.dtypes import DataType
from nd4py._core.errors import GraphError
from nd4py._core.plans.lib import Plan, exact_signature, flatten, unflatten
from nd4py.ops._record import Dims
from nd4py.ops._shapes import astype
from nd4py.samediff._graph import PYTHON_SCALARS, SDVariable
from nd4py.samediff._inspection import ExecutionPlan
from nd4py.samediff._lowering import Lowering
from nd4py.samediff._planning import PlanCache, make_plan
from nd4py.samediff._traces import traces, tracing
from nd4py.samediff._trees import Argnums, as_numbers, check_function


class Compiled(Protocol):
    """What `jit` returns."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

    def plan(self, *args: Any, **kwargs: Any) -> ExecutionPlan: ...

    def clear_cache(self) -> None: ...


def compile_call(
    fun: Callable[..., Any],
    structure: tuple[Any, ...],
    leaves: Iterable[tuple[DataType, Dims, bool]],
) -> tuple[Plan, tuple[Any, ...]]:
    """Return a plan and its results' structure. A leaf is a type, a shape, and whether it is weak."""
    graph = Lowering()
    feeds = [graph.feed(*leaf) for leaf in leaves]
    args, kwargs = unflatten(structure, feeds)
    with tracing(graph):
        results, result_structure = flatten(fun(*args, **kwargs))
    return make_plan(
        graph, [as_operand(x, "jit: the function's result") for x in results]
    ), result_structure


def _inlined(
    fun: Callable[..., Any], structure: tuple[Any, ...], leaves: list[Any], arrays: list[Any]
) -> Any:
    """Give the ops of `fun` to the outer trace, and results of the kind that a plan would."""
    pairs = zip(leaves, arrays, strict=True)
    args, kwargs = unflatten(structure, [x if type(x) in PYTHON_SCALARS else a for x, a in pairs])
    results, result_structure = flatten(fun(*args, **kwargs))
    operands = [as_operand(x, "jit: the function's result") for x in results]
    return unflatten(
        result_structure,
        [x if isinstance(x, SDVariable) and not x._weak else astype(x, x.dtype) for x in operands],
    )


def _exact_key(value: Any) -> Any:
    """Tell apart values that are equal but compute differently: 4 and 4.0, or 0.0 and -0.0."""
    if isinstance(value, tuple | frozenset):
        kind = tuple if isinstance(value, tuple) else frozenset
        return type(value), kind(map(_exact_key, value))
    if fields := getattr(type(value), "__dataclass_fields__", None):
        compared = (getattr(value, name) for name, field in fields.items() if field.compare)
        return value, _exact_key(tuple(compared))
    return type(value), repr(value) if isinstance(value, float | complex) else value


def _split_static(
    fun: Callable[..., Any],
    numbers: tuple[int, ...],
    names: Sequence[str],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> tuple[Callable[..., Any], tuple[Any, ...], tuple[Any, ...], dict[str, Any]]:
    """Return `fun` with its static arguments bound, their key, and the other arguments."""
    places = {number % len(args) for number in numbers if -len(args) <= number < len(args)}
    named = {name: kwargs[name] for name in names if name in kwargs}
    static = [*((place, args[place]) for place in sorted(places)), *named.items()]
    key = tuple((where, _exact_key(value)) for where, value in static)
    try:
        hash(key)
    except TypeError as error:
        raise TypeError(f"jit: static arguments must be hashable, got an {error}") from None

    def bound(*traced: Any, **keywords: Any) -> Any:
        return fun(
            *(args[place] if place in places else x for place, x in enumerate(traced)),
            **keywords,
            **named,
        )

    others = tuple(None if place in places else x for place, x in enumerate(args))
    return bound, key, others, {name: x for name, x in kwargs.items() if name not in named}


def _static_both_ways(
    fun: Callable[..., Any], numbers: tuple[int, ...], names: tuple[str, ...]
) -> tuple[tuple[int, ...], tuple[str, ...]]:
    """A static parameter is static whether it is passed by position or by name."""
    import inspect  # slow to import, and needed only here

    try:
        parameters = inspect.signature(fun).parameters.values()
    except ValueError:
        return numbers, names
    either = [(i, p.name) for i, p in enumerate(parameters) if p.kind is p.POSITIONAL_OR_KEYWORD]
    static = [(place, name) for place, name in either if place in numbers or name in names]
    return (*numbers, *(place for place, _ in static)), (*names, *(name for _, name in static))


def jit(
    fun: Callable[..., Any] | None = None,
    *,
    static_argnums: Argnums = (),
    static_argnames: str | Sequence[str] = (),
) -> Compiled:
    """Return `fun` compiled to a plan that runs in C, with its element-wise ops fused.

    `fun` is traced once for each set of argument shapes and types; sizes that depend on data need
    no new trace. Arguments and results may be nested tuples, lists and dicts. Arrays that `fun`
    captures are copied when it is traced. Static arguments stay Python values, and each new value
    traces again. The result's `plan(*args)` gives the `ExecutionPlan`, and `clear_cache()` forgets all plans.

    >>> step = nd.jit(lambda x: nd.sum(nd.tanh(x) * 2))
    >>> step(nd.zeros(3))
    NDArray(0.)
    """
    if fun is None:  # as in `@nd.jit(static_argnums=1)`
        return cast(
            "Compiled",
            functools.partial(jit, static_argnums=static_argnums, static_argnames=static_argnames),
        )
    check_function("jit", "fun", fun)
    numbers = as_numbers("jit", "static_argnums", static_argnums)
    names = (static_argnames,) if isinstance(static_argnames, str) else tuple(static_argnames)
    if numbers or names:
        numbers, names = _static_both_ways(fun, numbers, names)
    plans: PlanCache[tuple[Plan, tuple[Any, ...]]] = PlanCache()

    def call(args: tuple[Any, ...], kwargs: dict[str, Any], shows: bool) -> Any:
        function, static = fun, ()
        if numbers or names:
            function, static, args, kwargs = _split_static(fun, numbers, names, args, kwargs)
        leaves, structure = flatten((args, kwargs))
        signature, arrays = exact_signature(leaves, "jit: an argument that is not static")
        if signature is None or traces.open:  # even with a plan: `fun` may capture variables
            if shows:
                raise GraphError("plan: needs arrays outside any trace, got a traced call")
            return _inlined(function, structure, leaves, arrays)
        key = (structure, signature, static)
        entry = plans.get(key)
        if entry is None:
            pairs = zip(arrays, leaves, strict=True)
            specs = [(x.dtype, x.shape, type(leaf) in PYTHON_SCALARS) for x, leaf in pairs]
            entry = plans.put(key, compile_call(function, structure, specs))
        return (
            ExecutionPlan(entry[0], arrays) if shows else unflatten(entry[1], entry[0].run(arrays))
        )

    @functools.wraps(fun, updated=())
    def compiled(*args: Any, **kwargs: Any) -> Any:
        return call(args, kwargs, False)

    vars(compiled).update(
        plan=lambda *args, **kwargs: call(args, kwargs, True), clear_cache=lambda: plans.clear()
    )
    return cast("Compiled", compiled)
