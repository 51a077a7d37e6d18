"""The losses. Weights are a scalar, or have the errors' rank with sizes equal to theirs or 1."""

from __future__ import annotations

from typing import Any

from nd4py._core.arrays.lib import asarray
from nd4py._ops.composite import composite
from nd4py._ops.losses import formulas
from nd4py._ops.losses.reduction import Weighting, check_pair, define_weighted_loss, mask_gradient
from nd4py._prims import reductions
from nd4py._prims.activations import as_working_floats
from nd4py._prims.arithmetic import square
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array, ArrayLike, ImportMapping, LossReduce, Nd4j, Weights
from nd4py._prims.shape import broadcast_scalar_like, cast, reshape_like

MEAN = LossReduce.MEAN_BY_NONZERO_WEIGHT_COUNT


@define_weighted_loss(formulas.Absolute, "AbsoluteDifferenceLoss", "absolute_difference_loss")
def absolute_difference(
    labels: ArrayLike, predictions: ArrayLike, weights: Weights = None, reduce: LossReduce = MEAN
) -> Array:
    """Return the loss whose errors are `abs(predictions - labels)`.

    >>> nd.loss.absolute_difference([0.0, 0.0], [1.0, -3.0])
    NDArray(2.)
    """


@define_weighted_loss(formulas.Squared, "MeanSquaredErrorLoss", "mean_sqerr_loss")
def mean_squared_error(
    labels: ArrayLike, predictions: ArrayLike, weights: Weights = None, reduce: LossReduce = MEAN
) -> Array:
    """Return the loss whose errors are `(predictions - labels) ** 2`.

    >>> nd.loss.mean_squared_error([0.0, 0.0], [1.0, -3.0], weights=[2.0, 0.0])
    NDArray(2.)
    """


@define_weighted_loss(formulas.Huber, "HuberLoss", "huber_loss", t_args=1)
def huber(
    labels: ArrayLike,
    predictions: ArrayLike,
    weights: Weights = None,
    reduce: LossReduce = MEAN,
    delta: float = 1.0,
) -> Array:
    """Return the loss that is `d ** 2 / 2` for a difference d up to `delta`, and linear beyond.

    >>> nd.loss.huber([0.0, 0.0], [1.0, 3.0])
    NDArray(1.5)
    """


@define_weighted_loss(formulas.Hinge, "HingeLoss", "hinge_loss")
def hinge(
    labels: ArrayLike, predictions: ArrayLike, weights: Weights = None, reduce: LossReduce = MEAN
) -> Array:
    """Return the loss whose errors are `max(0, 1 - z * predictions)`; labels 0 and 1 give z = -1 and 1.

    >>> nd.loss.hinge([1, 0], [0.5, -2.0])
    NDArray(0.25)
    """


@define_weighted_loss(formulas.Logarithmic, "LogLoss", "log_loss")
def log_loss(
    labels: ArrayLike,
    predictions: ArrayLike,
    weights: Weights = None,
    reduce: LossReduce = MEAN,
    epsilon: float = 1e-7,
) -> Array:
    """Return the binary cross-entropy of probabilities; `epsilon` is added inside each logarithm.

    >>> nd.loss.log_loss([1.0], [0.5], epsilon=0.0)
    NDArray(0.69314718)
    """


@define_weighted_loss(formulas.Poisson, "LogPoissonLoss", "log_poisson_loss", in_place=True)
def log_poisson(
    labels: ArrayLike,
    predictions: ArrayLike,
    weights: Weights = None,
    reduce: LossReduce = MEAN,
    full: bool = False,
) -> Array:
    """Return the loss whose errors are `exp(predictions) - labels * predictions`, for log rates.

    `full` adds Stirling's approximation of `log(labels!)`, but not for labels from 0 to 1.

    >>> nd.loss.log_poisson([2.0], [0.0])
    NDArray(1.)
    """


@define_weighted_loss(formulas.SigmoidEntropy, "SigmoidCrossEntropyLoss", "sigm_cross_entropy_loss")
def sigmoid_cross_entropy(
    labels: ArrayLike,
    predictions: ArrayLike,
    weights: Weights = None,
    reduce: LossReduce = MEAN,
    label_smoothing: float = 0.0,
) -> Array:
    """Return the binary cross-entropy of logits. `label_smoothing` moves the labels toward 1/2.

    >>> nd.loss.sigmoid_cross_entropy([1.0], [0.0])
    NDArray(0.69314718)
    """


@define_weighted_loss(
    formulas.SoftmaxEntropy, "SoftmaxCrossEntropyLoss", "softmax_cross_entropy_loss"
)
def softmax_cross_entropy(
    labels: ArrayLike,
    predictions: ArrayLike,
    weights: Weights = None,
    reduce: LossReduce = MEAN,
    label_smoothing: float = 0.0,
) -> Array:
    """Return the cross-entropy of logits over the last axis, which the errors do not have.

    Weights may keep that axis with size 1. `label_smoothing` moves the labels toward uniform.

    >>> nd.loss.softmax_cross_entropy([[0.0, 1.0]], [[5.0, 5.0]])
    NDArray(0.69314718)
    """


@define_weighted_loss(formulas.Cosine, "CosineDistanceLoss", "cosine_distance_loss", i_args=2)
def cosine_distance(
    labels: ArrayLike,
    predictions: ArrayLike,
    weights: Weights = None,
    reduce: LossReduce = MEAN,
    axis: int = -1,
) -> Array:
    """Return the loss whose errors are `1 - sum(predictions * labels, axis, keepdims=True)`.

    The inputs are not normalised for you.

    >>> nd.loss.cosine_distance([[1.0, 0.0]], [[0.6, 0.8]])
    NDArray(0.4)
    """


@define_weighted_loss(formulas.Pairwise, "MeanPairwiseSquaredErrorLoss", "mean_pairwssqerr_loss")
def mean_pairwise_squared_error(
    labels: ArrayLike, predictions: ArrayLike, weights: Weights = None, reduce: LossReduce = MEAN
) -> Array:
    """Return the loss whose error for an example is twice the mean of `(d[i] - d[j]) ** 2`.

    d is `predictions - labels`, and the mean is over pairs of an example's values. The factor 2 is
    ND4J's: TensorFlow gives half as much. The errors have shape `(batch, 1, ...)`.

    >>> nd.loss.mean_pairwise_squared_error([[0.0, 0.0]], [[1.0, 4.0]])
    NDArray(18.)
    """


def _make_entropy(logits: Array, labels: Array, axis: int) -> formulas.SoftmaxEntropy:
    name = "softmax_cross_entropy_with_logits"
    return formulas.SoftmaxEntropy(name, *check_pair(name, labels, logits), axis=axis)


def _entropy_logits_grad(
    grad: Array, _out: Any, logits: Array, labels: Array, *, axis: int
) -> Array:
    return _make_entropy(logits, labels, axis).predictions_grad(grad)


def _entropy_labels_grad(
    grad: Array, _out: Any, logits: Array, labels: Array, *, axis: int
) -> Array:
    return _make_entropy(logits, labels, axis).labels_grad(grad)


@composite(
    grad=(_entropy_logits_grad, _entropy_labels_grad),
    tf=ImportMapping("SoftmaxCrossEntropyWithLogits"),
    nd4j=Nd4j("SoftmaxCrossEntropyWithLogitsLoss", "softmax_cross_entropy_loss_with_logits"),
)
def softmax_cross_entropy_with_logits(
    logits: ArrayLike, labels: ArrayLike, axis: int = -1
) -> Array:
    """Return the cross-entropy of each example, over the classes along `axis`.

    >>> nd.execute(nd.ops.SoftmaxCrossEntropyWithLogitsLoss([[5.0, 5.0]], [[0.0, 1.0]]))
    (NDArray([0.69314718]),)
    """
    return cast(_make_entropy(logits, labels, axis).values(), logits.dtype)


@composite(
    nd4j=Nd4j(
        "SoftmaxCrossEntropyWithLogitsLossBp",
        "softmax_cross_entropy_loss_with_logits_grad",
    )
)
def softmax_cross_entropy_with_logits_grad(
    logits: ArrayLike, labels: ArrayLike, axis: int = -1
) -> tuple[Array, Array]:
    """Return the gradients of the summed cross-entropies by the logits and by the labels."""
    errors = _make_entropy(logits, labels, axis)
    ones = broadcast_scalar_like(errors.values(), 1, errors.p.dtype)
    label_dtype = labels.dtype if labels.dtype.is_fp_type else logits.dtype
    return cast(errors.predictions_grad(ones), logits.dtype), cast(
        errors.labels_grad(ones), label_dtype
    )


_SPARSE = "sparse_softmax_cross_entropy"


def _sparse_logits_grad(grad: Array, _out: Any, labels: Array, logits: Array) -> Array:
    return formulas.SparseEntropy(_SPARSE, labels, logits).predictions_grad(grad)


@composite(
    grad=(None, _sparse_logits_grad),
    tf=ImportMapping("SparseSoftmaxCrossEntropyWithLogits"),
    nd4j=Nd4j(
        "SparseSoftmaxCrossEntropyLossWithLogits",
        "sparse_softmax_cross_entropy_loss_with_logits",
        ranks=(1, 2),
    ),
)
def sparse_softmax_cross_entropy_with_logits(labels: ArrayLike, logits: ArrayLike) -> Array:
    """Return the cross-entropy of each example, whose label is the number of its class.

    >>> nd.execute(nd.ops.SparseSoftmaxCrossEntropyLossWithLogits([1], [[5.0, 5.0]]))
    (NDArray([0.69314718]),)
    """
    return cast(formulas.SparseEntropy(_SPARSE, labels, logits).values(), logits.dtype)


@composite(
    nd4j=Nd4j(
        "SparseSoftmaxCrossEntropyLossWithLogitsBp",
        "sparse_softmax_cross_entropy_loss_with_logits_grad",
        ranks=(1, 2),
    )
)
def sparse_softmax_cross_entropy_with_logits_grad(labels: ArrayLike, logits: ArrayLike) -> Array:
    """Return the gradient of the summed cross-entropies by the logits."""
    return cast(_sparse_logits_grad(asarray(True), None, labels, logits), logits.dtype)


def _sparse_loss_logits_grad(
    grad: Array, _out: Any, labels: Array, logits: Array, weights: Array, *, reduce: LossReduce
) -> Array:
    errors = formulas.SparseEntropy(_SPARSE, labels, mask_gradient(logits, weights), weights)
    weighting = Weighting(_SPARSE, errors.values(), weights, reduce, drops_axis=True)
    return weighting.zero_if_void(errors.predictions_grad(weighting.scale(grad)))


def _sparse_loss_weights_grad(
    grad: Array, _out: Any, labels: Array, logits: Array, weights: Array, *, reduce: LossReduce
) -> Array:
    errors = formulas.SparseEntropy(_SPARSE, labels, mask_gradient(logits, weights), weights)
    values = where(reductions.any(errors.own, -1), errors.values(), 0)  # padding has no error
    weighting = Weighting(_SPARSE, values, weights, reduce, drops_axis=True)
    return reshape_like(weighting.weights_grad(grad), weights)


@composite(
    grad=(None, _sparse_loss_logits_grad, _sparse_loss_weights_grad), nd4j=Nd4j(ranks=(1, 2, 0))
)
def sparse_softmax_cross_entropy(
    labels: ArrayLike, predictions: ArrayLike, weights: Weights = None, reduce: LossReduce = MEAN
) -> Array:
    """Return the cross-entropy of logits over the last axis, for labels that number the classes.

    A label outside the classes is an `IndexError`, unless its weight is 0.

    >>> nd.loss.sparse_softmax_cross_entropy([1], [[5.0, 5.0]])
    NDArray(0.69314718)
    """
    errors = formulas.SparseEntropy(_SPARSE, labels, predictions, weights).values()
    weighting = Weighting(_SPARSE, errors, weights, reduce, drops_axis=True)
    return cast(weighting.loss(), predictions.dtype)


def _make_weighted_entropy(
    targets: Array, logits: Array, pos_weight: Array
) -> formulas.WeightedEntropy:
    name = "weighted_cross_entropy"
    return formulas.WeightedEntropy(name, *check_pair(name, targets, logits), pos_weight)


@composite(
    grad=(
        lambda grad, _out, *inputs: _make_weighted_entropy(*inputs).labels_grad(grad),
        lambda grad, _out, *inputs: _make_weighted_entropy(*inputs).predictions_grad(grad),
        lambda grad, _out, *inputs: _make_weighted_entropy(*inputs).pos_weight_grad(grad),
    ),
    nd4j=Nd4j("WeightedCrossEntropyLoss", in_place=True),
)
def weighted_cross_entropy_with_logits(
    targets: ArrayLike, logits: ArrayLike, pos_weight: ArrayLike
) -> Array:
    """Return the binary cross-entropy of each logit, with the positive part times `pos_weight`.

    >>> nd.execute(nd.ops.WeightedCrossEntropyLoss([1.0, 0.0], [0.0, 0.0], 2.0))
    (NDArray([1.38629436, 0.69314718]),)
    """
    return cast(_make_weighted_entropy(targets, logits, pos_weight).values(), logits.dtype)


@composite()
def weighted_cross_entropy(
    labels: ArrayLike,
    predictions: ArrayLike,
    pos_weight: ArrayLike = 1.0,
    weights: Weights = None,
    reduce: LossReduce = MEAN,
) -> Array:
    """Return the binary cross-entropy of logits, with the positive labels' part times `pos_weight`.

    `pos_weight` is a scalar, or has a value for each entry of the last axis.

    >>> nd.loss.weighted_cross_entropy([1.0], [0.0], pos_weight=2.0)
    NDArray(1.38629436)
    """
    name = "weighted_cross_entropy"
    logits = as_working_floats(name, "predictions", predictions)
    labels, logits = (mask_gradient(x, weights) for x in (labels, logits))
    errors = weighted_cross_entropy_with_logits(labels, logits, pos_weight)
    return cast(Weighting(name, errors, weights, reduce).loss(), predictions.dtype)


@composite(
    grad=(lambda grad, _out, x: grad * x,),
    tf=ImportMapping("L2Loss"),
    nd4j=Nd4j("L2Loss", "l2_loss"),
)
def l2(x: ArrayLike) -> Array:
    """Return `sum(x ** 2) / 2`.

    >>> nd.loss.l2([3.0, 4.0])
    NDArray(12.5)
    """
    return cast(reductions.sum(square(as_working_floats("l2", "x", x))) / 2, x.dtype)
