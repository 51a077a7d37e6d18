"""`grad` and its kin."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

from nd4py._core.arrays.lib import NDArray, as_operand, asarray
from nd4py._core.errors import DataTypeError, ShapeError
from nd4py._core.plans.lib import flatten, unflatten
from nd4py._ir.subgraph import Gradients, Pullback
from nd4py._ir.trace_stack import open_trace, outside_mode
from nd4py._ir.variable import SDVariable, is_inexact, is_weak
from nd4py._prims.asserts import assert_shape
from nd4py._prims.dtypes import can_cast
from nd4py._prims.opdef import Array, get_public_shape
from nd4py._prims.shape import cast
from nd4py._transforms.autodiff.forward import ForwardTrace
from nd4py._transforms.autodiff.tape import DerivativeTrace, Tape, materialize_grad, transpose
from nd4py._transforms.functionalize.scopes import TapeScope, get_values, transformation
from nd4py._transforms.pytree import Argnums, as_numbers, as_places, check_function, flatten_like

Function = Callable[..., Any]


def _read_primals(name: str, operands: list[Any]) -> list[Any]:
    values = get_values(operands)
    if not all(map(is_inexact, values)):
        place, value = next(pair for pair in enumerate(values) if not is_inexact(pair[1]))
        raise DataTypeError(
            f"{name}: the arguments to differentiate by must be floats, got {value.dtype} "
            f"of shape {get_public_shape(value)} as array {place} among them"
        )
    return values


def _copy_result(x: Any) -> Any:
    """A result may be a read-only view, or an array that the tape needs; the caller gets its own."""
    if not isinstance(x, NDArray):
        return x
    return x.copy() if x.ndim else x[()]


def _copy_gradient(grad: Array | None, like: Array) -> Array:
    return _copy_result(materialize_grad(grad, like))  # type: ignore[no-any-return]


class DifferentiatedCall:
    """One call of a function under a derivative's trace. `inputs` and `outputs` are flat, and not the trace's."""

    trace: DerivativeTrace

    def __init__(self, name: str, primals: Sequence[Any]) -> None:
        self.name, self.aux = name, None
        self.leaves, self.input_structure = flatten(tuple(primals))
        self._operands = list(map(as_operand, self.leaves, itertools.repeat(name)))
        self.inputs = _read_primals(name, self._operands)

    def run(self, fun: Function, watched: list[Any], has_aux: bool) -> None:
        """Call the function on the trace's variables for the inputs."""
        name, self.watched = self.name, watched
        with open_trace(self.trace), TapeScope(name, self.trace) as scope:
            result = fun(
                *unflatten(self.input_structure, map(scope.mode.wrap, watched, self._operands))
            )
            if has_aux:
                if not (isinstance(result, tuple | list) and len(result) == 2):
                    raise TypeError(
                        f"{name}: with has_aux the function must return a pair, got {result!r}"
                    )
                leaves, structure = flatten(result[1])
                result, self.aux = result[0], unflatten(structure, map(self._take_aux, leaves))
            leaves, self.output_structure = flatten(result)
            self.results = get_values(
                [as_operand(x, f"{name}: the function's result") for x in leaves]
            )
        self.outputs = list(map(self.trace.unwrap, self.results))

    @outside_mode
    def _take_aux(self, leaf: Any) -> Any:
        """Return a leaf of `aux` without this derivative. What is not the trace's stays what it is."""
        value = leaf._read() if isinstance(leaf, SDVariable) else leaf
        if self.trace.owns(value) or (value is not leaf and isinstance(value, NDArray)):
            return _copy_result(self.trace.unwrap(value))
        return leaf

    def check_seeds(self, what: str, tree: Any, backward: bool) -> Gradients:
        """Return a user's tangents or cotangents in the types of the values that they belong to."""
        values, structure, other = self.inputs, self.input_structure, "primals"
        if backward:
            values, structure, other = self.outputs, self.output_structure, "the result"
        found: Gradients = []
        for x, leaf in zip(
            values, flatten_like(self.name, what, tree, structure, other), strict=True
        ):
            if not is_inexact(x):
                found.append(None)
                continue
            (seed,) = get_values([as_operand(leaf, f"{self.name}: {what}", x.dtype)])
            if not can_cast(seed.dtype, x.dtype, "same_kind"):
                raise DataTypeError(f"{self.name}: {what} must be {x.dtype}, got {seed.dtype}")
            found.append(assert_shape(cast(seed, x.dtype), x, self.name, f"{what} must have shape"))
        return found

    def value(self) -> Any:
        """Return the function's result."""
        return unflatten(self.output_structure, map(_copy_result, self.outputs))


class RecordedCall(DifferentiatedCall):
    """A call in reverse mode."""

    trace: Tape

    def __init__(
        self, name: str, fun: Function, primals: Sequence[Any], has_aux: bool, borrows: bool = False
    ) -> None:
        self.trace = Tape()
        self.trace.borrows = borrows
        super().__init__(name, primals)
        self.inputs = list(map(self.trace.freeze, self.inputs))
        self.run(fun, list(map(self.trace.watch, self.inputs, map(is_weak, self.leaves))), has_aux)

    def __del__(self) -> None:
        self.trace._close()  # a variable that has escaped refers to it

    def vjp(
        self, grads: Sequence[Array | None], retain_graph: bool = True, owned: bool = False
    ) -> Gradients:
        """Return the inputs' gradients for those of the outputs."""
        return self.trace.backward(
            zip(self.results, grads, strict=True), self.watched, retain_graph, owned
        )

    def give_gradients(self, grads: Sequence[Array | None], retain_graph: bool) -> list[Any]:
        """Return what `vjp` does, as arrays for the user."""
        pairs = zip(self.vjp(grads, retain_graph, True), self.inputs, strict=True)
        return [_copy_gradient(None, x) if grad is None else grad for grad, x in pairs]

    def make_jvp(self, retain_graph: bool = False) -> Pullback:
        """Return what gives the outputs' tangents for those of the inputs."""
        return transpose(lambda grads: self.vjp(grads, retain_graph), self.outputs)


class ForwardCall(DifferentiatedCall):
    """A call in forward mode."""

    def push(
        self, fun: Function, trace: ForwardTrace, tangents: Gradients, has_aux: bool
    ) -> Gradients:
        """Call the function, and return the tangents of its outputs."""
        self.trace, self.inputs = trace, list(map(_copy_input, self.inputs))
        self.run(
            fun, list(map(trace.attach, self.inputs, tangents, map(is_weak, self.leaves))), has_aux
        )
        trace._close()
        return list(map(trace.get_tangent, self.results))


def make_selector(
    name: str, fun: Function, argnums: Argnums
) -> Callable[..., tuple[Function, list[Any]]]:
    """Return what gives, for a call's arguments, `fun` as a function of those at `argnums` alone, and those."""
    check_function(name, "fun", fun)
    numbers = as_numbers(name, "argnums", argnums)

    known: dict[int, list[int]] = {}

    def select(*args: Any, **kwargs: Any) -> tuple[Function, list[Any]]:
        count = len(args)
        places = known.get(count) or known.setdefault(count, as_places(name, numbers, count))

        def partial(*chosen: Any) -> Any:
            given = list(args)
            for place, x in zip(places, chosen, strict=True):
                given[place] = x
            return fun(*given, **kwargs)

        return partial, list(map(args.__getitem__, places))

    return select


def _as_arguments(taped: DifferentiatedCall, argnums: Argnums, leaves: Any) -> Any:
    found = unflatten(taped.input_structure, leaves)
    return found[0] if isinstance(argnums, int) else found


def _gradient(taped: RecordedCall, argnums: Argnums) -> Any:
    name, kind = taped.name, taped.output_structure[0]
    if kind is not ...:
        got = "None" if kind is None else f"a {kind.__name__}; see has_aux"
        raise TypeError(f"{name}: the function must return a scalar, got {got}")
    (out,) = taped.outputs
    if out.ndim:
        raise ShapeError(
            f"{name}: the function must return a scalar, got shape {get_public_shape(out)}"
        )
    if not out.dtype.is_fp_type:
        raise DataTypeError(f"{name}: the function must return a float, got {out.dtype}")
    return _as_arguments(taped, argnums, taped.give_gradients([asarray(1, out.dtype)], False))


def value_and_grad(
    fun: Function, argnums: Argnums = 0, has_aux: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """Return a function that gives the value of `fun` and its gradient; see `grad`.

    With `has_aux`, it gives `((value, aux), gradient)`.

    >>> nd.value_and_grad(lambda x: x * x)(3.0)
    (NDArray(9.), NDArray(6.))
    """
    select = make_selector("value_and_grad", fun, argnums)

    @functools.wraps(fun, updated=())
    @transformation
    def value_and_gradient(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        taped = RecordedCall("value_and_grad", *select(*args, **kwargs), has_aux, True)
        grads = _gradient(taped, argnums)
        return (taped.value(), taped.aux) if has_aux else taped.value(), grads

    return value_and_gradient


def grad(fun: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Return a function that gives the gradient of `fun`, whose result must be a float scalar.

    The gradient is by the argument `argnums`, or a tuple for a sequence of them. An argument may
    be nested tuples, lists, dicts and dataclasses of float arrays; its gradient is nested alike. With `has_aux`,
    `fun` returns `(value, aux)` and the result is `(gradient, aux)`. Outside `jit`, Python's `if`
    and `while` work on the traced values.

    >>> nd.grad(nd.grad(lambda x: x**3))(2.0)
    NDArray(12.)
    """
    select = make_selector("grad", fun, argnums)

    @functools.wraps(fun, updated=())
    @transformation
    def gradient(*args: Any, **kwargs: Any) -> Any:
        taped = RecordedCall("grad", *select(*args, **kwargs), has_aux, True)
        grads = _gradient(taped, argnums)
        return (grads, taped.aux) if has_aux else grads

    return gradient


@transformation
def vjp(fun: Function, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """Return `fun(*primals)`, and a function from a gradient of that result to one for each primal.

    The function may be called many times. With `has_aux`, `fun` returns `(value, aux)`, and `aux`
    comes third.

    >>> value, pullback = nd.vjp(lambda x: x * x, nd.asarray([1.0, 2.0]))
    >>> pullback(nd.asarray([1.0, 10.0]))
    (NDArray([ 2., 40.]),)
    """
    check_function("vjp", "fun", fun)
    taped = RecordedCall("vjp", fun, primals, has_aux)

    @transformation
    def pullback(cotangent: Any) -> Any:
        seeds = taped.check_seeds("the cotangent", cotangent, backward=True)
        return unflatten(taped.input_structure, taped.give_gradients(seeds, True))

    return (taped.value(), pullback, taped.aux)[: 2 + bool(has_aux)]


@transformation
def jvp(
    fun: Function, primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False
) -> tuple[Any, ...]:
    """Return `fun(*primals)`, and its derivative in the direction `tangents`.

    It keeps no intermediate value. With `has_aux`, `fun` returns `(value, aux)`, and `aux` comes third.

    >>> nd.jvp(lambda x, y: x * y, (2.0, 3.0), (1.0, 0.0))
    (NDArray(6.), NDArray(3.))
    """
    check_function("jvp", "fun", fun)
    if not isinstance(primals, tuple | list) or not isinstance(tangents, tuple | list):
        got = f"{type(primals).__name__} and {type(tangents).__name__}"
        raise TypeError(f"jvp: primals and tangents must be tuples or lists, got {got}")
    call = ForwardCall("jvp", primals)
    seeds = [_copy_input(x) for x in call.check_seeds("tangents", tangents, backward=False)]
    found = call.push(fun, ForwardTrace(), seeds, has_aux)
    pushed = unflatten(call.output_structure, map(_copy_gradient, found, call.outputs))
    return (call.value(), pushed, call.aux)[: 2 + bool(has_aux)]


def _copy_input(x: Any) -> Any:
    """The function may write to the caller's array."""
    return asarray(x, copy=True) if isinstance(x, NDArray) else x


@transformation
def linearize(fun: Function, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """Return `fun(*primals)`, and a function from a tangent for each primal to that of the result.

    That gives what `jvp` does, but `fun` runs only once, and what it computed is kept. With `has_aux`, `fun`
    returns `(value, aux)`, and `aux` comes third.

    >>> value, derivative = nd.linearize(lambda x, y: x * y, 2.0, 3.0)
    >>> derivative(1.0, 0.0), derivative(0.0, 1.0)
    (NDArray(3.), NDArray(2.))
    """
    check_function("linearize", "fun", fun)
    taped = RecordedCall("linearize", fun, primals, has_aux)
    push = taped.make_jvp()

    @transformation
    def derivative(*tangents: Any) -> Any:
        found = push(taped.check_seeds("the tangents", tangents, backward=False))
        return unflatten(taped.output_structure, map(_copy_gradient, found, taped.outputs))

    return (taped.value(), derivative, taped.aux)[: 2 + bool(has_aux)]
