"""From the functions of the IR to code that the run-time support can enter."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from nd4py._backend.ir.nodes import Function, Site
from nd4py._backend.ir.passes import optimise
from nd4py._backend.llvm.functions import ENTRY, Program
from nd4py._backend.llvm.machine_code import link_module


def compile_functions(functions: Iterable[Function]) -> tuple[Any, int, list[Site]]:
    """Return a library, which keeps the code alive, the address of the first function, and the sites."""
    entry, *others = functions
    for function in (entry, *others):
        optimise(function)
    program = Program(entry)
    library = link_module(program.module, ENTRY)
    return library, library[ENTRY], list(program.sites)
