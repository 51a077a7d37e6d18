"""Selections of the variables of a `SameDiff` graph."""

from __future__ import annotations

from typing import TYPE_CHECKING

from nd4py._ir.variable import SDVariable, VariableType

if TYPE_CHECKING:
    from nd4py._samediff.samediff import SameDiff


def list_trainable(sd: SameDiff) -> list[SDVariable]:
    stored = (x for x in sd.variables() if x._value is not None and x._role != "frozen")
    return [x for x in stored if x.dtype.is_fp_type and x not in sd._updates]


def list_unused_outputs(sd: SameDiff) -> list[SDVariable]:
    used = {*sd._updates.values(), *(x for node in sd._nodes for x in node.inputs)}
    return [x for node in sd._nodes for x in node.outputs if x not in used]


def list_stored(sd: SameDiff) -> list[SDVariable]:
    return [x for x in sd.variables() if x.variable_type is VariableType.VARIABLE]
