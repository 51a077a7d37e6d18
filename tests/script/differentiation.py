"""Compares the derivatives of a script with each other, and with finite differences of plain Python."""

import contextlib
import copy
import warnings

import numpy as np

import nd4py as nd
from nd4py._core.scripts.lib import set_segment_bytes


@contextlib.contextmanager
def checkpoint_each_iteration():
    before = set_segment_bytes(-1)
    try:
        yield
    finally:
        set_segment_bytes(before)


def is_inexact(x):
    if isinstance(x, int | float | complex | str | None):
        return isinstance(x, float | complex)
    return x.dtype.kind in "fc"


def weigh(values):
    """Return one number to which each element of the values contributes in its own way."""
    total = 0.0
    for number, x in enumerate(filter(is_inexact, values)):
        size = getattr(x, "size", 1)
        weights = np.cos(np.arange(size) + number).reshape(
            np.shape(x) if isinstance(x, float | complex) else x.shape
        )
        total = total + (x * (weights * (1 + 2j))).real.sum()
    return total


class Objective:
    """A number that depends on the results of a function and on what becomes of its arguments."""

    def __init__(self, function, args):
        self.function, self.args = function, args
        self.places = [place for place, x in enumerate(args) if is_inexact(x)]
        self.point = [args[place] for place in self.places]

    def __call__(self, function, convert, *point):
        given = dict(zip(self.places, point, strict=True))
        args = [
            given.get(place, convert(x) if isinstance(x, np.ndarray) else x)
            for place, x in enumerate(self.args)
        ]
        args = [x.copy() if getattr(x, "ndim", 0) else x for x in args]
        result = function(*args)
        return weigh([*(result if isinstance(result, tuple) else [result]), *args])

    def make_compiled(self):
        compiled = nd.script(self.function)
        return lambda *point: nd.asarray(self(compiled, nd.array, *point))

    def make_direction(self, seed):
        random = np.random.default_rng(seed)

        def draw(x):
            parts = random.uniform(-1, 1, (2, *np.shape(x)))
            found = parts[0] + 1j * parts[1] if np.iscomplexobj(x) else parts[0]
            return found.astype(x.dtype) if isinstance(x, np.ndarray) else found.item()

        return list(map(draw, self.point))

    def find_difference(self, direction, step):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            ahead, behind = (
                self(
                    self.function,
                    copy.copy,
                    *(x + h * d for x, d in zip(self.point, direction, strict=True)),
                )
                for h in (step, -step)
            )
        return (ahead - behind) / (2 * step)


def dot(grads, direction):
    return sum(float(np.sum(np.asarray(g) * d).real) for g, d in zip(grads, direction, strict=True))


def is_smooth(function, *args):
    """Return whether a function runs, and its finite differences are moderate and agree."""
    objective = Objective(function, args)
    try:
        with np.errstate(all="raise", under="ignore"):
            found = [
                [
                    objective.find_difference(objective.make_direction(seed), step)
                    for step in (1e-5, 1e-6, 1e-7)
                ]
                for seed in (0, 1)
            ]
            value = objective(function, copy.copy, *objective.point)
            near = objective(function, copy.copy, *(x + 1e-9 for x in objective.point))
    except (ArithmeticError, IndexError, NameError, TypeError, ValueError):
        return False
    is_steady = abs(value) < 1e2 and abs(near - value) < 1e-6
    return is_steady and np.allclose(found, np.array(found)[:, :1], 2e-7, 2e-7)


def assert_derivatives(function, *args, order=2):
    """Both modes must give the finite difference, with checkpoints too, and the Hessian must be symmetric."""
    objective = Objective(function, args)
    f, point = objective.make_compiled(), objective.point
    u, v = objective.make_direction(0), objective.make_direction(1)
    gradient = nd.grad(f, tuple(range(len(point))))
    grads, wanted = gradient(*point), objective.find_difference(u, 1e-6)
    np.testing.assert_allclose(dot(grads, u), wanted, 1e-6, 1e-7)
    with checkpoint_each_iteration():
        for pair in zip(gradient(*point), grads, strict=True):
            np.testing.assert_allclose(*map(np.asarray, pair), 1e-12, 1e-13)
    np.testing.assert_allclose(float(nd.jvp(f, point, u)[1]), dot(grads, u), 1e-10, 1e-12)
    if order > 1:
        along_u, along_v = (nd.jvp(gradient, point, w)[1] for w in (u, v))
        np.testing.assert_allclose(dot(along_u, v), dot(along_v, u), 1e-9, 1e-11)
        ahead, behind = (
            gradient(*(x + h * d for x, d in zip(point, u, strict=True))) for h in (1e-6, -1e-6)
        )
        np.testing.assert_allclose(
            dot(along_u, v), (dot(ahead, v) - dot(behind, v)) / 2e-6, 1e-5, 1e-6
        )
