"""The methods of `SameDiff` that train, evaluate and draw it. They load their code on first use."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self, TypeVar

from nd4py._core.arrays.lib import NDArray
from nd4py._core.errors import GraphError
from nd4py._core.extras import import_lock
from nd4py.formats._files import File
from nd4py.formats._safetensors import load_safetensors, save_safetensors
from nd4py.ops._arguments import integer
from nd4py.samediff._building import Name, unpacked
from nd4py.samediff._feeds import fitted
from nd4py.samediff._graph import SDVariable, Supplier, VariableType
from nd4py.samediff._named import Feeds, NamedGraph

if TYPE_CHECKING:
    from nd4py.random._distributions import Distributions
    from nd4py.train import History, Listener, TrainingConfig, Updater
    from nd4py.train._step import Step

Wanted = TypeVar("Wanted", bound=Mapping[Any, Any])


class Training(NamedGraph):
    """Training, evaluation, listeners, files of weights and pictures."""

    _config: TrainingConfig | None = None  # what `_training_state` describes, and users' code
    _listeners: tuple[Listener, ...] = ()
    _unfinished: Any = None  # the iterator of batches in which an epoch has stopped
    _step_of: Callable[..., Step] | None = None  # while a cluster takes the steps of `fit`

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
        """A generator's distributions, whose draws are nodes: each run takes new numbers from `rng`.

        >>> noise = nd.SameDiff(seed=0).random.normal(size=3)
        >>> bool(nd.array_equal(noise.eval(), noise.eval()))
        False
        """
        with import_lock:
            from nd4py.samediff._draws import GraphDraws

        return GraphDraws(self)

    def _draw_key(self, name: str, supplier: Supplier | None) -> SDVariable:
        if getattr(supplier, "assumes_training", False):
            raise GraphError(
                f"{name}: needs training=sd.training where its input does not show the graph, got None"
            )
        return super()._draw_key(name, None if getattr(supplier, "graph", 0) is self else supplier)

    def set_training_config(self, config: TrainingConfig | Updater) -> None:
        """Set a `TrainingConfig`, or only its updater.

        An updater of the same class as before goes on with its state and counts. Another starts anew.
        """
        with import_lock:
            from nd4py.train import TrainingConfig, _settings, _state

        if not isinstance(config, TrainingConfig):
            new = TrainingConfig(config)
            config = _state.stored_config(self._training_state, new.updater) or new
        self._training_state = _state.configured(self._training_state, config)
        if not (_settings.is_plain(config) and config == self._config):  # or the plans stay
            self._config = config

    def get_training_config(self) -> TrainingConfig | None:
        """Return the config; None if there is none, or if a file could not hold its schedule's code."""
        if self._config is None and self._training_state:
            with import_lock:
                from nd4py.train._state import stored_config

            self._config = stored_config(self._training_state)
        return self._config

    def reset_training(self) -> None:
        """Forget the updater's state and the counts. The variables and the config stay."""
        config, self._training_state = self.get_training_config(), {}
        if config is not None:
            self.set_training_config(config)

    def rename_variable(self, old: Name, new: str) -> None:
        """Give a variable a name that is free, whatever the current name scope."""
        config, previous = self.get_training_config(), self.get_variable(old).name
        super().rename_variable(old, new)
        if config is not None and (renamed := config._renamed(previous, new)) is not config:
            self.set_training_config(renamed)

    def dup(self) -> Self:
        """Return a copy that shares nothing that can change, and has no listeners."""
        other = super().dup()
        other._config = self._config
        return other

    def fit(
        self: Any,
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
            from nd4py.train._batches import Arrays, batches_of
            from nd4py.train._evaluating import Evaluations
            from nd4py.train._fitting import Fitting, updater_on_trial
            from nd4py.train._listeners import checked_listeners

        epochs = integer("fit", "epochs", epochs, 0)
        frequency = integer("fit", "validation_frequency", validation_frequency, 1)
        listeners = (*self._listeners, *checked_listeners("fit", listeners))
        if validation_evaluation and validation is None:
            raise ValueError("fit: validation_evaluation needs validation data, got none")
        with updater_on_trial(self, updater):
            on_data = Evaluations(self, "fit", train_evaluation)
            on_validation = Evaluations(self, "fit: validation", validation_evaluation)
            batches = batches_of(self, "fit", data, batch_size, on_data.unfed)
            if validation is not None:
                validation = batches_of(
                    self, "fit: validation", validation, batch_size, on_validation.unfed
                )
            if batch_size is not None and Arrays not in (type(batches), type(validation)):
                raise ValueError(
                    f"fit: batch_size needs a dict of arrays to cut, got a {type(data).__name__} of batches"
                )
            fitting = Fitting(
                self, batches, validation, frequency, shuffle, listeners, on_data, on_validation
            )
            return fitting.run(epochs, resume, progress)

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
            from nd4py.train import Evaluation

        filled = evaluations or (Evaluation(),)
        self._evaluate("evaluate", data, {(output, labels, mask): filled}, batch_size)
        return filled[0] if len(filled) == 1 else filled

    def evaluate_multiple(
        self, data: Any, evaluations: Wanted, *, batch_size: int | None = None
    ) -> Wanted:
        """Fill a dict of evaluations, or of lists of them, in one pass over `data`, and return it.

        A key is an output, or (output, labels), or (output, labels, mask); see `evaluate`.
        """
        self._evaluate("evaluate_multiple", data, evaluations, batch_size)
        return evaluations

    def _evaluate(self: Any, caller: str, data: Any, wanted: Any, batch_size: int | None) -> None:
        with import_lock:
            from nd4py.train._batches import batches_of
            from nd4py.train._evaluating import Evaluations, evaluate
            from nd4py.train._listeners import Audience, Phase

        evaluations = Evaluations(self, caller, wanted)
        batches = batches_of(self, caller, data, batch_size, evaluations.unfed)
        evaluate(Audience(self, self._listeners, Phase.EVALUATION), batches, evaluations)

    def output(
        self: Any, placeholders: Feeds, *names: Any, training: bool = False
    ) -> dict[str, NDArray]:
        if not self._listeners:
            return NamedGraph.output(self, placeholders, *names, training=training)
        with import_lock:
            from nd4py.train._evaluating import infer
            from nd4py.train._listeners import Audience, Phase

        audience = Audience(self, self._listeners, Phase.INFERENCE)
        audience.tell("operation_start", Phase.INFERENCE)
        values = infer(audience, "output", placeholders, unpacked(names) or self._outputs, training)
        audience.tell("operation_end", Phase.INFERENCE)
        return values

    output.__doc__ = NamedGraph.output.__doc__

    def set_listeners(self, *listeners: Listener | Iterable[Listener]) -> None:
        """Choose the listeners of `fit`, `evaluate` and `output`. They are not saved."""
        with import_lock:
            from nd4py.train._listeners import checked_listeners

        self._listeners = tuple(
            x for given in listeners for x in checked_listeners("set_listeners", given)
        )

    def add_listeners(self, *listeners: Listener | Iterable[Listener]) -> None:
        """Add to the listeners."""
        self.set_listeners(self._listeners, *listeners)

    def get_listeners(self) -> list[Listener]:
        """Return the listeners."""
        return list(self._listeners)

    def _stored_variables(self) -> list[SDVariable]:
        return [x for x in self.variables() if x.variable_type is VariableType.VARIABLE]

    def save_weights(self, file: File) -> None:
        """Write the array of each VARIABLE, trainable or not, to a safetensors file."""
        save_safetensors(file, {x.name: x.get_arr() for x in self._stored_variables()})

    def load_weights(self, source: File | Mapping[str, Any], *, strict: bool = True) -> list[str]:
        """Set each VARIABLE from a safetensors file or a dict, and return the names that were set.

        Unless `strict` is false, both must have the same names. After an error nothing has changed.
        """
        arrays = source if isinstance(source, Mapping) else load_safetensors(source)
        variables = {x.name: x for x in self._stored_variables()}
        if strict and variables.keys() != arrays.keys():
            raise GraphError(
                "load_weights: needs an array for each variable and no other, or strict=False; got none for "
                f"{[x for x in variables if x not in arrays]}, "
                f"and the others {[x for x in arrays if x not in variables]}"
            )
        # Copies, since a dict may hold arrays of this graph that are about to change.
        found = {
            name: fitted(arrays[name], x, f"load_weights: the array for {name!r}").copy()
            for name, x in variables.items()
            if name in arrays
        }
        for name, array in found.items():
            variables[name].set_array(array)
        return list(found)

    def to_dot(self) -> str:
        """Return the graph in Graphviz's language, with types, shapes, name scopes and loop bodies."""
        with import_lock:
            from nd4py.formats._drawings import to_dot

        return to_dot(self)

    def _repr_html_(self) -> str:
        with import_lock:
            from nd4py.formats._drawings import to_html

        return to_html(self)
