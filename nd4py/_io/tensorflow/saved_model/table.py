"""The sorted table in a checkpoint's index file, which has LevelDB's layout.

The file is a series of blocks, each followed by a byte for its compression and a checksum. A footer
locates the index block, whose values locate the other blocks.
"""

from __future__ import annotations

from collections.abc import Iterator

from nd4py._core.errors import FormatError
from nd4py._io.importer.source import make_format_error
from nd4py._io.tensorflow.saved_model.checksum import compute_masked_crc32c

MAGIC = bytes.fromhex("57fb808b247547db")
FOOTER_SIZE = 48
_TRAILER_SIZE = 5
_KEY_GROWTH = 64  # of a block's keys over its bytes; TensorFlow writes every 16th key in full


def _read_varints(data: bytes, at: int, count: int, what: str) -> tuple[list[int], int]:
    """Return `count` numbers, and the position after them."""
    numbers = []
    for _ in range(count):
        number = 0
        for length, byte in enumerate(data[at : at + 10]):
            number |= (byte & 0x7F) << 7 * length
            if byte < 0x80:
                break
        else:
            raise FormatError(f"{what} is damaged: a number must end within 10 bytes and its block")
        numbers.append(number)
        at += length + 1
    return numbers, at


def _read_block(data: bytes, offset: int, size: int, what: str) -> Iterator[tuple[bytes, bytes]]:
    """Yield the keys and values of a block. A key is stored without what it shares with the last."""
    end, where = offset + size, f"{what} is damaged: the block at byte {offset}"
    if size < 4 or end + _TRAILER_SIZE > len(data) - FOOTER_SIZE:
        raise FormatError(f"{where} must lie within the file's {len(data)} bytes, got {size} bytes")
    stored = int.from_bytes(data[end + 1 : end + _TRAILER_SIZE], "little")
    if (found := compute_masked_crc32c(data[offset : end + 1])) != stored:
        raise FormatError(f"{where} must have the checksum {stored:#x}, got {found:#x}")
    if data[end]:
        raise FormatError(f"{where} must not be compressed, got the method {data[end]}")
    restarts = int.from_bytes(data[end - 4 : end], "little")
    if 4 * restarts + 4 > size:
        raise FormatError(f"{where} has {size} bytes, too few for its {restarts} restart points")
    block, at, key, total = data[offset : end - 4 - 4 * restarts], 0, b"", 0
    while at < len(block):
        (shared, own, length), at = _read_varints(block, at, 3, what)
        total += shared + own
        if shared > len(key) or at + own + length > len(block) or total > _KEY_GROWTH * size:
            raise FormatError(f"{where} must hold each of its entries, got one that is too long")
        key = key[:shared] + block[at : at + own]
        at += own + length
        yield key, block[at - length : at]


def read_table(data: bytes, what: str) -> dict[bytes, bytes]:
    """Return all entries of a table."""
    if len(data) < FOOTER_SIZE or not data.endswith(MAGIC):
        raise make_format_error(what, "the index of a checkpoint", data)
    (_, _, offset, size), _ = _read_varints(data[-FOOTER_SIZE:], 0, 4, what)
    entries: dict[bytes, bytes] = {}
    end = 0
    for _, handle in _read_block(data, offset, size, what):
        (start, length), _ = _read_varints(handle, 0, 2, what)
        if start < end:
            raise FormatError(f"{what} is damaged: a block must follow byte {end}, got {start}")
        entries.update(_read_block(data, start, length, what))
        end = start + length
    return entries
