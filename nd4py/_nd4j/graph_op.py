"""The nodes of a `SameDiff` graph as op objects."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from nd4py._graph.editing import rewire
from nd4py._ir.graph import Node
from nd4py._nd4j.differential_function import DifferentialFunction
from nd4py._prims.opdef import OpDef


class GraphOp(DifferentialFunction):
    """Any node of a graph. Its inputs are in the order of the op's function."""

    def __init__(self, graph: Any, node: Node) -> None:
        super().__init__()
        self.same_diff, self.own_name, self._own = graph, node.outputs[0].name, node
        self._variables, self._output_variables = list(node.inputs), node.outputs

    def op_name(self) -> str:
        return self._own.opdef.op_name

    def _get_opdef(self) -> OpDef:
        return self._own.opdef

    def _connect(self) -> None:
        rewire(self.same_diff, self._own, self._variables, self._own.attrs)

    def _list_places(self) -> Sequence[int]:
        return range(len(self._variables))

    def properties_for_function(self) -> dict[str, Any]:
        return self._get_opdef().name_attrs(self._own.attrs)

    def _list_property_names(self) -> list[str]:
        return list(self.properties_for_function())

    def _set_properties(self, properties: Mapping[str, Any]) -> None:
        attrs = tuple({**self.properties_for_function(), **properties}.values())
        rewire(self.same_diff, self._own, self._own.inputs, self._get_opdef().normalise(attrs))

    def __repr__(self) -> str:
        return f"<op {self.op_name()} of {self.arg_names()} giving {self.output_variables_names()}>"
