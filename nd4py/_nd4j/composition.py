"""The entries of the table of ND4J's ops, as op objects see them. In a graph, such an op is several nodes."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Any

from nd4py._compiler.lower import LoweringTrace
from nd4py._core.arrays.lib import REQUIRED, NDArray, asarray
from nd4py._core.errors import GraphError, ShapeError, UnsupportedOpError
from nd4py._core.lazy_imports import import_module
from nd4py._graph.builder import find_free_name, lift, name_constants, scope_name
from nd4py._graph.editing import rename_outputs, rewire
from nd4py._graph.gradients import add_node_gradients
from nd4py._io.importer.const_eval import clear_memos
from nd4py._ir.graph import Node, toposort
from nd4py._ir.trace_stack import suspend_traces
from nd4py._nd4j.arg_mapping import ArgMapping, CustomOpDescriptor, get_arg_mapping
from nd4py._nd4j.op_table.registry import Arguments, Context, Entry
from nd4py._prims.creation import zeros_like
from nd4py._prims.dtypes import int8
from nd4py._prims.opdef import OP_REGISTRY, ArrayLike, Attrs, OpDef, TensorSpec, get_opdef, get_spec
from nd4py._prims.shape import astype
from nd4py._prims.symbolic_shapes import copy_array
from nd4py._prims.validation import is_sequence


def _any_inputs(*inputs: ArrayLike) -> None:
    """The signature of every composition."""


class Composition(OpDef):
    """An entry as an op. Its one attribute is the argument lists."""

    def __init__(self, entry: Entry) -> None:
        super().__init__(_any_inputs, name=entry.name, listed=False)
        self.entry = entry

    def build(self, inputs: Sequence[Any], attrs: Attrs, zero: Any = None) -> list[Any]:
        """Return the outputs. `zero` is as in `Context`."""
        try:
            return self.entry(inputs, attrs[0], Context(asarray(0, int8) if zero is None else zero))
        except (
            ValueError,
            TypeError,
            IndexError,
            OverflowError,
            MemoryError,
            UnsupportedOpError,
        ) as error:
            if not str(error).startswith(f"{self.name}:"):
                error.args = (f"{self.name}: {error}",)
            raise
        finally:
            clear_memos()

    def apply(self, inputs: Any, attrs: Attrs, out: Any = None) -> Any:
        found = self.build(inputs, attrs)
        # A result must share no memory with an input, and may be a read-only view.
        found = [copy_array(y) if isinstance(y, NDArray) else y for y in found]
        if out is None:
            return tuple(found)
        wanted, given = ([(y.dtype, y.shape) for y in arrays] for arrays in (found, out))
        if wanted != given:
            raise ShapeError(f"{self.name}: the outputs must be {wanted}, got {given}")
        for target, y in zip(out, found, strict=True):
            target[...] = y
        return tuple(out)

    def infer(self, inputs: Iterable[Any], attrs: Attrs) -> list[TensorSpec]:
        graph = LoweringTrace()
        try:
            with suspend_traces():
                # Integers may be sizes or axes. Of the other arrays, only the shapes matter.
                operands = [
                    x
                    if isinstance(x, NDArray) and not x.dtype.is_fp_type
                    else graph.feed(*get_spec(x))
                    for x in self.entry.convert_inputs(list(inputs))
                ]
                found = self.build(operands, attrs, graph.feed(int8, ()))
        finally:
            graph._close()
        specs = [(y.dtype, y._dims) for y in found]
        if all(isinstance(x, NDArray) for x in inputs) and any(
            n < 0 for _, dims in specs for n in dims
        ):
            return [(y.dtype, y.shape) for y in self.build(list(inputs), attrs)]
        return specs


class CompositionMapping(ArgMapping):
    """The lists hold the settings as the entry's signature says."""

    opdef: Composition

    def __init__(self, entry: Entry) -> None:
        super().__init__(Composition(entry))
        self.entry = entry

    def format_hint(self, what: str) -> str:
        names = [s.name for s in self.entry.settings if what == f"{s.letter} arguments"]
        return f" (they are {', '.join(names)})" if names else ""

    def descriptor(self) -> CustomOpDescriptor:
        entry = self.entry
        return (
            super()
            .descriptor()
            ._replace(
                num_inputs=entry.least_inputs,
                num_outputs=entry.outputs,
                num_t_args=entry.count_required("t"),
                num_i_args=entry.count_required("i"),
            )
        )

    def accepts(self, count: int, arguments: Arguments) -> bool:
        try:
            self.entry.bind(count or self.entry.least_inputs, arguments)
        except ValueError:
            return False
        return True

    def list_places(self, count: int) -> Sequence[int]:
        return range(count)

    def call(self, inputs: Sequence[Any], arguments: Arguments) -> tuple[list[Any], Attrs]:
        return list(inputs), (arguments,)

    def property_names(self) -> list[str]:
        return [s.name for s in self.entry.settings]

    def read_properties(self, arguments: Arguments) -> dict[str, Any]:
        if any(arguments.values()):
            return self.entry.bind(self.entry.least_inputs, arguments)
        return {s.name: None if s.default is REQUIRED else s.default for s in self.entry.settings}

    def write_properties(self, properties: dict[str, Any]) -> Arguments:
        arguments: Arguments = {letter: [] for letter in "itbd"}
        skipped: dict[str, str] = {}
        for s in self.entry.settings:
            value = properties[s.name]
            if value is None:
                skipped.setdefault(s.letter, s.name)
                continue
            values = list(value) if is_sequence(value) else [value] * (s.length or 1)
            if values and s.letter in skipped:
                raise ValueError(
                    f"{self.entry.name}: needs {skipped[s.letter]} before {s.name}, got None"
                )
            if s.length not in (None, len(values)):
                raise ValueError(
                    f"{self.entry.name}: {s.name} must have {s.length} values, got {value!r}"
                )
            arguments[s.letter] += values
        return arguments


class NodeGroup:
    """The nodes of one composition in a `SameDiff` graph. Each output is a node of its own, which can be rewired."""

    def __init__(self, graph: Any) -> None:
        self.graph = graph
        self.nodes: list[Node] = []
        self.inputs: list[Any] = []
        self.outputs: tuple[Any, ...] = ()

    def connect(self, opdef: Composition, inputs: Sequence[Any], attrs: Attrs) -> list[Any]:
        """Add the nodes, in place of any earlier ones. Return the inputs as variables."""
        graph, start = self.graph, len(self.graph._nodes)
        variables = [lift(graph, x, opdef.name) for x in inputs]
        name_constants(graph, variables)
        try:
            # An input's own node tells its gradient from that of the same variable at another place.
            own = [_pass_on(x) if x.dtype.is_fp_type else x for x in variables]
            found = opdef.build(own, attrs, lift(graph, asarray(0, int8), opdef.name))
            found = [lift(graph, y, opdef.name) for y in found]
            if self.outputs and len(found) != len(self.outputs):
                raise GraphError(
                    f"{opdef.name}: must keep its {len(self.outputs)} outputs, got {len(found)}"
                )
            added = graph._nodes[start:]
            for output, y in zip(self.outputs, found, strict=False):
                rewire(
                    graph,
                    output._node,
                    [y],
                    get_opdef(astype).normalise((y.dtype, *output._node.attrs[1:])),
                )
        except BaseException:
            self._remove_unused(graph._nodes[start:])
            raise
        if not self.outputs:
            self.outputs = tuple(map(_pass_on, found))
            rename_outputs(
                graph,
                self.outputs,
                find_free_name(graph, scope_name(graph, opdef.name), len(found)),
            )
        stale, self.inputs = self.nodes, own
        self._remove_unused([*stale, *added])
        self.nodes = [node for node in added if graph.has_variable(node.outputs[0].name)]
        return variables

    def _remove_unused(self, nodes: list[Node]) -> None:
        graph, own = self.graph, set(nodes)
        own -= set(toposort(y for node in graph._nodes if node not in own for y in node.outputs))
        graph._nodes = [node for node in graph._nodes if node not in own]
        used = {x for node in graph._nodes for x in node.inputs}
        for node in own:
            for x in (
                *node.outputs,
                *(x for x in node.inputs if x._role == "literal" and x not in used),
            ):
                graph._variables.pop(x.name, None)

    def differentiate(self, grads: Sequence[Any]) -> list[Any]:
        """Build a gradient variable for each input, from one (or None) for each output."""
        if len(grads) != len(self.outputs):
            raise ValueError(
                f"do_diff: needs a gradient, or None, for each of {len(self.outputs)} outputs, got {len(grads)}"
            )
        found = {y: g for y, g in zip(self.outputs, grads, strict=True) if g is not None}
        for node in reversed([*self.nodes, *(y._node for y in self.outputs)]):
            given = [found.get(y) for y in node.outputs]
            if (
                any(g is not None for g in given)
                and not node.opdef.no_grad
                and node.outputs[0] not in set(self.inputs)
            ):
                for x, g in zip(
                    node.inputs, add_node_gradients(self.graph, node, given), strict=True
                ):
                    found[x] = found[x] + g if x in found else g
        return [found[x] if x in found else zeros_like(x) for x in self.inputs]


def _pass_on(x: Any) -> Any:
    return astype(x, x.dtype, copy=False)


@functools.cache
def _find_composition(name: str) -> CompositionMapping | None:
    entry = import_module("nd4py._nd4j.op_table.lookup").find_entry(name)
    return entry and CompositionMapping(entry)


def find_mapping(name: str | None, count: int, arguments: Arguments) -> ArgMapping | None:
    """Return the layout of a call with `count` inputs, or None if no op has that name.

    Where one of our ops has the name of one of ND4J's, it takes the calls that it can.
    """
    opdef = OP_REGISTRY.get(name or "")
    if opdef is None or opdef.internal:
        return _find_composition(name or "")
    own = get_arg_mapping(name)
    if not opdef.is_built_in or opdef.nd4j.class_name or own.accepts(count, arguments):
        return own
    other = _find_composition(opdef.op_name)
    return other if other and other.entry.name == name and other.accepts(count, arguments) else own


def resolve_op_name(name: str) -> str:
    """Return the name of the op that a name in any case stands for."""
    if name in OP_REGISTRY and not OP_REGISTRY[name].internal:
        return name
    other = _find_composition(name)
    is_ours = name.lower() in OP_REGISTRY and not OP_REGISTRY[name.lower()].internal
    return other.entry.name if other and (other.entry.name == name or not is_ours) else name.lower()
