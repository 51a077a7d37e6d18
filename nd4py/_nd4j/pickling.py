"""Pickling the functions of users' ops, so that they reach other processes."""

from __future__ import annotations

import copyreg
import importlib
import sys
from typing import Any

from nd4py._core.arrays.lib import OpFunction
from nd4py._core.errors import UnsupportedOpError
from nd4py._nd4j.custom_ops import is_users_op, register_python_op
from nd4py._prims.opdef import OP_REGISTRY, OpDef, make_function


def _find_defining_module(opdef: OpDef) -> str | None:
    """Return a module that holds the op's function. Importing it elsewhere will register the op."""
    for name, module in list(sys.modules.items()):
        values = (
            [] if name in ("__main__", "__mp_main__") else getattr(module, "__dict__", {}).values()
        )
        if any(type(x) is OpFunction and x._opdef is opdef for x in list(values)):
            return name
    return None


def _reduce_function(function: Any) -> Any:
    opdef = function._opdef
    if opdef.pickle_spec is None:
        return function.__reduce__()
    token, arguments = opdef.pickle_spec
    return _op_from_pickle, (
        opdef.op_name,
        token,
        arguments,
        None if arguments else _find_defining_module(opdef),
    )


def _op_from_pickle(name: str, token: bytes, arguments: tuple[Any, ...], home: str | None) -> Any:
    """Stored pickles call this as `nd4py._op_from_pickle`, so its name and arguments are fixed.

    An op in Python takes the place of another of its name, as when a notebook's cell has run again.
    """
    if home is not None and not is_users_op(name):
        importlib.import_module(home)
    own = OP_REGISTRY[name].pickle_spec if is_users_op(name) else None
    if own is not None and (own.token == token or own.arguments == arguments):
        return make_function(OP_REGISTRY[name])
    if not arguments:
        raise UnsupportedOpError(
            f"needs the custom op {name!r}, whose kernel is compiled; import the module that registers it "
            "in this process first"
        )
    function = register_python_op(name, *arguments, True)  # type: ignore[call-arg]
    OP_REGISTRY[name].pickle_spec = OP_REGISTRY[name].pickle_spec._replace(token=token)
    return function


_op_from_pickle.__module__ = "nd4py"
copyreg.pickle(OpFunction, _reduce_function)
