"""Train a mixture of experts on the 8x8 handwritten digits that scikit-learn ships.

A gate sends each image to one of several small networks. How many images each one gets depends on
the data, yet the whole training step, gradients and update included, compiles once.
"""

from __future__ import annotations

import time
from typing import Any

import numpy as np  # only for random numbers
from sklearn.datasets import load_digits
from tqdm import tqdm

import nd4py as nd

EXPERTS, HIDDEN, CLASSES, SIDE = 4, 96, 10, 8
EPOCHS, BATCH, LEARNING_RATE, MOMENTUM = 100, 64, 0.1, 0.9
BALANCE = 0.3  # the weight of the loss that spreads the images over the experts
NOISE = 0.25  # added to the inputs while training, against overfitting


def features(images: Any) -> Any:
    """Return the pixels, and where each image's ink lies: its moments up to the second."""
    line = nd.arange(-1.0, 1.01, 2 / (SIDE - 1), dtype=nd.float32)
    x, y = nd.meshgrid(line, line)
    positions = nd.stack([x, y, x * x, y * y, x * y], axis=-1).reshape(SIDE * SIDE, -1)
    moments = images @ positions / images.sum(axis=1, keepdims=True)
    return nd.concat([images, 4 * moments], axis=1)


def class_weights(labels: Any) -> Any:
    """Return a weight for each example, such that every class counts the same."""
    classes, index, counts = nd.unique_with_counts(labels)
    return nd.take(len(labels) / (len(classes) * counts), index).astype(nd.float32)


def initial_parameters(rng: np.random.Generator, inputs: int) -> list[Any]:
    """Return the gate's layer, then two layers for each expert, as weights and biases in turn."""
    layers = [(inputs, EXPERTS), *[(inputs, HIDDEN), (HIDDEN, CLASSES)] * EXPERTS]
    return [
        nd.asarray(values, dtype=nd.float32)
        for rows, columns in layers
        for values in (rng.normal(0, rows**-0.5, (rows, columns)), [0.0] * columns)
    ]


def forward(parameters: list[Any], x: Any) -> tuple[Any, Any, Any]:
    """Return the logits, the gate's probabilities, and which expert it chose as a mask."""
    gate = nd.nn.softmax(x @ parameters[0] + parameters[1])
    choice = nd.argmax(gate, axis=1)
    outputs = []
    for expert, part in enumerate(nd.dynamic_partition(x, choice, EXPERTS)):
        w1, b1, w2, b2 = parameters[2 + 4 * expert : 6 + 4 * expert]
        outputs.append(nd.nn.relu(part @ w1 + b1) @ w2 + b2)
    rows = nd.dynamic_partition(nd.arange(len(x)), choice, EXPERTS)
    # Scaling by the gate's confidence gives the gate a gradient.
    logits = nd.dynamic_stitch(rows, outputs) * nd.max(gate, axis=1, keepdims=True)
    return logits, gate, choice[:, None] == nd.arange(EXPERTS)


def objective(parameters: list[Any], x: Any, labels: Any, weights: Any) -> Any:
    """Return the weighted cross-entropy, plus a penalty for uneven load."""
    logits, gate, chosen = forward(parameters, x)
    targets = labels[:, None] == nd.arange(CLASSES)
    entropy = nd.loss.softmax_cross_entropy(
        targets, logits, weights, nd.LossReduce.MEAN_BY_WEIGHT, label_smoothing=0.1
    )
    load = nd.mean(chosen, axis=0, dtype=nd.float32)
    return entropy + BALANCE * EXPERTS * nd.sum(load * nd.mean(gate, axis=0))


@nd.jit
def train_step(state: Any, data: Any, batch: Any, noise: Any, rate: float) -> tuple[Any, Any]:
    """Take one step of gradient descent with momentum on the rows `batch` of the data."""
    parameters, velocities = state
    x, labels, weights = (nd.take(column, batch, axis=0) for column in data)
    loss, gradients = nd.value_and_grad(objective)(parameters, x + NOISE * noise, labels, weights)
    velocities = [MOMENTUM * v + g for v, g in zip(velocities, gradients, strict=True)]
    parameters = [p - rate * v for p, v in zip(parameters, velocities, strict=True)]
    return (parameters, velocities), loss


def train(rng: np.random.Generator, x: Any, labels: Any) -> list[Any]:
    """Return the trained parameters."""
    parameters = initial_parameters(rng, x.shape[1])
    state = parameters, [nd.zeros_like(p) for p in parameters]
    data = x, labels, class_weights(labels)
    with tqdm(range(EPOCHS), desc="training", unit="epoch") as progress:
        for epoch in progress:
            order = nd.asarray(rng.permutation(len(x)))
            rate = LEARNING_RATE * (1 - epoch / EPOCHS)
            for start in range(0, len(x) - BATCH + 1, BATCH):
                noise = rng.standard_normal((BATCH, x.shape[1]), dtype=np.float32)
                state, loss = train_step(state, data, order[start : start + BATCH], noise, rate)
            progress.set_postfix(loss=f"{loss:.3f}", refresh=False)
    return state[0]


def main() -> None:
    """Train on three quarters of the digits, and report on the rest."""
    rng = np.random.default_rng(0)
    digits = load_digits()
    order = rng.permutation(len(digits.target))
    x = features(nd.take(nd.asarray(digits.data, dtype=nd.float32) / 16, order, axis=0))
    labels = nd.take(digits.target, order)
    split = len(x) * 3 // 4
    x = x - nd.mean(x[:split], axis=0)

    started = time.perf_counter()
    parameters = train(rng, x[:split], labels[:split])
    seconds = time.perf_counter() - started

    logits, gate, _ = forward(parameters, x[split:])
    accuracy = nd.mean(nd.argmax(logits, axis=1) == labels[split:])
    experts, _, counts = nd.unique_with_counts(nd.argmax(gate, axis=1))
    load = dict(zip(experts.tolist(), counts.tolist(), strict=True))
    print(f"load per expert: {[load.get(expert, 0) for expert in range(EXPERTS)]}")
    print(
        f"training time: {seconds:.2f} s for {EPOCHS * (split // BATCH)} steps, compilation included"
    )
    print(f"held-out accuracy: {accuracy:.1%} of {len(x) - split} images")


if __name__ == "__main__":
    main()
