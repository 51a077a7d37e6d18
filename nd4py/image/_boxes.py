"""Choosing among boxes that overlap."""

from __future__ import annotations

import math
from typing import Any

from nd4py._prims.opdef import Array, ArrayLike, op


@op("suppress_boxes", internal=True, no_grad="it makes a choice")
def suppress_boxes(
    boxes: ArrayLike,
    scores: ArrayLike,
    max_count: ArrayLike,
    iou_threshold: ArrayLike,
    score_threshold: ArrayLike,
    sigma: ArrayLike,
    /,
) -> tuple[Array, Array]:
    """Return the places of the chosen boxes, and their scores.

    With a positive `sigma`, an overlap drops no box but multiplies its score by `exp(-iou**2 / (2 * sigma))`.
    """


def select_boxes(
    boxes: Any, scores: Any, max_count: Any, iou_threshold: Any, score_threshold: Any
) -> Array:
    """Return the places of the chosen boxes. The last three arguments are scalars, and may be traced."""
    return suppress_boxes(boxes, scores, max_count, iou_threshold, score_threshold, 0.0)[0]


def non_max_suppression(
    boxes: ArrayLike,
    scores: ArrayLike,
    /,
    max_output_size: int | None = None,
    iou_threshold: float = 0.5,
    score_threshold: float = -math.inf,
) -> Array:
    """Return the places of the best boxes, from the highest score down and the first of equals first.

    Each row of `boxes` has two opposite corners, such as `(y1, x1, y2, x2)`. A box is left out if its score
    is not above `score_threshold`, or if its intersection over union with a chosen one is above `iou_threshold`.

    >>> boxes = [[0.0, 0, 2, 2], [0, 0, 2, 3], [5, 5, 6, 6]]
    >>> nd.image.non_max_suppression(boxes, [0.8, 0.9, 0.1]).tolist()
    [1, 2]
    """
    limit = math.inf if max_output_size is None else max_output_size
    return select_boxes(boxes, scores, limit, iou_threshold, score_threshold)
