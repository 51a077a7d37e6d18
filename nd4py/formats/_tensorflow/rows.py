"""The value of a TensorArray or a TensorList."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

from nd4py._core.dtypes import DataType
from nd4py._core.errors import UnsupportedOpError
from nd4py.formats._foreign.values import shape_of
from nd4py.formats._tensorflow.operands import gathered, larger, number_of
from nd4py.ops._dimensions import (
    Size,
    as_size,
    as_sizes,
    filled,
    is_traced,
    resized,
    sized,
    sizes_of,
)
from nd4py.ops._fitting import fit_like, fitted
from nd4py.ops._picking import scatter
from nd4py.ops._record import Array
from nd4py.ops._reductions import extreme_or
from nd4py.ops._shapes import cast, require, require_index
from nd4py.ops._sizes import size
from nd4py.ops._types import int64

_NAME = "TensorList"


class Watch:
    """Notes whether a loop's step looks at what a list held before."""

    looked = False


@dataclasses.dataclass(frozen=True, eq=False)
class Rows:
    """`count` elements: the rows of `array`, or else zeros, with `writes` made after that.

    Writes wait until the array is needed. So elements at known places may differ in shape, and a loop
    that only writes can stack its results rather than carry the array. `hint` has the sizes of an
    element, with -1 for an unknown one. A list that `grows` takes a write beyond its end.
    """

    dtype: DataType
    count: Any
    hint: list[Any] | None = None
    grows: bool = False
    array: Array | None = None
    writes: tuple[tuple[Any, Array], ...] = ()
    watch: Watch = dataclasses.field(default_factory=Watch)

    def hinted(self, hint: list[Any] | None) -> Rows:
        """Return the list with what `hint` adds to the sizes of an element."""
        if hint is not None and self.hint is not None:
            pairs = zip(self.hint, hint, strict=True)
            hint = [own if is_traced(own) or own >= 0 else new for own, new in pairs]
        return self if hint is None else dataclasses.replace(self, hint=hint)

    def holding(self, array: Array) -> Rows:
        """Return a list like this one, of the rows of `array`."""
        return Rows(self.dtype, size(array, 0), self.hint, self.grows, array)

    def length(self) -> Any:
        """Return the number of elements."""
        self.watch.looked = True
        return self.count

    def element_dims(self) -> list[int] | None:
        """Return the sizes of an element as far as they are known, or None if its rank is not."""
        if self.array is not None or self.writes:
            return list(self.writes[0][1]._dims if self.array is None else self.array._dims[1:])
        return self.hint and [-1 if is_traced(n) else n for n in self.hint]

    def written(self, place: Any, x: Array, grows: bool = False) -> Rows:
        """Return the list with `x` at a place."""
        count = larger(self.count, place + 1) if grows or self.grows else self.count
        return dataclasses.replace(self, count=count, writes=(*self.writes, (place, x)))

    def scattered(self, places: Array, rows: Array, grows: bool = False) -> Rows:
        """Return the list with each of `rows` at its place."""
        count = self.count
        if grows or self.grows:
            count = larger(count, number_of(extreme_or(cast(places, int64), "max", -1)) + 1)
        start = dataclasses.replace(self, count=count).stacked(sizes_of(rows)[1:])
        return self.holding(_set(start, places, rows, 1))

    def read(self, place: Any) -> Array:
        """Return one element."""
        for other, x in reversed(self.writes):
            if is_traced(place) or is_traced(other):
                break
            if place == other:
                return x  # type: ignore[no-any-return]
        return gathered(_NAME, self.stacked(), place, 0)

    def elements(self, places: Iterable[Any]) -> list[Array] | None:
        """Return the elements at known places, if each was written by itself."""
        if any(is_traced(place) for place, _ in self.writes):
            return None
        found = dict(self.writes)
        wanted = [None if is_traced(place) else found.get(place) for place in places]
        return None if not wanted or any(x is None for x in wanted) else wanted  # type: ignore[return-value]

    def stacked(self, element: Sequence[Size] | None = None) -> Array:
        """Return the elements as one array. `element` has the sizes for a list that has none yet."""
        count, array = as_size(_NAME, self.length()), self.array
        if array is None:
            if self.writes:
                element = sizes_of(self.writes[0][1])
            elif element is None:
                if self.hint is None:
                    raise UnsupportedOpError(
                        "the rank of a list's elements must be known, got none"
                    )
                element = as_sizes(_NAME, [larger(n, 0) for n in self.hint])
            array = filled([count, *element], 0, self.dtype)
        array = fitted(array, sized(resized(array, 0, count)))
        for place, x in self.writes:
            array = _set(array, place, x, 0)
        return array


def _set(array: Array, places: Any, x: Array, leading: int) -> Array:
    """An array without elements may still take the shape of `x`."""
    if array._dims[1:] != x._dims[leading:]:
        like = sized([*sizes_of(array, [0]), *sizes_of(x)[leading:]])
        need = "the elements of a list that a loop or a computed index reaches must have one shape"
        if array.ndim != like.ndim:
            raise UnsupportedOpError(f"{need}, got {array.ndim - 1} and {like.ndim - 1} axes")
        fits = (shape_of(array) == shape_of(like)).all() | (size(array) == 0)
        array = fit_like(
            require(array, fits, size(like), _NAME, f"{need}, and so one total size"), like
        )
    places = require_index(places, sized(sizes_of(array, [0])), _NAME, "an index")
    return scatter(array, x, [places], _NAME, 0, "set")
