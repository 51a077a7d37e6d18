"""The tables of the ops that can be imported, which end docs/guides/importing.md."""

from __future__ import annotations

import itertools
from collections.abc import Iterable

import onnx

from nd4py._io.onnx import model as onnx_model
from nd4py._io.onnx.scopes import is_function
from nd4py._io.tensorflow import model as tensorflow_model

MARK = "<!-- `make generate` writes all that follows. -->"


def _table(names: Iterable[str]) -> list[str]:
    groups = itertools.groupby(
        sorted(set(names), key=lambda name: (name.lower(), name)), lambda name: name[0].upper()
    )
    return [
        "| | Ops |",
        "| --- | --- |",
        *(f"| {letter} | {', '.join(group)} |" for letter, group in groups),
    ]


def with_foreign_ops(page: str) -> str:
    """Return the page with current tables after its mark."""
    schemas = {schema.name: schema for schema in onnx.defs.get_all_schemas() if not schema.domain}
    converted = vars(onnx_model)["REGISTRY"].list_built_in()
    known = {name for name, schema in schemas.items() if name in converted or is_function(schema)}
    tensorflow = {*vars(tensorflow_model)["REGISTRY"].list_built_in(), *tensorflow_model.STRUCTURAL}
    lines = [
        f"{page.partition(MARK)[0]}{MARK}",
        "",
        f"### ONNX: {len(known)} of the {len(schemas)} ops up to op set {onnx.defs.onnx_opset_version()}",
        "",
        *_table(known),
        "",
        f"Not supported: {', '.join(sorted(schemas.keys() - known))}.",
        "",
        f"### TensorFlow: {len(tensorflow)} ops",
        "",
        *_table(tensorflow),
    ]
    return "\n".join([*lines, ""])
