"""Turns the IR into machine code, with LLVM."""
