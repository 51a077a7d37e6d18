"""The ops of TensorArrays and TensorLists. A TensorArray's value travels as its flow, the last input."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from nd4py._core.arrays.lib import asarray
from nd4py._core.dtypes import DataType
from nd4py._core.errors import UnsupportedOpError
from nd4py.formats._foreign.nodes import ForeignNode
from nd4py.formats._foreign.values import vector
from nd4py.formats._tensorflow.attributes import Opaque
from nd4py.formats._tensorflow.operands import (
    gathered,
    larger,
    lengths_of,
    number_of,
    numbers_of,
    scalar_of,
    sizes_in,
    type_of,
)
from nd4py.formats._tensorflow.rows import Rows
from nd4py.formats._tensorflow.shapes import cut
from nd4py.formats._tensorflow.table import converts
from nd4py.ops._dimensions import is_traced, resized, sized, sizes_of
from nd4py.ops._fitting import fitted
from nd4py.ops._joining import stack
from nd4py.ops._record import Array
from nd4py.ops._shapes import broadcast_like, concat, merge_axes, require_shape
from nd4py.ops._sizes import size
from nd4py.ops._types import int32, int64


def _hint(x: Array) -> list[Any] | None:
    """A scalar stands for an unknown rank."""
    return numbers_of(x) if x.ndim and x._dims[0] >= 0 else None


def _list(node: ForeignNode, place: int = 0, hint: Any = None) -> Rows:
    node._ignore("dtype", "element_dtype")
    rows = node.inputs[place]
    if not isinstance(rows, Rows):
        raise UnsupportedOpError("a list must be made by an op of the graph, got a tensor")
    return rows.hinted(hint)


def _gather(rows: Rows, places: Array) -> Array:
    few = 0 <= places._dims[0] <= len(rows.writes)
    found = rows.elements(numbers_of(places)) if few else None
    return gathered("TensorList", rows.stacked(), places, 0) if found is None else stack(found)


def _joined(rows: Rows) -> tuple[Array, Array]:
    count = rows.length()
    found = None if is_traced(count) else rows.elements(range(count))
    if found is not None:
        return concat(found), vector([size(x, 0) for x in found])
    x = rows.stacked()
    return merge_axes(x, [2, *[1] * (x.ndim - 2)]), broadcast_like(
        scalar_of(size(x, 1), int64), sized(sizes_of(x, [0]))
    )


def _element_shape(rows: Rows, dtype: DataType) -> Array:
    if rows.array is None and not rows.writes:
        return asarray(-1, dtype) if rows.hint is None else vector(rows.hint, dtype)
    return vector(lengths_of(rows.stacked())[1:], dtype)


def _split(rows: Rows, x: Array, lengths: Array) -> Rows:
    for place, part in enumerate(cut("TensorList", x, 0, numbers_of(lengths))):
        rows = rows.written(place, part, True)
    return rows


@converts("TensorArrayV3")
def _new_array(node: ForeignNode) -> Any:
    # These attributes are only about memory.
    node._ignore("clear_after_read", "identical_element_shapes", "tensor_array_name")
    hint, grows = node.attribute("element_shape", None), node.attribute("dynamic_size", False)
    return Opaque(), Rows(type_of(node, "dtype"), number_of(node.inputs[0]), hint, grows)


@converts("TensorListReserve", "EmptyTensorList")
def _new_list(node: ForeignNode) -> Any:
    count = number_of(node.inputs[1]) if node.op_type == "TensorListReserve" else 0
    return Rows(type_of(node, "element_dtype"), count, _hint(node.inputs[0]))


@converts("TensorListFromTensor")
def _from_tensor(node: ForeignNode) -> Any:
    return Rows(type_of(node, "element_dtype"), 0).holding(node.inputs[0])


@converts("TensorListScatter", "TensorListScatterV2")
def _scatter_new(node: ForeignNode) -> Any:
    count = 0 if node.input(3) is None else larger(number_of(node.inputs[3]), 0)
    return Rows(type_of(node, "element_dtype"), count).scattered(
        node.inputs[1], node.inputs[0], True
    )


@converts("TensorListSplit")
def _split_new(node: ForeignNode) -> Any:
    return _split(Rows(type_of(node, "element_dtype"), 0), node.inputs[0], node.inputs[2])


@converts("TensorListSetItem")
def _set_item(node: ForeignNode) -> Any:
    grows = node.attribute("resize_if_index_out_of_bounds", False)
    return _list(node).written(number_of(node.inputs[1]), node.inputs[2], grows)


@converts("TensorListStack")
def _stack(node: ForeignNode) -> Any:
    x, count = _list(node, 0, _hint(node.inputs[1])).stacked(), node.attribute("num_elements", -1)
    if count in (-1, x._dims[0]):
        return x
    return require_shape(x, sized(resized(x, 0, count)), node.op_type, "the list must have shape")


@converts("TensorListPopBack")
def _pop(node: ForeignNode) -> Any:
    rows = _list(node, 0, _hint(node.inputs[1]))
    x = rows.stacked()
    return rows.holding(x[:-1]), x[-1]


@converts("TensorListResize")
def _resize(node: ForeignNode) -> Any:
    rows = _list(node)
    x = rows.stacked()
    return rows.holding(fitted(x, sized(resized(x, 0, sizes_in(node, 1)[0]))))


@converts("TensorListConcat", "TensorListConcatV2", "TensorArrayConcatV3")
def _concat(node: ForeignNode) -> Any:
    rest = node.attribute("element_shape_except0", None)
    if node.op_type == "TensorArrayConcatV3":
        return _joined(_list(node, -1, None if rest is None else [-1, *rest]))
    hint = node.attribute("element_shape", None) if node.input(1) is None else _hint(node.inputs[1])
    return _joined(_list(node, 0, hint))


_OPS: dict[str, Callable[..., Any]] = {
    "TensorArrayCloseV3": lambda _node, _handle: [],
    "TensorArrayGatherV3": lambda node, _handle, places, _flow: _gather(
        _list(node, -1, node.attribute("element_shape", None)), places
    ),
    "TensorArrayReadV3": lambda node, _handle, place, _flow: _list(node, -1).read(number_of(place)),
    "TensorArrayScatterV3": lambda node, _handle, places, x, _flow: _list(node, -1).scattered(
        places, x
    ),
    "TensorArraySizeV3": lambda node, _handle, _flow: scalar_of(_list(node, -1).length(), int32),
    "TensorArraySplitV3": lambda node, _handle, x, lengths, _flow: _split(
        _list(node, -1), x, lengths
    ),
    "TensorArrayWriteV3": lambda node, _handle, place, x, _flow: _list(node, -1).written(
        number_of(place), x
    ),
    "TensorListElementShape": lambda node, _rows: _element_shape(
        _list(node), type_of(node, "shape_type")
    ),
    "TensorListGather": lambda node, _rows, places, shape: _gather(
        _list(node, 0, _hint(shape)), places
    ),
    "TensorListGetItem": lambda node, _rows, place, shape: _list(node, 0, _hint(shape)).read(
        number_of(place)
    ),
    "TensorListLength": lambda node, _rows: scalar_of(_list(node).length(), int32),
    "TensorListPushBack": lambda node, rows, x: _list(node).written(rows.length(), x, True),
    "TensorListScatterIntoExistingList": lambda node, _rows, x, places: _list(node).scattered(
        places, x, True
    ),
}
converts(*_OPS)(lambda node: _OPS[node.op_type](node, *node.inputs))
