"""`vmap`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from nd4py._core.arrays.lib import NDArray, as_operand
from nd4py._core.plans.lib import flatten, get_children, unflatten
from nd4py._prims.asserts import assert_shape
from nd4py._prims.shape import check_axis
from nd4py._prims.symbolic_shapes import (
    as_size,
    copy_array,
    get_sizes,
    make_shape,
    move_axis,
    replace_size,
)
from nd4py._transforms.functionalize.scopes import PureScope, get_values, transformation
from nd4py._transforms.pytree import check_function, make_outline
from nd4py._transforms.vmap.rules import broadcast_batch
from nd4py._transforms.vmap.trace import map_examples


def _find_axis_per_leaf(what: str, axes: Any, tree: Any) -> list[int | None]:
    """An entry of `axes` serves all that stands at its place in `tree`."""
    if axes is None or (hasattr(axes, "__index__") and not isinstance(axes, bool)):
        return [axes] * len(flatten(tree)[0])
    own, items = get_children(axes), get_children(tree)
    if isinstance(own, dict) and isinstance(items, dict) and own.keys() == items.keys():
        return [axis for key in items for axis in _find_axis_per_leaf(what, own[key], items[key])]
    if isinstance(axes, tuple | list) and isinstance(tree, tuple | list) and len(axes) == len(tree):
        return [
            axis
            for pair in zip(axes, tree, strict=True)
            for axis in _find_axis_per_leaf(what, *pair)
        ]
    raise ValueError(
        f"vmap: {what} must be integers or None, nested as far as it goes like "
        f"{make_outline(flatten(tree)[1])}, got {axes!r}"
    )


def vmap(
    fun: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0, *, axis_size: int | None = None
) -> Callable[..., Any]:
    """Return a function that applies `fun` to each slice of its arguments, and stacks the results.

    `in_axes` is the axis to map over, or None for an argument that all calls share; a tuple has an
    entry for each argument, and may be nested like them. Keyword arguments are mapped over axis 0.
    `out_axes` says likewise where the new axis goes. `axis_size` serves if nothing is mapped.

    >>> nd.vmap(nd.dot, in_axes=(0, None))(nd.eye(2), nd.asarray([3.0, 4.0]))
    NDArray([3., 4.])
    """
    check_function("vmap", "fun", fun)

    @functools.wraps(fun, updated=())
    @transformation
    def batched(*args: Any, **kwargs: Any) -> Any:
        leaves, structure = flatten((args, kwargs))
        axes = [
            *_find_axis_per_leaf("in_axes", in_axes, args),
            *_find_axis_per_leaf("in_axes", 0, kwargs),
        ]
        size = None if axis_size is None else as_size("vmap: axis_size", *get_values([axis_size]))
        for place, axis in enumerate(axes):
            if axis is not None:
                (x,) = get_values([as_operand(leaves[place], "vmap: a mapped argument")])
                x = move_axis(x, check_axis("vmap: in_axes", axis, x.ndim), 0)
                size = get_sizes(x)[0] if size is None else size
                need = "the mapped axes must be equally long, so with that axis first an array needs shape"
                leaves[place] = assert_shape(x, make_shape(replace_size(x, 0, size)), "vmap", need)
        if size is None:
            raise ValueError("vmap: needs an argument to map over, or axis_size, got neither")
        flags = [axis is not None for axis in axes]
        structures: list[Any] = []

        def flat(values: list[Any]) -> list[Any]:
            with PureScope("vmap") as scope:
                pairs = zip(values, flags, strict=True)
                own, keywords = unflatten(
                    structure, [scope.mode.wrap(x) if flag else x for x, flag in pairs]
                )
                results, structures[:] = flatten(fun(*own, **keywords))
                return get_values([as_operand(x, "vmap: the function's result") for x in results])

        found, marks = map_examples(flat, leaves, flags, size)
        result_structure = tuple(structures)
        for place, axis in enumerate(
            _find_axis_per_leaf("out_axes", out_axes, make_outline(result_structure))
        ):
            if axis is not None:
                x = found[place] if marks[place] else broadcast_batch(found[place], size)
                x = move_axis(x, 0, check_axis("vmap: out_axes", axis, x.ndim))
                found[place] = copy_array(x) if isinstance(x, NDArray) and x.base is not None else x
            elif marks[place]:
                raise ValueError(
                    f"vmap: result {place} differs between slices, so needs an axis in out_axes, got None"
                )
        return unflatten(result_structure, found)

    return batched
