"""NumPy's assertions. NumPy checks and reports, on views of our arrays."""

from __future__ import annotations

from typing import Any

from nd4py._core.arrays.lib import NDArray
from nd4py._core.lazy_imports import import_module
from nd4py._transforms.pytree import tree_map


def _check(name: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    __tracebackhide__ = True

    def convert(x: Any) -> Any:
        return x.__array__()[()] if isinstance(x, NDArray) else x

    arguments, keywords = tree_map(convert, (arguments, keywords))
    return getattr(import_module("numpy.testing"), name)(*arguments, **keywords)


def assert_equal(*args: Any, **kwargs: Any) -> Any:
    """Fail unless two numbers, arrays or containers of them are equal; NaN equals NaN. See `numpy.testing`.

    >>> nd.testing.assert_equal({"a": nd.arange(2)}, {"a": [0, 1]})
    """
    return _check("assert_equal", args, kwargs)


def assert_array_equal(*args: Any, **kwargs: Any) -> Any:
    """Fail unless two arrays have equal elements; NaN equals NaN. See `numpy.testing`.

    >>> nd.testing.assert_array_equal(nd.ones(2), 1)
    """
    return _check("assert_array_equal", args, kwargs)


def assert_array_less(*args: Any, **kwargs: Any) -> Any:
    """Fail unless each element of the first array is less than that of the second. See `numpy.testing`.

    >>> nd.testing.assert_array_less(nd.zeros(2), 1)
    """
    return _check("assert_array_less", args, kwargs)


def assert_almost_equal(*args: Any, **kwargs: Any) -> Any:
    """Fail unless two numbers or arrays agree to `decimal` places. See `numpy.testing`.

    >>> nd.testing.assert_almost_equal(nd.sqrt(2.0), 1.414, decimal=3)
    """
    return _check("assert_almost_equal", args, kwargs)


def assert_array_almost_equal(*args: Any, **kwargs: Any) -> Any:
    """Fail unless two arrays agree to `decimal` places. See `numpy.testing`.

    >>> nd.testing.assert_array_almost_equal(nd.sqrt([2.0]), [1.414], decimal=3)
    """
    return _check("assert_array_almost_equal", args, kwargs)


def assert_approx_equal(*args: Any, **kwargs: Any) -> Any:
    """Fail unless two numbers agree in their `significant` digits. See `numpy.testing`.

    >>> nd.testing.assert_approx_equal(nd.exp(10.0), 22000, significant=2)
    """
    return _check("assert_approx_equal", args, kwargs)


def assert_array_almost_equal_nulp(*args: Any, **kwargs: Any) -> Any:
    """Fail unless two arrays differ by at most `nulp` steps of the greater. See `numpy.testing`.

    >>> nd.testing.assert_array_almost_equal_nulp(nd.ones(1), nd.nextafter([1.0], 2))
    """
    return _check("assert_array_almost_equal_nulp", args, kwargs)


def assert_array_max_ulp(*args: Any, **kwargs: Any) -> Any:
    """Fail unless at most `maxulp` steps lie between the elements of two arrays. See `numpy.testing`.

    >>> _ = nd.testing.assert_array_max_ulp(nd.ones(1), nd.ones(1))
    """
    return _check("assert_array_max_ulp", args, kwargs)


def assert_(*args: Any, **kwargs: Any) -> Any:
    """Fail unless a value is true. See `numpy.testing`.

    >>> nd.testing.assert_(nd.ones(2).all())
    """
    return _check("assert_", args, kwargs)


def assert_raises(*args: Any, **kwargs: Any) -> Any:
    """Fail unless a function, or a `with` block, raises this exception. See `numpy.testing`.

    >>> nd.testing.assert_raises(ValueError, nd.zeros, -1)
    """
    return import_module("numpy.testing").assert_raises(*args, **kwargs)


def assert_raises_regex(*args: Any, **kwargs: Any) -> Any:
    """Fail unless the exception is raised, with a message that matches. See `numpy.testing`.

    >>> nd.testing.assert_raises_regex(ValueError, "zeros", nd.zeros, -1)
    """
    return import_module("numpy.testing").assert_raises_regex(*args, **kwargs)
