"""`grad` and its kin. All of them walk a tape backward; a forward derivative does so twice."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from nd4py._core.arrays.lib import NDArray, as_operand, asarray
from nd4py._core.errors import DataTypeError, ShapeError
from nd4py._core.plans.lib import flatten, unflatten
from nd4py.ops._creation import positions
from nd4py.ops._dimensions import moved, reshaped, sizes_of
from nd4py.ops._record import Array, shown_shape
from nd4py.ops._shapes import cast, expand_dims, merge_axes, require_shape
from nd4py.ops._types import can_cast
from nd4py.samediff._batching import mapped, with_batch
from nd4py.samediff._constructs import Gradients, Pullback
from nd4py.samediff._graph import SDVariable, is_continuous, is_weak
from nd4py.samediff._scopes import TapeScope, get_values, transformation
from nd4py.samediff._tape import Tape, linearised, or_zeros
from nd4py.samediff._traces import outside_mode, tracing
from nd4py.samediff._trees import Argnums, as_numbers, as_places, check_function, leaves_like

Function = Callable[..., Any]


def _watch(name: str, tape: Tape, place: int, leaf: Any) -> SDVariable:
    (value,) = get_values([as_operand(leaf, name)])
    if not is_continuous(value):
        raise DataTypeError(
            f"{name}: the arguments to differentiate by must be floats, got {value.dtype} "
            f"of shape {shown_shape(value)} as array {place} among them"
        )
    own = asarray(value, copy=True) if isinstance(value, NDArray) else value
    return tape.watch(own, is_weak(leaf))


def _own(x: Any) -> Any:
    """A result may be a read-only view, or an array that the tape needs; the caller gets its own."""
    if not isinstance(x, NDArray):
        return x
    return x.copy() if x.ndim else x[()]


def _owned(grad: Array | None, like: Array) -> Array:
    return _own(or_zeros(grad, like))  # type: ignore[no-any-return]


class _Taped:
    """One call of `fun`, recorded. `inputs` and `outputs` are flat, and not the tape's."""

    def __init__(self, name: str, fun: Function, primals: Sequence[Any], has_aux: bool) -> None:
        self.name, self.tape, self.aux = name, Tape(), None
        leaves, self.input_structure = flatten(tuple(primals))
        self.watched = [_watch(name, self.tape, place, x) for place, x in enumerate(leaves)]
        with tracing(self.tape), TapeScope(name, self.tape) as scope:
            likes = (as_operand(x, name) for x in leaves)
            result = fun(
                *unflatten(self.input_structure, map(scope.mode.wrap, self.watched, likes))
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
        self.inputs = list(map(self.tape.unwrap, self.watched))
        self.outputs = list(map(self.tape.unwrap, self.results))

    @outside_mode
    def _take_aux(self, leaf: Any) -> Any:
        """Return a leaf of `aux` without this tape's gradient. What is not the tape's stays what it is."""
        value = leaf._read() if isinstance(leaf, SDVariable) else leaf
        if self.tape.owns(value) or (value is not leaf and isinstance(value, NDArray)):
            return _own(self.tape.unwrap(value))
        return leaf

    def __del__(self) -> None:
        self.tape._close()  # its nodes refer to it

    def pull(self, grads: Sequence[Array | None], again: bool = True) -> Gradients:
        """Return the inputs' gradients for those of the outputs."""
        return self.tape.gradients(zip(self.results, grads, strict=True), self.watched, again)

    def pusher(self) -> Pullback:
        """Return what gives the outputs' tangents for those of the inputs.

        `pull` is linear, so its own gradient is its transpose, wherever it is taken.
        """
        zeros = [or_zeros(None, x) for x in self.outputs]
        needs = list(map(is_continuous, zeros))
        return linearised(lambda grads: self.pull(grads, again=False), zeros, needs)[1]

    def seeds(self, what: str, tree: Any, backward: bool) -> Gradients:
        """Return a user's tangents or cotangents in the types of the values that they belong to."""
        values, structure, other = (
            (self.outputs, self.output_structure, "the result")
            if backward
            else (self.inputs, self.input_structure, "primals")
        )
        found: Gradients = []
        for x, leaf in zip(
            values, leaves_like(self.name, what, tree, structure, other), strict=True
        ):
            if not is_continuous(x):
                found.append(None)
                continue
            (seed,) = get_values([as_operand(leaf, f"{self.name}: {what}", x.dtype)])
            if not can_cast(seed.dtype, x.dtype, "same_kind"):
                raise DataTypeError(f"{self.name}: {what} must be {x.dtype}, got {seed.dtype}")
            found.append(
                require_shape(cast(seed, x.dtype), x, self.name, f"{what} must have shape")
            )
        return found

    def value(self) -> Any:
        """Return the function's result."""
        return unflatten(self.output_structure, map(_own, self.outputs))


def _by_arguments(
    name: str, fun: Function, argnums: Argnums, has_aux: bool
) -> Callable[..., _Taped]:
    check_function(name, "fun", fun)
    numbers = as_numbers(name, "argnums", argnums)

    def record(*args: Any, **kwargs: Any) -> _Taped:
        places = as_places(name, numbers, len(args))

        def partial(*chosen: Any) -> Any:
            traced = dict(zip(places, chosen, strict=True))
            return fun(*(traced.get(place, arg) for place, arg in enumerate(args)), **kwargs)

        return _Taped(name, partial, [args[place] for place in places], has_aux)

    return record


def _as_arguments(taped: _Taped, argnums: Argnums, leaves: Any) -> Any:
    found = unflatten(taped.input_structure, leaves)
    return found if isinstance(argnums, Sequence) else found[0]


def _gradient(taped: _Taped, argnums: Argnums) -> Any:
    name, kind = taped.name, taped.output_structure[0]
    if kind is not ...:
        got = "None" if kind is None else f"a {kind.__name__}; see has_aux"
        raise TypeError(f"{name}: the function must return a scalar, got {got}")
    (out,) = taped.outputs
    if out.ndim:
        raise ShapeError(f"{name}: the function must return a scalar, got shape {shown_shape(out)}")
    if not out.dtype.is_fp_type:
        raise DataTypeError(f"{name}: the function must return a float, got {out.dtype}")
    found = taped.pull([asarray(1, out.dtype)], again=False)
    return _as_arguments(taped, argnums, map(_owned, found, taped.inputs))


def value_and_grad(
    fun: Function, argnums: Argnums = 0, has_aux: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """Return a function that gives the value of `fun` and its gradient; see `grad`.

    With `has_aux`, it gives `((value, aux), gradient)`.

    >>> nd.value_and_grad(lambda x: x * x)(3.0)
    (NDArray(9.), NDArray(6.))
    """
    record = _by_arguments("value_and_grad", fun, argnums, has_aux)

    @functools.wraps(fun, updated=())
    @transformation
    def value_and_gradient(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        taped = record(*args, **kwargs)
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
    record = _by_arguments("grad", fun, argnums, has_aux)

    @functools.wraps(fun, updated=())
    @transformation
    def gradient(*args: Any, **kwargs: Any) -> Any:
        taped = record(*args, **kwargs)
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
    taped = _Taped("vjp", fun, primals, has_aux)

    @transformation
    def pullback(cotangent: Any) -> Any:
        found = taped.pull(taped.seeds("the cotangent", cotangent, backward=True))
        return unflatten(taped.input_structure, map(_owned, found, taped.inputs))

    return (taped.value(), pullback, taped.aux)[: 2 + bool(has_aux)]


@transformation
def jvp(
    fun: Function, primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False
) -> tuple[Any, ...]:
    """Return `fun(*primals)`, and its derivative in the direction `tangents`.

    With `has_aux`, `fun` returns `(value, aux)`, and `aux` comes third.

    >>> nd.jvp(lambda x, y: x * y, (2.0, 3.0), (1.0, 0.0))
    (NDArray(6.), NDArray(3.))
    """
    check_function("jvp", "fun", fun)
    if not isinstance(primals, tuple | list) or not isinstance(tangents, tuple | list):
        got = f"{type(primals).__name__} and {type(tangents).__name__}"
        raise TypeError(f"jvp: primals and tangents must be tuples or lists, got {got}")
    taped = _Taped("jvp", fun, primals, has_aux)
    found = taped.pusher()(taped.seeds("tangents", tangents, backward=False))
    pushed = unflatten(taped.output_structure, map(_owned, found, taped.outputs))
    return (taped.value(), pushed, taped.aux)[: 2 + bool(has_aux)]


def _blocks(linear: Pullback, sources: list[Array], targets: list[Array]) -> list[list[Array]]:
    """Return a linear map's results for each unit vector: by source, then by target, with a row each."""
    blocks = []
    for place, source in enumerate(sources):
        places = positions(merge_axes(source, source.ndim))
        count = sizes_of(places)[0]
        units = reshaped(
            cast(expand_dims(places, 1) == places, source.dtype), [count, *sizes_of(source)]
        )

        def one(unit: list[Any], place: int = place) -> list[Any]:
            seeds = [unit[0] if other == place else None for other in range(len(sources))]
            return list(map(or_zeros, linear(seeds), targets))

        found, flags = mapped(one, [units], [True], count)
        blocks.append(
            [x if flag else with_batch(x, count) for x, flag in zip(found, flags, strict=True)]
        )
    return blocks


def _jacobian(name: str, fun: Function, argnums: Argnums, has_aux: bool) -> Function:
    record = _by_arguments(name, fun, argnums, has_aux)

    @functools.wraps(fun, updated=())
    @transformation
    def matrix(*args: Any, **kwargs: Any) -> Any:
        taped = record(*args, **kwargs)
        inputs, outputs = taped.inputs, taped.outputs
        for x in outputs:
            if not x.dtype.is_fp_type:
                raise DataTypeError(f"{name}: the function must return floats, got {x.dtype}")
        fixed = all(
            x.dtype.is_fp_type and min(x._dims, default=0) >= 0 for x in (*inputs, *outputs)
        )
        if fixed and sum(x.size for x in inputs) < sum(x.size for x in outputs):
            columns = _blocks(taped.pusher(), inputs, outputs)
            blocks = [[moved(x[row], 0, -1) for x in columns] for row in range(len(outputs))]
        else:
            blocks = _blocks(taped.pull, outputs, inputs)
        found = [
            _as_arguments(
                taped,
                argnums,
                [
                    _own(cast(reshaped(block, [*sizes_of(out), *sizes_of(x)]), x.dtype))
                    for block, x in zip(row, inputs, strict=True)
                ],
            )
            for row, out in zip(blocks, outputs, strict=True)
        ]
        result = unflatten(taped.output_structure, found)
        return (result, taped.aux) if has_aux else result

    return matrix


def jacobian(fun: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Return a function that gives each derivative of `fun`: the result's axes, then the argument's.

    It works forward or backward, whichever has fewer directions. `argnums` and `has_aux` are as for `grad`.

    >>> nd.jacobian(lambda x: x * x[0])(nd.asarray([2.0, 3.0])).tolist()
    [[4.0, 0.0], [3.0, 2.0]]
    """
    return _jacobian("jacobian", fun, argnums, has_aux)


def hessian(fun: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Return a function that gives the second derivatives of `fun`: the Jacobian of its Jacobian.

    >>> nd.hessian(lambda x: x[0] * x[1] ** 2)(nd.asarray([2.0, 3.0])).tolist()
    [[0.0, 6.0], [6.0, 4.0]]
    """
    return _jacobian("hessian", _jacobian("hessian", fun, argnums, has_aux), argnums, has_aux)
