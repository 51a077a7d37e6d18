"""Write the references of the ops and of the functions."""

from __future__ import annotations

import inspect
import itertools
import re
from collections.abc import Iterator
from typing import Any

import nd4py as nd
from buildtools.namespaces import NAMESPACES, plain_signature, shown_name
from nd4py._nd4j.arg_mapping import get_arg_mapping
from nd4py._nd4j.constructors import list_constructor_parameters
from nd4py._prims.opdef import OP_REGISTRY, OpDef

INTRODUCTION = """\
# Op reference

`make generate` writes this page from the op definitions. [The function reference](functions.md) also
has the functions that are composed of these ops.

A heading is the op's name for `nd.DynamicCustomOp.builder`; "Builder" gives its inputs and its i, t,
b and d arguments in order.
"""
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


def op_reference() -> str:
    """Return the page."""
    opdefs = [opdef for _, opdef in sorted(OP_REGISTRY.items()) if not opdef.internal]
    index = ", ".join(f"[{opdef.op_name}](#{opdef.op_name})" for opdef in opdefs)
    lines = [INTRODUCTION, index, "", "## Ops", ""]
    return "\n".join([*lines, *(line for opdef in opdefs for line in entry(opdef))])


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
