"""Graphs, gradients and compilation. The public names are at the top level of nd4py."""

from nd4py.ops._record import Record as _Record
from nd4py.samediff import _flow_gradients  # noqa: F401 (importing installs them)
from nd4py.samediff._composed import ComposedOps as _ComposedOps
from nd4py.samediff._control_flow import cond, fori_loop, scan, while_loop
from nd4py.samediff._custom_gradients import custom_jvp, custom_vjp
from nd4py.samediff._derivatives import grad, hessian, jacobian, jvp, value_and_grad, vjp
from nd4py.samediff._graph import SDVariable, VariableType
from nd4py.samediff._inspection import ExecutionPlan
from nd4py.samediff._jit import jit
from nd4py.samediff._plan_cache import release_memory
from nd4py.samediff._trees import tree_map
from nd4py.samediff._vmap import vmap

__all__ = [
    "ExecutionPlan",
    "SDVariable",
    "VariableType",
    "cond",
    "custom_jvp",
    "custom_vjp",
    "fori_loop",
    "grad",
    "hessian",
    "jacobian",
    "jit",
    "jvp",
    "release_memory",
    "scan",
    "tree_map",
    "value_and_grad",
    "vjp",
    "vmap",
    "while_loop",
]

_Record.compiler = _ComposedOps()
