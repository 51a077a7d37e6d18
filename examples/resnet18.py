"""ResNet-18 in nd.nn, with the ImageNet weights of timm/resnet18.a1_in1k.

pip install huggingface_hub safetensors pillow
python examples/resnet18.py photo.jpg
"""

from __future__ import annotations

import argparse
from typing import Any

import nd4py as nd
from nd4py import nn

Weights = dict[str, nd.NDArray]


def load_weights() -> Weights:
    """Return the trained weights by name. The first call downloads 47 MB."""
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    path = hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    return {name: nd.asarray(value) for name, value in load_file(path).items()}


def conv_norm(weights: Weights, x: Any, conv: str, norm: str, stride: int = 1) -> Any:
    """Return a convolution that keeps the size but for its stride, and then its batch norm."""
    w = weights[f"{conv}.weight"]
    mean, var, scale, bias = (
        weights[f"{norm}.{p}"] for p in ("running_mean", "running_var", "weight", "bias")
    )
    y = nn.conv2d(x, w, stride=stride, padding=w.shape[-1] // 2)
    return nn.batch_norm(y, mean, var, scale, bias)


def block(weights: Weights, x: Any, name: str, stride: int) -> Any:
    """Return two convolutions plus their input, which is projected if they shrink it."""
    y = nn.relu(conv_norm(weights, x, f"{name}.conv1", f"{name}.bn1", stride))
    y = conv_norm(weights, y, f"{name}.conv2", f"{name}.bn2")
    if stride > 1:
        x = conv_norm(weights, x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
    return nn.relu(x + y)


def resnet18(weights: Weights, images: Any) -> Any:
    """Return the logits of the 1000 classes, for normalised images `(batch, 3, height, width)`."""
    x = nn.max_pool2d(nn.relu(conv_norm(weights, images, "conv1", "bn1", 2)), 3, 2, padding=1)
    for layer in range(1, 5):
        x = block(weights, x, f"layer{layer}.0", 1 if layer == 1 else 2)
        x = block(weights, x, f"layer{layer}.1", 1)
    return nn.linear(nn.global_avg_pool(x), weights["fc.weight"], weights["fc.bias"])


def prepared(pixels: Any) -> Any:
    """Return RGB bytes `(height, width, 3)` as a batch of one, at the size and scale of the training."""
    mean = nd.asarray([0.485, 0.456, 0.406], nd.float32)
    deviation = nd.asarray([0.229, 0.224, 0.225], nd.float32)
    image = nd.moveaxis((nd.asarray(pixels, nd.float32) / 255 - mean) / deviation, -1, 0)
    return nn.resize(image[None], 224, mode="cubic", antialias=True)


def main() -> None:
    """Print the five likeliest classes of a photo."""
    from PIL import Image

    parser = argparse.ArgumentParser(description=main.__doc__)
    parser.add_argument("photo")
    images = prepared(Image.open(parser.parse_args().photo).convert("RGB"))
    chances = nn.softmax(nd.jit(resnet18)(load_weights(), images))[0]
    for label in nd.argsort(-chances)[:5].tolist():
        print(f"ImageNet class {label}: {chances[label].item():.1%}")


if __name__ == "__main__":
    main()
