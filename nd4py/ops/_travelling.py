"""Pickling the functions of users' ops, so that they reach other processes."""

from __future__ import annotations

import copyreg
import importlib
import sys
from typing import Any

from nd4py._core.arrays.lib import OpFunction
from nd4py._core.errors import UnsupportedOpError
from nd4py.ops._record import RECORDS, Record, function_of
from nd4py.ops._user_ops import is_users_op, python_op


def _home_of(record: Record) -> str | None:
    """Return a module that holds the op's function. Importing it elsewhere will register the op."""
    for name, module in list(sys.modules.items()):
        values = (
            [] if name in ("__main__", "__mp_main__") else getattr(module, "__dict__", {}).values()
        )
        if any(type(x) is OpFunction and x._record is record for x in list(values)):
            return name
    return None


def _reduced(function: Any) -> Any:
    record = function._record
    if record.recipe is None:
        return function.__reduce__()
    token, arguments = record.recipe
    return _op_from_pickle, (
        record.op_name,
        token,
        arguments,
        None if arguments else _home_of(record),
    )


def _op_from_pickle(name: str, token: bytes, arguments: tuple[Any, ...], home: str | None) -> Any:
    """Stored pickles call this as `nd4py._op_from_pickle`, so its name and arguments are fixed.

    An op in Python takes the place of another of its name, as when a notebook's cell has run again.
    """
    if home is not None and not is_users_op(name):
        importlib.import_module(home)
    own = RECORDS[name].recipe if is_users_op(name) else None
    if own is not None and (own.token == token or own.arguments == arguments):
        return function_of(RECORDS[name])
    if not arguments:
        raise UnsupportedOpError(
            f"needs the custom op {name!r}, whose kernel is compiled; import the module that registers it "
            "in this process first"
        )
    function = python_op(name, *arguments, True)  # type: ignore[call-arg]
    RECORDS[name].recipe = RECORDS[name].recipe._replace(token=token)
    return function


_op_from_pickle.__module__ = "nd4py"
copyreg.pickle(OpFunction, _reduced)
