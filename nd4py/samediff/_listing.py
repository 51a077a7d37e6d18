"""The ops of a `SameDiff` graph as objects, and the graph as text."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from nd4py.ops._function import DifferentialFunction
from nd4py.ops._record import Record, shown_shape
from nd4py.samediff._graph import Node, VariableType


class GraphOp(DifferentialFunction):
    """Any node of a graph. Its inputs are in the order of the op's function."""

    def __init__(self, graph: Any, node: Node) -> None:
        super().__init__()
        self.same_diff, self.own_name, self._own = graph, node.outputs[0].name, node
        self._variables, self._output_variables = list(node.inputs), node.outputs

    def op_name(self) -> str:
        return self._own.record.op_name

    def _record(self) -> Record:
        return self._own.record

    def _connect(self) -> None:
        self.same_diff._rewire(self._own, self._variables, self._own.attrs)

    def _places(self) -> Sequence[int]:
        return range(len(self._variables))

    def properties_for_function(self) -> dict[str, Any]:
        return self._record().keywords(self._own.attrs)

    def _property_names(self) -> list[str]:
        return list(self.properties_for_function())

    def _set_properties(self, properties: Mapping[str, Any]) -> None:
        attrs = tuple({**self.properties_for_function(), **properties}.values())
        self.same_diff._rewire(self._own, self._own.inputs, self._record().normalise(attrs))

    def __repr__(self) -> str:
        return f"<op {self.op_name()} of {self.arg_names()} giving {self.output_variables_names()}>"


def table(rows: Sequence[Sequence[Any]]) -> list[str]:
    """Return lines with the cells in columns. A cell that is not printable stands escaped."""
    cells = [[str(x) if str(x).isprintable() else repr(x) for x in row] for row in rows]
    widths = [min(max(map(len, column)), 48) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def summary(graph: Any) -> str:
    """Return what `SameDiff.summary` shows."""
    variables, ops = graph.variables(), graph.ops()
    stored = sum(x.size for x in variables if x.variable_type is VariableType.VARIABLE)
    listed = [(x.name, x.variable_type.name, x.dtype, shown_shape(x)) for x in variables]
    wired = [
        (op.op_name(), ", ".join(op.arg_names()), ", ".join(op.output_variables_names()))
        for op in ops
    ]
    return "\n".join(
        [
            f"{len(variables)} variables, {len(ops)} ops, {stored:,} parameters",
            f"Inputs: {graph.inputs()}  Outputs: {graph.outputs()}  Losses: {graph.get_loss_variables()}",
            "",
            *table([("Variable", "Kind", "Type", "Shape"), *listed]),
            "",
            *table([("Op", "Inputs", "Outputs"), *wired]),
        ]
    )
