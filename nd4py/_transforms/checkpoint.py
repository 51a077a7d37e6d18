"""`checkpoint`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from nd4py._ir.trace_stack import traces
from nd4py._transforms.control_flow.api import scan
from nd4py._transforms.pytree import check_function, tree_map


def checkpoint(fun: Callable[..., Any]) -> Callable[..., Any]:
    """Return `fun` such that a gradient keeps only its arguments, and computes all else in it again.

    That saves memory, and costs time. Under a transformation `fun` is traced like the body of a loop, so it
    needs `cond` in place of `if`.

    >>> nd.grad(nd.checkpoint(lambda x: nd.sin(nd.sin(x))))(0.0)
    NDArray(1.)
    """
    check_function("checkpoint", "fun", fun)

    @functools.wraps(fun, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        if not traces.open:
            return fun(*args, **kwargs)
        # The gradient of a loop runs its body again.
        stacks = scan(lambda _carry, _row: (None, fun(*args, **kwargs)), None, length=1)[1]
        return tree_map(lambda stack: stack[0], stacks)

    return call
