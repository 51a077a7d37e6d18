"""The errors of the weighted losses, and their derivatives. y is a label, p a prediction.

Each derivative is multiplied by its scale last, with `weigh`, so that an element of weight 0 gives 0
whatever it holds. `mul_no_nan` takes the limit where a label of 0 meets an infinite prediction.
"""

from __future__ import annotations

import math

from nd4py._core.errors import ShapeError
from nd4py._core.kernels.lib import Elementwise
from nd4py._ops.elementwise.activations import mul_no_nan
from nd4py._ops.losses.reduction import LossFormula, align_weights, cast_like_predictions
from nd4py._ops.softmax import SoftmaxTerms
from nd4py._prims import reductions
from nd4py._prims.activations import as_working_floats, relu, sigmoid, softplus, weigh
from nd4py._prims.arithmetic import maximum, sign, square
from nd4py._prims.asserts import assert_index, assert_shape
from nd4py._prims.creation import make_positions
from nd4py._prims.exponentials import exp, log
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array, ArrayLike, op
from nd4py._prims.shape import cast, check_axis, expand_dims, size, squeeze

# The next three ops all count 0 as positive, so that their kinks there cancel at every order.


@op(
    Elementwise("decay"),
    internal=True,
    grad=(lambda grad, out, p: where(p >= 0, -grad, grad) * out,),
)
def decay(p: ArrayLike, /) -> Array:
    """Return `exp(-abs(p))`, the costly part that the sigmoid loss and its gradient share."""


@op(
    Elementwise("sigmoid_from_decay"),
    internal=True,
    grad=(None, lambda grad, _out, p, e: where(p >= 0, -grad, grad) / square(1 + e)),
)
def sigmoid_from_decay(p: ArrayLike, e: ArrayLike, /) -> Array:
    """Return `where(p >= 0, 1, e) / (1 + e)`, which is `sigmoid(p)` for `e = decay(p)`."""


@op(
    Elementwise("logistic_loss"),
    internal=True,
    grad=(
        lambda grad, _out, p, y, _e: grad * where(p >= 0, 1 - y, -y),
        lambda grad, _out, p, _y, _e: weigh(-grad, p),
        lambda grad, _out, _p, _y, e: grad / (1 + e),
    ),
)
def logistic_loss(p: ArrayLike, y: ArrayLike, e: ArrayLike, /) -> Array:
    """Return `relu(p) - p * y + log1p(e)` for e from 0 to 1: the sigmoid loss for `e = decay(p)`."""


def _within(name: str, what: str, value: float, most: float = math.inf) -> float:
    if not 0 <= value <= most:
        raise ValueError(f"{name}: {what} must be in [0, {most}], got {value}")
    return value


class Absolute(LossFormula):
    def values(self) -> Array:
        return abs(self.p - self.y)

    def predictions_grad(self, scale: Array) -> Array:
        return weigh(scale, sign(self.p - self.y))


class Squared(LossFormula):
    def values(self) -> Array:
        return square(self.p - self.y)

    def predictions_grad(self, scale: Array) -> Array:
        return weigh(scale * 2, self.p - self.y)


class Huber(LossFormula):
    def __init__(self, name: str, y: Array, p: Array, delta: float) -> None:
        super().__init__(name, y, p)
        self.miss = p - y
        far = abs(self.miss) > _within(name, "delta", delta)
        self.clipped = where(far, delta * sign(self.miss), self.miss)

    def values(self) -> Array:
        return mul_no_nan(self.miss - 0.5 * self.clipped, self.clipped)

    def predictions_grad(self, scale: Array) -> Array:
        return weigh(scale, self.clipped)


class Hinge(LossFormula):
    def values(self) -> Array:
        return relu(1 - mul_no_nan(self.p, 2 * self.y - 1))

    def predictions_grad(self, scale: Array) -> Array:
        return where(self.values() <= 0, 0, weigh(scale, 1 - 2 * self.y))

    def labels_grad(self, scale: Array) -> Array:
        return where(self.values() <= 0, 0, weigh(scale * -2, self.p))


class Logarithmic(LossFormula):
    def __init__(self, name: str, y: Array, p: Array, epsilon: float) -> None:
        super().__init__(name, y, p)
        self.yes, self.no = p + _within(name, "epsilon", epsilon), 1 - p + epsilon

    def values(self) -> Array:
        return mul_no_nan(log(self.no), self.y - 1) - mul_no_nan(log(self.yes), self.y)

    def predictions_grad(self, scale: Array) -> Array:
        return weigh(scale, mul_no_nan(1 / self.no, 1 - self.y) - mul_no_nan(1 / self.yes, self.y))

    def labels_grad(self, scale: Array) -> Array:
        return weigh(scale, log(self.no / self.yes))


class Poisson(LossFormula):
    def __init__(self, name: str, y: Array, p: Array, full: bool) -> None:
        super().__init__(name, y, p)
        self.full = full
        if full:
            self.small = (y >= 0) & (y <= 1)  # log(y!) is 0 at both ends, where Stirling's is poor
            self.count = where(self.small, 1, y)

    def values(self) -> Array:
        rate = exp(self.p)
        errors = rate - mul_no_nan(where(rate == math.inf, 0, self.p), self.y)
        if not self.full:
            return errors
        stirling = (self.count + 0.5) * log(self.count) - self.count + math.log(math.tau) / 2
        return errors + where(self.small, 0, stirling)

    def predictions_grad(self, scale: Array) -> Array:
        return weigh(scale, exp(self.p) - self.y)

    def labels_grad(self, scale: Array) -> Array:
        if not self.full:
            return weigh(-scale, self.p)
        return weigh(scale, where(self.small, 0, log(self.count) + 0.5 / self.count) - self.p)


class SigmoidEntropy(LossFormula):
    def __init__(self, name: str, y: Array, p: Array, label_smoothing: float) -> None:
        self.kept = 1 - _within(name, "label_smoothing", label_smoothing, 1)
        super().__init__(name, y * self.kept + label_smoothing / 2 if label_smoothing else y, p)

    def values(self) -> Array:
        return logistic_loss(self.p, self.y, decay(self.p))

    def predictions_grad(self, scale: Array) -> Array:
        return weigh(scale, sigmoid_from_decay(self.p, decay(self.p)) - self.y)

    def labels_grad(self, scale: Array) -> Array:
        return weigh(scale * -self.kept, self.p)


class WeightedEntropy(LossFormula):
    def __init__(self, name: str, y: Array, p: Array, pos_weight: Array) -> None:
        super().__init__(name, y, p)
        self.factor = cast_like_predictions(name, "pos_weight", pos_weight, p)
        if self.factor.ndim:
            need = "pos_weight must be a scalar, or have a value for each entry of the last axis of"
            aligned = expand_dims(self.factor, range(p.ndim - self.factor.ndim))
            self.factor = assert_shape(aligned, p, name, need, loose=True)

    def values(self) -> Array:
        return mul_no_nan(softplus(self.p), 1 - self.y) + mul_no_nan(
            softplus(-self.p), self.factor * self.y
        )

    def predictions_grad(self, scale: Array) -> Array:
        slope = (1 - self.y) * sigmoid(self.p) - self.factor * self.y * sigmoid(-self.p)
        return weigh(scale, slope)

    def labels_grad(self, scale: Array) -> Array:
        return weigh(scale, mul_no_nan(softplus(-self.p), self.factor) - softplus(self.p))

    def pos_weight_grad(self, scale: Array) -> Array:
        return weigh(scale, mul_no_nan(softplus(-self.p), self.y))


class SparseEntropy(LossFormula):
    """A label is the number of a class. Where `weights` are 0 it may be any integer, as padding is."""

    drops_axis = True

    def __init__(self, name: str, y: Array, p: Array, weights: Array | None = None) -> None:
        self.parts = SoftmaxTerms(name, as_working_floats(name, "predictions", p), -1)
        need = "labels must have the predictions' shape without its last axis,"
        y = assert_shape(y, squeeze(self.parts.total, -1), name, need)
        if weights is None or not y.dtype.is_int_type:
            y = assert_index(y, p, name, "labels")
        else:
            counts = align_weights(name, weights, y, True) != 0
            y = where(counts, assert_index(where(counts, y, 0), p, name, "labels"), y)
        classes = make_positions(p, -1)
        self.own = expand_dims(cast(y, classes.dtype), -1) == classes
        super().__init__(name, y, self.parts.shift_axes)

    def values(self) -> Array:
        parts = self.parts
        return squeeze(log(parts.total) - parts.sum(where(self.own, parts.shift_axes, 0)), -1)

    def predictions_grad(self, scale: Array) -> Array:
        return weigh(expand_dims(scale, -1), self.parts.powers / self.parts.total - self.own)


class SoftmaxEntropy(LossFormula):
    drops_axis = True

    def __init__(
        self, name: str, y: Array, p: Array, label_smoothing: float = 0.0, axis: int = -1
    ) -> None:
        self.parts = SoftmaxTerms(name, p, axis)
        self.kept = 1 - _within(name, "label_smoothing", label_smoothing, 1)
        if label_smoothing:
            y = y * self.kept + label_smoothing / size(p, axis, p.dtype)
        super().__init__(name, y, p)

    def values(self) -> Array:
        return reductions.sum(weigh(self.y, self.parts.negative_log()), self.parts.axis)

    def predictions_grad(self, scale: Array) -> Array:
        parts = self.parts
        share = weigh(parts.sum(self.y), 1 / parts.total)
        return weigh(expand_dims(scale, parts.axis), weigh(share, parts.powers) - self.y)

    def labels_grad(self, scale: Array) -> Array:
        return weigh(expand_dims(scale * self.kept, self.parts.axis), self.parts.negative_log())


class Cosine(LossFormula):
    def __init__(self, name: str, y: Array, p: Array, axis: int) -> None:
        super().__init__(name, y, p)
        self.axis = check_axis(name, axis, p.ndim)

    def values(self) -> Array:
        return 1 - reductions.sum(mul_no_nan(self.p, self.y), self.axis, keepdims=True)

    def predictions_grad(self, scale: Array) -> Array:
        return weigh(-scale, self.y)

    def labels_grad(self, scale: Array) -> Array:
        return weigh(-scale, self.p)


class Pairwise(LossFormula):
    """The sum over pairs is n times that of the squared distances from the mean, which does not cancel."""

    def __init__(self, name: str, y: Array, p: Array) -> None:
        if not p.ndim:
            raise ShapeError(f"{name}: predictions must have a batch axis, got shape ()")
        super().__init__(name, y, p)
        self.axes = tuple(range(1, p.ndim))
        count = size(p, self.axes, p.dtype)
        miss = p - y
        self.centred = miss - reductions.sum(miss, self.axes, keepdims=True) / maximum(count, 1)
        self.factor = 4 / maximum(count - 1, 1)

    def values(self) -> Array:
        return reductions.sum(square(self.centred), self.axes, keepdims=True) * self.factor

    def predictions_grad(self, scale: Array) -> Array:
        return weigh(scale * (2 * self.factor), self.centred)
