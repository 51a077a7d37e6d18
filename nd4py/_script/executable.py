"""Compiles a function for one layout of arguments."""

from __future__ import annotations

import resource
from collections.abc import Hashable, Sequence
from types import FunctionType
from typing import Any

from nd4py._core.plans.lib import guards_hold
from nd4py._core.scripts.lib import Executable
from nd4py._script.backend.functions import ENTRY, Program
from nd4py._script.backend.machine_code import link_module
from nd4py._script.explanation import list_notes
from nd4py._script.frontend.translate import format_location, translate
from nd4py._script.ir.passes import optimise
from nd4py._script.semantics import types

_MOST_STACK = 8 << 20  # what a thread has by default


def _measure_stack() -> int:
    """Return the bytes that recursion may take, which leaves as many for the caller and the engine."""
    limit = resource.getrlimit(resource.RLIMIT_STACK)[0]
    return (2 << 20 if limit == resource.RLIM_INFINITY else min(limit, _MOST_STACK)) // 2


class CompiledScript(Executable):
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
        whole = translate(function, types.TupleType(tuple(kinds), tuple), changing)
        for part in whole.functions.values():
            optimise(part)
        program, read = Program(whole.functions[None]), whole.environment
        self.library = link_module(program.module, ENTRY)
        self.sites, self.notes, self.guarded = (
            list(program.sites),
            whole.findings.notes,
            read.guards,
        )
        self.notes += (note for part in whole.functions.values() for note in list_notes(part))
        self.kept = [kinds, read.kept, whole.findings.kept]
        super().__init__(
            self.library[ENTRY],
            self.sites,
            [*layout, *(code for own, _, _ in read.layouts.values() for code in own)],
            len(layout),
            list(read.hidden.values()),
            list(read.guards.values()),
            types.encode_type(whole.result, self.kept),
            types.find_handle_words(whole.result),
            whole.findings.writes,
            _measure_stack(),
        )

    def list_changed_places(self) -> list[Hashable]:
        """Return the places of the constants that have other values now."""
        return [place for place, guard in self.guarded.items() if not guards_hold([guard])]

    def make_error(
        self, place: int, error: BaseException | None, details: tuple[int, ...]
    ) -> BaseException:
        """Return the exception of a site, with a note that shows the script's line."""
        site = self.sites[place]
        error = site.error(site.message.format(*details)) if error is None else error
        error.add_note(format_location(site.location))
        return error
