"""The arrays that a compiled function uses without getting them as arguments.

A captured array is a hidden feed, which the plan reads at each call. Or else it is pinned: the plan
holds what was computed from it, packed weights for example, and a guard checks that it is unchanged.
Once a pinned array has changed it is volatile, and the next trace feeds it wherever it is used.
"""

from __future__ import annotations

import weakref
from collections.abc import Hashable, Iterable
from typing import Any

from nd4py._compiler.lower import LoweringTrace
from nd4py._compiler.sizes.environment import NeedsExactSizes
from nd4py._core.arrays.lib import (
    NDArray,
    asarray,
    get_base_array,
    get_level,
    get_version,
    has_same_bits,
    is_constant,
    is_scalar,
    may_share_memory,
)
from nd4py._core.errors import GraphError
from nd4py._ir.constants import snapshot
from nd4py._ir.variable import SDVariable, is_inexact
from nd4py._prims.opdef import Dims
from nd4py._transforms.functionalize.scopes import Scope, find_exporter
from nd4py._transforms.functionalize.strides import get_strides
from nd4py._transforms.functionalize.tracer import Storage, Tracer
from nd4py._transforms.functionalize.views import StridedView, identify
from nd4py._transforms.jit.external_state import ExternalState, Guard, guard_content

_PINNED_BYTES = 4096  # a plan gains nothing by folding or packing smaller floats


class Captures(Scope):
    """The scope of a function that is compiled. With None for `volatile`, all that it captures is."""

    guards_writes, keeps_values = True, False

    def __init__(
        self,
        name: str,
        graph: LoweringTrace,
        foreign: ExternalState,
        volatile: Iterable[NDArray] | None,
    ) -> None:
        super().__init__(name)
        self._graph, self._foreign = graph, foreign
        self._volatile = None if volatile is None else {id(x): x for x in volatile}
        self._volatile_foreign = [x for x in (self._volatile or {}).values() if x.base is not None]
        self._exporters: dict[int, weakref.ref[Any]] = {}
        # Each fed array, with its values when it was used if another library can write to it.
        self._feeds: list[tuple[NDArray, NDArray | None]] = []
        self._latest_feeds: dict[Hashable, tuple[SDVariable, NDArray | None]] = {}
        self.pins: dict[Hashable, tuple[NDArray, Guard]] = {}
        self.guards: list[Guard] = []  # of whatever else the trace depends on
        self.unseen: list[NDArray] = []  # the arrays that another library may have read
        self.arguments: dict[Storage, int] = {}
        self.written: dict[Storage, NDArray] = {}
        self.uses_layout = False
        self.lacked_values = False  # whether the function asked for those of a traced array
        self.read_sizes: set[int] = set()  # that the function's Python has seen
        # Those that are shared or copied, depending on what a symbol turns out to be.
        self._undecided: set[Storage] = set()

    def __enter__(self) -> Captures:
        super().__enter__()
        self.mode.captures, self.mode.read_level, self.mode.watches_foreign = self, self.level, True
        return self

    def __exit__(self, error: type[BaseException] | None, *rest: object) -> None:
        try:
            super().__exit__(error, *rest)
        finally:
            self.mode.captures, self.mode.read_level = None, 0

    def add_argument(self, feed: SDVariable, array: NDArray) -> Tracer:
        """Return the tracer for the next argument, for which this call passes `array`."""
        storage = Storage(feed, 0, array)
        self.arguments[storage] = len(self.arguments)
        storage.is_traced = True
        self.mode.shared.append(storage)
        tracer = Tracer._from_storage(storage, is_scalar(array), get_strides(array))
        tracer._read_only = not array.flags.writeable
        return tracer

    def note_size_read(self, dims: Dims) -> None:
        """Hear that the function has asked for these sizes as Python numbers."""
        self.read_sizes.update(dims)
        self.require_exact_sizes(dims)

    def require_exact_sizes(self, dims: Dims) -> None:
        """End the trace if it has symbols for arguments' sizes, and one of these sizes is not known."""
        if self._has_symbols(dims):
            self._graph.has_lost_sizes = True
            raise NeedsExactSizes

    def note_view_or_copy(self, source: Tracer, result: Tracer) -> None:
        """Hear of a result, such as a reshape's, that is a view only if the strides allow."""
        dims = (*source._dims, *source._storage.value._dims)
        if (source._base is not None or source._strides) and self._has_symbols(dims):
            self._undecided.update((source._storage, result._storage))

    def check_sharing(self, storage: Storage) -> None:
        """End the trace before a write whose reach depends on a symbol."""
        if storage in self._undecided:
            self._graph.has_lost_sizes = True
            raise NeedsExactSizes

    def _has_symbols(self, dims: Dims) -> bool:
        return bool(self._graph.sizes.hints) and min(dims, default=0) < 0

    def note_write(self, storage: Storage) -> None:
        if storage.array is not None:
            self.written[storage] = storage.array

    def has(self, holder: NDArray) -> bool:
        """Return whether memory is older than the trace, and not one of the function's own arrays."""
        if get_level(holder) < self.level:
            return True
        return holder.base is not None and self._foreign.reaches(holder)

    def is_volatile(self, holder: NDArray) -> bool:
        """Return whether all ops on this memory are to be traced."""
        if self._volatile is None:
            return self.has(holder) and not is_scalar(holder)
        if holder.base is None:
            return id(holder) in self._volatile
        return any(may_share_memory(holder, x) for x in self._volatile_foreign)

    def use(self, x: NDArray, changes: bool = False) -> Any:
        """Return what stands for an array as an input of a node. With `changes`, it must not be pinned."""
        holder = get_base_array(x)
        if not changes and get_version(holder) is not None:
            changes = x.nbytes < _PINNED_BYTES and is_inexact(x) and not is_scalar(x)
        elif not changes:
            changes = is_inexact(x)  # integers and masks may decide shapes
        if not changes or not self.has(holder):
            self.pin(x)
            return x
        feed, content = self._latest_feeds.get(identify(x), (None, None))
        if feed is None or (content is not None and not has_same_bits(content, x)):
            content = snapshot(x) if get_version(holder) is None else None
            feed = self._graph.feed(x.dtype, x.shape)
            self._latest_feeds[identify(x)] = feed, content
            self._feeds.append((x, content))
        return feed

    def pin(self, x: NDArray) -> None:
        """Note that the trace depends on the present values of an array."""
        holder = get_base_array(x)
        if is_constant(holder):
            return
        if not self.has(holder):
            if holder.base is not None and (exporter := find_exporter(holder)) is not None:
                self._exporters[id(exporter)] = weakref.ref(exporter)
            return
        version = get_version(holder)
        key = identify(x) if version is None else id(holder)
        if key not in self.pins:
            guard = (
                guard_content(x, snapshot(x)) if version is None else (get_version, holder, version)
            )
            self.pins[key] = holder, guard

    def note_import(self, x: NDArray) -> None:
        """Hear that an array was made over foreign memory."""
        self._foreign.note_import(x)

    def list_writes(self) -> list[tuple[NDArray | int, Any]]:
        """Return each array, or argument's place, that was written to, and its final value."""
        writes: list[tuple[NDArray | int, Any]] = []
        for storage, array in self.written.items():
            if isinstance(
                view := storage.written_view, StridedView
            ):  # other threads may own the rest
                writes.append((view.array, view.get(storage.value)))
            else:
                writes.append((self.arguments.get(storage, array), storage.value))
        return writes

    def finish(self) -> list[NDArray]:
        """Return the hidden feeds, and guard the foreign arrays that were read.

        The function's own must have been freed by now. One that it has changed through another library
        is fed with the values that it had when it was used.
        """
        for exporter in self._exporters.values():
            if (alive := exporter()) is not None:
                array = asarray(alive)
                self.guards.append(guard_content(array, snapshot(array)))
        for array, before in self._foreign.list_unseen_reads():
            if any(may_share_memory(array, x) for x in self.written.values()):
                raise GraphError(
                    f"{self.name}: NumPy cannot see a traced write, got one to an array that the function also "
                    "reads through NumPy; convert it with nd.asarray outside the function"
                )
            self.guards.append(guard_content(array, before))
            self.unseen.append(array)
        feeds = []
        for x, content in self._feeds:
            if content is None or has_same_bits(content, x):
                feeds.append(x)
            else:
                feeds.append(content)
                self.guards.append(guard_content(x, snapshot(x)))
        return feeds
