"""Losses. All but `l2` take labels, then predictions, and have weights and a `LossReduce` mode.

Weights are None for 1, a scalar, or an array of the errors' rank whose sizes equal theirs or are 1.
The result has the predictions' float type.
"""

from nd4py._core.publishing import publish as _publish
from nd4py._ops.losses.api import (
    absolute_difference, cosine_distance, hinge, huber, l2, log_loss, log_poisson,
    mean_pairwise_squared_error, mean_squared_error, sigmoid_cross_entropy, softmax_cross_entropy,
    sparse_softmax_cross_entropy, weighted_cross_entropy,
)  # fmt: skip

__all__ = _publish(globals())
