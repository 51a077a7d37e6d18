"""Branches and loops of users' functions, which may write to arrays from outside them.

Such an array becomes a further result of the branch, or a further carried value of the loop. That is
found out at the first write to it, and the function is then traced again.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from nd4py._core.arrays.lib import NDArray, get_level, is_scalar, next_level
from nd4py._ir.trace_stack import outside_mode
from nd4py._prims.opdef import Array
from nd4py._transforms.control_flow.tracing import Values, cast_numbers, trace_branch, trace_loop
from nd4py._transforms.functionalize.scopes import PureScope, Scope, get_values, transformation
from nd4py._transforms.functionalize.tracer import Storage, Tracer


class _OuterWrite(BaseException):
    """A body wrote to a storage that is not yet among `outputs`, the list of its op."""

    def __init__(self, outputs: list[Storage], storage: Storage) -> None:
        self.outputs, self.storage = outputs, storage


class _BodyScope(Scope):
    """For one tracing of a body. The storages in `outputs` get their earlier values back after it."""

    guards_writes, keeps_values = True, False

    def __init__(self, name: str, outputs: list[Storage]) -> None:
        super().__init__(name)
        self._outputs, self._before = outputs, [(s.value, s.is_traced) for s in outputs]

    def note_write(self, storage: Storage) -> None:
        if storage not in self._outputs:
            raise _OuterWrite(self._outputs, storage)

    def leave(self) -> None:
        for storage, (value, is_traced) in zip(self._outputs, self._before, strict=True):
            storage.replace(value)
            storage.is_traced = is_traced


@transformation
def _build(name: str, build_op: Callable[[list[Storage]], tuple[Any, Values]]) -> Any:
    """Return the first result of `build_op(outputs)`, and write its second into those storages."""
    outputs: list[Storage] = []
    with Scope(name):
        while True:
            try:
                result, values = outside_mode(build_op)(outputs)
                break
            except _OuterWrite as write:
                if write.outputs is not outputs:
                    raise
                outputs.append(write.storage)
        for storage, value in zip(outputs, values, strict=True):
            outside_mode(Tracer._from_storage(storage)._write)(value)
    return result


def run_branch(name: str, pred: Array, functions: Sequence[Callable[[], Values]]) -> Values:
    """Return new arrays with the results of `functions[pred]()`. Both may give Python numbers."""
    if isinstance(pred, NDArray):
        return _run_chosen(name, functions[bool(pred)], functions[not pred])

    def build_op(outputs: list[Storage]) -> tuple[Values, Values]:
        def trace(function: Callable[[], Values]) -> Values:
            with _BodyScope(name, outputs):
                results = get_values(function())
                return [*(storage.value for storage in outputs), *results]

        bodies = [lambda _, function=function: trace(function) for function in functions]
        found = trace_branch(name, get_values([pred])[0], bodies, [])
        return found[len(outputs) :], found[: len(outputs)]

    return _build(name, build_op)  # type: ignore[no-any-return]


def _run_chosen(name: str, function: Callable[[], Values], other: Callable[[], Values]) -> Values:
    def trace_other() -> Values:
        with PureScope(name):
            return get_values(other())

    level = next_level()
    results = outside_mode(cast_numbers)(name, function(), trace_other)
    counts = Counter(map(id, results))
    return [
        x[()]
        if isinstance(x, NDArray | Tracer) and not x.ndim
        else x
        if _is_new(x, level, counts[id(x)])
        else x.copy("K")
        for x in results
    ]


def _is_new(x: Any, level: int, count: int) -> bool:
    """Return whether a result needs no copy to be as independent as that of a traced branch."""
    if type(x) is NDArray:
        return is_scalar(x) or (get_level(x) >= level and x.base is None and count == 1)
    return type(x) is not Tracer


def run_loop(
    name: str,
    step: Callable[[Values, Values], tuple[Values, Values]],
    carried: Values,
    scanned: Sequence[Array] = (),
    reverse: bool = False,
) -> tuple[Values, Values]:
    """Return the last carried values and the stacks of `step(carried, rows)`, which gets copies of both."""

    def build_op(outputs: list[Storage]) -> tuple[tuple[Values, Values], Values]:
        def trace(values: Values, rows: Values, _fixed: Values) -> tuple[Values, Values]:
            with _BodyScope(name, outputs) as scope:
                for storage, value in zip(outputs, values[len(carried) :], strict=True):
                    storage.replace(value)
                own = (list(map(scope.mode.wrap, part)) for part in (values[: len(carried)], rows))
                after, stacked = map(get_values, step(*own))
                return [*after, *(storage.value for storage in outputs)], stacked

        start = [*get_values(carried), *(storage.value for storage in outputs)]
        last, stacks = trace_loop(name, trace, start, get_values(scanned), (), reverse)
        return (last[: len(carried)], stacks), last[len(carried) :]

    return _build(name, build_op)  # type: ignore[no-any-return]
