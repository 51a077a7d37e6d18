"""The class `SameDiff`. Its longer methods call `_graph`, `_io` and `train`, and load the last two on first use."""

from __future__ import annotations

import contextlib
import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeVar

from nd4py._compiler.cache import PlanCache
from nd4py._compiler.execution_plan import ExecutionPlan
from nd4py._core.arrays.lib import NDArray, asarray, lock_shape
from nd4py._core.dtypes import DataType
from nd4py._core.errors import DataTypeError, GraphError
from nd4py._core.lazy_imports import import_extra, import_lock
from nd4py._graph import builder, editing, gradients
from nd4py._graph.builder import (
    Name,
    add_hidden_input,
    make_constant,
    register_variable,
    resolve_name,
    scope_name,
    suggest_name,
    unpack_arguments,
)
from nd4py._graph.editing import invalidate
from nd4py._graph.feeds import (
    as_concrete,
    collect_feeds,
    convert_feed,
    list_stored,
    list_unused_outputs,
)
from nd4py._graph.function import Feeds, find_function, rename_results
from nd4py._graph.garbage import collect_dropped_graphs
from nd4py._graph.model_info import ModelInfo
from nd4py._graph.summary import format_summary
from nd4py._io.files import File
from nd4py._io.safetensors import load_safetensors, save_safetensors
from nd4py._ir.graph import KeySource, Node, Trace, make_attribute_error, toposort
from nd4py._ir.variable import SDVariable, VariableType
from nd4py._nd4j.graph_op import GraphOp
from nd4py._prims.creation import ones, zeros
from nd4py._prims.opdef import Attrs, DType, OpDef
from nd4py._prims.validation import check_integer
from nd4py._transforms.control_flow import api as control_flow

if TYPE_CHECKING:
    from nd4py.random import Generator
    from nd4py.random._distributions import Distributions
    from nd4py.train import History, Listener, TrainingConfig, Updater
    from nd4py.train._step import TrainStep

Wanted = TypeVar("Wanted", bound=Mapping[Any, Any])


class SameDiff(Trace):
    """A graph of named variables, which can be run and differentiated.

    Ops add their nodes to the graph of the variables that they are given, and infer types and
    shapes at once. Running compiles a plan for the shapes of the placeholders, and keeps it.
    `seed` is that of `rng`.

    >>> sd = nd.SameDiff()
    >>> x = sd.placeholder("x", nd.float64, (None,))
    >>> loss = nd.sum(x * sd.var("w", 2.0)).rename("loss").mark_as_loss()
    >>> sd.output({"x": [1.0, 2.0]}, "loss")
    {'loss': NDArray(6.)}
    >>> sd.calculate_gradients({"x": [1.0, 2.0]}, "w")
    {'w': NDArray(3.)}
    """

    _runs_later = _is_named = True
    _found_losses: tuple[int, list[SDVariable]] = 0, []  # by `find_losses`, among so many nodes
    _config: TrainingConfig | None = None  # what `_training_state` describes, and users' code
    _listeners: tuple[Listener, ...] = ()
    _unfinished: Any = None  # the iterator of batches in which an epoch has stopped
    _step_of: Callable[..., TrainStep] | None = None  # while a cluster takes the steps of `fit`
    __module__ = "nd4py"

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
        self._functions: PlanCache[Any] = PlanCache()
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
            self._training = add_hidden_input(self, "training", DataType.BOOL, ())
        return self._training

    def placeholder(self, name: str, dtype: DType, shape: Any = (), *more: Any) -> SDVariable:
        """Add an input that is fed on each call. A size of None or -1 may differ from call to call.

        The sizes come as one sequence, or one by one as in ND4J. The rank is always fixed.
        """
        return builder.add_placeholder(self, name, dtype, shape, more)

    def var(
        self, name: str, value: Any, *more: Any, shape: Any = None, trainable: bool = True
    ) -> SDVariable:
        """Add a stored variable: `var(name, array)`, or `var(name, [initialiser,] dtype, shape)`.

        An array is copied. Without an initialiser, which is called as `(shape, dtype, rng)`, the values
        are zeros. `fit` changes a variable that is not `trainable` only as `add_update` says.
        """
        return builder.add_variable(self, name, value, more, shape, trainable)

    def scalar(self, name: str, value: Any, dtype: DType | None = None) -> SDVariable:
        """Add a trainable variable of one number."""
        return self.var(name, asarray(value, dtype).reshape(()))

    def constant(self, name: str, value: Any) -> SDVariable:
        """Add a copy of an array that never changes, so that plans can compute with it beforehand."""
        array = as_concrete(value, f"constant: {name!r}")
        return register_variable(self, make_constant(self, array), scope_name(self, name))

    def zero(self, name: str, dtype: DType, *shape: Any) -> SDVariable:
        """Add a constant of zeros."""
        return self.constant(name, zeros(unpack_arguments(shape), dtype))

    def one(self, name: str, dtype: DType, *shape: Any) -> SDVariable:
        """Add a constant of ones."""
        return self.constant(name, ones(unpack_arguments(shape), dtype))

    def get_variable(self, name: Name) -> SDVariable:
        """Return the variable of that name. As in TensorFlow, "node:0" stands for "node"."""
        key = name.name if isinstance(name, SDVariable) else resolve_name(name, self._variables)
        found = self._variables.get(key)
        if found is None or (isinstance(name, SDVariable) and found is not name):
            raise GraphError(f"the graph has no variable {name!r}{suggest_name(self, name)}")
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
        editing.rename_variable(self, old, new)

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

    def _process_op(self, opdef: OpDef, inputs: list[Any], attrs: Attrs, weak: bool = False) -> Any:
        return builder.add_node(self, opdef, inputs, attrs, weak)

    def _next_rng_key(self, name: str, key_source: KeySource | None) -> SDVariable:
        return builder.add_rng_key(self, name, key_source)

    def _get_array(self, variable: SDVariable) -> NDArray:
        if variable._constant is not None:
            return asarray(variable._constant, copy=True)
        if variable._value is None:
            raise GraphError(f"get_arr: needs a VARIABLE or a CONSTANT, got {variable!r}; use eval")
        return lock_shape(variable._value)

    def _store_array(self, variable: SDVariable, value: Any) -> None:
        if variable._value is None:
            raise GraphError(
                f"set_array: needs a VARIABLE, got the {variable.variable_type.name} {variable.name!r}"
            )
        # An input with a default may have open sizes, but its array has not.
        like = SDVariable._make(self, variable.dtype, variable._value.shape)
        variable._value[...] = convert_feed(
            value, like, f"set_array: the value for {variable.name!r}"
        )

    def dup(self) -> SameDiff:
        """Return a copy that shares nothing that can change, and has no listeners."""
        return editing.copy_graph(self)

    def __deepcopy__(self, _memo: Any = None) -> SameDiff:
        return self.dup()

    __copy__ = __deepcopy__

    def convert_to_constant(self, *names: Any) -> None:
        """Fix stored variables at their current values, so that they are not trained and plans fold them."""
        editing.convert_to_constant(self, names)

    def convert_to_variable(self, *names: Any) -> None:
        """Make constants trainable, and likewise the defaults of a model's inputs.

        A constant that an import has read, such as the scales of a resize, is refused.
        """
        editing.convert_to_variable(self, names)

    convert_to_constants = convert_to_constant
    convert_to_variables = convert_to_variable

    def convert_data_types(self, types: Mapping[Name, DType]) -> None:
        """Give placeholders, variables and constants other types, and infer the graph again.

        A number that was written beside one of them, as in `x * 2`, follows it, though it stays
        rounded to the type that it had.
        """
        editing.convert_data_types(self, types)

    def associate_array_with_variable(self, array: Any, name: Name) -> None:
        """Copy an array into a VARIABLE, as its `set_array` does."""
        self._store_array(self.get_variable(name), array)

    def add_update(self, variable: Name, value: Any) -> None:
        """Have each training step assign `value` to a stored variable, which then gets no gradient step."""
        editing.add_update(self, variable, value)

    def replace_arg(self, output: Name, index: int, new: Name) -> None:
        """Feed input `index` of the op that gives `output` from another variable, and infer again."""
        editing.replace_arg(self, output, index, new)

    def _add_dependency(self, variable: SDVariable, other: Name) -> None:
        editing.add_dependency(self, variable, other)

    def ops(self) -> list[GraphOp]:
        """Return an object for each op, in an order in which they can run."""
        return [GraphOp(self, node) for node in toposort(node.outputs[0] for node in self._nodes)]

    def get_ops_in_scope(self, scope: str) -> list[GraphOp]:
        """Return the ops whose first outputs are in that name scope."""
        inside = set(self.get_variables_in_scope(scope))
        return [op for op in self.ops() if op.output_variable() in inside]

    def summary(self) -> str:
        """Return tables of the variables and the ops, as text."""
        return format_summary(self)

    def set_outputs(self, *names: Any) -> None:
        """Say which variables are the graph's results."""
        self._outputs = list(dict.fromkeys(map(self.get_variable, unpack_arguments(names))))

    def outputs(self) -> list[str]:
        """Return the names that `set_outputs` got, or else those of the ops' outputs that nothing uses."""
        return [x.name for x in self._outputs or list_unused_outputs(self)]

    def if_cond(
        self,
        cond: Callable[..., Any],
        true_body: Callable[..., Any],
        false_body: Callable[..., Any],
    ) -> Any:
        """ND4J's form of `nd.cond`: each function takes the graph."""
        return control_flow.cond(cond(self), lambda: true_body(self), lambda: false_body(self))

    def while_loop(
        self, loop_vars: Sequence[Any], cond: Callable[..., Any], body: Callable[..., Any]
    ) -> Any:
        """ND4J's form of `nd.while_loop`: both functions take the graph and a list of the variables."""
        return control_flow.while_loop(
            lambda x: cond(self, x), lambda x: body(self, x), list(loop_vars)
        )

    def set_loss_variables(self, *names: Any) -> None:
        """Choose the variables whose elements, all summed, `calculate_gradients` differentiates."""
        losses = list(dict.fromkeys(map(self.get_variable, unpack_arguments(names))))
        for loss in losses:
            if not loss.dtype.is_fp_type:
                raise DataTypeError(f"set_loss_variables: a loss must be floats, got {loss!r}")
        if list(map(id, losses)) != list(map(id, self._losses)):
            self._losses = losses
            invalidate(self)

    def add_loss_variable(self, name: Name) -> None:
        """Add one variable to the losses."""
        self.set_loss_variables([*self._losses, name])

    def get_loss_variables(self) -> list[str]:
        """Return the names of the losses that were marked."""
        return [loss.name for loss in self._losses]

    def output(
        self, placeholders: Feeds, *names: Any, training: bool = False
    ) -> dict[str, NDArray]:
        """Compute the named variables, by default those of `set_outputs`, with `sd.training` as given.

        Only the placeholders that they depend on need a value. A value may be traced, as under `nd.grad`.
        """
        wanted = unpack_arguments(names)
        if self._listeners:
            with import_lock:
                from nd4py.train._inference import output_with_listeners

            return output_with_listeners(self, placeholders, wanted or self._outputs, training)
        outputs = wanted or self._outputs
        function, given = find_function(self, "output", placeholders, outputs, (), training)
        return rename_results(self, function.run("output", given)[0], wanted)

    def output_single(self, placeholders: Feeds, name: Name) -> NDArray:
        """Compute one variable."""
        return next(iter(self.output(placeholders, name).values()))

    def output_all(self, placeholders: Feeds) -> dict[str, NDArray]:
        """Compute every variable."""
        return self.output(placeholders, [x for x in self.variables() if x._role != "key"])

    def output_batches(self, batches: Iterable[Feeds], *names: Any) -> Iterator[dict[str, NDArray]]:
        """Yield the `output` for each dict of placeholders."""
        chosen = unpack_arguments(names)
        return (self.output(batch, chosen) for batch in batches)

    def plan(self, placeholders: Feeds, *names: Any, training: bool = False) -> ExecutionPlan:
        """Return the plan that `output` runs for these arguments, to print or to profile."""
        function, given = find_function(
            self, "plan", placeholders, unpack_arguments(names) or self._outputs, (), training
        )
        (plan, _), arrays = function.find_plan("plan", collect_feeds("plan", given, function.fed))
        return ExecutionPlan(plan, arrays)

    def calculate_gradients(
        self, placeholders: Feeds, *names: Any, training: bool = False
    ) -> dict[str, NDArray]:
        """Compute the gradient of the losses by each named variable that has one.

        With no loss marked, the results of all `nd.loss` functions in the graph serve.
        """
        wanted = unpack_arguments(names)
        function, given = find_function(
            self, "calculate_gradients", placeholders, (), wanted, training
        )
        return rename_results(self, function.run("calculate_gradients", given)[1], wanted)

    def calculate_gradients_and_outputs(
        self, placeholders: Feeds, outputs: Any, gradients: Any, *, training: bool = False
    ) -> tuple[dict[str, NDArray], dict[str, NDArray]]:
        """Compute the gradients with respect to the variables `gradients`, and the variables `outputs`, in one plan."""
        name = "calculate_gradients_and_outputs"
        outputs, gradients = unpack_arguments((outputs,)), unpack_arguments((gradients,))
        function, given = find_function(self, name, placeholders, outputs, gradients, training)
        values, grads = function.run(name, given)
        return rename_results(self, grads, gradients), rename_results(self, values, outputs)

    def create_grad_function(self, *names: Any) -> None:
        """Add the losses' gradients to the graph as `<name>-grad`, by default for all trainable variables."""
        gradients.add_loss_gradients(self, names)

    def grad(self, name: Name) -> SDVariable | None:
        """Return the variable for the gradient with respect to `name`, added if need be; None if there is none."""
        variable = self.get_variable(name)
        if variable not in self._gradients:
            self.create_grad_function(variable)
        return self._gradients.get(variable)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            raise make_attribute_error(type(self).__name__, name)

    def __repr__(self) -> str:
        return f"<SameDiff of {len(self._variables)} variables and {len(self._nodes)} ops>"

    @property
    def iteration_count(self) -> int:
        """The number of training steps that have been taken."""
        return self._training_state.get("iteration", 0)  # type: ignore[no-any-return]

    @property
    def epoch_count(self) -> int:
        """The number of epochs that have ended."""
        return self._training_state.get("epoch", 0)  # type: ignore[no-any-return]

    @property
    def random(self) -> Distributions:
        """A generator's distributions, whose samples are nodes: each run takes new numbers from `rng`.

        >>> noise = nd.SameDiff(seed=0).random.normal(size=3)
        >>> bool(nd.array_equal(noise.eval(), noise.eval()))
        False
        """
        with import_lock:
            from nd4py._graph.random import GraphRandom

        return GraphRandom(self)

    def set_training_config(self, config: TrainingConfig | Updater) -> None:
        """Set a `TrainingConfig`, or only its updater.

        An updater of the same class as before goes on with its state and counts. Another starts anew.
        """
        with import_lock:
            from nd4py.train import TrainingConfig, _settings, _state

        if not isinstance(config, TrainingConfig):
            new = TrainingConfig(config)
            config = _state.load_stored_config(self._training_state, new.updater) or new
        self._training_state = _state.configure(self._training_state, config)
        if not (_settings.is_plain(config) and config == self._config):  # or the plans stay
            self._config = config

    def get_training_config(self) -> TrainingConfig | None:
        """Return the config; None if there is none, or if a file could not hold its schedule's code."""
        if self._config is None and self._training_state:
            with import_lock:
                from nd4py.train._state import load_stored_config

            self._config = load_stored_config(self._training_state)
        return self._config

    def reset_training(self) -> None:
        """Forget the updater's state and the counts. The variables and the config stay."""
        config, self._training_state = self.get_training_config(), {}
        if config is not None:
            self.set_training_config(config)

    def fit(
        self,
        data: Any,
        epochs: int = 1,
        *,
        updater: Updater | None = None,
        batch_size: int | None = None,
        shuffle: bool = True,
        validation: Any = None,
        validation_frequency: int = 1,
        train_evaluation: Mapping[Any, Any] | None = None,
        validation_evaluation: Mapping[Any, Any] | None = None,
        listeners: Listener | Iterable[Listener] = (),
        progress: bool | None = None,
        resume: bool = True,
    ) -> History:
        """Train until `epochs` more epochs have ended, and return their `History`.

        `data` and `validation` are dicts of arrays by placeholder, which are cut into batches of
        `batch_size`; or iterables of batches; or functions that return one for each epoch. An epoch
        that was stopped goes on where it was, and so do its listeners, unless `resume` is false or the
        data's length is another. Evaluations are as for `evaluate_multiple`, but the `History` gets a
        filled copy for each epoch. By default the progress bar shows in a terminal or a notebook. A loss
        or a variable that is not finite raises `FloatingPointError`, and leaves the last variables of this
        call whose loss was finite. A call that fails with no step taken changes nothing, not even the updater.

        >>> sd = nd.SameDiff()
        >>> x, y = (sd.placeholder(name, nd.float32, (None,)) for name in "xy")
        >>> w = sd.var("w", nd.float32, ())
        >>> loss = nd.loss.mean_squared_error(y, w * x)
        >>> sd.fit({"x": [1, -1], "y": [2, -2]}, epochs=2, updater=nd.train.Sgd(0.25)).loss_curve
        [4.0, 1.0]
        """
        with import_lock:
            from nd4py.train._batches import ArrayBatches, make_batches
            from nd4py.train._inference import Evaluations
            from nd4py.train._listeners import check_listeners
            from nd4py.train._trainer import Trainer, try_updater

        epochs = check_integer("fit", "epochs", epochs, 0)
        frequency = check_integer("fit", "validation_frequency", validation_frequency, 1)
        listeners = (*self._listeners, *check_listeners("fit", listeners))
        if validation_evaluation and validation is None:
            raise ValueError("fit: validation_evaluation needs validation data, got none")
        with try_updater(self, updater):
            on_data = Evaluations(self, "fit", train_evaluation)
            on_validation = Evaluations(self, "fit: validation", validation_evaluation)
            batches = make_batches(self, "fit", data, batch_size, on_data.unfed)
            if validation is not None:
                validation = make_batches(
                    self, "fit: validation", validation, batch_size, on_validation.unfed
                )
            if batch_size is not None and ArrayBatches not in (type(batches), type(validation)):
                raise ValueError(
                    f"fit: batch_size needs a dict of arrays to cut, got a {type(data).__name__} of batches"
                )
            trainer = Trainer(
                self, batches, validation, frequency, shuffle, listeners, on_data, on_validation
            )
            return trainer.run(epochs, resume, progress)

    def evaluate(
        self,
        data: Any,
        output: Name,
        *evaluations: Any,
        labels: Name | None = None,
        mask: Name | None = None,
        batch_size: int | None = None,
    ) -> Any:
        """Add the predictions `output` to an evaluation, or to a tuple of them, and return that.

        The default is a new `Evaluation`. `data` is as for `fit`. `labels` and `mask` name arrays of
        it; by default the config's do, or else the labels are the one array that `output` does not use.
        """
        with import_lock:
            from nd4py.train._classification import Evaluation
            from nd4py.train._inference import evaluate_data

        filled = evaluations or (Evaluation(),)
        evaluate_data(self, "evaluate", data, {(output, labels, mask): filled}, batch_size)
        return filled[0] if len(filled) == 1 else filled

    def evaluate_multiple(
        self, data: Any, evaluations: Wanted, *, batch_size: int | None = None
    ) -> Wanted:
        """Fill a dict of evaluations, or of lists of them, in one pass over `data`, and return it.

        A key is an output, or (output, labels), or (output, labels, mask); see `evaluate`.
        """
        with import_lock:
            from nd4py.train._inference import evaluate_data

        evaluate_data(self, "evaluate_multiple", data, evaluations, batch_size)
        return evaluations

    def set_listeners(self, *listeners: Listener | Iterable[Listener]) -> None:
        """Choose the listeners of `fit`, `evaluate` and `output`. They are not saved."""
        with import_lock:
            from nd4py.train._listeners import check_listeners

        self._listeners = tuple(
            x for given in listeners for x in check_listeners("set_listeners", given)
        )

    def add_listeners(self, *listeners: Listener | Iterable[Listener]) -> None:
        """Add to the listeners."""
        self.set_listeners(self._listeners, *listeners)

    def get_listeners(self) -> list[Listener]:
        """Return the listeners."""
        return list(self._listeners)

    def save_weights(self, file: File) -> None:
        """Write the array of each VARIABLE, trainable or not, to a safetensors file."""
        save_safetensors(file, {x.name: x.get_arr() for x in list_stored(self)})

    def load_weights(self, source: File | Mapping[str, Any], *, strict: bool = True) -> list[str]:
        """Set each VARIABLE from a safetensors file or a dict, and return the names that were set.

        Unless `strict` is false, both must have the same names. After an error nothing has changed.
        """
        arrays = source if isinstance(source, Mapping) else load_safetensors(source)
        variables = {x.name: x for x in list_stored(self)}
        if strict and variables.keys() != arrays.keys():
            raise GraphError(
                "load_weights: needs an array for each variable and no other, or strict=False; got none for "
                f"{[x for x in variables if x not in arrays]}, "
                f"and the others {[x for x in arrays if x not in variables]}"
            )
        # Copies, since a dict may hold arrays of this graph that are about to change.
        found = {
            name: convert_feed(arrays[name], x, f"load_weights: the array for {name!r}").copy()
            for name, x in variables.items()
            if name in arrays
        }
        for name, array in found.items():
            variables[name].set_array(array)
        return list(found)

    def to_dot(self) -> str:
        """Return the graph in Graphviz's language, with types, shapes, name scopes and loop bodies."""
        with import_lock:
            from nd4py._io.dot import to_dot

        return to_dot(self)

    def _repr_html_(self) -> str:
        with import_lock:
            from nd4py._io.dot import to_html

        return to_html(self)

    @classmethod
    def create(cls) -> Self:
        """Return an empty graph, as `SameDiff()` does."""
        return cls()

    def save(self, file: File, save_updater_state: bool = True) -> None:
        """Write the graph, its arrays, its random state and what `fit` needs to go on, as an .ndg file.

        `file` is a path or a binary file. A file at that path is replaced only by a whole new one.
        """
        with import_lock:
            from nd4py._io.ndg.archive import save_graph

        save_graph(self, file, save_updater_state)

    @classmethod
    def load(cls, file: File, load_updater_state: bool = True) -> Self:
        """Return the graph that `save` wrote. Loading runs no code from the file.

        >>> import io
        >>> sd, file = nd.SameDiff(), io.BytesIO()
        >>> y = (sd.var("w", 2.0) ** 3).rename("y")
        >>> sd.save(file)
        >>> nd.SameDiff.load(io.BytesIO(file.getvalue())).output({}, "y")
        {'y': NDArray(8.)}
        """
        with import_lock:
            from nd4py._io.ndg.archive import load_graph

        graph = cls()
        load_graph(graph, file, load_updater_state)
        return graph

    def to_onnx(self, file: File, *outputs: Any) -> None:
        """Write the part of the graph that gives `outputs`, by default `outputs()`, as an ONNX model.

        Stored variables become initializers, and `training` is false. An imported model keeps its
        inputs, the names of its sizes and its metadata. It needs the extra `onnx`.
        """
        import_extra("to_onnx", "onnx", "onnx")
        with import_lock:
            from nd4py._io.onnx.export.model import export_model

        export_model(self, file, unpack_arguments(outputs))

    def __reduce__(self) -> tuple[Any, ...]:
        file = io.BytesIO()
        self.save(file)
        return type(self).load, (io.BytesIO(file.getvalue()),)
