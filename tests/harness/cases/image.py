"""The rows of nd.image and of the op behind it."""

import colorsys

import numpy as np
from opinfo import Call, OpInfo, RandomInput
from scipy import ndimage
from support import FLOATS

import nd4py as nd

assert nd.image  # registers its ops
CORNERS = np.random.default_rng(0).integers(0, 16, (40, 4)) / 4
SCORES = np.random.default_rng(1).permutation(40) / 32
YIQ = np.array(
    [
        [0.299, 0.587, 0.114],
        [0.59590059, -0.27455667, -0.32134392],
        [0.21153661, -0.52273617, 0.31119955],
    ]
)
YUV = np.array(
    [YIQ[0], [-0.14714119, -0.28886916, 0.43601035], [0.61497538, -0.51496512, -0.10001026]]
)


def given(values):
    return lambda dtype: np.asarray(values).astype(dtype)


def overlap(a, b):
    (low, high), (other_low, other_high) = (
        np.sort(x.reshape(2, 2).astype(float), 0) for x in (a, b)
    )
    shared = np.prod(np.maximum(np.minimum(high, other_high) - np.maximum(low, other_low), 0))
    return shared and shared / (np.prod(high - low) + np.prod(other_high - other_low) - shared)


def suppress(boxes, scores, most, iou_threshold, score_threshold, sigma=0):
    left, found = dict(enumerate(scores.astype(float))), {}
    while len(found) < most and left and max(left.values()) > score_threshold:
        best = max(left, key=left.get)
        found[best] = left.pop(best)
        for other in list(left):
            shared = overlap(boxes[best], boxes[other])
            if sigma:
                left[other] *= np.exp(-(shared**2) / (2 * sigma))
            elif shared > iou_threshold:
                del left[other]
    return np.array(list(found), np.int64), np.array(list(found.values()), scores.dtype)


def by_pixel(function, **settings):
    def oracle(x, **own):
        pixels = [function(pixel, **own) for pixel in x.reshape(-1, 3).astype(float)]
        return np.reshape(pixels, x.shape).astype(x.dtype)

    calls = (
        Call(RandomInput(*shape, low=0.05, high=0.95), **settings)
        for shape in [(2, 5, 3), (3,), (0, 3)]
    )
    return OpInfo(oracle, *calls, takes=FLOATS, roundings=60)


def adjust_pixel(pixel, delta=0, factor=1):
    hue, saturation, value = colorsys.rgb_to_hsv(*pixel)
    return colorsys.hsv_to_rgb((hue + delta) % 1, min(saturation * factor, 1), value)


def crops(x, boxes, owners, crop_size, mode="linear", fill_value=0.0):
    found = []
    for box, owner in zip(boxes.astype(float), owners, strict=True):
        lines = [
            np.linspace(box[n], box[n + 2], crop_size[n]) * (x.shape[n + 1] - 1) for n in (0, 1)
        ]
        grid = np.meshgrid(*lines, np.arange(x.shape[3]), indexing="ij")
        found.append(
            ndimage.map_coordinates(
                x[owner].astype(float), grid, order=mode == "linear", cval=fill_value
            )
        )
    return np.array(found).astype(x.dtype)


def patches(x, kernel_size, stride=1, padding="valid", dilation=1):
    span = (kernel_size - 1) * dilation + 1
    extra = [
        max((-(-n // stride) - 1) * stride + span - n, 0) * (padding == "same")
        for n in x.shape[1:3]
    ]
    x = np.pad(x, [(0, 0), *((n // 2, n - n // 2) for n in extra), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(x, (span, span), (1, 2))
    windows = np.moveaxis(windows[:, ::stride, ::stride, :, ::dilation, ::dilation], 3, -1)
    return windows.reshape(*windows.shape[:3], -1)


def contrast(x, factor):
    mean = x.astype(float).mean((-3, -2), keepdims=True)
    return ((x - mean) * factor + mean).astype(x.dtype)


BOXES = given([[0.125, 0.0625, 0.875, 0.6875], [0.9375, -0.3125, 0.3125, 0.8125]])
OPS = {
    "suppress_boxes": OpInfo(
        suppress,
        *(
            Call(
                given(CORNERS[:n]),
                given(SCORES[:n]),
                *map(np.array, settings),
                only=(nd.float32, nd.float64),
            )
            for n, *settings in [
                (40, 99, 0.21, 0.1, 0.0),
                (40, 9, 0.5, 0.3, 0.4),
                (0, 3, 0.5, 0.0, 0.0),
            ]
        ),
        takes=FLOATS,
    )
}
FUNCTIONS = {
    "image.non_max_suppression": OpInfo(
        lambda boxes, scores, iou_threshold: suppress(boxes, scores, 99, iou_threshold, -np.inf)[0],
        Call(given(CORNERS), given(SCORES), iou_threshold=0.11),
        takes=FLOATS,
    ),
    "image.rgb_to_hsv": by_pixel(lambda pixel: colorsys.rgb_to_hsv(*pixel)),
    "image.hsv_to_rgb": by_pixel(lambda pixel: colorsys.hsv_to_rgb(*pixel)),
    "image.rgb_to_yiq": by_pixel(YIQ.dot),
    "image.yiq_to_rgb": by_pixel(np.linalg.inv(YIQ).dot),
    "image.rgb_to_yuv": by_pixel(YUV.dot),
    "image.yuv_to_rgb": by_pixel(np.linalg.inv(YUV).dot),
    "image.adjust_hue": by_pixel(adjust_pixel, delta=-0.3),
    "image.adjust_saturation": by_pixel(adjust_pixel, factor=1.4),
    "image.adjust_contrast": OpInfo(
        contrast, Call(RandomInput(2, 3, 4, 2), factor=1.5), takes=FLOATS
    ),
    "image.crop_and_resize": OpInfo(
        crops,
        Call(RandomInput(2, 5, 6, 2), BOXES, np.array([1, 0]), crop_size=(2, 3), fill_value=7.0),
        Call(RandomInput(2, 6, 6, 2), BOXES, np.array([1, 1]), crop_size=(2, 3), mode="nearest"),
        takes=FLOATS,
        roundings=60,
    ),
    "image.extract_image_patches": OpInfo(
        patches,
        Call(RandomInput(2, 5, 6, 2), kernel_size=2, dilation=2),
        Call(RandomInput(1, 5, 6, 2), kernel_size=3, stride=2, padding="same"),
    ),
    "image.random_crop": OpInfo(lambda x, shape: x, Call(RandomInput(2, 3), shape=(None, 3))),
}

# Mixtures of channels, and differences from a mean.
CANCELS = "image.*yiq* image.*yuv* image.adjust_contrast"
