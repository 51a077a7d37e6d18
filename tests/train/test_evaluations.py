"""Evaluations add up over batches to scikit-learn's figures."""

import numpy as np
import pytest
from sklearn import calibration, metrics
from support import assert_close, assert_same

import nd4py as nd
from nd4py import train


def exactly(value):
    return pytest.approx(value, rel=1e-12)


def filled(make, y, p):
    """Take uneven batches, an empty one among them, some by way of a merge."""
    first, second = make(), make()
    for start, stop in ((0, 1), (1, 1), (1, 30), (30, 33)):
        first.eval(y[start:stop], p[start:stop])
    assert str(first.merge(second.eval(y[33:], p[33:]))) == first.stats()
    return first


@pytest.mark.parametrize("one_hot", [False, True])
def test_classes(one_hot, rng):
    y, p = rng.integers(0, 4, 200), rng.random((200, 6)) * [1, 1, 1, 0.01, 1, 0]
    found = filled(lambda: train.Evaluation(2), np.eye(6)[y] if one_hot else y, p)
    chosen = p.argmax(1)
    assert_same(found.confusion_matrix(), metrics.confusion_matrix(y, chosen, labels=range(6)))
    assert found.accuracy() == metrics.accuracy_score(y, chosen)
    assert found.top_n_accuracy() == metrics.top_k_accuracy_score(y, p, k=2, labels=range(6))
    assert found.matthews_correlation() == exactly(metrics.matthews_corrcoef(y, chosen))
    for name in ("precision", "recall", "f1"):
        ours, theirs = getattr(found, name), getattr(metrics, f"{name}_score")
        assert ours(1) == exactly(theirs(y, chosen, average=None, zero_division=0)[1])
        for average in ("macro", "micro", "weighted"):
            assert ours(average=average) == exactly(
                theirs(y, chosen, average=average, zero_division=0)
            )


def test_sequences_masks_ties_and_a_single_column(rng):
    y, p, mask = rng.integers(0, 3, (5, 7)), rng.random((5, 3, 7)), rng.random((5, 7)) < 0.5
    found = train.Evaluation(axis=1).eval(np.where(mask, y, -100), p, mask)
    assert_same(found.confusion_matrix(), metrics.confusion_matrix(y[mask], p.argmax(1)[mask]))
    assert train.Evaluation(2).eval([0, 1, 2, 2], np.ones((4, 3))).top_n_accuracy() == 0.5
    assert train.Evaluation().eval([0, 1, 1], [0.2, 0.7, 0.4]).confusion_matrix().tolist() == [
        [1, 0],
        [1, 1],
    ]


def test_yes_or_no_in_each_column(rng):
    y, p = rng.random((90, 3)) < 0.4, rng.random((90, 3)).round(1)
    found = filled(lambda: train.EvaluationBinary(0.3), y, p)
    assert_same(found.confusion_matrix(), metrics.multilabel_confusion_matrix(y, p > 0.3))
    assert found.f1() == exactly(metrics.f1_score(y, p > 0.3, average="macro"))
    assert found.accuracy() == exactly(1 - metrics.hamming_loss(y, p > 0.3))
    ranking = filled(train.ROCBinary, y, p)
    assert ranking.auc() == exactly(metrics.roc_auc_score(y, p))
    assert ranking.average_precision() == exactly(metrics.average_precision_score(y, p))


def test_curves_with_tied_scores(rng):
    y, p = rng.integers(0, 2, 99), rng.random(99).round(1)
    found = filled(train.ROC, np.eye(2)[y], np.stack([1 - p, p], 1))
    for got, want in zip(
        found.roc_curve(), metrics.roc_curve(y, p, drop_intermediate=False), strict=True
    ):
        assert_close(got, want)
    for got, want in zip(
        found.precision_recall_curve(), metrics.precision_recall_curve(y, p), strict=True
    ):
        assert_close(got, want[: len(got)][::-1])
    assert found.auc() == exactly(metrics.roc_auc_score(y, p))
    assert np.isnan(train.ROC().eval([1, 1], [0.2, 0.3]).auc())


def test_each_class_against_the_rest(rng):
    y, p = rng.integers(0, 3, 150), rng.dirichlet([1, 1, 1], 150)
    assert filled(train.ROCMultiClass, y, p).auc() == exactly(
        metrics.roc_auc_score(y, p, multi_class="ovr")
    )
    found = filled(lambda: train.EvaluationCalibration(5), y, p)
    true, predicted = calibration.calibration_curve(y == 2, p[:, 2], n_bins=5)
    assert_close(nd.stack(found.reliability_diagram(2)), np.stack([predicted, true]))
    counts = np.histogram(p[:, 2], 5, (0, 1))[0]
    assert_same(found.probability_histogram(2), counts)
    assert_same(found.residual_histogram(2), np.histogram(abs((y == 2) - p[:, 2]), 5, (0, 1))[0])
    assert found.expected_calibration_error(2) == exactly(abs(true - predicted) @ counts / 150)


def test_regression_far_from_zero(rng):
    y = 1e9 + rng.normal(size=(80, 2))
    p = y + rng.normal(size=(80, 2)) / 2
    found = filled(train.RegressionEvaluation, y, p)
    for name in ("mean_squared_error", "mean_absolute_error", "root_mean_squared_error"):
        assert getattr(found, name)() == exactly(getattr(metrics, name)(y, p))
    # The means of the batches are rounded to 1e-7, as the data are.
    assert found.r_squared() == pytest.approx(metrics.r2_score(y, p), rel=1e-7)
    assert found.pearson_correlation(1) == pytest.approx(
        np.corrcoef(y[:, 1], p[:, 1])[0, 1], rel=1e-7
    )
    assert train.RegressionEvaluation().eval([0.1] * 3, [0.1, 0.1, 1]).r_squared() == 0


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: train.Evaluation().accuracy(), ValueError, "needs examples"),
        (lambda: train.Evaluation().eval([3], [[1, 2]]), ValueError, r"classes in \[0, 2\), got 3"),
        (lambda: train.Evaluation().eval([0], [[1, nd.nan]]), ValueError, "got NaN"),
        (lambda: train.Evaluation().eval([0, 1], [[1, 2]]), nd.ShapeError, r"\(2,\) and \(1, 2\)"),
        (lambda: train.Evaluation().eval([0], [[1, 2]]).f1(2), IndexError, r"in \[0, 2\), got 2"),
        (
            lambda: train.Evaluation().eval([0], [[1, 2]]).eval([0], [[1, 2, 3]]),
            nd.ShapeError,
            "2 columns as before",
        ),
        (
            lambda: train.Evaluation().merge(train.Evaluation(2)),
            ValueError,
            "same class and settings",
        ),
        (
            lambda: train.RegressionEvaluation().eval([0], [[1, 2]]),
            nd.ShapeError,
            "labels must match",
        ),
        (lambda: train.ROCBinary().eval([0.5], [1]), ValueError, "0 or 1, got 0.5"),
        (lambda: train.ROC().eval([0], [[1, 2, 3]]), nd.ShapeError, "see ROCMultiClass"),
        (lambda: train.EvaluationCalibration().eval([0], [2]), ValueError, "from 0 to 1, got 2"),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
