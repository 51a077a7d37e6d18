"""Text files and raw files of numbers. NumPy reads and writes them, and takes the other arguments."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import Any

from nd4py._core.arrays.lib import NDArray, asarray, bind_method
from nd4py._core.errors import DataTypeError, UnsupportedOpError
from nd4py._core.lazy_imports import import_module
from nd4py._io.files import open_replacement
from nd4py._prims.opdef import ArrayLike

_COMPRESSORS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".lzma": "lzma"}


def _read(name: str, source: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    values = getattr(import_module("numpy"), name)(source, *arguments, **keywords)
    if hasattr(values, "mask"):
        raise UnsupportedOpError(
            f"{name}: usemask must be false, since nd4py has no masked arrays, got True; see filling_values"
        )
    try:
        # With `unpack`, columns of different types come as a list.
        if isinstance(values, list):
            return [*map(asarray, values)]
        # A copy owns its memory, and so can be resized. A raw file may be too large to hold twice.
        return asarray(values, copy=None if name == "fromfile" else True)
    except DataTypeError:
        raise DataTypeError(
            f"{name}: needs columns of numbers of one type, got strings, dates or named fields; choose "
            f"columns with usecols and pass a header with skiprows or skip_header, or use numpy.{name}"
        ) from None


def loadtxt(fname: Any, *args: Any, **kwargs: Any) -> Any:
    """Return the numbers of a text file without gaps. It takes the arguments of `numpy.loadtxt`.

    >>> nd.loadtxt(["1,2", "3,4"], delimiter=",").tolist()
    [[1.0, 2.0], [3.0, 4.0]]
    """
    return _read("loadtxt", fname, args, kwargs)


def genfromtxt(fname: Any, *args: Any, **kwargs: Any) -> Any:
    """Return the numbers of a text file with gaps. It takes the arguments of `numpy.genfromtxt`.

    >>> nd.genfromtxt(["1,", "3,4"], delimiter=",").tolist()
    [[1.0, nan], [3.0, 4.0]]
    """
    return _read("genfromtxt", fname, args, kwargs)


def fromstring(string: str, *args: Any, **kwargs: Any) -> NDArray:
    """Return the numbers in a string, which `sep` divides. It takes the arguments of `numpy.fromstring`.

    >>> nd.fromstring("1 2", dtype=int, sep=" ").tolist()
    [1, 2]
    """
    return asarray(_read("fromstring", string, args, kwargs))


def fromfile(file: Any, *args: Any, **kwargs: Any) -> NDArray:
    """Return the numbers of a file that `tofile` wrote. It takes the arguments of `numpy.fromfile`.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     nd.arange(2).tofile(f"{folder}/raw")
    ...     nd.fromfile(f"{folder}/raw", nd.int64).tolist()
    [0, 1]
    """
    return asarray(_read("fromfile", file, args, kwargs))


@contextlib.contextmanager
def _open_output(file: Any, compresses: bool) -> Iterator[Any]:
    """Yield an open file as it is, or a stream whose content replaces the file at a path."""
    if not isinstance(file, str | bytes | os.PathLike):
        yield file
        return
    path = os.fsdecode(file)
    with open_replacement(path) as stream:
        if compresses and (module := _COMPRESSORS.get(os.path.splitext(path)[1])):
            with import_module(module).open(stream, "wb") as packed:
                yield packed
        else:
            yield stream


def savetxt(fname: Any, X: ArrayLike, *args: Any, **kwargs: Any) -> None:
    """Write a vector or a matrix as text. It takes the arguments of `numpy.savetxt`.

    A path is replaced atomically. The text is UTF-8 unless `encoding` names another.

    >>> import sys
    >>> nd.savetxt(sys.stdout, [[1, 2]], fmt="%d", delimiter=",")
    1,2
    """
    numpy = import_module("numpy")
    if len(args) < 7:
        kwargs["encoding"] = kwargs.get("encoding") or "utf-8"
    with _open_output(fname, True) as stream:
        numpy.savetxt(stream, numpy.asarray(X), *args, **kwargs)


def tofile(self: NDArray, fid: Any, /, sep: str = "", format: str = "%s") -> None:
    """Write the elements' bytes, or with `sep` their text, in row-major order. A path is replaced atomically."""
    with _open_output(fid, False) as stream:
        import_module("numpy").asarray(self).tofile(stream, sep, format)


bind_method("tofile", tofile, True)
