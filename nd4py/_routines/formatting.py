"""Numbers and arrays as text, with NumPy's options. NumPy writes the text."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from nd4py._core.arrays.lib import asarray
from nd4py._core.lazy_imports import import_module
from nd4py._core.printing import get_printoptions, printoptions
from nd4py._prims.opdef import ArrayLike


def array2string(a: ArrayLike, *args: Any, **kwargs: Any) -> str:
    """Return an array's values as text. It takes the arguments of `numpy.array2string`.

    >>> nd.array2string(nd.asarray([0.25, 2]), precision=1, separator=",")
    '[0.2,2. ]'
    """
    numpy = import_module("numpy")
    with numpy.printoptions(**get_printoptions()):
        return numpy.array2string(numpy.asarray(a), *args, **kwargs)  # type: ignore[no-any-return]


def _format(
    show: Callable[[Any], str],
    a: Any,
    width: int | None,
    precision: int | None,
    suppress: bool | None,
) -> str:
    formatter = get_printoptions()["formatter"]  # setting any option would reset it
    with printoptions(precision, linewidth=width, suppress=suppress, formatter=formatter):
        return show(asarray(a))


def array_repr(
    arr: ArrayLike,
    max_line_width: int | None = None,
    precision: int | None = None,
    suppress_small: bool | None = None,
) -> str:
    """Return `repr(arr)` under other print options.

    >>> nd.array_repr([0.125], precision=1)
    'NDArray([0.1])'
    """
    return _format(repr, arr, max_line_width, precision, suppress_small)


def array_str(
    a: ArrayLike,
    max_line_width: int | None = None,
    precision: int | None = None,
    suppress_small: bool | None = None,
) -> str:
    """Return `str(a)` under other print options.

    >>> nd.array_str([0.125], precision=1)
    '[0.1]'
    """
    return _format(str, a, max_line_width, precision, suppress_small)


def format_float_positional(x: ArrayLike, *args: Any, **kwargs: Any) -> str:
    """Return a float without an exponent. It takes the arguments of NumPy's function.

    >>> nd.format_float_positional(nd.float32(0.1))
    '0.1'
    """
    numpy = import_module("numpy")
    return numpy.format_float_positional(numpy.asarray(x)[()], *args, **kwargs)  # type: ignore[no-any-return]


def format_float_scientific(x: ArrayLike, *args: Any, **kwargs: Any) -> str:
    """Return a float with an exponent. It takes the arguments of NumPy's function.

    >>> nd.format_float_scientific(nd.float32(0.1))
    '1.e-01'
    """
    numpy = import_module("numpy")
    return numpy.format_float_scientific(numpy.asarray(x)[()], *args, **kwargs)  # type: ignore[no-any-return]


def base_repr(number: int, base: int = 2, padding: int = 0) -> str:
    """Return an integer's digits in a base up to 36, after `padding` zeros.

    >>> nd.base_repr(35, 16)
    '23'
    """
    return import_module("numpy").base_repr(int(number), base, padding)  # type: ignore[no-any-return]


def binary_repr(num: int, width: int | None = None) -> str:
    """Return an integer's bits. With a `width`, a negative one is in two's complement.

    >>> nd.binary_repr(-3, 4)
    '1101'
    """
    return import_module("numpy").binary_repr(num, width)  # type: ignore[no-any-return]
