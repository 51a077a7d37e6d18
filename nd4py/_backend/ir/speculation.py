"""Evaluates the integer ops of a loop before it runs: in one iteration, or as bounds over all."""

from __future__ import annotations

import functools
from collections.abc import Hashable

from nd4py._backend.ir.builder import Builder
from nd4py._backend.ir.nodes import BOOL, INT64, Op, walk

_SPECULATED = ("apply", "cast", "offset", "checked", "index")
_ARITHMETIC = ("add", "subtract", "multiply")
Bounds = tuple[Op, Op]


class LoopValues:
    """Tells how the ops of one loop depend on its counter."""

    def __init__(self, loop: Op) -> None:
        self.loop, self.ops = loop, list(walk(loop.blocks[0]))
        self.inside = {loop, *self.ops}
        self.linear: dict[Op, bool] = {loop: True}  # False for an op that is invariant
        self._keys: dict[Op, Hashable] = {}
        known: dict[Hashable, int] = {}
        for op in self.ops:
            if op.kind in _SPECULATED and all(map(self.is_known, op.args)):
                self._classify(op)
                name = op.attr if op.kind in ("apply", "checked") else op.kind
                key = name, op.type, *map(self.get_key, op.args)
                self._keys[op] = known.setdefault(key, len(known))

    def _classify(self, op: Op) -> None:
        varies = [self.linear.get(x, False) for x in op.args]
        is_arithmetic = op.type is INT64 and op.attr in _ARITHMETIC
        if not any(varies):
            self.linear[op] = False
        elif (op.kind == "index" and not varies[1]) or (
            is_arithmetic and not (op.attr == "multiply" and all(varies))
        ):
            self.linear[op] = True

    def is_known(self, op: Op) -> bool:
        """Return whether an op is invariant, or linear in the counter where no index is negative."""
        return op not in self.inside or op in self.linear

    def is_invariant(self, *ops: Op) -> bool:
        """Return whether these ops have the same values in each iteration."""
        return all(op not in self.inside or self.linear.get(op) is False for op in ops)

    def get_key(self, op: Op) -> Hashable:
        """Return what is equal for ops that compute the same, in whichever block."""
        return (op.type, repr(op.attr)) if op.kind == "const" else self._keys.get(op, op)


class Speculation:
    """Appends copies of a loop's ops that cannot fail. `holds` is whether their checks would all pass."""

    def __init__(self, b: Builder, values: LoopValues, allows_negative: bool = True) -> None:
        self.allows_negative = allows_negative  # indices that are not linear in the counter
        self.b, self.values, self.holds = b, values, b.const(True, BOOL)
        self._copies: dict[tuple[Op, Op | None], Op] = {}
        self._bounds: dict[Op, Bounds | None] = {}

    def require(self, condition: Op) -> None:
        """Add a condition to `holds`."""
        self.holds = self.b.apply("logical_and", self.holds, condition)

    def _compute_exactly(self, name: str, x: Op, y: Op) -> Op:
        b = self.b
        result = b.apply(name, x, y)
        if result.kind != "const" and result is not x and result is not y:
            self.require(b.apply("logical_not", b.share("overflows", BOOL, x, y, attr=name)))
        return result

    def evaluate(self, op: Op, counter: Op | None = None) -> Op:
        """Return an invariant op, or a linear one in the iteration `counter`. That must not wrap around."""
        if op is self.values.loop and counter:
            return counter
        if op not in self.values.inside:
            return op
        b, is_linear = self.b, self.values.linear[op]
        key = op, counter if is_linear else None
        if key not in self._copies:
            args = [self.evaluate(x, counter) for x in op.args]
            if op.kind == "index":
                copy, size = args
                if self.allows_negative and not is_linear:
                    copy = b.select(b.apply("less", copy, 0), b.apply("add", copy, size), copy)
                self.require(b.apply("less", copy, size))
                self.require(b.apply("less", -1, copy))
            elif op.kind == "checked" or is_linear:
                copy = self._compute_exactly(op.attr, *args)
            else:
                copy = b.share(op.kind, op.type, *args, attr=op.attr)
            self._copies[key] = copy
        return self._copies[key]

    def evaluate_ends(self, op: Op) -> Bounds:
        """Return an invariant or linear op in the first iteration and in the last."""
        last = self.b.apply("subtract", self.values.loop.args[0], 1)
        return self.evaluate(op, self.b.const(0)), self.evaluate(op, last)

    def bound(self, op: Op) -> Bounds | None:
        """Return the least and the greatest value that an int64 op may take in all loops of the nest."""
        if op not in self._bounds:
            if self.values.is_invariant(op):
                self._bounds[op] = (self.evaluate(op),) * 2
            else:
                self._bounds[op] = self._derive_bounds(op) if op.type is INT64 else None
        return self._bounds[op]

    def _derive_bounds(self, op: Op) -> Bounds | None:
        b, name = self.b, op.attr if op.kind in ("apply", "checked") else op.kind
        if name == "remainder" and self.values.is_invariant(op.args[1]):
            self.require(b.apply("greater", divisor := self.evaluate(op.args[1]), 0))
            return b.const(0), b.apply("subtract", divisor, 1)
        if op.kind not in ("apply", "checked", "index", "for"):
            return None
        found = [self.bound(x) for x in op.args[name == "where" :]]
        if not (known := [x for x in found if x]) or len(known) < len(found):
            return None
        (low, high), (other_low, other_high) = known[0], known[-1]
        match name:
            case "index":
                self.require(b.apply("less", high, other_low))
                least = b.apply("subtract", 0, other_low) if self.allows_negative else 0
                self.require(b.apply("less_equal", least, low))
                return b.const(0), b.apply("subtract", other_high, 1)
            case "for":
                return b.const(0), b.apply("subtract", high, 1)
            case "add" | "subtract":
                others = (other_low, other_high) if name == "add" else (other_high, other_low)
                return (
                    self._compute_exactly(name, low, others[0]),
                    self._compute_exactly(name, high, others[1]),
                )
            case "multiply":
                ends = [self._compute_exactly(name, x, y) for x in known[0] for y in known[1]]
                return self._enclose(ends)
            case "where":
                return self._enclose([low, high, other_low, other_high])
            case "maximum" | "minimum":
                return b.apply(name, low, other_low), b.apply(name, high, other_high)
            case "distance":
                return b.apply(name, high, other_low), b.apply(name, low, other_high)
            case "floor_divide" if (other_low.constant or 0) > 0 and other_low is other_high:
                return b.apply(name, low, other_low), b.apply(name, high, other_low)
        return None

    def _enclose(self, ends: list[Op]) -> Bounds:
        least, greatest = (
            functools.reduce(functools.partial(self.b.apply, name), dict.fromkeys(ends))
            for name in ("minimum", "maximum")
        )
        return least, greatest

    def require_invariant_checks(self) -> None:
        """An invariant view may be valid only if a check before it has passed."""
        for op in self.values.ops:
            if op.kind == "check" and self.values.is_invariant(op.args[0]):
                self.require(self.evaluate(op.args[0]))

    def require_safety(self) -> bool:
        """Require that nothing in the nest can fail but for lack of memory. False if that cannot be told."""
        for op in self.values.ops:
            if op.kind == "fail" or (op.kind == "call" and op.attr != "statement"):
                return False
            if op.kind == "check" and not self.values.is_invariant(op.args[0]):
                return False
            if op.kind in ("checked", "index") and not self.bound(op):
                return False
        self.require_invariant_checks()
        return True
