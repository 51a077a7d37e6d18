"""The evaluation of predicted quantities."""

from __future__ import annotations

from typing import Any, NamedTuple

from nd4py._prims.arithmetic import sqrt
from nd4py._prims.logic import where
from nd4py.train._evaluator import Evaluator, format_report


class _Moments(NamedTuple):
    """Sums for each column. They are centred, since raw squares would cancel for a large mean."""

    examples: int
    label_mean: Any
    mean: Any
    label_spread: Any
    spread: Any
    joint_spread: Any
    squared_error: Any
    absolute_error: Any


class RegressionEvaluation(Evaluator):
    """Judges quantities. Each figure is that of a column, or without one the mean of the columns'.

    >>> nd.train.RegressionEvaluation().eval([1, 2, 3, 4], [1, 2, 3, 6]).mean_squared_error()
    1.0
    """

    def __init__(self, *, axis: int = -1) -> None:
        super().__init__(axis)

    def _measure(self, y: Any, p: Any) -> _Moments:
        # By way of the first row, so that a constant column has no spread at all.
        label_mean, mean = (x[0] + (x - x[0]).mean(axis=0) for x in (y, p))
        dy, dp, error = y - label_mean, p - mean, p - y
        terms = dy * dy, dp * dp, dy * dp, error * error, abs(error)
        return _Moments(len(y), label_mean, mean, *(x.sum(axis=0) for x in terms))

    def _join(self, old: _Moments, new: _Moments) -> _Moments:
        examples = old.examples + new.examples
        dy, dp = new.label_mean - old.label_mean, new.mean - old.mean
        share = new.examples / examples
        weight = old.examples * share
        return _Moments(
            examples,
            old.label_mean + share * dy,
            old.mean + share * dp,
            old.label_spread + new.label_spread + weight * dy * dy,
            old.spread + new.spread + weight * dp * dp,
            old.joint_spread + new.joint_spread + weight * dy * dp,
            old.squared_error + new.squared_error,
            old.absolute_error + new.absolute_error,
        )

    def mean_squared_error(self, column: int | None = None) -> float:
        """Return the mean of the squared errors."""
        return self._pick(self._seen().squared_error / self._seen().examples, column)

    def root_mean_squared_error(self, column: int | None = None) -> float:
        """Return the root of the mean of the squared errors."""
        return self._pick(sqrt(self._seen().squared_error / self._seen().examples), column)

    def mean_absolute_error(self, column: int | None = None) -> float:
        """Return the mean of the absolute errors."""
        return self._pick(self._seen().absolute_error / self._seen().examples, column)

    def relative_squared_error(self, column: int | None = None) -> float:
        """Return the squared error over that of the labels' mean. For equal labels it is 0 or 1."""
        error, spread = self._seen().squared_error, self._seen().label_spread
        return self._pick(where(spread == 0, 1.0 * (error != 0), error / spread), column)

    def r_squared(self, column: int | None = None) -> float:
        """Return the coefficient of determination, which is 1 less the relative squared error."""
        return 1 - self.relative_squared_error(column)

    def pearson_correlation(self, column: int | None = None) -> float:
        """Return the correlation of labels and predictions; NaN if either is constant."""
        sums = self._seen()
        return self._pick(sums.joint_spread / sqrt(sums.label_spread) / sqrt(sums.spread), column)

    def stats(self) -> str:
        """Return each column's figures as text."""
        figures = {
            "mse": self.mean_squared_error,
            "mae": self.mean_absolute_error,
            "rmse": self.root_mean_squared_error,
            "r2": self.r_squared,
            "correlation": self.pearson_correlation,
        }
        columns = range(len(self._seen().mean))
        return format_report(
            ["column", *figures], ([i, *(f(i) for f in figures.values())] for i in columns)
        )
