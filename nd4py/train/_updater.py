"""What all updaters share: their state, clipping, regularisation and the order of a step."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, NamedTuple

from nd4py._core.arrays.lib import as_operand, asarray
from nd4py._core.dtypes import DataType
from nd4py._core.errors import DataTypeError, ShapeError
from nd4py._core.plans.lib import flatten, unflatten
from nd4py._ir.variable import SDVariable
from nd4py._ops.elementwise.clipping import clip
from nd4py._prims.arithmetic import maximum, sign, sqrt, square
from nd4py._prims.creation import zeros
from nd4py._prims.logic import where
from nd4py._prims.opdef import get_public_shape
from nd4py._prims.reductions import get_working_dtype
from nd4py._prims.shape import cast
from nd4py._transforms.jit.api import jit
from nd4py.train._schedules import Schedule, evaluate_rate
from nd4py.train._settings import Settings, check_choice, is_plain

Slots = dict[str, Any]  # the state of one array of weights


class UpdateContext(NamedTuple):
    """What a rule knows besides the gradient, as float64 scalars."""

    rate: Any
    number: Any  # from 1


@dataclass(frozen=True, repr=False)
class Updater(Settings):
    """Turns gradients into new weights. It holds only settings; the state is a value of its own.

    `learning_rate` is a number or a `Schedule`. A step clips the gradient `g` by `clip_value`, by
    each array's `clip_norm` and by `clip_global_norm`; adds `l1 * sign(w) + l2 * w` to it; applies
    the updater's rule; and also subtracts `weight_decay * w`, times the learning rate unless
    `decay_by_rate` is false.

    >>> updater, params = nd.train.Sgd(0.25), {"w": nd.asarray([1.0, 2.0])}
    >>> state = updater.init(params)
    >>> params, state = updater.update(params, {"w": nd.asarray([4.0, 4.0])}, state)
    >>> params
    {'w': NDArray([0., 1.])}
    """

    learning_rate: float | Schedule = 1e-3
    _: KW_ONLY
    l1: float = 0.0
    l2: float = 0.0
    weight_decay: float = 0.0
    decay_by_rate: bool = True
    clip_value: float | None = None
    clip_norm: float | None = None
    clip_global_norm: float | None = None

    _slots: ClassVar[tuple[str, ...]] = ()  # saved graphs hold these names

    def __post_init__(self) -> None:
        rate: Any = self.learning_rate
        if not (isinstance(rate, Schedule) or (isinstance(rate, SDVariable) and not rate.ndim)):
            self._check_numbers("at least 0", "learning_rate")
        self._check_numbers("at least 0", "l1", "l2", "weight_decay")
        check_choice(type(self).__name__, "decay_by_rate", self.decay_by_rate, True, False)
        limits = ("clip_value", "clip_norm", "clip_global_norm")
        self._check_numbers(
            "above 0", *(name for name in limits if getattr(self, name) is not None)
        )
        self._check()

    def _check(self) -> None:
        pass

    def _rule(self, g: Any, slots: Slots, step: UpdateContext) -> tuple[Any, Slots]:
        """Return what to subtract from the weights, and the new slots."""
        raise NotImplementedError(f"{type(self).__name__}: has no rule; use one such as Adam")

    def init(self, params: Any) -> dict[str, Any]:
        """Return the state for `params`, which are nested tuples, lists and dicts of float arrays.

        Its "iteration" counts the updates. Its "epoch" is yours to raise, for a schedule per epoch.
        Its "variables" are nested as `params` are, with a dict of arrays in place of each array.
        """
        weights = _list_weights(f"{type(self).__name__}.init", params)
        slots = unflatten(flatten(params)[1], list(map(self._make_slots, weights.values())))
        return {"iteration": asarray(0), "epoch": asarray(0), "variables": slots}

    def update(self, params: Any, grads: Any, state: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """Return the new `params` and the new state, and change neither. It works under `nd.jit`."""
        return (_compiled if is_plain(self) else _update)(self, params, grads, state)

    def _list_slot_names(self, w: Any) -> tuple[str, ...]:
        # A 16-bit weight would never move by steps below its rounding, so that part is kept too.
        return self._slots + ("remainder",) * (get_working_dtype(w.dtype) is not w.dtype)

    def _make_slots(self, w: Any) -> Slots:
        return {
            name: zeros(w.shape, get_working_dtype(w.dtype)) for name in self._list_slot_names(w)
        }

    def _adapt_slots(self, w: Any, slots: Slots) -> Slots:
        """Return the slots that an updater of this class left under other settings, for these."""
        return slots

    def _fits(self, w: Any, slots: Any) -> bool:
        wanted = w.shape, get_working_dtype(w.dtype)
        return (
            isinstance(slots, dict)
            and set(slots) == set(self._list_slot_names(w))
            and all(
                (getattr(x, "shape", None), getattr(x, "dtype", None)) == wanted
                for x in slots.values()
            )
        )

    def _clip(self, grads: list[Any]) -> list[Any]:
        if self.clip_value is not None:
            grads = [clip(g, -self.clip_value, self.clip_value) for g in grads]
        if self.clip_norm is not None:
            grads = [_clip_by_norm([g], self.clip_norm)[0] for g in grads]
        if self.clip_global_norm is not None and grads:
            grads = _clip_by_norm(grads, self.clip_global_norm)
        return grads

    def _step(
        self, weights: list[Any], grads: list[Any], slots: list[Slots], iteration: Any, epoch: Any
    ) -> Iterator[tuple[Any, Slots, Any]]:
        """Yield each array's new weights, its new slots, and the update that was subtracted."""
        name, wide = type(self).__name__, DataType.DOUBLE
        rate = as_operand(evaluate_rate(self.learning_rate, iteration, epoch), name)
        step = UpdateContext(cast(rate, wide), cast(as_operand(iteration, name), wide) + 1)
        grads = [cast(g, get_working_dtype(w.dtype)) for w, g in zip(weights, grads, strict=True)]
        for stored, g, old in zip(weights, self._clip(grads), slots, strict=True):
            w: Any = cast(stored, g.dtype)
            if "remainder" in old:
                # A weight that was assigned since must not be moved by its predecessor's remainder.
                exact = w + old["remainder"]
                w = where(cast(exact, stored.dtype) == stored, exact, w)
            if self.l1:
                g = g + self.l1 * sign(w)
            if self.l2:
                g = g + self.l2 * w
            update, new = self._rule(g, old, step)
            if self.weight_decay:
                decay = self.weight_decay
                update = update + (
                    scale_by(w, step.rate * decay) if self.decay_by_rate else w * decay
                )
            w = w - update
            rounded = cast(w, stored.dtype)
            if "remainder" in old:
                new["remainder"] = w - cast(rounded, w.dtype)
            yield rounded, new, update


def scale_by(x: Any, factor: Any) -> Any:
    """Return `x` times a float64 scalar, in the type of `x`."""
    return x * cast(factor, x.dtype)


def _clip_by_norm(grads: list[Any], limit: float) -> list[Any]:
    # The squares of an exploding float32 gradient, which is what clipping is for, need float64.
    norm = sqrt(sum(square(cast(g, DataType.DOUBLE)).sum() for g in grads))
    return [scale_by(g, limit / maximum(norm, limit)) for g in grads]


def _list_paths(tree: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the leaves in the order of `flatten`, each with the subscripts that reach it."""
    if isinstance(tree, dict | tuple | list):
        for key, child in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from _list_paths(child, f"{path}[{key!r}]")
    elif tree is not None:
        yield path, tree


def _list_entries(params: Any, tree: Any) -> Iterator[Any]:
    """Yield what `tree` has at the place of each leaf of `params`, or None."""
    if isinstance(params, dict | tuple | list):
        own = dict(enumerate(tree)) if isinstance(tree, tuple | list) else tree
        for key, child in params.items() if isinstance(params, dict) else enumerate(params):
            yield from _list_entries(child, own.get(key) if isinstance(own, dict) else None)
    elif params is not None:
        yield tree


def _list_weights(name: str, params: Any) -> dict[str, Any]:
    flatten(params)  # refuses a cycle
    weights = {path: as_operand(x, f"{name}: params{path}") for path, x in _list_paths(params)}
    for path, w in weights.items():
        if not w.dtype.is_fp_type:
            raise DataTypeError(f"{name}: params{path} must be floats, got {w.dtype}")
    return weights


def _update(updater: Updater, params: Any, grads: Any, state: Any) -> tuple[Any, dict[str, Any]]:
    name = f"{type(updater).__name__}.update"
    weights = _list_weights(name, params)
    found = {path: as_operand(g, f"{name}: grads{path}") for path, g in _list_paths(grads)}
    if found.keys() != weights.keys():
        odd = min(found.keys() ^ weights.keys())
        side = "grads" if odd in found else "params"
        raise ValueError(f"{name}: grads must be nested as params are, got only {side}{odd}")
    if not (isinstance(state, Mapping) and {"iteration", "epoch", "variables"} <= state.keys()):
        raise TypeError(f"{name}: state must be what init gave, got {type(state).__name__}")
    old = list(_list_entries(params, state["variables"]))
    for (path, w), slots in zip(weights.items(), old, strict=True):
        if found[path].shape != w.shape:
            raise ShapeError(
                f"{name}: grads{path} must have shape {get_public_shape(w)}, got {get_public_shape(found[path])}"
            )
        if not updater._fits(w, slots):
            raise ValueError(
                f"{name}: state must be from this updater's init, got one that does not fit params{path}"
            )
    results = list(
        updater._step(
            list(weights.values()),
            [found[path] for path in weights],
            old,
            state["iteration"],
            state["epoch"],
        )
    )
    structure = flatten(params)[1]
    new = unflatten(structure, [own for _, own, _ in results])
    return (
        unflatten(structure, [w for w, _, _ in results]),
        {"iteration": state["iteration"] + 1, "epoch": state["epoch"], "variables": new},
    )


_compiled = jit(_update, static_argnums=0)
