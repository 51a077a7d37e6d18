"""The ops of TensorArrays and TensorLists. A TensorArray's value travels as its flow, the last input."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from nd4py._core.arrays.lib import asarray
from nd4py._core.dtypes import DataType
from nd4py._core.errors import UnsupportedOpError
from nd4py._io.importer.const_eval import make_vector
from nd4py._io.importer.node import ForeignNode
from nd4py._io.tensorflow.attributes import Opaque
from nd4py._io.tensorflow.converters.shapes import cut
from nd4py._io.tensorflow.operands import (
    as_scalar,
    gather,
    get_lengths,
    read_number,
    read_numbers,
    read_sizes,
    read_type,
    take_larger,
)
from nd4py._io.tensorflow.registry import converts
from nd4py._io.tensorflow.tensor_list import TensorList
from nd4py._ops.array_api import size
from nd4py._ops.joining import stack
from nd4py._ops.padding import pad_or_crop
from nd4py._prims.asserts import assert_shape
from nd4py._prims.dtypes import int32, int64
from nd4py._prims.opdef import Array
from nd4py._prims.shape import broadcast_like, concat, merge_axes
from nd4py._prims.symbolic_shapes import get_sizes, is_traced, make_shape, replace_size


def _read_hint(x: Array) -> list[Any] | None:
    """A scalar stands for an unknown rank."""
    return read_numbers(x) if x.ndim and x._dims[0] >= 0 else None


def _list(node: ForeignNode, place: int = 0, hint: Any = None) -> TensorList:
    node._ignore("dtype", "element_dtype")
    rows = node.inputs[place]
    if not isinstance(rows, TensorList):
        raise UnsupportedOpError("a list must be made by an op of the graph, got a tensor")
    return rows.refine_shape(hint)


def _gather(rows: TensorList, places: Array) -> Array:
    few = 0 <= places._dims[0] <= len(rows.writes)
    found = rows.elements(read_numbers(places)) if few else None
    return gather("TensorList", rows.stack(), places, 0) if found is None else stack(found)


def _join(rows: TensorList) -> tuple[Array, Array]:
    count = rows.length()
    found = None if is_traced(count) else rows.elements(range(count))
    if found is not None:
        return concat(found), make_vector([size(x, 0) for x in found])
    x = rows.stack()
    return merge_axes(x, [2, *[1] * (x.ndim - 2)]), broadcast_like(
        as_scalar(size(x, 1), int64), make_shape(get_sizes(x, [0]))
    )


def _element_shape(rows: TensorList, dtype: DataType) -> Array:
    if rows.array is None and not rows.writes:
        return asarray(-1, dtype) if rows.hint is None else make_vector(rows.hint, dtype)
    return make_vector(get_lengths(rows.stack())[1:], dtype)


def _split(rows: TensorList, x: Array, lengths: Array) -> TensorList:
    for place, part in enumerate(cut("TensorList", x, 0, read_numbers(lengths))):
        rows = rows.write(place, part, True)
    return rows


@converts("TensorArrayV3")
def _new_array(node: ForeignNode) -> Any:
    # These attributes are only about memory.
    node._ignore("clear_after_read", "identical_element_shapes", "tensor_array_name")
    hint, grows = node.attribute("element_shape", None), node.attribute("dynamic_size", False)
    return Opaque(), TensorList(read_type(node, "dtype"), read_number(node.inputs[0]), hint, grows)


@converts("TensorListReserve", "EmptyTensorList")
def _new_list(node: ForeignNode) -> Any:
    count = read_number(node.inputs[1]) if node.op_type == "TensorListReserve" else 0
    return TensorList(read_type(node, "element_dtype"), count, _read_hint(node.inputs[0]))


@converts("TensorListFromTensor")
def _from_tensor(node: ForeignNode) -> Any:
    return TensorList(read_type(node, "element_dtype"), 0).replace_array(node.inputs[0])


@converts("TensorListScatter", "TensorListScatterV2")
def _scatter_new(node: ForeignNode) -> Any:
    count = 0 if node.input(3) is None else take_larger(read_number(node.inputs[3]), 0)
    return TensorList(read_type(node, "element_dtype"), count).scatter(
        node.inputs[1], node.inputs[0], True
    )


@converts("TensorListSplit")
def _split_new(node: ForeignNode) -> Any:
    return _split(TensorList(read_type(node, "element_dtype"), 0), node.inputs[0], node.inputs[2])


@converts("TensorListSetItem")
def _set_item(node: ForeignNode) -> Any:
    grows = node.attribute("resize_if_index_out_of_bounds", False)
    return _list(node).write(read_number(node.inputs[1]), node.inputs[2], grows)


@converts("TensorListStack")
def _stack(node: ForeignNode) -> Any:
    x, count = (
        _list(node, 0, _read_hint(node.inputs[1])).stack(),
        node.attribute("num_elements", -1),
    )
    if count in (-1, x._dims[0]):
        return x
    return assert_shape(
        x, make_shape(replace_size(x, 0, count)), node.op_type, "the list must have shape"
    )


@converts("TensorListPopBack")
def _pop(node: ForeignNode) -> Any:
    rows = _list(node, 0, _read_hint(node.inputs[1]))
    x = rows.stack()
    return rows.replace_array(x[:-1]), x[-1]


@converts("TensorListResize")
def _resize(node: ForeignNode) -> Any:
    rows = _list(node)
    x = rows.stack()
    return rows.replace_array(
        pad_or_crop(x, make_shape(replace_size(x, 0, read_sizes(node, 1)[0])))
    )


@converts("TensorListConcat", "TensorListConcatV2", "TensorArrayConcatV3")
def _concat(node: ForeignNode) -> Any:
    rest = node.attribute("element_shape_except0", None)
    if node.op_type == "TensorArrayConcatV3":
        return _join(_list(node, -1, None if rest is None else [-1, *rest]))
    hint = (
        node.attribute("element_shape", None)
        if node.input(1) is None
        else _read_hint(node.inputs[1])
    )
    return _join(_list(node, 0, hint))


_OPS: dict[str, Callable[..., Any]] = {
    "TensorArrayCloseV3": lambda _node, _handle: [],
    "TensorArrayGatherV3": lambda node, _handle, places, _flow: _gather(
        _list(node, -1, node.attribute("element_shape", None)), places
    ),
    "TensorArrayReadV3": lambda node, _handle, place, _flow: _list(node, -1).read(
        read_number(place)
    ),
    "TensorArrayScatterV3": lambda node, _handle, places, x, _flow: _list(node, -1).scatter(
        places, x
    ),
    "TensorArraySizeV3": lambda node, _handle, _flow: as_scalar(_list(node, -1).length(), int32),
    "TensorArraySplitV3": lambda node, _handle, x, lengths, _flow: _split(
        _list(node, -1), x, lengths
    ),
    "TensorArrayWriteV3": lambda node, _handle, place, x, _flow: _list(node, -1).write(
        read_number(place), x
    ),
    "TensorListElementShape": lambda node, _rows: _element_shape(
        _list(node), read_type(node, "shape_type")
    ),
    "TensorListGather": lambda node, _rows, places, shape: _gather(
        _list(node, 0, _read_hint(shape)), places
    ),
    "TensorListGetItem": lambda node, _rows, place, shape: _list(node, 0, _read_hint(shape)).read(
        read_number(place)
    ),
    "TensorListLength": lambda node, _rows: as_scalar(_list(node).length(), int32),
    "TensorListPushBack": lambda node, rows, x: _list(node).write(rows.length(), x, True),
    "TensorListScatterIntoExistingList": lambda node, _rows, x, places: _list(node).scatter(
        places, x, True
    ),
}
converts(*_OPS)(lambda node: _OPS[node.op_type](node, *node.inputs))
