"""Finds the variables of a graph in which examples may affect each other, whatever their values are.

Ops do not declare how they treat an axis. So each op is tried alone on random examples, together and in two parts,
and all that follows an op which fails is mixed too. Doubt counts as mixing, which costs only speed or a refusal.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import nd4py as nd
from nd4py.ops._record import RECORDS
from nd4py.samediff._bodies import replay
from nd4py.samediff._graph import Node, SDVariable

COUNT, SPLIT = 5, 2
PARTS = slice(None), slice(SPLIT), slice(SPLIT, None)  # the examples of each run
_COLUMNS = 64  # random numbers for each example, so that a sort or a scan cannot pass by luck
_MANY = 2**30  # examples, past any bound that a slice is meant to have
_CHECKS = {"require", "after"}  # their results are their first inputs
_SHAPES = {"extent", "template"}  # their results have no values
# What they make of the number of examples has no threshold, so that few examples show all of it.
_EVEN = {
    *("size", "arange", "range", "add", "subtract", "multiply", "negative", "astype", "index", "take"),
    *("concat", "reshape", "reshape_like", "broadcast_like", "expand_dims", "squeeze", "transpose"),
}  # fmt: skip
Values = dict[SDVariable, Any]


def agree(a: Any, b: Any) -> bool:
    """Kernels may round otherwise for another number of rows."""
    if a.shape != b.shape or a.dtype.kind not in "fc":
        return bool(nd.array_equal(a, b))
    largest = nd.where(nd.isfinite(a), abs(a), 0).max().item() if a.size else 0
    room = math.sqrt(nd.finfo(a.dtype).eps) * largest
    return bool(nd.allclose(a, b, rtol=0, atol=room, equal_nan=True))


def _reached(node: Node, sources: Any) -> set[SDVariable]:
    """Return the outputs whose values depend on those of `sources`."""
    flags = [x in sources for x in node.inputs]
    return set(itertools.compress(node.outputs, node.record.reached(flags, len(node.outputs))))


def _example_axis(arrays: Sequence[Any]) -> int | None:
    """Return the one axis that differs between the runs, if it is in proportion to their examples."""
    whole, first, rest = (a.shape for a in arrays)
    for axis, size in enumerate(whole):
        each, before, after = size // COUNT, whole[:axis], whole[axis + 1 :]
        expected = [(*before, each * n, *after) for n in (COUNT, SPLIT, COUNT - SPLIT)]
        if each and [whole, first, rest] == expected:
            return axis
    return None


def _spans(arrays: Sequence[Any]) -> list[int]:
    """Return how many neighbouring elements may be one example's. Other axes may be merged with theirs."""
    axis, shape = _example_axis(arrays), arrays[0].shape
    if axis is None:
        return []
    each = shape[axis] // COUNT
    return [n * math.prod(shape[axis + 1 :]) for n in range(each, 0, -1) if each % n == 0]


def _part(whole: Any, span: int, rows: slice, like: Any) -> Any:
    return whole.reshape(-1, COUNT, span)[:, rows].reshape(like.shape) if like.size else like


def _falls_apart(arrays: Sequence[Any], span: int) -> bool:
    pairs = zip(PARTS[1:], arrays[1:], strict=True)
    return all(agree(_part(arrays[0], span, rows, a), a) for rows, a in pairs)


class Mixing:
    """Sorts variables by what they depend on. `runs` have the values of all of them for each of `PARTS`."""

    def __init__(
        self,
        nodes: Iterable[Node],
        runs: Sequence[Values],
        examples: Iterable[SDVariable],
        training: bool,
    ) -> None:
        self.runs, self.training, self.rng = runs, training, nd.random.default_rng(0)
        self.apart = {x: _spans(self._arrays(x))[0] for x in examples}  # with the span of each
        self.keys = {x for x in runs[0] if x._role == "key"}
        self.counted: set[SDVariable] = (
            set()
        )  # made of the number of examples, and not of their values
        self.uneven: set[SDVariable] = set()  # those of them that may change at some larger number
        self.mixed: set[SDVariable] = set()
        for node in nodes:
            self._sort(node)

    def _arrays(self, x: SDVariable) -> list[Any]:
        return [run.get(x, x._constant) for run in self.runs]

    def _passed_on(self, node: Node) -> SDVariable | None:
        """Return the input that is the op's result, if one is."""
        if node.record.name == "where" and node.inputs[0]._role == "training" and not self.training:
            same = self.runs[0][node.outputs[0]].shape == self._arrays(node.inputs[2])[0].shape
            return node.inputs[2] if same else None
        return node.inputs[0] if node.record.name in _CHECKS else None

    def _sort(self, node: Node) -> None:
        if (source := self._passed_on(node)) is not None:
            for kind in (self.keys, self.counted, self.uneven, self.mixed):
                kind.update(node.outputs if source in kind else ())
            self.apart.update({x: self.apart[source] for x in node.outputs if source in self.apart})
        elif not self.mixed.isdisjoint(node.inputs) or self._cuts_examples(node):
            self.mixed.update(node.outputs)
        elif node.record.name not in _SHAPES:
            varying = _reached(node, self.apart) | _reached(node, self.keys)
            counted, uneven = _reached(node, self.counted), _reached(node, self.uneven)
            self.mixed.update(varying & uneven)
            self._try(node, [x for x in node.outputs if x in varying and x not in uneven])
            for x in (x for x in node.outputs if x not in varying):
                self._sort_by_count(x, x in counted, x in uneven or node.record.name not in _EVEN)

    def _sort_by_count(self, x: SDVariable, is_counted: bool, is_uneven: bool) -> None:
        """Sort a variable that depends on no example's values."""
        arrays = self._arrays(x)
        if is_counted and is_uneven:
            self.counted.add(x)
            self.uneven.add(x)
        elif spans := [span for span in _spans(arrays) if _falls_apart(arrays, span)]:
            self.apart[x] = spans[0]
        elif not all(nd.array_equal(arrays[0], a, equal_nan=True) for a in arrays[1:]):
            self.counted.add(x)
            self.uneven.update([x] if is_uneven else ())

    def _cuts_examples(self, node: Node) -> bool:
        """Return whether a slice has a bound along the examples, which a few of them may not reach."""
        if node.record.name not in ("index", "update_slice"):
            return False
        arrays = self._arrays(node.inputs[0])
        if (axis := _example_axis(arrays)) is None:
            return False
        few = arrays[0].shape
        many = nd.broadcast_to(nd.asarray(False), (*few[:axis], _MANY, *few[axis + 1 :]))
        small, large = (RECORDS["index"].apply([a], node.attrs).size for a in (arrays[0], many))
        return bool(small * _MANY != large * few[axis])

    def _try(self, node: Node, outputs: list[SDVariable]) -> None:
        """Sort outputs that depend on examples or on a draw."""
        spans = {x: _spans(self._arrays(x)) for x in outputs}
        if not node.record.name.startswith("random_"):  # a draw has no values to keep
            inputs = [x for x in node.inputs if x in self.apart]
            columns = min((self.runs[0][x].size // COUNT for x in inputs), default=_COLUMNS)
            for _ in range(math.ceil(_COLUMNS / max(columns, 1))):
                if not any(spans.values()):
                    break
                runs = self._on_random(node, inputs)
                for x in outputs:
                    arrays = [run[x] for run in runs]
                    spans[x] = [
                        n for n in _spans(arrays) if n in spans[x] and _falls_apart(arrays, n)
                    ]
        self.apart.update({x: found[0] for x, found in spans.items() if found})
        self.mixed.update(x for x, found in spans.items() if not found)

    def _on_random(self, node: Node, inputs: list[SDVariable]) -> Sequence[Values]:
        """Run an op with random values for `inputs`; if it refuses those, give the runs on real ones."""
        runs = [{x: run[x] for x in node.inputs if x in run} for run in self.runs]
        for x in inputs:
            like = self.runs[0][x]
            noise = self.rng.uniform(0.1, 0.9, like.shape)
            whole = (noise if like.dtype.kind in "fc" else noise < 0.5).astype(like.dtype)
            for run, real, rows in zip(runs, self.runs, PARTS, strict=True):
                run[x] = _part(whole, self.apart[x], rows, real[x])
        try:
            for run in runs:
                replay([node], run)
        except (ValueError, IndexError, ArithmeticError):
            return self.runs
        return runs
