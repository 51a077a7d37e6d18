"""Paths and file objects, whatever the format."""

from __future__ import annotations

import contextlib
import errno
import io
import os
import stat
from collections.abc import Iterator
from typing import IO, Any, TypeAlias

File: TypeAlias = str | bytes | os.PathLike[Any] | IO[bytes]
CHUNK = 1 << 20  # bounds the copies that compressing streams make

# What code raises when a file's parsed description has the wrong structure or values.
CONTENT_ERRORS = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)

# An array of ND4J begins with the name of its allocation mode, after that name's length.
ND4J_ARRAY_SIGNATURES = tuple(
    bytes([0, len(mode)]) + mode
    for mode in (b"DIRECT", b"HEAP", b"JAVACPP", b"LONG_SHAPE", b"MIXED_DATA_TYPES")
)
_SIGNATURES = {
    **dict.fromkeys(ND4J_ARRAY_SIGNATURES, "an array of ND4J; nd.load_nd4j reads it"),
    b"version https://git-lfs": "a Git LFS pointer; fetch the data with `git lfs pull`",
    b"\x1f\x8b": "gzip data; pass gzip.open(path) instead",
    b"\x93NUMPY": "an .npy array; nd.load reads it",
    b"\x89HDF": "an HDF5 file",
    b"PAR1": "a Parquet file; read it with pandas, Polars or PyArrow, then use nd.asarray",
    **{bytes([0x80, n]): "a pickle, which could run code and is never loaded" for n in range(2, 6)},
}


def get_path(file: File, what: str, method: str) -> str | None:
    """Return a path as text, or None for a binary file object that has `method`."""
    if isinstance(file, bytes) and b"\0" in file:
        raise TypeError(
            f"{what}: file must be a path or a binary file, got data; pass io.BytesIO(data) instead"
        )
    if isinstance(file, str | bytes | os.PathLike):
        return os.fsdecode(file)
    if isinstance(file, io.TextIOBase) or not hasattr(file, method):
        raise TypeError(f"{what}: file must be a path or a binary file, got {type(file).__name__}")
    return None


def open_input(file: File, what: str) -> contextlib.AbstractContextManager[IO[bytes]]:
    """Return a context with a stream to read that can seek."""
    path = get_path(file, what, "read")
    if path is not None:
        return open(path, "rb")
    stream: Any = file
    can_seek = getattr(stream, "seekable", bool)()
    return contextlib.nullcontext(stream if can_seek else io.BytesIO(stream.read()))


def get_name(stream: Any) -> str:
    """Return how messages refer to an open file."""
    name = getattr(stream, "name", None)
    return repr(name) if isinstance(name, str) and name else f"the {type(stream).__name__}"


def is_nd4j_graph(head: bytes) -> bool:
    """Return whether a file's first 64 bytes are those of a SameDiff graph.

    It has no signature, but its root table comes first, after a list of 5 or more fields.
    """
    root = int.from_bytes(head[:4], "little")
    fields = root - int.from_bytes(head[root : root + 4], "little")
    size = int.from_bytes(head[fields : fields + 2], "little")
    return root + 4 <= len(head) and 4 <= fields <= root - size and size >= 14 and size % 2 == 0


def is_dl4j_model(head: bytes) -> bool:
    """Return whether a file is a zip archive whose first member is that of DL4J's `ModelSerializer`."""
    return head.startswith(b"PK") and head.startswith(b"configuration.json", 30)


def describe_content_error(error: Exception) -> str:
    """Return the cause behind one of `CONTENT_ERRORS`."""
    return f"it lacks {error}" if isinstance(error, KeyError) else str(error)


def describe(head: bytes) -> str:
    """Say what a file of the wrong format is, from its first bytes."""
    if is_dl4j_model(head):
        return "a model of DL4J, which holds layers and not a SameDiff graph"
    for signature, kind in _SIGNATURES.items():
        if head.startswith(signature):
            return kind
    if is_nd4j_graph(head):
        return "a graph of ND4J; nd.import_nd4j reads it"
    text = head.decode("utf-8-sig", "replace")
    if "".join(text.split()).isprintable() and "\ufffd" not in text[:-1]:
        return f"text that starts with {text[:24]!r}" if head else "an empty file"
    return f"data that starts with {head[:8]!r}"


def count_bytes_left(stream: Any) -> int | None:
    """Return how much a plain file has after its position; None if only reading can tell."""
    if isinstance(stream, io.BytesIO):
        start = stream.tell()
        return stream.seek(0, os.SEEK_END) - stream.seek(start)
    if isinstance(getattr(stream, "raw", stream), io.FileIO):
        status = os.fstat(stream.fileno())
        if stat.S_ISREG(status.st_mode):
            return int(status.st_size - stream.tell())
    return None


def read_up_to(stream: IO[bytes], size: int) -> bytearray:
    """Read `size` bytes, or all that there are. Memory is taken only as they arrive."""
    data = bytearray()
    while len(data) < size and (chunk := stream.read(min(size - len(data), CHUNK))):
        data += chunk
    return data


def write_all(stream: IO[bytes], data: Any) -> None:
    """Write a buffer of bytes, also to a stream that takes only a part at a time."""
    rest = memoryview(data)
    while rest:
        chunk = rest[: 16 * CHUNK]
        written: int | None = stream.write(chunk)
        if written is None and isinstance(stream, io.RawIOBase):
            raise BlockingIOError(errno.EAGAIN, "needs a blocking file, got one that would block")
        rest = rest[len(chunk) if written is None else written :]


@contextlib.contextmanager
def open_replacement(path: str) -> Iterator[IO[bytes]]:
    """Open a file that takes the place of `path` once the block has ended without an error.

    A link is followed, permissions stay, and whoever has mapped the old file keeps its data.
    """
    try:
        old = os.stat(path)
    except FileNotFoundError:
        old = None
    if old and not stat.S_ISREG(old.st_mode):  # a pipe or a device must stay what it is
        with open(path, "wb") as stream:
            yield stream
        return
    if old and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".nd4py-{os.urandom(8).hex()}.tmp")
    try:
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if old else 0o666)
        with open(descriptor, "wb") as stream:
            yield stream
            if old:
                _inherit(descriptor, old)
                stream.flush()
                os.fsync(descriptor)  # or a power cut could lose both versions
        os.replace(draft, target)
    except BaseException as error:
        with contextlib.suppress(OSError):
            os.unlink(draft)
        if isinstance(error, OSError) and error.errno and error.filename in (draft, None):
            raise OSError(error.errno, error.strerror, path) from None
        raise


def _inherit(descriptor: int, old: os.stat_result) -> None:
    # Only root may give a file away, and some file systems have neither owners nor modes.
    for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
        with contextlib.suppress(OSError):
            os.fchown(descriptor, owner, group)
    with contextlib.suppress(OSError):
        os.fchmod(descriptor, stat.S_IMODE(old.st_mode))


def open_output(file: File, suffix: str, what: str) -> contextlib.AbstractContextManager[IO[bytes]]:
    """Return a context with the stream to write to. A path gets `suffix` if it lacks it."""
    path = get_path(file, what, "write")
    if path is None:
        return contextlib.nullcontext(file)  # type: ignore[arg-type]
    return open_replacement(path if path.endswith(suffix) else path + suffix)
