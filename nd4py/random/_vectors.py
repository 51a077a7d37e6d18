"""The samples whose elements depend on each other."""

from __future__ import annotations

from nd4py._core.arrays.lib import NDArray, new_filled
from nd4py._core.dtypes import DataType
from nd4py._core.errors import ShapeError
from nd4py._ops.joining import stack
from nd4py._ops.manipulation import broadcast_arrays
from nd4py._prims.arithmetic import minimum, sqrt
from nd4py._prims.dtypes import finfo
from nd4py._prims.exponentials import exp, log
from nd4py._prims.logic import isfinite, where
from nd4py._prims.opdef import Array, ArrayLike, DType, Ints
from nd4py._prims.reshape import broadcast_to
from nd4py._prims.shape import cast
from nd4py._prims.validation import check_operand
from nd4py.linalg._eigen import eigh
from nd4py.random import _samplers
from nd4py.random._arguments import (
    check_float_type,
    check_trials,
    constant,
    finish,
    get_tolerance,
    make_sample_shape,
    real,
    require,
    values,
)
from nd4py.random._stream import KeyStream

_DOUBLE = DataType.DOUBLE


def _split_subkeys(key: Array, count: int) -> Array:
    """Return a key for each step of a sample, which so takes only one from its generator."""
    return _samplers.random_bits(key, make_sample_shape("", (count, 4)))


def _shares(name: str, key: Array, alpha: Array, shape: tuple[int, ...]) -> Array:
    """Return gamma numbers over their sum along a last axis, which is added to `shape`.

    That of a small `alpha` underflows, so it is taken as `log(gamma(alpha + 1)) - exponential / alpha`.
    """
    alpha, like = cast(alpha, _DOUBLE), make_sample_shape(name, (*shape, alpha.shape[-1]))
    first, second = _split_subkeys(key, 2)
    unit = minimum(alpha.max(-1, keepdims=True), 1)  # keeps the greatest logarithm finite
    logs = unit * log(_samplers.random_gamma(first, like, alpha + 1, _DOUBLE))
    logs = logs - _samplers.random_exponential(second, like, _DOUBLE) * (unit / abs(alpha))
    weights = exp((logs - logs.max(-1, keepdims=True)) / unit)
    return weights / weights.sum(-1, keepdims=True)


def _compute_covariance_root(name: str, cov: Array) -> Array:
    """Return `r` with `r.T @ r == cov`, in a form that LAPACK's choice of eigenvectors cannot change."""
    slack, cov = max(get_tolerance(cov), 1e-8), cast(cov, _DOUBLE)
    require(name, "cov must be finite", cov, isfinite(cov))
    require(name, "cov must have no negative variance", cov.diagonal(), cov.diagonal() >= 0)
    # Correlations keep a small variance from being lost in the rounding of a large one.
    deviations = sqrt(cov.diagonal())
    scale = where(deviations > 0, deviations, 1)
    correlations = cov / scale / scale[:, None]
    require(name, "cov must be symmetric", cov, abs(correlations - correlations.T) <= slack)
    w, v = eigh(correlations)
    need = "cov must be positive semidefinite, so its correlations have no negative eigenvalue"
    require(name, need, w, w >= -slack)
    # A root would magnify the rounding of a zero.
    kept = w > 4 * len(w) * finfo(_DOUBLE).eps * w[-1]
    root: Array = (v * sqrt(where(kept, w, 0))) @ v.T
    return root * deviations


class Vectors(KeyStream):
    """The methods of `Generator` that draw vectors, or a part of one."""

    def beta(
        self, a: ArrayLike, b: ArrayLike, size: Ints | None = None, *, dtype: DType = None
    ) -> NDArray:
        """Return beta numbers of mean `a / (a + b)`.

        >>> round(nd.random.default_rng(0).beta(1, 4, 10000).mean().item(), 1)
        0.2
        """
        name, dtype = "beta", check_float_type("beta", dtype)
        a, b = (cast(constant(name, what, x), _DOUBLE) for what, x in (("a", a), ("b", b)))
        for what, x in (("a", a), ("b", b)):
            require(name, f"{what} must be finite and positive", x, (x > 0) & isfinite(x))
        shape = make_sample_shape(name, size, a, b).shape
        shares = _shares(
            name, self._next_traced_key(name, ()), stack(broadcast_arrays(a, b), -1), shape
        )
        return finish(shares[..., 0].astype(dtype), dtype)

    def dirichlet(
        self, alpha: ArrayLike, size: Ints | None = None, *, dtype: DType = None
    ) -> NDArray:
        """Return vectors that sum to 1 and have the mean `alpha / sum(alpha)`, along a last axis.

        >>> nd.random.default_rng(0).dirichlet([0, 3], 2).tolist()
        [[0.0, 1.0], [0.0, 1.0]]
        """
        name, dtype = "dirichlet", check_float_type("dirichlet", dtype)
        alpha = check_operand(name, "alpha", constant(name, "alpha", alpha), 1, 1)
        require(
            name, "alpha must be finite and not negative", alpha, (alpha >= 0) & isfinite(alpha)
        )
        if not alpha.any():
            raise ValueError(f"{name}: alpha must have a positive element, got none")
        return finish(
            _shares(
                name, self._next_traced_key(name, ()), alpha, make_sample_shape(name, size).shape
            ),
            dtype,
        )

    def multinomial(self, n: ArrayLike, pvals: ArrayLike, size: Ints | None = None) -> NDArray:
        """Return how many of `n` trials have each outcome, as int64 along a last axis.

        The last axis of `pvals` holds the outcomes' probabilities, which sum to 1.

        >>> nd.random.default_rng(0).multinomial([3, 5], [0, 1, 0]).tolist()
        [[0, 3, 0], [0, 5, 0]]
        """
        name = "multinomial"
        n, p = (
            values(name, check_trials(name, n)),
            check_operand(name, "pvals", values(name, real(name, "pvals", pvals)), 1),
        )
        require(name, "n must not be negative", n, n >= 0)
        require(name, "pvals must not be negative", p, p >= 0)
        total = p.sum(-1, _DOUBLE)
        require(name, "pvals must sum to 1", total, abs(total - 1) <= get_tolerance(p))
        shape, outcomes = make_sample_shape(name, size, n, total).shape, p.shape[-1]
        # Each level of a tree of sums splits the counts in two, so many outcomes take few draws.
        depth = (outcomes - 1).bit_length()
        sums = [new_filled(name, (*total.shape, 2**depth), 0, _DOUBLE, "C")]
        sums[0][..., :outcomes] = p
        for _ in range(depth):
            sums.append(sums[-1][..., ::2] + sums[-1][..., 1::2])
        counts = broadcast_to(n[..., None], (*shape, 1))
        for key in _split_subkeys(self._next_traced_key(name, ()), depth):
            both = sums.pop()
            share = where(both > 0, sums[-1][..., ::2] / both, 0)
            left = _samplers.random_binomial(key, counts, counts, share, DataType.INT64)
            counts = stack([left, counts - left], -1).reshape((*shape, 2 * counts.shape[-1]))
        return finish(counts[..., :outcomes].astype(DataType.INT64), DataType.INT64)

    def multivariate_normal(
        self, mean: ArrayLike, cov: ArrayLike, size: Ints | None = None, *, dtype: DType = None
    ) -> NDArray:
        """Return normal vectors of this mean and covariance matrix, along a last axis.

        >>> nd.random.default_rng(0).multivariate_normal([0, 5], [[1, 0], [0, 0]], 3)[:, 1]
        NDArray([5., 5., 5.])
        """
        name, dtype = "multivariate_normal", check_float_type("multivariate_normal", dtype)
        mean, cov = (
            check_operand(name, "mean", real(name, "mean", mean), 1, 1),
            constant(name, "cov", cov),
        )
        length = mean.shape[0]
        if not length:
            raise ShapeError(f"{name}: mean must have at least one element, got 0")
        if cov.shape != (length, length):
            raise ShapeError(f"{name}: cov must have shape {(length, length)}, got {cov.shape}")
        root, like = (
            _compute_covariance_root(name, cov),
            make_sample_shape(name, (*make_sample_shape(name, size).shape, length)),
        )
        return finish(
            _samplers.random_normal(self._next_traced_key(name, ()), like, _DOUBLE) @ root + mean,
            dtype,
        )
