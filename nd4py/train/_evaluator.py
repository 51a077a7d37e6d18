"""What all evaluations share: they add up batches, and can be merged."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Sequence
from typing import Any, Self

from nd4py._core.dtypes import DataType
from nd4py._core.errors import DataTypeError, ShapeError
from nd4py._graph.feeds import as_concrete
from nd4py._ops.manipulation import moveaxis
from nd4py._prims.logic import isnan, where
from nd4py._prims.opdef import ArrayLike
from nd4py._prims.shape import cast


class Evaluator:
    """Adds up a measure of predictions over batches. Their last axis, or `axis`, has the columns."""

    def __init__(self, axis: int = -1) -> None:
        self._axis = axis
        self.reset()

    def reset(self) -> None:
        """Forget all batches."""
        self._columns: int | None = None
        self._totals: Any = None

    def eval(
        self, labels: ArrayLike, predictions: ArrayLike, mask: ArrayLike | None = None
    ) -> Self:
        """Add a batch, and return the evaluation. Examples whose `mask` is 0 are left out."""
        name = type(self).__name__
        y, p = self._as_real("labels", labels), self._as_real("predictions", predictions)
        given = f"got shapes {y.shape} and {p.shape}"
        if p.ndim > 1:
            y = moveaxis(y, self._axis, -1) if y.ndim == p.ndim else y
            p = moveaxis(p, self._axis, -1)
        else:
            p = p.reshape(-1, 1)
        y = y[..., None] if y.ndim < p.ndim else y
        examples, columns = p.shape[:-1], p.shape[-1]
        if y.shape not in (p.shape, (*examples, 1)) or not self._takes(y.shape[-1], columns):
            raise ShapeError(f"{name}: labels must match predictions, {given}")
        y, p = y.reshape(-1, y.shape[-1]), p.reshape(-1, columns)
        if mask is not None:
            kept = self._as_real("mask", mask) != 0
            if kept.shape not in (examples, (*examples, 1)):
                raise ShapeError(f"{name}: mask must have shape {examples}, got {kept.shape}")
            y, p = y[kept.ravel()], p[kept.ravel()]
        for what, x in (("labels", y), ("predictions", p)):
            if isnan(x).any():
                raise ValueError(f"{name}: {what} must be numbers, got NaN")
        if len(p):
            self._add(columns, self._measure(y, p))
        return self

    def merge(self, other: Self) -> Self:
        """Add the batches of another evaluation with the same settings, and return this one."""
        if type(other) is not type(self) or vars(other._make_empty()) != vars(self._make_empty()):
            raise ValueError(
                f"{type(self).__name__}.merge: needs one of the same class and settings, got {other!r}"
            )
        if other._columns is not None:
            self._add(other._columns, other._totals)
        return self

    def stats(self) -> str:
        """Return the main figures as text."""
        raise NotImplementedError

    def __str__(self) -> str:
        return repr(self) if self._totals is None else self.stats()

    def __repr__(self) -> str:
        seen = "no examples" if self._totals is None else f"{self._columns} columns"
        return f"<{type(self).__name__} of {seen}>"

    def _make_empty(self) -> Self:
        twin = copy.copy(self)
        twin.reset()
        return twin

    def _as_real(self, what: str, value: ArrayLike) -> Any:
        x = as_concrete(value, f"{type(self).__name__}: {what}")
        if x.dtype.is_complex:
            raise DataTypeError(f"{type(self).__name__}: {what} must be real, got {x.dtype}")
        return cast(x, DataType.DOUBLE)

    def _takes(self, label_columns: int, columns: int) -> bool:
        return label_columns == columns > 0

    def _measure(self, y: Any, p: Any) -> Any:
        """Return the totals of a batch, given as float64 matrices. Totals never change in place."""
        raise NotImplementedError

    def _join(self, old: Any, new: Any) -> Any:
        return tuple(a + b for a, b in zip(old, new, strict=True))

    def _add(self, columns: int, totals: Any) -> None:
        if self._columns not in (None, columns):
            raise ShapeError(
                f"{type(self).__name__}: predictions must have {self._columns} columns as before, got {columns}"
            )
        self._totals = totals if self._totals is None else self._join(self._totals, totals)
        self._columns = columns

    def _seen(self) -> Any:
        if self._totals is None:
            raise ValueError(f"{type(self).__name__}: needs examples from eval, got none so far")
        return self._totals

    def _pick(self, values: Any, column: int | None) -> float:
        """Return a column's value, or for None the mean of all."""
        if column is not None and not 0 <= column < len(values):
            raise IndexError(
                f"{type(self).__name__}: the class or column must be in [0, {len(values)}), got {column}"
            )
        return float(values.mean() if column is None else values[column])

    def _as_truths(self, y: Any) -> Any:
        if (odd := y[(y != 0) & (y != 1)]).size:
            raise ValueError(f"{type(self).__name__}: labels must be 0 or 1, got {odd[0].item()}")
        return y == 1

    def _as_classes(self, y: Any, columns: int) -> Any:
        """Return class numbers, for labels that are those or have a column per class."""
        if y.shape[1] > 1:
            return y.argmax(axis=1)
        count = max(columns, 2)
        if (odd := y[(y < 0) | (y >= count) | (y % 1 != 0)]).size:
            raise ValueError(
                f"{type(self).__name__}: labels must be classes in [0, {count}), got {odd[0].item():g}"
            )
        return cast(y[:, 0], DataType.LONG)


def divide_or_zero(part: Any, whole: Any) -> Any:
    """Return `part / whole`, and 0 where `whole` is 0."""
    return where(whole == 0, 0.0, part / whole)


def format_report(titles: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Return aligned text."""
    cells = [titles, *([f"{x:.4g}" if isinstance(x, float) else str(x) for x in r] for r in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.rjust, row, widths)) for row in cells)
