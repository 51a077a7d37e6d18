"""What plain functions over ops share: `out=`, and a second life as methods."""

from __future__ import annotations

import functools
from types import MethodType
from typing import Any, cast

from nd4py._core.arrays.lib import bind_method, signature_with_out, write_outputs
from nd4py.ops._record import Function


class _WithOut:
    """A class, because a function could not put off making its signature, which imports `inspect`."""

    __name__: str
    __wrapped__: Any
    __signature__ = property(signature_with_out)

    def __call__(self, *arguments: Any, out: Any = None, **keywords: Any) -> Any:
        result = self.__wrapped__(*arguments, **keywords)
        return result if out is None else write_outputs(self.__name__, result, out)

    def __get__(self, instance: Any, _owner: Any = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> str:
        return self.__name__

    def __repr__(self) -> str:
        return f"<nd4py function {self.__name__}>"


def takes_out(function: Function) -> Function:
    """Give a function the `out=` that every op has."""
    return cast("Function", functools.update_wrapper(_WithOut(), function))


def renamed(error: Exception, name: str) -> Exception:
    """Make the error of an op speak for the function `name` that called it."""
    error.args = (f"{name}: {str(error).partition(': ')[2]}",)
    return error


def method(function: Function) -> Function:
    """Make a function a method of arrays and variables too."""
    bind_method(function.__name__, function)
    return function
