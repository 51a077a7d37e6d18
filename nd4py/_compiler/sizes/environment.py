"""The shape environment: what each symbol equals, its bounds, and the guards that a plan relies on.

The sizes of a plan's feeds have *hints*, their values in the call that compiles it. A question that the
bounds leave open is answered from the hints, and the answer becomes a guard, as in `torch.compile`.
Sizes that depend on data have no hints, so that such a question stays open.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Sequence

from nd4py._compiler.sizes.polynomials import (
    Expression,
    Interval,
    divide_terms,
    evaluate,
    find_bounds,
    from_symbol,
    list_symbols,
    list_terms,
)
from nd4py._ir.graph import UNKNOWN, make_symbol
from nd4py._prims.opdef import Attrs, Dims, OpDef, TensorSpec, may_be_empty

LARGEST_HINT = (1 << 31) - 1
_MOST_ADMITTED = 256
_LARGEST_SIZE = 1 << 48  # no address space holds more


class NeedsExactSizes(BaseException):
    """Ends a compilation for symbols, where one for the exact sizes serves better.

    It is no `Exception`, so that it passes the handlers of a function that is traced.
    """


class ShapeEnvironment:
    """A symbol is an *atom*, or else stands for a polynomial in atoms."""

    def __init__(self) -> None:
        self.hints: dict[int, int] = {}
        self.bounds: dict[int, Interval] = {}
        self._arguments: list[int] = []  # the atoms whose values a call gives
        self._expressions: dict[int, Expression] = {}
        self._symbols: dict[Hashable, int] = {}
        self._derived: list[tuple[int, Callable[[int, int], int], Expression, Expression]] = []
        self._guards: dict[tuple[Expression, Callable[[int, int], bool]], None] = {}
        self._checks: dict[tuple[OpDef, tuple[TensorSpec, ...], Attrs], None] = {}
        self._admitted: set[tuple[int, ...]] = set()

    def add_argument(self, hint: int) -> int:
        """Return a symbol for a size of the feeds, which is at least 2."""
        symbol = make_symbol(positive=True)
        self._arguments.append(symbol)
        self.hints[symbol], self.bounds[symbol] = hint, (2, LARGEST_HINT)
        return symbol

    def admits(self, sizes: Sequence[int]) -> bool:
        """Return whether the guards hold for these values of the arguments."""
        values = dict(zip(self._arguments, sizes, strict=True))
        for symbol, size in values.items():
            low, high = self.bounds[symbol]
            if not low <= size <= high:
                return False
        if not (self._guards or self._checks) or tuple(sizes) in self._admitted:
            return True
        for symbol, function, a, b in self._derived:
            second = evaluate(b, values)
            if function is operator.floordiv and not second:
                return False
            values[symbol] = function(evaluate(a, values), second)
        if not all(compare(evaluate(x, values), 0) for x, compare in self._guards):
            return False
        try:
            for check in self._checks:
                self._run_check(*check, values)
        except (ValueError, IndexError):
            return False
        if len(self._admitted) >= _MOST_ADMITTED:
            self._admitted.clear()
        self._admitted.add(tuple(sizes))
        return True

    def add_check(self, opdef: OpDef, specs: tuple[TensorSpec, ...], attrs: Attrs) -> None:
        """Make it a guard that an op's shape rule accepts its inputs. It raises if the hints do not pass."""
        if (opdef, specs, attrs) not in self._checks:
            self._run_check(opdef, specs, attrs, self.hints)
            self._checks[opdef, specs, attrs] = None

    def _run_check(
        self, opdef: OpDef, specs: tuple[TensorSpec, ...], attrs: Attrs, values: dict[int, int]
    ) -> None:
        opdef.infer([(dtype, self._fill(dims, values)) for dtype, dims in specs], attrs)

    def _fill(self, dims: Dims, values: dict[int, int]) -> Dims:
        pairs = ((size, self.expand(size)) for size in dims)
        return tuple(
            evaluate(x, values) if size < 0 and values.keys() >= list_symbols(x) else size
            for size, x in pairs
        )

    def expand(self, size: int) -> Expression:
        """Return what a size of `Dims` equals."""
        if size >= 0:
            return size
        if size not in self._expressions:
            self._expressions[size] = from_symbol(size)
            self._symbols[from_symbol(size)] = size
            self.bounds.setdefault(size, (0 if may_be_empty(size) else 1, _LARGEST_SIZE))
        return self._expressions[size]

    def intern(self, x: Expression | None) -> int:
        """Return the size of `Dims` for an expression. As those of feeds, hinted symbols are at least 2."""
        if x is None or isinstance(x, int):
            return UNKNOWN if x is None or x < 0 else x
        if x not in self._symbols:
            hint = self.get_hint(x)
            if hint is not None and not self.is_at_least(x, 2):
                self.is_equal(x, hint)
                return max(hint, UNKNOWN)
            symbol = self._symbols[x] = make_symbol(bool(self.is_at_least(x, 1)))
            self._expressions[symbol] = x
        return self._symbols[x]

    def get_hint(self, x: Expression) -> int | None:
        """Return the value in the call that compiles, unless it depends on data."""
        return evaluate(x, self.hints) if self.hints.keys() >= list_symbols(x) else None

    def fill_hints(self, dims: Dims) -> Dims:
        """Return dims with the hint of each symbol that has one."""
        return self._fill(dims, self.hints)

    def is_at_least(self, a: Expression, b: Expression) -> bool | None:
        """Return whether `a >= b`, or None if only a run can tell."""
        x = a - b
        low, high = find_bounds(x, self.bounds)
        if low >= 0 or high < 0:
            return low >= 0
        if (hint := self.get_hint(x)) is not None:
            self._require_nonnegative(x if hint >= 0 else -1 - x)
        return None if hint is None else hint >= 0

    def is_equal(self, a: Expression, b: Expression) -> bool | None:
        """Return whether `a == b`, or None if only a run can tell."""
        x = a - b
        low, high = find_bounds(x, self.bounds)
        if low > 0 or high < 0 or low == high:
            return low == 0
        if (hint := self.get_hint(x)) is not None:
            self._guards[x, operator.ne if hint else operator.eq] = None
        return None if hint is None else hint == 0

    def _require_nonnegative(self, x: Expression) -> None:
        terms = dict(list_terms(x))
        constant, ((monomial, factor), *others) = terms.pop((), 0), terms.items()
        if others or len(monomial) > 1 or monomial[0] not in self._arguments:
            self._guards[x, operator.ge] = None
            return
        low, high = self.bounds[monomial[0]]  # a narrower interval also answers later questions
        self.bounds[monomial[0]] = (
            (max(low, -(constant // factor)), high)
            if factor > 0
            else (low, min(high, constant // -factor))
        )

    def maximum(self, a: Expression, b: Expression) -> Expression:
        """Return the greater."""
        if (is_first := self.is_at_least(a, b)) is not None:
            return a if is_first else b
        if self.is_at_least(b, a):
            return b
        (a_low, a_high), (b_low, b_high) = find_bounds(a, self.bounds), find_bounds(b, self.bounds)
        return self._derive(max, a, b, (max(a_low, b_low), max(a_high, b_high)))

    def minimum(self, a: Expression, b: Expression) -> Expression:
        """Return the lesser."""
        if (is_second := self.is_at_least(a, b)) is not None:
            return b if is_second else a
        if self.is_at_least(b, a):
            return a
        (a_low, a_high), (b_low, b_high) = find_bounds(a, self.bounds), find_bounds(b, self.bounds)
        return self._derive(min, a, b, (min(a_low, b_low), min(a_high, b_high)))

    def floor_divide(self, a: Expression, b: Expression) -> Expression | None:
        """Return `a // b`, or None unless `b` is sure not to be 0."""
        if not self.is_at_least(b, 1):
            return self.floor_divide(-a, -b) if self.is_at_least(-1, b) else None
        quotient, rest = divide_terms(a, b)
        low, high = find_bounds(rest, self.bounds)
        ends = [end // n for end in (low, high) for n in find_bounds(b, self.bounds) if n > 0]
        if find_bounds(b, self.bounds)[0] < 1:  # a guard says more than the bounds do
            ends += [low, high]
        if min(ends) == max(ends):
            return quotient + ends[0]
        return quotient + self._derive(operator.floordiv, rest, b, (min(ends), max(ends)))

    def _derive(
        self, function: Callable[[int, int], int], a: Expression, b: Expression, bounds: Interval
    ) -> Expression:
        """Return an atom for what is no polynomial."""
        if (function, a, b) not in self._symbols:
            atom = self._symbols[function, a, b] = make_symbol()
            self.bounds[atom], first, second = bounds, self.get_hint(a), self.get_hint(b)
            if first is not None and second is not None:
                self.hints[atom] = function(first, second)
                self._derived.append((atom, function, a, b))
        return from_symbol(self._symbols[function, a, b])
