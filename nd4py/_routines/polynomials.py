"""Polynomials as vectors of coefficients, with the highest power first."""

from __future__ import annotations

import warnings
from typing import Any, Literal

from nd4py._core.arrays.lib import NDArray, as_operand, asarray
from nd4py._core.dtypes import DataType
from nd4py._core.errors import ShapeError
from nd4py._core.lazy_imports import import_lock
from nd4py._ops.creation import eye
from nd4py._ops.manipulation import atleast_1d
from nd4py._ops.padding import pad
from nd4py._ops.products import convolve, outer
from nd4py._ops.sorting import sort
from nd4py._ops.statistics.moments import square_magnitude
from nd4py._prims.arithmetic import sqrt
from nd4py._prims.complex import conj
from nd4py._prims.creation import arange, zeros, zeros_like
from nd4py._prims.dtypes import finfo, get_inexact_dtype, promote_operands, result_type
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array, ArrayLike
from nd4py._prims.shape import cast, concat
from nd4py._prims.symbolic_shapes import copy_array
from nd4py._prims.validation import check_integer, check_operand, get_known_size
from nd4py._routines.arrangement import vander
from nd4py._routines.selection import trim_zeros


def _import_linalg() -> Any:
    with import_lock:
        from nd4py import linalg  # it loads NumPy, which most programs need not wait for
    return linalg


def _read_coefficients(name: str, p: Any) -> Any:
    vector = check_operand(name, "the coefficients", atleast_1d(getattr(p, "coeffs", p)), 1, 1)
    get_known_size(name, vector, 0)
    return vector


def _wrap_like(result: Any, *given: Any) -> Any:
    return poly1d(result) if any(isinstance(p, poly1d) for p in given) else result


def polyval(p: ArrayLike, x: ArrayLike) -> Any:
    """Return the polynomial's value at each `x`, by Horner's rule.

    >>> nd.polyval([3, 0, 1], [0, 2]).tolist()
    [1, 13]
    """
    coefficients = check_operand("polyval", "p", getattr(p, "coeffs", p), 1)
    x = x if isinstance(x, poly1d) else as_operand(x, "polyval")
    result = 0 if isinstance(x, poly1d) else zeros_like(x)
    for coefficient in coefficients:
        result = x * result + coefficient
    return result


def _align(name: str, a1: Any, a2: Any) -> list[Any]:
    pair = [_read_coefficients(name, p) for p in (a1, a2)]
    return [pad(p, (max(map(len, pair)) - len(p), 0)) for p in pair]


def polyadd(a1: ArrayLike, a2: ArrayLike) -> Any:
    """Return the sum of two polynomials.

    >>> nd.polyadd([1, 2], [9, 5, 4]).tolist()
    [9, 6, 6]
    """
    a, b = _align("polyadd", a1, a2)
    return _wrap_like(a + b, a1, a2)


def polysub(a1: ArrayLike, a2: ArrayLike) -> Any:
    """Return the first polynomial less the second.

    >>> nd.polysub([1, 2], [9, 5, 4]).tolist()
    [-9, -4, -2]
    """
    a, b = _align("polysub", a1, a2)
    return _wrap_like(a - b, a1, a2)


def _drop_leading_zeros(p: Any) -> Any:
    """Return at least one coefficient. Traced ones all stay, since a trace cannot change their number."""
    if not len(p):
        return zeros(1, p.dtype)
    return concat([trim_zeros(p[:-1], "f"), p[-1:]]) if isinstance(p, NDArray) else p


def polymul(a1: ArrayLike, a2: ArrayLike) -> Any:
    """Return the product of two polynomials.

    >>> nd.polymul([1, 1], [1, -1]).tolist()
    [1, 0, -1]
    """
    a, b = (_drop_leading_zeros(_read_coefficients("polymul", p)) for p in (a1, a2))
    return _wrap_like(convolve(a, b), a1, a2)


def polydiv(u: ArrayLike, v: ArrayLike) -> tuple[Any, Any]:
    """Return the quotient and the remainder of two polynomials.

    The remainder loses its leading coefficients that are at most 1e-8, unless it is traced.

    >>> [part.tolist() for part in nd.polydiv([1, 0, 1], [1, 1])]
    [[1.0, -1.0], [2.0]]
    """
    pair = promote_operands("polydiv", *(_read_coefficients("polydiv", p) for p in (u, v)))
    rest: Any
    rest, divisor = (p.astype(get_inexact_dtype(p.dtype)) for p in pair)
    if not len(divisor):
        raise ShapeError("polydiv: v must have at least one coefficient, got 0")
    terms = []
    while len(rest) >= len(divisor):
        terms.append(rest[:1] / divisor[0])
        rest = concat([rest[1 : len(divisor)] - terms[-1] * divisor[1:], rest[len(divisor) :]])
    while isinstance(rest, NDArray) and len(rest) > 1 and abs(rest[0]) <= 1e-8:
        rest = rest[1:]
    zero = zeros(1, divisor.dtype)
    return _wrap_like(concat(terms or [zero]), u, v), _wrap_like(rest if len(rest) else zero, u, v)


def polyder(p: ArrayLike, m: int = 1) -> Any:
    """Return the polynomial's derivative of order `m`.

    >>> nd.polyder([1, 1, 1, 1]).tolist()
    [3, 2, 1]
    """
    result = _read_coefficients("polyder", p)
    for _ in range(min(check_integer("polyder", "m", m, 0), len(result))):
        result = result[:-1] * arange(len(result) - 1, 0, -1)
    return _wrap_like(result, p)


def polyint(p: ArrayLike, m: int = 1, k: ArrayLike | None = None) -> Any:
    """Return the polynomial's integral of order `m`, with the constants `k` in turn, or with zeros.

    >>> nd.polyint([3, 2], k=5).tolist()
    [1.5, 2.0, 5.0]
    """
    result, m = _read_coefficients("polyint", p), check_integer("polyint", "m", m, 0)
    constants = _read_coefficients("polyint", 0.0 if k is None else k)
    if len(constants) != 1 and len(constants) < m:
        raise ShapeError(f"polyint: k must have 1 or {m} constants, got {len(constants)}")
    for turn in range(m):
        result = concat(
            [result / arange(len(result), 0, -1), constants[turn % len(constants), None]]
        )
    return _wrap_like(result, p)


def poly(seq_of_zeros: ArrayLike) -> Any:
    """Return the polynomial that has these roots, or a square matrix's characteristic polynomial.

    Complex roots in conjugate pairs give real coefficients, unless they are traced.

    >>> nd.poly([1, 2]).tolist()
    [1.0, -3.0, 2.0]
    """
    given = check_operand("poly", "seq_of_zeros", atleast_1d(seq_of_zeros), 1, 2)
    found = _import_linalg().eigvals(given) if given.ndim == 2 else given
    result: Any = asarray([1], get_inexact_dtype(found.dtype))
    for root in cast(found, result.dtype):
        result = pad(result, (0, 1)) - pad(root * result, (1, 0))
    is_real = not given.dtype.is_complex or (
        isinstance(found, NDArray) and (sort(found) == sort(conj(found))).all()
    )
    return copy_array(result.real) if is_real else result


def roots(p: ArrayLike) -> Array:
    """Return a polynomial's roots: the eigenvalues of its companion matrix.

    Unless the coefficients are traced, leading zeros are dropped, and real roots have a real type.

    >>> nd.sort(nd.roots([1, -3, 2])).round(9).tolist()
    [1.0, 2.0]
    """
    given = _drop_leading_zeros(_read_coefficients("roots", p))
    given = cast(given, get_inexact_dtype(given.dtype))
    kept = concat([given[:1], trim_zeros(given[1:], "b")]) if isinstance(given, NDArray) else given
    found = zeros(0, given.dtype)
    if (degree := len(kept) - 1) > 0:
        companion = concat([-kept[None, 1:] / kept[0], eye(degree - 1, degree, dtype=kept.dtype)])
        found = _import_linalg().eigvals(companion)
    if isinstance(found, NDArray) and not (given.dtype.is_complex or found.imag.any()):
        found = found.real
    return pad(found, (0, len(given) - len(kept)))


def polyfit(
    x: ArrayLike,
    y: ArrayLike,
    deg: int,
    rcond: float | None = None,
    full: bool = False,
    w: ArrayLike | None = None,
    cov: bool | Literal["unscaled"] = False,
) -> Any:
    """Return the polynomial of degree `deg` that fits `y`, or each of its columns, in least squares.

    `w` multiplies each residual. `full` adds the residuals, the rank, the singular values and `rcond`.
    `cov` adds the coefficients' covariance, which is scaled by the residuals unless it is "unscaled".

    >>> nd.polyfit([0, 1, 2], [1, 3, 5], 1).round(9).tolist()
    [2.0, 1.0]
    """
    name, linalg = "polyfit", _import_linalg()
    order = check_integer(name, "deg", int(deg) if isinstance(deg, float) else deg, 0) + 1
    x, y = check_operand(name, "x", x, 1, 1), check_operand(name, "y", y, 1, 2)
    weights = None if w is None else check_operand(name, "w", w, 1, 1)
    count = get_known_size(name, x, 0)
    if not count or any(len(other) != count for other in (y, weights) if other is not None):
        lengths = [len(given) for given in (x, y, weights) if given is not None]
        raise ShapeError(f"{name}: x, y and w must have one length above 0, got {lengths}")
    if rcond is None:
        rcond = count * finfo(get_inexact_dtype(x.dtype)).eps
    left, right = vander(cast(x, result_type(x, DataType.DOUBLE)), order), y
    if weights is not None:
        weights = cast(weights, get_inexact_dtype(weights.dtype))  # products of integers could wrap
        left, right = left * weights[:, None], (right.T * weights).T
    scale = sqrt(square_magnitude(left).sum(0))  # equal columns improve the condition
    scale = where(scale == 0, 1, scale)
    left = left / scale
    solution, residuals, rank, singular = linalg.lstsq(left, right, rcond)
    coefficients = (solution.T / scale).T
    if full:
        return coefficients, residuals, rank, singular, rcond
    if isinstance(rank, NDArray | int) and rank != order:
        message = f"{name}: the fit needs rank {order}, got {rank}; lower deg, or centre x"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    if not cov:
        return coefficients
    covariance = linalg.inv(left.T @ left) / outer(scale, scale)
    covariance = covariance if y.ndim == 1 else covariance[:, :, None]
    if cov == "unscaled":
        return coefficients, covariance
    if count <= order:
        raise ValueError(f"{name}: cov needs more than {order} points, got {count}")
    return coefficients, covariance * residuals / (count - order)


def _is_number(x: Any) -> bool:
    return not (isinstance(x, poly1d) or as_operand(x, "poly1d").ndim)


class poly1d:
    """A polynomial that can be called and computed with, from its coefficients or, with `r`, its roots.

    `p[k]` is the coefficient of power `k`.

    >>> p = nd.poly1d([1, 2])
    >>> (p * p)(1), p.deriv()
    (NDArray(9), poly1d([1]))
    """

    __module__ = "nd4py"
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, c_or_r: Any, r: bool = False, variable: str | None = None) -> None:
        given = poly(c_or_r) if r else c_or_r
        self.coeffs = _drop_leading_zeros(_read_coefficients("poly1d", given))
        self.variable = variable or getattr(c_or_r, "variable", "x")

    c = coef = coefficients = property(lambda self: self.coeffs, doc="The coefficients.")
    order = o = property(len, doc="The degree.")
    roots = r = property(lambda self: roots(self.coeffs), doc="The roots.")

    def deriv(self, m: int = 1) -> poly1d:
        """Return the derivative of order `m`."""
        return poly1d(polyder(self.coeffs, m))

    def integ(self, m: int = 1, k: Any = 0) -> poly1d:
        """Return the integral of order `m`, with the constants `k`."""
        return poly1d(polyint(self.coeffs, m, k))

    def __call__(self, val: Any) -> Any:
        return polyval(self.coeffs, val)

    def __len__(self) -> int:
        return len(self.coeffs) - 1

    def __iter__(self) -> Any:
        return iter(self.coeffs)

    def __getitem__(self, power: int) -> Any:
        return self.coeffs[-1 - power] if 0 <= power <= len(self) else self.coeffs.dtype(0)

    def __setitem__(self, power: int, value: Any) -> None:
        power = check_integer("poly1d", "the power", power, 0)
        self.coeffs = pad(self.coeffs, (max(power - len(self), 0), 0))
        self.coeffs[-1 - power] = value

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return self.coeffs.__array__(dtype, copy=copy)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, poly1d) and self.coeffs.tolist() == other.coeffs.tolist()

    def __pos__(self) -> poly1d:
        return self

    def __neg__(self) -> poly1d:
        return poly1d(-self.coeffs)

    def __add__(self, other: Any) -> Any:
        return polyadd(self, other)

    def __sub__(self, other: Any) -> Any:
        return polysub(self, other)

    def __rsub__(self, other: Any) -> Any:
        return polysub(other, self)

    def __mul__(self, other: Any) -> Any:
        return poly1d(self.coeffs * other) if _is_number(other) else polymul(self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: Any) -> Any:
        return poly1d(self.coeffs / other) if _is_number(other) else polydiv(self, other)

    def __rtruediv__(self, other: Any) -> Any:
        return poly1d(other / self.coeffs) if _is_number(other) else polydiv(other, self)

    def __pow__(self, power: int) -> Any:
        result = poly1d([1])
        for _ in range(check_integer("poly1d", "the power", power, 0)):
            result = result * self
        return result

    def __repr__(self) -> str:
        return f"poly1d({repr(self.coeffs).partition('(')[2]}"

    def __str__(self) -> str:
        with import_lock:
            import numpy
        return str(numpy.poly1d(self.coeffs.tolist(), variable=self.variable))
