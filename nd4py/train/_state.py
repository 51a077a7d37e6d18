"""What a graph keeps between steps. Saved graphs hold it, so its keys never change.

"config" describes the `TrainingConfig`, with a null "updater" if that holds users' code; "rule"
names the updater's class. "iteration" and "epoch" count what has ended. "position" is null between
epochs, and "variables" has each trained variable's slots. A step makes a new state, and changes none.
`_resuming` describes "listeners", which only an unfinished run has.
"""

from __future__ import annotations

from typing import Any, NoReturn, TypedDict

from nd4py._core.errors import FormatError
from nd4py._ir.variable import SDVariable
from nd4py.train._config import TrainingConfig
from nd4py.train._settings import describe, is_plain, rebuild
from nd4py.train._updater import Slots, Updater

State = dict[str, Any]


class Position(TypedDict):
    """How far an epoch has come."""

    source: str  # tells other data from those that the epoch began with
    seed: int | None  # of the examples' order, if they are shuffled
    batches: int
    examples: int
    loss_sum: float  # over the examples


def refuse(what: str, value: Any) -> NoReturn:
    """Raise the error for a part of a state that `fit` cannot have written."""
    raise FormatError(f"the graph's training state is damaged: its {what} is {value!r:.200}")


def _is_count(value: Any) -> bool:
    return type(value) is int and 0 <= value < 1 << 63


def check_state(state: State) -> State:
    """Return a graph's state, which may come from a file; a new one if it is empty."""
    state = {
        "config": None,
        "rule": None,
        "iteration": 0,
        "epoch": 0,
        "position": None,
        "variables": {},
    } | state
    position = state["position"]
    holds = {
        "config": isinstance(state["config"], dict | None),
        "rule": isinstance(state["rule"], str | None),
        "iteration": _is_count(state["iteration"]),
        "epoch": _is_count(state["epoch"]),
        "variables": isinstance(state["variables"], dict),
        "position": position is None
        or (
            isinstance(position, dict)
            and position.keys() == Position.__required_keys__
            and isinstance(position["source"], str)
            and (position["seed"] is None or _is_count(position["seed"]))
            and _is_count(position["batches"])
            and _is_count(position["examples"])
            and position["batches"] <= position["examples"]
            and isinstance(position["loss_sum"], float)
        ),
    }
    for key in holds:
        if not holds[key]:
            refuse(key, state[key])
    return state


def configure(state: State, config: TrainingConfig) -> State:
    """Return the state under a new config. Another class of updater starts from the beginning."""
    rule = type(config.updater).__name__
    updater = describe(config.updater) if is_plain(config.updater) else None
    return {
        **check_state(state if state.get("rule") == rule else {}),
        "rule": rule,
        "config": describe(config) | {"updater": updater},
    }


def load_stored_config(state: State, updater: Updater | None = None) -> TrainingConfig | None:
    """Return the config that the state describes, with `updater` in place of its own if given."""
    description = check_state(state)["config"]
    if description is None or (updater is None and description.get("updater") is None):
        return None
    try:
        config = rebuild(description | {"updater": updater or description["updater"]})
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise FormatError(f"the graph's training config is damaged or newer: {error}") from None
    return config if isinstance(config, TrainingConfig) else refuse("config", description)


def get_slots(variable: SDVariable, updater: Updater, stored: Any) -> Slots:
    """Return a variable's slots, which are zeros at first."""
    if stored is None:
        return updater._make_slots(variable)
    if isinstance(stored, dict):
        stored = updater._adapt_slots(variable, stored)
    if not updater._fits(variable, stored):
        refuse(f"entry for {variable.name!r}", stored)
    return stored  # type: ignore[no-any-return]
