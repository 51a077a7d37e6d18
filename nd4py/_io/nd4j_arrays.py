"""Arrays as `Nd4j.write` stores them.

A file has two buffers: the shape information, and then the data. Each begins with the name of an allocation
mode, its number of elements and the name of its type. All numbers are big-endian. The shape information is
`[rank, *shape, *strides, extras, element-wise stride, order]`, with strides that count elements.
"""

from __future__ import annotations

import contextlib
import math
import struct
from collections.abc import Sequence
from typing import IO, Any

from nd4py._core.arrays.lib import NDArray, asarray, bytes_of
from nd4py._core.descriptor import LongShapeDescriptor
from nd4py._core.dtypes import DataType
from nd4py._core.errors import DataTypeError, FormatError
from nd4py._core.lazy_imports import import_module
from nd4py._core.runtime.lib import RANK_LIMIT
from nd4py._io.arrays import get_values
from nd4py._io.files import (
    CHUNK,
    ND4J_ARRAY_SIGNATURES,
    File,
    describe,
    get_name,
    open_input,
    open_output,
    read_up_to,
    write_all,
)
from nd4py._io.npy import Header, read_data
from nd4py._prims.creation import zeros

_NEWEST_MODE = "MIXED_DATA_TYPES"
_LENGTH_BYTES = {"DIRECT": 4, "HEAP": 4, "JAVACPP": 4, "LONG_SHAPE": 8, _NEWEST_MODE: 8}
_TYPES = {dtype.name: dtype for dtype in DataType if not dtype.is_complex}
_OTHER_DATA = {
    "UTF8": "strings",
    "COMPRESSED": "compressed data; decompress the array in ND4J first",
}
_EMPTY_BIT = 8


class Layout:
    """What shape information says. `length` is the number of elements that the data must have."""

    def __init__(self, info: Sequence[int], what: str) -> None:
        rank = info[0] if info else -1
        if not 0 <= rank <= RANK_LIMIT or len(info) < 2 * rank + 4:
            raise FormatError(
                f"{what} must have shape information for 0 to {RANK_LIMIT} axes, got {list(info[:12])}"
            )
        self.what, self.extras, self.is_fortran = what, info[-3], info[-1] == ord("f")
        self.shape, self.strides = tuple(info[1 : rank + 1]), tuple(info[rank + 1 : 2 * rank + 1])
        if not rank and self.extras & _EMPTY_BIT:
            self.shape = (0,)
        if min(self.shape, default=0) < 0 or math.prod(filter(None, self.shape)) >= 1 << 59:
            raise FormatError(f"{what} must have a valid shape, got {self.shape}")
        self.length = math.prod(self.shape)
        if self.length:
            self._check_strides()

    def _check_strides(self) -> None:
        """ND4J copies a view before it writes it, so each element has its own place, and there are no gaps."""
        expected = 1
        for stride, size in sorted(zip(self.strides, self.shape, strict=True)):
            if size > 1 and stride != expected:
                raise FormatError(
                    f"{self.what} must have strides that fit the shape {self.shape}, got {self.strides}"
                )
            expected *= size

    def arrange(self, flat: NDArray) -> NDArray:
        """Return the data in this shape, and with these strides."""
        if flat.size < self.length:
            raise FormatError(
                f"{self.what} must have {self.length} elements for the shape {self.shape}, got {flat.size}"
            )
        if not self.length or not self.shape:
            return flat[: self.length].reshape(self.shape)
        if _is_vector(self.shape):
            found = flat[: self.length]
            if self.strides != (1, 1):
                return found[None] if self.shape[0] == 1 else found[:, None]
            return (
                found.reshape(self.shape[::-1]).T if self.is_fortran else found.reshape(self.shape)
            )
        ranks = [
            (-stride, size == 1) for stride, size in zip(self.strides, self.shape, strict=True)
        ]
        order = sorted(range(len(ranks)), key=ranks.__getitem__)
        in_memory = flat[: self.length].reshape([self.shape[axis] for axis in order])
        return in_memory.transpose([order.index(axis) for axis in range(len(order))])


def _is_vector(shape: Sequence[int]) -> bool:
    """ND4J gives a new row or column the strides (1, 1), and its kernels give the usual ones.

    We hold the former with the usual strides, and the latter as a view with a new axis, so both are saved as they came.
    """
    return len(shape) == 2 and 1 in shape


def _read_exactly(stream: IO[bytes], size: int, what: str) -> bytes:
    found = read_up_to(stream, size)
    if len(found) < size:
        raise FormatError(f"{what} is cut off: a header needs {size} more bytes, got {len(found)}")
    return bytes(found)


def _read_name(stream: IO[bytes], what: str, start: bytes = b"") -> str:
    size = int.from_bytes(start + _read_exactly(stream, 2 - len(start), what))
    return _read_exactly(stream, min(size, 32), what).decode("latin-1")


def _read_buffer(stream: IO[bytes], mode: str, what: str) -> NDArray:
    if mode not in _LENGTH_BYTES:
        raise FormatError(
            f"{what} must have an allocation mode among {list(_LENGTH_BYTES)}, got {mode!r}"
        )
    length = int.from_bytes(_read_exactly(stream, _LENGTH_BYTES[mode], what), signed=True)
    name = _read_name(stream, what)
    if name not in _TYPES:
        raise FormatError(
            f"{what} must hold numbers or bools, got {_OTHER_DATA.get(name, f'the type {name!r}')}"
        )
    if length < 0:
        raise FormatError(f"{what} must have a number of elements, got {length}")
    return read_data(stream, Header(_TYPES[name], (length,), False, True), what)


def load_nd4j(file: File) -> NDArray:
    """Read an array that `Nd4j.write` or `Nd4j.saveBinary` wrote, from a path or a binary file.

    The array keeps the file's type and order. A file object is left after the array, where the next may begin.

    >>> import io
    >>> file = io.BytesIO()
    >>> nd.save_nd4j(file, nd.arange(3))
    >>> nd.load_nd4j(io.BytesIO(file.getvalue()))
    NDArray([0, 1, 2])
    """
    with open_input(file, "load_nd4j") as stream:
        what, start = f"load_nd4j: {get_name(stream)}", stream.tell()
        head = bytes(read_up_to(stream, 64))
        if not any(s.startswith(head[: len(s)]) for s in ND4J_ARRAY_SIGNATURES if head):
            raise FormatError(
                f"{what} must be an array that Nd4j.write wrote, got {describe(head)}"
            )
        stream.seek(start)
        info = _read_buffer(stream, _read_name(stream, what), what)
        if not info.dtype.is_int_type or info.size > 2 * RANK_LIMIT + 4:
            raise FormatError(
                f"{what} must begin with shape information, got {info.size} elements of {info.dtype}"
            )
        layout = Layout(info.tolist(), what)
        first = bytes(read_up_to(stream, 1))
        if not first and not layout.length:  # an empty array may have no buffer
            with contextlib.suppress(TypeError, ValueError):
                return zeros(
                    layout.shape, LongShapeDescriptor.from_shape((), layout.extras).data_type
                )
        return layout.arrange(_read_buffer(stream, _read_name(stream, what, first), what))


def _encode_header(length: int, dtype: DataType) -> bytes:
    mode, name = (
        struct.pack(">H", len(text)) + text.encode() for text in (_NEWEST_MODE, dtype.name)
    )
    return mode + struct.pack(">q", length) + name


def _list_strides(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def _describe_layout(x: NDArray) -> list[int]:
    """Return the shape information of an array that has no gaps."""
    strides = [n // x.itemsize for n in x.strides]
    rows, columns = _list_strides(x.shape), _list_strides(x.shape[::-1])[::-1]
    is_fortran = x.flags.fnc or (strides == columns != rows)
    if _is_vector(x.shape) and x.size:
        is_fortran = is_fortran or strides[1] == 0
        strides = [1, 1] if 0 not in strides else columns if is_fortran else rows
    elif x.flags.c_contiguous or is_fortran:
        strides = columns if is_fortran else rows
    extras = LongShapeDescriptor.from_shape((), x.dtype).extras | _EMPTY_BIT * (not x.size)
    step = int(x.flags.c_contiguous or x.flags.f_contiguous)
    return [x.ndim, *x.shape, *strides, extras, step, ord("f" if is_fortran else "c")]


def save_nd4j(file: File, array: Any) -> None:
    """Write an array for `Nd4j.read` or `Nd4j.readBinary`, to a binary file or a path.

    The array keeps its order. A path is used as it is, and replaced atomically.

    >>> import io
    >>> file = io.BytesIO()
    >>> nd.save_nd4j(file, [1.0, 2.0])
    >>> file.getvalue()[2:18]
    b'MIXED_DATA_TYPES'
    """
    output, x = open_output(file, "", "save_nd4j"), get_values(array, "save_nd4j")
    if x.dtype.is_complex:
        raise DataTypeError(f"save_nd4j: array must have a type that ND4J has, got {x.dtype}")
    in_memory = x.transpose(sorted(range(x.ndim), key=lambda axis: -x.strides[axis]))
    if not in_memory.flags.c_contiguous:
        x = in_memory = asarray(x, order="C", copy=True)
    info = _describe_layout(x)
    bits = import_module("numpy").asarray(bytes_of(in_memory.reshape(-1))).view(f"u{x.itemsize}")
    with output as stream:
        write_all(
            stream, _encode_header(len(info), DataType.LONG) + struct.pack(f">{len(info)}q", *info)
        )
        write_all(stream, _encode_header(x.size, x.dtype))
        for start in range(0, x.size, CHUNK):
            write_all(stream, bits[start : start + CHUNK].astype(f">u{x.itemsize}").tobytes())
