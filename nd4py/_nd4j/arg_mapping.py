"""Translates between an op's inputs and settings and ND4J's input and i/t/b/d argument lists."""

from __future__ import annotations

import operator
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from nd4py._core.arrays.lib import REQUIRED, asarray
from nd4py._core.dtypes import DataType
from nd4py._core.errors import UnsupportedOpError
from nd4py._core.kernels.lib import Elementwise
from nd4py._nd4j.op_table.registry import ORDER_CODES, Arguments
from nd4py._prims.opdef import OP_REGISTRY, Attrs, OpDef
from nd4py._prims.signatures import Parameter

_SEQUENCES = ("ints", "str")  # text goes as its code points
_LISTS = {
    "int": "i",
    "ints": "i",
    "str": "i",
    "choice": "i",
    "float": "t",
    "bool": "b",
    "dtype": "d",
}


class CustomOpDescriptor(NamedTuple):
    """The fewest inputs, outputs, t and i arguments that an op takes; -1 is "one or more", -2 "any".

    >>> nd.ops.UniqueWithCounts().get_descriptor().num_outputs
    3
    """

    hash: int
    num_inputs: int
    num_outputs: int
    allows_inplace: bool
    num_t_args: int
    num_i_args: int


def decode_minimum(count: int) -> int:
    """Return the minimum that a descriptor's count stands for."""
    return count if count >= 0 else int(count == -1)


class ArgMapping:
    """The lists hold the settings in the order of the signature, each in the list for its type."""

    def __init__(self, opdef: OpDef) -> None:
        self.opdef = opdef
        self.singles = sum(p.kind == "input" for p in opdef.parameters)
        self.lists = sum(p.kind in ("inputs", "star") for p in opdef.parameters)
        # Sequences come last among the i arguments, each but the very last after its length.
        self.attributes = sorted(opdef.attributes, key=lambda p: p.kind in _SEQUENCES)
        self.counted = [p.name for p in self.attributes[:-1] if p.kind in _SEQUENCES]

    def list_of(self, setting: Parameter) -> str:
        flag_as_integer = setting.kind == "bool" and self.opdef.nd4j.flags_as_integers
        return "i" if flag_as_integer else _LISTS[setting.kind]

    def format_hint(self, what: str) -> str:
        """Return, for a message, the settings that "i arguments" or "t arguments" stand for."""
        names = [p.name for p in self.attributes if what == f"{self.list_of(p)} arguments"]
        return f" (they are {', '.join(names)})" if names else ""

    def descriptor(self) -> CustomOpDescriptor:
        opdef = self.opdef
        required = [
            self.list_of(p)
            for p in self.attributes
            if p.default is REQUIRED and p.kind not in _SEQUENCES
        ]
        counts = opdef.nd4j.counts or (
            self.singles + self.lists,
            opdef.count_outputs(),
            required.count("t"),
            required.count("i"),
        )
        name = opdef.op_name.encode()
        low = zlib.crc32(name) >> 1  # 31 bits, so that op_num is the same signed and unsigned
        stable_hash = int.from_bytes(
            zlib.crc32(name[::-1]).to_bytes(4) + low.to_bytes(4), signed=True
        )
        in_place = opdef.nd4j.in_place or isinstance(opdef.kernel, Elementwise)
        return CustomOpDescriptor(stable_hash, counts[0], counts[1], in_place, counts[2], counts[3])

    def accepts(self, count: int, arguments: Arguments) -> bool:
        """Return whether the op can take `count` inputs, or any if that is 0, and these arguments."""
        try:
            if count:
                self.list_places(count)
            self.read_properties(arguments)
        except ValueError:
            return False
        return True

    def list_places(self, count: int) -> Sequence[int]:
        """Return the op's index of each of `count` inputs in ND4J's order."""
        self.opdef.check_count(count)
        return self.opdef.nd4j.order or range(count)

    def call(self, inputs: Sequence[Any], arguments: Arguments) -> tuple[list[Any], Attrs]:
        """Return the op's inputs and settings."""
        ordered = sorted(
            zip(self.list_places(len(inputs)), inputs, strict=True), key=lambda pair: pair[0]
        )
        return [x for _, x in ordered], self.decode(arguments)

    def decode(self, arguments: Arguments) -> Attrs:
        """Return the settings. An argument that none of them takes is an error, not ignored."""
        left = {letter: list(values) for letter, values in arguments.items()}
        found = {p.name: self.take(p, left[self.list_of(p)]) for p in self.attributes}
        for letter, values in left.items():
            if values:
                taken = len(arguments[letter]) - len(values)
                raise ValueError(
                    f"{self.opdef.op_name}: takes {taken} {letter} arguments, got {arguments[letter]}"
                )
        return self.opdef.normalise(tuple(found[p.name] for p in self.opdef.attributes))

    def take(self, setting: Parameter, values: list[Any]) -> Any:
        name, letter = self.opdef.op_name, self.list_of(setting)
        if setting.kind in _SEQUENCES and (values or setting.default is REQUIRED):
            length = values.pop(0) if values and setting.name in self.counted else len(values)
            if length == -1 and setting.optional:
                return None
            if not 0 <= length <= len(values):
                raise ValueError(
                    f"{name}: the length of {setting.name} must be from 0 to {len(values)}, got {length}"
                )
            items = tuple(values.pop(0) for _ in range(length))
            return items if setting.kind == "ints" else "".join(map(chr, items))
        if not values:
            if setting.default is REQUIRED:
                raise ValueError(
                    f"{name}: needs {setting.name} among its {letter} arguments, got too few"
                )
            return setting.default
        value = values.pop(0)
        if setting.kind == "choice" and not 0 <= value < len(setting.choices):
            raise ValueError(
                f"{name}: the i argument for {setting.name} must be from 0 to {len(setting.choices) - 1}, got {value}"
            )
        return setting.choices[value] if setting.kind == "choice" else value

    def encode(self, attrs: Attrs) -> Arguments:
        """Return the argument lists for the settings."""
        values = self.opdef.name_attrs(self.opdef.normalise(attrs))
        arguments: Arguments = {letter: [] for letter in "itbd"}
        for setting in self.attributes:
            value, letter = values[setting.name], self.list_of(setting)
            if setting.name in self.counted:
                arguments[letter].append(-1 if value is None else len(value))
            if value is None:
                continue
            if setting.kind in _SEQUENCES:
                arguments[letter] += value if setting.kind == "ints" else map(ord, value)
            elif setting.kind == "choice":
                arguments[letter].append(setting.choices.index(value))
            else:
                arguments[letter].append(int(value) if letter == "i" else value)
        # A list cannot say "no axes", or None where the default is something else.
        for name, value in self.opdef.name_attrs(self.decode(arguments)).items():
            if values[name] in (None, (), "") and value != values[name]:
                raise ValueError(
                    f"{self.opdef.op_name}: {name} must be a value that an argument list can hold, got {values[name]}"
                )
        return arguments

    def property_names(self) -> list[str]:
        return [p.name for p in self.opdef.attributes]

    def read_properties(self, arguments: Arguments) -> dict[str, Any]:
        """Return the settings by name."""
        if any(arguments.values()):
            return self.opdef.name_attrs(self.decode(arguments))
        return {p.name: None if p.default is REQUIRED else p.default for p in self.opdef.attributes}

    def write_properties(self, properties: dict[str, Any]) -> Arguments:
        """Return the argument lists for what `properties` returned."""
        return self.encode(tuple(properties[p.name] for p in self.opdef.attributes))


class RangeMapping(ArgMapping):
    """One to three bounds come from the inputs, else the i arguments, else the t arguments."""

    BOUNDS = ("from_", "to", "step")

    def list_places(self, count: int) -> Sequence[int]:
        if count > 3:
            raise ValueError(f"range: takes at most 3 bounds, got {count}")
        return [1] if count == 1 else range(count)

    def read_bounds(self, given: Sequence[Any]) -> list[Any]:
        bounds = [0, None, 1]
        for place, value in zip(self.list_places(len(given)), given, strict=True):
            bounds[place] = value
        return bounds

    @staticmethod
    def infer_dtype(integers: list[int]) -> DataType:
        if not integers:
            return DataType.FLOAT
        return DataType.INT if all(-(1 << 31) <= n < 1 << 31 for n in integers) else DataType.LONG

    def call(self, inputs: Sequence[Any], arguments: Arguments) -> tuple[list[Any], Attrs]:
        numbers = arguments["i"] or arguments["t"]
        if not inputs and not numbers:
            raise ValueError(
                "range: needs 1 to 3 bounds as inputs, i arguments or t arguments, got none"
            )
        (dtype,) = self.decode({**arguments, "i": [], "t": []})
        if inputs:
            return self.read_bounds(inputs), (dtype or inputs[0].dtype,)
        dtype = dtype or self.infer_dtype(arguments["i"])
        if dtype.is_int_type and all(
            abs(number) < 1 << 63 and number == int(number) for number in numbers
        ):
            numbers = list(map(int, numbers))
        return list(map(asarray, self.read_bounds(numbers))), (dtype,)

    def property_names(self) -> list[str]:
        return [*self.BOUNDS, "dtype"]

    def read_properties(self, arguments: Arguments) -> dict[str, Any]:
        numbers = arguments["i"] or arguments["t"]
        bounds = self.read_bounds(numbers) if numbers else [None] * 3
        implied = self.infer_dtype(arguments["i"]) if numbers else None
        dtype = next(iter(arguments["d"]), implied)
        return dict(zip(self.property_names(), (*bounds, dtype), strict=True))

    def write_properties(self, properties: dict[str, Any]) -> Arguments:
        arguments = self.encode((properties["dtype"],))
        numbers = [properties[name] for name in self.BOUNDS]
        if all(n is None for n in numbers):
            return arguments
        numbers = [usual if n is None else n for n, usual in zip(numbers, (0, 0, 1), strict=True)]
        for name, number in zip(self.BOUNDS, numbers, strict=True):
            if not hasattr(number, "__float__"):
                raise TypeError(f"range: {name} must be a number, got {number!r}")
        if all(hasattr(n, "__index__") for n in numbers) and any(float(n) != n for n in numbers):
            return {**arguments, "i": list(map(operator.index, numbers))}  # too long for a double
        return {**arguments, "t": list(map(float, numbers))}


class MeshGridMapping(ArgMapping):
    """The op object's setting is the flag `cartesian`, where the function has `indexing`."""

    def property_names(self) -> list[str]:
        return ["cartesian"]

    def read_properties(self, arguments: Arguments) -> dict[str, Any]:
        return {"cartesian": self.decode(arguments) == ("xy",)}

    def write_properties(self, properties: dict[str, Any]) -> Arguments:
        flag = properties["cartesian"]
        if getattr(flag, "ndim", 0) or flag not in (0, 1):
            raise TypeError(f"meshgrid: cartesian must be a bool, got {flag!r}")
        return self.encode(("xy" if flag else "ij",))


class ReshapeMapping(ArgMapping):
    """A shape that begins with the code of an order is for the table of ND4J's ops."""

    def accepts(self, count: int, arguments: Arguments) -> bool:
        has_order = any(n in ORDER_CODES for n in arguments["i"][:1])
        return not has_order and super().accepts(count, arguments)


_SPECIAL_MAPPINGS = {"range": RangeMapping, "meshgrid": MeshGridMapping, "reshape": ReshapeMapping}


def get_arg_mapping(name: str | None) -> ArgMapping:
    """Return the layout of the op with that name."""
    opdef = OP_REGISTRY.get(name or "")
    if opdef is None or opdef.internal:
        raise UnsupportedOpError(
            f"the name of an op must be one that docs/reference/ops.md lists, got {name!r}"
        )
    return _SPECIAL_MAPPINGS.get(opdef.op_name, ArgMapping)(opdef)
