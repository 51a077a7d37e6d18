"""The errors of the ten weighted losses, and their derivatives. y is a label, p a prediction."""

from __future__ import annotations

import math

from nd4py._core.errors import ShapeError
from nd4py._core.kernels.lib import Elementwise
from nd4py.ops import _reductions
from nd4py.ops._activations import Exponentials, relu
from nd4py.ops._arithmetic import maximum, sign, square
from nd4py.ops._exponentials import exp, log
from nd4py.ops._logic import where
from nd4py.ops._record import Array, ArrayLike, op
from nd4py.ops._shapes import check_axis, expand_dims, size
from nd4py.ops._weighting import Errors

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
        lambda grad, _out, p, _y, _e: -grad * p,
        lambda grad, _out, _p, _y, e: grad / (1 + e),
    ),
)
def logistic_loss(p: ArrayLike, y: ArrayLike, e: ArrayLike, /) -> Array:
    """Return `relu(p) - p * y + log1p(e)` for e from 0 to 1: the sigmoid loss for `e = decay(p)`."""


@op(
    Elementwise("weigh_surprise"),
    internal=True,
    grad=(
        lambda grad, _out, _y, surprise: grad * surprise,
        lambda grad, _out, y, _surprise: grad * y,
    ),
)
def weigh_surprise(y: ArrayLike, surprise: ArrayLike, /) -> Array:
    """Return the product, but 0 for a class with label 0 that a logit of -inf rules out."""


def _within(name: str, what: str, value: float, most: float = math.inf) -> float:
    if not 0 <= value <= most:
        raise ValueError(f"{name}: {what} must be in [0, {most}], got {value}")
    return value


class Absolute(Errors):
    def values(self) -> Array:
        return abs(self.p - self.y)

    def by_predictions(self, scale: Array) -> Array:
        return scale * sign(self.p - self.y)


class Squared(Errors):
    def values(self) -> Array:
        return square(self.p - self.y)

    def by_predictions(self, scale: Array) -> Array:
        return scale * 2 * (self.p - self.y)


class Huber(Errors):
    def __init__(self, name: str, y: Array, p: Array, delta: float) -> None:
        super().__init__(name, y, p)
        self.miss = p - y
        far = abs(self.miss) > _within(name, "delta", delta)
        self.clipped = where(far, delta * sign(self.miss), self.miss)

    def values(self) -> Array:
        return self.clipped * (self.miss - 0.5 * self.clipped)

    def by_predictions(self, scale: Array) -> Array:
        return scale * self.clipped


class Hinge(Errors):
    def values(self) -> Array:
        return relu(1 - (2 * self.y - 1) * self.p)

    def by_predictions(self, scale: Array) -> Array:
        return where(self.values() <= 0, 0, scale * (1 - 2 * self.y))

    def by_labels(self, scale: Array) -> Array:
        return where(self.values() <= 0, 0, scale * -2 * self.p)


class Logarithmic(Errors):
    def __init__(self, name: str, y: Array, p: Array, epsilon: float) -> None:
        super().__init__(name, y, p)
        self.yes, self.no = p + _within(name, "epsilon", epsilon), 1 - p + epsilon

    def values(self) -> Array:
        return (self.y - 1) * log(self.no) - self.y * log(self.yes)

    def by_predictions(self, scale: Array) -> Array:
        return scale * ((1 - self.y) / self.no - self.y / self.yes)

    def by_labels(self, scale: Array) -> Array:
        return scale * log(self.no / self.yes)


class Poisson(Errors):
    def __init__(self, name: str, y: Array, p: Array, full: bool) -> None:
        super().__init__(name, y, p)
        self.full = full
        if full:
            self.small = (y >= 0) & (y <= 1)  # log(y!) is 0 at both ends, where Stirling's is poor
            self.count = where(self.small, 1, y)

    def values(self) -> Array:
        errors = exp(self.p) - self.y * self.p
        if not self.full:
            return errors
        stirling = (self.count + 0.5) * log(self.count) - self.count + math.log(math.tau) / 2
        return errors + where(self.small, 0, stirling)

    def by_predictions(self, scale: Array) -> Array:
        return scale * (exp(self.p) - self.y)

    def by_labels(self, scale: Array) -> Array:
        if not self.full:
            return -scale * self.p
        return scale * (where(self.small, 0, log(self.count) + 0.5 / self.count) - self.p)


class SigmoidEntropy(Errors):
    def __init__(self, name: str, y: Array, p: Array, label_smoothing: float) -> None:
        self.kept = 1 - _within(name, "label_smoothing", label_smoothing, 1)
        super().__init__(name, y * self.kept + label_smoothing / 2 if label_smoothing else y, p)

    def values(self) -> Array:
        return logistic_loss(self.p, self.y, decay(self.p))

    def by_predictions(self, scale: Array) -> Array:
        return scale * (sigmoid_from_decay(self.p, decay(self.p)) - self.y)

    def by_labels(self, scale: Array) -> Array:
        return scale * -self.kept * self.p


class SoftmaxEntropy(Errors):
    drops_axis = True

    def __init__(
        self, name: str, y: Array, p: Array, label_smoothing: float = 0.0, axis: int = -1
    ) -> None:
        self.parts = Exponentials(name, p, axis)
        self.kept = 1 - _within(name, "label_smoothing", label_smoothing, 1)
        if label_smoothing:
            y = y * self.kept + label_smoothing / size(p, axis, p.dtype)
        super().__init__(name, y, p)

    def values(self) -> Array:
        return _reductions.sum(weigh_surprise(self.y, self.parts.surprise()), self.parts.axis)

    def by_predictions(self, scale: Array) -> Array:
        parts = self.parts
        return expand_dims(scale, parts.axis) * (
            parts.powers * (parts.sum(self.y) / parts.total) - self.y
        )

    def by_labels(self, scale: Array) -> Array:
        return expand_dims(scale * self.kept, self.parts.axis) * self.parts.surprise()


class Cosine(Errors):
    def __init__(self, name: str, y: Array, p: Array, axis: int) -> None:
        super().__init__(name, y, p)
        self.axis = check_axis(name, axis, p.ndim)

    def values(self) -> Array:
        return 1 - _reductions.sum(self.p * self.y, self.axis, keepdims=True)

    def by_predictions(self, scale: Array) -> Array:
        return -scale * self.y

    def by_labels(self, scale: Array) -> Array:
        return -scale * self.p


class Pairwise(Errors):
    """The sum over pairs is n times that of the squared distances from the mean, which does not cancel."""

    def __init__(self, name: str, y: Array, p: Array) -> None:
        if not p.ndim:
            raise ShapeError(f"{name}: predictions must have a batch axis, got shape ()")
        super().__init__(name, y, p)
        self.axes = tuple(range(1, p.ndim))
        count = size(p, self.axes, p.dtype)
        miss = p - y
        self.centred = miss - _reductions.sum(miss, self.axes, keepdims=True) / maximum(count, 1)
        self.factor = 4 / maximum(count - 1, 1)

    def values(self) -> Array:
        return _reductions.sum(square(self.centred), self.axes, keepdims=True) * self.factor

    def by_predictions(self, scale: Array) -> Array:
        return scale * (2 * self.factor) * self.centred
