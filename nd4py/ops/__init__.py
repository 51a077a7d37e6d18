"""ND4J's op objects, under ND4J's class names. docs/ops.md lists them."""

from typing import Any as _Any

from nd4py.ops import _gates, _gathering, _losses, _products  # noqa: F401 (registers their ops)
from nd4py.ops._builder import DynamicCustomOpsBuilder
from nd4py.ops._classes import BaseLossBp, MeshGrid, Range
from nd4py.ops._classes import op_classes as _op_classes
from nd4py.ops._custom_op import DynamicCustomOp, OpType
from nd4py.ops._function import DifferentialFunction
from nd4py.ops._layouts import CustomOpDescriptor
from nd4py.ops._mappings import PropertyMapping

__all__ = [
    "BaseLossBp",
    "CustomOpDescriptor",
    "DifferentialFunction",
    "DynamicCustomOp",
    "DynamicCustomOpsBuilder",
    "MeshGrid",
    "OpType",
    "PropertyMapping",
    "Range",
]

_derived = {name: kind for name, kind in _op_classes().items() if name not in __all__}
globals().update(_derived)
__all__ += sorted(_derived)


def __getattr__(name: str) -> _Any:  # tells type checkers that there are more names than they see
    raise AttributeError(f"module 'nd4py.ops' has no attribute {name!r}")
