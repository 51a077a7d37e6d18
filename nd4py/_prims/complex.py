"""The parts of complex numbers.

The gradient of a real loss by `x + iy` is `dx - i dy`, as in JAX. So the rule of a holomorphic
function is its real rule, with no conjugates.
"""

from __future__ import annotations

from nd4py._core.arrays.lib import NDArray, bind_method
from nd4py._core.errors import DataTypeError
from nd4py._core.kernels.lib import Elementwise
from nd4py._prims.opdef import Array, ArrayLike, ImportMapping, identity_grad, op


@op("real", grad=(identity_grad,), tf=ImportMapping("Real"))
def real(x: ArrayLike, /) -> Array:
    """Return a view of the real parts.

    >>> nd.real([1 + 2j]).tolist()
    [1.0]
    """


def _imag_grad(grad: Array, _out: Array, x: Array) -> Array | None:
    return from_parts(0, -grad) if x.dtype.is_complex else None


@op("imag", grad=(_imag_grad,), tf=ImportMapping("Imag"))
def imag(x: ArrayLike, /) -> Array:
    """Return a view of the imaginary parts, or zeros for real numbers.

    >>> nd.imag([1 + 2j]).tolist()
    [2.0]
    """


@op(
    Elementwise("conj", bools="keep"),
    method=True,
    grad=(lambda grad, _out, _x: conjugate_if_complex(grad),),
    tf=ImportMapping("Conj"),
)
def conj(x: ArrayLike, /) -> Array:
    """Return the complex conjugate of each element.

    >>> nd.conj([1 + 2j]).tolist()
    [(1-2j)]
    """


def conjugate_if_complex(x: Array) -> Array:
    """Return the conjugate, adding no op for real numbers."""
    return conj(x) if x.dtype.is_complex else x


@op(
    Elementwise("complex"),
    internal=True,
    grad=(identity_grad, lambda grad, _out, _x, _y: -imag(grad)),
)
def from_parts(x: ArrayLike, y: ArrayLike, /) -> Array:
    """Return `x + iy`, exactly: `x + 1j * y` spoils infinities and the signs of zeros."""


def _set_real(x: NDArray, value: ArrayLike) -> None:
    x.real[...] = value


def _set_imag(x: NDArray, value: ArrayLike) -> None:
    if not x.dtype.is_complex:
        raise DataTypeError(f"imag: only a complex array's can be set, got {x.dtype}")
    x.imag[...] = value


conjugate = conj
bind_method("conjugate", conj)
bind_method("real", property(real, doc="A view of the real parts."))
bind_method("imag", property(imag, doc="A view of the imaginary parts."))
bind_method(
    "real", property(real, _set_real, doc="A view of the real parts, which can be set."), True
)
bind_method(
    "imag", property(imag, _set_imag, doc="A view of the imaginary parts, which can be set."), True
)
