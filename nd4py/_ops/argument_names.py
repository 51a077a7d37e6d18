"""Lets functions take their first arguments by NumPy's names, as in `sum(a=x)`.

The signatures are the array API standard's, in which those arguments have no name.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Mapping
from types import FunctionType
from typing import Any

from nd4py._core.arrays.lib import OpFunction

# The functions of a namespace, by the names of their first arguments.
TOP_LEVEL_NAMES = {
    "a": """
        all any argmax argmin argpartition argsort argwhere average clip count_nonzero cumprod cumsum
        diagonal diff expand_dims fill_diagonal flatnonzero full_like histogram max mean median min
        moveaxis nanargmax nanargmin nancumprod nancumsum nanmax nanmean nanmedian nanmin nanpercentile
        nanprod nanquantile nanstd nansum nanvar ndim nonzero ones_like partition percentile
        permute_dims prod ptp quantile ravel repeat roll round shape size sort squeeze std sum swapaxes
        take trace transpose var zeros_like""",
    "a b": "cross dot kron outer tensordot",
    "a v": "convolve correlate searchsorted",
    "A": "tile",
    "ar": "unique",
    "arr": "append delete insert put_along_axis take_along_axis",
    "array": "broadcast_to",
    "arrays": "stack",
    "ary": "array_split hsplit split vsplit",
    "element test_elements": "isin",
    "from_ to": "can_cast",
    "keys": "lexsort",
    "m": "flip fliplr flipud rot90 tril triu",
    "tup": "column_stack dstack hstack vstack",
    "v": "diag",
    "val": "imag real",
    "x": "digitize interp isneginf isposinf unique_all unique_counts unique_inverse unique_values",
}
LINALG_NAMES = {
    "a": "det eig eigh eigvals eigvalsh inv matrix_power pinv qr slogdet svd",
    "a b": "solve",
    "A": "matrix_rank",
}
FFT_NAMES = {
    "a": "fft fft2 fftn hfft ifft ifft2 ifftn ihfft irfft irfft2 irfftn rfft rfft2 rfftn",
    "n": "fftfreq rfftfreq",
    "x": "fftshift ifftshift",
}


def _rename_parameters(function: Any, names: list[str]) -> None:
    """Rename them in the function's code, since a wrapper would slow every call."""
    inner = inspect.unwrap(function)
    code = inner.__code__
    if inner is function:  # `inspect.signature` goes on showing the function as it is written
        written = FunctionType(code, inner.__globals__, None, inner.__defaults__)
        written.__kwdefaults__, written.__annotations__ = (
            inner.__kwdefaults__,
            inner.__annotations__,
        )
        function.__wrapped__ = written
    own = code.co_varnames[: len(names)]
    # A local variable that has one of the new names takes the old one.
    swaps = dict(zip((*own, *names), (*names, *own), strict=True))
    inner.__code__ = code.replace(
        co_posonlyargcount=0,
        co_varnames=tuple(map(swaps.get, code.co_varnames, code.co_varnames)),
        co_cellvars=tuple(map(swaps.get, code.co_cellvars, code.co_cellvars)),
    )


def _call_op(name: str, extension: Any, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """Take a call that an op's own parameters do not fit. `extension` is what took those before."""
    opdef, is_named = function._opdef, name in keywords
    if is_named and arguments:
        raise TypeError(f"{opdef.name}: got {name} twice, by position and by name")
    arguments = (keywords.pop(name),) if is_named else arguments
    if extension is not None:
        return extension(function, *arguments, **keywords)
    if is_named:
        return function(*arguments, **keywords)
    own = [p.name for p in opdef.parameters]
    if unknown := keywords.keys() - {*own, "out"}:
        raise TypeError(
            f"{opdef.name}: takes the arguments {', '.join(own)} and out, got {min(unknown)!r}"
        )
    most = opdef.body.__code__.co_argcount
    raise TypeError(
        f"{opdef.name}: takes at most {most} arguments by position, got {len(arguments)}"
    )


def accept_numpy_names(namespace: Mapping[str, Any], table: Mapping[str, str]) -> None:
    """Let the functions in a table take their first arguments by the names that it gives."""
    for names, functions in table.items():
        for function in map(namespace.__getitem__, functions.split()):
            if type(function) is OpFunction:
                opdef: Any = function._opdef
                extension = functools.partial(_call_op, names, opdef.extension)
                opdef.extend(extension, opdef.extra_keywords)
            else:
                _rename_parameters(function, names.split())
