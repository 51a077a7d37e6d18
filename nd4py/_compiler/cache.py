"""The cache of compiled plans, which evicts the least recently used.

Each compiled function holds its own part of the cache, so that its plans are freed with it. The
number of plans is limited for each part, and the bytes of their constants for all parts together.
"""

from __future__ import annotations

import gc
import itertools
import threading
import weakref
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

from nd4py._core.arrays.lib import NDArray, get_base_array
from nd4py._core.plans.lib import Plan
from nd4py._core.runtime.lib import release_cached

Entry = TypeVar("Entry")
# For the constants of all parts together, beyond those of the plan that each part used last.
_BYTE_LIMIT = 256 << 20
_COUNTED_BYTES = 4096  # of a constant; smaller ones are bounded by the number of plans

_caches: weakref.WeakSet[PlanCache[Any]] = weakref.WeakSet()
_clock = itertools.count()
_lock = threading.RLock()


def _measure_constants(plan: Plan) -> dict[int, int]:
    """Return the bytes of each large constant, by an identity that plans which share it agree on."""
    holders = (get_base_array(x) for x in plan.slots if type(x) is NDArray)
    sizes = {id(x): x.nbytes for x in holders if x.nbytes >= _COUNTED_BYTES}
    for op, *_ in plan.steps:
        for body in getattr(op, "bodies", ()):
            sizes.update(_measure_constants(body))
    return sizes


class _Slot(Generic[Entry]):
    __slots__ = ("constants", "entry", "last_use")

    def __init__(self, entry: Entry, constants: dict[int, int], last_use: int) -> None:
        self.entry, self.constants, self.last_use = entry, constants, last_use


class PlanCache(Generic[Entry]):
    """One function's part of the cache. `generation` is another object after each `clear`."""

    def __init__(self, limit: int = 128) -> None:
        self._slots: dict[Hashable, _Slot[Entry]] = {}
        self._limit, self.generation = limit, object()

    def get(self, key: Hashable) -> Entry | None:
        """Return an entry, if it is there, and count that as a use."""
        slot = self._slots.get(key)
        if slot is None:
            return None
        slot.last_use = next(_clock)
        return slot.entry

    def fetch(self, key: Hashable, compile: Callable[..., Entry], *arguments: Any) -> Entry:
        """Return the entry for a key. `compile(*arguments)` makes one that is missing."""
        return self.get(key) or self.put(key, compile(*arguments))

    def put(self, key: Hashable, entry: Entry) -> Entry:
        """Keep an entry, and return it. Its plan, if any, is itself, its first item or its `plan`."""
        plan = entry[0] if isinstance(entry, tuple) else getattr(entry, "plan", entry)
        constants = _measure_constants(plan) if type(plan) is Plan else {}
        with _lock:
            self._slots[key] = _Slot(entry, constants, next(_clock))
            if len(self._slots) > self._limit:
                del self._slots[min(self._slots.items(), key=lambda item: item[1].last_use)[0]]
            if type(plan) is Plan:
                _caches.add(self)
            if constants:
                _evict_constants()
        return entry

    def drop(self, key: Hashable) -> None:
        """Forget an entry, if it is there."""
        with _lock:
            self._slots.pop(key, None)

    def drop_if(self, is_stale: Callable[[Entry], bool]) -> None:
        """Forget the entries that pass a test."""
        for key, slot in list(self._slots.items()):
            if is_stale(slot.entry):
                self.drop(key)

    def clear(self) -> None:
        """Forget all entries."""
        with _lock:
            self._slots.clear()
            self.generation = object()

    def __reduce__(self) -> tuple[Any, ...]:
        """A compiled function that is sent to another process compiles again there."""
        return type(self), (self._limit,)


eager_plans: PlanCache[Plan] = PlanCache(1024)  # of composite ops and loops, outside any trace


def _evict_constants() -> None:
    kept: set[int] = set()
    older = []
    for cache in list(_caches):
        slots = [
            (x.last_use, x.constants, cache, key) for key, x in cache._slots.items() if x.constants
        ]
        if slots:
            *others, latest = sorted(slots, key=lambda slot: slot[0])
            kept.update(latest[1])
            older += others
    total = 0
    for _, constants, cache, key in sorted(older, key=lambda slot: -slot[0]):
        own = sum(size for identity, size in constants.items() if identity not in kept)
        if total + own > _BYTE_LIMIT:
            cache.drop(key)
        else:
            total += own
            kept.update(constants)


def release_memory() -> int:
    """Free all compiled plans and the buffers that wait for reuse, and return the bytes of the buffers.

    Both only make later calls faster. Graphs that are no longer used are freed too.

    >>> freed = nd.release_memory()
    >>> nd.release_memory()
    0
    """
    with _lock:
        for cache in list(_caches):
            cache.clear()
    gc.collect()
    return release_cached()
