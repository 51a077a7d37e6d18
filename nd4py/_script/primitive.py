"""A compiled script as an op. It gives its results, and then the new values of the arrays that it writes."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any

from nd4py._backend.ir.aliasing import Aliasing
from nd4py._backend.ir.nodes import INT64, Op, walk
from nd4py._backend.ir.passes import flatten_function
from nd4py._backend.layouts import ANY_ORDER, ROW_MAJOR
from nd4py._core.arrays.lib import NDArray
from nd4py._core.errors import GraphError
from nd4py._core.scripts.lib import LIMITS, CompiledStep
from nd4py._ir.graph import UNKNOWN
from nd4py._prims.opdef import AbstractValue, Attrs, TensorSpec, get_spec
from nd4py._script.autodiff.unit import Leaf, Unit, place_words
from nd4py._script.derivatives import DifferentiableOp
from nd4py._script.executable import CompiledScript
from nd4py._script.frontend.translate import translate
from nd4py._script.inference import VARYING, Word, evaluate_result
from nd4py._script.semantics import types
from nd4py._script.semantics.types import ArrayType, NumberType, Type


class NoPrimitive(Exception):
    """Says what keeps a call from being one op."""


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


def _make_row_major(kind: Type) -> Type:
    if isinstance(kind, types.TupleType):
        return types.TupleType(tuple(map(_make_row_major, kind.items)), kind.kind)
    return dataclasses.replace(kind, order=ROW_MAJOR) if isinstance(kind, ArrayType) else kind


class ScriptCall(DifferentiableOp):
    """What a script's compiled code takes, gives and writes.

    `sources` has the sources of each result's memory: the places of inputs, and ops that make new arrays.
    """

    def __init__(self, code: CompiledScript) -> None:
        super().__init__(code.name)
        self.code, function = code, code.translation.functions[None]
        hidden = types.TupleType(
            tuple(x for _, x, _ in code.translation.environment.layouts.values()), tuple
        )
        self.inputs = [
            *place_words(list_leaves(code.arguments), "arguments"),
            *place_words(list_leaves(hidden), "hidden"),
        ]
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

    def make_step(self) -> CompiledStep:
        inputs, results = (
            [types.encode_type(x.type, []) for x in own] for own in (self.inputs, self.results)
        )
        words = types.measure_type(self.code.arguments)
        return CompiledStep(self.name, self.code, inputs, words, results, self.written)

    def make_unit(self) -> Unit:
        code, read = self.code, self.code.translation.environment
        if code.list_changed_places():
            raise GraphError(
                f"{self.name}: the globals that a script reads must not change between a call and its derivative"
            )
        layouts = {
            place: (codes, _make_row_major(kind), word)
            for place, (codes, kind, word) in read.layouts.items()
        }
        own = dataclasses.replace(read, layouts=layouts, guards={}, kept=[])
        whole = translate(code.function, _make_row_major(code.arguments), own, True)
        for function in whole.functions.values():
            flatten_function(function)
        inputs = [Leaf(_make_row_major(kind), place) for kind, place in self.inputs]
        return Unit(
            self.name,
            list(whole.functions.values()),
            inputs,
            list(list_leaves(whole.result)),
            self.written,
            whole.findings.kept,
        )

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

    @functools.cached_property
    def identities(self) -> dict[int, int]:
        """The input that a result is sure to be, for each that is one."""
        found = {}
        for number, (leaf, fields) in enumerate(zip(self.results, self.evaluate(), strict=True)):
            for place, (kind, (home, first)) in enumerate(self.inputs):
                if isinstance(kind, ArrayType) and kind == leaf.type and VARYING not in fields:
                    count = len(fields) if kind.order == ANY_ORDER else 2 + kind.rank
                    is_clear = kind.order < 0 or kind.rank == 1
                    if is_clear and fields[:count] == [(home, first + n) for n in range(count)]:
                        found[number] = place
        return found

    def infer(self, inputs: Iterable[Any], attrs: Attrs) -> list[TensorSpec]:
        known = list(inputs)

        def read_size(term: Any) -> int:
            if isinstance(term, int):
                return term if term >= 0 else UNKNOWN
            return term[1] if term[0] == "symbol" else UNKNOWN

        specs = [
            (leaf.type.dtype, tuple(map(read_size, fields[2:][: getattr(leaf.type, "rank", 0)])))
            for leaf, fields in zip(self.results, self.evaluate(known), strict=True)
        ]
        return [*specs, *(get_spec(known[place]) for place in self.written)]
