"""Reading a model's file, and saying what it is when it is no model."""

from __future__ import annotations

import contextlib
import io
import os
from collections.abc import Iterator
from typing import IO, Any

from nd4py._core.errors import FormatError
from nd4py._io.files import describe, get_name, is_dl4j_model, open_input

UNEXPORTED = {
    **dict.fromkeys(
        (".pt", ".pth"),
        "a PyTorch file; export it first, with torch.onnx.export(model, example_inputs, 'model.onnx')",
    ),
    **dict.fromkeys(
        (".keras", ".h5", ".hdf5"),
        "a Keras file; export it first, with model.export('folder') for nd.import_tensorflow, "
        "or with model.export('model.onnx', format='onnx')",
    ),
}


@contextlib.contextmanager
def open_source(source: Any, caller: str) -> Iterator[tuple[IO[bytes], str]]:
    """Give the content of a path, a binary file, bytes or a protobuf message, and how errors begin."""
    if isinstance(source, bytes | bytearray | memoryview):
        yield io.BytesIO(source), f"{caller}: the data"
    elif hasattr(source, "SerializeToString"):
        yield io.BytesIO(source.SerializeToString()), f"{caller}: the {type(source).__name__}"
    elif isinstance(source, str) and "{" in source and not os.path.exists(source):
        raise FileNotFoundError(
            f"{caller}: a str must be the path of a file that exists, got {source!r:.200}; "
            "pass a model's own content as bytes"
        )
    else:
        with open_input(source, caller) as stream:
            yield stream, f"{caller}: {get_name(stream)}"


def read_source(source: Any, caller: str) -> tuple[bytes, str]:
    """Return all that `open_source` gives."""
    with open_source(source, caller) as (stream, what):
        return stream.read(), what


def open_beside(model_path: str | None, location: str, what: str) -> IO[bytes]:
    """Open a file with a model's data, which must lie in the model's folder."""
    if model_path is None:
        raise FormatError(
            f"{what} has its data in the file {location!r}, so the model must be given by its path"
        )
    folder = os.path.dirname(os.path.abspath(model_path))
    path = os.path.realpath(os.path.join(folder, location.replace("\0", "")))
    # A hub's cache links both the model and its data into one other folder.
    homes = os.path.realpath(folder), os.path.dirname(os.path.realpath(model_path))
    if os.path.isabs(location) or all(os.path.commonpath([path, home]) != home for home in homes):
        raise FormatError(f"{what} must have its data inside the model's folder, got {location!r}")
    if not os.path.isfile(path):
        raise FormatError(f"{what} needs the file {location!r} beside the model, got none")
    with open(path, "rb") as stream:
        if stream.read(23) == b"version https://git-lfs":
            raise FormatError(
                f"{what} has a Git LFS pointer as {location!r}; fetch the data with `git lfs pull`"
            )
    return open(path, "rb")


def make_format_error(what: str, wanted: str, data: bytes) -> FormatError:
    """Return the error for data that does not parse."""
    head = data[:64]
    found = (
        "a zip archive; nd.SameDiff.load reads .ndg files"
        if head.startswith(b"PK") and not is_dl4j_model(head)
        else describe(head)
    )
    if found.startswith("data"):
        found += ", which is cut off, damaged or of another format"
    found = UNEXPORTED.get(os.path.splitext(what.rstrip("'\""))[1].lower(), found)
    return FormatError(f"{what} must be {wanted}, got {found}")
