"""Packs the constant matrices of products once, and lets those products add their bias."""

from __future__ import annotations

import math
import weakref
from collections import Counter
from collections.abc import Hashable
from typing import Any

from nd4py._compiler.lower import LoweringTrace
from nd4py._core.arrays.lib import NDArray, Op, address_of
from nd4py._core.dtypes import DataType
from nd4py._core.kernels.lib import KERNELS
from nd4py._ir.graph import Node
from nd4py._ir.variable import SDVariable
from nd4py._prims import arithmetic, matmul
from nd4py._prims.creation import empty
from nd4py._prims.opdef import get_opdef

_ADD, _MATMUL = get_opdef(arithmetic.add), get_opdef(matmul.matmul)
_PANELS, _PACKED = Op("matmul", KERNELS["panels"]), Op("matmul", KERNELS["packed_matmul"])
MOST_PACKED_BYTES = 256 << 20  # of a plan; for larger models a second copy costs more than it gains
_MIN_COLUMNS = 8
_MAX_TERMS = 8192  # a longer sum may be cut among threads, which needs the plain matrix

# A plan holds a matrix beside its panels, so the address in a key stays taken.
_panels: weakref.WeakValueDictionary[Hashable, NDArray] = weakref.WeakValueDictionary()


def _identify(matrix: NDArray) -> Hashable:
    return address_of(matrix), matrix.shape, matrix.strides, matrix.dtype


def _pack_matrices(matrices: dict[Hashable, NDArray]) -> dict[Hashable, NDArray]:
    """Return the panels of each. New ones share a buffer, which is large enough for huge pages."""
    found = {key: panels for key in matrices if (panels := _panels.get(key)) is not None}
    specs = {
        key: _PANELS.infer_primitive([x], ())[0] for key, x in matrices.items() if key not in found
    }
    sizes = [dtype.width * math.prod(dims) for dtype, dims in specs.values()]
    memory, start = empty(sum(sizes), DataType.UINT8), 0
    for (key, (dtype, dims)), size in zip(specs.items(), sizes, strict=True):
        place: Any = memory[start : start + size].view(dtype).reshape(dims)
        _PANELS.apply([matrices[key]], (), place)
        found[key] = _panels[key] = place
        start += size
    return found


def _has_weights(node: Node) -> bool:
    if node.opdef is not _MATMUL:
        return False
    a, b = node.inputs
    return bool(
        b._constant is not None
        and a.dtype is b.dtype
        and b.dtype in (DataType.FLOAT32, DataType.FLOAT64)
        and b.ndim == 2
        and 0 < b._dims[0] <= _MAX_TERMS
        and b._dims[1] >= _MIN_COLUMNS
        and all(b._constant.strides)
    )


def pack_weights(graph: LoweringTrace, nodes: list[Node], results: list[SDVariable]) -> list[Node]:
    """Return the nodes with those products rewritten. No result changes by more than rounding."""
    products = set(filter(_has_weights, nodes))
    matrices = {
        _identify(x): x for x in (node.inputs[1]._constant for node in nodes if node in products)
    }
    if not products or sum(x.nbytes for x in matrices.values()) > MOST_PACKED_BYTES:
        return nodes
    packed = _pack_matrices(matrices)
    uses = Counter([*results, *(x for node in nodes for x in node.inputs)])
    absorbed: set[Node] = set()
    for node in nodes:
        if node in products:
            panels = graph.constant(packed[_identify(node.inputs[1]._constant)])
            node.opdef, node.inputs = _PACKED, [*node.inputs, panels]  # type: ignore[assignment]
        elif node.opdef is _ADD:
            for x, bias in (node.inputs, node.inputs[::-1]):
                alone = x._node in products and uses[x] == 1
                if alone and bias._dims == x._dims[-1:] and bias.dtype is x.dtype:
                    absorbed.add(x._node)
                    node.opdef, node.inputs = _PACKED, [*x._node.inputs, bias]  # type: ignore[assignment]
                    node.location = x._node.location
                    break
    return [node for node in nodes if node not in absorbed]
