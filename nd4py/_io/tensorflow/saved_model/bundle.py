"""A tensor bundle, TensorFlow's checkpoint: an index that locates each tensor in one of the data files."""

from __future__ import annotations

import collections
import math
import os
from typing import IO, Any

from nd4py._core.arrays.lib import NDArray, bytes_of
from nd4py._core.dtypes import DataType
from nd4py._core.errors import FormatError, UnsupportedOpError
from nd4py._io.importer.source import open_beside
from nd4py._io.npy import Header, read_data
from nd4py._io.tensorflow.attributes import read_data_type, read_shape
from nd4py._io.tensorflow.proto import parse_message
from nd4py._io.tensorflow.saved_model.checksum import compute_masked_crc32c
from nd4py._io.tensorflow.saved_model.table import read_table
from nd4py._prims.creation import zeros

_PREFIX = "variables/variables"


def _encode_signed(number: int) -> bytes:
    """Return a number in the code that sorts as numbers do: a 1 for each byte, then 7 bits for each."""
    length = max(number, ~number).bit_length() // 7 + 1
    marks = ((1 << length) - 1) << 7 * length
    return (number % (1 << 8 * length) ^ marks).to_bytes(length, "big")


def _make_slice_key(key: str, extents: Any) -> bytes:
    """Return the key of a part of a tensor. A length of -1 stands for a whole axis."""
    numbers = [n for extent in extents for n in (extent.start, extent.length or -1)]
    rank = bytes([1, len(extents)]) if extents else b"\0"
    name = key.encode().replace(b"\0", b"\0\xff")
    return b"".join([b"\0", name, b"\0\1", rank, *map(_encode_signed, numbers)])


class Bundle:
    """The checkpoint beside a SavedModel's file. A tensor is read, and checked, when it is asked for."""

    def __init__(self, model_path: str | None, what: str) -> None:
        self.model_path, self.what = model_path, what
        with self._open("index") as stream:
            self._index_what = f"{what}: its file '{_PREFIX}.index'"
            self._entries = read_table(stream.read(), self._index_what)
        self._header = self._parse("BundleHeader", b"", "a header")
        if self._header.endianness:
            raise FormatError(f"{self._index_what} must be little-endian, got a big-endian one")
        self._tensors: dict[str, NDArray] = {}
        self._bytes_read: collections.Counter[int] = collections.Counter()  # by shard

    def read(self, key: str) -> NDArray:
        """Return a tensor, which a partitioned variable stores in slices."""
        if key not in self._tensors:
            entry = self._parse("BundleEntry", key.encode(), f"the tensor {key!r}")
            self._tensors[key] = (self._join if entry.slices else self._read_entry)(key, entry)
        return self._tensors[key]

    def _open(self, ending: str) -> IO[bytes]:
        return open_beside(self.model_path, f"{_PREFIX}.{ending}", self.what)

    def _parse(self, kind: str, key: bytes, wanted: str) -> Any:
        if key not in self._entries:
            raise FormatError(f"{self._index_what} must have {wanted}, got none")
        return parse_message(kind, self._entries[key], f"{self._index_what}, for {wanted},")

    def _read_header(self, key: str, entry: Any) -> Header:
        dtype, shape = read_data_type(entry.dtype), read_shape(entry.shape)
        if not isinstance(dtype, DataType):
            raise UnsupportedOpError(f"variables must hold numbers or bools, got {dtype}")
        if shape is None or min(shape, default=0) < 0:
            raise FormatError(f"{self._index_what} must give the shape of {key!r}, got {shape}")
        return Header(dtype, tuple(shape), False, False)

    def _read_entry(self, key: str, entry: Any) -> NDArray:
        header, shard, count = self._read_header(key, entry), entry.shard, self._header.shard_count
        if entry.size != header.nbytes or entry.offset < 0 or not 0 <= shard < count:
            raise FormatError(
                f"{self._index_what} must give {key!r} {header.nbytes} bytes in one of {count} shards, "
                f"got {entry.size} at offset {entry.offset} of shard {shard}"
            )
        ending = f"data-{shard:05}-of-{count:05}"
        what = f"{self.what}: the tensor {key!r} in its file '{_PREFIX}.{ending}'"
        with self._open(ending) as stream:
            length = os.fstat(stream.fileno()).st_size
            header.check_length(max(0, length - entry.offset), what)
            self._bytes_read[shard] += entry.size
            if self._bytes_read[shard] > length:
                raise FormatError(f"{what} must have bytes of its own, got those of other tensors")
            stream.seek(min(entry.offset, length))
            is_bool = header.dtype is DataType.BOOL
            array = read_data(
                stream, header._replace(dtype=DataType.UBYTE) if is_bool else header, what
            )
        if (found := compute_masked_crc32c(bytes_of(array))) != entry.checksum:
            raise FormatError(
                f"{what} is damaged: it must have the checksum {entry.checksum:#x}, got {found:#x}"
            )
        return array != 0 if is_bool else array

    def _join(self, key: str, entry: Any) -> NDArray:
        header, parts = self._read_header(key, entry), []
        error = FormatError(
            f"{self._index_what} must have slices that make up {key!r}, {header.dtype} of shape "
            f"{header.shape}, got others"
        )
        for extents in (x.extent for x in entry.slices):
            own = self._parse(
                "BundleEntry", _make_slice_key(key, extents), f"each slice of {key!r}"
            )
            place = tuple(slice(x.start, x.start + x.length if x.length else None) for x in extents)
            parts.append((place, self._read_entry(key, own)))
        if sum(part.size for _, part in parts) != math.prod(header.shape):
            raise error
        whole, filled = zeros(header.shape, header.dtype), zeros(header.shape, DataType.BOOL)
        for place, part in parts:
            fits = len(place) == whole.ndim and whole[place].shape == part.shape
            if not fits or part.dtype is not whole.dtype:
                raise error
            whole[place], filled[place] = part, True
        if not filled.all():
            raise error
        return whole
