"""What every kind of graph is made of: variables and nodes."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from nd4py._core.arrays.lib import NDArray, next_level
from nd4py._core.errors import GraphError
from nd4py._ir.trace_stack import SourceLocation, get_source_location, traces
from nd4py._ir.variable import SDVariable
from nd4py._prims.opdef import Attrs, OpDef, TensorSpec

if TYPE_CHECKING:
    pass

KeySource = Callable[[], NDArray]  # gives a fresh key for a random sample
UNKNOWN = -1
_symbols = itertools.count(UNKNOWN - 2, -2)


def make_symbol(positive: bool = False) -> int:
    """Return a size that is not known, and not known to equal any other; see `may_be_empty`."""
    return next(_symbols) + positive


def make_attribute_error(kind: str, name: str) -> AttributeError:
    """Return the error for a name that may be ND4J's."""
    hint = "; docs/reference/from-nd4j.md has our spelling of each of ND4J's methods" * (
        name[:1] != "_"
    )
    return AttributeError(f"{kind!r} object has no attribute {name!r}{hint}")


class Node:
    """One use of an op."""

    __slots__ = ("attrs", "inputs", "location", "opdef", "outputs")

    def __init__(
        self, opdef: Any, inputs: list[Any], attrs: Attrs, location: SourceLocation
    ) -> None:
        self.opdef: OpDef = opdef
        self.location = location
        self.inputs = inputs
        self.attrs = attrs
        self.outputs: tuple[Any, ...] = ()


class Trace:
    """Takes the ops that are applied to its variables.

    Traces nest. An op goes to the innermost graph among its inputs: that of the highest level.
    """

    _takes_outer_ops = False  # while it is the innermost such graph that is open
    _is_named = False  # only a `SameDiff` graph, which is the outermost of any trace
    _runs_later = False
    _takes_samples = False  # though it runs at once
    _open_sizes: Mapping[
        int, tuple[SDVariable, int]
    ] = {}  # those that were taken from a shape as None

    def __init__(self) -> None:
        self._level = next_level()
        self._closed = False

    def _get_shape_token(self, variable: SDVariable) -> Any:
        """Return a value of an outer graph in the variable's shape, if the variable stands for one."""
        return None

    def _next_rng_key(self, name: str, key_source: KeySource | None) -> SDVariable:
        """Return a key that is new on every run."""
        raise NotImplementedError

    def _process_op(self, opdef: OpDef, inputs: list[Any], attrs: Attrs, weak: bool = False) -> Any:
        """Return the outputs as the op's function does: one, or a tuple."""
        raise NotImplementedError

    def _check_overflow(self, opdef: OpDef, inputs: list[Any], result: SDVariable) -> SDVariable:
        """Return the result of an operator on Python numbers, which a plan must not let wrap."""
        return result

    def _find_open_size(self, name: str) -> Any:
        """Return the size that None means in a shape, if the graph's shapes have given out only one such."""
        if len(self._open_sizes) != 1:
            raise GraphError(
                f"{name}: None in a shape must stand for one open size, got {len(self._open_sizes)} that it "
                "could mean; use nd.size(x, axis) in place of x.shape[axis]"
            )
        ((x, axis),) = self._open_sizes.values()
        return x._run_time_size((axis,))

    def _close(self) -> None:
        """End a trace. Graphs are cyclic, so it lets go of arrays now, not at a later collection."""
        self._closed = True

    def _get_concrete_value(self, variable: SDVariable, what: str) -> Any:
        """Return the value behind a variable, for `what`, which needs one."""
        if traces.mode is not None and traces.mode.captures:
            traces.mode.captures.lacked_values = True
        raise GraphError(
            f"{what}: needs a value, got a variable that has none while it is traced. "
            "Choose between results with nd.where, or make the argument static with "
            "static_argnums; branches and loops that depend on data are for nd.cond and "
            "nd.while_loop"
        )

    def _make_node(
        self, opdef: OpDef, inputs: list[Any], attrs: Attrs, specs: Iterable[TensorSpec]
    ) -> Node:
        node = Node(opdef, inputs, attrs, get_source_location())
        node.outputs = tuple(SDVariable._make(self, dtype, dims, node) for dtype, dims in specs)
        return node


class WrapperTrace(Trace):
    """A graph whose variables stand for values outside it."""

    def owns(self, x: Any) -> bool:
        """Return whether `x` is a variable of this graph."""
        return type(x) is SDVariable and x._graph is self

    def unwrap(self, x: Any) -> Any:
        """Return the value that `x` stands for, or `x` if it is not of this graph."""
        return x._value if self.owns(x) else x


def get_aval(x: Any) -> NDArray | TensorSpec:
    """Return what inference may know of an operand: its values, or else its type and dims."""
    if type(x) is NDArray:
        return x
    return (x._dtype, x._dims) if x._constant is None else x._constant


def infer_specs(opdef: OpDef, inputs: Iterable[SDVariable], attrs: Attrs) -> list[TensorSpec]:
    """Infer a node's outputs, from the values of constants too. New unknown sizes get symbols."""
    return [
        (
            dtype,
            tuple(make_symbol() if size == UNKNOWN else size for size in dims)
            if UNKNOWN in dims
            else dims,
        )
        for dtype, dims in opdef.infer(map(get_aval, inputs), attrs)
    ]


def toposort(variables: Iterable[SDVariable]) -> list[Node]:
    """Return the nodes that the variables depend on, each after its inputs' nodes."""
    order: list[Node] = []
    seen: set[Node] = set()
    stack = [(x._node, False) for x in variables][::-1]
    while stack:
        node, ready = stack.pop()
        if ready and node:
            order.append(node)
        elif node and node not in seen:
            seen.add(node)
            stack.append((node, True))
            stack.extend((x._node, False) for x in reversed(node.inputs))
    return order


def pack_outputs(opdef: OpDef, outputs: tuple[Any, ...]) -> Any:
    """Return a node's outputs as its op's function does."""
    return outputs if len(outputs) > 1 or opdef.gives_tuple else outputs[0]
