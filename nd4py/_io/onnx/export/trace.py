"""A graph that writes ONNX nodes as ops are applied to its variables."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import onnx

from nd4py._core.arrays.lib import NDArray, asarray, bytes_of
from nd4py._core.dtypes import DataType
from nd4py._core.errors import UnsupportedOpError
from nd4py._io.onnx.export.dtypes import choose_type
from nd4py._ir.constants import make_scalar_key
from nd4py._ir.graph import UNKNOWN, Trace, infer_specs, make_symbol, pack_outputs
from nd4py._ir.trace_stack import traces
from nd4py._ir.variable import SDVariable
from nd4py._prims.onnx_types import ONNX_CODES
from nd4py._prims.opdef import Attrs, Dims, OpDef, TensorSpec, as_tuple, get_public_shape
from nd4py._prims.shape import cast

OPSET, IR_VERSION = 19, 9
Rule = Callable[..., Any]
RULES: dict[Any, Rule] = {}  # by an op's name, or by the class of its definition or its kernel


def exports(*keys: Any) -> Callable[[Rule], Rule]:
    """Register a rule. It takes a `ExportCall`, the op's inputs and its settings, and may call other ops."""

    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(keys, rule))
        return rule

    return register


def get_type_code(dtype: DataType) -> int:
    """Return ONNX's number for a type."""
    return ONNX_CODES[str(dtype)]


def make_tensor(array: NDArray, name: str = "") -> Any:
    """Return a `TensorProto`."""
    data = bytes(memoryview(bytes_of(asarray(array, order="C"))))
    return onnx.TensorProto(
        name=name, dims=array.shape, data_type=get_type_code(array.dtype), raw_data=data
    )


class ExportCall:
    """One use of an op that is being exported: its definition, and the types and dims of its outputs."""

    def __init__(self, graph: Exporter, opdef: OpDef, specs: list[TensorSpec]) -> None:
        self.graph, self.opdef, self.specs = graph, opdef, specs
        self.dtype, self.dims = specs[0]
        self.op_type = opdef.onnx.names[0] if opdef.onnx else ""

    def __call__(
        self, op_type: str, *inputs: Any, dtype: DataType | None = None, **attributes: Any
    ) -> Any:
        """Add a node whose one output has the op's shape."""
        return self.graph.add_node(
            op_type, inputs, [(dtype or self.dtype, self.dims)], **attributes
        )[0]

    def step(
        self, op_type: str, inputs: Sequence[Any], dtype: DataType, rank: int, **attributes: Any
    ) -> Any:
        """Add a node whose one output has sizes that nothing needs to know."""
        return self.graph.add_node(op_type, inputs, [(dtype, (UNKNOWN,) * rank)], **attributes)[0]


class Exporter(Trace):
    """`nodes` is the list that is being filled: the model's, or that of a branch or a loop."""

    def __init__(self, taken: Iterable[str]) -> None:
        super().__init__()
        self.nodes: list[Any] = []
        self.stored: dict[str, NDArray] = {}
        self.sizes: dict[
            SDVariable, list[Any]
        ] = {}  # of shape tokens, which so need not be computed
        self.unsupported: dict[str, dict[str, None]] = {}
        self._taken, self._numbers = set(taken), itertools.count()
        self._constants: dict[Any, tuple[NDArray, SDVariable]] = {}

    def make_variable(self, dtype: DataType, dims: Dims, name: str = "") -> SDVariable:
        """Return a tensor with that name, or with a new one."""
        x = SDVariable._make(self, dtype, tuple(make_symbol() if n == UNKNOWN else n for n in dims))
        x._name = name or next(
            n for n in (f"t{number}" for number in self._numbers) if n not in self._taken
        )
        return x

    def constant(self, array: NDArray, name: str = "") -> SDVariable:
        """Return an initializer. What is broadcast is stored once."""
        once = array[(..., *(slice(None) if step else slice(1) for step in array.strides))]
        if once.size < array.size and not name:
            return self.add_node(
                "Expand", [once, asarray(array.shape)], [(array.dtype, array.shape)]
            )[0]
        key = name or (make_scalar_key(array) if array.size == 1 else id(array))
        if key not in self._constants:
            x = self.make_variable(array.dtype, array.shape, name)
            self._constants[key], self.stored[x.name] = (array, x), array
        return self._constants[key][1]

    def get_name(self, x: Any) -> str:
        """Return the name of a tensor or of an array's initializer; None is an input left out."""
        return (
            ""
            if x is None
            else (x if isinstance(x, SDVariable) else self.constant(asarray(x))).name
        )

    def add_node(
        self, op_type: str, inputs: Sequence[Any], specs: Sequence[TensorSpec], **attributes: Any
    ) -> list[SDVariable]:
        """Add a node, with casts around it if it lacks the type of its data, and return its outputs."""
        first = int(op_type == "Where")
        own = getattr(inputs[first], "dtype", None)
        if own is not None and (wider := choose_type(op_type, own)) is not own:
            data = [cast(x, wider) if getattr(x, "dtype", 0) is own else x for x in inputs[first:]]
            wide_specs = [(wider if dtype is own else dtype, dims) for dtype, dims in specs]
            results: Any = self.add_node(
                op_type, [*inputs[:first], *data], wide_specs, **attributes
            )
            return list(map(cast, results, (dtype for dtype, _ in specs)))  # type: ignore[arg-type]
        outputs = [self.make_variable(*spec) for spec in specs]
        names = list(map(self.get_name, inputs))
        given = {key: value for key, value in attributes.items() if value is not None}
        self.nodes.append(onnx.helper.make_node(op_type, names, [x.name for x in outputs], **given))
        return outputs

    def describe(self, x: SDVariable) -> Any:
        """Return a `ValueInfoProto`."""
        return onnx.helper.make_tensor_value_info(
            x.name, get_type_code(x.dtype), get_public_shape(x)
        )

    def trace_subgraph(
        self, function: Callable[..., Sequence[Any]], inputs: Sequence[TensorSpec] = ()
    ) -> Any:
        """Return the `GraphProto` of a function, which may also use the tensors around it."""
        outer, self.nodes = self.nodes, []
        parameters = [self.make_variable(*spec) for spec in inputs]
        results = [
            self.add_node("Identity", [x], [(x.dtype, (UNKNOWN,) * x.ndim)])[0]
            for x in function(*parameters)
        ]
        own, self.nodes = find_needed_nodes(self.nodes, {x.name for x in results}), outer
        return onnx.helper.make_graph(
            own, "body", *([*map(self.describe, part)] for part in (parameters, results))
        )

    def _process_op(self, opdef: OpDef, inputs: list[Any], attrs: Attrs, weak: bool = False) -> Any:
        keys = opdef.op_name if opdef.is_built_in else None, type(opdef), type(opdef.kernel)
        rule = next((RULES[key] for key in keys if key in RULES), None)
        if rule is None and opdef.kernel is None:
            return opdef.decompose(inputs, attrs)
        use = ExportCall(self, opdef, infer_specs(opdef, inputs, attrs))
        try:
            if any(x.dtype.is_complex for x in inputs) or use.dtype.is_complex:
                raise UnsupportedOpError("ONNX has no arithmetic on complex numbers")
            if rule is None:
                raise UnsupportedOpError
            results = as_tuple(rule(use, *opdef.group(inputs), **opdef.name_attrs(attrs)))
        except UnsupportedOpError as error:
            reason = f"{opdef.name}: {error}" if error.args else opdef.name
            self.unsupported.setdefault(reason, {})[str(traces.location)] = None
            results = tuple(self.make_variable(*spec) for spec in use.specs)
        outputs = tuple(map(functools.partial(self._as_inferred, weak), results, use.specs))
        return pack_outputs(opdef, outputs)

    def _as_inferred(self, weak: bool, x: Any, spec: TensorSpec) -> Any:
        """Return a rule's result with the type and the dims that the op's own shape rule gives."""
        if isinstance(x, NDArray):
            return x.astype(spec[0], copy=False)
        if x.dtype is not spec[0]:
            x = self.add_node("Cast", [x], [spec], to=get_type_code(spec[0]))[0]
        twin = self.make_variable(*spec, x.name)
        twin._weak = weak
        if x in self.sizes:
            self.sizes[twin] = self.sizes[x]
        return twin


def reads(node: Any) -> Iterable[str]:
    """Yield the names that a node and its subgraphs read."""
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from reads(inner)


def find_needed_nodes(nodes: list[Any], wanted: set[str]) -> list[Any]:
    """Return the nodes that the wanted tensors depend on, and add all that those read to `wanted`."""
    kept = []
    for node in reversed(nodes):
        if not wanted.isdisjoint(node.output):
            wanted.update(reads(node))
            kept.append(node)
    return kept[::-1]
