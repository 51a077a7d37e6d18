"""The traces that are open on this thread, and where in the user's code a node comes from."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, TypeVar, cast

from nd4py._core.arrays.lib import set_mode
from nd4py._core.traces.lib import traces as traces

Function = TypeVar("Function", bound=Callable[..., Any])
_OWN_FILES = (os.path.dirname(os.path.dirname(__file__)) + os.sep, functools.__file__)


class SourceLocation:
    """The line that made a node, and the node's variable if it has a name."""

    __slots__ = ("file", "gradient", "line", "variable")

    def __init__(self, file: str, line: int, variable: Any = None, gradient: bool = False) -> None:
        self.file, self.line, self.variable, self.gradient = file, line, variable, gradient

    def __str__(self) -> str:
        node = "the op" if self.variable is None else f"the node {self.variable.name!r},"
        return f"{'the gradient of ' * self.gradient}{node} made at {self.file}:{self.line}"

    def explain(self, error: BaseException) -> None:
        """Add this location to the message of an error that its node raised."""
        if not isinstance(error, Exception):
            return
        if len(error.args) == 1 and str(error) == error.args[0]:
            if not str(error).endswith(f" (in {self})"):
                error.args = (f"{error} (in {self})",)
        else:
            error.add_note(f"in {self}")


def find_user_frame() -> FrameType:
    """Return the innermost frame that is not nd4py's."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(_OWN_FILES):
        frame = frame.f_back
    return frame


def get_source_location() -> SourceLocation:
    """Return the source location for a new node."""
    if traces.location is not None:
        return traces.location  # type: ignore[no-any-return]
    frame = find_user_frame()
    return SourceLocation(frame.f_code.co_filename, frame.f_lineno)


def outside_mode(function: Function) -> Function:
    """Make a function run with the dispatch mode off, so that its ops go straight to the graphs."""

    @functools.wraps(function)
    def call(*args: Any) -> Any:
        mode = set_mode(None)
        try:
            return function(*args)
        finally:
            set_mode(mode)

    return cast("Function", call)


class open_trace:
    """Keeps a graph open while a function runs on its variables."""

    def __init__(self, graph: Any) -> None:
        self._graph, self._body = graph, traces.body

    def __enter__(self) -> None:
        traces.open.append(self._graph)
        if self._graph._takes_outer_ops:
            traces.body = self._graph

    def __exit__(self, error: type[BaseException] | None, *_rest: object) -> None:
        traces.open.pop()
        traces.body = self._body
        if error is not None:
            self._graph._close()


@contextlib.contextmanager
def suspend_traces() -> Iterator[None]:
    """Run code, such as a kernel in Python, as no part of the traces that happen to be open."""
    before, mode = (traces.open, traces.body, traces.mode), set_mode(None)
    traces.open, traces.body, traces.mode = [], None, None
    try:
        yield
    finally:
        traces.open, traces.body, traces.mode = before
        set_mode(mode)
