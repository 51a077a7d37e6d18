"""NumPy's further keywords for ops that are not ufuncs, and its further methods of arrays."""

from __future__ import annotations

from typing import Any

from nd4py._core.arrays.lib import as_operand, asarray, bind_method, write_outputs
from nd4py._core.dtypes import as_data_type
from nd4py._io.files import open_output
from nd4py._ops.array_api import size
from nd4py._ops.joining import concatenate
from nd4py._ops.manipulation import broadcast_arrays, ravel
from nd4py._ops.searching import Mode, apply_index_mode
from nd4py._prims import shape
from nd4py._prims.creation import meshgrid
from nd4py._prims.dtypes import check_cast
from nd4py._prims.gather_scatter import take
from nd4py._prims.logic import isnan
from nd4py._prims.opdef import Array, get_opdef
from nd4py._prims.symbolic_shapes import copy_array
from nd4py._routines.selection import compress
from nd4py._routines.ufuncs import make_keyword


def _take(
    _function: Any,
    x: Any,
    indices: Any,
    axis: int | None = None,
    out: Any = None,
    mode: Mode = "raise",
) -> Array:
    if mode != "raise":
        indices = apply_index_mode("take", "indices", indices, size(x, axis), mode)
    return take(x, indices, axis, out=out)  # type: ignore[call-arg]


def _astype(
    _function: Any,
    x: Any,
    dtype: Any,
    order: str = "K",
    casting: Any = "unsafe",
    subok: bool = True,
    copy: bool = True,
    out: Any = None,
) -> Any:
    x, dtype = as_operand(x, "astype"), as_data_type(dtype, "astype: dtype")
    check_cast("astype", "x", x.dtype, dtype, "unsafe" if casting == "same_value" else casting)
    result = shape.astype(x, dtype, copy=copy)
    if casting == "same_value":
        back = shape.cast(result if x.dtype.is_complex else result.real, x.dtype)
        if changed := int((((result != x) | (back != x)) & ~(isnan(x) & isnan(result))).sum()):
            raise ValueError(
                f"astype: {dtype} must hold every value, got {changed} that would change"
            )
    result = result if order == "K" else asarray(result, order=order)
    return result if out is None else write_outputs("astype", result, out)


def _meshgrid(
    _function: Any, *arrays: Any, copy: bool = True, sparse: bool = False, indexing: Any = "xy"
) -> tuple[Array, ...]:
    if (copy and not sparse) or indexing not in ("xy", "ij"):
        return meshgrid(*arrays, indexing=indexing)
    axes = list(range(len(arrays)))
    if indexing == "xy":
        axes[:2] = reversed(axes[:2])
    pairs = zip(axes, arrays, strict=True)
    lines = [shape.expand_dims(ravel(x), sorted({*axes} - {own})) for own, x in pairs]
    return tuple(map(copy_array, lines) if copy else lines) if sparse else broadcast_arrays(*lines)


def _concat(_function: Any, arrays: Any, *arguments: Any, **keywords: Any) -> Array:
    return concatenate(arrays, *arguments, **keywords)


def _compress(self: Array, condition: Any, axis: int | None = None, out: Any = None) -> Array:
    """As the function `compress`."""
    return compress(condition, self, axis, out=out)  # type: ignore[call-arg]


def _dumps(self: Array) -> bytes:
    """Return the array's pickle."""
    import pickle  # slow to import

    return pickle.dumps(self)


def _dump(self: Array, file: Any) -> None:
    """Write the array's pickle to a binary file or a path, which is replaced atomically."""
    with open_output(file, "", "dump") as stream:
        stream.write(_dumps(self))


get_opdef(take).extend(_take, (make_keyword("mode", "raise", "str"),))
get_opdef(shape.astype).extend(
    _astype, (make_keyword("order", "K", "str"), make_keyword("casting", "unsafe", "str"))
)
get_opdef(meshgrid).extend(
    _meshgrid, (make_keyword("copy", True, "bool"), make_keyword("sparse", False, "bool"))
)
get_opdef(shape.concat).extend(
    _concat, (make_keyword("dtype", None, "Any"), make_keyword("casting", "same_kind", "str"))
)
bind_method("compress", _compress)
bind_method("dump", _dump, True)
bind_method("dumps", _dumps, True)
bind_method("data", property(memoryview, doc="A memoryview of the elements."), True)
