"""A fused group of element-wise ops as one array statement."""

from __future__ import annotations

from typing import Any

from nd4py._backend.elementwise import HALVES, apply_op, convert, find_signature, is_elementwise
from nd4py._backend.layouts import ANY_ORDER
from nd4py._backend.statements import compute_array, make_leaf, walk_expression
from nd4py._compiler.native.signature import StepFunction
from nd4py._compiler.native.values import Unsuitable, Value, get_size
from nd4py._compiler.simplify import CAST
from nd4py._ir.graph import Node
from nd4py._ir.variable import SDVariable


def translate_group(nodes: list[Node], output: SDVariable) -> tuple[StepFunction, list[SDVariable]]:
    """Return the function and its inputs, if all ops are cheap enough to be inline."""
    f, inputs = StepFunction(), list[SDVariable]()
    found: dict[SDVariable, Any] = {}
    sizes = {size: f.b.const(size) for size in output._dims if size >= 0}

    def read(x: SDVariable) -> Any:
        if x not in found:
            inputs.append(x)
            value = f.add_input(x, x.ndim - 1 if x.ndim and x._dims[-1] != 1 else ANY_ORDER)
            for axis, size in enumerate(x._dims):
                sizes.setdefault(size, get_size(f.b, value, axis))
            is_scalar = value.elements and len(value.elements) == 1
            found[x] = value.elements[0] if is_scalar else make_leaf(value.get_array())  # type: ignore[index]
        return found[x]

    for node in nodes:
        opdef, (out,), args = node.opdef, node.outputs, list(map(read, node.inputs))
        if out.dtype in HALVES or (opdef is CAST and node.inputs[0].dtype.is_complex):
            raise Unsuitable
        if opdef is CAST:
            found[out] = convert(f.b, args[0], out.dtype)
        elif is_elementwise(opdef) and opdef.is_built_in:
            signature = find_signature(opdef, tuple(x.dtype for x in node.inputs))
            found[out] = apply_op(f.b, opdef.name, signature, args)
        if found.get(out, NotImplemented) is NotImplemented:
            raise Unsuitable
    if any(x.kind == "loop_call" for x in walk_expression(found[output])):
        raise Unsuitable
    array = compute_array(f.b, found[output], [sizes[size] for size in output._dims], output.dtype)
    f.finish([Value(output.dtype, output._dims, None, array)])
    return f, inputs
