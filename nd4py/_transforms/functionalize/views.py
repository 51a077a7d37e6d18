"""How a traced view is made from its base, and how a write to it changes that base.

Each view has `get(base)`, which gives its value, and `put(base, value)`, which gives the base's
value after the view's has become `value`. Both take and give the values of graphs.
"""

from __future__ import annotations

import functools
from collections.abc import Hashable
from typing import Any, NamedTuple, Protocol

from nd4py._compiler.simplify import RESHAPES
from nd4py._core.arrays.lib import NDArray, address_of, asarray
from nd4py._core.errors import GraphError
from nd4py._ops.searching import searchsorted
from nd4py._ops.sorting import argsort
from nd4py._prims import complex
from nd4py._prims import shape as _shapes
from nd4py._prims.creation import arange
from nd4py._prims.gather_scatter import flatnonzero
from nd4py._prims.opdef import Attrs, OpDef, as_tuple, get_opdef
from nd4py._prims.reshape import reshape
from nd4py._prims.symbolic_shapes import align_to_axis

INDEX = get_opdef(_shapes.index)
_REAL, _IMAG = get_opdef(complex.real), get_opdef(complex.imag)
_TRANSPOSE = get_opdef(_shapes.transpose)


def identify(x: NDArray) -> Hashable:
    """Return what is equal for two arrays over the same elements."""
    return address_of(x), x.shape, x.strides, x.dtype


class View(Protocol):
    """See the module's docstring."""

    def get(self, base: Any) -> Any: ...

    def put(self, base: Any, value: Any) -> Any: ...


class OpView(NamedTuple):
    """Output `place` of an op that views its first input. `others` are its other inputs."""

    opdef: OpDef
    attrs: Attrs
    others: tuple[Any, ...] = ()
    place: int = 0

    def _apply(self, base: Any) -> tuple[Any, ...]:
        return as_tuple(self.opdef.apply([base, *self.others], self.attrs))

    def get(self, base: Any) -> Any:
        return self._apply(base)[self.place]

    def put(self, base: Any, value: Any) -> Any:
        opdef = self.opdef
        if opdef is INDEX:
            return _shapes.update_slice(base, value, *self.attrs)
        if opdef in RESHAPES or opdef is _TRANSPOSE:  # a permutation's transpose is its inverse
            rules: Any = opdef.grad
            return rules[0](value, None, base, *self.others, **opdef.name_attrs(self.attrs))
        if opdef is get_opdef(_shapes.split_like):
            parts = list(self._apply(base))
            parts[self.place] = value
            return _shapes.reshape_like(_shapes.concat(parts, *self.attrs), base)
        if opdef is _IMAG:
            return complex.from_parts(base.real, value)
        if opdef is _REAL and base.dtype.is_complex:
            return complex.from_parts(value, base.imag)
        return value  # the op passes its input through


class KeyView(NamedTuple):
    """`base[key]`, for a key that may hold traced integers and bounds."""

    key: tuple[Any, ...]

    def get(self, base: Any) -> Any:
        return base[self.key]

    def put(self, base: Any, value: Any) -> Any:
        return base.at[self.key].set(value)


class StridedView:
    """An `NDArray` that views `holder`. Only their addresses and strides tell how it was made."""

    def __init__(self, holder: NDArray, array: NDArray) -> None:
        self._holder, self.array = holder, array

    def __eq__(self, other: object) -> bool:
        return isinstance(other, StridedView) and identify(self.array) == identify(other.array)

    @functools.cached_property
    def _steps(self) -> list[View]:
        return _find_steps(self._holder, self.array)

    def get(self, base: Any) -> Any:
        for step in self._steps:
            base = step.get(base)
        return base

    def put(self, base: Any, value: Any) -> Any:
        bases = [base]
        for step in self._steps[:-1]:
            bases.append(step.get(bases[-1]))
        for step, before in zip(reversed(self._steps), reversed(bases), strict=False):
            value = step.put(before, value)
        return value


def _reshape(shape: tuple[int, ...]) -> View:
    return OpView(get_opdef(reshape), (shape, None, "C"))


def _find_steps(holder: NDArray, x: NDArray) -> list[View]:
    offset = address_of(x) - address_of(holder)
    if holder.dtype.is_complex and x.dtype is holder.real.dtype:
        part = OpView(_IMAG if offset % holder.itemsize else _REAL, ())
        return [part, *_find_steps(part.get(holder), x)]
    check_same_type(holder, x)
    if not x.size:
        return [_reshape((-1,)), KeyView((slice(0),)), _reshape(x.shape)]
    if holder.flags.c_contiguous and x.flags.c_contiguous and holder.ndim != x.ndim:
        first = offset // x.itemsize
        return [_reshape((-1,)), KeyView((slice(first, first + x.size),)), _reshape(x.shape)]
    return _find_slices(holder, x, offset) or [
        _reshape((-1,)),
        KeyView((find_common_elements(x, holder)[1],)),
        _reshape(x.shape),
    ]


def _find_slices(holder: NDArray, x: NDArray, offset: int) -> list[View] | None:
    """Return slices and a transpose that make `x`, if each of its axes runs along one of the holder's."""
    left = [axis for axis in range(x.ndim) if x.shape[axis] > 1]
    key, sources = [slice(None)] * holder.ndim, {}
    for axis in sorted(range(holder.ndim), key=lambda axis: -holder.strides[axis]):
        size, stride = holder.shape[axis], holder.strides[axis]
        if size == 1:
            continue
        if stride <= 0:
            return None
        start, offset = divmod(offset, stride)
        key[axis] = slice(start, start + 1)
        for own in left:
            step, rest = divmod(x.strides[own], stride)
            stop = start + step * x.shape[own]
            if step and not rest and 0 <= stop - step < size:
                key[axis], sources[own] = slice(start, stop if stop >= 0 else None, step), axis
                left.remove(own)
                break
    if left or offset:
        return None
    order = [sources[own] for own in sorted(sources)]
    order += [axis for axis in range(holder.ndim) if axis not in order]
    return [KeyView((*key, ...)), OpView(_TRANSPOSE, (tuple(order),)), _reshape(x.shape)]


def check_same_type(a: NDArray, b: NDArray) -> None:
    """Raise unless two arrays that share memory read it as the same elements."""
    if a.dtype is not b.dtype or (address_of(a) - address_of(b)) % a.itemsize:
        raise GraphError(
            f"a traced write needs all views of the memory to have the same elements, got {a.dtype} and {b.dtype}"
        )


def _list_addresses(x: NDArray) -> Any:
    addresses: Any = asarray(address_of(x))
    for axis, (size, stride) in enumerate(zip(x.shape, x.strides, strict=True)):
        addresses = addresses + align_to_axis(arange(size) * stride, axis, x.ndim)
    return addresses.reshape(-1)


def find_common_elements(a: NDArray, b: NDArray) -> tuple[Any, Any]:
    """Return the flat places in `a` of the elements that `b` has too, and their places in `b`."""
    wanted, offered = _list_addresses(a), _list_addresses(b)
    order = argsort(offered)
    found = order[searchsorted(offered[order], wanted).clip(max=b.size - 1)]
    places = flatnonzero(offered[found] == wanted)
    return places, found[places]
