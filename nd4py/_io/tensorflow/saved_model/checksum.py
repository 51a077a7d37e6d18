"""CRC-32C, which guards a checkpoint's blocks and tensors. Python's own CRC has another polynomial.

A CRC is linear: that of `a + b` is that of `a`, advanced by the length of `b`, xor that of `b`. So the
32-bit words of a long row can be lanes that advance together, and the lanes are folded in halves at the end.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy

_POLYNOMIAL = 0x82F63B78
_PREFIX = bytes.fromhex("54641f64")  # takes a state of 0 to all ones, with which a CRC starts
_ROW_LEVEL = 14  # a row of 2**14 words stays in the cache
_MASK_OFFSET = 0xA282EAD8


@functools.cache
def _build_tables(level: int) -> Any:
    """Return what each value of each byte of a state becomes after `2**level` words of zeros."""
    if level:
        return _advance(_build_tables(level - 1).reshape(-1), level - 1).reshape(4, 256)
    states = numpy.arange(256, dtype="<u4") << numpy.array([[0], [8], [16], [24]], "<u4")
    for _ in range(32):
        states = (states >> 1) ^ (states & 1) * _POLYNOMIAL
    return states


def _advance(states: Any, level: int) -> Any:
    tables, parts = _build_tables(level), states.view("u1").reshape(-1, 4)
    result = tables[0].take(parts[:, 0])
    for place in range(1, 4):
        result ^= tables[place].take(parts[:, place])
    return result


def compute_crc32c(data: Any) -> int:
    """Return the CRC-32C of a buffer of bytes."""
    view = memoryview(data)
    level = min(_ROW_LEVEL, (len(view) // 4 + 1).bit_length())
    width = 4 << level
    first = len(view) % width
    head = _PREFIX + bytes(view[:first])
    head = bytes(-len(head) % width) + head  # leading zeros leave a state of 0 as it is
    lanes = numpy.zeros(1 << level, "<u4")
    for part in head, view[first:]:
        for row in numpy.frombuffer(part, "<u4").reshape(-1, len(lanes)):
            lanes = _advance(lanes, level) ^ row
    for half in reversed(range(level)):
        lanes = _advance(lanes[: 1 << half], half) ^ lanes[1 << half :]
    return int(_advance(lanes, 0)[0]) ^ 0xFFFFFFFF


def compute_masked_crc32c(data: Any) -> int:
    """Return the checksum as it is stored: rotated, and with an offset."""
    crc = compute_crc32c(data)
    return ((crc >> 15 | crc << 17) + _MASK_OFFSET) & 0xFFFFFFFF
