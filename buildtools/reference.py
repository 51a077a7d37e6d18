"""Write the op reference from the op records: `python -m buildtools.reference docs/ops.md`."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nd4py as nd
from nd4py.ops._classes import constructor_parameters
from nd4py.ops._layouts import layout_of
from nd4py.ops._record import RECORDS, Record

INTRODUCTION = """\
# Op reference

`make docs` writes this page from the op records.

Every function takes arrays or graph variables. All but `nd.arange` also take `out=`: an array, or a
tuple of them, of exactly the result's shape and type. A heading is the op's name for
`nd.DynamicCustomOp.builder`; "Builder" gives its inputs and its i, t, b and d arguments in order.
"""


def function_name(record: Record) -> str | None:
    """Return the public name of a record's function, if it has one."""
    for module in (nd, *filter(inspect.ismodule, map(vars(nd).get, nd.__all__))):
        function = getattr(module, record.public.__name__, None)
        if function and inspect.unwrap(function) is inspect.unwrap(record.public):
            return f"{module.__name__.replace('nd4py', 'nd')}.{record.public.__name__}"
    return None


def plain_signature(function: Any) -> str:
    """Return the parameters and their defaults, without annotations."""
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters]
    return str(inspect.Signature(bare))


def builder_form(record: Record) -> str:
    """Return the inputs and the argument lists."""
    layout = layout_of(record.op_name)
    inputs = [p for p in constructor_parameters(record) if p.is_input]
    lists = {"inputs": [p.name + "..." * (p.kind != "input") for p in inputs]}
    for setting in layout.settings:
        text = setting.name + "..." * (setting.kind == "ints")
        if setting.choices:
            choices = (getattr(choice, "name", choice) for choice in setting.choices)
            text += f" ({', '.join(f'{code} {name}' for code, name in enumerate(choices))})"
        lists.setdefault(layout.list_of(setting), []).append(text)
    return "; ".join(f"{name}: {', '.join(items)}" for name, items in lists.items())


def entry(record: Record) -> Iterator[str]:
    """Yield the lines about one op."""
    text, marker, example = (inspect.getdoc(record.public) or "").partition(">>>")
    yield from (f"### {record.op_name}", "", text.strip(), "")
    if name := function_name(record):
        yield f"- Function: `{name}{plain_signature(record.public)}`"
    if record.nd4j.class_name:
        kind = getattr(nd.ops, record.nd4j.class_name)
        yield f"- Class: `nd.ops.{kind.__name__}{plain_signature(kind)}`"
    yield f"- Builder: {builder_form(record)}"
    if record.no_grad:
        yield f"- No gradient: {record.no_grad}"
    for system, foreign in (("TensorFlow", record.tf), ("ONNX", record.onnx)):
        if foreign:
            yield f"- {system}: {', '.join(foreign.names)}"
    if example:
        yield from ("", "```pycon", marker + example, "```")
    yield ""


def reference() -> str:
    """Return the page."""
    records = [record for _, record in sorted(RECORDS.items()) if not record.internal]
    index = ", ".join(f"[{record.op_name}](#{record.op_name})" for record in records)
    lines = [INTRODUCTION, index, "", "## Ops", ""]
    return "\n".join([*lines, *(line for record in records for line in entry(record))])


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(reference(), encoding="utf-8")
