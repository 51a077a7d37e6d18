"""Colours, crops and boxes of images whose channels come last. `nd.nn.resize` changes their size."""

from nd4py._core.publishing import publish as _publish
from nd4py.image._boxes import non_max_suppression
from nd4py.image._colours import (
    adjust_contrast, adjust_hue, adjust_saturation, hsv_to_rgb, rgb_to_hsv, rgb_to_yiq, rgb_to_yuv,
    yiq_to_rgb, yuv_to_rgb,
)  # fmt: skip
from nd4py.image._crops import crop_and_resize, extract_image_patches, random_crop

__all__ = _publish(globals())
