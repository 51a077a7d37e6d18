"""The traces that are open on this thread, and where in the user's code a node comes from."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from collections.abc import Iterator
from typing import Any

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


class Origin:
    """The line that made a node, and the node's variable if it has a name."""

    __slots__ = ("file", "gradient", "line", "variable")

    def __init__(self, file: str, line: int, variable: Any = None, gradient: bool = False) -> None:
        self.file, self.line, self.variable, self.gradient = file, line, variable, gradient

    def __str__(self) -> str:
        node = "the op" if self.variable is None else f"the node {self.variable.name!r},"
        return f"{'the gradient of ' * self.gradient}{node} made at {self.file}:{self.line}"

    def explain(self, error: BaseException) -> None:
        """Add this origin to the message of an error that its node raised."""
        if not isinstance(error, Exception):
            return
        if len(error.args) == 1 and str(error) == error.args[0]:
            if not str(error).endswith(f" (in {self})"):
                error.args = (f"{error} (in {self})",)
        else:
            error.add_note(f"in {self}")


class _Traces(threading.local):
    def __init__(self) -> None:
        self.open: list[Any] = []  # graphs, the innermost last
        self.body: Any = None  # the innermost branch or loop body among them
        self.origin: Origin | None = None  # of the node that is replayed or differentiated


traces = _Traces()


def current_origin() -> Origin:
    """Return the origin for a new node."""
    if traces.origin is not None:
        return traces.origin
    frame = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    return Origin(frame.f_code.co_filename, frame.f_lineno)


@contextlib.contextmanager
def tracing(graph: Any) -> Iterator[None]:
    """Keep a graph open while a function runs on its variables."""
    body = traces.body
    traces.open.append(graph)
    traces.body = graph if graph._takes_outer_ops else body
    try:
        yield
    except BaseException:
        graph._close()
        raise
    finally:
        traces.open.pop()
        traces.body = body


@contextlib.contextmanager
def untraced() -> Iterator[None]:
    """Run a kernel that is written in Python as no part of the traces that happen to be open."""
    before = traces.open, traces.body
    traces.open, traces.body = [], None
    try:
        yield
    finally:
        traces.open, traces.body = before
