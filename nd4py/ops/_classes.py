"""ND4J's op classes. Most derive from their records; the others have constructors of their own."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from nd4py._core.arrays.lib import REQUIRED, Operand
from nd4py._core.dtypes import DataType, as_data_type
from nd4py.ops._builder import CLASSES
from nd4py.ops._custom_op import DynamicCustomOp, accept_graph_first
from nd4py.ops._function import SYNONYMS
from nd4py.ops._layouts import layout_of
from nd4py.ops._record import RECORDS, ArrayLike, DType, LossReduce, Parameter, Record


def constructor_parameters(record: Record) -> list[Parameter]:
    """Return a record's parameters with the inputs in ND4J's order."""
    inputs = [p for p in record.parameters if p.is_input]
    return [*(inputs[place] for place in record.nd4j.order or range(len(inputs))), *record.settings]


def _bind(
    op: DynamicCustomOp, parameters: list[Parameter], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> dict[str, Any]:
    names = [p.name for p in parameters]
    name = type(op).__name__
    if len(args) > len(names) or not kwargs.keys() <= set(names[len(args) :]):
        raise TypeError(
            f"{name}: takes {', '.join(names)}, got {len(args)} by position and {list(kwargs)} by name"
        )
    values = {p.name: p.default for p in parameters} | dict(zip(names, args, strict=False)) | kwargs
    missing = [key for key, value in values.items() if value is REQUIRED]
    if missing:
        raise TypeError(f"{name}: needs {', '.join(missing)}, got too few arguments")
    return values


def _setting(name: str) -> property:
    return property(
        lambda op: op.get_value(name),
        lambda op, value: op.set_value_for(name, value),
        doc=f"The op's setting `{name}`.",
    )


class _RecordedSignature:
    """Shows `help` and `inspect` a constructor's real parameters."""

    def __get__(self, _op: Any, kind: type[DynamicCustomOp]) -> Any:
        import inspect  # slow to import, and needed only here

        if kind._op_name is None:
            return None
        make = inspect.Parameter
        parameters = [
            make(
                p.name,
                make.POSITIONAL_OR_KEYWORD,
                default=make.empty if p.is_input or p.default is REQUIRED else p.default,
            )
            for p in constructor_parameters(RECORDS[kind._op_name])
        ]
        return inspect.Signature([*parameters, make("sd", make.KEYWORD_ONLY, default=None)])


class RecordedOp(DynamicCustomOp):
    """An op class whose constructor takes its record's inputs and settings, or nothing at all."""

    __signature__ = _RecordedSignature()

    @accept_graph_first
    def __init__(self, *args: Any, sd: Any = None, **kwargs: Any) -> None:
        if self._op_name is None:
            raise TypeError(
                f"{type(self).__name__} is abstract: use one of its subclasses, such as HuberLossBp"
            )
        DynamicCustomOp.__init__(self)  # users' classes borrow this method
        if not args and not kwargs:
            self._take_inputs([], sd)
            return
        record = self._record()
        parameters = constructor_parameters(record)
        if args and isinstance(args[0], LossReduce):  # as in ND4J's constructors with a graph
            args = *args[1:4], args[0], *args[4:]
        for theirs, ours in SYNONYMS.items():
            if theirs in kwargs and ours not in kwargs:
                kwargs[ours] = kwargs.pop(theirs)
        values = _bind(self, parameters, args, kwargs)
        inputs: list[Any] = []
        lengths = set()
        for p in (p for p in parameters if p.is_input):
            value = values[p.name]
            if value is None and not (p.choices and self._none_is_default):
                raise TypeError(f"{self}: {p.name} must be an array, got None")
            if p.kind != "input" and not isinstance(value, Iterable):
                raise TypeError(f"{self}: {p.name} must be a list of arrays, got {value!r}")
            group = [p.choices[0] if value is None else value] if p.kind == "input" else list(value)
            lengths |= {len(group)} if p.kind != "input" else set()
            inputs += group
        if len(lengths) > 1 or 0 in lengths:
            raise ValueError(
                f"{self}: its lists of arrays must be equally long and not empty, got lengths {sorted(lengths)}"
            )
        self._set_properties({p.name: values[p.name] for p in record.settings})
        given = {p.name for p in parameters[: len(args)]} | kwargs.keys()
        if not any(p.kind == "dtype" and p.name in given for p in record.settings):
            self.d_arguments.clear()  # as in ND4J, `add_d_argument` may still choose the type
        self._take_inputs(inputs, sd)


class Range(DynamicCustomOp):
    """`from_ + k * step` while short of `to`, as `nd.arange` but float32 unless told otherwise.

    The bounds are numbers, or else 0-d arrays or variables, which become the op's inputs.

    >>> nd.execute(nd.ops.Range(5, 0, -2, nd.DataType.INT))
    (NDArray([5, 3, 1], dtype=int32),)
    """

    _op_name = "range"
    DEFAULT_DTYPE = DataType.FLOAT

    @accept_graph_first
    def __init__(
        self,
        from_: ArrayLike = None,
        to: ArrayLike = None,
        step: ArrayLike = 1,
        data_type: DType | None = None,
        *,
        sd: Any = None,
    ) -> None:
        super().__init__()
        if from_ is None and to is None:
            self.add_d_argument([] if data_type is None else data_type)
            self._take_inputs([], sd)
            return
        bounds = [0, from_, step] if to is None else [0 if from_ is None else from_, to, step]
        dtype = (
            self.DEFAULT_DTYPE if data_type is None else as_data_type(data_type, "range: data_type")
        )
        numbers = all(
            hasattr(x, "__float__") and not isinstance(x, Operand) and not getattr(x, "ndim", 0)
            for x in bounds
        )
        self._set_properties(
            {
                "dtype": dtype,
                **dict(zip(("from_", "to", "step"), bounds if numbers else (), strict=False)),
            }
        )
        self._take_inputs([] if numbers else bounds, sd)

    def _set_properties(self, properties: Mapping[str, Any]) -> None:
        bounds = [
            name for name, value in properties.items() if name != "dtype" and value is not None
        ]
        if bounds and (self._input_arguments or self._variables):
            raise ValueError(
                f"range: its bounds are inputs, so only dtype is a setting, got {bounds[0]}"
            )
        super()._set_properties(properties)

    def op_num(self) -> int:
        """Return ND4J's number for the op: 4."""
        return 4

    def calculate_output_data_types(self, dtypes: Sequence[DType]) -> list[DataType]:
        """Return the op's data type. `dtypes` is empty, or holds those of the bounds."""
        if dtypes or self.i_arguments or self.t_arguments:
            return super().calculate_output_data_types(dtypes)
        return self.d_args() or [self.DEFAULT_DTYPE]


class MeshGrid(DynamicCustomOp):
    """A grid for each input, as `nd.meshgrid`; `cartesian` is its "xy" indexing.

    >>> [grid.shape for grid in nd.execute(nd.ops.MeshGrid([[1, 2, 3], [4, 5]], cartesian=True))]
    [(2, 3), (2, 3)]
    """

    _op_name = "meshgrid"

    @accept_graph_first
    def __init__(
        self, inputs: Sequence[ArrayLike] | None = None, cartesian: bool = True, *, sd: Any = None
    ) -> None:
        super().__init__()
        if inputs is None:
            self.add_i_argument([] if cartesian else 0)
            self._take_inputs([], sd)
            return
        if not isinstance(inputs, list | tuple) or not inputs:
            raise TypeError(f"meshgrid: needs a list of at least one array, got {inputs!r}")
        self.set_value_for("cartesian", cartesian)
        self._take_inputs(inputs, sd)


class BaseLossBp(RecordedOp):
    """The abstract base of the ops that give a weighted loss's gradients.

    Each takes `(predictions, weights, labels, reduce, ...)`, none of them None, and returns the
    gradients by those three. NONE counts as SUM. Float weights and labels give gradients of their
    own type, others of the predictions' type.

    >>> op = nd.ops.MeanSquaredErrorLossBp([3.0], 1.0, [1.0], reduce=nd.LossReduce.SUM)
    >>> nd.execute(op)
    (NDArray([4.]), NDArray(4.), NDArray([-4.]))
    """

    __module__ = "nd4py.ops"
    _none_is_default = False
    loss_reduce = _setting("reduce")


class DynamicPartitionBp(RecordedOp):
    """The gradients of `nd.dynamic_partition`: for the data, and zeros for the ids.

    It takes `(data, partitions, grads_at_output, num_partitions)`. Each row of `grads_at_output`
    goes back to the slice of `data` that it came from.

    >>> op = nd.ops.DynamicPartitionBp([0.0, 0.0, 0.0], [1, 0, 1], [[5.0], [6.0, 7.0]], 2)
    >>> [part.tolist() for part in nd.execute(op)]
    [[6.0, 5.0, 7.0], [0, 0, 0]]
    """

    _op_name = "dynamic_partition_bp"

    def calculate_output_data_types(self, dtypes: Sequence[DType]) -> list[DataType]:
        """Return the types of the data and the ids. Those of the gradients may be left out."""
        types = [*dtypes, dtypes[0]] if len(dtypes) == 2 else dtypes
        probe = DynamicCustomOp(self._op_name, i_arguments=[len(types) - 2])
        return probe.calculate_output_data_types(types)


def _derived_class(record: Record) -> type[DynamicCustomOp]:
    name = record.nd4j.class_name
    weighted = any(p.choices and p.kind == "input" for p in record.parameters)
    members: dict[str, Any] = {"__doc__": record.public.__doc__, "_op_name": record.op_name}
    for setting in record.settings:
        if setting.name == "index_dtype":
            members["DEFAULT_IDX_DTYPE"] = setting.default
        elif setting.name == "epsilon":
            members["DEFAULT_EPSILON"] = setting.default
    return type(name, (BaseLossBp if weighted and name.endswith("Bp") else RecordedOp,), members)


def add_settings(kind: type[DynamicCustomOp]) -> None:
    """Give a class a property for each setting of its op."""
    for setting in layout_of(kind._op_name).property_names():
        for attribute in (
            setting,
            *(theirs for theirs, ours in SYNONYMS.items() if ours == setting),
        ):
            setattr(kind, attribute, _setting(setting))


def op_classes() -> dict[str, type[DynamicCustomOp]]:
    """Make the class of each record that names one, and return those classes by name."""
    written = {kind._op_name: kind for kind in (Range, MeshGrid, DynamicPartitionBp)}
    classes = {}
    for name, record in RECORDS.items():
        if not record.nd4j.class_name:
            continue
        kind = written.get(name) or _derived_class(record)
        kind.__module__ = "nd4py.ops"
        add_settings(kind)
        CLASSES[name] = classes[kind.__name__] = kind
    return classes
