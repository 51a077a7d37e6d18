"""`SDVariable`: a value in a graph or under a trace."""

from __future__ import annotations

import enum
import math
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from nd4py._core.arrays.lib import NDArray, as_operand, promote_dtypes
from nd4py._core.dtypes import DataType
from nd4py._core.errors import GraphError
from nd4py._core.traces.lib import Variable
from nd4py._core.traces.lib import is_inexact as is_inexact
from nd4py._core.traces.lib import is_weak as is_weak
from nd4py._prims import shape
from nd4py._prims.asserts import assert_fits
from nd4py._prims.opdef import Array, get_opdef, get_public_shape

if TYPE_CHECKING:
    from nd4py._ir.graph import Node, Trace
    from nd4py._samediff.samediff import SameDiff


PYTHON_SCALARS = (bool, int, float, complex)


def make_weak(x: SDVariable) -> Any:
    """Return a variable without axes as one that stands for a Python number."""
    return x._apply(get_opdef(shape.astype), [x], (x.dtype, True), True)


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


class SDVariable(Variable):
    """A value in a graph. Every op takes one in place of an array, and then adds a node.

    The arguments of a function under `nd.grad` or `nd.jit` are variables too. Only those of a
    `SameDiff` graph have names and can be evaluated.

    >>> sd = nd.SameDiff()
    >>> y = (sd.placeholder("x", nd.float32, (None, 3)) * 2).rename("y")
    >>> y
    <SDVariable 'y' float32 (None, 3)>
    """

    __module__ = "nd4py"
    __slots__ = ()
    __hash__ = object.__hash__
    __array_ufunc__: Any = None  # so that NumPy leaves `array + variable` to us

    _graph: Trace
    _node: Node | None

    def __init__(self) -> None:
        raise TypeError("SDVariable has no constructor: use a SameDiff graph's methods, or an op")

    def _read(self) -> Any:
        """Return the value in a graph that this stands for: itself, unless it is a tracer."""
        return self

    def _note_size_read(self, dims: tuple[int, ...]) -> None:
        """Hear that Python has asked for these sizes."""

    def _updates_in_place(self) -> bool:
        """Return whether `+=` changes this, rather than rebind its name. The engine calls this."""
        return False

    def _as_array(self, dtype: DataType, order: str | None, copy: bool) -> Any:
        """Return what `asarray` gives. The engine calls this."""
        return shape.astype(self, dtype, copy=False)

    def _get_values(self, what: str, drops_gradient: bool) -> NDArray:
        """Return the values behind the variable for `what`, if it has any and may drop their gradient."""
        values: NDArray = self._graph._get_concrete_value(self, what)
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
            x = assert_fits(x, op_name, dtype)
        return shape.astype(x, dtype)

    data_type: Any = Variable.dtype

    @property
    def shape(self) -> tuple[Any, ...]:
        """The size of each axis.

        One that only the running graph knows is None in a `SameDiff` graph. Under `nd.jit` it is
        a traced integer, since code written for arrays would take None for "to the end".
        """
        if min(self._dims, default=0) >= 0:
            return self._dims
        sizes = [
            n if n >= 0 else self._get_unknown_size((axis,)) for axis, n in enumerate(self._dims)
        ]
        return (
            _OpenShape(sizes, self._unwrap_shape())
            if any(n is None for n in sizes)
            else tuple(sizes)
        )

    @shape.setter
    def shape(self, shape: Any) -> None:
        raise AttributeError(
            f"shape: can be set only on an array outside any transformation, got {self!r}; "
            f"use x = x.reshape({shape!r})"
        )

    @property
    def size(self) -> Any:
        """The number of elements; see `shape` for one that only the running graph knows."""
        known = min(self._dims, default=0) >= 0
        return math.prod(self._dims) if known else self._get_unknown_size(tuple(range(self.ndim)))

    def _unwrap_shape(self) -> SDVariable:
        """Return a variable of this shape outside all tapes and batches. Its sizes are not all known."""
        x = self
        while (outer := x._graph._get_shape_token(x)) is not None:
            x = outer
        return x

    def _get_unknown_size(self, axes: tuple[int, ...]) -> Any:
        return None if self._unwrap_shape()._graph._is_named else self._run_time_size(axes)

    def _run_time_size(self, axes: tuple[int, ...]) -> Any:
        x = self._unwrap_shape()
        return x._apply(get_opdef(shape.size), [x], (axes, DataType.LONG), True)

    @property
    def same_diff(self) -> SameDiff:
        """The `SameDiff` graph that the variable belongs to."""
        if not self._graph._is_named:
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
        if self._node is not None or not self._graph._is_named:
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
        return self.same_diff._get_array(self)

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
        value = f" = {self._value}" if not self._graph._is_named and self._value is not None else ""
        return f"<SDVariable{name} {self._dtype} {get_public_shape(self)}{value}>"


def as_type(name: str, x: Any, dtype: DataType) -> Any:
    """Return an operand; a Python number, or a variable for one, takes `dtype` if it is of that kind."""
    if not is_weak(x) or promote_dtypes(dtype, as_operand(x, name).dtype, True) is not dtype:
        return as_operand(x, name)
    if isinstance(x, SDVariable):
        return x if x.dtype is dtype else x._take_dtype(dtype, name)
    return as_operand(x, name, dtype)
