"""What plain functions over ops share: `out=`, and a second life as methods."""

from __future__ import annotations

import functools
from typing import Any, cast

from nd4py._core.arrays.lib import bind_method, get_signature_with_out, write_outputs
from nd4py._prims.opdef import Function


def takes_out(function: Function) -> Function:
    """Give a function the `out=` that every op has."""

    @functools.wraps(function)
    def call(*arguments: Any, out: Any = None, **keywords: Any) -> Any:
        result = function(*arguments, **keywords)
        return result if out is None else write_outputs(function.__name__, result, out)

    vars(call)["__signature__"] = get_signature_with_out(call)
    return cast("Function", call)


def rename_error(error: Exception, name: str) -> Exception:
    """Make the error of an op speak for the function `name` that called it."""
    error.args = (f"{name}: {str(error).partition(': ')[2]}",)
    return error


def method(function: Function) -> Function:
    """Make a function a method of arrays and variables too."""
    bind_method(function.__name__, function)
    return function
