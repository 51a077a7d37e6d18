"""Arrays as text, laid out as NumPy does."""

from __future__ import annotations

import contextlib
import math
import operator
import struct
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple

from nd4py._core.dtypes import DataType


class _Options(NamedTuple):
    precision: int = 8
    threshold: float = 1000
    edgeitems: int = 3
    linewidth: float = 75
    suppress: bool = False


_OPTIONS = ContextVar("printoptions", default=_Options())  # noqa: B039 (immutable)
_IMPLIED = (DataType.BOOL, DataType.LONG, DataType.DOUBLE, DataType.COMPLEX128)
# From here on a type has too few digits to be shown without an exponent.
_LARGE = {DataType.HALF: 1e3, DataType.BFLOAT16: 1e3, DataType.FLOAT: 1e6, DataType.COMPLEX64: 1e6}


def _rounded(value: float, dtype: DataType) -> float:
    if dtype in _IMPLIED or not math.isfinite(value):
        return value
    if dtype is DataType.BFLOAT16:
        fraction, exponent = math.frexp(value)
        return math.ldexp(round(fraction * 256), exponent - 8)
    code = "e" if dtype is DataType.HALF else "f"
    try:
        return float(struct.unpack(code, struct.pack(code, value))[0])
    except OverflowError:
        return math.inf


def _shortest(value: float, dtype: DataType) -> float:
    """Return the number with the fewest digits that rounds to `value` in `dtype`."""
    if dtype in _IMPLIED or not math.isfinite(value):
        return value
    candidates = (float(f"{value:.{digits}e}") for digits in range(9))
    return next((near for near in candidates if _rounded(near, dtype) == value), value)


def _last_place(value: float) -> tuple[int, int]:
    """Return the digits after the point that `repr` needs, with and without an exponent."""
    number, _, exponent = repr(abs(value)).partition("e")
    whole, _, fraction = number.partition(".")
    significant = len((whole + fraction).strip("0"))
    return max(significant - 1, 0), max(len(fraction.rstrip("0")) - int(exponent or 0), 0)


def _float_formatter(
    values: list[float], dtype: DataType, sign: str = ""
) -> Callable[[float], str]:
    options = _OPTIONS.get()
    sizes = [abs(value) for value in values if math.isfinite(value) and value]
    wide = max(sizes, default=0) >= _LARGE.get(dtype, 1e8) or (
        bool(sizes)
        and not options.suppress
        and (min(sizes) < _rounded(1e-4, dtype) or _rounded(max(sizes) / min(sizes), dtype) > 1e3)
    )

    def split(value: float) -> tuple[str, str, str]:
        short = _shortest(value, dtype)
        digits, style = _last_place(short)[not wide], "e" if wide else "f"
        if digits > options.precision:
            short, digits = value, options.precision
        number, _, exponent = f"{short:{sign}.{digits}{style}}".partition("e")
        whole, _, fraction = number.partition(".")
        return whole, fraction.rstrip("0"), exponent

    finite = [split(value) for value in values if math.isfinite(value)]
    left, right, power = (max((len(part[i]) for part in finite), default=0) for i in range(3))
    special = [len(f"{value:{sign}}") for value in values if not math.isfinite(value)]
    width = max([left + 1 + right + (power + 1 if wide else 0), *special])

    def format_one(value: float) -> str:
        if not math.isfinite(value):
            return f"{value:{sign}}".rjust(width)
        whole, fraction, exponent = split(value)
        if wide and len(fraction) < right:  # the value's own digits fill the column, not zeros
            number, _, exponent = f"{value:{sign}.{right}e}".partition("e")
            whole, _, fraction = number.partition(".")
        tail = f"{fraction}e{exponent.zfill(power)}" if wide else fraction.ljust(right)
        return f"{whole}.{tail}".rjust(width)

    return format_one


def _formatter(values: list[Any], dtype: DataType, ndim: int) -> Callable[[Any], str]:
    if dtype.is_fp_type:
        return _float_formatter(values, dtype)
    if dtype.is_complex:
        real = _float_formatter([value.real for value in values], dtype)
        imaginary = _float_formatter([value.imag for value in values], dtype, "+")

        def format_complex(value: complex) -> str:
            tail = imaginary(value.imag)
            return real(value.real) + f"{tail.rstrip()}j".ljust(len(tail) + 1)

        return format_complex
    width = 5 if dtype is DataType.BOOL and ndim else max(len(str(value)) for value in values)
    return lambda value: str(value).rjust(width)


def _shown(array: Any, summarise: bool) -> Any:
    """Return nested lists of what is printed, with an ellipsis for what is not."""
    if not summarise or not array.ndim:
        return array.tolist()
    edge = _OPTIONS.get().edgeitems
    if len(array) <= 2 * edge:
        return [_shown(row, True) for row in array]
    edges = [[_shown(row, True) for row in part] for part in (array[:edge], array[-edge:])]
    return [*edges[0], ..., *edges[1]]


def _leaves(nested: Any) -> Iterator[Any]:
    if isinstance(nested, list):
        for item in nested:
            yield from _leaves(item)
    elif nested is not ...:
        yield nested


def _lay_out(
    nested: Any, ndim: int, indent: int, room: float, comma: str, format_one: Callable[[Any], str]
) -> str:
    if nested is ... or not ndim:
        return "..." if nested is ... else format_one(nested)
    items = [_lay_out(item, ndim - 1, indent + 1, room - 1, comma, format_one) for item in nested]
    margin = " " * (indent + 1)
    if ndim > 1:
        return "[" + (comma + "\n" * (ndim - 1) + margin).join(items) + "]"
    lines = [""]
    for item in items:
        if lines[-1] and len(margin + lines[-1] + item) > room - 1:
            lines.append("")
        lines[-1] += f"{item}{comma} "
    lines = [*map(str.rstrip, lines[:-1]), lines[-1][: -len(comma) - 1]]
    return "[" + f"\n{margin}".join(lines) + "]"


def _body(array: Any, indent: int, room: float, comma: str) -> str:
    if not array.size:
        return "[]"
    shown = _shown(array, array.size > _OPTIONS.get().threshold)
    format_one = _formatter(list(_leaves(shown)), array.dtype, array.ndim)
    return _lay_out(shown, array.ndim, indent, room, comma, format_one)


def array_repr(array: Any) -> str:
    """Return the values, with the shape and the data type unless the values imply them."""
    prefix, options = "NDArray(", _OPTIONS.get()
    text = prefix + _body(array, len(prefix), options.linewidth - 1, ",")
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


def _scalar_text(value: float, dtype: DataType, sign: str = "") -> str:
    short = _shortest(value, dtype)
    if (
        dtype in _IMPLIED
        or not math.isfinite(value)
        or not value
        or 1e-4 <= abs(value) < _LARGE[dtype]
    ):
        return f"{short:{sign}}"
    number, _, exponent = f"{short:{sign}.8e}".partition("e")
    return f"{number.rstrip('0').rstrip('.')}e{exponent}"


def array_str(array: Any) -> str:
    """Return the values alone."""
    if array.ndim:
        return _body(array, 0, _OPTIONS.get().linewidth, "")
    value, dtype = array.item(), array.dtype
    if not dtype.is_complex:
        return _scalar_text(value, dtype) if dtype.is_fp_type else str(value)
    real = _scalar_text(value.real, dtype).removesuffix(".0")
    imaginary = _scalar_text(value.imag, dtype, "+").removesuffix(".0")
    return f"{imaginary.removeprefix('+')}j" if real == "0" else f"({real}{imaginary}j)"


def _changed(name: str, **changes: Any) -> _Options:
    given = {key: value for key, value in changes.items() if value is not None}
    for key, value in given.items():
        least = 1 if key in ("edgeitems", "linewidth") else 0
        if key == "suppress":
            given[key] = bool(value)
        elif key in ("threshold", "linewidth") and value == math.inf:
            continue
        elif not hasattr(value, "__index__"):
            raise TypeError(f"{name}: {key} must be an integer, got {value!r}")
        elif value < least:
            raise ValueError(f"{name}: {key} must be at least {least}, got {value}")
        else:
            given[key] = operator.index(value)
    return _OPTIONS.get()._replace(**given)


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: float | None = None,
    suppress: bool | None = None,
) -> None:
    """Set how this thread prints arrays. None leaves an option as it is.

    `precision` is the most digits after the point. An array of more than `threshold` elements
    shows only `edgeitems` at each end of an axis. `suppress` shows small numbers without an exponent.

    >>> nd.set_printoptions(precision=2)
    >>> nd.asarray([nd.pi])
    NDArray([3.14])
    >>> nd.set_printoptions(precision=8)
    """
    values = (precision, threshold, edgeitems, linewidth, suppress)
    _OPTIONS.set(_changed("set_printoptions", **dict(zip(_Options._fields, values, strict=True))))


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
