"""The dispatch mode under which users' functions are traced.

It takes each op on tracers, and knows which arrays stand for traced values. The engine calls its
methods with the mode off, so the code in here works on arrays and on graphs' variables as they are.
"""

from __future__ import annotations

import gc
import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from nd4py._compiler.simplify import RESHAPES
from nd4py._core.arrays.lib import (
    NDArray,
    encode_key,
    get_base_array,
    get_level,
    has_foreign_alias,
    is_constant,
    is_scalar,
    mark_private,
    mark_watched,
    may_share_memory,
)
from nd4py._core.errors import GraphError
from nd4py._core.traces.lib import TraceModeBase
from nd4py._ir.trace_stack import traces
from nd4py._ir.variable import SDVariable
from nd4py._prims.opdef import Attrs, OpDef
from nd4py._transforms.functionalize.strides import get_strides, infer_layouts
from nd4py._transforms.functionalize.tracer import Storage, Tracer, get_layout
from nd4py._transforms.functionalize.views import (
    INDEX,
    KeyView,
    OpView,
    StridedView,
    check_same_type,
    find_common_elements,
    identify,
)

if TYPE_CHECKING:
    from nd4py._transforms.functionalize.scopes import Scope
    from nd4py._transforms.jit.captures import Captures


def _is_scalar(x: Any) -> bool:
    return is_scalar(x) if type(x) is NDArray else x._scalar


class TraceMode(TraceModeBase):
    """One thread's open scopes, and the storages of the arrays that they have touched."""

    scopes: list[Scope]
    captures: Captures | None  # of the outermost scope, if that is `jit`'s

    def __init__(self) -> None:
        super().__init__(Tracer)
        self.shared: list[Storage] = []  # those whose memory another array may have too
        self.written: dict[int, Storage] = {}  # among those
        self.exports: list[weakref.ref[NDArray]] = []  # each lives while another library holds it

    # From arrays and tracers to values

    def _get_array_value(self, x: NDArray) -> Any:
        """Return what `get_value` does, for an array that may be captured or stand for a traced value."""
        found = self.resolve(x)
        if found is not x:
            return found._read()
        return self.captures.use(x) if self.captures else x

    def resolve(self, x: NDArray) -> Any:
        """Return the tracer that an array stands for, or else the array."""
        holder = get_base_array(x)
        storage = self.storages.get(identify(holder)) if self.storages else None
        if storage is None and (self._is_overwritten(holder) or self._is_volatile(holder)):
            storage = self._add_storage(holder)
        return x if storage is None or not storage.is_traced else self._view(storage, x)

    def read(self, x: NDArray) -> Any:
        """As `resolve`, where the array's elements are about to be read."""
        found = self.resolve(x)
        if found is x and self.captures:
            self.captures.pin(x)
        return found

    def write(self, x: NDArray) -> Any:
        """Return the tracer that takes a write in place of an array, or else the array."""
        found = self.resolve(x)
        if found is not x:
            return found
        holder = get_base_array(x)
        if self._get_level(holder) < self.write_level:
            return self.trace(x)
        if storage := self.storages.get(identify(holder)):
            storage.version += 1
        return x

    def trace(self, x: NDArray) -> Tracer:
        """Return a tracer for an array, which shares its memory from now on."""
        holder = get_base_array(x)
        return self._view(self.storages.get(identify(holder)) or self._add_storage(holder), x)

    def note_import(self, x: NDArray) -> None:
        """Hear that an array was made over foreign memory."""
        if self.captures:
            self.captures.note_import(x)

    def note_export(self, x: NDArray) -> None:
        """Hear that another library was given a view, which nothing else refers to."""
        self.exports = [*(ref for ref in self.exports if ref() is not None), weakref.ref(x)]

    def note_layout_use(self) -> None:
        """Hear that the trace holds only for arguments with these strides, flags and overlaps."""
        if self.captures:
            self.captures.uses_layout = True

    def _get_level(self, holder: NDArray) -> int:
        return 0 if self.captures and self.captures.has(holder) else get_level(holder)

    def _is_volatile(self, holder: NDArray) -> bool:
        return self.captures is not None and self.captures.is_volatile(holder)

    def _is_overwritten(self, holder: NDArray) -> bool:
        return any(
            may_share_memory(holder, s.array) for s in self.written.values() if s.array is not None
        )

    def _add_storage(self, holder: NDArray) -> Storage:
        value = self.captures.use(holder, True) if self.captures else holder
        storage = self.storages[identify(holder)] = Storage(value, self._get_level(holder), holder)
        storage.is_traced = self._is_volatile(holder)
        mark_watched(holder, 1)
        if holder.base is not None or not storage.level:
            self.watches_foreign = True
            for other in self.written.values():
                if (value := _merge(other, storage)) is not None:
                    storage.replace(value)
            self.shared.append(storage)
        return storage

    def remove_storage(self, storage: Storage) -> None:
        """Let an array be a plain one again."""
        array: Any = storage.array
        del self.storages[identify(array)]
        mark_watched(array, -1)
        self.written.pop(id(storage), None)
        if array.base is not None or not storage.level:
            self.shared.remove(storage)

    def _view(self, storage: Storage, x: NDArray) -> Tracer:
        holder: Any = storage.array
        whole = Tracer._from_storage(storage, is_scalar(holder), get_strides(holder))
        if identify(x) == identify(holder):
            whole._read_only = not x.flags.writeable
            return whole
        view = StridedView(holder, x)
        if storage.value is holder:
            value: Any = x
        elif self.captures and not storage.version:
            value = self.captures.use(x, True)
        else:
            value = view.get(storage.value)
        return whole._make_view(view, value, get_strides(x), not x.flags.writeable)

    # Ops

    def _wrap_results(
        self,
        opdef: OpDef,
        inputs: list[Any],
        values: list[Any],
        attrs: Attrs,
        result: Any,
        traced: bool,
    ) -> Any:
        """Finish `apply` for results that may be views, have strides or be no variables."""
        outputs = result if type(result) is tuple else (result,)
        if not traced and not any(
            type(x) is SDVariable and not x._graph._is_named for x in outputs
        ):
            return result  # a SameDiff graph's variables stay what they are
        found = self._wrap_outputs(opdef, inputs, values, attrs, outputs)
        return tuple(found) if type(result) is tuple else found[0]

    def _wrap_outputs(
        self,
        opdef: OpDef,
        inputs: list[Any],
        values: list[Any],
        attrs: Attrs,
        outputs: tuple[Any, ...],
    ) -> list[Any]:
        """Return tracers that are scalars, views or new arrays as the results of an eager call would be."""
        base, views = inputs[0], opdef.may_view
        scalar = not views or (not any(attrs[0][::4]) if opdef is INDEX else _is_scalar(base))
        layouts = list(map(get_layout, inputs))
        viewed, read_only, strides = infer_layouts(opdef, inputs, layouts, attrs)
        viewed = viewed and type(base) is Tracer and not base._scalar
        found = []
        for place, x in enumerate(outputs):
            is_one, own = scalar and not x._dims, strides and strides[place]
            if viewed and not is_one:
                view = OpView(opdef, attrs, tuple(values[1:]), place)
                x = base._make_view(view, x, own, read_only)
            elif type(x) is not NDArray:
                x = Tracer._from_storage(Storage(x, self.scopes[-1].level), is_one, own)  # type: ignore[arg-type]
                x._read_only |= read_only
            elif is_one or is_constant(x):
                x = x[()] if is_one else x.copy()
            if self.captures and opdef in RESHAPES and type(base) is type(x) is Tracer:
                self.captures.note_view_or_copy(base, x)
            found.append(x)
        return found

    def view_at(self, x: Any, key: Any) -> Tracer | None:
        """Return `x[key]` if the key has traced integers, with which a plain call would give a view."""
        entries = key if isinstance(key, tuple) else (key,)
        if type(x) is SDVariable or _is_scalar(x) or not all(map(_is_basic, entries)):
            return None
        integers = sum(not (e is None or e is ... or type(e) is slice) for e in entries)
        if integers == len(entries) >= x.ndim:
            return None
        base = x if type(x) is Tracer else self.trace(x)
        view = KeyView(tuple(map(self._freeze_entry, entries)))
        value = view.get(base._read())
        sample = (encode_key(tuple(map(_sample_entry, view.key))),)
        strides = infer_layouts(INDEX, [base], [base._strides], sample)[2]
        return base._make_view(view, value, strides[0] if strides else None, False)

    def _freeze_entry(self, entry: Any) -> Any:
        if type(entry) is slice:
            return slice(*map(self._freeze_entry, (entry.start, entry.stop, entry.step)))
        value = self.get_value(entry)
        return value[()] if type(value) is NDArray else value

    # Writes

    def write_outputs(
        self,
        name: str,
        names: list[str],
        targets: Sequence[Any],
        results: Sequence[Any],
        broadcasts: bool,
    ) -> None:
        """Write the results of the op `name` into the outputs that it was given."""
        writes = []
        for what, target, result in zip(names, targets, results, strict=True):
            if type(target) is SDVariable:
                raise GraphError(
                    f"{name}: {what} must be writable, got {target!r}, which never changes"
                )
            if type(target) is NDArray:
                target = (
                    Tracer._from_storage(Storage(target, 0), True)
                    if is_scalar(target)
                    else self.trace(target)
                )
            target._check_writable(name, what)
            need = f"{what} cannot hold the result, which must have shape"
            writes.append((target, target._fit(self.get_value(result), name, need, broadcasts)))
        for target, value in writes:
            target._write(value)

    def check_write(self, storage: Storage) -> None:
        """Tell each scope that is younger than a storage of a write to it. A scope may refuse."""
        self.note_layout_use()
        if self.captures:
            self.captures.check_sharing(storage)
        if storage.refusal:
            raise GraphError(
                f"{self.scopes[-1].name}: cannot write to this array, since {storage.refusal}"
            )
        if self._is_exposed(storage):
            gc.collect()  # only garbage may refer to the other array
            if self._is_exposed(storage):
                raise GraphError(
                    f"{self.scopes[-1].name}: NumPy cannot see a traced write, got one to memory that an array of "
                    "NumPy or another library still shares; give one of the two a copy, or delete that array first"
                )
        for scope in reversed(self.scopes):
            if scope.level <= storage.level:
                break
            scope.note_write(storage)

    def _is_exposed(self, storage: Storage) -> bool:
        """Return whether the function has shared a storage's memory with an array that would go stale."""
        array = storage.array
        if array is None:
            return False
        if storage.level >= self.scopes[0].level and has_foreign_alias(array):
            return True
        return any((x := ref()) is not None and may_share_memory(x, array) for ref in self.exports)

    def commit(self, storage: Storage, value: Any) -> None:
        """Give a storage a new value, and pass that on to other arrays over the same memory."""
        if storage.array is not None and storage.level >= self.scopes[0].level:
            # Other threads may go on using an array from before the trace, but not this one.
            mark_private(storage.array)
        storage.replace(value)
        if storage.array is None or (storage.level and storage.array.base is None):
            return
        self.written[id(storage)] = storage
        for other in self.shared:
            if other is not storage and (merged := _merge(storage, other)) is not None:
                for scope in reversed(self.scopes[bool(self.captures) :]):
                    if scope.level > other.level:
                        scope.note_write(other)
                other.replace(merged)


def _merge(source: Storage, target: Storage) -> Any:
    """Return the target's value with the elements that it shares with the source, or None if there are none."""
    a, b = source.array, target.array
    if a is None or b is None or not may_share_memory(a, b):
        return None
    if captures := traces.mode.captures:
        captures.require_exact_sizes((*source.value._dims, *target.value._dims))
    if identify(a) == identify(b):
        return source.value
    check_same_type(a, b)
    own, theirs = find_common_elements(b, a)
    if not own.size:
        return None
    flat = target.value.reshape(-1).at[own].set(source.value.reshape(-1)[theirs])
    return flat.reshape(b.shape)


def _is_basic(entry: Any) -> bool:
    if isinstance(entry, NDArray | SDVariable):
        return not entry.ndim and entry.dtype.is_int_type
    return type(entry) is slice or encode_key((entry,)) is not None


def _sample_entry(entry: Any) -> Any:
    """Return an entry of a key with numbers in place of what is traced."""
    if type(entry) is not slice:
        return 0 if type(entry) is SDVariable else entry
    if not any(type(bound) is SDVariable for bound in (entry.start, entry.stop, entry.step)):
        return entry
    return slice(1, None, 2 if type(entry.step) is SDVariable else entry.step)
