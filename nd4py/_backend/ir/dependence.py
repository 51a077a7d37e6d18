"""Finds the loops whose iterations are independent, so that they may run on threads or in another order.

Each array that such a loop writes has an axis whose index is linear in the counter, and every access to
it has that very index. Whether other arrays overlap it is seen only when the loop is about to run.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

from nd4py._backend.ir.aliasing import Aliasing
from nd4py._backend.ir.builder import FOLDS, Builder
from nd4py._backend.ir.nodes import (
    BOOL,
    FLOAT64,
    Access,
    Array,
    Block,
    Function,
    Independence,
    Op,
    Schedule,
    Site,
    Span,
    is_innermost,
    walk,
)
from nd4py._backend.ir.speculation import LoopValues, Speculation
from nd4py._core.dtypes import CODES
from nd4py._core.scripts.lib import ARGUMENT_HANDLE, LIMITS

# In cheap operations: the least that repays threads and an interchange, and guesses at what is not known.
_THREAD_WORK, _INTERCHANGE_WORK = 2.0**15, 2.0**12
_ITERATIONS, _COSTS = 64.0, {"statement": 100.0, "plan": 2000.0, "loop_call": 30.0, "libm": 30.0}
_STRAIGHT = ("apply", "cast", "offset", "checked", "index", "check")


class _Sequential(Exception):
    """Says why a loop stays as it is."""


@dataclass
class _Region:
    """What all iterations touch by one access: an invariant array, cut where its entries are known."""

    root: Array
    root_key: Hashable
    entries: dict[int, Op | Span]
    keys: dict[int, Hashable]  # of the entries
    linear_axes: list[int]
    writes: bool


class _Loop:
    """The analysis of one loop."""

    def __init__(self, loop: Op, aliasing: Aliasing, uses: Counter[Any]) -> None:
        self.loop, self.values, self.aliasing = loop, LoopValues(loop), aliasing
        self._check_control(uses)
        regions: dict[Hashable, _Region] = {}
        for access in (access for op in self.values.ops for access in op.accesses or ()):
            if region := self._locate(access):
                known = regions.setdefault((region.root_key, *region.keys.items()), region)
                known.writes |= region.writes
        self.regions = list(regions.values())
        if not any(x.writes for x in self.regions):
            raise _Sequential("it writes no array")
        if len(self.regions) > LIMITS["operands"]:
            raise _Sequential(f"it has more than {LIMITS['operands']} kinds of access")
        self.pairs = [
            (i, j)
            for (i, x), (j, y) in itertools.combinations(enumerate(self.regions), 2)
            if (x.writes or y.writes) and self._may_conflict(x, y)
        ]

    def _check_control(self, uses: Counter[Any]) -> None:
        own = Counter(op.attr for op in self.values.ops if op.kind in ("get", "set"))
        for op in self.values.ops:
            if op.kind == "return" or (op.kind == "jump" and op.attr not in self.values.inside):
                raise _Sequential("it may end early")
            if op.kind in ("get", "set") and own[op.attr] != uses[op.attr]:
                raise _Sequential("a name passes a value on from an iteration")
            if op.kind in ("load", "store", "call") and (
                op.accesses is None or op.attr == "python" or not _runs_anywhere(op.site)
            ):
                raise _Sequential("it uses a list, random numbers, recursion or the GIL")

    def _locate(self, access: Access) -> _Region | None:
        """Return None for an array that an iteration makes for itself."""
        values, x = self.values, access.array
        if self.aliasing.find_sources(x.handle) <= values.inside:
            return None
        entries: dict[int, Op | Span] = {}
        while not values.is_invariant(x.data, *x.shape, *x.strides):
            if x.selection is None:
                raise _Sequential("a branch or an inner loop chooses one of its arrays")
            x, entries = x.selection
        entries = {
            axis: entry
            for axis, entry in entries.items()
            if (values.is_invariant(*entry) if isinstance(entry, Span) else values.is_known(entry))
        }
        linear = [a for a, e in entries.items() if isinstance(e, Op) and values.linear.get(e)]
        if access.writes and not linear:
            raise _Sequential("two iterations may write the same element")
        keys: dict[int, Hashable] = {
            axis: tuple(map(values.get_key, entry if isinstance(entry, Span) else [entry]))
            for axis, entry in entries.items()
        }
        root_key = x.dtype, *map(values.get_key, (x.data, *x.shape, *x.strides))
        return _Region(x, root_key, entries, keys, linear, access.writes)

    def _may_conflict(self, x: _Region, y: _Region) -> bool:
        """Return whether two regions have to lie apart. Raise if they hardly can."""
        if x.root_key != y.root_key:
            return True
        if any(x.keys[axis] == y.keys.get(axis) for axis in x.linear_axes):
            return False
        for axis in x.keys.keys() & y.keys.keys():
            if x.keys[axis] != y.keys[axis] and not (
                axis in x.linear_axes and axis in y.linear_axes
            ):
                return True
        raise _Sequential("an iteration may read what another writes")

    def can_interchange(self) -> bool:
        """Return whether it holds just one loop, and more of their elements are adjacent along its own counter."""
        body = self.loop.blocks[0]
        if not body or body[-1].kind != "for" or not is_innermost(inner := body[-1]):
            return False
        if any(op.kind not in _STRAIGHT for op in body[:-1]) or any(
            op.kind in ("get", "set") for op in self.values.ops
        ):
            return False
        return self.values.is_invariant(inner.args[0]) and (
            _count_strided(self.values) < _count_strided(LoopValues(inner))
        )

    def _estimate_work(self, speculation: Speculation, block: Block) -> Op | float:
        b, fixed = speculation.b, 0.0
        total: Op | float = 0.0

        def estimate(count: Op) -> Op | float:
            if not self.values.is_known(count):
                return _ITERATIONS
            return _to_float(b, b.apply("maximum", *speculation.evaluate_ends(count)))

        for op in block:
            fixed += _COSTS.get(op.attr if op.kind == "call" else op.kind, 0.25)
            if op.kind == "call" and op.attr == "statement":
                work: Op | float = 1.0
                for size in op.args[1 : 1 + op.site.inputs[0]]:  # type: ignore[index, union-attr]
                    work = _fold(b, "multiply", work, estimate(size))
                total = _fold(b, "add", total, work)
            for inner in op.blocks:
                work = self._estimate_work(speculation, inner)
                if op.kind in ("for", "loop"):
                    work = _fold(
                        b, "multiply", work, estimate(op.args[0]) if op.args else _ITERATIONS
                    )
                total = _fold(b, "add", total, work)
        return _fold(b, "add", total, fixed)

    def _describe_region(self, speculation: Speculation, region: _Region) -> list[Op]:
        b, root, count = speculation.b, region.root, self.loop.args[0]
        data = speculation.evaluate(root.data)
        own = [speculation.evaluate(x) for x in (*root.shape, *root.strides)]
        shape, strides = own[: len(root.shape)], own[len(root.shape) :]
        for axis, entry in region.entries.items():
            if isinstance(entry, Span):
                start, step, shape[axis] = map(speculation.evaluate, entry)
            elif axis in region.linear_axes:
                (start, last), shape[axis] = speculation.evaluate_ends(entry), count
                step = b.apply("subtract", last, start)
                step = b.apply("floor_divide", step, b.apply("subtract", count, 1))
                speculation.require(b.apply("not_equal", step, 0))
            else:
                start, step, shape[axis] = speculation.evaluate(entry), b.const(1), b.const(1)
            data = b.offset(data, b.apply("multiply", start, strides[axis]))
            strides[axis] = b.apply("multiply", strides[axis], step)
        is_outside = root.handle not in self.values.inside
        handle = root.handle if is_outside else b.const(ARGUMENT_HANDLE)
        return [handle, data, *shape, *strides, *(own if region.writes else ())]

    def prepare(self, before: Block, interchanges: bool) -> Independence:
        """Append the estimate of the work to a block, and return what the loop needs besides."""
        b, setup = Builder(before), list[Op]()
        work = self._estimate_work(Speculation(b, self.values), self.loop.blocks[0])
        work = _fold(b, "multiply", work, _to_float(b, self.loop.args[0]))
        is_large = _fold(b, "greater", work, _INTERCHANGE_WORK if interchanges else _THREAD_WORK)
        if not is_large:
            raise _Sequential("it is short")
        with b.inside(setup):
            speculation = Speculation(b, self.values)
            safety = Speculation(b, self.values, allows_negative=not interchanges)
            speculation.require_invariant_checks()
            words = [x for r in self.regions for x in self._describe_region(speculation, r)]
            written = self.aliasing.find_sources(*(x.root.handle for x in self.regions if x.writes))
            is_seen = any(x.kind != "allocate" for x in written)  # after an error
            is_safe = (interchanges or is_seen) and safety.require_safety()
            flags = [speculation.holds, safety.holds if is_safe else b.const(False, BOOL)]
            words[:0] = (b.cast(x, self.loop.type) for x in flags)
        has_calls = any(op.kind == "call" for op in self.values.ops)
        facts = [len(self.regions), len(self.pairs), has_calls, interchanges and is_safe]
        for x in self.regions:
            facts += [CODES[x.root.dtype], len(x.root.shape), x.linear_axes[0] if x.writes else -1]
        facts += itertools.chain(*self.pairs)
        assert self.loop.site
        site = Site(self.loop.site.location, inputs=facts)
        return Independence(b.lift(is_large, BOOL), setup, words, site, interchanges and is_safe)


def _to_float(b: Builder, x: Op) -> Op | float:
    return b.cast(x, FLOAT64) if x.constant is None else float(x.constant)


def _fold(b: Builder, name: str, x: Op | float, y: Op | float) -> Op | float:
    return b.apply(name, x, y) if isinstance(x, Op) or isinstance(y, Op) else FOLDS[name](x, y)


def _runs_anywhere(site: Site | None) -> bool:
    """Return whether any thread may run a site's plan, if it has one."""
    return not (site and site.plan) or (not site.plan.key_sources and site.plan.is_native())


def _count_strided(values: LoopValues) -> int:
    """Count the accesses that move with a loop's counter along an axis whose elements are not adjacent."""
    count = 0
    for x, _ in (access for op in values.ops for access in op.accesses or ()):
        while x.selection:
            x, entries = x.selection
            count += any(
                x.strides[axis].constant != x.dtype.width and values.linear.get(entry, False)
                for axis, entry in entries.items()
                if isinstance(entry, Op)
            )
    return count


def _count_uses(function: Function) -> Counter[Any]:
    return Counter(op.attr for op in walk(function.body) if op.kind in ("get", "set"))


def list_sequential_loops(function: Function, loops: Iterable[Op]) -> list[Op]:
    """Return those among some loops of a function whose iterations may depend on each other."""
    aliasing, uses, found = Aliasing(function), _count_uses(function), []
    for loop in loops:
        try:
            _Loop(loop, aliasing, uses)
        except _Sequential:
            found.append(loop)
    return found


def schedule_loops(function: Function) -> None:
    """Give each `for` loop its schedule. Inside a loop that runs on threads, only an interchange is of use."""
    aliasing, uses = Aliasing(function), _count_uses(function)

    def visit(block: Block, is_spread: bool) -> None:
        result: Block = []
        for op in block:
            if op.kind == "for":
                op.attr = Schedule(obstacle="a loop around it runs on threads")
                try:
                    if not (is_spread and is_innermost(op)):
                        loop = _Loop(op, aliasing, uses)
                        if (interchanges := loop.can_interchange()) or not is_spread:
                            op.attr.independence = loop.prepare(result, interchanges)
                except _Sequential as reason:
                    op.attr.obstacle = op.attr.obstacle if is_spread else str(reason)
            for inner in op.blocks:
                visit(inner, is_spread or (op.kind == "for" and bool(op.attr.independence)))
            result.append(op)
        block[:] = result

    visit(function.body, False)
