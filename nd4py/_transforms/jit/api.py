"""`jit`."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, Protocol, cast

from nd4py._compiler.cache import PlanCache
from nd4py._compiler.execution_plan import ExecutionPlan
from nd4py._compiler.sizes.environment import NeedsExactSizes
from nd4py._compiler.sizes.patterns import MOST_VARIANTS, Symbols, VaryingSizes
from nd4py._core.arrays.lib import NDArray, as_operand, has_same_bits, is_scalar
from nd4py._core.errors import DataTypeError, GraphError, ShapeError
from nd4py._core.plans.lib import flatten, guards_hold, make_signature_key, unflatten
from nd4py._ir.constants import make_scalar_key
from nd4py._ir.trace_stack import traces
from nd4py._ir.variable import PYTHON_SCALARS, SDVariable, is_weak
from nd4py._prims.shape import astype
from nd4py._prims.symbolic_shapes import is_traced
from nd4py._transforms.jit.assignments import apply_changes, watch_containers
from nd4py._transforms.jit.compiled_call import (
    RESULT,
    CompiledCall,
    is_converted,
    is_generator,
    refuse_converted,
)
from nd4py._transforms.jit.on_tape import Function, call_on_tape, find_eager_tape
from nd4py._transforms.pytree import Argnums, as_numbers, check_function

_ARGUMENT = "jit: an argument that is not static"
_VARIANTS = 16


class Compiled(Protocol):
    """What `jit` returns."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

    def plan(self, *args: Any, **kwargs: Any) -> ExecutionPlan: ...

    def clear_cache(self) -> None: ...


def _inline(fun: Callable[..., Any], arguments: Any) -> Any:
    """Give the ops of `fun` to the outer trace, and results of the kind that a plan would."""
    leaves, structure = flatten(arguments)
    operands: list[Any] = [
        x if type(x) in PYTHON_SCALARS or is_generator(x) else as_operand(x, _ARGUMENT)
        for x in leaves
    ]
    copies = [
        (x, x.copy()) for leaf, x in zip(leaves, operands, strict=True) if is_converted(leaf, x)
    ]
    own = unflatten(structure, operands)
    find_changes = watch_containers(own)
    results, result_structure = flatten(fun(*own[0], **own[1]))
    if any(is_traced(x) or not has_same_bits(x, before) for x, before in copies):
        raise refuse_converted("inside another trace")
    if changes := find_changes():
        apply_changes(arguments, changes)
    return unflatten(
        result_structure,
        [x if is_generator(x) else _copy_result(as_operand(x, RESULT)) for x in results],
    )


def _copy_result(x: Any) -> Any:
    if type(x) is SDVariable and not x._weak:
        return x
    copy: Any = astype(x, x.dtype) if is_weak(x) else x
    return copy if type(copy) is SDVariable else copy.copy() if copy.ndim else copy[()]


def _compile(
    fun: Callable[..., Any],
    roots: list[Any],
    structure: tuple[Any, ...],
    leaves: list[Any],
    arrays: list[NDArray],
    stale: CompiledCall | None,
    symbols: Symbols | None,
) -> CompiledCall:
    """Trace a function for the first time, or in place of the trace `stale`, whose pinned arrays have changed."""
    roots = [*roots, *(kind for kind in structure if isinstance(kind, type))]
    may_trace = stale is None or stale.may_trace_captures
    if stale is not None and may_trace:
        try:
            return CompiledCall(
                fun, roots, structure, leaves, arrays, stale.list_volatile(), symbols
            )
        except Exception:  # it needs the values of those arrays; any other fault comes again below
            may_trace = False
    compiled = CompiledCall(fun, roots, structure, leaves, arrays, [], symbols)
    compiled.may_trace_captures = may_trace
    return compiled


def _find_plan(
    plans: PlanCache[CompiledCall], key: tuple[Any, ...], arrays: list[NDArray], sizes: list[int]
) -> tuple[tuple[Any, ...], CompiledCall | None]:
    """Return the key and the plan that suit the arguments and the names, or a free key and None.

    Arguments of one type and shape may have several plans, for their layouts, the values of flags or guards on sizes.
    """
    for variant in range(_VARIANTS):
        entry = plans.get((*key, variant))
        if entry is None or (
            entry.sizes.admits(sizes) and entry.fits(arrays) and entry.has_current_bindings()
        ):
            return (*key, variant), entry
    return (*key, _VARIANTS - 1), None


def _make_static_key(value: Any) -> Any:
    """Tell apart values that are equal but compute differently: 4 and 4.0, or 0.0 and -0.0."""
    if isinstance(value, tuple | frozenset):
        kind = tuple if isinstance(value, tuple) else frozenset
        return type(value), kind(map(_make_static_key, value))
    if type(value) is NDArray and is_scalar(value):
        return make_scalar_key(value)
    if fields := getattr(type(value), "__dataclass_fields__", None):
        compared = (getattr(value, name) for name, field in fields.items() if field.compare)
        return value, _make_static_key(tuple(compared))
    return type(value), repr(value) if isinstance(value, float | complex) else value


def _list_static(
    numbers: tuple[int, ...], names: Sequence[str], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> dict[int | str, Any]:
    """Return the static arguments by place or name."""
    places = {number % len(args) for number in numbers if -len(args) <= number < len(args)}
    static: dict[int | str, Any] = {place: args[place] for place in sorted(places)}
    static.update((name, kwargs[name]) for name in names if name in kwargs)
    return static


def _split_static(
    fun: Callable[..., Any],
    numbers: tuple[int, ...],
    names: Sequence[str],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> tuple[Callable[..., Any], tuple[Any, ...], tuple[Any, ...], dict[str, Any]]:
    """Return `fun` with its static arguments bound, their key, and the other arguments."""
    static = _list_static(numbers, names, args, kwargs)
    named = {name: x for name, x in static.items() if isinstance(name, str)}
    key = tuple((where, _make_static_key(value)) for where, value in static.items())
    try:
        hash(key)
    except TypeError as error:
        raise TypeError(
            f"jit: static arguments must be hashable, got one that is not ({error})"
        ) from None

    def bound(*traced: Any, **keywords: Any) -> Any:
        return fun(
            *(static.get(place, x) for place, x in enumerate(traced)),
            **keywords,
            **named,
        )

    others = tuple(None if place in static else x for place, x in enumerate(args))
    return bound, key, others, {name: x for name, x in kwargs.items() if name not in named}


def _resolve_static(
    fun: Callable[..., Any], numbers: tuple[int, ...], names: tuple[str, ...]
) -> tuple[tuple[int, ...], tuple[str, ...]]:
    """A static parameter is static whether it is passed by position or by name."""
    try:
        parameters = inspect.signature(fun).parameters.values()
    except ValueError:
        return numbers, names
    either = [(i, p.name) for i, p in enumerate(parameters) if p.kind is p.POSITIONAL_OR_KEYWORD]
    static = [(place, name) for place, name in either if place in numbers or name in names]
    return (*numbers, *(place for place, _ in static)), (*names, *(name for _, name in static))


class _Runner:
    """Finds, compiles and runs the plans of one function."""

    def __init__(self) -> None:
        self.plans: PlanCache[CompiledCall] = PlanCache()
        # The kinds of call whose ops a tape must take one by one.
        self._inlined: set[Any] = set()
        self._varying = VaryingSizes()

    def clear(self) -> None:
        """Forget all plans."""
        self.plans.clear()
        self._inlined.clear()
        self._varying = VaryingSizes()

    def _find_entry(
        self, key: tuple[Any, ...], call: tuple[Any, ...], symbols: Symbols | None
    ) -> CompiledCall:
        """Return a plan that holds for a call, which has the first arguments of `_compile`."""
        plans, arrays, sizes = self.plans, call[-1], symbols[1] if symbols else []
        found, entry = _find_plan(plans, key, arrays, sizes)
        if entry is None or not guards_hold(entry.guards):
            if symbols and found[-1] >= MOST_VARIANTS:
                raise NeedsExactSizes
            # Plans that can never run again would keep old arrays alive.
            plans.drop_if(lambda other: not other.may_hold_again())
            found = _find_plan(plans, key, arrays, sizes)[0]
            entry = _compile(*call, entry, symbols)  # type: ignore[call-arg]
            if entry.is_reusable:
                plans.put(found, entry)
        return entry

    def _find_any_entry(self, key: tuple[Any, ...], call: tuple[Any, ...]) -> CompiledCall:
        """Return a plan for symbols if the function has met other sizes, and else one for the exact sizes."""
        structure, signature, static = key
        kind = structure, static, tuple(code if code < 0 else 0 for code in signature)
        if symbols := self._varying.generalise(kind, signature):
            # A fault comes again below, with the real sizes.
            with contextlib.suppress(Exception, NeedsExactSizes):
                return self._find_entry((structure, symbols[0], static), call, symbols)
        entry = self._find_entry(key, call, None)
        has_failed = symbols or not entry.is_reusable
        self._varying.note(kind, signature, set(signature) if has_failed else entry.read_sizes)
        return entry

    def _run_traced(
        self, function: Function, roots: list[Any], static: tuple[Any, ...], arguments: Any
    ) -> Any:
        if (tape := find_eager_tape()) is None:
            return _inline(function, arguments)
        kind = static, flatten(arguments)[1]

        def run(forward: Function, values: Any, key: Any) -> Any:
            return self.run(forward, roots, (*static, (key,)), values, False)

        if kind not in self._inlined:
            # It may have effects, or need values. A fault of its own comes again below.
            with contextlib.suppress(Exception):
                return call_on_tape(tape, function, roots, arguments, run)
        result = _inline(function, arguments)
        self._inlined.add(kind)
        return result

    def run(
        self,
        function: Function,
        roots: list[Any],
        static: tuple[Any, ...],
        arguments: Any,
        return_plan: bool,
    ) -> Any:
        """Return the result of a function whose static arguments are bound. Its guards start from `roots`."""
        (leaves, structure), plans = flatten(arguments), self.plans
        try:
            signature, arrays = make_signature_key(leaves, _ARGUMENT)
        except DataTypeError:
            generators = tuple(map(is_generator, leaves))
            others = [leaf for leaf, flag in zip(leaves, generators, strict=True) if not flag]
            (signature, arrays), static = (
                make_signature_key(others, _ARGUMENT),
                (*static, generators),
            )
        if signature is None or traces.open:  # even with a plan: `fun` may capture variables
            if return_plan:
                raise GraphError("plan: needs arrays outside any trace, got a traced call")
            return self._run_traced(function, roots, static, arguments)
        entry = plans.get((structure, signature, static, 0))
        if entry is None or not (
            (entry.layout is None or entry.fits(arrays)) and guards_hold(entry.guards)
        ):
            call = function, roots, structure, leaves, arrays
            entry = self._find_any_entry((structure, signature, static), call)
        if return_plan:
            return ExecutionPlan(entry.plan, entry.list_feeds(arrays, leaves))
        if entry.sizes.hints and entry.can_run_again:
            try:
                return entry.run(arrays, leaves, arguments)
            except ShapeError:  # a function may take more shapes where it knows them
                call = function, roots, structure, leaves, arrays
            entry = self._find_entry((structure, signature, static), call, None)
        return entry.run(arrays, leaves, arguments)


def jit(
    fun: Callable[..., Any] | None = None,
    *,
    static_argnums: Argnums = (),
    static_argnames: str | Sequence[str] = (),
) -> Compiled:
    """Return `fun` compiled to a plan that runs in C, with its element-wise ops fused.

    `fun` is traced for the types and shapes of its arguments, and once more for all values of the sizes that
    then change. If it reads such a size, as `x.shape` does, it is traced for each.
    Arguments and results may be nested tuples, lists, dicts and dataclasses. Arrays that
    `fun` captures are read at each call, and its writes to them and to its arguments take effect.
    Static arguments stay Python values, and each new value traces again, as does a new binding of
    a name that `fun` reads. The result's `plan(*args)` gives the `ExecutionPlan`, and
    `clear_cache()` forgets all plans.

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
        numbers, names = _resolve_static(fun, numbers, names)
    runner = _Runner()
    run = runner.run

    def call(args: tuple[Any, ...], kwargs: dict[str, Any], return_plan: bool) -> Any:
        if not (numbers or names):
            return run(fun, [fun], (), (args, kwargs), return_plan)
        function, static, *rest = _split_static(fun, numbers, names, args, kwargs)
        roots = [fun, *_list_static(numbers, names, args, kwargs).values()]
        return run(function, roots, static, tuple(rest), return_plan)

    @functools.wraps(fun, updated=())
    def compiled(*args: Any, **kwargs: Any) -> Any:
        return call(args, kwargs, False)

    vars(compiled).update(
        plan=lambda *args, **kwargs: call(args, kwargs, True), clear_cache=runner.clear
    )
    return cast("Compiled", compiled)
