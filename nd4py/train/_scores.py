"""Evaluations of the predicted scores themselves: how they rank, and how well they are calibrated."""

from __future__ import annotations

from typing import Any

from nd4py._core.arrays.lib import NDArray, asarray
from nd4py._core.errors import ShapeError
from nd4py._ops.cumulative import cumsum
from nd4py._ops.scatter import bincount
from nd4py._ops.searching import searchsorted
from nd4py._ops.sorting import argsort
from nd4py._prims.arithmetic import maximum
from nd4py._prims.creation import arange
from nd4py._prims.shape import concat
from nd4py._prims.validation import check_integer
from nd4py.train._evaluator import Evaluator, format_report

Curve = tuple[NDArray, NDArray, NDArray]


class _Scores(Evaluator):
    def _takes(self, label_columns: int, columns: int) -> bool:
        return columns > 0

    def _binarise(self, y: Any, columns: int) -> Any:
        """Return whether each example is of each column's class. A single column is class 1's."""
        return self._as_classes(y, columns)[:, None] == (arange(columns) if columns > 1 else 1)

    def _get_column(self, x: Any, index: int) -> Any:
        self._pick(arange(x.shape[1]), index)
        return x[:, index]


class _Ranking(_Scores):
    """Keeps every score, so that the curves are exact."""

    def __init__(self, *, axis: int = -1) -> None:
        super().__init__(axis)

    def _measure(self, y: Any, p: Any) -> Any:
        return [(self._binarise(y, p.shape[1]), p.copy())]

    def _join(self, old: Any, new: Any) -> Any:
        parts = [*old, *new]
        # Joining parts of like sizes keeps the list short, at a logarithmic cost in copies.
        while len(parts) > 1 and len(parts[-2][0]) <= 2 * len(parts[-1][0]):
            parts[-2:] = [tuple(map(concat, zip(*parts[-2:], strict=True)))]
        return parts

    def _count_positives(self, index: int) -> tuple[Any, Any, Any]:
        """Return the false and the true positives at or above each distinct score, and the scores."""
        truths, scores = (
            concat([self._get_column(part, index) for part in parts])
            for parts in zip(*self._seen(), strict=True)
        )
        order = argsort(-scores)
        truths, scores = truths[order], scores[order]
        last = concat([scores[1:] != scores[:-1], [True]])
        return cumsum(~truths)[last], cumsum(truths)[last], scores[last]

    def _indices(self, index: int | None) -> Any:
        return range(self._seen()[0][1].shape[1]) if index is None else [index]

    def roc_curve(self, index: int = 0) -> Curve:
        """Return a column's false positive rates, true positive rates and falling thresholds."""
        false, true, scores = self._count_positives(index)
        false, true = (concat([[0.0], x / x[-1]]) for x in (false, true))
        return asarray(false), asarray(true), asarray(concat([[float("inf")], scores]))

    def precision_recall_curve(self, index: int = 0) -> Curve:
        """Return a column's precisions, recalls and falling thresholds."""
        false, true, scores = self._count_positives(index)
        return true / (true + false), true / true[-1], scores

    def auc(self, index: int | None = None) -> float:
        """Return the area under a column's ROC curve, or the columns' mean; NaN without both labels."""
        curves = map(self.roc_curve, self._indices(index))
        areas = [float((x[1:] - x[:-1]) @ (y[1:] + y[:-1])) / 2 for x, y, _ in curves]
        return sum(areas) / len(areas)

    def average_precision(self, index: int | None = None) -> float:
        """Return the area under a column's precision-recall steps, or the columns' mean."""
        curves = map(self.precision_recall_curve, self._indices(index))
        areas = [float(y[0] * x[0] + y[1:] @ (x[1:] - x[:-1])) for y, x, _ in curves]
        return sum(areas) / len(areas)

    def stats(self) -> str:
        """Return each column's areas as text."""
        rows = ((i, self.auc(i), self.average_precision(i)) for i in self._indices(None))
        return format_report(("column", "auc", "average precision"), rows)


class ROC(_Ranking):
    """Judges how scores rank two classes. Predictions have one column, or two with class 1's last.

    >>> nd.train.ROC().eval([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).auc()
    0.75
    """

    def _measure(self, y: Any, p: Any) -> Any:
        if p.shape[1] > 2:
            raise ShapeError(
                f"ROC: predictions must have 1 or 2 columns, got {p.shape[1]}; see ROCMultiClass"
            )
        return [(self._as_classes(y, 2)[:, None] == 1, p[:, -1:].copy())]


class ROCBinary(_Ranking):
    """A `ROC` for each column, whose labels are 0 or 1.

    >>> nd.train.ROCBinary().eval([[0, 1], [1, 0]], [[0.2, 0.3], [0.9, 0.6]]).auc(1)
    0.0
    """

    def _takes(self, label_columns: int, columns: int) -> bool:
        return label_columns == columns > 0

    def _measure(self, y: Any, p: Any) -> Any:
        return [(self._as_truths(y), p.copy())]


class ROCMultiClass(_Ranking):
    """A `ROC` for each class against the rest. Labels are class numbers or one-hot.

    >>> nd.train.ROCMultiClass().eval([0, 1, 2], nd.eye(3)).auc()
    1.0
    """


class EvaluationCalibration(_Scores):
    """Compares predicted probabilities, in `bins` equal ranges, with how often they came true.

    >>> nd.train.EvaluationCalibration().eval([0, 1], [0.25, 0.25]).expected_calibration_error()
    0.25
    """

    def __init__(self, bins: int = 10, *, axis: int = -1) -> None:
        super().__init__(axis)
        self._bins = check_integer("EvaluationCalibration", "bins", bins, 1)

    def _measure(self, y: Any, p: Any) -> Any:
        if (odd := p[(p < 0) | (p > 1)]).size:
            raise ValueError(
                f"EvaluationCalibration: predictions must be from 0 to 1, got {odd[0].item()}"
            )
        columns, edges = p.shape[1], arange(1, self._bins) / self._bins
        truths = 1.0 * self._binarise(y, columns)

        def sum_by_bin(x: Any, weights: Any = None) -> Any:
            cells = (searchsorted(edges, x) * columns + arange(columns)).ravel()
            return bincount(cells, weights, self._bins * columns).reshape(-1, columns)

        return (
            sum_by_bin(p),
            sum_by_bin(p, p.ravel()),
            sum_by_bin(p, truths.ravel()),
            sum_by_bin(abs(truths - p)),
        )

    def reliability_diagram(self, index: int = 0) -> tuple[NDArray, NDArray]:
        """Return a column's mean prediction and its share of positives, in each bin that has any."""
        counts, predicted, true = (self._get_column(x, index) for x in self._seen()[:3])
        return (predicted / maximum(counts, 1))[counts > 0], (true / maximum(counts, 1))[counts > 0]

    def probability_histogram(self, index: int = 0) -> NDArray:
        """Return how many of a column's predictions fell in each bin."""
        return asarray(self._get_column(self._seen()[0], index), copy=True)

    def residual_histogram(self, index: int = 0) -> NDArray:
        """Return how many of a column's `abs(label - prediction)` fell in each bin."""
        return asarray(self._get_column(self._seen()[3], index), copy=True)

    def expected_calibration_error(self, index: int | None = None) -> float:
        """Return the mean gap in a column's reliability diagram, by examples; or the columns' mean."""
        counts, predicted, true, _ = self._seen()
        return self._pick(abs(predicted - true).sum(axis=0) / counts.sum(axis=0), index)

    def stats(self) -> str:
        """Return each column's expected calibration error as text."""
        rows = ((i, self.expected_calibration_error(i)) for i in range(self._seen()[0].shape[1]))
        return format_report(("column", "calibration error"), rows)
