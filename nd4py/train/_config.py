"""How a graph is trained."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

from nd4py._ir.variable import SDVariable
from nd4py.train._settings import Settings, check_choice
from nd4py.train._updater import Updater

Names = str | SDVariable | Sequence[str | SDVariable]
MAPPINGS = tuple(
    f"data_set_{part}_mapping" for part in ("feature", "label", "feature_mask", "label_mask")
)
_NAME_LISTS = (*MAPPINGS, "loss_variables")


@dataclass(frozen=True, repr=False)
class TrainingConfig(Settings):
    """The updater, and what `SameDiff.fit` needs besides. It is saved with the graph.

    The mappings name the placeholders of batches that are tuples: (features, labels, feature masks,
    label masks), as far as they go. `loss_variables` serve if the graph marks none. `l1`, `l2` and
    `weight_decay` replace the updater's, and stay when `fit` gets another updater.

    >>> nd.train.TrainingConfig(nd.train.Sgd(0.1), l2=0.5, data_set_feature_mapping="x")
    TrainingConfig(updater=Sgd(learning_rate=0.1), data_set_feature_mapping=('x',), l2=0.5)
    """

    updater: Updater
    _: KW_ONLY
    data_set_feature_mapping: Names = ()
    data_set_label_mapping: Names = ()
    data_set_feature_mask_mapping: Names = ()
    data_set_label_mask_mapping: Names = ()
    loss_variables: Names = ()
    minimize: bool = True
    l1: float | None = None
    l2: float | None = None
    weight_decay: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.updater, Updater):
            raise TypeError(
                f"TrainingConfig: updater must be one such as nd.train.Adam(), got {self.updater!r}"
            )
        if isinstance(self.updater.learning_rate, SDVariable):
            raise TypeError(
                "TrainingConfig: the learning rate must be a number or a schedule, got a variable"
            )
        check_choice("TrainingConfig", "minimize", self.minimize, True, False)
        self._check_numbers("at least 0", *self._compute_penalties())
        for field in _NAME_LISTS:
            given = getattr(self, field)
            items = given if isinstance(given, list | tuple) else [given]
            if not all(isinstance(x, str | SDVariable) for x in items):
                raise TypeError(f"TrainingConfig: {field} must be names, got {given!r}")
            self._set(field, tuple(map(get_name, items)))

    def _compute_penalties(self) -> dict[str, Any]:
        given = {"l1": self.l1, "l2": self.l2, "weight_decay": self.weight_decay}
        return {name: value for name, value in given.items() if value is not None}

    def _regularise_updater(self) -> Updater:
        penalties = self._compute_penalties()
        return replace(self.updater, **penalties) if penalties else self.updater

    def _rename(self, old: str, new: str) -> TrainingConfig:
        lists = {field: getattr(self, field) for field in _NAME_LISTS}
        changes: Any = {
            k: [new if x == old else x for x in names] for k, names in lists.items() if old in names
        }
        return replace(self, **changes) if changes else self


def get_name(variable: str | SDVariable) -> str:
    """Return a variable's name, or a name as it is."""
    return variable.name if isinstance(variable, SDVariable) else variable
