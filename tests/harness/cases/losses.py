"""The rows of the losses. y is a label, p a prediction.

The formulas accept complex numbers, so that a tiny imaginary step gives their exact derivatives.
"""

import numpy as np
from opinfo import Call, OpInfo, RandomInput
from oracles import log_softmax
from support import FLOATS

import nd4py as nd

NONE, SUM, BY_WEIGHT, BY_COUNT = nd.LossReduce


def magnitude(d):
    return np.where(d.real < 0, -d, d)


def huber(y, p, delta=1.0):
    d = magnitude(p - y)
    return np.where(d.real <= delta, d * d / 2, delta * d - delta**2 / 2)


def hinge(y, p):
    margin = 1 - (2 * y - 1) * p
    return np.where(margin.real > 0, margin, 0)


def log_loss(y, p, epsilon=1e-7):
    return -y * np.log(p + epsilon) - (1 - y) * np.log(1 - p + epsilon)


def poisson(y, p, full=False):
    stirling = y * np.log(y) - y + np.log(2 * np.pi * y) / 2
    return np.exp(p) - y * p + np.where(full & (y.real > 1), stirling, 0)


def binary_entropy(y, p, pos_weight=1, label_smoothing=0):
    y = y * (1 - label_smoothing) + label_smoothing / 2
    return pos_weight * y * np.log(1 + np.exp(-p)) + (1 - y) * np.log(1 + np.exp(p))


def entropy(y, p, label_smoothing=0, axis=-1):
    y = y * (1 - label_smoothing) + label_smoothing / p.shape[axis]
    return -(y * log_softmax(p, axis)).sum(axis)


def sparse_entropy(y, p):
    return entropy(np.eye(p.shape[-1])[y], p)


def cosine(y, p, axis=-1):
    return 1 - (y * p).sum(axis, keepdims=True)


def pairwise(y, p):
    d = (p - y).reshape(len(p), -1)
    pairs = ((d[:, :, None] - d[:, None, :]) ** 2).sum((1, 2)) / (d.shape[1] * (d.shape[1] - 1))
    return 2 * pairs.reshape(-1, *[1] * (p.ndim - 1))


def make_loss_oracle(errors):
    def loss(*inputs, reduce=BY_COUNT, **settings):
        e, w = np.broadcast_arrays(errors(*inputs[:-1], **settings), inputs[-1])
        divisor = {BY_WEIGHT: w.sum(), BY_COUNT: np.count_nonzero(w.real)}.get(reduce, 1)
        return e * w if reduce is NONE else (e * w).sum() / divisor

    return loss


def value(formula):
    def oracle(*inputs, **settings):
        wide = [x.astype(float) if x.dtype.kind == "f" else x for x in inputs]
        return formula(*wide, **settings).astype(inputs[min(1, len(inputs) - 1)].dtype)

    return oracle


def gradients(formula, *places):
    def by(place, inputs, settings):
        result = np.zeros_like(inputs[place])
        for index in np.ndindex(result.shape):
            moved = [x.astype(complex) if x.dtype.kind == "f" else x for x in inputs]
            moved[place][index] += 1e-30j
            result[index] = formula(*moved, **settings).sum().imag * 1e30
        return result

    return lambda *inputs, **settings: tuple(by(place, inputs, settings) for place in places)


def W(*shape):
    return RandomInput(*shape, low=0.5, high=2)


def with_grad(name, formula, places, *calls):
    return {
        name: OpInfo(value(formula), *calls, takes=FLOATS),
        f"{name}_grad": OpInfo(gradients(formula, *places), *calls, takes=FLOATS),
    }


Y, P = RandomInput(3, 4, low=0.1, high=0.9), RandomInput(3, 4)
CLASSES = np.array([3, 0, 1])


def loss(name, errors, y=Y, p=P, shape=(3, 4), **settings):
    """The rows of a weighted loss and its Bp op, in all four modes. `shape` is that of the errors."""
    return with_grad(
        name,
        make_loss_oracle(errors),
        (1, 2, 0),
        Call(y, p, W(*shape), reduce=NONE, **settings),
        Call(y, p, W(*[1] * len(shape)), reduce=SUM),
        Call(y, p, W(shape[0], *[1] * (len(shape) - 1)), reduce=BY_WEIGHT, **settings),
        Call(y, p, W(), reduce=BY_COUNT),
    )


OPS = {
    **loss("absolute_difference_loss", lambda y, p: magnitude(p - y)),
    **loss("mean_sqerr_loss", lambda y, p: (p - y) ** 2),
    **loss("huber_loss", huber, delta=1.5),
    **loss("hinge_loss", hinge),
    **loss("log_loss", log_loss, p=Y, epsilon=0.01),
    **loss("log_poisson_loss", poisson, y=RandomInput(3, 4, low=0.1, high=4), full=True),
    **loss("sigm_cross_entropy_loss", binary_entropy, label_smoothing=0.2),
    **loss("softmax_cross_entropy_loss", entropy, shape=(3,), label_smoothing=0.2),
    **loss("cosine_distance_loss", cosine, shape=(3, 1), axis=1),
    **loss("mean_pairwssqerr_loss", pairwise, shape=(3, 1)),
    **with_grad(
        "softmax_cross_entropy_loss_with_logits",
        lambda p, y, axis=-1: entropy(y, p, axis=axis),
        (0, 1),
        Call(P, Y),
        Call(P, Y, axis=0),
    ),
    **with_grad(
        "sparse_softmax_cross_entropy_loss_with_logits", sparse_entropy, (1,), Call(CLASSES, P)
    ),
    "sparse_softmax_cross_entropy": OpInfo(
        value(make_loss_oracle(sparse_entropy)),
        *(Call(CLASSES, P, W(3), reduce=mode) for mode in nd.LossReduce),
        takes=FLOATS,
    ),
    "weighted_cross_entropy_with_logits": OpInfo(
        value(binary_entropy), Call(Y, P, W()), Call(Y, P, W(4)), takes=FLOATS
    ),
    "weighted_cross_entropy": OpInfo(
        value(make_loss_oracle(binary_entropy)),
        *(Call(Y, P, W(4), W(3, 1), reduce=mode) for mode in nd.LossReduce),
        takes=FLOATS,
    ),
    "l2_loss": OpInfo(value(lambda x: (x * x).sum() / 2), Call(P), takes=FLOATS),
}

# A gradient is a difference of prediction and label, or of one loss and the mean.
CANCELS = "*_grad"
