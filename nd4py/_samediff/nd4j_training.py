"""The training configuration and the updater's state in a file of ND4J's SameDiff."""

from __future__ import annotations

import dataclasses
import json
import re
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from nd4py import train
from nd4py._core.errors import FormatError, UnsupportedOpError
from nd4py._io.files import CONTENT_ERRORS, describe_content_error
from nd4py._nd4j.importer.flat_graph import FlatGraph
from nd4py.train._state import check_state

if TYPE_CHECKING:
    from nd4py._samediff.samediff import SameDiff

# For each updater, our slot for each of ND4J's keys.
_SLOTS: dict[str, dict[str, str]] = {
    "AdaDelta": {"msg": "square", "msdx": "update_square"},
    "AdaGrad": {"grad": "total"},
    "Adam": {"M": "mean", "V": "square"},
    "AdaMax": {"M": "mean", "V": "peak"},
    "AMSGrad": {"M": "mean", "V": "square", "V_HAT": "peak"},
    "Nadam": {"M": "mean", "V": "square"},
    "Nesterovs": {"V": "velocity"},
    "NoOp": {},
    "RmsProp": {"G": "square"},
    "Sgd": {},
}
_SCHEDULES = [
    f"{kind}Schedule"
    for kind in (
        "Cycle",
        "Exponential",
        "Fixed",
        "Inverse",
        "Map",
        "Poly",
        "Ramp",
        "Sigmoid",
        "Step",
    )
]
_PENALTIES = {
    "L1Regularization": ("l1", "l1"),
    "L2Regularization": ("l2", "l2"),
    "WeightDecay": ("coeff", "weight_decay"),
}
_RENAMED = {
    "rms_decay": "decay",
    "initial_learning_rate": "initial_value",
    "max_learning_rate": "max_value",
    "base_schedule": "base",
}


def _get_class_name(description: Any, known: Any) -> str:
    name: str = description["@class"].rpartition(".")[2]
    if name not in known:
        raise UnsupportedOpError(f"a class must be one of {list(known)}, got {name}")
    return name


def _rename_fields(description: Mapping[str, Any]) -> dict[str, Any]:
    pairs = (
        (re.sub("(?<=[a-z])([A-Z])", r"_\1", key).lower(), value)
        for key, value in description.items()
    )
    return {_RENAMED.get(key, key): value for key, value in pairs if value is not None}


def _construct(name: str, fields: Mapping[str, Any]) -> Any:
    kind = getattr(train, name)
    return kind(**{f.name: fields[f.name] for f in dataclasses.fields(kind) if f.name in fields})


def _read_schedule(description: Any) -> Any:
    name, fields = _get_class_name(description, _SCHEDULES), _rename_fields(description)
    fields["per"] = fields.get("schedule_type", "iteration").lower()
    if name == "MapSchedule":
        fields["values"] = {int(start): value for start, value in fields["values"].items()}
    if name == "RampSchedule":
        fields["base"] = _read_schedule(fields["base"])
    return _construct(name, fields)


def _read_config(description: Any) -> train.TrainingConfig:
    given = _rename_fields(description)
    fields = _rename_fields(given["updater"])
    if any(key.startswith("momentum_") for key in fields):
        raise UnsupportedOpError("the momentum must be a number, got a schedule")
    if "learning_rate_schedule" in fields:
        fields["learning_rate"] = _read_schedule(fields["learning_rate_schedule"])
    for penalty in given.get("regularization", ()):
        theirs, ours = _PENALTIES[_get_class_name(penalty, _PENALTIES)]
        _get_class_name(penalty[theirs], ["FixedSchedule"])
        given[ours] = given.get(ours, 0) + penalty[theirs]["value"]
        if ours == "weight_decay":
            fields["decay_by_rate"] = penalty["applyLR"]
    given["updater"] = _construct(_get_class_name(given["updater"], _SLOTS), fields)
    config: train.TrainingConfig = _construct("TrainingConfig", given)
    return config


class StoredTraining:
    """What a file says about training. `labels` are the placeholders that only training needs."""

    def __init__(self, file: FlatGraph) -> None:
        self.file, self.config = file, None
        self.labels: list[str] = []
        if not file.training_config:
            return
        try:
            description = json.loads(file.training_config)
            self.counts = {key: description.get(f"{key}Count", 0) for key in ("iteration", "epoch")}
            check_state(self.counts)
            self.labels = [
                str(x)
                for key in ("", "Mask")
                for x in description.get(f"dataSetLabel{key}Mapping") or ()
            ]
            self.config = _read_config(description)
        except UnsupportedOpError as error:
            warnings.warn(
                f"{file.what} is imported without its training configuration: {error}", stacklevel=3
            )
        except CONTENT_ERRORS as error:
            cause = describe_content_error(error)
            raise FormatError(
                f"{file.what} has a damaged training configuration: {cause}"
            ) from None

    def restore(self, graph: SameDiff) -> None:
        """Let `graph.fit` go on where ND4J stopped."""
        if self.config is None:
            return
        graph.set_training_config(self.config)
        slots = {
            name: self._convert_state(self.config.updater, name, arrays)
            for name, arrays in self.file.updater_state.items()
        }
        graph._training_state = graph._training_state | self.counts | {"variables": slots}

    def _convert_state(
        self, updater: train.Updater, name: str, arrays: Mapping[str, Any]
    ) -> dict[str, Any]:
        keys, stored = _SLOTS[type(updater).__name__], self.file.variables.get(name)
        sizes = {key: getattr(x, "size", None) for key, x in arrays.items()}
        if (
            stored is None
            or stored.array is None
            or not stored.array.dtype.is_fp_type
            or sizes != dict.fromkeys(keys, stored.array.size)
        ):
            raise FormatError(
                f"{self.file.what} must have the updater's arrays {list(keys)} for a variable, in its size, "
                f"got {sizes} for {name!r}"
            )
        slots = updater._make_slots(stored.array)
        for key, slot in keys.items():
            # ND4J's velocity is the step that it adds, and ours the one that we subtract.
            slots[slot][...] = arrays[key].reshape(stored.array.shape) * (
                -1 if slot == "velocity" else 1
            )
        return slots
