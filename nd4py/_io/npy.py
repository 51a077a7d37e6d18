"""One array as a stream in NumPy's .npy format. `what` names the caller and the file in errors."""

from __future__ import annotations

import io
import math
import mmap
import sys
from typing import IO, Any, NamedTuple

from nd4py._core.arrays.lib import NDArray, bytes_of, new_filled, wrap_bytes
from nd4py._core.dtypes import DataType
from nd4py._core.errors import FormatError
from nd4py._core.lazy_imports import import_module
from nd4py._core.runtime.lib import RANK_LIMIT
from nd4py._io.files import count_bytes_left, describe, read_up_to, write_all

MAGIC = b"\x93NUMPY"
_LONGEST_HEADER = 10_000  # a longer one could exhaust Python's parser
_TYPES = {dtype.str[1:]: dtype for dtype in DataType}
_OTHER_DATA = {
    "O": "pickled Python objects, which could run code and are never loaded",
    "S": "strings",
    "U": "strings",
    "M": "dates",
    "m": "time spans",
    "V": "raw bytes",
}


class Header(NamedTuple):
    """What a file says about the data that follows."""

    dtype: DataType
    shape: tuple[int, ...]
    fortran: bool
    swapped: bool

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.width

    def wrap(self, data: Any, what: str) -> NDArray:
        return wrap_bytes(what, data, self.dtype, self.shape, self.fortran, self.swapped)

    def check_length(self, available: int, what: str) -> None:
        if available < self.nbytes:
            raise FormatError(
                f"{what} is cut off: {self.dtype} of shape {self.shape} needs {self.nbytes} bytes, got {available}"
            )


def write_array(stream: IO[bytes], array: NDArray) -> None:
    """Write version 1.0, whose header has room for any of our shapes."""
    fields = {"descr": array.dtype.str, "fortran_order": array.flags.fnc, "shape": array.shape}
    data, header = bytes_of(array), io.BytesIO()
    import_module("numpy.lib.format").write_array_header_1_0(header, fields)
    write_all(stream, header.getvalue())
    write_all(stream, data)


def _read_part(stream: IO[bytes], size: int, what: str) -> bytearray:
    part = read_up_to(stream, size)
    if len(part) < size:
        raise FormatError(f"{what} is cut off inside its header")
    return part


def _parse(text: bytearray, what: str) -> Header:
    parse = import_module("numpy.lib.format").read_array_header_2_0
    try:
        shape, fortran, dtype = parse(io.BytesIO(len(text).to_bytes(4, "little") + text))
    except Exception as error:  # NumPy lets the errors of Python's parser through
        raise FormatError(f"{what} has a damaged header: {error!s:.200}") from None
    if dtype.names is not None:
        raise FormatError(f"{what} must hold numbers, got structured records: {dtype!s:.120}")
    # NumPy writes ml_dtypes' bfloat16 as "<V2" and plain bytes as "|V2", but reads both alike.
    if dtype.str[1:] not in _TYPES or (dtype.kind == "V" and b"<V2" not in text):
        kind = _OTHER_DATA.get(dtype.kind, "another type")
        raise FormatError(f"{what} must hold numbers of an nd.DataType, got {kind} ({dtype.str!r})")
    if len(shape) > RANK_LIMIT:
        raise FormatError(f"{what} must have at most {RANK_LIMIT} dimensions, got {len(shape)}")
    is_valid = all(type(size) is int and size >= 0 for size in shape)
    if not is_valid or math.prod(filter(None, shape)) * dtype.itemsize > sys.maxsize:
        raise FormatError(
            f"{what} has a damaged header: its shape is negative or overflows 64 bits"
        )
    return Header(_TYPES[dtype.str[1:]], shape, fortran, not dtype.isnative)


def read_header(stream: IO[bytes], what: str, start: bytes = b"") -> Header:
    """Read up to the data. `start` is what the caller has read of the magic string."""
    start += read_up_to(stream, len(MAGIC) - len(start))
    if not (start and MAGIC.startswith(start)):
        found = describe(start + read_up_to(stream, 58))
        raise FormatError(f"{what} must be in NumPy's format, got {found}")
    major, minor = _read_part(stream, 2, what)
    if major not in (1, 2, 3) or minor:
        raise FormatError(f"{what} must have .npy version 1.0, 2.0 or 3.0, got {major}.{minor}")
    size = int.from_bytes(_read_part(stream, 2 if major == 1 else 4, what), "little")
    if size > _LONGEST_HEADER:
        raise FormatError(
            f"{what} is damaged or holds structured records: "
            f"its header must have at most {_LONGEST_HEADER} bytes, got {size}"
        )
    return _parse(_read_part(stream, size, what), what)


def read_data(stream: Any, header: Header, what: str) -> NDArray:
    """Read what follows a header, and no more. Memory is taken only for data that exists."""
    available = count_bytes_left(stream)
    if available is None:
        data = read_up_to(stream, header.nbytes)
        header.check_length(len(data), what)
        return header.wrap(data, what)
    header.check_length(available, what)
    array = new_filled(what, header.shape, None, header.dtype, "F" if header.fortran else "C")
    memory, done = memoryview(bytes_of(array)), 0
    while done < len(memory) and (count := stream.readinto(memory[done:])):
        done += count
    header.check_length(done, what)
    return header.wrap(memory, what) if header.swapped else array


def map_data(stream: IO[bytes], header: Header, mode: str, what: str) -> NDArray:
    """Map what follows a header: read-only ("r"), writable ("r+") or copy-on-write ("c")."""
    header.check_length(count_bytes_left(stream) or 0, what)
    access = {"r": mmap.ACCESS_READ, "r+": mmap.ACCESS_WRITE, "c": mmap.ACCESS_COPY}[mode]
    start = stream.tell()
    mapping = mmap.mmap(stream.fileno(), start + header.nbytes, access=access)
    array = header.wrap(memoryview(mapping)[start:], what)
    if array.flags.owndata and array.size:
        raise FormatError(
            f"{what} must be little-endian and aligned to be mapped; load it without mmap_mode"
        )
    return array
