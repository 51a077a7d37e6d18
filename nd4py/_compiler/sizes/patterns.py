"""The keys of plans for many shapes.

A *signature* has a negative code for each feed's type, followed by its sizes. Its *pattern* has a name in place of each
size that may vary, which equal sizes share. Sizes of 0 and 1 stay, since they broadcast and reduce differently.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from nd4py._compiler.sizes.environment import LARGEST_HINT, ShapeEnvironment
from nd4py._prims.opdef import Dims

Pattern = tuple[Any, ...]
Symbols = tuple[Pattern, list[int]]  # with the value of each name
_MOST_KINDS = 128
MOST_VARIANTS = 8  # of the plans for a pattern, which differ in their guards


def make_pattern(signature: tuple[int, ...], places: Iterable[int]) -> Symbols:
    """Return the pattern in which the sizes at `places` may vary, and the value of each name."""
    pattern: list[Any] = list(signature)
    sizes: list[int] = []
    for place in places:
        if 1 < (size := signature[place]) <= LARGEST_HINT:
            if size not in sizes:
                sizes.append(size)
            pattern[place] = (sizes.index(size),)
    return tuple(pattern), sizes


def declare_symbols(env: ShapeEnvironment, pattern: Pattern, sizes: Sequence[int]) -> list[Dims]:
    """Give a new environment a symbol for each name, and return the dims of the feeds."""
    symbols = list(map(env.add_argument, sizes))
    shapes: list[Dims] = []
    for item in pattern:
        if isinstance(item, int) and item < 0:
            shapes.append(())
        else:
            shapes[-1] += (item if isinstance(item, int) else symbols[item[0]],)
    return shapes


class VaryingSizes:
    """Learns which sizes of a function's arguments change, for each kind of call."""

    def __init__(self) -> None:
        # The first signature, the places in it whose sizes must be exact, and those that have changed.
        self._kinds: dict[Hashable, tuple[tuple[int, ...], set[int], set[int]]] = {}

    def note(self, kind: Hashable, signature: tuple[int, ...], read: set[int]) -> None:
        """Hear of a plan for exact sizes, of which the function needs those in `read`."""
        if len(self._kinds) >= _MOST_KINDS:
            self._kinds.clear()
        exact = self._kinds.setdefault(kind, (signature, set(), set()))[1]
        exact.update(place for place, size in enumerate(signature) if size in read)

    def generalise(self, kind: Hashable, signature: tuple[int, ...]) -> Symbols | None:
        """Return the pattern for a call, or None if its sizes must be exact."""
        first, exact, changed = self._kinds.get(kind) or (signature, set(), set())
        if signature == first:
            return None
        changed.update(place for place, size in enumerate(signature) if size != first[place])
        symbols = make_pattern(signature, sorted(changed - exact))
        return symbols if symbols[1] else None
