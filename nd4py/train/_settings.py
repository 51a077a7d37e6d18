"""Updaters and schedules as values: checked when they are made, and described in JSON."""

from __future__ import annotations

import dataclasses
import math
import numbers
from collections.abc import Callable
from typing import Any

from nd4py._core.arrays.lib import NDArray
from nd4py._prims.validation import check_integer

_RANGES: dict[str, Callable[[float], bool]] = {
    "finite": lambda _: True,
    "at least 0": lambda x: x >= 0,
    "above 0": lambda x: x > 0,
    "from 0 to 1": lambda x: 0 <= x <= 1,
    "at least 0 and below 1": lambda x: 0 <= x < 1,
}


def check_number(name: str, what: str, value: Any, need: str = "finite") -> float:
    """Return the argument `what` of `name` as a finite float in the range `need`."""
    if isinstance(value, NDArray) and not value.ndim:
        value = value.item()
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name}: {what} must be a number, got {value!r}")
    if not (math.isfinite(value) and _RANGES[need](float(value))):
        need = need if math.isfinite(value) else "finite"
        raise ValueError(f"{name}: {what} must be {need}, got {value!r}")
    return float(value)


def check_choice(name: str, what: str, value: Any, *choices: Any) -> None:
    """Check that the argument `what` of `name` is one of the choices."""
    if value not in choices:
        raise ValueError(f"{name}: {what} must be one of {list(choices)}, got {value!r}")


@dataclasses.dataclass(frozen=True)
class Settings:
    """Saved graphs hold the names of this package's subclasses, and of their fields."""

    def _set(self, field: str, value: Any) -> None:
        object.__setattr__(self, field, value)

    def _check_numbers(self, need: str, *fields: str) -> None:
        for field in fields:
            self._set(field, check_number(type(self).__name__, field, getattr(self, field), need))

    def _check_counts(self, least: int, *fields: str) -> None:
        for field in fields:
            self._set(field, check_integer(type(self).__name__, field, getattr(self, field), least))

    def _get_fields(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def __repr__(self) -> str:
        shown = (
            f"{field.name}={getattr(self, field.name)!r}"
            for field in sorted(dataclasses.fields(self), key=lambda field: bool(field.kw_only))
            if not field.kw_only or getattr(self, field.name) != field.default
        )
        return f"{type(self).__name__}({', '.join(shown)})"


def _is_ours(kind: type) -> bool:
    return kind.__module__.startswith("nd4py.")


def is_plain(value: Any) -> bool:
    """Return whether settings hold neither users' code nor arrays, so that they describe all."""
    if isinstance(value, Settings):
        return _is_ours(type(value)) and all(map(is_plain, vars(value).values()))
    return value is None or isinstance(value, float | int | str | tuple)


def describe(value: Any) -> Any:
    """Return plain settings as JSON values."""
    if isinstance(value, Settings):
        fields = {name: describe(x) for name, x in value._get_fields().items()}
        return {"type": type(value).__name__, **fields}
    return list(map(describe, value)) if isinstance(value, tuple) else value


def rebuild(description: Any) -> Any:
    """The inverse of `describe`. Raises TypeError or ValueError for what it cannot have given."""
    if not isinstance(description, dict):
        return description
    kinds: list[type] = [Settings]
    for kind in kinds:
        kinds += filter(_is_ours, kind.__subclasses__())
    fields = {name: rebuild(value) for name, value in description.items()}
    name = fields.pop("type", None)
    for kind in kinds:
        if kind.__name__ == name:
            return kind(**fields)
    raise ValueError(f"needs an updater or a schedule of this release, got {name!r}")
