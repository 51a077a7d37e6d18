"""The op table. A record states each fact about an op once; its function and class derive from it."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import (
    Any,
    ClassVar,
    Literal,
    NamedTuple,
    Protocol,
    TypeAlias,
    TypeVar,
    cast,
    get_args,
    get_origin,
)

from nd4py._core.arrays.lib import (
    REQUIRED,
    NDArray,
    Op,
    Operand,
    OpFunction,
    bind_method,
    bind_operator,
)
from nd4py._core.dtypes import DataType
from nd4py._core.kernels.lib import KERNELS
from nd4py._core.runtime.lib import Kernel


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

    def __repr__(self) -> str:
        return f"nd.LossReduce.{self.name}"


LossReduce.__module__ = "nd4py"

Array: TypeAlias = Operand  # an NDArray or an SDVariable
ArrayLike: TypeAlias = Any  # also whatever `asarray` takes
Weights: TypeAlias = Any  # an ArrayLike, or None for 1
DType: TypeAlias = Any  # a DataType, a NumPy dtype or its name
Ints: TypeAlias = int | Sequence[int]
Dims: TypeAlias = tuple[int, ...]  # a shape in which a negative size is a symbol
Spec: TypeAlias = tuple[DataType, Dims]
Known: TypeAlias = NDArray | Spec  # what inference may read of an input
Attrs: TypeAlias = tuple[Any, ...]
Rule: TypeAlias = Callable[..., Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# The usual reasons for having no gradient.
DISCRETE = "its results are not floats"
STEPS = "constant between its steps"

# A parameter's annotation decides how the engine reads it. A Literal or an enum is a choice.
_KINDS: dict[str, tuple[str, tuple[Any, ...]]] = {
    "ArrayLike": ("input", ()),
    "Weights": ("input", (1.0,)),
    "Sequence[ArrayLike]": ("inputs", ()),
    "int": ("int", ()),
    "bool": ("bool", ()),
    "float": ("float", ()),
    "str": ("str", ()),
    "DType": ("dtype", ()),
    "Ints": ("ints", ()),
}


class Parameter(NamedTuple):
    """One parameter of an op's function."""

    name: str
    kind: str
    optional: bool
    choices: tuple[Any, ...]
    default: Any

    @property
    def is_input(self) -> bool:
        return self.kind in ("input", "inputs", "star")


class Foreign:
    """An op's names in TensorFlow or ONNX, and where such a node keeps each of its settings.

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


class Compiler(Protocol):
    """What ops need from the graph layer, which stands above this one."""

    def compute(self, record: Record, inputs: list[Any], attrs: Attrs) -> Any: ...

    def infer(self, record: Record, specs: list[Spec], attrs: Attrs) -> list[Spec]: ...

    def faithful_plan(self, function: Rule, inputs: list[NDArray]) -> Any: ...

    def draw_key(self, name: str, supplier: Any, beside: Sequence[Any]) -> Array: ...

    def defers_draws(self, seeded: int) -> bool: ...

    def call_rule(self, name: str, rule: Rule, *args: Any, **settings: Any) -> Any: ...

    def untraced(self) -> AbstractContextManager[None]: ...


class Record(Op):
    """An op. It has a kernel, or else `function`'s body composes it from other ops.

    `grad` is a rule per input, or one rule that returns a gradient per input. A rule takes
    `(grad, out, *inputs, **settings)` and may leave broadcasting and casts to the engine. A
    composed op without rules is differentiated through its body. `no_grad` says why an op has no
    gradient. The inputs in `shape_only`, a slice, give nothing but their shape. An `internal` op
    serves other ops, and users cannot reach it. Python scalars are weak where it `promotes`.
    With `sees_unused`, a rule gets None instead of zeros for an output that the loss does not use.
    A setting `axis` or `axes` names axes of the first input, or with `axes_of_result` new ones.
    An op that is made for one use is not `listed` in the table.
    """

    compiler: ClassVar[Compiler]
    gives_tuple = False  # even for one output
    is_built_in = True
    recipe: Any = None  # by which another process gets a user's op
    bodies: tuple[Any, ...] = ()  # the subgraphs of a branch or a loop

    def __init__(
        self,
        function: Callable[..., Any],
        kernel: Kernel | str | None = None,
        *,
        name: str = "",
        grad: Rule | tuple[Rule | None, ...] | None = None,
        no_grad: str = "",
        sees_unused: bool = False,
        axes_of_result: bool = False,
        shape_only: slice = slice(0),
        internal: bool = False,
        listed: bool = True,
        promotes: bool = False,
        widens: bool = False,
        tf: Foreign | None = None,
        onnx: Foreign | None = None,
        nd4j: Nd4j = Nd4j(),  # noqa: B008 (immutable)
        parameters: Sequence[Parameter] | None = None,
    ) -> None:
        kernel = KERNELS[kernel] if isinstance(kernel, str) else kernel
        self.parameters = list(parameters or parameters_of(function))
        first_promoted = getattr(kernel, "first_promoted", 0 if promotes else -1)
        name = name or function.__name__.lstrip("_")
        positional = function.__code__.co_argcount if parameters is None else len(parameters)
        super().__init__(name, kernel, self.parameters, positional, first_promoted, widens)
        self.body = function
        self.public = function  # what the reference page shows
        self.settings = [p for p in self.parameters if not p.is_input]
        self.axis_settings = [
            place for place, p in enumerate(self.settings) if kernel and p.name in ("axis", "axes")
        ]
        self._has_floats = any(p.kind == "float" for p in self.settings)
        self.grad, self.no_grad, self.shape_only = grad, no_grad, shape_only
        self.sees_unused, self.axes_of_result = sees_unused, axes_of_result
        self.tf, self.onnx, self.nd4j = tf, onnx, nd4j
        self.internal, self.promotes = internal, first_promoted >= 0
        self.op_name = nd4j.name or name
        if kernel is not None:
            self.gives_tuple = kernel.counts_outputs
        if not listed:
            self.is_built_in = False
        elif RECORDS.setdefault(self.op_name, self) is not self:
            raise ValueError(f"an op named {self.op_name!r} is registered already")

    def fixed_outputs(self) -> int:
        """Return the number of outputs, or the fewest if that depends on the call."""
        if self.kernel is not None:
            return self.kernel.output_count
        return max(1, str(self.public.__annotations__.get("return")).count("Array"))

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

    def key(self) -> Hashable:
        """Return what is equal for ops that compute the same."""
        return self

    def reached(self, flags: list[bool], outputs: int) -> list[bool]:
        """Return which of the outputs depend on the values of the flagged inputs."""
        shapes = range(len(flags))[self.shape_only]
        return [any(flag for place, flag in enumerate(flags) if place not in shapes)] * outputs

    def key_of(self, attrs: Attrs) -> Attrs:
        """Return the settings as a key, in which 0.0 and -0.0 differ."""
        return (
            tuple(repr(a) if type(a) is float else a for a in attrs) if self._has_floats else attrs
        )

    def normalise_axes(self, attrs: Attrs, ndim: int) -> Attrs:
        """Return a primitive's settings with its axes counted from the front, for a first input of `ndim` axes.

        An axis out of range stays as it is, for the shape rule to report.
        """
        for place in self.axis_settings if self.is_built_in else ():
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

    def keywords(self, attrs: Attrs) -> dict[str, Any]:
        """Name the settings."""
        return {p.name: value for p, value in zip(self.settings, attrs, strict=True)}

    def expand(self, inputs: Sequence[Any], attrs: Attrs) -> Any:
        """Run the body of a composed op."""
        return self.body(*self.group(inputs), **self.keywords(attrs))

    def compute(self, inputs: list[Any], attrs: Attrs) -> Any:
        """Run a composed op on arrays. The engine calls this."""
        return self.compiler.compute(self, inputs, attrs)

    def infer(self, inputs: Iterable[Any], attrs: Attrs) -> list[Spec]:
        """Return each output's dtype and dims. An input is an NDArray, or a Spec without values."""
        if self.kernel is not None:
            return self.infer_primitive(list(inputs), attrs)
        return self.compiler.infer(self, list(map(spec_of, inputs)), attrs)


RECORDS: dict[str, Record] = {}


def _read_annotation(function: Callable[..., Any], name: str) -> tuple[str, bool, tuple[Any, ...]]:
    text = function.__annotations__.get(name)
    if isinstance(text, str):
        plain, optional, _ = text.partition(" | None")
        if plain in _KINDS:
            return _KINDS[plain][0], bool(optional), _KINDS[plain][1]
        meaning = eval(plain, function.__globals__)
        if isinstance(meaning, enum.EnumType) or get_origin(meaning) is Literal:
            return "choice", bool(optional), get_args(meaning) or tuple(meaning)
    raise TypeError(
        f"{function.__name__}: {name} must be annotated as a Literal, an enum or one of "
        f"{', '.join(_KINDS)}, under `from __future__ import annotations`, got {text!r}"
    )


def parameters_of(function: Callable[..., Any]) -> list[Parameter]:
    """Read a signature without `inspect`, whose import would take longer than ours."""
    code = function.__code__
    count = code.co_argcount + code.co_kwonlyargcount
    names = code.co_varnames[:count]
    positional = reversed(names[: code.co_argcount])
    defaults = dict(zip(positional, reversed(function.__defaults__ or ()), strict=False))
    defaults.update(function.__kwdefaults__ or {})
    has_star = code.co_flags & 4
    parameters = (
        [Parameter(code.co_varnames[count], "star", False, (), REQUIRED)] if has_star else []
    )
    for name in names:
        kind, optional, choices = _read_annotation(function, name)
        parameters.append(Parameter(name, kind, optional, choices, defaults.get(name, REQUIRED)))
    return parameters


def function_of(record: Record, packs: bool = False) -> Any:
    """Return the C callable for a record, with its body's name, docstring and signature."""
    return functools.update_wrapper(OpFunction(record, packs), record.body)


def op(
    kernel: Kernel | str | None = None, *, method: bool | Literal["unpacked"] = False, **facts: Any
) -> Callable[[Function], Function]:
    """Register the decorated function as an op; see `Record`.

    `method` also makes it a method; an "unpacked" one takes its integers one by one too.
    """

    def register(function: Function) -> Function:
        record = Record(function, kernel, **facts)
        callable_op = function_of(record)
        bind_operator(record)
        if method:
            bind_method(record.name, function_of(record, packs=method == "unpacked"))
        return cast("Function", callable_op)

    return register


def record_of(function: Callable[..., Any]) -> Record:
    """Return the record behind a function that `op` made."""
    return cast("Record", cast("OpFunction", function)._record)


def shown_as(function: Callable[..., Any]) -> Callable[[Function], Function]:
    """Mark the decorated wrapper as the public face of the op `function`."""

    def mark(wrapper: Function) -> Function:
        record_of(function).public = wrapper
        return wrapper

    return mark


def spec_of(known: Known) -> Spec:
    """Return the type and dims alone."""
    return known if isinstance(known, tuple) else (known.dtype, known.shape)


def may_be_empty(size: int) -> bool:
    """Return whether a size of `Dims` may be 0. Even symbols stand for sizes that cannot be."""
    return size == 0 or (size < 0 and size % 2 == 1)


def shown_dims(dims: Dims) -> tuple[int | None, ...]:
    """Return dims for a message, with None for what is unknown."""
    return tuple(size if size >= 0 else None for size in dims)


def shown_shape(x: Array) -> tuple[int | None, ...]:
    """Return an operand's shape likewise."""
    return shown_dims(x._dims)


def as_tuple(result: Any) -> tuple[Any, ...]:
    """Return an op's outputs as a tuple, even if there is only one."""
    return result if isinstance(result, tuple) else (result,)


def unchanged(grad: Array, _out: Array, *_inputs: Array, **_settings: Any) -> Array:
    """The rule of an input whose gradient the engine alone un-broadcasts and casts."""
    return grad
