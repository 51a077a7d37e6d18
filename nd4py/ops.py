"""ND4J's op objects, under ND4J's class names. docs/reference/ops.md lists them."""

from typing import Any as _Any

from nd4py._core.publishing import publish as _publish
from nd4py._io.importer.mappings import PropertyMapping
from nd4py._nd4j.arg_mapping import CustomOpDescriptor
from nd4py._nd4j.builder import DynamicCustomOpsBuilder
from nd4py._nd4j.classes import BaseLossBp, MeshGrid, Range
from nd4py._nd4j.classes import make_op_classes as _make_op_classes
from nd4py._nd4j.differential_function import DifferentialFunction
from nd4py._nd4j.dynamic_custom_op import DynamicCustomOp, OpType

globals().update(_make_op_classes() | globals())  # a class that is written out keeps its name
__all__ = _publish(globals())


def __getattr__(name: str) -> _Any:  # tells type checkers that there are more names than they see
    raise AttributeError(f"module 'nd4py.ops' has no attribute {name!r}")
