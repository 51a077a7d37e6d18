"""What every kind of graph is made of: variables and nodes."""

from __future__ import annotations

import enum
import itertools
import math
import os
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from nd4py._core.arrays.lib import NDArray, Operand, asarray, next_level
from nd4py._core.dtypes import DataType
from nd4py._core.errors import GraphError
from nd4py.ops import _shapes
from nd4py.ops._record import Array, Attrs, Dims, Record, Spec, record_of, shown_shape
from nd4py.samediff._traces import Origin, current_origin, outside_mode, traces

if TYPE_CHECKING:
    from nd4py._model import SameDiff

Supplier = Callable[[], NDArray]  # gives a fresh key for a random draw
PYTHON_SCALARS = (bool, int, float, complex)
UNKNOWN = -1
_symbols = itertools.count(UNKNOWN - 2, -2)


def new_symbol(positive: bool = False) -> int:
    """Return a size that is not known, and not known to equal any other; see `may_be_empty`."""
    return next(_symbols) + positive


def no_attribute(kind: str, name: str) -> AttributeError:
    """Return the error for a name that may be ND4J's."""
    hint = "; docs/from-nd4j.md has our spelling of each of ND4J's methods" * (name[:1] != "_")
    return AttributeError(f"{kind!r} object has no attribute {name!r}{hint}")


def is_continuous(x: Array) -> bool:
    """Return whether a value can carry a gradient."""
    return x.dtype.is_fp_type or x.dtype.is_complex


def is_weak(x: Any) -> bool:
    """Return whether a value is a Python number, or stands for one."""
    return type(x) in PYTHON_SCALARS or getattr(x, "_weak", False)


class VariableType(enum.Enum):
    """Where a variable of a `SameDiff` graph gets its value.

    A VARIABLE is stored and may change, a CONSTANT is stored and fixed, an ARRAY is an op's
    output, and a PLACEHOLDER is fed on each call.

    >>> nd.SameDiff().var("w", [1.0]).variable_type
    <VariableType.VARIABLE: 0>
    """

    VARIABLE = 0
    CONSTANT = 1
    ARRAY = 2
    PLACEHOLDER = 3


class Node:
    """One use of an op."""

    __slots__ = ("attrs", "inputs", "origin", "outputs", "record")

    def __init__(self, record: Any, inputs: list[Any], attrs: Attrs, origin: Origin) -> None:
        self.record: Record = record
        self.origin = origin
        self.inputs = inputs
        self.attrs = attrs
        self.outputs: tuple[Any, ...] = ()


class Graph:
    """Takes the ops that are applied to its variables.

    Traces nest. An op goes to the innermost graph among its inputs: that of the highest level.
    """

    _takes_outer_ops = False  # while it is the innermost such graph that is open
    _runs_later = False
    _takes_draws = False  # though it runs at once
    _open_sizes: Mapping[
        int, tuple[SDVariable, int]
    ] = {}  # those that were taken from a shape as None

    def __init__(self) -> None:
        self._level = next_level()
        self._closed = False

    def _stand_in(self, variable: SDVariable) -> Any:
        """Return a value of an outer graph in the variable's shape, if the variable stands for one."""
        return None

    def _draw_key(self, name: str, supplier: Supplier | None) -> SDVariable:
        """Return a key that is new on every run."""
        raise NotImplementedError

    def _add(self, record: Record, inputs: list[Any], attrs: Attrs, weak: bool = False) -> Any:
        """Return the outputs as the op's function does: one, or a tuple."""
        raise NotImplementedError

    def _check_overflow(self, record: Record, inputs: list[Any], result: SDVariable) -> SDVariable:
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

    def _value_of(self, variable: SDVariable, what: str) -> Any:
        """Return the value behind a variable, for `what`, which needs one."""
        if traces.mode is not None and traces.mode.captures:
            traces.mode.captures.lacked_values = True
        raise GraphError(
            f"{what}: needs a value, got a variable that has none while it is traced. "
            "Choose between results with nd.where, or make the argument static with "
            "static_argnums; branches and loops that depend on data are for nd.cond and "
            "nd.while_loop"
        )

    def _new_node(
        self, record: Record, inputs: list[Any], attrs: Attrs, specs: Iterable[Spec]
    ) -> Node:
        node = Node(record, inputs, attrs, current_origin())
        node.outputs = tuple(SDVariable._make(self, dtype, dims, node) for dtype, dims in specs)
        return node


class Wrapping(Graph):
    """A graph whose variables stand for values outside it."""

    def owns(self, x: Any) -> bool:
        """Return whether `x` is a variable of this graph."""
        return type(x) is SDVariable and x._graph is self

    def unwrap(self, x: Any) -> Any:
        """Return the value that `x` stands for, or `x` if it is not of this graph."""
        return x._value if self.owns(x) else x


def known_of(x: Any) -> NDArray | Spec:
    """Return what inference may know of an operand: its values, or else its type and dims."""
    if type(x) is NDArray:
        return x
    return (x._dtype, x._dims) if x._constant is None else x._constant


def inferred(record: Record, inputs: Iterable[SDVariable], attrs: Attrs) -> list[Spec]:
    """Infer a node's outputs, from the values of constants too. New unknown sizes get symbols."""
    return [
        (
            dtype,
            tuple(new_symbol() if size == UNKNOWN else size for size in dims)
            if UNKNOWN in dims
            else dims,
        )
        for dtype, dims in record.infer(map(known_of, inputs), attrs)
    ]


def ancestors(variables: Iterable[SDVariable]) -> list[Node]:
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


class _OpenShape(tuple[Any, ...]):
    """A shape in a `SameDiff` graph. It tells the graph which size each None that is taken from it means."""

    _variable: SDVariable

    def __new__(cls, sizes: Iterable[Any], variable: SDVariable) -> _OpenShape:
        self = super().__new__(cls, sizes)
        self._variable = variable
        return self

    def _note(self, axes: Iterable[int]) -> None:
        x = self._variable
        x._graph._open_sizes = {
            **{x._dims[a]: (x, a) for a in axes if x._dims[a] < 0},
            **x._graph._open_sizes,
        }

    def __getitem__(self, key: Any) -> Any:
        found, axes = super().__getitem__(key), range(len(self))[key]
        self._note(axes if isinstance(axes, range) else [axes])
        return found

    def __iter__(self) -> Iterator[Any]:
        self._note(range(len(self)))
        return super().__iter__()

    def __add__(self, other: Any) -> Any:
        return tuple(self) + other

    def __radd__(self, other: Any) -> Any:
        return other + tuple(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (list(self),)


class SDVariable(Operand):
    """A value in a graph. Every op takes one in place of an array, and then adds a node.

    The arguments of a function under `nd.grad` or `nd.jit` are variables too. Only those of a
    `SameDiff` graph have names and can be evaluated.

    >>> sd = nd.SameDiff()
    >>> y = (sd.placeholder("x", nd.float32, (None, 3)) * 2).rename("y")
    >>> y
    <SDVariable 'y' float32 (None, 3)>
    """

    __module__ = "nd4py"
    __slots__ = (
        "_constant",
        "_dims",
        "_dtype",
        "_graph",
        "_name",
        "_node",
        "_role",
        "_value",
        "_weak",
    )
    __hash__ = object.__hash__
    __array_ufunc__: Any = None  # so that NumPy leaves `array + variable` to us
    _scalar = False  # only a tracer stands for a scalar

    _graph: Graph
    _dtype: DataType
    _node: Node | None
    _constant: NDArray | None
    _value: Any  # under a tape what it stands for, and in a SameDiff graph a trainable array
    _weak: bool  # it stands for a Python scalar, and so takes its neighbours' type
    _name: str
    _role: str  # in a SameDiff graph: "frozen", "literal", "training", "key" or nothing

    def __init__(self) -> None:
        raise TypeError("SDVariable has no constructor: use a SameDiff graph's methods, or an op")

    @classmethod
    def _make(
        cls, graph: Graph, dtype: DataType, dims: Dims, node: Node | None = None
    ) -> SDVariable:
        self = cls.__new__(cls)
        self._graph, self._dtype, self._dims, self._node = graph, dtype, dims, node
        self._constant = self._value = None
        self._weak, self._name, self._role = False, "", ""
        return self

    def _apply(self, record: Record, inputs: list[Any], attrs: Attrs, weak: bool) -> Any:
        """Add a node for an op with this variable among its inputs. The engine calls this."""
        graph = innermost(inputs)
        if graph._closed:
            raise GraphError(
                f"{record.name}: got a variable that escaped from a finished trace, such as of nd.grad or nd.jit"
            )
        body = traces.body
        if body is not None and body._level > graph._level:
            graph = body
        # In Python, True + True is 2.
        counts = (
            weak
            and record.promotes
            and record.name not in ("bitwise_and", "bitwise_or", "bitwise_xor")
        )
        if counts and all(x.dtype is DataType.BOOL for x in inputs):
            inputs = [_shapes.astype(x, DataType.LONG) for x in inputs]
        if graph._level and record.axis_settings:  # a SameDiff graph keeps what the user wrote
            attrs = record.normalise_axes(attrs, inputs[0].ndim)
        return graph._add(record, inputs, attrs, weak)

    def _read(self) -> Any:
        """Return the value in a graph that this stands for: itself, unless it is a tracer."""
        return self

    def _updates_in_place(self) -> bool:
        """Return whether `+=` changes this, rather than rebind its name. The engine calls this."""
        return False

    def _as_array(self, dtype: DataType, order: str | None, copy: bool) -> Any:
        """Return what `asarray` gives. The engine calls this."""
        return _shapes.astype(self, dtype, copy=False)

    def _get_values(self, what: str, drops_gradient: bool) -> NDArray:
        """Return the values behind the variable for `what`, if it has any and may drop their gradient."""
        values: NDArray = self._graph._value_of(self, what)
        if not drops_gradient:
            raise GraphError(
                f"{what}: would silently drop the gradient of a traced value. "
                "Use nd4py's functions on it, or pass it through nd.stop_gradient first"
            )
        return values

    def _take_dtype(self, dtype: DataType, op_name: str) -> Array:
        """Convert a weak variable as the Python scalar that it stands for would be."""
        x: Array = self
        if dtype.is_int_type and self._dtype.is_int_type:
            x = _shapes.require_fit(x, op_name, dtype)
        return _shapes.astype(x, dtype)

    @property
    def dtype(self) -> DataType:
        """The type of the elements."""
        return self._dtype

    data_type = dtype

    @property
    def shape(self) -> tuple[Any, ...]:
        """The size of each axis.

        One that only the running graph knows is None in a `SameDiff` graph. Under `nd.jit` it is
        a traced integer, since code written for arrays would take None for "to the end".
        """
        if min(self._dims, default=0) >= 0:
            return self._dims
        sizes = [n if n >= 0 else self._unknown_size((axis,)) for axis, n in enumerate(self._dims)]
        return _OpenShape(sizes, self._untaped()) if any(n is None for n in sizes) else tuple(sizes)

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._dims)

    @property
    def size(self) -> Any:
        """The number of elements; see `shape` for one that only the running graph knows."""
        known = min(self._dims, default=0) >= 0
        return math.prod(self._dims) if known else self._unknown_size(tuple(range(self.ndim)))

    def _untaped(self) -> SDVariable:
        """Return a variable of this shape outside all tapes and batches. Its sizes are not all known."""
        x = self
        while (outer := x._graph._stand_in(x)) is not None:
            x = outer
        return x

    def _unknown_size(self, axes: tuple[int, ...]) -> Any:
        return self._run_time_size(axes) if self._untaped()._graph._level else None

    def _run_time_size(self, axes: tuple[int, ...]) -> Any:
        x = self._untaped()
        return x._apply(record_of(_shapes.size), [x], (axes, DataType.LONG), True)

    @property
    def same_diff(self) -> SameDiff:
        """The `SameDiff` graph that the variable belongs to."""
        if self._graph._level:
            raise GraphError(
                "needs a variable of a SameDiff graph, got one that nd.grad or nd.jit traces"
            )
        return self._graph  # type: ignore[return-value]

    @property
    def name(self) -> str:
        """The name, unique in its `SameDiff` graph; empty for a traced variable."""
        return self._name

    @property
    def variable_type(self) -> VariableType:
        """Where the value comes from."""
        if self._node is not None or self._graph._level:
            return VariableType.ARRAY
        if self._constant is not None or self._role in ("training", "key"):
            return VariableType.CONSTANT
        return VariableType.PLACEHOLDER if self._value is None else VariableType.VARIABLE

    def rename(self, name: str) -> SDVariable:
        """Give the variable a new name, and return it."""
        self.same_diff.rename_variable(self._name, name)
        return self

    def mark_as_loss(self) -> SDVariable:
        """Add the variable to its graph's losses, and return it."""
        self.same_diff.add_loss_variable(self)
        return self

    def eval(self, placeholders: Any = None) -> NDArray:
        """Compute the value, given the placeholders that it depends on."""
        return self.same_diff.output_single(placeholders, self)

    def add_control_dependency(self, other: SDVariable | str) -> None:
        """Have `other` computed, and so its checks made, whenever this op's output is."""
        self.same_diff._add_dependency(self, other)

    def gradient(self) -> SDVariable | None:
        """Return the gradient variable that `create_grad_function` or an op's `diff` has built for this one, if any."""
        return self.same_diff._gradients.get(self)

    def get_arr(self) -> NDArray:
        """Return a VARIABLE's own array, which may be changed in place, or a copy of a CONSTANT's."""
        return self.same_diff._stored_array(self)

    def set_array(self, value: Any) -> None:
        """Copy `value`, of the same shape, into a VARIABLE."""
        self.same_diff._store_array(self, value)

    def item(self, *index: Any) -> Any:
        """Return an element as a Python number, which carries no gradient. Only under `nd.grad`."""
        return self._get_values("item", True).item(*index)

    def tolist(self) -> Any:
        """Return the value as nested lists, which carry no gradient. Only under `nd.grad`."""
        return self._get_values("tolist", True).tolist()

    def copy(self, order: str = "C") -> SDVariable:
        """Return the variable itself: it never changes."""
        return self

    def __bool__(self) -> bool:
        return bool(self._get_values("if, while or bool", True))

    def __int__(self) -> int:
        return int(self._get_values("int", True))

    def __index__(self) -> int:
        return self._get_values("a slice's bound or a size", True).__index__()

    def __float__(self) -> float:
        return float(self._get_values("float", False))

    if not TYPE_CHECKING:  # to which a variable must not look like an array

        def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
            return self._get_values("numpy.asarray", False).__array__(dtype, copy)

    def __format__(self, spec: str) -> str:
        return format(self._get_values("format", True), spec) if spec else repr(self)

    def __setitem__(self, key: Any, value: Any) -> None:
        raise GraphError(
            "assignment: a variable of a SameDiff graph never changes; use x = x.at[i].set(v)"
        )

    def __repr__(self) -> str:
        name = f" {self._name!r}" if self._name else ""
        value = f" = {self._value}" if self._graph._level and self._value is not None else ""
        return f"<SDVariable{name} {self._dtype} {shown_shape(self)}{value}>"


def innermost(values: Sequence[Any]) -> Graph:
    """Return the graph that takes an op on these values, of which at least one is a variable."""
    graphs = [x._graph for x in values if type(x) is SDVariable]
    return graphs[0] if len(graphs) == 1 else max(graphs, key=lambda graph: graph._level)


def outputs_as_returned(record: Record, outputs: tuple[Any, ...]) -> Any:
    """Return a node's outputs as its op's function does."""
    return outputs if len(outputs) > 1 or record.gives_tuple else outputs[0]


def defers_draws(seeded: int) -> bool:
    """Return whether an open trace puts off the draws of a generator that was seeded at this level."""
    return any(g._level > seeded and (g._runs_later or g._takes_draws) for g in traces.open)


def draw_key(
    name: str, supplier: Supplier | None, beside: Sequence[Any], below: float = math.inf
) -> Array:
    """Return a key for a draw beside some values, from the innermost graph that must vary it.

    A graph need not if the generator was seeded inside it, since that happens again on each run.
    """
    graphs = list(traces.open)
    for x in beside:
        x = x._read() if isinstance(x, SDVariable) else x
        while type(x) is SDVariable:
            graphs.append(x._graph)
            x = x._value
    if graphs:
        seeded = getattr(getattr(supplier, "__self__", None), "_level", 0)
        varying = (g for g in graphs if g._level < below and (g._runs_later or g._takes_draws))
        if takers := [g for g in varying if not 0 < g._level < seeded]:
            taker = max(takers, key=lambda graph: graph._level)
            return outside_mode(taker._draw_key)(name, supplier)  # type: ignore[no-any-return]
    return (supplier or unseeded_key)()


def unseeded_key() -> NDArray:
    """Return a key from the system's randomness."""
    return asarray(struct.unpack("4Q", os.urandom(32)), DataType.UINT64)
