"""Arrays as text. NumPy lays them out, and is imported on first use."""

from __future__ import annotations

import contextlib
import math
import operator
import sys
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple

from nd4py._core.dtypes import DataType
from nd4py._core.lazy_imports import import_lock


class _Options(NamedTuple):
    precision: int = 8
    threshold: float = 1000
    edgeitems: int = 3
    linewidth: float = 75
    suppress: bool = False
    nanstr: str = "nan"
    infstr: str = "inf"
    formatter: Any = None
    sign: Any = "-"
    floatmode: Any = "maxprec"


_OPTIONS = ContextVar("printoptions", default=_Options())  # noqa: B039 (immutable)
_CHOICES = {"sign": ("-", "+", " "), "floatmode": ("fixed", "unique", "maxprec", "maxprec_equal")}
_IMPLIED = (DataType.BOOL, DataType.LONG, DataType.DOUBLE, DataType.COMPLEX128)


def _shorten_bfloat16(value: float) -> float:
    """Return the number with the fewest digits that rounds to this bfloat16, which NumPy lacks."""
    if not math.isfinite(value) or 256 <= abs(value) < 1e8:  # an integer that is shown in full
        return value
    for digits in range(4):
        near = float(f"{value:.{digits}e}")
        fraction, exponent = math.frexp(near)
        if math.ldexp(round(fraction * 256), exponent - 8) == value:
            return near
    return value


def _format_values(array: Any, prefix: str, separator: str) -> str:
    with import_lock:
        import numpy

    options = _OPTIONS.get()
    edge, summarises = options.edgeitems, array.size > options.threshold
    if summarises and array.ndim:  # one element between the edges stands for the ellipsis
        kept = (
            range(n) if n <= 2 * edge else [*range(edge + 1), *range(-edge, 0)] for n in array.shape
        )
        array = array[numpy.ix_(*kept)]
    if array.dtype is DataType.BFLOAT16:
        shortened = [_shorten_bfloat16(x) for x in array.reshape(-1).tolist()]
        values = numpy.array(shortened, "float32").reshape(array.shape)
    else:
        values = numpy.asarray(array.copy())  # a plan can no longer pin memory that NumPy has seen
    if not (prefix or values.ndim):
        return str(values)
    with numpy.printoptions(nanstr=options.nanstr, infstr=options.infstr):  # resets its formatter
        return numpy.array2string(
            values,
            max_line_width=int(min(options.linewidth, sys.maxsize)),
            precision=options.precision,
            suppress_small=options.suppress,
            separator=separator,
            prefix=prefix,
            suffix=")" * bool(prefix),
            threshold=0 if summarises else values.size,
            edgeitems=edge,
            formatter=options.formatter,
            sign=options.sign,
            floatmode=options.floatmode,
            legacy=False,
        )


def format_repr(array: Any) -> str:
    """Return the values, with the shape and the data type unless the values imply them."""
    prefix, options = "NDArray(", _OPTIONS.get()
    text = prefix + _format_values(array, prefix, ", ")
    extras = []
    if array.size > options.threshold or (not array.size and array.shape != (0,)):
        extras.append(f"shape={array.shape}")
    if array.dtype not in _IMPLIED or not array.size:
        extras.append(f"dtype={array.dtype}")
    if not extras:
        return f"{text})"
    tail = f"{', '.join(extras)})"
    fits = len(f"{text}, {tail}".rpartition("\n")[2]) <= options.linewidth
    return f"{text}, {tail}" if fits else f"{text},\n{' ' * len(prefix)}{tail}"


def format_str(array: Any) -> str:
    """Return the values alone."""
    return _format_values(array, "", " ")


def _update_options(name: str, **changes: Any) -> _Options:
    given = {key: value for key, value in changes.items() if value is not None}
    for key, value in given.items():
        least = 1 if key in ("edgeitems", "linewidth") else 0
        if key == "suppress":
            given[key] = bool(value)
        elif key in _CHOICES and value not in _CHOICES[key]:
            raise ValueError(f"{name}: {key} must be one of {_CHOICES[key]}, got {value!r}")
        elif key in _Options._fields[5:] or (
            key in ("threshold", "linewidth") and value == math.inf
        ):
            continue
        elif not hasattr(value, "__index__"):
            raise TypeError(f"{name}: {key} must be an integer, got {value!r}")
        elif value < least:
            raise ValueError(f"{name}: {key} must be at least {least}, got {value}")
        else:
            given[key] = operator.index(value)
    return _OPTIONS.get()._replace(formatter=None)._replace(**given)


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: float | None = None,
    suppress: bool | None = None,
    nanstr: str | None = None,
    infstr: str | None = None,
    formatter: dict[str, Any] | None = None,
    sign: str | None = None,
    floatmode: str | None = None,
) -> None:
    """Set how this thread prints arrays. None leaves an option as it is.

    `precision` is the most digits after the point. An array of more than `threshold` elements
    shows only `edgeitems` at each end of an axis. `suppress` shows small numbers without an exponent.
    The others are NumPy's too, and as there, each call resets `formatter`.

    >>> nd.set_printoptions(precision=2)
    >>> nd.asarray([nd.pi])
    NDArray([3.14])
    >>> nd.set_printoptions(precision=8)
    """
    values = (
        precision,
        threshold,
        edgeitems,
        linewidth,
        suppress,
        nanstr,
        infstr,
        formatter,
        sign,
        floatmode,
    )
    _OPTIONS.set(
        _update_options("set_printoptions", **dict(zip(_Options._fields, values, strict=True)))
    )


def get_printoptions() -> dict[str, Any]:
    """Return the options of `set_printoptions` by name.

    >>> nd.get_printoptions()["linewidth"]
    75
    """
    return _OPTIONS.get()._asdict()


@contextlib.contextmanager
def printoptions(*arguments: Any, **keywords: Any) -> Iterator[dict[str, Any]]:
    """Apply the arguments of `set_printoptions` inside a `with` block.

    >>> with nd.printoptions(threshold=4, edgeitems=1):
    ...     print(nd.arange(9))
    [0 ... 8]
    """
    before = _OPTIONS.get()
    set_printoptions(*arguments, **keywords)
    try:
        yield get_printoptions()
    finally:
        _OPTIONS.set(before)
