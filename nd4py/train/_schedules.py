"""Learning rates that change. They are written in ops, so a new rate compiles nothing."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from nd4py._core.arrays.lib import as_operand, asarray
from nd4py._core.dtypes import DataType
from nd4py._ops.elementwise.trigonometry import cos
from nd4py._prims.activations import sigmoid
from nd4py._prims.arithmetic import maximum, minimum
from nd4py._prims.logic import where
from nd4py._prims.opdef import ArrayLike
from nd4py._prims.shape import broadcast_scalar_like, cast
from nd4py._prims.validation import check_integer
from nd4py.train._settings import Settings, check_choice, check_number


@dataclass(frozen=True, repr=False)
class Schedule(Settings):
    """A learning rate as a function of `i`: the steps taken, or with `per="epoch"` the epochs ended.

    For one of your own, override `value_at` and write it in ops, since its arguments are traced.
    """

    per: Literal["iteration", "epoch"] = field(default="iteration", kw_only=True)

    def __post_init__(self) -> None:
        check_choice(type(self).__name__, "per", self.per, "iteration", "epoch")
        self._check()

    def _check(self) -> None:
        pass

    def value_at(self, iteration: ArrayLike, epoch: ArrayLike = 0) -> Any:
        """Return the rate as float64, for counts or for arrays of them.

        >>> nd.train.StepSchedule(1.0, 0.5, 2).value_at(nd.arange(5)).tolist()
        [1.0, 1.0, 0.5, 0.5, 0.25]
        """
        count = as_operand(epoch if self.per == "epoch" else iteration, "value_at")
        return self._compute_rate(cast(count, DataType.DOUBLE))

    def _compute_rate(self, i: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__}: a schedule must override value_at")


@dataclass(frozen=True, repr=False)
class FixedSchedule(Schedule):
    """Always `value`."""

    value: float

    def _check(self) -> None:
        self._check_numbers("at least 0", "value")

    def _compute_rate(self, i: Any) -> Any:
        return broadcast_scalar_like(i, self.value, DataType.DOUBLE)


@dataclass(frozen=True, repr=False)
class ExponentialSchedule(Schedule):
    """`initial_value * gamma**i`."""

    initial_value: float
    gamma: float

    def _check(self) -> None:
        self._check_numbers("at least 0", "initial_value", "gamma")

    def _compute_rate(self, i: Any) -> Any:
        return self.initial_value * self.gamma**i


@dataclass(frozen=True, repr=False)
class InverseSchedule(Schedule):
    """`initial_value / (1 + gamma * i)**power`."""

    initial_value: float
    gamma: float
    power: float

    def _check(self) -> None:
        self._check_numbers("at least 0", "initial_value", "gamma", "power")

    def _compute_rate(self, i: Any) -> Any:
        return self.initial_value / (1 + self.gamma * i) ** self.power


@dataclass(frozen=True, repr=False)
class PolySchedule(Schedule):
    """`initial_value * (1 - i / max_iter)**power`, and 0 from `max_iter` on."""

    initial_value: float
    power: float
    max_iter: int

    def _check(self) -> None:
        self._check_numbers("at least 0", "initial_value")
        self._check_numbers("above 0", "power")
        self._check_counts(1, "max_iter")

    def _compute_rate(self, i: Any) -> Any:
        return self.initial_value * maximum(1 - i / self.max_iter, 0) ** self.power


@dataclass(frozen=True, repr=False)
class SigmoidSchedule(Schedule):
    """`initial_value * sigmoid(gamma * (i - step_size))`, which falls for a negative `gamma`."""

    initial_value: float
    gamma: float
    step_size: int

    def _check(self) -> None:
        self._check_numbers("at least 0", "initial_value")
        self._check_numbers("finite", "gamma")
        self._check_counts(0, "step_size")

    def _compute_rate(self, i: Any) -> Any:
        return self.initial_value * sigmoid(self.gamma * (i - self.step_size))


@dataclass(frozen=True, repr=False)
class StepSchedule(Schedule):
    """`initial_value * decay_rate**(i // step)`."""

    initial_value: float
    decay_rate: float
    step: float

    def _check(self) -> None:
        self._check_numbers("at least 0", "initial_value", "decay_rate")
        self._check_numbers("above 0", "step")

    def _compute_rate(self, i: Any) -> Any:
        return self.initial_value * self.decay_rate ** (i // self.step)


@dataclass(frozen=True, repr=False)
class MapSchedule(Schedule):
    """The value at the largest key that `i` has reached, as in `{0: 0.1, 100: 0.01}`."""

    values: Mapping[int, float] | tuple[tuple[int, float], ...]

    def _check(self) -> None:
        name = "MapSchedule"
        if not isinstance(self.values, Mapping | tuple | list):
            raise TypeError(f"{name}: values must be a dict, got {self.values!r}")
        pairs = sorted(
            (
                check_integer(name, "each key", start, 0),
                check_number(name, "each value", value, "at least 0"),
            )
            for start, value in dict(self.values).items()
        )
        if not pairs or pairs[0][0]:
            raise ValueError(f"{name}: values must have the key 0, got {self.values!r}")
        self._set("values", tuple(pairs))

    def _compute_rate(self, i: Any) -> Any:
        values = dict(self.values)
        reached = (i[..., None] >= asarray(list(values))).sum(axis=-1)
        return asarray(list(values.values()))[reached - 1]


@dataclass(frozen=True, repr=False)
class CycleSchedule(Schedule):
    """Cycles that rise in a line to `max_value`, fall back, and then anneal.

    Over the last `annealing_length` counts of each, the rate shrinks by `annealing_decay` a count.
    """

    initial_value: float
    max_value: float
    cycle_length: int
    annealing_length: int = 0
    annealing_decay: float = 0.1

    def _check(self) -> None:
        self._check_numbers("at least 0", "initial_value", "max_value")
        self._check_numbers("from 0 to 1", "annealing_decay")
        self._check_counts(0, "annealing_length")
        self._check_counts(self.annealing_length + 2, "cycle_length")

    def _compute_rate(self, i: Any) -> Any:
        place, length = i % self.cycle_length, self.cycle_length - self.annealing_length
        height = maximum(1 - abs(2 * place / length - 1), 0)
        annealed = self.annealing_decay ** maximum(place - length, 0)
        return (self.initial_value + (self.max_value - self.initial_value) * height) * annealed


@dataclass(frozen=True, repr=False)
class RampSchedule(Schedule):
    """A warm-up: `base`, a schedule or a number, times `min(1, (i + 1) / num_iter)`."""

    base: Schedule | float
    num_iter: int

    def _check(self) -> None:
        if not isinstance(self.base, Schedule):
            self._check_numbers("at least 0", "base")
        self._check_counts(1, "num_iter")

    def value_at(self, iteration: ArrayLike, epoch: ArrayLike = 0) -> Any:
        """Return the rate as float64. `base` counts iterations or epochs by its own `per`."""
        return super().value_at(iteration, epoch) * evaluate_rate(self.base, iteration, epoch)

    def _compute_rate(self, i: Any) -> Any:
        return minimum((i + 1) / self.num_iter, 1)


@dataclass(frozen=True, repr=False)
class CosineSchedule(Schedule):
    """A linear rise over `warmup` counts, then half a cosine down to `final_value` at `max_iter`."""

    max_value: float
    max_iter: int
    warmup: int = 0
    final_value: float = 0.0

    def _check(self) -> None:
        self._check_numbers("at least 0", "max_value", "final_value")
        self._check_counts(0, "warmup")
        self._check_counts(self.warmup + 1, "max_iter")

    def _compute_rate(self, i: Any) -> Any:
        done = minimum((i - self.warmup) / (self.max_iter - self.warmup), 1)
        height = (1 + cos(math.pi * done)) / 2
        falling = self.final_value + (self.max_value - self.final_value) * height
        return where(i < self.warmup, self.max_value * (i + 1) / max(self.warmup, 1), falling)


def evaluate_rate(rate: Any, iteration: ArrayLike, epoch: ArrayLike) -> Any:
    """Return a schedule's value, or a rate that is no schedule as it is."""
    return rate.value_at(iteration, epoch) if isinstance(rate, Schedule) else rate
