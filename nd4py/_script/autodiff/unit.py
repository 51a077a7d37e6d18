"""A script, or a derivative of one, as IR with a flat list of inputs and of outputs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from nd4py._backend.ir.builder import Builder
from nd4py._backend.ir.nodes import Function, Location, Op
from nd4py._core.dtypes import DataType
from nd4py._core.errors import ScriptError
from nd4py._script.frontend.translate import locate_error
from nd4py._script.semantics import types
from nd4py._script.semantics.fields import unflatten
from nd4py._script.semantics.types import ArrayType, NumberType, Type
from nd4py._script.semantics.values import Value

HALF_FLOATS = "16-bit floats in a script; use float32"


class Leaf(NamedTuple):
    """A number, an array or a generator, and the place of its first word or field."""

    type: Type
    place: Any


@dataclass(eq=False)
class Unit:
    """The first function is the entry, which returns the `results`. The inputs' arrays are row-major.

    The outputs are the results, and then the inputs that are `written`. `kept` has what the layouts name.
    """

    name: str
    functions: list[Function]
    inputs: list[Leaf]
    results: list[Type]
    written: list[int]
    kept: Any

    def list_outputs(self) -> list[Type]:
        """Return the types of the outputs."""
        return [*self.results, *(self.inputs[place].type for place in self.written)]

    def count_words(self, home: str) -> int:
        """Return the words of the inputs that lie among the "arguments", or among the "hidden" ones after them."""
        return sum(types.measure_type(x.type) for x in self.inputs if x.place[0] == home)

    def extend_inputs(self, kinds: Sequence[Type]) -> list[Leaf]:
        """Return the inputs with further ones after them."""
        return [*self.inputs, *place_words(kinds, "hidden", self.count_words("hidden"))]


def place_words(kinds: Iterable[Type], home: str, word: int = 0) -> Iterator[Leaf]:
    """Yield the leaves of values that lie one after another."""
    for kind in kinds:
        yield Leaf(kind, (home, word))
        word += types.measure_type(kind)


def read_fields(b: Builder, leaf: Leaf) -> list[Op]:
    """Return the words of an input."""
    return b.read_words(b.add(leaf.place[0]), types.list_fields(leaf.type), leaf.place[1])


def read_input(b: Builder, leaf: Leaf) -> Value:
    """Return an input."""
    return unflatten(b, leaf.type, iter(read_fields(b, leaf)))


def is_inexact_type(kind: Any) -> bool:
    """Return whether a type, of a value or of an op, is one of floats or complex numbers."""
    dtype = kind.dtype if isinstance(kind, ArrayType | NumberType) else kind
    return isinstance(dtype, DataType) and dtype.kind in "fc"


def refuse(reason: str, location: Location) -> ScriptError:
    """Return the error for a derivative that cannot be taken."""
    return locate_error(ScriptError(f"cannot differentiate {reason}"), location)
