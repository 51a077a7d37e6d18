"""Keeps the states of listeners in the graph's training state, so that a resumed run finds them.

Under "listeners" there is, while a run is unfinished: its `source`, which tells its data and losses
from others; the mean `loss` of its last epoch; and `entries` by the listeners' classes. An entry has a
listener's `state` and the last `epoch` whose end it has seen. If the listener assigned variables when
another one stopped the run, `undo` has each one's earlier array and the checksum of the new one.
"""

from __future__ import annotations

import collections
import functools
import zlib
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from nd4py._core.arrays.lib import NDArray, asarray, bytes_of
from nd4py._graph.feeds import list_stored
from nd4py.train._history import History
from nd4py.train._listeners import (
    CallbackList,
    Listener,
    ListenerResponse,
    Phase,
    StatefulListener,
    overrides,
)
from nd4py.train._state import State, refuse

if TYPE_CHECKING:
    from nd4py._samediff.samediff import SameDiff


def _copy_containers(value: Any) -> Any:
    """Return a listener's state with lists and dicts of its own, if a file can hold it."""
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {key: _copy_containers(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_copy_containers, value))
    if value is None or isinstance(value, NDArray | float | int | str):
        return value
    raise TypeError(
        "get_resume_state: must return numbers, text, NDArrays and None, in lists and in dicts by "
        f"text, got {value!r:.80}"
    )


def _compute_checksum(x: NDArray) -> int:
    return zlib.crc32(memoryview(bytes_of(asarray(x, order="C"))))


def _is_entry(entry: Any) -> bool:
    return (
        isinstance(entry, dict)
        and entry.keys() == {"state", "epoch", "undo"}
        and type(entry["epoch"]) is int
        and isinstance(entry["undo"], dict)
        and all(
            isinstance(pair, list) and list(map(type, pair)) == [NDArray, int]
            for pair in entry["undo"].values()
        )
    )


def _read_record(state: State) -> dict[str, Any] | None:
    opdef = state.get("listeners")
    if opdef is not None and not (
        isinstance(opdef, dict)
        and opdef.keys() == {"source", "loss", "entries"}
        and isinstance(opdef["loss"], float)
        and isinstance(opdef["entries"], dict)
        and all(map(_is_entry, opdef["entries"].values()))
    ):
        refuse("entry for listeners", opdef)
    return opdef


class ListenerStates:
    """Stores and restores the states of the listeners of one call of `fit`."""

    def __init__(
        self, sd: SameDiff, listeners: Iterable[Listener], source: str, history: History
    ) -> None:
        self.sd, self.source, self.history = sd, source, history
        self.listeners: dict[str, StatefulListener] = {}
        counts = collections.Counter[str]()
        for x in listeners:
            if isinstance(x, StatefulListener) and x.is_active(Phase.TRAINING):
                name = type(x).__name__
                counts[name] += 1
                self.listeners[f"{name} {counts[name]}"] = x
        self.finished: set[str] = set()  # those that have stopped the run themselves

    def make_audience(self, listeners: Iterable[Listener]) -> CallbackList:
        """Return the audience of training, whose hooks store each state as soon as it has changed."""
        return CallbackList(self.sd, listeners, Phase.TRAINING, self._wrap_hook)

    def restore(self, resume: bool) -> list[StatefulListener]:
        """Give the listeners their states. Return those that have missed the last epoch's end."""
        sd, opdef = self.sd, _read_record(self.sd._training_state)
        if not (opdef and resume and opdef["source"] == self.source):
            opdef = {"source": self.source, "loss": 0.0, "entries": {}}
        entries, behind = {}, []
        for key, listener in self.listeners.items():
            entry = opdef["entries"].get(key)
            if entry and entry["state"] is not None:
                self._undo_assignments(entry["undo"])
                answer = listener.set_resume_state(sd, _copy_containers(entry["state"]))
                self.finished.update([key] if answer is ListenerResponse.STOP else ())
            epoch = entry["epoch"] if entry else sd.epoch_count
            follows_epochs = overrides(listener, "epoch_end") or overrides(
                listener, "validation_done"
            )
            behind += [listener] * (follows_epochs and epoch < sd.epoch_count)
            entries[key] = self._make_entry(key, epoch)
        self._store(opdef | {"entries": entries})
        return behind

    @property
    def last_loss(self) -> float:
        """The mean training loss of the last epoch."""
        return self.sd._training_state["listeners"]["loss"]  # type: ignore[no-any-return]

    def add_loss(self, state: State, loss: float) -> State:
        """Return the state with the loss of the epoch that ends, for listeners that miss its end."""
        opdef = state.get("listeners")
        return state | {"listeners": opdef | {"loss": loss}} if opdef else state

    def finish(self) -> None:
        """Forget the states, but for those of listeners that another one has interrupted."""
        opdef = self.sd._training_state.get("listeners")
        if opdef:
            entries = opdef["entries"].items() if self.history.stopped else ()
            self._store(opdef | {"entries": {k: x for k, x in entries if k not in self.finished}})

    def _store(self, opdef: dict[str, Any]) -> None:
        state = {key: x for key, x in self.sd._training_state.items() if key != "listeners"}
        self.sd._training_state = state | {"listeners": opdef} if opdef["entries"] else state

    def _make_entry(self, key: str, epoch: int) -> dict[str, Any]:
        state = _copy_containers(self.listeners[key].get_resume_state(self.sd))
        return {"state": state, "epoch": epoch, "undo": {}}

    def _store_entry(self, key: str, entry: dict[str, Any]) -> None:
        # A listener may have reset the training state.
        empty = {"source": self.source, "loss": 0.0, "entries": {}}
        opdef = self.sd._training_state.get("listeners", empty)
        self._store(opdef | {"entries": opdef["entries"] | {key: entry}})

    def _wrap_hook(
        self, listener: Listener, name: str, hook: Callable[..., Any]
    ) -> Callable[..., Any]:
        key = next((key for key, x in self.listeners.items() if x is listener), None)
        if key is not None and name in ("iteration_done", "validation_done", "epoch_end"):
            return functools.partial(self._call_and_store, key, name, hook)
        if key is not None and name == "operation_end":
            return functools.partial(self._end_operation, key, hook)
        return hook

    def _call_and_store(
        self, key: str, name: str, hook: Callable[..., Any], *arguments: Any
    ) -> Any:
        answer = hook(*arguments)
        self.finished.update([key] if answer is ListenerResponse.STOP else ())
        # A listener that has missed an epoch's end gets both of its hooks again.
        if name != "validation_done" or not overrides(self.listeners[key], "epoch_end"):
            self._store_entry(key, self._make_entry(key, self.sd.epoch_count))
        return answer

    def _end_operation(self, key: str, hook: Callable[..., Any], *arguments: Any) -> Any:
        if key in self.finished or not self.history.stopped:
            return hook(*arguments)
        entry = self._make_entry(key, self.sd.epoch_count)
        before = {x: x.get_arr().copy() for x in list_stored(self.sd)}
        answer = hook(*arguments)
        for x in filter(before.__contains__, list_stored(self.sd)):
            if (checksum := _compute_checksum(x.get_arr())) != _compute_checksum(before[x]):
                entry["undo"][x.name] = [before[x], checksum]
        self._store_entry(key, entry)
        return answer

    def _undo_assignments(self, undo: dict[str, Any]) -> None:
        """Go back to the variables of the last step, unless the user has assigned others since."""
        variables = {x.name: x for x in list_stored(self.sd)}
        if all(
            name in variables and _compute_checksum(variables[name].get_arr()) == checksum
            for name, (_, checksum) in undo.items()
        ):
            self.sd.load_weights({name: array for name, (array, _) in undo.items()}, strict=False)
