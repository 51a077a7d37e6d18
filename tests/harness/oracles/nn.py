"""Plain NumPy versions of the ops on windows, a tap at a time."""

import numpy as np


def first(x, last):
    return np.moveaxis(x, -1, 1) if last else x


def back(x, last):
    return np.moveaxis(x, 1, -1) if last else x


def oihw(w, last):
    return np.moveaxis(w, (-1, -2), (0, 1)) if last else w


def taps(sizes, window, stride, dilation, padding, pad_rule, **_):
    """Return the flat place that each tap of each window reads, as (taps, *windows); -1 is padding."""
    lines = []
    for axis, (n, k, s, d) in enumerate(zip(sizes, window, stride, dilation, strict=True)):
        before, after = padding[2 * axis : 2 * axis + 2]
        span = (k - 1) * d + 1
        starts = np.arange(-before, n + after - span + 1, s)
        if pad_rule == "ceil" and starts[-1] + span < n + after and starts[-1] + s < n:
            starts = np.append(starts, starts[-1] + s)
        if pad_rule.startswith("same"):
            starts = np.arange(0, n, s)
            total = max(starts[-1] + span - n, 0)
            starts -= total // 2 if pad_rule == "same_upper" else total - total // 2
        lines.append(starts + d * np.arange(k)[:, None])
    found = []
    for tap in np.ndindex(*window):
        grid = np.meshgrid(*(line[t] for line, t in zip(lines, tap, strict=True)), indexing="ij")
        inside = np.all([(g >= 0) & (g < n) for g, n in zip(grid, sizes, strict=True)], 0)
        found.append(np.where(inside, np.ravel_multi_index(grid, sizes, "clip"), -1))
    return np.array(found)


def patches(x, window, fill=0, **settings):
    """Return (batch, channels, taps, *windows)."""
    x = first(x, settings["channels_last"])
    flat = x.reshape(*x.shape[:2], np.prod(x.shape[2:]))
    padded = np.concatenate([flat, np.full((*x.shape[:2], 1), fill)], 2)
    return padded[:, :, taps(x.shape[2:], window, **settings)]


def sum_patches(parts, shape, window, **settings):
    """The transpose of `patches`, for images of a shape with the channels first."""
    flat = np.zeros((*shape[:2], np.prod(shape[2:]) + 1))
    np.add.at(flat, (slice(None), slice(None), taps(shape[2:], window, **settings)), parts)
    return back(flat[..., :-1].reshape(shape), settings["channels_last"])


def split(x, groups):
    return x.reshape(len(x), groups, x.shape[1] // groups, *x.shape[2:])


def join_groups(x):
    return x.reshape(len(x), x.shape[1] * x.shape[2], *x.shape[3:])


def by_group(w, groups):
    return w.reshape(groups, len(w) // groups, w.shape[1], np.prod(w.shape[2:]))


def conv(x, w, bias, groups, **settings):
    last = settings["channels_last"]
    w = oihw(w, last)
    parts = split(patches(x, w.shape[2:], **settings), groups)
    y = join_groups(np.einsum("ngct...,goct->ngo...", parts, by_group(w, groups)))
    return back(y + np.reshape(bias, (-1, *[1] * (x.ndim - 2))), last)


def conv_transpose(y, w, like, groups, **settings):
    last = settings["channels_last"]
    w, y = oihw(w, last), split(first(y, last), groups)
    parts = join_groups(np.einsum("ngo...,goct->ngct...", y, by_group(w, groups)))
    return sum_patches(parts, first(like, last).shape, w.shape[2:], **settings)


def conv_filters(x, y, like, groups, **settings):
    last = settings["channels_last"]
    shape = oihw(like, last).shape
    parts = split(patches(x, shape[2:], **settings), groups)
    w = np.einsum("ngct...,ngo...->goct...", parts, split(first(y, last), groups))
    w = w.sum(tuple(range(4, w.ndim))).reshape(shape)
    return np.moveaxis(w, (0, 1), (-1, -2)) if last else w


def window_sum(x, **settings):
    return back(patches(x, **settings).sum(2), settings["channels_last"])


def window_spread(y, like, **settings):
    last = settings["channels_last"]
    return sum_patches(first(y, last)[:, :, None], first(like, last).shape, **settings)


def window_max(x, **settings):
    return back(patches(x, fill=-np.inf, **settings).max(2), settings["channels_last"])


def window_argmax(x, **settings):
    last = settings["channels_last"]
    places = taps(first(x, last).shape[2:], **settings)[None, None]
    best = patches(x, fill=-np.inf, **settings).argmax(2, keepdims=True)
    return back(np.take_along_axis(places, best, 2)[:, :, 0], last)


def resize_matrix(old, new, mode, corners=False):
    """Return the weights of each new element, for nearest, linear or area."""
    j = np.arange(new)
    if mode == "nearest":
        return np.eye(old)[j * old // new]
    if mode == "area":
        i, j = np.arange(old), j[:, None]
        touches = ((i + 1) * new > j * old) & (i * new < (j + 1) * old)
        return touches / touches.sum(1, keepdims=True)
    places = np.linspace(0, old - 1, new) if corners else (j + 0.5) * old / new - 0.5
    return np.array([np.interp(places, np.arange(old), unit) for unit in np.eye(old)]).T


def along(matrix, x, axis):
    return np.moveaxis(np.tensordot(matrix, x, (1, axis)), 0, axis)
