"""Branches and loops over TensorFlow's values: tensors, lists and opaque ones."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

from nd4py._core.arrays.lib import Operand, as_operand
from nd4py._core.dtypes import DataType
from nd4py._core.errors import UnsupportedOpError
from nd4py._io.importer.const_eval import try_evaluate
from nd4py._io.tensorflow.tensor_list import ReadFlag, TensorList
from nd4py._ops.array_api import size
from nd4py._ops.joining import stack
from nd4py._prims.opdef import Array
from nd4py._prims.shape import cast, merge_axes
from nd4py._transforms.control_flow.tracing import trace_branch, trace_loop

Function = Callable[[list[Any]], list[Any]]


class _Retrace(Exception):
    """Tracing learned something that it needed at its start."""


def as_truth(x: Array) -> Array:
    """Return a predicate. A tensor that is no scalar is true unless it is empty."""
    return cast(x, DataType.BOOL) if not x.ndim else as_operand(size(x) != 0, "If")


def _make_empty_array(rows: TensorList, dims: list[int] | None) -> Array:
    """Return a list's array. Its elements have no size where neither it nor `dims` gives one."""
    hinted = rows.refine_shape(dims and [max(n, -1) for n in dims] if rows.hint is None else None)
    return hinted.stack()


def branch_by_truth(pred: Array, functions: Sequence[Callable[[], list[Any]]]) -> list[Any]:
    """Return the results of `functions[pred]()`."""
    decided = try_evaluate(pred, weights=False)
    if decided is not None:
        return functions[bool(decided)]()
    dims: dict[int, list[int]] = {}  # of the elements of each list, which one side may lack
    sides: list[list[Any]] = []

    def flat(function: Callable[[], list[Any]], _operands: Any) -> list[Any]:
        sides.append(results := function())
        for place, x in enumerate(results):
            if (
                isinstance(x, TensorList)
                and place not in dims
                and (own := x.get_element_dims()) is not None
            ):
                dims[place] = own
                if len(sides) > 1:
                    raise _Retrace
        return [
            _make_empty_array(x, dims[place]) if place in dims else x
            for place, x in enumerate(results)
            if place in dims or isinstance(x, Operand)
        ]

    while True:
        sides.clear()
        with contextlib.suppress(_Retrace):
            found = iter(
                trace_branch("If", pred, [functools.partial(flat, f) for f in functions], [])
            )
            break
    results = []
    for place, (x, other) in enumerate(zip(*sides, strict=True)):
        if place in dims:
            x = dataclasses.replace(x, hint=None).replace_array(next(found))
        elif isinstance(x, TensorList) and x.count is not other.count:
            raise UnsupportedOpError("the rank of a list's elements must be known, got none")
        results.append(next(found) if isinstance(x, Operand) else x)
    return results


def branch_by_index(
    place: Array, functions: Sequence[Callable[[], list[Any]]], first: int = 0
) -> list[Any]:
    """Return the results of `functions[place]()`, or of the last function if there is no such one."""
    if first == len(functions) - 1:
        return functions[first]()
    return branch_by_truth(
        place == first, [lambda: branch_by_index(place, functions, first + 1), functions[first]]
    )


class _WhileLoop:
    """One loop. It carries tensors, and those lists that a step both reads and changes."""

    def __init__(self, test: Function, body: Function, start: list[Any], fixed: list[bool]) -> None:
        self.test, self.body, self.start = test, body, start
        self.carried = {
            place: x for place, x in enumerate(start) if isinstance(x, Operand) and not fixed[place]
        }
        self.wanted: dict[
            int, list[int] | None
        ] = {}  # lists to carry too, with their elements' sizes
        self.logged: dict[
            int, tuple[int, bool]
        ] = {}  # a list's writes per step, and whether it grows

    def _unpack_values(self, carried: Sequence[Array]) -> list[Any]:
        values = list(self.start)
        for place, x in zip(self.carried, carried, strict=True):
            values[place] = (
                values[place].replace_array(x) if isinstance(values[place], TensorList) else x
            )
        return values

    def _step(self, carried: list[Any], *_others: Any) -> tuple[list[Any], list[Any]]:
        before = [
            dataclasses.replace(x, watch=ReadFlag()) if isinstance(x, TensorList) else x
            for x in self._unpack_values(carried[1:])
        ]
        results = self.body(before)
        goes_on = as_truth(self.test(results)[0])
        stacks: list[Array] = []
        self.logged = {}
        for place, (old, new) in enumerate(zip(before, results, strict=True)):
            if not isinstance(old, TensorList) or place in self.carried:
                continue
            writes = new.writes[len(old.writes) :]
            if new.watch is not old.watch or (writes and old.watch.looked):
                self.wanted[place] = new.get_element_dims()
            elif writes:
                self.logged[place] = len(writes), new.count is not old.count
                stacks += [x for at, row in writes for x in (as_operand(at, "While"), row)]
            elif old.watch.looked:
                self.start[place].watch.looked = True
        if self.wanted:
            raise _Retrace
        kept = (results[place] for place in self.carried)
        return [goes_on, *(x.stack() if isinstance(x, TensorList) else x for x in kept)], stacks

    def run(self) -> list[Any]:
        goes_on = as_truth(self.test(self.start)[0])
        while True:
            with contextlib.suppress(_Retrace):
                last, stacks = trace_loop("While", self._step, [goes_on, *self.carried.values()])
                break
            while self.wanted:
                place, dims = self.wanted.popitem()
                self.carried[place] = _make_empty_array(self.start[place], dims)
        results = self._unpack_values(last[1:])
        for place, (count, grows) in self.logged.items():
            own, stacks = stacks[: 2 * count], stacks[2 * count :]
            at, rows = (_interleave(own[side::2]) for side in (0, 1))
            results[place] = results[place].scatter(at, rows, grows)
        return results


def _interleave(stacks: list[Array]) -> Array:
    if len(stacks) == 1:
        return stacks[0]
    return merge_axes(stack(stacks, 1), [2, *[1] * (stacks[0].ndim - 1)])


def repeat_while(test: Function, body: Function, start: list[Any], fixed: list[bool]) -> list[Any]:
    """Return the values after `while test(values)[0]: values = body(values)`. No step changes the `fixed`."""
    return _WhileLoop(test, body, start, fixed).run()
