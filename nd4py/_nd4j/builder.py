"""Builds op objects by name."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

from nd4py._core.arrays.lib import NDArray
from nd4py._core.descriptor import LongShapeDescriptor
from nd4py._core.lazy_imports import import_module
from nd4py._nd4j.argument_lists import flatten_arguments

if TYPE_CHECKING:
    from nd4py._nd4j.dynamic_custom_op import DynamicCustomOp


class DynamicCustomOpsBuilder:
    """Collects an op's inputs and arguments. Each method but `build` returns the builder.

    >>> op = nd.DynamicCustomOp.builder("range").add_integer_arguments(1, 4).build()
    >>> nd.execute(op)
    (NDArray([1, 2, 3], dtype=int32),)
    """

    def __init__(self, draft: DynamicCustomOp) -> None:
        self._draft = draft
        self._draft.get_descriptor()
        self._inputs: list[Any] = []

    def add_inputs(self, *inputs: Any) -> Self:
        """Append input arrays or variables."""
        self._inputs += inputs
        return self

    def add_outputs(self, *outputs: NDArray) -> Self:
        """Append arrays for the op to write into."""
        self._draft.add_output_argument(*flatten_arguments(outputs))
        return self

    def add_integer_arguments(self, *values: Any) -> Self:
        """Append i arguments."""
        self._draft.add_i_argument(*values)
        return self

    def add_floating_point_arguments(self, *values: Any) -> Self:
        """Append t arguments."""
        self._draft.add_t_argument(*values)
        return self

    def add_boolean_arguments(self, *values: Any) -> Self:
        """Append b arguments."""
        self._draft.add_b_argument(*values)
        return self

    def add_data_type_arguments(self, *values: Any) -> Self:
        """Append d arguments."""
        self._draft.add_d_argument(*values)
        return self

    def call_inplace(self, flag: bool = True) -> Self:
        """Choose whether output k is written over input k."""
        if flag:
            self._draft._check_in_place()
        self._draft.inplace_call = bool(flag)
        return self

    def add_output_shape(self, descriptor: LongShapeDescriptor) -> Self:
        """State an output's descriptor, for `calculate_output_shape` to return. Execution checks it."""
        if not isinstance(descriptor, LongShapeDescriptor):
            raise TypeError(
                f"{self._draft}: an output shape must be a LongShapeDescriptor, got {descriptor!r}"
            )
        self._draft._output_shapes.append(descriptor)
        return self

    def build(self) -> DynamicCustomOp:
        """Return the op, once it has enough inputs and arguments."""
        if problem := self._draft._describe_missing(len(self._inputs)):
            raise ValueError(problem)
        import_module("nd4py.ops")  # gives the built-in ops their classes
        op: DynamicCustomOp = (self._draft._get_opdef().op_class or type(self._draft))()
        vars(op).update(vars(self._draft.dup()))
        op._take_inputs(self._inputs, None)
        return op
