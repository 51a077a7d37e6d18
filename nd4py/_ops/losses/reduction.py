"""What the weighted losses share: their checks, the four reductions, and their gradients."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, cast

from nd4py._core.arrays.lib import asarray
from nd4py._core.errors import DataTypeError
from nd4py._ops.composite import CompositeOp, composite
from nd4py._prims import reductions, shape
from nd4py._prims.activations import as_working_floats, drop_nonfinite, weigh
from nd4py._prims.arithmetic import maximum
from nd4py._prims.asserts import assert_shape
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array, ArrayLike, Function, LossReduce, Nd4j, make_function
from nd4py._prims.shape import broadcast_scalar_like, reshape_like, size, squeeze
from nd4py._prims.signatures import read_parameters
from nd4py._prims.symbolic_shapes import is_traced


def cast_like_predictions(name: str, what: str, x: Array, predictions: Array) -> Array:
    """Return real numbers in the type of the predictions."""
    if x.dtype.is_complex:
        raise DataTypeError(f"{name}: {what} must be real numbers, got {x.dtype}")
    return shape.cast(x, predictions.dtype)


def check_pair(name: str, labels: Array, predictions: Array) -> tuple[Array, Array]:
    """Return labels and predictions of one shape, in the type that the loss is computed in."""
    predictions = as_working_floats(name, "predictions", predictions)
    labels = assert_shape(labels, predictions, name, "labels must have the predictions' shape")
    return cast_like_predictions(name, "labels", labels, predictions), predictions


def align_weights(name: str, weights: Array, errors: Array, drops_axis: bool) -> Array:
    """Return the weights, checked and shaped so that they broadcast to the errors."""
    need = "weights must be a scalar, or have the errors' rank and sizes of 1 or as in"
    if drops_axis and weights.ndim == errors.ndim + 1:  # a column, as ND4J has it
        column = shape.expand_dims(errors, -1)
        weights = squeeze(assert_shape(weights, column, name, need, loose=True), -1)
    return assert_shape(weights, errors, name, need, loose=True)


def _mask_gradient_grad(grad: Array, _out: Array, x: Array, weights: Array) -> Array:
    lacks_classes = 0 < weights.ndim < x.ndim
    return drop_nonfinite(grad, shape.expand_dims(weights, -1) if lacks_classes else weights)


@composite(internal=True, grad=(_mask_gradient_grad, None), nd4j=Nd4j(name="nd4py.mask_gradient"))
def _mask_gradient(x: ArrayLike, weights: ArrayLike, /) -> Array:
    """Return `x`, whose gradient has 0 for each infinity or NaN of weight 0."""
    return cast("Array", x)


def mask_gradient(x: Array, weights: Array) -> Array:
    """Return the input of a loss's gradient, so that padding does not spoil higher derivatives."""
    return _mask_gradient(x, weights) if is_traced(x) and x.dtype.is_fp_type else x


class Weighting:
    """Errors, their weights, and the divisor that a `LossReduce` mode makes of those."""

    def __init__(
        self, name: str, errors: Array, weights: Array, reduce: LossReduce, drops_axis: bool = False
    ) -> None:
        weights = align_weights(name, weights, errors, drops_axis)
        self.errors, self.reduce = errors, reduce
        self.weights = cast_like_predictions(name, "weights", weights, errors)
        self.void: Array | None = None  # whether the divisor is 0
        if reduce not in (LossReduce.NONE, LossReduce.SUM):
            counted = self.weights if reduce is LossReduce.MEAN_BY_WEIGHT else weights != 0
            dtype = errors.dtype
            repeats = size(errors, None, dtype) / maximum(size(weights, None, dtype), 1)
            divisor = reductions.sum(counted, None, dtype) * repeats
            self.void = divisor == 0
            self.divisor = where(self.void, 1, divisor)

    def divide(self, x: Array) -> Array:
        """Return `x` over the divisor."""
        return x if self.void is None else x / self.divisor

    def zero_if_void(self, x: Array) -> Array:
        """Return zeros if the divisor is 0, whatever `x` holds."""
        return x if self.void is None else where(self.void, 0, x)

    def loss(self) -> Array:
        """Return the weighted errors, reduced."""
        weighted = weigh(self.weights, self.errors)
        if self.reduce is LossReduce.NONE:
            return weighted
        return self.zero_if_void(self.divide(reductions.sum(weighted)))

    def scale(self, grad: Array) -> Array:
        """Return the gradient with respect to the errors, unless the divisor is 0."""
        share = self.divide(shape.cast(grad, self.errors.dtype))
        return shape.broadcast_like(share * self.weights, self.errors)

    def weights_grad(self, grad: Array) -> Array:
        """Return the gradient with respect to the aligned weights. A non-finite error of weight 0 counts as 0."""
        errors = drop_nonfinite(self.errors, self.weights)
        if self.reduce is LossReduce.MEAN_BY_WEIGHT:
            if not self.weights.ndim:  # it cancels exactly, which rounded sums would not
                return broadcast_scalar_like(self.weights, 0, errors.dtype)
            errors = errors - self.loss()
        summed = reductions.unbroadcast(errors * grad, self.weights)
        return self.zero_if_void(self.divide(summed))


class LossFormula:
    """A loss's formula: its errors, and their derivatives times a `scale` of the errors' shape."""

    drops_axis = False  # the errors have an axis fewer than the predictions

    def __init__(self, name: str, y: Array, p: Array) -> None:
        self.name, self.y, self.p = name, y, p

    def values(self) -> Array:
        raise NotImplementedError

    def predictions_grad(self, scale: Array) -> Array:
        raise NotImplementedError

    def labels_grad(self, scale: Array) -> Array:
        """Holds for every loss that is a function of p - y."""
        return self.predictions_grad(-scale)


class WeightedLoss:
    """One call of a weighted loss, from which its value and each of its gradients follow."""

    def __init__(
        self,
        formula: Callable[..., LossFormula],
        name: str,
        labels: Array,
        predictions: Array,
        weights: Array,
        reduce: LossReduce,
        **attributes: Any,
    ) -> None:
        self.labels, self.predictions, self.weights = labels, predictions, weights
        self.errors = formula(name, *check_pair(name, labels, predictions), **attributes)
        self.weighting = Weighting(
            name, self.errors.values(), weights, reduce, self.errors.drops_axis
        )

    def value(self) -> Array:
        return shape.cast(self.weighting.loss(), self.predictions.dtype)

    def labels_grad(self, grad: Array) -> Array:
        return self.weighting.zero_if_void(self.errors.labels_grad(self.weighting.scale(grad)))

    def predictions_grad(self, grad: Array) -> Array:
        return self.weighting.zero_if_void(self.errors.predictions_grad(self.weighting.scale(grad)))

    def weights_grad(self, grad: Array) -> Array:
        return reshape_like(self.weighting.weights_grad(grad), self.weights)

    def gradients(self) -> tuple[Array, ...]:
        """Return the results of the Bp op: the gradients with respect to predictions, weights and labels."""
        one = asarray(1, self.errors.p.dtype)
        pairs = (
            (self.predictions_grad(one), self.predictions),
            (self.weights_grad(one), self.weights),
            (self.labels_grad(one), self.labels),
        )
        dtype = self.predictions.dtype
        return tuple(
            shape.cast(grad, x.dtype if x.dtype.is_fp_type else dtype) for grad, x in pairs
        )


def define_weighted_loss(
    formula: Callable[..., LossFormula],
    class_name: str,
    op_name: str,
    *,
    t_args: int = 0,
    i_args: int = 1,
    in_place: bool = False,
) -> Callable[[Function], Function]:
    """Register a loss `(labels, predictions, weights, reduce, ...)` and its Bp op.

    `t_args` and `i_args` are the fewest arguments that ND4J's form of the op takes.
    """

    def register(function: Function) -> Function:
        start = functools.partial(WeightedLoss, formula, function.__name__)

        def mask(y: Array, p: Array, weights: Array) -> tuple[Array, Array, Array]:
            return mask_gradient(y, weights), mask_gradient(p, weights), weights

        def rule(method: Callable[[WeightedLoss, Array], Array]) -> Callable[..., Array]:
            return lambda grad, _out, *inputs, **attributes: method(
                start(*mask(*inputs), **attributes), grad
            )

        def gradients(*inputs: Any, **attributes: Any) -> tuple[Array, ...]:
            return WeightedLoss(
                formula, f"{op_name}_grad", *mask(*inputs), **attributes
            ).gradients()

        gradients.__doc__ = (
            f"Return the gradients of `nd.loss.{function.__name__}` by predictions, weights and "
            "labels. NONE counts as SUM."
        )
        form = Nd4j(class_name, op_name, (1, 2, 0), (3, 1, t_args, i_args), flags_as_integers=True)
        methods = WeightedLoss.labels_grad, WeightedLoss.predictions_grad, WeightedLoss.weights_grad
        forward = CompositeOp(
            function,
            grad=tuple(map(rule, methods)),
            nd4j=form._replace(in_place=in_place),
        )
        callable_op = make_function(forward)
        forward.body = lambda *inputs, **attributes: start(*inputs, **attributes).value()
        # The C API finds these two ops by name, and reads their parameters from their bodies.
        vars(forward.body)["__wrapped__"] = vars(gradients)["__wrapped__"] = function
        form = form._replace(
            class_name=f"{class_name}Bp", name=f"{op_name}_grad", counts=(3, 3, t_args, i_args)
        )
        CompositeOp(gradients, name=form.name, nd4j=form, parameters=read_parameters(function))
        return cast("Function", callable_op)

    return register
