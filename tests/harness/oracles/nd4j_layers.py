"""ND4J's layers in plain NumPy, with their channels first and their filters as (*window, inputs, outputs)."""

import numpy as np
from scipy.special import expit, softmax


def windows(x, size, stride, before, count, dilation=None, fill=0.0):
    """Return (batch, channels, *window, *places). A negative `before` skips pixels."""
    dilation = dilation or [1] * len(size)
    found = np.full((*x.shape[:2], *size, *count), fill)
    for k in np.ndindex(*size):
        for place in np.ndindex(*count):
            source = np.array(place) * stride + np.array(k) * dilation - before
            if ((source >= 0) & (source < x.shape[2:])).all():
                found[(..., *k, *place)] = x[(..., *source)]
    return found


def pool(reduce, x, size, *settings, **more):
    return reduce(windows(x, size, *settings, **more), axis=tuple(range(2, 2 + len(size))))


def conv(x, w, *settings):
    rank = w.ndim - 2
    axes = range(1, rank + 2), [rank, *range(rank)]
    return np.moveaxis(np.tensordot(windows(x, w.shape[:-2], *settings), w, axes), -1, 1)


def depthwise(x, w, *settings):
    return np.concat([conv(x[:, [c]], w[:, :, [c]], *settings) for c in range(x.shape[1])], 1)


def deconv(x, w, stride, before, shape):
    found = np.zeros((len(x), w.shape[-2], *shape))
    for k in np.ndindex(w.shape[:-2]):
        for place in np.ndindex(x.shape[2:]):
            target = np.array(place) * stride + k - before
            if ((target >= 0) & (target < shape)).all():
                found[(..., *target)] += x[(..., *place)] @ w[k].T
    return found


def lstm(x, w, r, bias, h, c, peep, steps, limit=np.inf, candidate=np.tanh):
    """`steps` lists those that each example takes, in order. `x` is (steps, batch, features)."""
    h, c, peep, outputs = h.copy(), c.copy(), peep.reshape(3, -1), np.zeros((len(x), *h.shape))
    for n, own in enumerate(steps):
        for t in own:
            i, f, g, o = np.split(x[t, n] @ w + h[n] @ r + bias, 4)
            new = expit(f + c[n] * peep[1]) * c[n] + expit(i + c[n] * peep[0]) * candidate(g)
            c[n] = np.clip(new, -limit, limit)
            outputs[t, n] = h[n] = expit(o + c[n] * peep[2]) * np.tanh(c[n])
    return outputs, h, c


def lstm_block_cell(x, c, h, w, peep_i, peep_f, peep_o, bias):
    i, z, f, o = np.split(np.hstack([x, h]) @ w + bias, 4, 1)
    i, z, f = expit(i + c * peep_i), np.tanh(z), expit(f + c * peep_f + 1)
    c = z * i + f * c
    o = expit(o + c * peep_o)
    return i, c, f, o, z, np.tanh(c), o * np.tanh(c)


def lstm_block(x, c, h, *weights):
    found = []
    for rows in x:
        found.append(lstm_block_cell(rows, c, h, *weights))
        c, h = found[-1][1], found[-1][6]
    return tuple(np.swapaxes(found, 0, 1))


def gru_cell(x, h, w_gates, w, b_gates, b):
    r, u = np.split(expit(np.hstack([x, h]) @ w_gates + b_gates), 2, 1)
    c = np.tanh(np.hstack([x, r * h]) @ w + b)
    return r, u, c, u * h + (1 - u) * c


def gru(x, h, w, r, bias):
    found = []
    for rows in x:
        a, b = np.split(rows @ w + bias, 3, 1), np.split(h @ r, 3, 1)
        reset, keep = expit(a[0] + b[0]), expit(a[1] + b[1])
        h = keep * h + (1 - keep) * np.tanh(a[2] + reset * b[2])
        found.append(h)
    return np.array(found)


def sru_cell(x, c, w, bias):
    z, f, r = np.split(x @ w + np.concat([np.zeros(x.shape[1]), bias]), 3, 1)
    c = expit(f) * c + expit(-f) * z
    return expit(r) * np.tanh(c) + expit(-r) * x, c


def sru(x, w, bias, c, mask):
    found = []
    for t in range(x.shape[2]):
        found.append(sru_cell(x[..., t] * mask, c, w.T, bias))
        c = found[-1][1]
    return tuple(np.moveaxis(found, 0, -1))


def attend(q, k, v, mask):
    scores = np.einsum("bfk,bfq->bkq", k, q) / np.sqrt(k.shape[1])
    weights = softmax(np.where(mask[..., None], scores, -np.inf), 1)
    return np.einsum("bfk,bkq->bfq", v, weights), weights


def attend_with_heads(q, k, v, wq, wk, wv, wo, mask):
    heads = [attend(a @ q, b @ k, c @ v, mask)[0] for a, b, c in zip(wq, wk, wv, strict=True)]
    return np.einsum("bfq,fo->boq", np.concat(heads, 1), wo)


def attend_causally(q, v, k):
    scores = 0.5 * q @ k.mT - 1e9 * (1 - np.tri(q.shape[1]))
    return softmax(scores, -1) @ v, softmax(scores, -1), scores
