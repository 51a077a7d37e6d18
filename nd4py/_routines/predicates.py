"""Questions about values, types and memory."""

from __future__ import annotations

import numbers
from typing import Any

from nd4py._core.arrays.lib import NDArray, as_operand, asarray, is_scalar
from nd4py._core.errors import ShapeError
from nd4py._core.lazy_imports import import_module
from nd4py._ops.manipulation import broadcast_arrays
from nd4py._prims.dtypes import finfo
from nd4py._prims.opdef import Array, ArrayLike


def iscomplex(x: ArrayLike) -> Array:
    """Return whether each element has an imaginary part that is not 0.

    >>> nd.iscomplex([1 + 1j, 1 + 0j]).tolist()
    [True, False]
    """
    return as_operand(x, "iscomplex").imag != 0


def isreal(x: ArrayLike) -> Array:
    """Return whether each element's imaginary part is 0.

    >>> nd.isreal([1 + 1j, 1 + 0j]).tolist()
    [False, True]
    """
    return as_operand(x, "isreal").imag == 0


def iscomplexobj(x: ArrayLike) -> bool:
    """Return whether `x` has a complex type.

    >>> nd.iscomplexobj([1 + 0j])
    True
    """
    return not isinstance(x, str | bytes | None) and as_operand(x, "iscomplexobj").dtype.is_complex


def isrealobj(x: ArrayLike) -> bool:
    """Return whether `x` has a type that is not complex.

    >>> nd.isrealobj([1 + 0j])
    False
    """
    return not iscomplexobj(x)


def real_if_close(a: ArrayLike, tol: float = 100) -> Array:
    """Return the real parts if all imaginary parts are below `tol`, and else `a`.

    A `tol` above 1 counts in units of the type's `eps`. The values decide the type, so `jit` cannot trace it.

    >>> nd.real_if_close([2 + 1e-15j]).tolist()
    [2.0]
    """
    x = as_operand(a, "real_if_close")
    is_close = x.dtype.is_complex and (abs(x.imag) < (tol * finfo(x).eps if tol > 1 else tol)).all()
    return x.real if is_close else x


def array_equiv(a1: ArrayLike, a2: ArrayLike) -> Any:
    """Return whether two arrays broadcast together and are then equal.

    >>> bool(nd.array_equiv([1, 2], [[1, 2], [1, 2]]))
    True
    """
    try:
        a, b = broadcast_arrays(a1, a2)
    except ShapeError:
        return asarray(False)[()]
    return (a == b).all()


def isscalar(element: Any) -> bool:
    """Return whether this is one number or a string, rather than an array or a sequence.

    >>> nd.isscalar(nd.arange(2)[0]), nd.isscalar(nd.asarray(1.0))
    (True, False)
    """
    if isinstance(element, NDArray):
        return is_scalar(element)
    if isinstance(element, numbers.Number | str | bytes) or getattr(element, "_scalar", False):
        return True
    return import_module("numpy").isscalar(element)  # type: ignore[no-any-return]


def iterable(y: Any) -> bool:
    """Return whether a loop can go over this.

    >>> nd.iterable([1]), nd.iterable(nd.asarray(1))
    (True, False)
    """
    try:
        iter(y)
    except TypeError:
        return False
    return True


def isfortran(a: NDArray) -> bool:
    """Return whether an array is in column-major order, and not also in row-major order.

    >>> nd.isfortran(nd.zeros((2, 3)).T)
    True
    """
    return asarray(a).flags.fnc


def shares_memory(a: ArrayLike, b: ArrayLike, /, max_work: int = -1) -> bool:
    """Return whether two arrays have a byte in common. `max_work` limits the search, as in NumPy.

    >>> a = nd.arange(4)
    >>> nd.shares_memory(a, a[1:]), nd.shares_memory(a[::2], a[1::2])
    (True, False)
    """
    numpy = import_module("numpy")
    return numpy.shares_memory(numpy.asarray(a), numpy.asarray(b), max_work=max_work)  # type: ignore[no-any-return]


def may_share_memory(a: ArrayLike, b: ArrayLike, /, max_work: int = 0) -> bool:
    """Return whether the ranges of memory that two arrays span overlap.

    >>> a = nd.arange(4)
    >>> nd.may_share_memory(a[::2], a[1::2])
    True
    """
    numpy = import_module("numpy")
    return numpy.may_share_memory(numpy.asarray(a), numpy.asarray(b), max_work=max_work)  # type: ignore[no-any-return]
