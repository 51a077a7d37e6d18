"""Listeners that are ready for use."""

from __future__ import annotations

import collections
import math
import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from nd4py._core.arrays.lib import NDArray
from nd4py._graph.feeds import list_stored
from nd4py._io.files import open_replacement
from nd4py._io.npz import write_archive
from nd4py._prims.validation import check_integer
from nd4py.train._evaluator import format_report
from nd4py.train._history import History
from nd4py.train._listeners import At, Listener, ListenerResponse, Phase, StatefulListener
from nd4py.train._settings import check_number
from nd4py.train._state import refuse

if TYPE_CHECKING:
    from nd4py._samediff.samediff import SameDiff


def _find_numbered(directory: Path, stem: str, suffix: str) -> list[tuple[int, Path]]:
    """Return the files `<stem>-<number><suffix>` with their numbers, in order."""
    paths = directory.glob(f"{stem}-*{suffix}")
    found = ((re.fullmatch(f"{stem}-([0-9]+)", path.stem), path) for path in paths)
    return sorted((int(match[1]), path) for match, path in found if match)


class _InTraining(Listener):
    def is_active(self, phase: Phase) -> bool:
        """Return whether the phase is that of training."""
        return phase is Phase.TRAINING


class ScoreListener(_InTraining):
    """Prints the loss of every `frequency`-th step, and the means of each epoch."""

    def __init__(self, frequency: int = 10, file: IO[str] | None = None) -> None:
        self._frequency, self._file = (
            check_integer("ScoreListener", "frequency", frequency, 1),
            file,
        )

    def iteration_done(self, sd: SameDiff, at: At, batch: Any, loss: float | None) -> None:
        """Print the step's loss if it is due."""
        if sd.iteration_count % self._frequency == 0:
            print(f"step {sd.iteration_count}: loss {loss:.6g}", file=self._file)

    def epoch_end(self, sd: SameDiff, at: At, history: History) -> None:
        """Print the epoch's losses."""
        text = f"epoch {sd.epoch_count}: loss {history.loss_curve[-1]:.6g}"
        if history.validation_epochs[-1:] == [sd.epoch_count]:
            text += f", validation loss {history.validation_loss_curve[-1]:.6g}"
        print(text, file=self._file)


class CheckpointListener(_InTraining):
    """Saves the graph and its training state, atomically, as `checkpoint-<number>.ndg`.

    It saves after each epoch unless told how often. The numbers go on from the highest in
    `directory`, and `keep_last` deletes all but that many there, those of earlier runs too.
    """

    def __init__(
        self,
        directory: str | os.PathLike[str],
        *,
        every_epochs: int | None = None,
        every_iterations: int | None = None,
        every_seconds: float | None = None,
        keep_last: int | None = None,
    ) -> None:
        name = "CheckpointListener"
        if every_epochs is None and every_iterations is None and every_seconds is None:
            every_epochs = 1
        counts = {
            "every_epochs": every_epochs,
            "every_iterations": every_iterations,
            "keep_last": keep_last,
        }
        self._epochs, self._iterations, self._keep = (
            0 if value is None else check_integer(name, what, value, 1)
            for what, value in counts.items()
        )
        self._seconds = (
            math.inf
            if every_seconds is None
            else check_number(name, "every_seconds", every_seconds, "at least 0")
        )
        self._directory, self._saved_at = Path(directory), time.monotonic()

    def _list_numbered(self) -> list[tuple[int, Path]]:
        return _find_numbered(self._directory, "checkpoint", ".ndg")

    def checkpoints(self) -> list[Path]:
        """Return the checkpoints in the directory, the newest last."""
        return [path for _, path in self._list_numbered()]

    def operation_start(self, sd: SameDiff, phase: Phase) -> None:
        """Make the directory now, so that a wrong path costs no training."""
        self._directory.mkdir(parents=True, exist_ok=True)
        self._saved_at = time.monotonic()

    def iteration_done(self, sd: SameDiff, at: At, batch: Any, loss: float | None) -> None:
        """Save if enough steps or seconds have passed."""
        is_due = self._iterations and sd.iteration_count % self._iterations == 0
        if is_due or time.monotonic() - self._saved_at >= self._seconds:
            self._save(sd)

    def epoch_end(self, sd: SameDiff, at: At, history: History) -> None:
        """Save if enough epochs have passed."""
        if self._epochs and sd.epoch_count % self._epochs == 0:
            self._save(sd)

    def _save(self, sd: SameDiff) -> None:
        last = max((count for count, _ in self._list_numbered()), default=0)
        path = self._directory / f"checkpoint-{last + 1:06}.ndg"
        sd.save(path, save_updater_state=True)
        if stale := self.checkpoints()[: -self._keep] if self._keep else []:
            with open(path, "rb") as stream:
                os.fsync(stream.fileno())  # or a power cut could leave no whole checkpoint
            for old in stale:
                old.unlink(missing_ok=True)
        self._saved_at = time.monotonic()


class EarlyStopping(_InTraining, StatefulListener):
    """Stops once a score has not fallen by more than `min_delta` for `patience` checks in a row.

    The score is the validation loss, or without validation the training loss, or `monitor(history)`.
    With `restore_best`, `fit` ends with the variables of `best_epoch`, whose score was `best_score`.
    The training loss is the mean over the epoch's steps, not the loss of the variables at its end.
    A `fit` that resumes a broken run goes on with its best epoch and its wait; any other starts anew.
    """

    def __init__(
        self,
        patience: int = 5,
        *,
        min_delta: float = 0.0,
        monitor: Callable[[History], float] | None = None,
        restore_best: bool = True,
    ) -> None:
        self._patience = check_integer("EarlyStopping", "patience", patience, 1)
        self._min_delta = check_number("EarlyStopping", "min_delta", min_delta, "at least 0")
        if not (monitor is None or callable(monitor)):
            raise TypeError(
                f"EarlyStopping: monitor must be a function of a History, got {monitor!r}"
            )
        self._monitor, self._restores = monitor, restore_best
        self._forget()

    def _forget(self) -> None:
        self.best_score, self._waited = math.inf, 0
        self.best_epoch: int | None = None
        self._best: list[tuple[Any, NDArray]] = []

    def operation_start(self, sd: SameDiff, phase: Phase) -> None:
        """Forget an earlier call of `fit`."""
        self._forget()

    def get_resume_state(self, sd: SameDiff) -> dict[str, Any]:
        """Return the best epoch with its score and its variables, and the checks since."""
        return {
            "best_score": self.best_score,
            "best_epoch": self.best_epoch,
            "waited": self._waited,
            "variables": {x.name: array for x, array in self._best},
        }

    def set_resume_state(self, sd: SameDiff, state: Any) -> ListenerResponse | None:
        """Go on from there, unless the graph's variables have since been edited."""
        kinds = {"best_score": float, "best_epoch": int | None, "waited": int, "variables": dict}
        if not isinstance(state, dict) or not all(
            isinstance(state.get(key, ...), kind) for key, kind in kinds.items()
        ):
            refuse("entry for EarlyStopping", state)
        arrays, variables = state["variables"], list_stored(sd)
        if self._restores and state["best_epoch"] is not None:
            stored = {k: (x.dtype, x.shape) for k, x in arrays.items() if isinstance(x, NDArray)}
            if stored != {x.name: (x.dtype, x.shape) for x in variables}:
                return None
            self._best = [(x, arrays[x.name]) for x in variables]
        self.best_score, self.best_epoch = state["best_score"], state["best_epoch"]
        self._waited = state["waited"]
        return ListenerResponse.STOP if self._waited >= self._patience else None

    def epoch_end(self, sd: SameDiff, at: At, history: History) -> ListenerResponse | None:
        """Check the score, unless this epoch's validation is left out."""
        if history._validates and history.validation_epochs[-1:] != [sd.epoch_count]:
            return None
        curve = history.validation_loss_curve or history.loss_curve
        score = float(self._monitor(history)) if self._monitor else curve[-1]
        self._waited += 1
        if score < self.best_score - self._min_delta:
            self.best_score, self.best_epoch, self._waited = score, sd.epoch_count, 0
            if self._restores:
                self._best = [(x, x.get_arr().copy()) for x in list_stored(sd)]
        return ListenerResponse.STOP if self._waited >= self._patience else None

    def operation_end(self, sd: SameDiff, phase: Phase) -> None:
        """Restore the best variables."""
        for variable, array in self._best:
            variable.set_array(array)
        self._best = []


class ProfilingListener(Listener):
    """Times each op of the forward pass, unfused. `str` gives a table, the slowest op first.

    `seconds` and `calls` have the totals by the names of the ops' first outputs.
    """

    def __init__(self) -> None:
        self.seconds: dict[str, float] = collections.defaultdict(float)
        self.calls: dict[str, int] = collections.defaultdict(int)
        self._started = 0.0

    def pre_op_execution(self, sd: SameDiff, at: At, op: Any, inputs: list[NDArray]) -> None:
        """Start the clock."""
        self._started = time.perf_counter()

    def op_execution(self, sd: SameDiff, at: At, op: Any, outputs: list[NDArray]) -> None:
        """Stop the clock."""
        elapsed = time.perf_counter() - self._started
        self.seconds[op.own_name] += elapsed
        self.calls[op.own_name] += 1

    def __str__(self) -> str:
        names = sorted(self.seconds, key=self.seconds.__getitem__, reverse=True)
        rows = ((name, self.calls[name], 1e3 * self.seconds[name]) for name in names)
        return format_report(("op", "calls", "ms"), rows)


class ExecDebuggingListener(Listener):
    """Prints each op of the forward pass before it runs, with its inputs' types and shapes."""

    def __init__(self, file: IO[str] | None = None) -> None:
        self._file = file

    def pre_op_execution(self, sd: SameDiff, at: At, op: Any, inputs: list[NDArray]) -> None:
        """Print the op."""
        shown = (
            f"{name}: {x.dtype} {x.shape}" for name, x in zip(op.arg_names(), inputs, strict=True)
        )
        print(
            f"{', '.join(op.output_variables_names())} = {op.op_name()}({', '.join(shown)})",
            file=self._file,
        )


class ArraySavingListener(Listener):
    """Saves the output of every op of the n-th batch that it sees as `arrays-<n>.npz`.

    The numbers go on from the highest in `directory`, so a resumed run overwrites nothing.
    """

    def __init__(self, directory: str | os.PathLike[str]) -> None:
        self._directory, self._count = Path(directory), 0
        self._arrays: dict[str, NDArray] = {}

    def op_execution(self, sd: SameDiff, at: At, op: Any, outputs: list[NDArray]) -> None:
        """Keep the outputs."""
        self._arrays.update(zip(op.output_variables_names(), outputs, strict=True))

    def iteration_done(self, sd: SameDiff, at: At, batch: Any, loss: float | None) -> None:
        """Write the batch's file."""
        self._directory.mkdir(parents=True, exist_ok=True)
        if not self._count:
            found = _find_numbered(self._directory, "arrays", ".npz")
            self._count = max((count for count, _ in found), default=0)
        self._count += 1
        with open_replacement(str(self._directory / f"arrays-{self._count:06}.npz")) as stream:
            write_archive(stream, self._arrays, False)
        self._arrays = {}
