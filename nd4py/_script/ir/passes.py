"""The passes on a function's IR, in order. Array statements were fused while it was built."""

from __future__ import annotations

from collections.abc import Iterator

from nd4py._script.ir.builder import Builder
from nd4py._script.ir.nodes import BOOL, INT64, PURE_KINDS, Block, Function, Hoisting, Op, walk

_REMOVABLE = PURE_KINDS | {"load", "get", "word", "hold"}
_LINEAR = ("add", "subtract", "multiply")


def flatten_blocks(block: Block) -> None:
    """Put the ops of each reserved block in its place."""
    flat: Block = []
    for op in block:
        for inner in op.blocks:
            flatten_blocks(inner)
        flat += op.blocks[0] if op.kind == "block" else [op]
    block[:] = flat


def remove_dead_ops(block: Block, used: set[Op]) -> None:
    """Remove the ops that have no effect and whose values nothing uses."""
    kept = []
    for op in reversed(block):
        if op in used or op.kind not in _REMOVABLE:
            for inner in op.blocks:
                remove_dead_ops(inner, used)
            used.update(op.args)
            if isinstance(op.attr, Hoisting):
                used.add(op.attr.holds)
            kept.append(op)
    block[:] = kept[::-1]


def _walk_unconditional(block: Block) -> Iterator[Op]:
    for op in block:
        yield op
        if op.kind == "scope":
            yield from _walk_unconditional(op.blocks[0])


def _classify(loop: Op) -> dict[Op, bool]:
    """Return the ops of a loop that are linear in its counter (True) or do not depend on it (False)."""
    inside, found = set(walk(loop.blocks[0])), {loop: True}
    for op in _walk_unconditional(loop.blocks[0]):
        if op.kind not in ("apply", "cast", "checked", "index"):
            continue
        if any(x in inside and x not in found for x in op.args):
            continue
        varying = [found.get(x, False) for x in op.args]
        is_arithmetic = op.type is INT64 and op.attr in _LINEAR
        if not any(varying):
            found[op] = False
        elif (op.kind == "index" and not varying[1]) or (
            is_arithmetic and not (op.attr == "multiply" and all(varying))
        ):
            found[op] = True
    return found


def _evaluate_at(b: Builder, loop: Op, counter: Op, ops: dict[Op, bool]) -> Op:
    """Return whether the checks among these ops pass in one iteration, and no linear op wraps."""
    values, holds = {loop: counter}, b.const(True, BOOL)
    for op, is_linear in ops.items():
        if op is loop:
            continue
        args = [values.get(x, x) for x in op.args]
        if op.kind == "index":
            index, size = args
            if not is_linear:
                index = b.select(b.apply("less", index, 0), b.apply("add", index, size), index)
            passes = b.apply(
                "logical_and", b.apply("less", index, size), b.apply("less", -1, index)
            )
            values[op], holds = index, b.apply("logical_and", holds, passes)
        elif op.kind == "checked" or is_linear:
            wraps = b.share("overflows", BOOL, *args, attr=op.attr)
            holds = b.apply("logical_and", holds, b.apply("logical_not", wraps))
            values[op] = b.apply(op.attr, *args)
        else:
            values[op] = b.share(op.kind, op.type, *args, attr=op.attr)
    return holds


def hoist_checks(block: Block) -> None:
    """Test before each innermost loop whether its checks can fail, so that it can run without them.

    A linear function of the counter is in range throughout if it is at both ends. A loop that fails the
    test runs with its checks, and so raises where Python would.
    """
    result: Block = []
    for op in block:
        for inner in op.blocks:
            hoist_checks(inner)
        is_innermost = op.kind == "for" and not any(
            x.kind in ("for", "loop", "call") for x in walk(op.blocks[0])
        )
        ops = _classify(op) if is_innermost else {}
        if proved := {x: ops[x] for x in ops if x.kind in ("checked", "index")}:
            needed = set(proved)
            for x in reversed(ops):
                needed.update(x.args if x in needed else ())
            b, wanted = Builder(result), {x: ops[x] for x in ops if x in needed}
            last = b.apply("subtract", op.args[0], 1)
            ends = [_evaluate_at(b, op, counter, wanted) for counter in (b.const(0), last)]
            op.attr = Hoisting(b.apply("logical_and", *ends), proved)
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


def optimise(function: Function) -> None:
    """Run the passes."""
    flatten_blocks(function.body)
    hoist_checks(function.body)
    remove_dead_ops(function.body, set())
    drop_dead_arrays(function.body)
