"""One import: converting nodes, naming their results, and reporting what cannot be converted."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from nd4py._core.arrays.lib import NDArray, Operand
from nd4py._core.errors import FormatError, GraphError, UnsupportedOpError
from nd4py._graph.builder import register_variable, resolve_name
from nd4py._io.importer import const_eval
from nd4py._io.importer.node import ForeignNode
from nd4py._io.importer.registry import Converter, UsersConverter, is_users_mistake
from nd4py._io.importer.statistics import find_source, find_statistics
from nd4py._ir.graph import Node, toposort
from nd4py._ir.variable import SDVariable
from nd4py._prims.shape import astype
from nd4py._prims.symbolic_shapes import is_traced

if TYPE_CHECKING:
    from nd4py._samediff.samediff import SameDiff


NESTING_LIMIT = 32  # of subgraphs and functions
NODE_LIMIT = 5_000_000
_MISTAKES = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)


class SkippedNode(Exception):
    """A node was noted as unsupported, or needs the result of one that was."""


def check_input_shapes(caller: str, shapes: Any, inputs: Iterable[str]) -> dict[str, Any]:
    """Return the argument `input_shapes`, which may name only the model's inputs."""
    if not isinstance(shapes, Mapping | None):
        raise TypeError(f"{caller}: input_shapes must be a dict, got {type(shapes).__name__}")
    inputs = list(inputs)
    given = {resolve_name(name, inputs): shape for name, shape in (shapes or {}).items()}
    if unknown := set(given).difference(inputs):
        raise GraphError(
            f"{caller}: input_shapes may name the inputs {inputs}, got {sorted(unknown)}"
        )
    return given


def merge_shape(name: str, given: Any, declared: Sequence[int | None] | None) -> Any:
    """Return the shape that a user gave an input. It may fix the model's open sizes, or open its fixed ones."""
    if declared is None or not isinstance(given, Sequence):
        return given
    known = [[None if n is None or n == -1 else n for n in shape] for shape in (given, declared)]
    if len(given) != len(declared) or any(
        None not in pair and pair[0] != pair[1] for pair in zip(*known, strict=True)
    ):
        raise GraphError(
            f"the shape {tuple(given)} for the input {name!r} contradicts the model, which declares "
            f"{tuple(known[1])}; a size must be the model's, or open"
        )
    return given


def sort_topologically(needs: Mapping[Any, Iterable[Any]], what: str) -> list[Any]:
    """Return the keys, each after those that it needs and otherwise as they come. A cycle is an error."""
    order: dict[Any, None] = {}
    started = set()
    stack = [(key, False) for key in reversed(list(needs))]
    while stack:
        key, ready = stack.pop()
        if ready:
            order[key] = None
        elif key in needs and key not in order:
            if key in started:
                raise FormatError(f"{what} must have no cycle, got one through {key!r}")
            started.add(key)
            stack += [(key, True), *((other, False) for other in reversed(list(needs[key])))]
    return list(order)


def check_expansion(what: str, uses: Sequence[str], functions: Mapping[str, Sequence[str]]) -> None:
    """Refuse a model that is too large once its functions are expanded, as a few lines can be.

    `uses` has the op type of each node, and `functions` the same for each function's body.
    """
    sizes = dict.fromkeys(functions, 1)
    for _ in range(NESTING_LIMIT if functions else 0):  # deeper calls are refused when they are met
        before = sizes
        sizes = {name: sum(before.get(x, 1) for x in body) for name, body in functions.items()}
        if sizes == before:
            break
    if (total := sum(sizes.get(x, 1) for x in uses)) > NODE_LIMIT:
        raise FormatError(
            f"{what} must have at most {NODE_LIMIT} nodes with its functions expanded, got {total} or a cycle"
        )


def make_unsupported_error(heading: str, nodes: Mapping[str, Iterable[str]]) -> UnsupportedOpError:
    """Return one error for all that is unsupported. Its `ops` has the nodes for each op type or reason."""
    found = {reason: list(names) for reason, names in nodes.items()}
    lines = [
        f"  {reason} (in {', '.join(map(repr, names[:3]))}{f' and {len(names) - 3} more' * (len(names) > 3)})"
        for reason, names in found.items()
    ]
    error = UnsupportedOpError("\n".join([f"{heading}:", *lines]))
    vars(error)["ops"] = found
    return error


def _mark_sizing_constants(nodes: Iterable[Node]) -> None:
    """Shape rules read constants too, and converters build on the sizes that they give."""
    for node in nodes:
        constants = [x for x in node.inputs if x._constant is not None]
        if constants and node.opdef.kernel is not None and node.opdef.is_built_in:
            specs = node.opdef.infer([(x.dtype, x._dims) for x in node.inputs], node.attrs)
            pairs = zip(specs, node.outputs, strict=True)
            if any(
                a < 0 <= b for (_, dims), y in pairs for a, b in zip(dims, y._dims, strict=True)
            ):
                for x in constants:
                    const_eval.mark_folded(x)


class Import:
    """Fills `graph`. `names` are those of the model's tensors, and `what` begins each error."""

    def __init__(
        self,
        graph: SameDiff,
        what: str,
        converters: Mapping[str, Converter],
        names: Iterable[str],
    ) -> None:
        self.graph, self.what, self.converters = graph, what, converters
        self.names = graph._op_names = set(names)  # no generated name takes one of them
        self.unsupported: dict[str, dict[str, None]] = {}  # node names by reason
        self.statistics: set[SDVariable] = set()  # that the model's ops declare as such
        self._notes: dict[int, Any] = {}
        self._stored_bytes = 0

    def refuse(self, op_type: str, name: str, reason: Any = "") -> SkippedNode:
        """Note a node that cannot be imported, and return the exception that skips what needs it."""
        self.unsupported.setdefault(f"{op_type}: {reason}" if reason else op_type, {})[name] = None
        return SkippedNode()

    def convert(self, node: ForeignNode, converter: Converter | None = None) -> list[Any]:
        """Return the outputs of a node, or raise `SkippedNode`."""
        converter = converter or self.converters.get(node.op_type)
        if converter is None:
            raise self.refuse(node.op_type, node.name)
        graph, scope = self.graph, self.graph._scope
        graph._scope, node._graph, node._notes = f"{node.name}/", graph, self._notes
        node._stored_bytes = self._stored_bytes
        try:
            found = converter(node)
        except UnsupportedOpError as error:
            raise self.refuse(node.op_type, node.name, error) from None
        except _MISTAKES as error:
            if is_users_mistake(error):
                raise
            cause = str(error).removeprefix(f"{self.what} ").removeprefix("is not valid: ")
            raise FormatError(
                f"{self.what} is not valid: {node.op_type} node {node.name!r}: {cause}"
            ) from error
        finally:
            graph._scope = scope
        if node._unread:
            shown = ", ".join(
                f"{name}={node._attributes[name]!r:.40}" for name in sorted(node._unread)
            )
            raise self.refuse(node.op_type, node.name, f"cannot honour the attribute {shown}")
        return list(found) if type(found) in (list, tuple) else [found]

    def mark_statistics(self, inputs: Iterable[Any]) -> None:
        """Keep the arrays behind these inputs of a node from being trained."""
        self.statistics.update(filter(is_traced, map(find_source, inputs)))

    def constant(self, name: str, array: NDArray) -> SDVariable:
        """Add an array that nobody else holds, without a copy."""
        variable = SDVariable._make(self.graph, array.dtype, array.shape)
        variable._constant = array
        self._stored_bytes += array.nbytes
        return register_variable(self.graph, variable, name)

    def bind(self, name: str, value: Any) -> Any:
        """Return a result of the outermost graph as a variable of that name. What is no tensor stays as it is.

        Shape arithmetic that is known already becomes a constant, which shape rules can read.
        """
        if not isinstance(value, Operand):
            return value
        if self.graph.has_variable(name):
            raise FormatError(f"{self.what} must give each tensor one source, got {name!r} twice")
        try:
            found = const_eval.fold(value)
        except _MISTAKES as error:
            raise FormatError(f"{self.what} is not valid: tensor {name!r}: {error}") from error
        if isinstance(value, NDArray) or found is not None:
            return self.constant(name, value if found is None else found)  # type: ignore[arg-type]
        variable: Any = value
        if variable._node is None or variable.name in self.names or variable._weak:
            variable = astype(variable, variable.dtype, copy=False)
        self.graph.rename_variable(variable, name)
        return variable

    def finish(self, outputs: Sequence[str]) -> None:
        """Drop the helper nodes that came to nothing, and report all that is unsupported."""
        const_eval.clear_memos()
        graph = self.graph
        graph.set_outputs([name for name in outputs if graph.has_variable(name)])
        named = [x for x in graph.variables() if x.name in self.names]
        graph._nodes = toposort(named)
        kept = {
            *named,
            *(x for node in graph._nodes for x in (*node.inputs, *node.outputs)),
            graph._training,
        }
        graph._variables = {name: x for name, x in graph._variables.items() if x in kept}
        graph._op_names = set()
        _mark_sizing_constants(graph._nodes)
        graph._model_info = graph._model_info.translate({x: x for x in graph.variables()})
        if self.unsupported:
            error = make_unsupported_error(
                f"{self.what} has ops that nd4py cannot import", self.unsupported
            )
            error.args = ("\n".join([*error.args, *self._find_misspelt_keys()]),)
            vars(error).update(_graph=graph, _outputs=outputs)  # as far as it got, for the command
            raise error

    def make_trainable(self, stored: Iterable[SDVariable]) -> None:
        """Make variables of the float arrays among `stored` that the outputs read when they run.

        Normalisation statistics stay as they are, and so does what the import has read.
        """
        outputs = list(map(self.graph.get_variable, self.graph.outputs()))
        nodes = toposort(outputs)
        weights = {*outputs, *(x for node in nodes for x in node.inputs)}
        weights -= {*self.statistics, *find_statistics(nodes), *self.graph._model_info.folded}
        self.graph.convert_to_variable(
            [x for x in stored if x in weights and x.ndim and x.dtype.is_fp_type]
        )

    def _find_misspelt_keys(self) -> list[str]:
        def bare(op_type: str) -> str:
            return re.split("[:.]", op_type)[-1].lower()

        return [
            f"The key in ops must be {op_type!r}, got {key!r}."
            for key, converter in self.converters.items()
            for op_type in self.unsupported
            if isinstance(converter, UsersConverter) and bare(key) == bare(op_type)
        ]
