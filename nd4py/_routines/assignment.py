"""Writing into arrays by masks and by flat indices."""

from __future__ import annotations

import operator
from typing import Any

from nd4py._core.arrays.lib import NDArray, as_operand, bind_method
from nd4py._core.dtypes import DataType
from nd4py._core.errors import ShapeError
from nd4py._ops.decorators import method
from nd4py._ops.editing import assign, check_writable
from nd4py._ops.manipulation import ravel
from nd4py._ops.searching import Mode, apply_index_mode, unravel_index
from nd4py._prims import logic
from nd4py._prims.creation import arange, make_positions
from nd4py._prims.dtypes import Casting, check_castable
from nd4py._prims.gather_scatter import flatnonzero, take
from nd4py._prims.opdef import Array, ArrayLike
from nd4py._prims.shape import cast
from nd4py._prims.validation import check_mask


def copyto(
    dst: NDArray, src: ArrayLike, casting: Casting = "same_kind", where: ArrayLike = True
) -> None:
    """Write `src` into `dst`, at the places where `where` is true.

    >>> a = nd.zeros(3, nd.int8)
    >>> nd.copyto(a, [1, 2, 3], where=[True, False, True])
    >>> a.tolist()
    [1, 0, 3]
    """
    dst = check_writable("copyto", "dst", dst)
    src = check_castable("copyto", "src", src, dst.dtype, casting)
    if where is not True:
        src = logic.where(check_mask("copyto", where), cast(src, dst.dtype), dst)
    assign("copyto", dst, ..., src)


def _cycle_values(name: str, values: Any, dtype: DataType, places: Array) -> Array | None:
    """Return the flat values at these places, going round them again and again; None if there are none."""
    line = cast(ravel(as_operand(values, name, dtype)), dtype)
    return take(line, places % len(line)) if len(line) else None


def _write_flat(name: str, a: Any, places: Array, values: Array | None) -> None:
    if values is None:
        return
    if a.ndim and not a.flags.c_contiguous:
        places = take(arange(a.size), places)  # checks them, and counts negative ones from the end
        assign(name, a, unravel_index(places, a.shape), values)
    else:
        assign(name, a.reshape(-1), places, values)


@method
def put(a: NDArray, ind: ArrayLike, v: ArrayLike, mode: Mode = "raise") -> None:
    """Write `v`, repeated as needed, at the flat indices `ind`, in place.

    `mode` says what becomes of an index that is out of range.

    >>> a = nd.zeros((2, 2), nd.int8)
    >>> nd.put(a, [0, -1], 7)
    >>> a.tolist()
    [[7, 0], [0, 7]]
    """
    a = check_writable("put", "a", a)
    places = apply_index_mode("put", "ind", ravel(ind), a.size, mode)
    _write_flat("put", a, places, _cycle_values("put", v, a.dtype, make_positions(places)))


def _find_places(name: str, a: Any, mask: Any) -> Array:
    mask = as_operand(mask, name)
    if mask.size != a.size:
        raise ShapeError(f"{name}: mask must have {a.size} elements, got {mask.size}")
    return flatnonzero(mask)


def putmask(a: NDArray, /, mask: ArrayLike, values: ArrayLike) -> None:
    """Where `mask` is true, write the element of `values` that has the same flat index, in place.

    `values` is repeated as needed.

    >>> a = nd.zeros(4, nd.int8)
    >>> nd.putmask(a, [0, 1, 1, 0], [5, 6])
    >>> a.tolist()
    [0, 6, 5, 0]
    """
    places = _find_places("putmask", check_writable("putmask", "a", a), mask)
    _write_flat("putmask", a, places, _cycle_values("putmask", values, a.dtype, places))


def place(arr: NDArray, mask: ArrayLike, vals: ArrayLike) -> None:
    """Write the elements of `vals` in order, repeated as needed, where `mask` is true, in place.

    >>> a = nd.zeros(4, nd.int8)
    >>> nd.place(a, [0, 1, 1, 0], [5, 6])
    >>> a.tolist()
    [0, 5, 6, 0]
    """
    places = _find_places("place", check_writable("place", "arr", arr), mask)
    values = _cycle_values("place", vals, arr.dtype, make_positions(places))
    if values is None and len(places):
        raise ShapeError("place: vals must have at least one element, got 0")
    _write_flat("place", arr, places, values)


def _make_comparison(compare: Any) -> Any:
    return lambda self, other: compare(self.copy(), other)


class flatiter:
    """What `a.flat` gives: the elements of `a` in row-major order, to iterate over, read and write.

    >>> a = nd.zeros((2, 2), nd.int8)
    >>> a.flat[1:3] = 5
    >>> a.tolist(), a.flat[2]
    ([[0, 5], [5, 0]], NDArray(5, dtype=int8))
    """

    __eq__, __ne__ = _make_comparison(operator.eq), _make_comparison(operator.ne)
    __lt__, __le__ = _make_comparison(operator.lt), _make_comparison(operator.le)
    __gt__, __ge__ = _make_comparison(operator.gt), _make_comparison(operator.ge)

    def __init__(self, base: Any) -> None:
        self.base, self.index = base, 0

    @property
    def coords(self) -> tuple[int, ...]:
        """The indices of the element that comes next."""
        rest, found = self.index, []
        for length in reversed(self.base.shape[1:]):
            rest, place = divmod(rest, length or 1)
            found.append(place)
        return (rest, *reversed(found))[: self.base.ndim]

    def copy(self) -> Any:
        """Return the elements as a new vector."""
        return self.base.flatten()

    def __len__(self) -> int:
        return self.base.size  # type: ignore[no-any-return]

    def __iter__(self) -> flatiter:
        return self

    def __next__(self) -> Any:
        if self.index >= len(self):
            raise StopIteration
        element = self.base[self.coords]
        self.index += 1
        return element

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return self.copy().__array__(dtype)

    def __getitem__(self, key: Any) -> Any:
        found = self.base.reshape(-1)[key]
        return found.copy() if found.ndim else found

    def __setitem__(self, key: Any, values: Any) -> None:
        places = ravel(key if type(key) is int else arange(len(self))[key])
        values = _cycle_values("flat", values, self.base.dtype, make_positions(places))
        _write_flat("flat", self.base, places, values)


def _fill_flat(a: Any, values: Any) -> None:
    flatiter(a)[:] = values


bind_method("flat", property(flatiter, _fill_flat, doc="The elements in order, as a `flatiter`."))
