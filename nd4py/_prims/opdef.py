"""The op registry. An `OpDef` states each fact about an op once; its function and its class derive from it."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import (
    Annotated,
    Any,
    Literal,
    NamedTuple,
    TypeAlias,
    TypeVar,
    cast,
    get_args,
    get_type_hints,
)

from nd4py._core.arrays.lib import (
    NDArray,
    Op,
    Operand,
    OpFunction,
    bind_method,
    bind_operator,
    make_immortal,
)
from nd4py._core.dtypes import DataType
from nd4py._core.kernels.lib import KERNELS
from nd4py._core.plans.lib import make_attrs_key
from nd4py._core.runtime.lib import Kernel
from nd4py._prims.signatures import Parameter, read_parameters


class LossReduce(enum.Enum):
    """How a loss turns its weighted errors into a result. The values are ND4J's codes.

    NONE keeps each weighted error. SUM adds them. MEAN_BY_WEIGHT divides that sum by the sum of
    the weights, and MEAN_BY_NONZERO_WEIGHT_COUNT by the number of weights that are not zero.
    Both count after broadcasting, and give 0 when the divisor is 0.

    >>> nd.loss.absolute_difference([0.0, 0.0], [1.0, 3.0], reduce=nd.LossReduce.SUM)
    NDArray(4.)
    """

    NONE = 0
    SUM = 1
    MEAN_BY_WEIGHT = 2
    MEAN_BY_NONZERO_WEIGHT_COUNT = 3

    __hash__ = object.__hash__  # in C, unlike that of Enum; it is part of each eager call's key

    def __repr__(self) -> str:
        return f"nd.LossReduce.{self.name}"


LossReduce.__module__ = "nd4py"

Array: TypeAlias = Operand  # an NDArray or an SDVariable
# The metadata of these annotations tells the engine how to read an op's parameter.
ArrayLike: TypeAlias = Annotated[Any, "input"]  # also whatever `asarray` takes
Weights: TypeAlias = Annotated[Any, "input", 1.0]  # an ArrayLike, or None for 1
DType: TypeAlias = Annotated[Any, "dtype"]  # a DataType, a NumPy dtype or its name
Ints: TypeAlias = Annotated[int | Sequence[int], "ints"]
Dims: TypeAlias = tuple[int, ...]  # a shape in which a negative size is a symbol
TensorSpec: TypeAlias = tuple[DataType, Dims]
AbstractValue: TypeAlias = NDArray | TensorSpec  # what inference may read of an input
Attrs: TypeAlias = tuple[Any, ...]
Rule: TypeAlias = Callable[..., Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# The usual reasons for having no gradient.
DISCRETE = "its results are not floats"
PIECEWISE_CONSTANT = "constant between its steps"


class ImportMapping:
    """An op's names in TensorFlow or ONNX, and where such a node keeps each of its attributes.

    That is an attribute's name or an input's position, or a pair of one and a function that adapts the value.
    """

    def __init__(self, *names: str, **sources: str | int | tuple[str | int, Rule]) -> None:
        self.names = names
        self.sources = {key: at[0] if isinstance(at, tuple) else at for key, at in sources.items()}
        self.adapters = {key: at[1] for key, at in sources.items() if isinstance(at, tuple)}


class Nd4j(NamedTuple):
    """Where an op's ND4J form differs from what its signature implies."""

    class_name: str = ""
    name: str = ""
    order: tuple[int, ...] = ()  # our index of each of ND4J's inputs
    counts: tuple[int, int, int, int] | None = None  # least inputs, outputs, t and i arguments
    flags_as_integers: bool = False
    in_place: bool = False
    ranks: tuple[int, ...] = ()  # input ranks that fit, if equal ones do not


class OpDef(Op):
    """An op. A primitive has a kernel, and the subclasses without one decompose into other ops.

    `grad` is a rule per input, or one rule that returns a gradient per input. A rule takes
    `(grad, out, *inputs, **attributes)` and may leave broadcasting and casts to the engine. A
    composite op without rules is differentiated through its body. `no_grad` says why an op has no
    gradient. The inputs in `shape_only`, a slice, give nothing but their shape. An `internal` op
    serves other ops, and users cannot reach it. Python scalars are weak where it `promotes`.
    Without `materialize_grads`, a rule gets None instead of zeros for an output that the loss does not use.
    An attribute `axis` or `axes` names axes of the first input, or with `axes_of_result` new ones.
    `traced_shape` takes the calls whose first attribute is a shape with traced or open sizes.
    An op that is made for one use is not `listed` in the table.
    """

    gives_tuple = False  # even for one output
    is_built_in = True
    pickle_spec: Any = None  # by which another process gets a user's op
    op_class: Any = None  # its subclass of `DynamicCustomOp`, if it has one
    extension: Rule | None = None  # see `Op.extend`
    lowering: Rule | None = None  # see `CompositeOp`
    bodies: tuple[Any, ...] = ()  # the subgraphs of a branch or a loop

    def __init__(
        self,
        function: Callable[..., Any],
        kernel: Kernel | str | None = None,
        *,
        name: str = "",
        grad: Rule | tuple[Rule | None, ...] | None = None,
        no_grad: str = "",
        materialize_grads: bool = True,
        axes_of_result: bool = False,
        shape_only: slice = slice(0),
        internal: bool = False,
        listed: bool = True,
        promotes: bool = False,
        widens: bool = False,
        traced_shape: Rule | None = None,
        tf: ImportMapping | None = None,
        onnx: ImportMapping | None = None,
        nd4j: Nd4j = Nd4j(),  # noqa: B008 (immutable)
        parameters: Sequence[Parameter] | None = None,
    ) -> None:
        if isinstance(kernel, str) and kernel not in KERNELS:
            raise ImportError(f"nd4py was built without the kernel {kernel!r}; run `make build`")
        kernel = KERNELS[kernel] if isinstance(kernel, str) else kernel
        self.parameters = list(parameters or read_parameters(function))
        first_promoted = getattr(kernel, "first_promoted", 0 if promotes else -1)
        name = name or function.__name__.lstrip("_")
        positional = function.__code__.co_argcount if parameters is None else len(parameters)
        super().__init__(
            name, kernel, self.parameters, positional, first_promoted, widens, traced_shape
        )
        self.body = function
        self.public = function  # what the reference page shows
        self.attributes = [p for p in self.parameters if not p.is_input]
        self.axis_attributes = [
            place
            for place, p in enumerate(self.attributes)
            if kernel and p.name in ("axis", "axes")
        ]
        self._has_floats = any(p.kind == "float" for p in self.attributes)
        self.grad, self.no_grad, self.shape_only = grad, no_grad, shape_only
        self.materialize_grads, self.axes_of_result = materialize_grads, axes_of_result
        self.tf, self.onnx, self.nd4j = tf, onnx, nd4j
        self.internal, self.promotes, self.widens = internal, first_promoted >= 0, widens
        self.op_name = nd4j.name or name
        if kernel is not None:
            self.gives_tuple = kernel.counts_outputs
        if not listed:
            self.is_built_in = False
        elif OP_REGISTRY.setdefault(self.op_name, self) is not self:
            raise ValueError(f"an op named {self.op_name!r} is registered already")

    def extend(self, extension: Rule, keywords: tuple[Any, ...]) -> None:
        self.extension = extension
        super().extend(extension, keywords)

    def count_outputs(self) -> int:
        """Return the number of outputs, or the fewest if that depends on the call."""
        if self.kernel is not None:
            return self.kernel.output_count
        return max(1, get_args(get_type_hints(self.public).get("return")).count(Array))

    def check_count(self, count: int) -> None:
        """Raise unless the op takes this many inputs."""
        singles = sum(p.kind == "input" for p in self.parameters)
        lists, extra = sum(p.is_input for p in self.parameters) - singles, count - singles
        if extra != 0 if not lists else extra <= 0 or extra % lists:
            wanted = f"{singles + lists} inputs{' or more' * bool(lists)}"
            wanted += f", ending in {lists} equally long lists" if lists > 1 else ""
            raise ValueError(f"{self.op_name}: needs {wanted}, got {count} inputs")

    def group(self, inputs: Sequence[Any]) -> list[Any]:
        """Arrange flat inputs as the function takes them: single ones, then equally long lists."""
        lists = sum(p.kind == "inputs" for p in self.parameters)
        if not lists:
            return list(inputs)
        singles = sum(p.kind == "input" for p in self.parameters)
        length = (len(inputs) - singles) // lists
        starts = range(singles, len(inputs), length)
        return [*inputs[:singles], *(list(inputs[start : start + length]) for start in starts)]

    def make_key(self) -> Hashable:
        """Return what is equal for ops that compute the same."""
        return self

    def forward_deps(self, flags: list[bool], outputs: int) -> list[bool]:
        """Return which of the outputs depend on the values of the flagged inputs."""
        shapes = range(len(flags))[self.shape_only]
        return [any(flag for place, flag in enumerate(flags) if place not in shapes)] * outputs

    def make_attrs_key(self, attrs: Attrs) -> Attrs:
        """Return the attributes as a key, in which 0.0 and -0.0 differ."""
        return make_attrs_key(attrs) if self._has_floats else attrs

    def normalise_axes(self, attrs: Attrs, ndim: int) -> Attrs:
        """Return a primitive's attributes with its axes counted from the front, for a first input of `ndim` axes.

        An axis out of range stays as it is, for the shape rule to report.
        """
        for place in self.axis_attributes if self.is_built_in else ():
            given = attrs[place]
            axes = (given,) if type(given) is int else given or ()
            if min(axes, default=0) < 0:
                rank = ndim + len(axes) * self.axes_of_result
                axes = tuple(axis + rank if -rank <= axis < 0 else axis for axis in axes)
                attrs = (
                    *attrs[:place],
                    axes[0] if type(given) is int else axes,
                    *attrs[place + 1 :],
                )
        return attrs

    def name_attrs(self, attrs: Attrs) -> dict[str, Any]:
        """Name the attributes."""
        return {p.name: value for p, value in zip(self.attributes, attrs, strict=True)}

    def decompose(self, inputs: Sequence[Any], attrs: Attrs) -> Any:
        """Run the body of a composite op."""
        return self.body(*self.group(inputs), **self.name_attrs(attrs))

    def infer(self, inputs: Iterable[Any], attrs: Attrs) -> list[TensorSpec]:
        """Return each output's dtype and dims. An input is an NDArray, or a Spec without values."""
        return self.infer_primitive(list(inputs), attrs)


OP_REGISTRY: dict[str, OpDef] = {}


def make_function(opdef: OpDef, packs: bool = False) -> Any:
    """Return the C callable for an op's definition, with its body's name, docstring and signature."""
    return functools.update_wrapper(OpFunction(opdef, packs), opdef.body)


def expose_op(opdef: OpDef, method: bool | Literal["unpacked"] = False) -> Any:
    """Return a built-in op's function, and give arrays and variables its operator, if it has one.

    `method` also makes it a method; an "unpacked" one takes its integers one by one too.
    """
    bind_operator(opdef)
    if method:
        bind_method(opdef.name, make_function(opdef, packs=method == "unpacked"))
    function = make_function(opdef)
    make_immortal(function)
    return function


def op(
    kernel: Kernel | str, *, method: bool | Literal["unpacked"] = False, **facts: Any
) -> Callable[[Function], Function]:
    """Register a primitive that has the decorated function's signature and docstring; see `OpDef`."""
    return lambda function: expose_op(OpDef(function, kernel, **facts), method)


def get_opdef(function: Callable[..., Any]) -> OpDef:
    """Return the definition behind a function that `op` made."""
    return cast("OpDef", cast("OpFunction", function)._opdef)


def publish_as(function: Callable[..., Any]) -> Callable[[Function], Function]:
    """Mark the decorated wrapper as the public face of the op `function`."""

    def mark(wrapper: Function) -> Function:
        get_opdef(function).public = wrapper
        return wrapper

    return mark


def get_spec(known: AbstractValue) -> TensorSpec:
    """Return the type and dims alone."""
    return known if isinstance(known, tuple) else (known.dtype, known.shape)


def may_be_empty(size: int) -> bool:
    """Return whether a size of `Dims` may be 0. Even symbols stand for sizes that cannot be."""
    return size == 0 or (size < 0 and size % 2 == 1)


def to_public_dims(dims: Dims) -> tuple[int | None, ...]:
    """Return dims for a message, with None for what is unknown."""
    return tuple(size if size >= 0 else None for size in dims)


def get_public_shape(x: Array) -> tuple[int | None, ...]:
    """Return an operand's shape likewise."""
    return to_public_dims(x._dims)


def as_tuple(result: Any) -> tuple[Any, ...]:
    """Return an op's outputs as a tuple, even if there is only one."""
    return result if isinstance(result, tuple) else (result,)


def identity_grad(grad: Array, _out: Array, *_inputs: Array, **_attributes: Any) -> Array:
    """The rule of an input whose gradient the engine alone un-broadcasts and casts."""
    return grad
