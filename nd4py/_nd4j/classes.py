"""ND4J's op classes. Most derive from their ops' definitions; the others have constructors of their own."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from nd4py._core.arrays.lib import Operand
from nd4py._core.dtypes import DataType, as_data_type
from nd4py._nd4j.constructors import (
    ConstructorSignature,
    accept_graph_first,
    add_properties,
    construct,
    make_property,
)
from nd4py._nd4j.dynamic_custom_op import DynamicCustomOp
from nd4py._prims.opdef import OP_REGISTRY, ArrayLike, DType, OpDef


class GeneratedOp(DynamicCustomOp):
    """An op class whose constructor takes its op's inputs and settings, or nothing at all."""

    __signature__ = ConstructorSignature()
    __init__ = construct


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


class BaseLossBp(GeneratedOp):
    """The abstract base of the ops that give a weighted loss's gradients.

    Each takes `(predictions, weights, labels, reduce, ...)`, none of them None, and returns the
    gradients with respect to those three. NONE counts as SUM. Float weights and labels give gradients of their
    own type, others of the predictions' type.

    >>> op = nd.ops.MeanSquaredErrorLossBp([3.0], 1.0, [1.0], reduce=nd.LossReduce.SUM)
    >>> nd.execute(op)
    (NDArray([4.]), NDArray(4.), NDArray([-4.]))
    """

    __module__ = "nd4py.ops"
    _none_is_default = False
    loss_reduce = make_property("reduce")


class DynamicPartitionBp(GeneratedOp):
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


def _derive_class(opdef: OpDef) -> type[DynamicCustomOp]:
    name = opdef.nd4j.class_name
    weighted = any(p.choices and p.kind == "input" for p in opdef.parameters)
    members: dict[str, Any] = {"__doc__": opdef.public.__doc__, "_op_name": opdef.op_name}
    for setting in opdef.attributes:
        if setting.name == "index_dtype":
            members["DEFAULT_IDX_DTYPE"] = setting.default
        elif setting.name == "epsilon":
            members["DEFAULT_EPSILON"] = setting.default
    return type(name, (BaseLossBp if weighted and name.endswith("Bp") else GeneratedOp,), members)


def make_op_classes() -> dict[str, type[DynamicCustomOp]]:
    """Make the class of each op that names one, and return those classes by name."""
    written = {kind._op_name: kind for kind in (Range, MeshGrid, DynamicPartitionBp)}
    classes = {}
    for name, opdef in OP_REGISTRY.items():
        if not opdef.nd4j.class_name:
            continue
        kind = written.get(name) or _derive_class(opdef)
        kind.__module__ = "nd4py.ops"
        add_properties(kind)
        opdef.op_class = classes[kind.__name__] = kind
    return classes
