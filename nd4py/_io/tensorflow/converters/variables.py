"""Ops that read a variable, whose handle is its array. `ResourceGather` is among the other gathers."""

from __future__ import annotations

from typing import Any

from nd4py._core.arrays.lib import asarray
from nd4py._io.importer.const_eval import get_shape
from nd4py._io.importer.node import ForeignNode
from nd4py._io.tensorflow.operands import read_type
from nd4py._io.tensorflow.registry import converts, register_formulas
from nd4py._prims.dtypes import int32

register_formulas(DisableCopyOnRead=lambda _x: [], VarIsInitializedOp=lambda _x: asarray(True))


@converts("ReadVariableOp")
def _read(node: ForeignNode) -> Any:
    node._ignore("dtype")
    (x,) = node.inputs
    return x


@converts("VariableShape")
def _shape(node: ForeignNode) -> Any:
    return get_shape(node.inputs[0], read_type(node, "out_type", int32))
