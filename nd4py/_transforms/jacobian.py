"""Jacobians and Hessians, which map a derivative over all unit vectors."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Callable
from typing import Any

from nd4py._core.errors import DataTypeError
from nd4py._core.plans.lib import unflatten
from nd4py._ir.subgraph import Gradients, Pullback
from nd4py._ir.variable import is_inexact
from nd4py._prims.creation import make_positions
from nd4py._prims.opdef import Array
from nd4py._prims.shape import cast, concat, expand_dims, merge_axes, split_like
from nd4py._prims.symbolic_shapes import Size, get_sizes, make_shape, move_axis, reshape_to
from nd4py._transforms.autodiff.api import (
    DifferentiatedCall,
    ForwardCall,
    Function,
    RecordedCall,
    _as_arguments,
    _copy_result,
    make_selector,
)
from nd4py._transforms.autodiff.forward import ForwardTrace, Pushforward
from nd4py._transforms.autodiff.tape import NonlinearRuleError, materialize_grad
from nd4py._transforms.functionalize.scopes import transformation
from nd4py._transforms.pytree import Argnums
from nd4py._transforms.vmap.rules import broadcast_batch
from nd4py._transforms.vmap.trace import map_examples

Blocks = list[
    list[Array]
]  # by output and then by input, with the axes of both or with either's merged


def _make_units(source: Array) -> Array:
    """Return a row in the shape of an array for each of its elements, which is 1 there."""
    places = make_positions(merge_axes(source, source.ndim))
    units = cast(expand_dims(places, 1) == places, source.dtype)
    return reshape_to(units, [get_sizes(places)[0], *get_sizes(source)])


def _map_rows(size: Size, linear: Pushforward, rows: Gradients) -> Gradients:
    found, flags = map_examples(linear, rows, [x is not None for x in rows], size)
    return [
        x if flag or x is None else broadcast_batch(x, size)
        for x, flag in zip(found, flags, strict=True)
    ]


def _fill_rows(size: Size, rows: Gradients, like: list[Array]) -> list[Array]:
    pairs = zip(rows, like, strict=True)
    return [broadcast_batch(materialize_grad(None, y), size) if x is None else x for x, y in pairs]


def _apply_to_units(linear: Pullback, sources: list[Array], targets: list[Array]) -> Blocks:
    """Return a linear map's results for each unit vector: by source, then by target, with a row each."""
    blocks = []
    for place, units in enumerate(map(_make_units, sources)):
        size, rows = (
            get_sizes(units)[0],
            [units if other == place else None for other in range(len(sources))],
        )
        blocks.append(_fill_rows(size, _map_rows(size, linear, rows), targets))
    return blocks


def _check_outputs(call: DifferentiatedCall, kinds: str) -> None:
    for x in call.outputs:
        if not is_inexact(x) or (x.dtype.is_complex and "c" not in kinds):
            raise DataTypeError(f"{call.name}: the function must return floats, got {x.dtype}")


def _run_backward(
    name: str, fun: Function, primals: list[Any], has_aux: bool, may_turn: bool = False
) -> tuple[DifferentiatedCall, Blocks]:
    """If it `may_turn`, the tape is transposed where there are fewer inputs than outputs."""
    taped = RecordedCall(name, fun, primals, has_aux)
    inputs, outputs = taped.inputs, taped.outputs
    _check_outputs(taped, "f")
    fixed = all(x.dtype.is_fp_type and min(x._dims, default=0) >= 0 for x in (*inputs, *outputs))
    if may_turn and fixed and sum(x.size for x in inputs) < sum(x.size for x in outputs):
        with contextlib.suppress(NonlinearRuleError):
            columns = _apply_to_units(taped.make_jvp(True), inputs, outputs)
            return taped, [
                [move_axis(x[row], 0, -1) for x in columns] for row in range(len(outputs))
            ]
    return taped, _apply_to_units(taped.vjp, outputs, inputs)


def _run_forward(
    name: str, fun: Function, primals: list[Any], has_aux: bool
) -> tuple[DifferentiatedCall, Blocks]:
    """The function runs once, and each tangent has a row for every element of every input."""
    call = ForwardCall(name, primals)
    for x in call.inputs:
        if x.dtype.is_complex:
            raise DataTypeError(
                f"{name}: the arguments must be real, got {x.dtype}; see jvp and vjp"
            )
    flat = [merge_axes(x, x.ndim) for x in call.inputs]
    units = _make_units(concat(flat) if flat else make_shape([0]))
    size, columns = get_sizes(units)[0], _split_rows(units, flat)
    tangents: Gradients = [
        reshape_to(cast(move_axis(part, 0, 1), x.dtype), [size, *get_sizes(x)])
        for part, x in zip(columns, call.inputs, strict=True)
    ]
    found = call.push(fun, ForwardTrace(functools.partial(_map_rows, size)), tangents, has_aux)
    _check_outputs(call, "fc")
    return call, [
        [move_axis(part, 0, -1) for part in _split_rows(rows, flat)]
        for rows in _fill_rows(size, found, call.outputs)
    ]


def _split_rows(rows: Array, parts: list[Array]) -> list[Array]:
    """Return the rows for each of some vectors."""
    if len(parts) < 2:
        return [rows] * len(parts)
    likes = [make_shape([*get_sizes(part), *get_sizes(rows)[1:]]) for part in parts]
    return list(split_like(rows, likes, 0))


def _make_jacobian(
    name: str,
    run: Callable[..., tuple[DifferentiatedCall, Blocks]],
    fun: Function,
    argnums: Argnums,
    has_aux: bool,
) -> Function:
    select = make_selector(name, fun, argnums)

    def finish(block: Array, out: Array, x: Array) -> Any:
        block = reshape_to(block, [*get_sizes(out), *get_sizes(x)])
        return _copy_result(cast(block, (out if out.dtype.is_complex else x).dtype))

    @functools.wraps(fun, updated=())
    @transformation
    def matrix(*args: Any, **kwargs: Any) -> Any:
        call, blocks = run(name, *select(*args, **kwargs), has_aux)
        found = [
            _as_arguments(call, argnums, map(finish, row, itertools.repeat(out), call.inputs))
            for row, out in zip(blocks, call.outputs, strict=True)
        ]
        result = unflatten(call.output_structure, found)
        return (result, call.aux) if has_aux else result

    return matrix


def jacfwd(fun: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Return what `jacobian` does, by forward mode. That suits few inputs, which must be real, and keeps no tape.

    >>> nd.jacfwd(lambda t: t * nd.arange(3.0))(2.0).tolist()
    [0.0, 1.0, 2.0]
    """
    return _make_jacobian("jacfwd", _run_forward, fun, argnums, has_aux)


def jacrev(fun: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Return what `jacobian` does, by reverse mode. That suits few outputs.

    >>> nd.jacrev(lambda x: x[:1] * x[1])(nd.asarray([2.0, 3.0])).tolist()
    [[3.0, 2.0]]
    """
    return _make_jacobian("jacrev", _run_backward, fun, argnums, has_aux)


def jacobian(fun: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Return a function that gives each derivative of `fun`: the result's axes, then the argument's.

    It works forward or backward, whichever has fewer directions. `argnums` and `has_aux` are as for `grad`.

    >>> nd.jacobian(lambda x: x * x[0])(nd.asarray([2.0, 3.0])).tolist()
    [[4.0, 0.0], [3.0, 2.0]]
    """
    return _make_jacobian(
        "jacobian", functools.partial(_run_backward, may_turn=True), fun, argnums, has_aux
    )


def hessian(fun: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Return a function that gives the second derivatives of `fun`: forward mode over reverse mode.

    >>> nd.hessian(lambda x: x[0] * x[1] ** 2)(nd.asarray([2.0, 3.0])).tolist()
    [[0.0, 6.0], [6.0, 4.0]]
    """
    gradient = _make_jacobian("hessian", _run_backward, fun, argnums, has_aux)
    return _make_jacobian("hessian", _run_forward, gradient, argnums, has_aux)
