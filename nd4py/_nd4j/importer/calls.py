"""Turns a node of a file into a call of the table's entry, or of an op of ours that has ND4J's form."""

from __future__ import annotations

from typing import Any

from nd4py._core.arrays.lib import asarray
from nd4py._core.dtypes import DataType
from nd4py._core.errors import FormatError, UnsupportedOpError
from nd4py._io.importer.const_eval import try_evaluate
from nd4py._nd4j.arg_mapping import get_arg_mapping
from nd4py._nd4j.importer.flat_graph import FlatNode
from nd4py._nd4j.op_table.legacy import LEGACY_OPS
from nd4py._nd4j.op_table.lookup import find_entry
from nd4py._nd4j.op_table.operands import read_constant, read_loss_weights
from nd4py._nd4j.op_table.registry import Arguments, Context, Entry, SurplusError
from nd4py._prims.dtypes import int64
from nd4py._prims.opdef import OP_REGISTRY, as_tuple
from nd4py._prims.reshape import reshape
from nd4py._prims.shape import cast

_REDUCTIONS = ("REDUCE", "INDEX_REDUCE", "SUMMARYSTATS")
# These ops build tables from the sizes that a node states, which would let a small file fill the memory.
_SIZE_LIMITS = {
    name: limit
    for names, limit in {
        "eye tri lin_space sequence_mask onehot pad mirror_pad": 1 << 22,
        "image_resize resize_area resize_bicubic resize_bilinear resize_nearest_neighbor": 1 << 15,
        "crop_and_resize": 1 << 15,
        "avgpool avgpool2d avgpool3dnew im2col col2im extract_image_patches": 1 << 13,
    }.items()
    for name in names.split()
}


def find_op_name(node: FlatNode) -> str | None:
    """Return the name under which we have the node's op, or None."""
    if node.op_name in ("var", "std") and node.family:  # older files put them among the means
        return LEGACY_OPS["SUMMARYSTATS", int(node.op_name == "std")]
    if node.family:
        return LEGACY_OPS.get((node.family, node.number))
    if entry := find_entry(node.op_name):
        return entry.name
    opdef = OP_REGISTRY.get(node.op_name)
    return node.op_name if opdef and (opdef.nd4j.class_name or not opdef.is_built_in) else None


def describe_op(node: FlatNode) -> str:
    """Return how messages refer to the node's op."""
    if node.family:
        return f"{node.op_name} ({node.family} {node.number})".lstrip()
    return node.op_name or f"the op with the hash {node.number}"


def _get_flag(node: FlatNode, name: str, default: bool) -> bool:
    return bool((node.properties.get(name) or [default])[0])


def _translate_legacy(
    node: FlatNode, entry: Entry, inputs: list[Any]
) -> tuple[list[Any], Arguments]:
    """A legacy op keeps its scalar, its axes and its flags in fields of their own."""
    # Java's classes add numbers that no kernel reads, such as the start of a sum.
    is_reduction = node.family.startswith(_REDUCTIONS)
    count = (
        entry.count_required("t") if is_reduction else sum(s.letter == "t" for s in entry.settings)
    )
    numbers = node.arguments["t"] or [p for p in node.properties.get("p", []) if type(p) is float]
    arguments: Arguments = {"i": [], "t": numbers[:count], "b": [], "d": []}
    if node.family.startswith("SCALAR"):
        scalar = inputs[1] if len(inputs) > 1 else node.scalar
        if scalar is None:
            raise FormatError("needs a scalar, got none")
        if len(entry.inputs) > 1:
            inputs = [inputs[0], reshape(scalar, ())]
        else:
            inputs, arguments["t"] = inputs[:1], read_constant("the scalar", scalar)
    elif is_reduction:
        arguments["i"] = node.axes
        arguments["b"] = node.arguments["b"][:1] or [_get_flag(node, "keepDims", False)]
        if entry.name in ("reduce_variance", "reduce_stdev"):
            arguments["b"].append(_get_flag(node, "biasCorrected", True))
    elif node.family == "RANDOM" and entry.takes_context and not inputs:
        if entry.name == "lin_space" or "shape" not in node.properties:
            raise UnsupportedOpError("needs its shape as an input or a property, got neither")
        inputs = [asarray(node.properties["shape"], int64)]
    return inputs, arguments


def _drop_repetitions(entry: Entry, count: int, arguments: Arguments) -> Arguments:
    """Some of Java's classes add their arguments again each time that a graph is loaded."""
    try:
        entry.bind(count, arguments)
    except SurplusError as error:
        for letter, values in arguments.items():
            lengths = [s.length for s in entry.settings if s.letter == letter]
            most = len(values) if None in lengths else sum(filter(None, lengths))
            for period in range(most, 0, -1) if len(values) > most else ():
                if values == values[:period] * (len(values) // period):
                    return _drop_repetitions(entry, count, arguments | {letter: values[:period]})
        raise UnsupportedOpError(str(error).removeprefix(f"{entry.name}: ")) from None
    return arguments


def _check_sizes(entry: Entry, inputs: list[Any], integers: list[int]) -> None:
    limit, places = _SIZE_LIMITS[entry.name], enumerate(entry.convert_inputs(inputs))
    known = (try_evaluate(x) for place, x in places if entry.holds_integers(place))
    largest = max(
        [*integers, *(int(x.max()) for x in known if x is not None and x.size)], default=0
    )
    if largest > limit:
        raise UnsupportedOpError(f"a size must be at most {limit}, got {largest}")


def _call_own_op(
    name: str, node: FlatNode, inputs: list[Any], context: Context, dtype: DataType | None
) -> list[Any]:
    mapping, arguments = get_arg_mapping(name), node.arguments
    if not mapping.accepts(len(inputs), arguments):
        raise UnsupportedOpError(f"cannot take {len(inputs)} inputs and the arguments {arguments}")
    if name == "range":
        inputs = [reshape(x, ()) for x in inputs]
        arguments = arguments | {"d": [dtype]} if dtype else arguments
    elif name.endswith("_loss") and len(inputs) == 3 and mapping.opdef.is_built_in:
        inputs = [inputs[0], read_loss_weights(inputs[1]), inputs[2]]
    operands, attrs = mapping.call(inputs, arguments)
    if not inputs:  # the bounds of a range, which takes no memory as a node
        operands = [x + cast(context.zero, x.dtype) for x in operands]
    return list(as_tuple(mapping.opdef.apply(operands, attrs)))


def call_op(
    name: str, node: FlatNode, inputs: list[Any], context: Context, dtype: DataType | None
) -> list[Any]:
    """Return the outputs of a node whose op `find_op_name` found. The file gives the first one `dtype`."""
    entry, arguments = find_entry(name), node.arguments
    if entry is None:
        return _call_own_op(name, node, inputs, context, dtype)
    takes_axes = node.family.startswith("REDUCE") and node.family != "REDUCE_3"
    if takes_axes and inputs[1:] and 0 in inputs[1]._dims:
        return inputs[:1]  # an empty array of axes means none of them, as in TensorFlow
    if node.family:
        inputs, arguments = _translate_legacy(node, entry, inputs)
    if name in _SIZE_LIMITS:
        _check_sizes(entry, inputs, arguments["i"])
    if dtype and any(s.letter == "d" for s in entry.settings):
        # Without this, a value would be rounded to the default type first.
        arguments = arguments | {"d": [dtype]}
    return entry(inputs, _drop_repetitions(entry, len(inputs), arguments), context)
