"""A compiled script as an op. It gives its results, and then the new values of the arrays that it writes."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from nd4py._backend.ir.aliasing import Aliasing
from nd4py._backend.ir.nodes import INT64, Op, walk
from nd4py._backend.layouts import ANY_ORDER
from nd4py._core.arrays.lib import NDArray
from nd4py._core.scripts.lib import LIMITS, CompiledStep
from nd4py._ir.graph import UNKNOWN, Node
from nd4py._ir.subgraph import Pullback
from nd4py._prims.opdef import AbstractValue, Attrs, TensorSpec, get_spec
from nd4py._script.executable import CompiledScript
from nd4py._script.inference import VARYING, Word, evaluate_result
from nd4py._script.semantics import types
from nd4py._script.semantics.types import ArrayType, NumberType, Type
from nd4py._transforms.autodiff.tape import linearize_op
from nd4py._transforms.control_flow.ops import ControlFlowOp, LoweredControlFlow


class NoPrimitive(Exception):
    """Says what keeps a call from being one op."""


class Leaf(NamedTuple):
    """A number, an array or a generator, and the place of its first word or field."""

    type: Type
    place: Any


def list_leaves(kind: Type) -> Iterator[Type]:
    """Yield the parts of a value that have words. A union of numbers is its tag and its members."""
    match kind:
        case types.TupleType():
            yield from (leaf for item in kind.items for leaf in list_leaves(item))
        case types.UnionType() if all(isinstance(x, NumberType) for x in kind.members):
            yield from (NumberType(INT64, False), *kind.members)
        case types.UnionType() | types.ListType():
            raise NoPrimitive(f"it takes or gives {kind}")
        case NumberType() | ArrayType() | types.SourceType():
            yield kind


def _place_words(kind: Type, home: str) -> Iterator[Leaf]:
    word = 0
    for leaf in list_leaves(kind):
        yield Leaf(leaf, (home, word))
        word += types.measure_type(leaf)


class Interface:
    """What a script's compiled code takes, gives and writes.

    `sources` has the sources of each result's memory: the places of inputs, and ops that make new arrays.
    """

    def __init__(self, code: CompiledScript) -> None:
        self.code, function = code, code.translation.functions[None]
        hidden = types.TupleType(
            tuple(x for _, x, _ in code.translation.environment.layouts.values()), tuple
        )
        self.inputs = [*_place_words(code.arguments, "arguments"), *_place_words(hidden, "hidden")]
        self.results, field = list[Leaf](), 0
        for leaf in list_leaves(code.translation.result):
            self.results.append(Leaf(leaf, field))
            field += len(types.list_fields(leaf))
        self._check()
        aliasing = Aliasing(function)
        written = self._name_sources(aliasing.find_written())
        if len(code.translation.functions) > 1 and code.translation.findings.writes:
            written.update(n for n, x in enumerate(self.inputs) if x.place[0] == "hidden")
        self.written = [
            place
            for place, x in enumerate(self.inputs)
            if place in written and isinstance(x.type, ArrayType) and x.type.writable
        ]
        (returned,) = (op.args for op in walk(function.body) if op.kind == "return")
        self.sources = [
            self._name_sources(aliasing.find_sources(returned[x.place]))
            if isinstance(x.type, ArrayType)
            else set()
            for x in self.results
        ]
        inputs, results = (
            [types.encode_type(x.type, []) for x in own] for own in (self.inputs, self.results)
        )
        words = types.measure_type(code.arguments)
        self.step = CompiledStep(code.name, code, inputs, words, results, self.written)

    def _check(self) -> None:
        if self.code.translation.result == types.NEVER:
            raise NoPrimitive("it never returns")
        if 2 * len(self.inputs) + len(self.results) > LIMITS["arguments"]:
            raise NoPrimitive("it has too many arguments")
        draws = any(isinstance(x.type, types.SourceType) for x in self.inputs)
        if any(isinstance(x.type, types.SourceType) for x in self.results) or (
            draws and any(site.function for site in self.code.sites)
        ):
            raise NoPrimitive("it passes a random generator to Python")

    def _name_sources(self, sources: Iterable[Op]) -> set[Hashable]:
        places = {x.place: place for place, x in enumerate(self.inputs)}
        return {places.get((x.args[0].kind, x.attr), x) if x.kind == "word" else x for x in sources}

    def evaluate(self, known: Sequence[AbstractValue] = ()) -> list[list[Hashable]]:
        """Return the fields of each result, as `evaluate_result` does. An open size is a term of its symbol."""
        words: dict[Word, Hashable] = {}
        for (kind, (home, first)), x in zip(self.inputs, known, strict=False):
            if isinstance(kind, NumberType) and kind.dtype.kind in "bi" and isinstance(x, NDArray):
                words[home, first] = x.item()
            for axis, size in enumerate(get_spec(x)[1] if isinstance(kind, ArrayType) else ()):
                words[home, first + 2 + axis] = size if size >= 0 else ("symbol", size)
        fields = evaluate_result(self.code.translation.functions[None], words) or []
        return [fields[x.place :][: len(types.list_fields(x.type))] for x in self.results]

    def find_identities(self) -> dict[int, int]:
        """Return the input that a result is sure to be, for each that is one."""
        found = {}
        for number, (leaf, fields) in enumerate(zip(self.results, self.evaluate(), strict=True)):
            for place, (kind, (home, first)) in enumerate(self.inputs):
                if isinstance(kind, ArrayType) and kind == leaf.type and VARYING not in fields:
                    count = len(fields) if kind.order == ANY_ORDER else 2 + kind.rank
                    is_clear = kind.order < 0 or kind.rank == 1
                    if is_clear and fields[:count] == [(home, first + n) for n in range(count)]:
                        found[number] = place
        return found


class ScriptCall(ControlFlowOp):
    """`trace` is the same as a function of graphs' values, which runs the Python function."""

    bodies = ()

    def __init__(
        self, interface: Interface, trace: Callable[..., tuple[list[Any], Pullback]]
    ) -> None:
        super().__init__(interface.code.name)
        self.interface, self.trace = interface, trace

    def make_key(self) -> Hashable:
        return self.interface

    def infer(self, inputs: Iterable[Any], attrs: Attrs) -> list[TensorSpec]:
        known, interface = list(inputs), self.interface

        def read_size(term: Any) -> int:
            if isinstance(term, int):
                return term if term >= 0 else UNKNOWN
            return term[1] if term[0] == "symbol" else UNKNOWN

        specs = [
            (leaf.type.dtype, tuple(map(read_size, fields[2:][: getattr(leaf.type, "rank", 0)])))
            for leaf, fields in zip(interface.results, interface.evaluate(known), strict=True)
        ]
        return [*specs, *(get_spec(known[place]) for place in interface.written)]

    def lower(self, known: list[AbstractValue]) -> LoweredControlFlow:
        def prune(node: Node, _used: set[int]) -> None:
            node.opdef = self.interface.step  # type: ignore[assignment]

        return LoweredControlFlow(self.name, self.infer(known, ()), [], prune)


@linearize_op.register(ScriptCall)
def _linearize(op: ScriptCall, inputs: list[Any], needs: list[bool]) -> tuple[list[Any], Pullback]:
    return op.trace(inputs, needs)
