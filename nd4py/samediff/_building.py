"""The variables of a `SameDiff` graph, and their names."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from nd4py._core.arrays.lib import NDArray, asarray
from nd4py._core.dtypes import DataType, as_data_type
from nd4py._core.errors import GraphError, ShapeError
from nd4py._core.extras import import_lock
from nd4py._core.runtime.lib import RANK_LIMIT
from nd4py.ops._creation import ones, zeros
from nd4py.ops._record import Attrs, DType, Record
from nd4py.samediff._collection import collect_dropped_graphs
from nd4py.samediff._feeds import concrete, fitted
from nd4py.samediff._graph import (
    Graph,
    Node,
    SDVariable,
    Supplier,
    VariableType,
    inferred,
    new_symbol,
    outputs_as_returned,
)
from nd4py.samediff._model_info import ModelInfo
from nd4py.samediff._plan_cache import PlanCache
from nd4py.samediff._snapshots import snapshot
from nd4py.samediff._traces import Origin

if TYPE_CHECKING:
    from nd4py.random import Generator

Name = str | SDVariable


def unpacked(items: tuple[Any, ...]) -> list[Any]:
    """Arguments may come one by one, or as one list."""
    only = items[0] if len(items) == 1 else None
    packed = isinstance(only, Iterable) and not isinstance(only, str | SDVariable)
    return list(items[0] if packed else items)


def own_name(name: Any, names: Container[str]) -> Any:
    """Return "node" for "node:0", as TensorFlow does, unless `names` has the latter."""
    return name.removesuffix(":0") if isinstance(name, str) and name not in names else name


def output_names(base: str, count: int) -> list[str]:
    """Return `base`, `base:1`, `base:2`, ..."""
    return [base, *(f"{base}:{index}" for index in range(1, count))]


class Building(Graph):
    """The part of `SameDiff` that adds variables and finds them."""

    _runs_later = True

    def __init__(self, seed: Any = None) -> None:
        self._level, self._closed = 0, False  # the outermost graph of any trace
        collect_dropped_graphs(self)
        self._variables: dict[str, SDVariable] = {}
        self._nodes: list[Node] = []
        self._suffixes: dict[str, int] = {}
        self._op_names: set[str] = set()
        self._foreign_ops: Counter[str] = Counter()  # the node types of an imported model
        self._model_info = ModelInfo({}, {}, {}, {})
        self._scope = ""
        self._losses: list[SDVariable] = []
        self._outputs: list[SDVariable] = []
        self._gradients: dict[SDVariable, SDVariable] = {}
        self._updates: dict[SDVariable, SDVariable] = {}
        self._training: SDVariable | None = None
        self._training_state: dict[str, Any] = {}
        self._queries: PlanCache[Any] = PlanCache()
        self._rng: Generator | None = None
        if seed is not None:
            with import_lock:
                from nd4py.random import default_rng

            self._rng = default_rng(seed)

    @property
    def rng(self) -> Generator:
        """The generator behind the graph's initialisers, dropout and shuffling. It is saved with the graph."""
        if self._rng is None:
            with import_lock:
                from nd4py.random import default_rng

            self._rng = default_rng()
        return self._rng

    @rng.setter
    def rng(self, generator: Generator) -> None:
        with import_lock:
            from nd4py.random import Generator

        if not isinstance(generator, Generator):
            raise TypeError(
                f"rng: must be a Generator of nd.random, got {type(generator).__name__}"
            )
        self._rng = generator

    @property
    def training(self) -> SDVariable:
        """A bool that is true while `fit` trains, for dropout, batch norm and `nd.cond`."""
        if self._training is None:
            self._training = self._special("training", DataType.BOOL, ())
        return self._training

    def placeholder(self, name: str, dtype: DType, shape: Any = (), *more: Any) -> SDVariable:
        """Add an input that is fed on each call. A size of None or -1 may differ from call to call.

        The sizes come as one sequence, or one by one as in ND4J. The rank is always fixed.
        """
        kind, given = (
            as_data_type(dtype, f"placeholder: the dtype of {name!r}"),
            unpacked((shape, *more)),
        )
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
            SDVariable._make(self, kind, dims),
            self._scoped(name),
        )

    def var(
        self, name: str, value: Any, *more: Any, shape: Any = None, trainable: bool = True
    ) -> SDVariable:
        """Add a stored variable: `var(name, array)`, or `var(name, [initialiser,] dtype, shape)`.

        An array is copied. Without an initialiser, which is called as `(shape, dtype, rng)`, the values
        are zeros. `fit` changes a variable that is not `trainable` only as `add_update` says.
        """
        self._check_free(self._scoped(name))
        sizes = [*more, *[shape] * (shape is not None)]
        if callable(value) and not isinstance(value, type | DataType):
            dtype = as_data_type(sizes[0] if sizes else None, f"var: the dtype of {name!r}")
            like = zeros(unpacked(tuple(sizes[1:])), dtype)
            value = concrete(value(like.shape, dtype, self.rng), f"var: {name!r}")
            value = fitted(
                value, SDVariable._make(self, dtype, like.shape), f"var: the start of {name!r}"
            )
        elif sizes or isinstance(value, DataType):
            dtype = as_data_type(value, f"var: the dtype of {name!r}, before its shape,")
            value = zeros(unpacked(tuple(sizes)), dtype)
        array = asarray(concrete(value, f"var: {name!r}"), order="C", copy=True)
        variable = SDVariable._make(self, array.dtype, array.shape)
        variable._value, variable._role = array, "" if trainable else "frozen"
        return self._register(variable, self._scoped(name))

    def scalar(self, name: str, value: Any, dtype: DType | None = None) -> SDVariable:
        """Add a trainable variable of one number."""
        return self.var(name, asarray(value, dtype).reshape(()))

    def constant(self, name: str, value: Any) -> SDVariable:
        """Add a copy of an array that never changes, so that plans can compute with it beforehand."""
        array = concrete(value, f"constant: {name!r}")
        return self._register(self._unnamed_constant(array), self._scoped(name))

    def zero(self, name: str, dtype: DType, *shape: Any) -> SDVariable:
        """Add a constant of zeros."""
        return self.constant(name, zeros(unpacked(shape), dtype))

    def one(self, name: str, dtype: DType, *shape: Any) -> SDVariable:
        """Add a constant of ones."""
        return self.constant(name, ones(unpacked(shape), dtype))

    def get_variable(self, name: Name) -> SDVariable:
        """Return the variable of that name. As in TensorFlow, "node:0" stands for "node"."""
        key = name.name if isinstance(name, SDVariable) else own_name(name, self._variables)
        found = self._variables.get(key)
        if found is None or (isinstance(name, SDVariable) and found is not name):
            raise GraphError(f"the graph has no variable {name!r}{self._suggestion(name)}")
        return found

    def has_variable(self, name: str) -> bool:
        """Return whether a variable has that name."""
        return name in self._variables

    def variables(self) -> list[SDVariable]:
        """Return all variables."""
        return list(self._variables.values())

    def variable_map(self) -> dict[str, SDVariable]:
        """Return all variables by name."""
        return dict(self._variables)

    def inputs(self) -> list[str]:
        """Return the names of the placeholders. A model's input that has a default is not among them."""
        return [x.name for x in self.variables() if x.variable_type is VariableType.PLACEHOLDER]

    def rename_variable(self, old: Name, new: str) -> None:
        """Give a variable a name that is free, whatever the current name scope."""
        variable = self.get_variable(old)
        if new != variable.name:
            previous = variable.name
            self._register(variable, new)
            del self._variables[previous]
            state = self._training_state.get("variables", {})
            if previous in state:
                state[new] = state.pop(previous)

    @contextlib.contextmanager
    def with_name_scope(self, name: str) -> Iterator[None]:
        """Put `name/` before the names that are made inside a `with` block. Scopes nest."""
        if not isinstance(name, str) or not name.strip("/"):
            raise GraphError(f"with_name_scope: name must be text that is not empty, got {name!r}")
        outer, self._scope = self._scope, f"{self._scope}{name.strip('/')}/"
        try:
            yield
        finally:
            self._scope = outer

    def current_name_scope(self) -> str | None:
        """Return the open scopes as `a/b`, or None."""
        return self._scope[:-1] or None

    def get_variables_in_scope(self, scope: str) -> list[SDVariable]:
        """Return the variables whose names begin with `scope/`."""
        return [x for x in self.variables() if x.name.startswith(f"{scope.rstrip('/')}/")]

    def _scoped(self, name: Any) -> Any:
        return self._scope + name if isinstance(name, str) and name else name

    def _suggestion(self, name: Any) -> str:
        import difflib

        close = difflib.get_close_matches(name, self._variables, 1) if isinstance(name, str) else []
        return f"; did you mean {close[0]!r}?" if close else ""

    def _check_free(self, name: str) -> None:
        if not isinstance(name, str) or not name:
            raise GraphError(f"a variable's name must be text that is not empty, got {name!r}")
        if name in self._variables:
            raise GraphError(f"a variable's name must be unique in its graph, got {name!r} twice")

    def _register(self, variable: SDVariable, name: str) -> SDVariable:
        self._check_free(name)
        variable._name = name
        self._variables[name] = variable
        return variable

    def _free_name(self, base: str, count: int = 1) -> str:
        """Return `base`, or `base_1`, `base_2`, ..., free for an op with `count` outputs."""
        name = base
        while name in self._op_names or any(
            x in self._variables for x in output_names(name, count)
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
                self._register(x, self._free_name(self._scoped("constant")))
                x._role = "literal"

    def _add(self, record: Record, inputs: list[Any], attrs: Attrs, weak: bool = False) -> Any:
        inputs = [self._adopt(x, record.name) for x in inputs]
        node = self._new_node(record, inputs, attrs, inferred(record, inputs, attrs))
        node.outputs[0]._weak = weak
        node.origin = Origin(node.origin.file, node.origin.line, node.outputs[0])
        self._name_constants(inputs)
        names = output_names(
            self._free_name(self._scoped(record.op_name), len(node.outputs)), len(node.outputs)
        )
        for output, name in zip(node.outputs, names, strict=True):
            self._register(output, name)
        self._nodes.append(node)
        return outputs_as_returned(record, node.outputs)

    def _special(self, role: str, dtype: DataType, dims: tuple[int, ...]) -> SDVariable:
        variable = SDVariable._make(self, dtype, dims)
        variable._role = role
        return self._register(variable, self._free_name(role))

    def _draw_key(self, name: str, supplier: Supplier | None) -> SDVariable:
        if supplier is not None and supplier != self.rng._next_key:
            raise GraphError(
                f"{name}: rng must be None in a graph, which draws from its own rng, got another; "
                "for other draws use sd.random"
            )
        return self._special("key", DataType.UINT64, (4,))

    def _takes_feed(self, caller: str, x: SDVariable) -> bool:
        if self._model_info.has_default(x):
            return caller != "fit" or x not in {*self._trainable(), *self._updates}
        return x.variable_type is VariableType.PLACEHOLDER

    def _trainable(self) -> list[SDVariable]:
        stored = (x for x in self.variables() if x._value is not None and x._role != "frozen")
        return [x for x in stored if x.dtype.is_fp_type and x not in self._updates]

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
        # An input with a default may have open sizes, but its array has not.
        like = SDVariable._make(self, variable.dtype, variable._value.shape)
        variable._value[...] = fitted(value, like, f"set_array: the value for {variable.name!r}")
