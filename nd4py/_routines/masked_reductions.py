"""Reductions with NumPy's `where=` and `initial=`."""

from __future__ import annotations

from typing import Any

from nd4py._core.arrays.lib import as_operand, asarray, write_outputs
from nd4py._prims import logic
from nd4py._prims.arithmetic import add, maximum, minimum, multiply
from nd4py._prims.dtypes import get_inexact_dtype
from nd4py._prims.opdef import Array, may_be_empty
from nd4py._prims.reductions import get_working_dtype
from nd4py._prims.shape import broadcast_like, cast, concat
from nd4py._prims.symbolic_shapes import make_shape, replace_size
from nd4py._prims.validation import check_axes, check_initial, check_mask

_NEUTRAL = {"sum": False, "mean": False, "any": False, "prod": True, "all": True}
_COMBINE = {"sum": add, "prod": multiply, "max": maximum, "min": minimum}


def reduce_masked(
    function: Any,
    x: Any,
    axis: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
    **types: Any,
) -> Array:
    """Apply a reduction to `initial` and to the elements of `x` at which `where` is true."""
    name = function.__name__
    x = as_operand(x, name)
    is_extreme = name not in _NEUTRAL
    if is_extreme and initial is not None:
        initial = check_initial(name, initial, x.dtype)
    if where is not True:
        if is_extreme and initial is None:
            raise ValueError(f"{name}: where needs initial, for slices that it empties, got None")
        mask = broadcast_like(check_mask(name, where), x)
        x = logic.where(mask, x, initial if is_extreme else asarray(_NEUTRAL[name]))
    if is_extreme and initial is not None:
        for along in check_axes(name, axis, x.ndim):
            if may_be_empty(x._dims[along]):
                x = concat(
                    [x, broadcast_like(initial, make_shape(replace_size(x, along, 1)))], along
                )
    if name == "mean" and where is not True:
        dtype = function(asarray(0, x.dtype), **types).dtype
        working = get_working_dtype(get_inexact_dtype(dtype))
        count = mask.sum(axis, working, keepdims=keepdims)
        result = cast(x.sum(axis, working, keepdims=keepdims) / count, dtype)
    else:
        result = function(x, axis, keepdims=keepdims, **types)
    if initial is not None:
        result = _COMBINE[name](check_initial(name, initial, result.dtype), result)
    return result if out is None else write_outputs(name, result, out)
