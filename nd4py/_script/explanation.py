"""What `explain` says of each line."""

from __future__ import annotations

import linecache
from collections.abc import Iterable, Iterator

from nd4py._backend.ir.nodes import (
    ANY_STRIDE,
    Function,
    Kernel,
    Location,
    Op,
    Schedule,
    is_innermost,
    walk,
)
from nd4py._script.frontend.translate import list_user_lines

Note = tuple[Location, str]


def _describe_statement(kernel: Kernel | None) -> str:
    if kernel is None:
        return "a copy"
    count = sum(node[0] in ("apply", "loop_call") for node in kernel.nodes) + bool(kernel.reduction)
    if not count:
        return "a fill" if len(kernel.operands) == 1 else "a cast"
    is_strided = any(stride == ANY_STRIDE for _, stride in kernel.operands)
    layout = "strided" if is_strided else "adjacent"
    return f"{count} operation{'s' * (count > 1)} in one loop over {layout} elements, on threads if it is large"


def _describe_loop(loop: Op) -> Iterator[str]:
    schedule = loop.attr or Schedule(obstacle="it has no fixed count")
    if not schedule.independence:
        yield f"a loop on one thread, since {schedule.obstacle}"
    else:
        yield "a loop on threads, if it is long and its arrays lie apart"
        if schedule.independence.interchanges:
            yield "it then runs inside the next loop, so that it steps through adjacent elements"
    if is_innermost(loop):
        proved = len(schedule.hoisting.proved) if schedule.hoisting else 0
        left = sum(x.kind in ("check", "checked", "index") for x in walk(loop.blocks[0])) - proved
        yield f"checks made before it: {proved}, inside it: {left}"


def list_notes(function: Function) -> Iterator[Note]:
    """Yield a note on each loop and each array statement."""
    for op in walk(function.body):
        if op.site and op.kind in ("for", "loop"):
            yield from ((op.site.location, text) for text in _describe_loop(op))
        elif op.site and op.kind == "call" and op.attr == "statement":
            yield op.site.location, _describe_statement(op.args[0].attr or None)


def format_notes(notes: Iterable[Note]) -> str:
    """Return each line that has notes, with those under it."""
    remarks: dict[tuple[str, int], dict[str, None]] = {}
    for location, text in notes:
        name, line, _ = list_user_lines(location)[-1]
        remarks.setdefault((name, line), {})[text] = None
    lines = []
    for (name, line), texts in sorted(remarks.items()):
        lines.append(f"{line:4}  {linecache.getline(name, line).strip()}")
        lines += (f"        {text}" for text in texts)
    return "\n".join(lines)
