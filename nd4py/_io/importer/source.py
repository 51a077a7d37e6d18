"""Reading a model's file, and saying what it is when it is no model."""

from __future__ import annotations

import os
from typing import Any

from nd4py._core.errors import FormatError
from nd4py._io.files import describe, get_name, open_input

UNEXPORTED = {
    **dict.fromkeys(
        (".pt", ".pth"),
        "a PyTorch file; export it first, with torch.onnx.export(model, example_inputs, 'model.onnx')",
    ),
    **dict.fromkeys(
        (".keras", ".h5", ".hdf5"),
        "a Keras file; export it first, with model.export('model.onnx', format='onnx'), or freeze it",
    ),
}


def read_source(source: Any, caller: str) -> tuple[bytes, str]:
    """Return the content of a path, a binary file, bytes or a protobuf message, and how errors begin."""
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source), f"{caller}: the data"
    if hasattr(source, "SerializeToString"):
        return source.SerializeToString(), f"{caller}: the {type(source).__name__}"
    if isinstance(source, str) and "{" in source and not os.path.exists(source):
        raise FileNotFoundError(
            f"{caller}: a str must be the path of a file that exists, got {source!r:.200}; "
            "pass a model's own content as bytes"
        )
    with open_input(source, caller) as stream:
        return stream.read(), f"{caller}: {get_name(stream)}"


def make_format_error(what: str, wanted: str, data: bytes) -> FormatError:
    """Return the error for data that does not parse."""
    head = data[:64]
    found = (
        "a zip archive; nd.SameDiff.load reads .ndg files"
        if head.startswith(b"PK")
        else describe(head)
    )
    if found.startswith("data"):
        found += ", which is cut off, damaged or of another format"
    found = UNEXPORTED.get(os.path.splitext(what.rstrip("'\""))[1].lower(), found)
    return FormatError(f"{what} must be {wanted}, got {found}")
