"""What the rows do not show about nd.image, the gamma family and the bit cast."""

import numpy as np
import pytest

import nd4py as nd
from nd4py._ops.elementwise.bitwise import bitcast

BOXES = [[0.0, 0, 2, 2], [0, 0, 2, 2]]


def test_a_random_crop_takes_every_place_and_follows_its_generator():
    x, rng = nd.arange(12).reshape(3, 4), nd.random.default_rng(1)
    crop = nd.jit(lambda x: nd.image.random_crop(x, (2, 2), rng=rng))
    found = [crop(x) for _ in range(100)]
    assert {one[0, 0].item() for one in found} == {0, 1, 2, 4, 5, 6}
    assert all((one - one[0, 0]).tolist() == [[0, 1], [4, 5]] for one in found)
    again = [nd.image.random_crop(x, (1, 1), rng=nd.random.default_rng(2)).item() for _ in range(5)]
    assert len(set(again)) == 1


def test_of_equal_boxes_the_first_wins_and_nan_never():
    assert nd.image.non_max_suppression(BOXES, [1.0, 1.0]).tolist() == [0]
    assert nd.image.non_max_suppression(BOXES, [nd.nan, 1.0]).tolist() == [1]
    assert nd.image.non_max_suppression(BOXES, [1.0, 2.0], 0).tolist() == []


def test_a_wider_type_takes_the_last_axis():
    x = np.arange(16, dtype=np.uint8).reshape(4, 4).T
    assert bitcast(x, nd.uint32).tolist() == x.copy().view(np.uint32)[:, 0].tolist()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: nd.image.non_max_suppression(BOXES, [1.0]), nd.ShapeError, r"\(n, 4\) and \(n,\)"),
        (lambda: nd.image.non_max_suppression(BOXES, [1.0, 2], -1), ValueError, "not be negative"),
        (lambda: nd.image.rgb_to_hsv(nd.ones((2, 4))), nd.ShapeError, "rgb_to_hsv: x must have"),
        (lambda: nd.image.random_crop(nd.ones(2), (3,)), ValueError, "at least as large"),
        (
            lambda: nd.image.crop_and_resize(nd.ones((1, 2, 2, 1)), BOXES, [0, 1], 2),
            IndexError,
            "box_indices",
        ),
        (lambda: bitcast(nd.ones(3, nd.uint8), nd.int32), nd.ShapeError, "must have size 4"),
        (lambda: bitcast(nd.ones(3, nd.uint8), nd.bool), nd.DataTypeError, "only bools"),
        (lambda: nd.zeta(nd.ones(2), nd.ones(3)), nd.ShapeError, "zeta: the shapes"),
        (
            lambda: nd.grad(nd.igamma)(1.0, 2.0),
            nd.UnsupportedOpError,
            "no gradient with respect to a",
        ),
        (lambda: nd.linalg.lu(nd.ones((2, 3))), ValueError, "lu: "),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
