"""Write the references of the ops and of the functions."""

from __future__ import annotations

import inspect
import itertools
import re
from collections.abc import Iterator
from typing import Any

import nd4py as nd
from buildtools.namespaces import NAMESPACES, plain_signature, shown_name
from nd4py._core.arrays.lib import REQUIRED
from nd4py._nd4j.arg_mapping import get_arg_mapping
from nd4py._nd4j.constructors import list_constructor_parameters
from nd4py._nd4j.op_table.legacy import LEGACY_OPS
from nd4py._nd4j.op_table.lookup import ENTRIES
from nd4py._nd4j.op_table.registry import Entry
from nd4py._prims.opdef import OP_REGISTRY, OpDef

INTRODUCTION = """\
# Op reference

`make generate` writes this page from the op definitions. [The function reference](functions.md) also
has the functions that are composed of these ops.

A heading is the op's name for `nd.DynamicCustomOp.builder`; "Builder" gives its inputs and its i, t,
b and d arguments in order. The builder also takes [ND4J's ops](#nd4js-ops).
"""
ND4J_INTRODUCTION = """\
## ND4J's ops

The builder and [`nd.import_nd4j`](../guides/nd4j-files.md) take these names. What has a `?` may be left out,
`(2)` stands for two values, and `...` for any number. An input whose name ends in `_input` is another way to
give an argument. A file names a legacy op by its family and number.

| Names | Inputs | Arguments | Legacy ops |
| --- | --- | --- | --- |"""
FUNCTIONS_INTRODUCTION = """\
# Function reference

`make generate` writes this page from the docstrings; `help(nd.sort)` also shows an example.
"""


def function_name(opdef: OpDef) -> str | None:
    """Return the public name of a record's function, if it has one."""
    for module in NAMESPACES:
        function = getattr(module, opdef.public.__name__, None)
        if function and inspect.unwrap(function) is inspect.unwrap(opdef.public):
            return f"{shown_name(module)}.{opdef.public.__name__}"
    return None


def builder_form(opdef: OpDef) -> str:
    """Return the inputs and the argument lists."""
    layout = get_arg_mapping(opdef.op_name)
    inputs = [p for p in list_constructor_parameters(opdef) if p.is_input]
    lists = {"inputs": [p.name + "..." * (p.kind != "input") for p in inputs]}
    for setting in layout.attributes:
        text = setting.name + "..." * (setting.kind == "ints")
        if setting.choices:
            choices = (getattr(choice, "name", choice) for choice in setting.choices)
            text += f" ({', '.join(f'{code} {name}' for code, name in enumerate(choices))})"
        lists.setdefault(layout.list_of(setting), []).append(text)
    return "; ".join(f"{name}: {', '.join(items)}" for name, items in lists.items())


def entry(opdef: OpDef) -> Iterator[str]:
    """Yield the lines about one op."""
    text, marker, example = (inspect.getdoc(opdef.public) or "").partition(">>>")
    yield from (f"### {opdef.op_name}", "", text.strip(), "")
    if name := function_name(opdef):
        yield f"- Function: `{name}{plain_signature(opdef.public)}`"
    if opdef.nd4j.class_name:
        kind = getattr(nd.ops, opdef.nd4j.class_name)
        yield f"- Class: `nd.ops.{kind.__name__}{plain_signature(kind)}`"
    yield f"- Builder: {builder_form(opdef)}"
    if opdef.no_grad:
        yield f"- No gradient: {opdef.no_grad}"
    for system, foreign in (("TensorFlow", opdef.tf), ("ONNX", opdef.onnx)):
        if foreign:
            yield f"- {system}: {', '.join(foreign.names)}"
    if example:
        yield from ("", "```pycon", marker + example, "```")
    yield ""


def _describe_entries(entries: list[Entry]) -> str:
    """Return the table's row for the names of one of ND4J's ops."""
    first, names = entries[0], [x.name for x in entries]
    inputs = [
        p.name + ("..." if p.kind is p.VAR_POSITIONAL else "?" * (p.default is not p.empty))
        for p in first.inputs
    ]
    lists: dict[str, list[str]] = {}
    for s in first.settings:
        text = s.name + {None: "...", 1: ""}.get(s.length, f"({s.length})")
        lists.setdefault(s.letter, []).append(
            text + "?" * bool(s.length and s.default is not REQUIRED)
        )
    arguments = "; ".join(f"{letter}: {', '.join(items)}" for letter, items in lists.items())
    legacy = [
        f"{family} {number}" for (family, number), name in LEGACY_OPS.items() if name in names
    ]
    cells = (
        ", ".join(f"`{name}`" for name in names),
        ", ".join(inputs),
        arguments,
        ", ".join(legacy),
    )
    return f"| {' | '.join(cells)} |"


def list_nd4j_ops() -> list[str]:
    """Return the lines of the section on ND4J's ops."""
    groups: dict[Any, list[Entry]] = {}
    for one in ENTRIES.values():
        groups.setdefault(one.function, []).append(one)
    return [ND4J_INTRODUCTION, *sorted(map(_describe_entries, groups.values()), key=str.lower), ""]


def op_reference() -> str:
    """Return the page."""
    opdefs = [opdef for _, opdef in sorted(OP_REGISTRY.items()) if not opdef.internal]
    index = ", ".join(f"[{opdef.op_name}](#{opdef.op_name})" for opdef in opdefs)
    lines = [INTRODUCTION, index, "", "## Ops", ""]
    return "\n".join(
        [*lines, *(line for opdef in opdefs for line in entry(opdef)), *list_nd4j_ops()]
    )


def _line(name: str, function: Any) -> str:
    if not name.endswith(f".{function.__name__}"):
        return f"- `{name}`: another name for `{function.__name__}`."
    text = " ".join((inspect.getdoc(function) or "").partition(">>>")[0].split())
    signature = re.sub(r"<class '(\w+)'>", r"\1", plain_signature(function))
    return f"- `{name}{re.sub(r'^[(]self(, )?', '(', signature)}`: {text}"


def function_reference() -> str:
    """Return the page that has a line for each function."""
    lines = [FUNCTIONS_INTRODUCTION]
    for namespace in NAMESPACES:
        values = {name: getattr(namespace, name) for name in namespace.__all__}
        prefix = shown_name(namespace)
        functions = {
            f"{prefix}.{k}": v
            for k, v in values.items()
            if callable(v) and not isinstance(v, type | nd.DataType)
        }
        if namespace is nd.random:
            methods = inspect.getmembers(nd.random.Generator, inspect.isfunction)
            functions |= {f"rng.{name}": value for name, value in methods if name[0] != "_"}
        lines += f"## {prefix}", "", *itertools.starmap(_line, functions.items()), ""
    members = ", ".join(f"`{name}`" for name in dir(nd.NDArray) if name[0] != "_")
    return "\n".join([*lines, "## NDArray", "", f"Its attributes and methods are {members}.", ""])
