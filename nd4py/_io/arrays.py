"""Saving and loading arrays, with NumPy's arguments. `allow_pickle` is accepted and has no effect."""

from __future__ import annotations

import contextlib
from typing import IO, Any, Literal, cast

from nd4py._core.arrays.lib import NDArray, as_operand
from nd4py._core.errors import FormatError, GraphError
from nd4py._io import npy, npz
from nd4py._io.files import File, get_name, get_path, open_output, read_up_to


class _EndOfFile(FormatError, EOFError):
    """As in NumPy, an `EOFError` ends a loop over arrays that were saved one after another."""


def get_values(value: Any, what: str) -> NDArray:
    array = as_operand(value, what)
    if not isinstance(array, NDArray):
        raise GraphError(f"{what}: needs values, got a graph variable")
    return array


def save(file: File, arr: Any, allow_pickle: bool = True) -> None:
    """Write an array in NumPy's .npy format, to a binary file or a path.

    A path gets the suffix ".npy" if it lacks it, and is replaced atomically.

    >>> import io
    >>> file = io.BytesIO()
    >>> nd.save(file, nd.arange(3))
    >>> nd.load(io.BytesIO(file.getvalue()))
    NDArray([0, 1, 2])
    """
    output, array = open_output(file, ".npy", "save"), get_values(arr, "save")
    with output as stream:
        npy.write_array(stream, array)


def _save_archive(
    what: str, file: File, unnamed: tuple[Any, ...], named: dict[str, Any], compress: bool
) -> None:
    numbered = {f"arr_{place}": value for place, value in enumerate(unnamed)}
    for name in named:
        if name in numbered or "\0" in name:
            raise ValueError(
                f"{what}: a name must not be that of an array given by position, nor have a NUL, got {name!r}"
            )
    arrays = {name: get_values(x, f"{what}: {name}") for name, x in (named | numbered).items()}
    with open_output(file, ".npz", what) as stream:
        npz.write_archive(stream, arrays, compress)


def savez(file: File, *args: Any, allow_pickle: bool = True, **kwds: Any) -> None:
    """Write several arrays in NumPy's .npz format. Those given by position are named "arr_0" on.

    A path gets the suffix ".npz" if it lacks it, and is replaced atomically.

    >>> import io
    >>> file = io.BytesIO()
    >>> nd.savez(file, [1, 2], w=nd.ones(2))
    >>> dict(nd.load(io.BytesIO(file.getvalue())))
    {'w': NDArray([1., 1.]), 'arr_0': NDArray([1, 2])}
    """
    _save_archive("savez", file, args, kwds, False)


def savez_compressed(file: File, *args: Any, allow_pickle: bool = True, **kwds: Any) -> None:
    """Write as `savez` does, with compression.

    >>> import io
    >>> file = io.BytesIO()
    >>> nd.savez_compressed(file, w=nd.zeros(10_000))
    >>> file.tell() < 1000
    True
    """
    _save_archive("savez_compressed", file, args, kwds, True)


def load(
    file: File,
    mmap_mode: Literal["r", "r+", "c"] | None = None,
    allow_pickle: bool = False,
    fix_imports: bool = True,
    encoding: str = "ASCII",
) -> Any:
    """Return the array of an .npy file, or for an .npz file a mapping to be closed after use.

    `mmap_mode` maps the .npy file at a path instead of reading it: read-only ("r"), writable ("r+")
    or copy-on-write ("c"). Pickles are never loaded, so the last three arguments have no effect.

    >>> import io
    >>> nd.load(io.BytesIO(b"x,y"))
    Traceback (most recent call last):
    nd4py.FormatError: load: the BytesIO must be in NumPy's format, got text that starts with 'x,y'
    """
    if mmap_mode not in (None, "r", "r+", "c"):
        raise ValueError(f"load: mmap_mode must be None, 'r', 'r+' or 'c', got {mmap_mode!r}")
    path = get_path(file, "load", "read")
    with (
        contextlib.nullcontext(cast("IO[bytes]", file))
        if path is None
        else open(path, "r+b" if mmap_mode == "r+" else "rb")
    ) as stream:
        what = f"load: {get_name(stream)}"
        start = bytes(read_up_to(stream, len(npy.MAGIC)))
        if start.startswith(npz.SIGNATURES):
            if not (hasattr(stream, "seekable") and stream.seekable()):
                raise ValueError(f"{what} is an .npz archive, which needs a file that can seek")
            return npz.Archive(path or stream, what)
        if mmap_mode and path is None:
            raise ValueError(
                f"load: mmap_mode needs a path, got {get_name(stream)} as an open file"
            )
        if not start:
            raise _EndOfFile(
                f"{what} must be in NumPy's format, got an empty file or the end of one"
            )
        header = npy.read_header(stream, what, start)
        if mmap_mode:
            return npy.map_data(stream, header, mmap_mode, what)
        return npy.read_data(stream, header, what)
