"""The table of ND4J's ops, which the importer and `DynamicCustomOp` share.

An entry is a function whose signature states ND4J's form of the op. Its positional parameters are the
inputs. Its keyword parameters are the i, t, b and d arguments in order, as their annotations say:

    def _size_at(x: Array, *, axis: IArg) -> Array

An input that holds sizes, axes or places is `Integers`. It may come as floats, which ND4J's kernels truncate.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

from nd4py._core.arrays.lib import REQUIRED
from nd4py._core.dtypes import DataType
from nd4py._prims.dtypes import int64
from nd4py._prims.opdef import Array
from nd4py._prims.shape import cast

Integers: TypeAlias = Array
IArg: TypeAlias = int
IPair: TypeAlias = tuple[int, ...]
ITriple: TypeAlias = tuple[int, ...]
IArgs: TypeAlias = tuple[int, ...]  # all that are left
TArg: TypeAlias = float
TArgs: TypeAlias = tuple[float, ...]
BArg: TypeAlias = bool
DArg: TypeAlias = DataType
Arguments = dict[str, list[Any]]  # the lists "i", "t", "b" and "d"
Function = TypeVar("Function", bound=Callable[..., Any])

ORDER_CODES = (-ord("c"), -ord("f"))  # may come before the sizes of a shape
_LENGTHS = {"Arg": 1, "Pair": 2, "Triple": 3, "Args": None}


class Context(NamedTuple):
    """What an entry with the parameter `context` learns besides its inputs."""

    zero: Array  # belongs to the graph, so that an op without inputs becomes nodes and takes no memory
    output_count: int | None = None  # if a file states it


class Setting(NamedTuple):
    """A keyword parameter, which takes `length` values from one list, or else the rest of it."""

    name: str
    letter: str
    length: int | None
    default: Any


class SurplusError(ValueError):
    """A call has more inputs or arguments than the op takes."""


class Entry:
    """One op. `outputs` is their number, or -1 if that depends on the call."""

    def __init__(self, name: str, function: Callable[..., Any], outputs: int) -> None:
        self.name, self.function, self.outputs = name, function, outputs
        parameters = inspect.signature(function).parameters
        self.inputs = [p for p in parameters.values() if p.kind is not p.KEYWORD_ONLY]
        self.is_variadic = any(p.kind is p.VAR_POSITIONAL for p in self.inputs)
        required = sum(p.default is p.empty and p.kind is not p.VAR_POSITIONAL for p in self.inputs)
        self.least_inputs = max(required, self.is_variadic)
        self.takes_context = "context" in parameters
        self.settings = [
            Setting(
                p.name,
                p.annotation[0].lower(),
                _LENGTHS[p.annotation[1:].removesuffix(" | None")],
                REQUIRED if p.default is p.empty else p.default,
            )
            for p in parameters.values()
            if p.kind is p.KEYWORD_ONLY and p.name != "context"
        ]

    def holds_integers(self, place: int) -> bool:
        """Return whether an input is annotated as `Integers`."""
        own = self.inputs[place : place + 1]
        return any(str(p.annotation).startswith("Integers") for p in own)

    def convert_inputs(self, inputs: Sequence[Any]) -> list[Any]:
        """Return the inputs, with integers for the floats that stand for them."""
        return [
            cast(x, int64) if self.holds_integers(place) and x.dtype.is_fp_type else x
            for place, x in enumerate(inputs)
        ]

    def count_required(self, letter: str) -> int:
        """Return the fewest arguments that a list may have."""
        own = (s for s in self.settings if s.letter == letter and s.default is REQUIRED)
        return sum(s.length or 0 for s in own)

    def bind(self, count: int, arguments: Arguments) -> dict[str, Any]:
        """Return the settings of a call with `count` inputs. An argument that none takes is an error."""
        if count < self.least_inputs:
            raise ValueError(f"{self.name}: needs at least {self.least_inputs} inputs, got {count}")
        if count > len(self.inputs) and not self.is_variadic:
            raise SurplusError(f"{self.name}: takes at most {len(self.inputs)} inputs, got {count}")
        left = {letter: list(values) for letter, values in arguments.items()}
        found = {s.name: self._take(s, left[s.letter]) for s in self.settings}
        for letter, values in left.items():
            if values:
                taken = len(arguments[letter]) - len(values)
                raise SurplusError(
                    f"{self.name}: takes {taken} {letter} arguments, got {arguments[letter]}"
                )
        return found

    def _take(self, setting: Setting, values: list[Any]) -> Any:
        if not values and setting.default is not REQUIRED:
            return setting.default
        length = len(values) if setting.length is None else setting.length
        if len(values) < length:
            raise ValueError(
                f"{self.name}: needs {setting.name} among its {setting.letter} arguments, got too few"
            )
        taken, values[:] = tuple(values[:length]), values[length:]
        return taken[0] if setting.length == 1 else taken

    def __call__(self, inputs: Sequence[Any], arguments: Arguments, context: Context) -> list[Any]:
        settings = self.bind(len(inputs), arguments)
        if self.takes_context:
            settings["context"] = context
        found = self.function(*self.convert_inputs(inputs), **settings)
        return list(found) if isinstance(found, list | tuple) else [found]


ENTRIES: dict[str, Entry] = {}


def defines(names: str, outputs: int = 1) -> Callable[[Function], Function]:
    """Enter the decorated function under each of the names, which spaces separate."""

    def register(function: Function) -> Function:
        ENTRIES.update({name: Entry(name, function, outputs) for name in names.split()})
        return function

    return register


def define_unary(functions: dict[str, Callable[..., Any]]) -> None:
    """Enter ops that have one input and no arguments."""

    def wrap(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda x: function(x)

    for names, function in functions.items():
        defines(names)(wrap(function))


def define_binary(functions: dict[str, Callable[..., Any]]) -> None:
    """Enter ops that have two inputs and no arguments."""

    def wrap(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda x, y: function(x, y)

    for names, function in functions.items():
        defines(names)(wrap(function))
