"""Users' code that follows a graph's training, evaluation and inference."""

from __future__ import annotations

import difflib
import enum
import re
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from nd4py._core.arrays.lib import NDArray
from nd4py._ir.variable import SDVariable
from nd4py._nd4j.graph_op import GraphOp
from nd4py.train._history import History

if TYPE_CHECKING:
    from nd4py._samediff.samediff import SameDiff


class Phase(enum.Enum):
    """What a graph is doing: `fit`, the validation in it, `output` or `evaluate`."""

    TRAINING = 0
    TRAINING_VALIDATION = 1
    INFERENCE = 2
    EVALUATION = 3


class ListenerResponse(enum.Enum):
    """A listener's answer to `fit`. None is `CONTINUE`."""

    CONTINUE = 0
    STOP = 1


class At(NamedTuple):
    """Where a hook is called: the graph's counts as the step or the epoch began."""

    epoch: int
    iteration: int
    phase: Phase


class Listener:
    """Override the hooks that you need; the others cost nothing.

    A method whose name is nearly a hook's is refused, and so is an answer that would have no effect.
    """

    def is_active(self, phase: Phase) -> bool:
        """Return whether the other hooks are to be called in this phase."""
        return True

    def required_variables(self, sd: SameDiff) -> Iterable[str | SDVariable]:
        """Return the variables that `activation_available` is to get."""
        return ()

    def operation_start(self, sd: SameDiff, phase: Phase) -> None:
        """A phase begins."""

    def operation_end(self, sd: SameDiff, phase: Phase) -> None:
        """A phase has ended without an error."""

    def epoch_start(self, sd: SameDiff, at: At) -> None:
        """An epoch begins, or is resumed."""

    def validation_done(self, sd: SameDiff, at: At, history: History) -> ListenerResponse | None:
        """An epoch's validation is in the history."""
        return None

    def epoch_end(self, sd: SameDiff, at: At, history: History) -> ListenerResponse | None:
        """An epoch has ended, and its validation too."""
        return None

    def iteration_start(self, sd: SameDiff, at: At, batch: dict[str, NDArray]) -> None:
        """A batch is about to run."""

    def pre_op_execution(self, sd: SameDiff, at: At, op: GraphOp, inputs: list[NDArray]) -> None:
        """An op is about to run. For this and the next hook, the forward pass also runs op by op."""

    def op_execution(self, sd: SameDiff, at: At, op: GraphOp, outputs: list[NDArray]) -> None:
        """An op has run."""

    def activation_available(self, sd: SameDiff, at: At, name: str, value: NDArray) -> None:
        """One of the `required_variables` has been computed."""

    def pre_update(self, sd: SameDiff, at: At, name: str, update: NDArray) -> None:
        """`update` is about to be subtracted from a variable. Changing it has no effect."""

    def iteration_done(
        self, sd: SameDiff, at: At, batch: dict[str, NDArray], loss: float | None
    ) -> ListenerResponse | None:
        """A batch has run. In training, its step is taken and counted; only `fit` gives a loss."""
        return None


class StatefulListener(Listener):
    """A listener whose state is saved with the graph, so that it goes on when a broken `fit` is resumed.

    >>> class Steps(nd.train.StatefulListener):
    ...     count = 0
    ...     def iteration_done(self, sd, at, batch, loss):
    ...         self.count += 1
    ...     def get_resume_state(self, sd):
    ...         return self.count
    ...     def set_resume_state(self, sd, state):
    ...         self.count = state
    """

    def get_resume_state(self, sd: SameDiff) -> Any:
        """Return what the listener needs to go on, or None.

        That is numbers, text and arrays, in lists and dicts. The arrays are not copied, so leave them
        unchanged. `fit` asks after each call of your `iteration_done` and `epoch_end`.
        """
        return None

    def set_resume_state(self, sd: SameDiff, state: Any) -> ListenerResponse | None:
        """Take that state back, after `operation_start`. STOP says that the run had ended there."""
        return None


_HOOKS = [name for name in vars(Listener) if name[0] != "_"]

_ANSWERING = ("iteration_done", "validation_done", "epoch_end")
_EVENT = re.compile(
    "on_.*|(operation|epoch|iteration|validation|batch|step|train(ing)?)_?(start|begin|end|done)",
    re.IGNORECASE,
)


def _refuse_misnamed_hooks(caller: str, listener: Listener) -> None:
    for name in dir(listener):
        if name[0] == "_" or name in _HOOKS:
            continue
        is_near = _EVENT.fullmatch(name) or difflib.get_close_matches(name.lower(), _HOOKS, 1, 0.85)
        if is_near and callable(getattr(type(listener), name, None) or getattr(listener, name)):
            (meant,) = difflib.get_close_matches(name, _HOOKS, 1, 0)
            raise TypeError(
                f"{caller}: a listener has no hook {name!r}, got one in {type(listener).__name__}; "
                f"did you mean {meant!r}? Begin the name of a helper with an underscore"
            )


def check_listeners(caller: str, listeners: Any) -> tuple[Listener, ...]:
    """Return a listener, or several, as a tuple."""
    found = tuple(listeners) if isinstance(listeners, Iterable) else (listeners,)
    for listener in found:
        if not isinstance(listener, Listener):
            raise TypeError(f"{caller}: a listener must be an nd.train.Listener, got {listener!r}")
        _refuse_misnamed_hooks(caller, listener)
    return found


def overrides(listener: Listener, name: str) -> bool:
    """Return whether a listener has a hook of its own by that name."""
    return getattr(getattr(listener, name), "__func__", None) is not getattr(Listener, name)


class CallbackList:
    """The listeners of one phase. `hooks` has what `wrap` makes of the methods that they override."""

    def __init__(
        self,
        sd: SameDiff,
        listeners: Iterable[Listener],
        phase: Phase,
        wrap: Callable[[Listener, str, Any], Callable[..., Any]] = lambda _x, _name, hook: hook,
    ) -> None:
        self.sd, self.phase = sd, phase
        active = [x for x in listeners if x.is_active(phase)]
        self.hooks: dict[str, list[Callable[..., Any]]] = {
            name: [wrap(x, name, getattr(x, name)) for x in active if overrides(x, name)]
            for name in _HOOKS
        }
        self._wishes = [
            (x, sd.get_variable(name)) for x in active for name in x.required_variables(sd)
        ]
        self.required = [variable for _, variable in self._wishes]
        self.watches_ops = bool(self.hooks["pre_op_execution"] or self.hooks["op_execution"])

    def at(self) -> At:
        """Return where the graph is now."""
        return At(self.sd.epoch_count, self.sd.iteration_count, self.phase)

    def tell(self, name: str, *arguments: Any) -> bool:
        """Call a hook of all listeners, and return whether one of them answered STOP."""
        stop = False
        for hook in self.hooks[name]:
            answer = hook(self.sd, *arguments)
            if answer is ListenerResponse.STOP and name in _ANSWERING:
                stop = True
            elif answer is not None and answer is not ListenerResponse.CONTINUE:
                need = "an nd.train.ListenerResponse or None" if name in _ANSWERING else "None"
                raise TypeError(f"{name}: a listener must return {need}, got {answer!r:.80}")
        return stop

    def show(self, at: At, values: Mapping[str, NDArray]) -> None:
        """Give each listener the variables that it requires."""
        for listener, variable in self._wishes:
            listener.activation_available(self.sd, at, variable.name, values[variable.name])
