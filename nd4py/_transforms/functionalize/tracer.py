"""Traced values as users' functions see them: with views, and open to writes.

Graphs are functional, and give one variable for all equal values. So a function never gets their
variables, but tracers, which refer to them. This is functionalisation, as in PyTorch:

    y = x * 1      # y gets a storage of its own, whose value is a variable
    row = y[0]     # row shares that storage, and remembers its base y and the key
    row *= 3       # the storage's value becomes update_slice(y, 0, y[0] * 3)

A view whose storage has changed since it was last read is made again from its base.
"""

from __future__ import annotations

from typing import Any

from nd4py._core.arrays.lib import NDArray, as_operand, encode_key, fill_array
from nd4py._core.dtypes import DataType
from nd4py._core.errors import GraphError, ShapeError
from nd4py._core.traces.lib import Storage as Storage
from nd4py._core.traces.lib import TracerBase
from nd4py._ir.constants import snapshot
from nd4py._ir.graph import Trace
from nd4py._ir.trace_stack import outside_mode, traces
from nd4py._ir.variable import SDVariable, as_type
from nd4py._ops.indexing import trim_leading_axes
from nd4py._prims.asserts import assert_shape
from nd4py._prims.opdef import Attrs, OpDef, get_public_shape
from nd4py._prims.shape import astype, broadcast_like, cast
from nd4py._transforms.functionalize.strides import (
    Strides,
    compute_strides,
    fill_strides,
    get_strides,
)
from nd4py._transforms.functionalize.views import INDEX, KeyView, OpView, StridedView, View

_NO_GRAPH = Trace()


class Tracer(TracerBase, SDVariable):
    """An array under `nd.jit`, `nd.grad` or `nd.vmap`, or in a branch or a loop."""

    __slots__ = ()

    _view: View

    def _make_view(self, view: View, value: Any, strides: Strides, read_only: bool) -> Tracer:
        """Return a view of this tracer that has `value` now."""
        made, storage = Tracer.__new__(Tracer), self._storage
        made._storage, made._base, made._view, made._strides = storage, self, view, strides
        made._dtype, made._dims, made._name, made._role = value.dtype, value._dims, "", ""
        made._read_only = read_only or self._read_only
        made._cache = value, storage.version, traces.body
        return made

    def _is_stale(self) -> bool:
        if self._base is None:
            return False
        _, version, body = self._cache
        return version != self._storage.version or (body is not None and body not in traces.open)

    def _read_view(self) -> Any:
        if self._is_stale():
            self._refresh()
        return self._cache[0]

    @outside_mode
    def _refresh(self) -> None:
        stale, x = [], self
        while x._base is not None and x._is_stale():
            stale.append(x)
            x = x._base
        value = x._read()
        for x in reversed(stale):
            value = x._view.get(value)
            x._cache = value, x._storage.version, traces.body

    def _check_writable(self, name: str, what: str) -> None:
        if self._scalar:
            raise TypeError(
                f"{name}: {what} must be writable, got a scalar, which never changes; use nd.array"
            )
        if self._read_only:
            raise ValueError(f"{name}: {what} must be writable, got a read-only array")

    def _fit(self, value: Any, name: str, need: str, broadcasts: bool) -> Any:
        """Return a value of a graph in this tracer's type and shape, for `_write`."""
        like = self._read()
        value = cast(snapshot(value) if type(value) is NDArray else value, self._dtype)
        if getattr(value, "_weak", False):
            value = astype(value, self._dtype)
        if value._dims == self._dims:
            return value
        if not broadcasts:
            return assert_shape(value, like, name, need)
        try:
            return broadcast_like(value, like)
        except ShapeError:
            raise ShapeError(
                f"{name}: {need} {get_public_shape(self)}, got {get_public_shape(value)}"
            ) from None

    def _write(self, value: Any) -> None:
        """Make a value of this type and shape the current one."""
        x, storage, whole = self, self._storage, value
        traces.mode.check_write(storage)
        view: Any = True
        while x._base is not None:
            view, whole, x = x._view, x._view.put(x._base._read(), whole), x._base
        if storage.array is not None:
            first = storage.written_view or view
            storage.written_view = view if isinstance(view, StridedView) and view == first else True
        traces.mode.commit(storage, whole)
        self._cache = value, storage.version, traces.body

    def __setitem__(self, key: Any, value: Any) -> None:
        if not traces.mode.scopes:
            raise _make_escape_error("assignment")
        self._check_writable("assignment", "the array")
        plain = encode_key(key)
        if type(value) is Tracer and value._base is self and value._is_at(key, plain):
            return  # the last step of `x[key] += y`, which has written through this very view
        value = as_type("assignment", as_operand(value, "assignment", self._dtype), self._dtype)
        whole = plain == encode_key(...) or (self.ndim and plain == encode_key(slice(None)))
        self._assign(trim_leading_axes(value, self.ndim) if whole else self.at[key].set(value))

    @outside_mode
    def _assign(self, value: Any) -> None:
        need = "the value must broadcast to shape"
        self._write(self._fit(traces.mode.get_value(value), "assignment", need, True))

    def _is_at(self, key: Any, plain: tuple[int, ...] | None) -> bool:
        """Return whether this view is its base at `key`, whose encoding is `plain`."""
        view = self._view
        if isinstance(view, OpView):
            return view.opdef is INDEX and view.attrs == (plain,)
        entries = key if isinstance(key, tuple) else (key,)
        if not isinstance(view, KeyView) or len(view.key) != len(entries):
            return False
        pairs = zip(view.key, entries, strict=True)
        return all(own is (x._read() if type(x) is Tracer else x) for own, x in pairs)

    def _updates_in_place(self) -> bool:
        if self._scalar and self._storage.array is not None:
            traces.mode.note_layout_use()  # another call may pass an array, which would change
        return not self._scalar

    def _apply(self, opdef: OpDef, inputs: list[Any], attrs: Attrs, weak: bool) -> Any:
        raise _make_escape_error(opdef.name)  # the mode takes the ops on tracers while there is one

    def _as_array(self, dtype: DataType, order: str | None, copy: bool) -> Any:
        made = self._convert(dtype, order, copy)
        if order and traces.mode and traces.mode.captures and not copy and type(made) is Tracer:
            traces.mode.captures.note_view_or_copy(self, made)
        return made

    def _convert(self, dtype: DataType, order: str | None, copy: bool) -> Any:
        strides = self._strides
        if order in ("C", "F"):
            strides = compute_strides(dtype, self._dims, order)
        if dtype is self._dtype and not (copy or self._scalar) and strides == self._strides:
            return self
        is_same = (
            dtype is self._dtype and self._strides is None and not self._weak and traces.mode.scopes
        )
        if (
            is_same and type(value := self._read()) is SDVariable
        ):  # which never changes, and so needs no copy
            made: Any = Tracer._from_storage(Storage(value, traces.mode.scopes[-1].level))
        else:
            made = astype(self, dtype)
        if type(made) is NDArray:
            return made[...].copy(order or "K")
        if order == "A":
            strides = compute_strides(dtype, self._dims, "F" if self.flags.fnc else "C")
        return Tracer._from_storage(
            made._storage, False, made._strides if order in (None, "K") else strides
        )

    def copy(self, order: str = "C") -> Any:
        """Return a copy, which later writes to this array do not reach."""
        made = as_operand(self, "copy") if self._scalar else None
        return self._as_array(self._dtype, order.upper(), True) if made is None else made

    def __copy__(self) -> Any:
        return self.copy("K")

    def __deepcopy__(self, _memo: Any) -> Any:
        return self.copy("K")

    def fill(self, value: Any) -> None:
        """Set every element to one number."""
        fill_array(self, value)

    sort: Any = NDArray.sort
    partition: Any = NDArray.partition
    real: Any = vars(NDArray)["real"]
    imag: Any = vars(NDArray)["imag"]

    def _note_size_read(self, dims: tuple[int, ...]) -> None:
        if traces.mode and traces.mode.captures:
            traces.mode.captures.note_size_read(dims)

    @property
    def shape(self) -> tuple[Any, ...]:
        """The size of each axis. One that depends on data is a traced integer."""
        self._note_size_read(self._dims)
        return super().shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        vars(SDVariable)["shape"].fset(self, shape)

    @property
    def size(self) -> Any:
        """The number of elements."""
        self._note_size_read(self._dims)
        return super().size

    def __len__(self) -> int:
        self._note_size_read(self._dims[:1])
        return super().__len__()

    @property
    def itemsize(self) -> int:
        """The bytes of one element."""
        return self._dtype.width

    @property
    def nbytes(self) -> Any:
        """The bytes of all elements."""
        return self.size * self._dtype.width

    def __round__(self, digits: int | None = None) -> Any:
        return round(self._get_values("round", True)) if digits is None else self.round(digits)

    @property
    def strides(self) -> tuple[int, ...]:
        """The strides that the array would have in a plain call."""
        traces.mode.note_layout_use()
        self._note_size_read(self._dims)
        return fill_strides(self._dtype, self._dims, self._strides)

    @property
    def flags(self) -> Any:
        """The flags `c_contiguous`, `f_contiguous`, `fnc` and `writeable` of the array in a plain call."""
        return _Flags(self)

    def _get_values(self, what: str, drops_gradient: bool) -> NDArray:
        value = self._read()
        if type(value) is not NDArray:
            return value._get_values(what, drops_gradient)  # type: ignore[no-any-return]
        view = value[...]
        view.setflags(write=False)  # a write to it would go round the storage
        return view

    def __hash__(self) -> int:
        if not self._scalar:
            raise TypeError(f"hash: needs a scalar, got an array of shape {get_public_shape(self)}")
        return hash(self._get_values("hash", True)[()])

    def _unwrap_shape(self) -> SDVariable:
        return self._read()._unwrap_shape()  # type: ignore[no-any-return]

    def _run_time_size(self, axes: tuple[int, ...]) -> Any:
        return traces.mode.wrap(outside_mode(self._read()._run_time_size)(axes))

    @property
    def _graph(self) -> Any:  # type: ignore[override]
        return getattr(self._read(), "_graph", _NO_GRAPH)

    @property
    def _node(self) -> Any:  # type: ignore[override]
        return getattr(self._read(), "_node", None)

    @property
    def _constant(self) -> Any:  # type: ignore[override]
        return getattr(self._read(), "_constant", None)

    @property
    def _value(self) -> Any:
        value = self._read()
        return getattr(value, "_value", value)


class _Flags:
    def __init__(self, x: Tracer) -> None:
        traces.mode.note_layout_use()
        self.writeable, self.c_contiguous = not x._read_only, x._strides is None
        wanted = fill_strides(x._dtype, x._dims, compute_strides(x._dtype, x._dims, "F"))
        triples = zip(x._dims, x.strides, wanted, strict=True)
        self.f_contiguous = all(size == 1 or a == b for size, a, b in triples)
        self.fnc = self.f_contiguous and not self.c_contiguous


def _make_escape_error(name: str) -> GraphError:
    return GraphError(
        f"{name}: got a variable that escaped from a finished trace, such as of nd.grad or nd.jit"
    )


def get_layout(x: Any) -> Strides:
    """Return the strides of an array or a tracer, or None for row-major order."""
    return x._strides if type(x) is Tracer else get_strides(x) if type(x) is NDArray else None
