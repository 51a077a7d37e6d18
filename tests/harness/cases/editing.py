"""The rows of the functions that edit, turn and index arrays."""

import numpy as np
from opinfo import Call, OpInfo, RandomInput

import nd4py as nd

CUBE = RandomInput(2, 3, 4)
ONCE = {"only": (nd.int8,), "smooth": False}


def spread(function, *arrays, **settings):
    return function(arrays, **settings)


def call_insert(function, x, values, obj, **settings):
    return function(x, obj, values, **settings)


FUNCTIONS = {
    "fliplr": OpInfo(np.fliplr, Call(CUBE), Call(RandomInput(0, 2))),
    "flipud": OpInfo(np.flipud, Call(CUBE), Call(RandomInput(3))),
    "rot90": OpInfo(
        np.rot90, *(Call(CUBE, k=k, axes=axes) for k in range(-1, 3) for axes in [(0, 1), (-1, 0)])
    ),
    "delete": OpInfo(
        np.delete,
        Call(CUBE, (3, -1, 0), axis=2),
        Call(CUBE, 5),
        Call(CUBE, (True, False, True), axis=1),
        Call(CUBE, obj=slice(None, None, -2), axis=-1),
        Call(CUBE, obj=[], axis=0),
    ),
    "insert": OpInfo(
        lambda *inputs, **settings: call_insert(np.insert, *inputs, **settings),
        Call(CUBE, RandomInput(), 24),
        Call(RandomInput(3), RandomInput(2), -3),
        Call(RandomInput(2, 3), RandomInput(2), 1, axis=1),
        Call(CUBE, RandomInput(5, 1, 1), -1, axis=2),
        Call(RandomInput(2, 3), RandomInput(2), obj=[1], axis=1),
        Call(RandomInput(2, 3), RandomInput(2, 4), obj=[3, -1, 0, 2], axis=1),
        Call(RandomInput(4), RandomInput(2), obj=slice(0, 4, 2), needs_sizes=True),
        Call(RandomInput(0), RandomInput(2), obj=[0, 0]),
        Call(RandomInput(2), RandomInput(), obj=[]),
        through=call_insert,
    ),
    "unravel_index": OpInfo(
        np.unravel_index,
        Call(7, shape=9, **ONCE),
        *(Call(((0, 23), (7, 14)), shape=(2, 3, 4), order=order, **ONCE) for order in "CF"),
    ),
    "ravel_multi_index": OpInfo(
        lambda *arrays, **settings: np.ravel_multi_index(arrays, **settings),
        *(Call(((0,), (1,)), (2, 0, 1), dims=(2, 3), order=order, **ONCE) for order in "CF"),
        Call((-1, 5), (-4, 7), dims=(2, 3), mode=("clip", "wrap"), order="F", **ONCE),
        through=spread,
    ),
    "ix_": OpInfo(np.ix_, Call((0, 2), (True, False, True), (1,), **ONCE)),
}
