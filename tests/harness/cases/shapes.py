"""The rows of the functions that rearrange, join, repeat and multiply."""

import numpy as np
from rows import Call, Row, X, cast
from support import NUMBERS, REALS

CUBE = X(2, 3, 4)


def einsum(function, *arrays, subscripts):
    return function(subscripts, *arrays)


def listed(function):
    return lambda *inputs, **settings: tuple(function(*inputs, **settings))


def convolution(x, taps, full):
    return np.convolve(x, taps, "full" if full else "valid")


def overlaps(function):
    modes, lengths = ("full", "same", "valid"), ((7, 4), (2, 5), (3, 3), (1, 1))
    return Row(function, *(Call(X(n), X(m), mode=mode) for mode in modes for n, m in lengths))


def pad_calls(mode):
    return Call(X(3, 2), pad_width=((1, 8), (5, 0)), mode=mode), Call(X(1), pad_width=2, mode=mode)


# fmt: off
ROWS = {
    "merge_axes": Row(lambda x, counts: x.reshape(6, 1, 4), Call(CUBE, counts=(2, 0, 1))),
    "diagonal": Row(lambda x, offset: np.diagonal(x, offset, -2, -1),
                    *(Call(CUBE, offset=offset) for offset in (0, 2, -1, 9))),
    "require": Row(lambda x, *_rest, **_: x, Call(X(2), True, 0, name="op", need="x")),
    "vecdot": Row(np.vecdot, Call(CUBE, X(4)), Call(X(3, 1), X(2, 3, 4), axis=-2), Call(X(2, 0), X(0))),
    "convolve": Row(convolution, Call(X(40), X(3), full=False), Call(X(5), X(5), full=False),
                    Call(X(35), X(70), full=True), takes=REALS),
}

FUNCTIONS = {
    "astype": Row(lambda x, dtype: x.astype(dtype), Call(X(3), dtype="complex128")),
    "full": Row(lambda value: np.full((2, 3), value), Call(X(3)), through=lambda full, value: full((2, 3), value)),
    "full_like": Row(np.full_like, Call(X(2, 3), X(3)), Call(X(2), X(), shape=(3, 1))),
    "zeros_like": Row(np.zeros_like, Call(X(2, 3)), Call(X(2), dtype="int8", shape=3, smooth=False)),
    "ones_like": Row(np.ones_like, Call(X(2, 3))),
    "empty_like": Row(np.empty_like, Call(X(0, 3))),
    "arange": Row(lambda a, b: np.arange(a, b, dtype=a.dtype), Call(cast(0.25), cast(3.5), only=REALS[-4:])),
    "linspace": Row(np.linspace, Call(X(), X(), num=7), Call(X(2), X(3, 1), num=4, axis=-1, endpoint=False),
                    Call(X(), X(2), num=3, retstep=True), Call(X(), X(), num=1), Call(X(), X(), num=0)),
    "logspace": Row(np.logspace, Call(X(), X(), num=4, base=2), roundings=16),
    "permute_dims": Row(np.permute_dims, Call(CUBE, axes=(1, 2, 0))),
    "moveaxis": Row(np.moveaxis, Call(CUBE, source=0, destination=-1), Call(CUBE, source=(0, 2), destination=(1, 0))),
    "swapaxes": Row(np.swapaxes, Call(CUBE, axis1=-1, axis2=0)),
    "matrix_transpose": Row(np.matrix_transpose, Call(CUBE)),
    "flip": Row(np.flip, Call(CUBE), Call(CUBE, axis=(0, -1)), Call(X())),
    "ravel": Row(np.ravel, Call(CUBE), Call(CUBE, order="F"), Call(X())),
    "unstack": Row(np.unstack, Call(CUBE, axis=1, needs_sizes=True), Call(X(2), needs_sizes=True)),
    "atleast_1d": Row(np.atleast_1d, Call(X(), X(2, 2))),
    "atleast_2d": Row(np.atleast_2d, Call(X(3))),
    "atleast_3d": Row(np.atleast_3d, Call(X(), X(2), X(2, 3), CUBE)),
    "broadcast_arrays": Row(np.broadcast_arrays, Call(X(3, 1), X(2, 1, 4), X())),
    "concatenate": Row(np.concatenate, Call([X(2, 3), X(2, 1)], axis=1), Call([X(2), X(1)], dtype="complex128")),
    "append": Row(np.append, Call(X(2, 3), X()), Call(X(2, 3), X(1, 3), axis=0)),
    "stack": Row(np.stack, Call([X(2, 3), X(2, 3)], axis=-1), Call([X()])),
    "vstack": Row(np.vstack, Call([X(3), X(2, 3)])),
    "hstack": Row(np.hstack, Call([X(3), X()]), Call([X(2, 1), X(2, 3)])),
    "dstack": Row(np.dstack, Call([X(2, 3), X(2, 3, 2)])),
    "column_stack": Row(np.column_stack, Call([X(3), X(3, 2)])),
    "split": Row(listed(np.split), Call(CUBE, indices_or_sections=[1, -1, 9], axis=2),
                 Call(CUBE, indices_or_sections=2, needs_sizes=True)),
    "array_split": Row(listed(np.array_split), Call(X(7), indices_or_sections=3, needs_sizes=True)),
    "vsplit": Row(listed(np.vsplit), Call(CUBE, indices_or_sections=[1])),
    "hsplit": Row(listed(np.hsplit), Call(CUBE, indices_or_sections=[1]), Call(X(3), indices_or_sections=[2])),
    "tile": Row(np.tile, Call(X(2, 3), reps=2), Call(X(3), reps=(2, 1, 2)), Call(X(2), reps=0), Call(X(), reps=())),
    "repeat": Row(np.repeat, Call(X(2, 3), repeats=2), Call(X(2, 4), np.array([0, 2, 0, 1]), axis=1),
                  Call(X(2, 3), np.array([2]), axis=0), Call(X(2), np.array([0, 0]))),
    "roll": Row(np.roll, Call(CUBE, shift=5), Call(CUBE, shift=(1, -7), axis=(0, 2)), Call(X(0), shift=1, axis=0)),
    "pad": Row(np.pad, Call(X(2, 3), pad_width=((1, 2), (0, 1)), constant_values=((1, 0), (0, 1))),
               Call(X(0), pad_width=1), *(c for m in ("edge", "reflect", "symmetric", "wrap") for c in pad_calls(m))),
    "diagonal": Row(np.diagonal, Call(CUBE), Call(CUBE, offset=-1, axis1=2, axis2=0)),
    "trace": Row(np.trace, Call(X(3, 4), offset=1), Call(CUBE, axis1=-1, axis2=-2)),
    "diag": Row(np.diag, Call(X(3)), Call(X(2), k=-2), Call(X(3, 4), k=1), Call(X(0), k=1)),
    "tril": Row(np.tril, Call(CUBE), Call(X(3, 3), k=-1), Call(X(3))),
    "triu": Row(np.triu, Call(CUBE, k=1)),
    "dot": Row(np.dot, Call(X(3), X(3)), Call(CUBE, X(4, 2)), Call(X(2, 3), CUBE), Call(X(), X(2))),
    "inner": Row(np.inner, Call(CUBE, X(2, 4))),
    "vdot": Row(np.vdot, Call(X(2, 3), X(6))),
    "outer": Row(np.outer, Call(X(2, 2), X(3))),
    "kron": Row(np.kron, Call(X(2, 3), CUBE), Call(X(), X(2))),
    "tensordot": Row(np.tensordot, Call(CUBE, X(3, 4, 2)), Call(CUBE, X(4, 2), axes=((0, 2), (1, 0))),
                     Call(X(2), X(3), axes=0), Call(X(2, 0), X(0, 3), axes=1)),
    "cross": Row(np.cross, Call(X(2, 3), X(3)), Call(X(3, 2), X(3, 1), axis=-2), takes=NUMBERS),
    "einsum": Row(lambda *arrays, subscripts: np.einsum(subscripts, *arrays),
                  *(Call(*(X(*shape) for shape in shapes), subscripts=text) for text, *shapes in [
                      ("ij,jk", (2, 3), (3, 4)), ("bij,bkj->kbi", (2, 3, 4), (2, 5, 4)), ("ii", (3, 3)),
                      ("iji->j", (2, 3, 2)), ("...i,...i->...", (2, 1, 3), (4, 3)), ("i,j,k->kj", (2,), (3,), (4,)),
                      ("ab,cd,bc,d->a", (2, 3), (4, 2), (3, 4), (2,)), ("ijk,kj->i", (2, 3, 4), (4, 3)),
                      ("Ba", (2, 3)), (",i", (), (2,)),
                  ]), Call(X(2, 1), X(3), subscripts="ij,j->i", needs_sizes=True), through=einsum, roundings=16),
    "convolve": overlaps(np.convolve),
    "correlate": overlaps(np.correlate),
}
# fmt: on
