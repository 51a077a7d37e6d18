"""The nodes of a saved graph as JSON values. docs/ndg-format.md describes them."""

from __future__ import annotations

import enum
import math
from collections.abc import Callable, Iterable
from typing import Any

from nd4py._core.arrays.lib import REQUIRED, NDArray
from nd4py._core.dtypes import DataType, as_data_type
from nd4py._core.errors import GraphError, UnsupportedOpError
from nd4py._core.extras import import_module
from nd4py._core.runtime.lib import RANK_LIMIT
from nd4py.ops._record import RECORDS, Attrs, Dims, Parameter, Record
from nd4py.samediff._batching import Batched
from nd4py.samediff._bodies import Body, Subgraph
from nd4py.samediff._constructs import Construct
from nd4py.samediff._control import Branch, Loop
from nd4py.samediff._graph import Graph, Node, SDVariable, inferred, new_symbol

Json = Any
_FLOWS: dict[str, Any] = {"branch": Branch, "loop": Loop}
_NAMESPACES_WITH_OPS = ("fft", "image", "linalg", "nn", "random")


def checked(value: Json, kind: type, what: str) -> Any:
    """Return a JSON value, which must be of this type."""
    if type(value) is not kind:
        raise ValueError(f"{what} must be of type {kind.__name__}, got {str(value)[:80]}")
    return value


def number_out(value: float) -> Json:
    """JSON has no infinity and no NaN, so they go as text."""
    return value if math.isfinite(value) else str(value)


def _setting_out(value: Any) -> Json:
    if isinstance(value, DataType):
        return str(value)
    if isinstance(value, enum.Enum):
        return value.name
    return number_out(value) if isinstance(value, float) else value


def _setting_in(setting: Parameter, value: Json) -> Any:
    if setting.kind == "choice":
        return next((one for one in setting.choices if _setting_out(one) == value), value)
    return float(value) if setting.kind == "float" and isinstance(value, str) else value


def _op_out(record: Record, attrs: Attrs) -> Json:
    if isinstance(record, Batched):
        inner = _op_out(record.record, record.attrs)
        return {**inner, "mapped": [*inner.get("mapped", ()), record.flags]}
    if isinstance(record, Construct):
        raise GraphError(
            f"save: {record.name} has its gradient as Python functions, which a file cannot hold; "
            "make it an op with a name, as docs/embedding.md shows"
        )
    settings = {name: _setting_out(value) for name, value in record.keywords(attrs).items()}
    return {"op" if record.is_built_in else "custom_op": record.op_name, "settings": settings}


def _record_named(entry: Json) -> Record:
    built_in = "op" in entry
    name = checked(entry["op" if built_in else "custom_op"], str, "an op's name")
    for module in _NAMESPACES_WITH_OPS if built_in and name not in RECORDS else ():
        import_module(f"nd4py.{module}")
    if name in RECORDS and RECORDS[name].is_built_in == built_in:
        return RECORDS[name]
    if built_in:
        raise ValueError(f"it has the op {name!r}, which this version of nd4py lacks")
    raise UnsupportedOpError(
        f"needs the custom op {name!r}; import the module that registers it first"
    )


def _op_in(entry: Json) -> tuple[Record, Attrs]:
    record, given = _record_named(entry), checked(entry["settings"], dict, "settings")
    values = [
        _setting_in(p, given[p.name]) if p.name in given else p.default for p in record.settings
    ]
    if given.keys() - {p.name for p in record.settings} or any(x is REQUIRED for x in values):
        raise ValueError(
            f"{record.name} has the settings {[p.name for p in record.settings]}, got {list(given)}"
        )
    attrs = record.normalise(tuple(values))
    for flags in entry.get("mapped", ()):
        record, attrs = Batched(record, attrs, [checked(x, bool, "mapped") for x in flags]), ()
    return record, attrs


class Writer:
    """Numbers the values of one graph or body. `store` keeps an array, and gives what refers to it."""

    def __init__(self, store: Callable[[NDArray], Json]) -> None:
        self.store = store
        self.numbers: dict[SDVariable, int] = {}
        self.symbols: dict[int, str] = {}

    def sources(self, variables: Iterable[SDVariable], inputs: int = 0) -> list[Json]:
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

    def nodes(self, nodes: Iterable[Node]) -> list[Json]:
        """Return nodes, whose inputs must have been numbered."""
        entries = []
        for node in nodes:
            inputs = [self.numbers[x] for x in node.inputs]
            entries.append({**self._op(node), "inputs": inputs, "outputs": len(node.outputs)})
            for x in node.outputs:
                self.numbers[x] = len(self.numbers)
        return entries

    def _op(self, node: Node) -> Json:
        record: Any = node.record
        for kind, flow in _FLOWS.items():
            if isinstance(record, flow):
                bodies = list(map(self._body, record.bodies))
                return {
                    "flow": kind,
                    "label": record.name,
                    "settings": record.settings_by_name(),
                    "bodies": bodies,
                }
        return _op_out(record, node.attrs)

    def _body(self, body: Subgraph) -> Json:
        writer = Writer(self.store)
        used = [*body.inputs, *(x for node in body.nodes for x in node.inputs), *body.outputs]
        return {
            "inputs": len(body.inputs),
            "sources": writer.sources(
                dict.fromkeys(x for x in used if x._node is None), len(body.inputs)
            ),
            "nodes": writer.nodes(body.nodes),
            "outputs": [writer.numbers[x] for x in body.outputs],
        }


class Reader:
    """Builds the values of one graph or body in their order. `fetch` gives a stored array."""

    def __init__(self, graph: Graph, fetch: Callable[[Json], NDArray]) -> None:
        self.graph, self.fetch = graph, fetch
        self.values: list[SDVariable] = []
        self.symbols: dict[str, int] = {}

    def value(self, number: Json) -> SDVariable:
        """Return the value with that number."""
        if not 0 <= checked(number, int, "a value's number") < len(self.values):
            raise ValueError(f"a value's number must be below {len(self.values)}, got {number}")
        return self.values[number]

    def source(self, entry: Json) -> SDVariable:
        """Add a value that no node makes; one with an array is a constant."""
        if "array" in entry:
            array = self.fetch(entry["array"])
            variable = SDVariable._make(self.graph, array.dtype, array.shape)
            variable._constant = array
        else:
            dtype = as_data_type(checked(entry["dtype"], str, "dtype"), "dtype")
            variable = SDVariable._make(self.graph, dtype, self.dims(entry["shape"]))
        self.values.append(variable)
        return variable

    def dims(self, shape: Json) -> Dims:
        """Return a shape as dims, in which equal text is one symbol."""
        sizes = [n for n in checked(shape, list, "shape") if not isinstance(n, str)]
        if len(shape) > RANK_LIMIT or not all(
            0 <= checked(n, int, "a size") < 1 << 63 for n in sizes
        ):
            raise ValueError(f"shape must be one that an array can have, got {shape}")
        return tuple(
            self.symbols.setdefault(n, new_symbol()) if isinstance(n, str) else n for n in shape
        )

    def node(self, entry: Json) -> Node:
        """Add a node, and infer its outputs."""
        inputs = list(map(self.value, entry["inputs"]))
        if "flow" in entry:
            bodies = list(map(self._body, entry["bodies"]))
            record, attrs = (
                _FLOWS[entry["flow"]](
                    checked(entry["label"], str, "label"), bodies, **entry["settings"]
                ),
                (),
            )
        else:
            record, attrs = _op_in(entry)
        record.check_count(len(inputs))
        node = self.graph._new_node(record, inputs, attrs, inferred(record, inputs, attrs))
        if not 0 < len(node.outputs) == entry["outputs"]:
            raise ValueError(
                f"{record.name} must have {entry['outputs']} outputs, got {len(node.outputs)}"
            )
        self.values += node.outputs
        return node

    def _body(self, entry: Json) -> Subgraph:
        reader, count = Reader(Body(), self.fetch), checked(entry["inputs"], int, "inputs")
        sources = list(map(reader.source, entry["sources"]))
        if [x._constant is None for x in sources] != [
            place < count for place in range(len(sources))
        ]:
            raise ValueError("a body's sources must be its inputs, and then constants")
        for node in entry["nodes"]:
            reader.node(node)
        return Subgraph(sources[:count], list(map(reader.value, entry["outputs"])))
