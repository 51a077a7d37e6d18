"""Graphs, gradients and compilation. The public names are at the top level of nd4py."""

from nd4py.ops._record import Record as _Record
from nd4py.samediff._composed import ComposedOps as _ComposedOps
from nd4py.samediff._graph import SDVariable, VariableType
from nd4py.samediff._samediff import SameDiff
from nd4py.samediff._transforms import grad, jit, value_and_grad

__all__ = ["SDVariable", "SameDiff", "VariableType", "grad", "jit", "value_and_grad"]

_Record.compiler = _ComposedOps()
