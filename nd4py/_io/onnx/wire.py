"""Reading a model's large tensors straight from its file, so that no weight is ever in memory twice.

Protocol Buffers would keep the file's bytes and a parsed copy beside our arrays. This walks the fields that lead
to the initializers' raw data, and leaves the rest of the message to the library.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import IO

from nd4py._core.arrays.lib import NDArray
from nd4py._core.dtypes import DataType
from nd4py._io.npy import Header, read_data

_LENGTH_DELIMITED = 2
# The tags of ModelProto.graph, GraphProto.initializer and TensorProto.raw_data.
_PATH = tuple(number << 3 | _LENGTH_DELIMITED for number in (7, 5, 9))
_FIXED_BYTES = {1: 8, 5: 4}  # by wire type
_LARGE_BYTES = 1 << 12


def _read_varint(stream: IO[bytes]) -> int:
    value = 0
    for shift in range(0, 70, 7):
        (byte,) = stream.read(1)
        value |= (byte & 127) << shift
        if byte < 128:
            return value
    raise ValueError("a number is too long")


def _encode_varint(value: int) -> bytes:
    count = max(-(-value.bit_length() // 7), 1)
    return bytes(value >> 7 * place & 127 | 128 * (place + 1 < count) for place in range(count))


def _list_fields(stream: IO[bytes], end: int) -> Iterator[tuple[int, int, int]]:
    """Yield the tag, the start and the end of each field, with the stream at its content."""
    start = stream.tell()
    while start < end:
        tag = _read_varint(stream)
        length = _FIXED_BYTES[tag & 7] if tag & 7 not in (0, 2) else _read_varint(stream)
        stop = stream.tell() + length * bool(tag & 7)
        if stop > end:
            raise ValueError("a field is cut off")
        yield tag, start, stop
        start = stream.seek(stop)


def _strip(stream: IO[bytes], end: int, depth: int, tensors: list[NDArray | None]) -> bytes:
    pieces, kept = [], stream.tell()
    for tag, start, stop in _list_fields(stream, end):
        if tag != _PATH[depth]:
            continue
        content = stream.tell()
        if depth == 1:
            tensors.append(None)
        elif depth == 2:
            tensors[-1] = None  # the last of several counts
        if depth and stop - content < _LARGE_BYTES:
            continue
        stream.seek(kept)
        pieces.append(stream.read(start - kept))
        stream.seek(content)
        if depth == 2:
            header = Header(DataType.UINT8, (stop - content,), False, False)
            tensors[-1] = read_data(stream, header, "a tensor")
        else:
            inner = _strip(stream, stop, depth + 1, tensors)
            pieces += _encode_varint(tag), _encode_varint(len(inner)), inner
        kept = stop
    stream.seek(kept)
    return b"".join([*pieces, stream.read(end - kept)])


def split_model(stream: IO[bytes], size: int) -> tuple[bytes, list[NDArray | None]]:
    """Return the next `size` bytes without large raw data, and that data or None for each initializer.

    What is no message comes back as it is, for the library to refuse.
    """
    start = stream.tell()
    tensors: list[NDArray | None] = []
    try:
        return _strip(stream, start + size, 0, tensors), tensors
    except (ValueError, KeyError):
        stream.seek(start)
        return stream.read(), []
