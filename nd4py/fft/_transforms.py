"""The transforms. They take NumPy's arguments, and keep single precision single."""

from __future__ import annotations

from nd4py._ops.decorators import takes_out
from nd4py._prims.opdef import Array, ArrayLike, Ints
from nd4py.fft._fourier import Norm, transform, transform_along


@takes_out
def fft(
    x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: Norm | None = "backward"
) -> Array:
    """Return the discrete Fourier transform along an axis, which is first cut or padded to `n`.

    `norm` says which direction divides by `n`; with "ortho" both divide by its root.

    >>> nd.fft.fft([1, 1, 1, 1]).real
    NDArray([4., 0., 0., 0.])
    """
    return transform_along("fft", x, n, axis, norm, "neither")


@takes_out
def ifft(
    x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: Norm | None = "backward"
) -> Array:
    """Return the inverse of `fft`.

    >>> nd.fft.ifft([4, 0, 0, 0]).real
    NDArray([1., 1., 1., 1.])
    """
    return transform_along("ifft", x, n, axis, norm, "neither")


@takes_out
def rfft(
    x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: Norm | None = "backward"
) -> Array:
    """Return the first `n // 2 + 1` terms of `fft` for real numbers; the others mirror them.

    >>> nd.fft.rfft([1, 0, -1, 0]).real
    NDArray([0., 2., 0.])
    """
    return transform_along("rfft", x, n, axis, norm, "input")


@takes_out
def irfft(
    x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: Norm | None = "backward"
) -> Array:
    """Return the inverse of `rfft`: `n` real numbers, by default an even count.

    >>> nd.fft.irfft([3, 0], 3)
    NDArray([1., 1., 1.])
    """
    return transform_along("irfft", x, n, axis, norm, "output")


@takes_out
def hfft(
    x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: Norm | None = "backward"
) -> Array:
    """Return the real `fft`, of length `n`, of a Hermitian signal whose first half is `x`.

    >>> nd.fft.hfft([1, 2, 3])
    NDArray([ 8., -2.,  0., -2.])
    """
    return transform_along("hfft", x, n, axis, norm, "output")


@takes_out
def ihfft(
    x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: Norm | None = "backward"
) -> Array:
    """Return the inverse of `hfft`.

    >>> nd.fft.ihfft([8, -2, 0, -2]).real
    NDArray([1., 2., 3.])
    """
    return transform_along("ihfft", x, n, axis, norm, "input")


@takes_out
def fftn(
    x: ArrayLike, /, s: Ints | None = None, axes: Ints | None = None, norm: Norm | None = "backward"
) -> Array:
    """Return `fft` along several axes, by default all, with the lengths `s`; -1 keeps a length.

    >>> nd.fft.fftn(nd.ones((2, 3, 4)))[0, 0, 0].real
    NDArray(24.)
    """
    return transform("fftn", x, s, axes, norm, "neither")


@takes_out
def ifftn(
    x: ArrayLike, /, s: Ints | None = None, axes: Ints | None = None, norm: Norm | None = "backward"
) -> Array:
    """Return the inverse of `fftn`.

    >>> nd.fft.ifftn([[4, 0], [0, 0]]).real.tolist()
    [[1.0, 1.0], [1.0, 1.0]]
    """
    return transform("ifftn", x, s, axes, norm, "neither")


@takes_out
def rfftn(
    x: ArrayLike, /, s: Ints | None = None, axes: Ints | None = None, norm: Norm | None = "backward"
) -> Array:
    """Return `fftn` of real numbers, with the last of the axes halved as by `rfft`.

    >>> nd.fft.rfftn(nd.ones((2, 3, 8))).shape
    (2, 3, 5)
    """
    return transform("rfftn", x, s, axes, norm, "input")


@takes_out
def irfftn(
    x: ArrayLike, /, s: Ints | None = None, axes: Ints | None = None, norm: Norm | None = "backward"
) -> Array:
    """Return the inverse of `rfftn`; `s` has the lengths of the result.

    >>> nd.fft.irfftn(nd.ones((2, 3, 5))).shape
    (2, 3, 8)
    """
    return transform("irfftn", x, s, axes, norm, "output")


@takes_out
def fft2(
    x: ArrayLike,
    /,
    s: Ints | None = None,
    axes: Ints | None = (-2, -1),
    norm: Norm | None = "backward",
) -> Array:
    """Return `fftn`, by default along the last two axes.

    >>> nd.fft.fft2([[1, 2], [3, 4]]).real.tolist()
    [[10.0, -2.0], [-4.0, 0.0]]
    """
    return transform("fft2", x, s, axes, norm, "neither")


@takes_out
def ifft2(
    x: ArrayLike,
    /,
    s: Ints | None = None,
    axes: Ints | None = (-2, -1),
    norm: Norm | None = "backward",
) -> Array:
    """Return the inverse of `fft2`.

    >>> nd.fft.ifft2([[10, -2], [-4, 0]]).real.tolist()
    [[1.0, 2.0], [3.0, 4.0]]
    """
    return transform("ifft2", x, s, axes, norm, "neither")


@takes_out
def rfft2(
    x: ArrayLike,
    /,
    s: Ints | None = None,
    axes: Ints | None = (-2, -1),
    norm: Norm | None = "backward",
) -> Array:
    """Return `rfftn`, by default along the last two axes.

    >>> nd.fft.rfft2(nd.ones((4, 4))).shape
    (4, 3)
    """
    return transform("rfft2", x, s, axes, norm, "input")


@takes_out
def irfft2(
    x: ArrayLike,
    /,
    s: Ints | None = None,
    axes: Ints | None = (-2, -1),
    norm: Norm | None = "backward",
) -> Array:
    """Return the inverse of `rfft2`.

    >>> nd.fft.irfft2(nd.ones((4, 3)), (4, 5)).shape
    (4, 5)
    """
    return transform("irfft2", x, s, axes, norm, "output")
