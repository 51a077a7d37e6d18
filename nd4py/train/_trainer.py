"""The loop of `SameDiff.fit`."""

from __future__ import annotations

import contextlib
import math
import sys
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from nd4py._core.errors import GraphError
from nd4py._core.lazy_imports import import_lock
from nd4py._graph.feeds import collect_feeds, list_stored
from nd4py._graph.function import GraphFunction
from nd4py.train._batches import ArrayBatches, Batch, Batches
from nd4py.train._builtin_listeners import CheckpointListener
from nd4py.train._config import TrainingConfig
from nd4py.train._history import History
from nd4py.train._inference import Evaluations, evaluate, run_op_by_op
from nd4py.train._listener_states import ListenerStates
from nd4py.train._listeners import At, CallbackList, Listener, Phase
from nd4py.train._state import Position, State, check_state
from nd4py.train._step import Outcome, TrainStep, get_losses
from nd4py.train._updater import Updater

if TYPE_CHECKING:
    from nd4py._samediff.samediff import SameDiff


@contextlib.contextmanager
def try_updater(sd: SameDiff, updater: Updater | None) -> Iterator[None]:
    """Set the updater, if any. An error before any progress brings back the earlier training state."""
    before = sd._training_state, sd._config, sd.rng.state
    if updater is not None:
        sd.set_training_config(updater)
    began = sd._training_state = check_state(sd._training_state)
    try:
        yield
    except Exception:
        now = sd._training_state  # taking a step or undoing one binds new "variables"
        if now.get("variables") is began["variables"] and now["epoch"] == began["epoch"]:
            sd._training_state, sd._config, sd.rng.state = before
        raise


@contextlib.contextmanager
def _keep_own_arrays(sd: SameDiff) -> Iterator[None]:
    """Steps bind new arrays. At the end, the arrays that `get_arr` gave before get their values."""
    arrays = [(x, x._value) for x in list_stored(sd)]
    try:
        yield
    finally:
        for x, own in arrays:
            if x._value is not None and x._value is not own and x.dtype is own.dtype:
                own[...] = x._value
                x._value = own


def _make_progress_bar(wanted: bool | None, total: int | None, done: int) -> Any:
    in_notebook = "ipykernel" in sys.modules
    if wanted is None:
        wanted = in_notebook or bool(sys.stderr and sys.stderr.isatty())
    if not wanted:
        return contextlib.nullcontext()
    with import_lock:
        from tqdm import tqdm

    return tqdm(total=total, initial=done, unit="step", dynamic_ncols=True)


class _Snapshot(NamedTuple):
    """A graph before a step. Steps change no array and no state, so this copies nothing."""

    state: State
    drawn: dict[str, Any]
    arrays: list[tuple[Any, str, Any]]  # each variable with its name and its value

    def restore(self, sd: SameDiff) -> bool:
        """Go back, unless a listener has since edited the variables or changed the updater's class."""
        now = sd._training_state
        if now["rule"] != self.state["rule"] or not all(
            x.name == name and x._value is not None and x.dtype is value.dtype
            for x, name, value in self.arrays
        ):
            return False
        state = self.state | {"config": now["config"], "variables": dict(self.state["variables"])}
        sd._training_state, sd.rng.state = state, self.drawn
        for x, _, value in self.arrays:
            x._value = value
        return True


@dataclass
class Trainer:
    """One call of `fit`. All that a later call needs is in the graph, whenever a listener looks."""

    sd: SameDiff
    data: Batches
    validation: Batches | None
    validation_frequency: int
    shuffle: bool
    listeners: tuple[Listener, ...]
    train_evaluations: Evaluations
    validation_evaluations: Evaluations
    history: History = field(default_factory=History)
    last_good: _Snapshot | None = None

    def run(self, epochs: int, resume: bool, progress: bool | None) -> History:
        """Train until `epochs` have ended, or a listener says to stop."""
        sd, history = self.sd, self.history
        self._refuse_one_shots(epochs)
        self._check_validation()
        self.states = ListenerStates(sd, self.listeners, self._describe_source(), history)
        # A checkpoint is to hold what the other listeners have made of the same event.
        ordered = sorted(self.listeners, key=lambda x: isinstance(x, CheckpointListener))
        self.callbacks = self.states.make_audience(ordered)
        self.shown = list(
            dict.fromkeys([*self.train_evaluations.outputs, *self.callbacks.required])
        )
        if names := self._find_step().untrainable:
            warnings.warn(
                f"fit: trains only floats, got other variables in the loss: {names}. Make them with "
                "var(name, dtype, shape) or from floats, or else pass trainable=False",
                stacklevel=3,
            )
        history._validates = self.validation is not None
        position = sd._training_state["position"]
        if position and not (resume and self._can_resume(position)):
            position = None
            sd._training_state = sd._training_state | {"position": None}
        total = self.data.count and self.data.count * epochs
        done = position["batches"] if position else 0
        with _keep_own_arrays(sd), _make_progress_bar(progress, total, done) as self.bar:
            self.callbacks.tell("operation_start", Phase.TRAINING)
            history.stopped = self._resume(resume) or any(self._run_epoch() for _ in range(epochs))
            self.callbacks.tell("operation_end", Phase.TRAINING)
            self.states.finish()
        if history.epochs and self.last_good is None:
            warnings.warn(
                "fit: took no step, since the unfinished epoch had had all its batches; it has now "
                "ended, so another call begins a new one",
                stacklevel=3,
            )
        return history

    def _describe_source(self) -> str:
        """Scores on other data or by other losses cannot be compared with those of this run."""
        losses = [x.name for x in get_losses(self.sd, self._get_config())]
        return f"{self.data.source}; {self.validation and self.validation.source}; {losses}"

    def _resume(self, resume: bool) -> bool:
        """Bring the listeners to where the run was broken, and return whether it had ended there."""
        sd, behind = self.sd, self.states.restore(resume)
        if behind and not sd._training_state["position"]:  # as after Ctrl-C during validation
            history = History([sd.epoch_count], [self.states.last_loss], [{}])
            history._validates, drawn = self.history._validates, sd.rng.state
            at = At(sd.epoch_count - 1, sd.iteration_count, Phase.TRAINING)
            self._report_epoch(self.states.make_audience(behind), at, history, behind)
            sd.rng.state = drawn
        return bool(self.states.finished)

    @property
    def _shuffles(self) -> bool:
        return self.shuffle and self.data.can_shuffle

    def _can_resume(self, position: Position) -> bool:
        """An epoch keeps its order once it has had a batch, so that it has each example once."""
        is_ordered = position["batches"] > 0 or self._shuffles == (position["seed"] is not None)
        return is_ordered and position["source"] == self.data.source

    def _refuse_one_shots(self, epochs: int) -> None:
        first, frequency = self.sd.epoch_count, self.validation_frequency
        validations = (first + epochs) // frequency - first // frequency
        uses = ("data", self.data, epochs), ("validation", self.validation, validations)
        for what, data, passes in uses:
            if data and data.is_one_shot and passes > 1:
                raise ValueError(
                    f"fit: {what} must last for {passes} passes, got an iterator, which lasts for "
                    "one; pass a list, or a function that returns a new iterator"
                )

    def _check_validation(self) -> None:
        """Find now what would otherwise show only after an epoch."""
        losses = get_losses(self.sd, self._get_config())
        if isinstance(self.validation, ArrayBatches):
            function = GraphFunction([*losses, *self.validation_evaluations.outputs], (), ())
            collect_feeds(
                self.validation.caller, next(self.validation.iterate_from())[0], function.fed
            )

    def _get_config(self) -> TrainingConfig:
        config = self.sd.get_training_config()
        if config is None:
            lost = self.sd._training_state["rule"]
            why = f"; a file could not hold the code in its {lost}" if lost else ""
            raise GraphError(f"fit: needs an updater, as in updater=nd.train.Adam(), got none{why}")
        return config

    def _find_step(self) -> TrainStep:
        wanted = self._get_config(), self.shown, bool(self.callbacks.hooks["pre_update"])
        return self.sd._step_of(*wanted) if self.sd._step_of else TrainStep.find(self.sd, *wanted)

    def _explain_failure(self, at: At, outcome: Outcome) -> FloatingPointError:
        """A loss that is not finite may be the fault of the step before, so that is undone too."""
        kept = "that step"
        if not math.isfinite(outcome.loss) and self.last_good and self.last_good.restore(self.sd):
            kept = f"step {self.sd.iteration_count + 1}, the last whose loss was finite"
        return FloatingPointError(
            f"fit: {outcome.describe_fault()} at step {at.iteration + 1}, in epoch {at.epoch + 1}; "
            f"the variables and the updater's state are those from before {kept}"
        )

    def _begin_epoch(self) -> None:
        sd, drawn = self.sd, self.sd.rng.state
        try:
            # Any JSON reader holds 53 bits.
            seed = sd.rng.integers(1 << 53).item() if self._shuffles else None
            position = Position(
                source=self.data.source, seed=seed, batches=0, examples=0, loss_sum=0.0
            )
            sd._training_state = sd._training_state | {"position": position}
        finally:
            if not sd._training_state["position"]:
                sd.rng.state = drawn

    def _run_epoch(self) -> bool:
        """Run an epoch or its rest, and return whether a listener says to stop."""
        sd, history, callbacks = self.sd, self.history, self.callbacks
        at = callbacks.at()
        callbacks.tell("epoch_start", at)
        if not sd._training_state["position"]:
            self._begin_epoch()
        evaluations = self.train_evaluations.restart()
        self.position = sd._training_state["position"]  # outlasts a listener's reset of the state
        for batch, size in self.data.iterate_from(self.position):
            if self._run_iteration(batch, size):
                return True
        state = self.states.add_loss(sd._training_state, self._average_loss())
        sd._training_state = state | {"position": None, "epoch": state["epoch"] + 1}
        sd._unfinished = None
        history.epochs.append(sd.epoch_count)
        history.loss_curve.append(self._average_loss())
        history.training_eval.append(evaluations)
        return self._report_epoch(callbacks, at, history, self.listeners)

    def _report_epoch(
        self, callbacks: CallbackList, at: At, history: History, listeners: Sequence[Listener]
    ) -> bool:
        """Validate if that is due, tell the listeners, and return whether one says to stop."""
        stop = False
        if self.validation and self.sd.epoch_count % self.validation_frequency == 0:
            self._validate(self.validation, history, listeners)
            if self.bar is not None and history is self.history:
                self._label_bar(at.epoch)
            stop = callbacks.tell("validation_done", at, history)
        return callbacks.tell("epoch_end", at, history) or stop

    def _validate(self, data: Batches, history: History, listeners: Sequence[Listener]) -> None:
        sd = self.sd
        callbacks = CallbackList(sd, listeners, Phase.TRAINING_VALIDATION)
        evaluations = self.validation_evaluations.restart()
        loss = evaluate(
            callbacks, data, self.validation_evaluations, get_losses(sd, self._get_config())
        )
        history.validation_epochs.append(sd.epoch_count)
        history.validation_loss_curve.append(loss)
        history.validation_eval.append(evaluations)

    def _run_iteration(self, batch: Batch, size: int) -> bool:
        """Take a step wholly or not at all, and return whether a listener says to stop."""
        sd, callbacks = self.sd, self.callbacks
        at = callbacks.at()
        callbacks.tell("iteration_start", at, batch)
        step = self._find_step()
        state, drawn, new = sd._training_state, sd.rng.state, None
        try:
            feeds = collect_feeds("fit", batch, step.fed)
            if callbacks.watches_ops:
                run_op_by_op(callbacks, at, step, feeds)
            outcome = step.take(feeds, state)
            if not outcome.is_finite:
                sd.rng.state = drawn
                raise self._explain_failure(at, outcome)
            arrays = [(x, x._name, x._value) for x, _ in outcome.assignments]
            self.last_good = _Snapshot(state, drawn, arrays)
            if self.shown:
                callbacks.show(at, outcome.outputs)
                self.train_evaluations.add(batch, outcome.outputs)
            for name, update in outcome.updates.items():
                callbacks.tell("pre_update", at, name, update)
            old = self.position
            self.position = old | {
                "batches": old["batches"] + 1,
                "examples": old["examples"] + size,
                "loss_sum": old["loss_sum"] + size * outcome.loss,
            }
            new = state | {
                "iteration": state["iteration"] + 1,
                "position": self.position,
                "variables": outcome.slots,
            }
            sd._training_state = new
            for variable, value in outcome.assignments:
                variable._value = value
        except BaseException:
            # Ctrl-C may come between any two lines. Binding the state is what takes the step.
            if sd._training_state is new:
                for variable, value in outcome.assignments:
                    variable._value = value
            elif sd._training_state is state:
                sd.rng.state = drawn
            raise
        if self.bar is not None:
            self._label_bar(at.epoch)
            self.bar.update()
        return callbacks.tell("iteration_done", at, batch, outcome.loss)

    def _average_loss(self) -> float:
        return float(self.position["loss_sum"] / self.position["examples"])

    def _label_bar(self, epoch: int) -> None:
        last = "".join(f", validation {x:.4g}" for x in self.history.validation_loss_curve[-1:])
        self.bar.set_description_str(f"epoch {epoch + 1}", refresh=False)
        self.bar.set_postfix_str(f"loss {self._average_loss():.4g}{last}", refresh=False)
