"""The rows of the functions that rearrange, join, repeat and multiply."""

import numpy as np
from opinfo import Call, OpInfo, RandomInput, cast
from support import NUMBERS, REALS

from nd4py._capi import nd

CUBE = RandomInput(2, 3, 4)


def einsum(function, *arrays, subscripts):
    return function(subscripts, *arrays)


def return_tuple(function):
    return lambda *inputs, **settings: tuple(function(*inputs, **settings))


def convolution(x, taps, full):
    return np.convolve(x, taps, "full" if full else "valid")


def overlaps(function):
    modes, lengths = ("full", "same", "valid"), ((7, 4), (2, 5), (3, 3), (1, 1))
    return OpInfo(
        function,
        *(Call(RandomInput(n), RandomInput(m), mode=mode) for mode in modes for n, m in lengths),
    )


def pad_calls(mode):
    return Call(RandomInput(3, 2), pad_width=((1, 8), (5, 0)), mode=mode), Call(
        RandomInput(1), pad_width=2, mode=mode
    )


OPS = {
    "merge_axes": OpInfo(lambda x, counts: x.reshape(6, 1, 4), Call(CUBE, counts=(2, 0, 1))),
    "diagonal": OpInfo(
        lambda x, offset: np.diagonal(x, offset, -2, -1),
        *(Call(CUBE, offset=offset) for offset in (0, 2, -1, 9)),
    ),
    "require": OpInfo(lambda x, *_rest, **_: x, Call(RandomInput(2), True, 0, name="op", need="x")),
    "vecdot": OpInfo(
        np.vecdot,
        Call(CUBE, RandomInput(4)),
        Call(RandomInput(3, 1), RandomInput(2, 3, 4), axis=-2),
        Call(RandomInput(2, 0), RandomInput(0)),
    ),
    "convolve": OpInfo(
        convolution,
        Call(RandomInput(40), RandomInput(3), full=False),
        Call(RandomInput(5), RandomInput(5), full=False),
        Call(RandomInput(35), RandomInput(70), full=True),
        takes=REALS,
    ),
}

FUNCTIONS = {
    "astype": OpInfo(lambda x, dtype: x.astype(dtype), Call(RandomInput(3), dtype="complex128")),
    "full": OpInfo(
        lambda value: np.full((2, 3), value),
        Call(RandomInput(3)),
        through=lambda full, value: full((2, 3), value),
    ),
    "full_like": OpInfo(
        np.full_like,
        Call(RandomInput(2, 3), RandomInput(3)),
        Call(RandomInput(2), RandomInput(), shape=(3, 1)),
    ),
    "zeros_like": OpInfo(
        np.zeros_like,
        Call(RandomInput(2, 3)),
        Call(RandomInput(2), dtype="int8", shape=3, smooth=False),
    ),
    "ones_like": OpInfo(np.ones_like, Call(RandomInput(2, 3))),
    "empty_like": OpInfo(np.empty_like, Call(RandomInput(0, 3))),
    "arange": OpInfo(
        lambda a, b: np.arange(a, b, dtype=a.dtype), Call(cast(0.25), cast(3.5), only=REALS[-4:])
    ),
    "linspace": OpInfo(
        np.linspace,
        Call(RandomInput(), RandomInput(), num=7),
        Call(RandomInput(2), RandomInput(3, 1), num=4, axis=-1, endpoint=False),
        Call(RandomInput(), RandomInput(2), num=3, retstep=True),
        Call(RandomInput(), RandomInput(), num=1),
        Call(RandomInput(), RandomInput(), num=0),
    ),
    "logspace": OpInfo(
        np.logspace, Call(RandomInput(), RandomInput(), num=4, base=2), roundings=16
    ),
    "permute_dims": OpInfo(np.permute_dims, Call(CUBE, axes=(1, 2, 0))),
    "moveaxis": OpInfo(
        np.moveaxis,
        Call(CUBE, source=0, destination=-1),
        Call(CUBE, source=(0, 2), destination=(1, 0)),
    ),
    "swapaxes": OpInfo(np.swapaxes, Call(CUBE, axis1=-1, axis2=0)),
    "matrix_transpose": OpInfo(np.matrix_transpose, Call(CUBE)),
    "flip": OpInfo(np.flip, Call(CUBE), Call(CUBE, axis=(0, -1)), Call(RandomInput())),
    "ravel": OpInfo(np.ravel, Call(CUBE), Call(CUBE, order="F"), Call(RandomInput())),
    "unstack": OpInfo(
        np.unstack, Call(CUBE, axis=1, needs_sizes=True), Call(RandomInput(2), needs_sizes=True)
    ),
    "atleast_1d": OpInfo(np.atleast_1d, Call(RandomInput(), RandomInput(2, 2))),
    "atleast_2d": OpInfo(np.atleast_2d, Call(RandomInput(3))),
    "atleast_3d": OpInfo(
        np.atleast_3d, Call(RandomInput(), RandomInput(2), RandomInput(2, 3), CUBE)
    ),
    "broadcast_arrays": OpInfo(
        np.broadcast_arrays, Call(RandomInput(3, 1), RandomInput(2, 1, 4), RandomInput())
    ),
    "concatenate": OpInfo(
        np.concatenate,
        Call([RandomInput(2, 3), RandomInput(2, 1)], axis=1),
        Call([RandomInput(2), RandomInput(1)], dtype="complex128"),
    ),
    "append": OpInfo(
        np.append,
        Call(RandomInput(2, 3), RandomInput()),
        Call(RandomInput(2, 3), RandomInput(1, 3), axis=0),
    ),
    "stack": OpInfo(
        np.stack, Call([RandomInput(2, 3), RandomInput(2, 3)], axis=-1), Call([RandomInput()])
    ),
    "vstack": OpInfo(np.vstack, Call([RandomInput(3), RandomInput(2, 3)])),
    "hstack": OpInfo(
        np.hstack,
        Call([RandomInput(3), RandomInput()]),
        Call([RandomInput(2, 1), RandomInput(2, 3)]),
    ),
    "dstack": OpInfo(np.dstack, Call([RandomInput(2, 3), RandomInput(2, 3, 2)])),
    "column_stack": OpInfo(np.column_stack, Call([RandomInput(3), RandomInput(3, 2)])),
    "split": OpInfo(
        return_tuple(np.split),
        Call(CUBE, indices_or_sections=[1, -1, 9], axis=2),
        Call(CUBE, indices_or_sections=2, needs_sizes=True),
    ),
    "array_split": OpInfo(
        return_tuple(np.array_split), Call(RandomInput(7), indices_or_sections=3, needs_sizes=True)
    ),
    "vsplit": OpInfo(return_tuple(np.vsplit), Call(CUBE, indices_or_sections=[1])),
    "hsplit": OpInfo(
        return_tuple(np.hsplit),
        Call(CUBE, indices_or_sections=[1]),
        Call(RandomInput(3), indices_or_sections=[2]),
    ),
    "tile": OpInfo(
        np.tile,
        Call(RandomInput(2, 3), reps=2),
        Call(RandomInput(3), reps=(2, 1, 2)),
        Call(RandomInput(2), reps=0),
        Call(RandomInput(), reps=()),
    ),
    "repeat": OpInfo(
        np.repeat,
        Call(RandomInput(2, 3), repeats=2),
        Call(RandomInput(2, 4), np.array([0, 2, 0, 1]), axis=1),
        Call(RandomInput(2, 3), np.array([2]), axis=0),
        Call(RandomInput(2), np.array([0, 0])),
    ),
    "roll": OpInfo(
        np.roll,
        Call(CUBE, shift=5),
        Call(CUBE, shift=(1, -7), axis=(0, 2)),
        Call(RandomInput(0), shift=1, axis=0),
    ),
    "pad": OpInfo(
        np.pad,
        Call(RandomInput(2, 3), pad_width=((1, 2), (0, 1)), constant_values=((1, 0), (0, 1))),
        Call(RandomInput(0), pad_width=1),
        *(c for m in ("edge", "reflect", "symmetric", "wrap") for c in pad_calls(m)),
        *(
            Call(
                RandomInput(3, 4),
                pad_width=((1, 2), (3, 0)),
                mode=m,
                stat_length=n,
                only=(nd.int64, nd.float64),
            )
            for m, n in (("maximum", None), ("minimum", 2), ("mean", (1, 3)), ("median", None))
        ),
        Call(
            RandomInput(2, 3),
            pad_width=(2, 3),
            mode="linear_ramp",
            end_values=(5, 4),
            only=(nd.float64,),
        ),
        *(
            Call(
                RandomInput(1, 3),
                pad_width=(2, 9),
                mode=m,
                reflect_type="odd",
                needs_sizes=True,
                only=(nd.int64, nd.float64),
            )
            for m in ("reflect", "symmetric")
        ),
    ),
    "diagonal": OpInfo(np.diagonal, Call(CUBE), Call(CUBE, offset=-1, axis1=2, axis2=0)),
    "trace": OpInfo(np.trace, Call(RandomInput(3, 4), offset=1), Call(CUBE, axis1=-1, axis2=-2)),
    "diag": OpInfo(
        np.diag,
        Call(RandomInput(3)),
        Call(RandomInput(2), k=-2),
        Call(RandomInput(3, 4), k=1),
        Call(RandomInput(0), k=1),
    ),
    "tril": OpInfo(np.tril, Call(CUBE), Call(RandomInput(3, 3), k=-1), Call(RandomInput(3))),
    "triu": OpInfo(np.triu, Call(CUBE, k=1)),
    "dot": OpInfo(
        np.dot,
        Call(RandomInput(3), RandomInput(3)),
        Call(CUBE, RandomInput(4, 2)),
        Call(RandomInput(2, 3), CUBE),
        Call(RandomInput(), RandomInput(2)),
    ),
    "inner": OpInfo(np.inner, Call(CUBE, RandomInput(2, 4))),
    "vdot": OpInfo(np.vdot, Call(RandomInput(2, 3), RandomInput(6))),
    "outer": OpInfo(np.outer, Call(RandomInput(2, 2), RandomInput(3))),
    "kron": OpInfo(np.kron, Call(RandomInput(2, 3), CUBE), Call(RandomInput(), RandomInput(2))),
    "tensordot": OpInfo(
        np.tensordot,
        Call(CUBE, RandomInput(3, 4, 2)),
        Call(CUBE, RandomInput(4, 2), axes=((0, 2), (1, 0))),
        Call(RandomInput(2), RandomInput(3), axes=0),
        Call(RandomInput(2, 0), RandomInput(0, 3), axes=1),
    ),
    "cross": OpInfo(
        np.cross,
        Call(RandomInput(2, 3), RandomInput(3)),
        Call(RandomInput(3, 2), RandomInput(3, 1), axis=-2),
        Call(RandomInput(3, 2), RandomInput(2, 3), axisa=0, axisc=0),
        takes=NUMBERS,
    ),
    "einsum": OpInfo(
        lambda *arrays, subscripts: np.einsum(subscripts, *arrays),
        *(
            Call(*(RandomInput(*shape) for shape in shapes), subscripts=text)
            for text, *shapes in [
                ("ij,jk", (2, 3), (3, 4)),
                ("bij,bkj->kbi", (2, 3, 4), (2, 5, 4)),
                ("ii", (3, 3)),
                ("iji->j", (2, 3, 2)),
                ("...i,...i->...", (2, 1, 3), (4, 3)),
                ("i,j,k->kj", (2,), (3,), (4,)),
                ("ab,cd,bc,d->a", (2, 3), (4, 2), (3, 4), (2,)),
                ("ijk,kj->i", (2, 3, 4), (4, 3)),
                ("Ba", (2, 3)),
                (",i", (), (2,)),
            ]
        ),
        Call(RandomInput(2, 1), RandomInput(3), subscripts="ij,j->i", needs_sizes=True),
        through=einsum,
        roundings=16,
    ),
    "convolve": overlaps(np.convolve),
    "correlate": overlaps(np.correlate),
}

# Sums of signed products.
CANCELS = "vecdot convolve correlate dot inner vdot tensordot cross einsum"
