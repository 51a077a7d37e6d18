"""The updaters' rules, with ND4J's names and defaults."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from nd4py._prims.arithmetic import maximum, sqrt
from nd4py.train._schedules import Schedule
from nd4py.train._updater import Slots, UpdateContext, Updater, scale_by


def _average(old: Any, new: Any, decay: float) -> Any:
    return decay * old + (1 - decay) * new


@dataclass(frozen=True, repr=False)
class Sgd(Updater):
    """Gradient descent: the update is `rate * g`.

    With `momentum`, `v = momentum * v + g` and the update is `rate * v`, as in PyTorch.
    """

    momentum: float = field(default=0.0, kw_only=True)

    def _check(self) -> None:
        self._check_numbers("at least 0 and below 1", "momentum")

    def _list_slot_names(self, w: Any) -> tuple[str, ...]:
        return ("velocity",) * bool(self.momentum) + super()._list_slot_names(w)

    def _adapt_slots(self, w: Any, slots: Slots) -> Slots:
        if not self.momentum:
            return {name: x for name, x in slots.items() if name != "velocity"}
        return slots if "velocity" in slots else self._make_slots(w) | slots

    def _rule(self, g: Any, slots: Slots, step: UpdateContext) -> tuple[Any, Slots]:
        if not self.momentum:
            return scale_by(g, step.rate), {}
        velocity = self.momentum * slots["velocity"] + g
        return scale_by(velocity, step.rate), {"velocity": velocity}


@dataclass(frozen=True, repr=False)
class NoOp(Sgd):
    """Leaves the gradient as it is, so that the update is `g`. It does not freeze the weights."""

    learning_rate: float | Schedule = 1.0


@dataclass(frozen=True, repr=False)
class Nesterovs(Updater):
    """Nesterov's momentum: `v = momentum * v + rate * g`; the update is `momentum * v + rate * g`."""

    learning_rate: float | Schedule = 0.1
    momentum: float = 0.9
    _slots = ("velocity",)

    def _check(self) -> None:
        self._check_numbers("at least 0 and below 1", "momentum")

    def _rule(self, g: Any, slots: Slots, step: UpdateContext) -> tuple[Any, Slots]:
        push = scale_by(g, step.rate)
        velocity = self.momentum * slots["velocity"] + push
        return self.momentum * velocity + push, {"velocity": velocity}


@dataclass(frozen=True, repr=False)
class Adam(Updater):
    """The update is `rate * sqrt(1 - beta2**t) / (1 - beta1**t) * m / (sqrt(v) + epsilon)`.

    `m` and `v` are running means of `g` and its square. PyTorch corrects `v` before it adds
    `epsilon`, so its first steps differ where a gradient is nearly as small as that.
    """

    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8
    _slots = ("mean", "square")

    def _check(self) -> None:
        self._check_numbers("at least 0 and below 1", "beta1", "beta2")
        self._check_numbers("at least 0", "epsilon")

    def _update_moments(self, g: Any, slots: Slots) -> Slots:
        return {
            "mean": _average(slots["mean"], g, self.beta1),
            "square": _average(slots["square"], g * g, self.beta2),
        }

    def _normalise(self, mean: Any, square: Any, step: UpdateContext) -> Any:
        rate = step.rate * sqrt(1 - self.beta2**step.number) / (1 - self.beta1**step.number)
        return scale_by(mean, rate) / (sqrt(square) + self.epsilon)

    def _rule(self, g: Any, slots: Slots, step: UpdateContext) -> tuple[Any, Slots]:
        new = self._update_moments(g, slots)
        return self._normalise(new["mean"], new["square"], step), new


@dataclass(frozen=True, repr=False)
class AdamW(Adam):
    """`Adam` with a `weight_decay` of 0.01."""

    weight_decay: float = field(default=0.01, kw_only=True)


@dataclass(frozen=True, repr=False)
class AMSGrad(Adam):
    """`Adam` with the largest `v` so far in place of `v`."""

    _slots = ("mean", "square", "peak")  # type: ignore[assignment]

    def _rule(self, g: Any, slots: Slots, step: UpdateContext) -> tuple[Any, Slots]:
        new = self._update_moments(g, slots)
        new["peak"] = maximum(slots["peak"], new["square"])
        return self._normalise(new["mean"], new["peak"], step), new


@dataclass(frozen=True, repr=False)
class Nadam(Adam):
    """`Adam` with Nesterov's look-ahead, at a constant momentum."""

    def _rule(self, g: Any, slots: Slots, step: UpdateContext) -> tuple[Any, Slots]:
        new = self._update_moments(g, slots)
        # The mean stands for that of the next step, and so takes the next step's correction.
        later = (1 - self.beta1**step.number) / (1 - self.beta1 ** (step.number + 1))
        ahead = _average(scale_by(new["mean"], later), g, self.beta1)
        return self._normalise(ahead, new["square"], step), new


@dataclass(frozen=True, repr=False)
class AdaMax(Adam):
    """`u = max(beta2 * u, abs(g) + epsilon)`; the update is `rate / (1 - beta1**t) * m / u`."""

    _slots = ("mean", "peak")

    def _rule(self, g: Any, slots: Slots, step: UpdateContext) -> tuple[Any, Slots]:
        mean = _average(slots["mean"], g, self.beta1)
        peak = maximum(self.beta2 * slots["peak"], abs(g) + self.epsilon)
        rate = step.rate / (1 - self.beta1**step.number)
        return scale_by(mean, rate) / peak, {"mean": mean, "peak": peak}


@dataclass(frozen=True, repr=False)
class AdaGrad(Updater):
    """The update is `rate * g / (sqrt(h) + epsilon)`, where `h` sums the squares of `g`."""

    learning_rate: float | Schedule = 0.1
    epsilon: float = 1e-6
    _slots = ("total",)

    def _check(self) -> None:
        self._check_numbers("at least 0", "epsilon")

    def _rule(self, g: Any, slots: Slots, step: UpdateContext) -> tuple[Any, Slots]:
        total = slots["total"] + g * g
        return scale_by(g, step.rate) / (sqrt(total) + self.epsilon), {"total": total}


@dataclass(frozen=True, repr=False)
class RmsProp(Updater):
    """The update is `rate * g / (sqrt(v) + epsilon)`, where `v` is a running mean of `g * g`."""

    learning_rate: float | Schedule = 0.1
    decay: float = 0.95
    epsilon: float = 1e-8
    _slots = ("square",)

    def _check(self) -> None:
        self._check_numbers("at least 0 and below 1", "decay")
        self._check_numbers("at least 0", "epsilon")

    def _rule(self, g: Any, slots: Slots, step: UpdateContext) -> tuple[Any, Slots]:
        square = _average(slots["square"], g * g, self.decay)
        return scale_by(g, step.rate) / (sqrt(square) + self.epsilon), {"square": square}


@dataclass(frozen=True, repr=False)
class AdaDelta(Updater):
    """Scales `g` by the root of the ratio of two running mean squares: the updates' and its own."""

    learning_rate: float | Schedule = field(default=1.0, kw_only=True)
    rho: float = 0.95
    epsilon: float = 1e-6
    _slots = ("square", "update_square")

    def _check(self) -> None:
        self._check_numbers("at least 0 and below 1", "rho")
        self._check_numbers("above 0", "epsilon")

    def _rule(self, g: Any, slots: Slots, step: UpdateContext) -> tuple[Any, Slots]:
        square = _average(slots["square"], g * g, self.rho)
        delta = g * sqrt((slots["update_square"] + self.epsilon) / (square + self.epsilon))
        moved = _average(slots["update_square"], delta * delta, self.rho)
        return scale_by(delta, step.rate), {"square": square, "update_square": moved}
