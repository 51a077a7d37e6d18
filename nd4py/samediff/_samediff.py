"""The graph that users build, name and run."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from nd4py._core.arrays.lib import NDArray, asarray
from nd4py._core.dtypes import DataType, as_data_type
from nd4py._core.errors import DataTypeError, GraphError, ShapeError
from nd4py._core.runtime.lib import RANK_LIMIT
from nd4py.ops._creation import zeros
from nd4py.ops._record import Attrs, DType, Record
from nd4py.samediff import _editing
from nd4py.samediff._feeds import concrete, fitted
from nd4py.samediff._graph import (
    Graph,
    Node,
    SDVariable,
    VariableType,
    inferred,
    new_symbol,
    outputs_as_returned,
)
from nd4py.samediff._planning import PlanCache
from nd4py.samediff._queries import Query
from nd4py.samediff._snapshots import snapshot

Name = str | SDVariable
Feeds = Mapping[Any, Any] | None


def _unpacked(items: tuple[Any, ...]) -> list[Any]:
    """Arguments may come one by one, or as one list."""
    only = items[0] if len(items) == 1 else None
    packed = isinstance(only, Iterable) and not isinstance(only, str | SDVariable)
    return list(items[0] if packed else items)


class SameDiff(Graph):
    """A graph of named variables, which can be run and differentiated.

    Ops add their nodes to the graph of the variables that they are given, and infer types and
    shapes at once. Running compiles a plan for the shapes of the placeholders, and keeps it.

    >>> sd = nd.SameDiff()
    >>> x = sd.placeholder("x", nd.float64, (None,))
    >>> loss = nd.sum(x * sd.var("w", 2.0)).rename("loss").mark_as_loss()
    >>> sd.output({"x": [1.0, 2.0]}, "loss")
    {'loss': NDArray(6.)}
    >>> sd.calculate_gradients({"x": [1.0, 2.0]}, "w")
    {'w': NDArray(3.)}
    """

    __module__ = "nd4py"

    def __init__(self) -> None:
        self._level, self._closed = 0, False  # the outermost graph of any trace
        self._variables: dict[str, SDVariable] = {}
        self._nodes: list[Node] = []
        self._suffixes: dict[str, int] = {}
        self._op_names: set[str] = set()
        self._losses: list[SDVariable] = []
        self._gradients: dict[SDVariable, SDVariable] = {}
        self._queries: PlanCache[Query] = PlanCache()

    @classmethod
    def create(cls) -> SameDiff:
        """Return an empty graph, as `SameDiff()` does."""
        return cls()

    def placeholder(self, name: str, dtype: DType, shape: Any = (), *more: Any) -> SDVariable:
        """Add an input that is fed on each call. A size of None or -1 may differ from call to call.

        The sizes come as one sequence, or one by one as in ND4J. The rank is always fixed.
        """
        given = _unpacked((shape, *more))
        sizes = [-1 if size is None else size for size in given]
        if len(sizes) > RANK_LIMIT or not all(
            hasattr(size, "__index__") and -1 <= size < 1 << 63 for size in sizes
        ):
            raise ShapeError(
                f"placeholder: the shape of {name!r} must be at most {RANK_LIMIT} sizes, each None or "
                f"an integer from -1 up, got {tuple(given)}"
            )
        dims = tuple(new_symbol() if size < 0 else int(size) for size in sizes)
        return self._register(
            SDVariable._make(self, as_data_type(dtype, "placeholder: dtype"), dims), name
        )

    def var(self, name: str, value: Any, shape: Any = None, *more: Any) -> SDVariable:
        """Add a trainable variable: a copy of an array, or zeros if given a `DataType` and a shape."""
        if shape is not None or isinstance(value, DataType):
            value = zeros(() if shape is None else _unpacked((shape, *more)), value)
        array = concrete(value, f"var: {name!r}").copy()
        variable = SDVariable._make(self, array.dtype, array.shape)
        variable._value = array
        return self._register(variable, name)

    def constant(self, name: str, value: Any) -> SDVariable:
        """Add a copy of an array that never changes, so that plans can compute with it beforehand."""
        return self._register(self._unnamed_constant(concrete(value, f"constant: {name!r}")), name)

    def get_variable(self, name: Name) -> SDVariable:
        """Return the variable of that name."""
        found = self._variables.get(name.name if isinstance(name, SDVariable) else name)
        if found is None or (isinstance(name, SDVariable) and found is not name):
            raise GraphError(f"the graph has no variable {name!r}{self._suggestion(name)}")
        return found

    def has_variable(self, name: str) -> bool:
        """Return whether a variable has that name."""
        return name in self._variables

    def variables(self) -> list[SDVariable]:
        """Return all variables."""
        return list(self._variables.values())

    def inputs(self) -> list[str]:
        """Return the names of the placeholders."""
        return [x.name for x in self.variables() if x.variable_type is VariableType.PLACEHOLDER]

    def rename_variable(self, old: Name, new: str) -> None:
        """Give a variable a name that is free."""
        variable = self.get_variable(old)
        if new != variable.name:
            previous = variable.name
            self._register(variable, new)
            del self._variables[previous]

    def set_loss_variables(self, *names: Any) -> None:
        """Choose the variables whose elements, all summed, `calculate_gradients` differentiates."""
        losses = list(dict.fromkeys(map(self.get_variable, _unpacked(names))))
        for loss in losses:
            if not loss.dtype.is_fp_type:
                raise DataTypeError(f"set_loss_variables: a loss must be floats, got {loss!r}")
        self._losses = losses

    def add_loss_variable(self, name: Name) -> None:
        """Add one variable to the losses."""
        self.set_loss_variables([*self._losses, name])

    def get_loss_variables(self) -> list[str]:
        """Return the names of the losses."""
        return [loss.name for loss in self._losses]

    def output(self, placeholders: Feeds, *names: Any) -> dict[str, NDArray]:
        """Compute the named variables. Only the placeholders that they depend on need a value."""
        return self._run("output", placeholders, _unpacked(names), (), ())

    def output_single(self, placeholders: Feeds, name: Name) -> NDArray:
        """Compute one variable."""
        return self.output(placeholders, name)[self.get_variable(name).name]

    def calculate_gradients(self, placeholders: Feeds, *names: Any) -> dict[str, NDArray]:
        """Compute the gradient of the losses by each named variable that has one.

        With no loss chosen, the graph's one final float variable serves.
        """
        return self._run(
            "calculate_gradients", placeholders, (), _unpacked(names), self._objective()
        )

    def _objective(self) -> list[SDVariable]:
        if self._losses:
            return self._losses
        used = {x for node in self._nodes for x in node.inputs}
        final = [
            x for node in self._nodes for x in node.outputs if x not in used and x.dtype.is_fp_type
        ]
        if len(final) != 1:
            raise GraphError(
                "calculate_gradients: needs set_loss_variables, or a graph with one final float "
                f"variable, got {[x.name for x in final]}"
            )
        return final

    def _run(
        self,
        caller: str,
        placeholders: Feeds,
        outputs: Sequence[Name],
        sources: Sequence[Name],
        losses: Sequence[SDVariable],
    ) -> dict[str, NDArray]:
        if not isinstance(placeholders, Mapping | None):
            raise TypeError(
                f"{caller}: placeholders must be a dict, got {type(placeholders).__name__}"
            )
        if not outputs and not sources:
            raise GraphError(f"{caller}: needs the name of at least one variable, got none")
        given = {
            self._placeholder_name(caller, key): value
            for key, value in (placeholders or {}).items()
        }
        parts = (
            tuple(map(self.get_variable, outputs)),
            tuple(map(self.get_variable, sources)),
            tuple(losses),
        )
        key = tuple(tuple(map(id, part)) for part in parts)
        query = self._queries.get(key) or self._queries.put(key, Query(*parts))
        return query.run(caller, given)

    def _placeholder_name(self, caller: str, key: Name) -> str:
        found = self._variables.get(key) if isinstance(key, str) else self.get_variable(key)
        if found is None or found.variable_type is not VariableType.PLACEHOLDER:
            raise GraphError(
                f"{caller}: can feed only the placeholders {self.inputs()}, got {key!r}"
            )
        return found.name

    def _suggestion(self, name: Any) -> str:
        import difflib

        close = difflib.get_close_matches(name, self._variables, 1) if isinstance(name, str) else []
        return f"; did you mean {close[0]!r}?" if close else ""

    def _register(self, variable: SDVariable, name: str) -> SDVariable:
        if not isinstance(name, str) or not name:
            raise GraphError(f"a variable's name must be text that is not empty, got {name!r}")
        if name in self._variables:
            raise GraphError(f"a variable's name must be unique in its graph, got {name!r} twice")
        variable._name = name
        self._variables[name] = variable
        return variable

    def _free_name(self, base: str, count: int = 1) -> str:
        """Return `base`, or `base_1`, `base_2`, ..., free for an op with `count` outputs."""
        name = base
        while name in self._op_names or any(
            x in self._variables for x in _editing.output_names(name, count)
        ):
            self._suffixes[base] = self._suffixes.get(base, 0) + 1
            name = f"{base}_{self._suffixes[base]}"
        return name

    def _unnamed_constant(self, array: NDArray) -> SDVariable:
        variable = SDVariable._make(self, array.dtype, array.shape)
        variable._constant = snapshot(array)
        return variable

    def _adopt(self, x: Any, what: str) -> SDVariable:
        if isinstance(x, NDArray):
            return self._unnamed_constant(x)
        if x._graph is not self:
            raise GraphError(f"{what}: the variables must be of one graph, got {x!r} from another")
        return x  # type: ignore[no-any-return]

    def _name_constants(self, variables: Iterable[SDVariable]) -> None:
        for x in variables:
            if not x.name:
                self._register(x, self._free_name("constant"))

    def _add(self, record: Record, inputs: list[Any], attrs: Attrs, weak: bool = False) -> Any:
        inputs = [self._adopt(x, record.name) for x in inputs]
        node = self._new_node(record, inputs, attrs, inferred(record, inputs, attrs))
        node.outputs[0]._weak = weak
        self._name_constants(inputs)
        names = _editing.output_names(
            self._free_name(record.op_name, len(node.outputs)), len(node.outputs)
        )
        for output, name in zip(node.outputs, names, strict=True):
            self._register(output, name)
        self._nodes.append(node)
        return outputs_as_returned(record, node.outputs)

    def _stored_array(self, variable: SDVariable) -> NDArray:
        if variable._constant is not None:
            return asarray(variable._constant, copy=True)
        if variable._value is None:
            raise GraphError(f"get_arr: needs a VARIABLE or a CONSTANT, got {variable!r}; use eval")
        return variable._value  # type: ignore[no-any-return]

    def _store_array(self, variable: SDVariable, value: Any) -> None:
        if variable._value is None:
            raise GraphError(
                f"set_array: needs a VARIABLE, got the {variable.variable_type.name} {variable.name!r}"
            )
        variable._value[...] = fitted(
            value, variable, f"set_array: the value for {variable.name!r}"
        )

    # What DynamicCustomOp needs from its graph.
    _rewire = _editing.rewire
    _rename_outputs = _editing.rename_outputs
    _node_gradients = _editing.node_gradients
    _accumulate_gradient = _editing.accumulate_gradient

    def __repr__(self) -> str:
        return f"<SameDiff of {len(self._variables)} variables and {len(self._nodes)} ops>"
