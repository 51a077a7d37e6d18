"""Compiles a function for one layout of arguments."""

from __future__ import annotations

import resource
from collections.abc import Hashable, Sequence
from types import FunctionType
from typing import Any

from nd4py._backend.executable import compile_functions
from nd4py._backend.ir.nodes import Function, Site
from nd4py._core.plans.lib import guards_hold
from nd4py._core.scripts.lib import Executable, ScriptExecutable
from nd4py._script.arguments import convert_argument
from nd4py._script.explanation import Note, list_notes
from nd4py._script.frontend.environment import Environment
from nd4py._script.frontend.translate import format_location, translate
from nd4py._script.semantics import types

_MOST_STACK = 8 << 20  # what a thread has by default


def _measure_stack() -> int:
    """Return the bytes that recursion may take, which leaves as many for the caller and the engine."""
    limit = resource.getrlimit(resource.RLIMIT_STACK)[0]
    return (2 << 20 if limit == resource.RLIM_INFINITY else min(limit, _MOST_STACK)) // 2


def make_error(site: Site, error: BaseException | None, details: tuple[int, ...]) -> BaseException:
    """Return the exception of a site, with a note that shows the script's line."""
    error = site.error(site.message.format(*details)) if error is None else error
    error.add_note(format_location(site.location))
    return error


class DerivedCode(Executable):
    """The machine code of a derivative. `kept` has the objects that its layouts name."""

    def __init__(self, functions: Sequence[Function], kept: Any) -> None:
        self.library, address, self.sites = compile_functions(functions)
        self.objects = kept
        super().__init__(address, self.sites, _measure_stack(), convert_argument)

    def make_error(
        self, place: int, error: BaseException | None, details: tuple[int, ...]
    ) -> BaseException:
        """Return the exception of a site."""
        return make_error(self.sites[place], error, details)


class CompiledScript(ScriptExecutable):
    """The machine code, and all that must live as long as it does."""

    def __init__(
        self,
        function: FunctionType,
        layout: list[int],
        objects: Sequence[Any],
        changing: set[Hashable],
    ) -> None:
        codes, known = iter(layout), {id(x): x for x in objects}
        kinds = []
        while codes.__length_hint__():  # type: ignore[attr-defined]
            kinds.append(types.decode_type(codes, known))
        self.function = function
        self.name, self.arguments = function.__name__, types.TupleType(tuple(kinds), tuple)
        self.translation = whole = translate(function, self.arguments, Environment(changing))
        self.library, address, self.sites = compile_functions(whole.functions.values())
        read, self.kept = whole.environment, list[Any]()
        self.op: Any = None  # once it has been traced
        super().__init__(address, self.sites, _measure_stack(), convert_argument)
        self.set_interface(
            [*layout, *(code for own, _, _ in read.layouts.values() for code in own)],
            len(layout),
            list(read.hidden.values()),
            list(read.guards.values()),
            types.encode_type(whole.result, self.kept),
            types.find_handle_words(whole.result),
            whole.findings.writes,
        )

    def list_notes(self) -> list[Note]:
        """Return what `explain` says of the lines."""
        parts = self.translation.functions.values()
        return [*self.translation.findings.notes, *(x for part in parts for x in list_notes(part))]

    def list_changed_places(self) -> list[Hashable]:
        """Return the places of the constants that have other values now."""
        return [
            place
            for place, guard in self.translation.environment.guards.items()
            if not guards_hold([guard])
        ]

    def make_error(
        self, place: int, error: BaseException | None, details: tuple[int, ...]
    ) -> BaseException:
        """Return the exception of a site."""
        return make_error(self.sites[place], error, details)
