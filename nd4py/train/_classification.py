"""Evaluations that count right and wrong decisions."""

from __future__ import annotations

import warnings
from typing import Any, Literal

from nd4py._core.arrays.lib import NDArray, asarray
from nd4py._ops.creation import diagonal
from nd4py._ops.scatter import bincount, take_along_axis
from nd4py._prims.arithmetic import sqrt
from nd4py._prims.creation import arange
from nd4py._prims.shape import concat
from nd4py._prims.validation import check_integer
from nd4py.train._evaluator import Evaluator, divide_or_zero, format_report
from nd4py.train._settings import check_choice, check_number

Average = Literal["macro", "micro", "weighted"]


class _Decisions(Evaluator):
    """Without a class, a figure is a mean over the classes that were labelled or predicted:
    plain ("macro"), by their labels' counts ("weighted"), or from the summed counts ("micro")."""

    def _count_decisions(self) -> tuple[Any, Any, Any]:
        """Return for each class how often it was rightly predicted, predicted, and labelled."""
        raise NotImplementedError

    def _expect_probabilities(self, p: Any) -> None:
        if ((p < 0) | (p > 1)).any():
            warnings.warn(
                f"{type(self).__name__}: decides at 0.5, so predictions should be probabilities, got "
                "some outside [0, 1]; for logits, use EvaluationBinary(threshold=0) or take their sigmoid",
                stacklevel=4,
            )

    def _score(self, part: Any, whole: Any, index: int | None, average: Average) -> float:
        check_choice(type(self).__name__, "average", average, "macro", "micro", "weighted")
        if index is not None:
            return self._pick(divide_or_zero(part, whole), index)
        if average == "micro":
            return float(divide_or_zero(part.sum(), whole.sum()))
        _, predicted, labelled = self._count_decisions()
        weights = labelled if average == "weighted" else predicted + labelled > 0
        return float(divide_or_zero((divide_or_zero(part, whole) * weights).sum(), weights.sum()))

    def precision(self, index: int | None = None, average: Average = "macro") -> float:
        """Return the share of a class's predictions that were right; 0 if there were none."""
        right, predicted, _ = self._count_decisions()
        return self._score(right, predicted, index, average)

    def recall(self, index: int | None = None, average: Average = "macro") -> float:
        """Return the share of a class's examples that were found; 0 if there were none."""
        right, _, labelled = self._count_decisions()
        return self._score(right, labelled, index, average)

    def f1(self, index: int | None = None, average: Average = "macro") -> float:
        """Return the harmonic mean of precision and recall."""
        right, predicted, labelled = self._count_decisions()
        return self._score(2 * right, predicted + labelled, index, average)

    def stats(self) -> str:
        """Return the precision, recall and F1 of each class as text."""
        right, predicted, labelled = self._count_decisions()
        scores = (right, predicted), (right, labelled), (2 * right, predicted + labelled)
        columns = [x.tolist() for x in (labelled, *(divide_or_zero(*pair) for pair in scores))]
        rows = [
            *zip(range(len(right)), *columns, strict=True),
            ("mean", "", self.precision(), self.recall(), self.f1()),
        ]
        return format_report(("class", "examples", "precision", "recall", "f1"), rows)


class Evaluation(_Decisions):
    """Judges the choice of one class among several: that with the highest prediction.

    Labels are class numbers or one-hot. A single column of predictions is the probability of
    class 1, which is chosen above 0.5.

    >>> found = nd.train.Evaluation().eval([0, 1, 1], [[0.9, 0.1], [0.2, 0.8], [0.6, 0.4]])
    >>> found.confusion_matrix().tolist(), found.recall(1)
    ([[1, 0], [1, 1]], 0.5)
    """

    def __init__(self, top_n: int = 1, *, axis: int = -1) -> None:
        super().__init__(axis)
        self._top_n = check_integer("Evaluation", "top_n", top_n, 1)

    def _takes(self, label_columns: int, columns: int) -> bool:
        return columns > 0

    def _measure(self, y: Any, p: Any) -> Any:
        classes = self._as_classes(y, p.shape[1])
        if p.shape[1] == 1:
            self._expect_probabilities(p)
            p = concat([1 - p, p], axis=1)
        count = p.shape[1]
        pairs = bincount(classes * count + p.argmax(axis=1), minlength=count * count)
        own = take_along_axis(p, classes[:, None], axis=1)
        # Of equal predictions the first wins, as in argmax.
        ahead = (p > own) | ((p == own) & (arange(count) < classes[:, None]))
        return pairs.reshape(count, count), (ahead.sum(axis=1) < self._top_n).sum()

    def _count_decisions(self) -> tuple[Any, Any, Any]:
        matrix = self._seen()[0]
        return diagonal(matrix), matrix.sum(axis=0), matrix.sum(axis=1)

    def confusion_matrix(self) -> NDArray:
        """Return the counts, with a row for each label and a column for each prediction."""
        return asarray(self._seen()[0], copy=True)

    def accuracy(self) -> float:
        """Return the share of examples whose class was chosen."""
        return self.recall(average="micro")

    def top_n_accuracy(self) -> float:
        """Return the share of examples whose class was among the `top_n` highest predictions."""
        matrix, hits = self._seen()
        return float(hits / matrix.sum())

    def matthews_correlation(self) -> float:
        """Return the correlation of labels and choices, from -1 to 1."""
        right, predicted, labelled = (1.0 * x for x in self._count_decisions())
        total = labelled.sum()
        spread = sqrt((total**2 - predicted @ predicted) * (total**2 - labelled @ labelled))
        return float(divide_or_zero(right.sum() * total - predicted @ labelled, spread))

    def stats(self) -> str:
        """Return the accuracy, and each class's figures, as text."""
        top = f", top {self._top_n}: {self.top_n_accuracy():.4g}" * (self._top_n > 1)
        return f"accuracy: {self.accuracy():.4g}{top}\n{super().stats()}"


class EvaluationBinary(_Decisions):
    """Judges a yes or no in each column. Labels are 0 or 1, and yes is a prediction above `threshold`.

    >>> nd.train.EvaluationBinary().eval([[1, 0], [1, 1]], [[0.9, 0.2], [0.4, 0.7]]).accuracy(0)
    0.5
    """

    def __init__(self, threshold: float = 0.5, *, axis: int = -1) -> None:
        super().__init__(axis)
        self._threshold = check_number("EvaluationBinary", "threshold", threshold)

    def _measure(self, y: Any, p: Any) -> Any:
        if self._threshold == 0.5:
            self._expect_probabilities(p)
        cells = 4 * arange(p.shape[1]) + 2 * self._as_truths(y) + (p > self._threshold)
        return (bincount(cells.ravel(), minlength=4 * p.shape[1]).reshape(-1, 2, 2),)

    def _count_decisions(self) -> tuple[Any, Any, Any]:
        (cells,) = self._seen()
        return cells[:, 1, 1], cells[:, :, 1].sum(axis=1), cells[:, 1].sum(axis=1)

    def confusion_matrix(self) -> NDArray:
        """Return the counts, indexed by column, label and decision."""
        return asarray(self._seen()[0], copy=True)

    def accuracy(self, index: int | None = None) -> float:
        """Return the share of right decisions in a column, or in all."""
        (cells,) = self._seen()
        return self._pick((cells[:, 0, 0] + cells[:, 1, 1]) / cells[0].sum(), index)
