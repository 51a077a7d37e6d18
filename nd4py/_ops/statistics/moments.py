"""Spread, weighted means and covariance."""

from __future__ import annotations

from typing import Any

from nd4py._core.arrays.lib import as_operand, asarray
from nd4py._core.dtypes import DataType, as_data_type
from nd4py._core.errors import DataTypeError, ShapeError
from nd4py._ir.variable import as_type
from nd4py._ops.composite import composite
from nd4py._ops.creation import diagonal
from nd4py._ops.decorators import method, takes_out
from nd4py._prims.arithmetic import maximum, minimum, sqrt, square
from nd4py._prims.asserts import assert_shape, assert_that
from nd4py._prims.complex import conjugate_if_complex, from_parts
from nd4py._prims.dtypes import get_inexact_dtype, get_real_dtype, result_type
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array, ArrayLike, DType, Ints, get_public_shape
from nd4py._prims.reductions import find_extreme, get_working_dtype
from nd4py._prims.shape import broadcast_like, cast, concat, expand_dims, size, squeeze, transpose
from nd4py._prims.symbolic_shapes import copy_array, expand_to_rank, get_sizes, make_shape
from nd4py._prims.validation import check_axes, check_mask, check_operand, check_real


def square_magnitude(x: Array) -> Array:
    """Return `abs(x) ** 2`, which is smooth at 0."""
    return square(x.real) + square(x.imag) if x.dtype.is_complex else square(x)


def get_moment_dtype(name: str, x: Array, dtype: DType | None) -> DataType:
    """Return the type that a mean or a variance of `x` is rounded to, complex if `x` is."""
    chosen = get_inexact_dtype(x.dtype) if dtype is None else as_data_type(dtype, f"{name}: dtype")
    if chosen.kind not in "fc":
        raise DataTypeError(f"{name}: dtype must be a float or complex type, got {chosen}")
    return result_type(chosen, 1j) if x.dtype.is_complex else chosen


def check_ddof(name: str, ddof: float, correction: float | None) -> float:
    """Return the one number that NumPy calls `ddof` and the standard `correction`."""
    if correction is not None and ddof:
        raise ValueError(f"{name}: takes ddof or correction, got both")
    return check_real(name, "ddof", ddof if correction is None else correction)


@composite(internal=True)
def _variance(
    x: ArrayLike, /, axis: Ints, dtype: DType, correction: float, keepdims: bool, root: bool
) -> Array:
    """Return the variance, or its root, from the distances to the mean."""
    x = cast(x, get_working_dtype(dtype))
    total = square_magnitude(x - x.mean(axis, keepdims=True)).sum(axis, keepdims=keepdims)
    freedom = size(x, axis, DataType.DOUBLE) - correction
    variance = total / cast(where(freedom > 0, freedom, float("nan")), total.dtype)
    return cast(sqrt(variance) if root else variance, get_real_dtype(dtype))


def compute_masked_mean(x: Array, mask: Array, axes: Ints) -> tuple[Array, Array]:
    """Return the mean of the floats at which `mask` is true, and their count. Both keep their axes."""
    count = cast(mask.sum(axes, keepdims=True), get_real_dtype(x.dtype))
    return where(mask, x, 0).sum(axes, keepdims=True) / count, count


def compute_masked_variance(
    name: str, x: Array, mask: Array, axes: Ints, lost: float, mean: Any = None
) -> Array:
    """As `compute_masked_mean`, for the variance: about `mean`, if it is given."""
    own, count = compute_masked_mean(x, mask, axes)
    centre = own if mean is None else as_type(name, mean, x.dtype)
    distances = where(mask, x - centre, 0)
    total = square_magnitude(distances).sum(axes, keepdims=True)
    return total / where(count > lost, count - lost, float("nan"))


def _compute_variance(
    name: str, x: Any, axis: Any, dtype: Any, lost: float, keepdims: bool, mask: Any, mean: Any
) -> Array:
    x = as_operand(x, name)
    axes = check_axes(name, axis, x.ndim)
    dtype = get_moment_dtype(name, x, dtype)
    if mask is True and mean is None:
        return _variance(x, axes, dtype, lost, keepdims, name == "std")
    x = cast(x, get_working_dtype(dtype))
    variance = compute_masked_variance(
        name, x, broadcast_like(check_mask(name, mask), x), axes, lost, mean
    )
    result = cast(sqrt(variance) if name == "std" else variance, get_real_dtype(dtype))
    return result if keepdims else squeeze(result, axes)


@method
@takes_out
def var(
    x: ArrayLike,
    /,
    axis: Ints | None = None,
    dtype: DType | None = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    correction: float | None = None,
    where: ArrayLike = True,
    mean: ArrayLike | None = None,
) -> Array:
    """Return the variance. It divides by the count less `ddof`, which the standard calls `correction`.

    If that leaves nothing, the result is NaN. Only the elements at which `where` is true count, and
    `mean` is their mean with its axes kept, if it is known.

    >>> nd.var([1, 3], ddof=1)
    NDArray(2.)
    """
    return _compute_variance(
        "var", x, axis, dtype, check_ddof("var", ddof, correction), keepdims, where, mean
    )


@method
@takes_out
def std(
    x: ArrayLike,
    /,
    axis: Ints | None = None,
    dtype: DType | None = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    correction: float | None = None,
    where: ArrayLike = True,
    mean: ArrayLike | None = None,
) -> Array:
    """Return the standard deviation: the root of `var`.

    >>> nd.std([1, 5])
    NDArray(2.)
    """
    return _compute_variance(
        "std", x, axis, dtype, check_ddof("std", ddof, correction), keepdims, where, mean
    )


@takes_out
def ptp(x: ArrayLike, /, axis: Ints | None = None, *, keepdims: bool = False) -> Array:
    """Return the greatest element less the least.

    >>> nd.ptp([4, 9, 2])
    NDArray(7)
    """
    x = as_operand(x, "ptp")
    return x.max(axis, keepdims=keepdims) - x.min(axis, keepdims=keepdims)  # type: ignore[no-any-return]


def broadcast_weights(name: str, x: Array, weights: Array, axis: Ints | None) -> Array:
    """Return weights in the shape of `x`, from that shape or from the shape of the given axes."""
    if weights._dims == x._dims:
        return weights
    axes = check_axes(name, axis, x.ndim)
    differ = any(0 <= a != b >= 0 for a, b in zip(weights._dims, x._dims, strict=False))
    if weights.ndim == x.ndim and not (differ and len(axes) == x.ndim):
        axes = tuple(range(x.ndim))
    need = "weights must have the shape of x, or of the given axes,"
    weights = assert_shape(weights, make_shape(get_sizes(x, axes)), name, need)
    weights = transpose(weights, sorted(range(len(axes)), key=axes.__getitem__))
    return broadcast_like(expand_dims(weights, [a for a in range(x.ndim) if a not in axes]), x)


def average(
    x: ArrayLike,
    /,
    axis: Ints | None = None,
    weights: ArrayLike | None = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Any:
    """Return the weighted mean, and with `returned` the sum of the weights too.

    `weights` has the shape of `x`, or of its axes `axis`. They must not add up to 0.

    >>> nd.average([1, 4], weights=[2, 1])
    NDArray(2.)
    """
    x = as_operand(x, "average")
    axes = check_axes("average", axis, x.ndim)
    if weights is None:
        mean = x.mean(axes, keepdims=keepdims)
        if not returned:
            return mean
        return mean, copy_array(broadcast_like(size(x, axes, mean.dtype), mean))
    weights = as_operand(weights, "average")
    dtype = result_type(get_inexact_dtype(x.dtype), weights.dtype)
    weights = broadcast_weights("average", x, cast(weights, get_working_dtype(dtype)), axis)
    total = weights.sum(axes, keepdims=keepdims)
    total = assert_that(total, total.all(), 0, "average", "weights must not add up to 0")
    mean = cast((x * weights).sum(axes, keepdims=keepdims) / total, dtype)
    return (mean, cast(total, dtype)) if returned else mean


def _make_observation_weights(what: str, weights: Any, rows: Array) -> Array:
    given = cast(as_operand(weights, "cov"), DataType.DOUBLE)
    line = make_shape(get_sizes(rows, [1]))
    given = assert_shape(given, line, "cov", f"{what} must have the shape")
    least = find_extreme(given, "min", 0)
    return assert_that(given, least >= 0, least, "cov", f"{what} must not be negative")


def _as_variables(name: str, m: Any, y: Any, rowvar: bool, dtype: DType | None) -> Array:
    """Return a row of observations for each variable."""
    given = [check_operand(name, "each operand", x, 0, 2) for x in (m, y) if x is not None]
    common = result_type(*given, DataType.DOUBLE)
    if dtype is not None:
        common = get_moment_dtype(name, given[0], dtype)
    rows = [cast(expand_to_rank(x, 2) if rowvar or x.ndim < 2 else x.T, common) for x in given]
    if 0 <= rows[0]._dims[1] != rows[-1]._dims[1] >= 0:
        raise ShapeError(
            f"{name}: both must have equally many observations, got shapes "
            f"{get_public_shape(given[0])} and {get_public_shape(given[1])}"
        )
    return concat(rows) if len(rows) > 1 else rows[0]


def _compute_covariance(
    rows: Array, ddof: float, fweights: Any = None, aweights: Any = None
) -> Array:
    count = size(rows, 1, DataType.DOUBLE)
    if fweights is None and aweights is None:
        centred = weighed = rows - rows.mean(1, keepdims=True)
        freedom = count - ddof
    else:
        frequencies, trust = (
            asarray(1.0) if w is None else _make_observation_weights(what, w, rows)
            for what, w in (("fweights", fweights), ("aweights", aweights))
        )
        weights = frequencies * trust
        centred = rows - average(rows, 1, cast(weights, rows.dtype), keepdims=True)
        weighed = centred * cast(weights, rows.dtype)
        freedom = weights.sum() - ddof * (weights * trust).sum() / weights.sum()
    divisor = cast(maximum(freedom, 0), get_real_dtype(rows.dtype))
    return centred @ conjugate_if_complex(weighed).T / divisor


def _squeeze_if_single(matrix: Array) -> Array:
    return squeeze(matrix) if matrix._dims == (1, 1) else matrix


def cov(
    m: ArrayLike,
    y: ArrayLike | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: float | None = None,
    fweights: ArrayLike | None = None,
    aweights: ArrayLike | None = None,
    *,
    dtype: DType | None = None,
) -> Array:
    """Return the covariances of the rows of `m` and `y`, or without `rowvar` of their columns.

    It divides by the count less `ddof`, which is 1, or 0 with `bias`. `fweights` count repeated
    observations, and `aweights` say how far each is trusted. The default type is float64.

    >>> nd.cov([[0, 1, 2], [2, 1, 0]]).tolist()
    [[1.0, -1.0], [-1.0, 1.0]]
    """
    rows = _as_variables("cov", m, y, rowvar, dtype)
    ddof = check_real("cov", "ddof", not bias if ddof is None else ddof)
    return _squeeze_if_single(_compute_covariance(rows, ddof, fweights, aweights))


def corrcoef(
    x: ArrayLike, y: ArrayLike | None = None, rowvar: bool = True, *, dtype: DType | None = None
) -> Array:
    """Return Pearson's correlations between the variables, given as for `cov`.

    >>> nd.corrcoef([0, 1, 2], [4, 2, 0]).tolist()
    [[1.0, -1.0], [-1.0, 1.0]]
    """
    matrix = _compute_covariance(_as_variables("corrcoef", x, y, rowvar, dtype), 1)
    deviations = sqrt(diagonal(matrix).real)
    matrix = matrix / expand_dims(deviations, 1) / deviations
    real, imaginary = (minimum(maximum(part, -1), 1) for part in (matrix.real, matrix.imag))
    return _squeeze_if_single(from_parts(real, imaginary) if matrix.dtype.is_complex else real)
