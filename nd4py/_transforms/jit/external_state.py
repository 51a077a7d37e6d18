"""State that a function keeps in other libraries, which work on it out of a trace's sight."""

from __future__ import annotations

import array
import functools
import sys
from collections.abc import Callable, Hashable, Iterator
from typing import Any

from nd4py._core.arrays.lib import NDArray, asarray, has_same_bits, may_share_memory
from nd4py._ir.constants import snapshot
from nd4py._ir.trace_stack import find_user_frame
from nd4py._transforms.jit.bytecode import Site, Use, locate

Guard = tuple[Callable[[Any], Any], Any, Any]  # a function, its argument, and what it must give

_RANDOM_TYPES = {
    "random": ("Random",),
    "numpy.random": ("BitGenerator", "Generator", "RandomState", "SeedSequence"),
}


def guard_content(x: NDArray, content: NDArray) -> Guard:
    """Return a guard that holds while `x` has these values."""
    return functools.partial(has_same_bits, content), x, True


def _has_bytes(content: bytes, x: Any) -> bool:
    return bool(x.tobytes() == content)


def is_foreign_array(value: Any) -> bool:
    """Return whether a value is another library's array, or a buffer that can change."""
    if isinstance(value, array.array | bytearray | memoryview):
        return True
    return hasattr(type(value), "__dlpack__") and type(value) is not NDArray


def is_random_source(value: Any) -> bool:
    """Return whether a value is a generator of NumPy's or of Python's, with a state."""
    kinds = (
        getattr(sys.modules.get(module), name, ())
        for module, names in _RANDOM_TYPES.items()
        for name in names
    )
    return isinstance(value, tuple(kinds)) and type(value).__name__ != "SystemRandom"


def _save_state(source: Any) -> Any:
    if hasattr(source, "getstate"):  # Python's
        return source.getstate()
    import pickle  # NumPy has imported it

    return pickle.dumps(source)


def _save_global_states() -> list[Any]:
    modules = map(sys.modules.get, _RANDOM_TYPES)
    return [_save_state(m.random.__self__) for m in modules if m and hasattr(m, "random")]


class ExternalState:
    """The arrays and generators of other libraries that a function reaches, as they were before its trace."""

    def __init__(self) -> None:
        self.guards: list[Guard] = []  # of arrays that nd4py cannot read
        # Whether the function advances an iterator, or makes a generator without a seed.
        self.is_unrepeatable = False
        self._arrays: dict[Hashable, tuple[NDArray, NDArray, set[Site | None]]] = {}
        self._imports: list[tuple[Site, NDArray]] = []
        self._sources: list[tuple[Any, Any]] = []
        self._global_states = _save_global_states()

    def add_source(self, source: Any) -> None:
        """Watch a random generator."""
        self._sources.append((source, _save_state(source)))

    def add_array(self, value: Any, use: Use) -> None:
        """Watch an array, or the part of it that the use subscripts."""
        if use.role == "measure" or getattr(value, "mode", None) == "r":  # a read-only memory map
            return
        keys = use.keys[:1] if use.keys and type(use.keys[0]) is int else ()
        if (id(value), keys) not in self._arrays:
            try:
                part = asarray(value, copy=False)[(*keys, ...)]
            except (BufferError, IndexError, TypeError, ValueError):  # not plain numbers
                if hasattr(value, "tobytes"):
                    self.guards.append(
                        (functools.partial(_has_bytes, value.tobytes()), value, True)
                    )
                return
            self._arrays[id(value), keys] = part, snapshot(part), set()
        self._arrays[id(value), keys][2].add(use.site if keys == use.keys else None)

    def restore_arrays(self) -> None:
        """Give the arrays their earlier values."""
        for part, content, _ in self._arrays.values():
            if not has_same_bits(part, content):
                part[...] = content

    def has_advanced(self) -> bool:
        """Return whether the function has drawn numbers or items, so that its trace holds only once."""
        moved = any(_save_state(source) != state for source, state in self._sources)
        return moved or self.is_unrepeatable or self._global_states != _save_global_states()

    def reaches(self, x: NDArray) -> bool:
        """Return whether foreign memory belongs to an array that the function can name."""
        return any(may_share_memory(x, part) for part, _, _ in self._arrays.values())

    def note_import(self, x: NDArray) -> None:
        """Note that the expression which runs now has handed foreign memory to nd4py."""
        if self.reaches(x):
            frame = find_user_frame()
            self._imports.append((locate(frame.f_code, frame.f_lasti), x))

    def list_unseen_reads(self) -> Iterator[tuple[NDArray, NDArray]]:
        """Yield the arrays that their own library may have read, each with its earlier values."""
        for part, content, sites in self._arrays.values():
            if not sites <= {site for site, x in self._imports if may_share_memory(x, part)}:
                yield part, content
