"""The rows of running totals, statistics and binning."""

import numpy as np
import scipy.special
from opinfo import NOTHING, TWO_AXES, Call, OpInfo, RandomInput, cast, reduction
from oracles import in_double
from support import FLOATS, NUMBERS, REALS

from nd4py._capi import nd
from nd4py._ops.statistics.quantiles import _PLACES

WEIGHTS = {"low": 1, "high": 3}
RUNNING = (
    Call(RandomInput(3, 5), axis=0),
    Call(RandomInput(2, 6), axis=-1),
    Call(RandomInput(0, 2), axis=0),
)
ZEROS = cast([[2, 0, 3, 1], [0, 2, 0, 3]])
HOLES = cast([[1, np.nan, 3.5, 2], [np.nan, -1, np.nan, 4]])


def recur(x, factors, axis):
    y = x.copy()
    for i in range(1, len(y)):
        y[i] += factors[i] * y[i - 1]
    return y


def variance(x, axis, dtype, correction, keepdims, root):
    return (np.std if root else np.var)(x.astype(dtype), axis, ddof=correction, keepdims=keepdims)


def without_nans(oracle, *more, takes=None):
    calls = (
        Call(RandomInput(3, 4)),
        Call(RandomInput(3, 4), axis=0),
        Call(HOLES, axis=1, only=FLOATS),
        *more,
    )
    return OpInfo(oracle, *calls, **({"takes": takes} if takes else {}))


def numbers(function):
    """NumPy's quantiles refuse bools, and subtract in float32 even for a float64 result."""

    def oracle(x, **settings):
        dtype = function(x * 1, **settings).dtype
        return function(x.astype(dtype), **settings)

    return oracle


def quantiles(function, whole, *more):
    calls = (
        Call(RandomInput(3, 8), q=0.3 * whole),
        Call(
            RandomInput(3, 4, 2),
            q=np.array([[0, 0.6], [0.25, 1]]) * whole,
            axis=(0, 2),
            keepdims=True,
        ),
    )
    return OpInfo(numbers(function), *calls, *more, takes=REALS)


def histogram(x, *edges, **settings):
    return np.histogram(x * 1, *edges, **settings)


NUMERIC = REALS[1:]
PLACES = np.array([0, 0.125, 0.25, 0.4, 0.5, 0.75, 1])

OPS = {
    "prod": reduction(np.prod, TWO_AXES, NOTHING, Call(ZEROS, axis=1)),
    "cumulative_sum": OpInfo(
        np.cumsum, *RUNNING, Call(RandomInput(600), axis=0, dtype="float64", only=REALS)
    ),
    "cumulative_prod": OpInfo(np.cumprod, *RUNNING, Call(ZEROS, axis=1)),
    "recur": OpInfo(
        recur,
        Call(RandomInput(4, 3), RandomInput(4, 3), axis=0),
        Call(RandomInput(5), RandomInput(5), axis=0),
    ),
    "variance": OpInfo(
        variance,
        Call(RandomInput(3, 9), axis=1, dtype="complex128", correction=1, keepdims=True, root=True),
    ),
    "logsumexp": OpInfo(
        in_double(scipy.special.logsumexp, float),
        Call(RandomInput(3, 4)),
        TWO_AXES,
        Call(RandomInput()),
        Call(RandomInput(3, 4), axis=-1, keepdims=True),
        takes=REALS,
    ),
}

FUNCTIONS = {
    "cumulative_sum": OpInfo(
        np.cumulative_sum, Call(RandomInput(4), include_initial=True), *RUNNING
    ),
    "cumulative_prod": OpInfo(
        np.cumulative_prod, Call(RandomInput(2, 3), axis=1, include_initial=True)
    ),
    "cumsum": OpInfo(np.cumsum, Call(RandomInput(2, 3)), *RUNNING),
    "cumprod": OpInfo(np.cumprod, Call(RandomInput(2, 3)), *RUNNING),
    "diff": OpInfo(
        np.diff,
        Call(RandomInput(3, 5)),
        Call(RandomInput(4, 2), n=2, axis=0),
        Call(RandomInput(3), n=0),
        Call(RandomInput(2), n=3),
    ),
    "var": reduction(
        np.var, TWO_AXES, Call(RandomInput(9), ddof=1), Call(RandomInput(9), correction=0.5)
    ),
    "std": OpInfo(
        np.std,
        Call(RandomInput(3, 4)),
        TWO_AXES,
        Call(RandomInput(3, 9), axis=1, ddof=1, keepdims=True),
        Call(RandomInput(2, 4), axis=1, where=[True, False, True, True], only=(nd.float64,)),
    ),
    "ptp": OpInfo(np.ptp, Call(RandomInput(3, 4), axis=0), takes=NUMBERS),
    "average": OpInfo(
        lambda x, weights=None, **rest: np.average(x, weights=weights, **rest),
        Call(RandomInput(3, 4), returned=True),
        Call(RandomInput(3, 4), RandomInput(3, 4, **WEIGHTS), axis=1, returned=True, only=NUMERIC),
        Call(
            RandomInput(2, 3, 4),
            RandomInput(4, 2, **WEIGHTS),
            axis=(2, 0),
            keepdims=True,
            only=NUMERIC,
        ),
        through=lambda average, x, weights=None, **rest: average(x, weights=weights, **rest),
    ),
    "cov": OpInfo(
        np.cov,
        Call(RandomInput(3, 9)),
        Call(RandomInput(9), RandomInput(9), bias=True),
        Call(RandomInput(6, 2), rowvar=False, ddof=2),
        Call(RandomInput(2, 4), fweights=[1, 2, 0, 3], aweights=[0.5, 1, 2, 1]),
        Call(RandomInput(5), needs_sizes=True),
    ),
    "corrcoef": OpInfo(
        np.corrcoef, Call(RandomInput(3, 19)), Call(RandomInput(19), RandomInput(2, 19))
    ),
    "median": reduction(
        np.median, TWO_AXES, Call(RandomInput(0, 2), axis=0, smooth=False), takes=REALS
    ),
    "quantile": quantiles(
        np.quantile,
        1,
        *(
            Call(RandomInput(n), q=PLACES, method=method, only=NUMERIC)
            for method in _PLACES
            for n in (4, 5)
        ),
    ),
    "percentile": quantiles(np.percentile, 100),
    "nanmedian": without_nans(np.nanmedian, takes=REALS),
    "nanquantile": OpInfo(
        numbers(np.nanquantile),
        Call(RandomInput(9), q=0.3),
        Call(HOLES, q=0.3, axis=1, only=FLOATS),
        takes=REALS,
    ),
    "nanpercentile": OpInfo(
        numbers(np.nanpercentile),
        Call(RandomInput(9), q=30),
        Call(HOLES, q=30, only=FLOATS),
        takes=REALS,
    ),
    **{
        name: without_nans(getattr(np, name))
        for name in ("nansum", "nanprod", "nancumsum", "nancumprod", "nanmean", "nanvar", "nanstd")
    },
    **{
        name: without_nans(getattr(np, name))
        for name in ("nanmax", "nanmin", "nanargmax", "nanargmin")
    },
    "digitize": OpInfo(
        np.digitize,
        Call(RandomInput(3, 4), np.array([-1, 0, 2])),
        Call(RandomInput(9), np.array([2, 1, 1]), right=True),
        takes=REALS,
    ),
    "histogram": OpInfo(
        histogram,
        Call(RandomInput(4, 9), bins=3),
        Call(RandomInput(30), np.array([-1, 0, 2])),
        Call(RandomInput(0), bins=2),
        Call(RandomInput(30), bins=4, range=(-2, 2), density=True),
        takes=REALS,
    ),
    "interp": OpInfo(
        np.interp,
        Call(RandomInput(2, 9), np.array([-2, -0.5, 0.25, 2]), RandomInput(4)),
        Call(RandomInput(9), np.array([-1.0, 1.0]), RandomInput(2), left=7, right=8),
        Call(RandomInput(9), np.array([1.5, 0.25, 3.0]), RandomInput(3), period=2),
        takes=REALS,
    ),
}

# Sums of signed values.
CANCELS = "cumulative_sum *cumsum nansum nanmean average cov corrcoef"
