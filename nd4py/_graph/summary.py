"""A `SameDiff` graph as text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from nd4py._ir.variable import VariableType
from nd4py._prims.opdef import get_public_shape


def format_table(rows: Sequence[Sequence[Any]]) -> list[str]:
    """Return lines with the cells in columns. A cell that is not printable stands escaped."""
    cells = [[str(x) if str(x).isprintable() else repr(x) for x in row] for row in rows]
    widths = [min(max(map(len, column)), 48) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def format_summary(graph: Any) -> str:
    """Return what `SameDiff.summary` shows."""
    variables, ops = graph.variables(), graph.ops()
    stored = sum(x.size for x in variables if x.variable_type is VariableType.VARIABLE)
    listed = [(x.name, x.variable_type.name, x.dtype, get_public_shape(x)) for x in variables]
    wired = [
        (op.op_name(), ", ".join(op.arg_names()), ", ".join(op.output_variables_names()))
        for op in ops
    ]
    return "\n".join(
        [
            f"{len(variables)} variables, {len(ops)} ops, {stored:,} parameters",
            f"Inputs: {graph.inputs()}  Outputs: {graph.outputs()}  Losses: {graph.get_loss_variables()}",
            "",
            *format_table([("Variable", "Kind", "Type", "Shape"), *listed]),
            "",
            *format_table([("Op", "Inputs", "Outputs"), *wired]),
        ]
    )
