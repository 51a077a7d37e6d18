"""Finds the syntax tree of a function."""

from __future__ import annotations

import ast
import functools
import linecache
import os
from collections.abc import Iterator
from types import CodeType, FunctionType

from nd4py._core.errors import ScriptError
from nd4py._core.lazy_imports import import_lock

Definition = ast.FunctionDef | ast.Lambda
# The files that came with pickled scripts, which this process may not have.
received_files: dict[str, list[str]] = {}


def read_lines(function: FunctionType) -> list[str]:
    """Return the lines of the file or the notebook cell that defines a function."""
    name = function.__code__.co_filename
    return received_files.get(name) or linecache.getlines(name, function.__globals__)


def _walk_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _walk_code(constant)


def _make_fingerprint(code: CodeType) -> tuple[object, ...]:
    constants = [_make_fingerprint(x) if isinstance(x, CodeType) else x for x in code.co_consts]
    # A docstring may have been changed, and a set has no order.
    shown = [sorted(map(repr, x)) if isinstance(x, frozenset) else repr(x) for x in constants]
    return code.co_code, code.co_names, code.co_varnames, repr(shown)


def parse_source(text: str) -> ast.Module:
    """Return a syntax tree. Python 3.11.7 may fail if two threads build one at once."""
    with import_lock:
        return ast.parse(text)


@functools.lru_cache(16)
def _parse(text: str) -> dict[int, list[Definition]]:
    """Return the definitions in a file by their first line, which is that of the first decorator."""
    found: dict[int, list[Definition]] = {}
    for node in ast.walk(parse_source(text)):
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            first = min(x.lineno for x in (node, *getattr(node, "decorator_list", ())))
            found.setdefault(first, []).append(node)
    return found


@functools.lru_cache(16)
def _list_fingerprints(text: str) -> set[tuple[object, ...]]:
    module = compile(text, "", "exec", dont_inherit=True)
    return {(code.co_firstlineno, *_make_fingerprint(code)) for code in _walk_code(module)}


def _contains(node: ast.Lambda, code: CodeType) -> bool:
    """Return whether a lambda's body has the instructions of some code."""
    body = node.body
    start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    spans = [p for p in code.co_positions() if None not in p and p[2] != p[3]]
    return all(start <= (p[0], p[2]) and (p[1], p[3]) <= end for p in spans)


def _is_current(text: str, code: CodeType) -> bool:
    """Return whether the text is what the code was compiled from, as far as that can be told."""
    is_rewritten = any(
        name.startswith("@") for name in (*code.co_names, *code.co_varnames)
    )  # as by pytest
    if is_rewritten or not code.co_filename.endswith(".py") or not os.path.isfile(code.co_filename):
        return True  # a notebook's cell never changes
    return (code.co_firstlineno, *_make_fingerprint(code)) in _list_fingerprints(text)


def find_definition(function: FunctionType) -> Definition:
    """Return the `def` or the lambda of a function."""
    code, text = function.__code__, "".join(read_lines(function))
    if not text:
        raise ScriptError(
            f"the source of {code.co_name} is not available; define it in a file or a notebook, "
            "not at a prompt or with exec"
        )
    try:
        nodes = _parse(text).get(code.co_firstlineno, []) if _is_current(text, code) else []
    except SyntaxError:
        nodes = []
    nodes = [node for node in nodes if getattr(node, "name", "<lambda>") == code.co_name]
    nodes = [node for node in nodes if not isinstance(node, ast.Lambda) or _contains(node, code)]
    if not nodes:
        raise ScriptError(
            f"{code.co_filename} no longer has the source that {code.co_name} was made from; "
            "import the module again"
        )
    return nodes[-1]  # of nested lambdas, the innermost
