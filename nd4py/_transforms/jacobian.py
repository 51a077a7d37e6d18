"""`jacobian` and `hessian`, which map a derivative over all unit vectors."""

from __future__ import annotations

import functools
from typing import Any

from nd4py._core.errors import DataTypeError
from nd4py._core.plans.lib import unflatten
from nd4py._ir.subgraph import Pullback
from nd4py._prims.creation import make_positions
from nd4py._prims.opdef import Array
from nd4py._prims.shape import cast, expand_dims, merge_axes
from nd4py._prims.symbolic_shapes import get_sizes, move_axis, reshape_to
from nd4py._transforms.autodiff.api import Function, _as_arguments, _copy_result, _make_recorder
from nd4py._transforms.autodiff.tape import materialize_grad
from nd4py._transforms.functionalize.scopes import transformation
from nd4py._transforms.pytree import Argnums
from nd4py._transforms.vmap.rules import broadcast_batch
from nd4py._transforms.vmap.trace import map_examples


def _compute_blocks(
    linear: Pullback, sources: list[Array], targets: list[Array]
) -> list[list[Array]]:
    """Return a linear map's results for each unit vector: by source, then by target, with a row each."""
    blocks = []
    for place, source in enumerate(sources):
        places = make_positions(merge_axes(source, source.ndim))
        count = get_sizes(places)[0]
        units = reshape_to(
            cast(expand_dims(places, 1) == places, source.dtype), [count, *get_sizes(source)]
        )

        def one(unit: list[Any], place: int = place) -> list[Any]:
            seeds = [unit[0] if other == place else None for other in range(len(sources))]
            return list(map(materialize_grad, linear(seeds), targets))

        found, flags = map_examples(one, [units], [True], count)
        blocks.append(
            [x if flag else broadcast_batch(x, count) for x, flag in zip(found, flags, strict=True)]
        )
    return blocks


def _make_jacobian(name: str, fun: Function, argnums: Argnums, has_aux: bool) -> Function:
    record = _make_recorder(name, fun, argnums, has_aux)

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
            columns = _compute_blocks(taped.make_jvp(), inputs, outputs)
            blocks = [[move_axis(x[row], 0, -1) for x in columns] for row in range(len(outputs))]
        else:
            blocks = _compute_blocks(taped.vjp, outputs, inputs)
        found = [
            _as_arguments(
                taped,
                argnums,
                [
                    _copy_result(cast(reshape_to(block, [*get_sizes(out), *get_sizes(x)]), x.dtype))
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
    return _make_jacobian("jacobian", fun, argnums, has_aux)


def hessian(fun: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Return a function that gives the second derivatives of `fun`: the Jacobian of its Jacobian.

    >>> nd.hessian(lambda x: x[0] * x[1] ** 2)(nd.asarray([2.0, 3.0])).tolist()
    [[0.0, 6.0], [6.0, 4.0]]
    """
    return _make_jacobian(
        "hessian", _make_jacobian("hessian", fun, argnums, has_aux), argnums, has_aux
    )
