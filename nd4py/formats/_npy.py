"""One array as a stream in NumPy's .npy format. `what` names the caller and the file in errors."""

from __future__ import annotations

import math
import sys
from typing import IO, Any, NamedTuple

from nd4py._core.arrays.lib import NDArray, bytes_of, new_filled, over_bytes
from nd4py._core.dtypes import DataType
from nd4py._core.errors import FormatError
from nd4py._core.runtime.lib import RANK_LIMIT
from nd4py.formats._files import bytes_left, describe, read_up_to, write_all

MAGIC = b"\x93NUMPY"
_ALIGNMENT = 64
_LONGEST_HEADER = 10_000  # a longer one could exhaust Python's parser
# NumPy writes ml_dtypes' bfloat16 as "<V2", and plain bytes as "|V2".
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

    def over(self, data: Any, what: str) -> NDArray:
        return over_bytes(what, data, self.dtype, self.shape, self.fortran, self.swapped)

    def check_length(self, available: int, what: str) -> None:
        if available < self.nbytes:
            raise FormatError(
                f"{what} is cut off: {self.dtype} of shape {self.shape} needs {self.nbytes} bytes, got {available}"
            )


def write_array(stream: IO[bytes], array: NDArray) -> None:
    """Write version 1.0, whose header has room for any of our shapes."""
    data = bytes_of(array)
    descr = array.dtype.str
    fortran = array.flags.fnc
    text = f"{{'descr': {descr!r}, 'fortran_order': {fortran}, 'shape': {array.shape}, }}"
    text += " " * (-(len(MAGIC) + 4 + len(text) + 1) % _ALIGNMENT) + "\n"
    write_all(stream, MAGIC + b"\1\0" + len(text).to_bytes(2, "little") + text.encode())
    write_all(stream, data)


def _header_part(stream: IO[bytes], size: int, what: str) -> bytearray:
    part = read_up_to(stream, size)
    if len(part) < size:
        raise FormatError(f"{what} is cut off inside its header")
    return part


def _parse(text: str, what: str) -> dict[str, Any]:
    import ast
    import re

    try:
        fields = ast.literal_eval(re.sub(r"(?<=\d)L\b", "", text))  # Python 2 wrote sizes as 3L
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        fields = None
    if not (
        isinstance(fields, dict)
        and fields.keys() == {"descr", "fortran_order", "shape"}
        and isinstance(fields["fortran_order"], bool)
        and isinstance(fields["shape"], tuple)
        and all(type(size) is int and size >= 0 for size in fields["shape"])
    ):
        raise FormatError(
            f"{what} has a damaged header: needs descr, fortran_order and shape, got {text.strip()[:120]!r}"
        )
    return fields


def _data_type(descr: Any, what: str) -> DataType:
    if not isinstance(descr, str):
        raise FormatError(f"{what} must hold numbers, got structured records: {str(descr)[:120]}")
    code = descr.lstrip("<>|=")
    if code not in _TYPES or (code == "V2" and descr != "<V2"):
        kind = _OTHER_DATA.get(code[:1], "another type")
        raise FormatError(f"{what} must hold numbers of an nd.DataType, got {kind} ({descr!r})")
    return _TYPES[code]


def read_header(stream: IO[bytes], what: str, start: bytes = b"") -> Header:
    """Read up to the data. `start` is what the caller has read of the magic string."""
    start += read_up_to(stream, len(MAGIC) - len(start))
    if not (start and MAGIC.startswith(start)):
        found = describe(start + read_up_to(stream, 58))
        raise FormatError(f"{what} must be in NumPy's format, got {found}")
    major, minor = _header_part(stream, 2, what)
    if major not in (1, 2, 3) or minor:
        raise FormatError(f"{what} must have .npy version 1.0, 2.0 or 3.0, got {major}.{minor}")
    size = int.from_bytes(_header_part(stream, 2 if major == 1 else 4, what), "little")
    if size > _LONGEST_HEADER:
        raise FormatError(
            f"{what} is damaged or holds structured records: "
            f"its header must have at most {_LONGEST_HEADER} bytes, got {size}"
        )
    fields = _parse(_header_part(stream, size, what).decode(errors="replace"), what)
    dtype, shape = _data_type(fields["descr"], what), fields["shape"]
    if len(shape) > RANK_LIMIT:
        raise FormatError(f"{what} must have at most {RANK_LIMIT} dimensions, got {len(shape)}")
    if math.prod(filter(None, shape)) * dtype.width > sys.maxsize:
        raise FormatError(f"{what} has a damaged header: its shape overflows 64 bits")
    return Header(dtype, shape, fields["fortran_order"], fields["descr"].startswith(">"))


def read_data(stream: Any, header: Header, what: str) -> NDArray:
    """Read what follows a header, and no more. Memory is taken only for data that exists."""
    available = bytes_left(stream)
    if available is None:
        data = read_up_to(stream, header.nbytes)
        header.check_length(len(data), what)
        return header.over(data, what)
    header.check_length(available, what)
    array = new_filled(what, header.shape, None, header.dtype, "F" if header.fortran else "C")
    memory, done = memoryview(bytes_of(array)), 0
    while done < len(memory) and (count := stream.readinto(memory[done:])):
        done += count
    header.check_length(done, what)
    return header.over(memory, what) if header.swapped else array


def map_data(stream: IO[bytes], header: Header, mode: str, what: str) -> NDArray:
    """Map what follows a header: read-only ("r"), writable ("r+") or copy-on-write ("c")."""
    import mmap

    header.check_length(bytes_left(stream) or 0, what)
    access = {"r": mmap.ACCESS_READ, "r+": mmap.ACCESS_WRITE, "c": mmap.ACCESS_COPY}[mode]
    start = stream.tell()
    mapping = mmap.mmap(stream.fileno(), start + header.nbytes, access=access)
    array = header.over(memoryview(mapping)[start:], what)
    if array.flags.owndata and array.size:
        raise FormatError(
            f"{what} must be little-endian and aligned to be mapped; load it without mmap_mode"
        )
    return array
