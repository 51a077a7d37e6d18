"""The passes on a function's IR, in order. Array statements were fused while it was built."""

from __future__ import annotations

from collections import Counter

from nd4py._backend.ir.builder import Builder
from nd4py._backend.ir.dependence import schedule_loops
from nd4py._backend.ir.nodes import (
    PURE_KINDS,
    Block,
    Function,
    Hoisting,
    Op,
    is_innermost,
    list_operands,
    walk,
)
from nd4py._backend.ir.speculation import LoopValues, Speculation

_REMOVABLE = PURE_KINDS | {"load", "get", "word", "hold"}


def flatten_blocks(block: Block, jumps: Counter[Op]) -> None:
    """Put the ops of each reserved block in its place, and those of a scope that is left only at its end."""
    flat: Block = []
    for op in block:
        for inner in op.blocks:
            flatten_blocks(inner, jumps)
        if op.kind == "scope" and jumps[op] == 1 and op.blocks[0][-1].attr is op:
            flat += op.blocks[0][:-1]
        else:
            flat += op.blocks[0] if op.kind == "block" else [op]
    block[:] = flat


def _is_removable(op: Op, block: Block, used: set[Op]) -> bool:
    call = op.args[0].args[0] if op.kind == "own" else op
    if call.site and call.site.is_pure:  # what it gives must be owned unless it goes too
        return not any(x.kind == "word" and x.args[0] is call and x in used for x in block)
    return op.kind in _REMOVABLE


def remove_dead_ops(block: Block, used: set[Op]) -> None:
    """Remove the ops that have no effect and whose values nothing uses."""
    kept = []
    for op in reversed(block):
        if op in used or not _is_removable(op, block, used):
            for inner in op.blocks:
                remove_dead_ops(inner, used)
            used.update(list_operands(op))
            kept.append(op)
    block[:] = kept[::-1]


def _list_unconditional(block: Block) -> list[Op]:
    scopes = (_list_unconditional(op.blocks[0]) for op in block if op.kind == "scope")
    return [*block, *(op for ops in scopes for op in ops)]


def hoist_checks(block: Block) -> None:
    """Test before each innermost loop whether its checks can fail, so that it can run without them.

    A linear function of the counter is in range throughout if it is at both ends. A loop that fails the
    test runs with its checks, and so raises where Python would.
    """
    result: Block = []
    for op in block:
        for inner in op.blocks:
            hoist_checks(inner)
        if op.kind == "for" and is_innermost(op):
            values = LoopValues(op)
            checks = (
                x for x in _list_unconditional(op.blocks[0]) if x.kind in ("checked", "index")
            )
            if proved := {x: values.linear[x] for x in checks if x in values.linear}:
                speculation = Speculation(Builder(result), values)
                for x in proved:
                    speculation.evaluate_ends(x)
                op.attr.hoisting = Hoisting(speculation.holds, proved)
        result.append(op)
    block[:] = result


def drop_dead_arrays(block: Block, later: frozenset[Op] = frozenset()) -> None:
    """Let go of each new array after its last use, unless that lies outside the block that makes it."""
    contents = [list(walk([op])) for op in block]
    made = {x for ops in contents for x in ops if x.kind in ("allocate", "own")}
    result: Block = []
    used = set(later)
    for op, ops in zip(reversed(block), reversed(contents), strict=True):
        mentioned = {x for inner in ops for x in inner.args if x in made}
        inside = set(ops[1:])
        if op.kind not in ("jump", "return", "fail", "unreachable"):
            dead = [x for inner in ops for x in inner.args if x in mentioned and x not in used]
            result += (Op("drop", None, (x,)) for x in dict.fromkeys(dead) if x not in inside)
        for inner in op.blocks:
            drop_dead_arrays(inner, frozenset(used))
        used |= mentioned
        result.append(op)
    block[:] = result[::-1]


def flatten_function(function: Function) -> None:
    """Leave a function no block or scope that it can do without."""
    flatten_blocks(function.body, Counter(x.attr for x in walk(function.body) if x.kind == "jump"))


def optimise(function: Function) -> None:
    """Run the passes."""
    flatten_function(function)
    schedule_loops(function)
    hoist_checks(function.body)
    remove_dead_ops(function.body, set())
    drop_dead_arrays(function.body)
