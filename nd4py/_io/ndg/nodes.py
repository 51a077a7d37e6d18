"""The nodes of a saved graph as JSON values. docs/reference/ndg-format.md describes them."""

from __future__ import annotations

import enum
import math
from collections.abc import Callable, Iterable
from typing import Any

from nd4py._core.arrays.lib import REQUIRED, NDArray
from nd4py._core.dtypes import DataType, as_data_type
from nd4py._core.errors import GraphError, UnsupportedOpError
from nd4py._core.lazy_imports import import_module
from nd4py._core.runtime.lib import RANK_LIMIT
from nd4py._ir.graph import Node, Trace, infer_specs, make_symbol
from nd4py._ir.subgraph import HigherOrderOp, Subgraph, SubgraphTrace
from nd4py._ir.variable import SDVariable
from nd4py._prims.opdef import OP_REGISTRY, Attrs, Dims, OpDef
from nd4py._prims.signatures import Parameter
from nd4py._transforms.control_flow.ops import Branch, Loop
from nd4py._transforms.vmap.trace import BatchedOp

Json = Any
_FLOWS: dict[str, Any] = {"branch": Branch, "loop": Loop}
_NAMESPACES_WITH_OPS = (
    "_ops.quantization",
    "fft",
    "image",
    "lib",
    "linalg",
    "loss",
    "nn",
    "random",
)


def check_json(value: Json, kind: type, what: str) -> Any:
    """Return a JSON value, which must be of this type."""
    if type(value) is not kind:
        raise ValueError(f"{what} must be of type {kind.__name__}, got {str(value)[:80]}")
    return value


def encode_number(value: float) -> Json:
    """JSON has no infinity and no NaN, so they go as text."""
    return value if math.isfinite(value) else str(value)


def _encode_attribute(value: Any) -> Json:
    if isinstance(value, DataType):
        return str(value)
    if isinstance(value, enum.Enum):
        return value.name
    return encode_number(value) if isinstance(value, float) else value


def _decode_attribute(setting: Parameter, value: Json) -> Any:
    if setting.kind == "choice":
        return next((one for one in setting.choices if _encode_attribute(one) == value), value)
    return float(value) if setting.kind == "float" and isinstance(value, str) else value


def _op_out(opdef: OpDef, attrs: Attrs) -> Json:
    if isinstance(opdef, BatchedOp):
        inner = _op_out(opdef.opdef, opdef.attrs)
        return {**inner, "mapped": [*inner.get("mapped", ()), opdef.flags]}
    if isinstance(opdef, HigherOrderOp):
        raise GraphError(
            f"save: {opdef.name} has its gradient as Python functions, which a file cannot hold; "
            "make it an op with a name, as docs/guides/c-api.md shows"
        )
    settings = {name: _encode_attribute(value) for name, value in opdef.name_attrs(attrs).items()}
    return {"op" if opdef.is_built_in else "custom_op": opdef.op_name, "settings": settings}


def _find_opdef(entry: Json) -> OpDef:
    built_in = "op" in entry
    name = check_json(entry["op" if built_in else "custom_op"], str, "an op's name")
    for module in _NAMESPACES_WITH_OPS if built_in and name not in OP_REGISTRY else ():
        import_module(f"nd4py.{module}")
    if name in OP_REGISTRY and OP_REGISTRY[name].is_built_in == built_in:
        return OP_REGISTRY[name]
    if built_in:
        raise ValueError(f"it has the op {name!r}, which this version of nd4py lacks")
    raise UnsupportedOpError(
        f"needs the custom op {name!r}; import the module that registers it first"
    )


def _op_in(entry: Json) -> tuple[OpDef, Attrs]:
    opdef, given = _find_opdef(entry), check_json(entry["settings"], dict, "settings")
    values = [
        _decode_attribute(p, given[p.name]) if p.name in given else p.default
        for p in opdef.attributes
    ]
    if given.keys() - {p.name for p in opdef.attributes} or any(x is REQUIRED for x in values):
        raise ValueError(
            f"{opdef.name} has the settings {[p.name for p in opdef.attributes]}, got {list(given)}"
        )
    attrs = opdef.normalise(tuple(values))
    for flags in entry.get("mapped", ()):
        opdef, attrs = BatchedOp(opdef, attrs, [check_json(x, bool, "mapped") for x in flags]), ()
    return opdef, attrs


class Writer:
    """Numbers the values of one graph or body. `store` keeps an array, and gives what refers to it."""

    def __init__(self, store: Callable[[NDArray], Json]) -> None:
        self.store = store
        self.numbers: dict[SDVariable, int] = {}
        self.symbols: dict[int, str] = {}

    def write_sources(self, variables: Iterable[SDVariable], inputs: int = 0) -> list[Json]:
        """Return the values that no node makes. The first `inputs` of them never have an array."""
        entries: list[Json] = []
        for x in variables:
            array = (
                None if len(entries) < inputs else x._value if x._constant is None else x._constant
            )
            entries.append(
                {"dtype": str(x.dtype), "shape": self.shape(x)}
                if array is None
                else {"array": self.store(array)}
            )
            self.numbers[x] = len(self.numbers)
        return entries

    def shape(self, x: SDVariable) -> Json:
        """Return the sizes, with text for each that is not known."""
        return [
            n if n >= 0 else self.symbols.setdefault(n, f"n{len(self.symbols)}") for n in x._dims
        ]

    def write_nodes(self, nodes: Iterable[Node]) -> list[Json]:
        """Return nodes, whose inputs must have been numbered."""
        entries = []
        for node in nodes:
            inputs = [self.numbers[x] for x in node.inputs]
            entries.append({**self._op(node), "inputs": inputs, "outputs": len(node.outputs)})
            for x in node.outputs:
                self.numbers[x] = len(self.numbers)
        return entries

    def _op(self, node: Node) -> Json:
        opdef: Any = node.opdef
        for kind, flow in _FLOWS.items():
            if isinstance(opdef, flow):
                bodies = list(map(self._body, opdef.bodies))
                return {
                    "flow": kind,
                    "label": opdef.name,
                    "settings": opdef.get_options(),
                    "bodies": bodies,
                }
        return _op_out(opdef, node.attrs)

    def _body(self, body: Subgraph) -> Json:
        writer = Writer(self.store)
        used = [*body.inputs, *(x for node in body.nodes for x in node.inputs), *body.outputs]
        return {
            "inputs": len(body.inputs),
            "sources": writer.write_sources(
                dict.fromkeys(x for x in used if x._node is None), len(body.inputs)
            ),
            "nodes": writer.write_nodes(body.nodes),
            "outputs": [writer.numbers[x] for x in body.outputs],
        }


class Reader:
    """Builds the values of one graph or body in their order. `fetch` gives a stored array."""

    def __init__(self, graph: Trace, fetch: Callable[[Json], NDArray]) -> None:
        self.graph, self.fetch = graph, fetch
        self.values: list[SDVariable] = []
        self.symbols: dict[str, int] = {}

    def value(self, number: Json) -> SDVariable:
        """Return the value with that number."""
        if not 0 <= check_json(number, int, "a value's number") < len(self.values):
            raise ValueError(f"a value's number must be below {len(self.values)}, got {number}")
        return self.values[number]

    def read_source(self, entry: Json) -> SDVariable:
        """Add a value that no node makes; one with an array is a constant."""
        if "array" in entry:
            array = self.fetch(entry["array"])
            variable = SDVariable._make(self.graph, array.dtype, array.shape)
            variable._constant = array
        else:
            dtype = as_data_type(check_json(entry["dtype"], str, "dtype"), "dtype")
            variable = SDVariable._make(self.graph, dtype, self.read_dims(entry["shape"]))
        self.values.append(variable)
        return variable

    def read_dims(self, shape: Json) -> Dims:
        """Return a shape as dims, in which equal text is one symbol."""
        sizes = [n for n in check_json(shape, list, "shape") if not isinstance(n, str)]
        if len(shape) > RANK_LIMIT or not all(
            0 <= check_json(n, int, "a size") < 1 << 63 for n in sizes
        ):
            raise ValueError(f"shape must be one that an array can have, got {shape}")
        return tuple(
            self.symbols.setdefault(n, make_symbol()) if isinstance(n, str) else n for n in shape
        )

    def read_node(self, entry: Json) -> Node:
        """Add a node, and infer its outputs."""
        inputs = list(map(self.value, entry["inputs"]))
        if "flow" in entry:
            bodies = list(map(self._body, entry["bodies"]))
            opdef, attrs = (
                _FLOWS[entry["flow"]](
                    check_json(entry["label"], str, "label"), bodies, **entry["settings"]
                ),
                (),
            )
        else:
            opdef, attrs = _op_in(entry)
        opdef.check_count(len(inputs))
        node = self.graph._make_node(opdef, inputs, attrs, infer_specs(opdef, inputs, attrs))
        if not 0 < len(node.outputs) == entry["outputs"]:
            raise ValueError(
                f"{opdef.name} must have {entry['outputs']} outputs, got {len(node.outputs)}"
            )
        self.values += node.outputs
        return node

    def _body(self, entry: Json) -> Subgraph:
        reader, count = (
            Reader(SubgraphTrace(), self.fetch),
            check_json(entry["inputs"], int, "inputs"),
        )
        sources = list(map(reader.read_source, entry["sources"]))
        if [x._constant is None for x in sources] != [
            place < count for place in range(len(sources))
        ]:
            raise ValueError("a body's sources must be its inputs, and then constants")
        for node in entry["nodes"]:
            reader.read_node(node)
        return Subgraph(sources[:count], list(map(reader.value, entry["outputs"])))
