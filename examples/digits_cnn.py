"""Train a small convolutional network with `fit`, on the 8x8 digits that scikit-learn ships."""

from __future__ import annotations

from sklearn.datasets import load_digits

import nd4py as nd
from nd4py.train import init

EPOCHS, BATCH, HELD_OUT = 12, 32, 300


def network() -> nd.SameDiff:
    """Return two convolutions and a dense layer, with their loss."""
    sd = nd.SameDiff(seed=0)
    x = sd.placeholder("images", nd.float32, (None, 1, 8, 8))
    labels = sd.placeholder("labels", nd.int64, (None,))
    for layer, (inputs, outputs) in enumerate([(1, 16), (16, 32)]):
        with sd.with_name_scope(f"conv{layer}"):
            w = sd.var("w", init.he_normal, nd.float32, (outputs, inputs, 3, 3))
            b = sd.var("b", init.zeros, nd.float32, (outputs,))
            x = nd.nn.max_pool2d(nd.nn.relu(nd.nn.conv2d(x, w, b, padding=1)), 2)
    x = nd.nn.dropout(x.reshape(-1, 32 * 2 * 2), 0.2, training=sd.training)
    logits = (x @ sd.var("dense", init.xavier_normal, nd.float32, (32 * 2 * 2, 10))).rename(
        "logits"
    )
    nd.loss.sparse_softmax_cross_entropy(labels, logits).mark_as_loss()
    return sd


def main() -> None:
    """Train, and judge the network on digits that it has not seen."""
    digits = load_digits()
    order = nd.random.default_rng(0).permutation(len(digits.target))
    images, labels = nd.asarray(digits.images[:, None] / 16), nd.asarray(digits.target)
    test, validation, training = (
        {"images": images[rows], "labels": labels[rows]}
        for rows in nd.split(order, [HELD_OUT, 2 * HELD_OUT])
    )
    sd = network()
    history = sd.fit(
        training,
        updater=nd.train.AdamW(nd.train.CosineSchedule(1e-2, EPOCHS, per="epoch")),
        epochs=EPOCHS,
        batch_size=BATCH,
        validation=validation,
        listeners=nd.train.EarlyStopping(patience=4),
    )
    print(history)
    print(sd.evaluate(test, "logits"))


if __name__ == "__main__":
    main()
