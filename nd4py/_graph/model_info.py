"""What a graph remembers of the model that it was imported from."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from nd4py._core.errors import GraphError
from nd4py._ir.variable import SDVariable


class ModelInfo(NamedTuple):
    """Every part is empty for a graph that was built by hand.

    `inputs` are the model's, in its order. One that is stored has a default, which a feed overrides.
    `size_names` has a name or None for each axis of an input or an output. `folded` has the
    constants whose values the import built into other nodes, so that changing them would not
    reach those.
    """

    inputs: dict[SDVariable, None]
    size_names: dict[SDVariable, list[str | None]]
    folded: dict[SDVariable, None]
    metadata: dict[str, Any]

    def translate(self, twins: Mapping[Any, Any]) -> ModelInfo:
        """Return a copy with the twin in place of each variable, and without those that have none."""

        def move(part: Mapping[SDVariable, Any]) -> Any:
            return {twins[x]: value for x, value in part.items() if x in twins}

        return ModelInfo(move(self.inputs), move(self.size_names), move(self.folded), self.metadata)

    def has_default(self, x: SDVariable) -> bool:
        """Return whether `x` is an input that need not be fed."""
        return x._value is not None and x in self.inputs

    def check_not_folded(self, caller: str, variables: Iterable[SDVariable]) -> None:
        """Refuse to change a constant that the import has read."""
        if names := [x.name for x in variables if x in self.folded]:
            raise GraphError(
                f"{caller}: needs constants that only the running graph reads, got {names}, whose "
                "values the import has built into the graph; change them in the model, or make "
                "them its inputs"
            )
