"""What the forward pass of a gradient records, and how the backward pass gets each value.

Each iteration of a loop, and each call of a function, has a *record* on the tape, with a slot for each value
that the backward pass cannot compute again. The backward pass is built first, and so decides on the slots.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any

from nd4py._backend.ir.builder import Builder
from nd4py._backend.ir.dependence import list_sequential_loops
from nd4py._backend.ir.nodes import HANDLE, INT64, POINTER, Array, Block, Function, Op, walk
from nd4py._core.dtypes import DataType
from nd4py._script.autodiff.activity import Activity
from nd4py._script.autodiff.copying import map_array
from nd4py._script.autodiff.unit import is_inexact_type

_CHEAP = ("apply", "cast", "offset", "checked", "index")


@dataclass(eq=False)
class Layout:
    """The slots of the records of a loop or a function.

    The records of a loop are *linked* if their number is not known, and each then starts with the address of
    the one before. Otherwise they are a table with a column for each slot, so that iterations stay independent.
    """

    is_linked: bool = False
    slots: dict[Hashable, int] = field(default_factory=dict)
    size: int = 8

    def add_slot(self, key: Hashable, kind: Any) -> None:
        """Make room for a value, unless there is some."""
        if key not in self.slots:
            self.slots[key] = self.size
            self.size += max(_get_width(kind), 8)


def _get_width(kind: Any) -> int:
    return kind.width if isinstance(kind, DataType) else 8


@dataclass(eq=False)
class Record:
    """One record. In a table, it is the one at `place` among `count`."""

    layout: Layout
    address: Op
    count: Op | None = None
    place: Op | None = None

    def _find_slot(self, b: Builder, key: Hashable, kind: Any) -> Op:
        if self.count is None or self.place is None:
            return b.offset(self.address, self.layout.slots[key])
        column = b.offset(self.address, b.apply("multiply", self.count, self.layout.slots[key] - 8))
        return b.offset(column, b.apply("multiply", self.place, _get_width(kind)))

    def load(self, b: Builder, key: Hashable, kind: Any) -> Op:
        """Return the value in a slot, which is made if it is new."""
        self.layout.add_slot(key, kind)
        return b.add("load", kind, b.const(0, HANDLE), self._find_slot(b, key, kind), accesses=())

    def store(self, b: Builder, key: Hashable, value: Op) -> None:
        """Fill a slot, if the backward pass reads it."""
        if key in self.layout.slots:
            address = self._find_slot(b, key, value.type)
            b.add("store", None, b.const(0, HANDLE), address, value, accesses=())


def list_writes(op: Op) -> Iterator[Array]:
    """Yield the arrays that an op overwrites. The first values of a new array do not count."""
    if not (op.attr == "statement" and op.detail.is_new):
        yield from (x for x, writes in op.accesses or () if writes)


class Residuals:
    """What the backward pass needs of the forward one: slots, arrays, and the values that writes replace."""

    def __init__(self, activity: Activity) -> None:
        self.activity, self.structure = activity, activity.structure
        structure = self.structure
        self.layouts: dict[Op | Function, Layout] = {}
        self.reads: dict[Hashable, set[Op]] = {}  # the ops for which each class is read again
        self._exits: dict[Op, frozenset[Op]] = {}
        self.pullbacks: dict[Op, Any] = {}
        self.written: dict[Op | None, set[Hashable]] = {None: set()}  # in each loop, and anywhere
        for op, loops in structure.loops.items():
            for x in list_writes(op):
                for loop in (None, *loops):
                    self.written.setdefault(loop, set()).add(structure.find_class(x.handle))
        outermost = [
            op for op in structure.loops if op.kind in ("for", "loop") and self._can_replay(op)
        ]
        self.checkpointed = set(list_sequential_loops(structure.root, outermost))

    def _can_replay(self, loop: Op) -> bool:
        if self.structure.loops[loop] or self.structure.homes[loop] is not self.structure.root:
            return False
        for op in walk(loop.blocks[0]):
            if op.kind in ("load", "call") and op.accesses is None and op.attr != "draw":
                return False  # a list, or recursion
            if (counter := get_counter(op)) and loop in self.structure.loops.get(counter, ()):
                return False
            if (
                op.attr == "python"
                and op.detail
                and not all(hasattr(x, "dtype") for x in op.detail.leaves)
            ):
                return False
        return True

    def find_exits(self, op: Op) -> frozenset[Op]:
        """Return the scopes around an op that it may leave."""
        if op not in self._exits:
            inner = (self.find_exits(x) for block in op.blocks for x in block)
            self._exits[op] = frozenset([op.attr] if op.kind == "jump" else ()).union(*inner) - {op}
        return self._exits[op]

    def is_counted(self, loop: Op) -> bool:
        """Return whether a loop makes all the iterations that it starts out to."""
        return loop.kind == "for" and not self.find_exits(loop)

    def get_layout(self, owner: Op | Function) -> Layout:
        """Return that of a loop's or a function's records."""
        is_linked = isinstance(owner, Op) and (
            owner in self.checkpointed or not self.is_counted(owner)
        )
        return self.layouts.setdefault(owner, Layout(is_linked))

    def has_checkpoints(self, loop: Op) -> bool:
        """Return whether a loop may drop its records, and run again to get them."""
        return loop in self.checkpointed and bool(self.get_layout(loop).slots)

    def must_restore(self, op: Op, x: Array) -> bool:
        """Return whether what an op overwrites may have been read by an op whose adjoint reads it again."""
        structure = self.structure
        return any(
            len(structure.unit.functions) > 1
            or structure.positions[read] <= structure.positions[op]
            or (structure.loops[op] and structure.loops[read][:1] == structure.loops[op][:1])
            for read in self.reads.get(structure.find_class(x.handle), ())
        )


def get_counter(op: Op) -> Op | None:
    """Return the address of the counter of random keys that a call advances."""
    site: Any = op.site
    draws = op.kind == "call" and (
        op.attr == "draw" or (op.attr == "plan" and site.plan.key_sources)
    )
    return op.args[0] if draws else None


@dataclass(eq=False)
class Level:
    """A loop that the backward pass is inside of. Values that do not change in it are computed `before` it."""

    loop: Op | None
    make_record: Callable[[], Record]
    counter: Op | None = None
    before: Block = field(default_factory=list)
    known: dict[Hashable, Any] = field(default_factory=dict)


class Values:
    """Gives the values of the forward pass in the backward pass of one function."""

    def __init__(self, b: Builder, residuals: Residuals, record: Record) -> None:
        self.b, self.residuals, self.structure = b, residuals, residuals.structure
        self.levels = [Level(None, lambda: record)]
        self._is_free: dict[Op, bool] = {}

    def fetch(self, depth: int, key: Hashable, make: Callable[[], Any]) -> Any:
        """Return what depends only on the outer loops up to a depth, from outside the others."""
        b = self.b
        if depth == len(self.levels) - 1:
            return b.recall((self, key)) or b.remember((self, key), make())
        inner = self.levels[depth + 1]
        if key not in inner.known:
            with b.inside(inner.before, follows=False):
                inner.known[key] = make()
        return inner.known[key]

    def read_slot(self, op: Op, role: Hashable, kind: Any) -> Op:
        """Return something that the forward pass records beside an op."""
        depth = len(self.structure.loops[op])
        key = op if role is None else (op, role)
        found: Op = self.fetch(
            depth, ("slot", key), lambda: self.levels[depth].make_record().load(self.b, key, kind)
        )
        return found

    def _can_load(self, op: Op) -> bool:
        """Return whether memory still has what an op has loaded, wherever the backward pass needs that."""
        if op.kind != "load" or not op.accesses:
            return False
        loops, written = self.structure.loops[op], self.residuals.written
        scope = loops[-1] if loops and len(self.structure.unit.functions) == 1 else None
        return self.structure.find_class(op.args[0]) not in written.get(scope, ())

    def _can_compute(self, op: Op) -> bool:
        """Integers are computed again from whatever it takes, and floats only if that needs no new slot."""
        if op.kind not in _CHEAP or any(x.type is HANDLE for x in op.args):
            return False
        if op not in self._is_free:
            depth = len(self.structure.loops[op])
            self._is_free[op] = not any(is_inexact_type(x.type) for x in op.args) or all(
                x.kind in ("const", "for", "loop")
                or len(self.structure.loops[x]) < depth
                or self._can_load(x)
                or self._can_compute(x)
                for x in op.args
            )
        return self._is_free[op]

    def get(self, op: Op) -> Op:
        """Return the value that an op had."""
        if op.kind == "const":
            return self.b.const(op.attr, op.type)
        depth = len(self.structure.loops[op])
        if op.kind in ("for", "loop"):
            return self.levels[depth + 1].counter  # type: ignore[return-value]
        if self._can_load(op):
            (access,) = op.accesses or ()
            found: Op = self.fetch(
                depth, op, lambda: self.b.load(self.read_array(access.array, op))
            )
            return found
        if self._can_compute(op):
            return self.fetch(depth, op, lambda: self._compute(op))  # type: ignore[no-any-return]
        return self.read_slot(op, None, op.type)

    def _compute(self, op: Op) -> Op:
        # An index keeps its check, since that is how the passes know it. It is hoisted like any other.
        return self.b.share(op.kind, op.type, *map(self.get, op.args), attr=op.attr, site=op.site)

    def _make_placeholder(self, handle: Op) -> Op:
        """Return a handle that the passes take to be made in the loop where its array is."""
        while handle.kind in ("hold", "own"):
            handle = handle.args[0]
        is_new = handle.kind == "allocate" or (
            handle.kind == "word" and handle.args[0].attr == "plan"
        )
        depth = len(self.structure.loops[handle]) if is_new else 0
        return self.fetch(depth, "placeholder", lambda: self.b.add("placeholder", HANDLE))  # type: ignore[no-any-return]

    def get_array(self, x: Array) -> Array:
        """Return an array whose elements are not read. Its memory may be gone."""
        return map_array(x, self.get, self._make_placeholder(x.handle))

    def read_array(self, x: Array, reader: Op) -> Array:
        """Return an array with the elements that it had when an op read it."""
        self.residuals.reads.setdefault(self.structure.find_class(x.handle), set()).add(reader)
        return self.get_array(x)

    def get_shadow(self, handle: Op) -> Op:
        """Return the shadow of a handle, as the run-time support takes it."""
        return self.read_slot(handle, "shadow", INT64)

    def get_adjoints(self, x: Array) -> Array:
        """Return the part of its shadow that has the adjoints of an active array."""
        b = self.b

        def open_shadow() -> Op:
            call = b.call("open", [self.get_shadow(x.handle)], accesses=())
            return b.read_words(call, [INT64, POINTER])[0]

        distance = self.fetch(len(self.structure.loops[x.handle]), (x.handle, "open"), open_shadow)
        return map_array(
            x, self.get, self._make_placeholder(x.handle), lambda data: b.offset(data, distance)
        )
