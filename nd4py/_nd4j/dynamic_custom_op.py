"""ND4J's op object, a front for the op table."""

from __future__ import annotations

import contextlib
import copy
import enum
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

from nd4py._core.arrays.lib import NDArray, as_operand
from nd4py._core.descriptor import LongShapeDescriptor
from nd4py._core.dtypes import DataType, as_data_type
from nd4py._core.errors import ShapeError
from nd4py._core.runtime.lib import RANK_LIMIT
from nd4py._graph.editing import rewire
from nd4py._nd4j.arg_mapping import ArgMapping, CustomOpDescriptor, decode_minimum, get_arg_mapping
from nd4py._nd4j.argument_lists import ArgumentLists
from nd4py._nd4j.builder import DynamicCustomOpsBuilder
from nd4py._nd4j.composition import Composition, NodeGroup, find_mapping, resolve_op_name
from nd4py._nd4j.constructors import accept_graph_first, is_graph
from nd4py._nd4j.custom_ops import register_class
from nd4py._prims.opdef import OP_REGISTRY, Attrs, DType, ImportMapping, OpDef, TensorSpec, as_tuple


class OpType(enum.Enum):
    """ND4J's kinds of op. Every op here is of one kind.

    >>> nd.ops.Range().op_type()
    <OpType.CUSTOM: 'custom'>
    """

    CUSTOM = "custom"


class DynamicCustomOp(ArgumentLists):
    """An op by name, with its inputs, its i/t/b/d arguments and perhaps its outputs.

    Given arrays, `nd.execute` runs it. Given variables or `sd`, it is a node of that graph.
    The graph may also come first, or after the op's name, as in ND4J.
    A subclass with a `name` defines a new op; see docs/guides/c-api.md. With `tensorflow` or `onnx`
    it stands for foreign ops of those types, whose attributes are named like its settings.

    >>> op = nd.DynamicCustomOp("dynamic_partition", [[1.5, 2.5], [1, 0]], i_arguments=[2])
    >>> nd.execute(op)
    (NDArray([2.5]), NDArray([1.5]))
    """

    __module__ = "nd4py"
    _op_name: ClassVar[str | None] = None
    _none_is_default: ClassVar[bool] = True
    _node_mapping: ArgMapping | None = None  # a node stays the op that it became
    _group: NodeGroup | None = None  # the nodes of a composition
    function: ClassVar[Any]  # of a subclass that defines an op

    def __init_subclass__(
        cls,
        name: str | None = None,
        outputs: int = 1,
        reads_values: bool = False,
        replace: bool = False,
        tensorflow: str | Sequence[str] = (),
        onnx: str | Sequence[str] = (),
    ) -> None:
        super().__init_subclass__()
        if name is not None:
            register_class(cls, name, outputs, reads_values, replace)
            OP_REGISTRY[name].tf, OP_REGISTRY[name].onnx = (
                ImportMapping(
                    *([names] if isinstance(names, str) else names),
                    **{p.name: p.name for p in OP_REGISTRY[name].attributes},
                )
                if names
                else None
                for names in (tensorflow, onnx)
            )
        elif "compute" in vars(cls):
            raise TypeError(
                f"{cls.__name__}: needs its op's name, as in (nd.DynamicCustomOp, name='my_op'), got none"
            )

    @accept_graph_first
    def __init__(
        self,
        op_name: str | None = None,
        inputs: Iterable[Any] = (),
        outputs: Iterable[NDArray] = (),
        *,
        i_arguments: Iterable[int] = (),
        t_arguments: Iterable[float] = (),
        b_arguments: Iterable[bool] = (),
        d_arguments: Iterable[DType] = (),
        in_place: bool = False,
        sd: Any = None,
    ) -> None:
        if not isinstance(op_name, str | None):
            raise TypeError(f"{type(self).__name__}: op_name must be text, got {op_name!r}")
        self._reset(op_name)
        self.inplace_call = in_place
        self.add_i_argument(*i_arguments)
        self.add_t_argument(*t_arguments)
        self.add_b_argument(*b_arguments)
        self.add_d_argument(*d_arguments)
        self.add_output_argument(*outputs)
        self._take_inputs(inputs, sd)

    def _reset(self, op_name: str | None = None) -> None:
        super().__init__()
        self._name, self.inplace_call = op_name or self._op_name, False
        self._output_shapes: list[LongShapeDescriptor] = []

    @classmethod
    def _make_empty(cls) -> Self:
        """Return an op without inputs, whatever the class's constructor takes."""
        op = cls.__new__(cls)
        op._reset()
        return op

    def _take_inputs(self, inputs: Iterable[Any], sd: Any) -> None:
        inputs = list(inputs)
        for index, x in enumerate(inputs):
            if x is None:
                raise TypeError(f"{self}: input {index} must be an array, got None")
        mapping = find_mapping(self.op_name(), len(inputs), self._get_arguments())
        if inputs and mapping and mapping.opdef.promotes:
            inputs = mapping.opdef.prepare(inputs)
        operands = [as_operand(x, f"{self}: input {index}") for index, x in enumerate(inputs)]
        graphs = [x._graph for x in operands if not isinstance(x, NDArray)]  # type: ignore[attr-defined]
        if sd is None and not graphs:
            self._input_arguments[:] = operands
            return
        if sd is not None and not is_graph(sd):
            raise TypeError(f"{self}: sd must be a SameDiff graph, got {type(sd).__name__}")
        self.same_diff = sd if sd is not None or not all(map(is_graph, graphs)) else graphs[0]
        self._variables = operands
        if (operands or self.i_arguments or self.t_arguments) and not self._describe_missing(
            len(operands)
        ):
            self._connect()

    def _find_mapping(self) -> ArgMapping | None:
        count = len(self._variables or self._input_arguments)
        return self._node_mapping or find_mapping(self.op_name(), count, self._get_arguments())

    def _get_mapping(self) -> ArgMapping:
        return self._find_mapping() or get_arg_mapping(self.op_name())  # which raises

    def _get_opdef(self) -> OpDef:
        return self._get_mapping().opdef

    def _list_places(self) -> Sequence[int]:
        return self._get_mapping().list_places(len(self._variables))

    @contextlib.contextmanager
    def _rename_errors(self) -> Iterator[None]:
        """Errors name an op as its function is called; the user of this object knows it otherwise."""
        try:
            yield
        except (ValueError, TypeError, IndexError, OverflowError, MemoryError) as error:
            prefix = f"{self._get_opdef().name}:"
            if str(error).startswith(prefix):
                error.args = (f"{self}:{str(error).removeprefix(prefix)}",)
            raise

    def _connect(self) -> None:
        mapping, graph = self._get_mapping(), self.same_diff
        with self._rename_errors():
            inputs, attrs = mapping.call(self._variables, self._get_arguments())
            if isinstance(mapping.opdef, Composition) and graph is not None:
                self._group = self._group or NodeGroup(graph)
                self._variables = self._group.connect(mapping.opdef, inputs, attrs)
                self._output_variables = self._group.outputs
            else:
                self._connect_node(mapping.opdef, mapping.opdef.prepare(inputs), attrs)
        if graph is not None and self._node_mapping is None:
            self._node_mapping = mapping
            self._set_instance_id()

    def _connect_node(self, opdef: OpDef, inputs: Sequence[Any], attrs: Attrs) -> None:
        graph = self.same_diff
        if graph is None:  # a trace takes a new node at each change
            self._output_variables = as_tuple(opdef.apply(inputs, attrs))
        elif self._output_variables:
            rewire(graph, self._get_node(), inputs, attrs)
        else:
            self._output_variables = as_tuple(graph._process_op(opdef, inputs, attrs))
            self._variables = [self._get_node().inputs[place] for place in self._list_places()]

    def do_diff(self, grads: Sequence[Any]) -> list[Any]:
        """Build a gradient variable for each input, from one (or None) for each output.

        An input that has no gradient, such as an index, gets zeros.
        """
        self._get_node()
        return super().do_diff(grads) if self._group is None else self._group.differentiate(grads)

    @staticmethod
    def builder(op_name: str) -> DynamicCustomOpsBuilder:
        """Start building the op with that name, in either case."""
        if not isinstance(op_name, str):
            raise TypeError(f"builder: op_name must be text, got {op_name!r}")
        return DynamicCustomOpsBuilder(DynamicCustomOp(resolve_op_name(op_name)))

    @property
    def in_place(self) -> bool:
        """Another name for `inplace_call`: whether output k is written over input k."""
        return self.inplace_call

    @in_place.setter
    def in_place(self, flag: bool) -> None:
        self.inplace_call = flag

    def is_inplace_call(self) -> bool:
        """Return whether output k is written over input k."""
        return self.inplace_call

    def op_name(self) -> str | None:
        """Return the op's name in the table."""
        return self._name

    def op_type(self) -> OpType:
        """Return `OpType.CUSTOM`."""
        return OpType.CUSTOM

    def op_hash(self) -> int:
        """Return a signed 64-bit hash of the name, the same in every process."""
        return self.get_descriptor().hash

    def op_num(self) -> int:
        """Return the low 32 bits of `op_hash`."""
        return self.op_hash() & 0xFFFFFFFF

    def get_descriptor(self) -> CustomOpDescriptor:
        """Return the fewest inputs, outputs and arguments that the op takes."""
        return self._get_mapping().descriptor()

    def get_num_outputs(self) -> int:
        """Return the number of outputs, or -1 while the inputs or arguments leave it open."""
        mapping, count = self._find_mapping(), len(self._variables or self._input_arguments)
        if mapping is None:
            return -1
        stated, kernel = mapping.descriptor().num_outputs, mapping.opdef.kernel
        if stated > 0 and not (kernel and kernel.counts_outputs):
            return stated
        if self._describe_missing(count):
            return -1
        return len(
            self._output_variables or self._infer(self._input_arguments or self._list_specs())
        )

    def _describe_missing(self, inputs: int, outputs: int | None = None) -> str:
        descriptor = self.get_descriptor()
        for what, wanted, count in (
            ("inputs", descriptor.num_inputs, inputs),
            ("outputs", descriptor.num_outputs, outputs),
            ("i arguments", descriptor.num_i_args, len(self.i_arguments)),
            ("t arguments", descriptor.num_t_args, len(self.t_arguments)),
        ):
            if count is not None and count < decode_minimum(wanted):
                hint = self._get_mapping().format_hint(what)
                return f"{self}: needs at least {decode_minimum(wanted)} {what}, got {count}{hint}"
        return ""

    def _require(self, outputs: int | None) -> None:
        for what, arrays in (("input", self._input_arguments), ("output", self._output_arguments)):
            for index, array in enumerate(arrays):
                if array is None:
                    raise ValueError(f"{self}: {what} {index} must be an array, got None")
        if problem := self._describe_missing(len(self._input_arguments), outputs):
            raise ValueError(problem)

    def assert_valid_for_execution(self) -> None:
        """Raise unless the op exists and has enough inputs, outputs, i and t arguments."""
        self._require(None if self.inplace_call else len(self._output_arguments))

    def _list_specs(self) -> list[Any]:
        inputs = self._variables or self._input_arguments
        return [_InputSpec(x.dtype, x._dims) for x in inputs if x is not None]

    def _infer(self, given: Sequence[Any]) -> list[TensorSpec]:
        with self._rename_errors():
            inputs, attrs = self._get_mapping().call(given, self._get_arguments())
            inputs = [
                x if isinstance(x, NDArray | tuple) else as_operand(x, str(self)) for x in inputs
            ]
            return self._get_opdef().infer(inputs, attrs)

    def calculate_output_shape(
        self, context: Sequence[Any] | None = None
    ) -> list[LongShapeDescriptor]:
        """Return a descriptor for each output. Inference may read the inputs' values.

        `context` holds input arrays to use in place of the op's own. The list is empty while
        inputs or arguments are too few, and while a graph does not know the sizes.
        """
        if self._output_shapes:
            return list(self._output_shapes)
        arrays = (
            self._input_arguments
            if context is None
            else [self._as_input(*pair) for pair in enumerate(context)]
        )
        if not arrays and self._output_variables:
            specs = [(x.dtype, x._dims) for x in self._output_variables]
        elif (
            self._describe_missing(len(arrays))
            or any(x is None for x in arrays)
            or not (arrays or self.i_arguments or self.t_arguments)
        ):
            specs = []
        else:
            specs = self._infer(arrays)
        if any(size < 0 for _, dims in specs for size in dims):
            return []
        return [LongShapeDescriptor.from_shape(dims, dtype) for dtype, dims in specs]

    def calculate_output_data_types(self, dtypes: Sequence[DType]) -> list[DataType]:
        """Return the outputs' types for inputs of these types. It needs no arrays."""
        types = [as_data_type(dtype, f"{self}: an input's type") for dtype in dtypes]
        form, given = self._get_opdef().nd4j, self._variables or self._input_arguments
        if isinstance(self._get_opdef(), Composition) and [x.dtype for x in given] == types:
            # It may need the values of its inputs, such as axes.
            return [y.dtype for y in self._output_variables] or [t for t, _ in self._infer(given)]
        # The one shape rule decides the types too, so it is tried on ranks until some fit.
        own = [x.dims for x in self._list_specs()]
        guesses = [
            own,
            [(-1,) * rank for rank in form.ranks],
            *([(-1,) * rank] * len(types) for rank in range(RANK_LIMIT + 1)),
        ]
        failure = None
        for shapes in (guess for guess in guesses if len(guess) == len(types)):
            try:
                return [dtype for dtype, _ in self._infer(list(map(_InputSpec, types, shapes)))]
            except ShapeError as error:
                failure = failure or error
        raise failure or AssertionError

    def properties_for_function(self) -> dict[str, Any]:
        """Return the op's settings by name; None for one that it needs and still lacks."""
        return (
            self._get_mapping().read_properties(self._get_arguments())
            if self._list_property_names()
            else {}
        )

    def _list_property_names(self) -> list[str]:
        mapping = self._find_mapping()
        return [] if mapping is None else mapping.property_names()

    def _set_properties(self, properties: Mapping[str, Any]) -> None:
        opdef, current = self._get_opdef(), self.properties_for_function()
        members = {(p.name, getattr(c, "name", c)): c for p in opdef.attributes for c in p.choices}
        for name, value in properties.items():
            current[name] = members.get((name, value), value) if isinstance(value, str) else value
        with self._rename_errors():
            self._set_arguments(self._get_mapping().write_properties(current))

    def dup(self) -> Self:
        """Return an op with the same inputs and settings; in a graph it is a new node."""
        twin = copy.copy(self)
        vars(twin).update(
            {name: list(value) for name, value in vars(self).items() if isinstance(value, list)}
        )
        twin.own_name, twin.own_name_set_with_default = ArgumentLists().own_name, True
        twin._output_variables, twin._node_mapping, twin._group = (), None, None
        if self._output_variables:
            twin._connect()
        return twin

    def _check_in_place(self) -> None:
        if not self.get_descriptor().allows_inplace:
            raise ValueError(
                f"{self}: cannot run in place; give it outputs, or let it allocate them"
            )

    def __str__(self) -> str:
        return self.op_name() or type(self).__name__

    def __repr__(self) -> str:
        lists = "".join(
            f" {letter}={values}" for letter, values in self._get_arguments().items() if values
        )
        return f"<{type(self).__name__} {self.op_name()}{lists}>"


class _InputSpec(NamedTuple):
    dtype: DataType
    dims: tuple[int, ...]
