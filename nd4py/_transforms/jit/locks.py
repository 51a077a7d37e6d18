"""Locks for the arrays that compiled functions write back.

A plan reads a whole array and writes all of it back. Without a lock, two threads that update different
elements of one array would undo each other's writes.
"""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Iterable, Iterator

from nd4py._core.arrays.lib import NDArray, address_of

_STRIPES = 61  # a prime, since addresses are multiples of powers of two
_locks: list[threading.RLock] = []


def _make_locks() -> None:
    _locks[:] = [threading.RLock() for _ in range(_STRIPES)]


_make_locks()
os.register_at_fork(after_in_child=_make_locks)


@contextlib.contextmanager
def lock_arrays(arrays: Iterable[NDArray]) -> Iterator[None]:
    """Hold the locks of some arrays. They are taken in one order, so that no two threads wait for each other."""
    with contextlib.ExitStack() as stack:
        for stripe in sorted({address_of(x) % _STRIPES for x in arrays}):
            stack.enter_context(_locks[stripe])
        yield
