"""The square root of a covariance matrix, which turns independent normal numbers into correlated ones."""

from __future__ import annotations

import numbers
import warnings

from nd4py._core.dtypes import DataType
from nd4py._ir.trace_stack import find_user_frame
from nd4py._prims.arithmetic import maximum, sqrt
from nd4py._prims.dtypes import finfo
from nd4py._prims.logic import isfinite, where
from nd4py._prims.opdef import Array
from nd4py._prims.shape import cast
from nd4py.linalg._eigen import eigh
from nd4py.random._arguments import check_option, get_tolerance, require

_DOUBLE = DataType.DOUBLE


def _compose_root(w: Array, v: Array) -> Array:
    """Return the symmetric root, which LAPACK's choice of eigenvectors cannot change."""
    # A root would magnify the rounding of a zero.
    kept = w > 4 * len(w) * finfo(_DOUBLE).eps * abs(w[-1])
    root: Array = (v * sqrt(where(kept, w, 0))) @ v.T
    return root


def _compute_scaled_root(cov: Array, slack: float) -> Array | None:
    """Return the root by way of the correlations, or None if they are not valid.

    They keep a small variance from being lost in the rounding of a large one.
    """
    if (cov.diagonal() < 0).any():
        return None
    deviations = sqrt(cov.diagonal())
    scale = where(deviations > 0, deviations, 1)
    correlations = cov / scale / scale[:, None]
    if not (abs(correlations - correlations.T) <= slack).all():
        return None
    w, v = eigh(correlations)
    return _compose_root(w, v) * deviations if w[0] >= -slack else None


def compute_covariance_root(name: str, cov: Array, check_valid: str, tol: float) -> Array:
    """Return `r` such that `r.T @ r` is `cov`, or else the covariance matrix that is nearest to it."""
    check_option(name, "check_valid", check_valid, "warn", "raise", "ignore")
    if not (isinstance(tol, numbers.Real) and tol >= 0):
        raise ValueError(f"{name}: tol must be a number that is not negative, got {tol!r}")
    slack, cov = max(get_tolerance(cov), 1e-8), cast(cov, _DOUBLE)
    require(name, "cov must be finite", cov, isfinite(cov))
    if (root := _compute_scaled_root(cov, slack)) is not None:
        return root
    w, v = eigh(cov / 2 + cov.T / 2)
    asymmetry = abs(cov - cov.T).max()
    if check_valid != "ignore" and maximum(asymmetry, -w[0]) > tol * abs(cov).max():
        message = (
            f"{name}: cov must be symmetric and positive semidefinite, got one that differs from its "
            f"transpose by {asymmetry.item():g} and has a least eigenvalue of {w[0].item():g}"
        )
        if check_valid == "raise":
            raise ValueError(message)
        frame = find_user_frame()
        warnings.warn_explicit(message, RuntimeWarning, frame.f_code.co_filename, frame.f_lineno)
    return _compose_root(w, v)
