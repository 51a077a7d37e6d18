"""Polynomials in symbols, with integer coefficients. A constant one is a Python integer."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import TypeAlias

Monomial: TypeAlias = tuple[int, ...]  # its symbols, in order
Interval: TypeAlias = tuple[int, int]  # with both ends


class Polynomial:
    """Has at least one symbol. Equal polynomials have equal `terms`."""

    __slots__ = ("terms",)

    def __init__(self, terms: tuple[tuple[Monomial, int], ...]) -> None:
        self.terms = terms

    def __eq__(self, other: object) -> bool:
        return type(other) is Polynomial and self.terms == other.terms

    def __hash__(self) -> int:
        return hash(self.terms)

    def __add__(self, other: Expression) -> Expression:
        return collect_terms((*self.terms, *list_terms(other)))

    def __mul__(self, other: Expression) -> Expression:
        pairs = ((a, b) for a in self.terms for b in list_terms(other))
        return collect_terms((tuple(sorted(a[0] + b[0])), a[1] * b[1]) for a, b in pairs)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Expression:
        return self * -1

    def __sub__(self, other: Expression) -> Expression:
        return self + -other

    def __rsub__(self, other: int) -> Expression:
        return -self + other


Expression: TypeAlias = int | Polynomial


def from_symbol(symbol: int) -> Polynomial:
    """Return the polynomial that is one symbol."""
    return Polynomial((((symbol,), 1),))


def list_terms(x: Expression) -> tuple[tuple[Monomial, int], ...]:
    """Return each monomial with its coefficient."""
    return x.terms if isinstance(x, Polynomial) else (((), x),)


def list_symbols(x: Expression) -> set[int]:
    """Return the symbols on which an expression depends."""
    return {symbol for monomial, _ in list_terms(x) for symbol in monomial}


def collect_terms(terms: Iterable[tuple[Monomial, int]]) -> Expression:
    """Return the sum of terms."""
    sums: dict[Monomial, int] = {}
    for monomial, factor in terms:
        sums[monomial] = sums.get(monomial, 0) + factor
    kept = sorted(term for term in sums.items() if term[1])
    return Polynomial(tuple(kept)) if kept and kept[-1][0] else sums.get((), 0)


def evaluate(x: Expression, values: Mapping[int, int]) -> int:
    """Return the value for those of the symbols."""
    return sum(
        factor * math.prod(map(values.__getitem__, monomial)) for monomial, factor in list_terms(x)
    )


def find_bounds(x: Expression, bounds: Mapping[int, Interval]) -> Interval:
    """Return an interval that holds the value, given one for each symbol."""
    least = most = 0
    for monomial, factor in list_terms(x):
        low = high = factor
        for symbol in monomial:
            ends = [a * b for a in (low, high) for b in bounds[symbol]]
            low, high = min(ends), max(ends)
        least, most = least + low, most + high
    return least, most


def divide_terms(x: Expression, divisor: Expression) -> tuple[Expression, Expression]:
    """Return q and r with `x == q * divisor + r`, by long division."""
    (top, scale), quotient, rest = max(list_terms(divisor), key=_rank_term), [], []
    while x != 0:
        monomial, factor = term = max(list_terms(x), key=_rank_term)
        if factor // scale and not Counter(top) - Counter(monomial):
            term = tuple(sorted((Counter(monomial) - Counter(top)).elements())), factor // scale
            quotient.append(term)
            x = x - collect_terms([term]) * divisor
        else:
            rest.append(term)
            x = x - collect_terms([term])
    return collect_terms(quotient), collect_terms(rest)


def _rank_term(term: tuple[Monomial, int]) -> tuple[int, Monomial]:
    return len(term[0]), term[0]
