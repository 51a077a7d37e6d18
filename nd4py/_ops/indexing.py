"""Keys that hold arrays or masks, and `x.at[key]`. The engine itself reads the plainer keys."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from nd4py._core.arrays.lib import NDArray, as_operand, bind_method, encode_key
from nd4py._core.dtypes import DataType
from nd4py._core.errors import DataTypeError, ShapeError
from nd4py._ops.searching import nonzero
from nd4py._prims.arithmetic import add, divide, maximum, minimum, multiply
from nd4py._prims.asserts import assert_shape
from nd4py._prims.creation import arange
from nd4py._prims.dtypes import can_cast, promote_operands
from nd4py._prims.gather_scatter import Mode, gather_nd, scatter, select_masked, take
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array, ArrayLike, get_public_shape
from nd4py._prims.reshape import reshape
from nd4py._prims.shape import (
    astype,
    cast,
    check_axis,
    expand_dims,
    index,
    reshape_like,
    size,
    squeeze,
    transpose,
    update_slice,
)
from nd4py._prims.symbolic_shapes import get_sizes, is_traced, make_shape

_WHOLE = slice(None)
_MASK_NEED = "a mask must have the shape of the axes that it indexes,"
_COMBINE: dict[str, Callable[[Array, Array], Array]] = {
    "add": add,
    "multiply": multiply,
    "min": minimum,
    "max": maximum,
    "divide": divide,
}


def _read_entry(entry: Any) -> Any:
    """Return a slice, None, an ellipsis, or else an array of integers or bools."""
    if entry is None or entry is ... or type(entry) is slice:
        return entry
    try:
        array = as_operand(entry, "index")
    except (DataTypeError, OverflowError):
        kind = type(entry).__name__
    else:
        if array.dtype.kind in "biu":
            return array
        if isinstance(entry, list | tuple) and not array.size:
            return astype(array, DataType.LONG)
        kind = f"{array.dtype} of shape {get_public_shape(array)}"
    raise IndexError(
        f"index: must be integers, slices, None, an ellipsis, or arrays of integers or bools, got {kind}"
    )


def _count_axes_taken(entry: Any) -> int:
    if entry is None or entry is ...:
        return 0
    return 1 if type(entry) is slice or entry.dtype is not DataType.BOOL else int(entry.ndim)


def _check_mask(mask: Array, x: Array, axis: int) -> Array:
    dims = x._dims[axis : axis + mask.ndim]
    if dims == mask._dims:
        return mask
    pairs = zip(get_sizes(x)[axis:], mask._dims, strict=False)
    try:  # the standard allows a size of 0 in any axis
        wanted = make_shape([length if own else 0 for length, own in pairs])
        return assert_shape(mask, wanted, "index", _MASK_NEED)
    except ShapeError as error:
        raise IndexError(*error.args) from None


class _Key:
    """A key in two steps: a view by its plain entries, then arrays on neighbouring axes of that.

    As in NumPy, integers count as arrays here, and arrays that stand apart move to the front.
    """

    def __init__(self, x: Array, key: Any) -> None:
        entries = [_read_entry(entry) for entry in (key if isinstance(key, tuple) else (key,))]
        named = sum(map(_count_axes_taken, entries))
        ellipses = sum(entry is ... for entry in entries)
        if ellipses > 1:
            raise IndexError(f"index: an index may have one ellipsis, got {ellipses}")
        if named > x.ndim:
            raise IndexError(
                f"index: shape {get_public_shape(x)} takes at most {x.ndim} indices, got {named}"
            )
        self.x = x
        self.arrays: list[Array] = []
        plain: list[Any] = []
        axes: list[int] = []
        places, source = [], 0
        for place, entry in enumerate(entries):
            taken = x.ndim - named if entry is ... else _count_axes_taken(entry)
            if entry is None or type(entry) is slice:
                plain.append(entry)
            elif entry is ...:
                plain += [_WHOLE] * taken
            else:
                if entry.dtype is DataType.BOOL:  # one without axes indexes a new axis
                    entry = _check_mask(entry, x, source) if taken else reshape(entry, 1)
                self.arrays.append(entry)
                places.append(place)
                axes += range(len(plain), len(plain) + max(taken, 1))
                plain += [_WHOLE] * taken or [None]
            source += taken
        self.plain = encode_key(tuple(plain)) or ()
        self.slices = any(entry is not None and entry != _WHOLE for entry in plain)
        self.view = index(x, self.plain) if self.slices or None in plain else x
        self.axis, self.order = axes[0], []
        if places[-1] - places[0] >= len(places):
            self.axis = 0
            self.order = [*axes, *(axis for axis in range(self.view.ndim) if axis not in axes)]
            self.view = transpose(self.view, self.order)
        only = self.arrays[0]
        self.mask = only if len(self.arrays) == 1 and only.dtype is DataType.BOOL else None

    def indices(self) -> list[Array]:
        """Return an array of integers for each indexed axis."""
        return [i for x in self.arrays for i in (nonzero(x) if x.dtype is DataType.BOOL else [x])]

    def get(self) -> Array:
        """Return `x[key]`."""
        if self.mask is not None and self.mask.ndim == self.view.ndim:
            return select_masked(self.view, self.mask)
        return gather_nd(self.view, self.indices(), "index", self.axis)

    def update_view(self, values: Array, mode: Mode, **out: Array) -> Array:
        """Return the view with the values combined into it."""
        view = self.view
        if self.mask is not None and 0 not in self.mask._dims and not values.ndim and mode == "set":
            mask = expand_dims(self.mask, range(self.mask.ndim, view.ndim - self.axis))
            return where(mask, astype(values, view.dtype), view, **out)
        indices = self.indices()
        ndim = view.ndim - len(indices) + max(x.ndim for x in indices)
        values = trim_leading_axes(values, ndim)
        return scatter(view, values, indices, "index", self.axis, mode, **out)

    def update(self, values: Array, mode: Mode) -> Array:
        """Return all of `x` with the values combined into it."""
        view = self.update_view(values, mode)
        if self.order:
            view = transpose(view, sorted(range(view.ndim), key=self.order.__getitem__))
        return update_slice(self.x, view, self.plain) if self.slices else reshape_like(view, self.x)


def trim_leading_axes(values: Array, ndim: int) -> Array:
    """Drop leading axes of size 1 that the place lacks, as NumPy's assignment does."""
    extra = values._dims[: max(values.ndim - ndim, 0)]
    return squeeze(values, range(len(extra))) if {*extra} == {1} else values


def slice_places(length: Any, entry: slice) -> Array:
    """Return the places that a slice takes from an axis, by Python's rules. Any number may be traced."""
    step = 1 if entry.step is None else entry.step
    low = where(step < 0, -1, 0)
    high = length + low

    def clipped(bound: Any, default: Array) -> Array:
        if bound is None:
            return default
        bound = as_operand(bound, "index")
        if bound.ndim or not bound.dtype.is_int_type:
            raise TypeError(f"index: a slice's bound must be an integer, got {bound!r}")
        bound = cast(bound, DataType.LONG)
        return where(bound < 0, maximum(bound + length, low), minimum(bound, high))

    start = clipped(entry.start, where(step < 0, high, low))
    return arange(start, clipped(entry.stop, where(step < 0, low, high)), step, DataType.LONG)


def _split_traced_slices(x: Array, key: Any) -> tuple[list[tuple[int, Array]], Any]:
    """Return the axis and the places of each slice with a traced bound, and the key with `:` for those."""
    entries, found = list(key if isinstance(key, tuple) else (key,)), []
    for place, entry in enumerate(entries):
        if type(entry) is slice and any(map(is_traced, (entry.start, entry.stop, entry.step))):
            behind = any(other is ... for other in entries[:place])
            others = entries[place:] if behind else entries[:place]
            count = sum(_count_axes_taken(_read_entry(other)) for other in others)
            axis = check_axis("index", -count if behind else count, x.ndim)
            found.append((axis, slice_places(size(x, axis, DataType.LONG), entry)))
            entries[place] = _WHOLE
    return found, tuple(entries)


def _get_by_arrays(x: Array, key: Any) -> Array:
    if type(key) is list:
        return x[_read_entry(key)]
    traced, rest = _split_traced_slices(x, key)
    for axis, places in traced:
        x = take(x, places, axis)
    return x[rest] if traced else _Key(x, key).get()


def _set_by_arrays(x: NDArray, key: Any, values: NDArray) -> None:
    if _split_traced_slices(x, key)[0]:
        x[...] = x.at[key].set(values)
        return
    parsed = _Key(x, key)
    parsed.update_view(values, "set", out=parsed.view)


class IndexedAt:
    """What `x.at[key]` gives. Each method returns a new array, and leaves `x` as it is.

    Unlike in `x[key] += values`, every one of repeated indices acts. For `set`, the last wins.
    """

    def __init__(self, x: Array, key: Any) -> None:
        self._x, self._key = x, key

    def get(self) -> Array:
        """Return `x[key]`."""
        return self._x[self._key]

    def set(self, values: ArrayLike) -> Array:
        """Return `x` with `values` at the key, cast as an assignment would."""
        return _update_at(self._x, self._key, as_operand(values, "at.set", self._x.dtype), "set")

    def add(self, values: ArrayLike) -> Array:
        """Return `x` with `values` added at the key."""
        return self._combine("add", values, "add")

    def subtract(self, values: ArrayLike) -> Array:
        """Return `x` with `values` subtracted at the key."""
        return self._combine("subtract", values, "add")

    def multiply(self, values: ArrayLike) -> Array:
        """Return `x` multiplied by `values` at the key."""
        return self._combine("multiply", values, "multiply")

    def divide(self, values: ArrayLike) -> Array:
        """Return `x`, which must be floats or complex, divided by `values` at the key."""
        if self._x.dtype.kind not in "fc":
            raise DataTypeError(f"at.divide: the array must be floats, got {self._x.dtype}")
        return self._combine("divide", values, "divide")

    def min(self, values: ArrayLike) -> Array:
        """Return `x` with the lesser of itself and `values` at the key."""
        return self._combine("min", values, "min")

    def max(self, values: ArrayLike) -> Array:
        """Return `x` with the greater of itself and `values` at the key."""
        return self._combine("max", values, "max")

    def _combine(self, name: str, values: ArrayLike, mode: Mode) -> Array:
        x, values = promote_for_update(f"at.{name}", self._x, values)
        values = -values if name == "subtract" else values
        return cast(_update_at(x, self._key, values, mode), self._x.dtype)


def _update_at(x: Array, key: Any, values: Array, mode: Mode) -> Array:
    plain = encode_key(key)
    if plain is None:
        traced, rest = _split_traced_slices(x, key)
        if not traced:
            return _Key(x, key).update(values, mode)
        parts = [x]
        for axis, places in traced:
            parts.append(take(parts[-1], places, axis))
        changed = _update_at(parts.pop(), rest, values, mode)
        for axis, places in reversed(traced):
            changed = scatter(parts.pop(), changed, [places], "index", axis, "set")
        return changed
    view = index(x, plain)
    values = trim_leading_axes(values, view.ndim)
    return update_slice(x, values if mode == "set" else _COMBINE[mode](view, values), plain)


def promote_for_update(name: str, x: Array, values: ArrayLike) -> list[Array]:
    """Return both in their common type, which must be of the kind that `x` has."""
    pair = promote_operands(name, x, values)
    common = pair[0].dtype
    if not (can_cast(common, x.dtype, "same_kind") or (common.is_int_type and x.dtype.is_int_type)):
        raise DataTypeError(
            f"{name}: the values must fit {x.dtype}, got {as_operand(values, name).dtype}"
        )
    return pair


class Indexer:
    """What `x.at` gives."""

    __iter__ = None  # or Python would index it without end

    def __init__(self, x: Array) -> None:
        self._x = x

    def __getitem__(self, key: Any) -> IndexedAt:
        return IndexedAt(self._x, key)


bind_method(
    "at", property(Indexer, doc="`x.at[key].set(values)` and the like give changed copies.")
)
bind_method("_get_by_arrays", _get_by_arrays)
bind_method("_set_by_arrays", _set_by_arrays, True)
