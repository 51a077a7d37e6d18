"""A node of a foreign model, as a converter gets it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from nd4py._core.arrays.lib import REQUIRED, NDArray
from nd4py._core.errors import FormatError, UnsupportedOpError
from nd4py._io.importer.const_eval import fix_defaults, list_elements, try_evaluate


class ForeignNode:
    """A node of a TensorFlow or ONNX model, while it is imported.

    It has its `op_type`, `name`, `output_count`, the `version` of its ONNX op set, and its `inputs` as
    variables, with None for one that is left out. An attribute that no converter reads is refused.

    >>> nd.ForeignNode("Scale", "node", [], {"factor": 2.0}).attribute("factor")
    2.0
    """

    __module__ = "nd4py"

    def __init__(
        self,
        op_type: str,
        name: str,
        inputs: list[Any],
        attributes: Mapping[str, Any],
        output_count: int = 1,
        version: int = 0,
    ) -> None:
        self.op_type, self.name, self.inputs = op_type, name, inputs
        self.output_count, self.version = output_count, version
        self._graph: Any = None  # that is being built
        self._stored_bytes = 0  # of the model's arrays so far
        self._notes: dict[int, Any] = {}  # that converters leave for later ones, by a variable's id
        self._attributes, self._unread = dict(attributes), set(attributes)

    def attribute(self, name: str, default: Any = REQUIRED) -> Any:
        """Return an attribute as a number, text, a `DataType`, an array, or a list of such."""
        self._unread.discard(name)
        value = self._attributes.get(name, default)
        if value is REQUIRED:
            raise FormatError(f"needs the attribute {name!r}, got {sorted(self._attributes)}")
        return value

    def input(self, place: int) -> Any:
        """Return an input, or None if it is left out."""
        return self.inputs[place] if place < len(self.inputs) else None

    def constant(self, place: int, default: Any = REQUIRED) -> NDArray:
        """Return the value of an input, which the model's constants and known sizes must decide."""
        if self.input(place) is None:
            if default is REQUIRED:
                raise FormatError(f"needs input {place}, got {len(self.inputs)} inputs")
            return default  # type: ignore[no-any-return]
        fix_defaults(self.inputs[place])
        value = try_evaluate(self.inputs[place])
        if value is None:
            raise UnsupportedOpError(
                f"input {place} must be a constant, got one that is computed at run time"
            )
        return value

    def _list_elements(self, place: int, default: Any = None) -> Any:
        """Return the `list_elements` of an input."""
        return default if self.input(place) is None else list_elements(self.inputs[place])

    def _ignore(self, *names: str) -> None:
        """Accept attributes that cannot change the result."""
        self._unread.difference_update(names)

    def _read_choice(self, name: str, choices: Any, default: Any = REQUIRED) -> Any:
        """Return an attribute that must be among `choices`; if those are a dict, its meaning there."""
        value = self.attribute(name, default)
        if value not in choices:
            raise UnsupportedOpError(
                f"the attribute {name} must be one of {list(choices)}, got {value!r}"
            )
        return choices[value] if isinstance(choices, Mapping) else value

    def __repr__(self) -> str:
        return f"<ForeignNode {self.op_type} {self.name!r}>"
