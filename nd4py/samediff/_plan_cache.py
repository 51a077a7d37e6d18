"""Keeps compiled plans, within a limit on their number and one on the bytes of their constants."""

from __future__ import annotations

import gc
import itertools
import threading
import weakref
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

from nd4py._core.arrays.lib import NDArray, get_holder
from nd4py._core.plans.lib import Plan
from nd4py._core.runtime.lib import release_cached

Entry = TypeVar("Entry")
# For the constants of all caches together, beyond those of each cache's newest plan.
_BYTE_LIMIT = 256 << 20
_COUNTED_BYTES = 4096  # of a constant; smaller ones are bounded by the number of plans

_caches: weakref.WeakSet[PlanCache[Any]] = weakref.WeakSet()
_clock = itertools.count()
_lock = threading.RLock()


def _measure_constants(plan: Plan) -> dict[int, int]:
    """Return the bytes of each large constant, by an identity that plans which share it agree on."""
    holders = (get_holder(x) for x in plan.slots if type(x) is NDArray)
    sizes = {id(x): x.nbytes for x in holders if x.nbytes >= _COUNTED_BYTES}
    for op, *_ in plan.steps:
        for body in getattr(op, "bodies", ()):
            sizes.update(_measure_constants(body))
    return sizes


class PlanCache(Generic[Entry]):
    """A bounded cache that drops its oldest entries. `get` is a plain dict's, for speed.

    `generation` is another object after each `clear`.
    """

    def __init__(self, limit: int = 128) -> None:
        self._entries: dict[Hashable, Entry] = {}
        self._constants: dict[Hashable, tuple[int, dict[int, int]]] = {}  # with the time of each
        self._limit, self.generation = limit, object()
        self.get = self._entries.get

    def put(self, key: Hashable, entry: Entry) -> Entry:
        """Keep an entry, and return it. Its plan, if any, is itself, its first item or its `plan`."""
        plan = entry[0] if isinstance(entry, tuple) else getattr(entry, "plan", entry)
        sizes = _measure_constants(plan) if type(plan) is Plan else {}
        with _lock:
            self.drop(key)
            for stale in list(self._entries)[: 1 - self._limit]:
                self.drop(stale)
            self._entries[key] = entry
            if type(plan) is Plan:
                _caches.add(self)
            if sizes:
                self._constants[key] = next(_clock), sizes
                _trim_caches()
        return entry

    def drop(self, key: Hashable) -> None:
        """Forget an entry, if it is there."""
        with _lock:
            self._entries.pop(key, None)
            self._constants.pop(key, None)

    def drop_if(self, is_stale: Callable[[Entry], bool]) -> None:
        """Forget the entries that pass a test."""
        for key, entry in list(self._entries.items()):
            if is_stale(entry):
                self.drop(key)

    def clear(self) -> None:
        """Forget all entries."""
        with _lock:
            self._entries.clear()
            self._constants.clear()
            self.generation = object()

    def __reduce__(self) -> tuple[Any, ...]:
        """A compiled function that is sent to another process compiles again there."""
        return type(self), (self._limit,)


def _trim_caches() -> None:
    kept: set[int] = set()
    older = []
    for cache in list(_caches):
        if cache._constants:
            *others, (_, (_, newest)) = cache._constants.items()
            kept.update(newest)
            older += [(time, cache, key, sizes) for key, (time, sizes) in others]
    total = 0
    for _, cache, key, sizes in sorted(older, key=lambda entry: -entry[0]):
        own = sum(size for identity, size in sizes.items() if identity not in kept)
        if total + own > _BYTE_LIMIT:
            cache.drop(key)
        else:
            total += own
            kept.update(sizes)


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
