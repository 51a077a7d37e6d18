"""The rows of the functions that edit, turn and index arrays."""

import numpy as np
from rows import Call, Row, X

import nd4py as nd

CUBE = X(2, 3, 4)
ONCE = {"only": (nd.int8,), "smooth": False}


def spread(function, *arrays, **settings):
    return function(arrays, **settings)


def inserted(function, x, values, obj, **settings):
    return function(x, obj, values, **settings)


# fmt: off
FUNCTIONS = {
    "fliplr": Row(np.fliplr, Call(CUBE), Call(X(0, 2))),
    "flipud": Row(np.flipud, Call(CUBE), Call(X(3))),
    "rot90": Row(np.rot90, *(Call(CUBE, k=k, axes=axes) for k in range(-1, 3) for axes in [(0, 1), (-1, 0)])),
    "delete": Row(
        np.delete, Call(CUBE, (3, -1, 0), axis=2), Call(CUBE, 5), Call(CUBE, (True, False, True), axis=1),
        Call(CUBE, obj=slice(None, None, -2), axis=-1), Call(CUBE, obj=[], axis=0),
    ),
    "insert": Row(
        lambda *inputs, **settings: inserted(np.insert, *inputs, **settings),
        Call(CUBE, X(), 24), Call(X(3), X(2), -3), Call(X(2, 3), X(2), 1, axis=1), Call(CUBE, X(5, 1, 1), -1, axis=2),
        Call(X(2, 3), X(2), obj=[1], axis=1), Call(X(2, 3), X(2, 4), obj=[3, -1, 0, 2], axis=1),
        Call(X(4), X(2), obj=slice(0, 4, 2), needs_sizes=True),
        Call(X(0), X(2), obj=[0, 0]), Call(X(2), X(), obj=[]),
        through=inserted,
    ),
    "unravel_index": Row(
        np.unravel_index, Call(7, shape=9, **ONCE),
        *(Call(((0, 23), (7, 14)), shape=(2, 3, 4), order=order, **ONCE) for order in "CF"),
    ),
    "ravel_multi_index": Row(
        lambda *arrays, **settings: np.ravel_multi_index(arrays, **settings),
        *(Call(((0,), (1,)), (2, 0, 1), dims=(2, 3), order=order, **ONCE) for order in "CF"),
        Call((-1, 5), (-4, 7), dims=(2, 3), mode=("clip", "wrap"), order="F", **ONCE),
        through=spread,
    ),
    "ix_": Row(np.ix_, Call((0, 2), (True, False, True), (1,), **ONCE)),
}
# fmt: on
