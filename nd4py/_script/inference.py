"""What is known of a script's results before it runs: their sizes, and which are its arguments."""

from __future__ import annotations

import operator
from collections.abc import Hashable, Mapping
from typing import Any

from nd4py._backend.ir.builder import FOLDS
from nd4py._backend.ir.nodes import Function, Op, walk

Word = tuple[str, int]  # "arguments" or "hidden", and the place there
VARYING = "varying"
_FUNCTIONS: dict[str, Any] = FOLDS | {
    "floor_divide": lambda x, y: x // y if y else 0,
    "remainder": lambda x, y: x % y if y else 0,
    "logical_and": operator.and_,
    "logical_or": operator.or_,
    "logical_not": operator.not_,
}


def _apply(op: Op, args: list[Any]) -> Hashable:
    if op.attr == "where" and isinstance(args[0], int):
        return args[1] if args[0] else args[2]  # type: ignore[no-any-return]
    if VARYING in args or op.type.kind not in "bi":
        return VARYING
    if op.attr in _FUNCTIONS and all(isinstance(x, int) for x in args):
        value = _FUNCTIONS[op.attr](*args)
        return value if abs(value) < 1 << (8 * op.type.width - 1) else VARYING
    return op.attr, *args


def evaluate_result(function: Function, words: Mapping[Word, Hashable]) -> list[Hashable] | None:
    """Return each field of a function's result as an integer, a term over its words, or VARYING.

    Equal terms are equal values. A variable is taken to keep its first value until another is found.
    None says that the function never returns.
    """
    ops = list(walk(function.body))
    values: dict[Any, Hashable] = {
        x: x.attr if isinstance(x.attr, int) else VARYING
        for op in ops
        for x in op.args
        if x.kind == "const"
    }
    is_settled = False
    while not is_settled:
        is_settled = True
        for op in ops:
            args = [values.get(x, VARYING) for x in op.args]
            if op.kind == "set":
                if values.setdefault(op.attr, args[0]) not in (args[0], VARYING):
                    values[op.attr], is_settled = VARYING, False
            elif op.kind == "get":
                values[op] = values.get(op.attr, VARYING)
            elif op.kind == "hold":
                values[op] = args[0]
            elif op.kind in ("apply", "checked"):
                values[op] = _apply(op, args)
            elif op.kind == "word" and op.args[0].kind != "call":
                word = op.args[0].kind, op.attr
                values[op] = words.get(word, word)
    returns = [op for op in ops if op.kind == "return"]
    return [values.get(x, VARYING) for x in returns[0].args] if returns else None
