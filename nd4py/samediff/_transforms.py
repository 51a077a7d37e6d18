"""`grad`, `value_and_grad` and `jit`."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from nd4py._core.arrays.lib import NDArray, as_operand, asarray
from nd4py._core.dtypes import DataType
from nd4py._core.errors import DataTypeError, ShapeError
from nd4py._core.plans.lib import Plan, exact_signature, flatten, unflatten
from nd4py.ops._creation import zeros_like
from nd4py.ops._record import Array, Dims, shown_shape
from nd4py.ops._shapes import astype
from nd4py.samediff._graph import Graph, SDVariable
from nd4py.samediff._lowering import Lowering
from nd4py.samediff._planning import PlanCache, make_plan
from nd4py.samediff._tape import Tape, is_continuous

Argnums = int | Sequence[int]
_PYTHON_SCALARS = (bool, int, float, complex)


class _Traces(threading.local):
    depth = 0
    compiling = 0  # of those traces


_traces = _Traces()


@contextlib.contextmanager
def _tracing(graph: Graph) -> Iterator[None]:
    _traces.depth += 1
    _traces.compiling += isinstance(graph, Lowering)
    try:
        yield
    except BaseException:
        graph._close()
        raise
    finally:
        _traces.depth -= 1
        _traces.compiling -= isinstance(graph, Lowering)


@contextlib.contextmanager
def untraced() -> Iterator[None]:
    """Run a kernel that is written in Python as no part of the traces that happen to be open."""
    before = _traces.depth, _traces.compiling
    _traces.depth = _traces.compiling = 0
    try:
        yield
    finally:
        _traces.depth, _traces.compiling = before


def is_compiling() -> bool:
    """Return whether `jit` is tracing a function on this thread."""
    return _traces.compiling > 0


def _as_numbers(name: str, what: str, function: Any, argnums: Argnums) -> tuple[int, ...]:
    if not callable(function):
        raise TypeError(f"{name}: needs a function, got {type(function).__name__}")
    numbers = tuple(argnums) if isinstance(argnums, Sequence) else (argnums,)
    if not all(isinstance(number, int) for number in numbers):
        raise TypeError(f"{name}: {what} must be an integer or a sequence of them, got {argnums!r}")
    return numbers


def _places(name: str, numbers: tuple[int, ...], count: int) -> list[int]:
    if not all(-count <= number < count for number in numbers):
        raise TypeError(
            f"{name}: argnums must be among the {count} positional arguments, got {numbers}"
        )
    places = [number % count for number in numbers]
    if len(set(places)) < len(places):
        raise ValueError(f"{name}: argnums must not repeat an argument, got {numbers}")
    return places


def _watch(name: str, tape: Tape, place: int, leaf: Any) -> SDVariable:
    value = as_operand(leaf, name)
    if not is_continuous(value):
        raise DataTypeError(
            f"{name}: the arguments to differentiate by must be floats, got {value.dtype} "
            f"of shape {shown_shape(value)} as array {place} among them"
        )
    weak = type(leaf) in (float, complex) or getattr(leaf, "_weak", False)
    return tape.watch(asarray(value, copy=True) if isinstance(value, NDArray) else value, weak)


def _scalar_result(name: str, result: Any) -> Array:
    if isinstance(result, tuple | list | dict):
        raise TypeError(
            f"{name}: the function must return a scalar, got a {type(result).__name__}; see has_aux"
        )
    value = as_operand(result, f"{name}: the function's result")
    if value.ndim:
        raise ShapeError(
            f"{name}: the function must return a scalar, got shape {shown_shape(value)}"
        )
    if not value.dtype.is_fp_type:
        raise DataTypeError(f"{name}: the function must return a float, got {value.dtype}")
    return value


def _owned(grad: Array | None, like: Array) -> Array:
    """A gradient may be a read-only view, or another gradient's array; the caller gets its own."""
    if grad is None:
        return zeros_like(like)
    return grad.copy() if isinstance(grad, NDArray) else grad


def _differentiated(
    name: str, fun: Callable[..., Any], argnums: Argnums, has_aux: bool
) -> Callable[..., Any]:
    numbers = _as_numbers(name, "argnums", fun, argnums)

    def value_and_gradient(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        places = _places(name, numbers, len(args))
        leaves, structure = flatten(tuple(args[place] for place in places))
        tape = Tape()
        watched = [_watch(name, tape, place, leaf) for place, leaf in enumerate(leaves)]
        traced = dict(zip(places, unflatten(structure, watched), strict=True))
        with _tracing(tape):
            result = fun(*(traced.get(place, arg) for place, arg in enumerate(args)), **kwargs)
            if has_aux and not (isinstance(result, tuple | list) and len(result) == 2):
                raise TypeError(
                    f"{name}: with has_aux the function must return a pair, got {result!r}"
                )
            out = _scalar_result(name, result[0] if has_aux else result)
        found = tape.gradients([(out, asarray(1, out.dtype))], watched)
        grads = unflatten(structure, map(_owned, found, map(tape.unwrap, watched)))
        leaves, structure = flatten((out, result[1]) if has_aux else out)
        value = unflatten(structure, map(tape.unwrap, leaves))
        return value, grads if isinstance(argnums, Sequence) else grads[0]

    return value_and_gradient


def value_and_grad(
    fun: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """Return a function that gives the value of `fun` and its gradient; see `grad`.

    With `has_aux`, it gives `((value, aux), gradient)`.

    >>> nd.value_and_grad(lambda x: x * x)(3.0)
    (NDArray(9.), NDArray(6.))
    """
    return functools.wraps(fun)(_differentiated("value_and_grad", fun, argnums, has_aux))


def grad(
    fun: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """Return a function that gives the gradient of `fun`, whose result must be a float scalar.

    The gradient is by the argument `argnums`, or a tuple for a sequence of them. An argument may
    be nested tuples, lists and dicts of float arrays; its gradient is nested alike. With `has_aux`,
    `fun` returns `(value, aux)` and the result is `(gradient, aux)`. Outside `jit`, Python's `if`
    and `while` work on the traced values.

    >>> nd.grad(nd.grad(lambda x: x**3))(2.0)
    NDArray(12.)
    """
    both = _differentiated("grad", fun, argnums, has_aux)

    @functools.wraps(fun)
    def gradient(*args: Any, **kwargs: Any) -> Any:
        value, grads = both(*args, **kwargs)
        return (grads, value[1]) if has_aux else grads

    return gradient


def compile_call(
    fun: Callable[..., Any],
    structure: tuple[Any, ...],
    leaves: Iterable[tuple[DataType, Dims, bool]],
) -> tuple[Plan, tuple[Any, ...]]:
    """Return a plan and its results' structure. A leaf is a type, a shape, and whether it is weak."""
    graph = Lowering()
    feeds = [graph.feed(*leaf) for leaf in leaves]
    args, kwargs = unflatten(structure, feeds)
    with _tracing(graph):
        results, result_structure = flatten(fun(*args, **kwargs))
    return make_plan(
        graph, [as_operand(x, "jit: the function's result") for x in results]
    ), result_structure


def _inlined(
    fun: Callable[..., Any], structure: tuple[Any, ...], leaves: list[Any], arrays: list[Any]
) -> Any:
    """Give the ops of `fun` to the outer trace, and results of the kind that a plan would."""
    pairs = zip(leaves, arrays, strict=True)
    args, kwargs = unflatten(structure, [x if type(x) in _PYTHON_SCALARS else a for x, a in pairs])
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
    fun: Callable[..., Any],
    *,
    static_argnums: Argnums = (),
    static_argnames: str | Sequence[str] = (),
) -> Callable[..., Any]:
    """Return `fun` compiled to a plan that runs in C, with its element-wise ops fused.

    `fun` is traced once for each set of argument shapes and types; sizes that depend on data need
    no new trace. Arguments and results may be nested tuples, lists and dicts. Arrays that `fun`
    captures are copied when it is traced. Static arguments stay Python values, and each new value
    traces again.

    >>> step = nd.jit(lambda x: nd.sum(nd.tanh(x) * 2))
    >>> step(nd.zeros(3))
    NDArray(0.)
    """
    numbers = _as_numbers("jit", "static_argnums", fun, static_argnums)
    names = (static_argnames,) if isinstance(static_argnames, str) else tuple(static_argnames)
    if numbers or names:
        numbers, names = _static_both_ways(fun, numbers, names)
    plans: PlanCache[tuple[Plan, tuple[Any, ...]]] = PlanCache()

    @functools.wraps(fun)
    def compiled(*args: Any, **kwargs: Any) -> Any:
        function, static = fun, ()
        if numbers or names:
            function, static, args, kwargs = _split_static(fun, numbers, names, args, kwargs)
        leaves, structure = flatten((args, kwargs))
        signature, arrays = exact_signature(leaves, "jit: an argument that is not static")
        if signature is None or _traces.depth:  # even with a plan: `fun` may capture variables
            return _inlined(function, structure, leaves, arrays)
        key = (structure, signature, static)
        entry = plans.get(key)
        if entry is None:
            pairs = zip(arrays, leaves, strict=True)
            specs = [(x.dtype, x.shape, type(leaf) in _PYTHON_SCALARS) for x, leaf in pairs]
            entry = plans.put(key, compile_call(function, structure, specs))
        return unflatten(entry[1], entry[0].run(arrays))

    return compiled
