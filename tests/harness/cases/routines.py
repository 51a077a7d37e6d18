"""The rows of NumPy's further routines."""

import numpy as np
from opinfo import BITS, Call, OpInfo, RandomInput, binary, cast, unary
from support import COMPLEXES, FLOATS, INTEGERS, NUMBERS, REALS

import nd4py as nd

CUBE, LINE = RandomInput(3, 4, 5), RandomInput(6)
DOUBLES = {"only": (nd.float64, nd.complex128)}
WIDE = {"only": (nd.int64, nd.float32, nd.float64, nd.complex128)}
REAL = {"only": (nd.int64, nd.float32, nd.float64)}
DISCRETE = {"smooth": False}
SIZED = {"needs_sizes": True}
# NumPy computes 16-bit floats where the oracle's float32 has other neighbours or types.
PLAIN = (*INTEGERS, nd.float32, nd.float64)
POINTS = (0.0, 1.0, 1.5, 3.5, 4.0, 6.0)
SOME, OTHERS = cast((3, 1, 3, 0, 7)), cast(((7, 2), (3, 2)))


def row(oracle, *calls, through=None, **settings):
    if through is None:
        return OpInfo(oracle, *calls, **settings)
    return OpInfo(lambda *a, **k: through(oracle, *a, **k), *calls, through=through, **settings)


def limit(info, only, smooth=True):
    for call in info.calls:
        call.only, call.smooth = only, smooth
    return info


def flatten_results(function, *arrays, **settings):
    counts, edges = function(*arrays, **settings)
    return counts, *edges


OPS = {
    "nd4py.unfold": OpInfo(
        lambda x, width: np.lib.stride_tricks.sliding_window_view(x, width, -1),
        Call(CUBE, width=3),
        Call(LINE, width=6),
    )
}
FUNCTIONS = {
    "gradient": row(
        np.gradient,
        Call(CUBE, **WIDE),
        Call(CUBE, axis=-1, edge_order=2, **WIDE),
        *(Call(RandomInput(2, 6), POINTS, axis=1, edge_order=order, **DOUBLES) for order in (1, 2)),
        Call(RandomInput(3, 4), 0.5, 2.0, **DOUBLES),
    ),
    "trapezoid": row(
        np.trapezoid,
        Call(CUBE, dx=0.5, axis=0, **WIDE),
        Call(RandomInput(6, 2), LINE, axis=0, **DOUBLES),
        Call(RandomInput(2, 6), RandomInput(2, 6), **DOUBLES),
    ),
    "ediff1d": row(
        np.ediff1d,
        Call(RandomInput(2, 3), only=NUMBERS),
        Call(LINE, RandomInput(2), RandomInput(), only=NUMBERS),
    ),
    "unwrap": row(
        np.unwrap,
        Call(RandomInput(4, 9, low=-9, high=9), **REAL),
        Call(RandomInput(9, 2, low=-9, high=9), axis=0, period=4, **REAL),
    ),
    "sinc": row(np.sinc, Call(RandomInput(3, 9), **WIDE), Call(cast((0, 1e-3, -3e-3)), **DOUBLES)),
    "i0": row(np.i0, Call(RandomInput(9, low=-8, high=8), **REAL), roundings=16),
    "kaiser": row(
        np.kaiser,
        Call(RandomInput(), only=(nd.float64,), **DISCRETE),
        through=lambda f, beta: f(7, beta),
        roundings=16,
    ),
    "fabs": unary(np.fabs, REALS),
    "float_power": limit(binary(np.float_power, low=1), (nd.int8, nd.float64, nd.complex128)),
    "heaviside": row(
        np.heaviside,
        Call(RandomInput(3, 9), RandomInput(9), only=PLAIN),
        Call((0.0, np.nan, -0.0), 0.5, only=FLOATS[-1:], **DISCRETE),
    ),
    "logaddexp2": limit(binary(np.logaddexp2), PLAIN),
    "ldexp": row(np.ldexp, Call(RandomInput(2, 3), (3, -2, 0), only=PLAIN)),
    "frexp": limit(unary(np.frexp), PLAIN),
    "modf": limit(unary(np.modf), PLAIN),
    "divmod": limit(binary(np.divmod, low=1, high=9), PLAIN),
    "spacing": limit(unary(np.spacing), (nd.int32, nd.float32, nd.float64), smooth=False),
    "gcd": row(
        np.gcd,
        Call(RandomInput(3, 9, low=-99, high=99), RandomInput(9, low=-99, high=99), **DISCRETE),
        takes=INTEGERS,
    ),
    "lcm": row(
        np.lcm,
        Call(RandomInput(3, 9, low=-9, high=9), RandomInput(9, low=-9, high=9), **DISCRETE),
        takes=INTEGERS,
    ),
    "matvec": row(
        lambda a, x: (a @ x[..., None])[..., 0],
        Call(RandomInput(2, 3, 4), RandomInput(5, 1, 4), **WIDE),
    ),
    "vecmat": row(
        lambda x, a: (x.conj()[..., None, :] @ a)[..., 0, :],
        Call(RandomInput(5, 1, 3), RandomInput(2, 3, 4), **WIDE),
    ),
    "select": row(
        np.select,
        Call(RandomInput(2, 3), RandomInput(3), RandomInput(), only=PLAIN),
        through=lambda f, a, b, c: f([a > 1, b < 0], [a, b], c),
    ),
    "piecewise": row(
        np.piecewise,
        Call(RandomInput(3, 4), **REAL),
        through=lambda f, x: f(x, [x < -1, x > 1], [lambda y: y * y, 7, lambda y: -y]),
    ),
    "choose": row(
        np.choose,
        Call((1, 0, 1), RandomInput(2, 3), RandomInput()),
        *(Call((-3, 0, 4), RandomInput(3), RandomInput(3), mode=mode) for mode in ("wrap", "clip")),
        through=lambda f, a, *choices, **settings: f(a, choices, **settings),
    ),
    "compress": row(np.compress, Call((0, 1, 1), CUBE, axis=1), Call((True, False, True), CUBE)),
    "extract": row(np.extract, Call(((0, 1), (1, 1)), RandomInput(2, 2))),
    "sort_complex": row(
        np.sort_complex, Call(RandomInput(2, 5), only=(nd.int8, nd.float64, *COMPLEXES))
    ),
    "union1d": row(np.union1d, Call(SOME, OTHERS, **DISCRETE)),
    "intersect1d": row(
        np.intersect1d,
        *(Call(SOME, OTHERS, return_indices=flag, **DISCRETE) for flag in (False, True)),
    ),
    "setdiff1d": row(np.setdiff1d, Call(SOME, OTHERS, **DISCRETE)),
    "setxor1d": row(np.setxor1d, Call(SOME, OTHERS, **DISCRETE)),
    "block": row(
        np.block,
        Call(RandomInput(2, 2), RandomInput(2, 1), RandomInput(2), RandomInput()),
        through=lambda f, a, b, c, d: f([[a, b], [c, d]]),
    ),
    "dsplit": row(
        lambda x, **settings: tuple(np.dsplit(x, **settings)),
        Call(CUBE, indices_or_sections=[1, 3]),
    ),
    "rollaxis": row(
        np.rollaxis, *(Call(CUBE, axis=a, start=s) for a, s in ((2, 0), (0, 3), (1, -1)))
    ),
    "resize": row(
        np.resize,
        Call(RandomInput(2, 2), new_shape=(3, 3), **SIZED),
        Call(RandomInput(0), new_shape=2, **SIZED, **DISCRETE),
    ),
    "diagflat": row(np.diagflat, Call(RandomInput(2, 2), k=-1)),
    "vander": row(
        np.vander,
        Call(RandomInput(4), **DOUBLES, **SIZED),
        Call(RandomInput(4), N=3, increasing=True, **DOUBLES),
        Call(RandomInput(2), N=0, **DOUBLES),
    ),
    "geomspace": row(
        np.geomspace,
        Call(RandomInput(2, low=1), RandomInput(low=4, high=9), num=4, axis=1, **DOUBLES),
        Call(
            RandomInput(low=-3, high=-1),
            RandomInput(low=-9, high=-4),
            num=3,
            endpoint=False,
            only=(nd.float64,),
        ),
        roundings=16,
    ),
    "packbits": row(
        np.packbits,
        Call(RandomInput(3, 11), axis=1, **SIZED, **DISCRETE),
        Call(RandomInput(3, 11), bitorder="little", **SIZED, **DISCRETE),
        takes=BITS,
    ),
    "unpackbits": row(
        np.unpackbits,
        Call(RandomInput(2, 3, high=255), axis=0, **DISCRETE),
        *(
            Call(RandomInput(2, high=255), count=n, bitorder="little", **SIZED, **DISCRETE)
            for n in (-3, 20)
        ),
        takes=(nd.uint8,),
    ),
    "apply_along_axis": row(
        np.apply_along_axis,
        Call(RandomInput(2, 3), **WIDE, **SIZED),
        through=lambda f, x: f(lambda v: v[:, None] * v, 0, x),
    ),
    "apply_over_axes": row(
        np.apply_over_axes,
        Call(CUBE, **WIDE),
        through=lambda f, x: f(lambda y, axis: y.sum(axis), x, [0, -1]),
    ),
    "polyval": row(np.polyval, Call(RandomInput(4), RandomInput(2, 3), **WIDE, **SIZED)),
    "polyadd": row(np.polyadd, Call(RandomInput(2), RandomInput(4), **WIDE, **SIZED)),
    "polysub": row(np.polysub, Call(RandomInput(4), RandomInput(2), **WIDE, **SIZED)),
    "polymul": row(np.polymul, Call(RandomInput(2, low=1), RandomInput(4, low=1), **WIDE, **SIZED)),
    "polydiv": row(
        np.polydiv, Call(RandomInput(5), RandomInput(3, low=1), **DOUBLES, **SIZED), roundings=64
    ),
    "polyder": row(np.polyder, Call(RandomInput(5), m=2, **WIDE, **SIZED)),
    "polyint": row(np.polyint, Call(RandomInput(3), m=2, k=[1, 2], **WIDE, **SIZED)),
    "poly": row(
        np.poly,
        Call(RandomInput(4), **WIDE, **SIZED),
        Call(RandomInput(3, 3), only=(nd.float64,), **SIZED),
        roundings=64,
    ),
    "polyfit": row(
        np.polyfit,
        Call(LINE, RandomInput(6, 2), deg=2, only=(nd.float64,), **SIZED),
        Call(LINE, POINTS, deg=1, w=[1, 2, 1, 2, 1, 2], cov=True, only=(nd.float64,), **SIZED),
        roundings=256,
    ),
    "histogram_bin_edges": row(np.histogram_bin_edges, Call(RandomInput(9), bins=3, **REAL)),
    "histogram2d": row(
        np.histogram2d,
        Call(RandomInput(40), RandomInput(40), bins=(3, 2), only=(nd.float64,), **DISCRETE),
        Call(
            RandomInput(40),
            RandomInput(40),
            bins=[-2.0, 0, 0.5, 2],
            density=True,
            only=(nd.float64,),
            **DISCRETE,
        ),
    ),
    "histogramdd": row(
        np.histogramdd,
        Call(
            RandomInput(40, 3),
            bins=2,
            range=[(-2, 2), None, (0, 1)],
            only=(nd.float64,),
            **SIZED,
            **DISCRETE,
        ),
        through=flatten_results,
    ),
    "iscomplex": row(np.iscomplex, Call(RandomInput(2, 3), **DISCRETE)),
    "isreal": row(np.isreal, Call(RandomInput(2, 3), **DISCRETE)),
    "array_equiv": row(np.array_equiv, Call(cast((1, 0)), cast(((1, 0), (1, 0))), **DISCRETE)),
    "linalg.multi_dot": row(
        np.linalg.multi_dot,
        Call([RandomInput(2, 3), RandomInput(3, 5), RandomInput(5, 2), RandomInput(2, 4)], **WIDE),
        Call([RandomInput(3), RandomInput(3, 5), RandomInput(5)], **WIDE),
    ),
    "linalg.tensorinv": row(
        np.linalg.tensorinv, Call(RandomInput(2, 2, 4), **DOUBLES, **SIZED), roundings=256
    ),
    "linalg.tensorsolve": row(
        np.linalg.tensorsolve,
        Call(RandomInput(2, 4, 2), RandomInput(4), axes=(0,), **DOUBLES, **SIZED),
        roundings=256,
    ),
    "lib.stride_tricks.sliding_window_view": row(
        np.lib.stride_tricks.sliding_window_view,
        Call(RandomInput(3, 4), window_shape=(2, 3)),
        Call(RandomInput(2, 6), window_shape=(2, 3), axis=(1, 1)),
    ),
}
CANCELS = "gradient trapezoid unwrap sinc logaddexp2 matvec vecmat apply_over_axes poly* linalg.*"
