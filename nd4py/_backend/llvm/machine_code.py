"""Turns a module into machine code in this process."""

from __future__ import annotations

import functools
import itertools
from typing import Any

from nd4py._backend.llvm import cache
from nd4py._backend.llvm.writer import Module
from nd4py._core.lazy_imports import import_lock, import_module

_library_numbers = itertools.count()


@functools.cache
def _start_llvm() -> tuple[Any, Any, Any, str]:
    """Return the binding, the target, the linker, and all besides the text that the code depends on."""
    llvm = import_module("llvmlite.binding")
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    triple, cpu, features = (
        llvm.get_process_triple(),
        llvm.get_host_cpu_name(),
        llvm.get_host_cpu_features().flatten(),
    )
    target = llvm.Target.from_triple(triple)
    machine = target.create_target_machine(cpu, features, opt=2, reloc="pic", codemodel="small")
    linker = llvm.create_lljit_compiler(use_jit_link=True)
    return llvm, machine, linker, f"{llvm.llvm_version_info} {triple} {cpu} {features}"


def _compile(text: str) -> bytes:
    llvm, machine, _, _ = _start_llvm()
    header = f'target datalayout = "{machine.target_data}"\ntarget triple = "{machine.triple}"\n'
    with llvm.create_context() as context, llvm.parse_assembly(header + text, context) as module:
        module.verify()
        options = llvm.create_pipeline_tuning_options(speed_level=2)
        options.slp_vectorization = True
        builder = llvm.create_pass_builder(machine, options)
        passes = builder.getModulePassManager()
        passes.run(module, builder)
        llvm.newpassmanagers.NewPassManager._dispose(
            passes
        )  # its own `close` frees nothing, which leaks 80 KB
        passes.detach()
        return bytes(machine.emit_object(module))


def link_module(module: Module, entry: str) -> Any:
    """Return the library of a module, whose item `entry` is an address. The code lasts as long as the library."""
    text = module.format()
    with import_lock:  # a fork waits for it, so no child finds LLVM's own locks taken
        llvm, _, linker, platform = _start_llvm()
        code = cache.load_or_make(f"{platform}\n{text}", lambda: _compile(text))
        library = (
            llvm.JITLibraryBuilder().add_object_img(code).add_current_process().export_symbol(entry)
        )
        for name, address in module.imports.items():
            library.import_symbol(name, address)
        return library.link(linker, f"script{next(_library_numbers)}")
