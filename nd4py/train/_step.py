"""One step of training as one plan: forward, backward, update, and the check of its results."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from nd4py._compiler.compile import make_plan
from nd4py._compiler.lower import LoweringTrace
from nd4py._core.arrays.lib import NDArray, asarray
from nd4py._core.dtypes import DataType
from nd4py._core.errors import GraphError, ShapeError
from nd4py._graph.feeds import list_trainable
from nd4py._graph.function import Found, GraphFunction, Planned
from nd4py._graph.objective import find_objective
from nd4py._ir.variable import SDVariable
from nd4py._prims.logic import isfinite
from nd4py._prims.opdef import TensorSpec, get_public_shape
from nd4py._prims.reductions import get_working_dtype
from nd4py._prims.shape import cast
from nd4py.train._config import TrainingConfig
from nd4py.train._state import State, get_slots

if TYPE_CHECKING:
    from nd4py._samediff.samediff import SameDiff


class Outcome(NamedTuple):
    """What a step has computed. Nothing of it is assigned yet."""

    loss: float
    is_finite: bool
    assignments: list[tuple[SDVariable, NDArray]]
    slots: dict[str, dict[str, NDArray]]
    outputs: dict[str, NDArray]
    updates: dict[str, NDArray]

    def describe_fault(self) -> str:
        """Say what is not finite."""
        if not math.isfinite(self.loss):
            return f"the loss is {self.loss}"
        parts = [(f"variable {x.name!r}", value) for x, value in self.assignments]
        parts += [
            (f"the updater's state for {name!r}", value)
            for name, slots in self.slots.items()
            for value in slots.values()
        ]
        return next(f"{what} would not be finite" for what, x in parts if not isfinite(x).all())


def get_losses(sd: SameDiff, config: TrainingConfig) -> list[SDVariable]:
    """Return the variables whose elements add up to the objective."""
    if config.loss_variables and not sd.get_loss_variables():
        return [sd.get_variable(name) for name in config.loss_variables]
    return find_objective(sd)


def sum_all(losses: Sequence[Any]) -> Any:
    """Return the sum of all elements, in float64."""
    return sum(cast(cast(x, get_working_dtype(x.dtype)).sum(), DataType.DOUBLE) for x in losses)


def _flag_nonfinite(arrays: Sequence[Any]) -> Any:
    """Return 0, or NaN if any element is not finite. It fuses with the ops that make the arrays."""
    first, *others = (cast(x, get_working_dtype(x.dtype)) for x in arrays)
    return math.prod(others, start=first * 0).sum()


class TrainStep(GraphFunction):
    """Trains a graph under a config, and also gives `shown` variables and perhaps the updates."""

    def __init__(
        self, sd: SameDiff, config: TrainingConfig, shown: Sequence[SDVariable], shows_updates: bool
    ) -> None:
        losses = get_losses(sd, config)
        self.assigned = dict(sd._updates)
        outputs = list(dict.fromkeys([*losses, *self.assigned.values(), *shown]))
        super().__init__(outputs, list_trainable(sd), losses, training=True)
        self.config, self.shown, self.shows_updates = config, shown, shows_updates
        self.untrainable = [
            x.name
            for x in GraphFunction(losses, (), ()).fed
            if x._value is not None
            and not (x.dtype.is_fp_type or x._role == "frozen" or x in self.assigned)
        ]
        self.fitting_slots: Any = None  # those that the last run made need no check

    @staticmethod
    def make_key(
        sd: SameDiff, config: TrainingConfig, shown: Sequence[SDVariable], shows_updates: bool
    ) -> tuple[Any, ...]:
        """Return what tells the steps of one graph apart. A new loss is no edit of the graph."""
        return id(config), shows_updates, len(get_losses(sd, config)), *map(id, shown)

    @classmethod
    def find(
        cls, sd: SameDiff, config: TrainingConfig, shown: Sequence[SDVariable], shows_updates: bool
    ) -> TrainStep:
        """Return the step from the graph's cache, which each edit clears."""
        key: Any = cls, cls.make_key(sd, config, shown, shows_updates)
        return sd._functions.fetch(key, cls, sd, config, shown, shows_updates)  # type: ignore[no-any-return]

    def take(self, feeds: list[NDArray], state: State) -> Outcome:
        """Run the plan on the values of `fed`."""
        (plan, trained), feeds = self.find_plan("fit", feeds)
        slots = state["variables"]
        if slots is not self.fitting_slots:
            updater = self.config.updater
            slots = slots | {x.name: get_slots(x, updater, slots.get(x.name)) for x, _ in trained}
        feeds += [asarray(state["iteration"]), asarray(state["epoch"])]
        feeds += [slots[x._name][name] for x, names in trained for name in names]
        with self._name_shapes(feeds):
            results = iter(plan.run(feeds))
        loss, nonfinite = next(results).item(), next(results).item()
        # A scalar would not be writable.
        assignments = [(x, asarray(next(results))) for x, _ in trained]
        assignments += [(x, asarray(next(results))) for x in self.assigned]
        self.fitting_slots = slots | {
            x._name: {name: next(results) for name in names} for x, names in trained
        }
        outputs = {x._name: next(results) for x in self.shown}
        updates = {x._name: next(results) for x, _ in trained} if self.shows_updates else {}
        is_finite = math.isfinite(loss + nonfinite)
        return Outcome(loss, is_finite, assignments, self.fitting_slots, outputs, updates)

    @contextlib.contextmanager
    def _name_shapes(self, feeds: Sequence[Any]) -> Iterator[None]:
        try:
            yield
        except ShapeError as error:
            pairs = zip(self.fed, feeds, strict=False)
            shapes = {x.name: get_public_shape(feed) for x, feed in pairs if x._value is None}
            raise ShapeError(
                f"fit: the placeholders must fit together, got {shapes}: {error}"
            ) from error

    def _differentiate(self, graph: LoweringTrace, feeds: Sequence[Any]) -> tuple[Found, Found]:
        """Return the outputs and the gradients."""
        return self.trace(graph, feeds)

    def compile(self, graph: LoweringTrace, specs: Iterable[TensorSpec]) -> Planned:
        """Return the plan, and each trained variable with the names of its updater's slots."""
        updater = self.config._regularise_updater()
        feeds = [graph.feed(*spec) for spec in specs]
        weights = dict(zip(self.fed, feeds, strict=False))
        with self._name_shapes(feeds):
            values, grads = self._differentiate(graph, feeds)
        trained = [(x, updater._list_slot_names(x)) for x in grads]
        if not trained:
            raise GraphError(
                "fit: needs a trainable float variable that the loss has a gradient by, got none "
                f"for the loss {[x.name for x in self.losses]}"
            )
        counts = graph.feed(DataType.LONG, ()), graph.feed(DataType.LONG, ())
        stepped = updater._step(
            [weights[x] for x, _ in trained],
            [grads[x] if self.config.minimize else -grads[x] for x, _ in trained],
            [
                {name: graph.feed(get_working_dtype(x.dtype), x.shape) for name in names}
                for x, names in trained
            ],
            *counts,
        )
        new, slots, updates = zip(*stepped, strict=True)
        assigned = [values[value] for value in self.assigned.values()]
        flags = [_flag_nonfinite([w, *own.values()]) for w, own in zip(new, slots, strict=True)]
        flags += [_flag_nonfinite([x]) for x in assigned if x.dtype.is_fp_type]
        results = [
            sum_all([values[x] for x in self.losses]),
            sum(flags),
            *new,
            *assigned,
            *(own[name] for own, (_, names) in zip(slots, trained, strict=True) for name in names),
            *(values[x] for x in self.shown),
            *(updates if self.shows_updates else ()),
        ]
        return make_plan(graph, results), trained
