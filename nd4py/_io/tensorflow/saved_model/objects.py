"""The object graph of TensorFlow 2: the saved Python objects, each with its attributes as children."""

from __future__ import annotations

import collections
import re
from typing import Any

from nd4py._core.errors import FormatError

_VALUE_SUFFIX = "/.ATTRIBUTES/VARIABLE_VALUE"
_LONGEST_PATH = 64


def split_key(key: str) -> list[str]:
    """Return the attributes that lead to the variable with this checkpoint key."""
    parts = key.removesuffix(_VALUE_SUFFIX).split("/")
    return [re.sub(r"\.[.S]", lambda x: "." if x[0] == ".." else "/", part) for part in parts]


class ObjectGraph:
    """The objects by their numbers. The root is number 0, and a model of TensorFlow 1 has none."""

    def __init__(self, message: Any, what: str) -> None:
        self.objects, self.what = message.nodes, what
        self.traces = {entry.key: entry.value for entry in message.concrete_functions}
        self._children = [{x.local_name: x.node_id for x in own.children} for own in self.objects]
        for children in self._children:
            for number in children.values():
                self.get(number)

    def get(self, number: int) -> Any:
        """Return an object."""
        if not 0 <= number < len(self.objects):
            raise FormatError(
                f"{self.what} must refer to one of its {len(self.objects)} objects, got number {number}"
            )
        return self.objects[number]

    def find(self, path: list[str]) -> int | None:
        """Return the number of the object to which these attributes lead from the root."""
        number = 0 if self.objects else None
        for name in path:
            number = None if number is None else self._children[number].get(name)
        return number

    def read_trainable_lists(self) -> dict[int, bool]:
        """Return whether each variable that a Keras object lists is trainable. The outermost object decides.

        Freezing a layer changes these lists, but not the flags of TensorFlow's variables.
        """
        found: dict[int, bool] = {}
        pairs = ((x.get("variables"), x.get("trainable_variables")) for x in self._children)
        for every, trainable in dict.fromkeys(pairs):
            if every is not None and trainable is not None:
                chosen = set(self._children[trainable].values())
                for number in self._children[every].values():
                    found.setdefault(number, number in chosen)
        return found

    def list_functions(self) -> dict[str, list[str]]:
        """Return the traces of each `tf.function`, by its shortest path such as `encoder.__call__`."""
        found: dict[str, list[str]] = {}
        pending: collections.deque[tuple[tuple[str, ...], int]]
        pending, seen = collections.deque([((), 0)] if self.objects else []), {0}
        while pending:
            path, number = pending.popleft()
            own = self.objects[number]
            if traces := list(own.function.concrete_functions):
                found[".".join(path)] = traces
            elif name := own.bare_concrete_function.concrete_function_name:
                found[".".join(path)] = [name]
            elif own.user_object.identifier != "signature_map" and len(path) < _LONGEST_PATH:
                for name, child in self._children[number].items():
                    if child not in seen and not self.get(child).HasField("resource"):
                        seen.add(child)
                        pending.append(((*path, name), child))
        return found
