"""Finds the variables of a graph that can be computed for a few examples at a time.

Such a variable has a row for each example, which depends on no other example and not on their number. Ops do not
declare that, so the graph is run on a few examples: together, in two parts, and beside others.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Mapping
from typing import Any

import nd4py as nd
from nd4py._core.errors import GraphError
from nd4py.ops._record import record_of
from nd4py.ops._shapes import after, require
from nd4py.samediff._bodies import replay
from nd4py.samediff._feeds import fed_arrays
from nd4py.samediff._graph import Node, SDVariable
from nd4py.samediff._queries import Query

SEARCHED = 256  # examples among which the trial looks for distinct ones
SAMPLE = 10  # and how many it can use
_COUNT, _SPLIT = 5, 2
_CHECKS = record_of(require), record_of(after)  # their results are their first inputs
Values = dict[SDVariable, Any]


def has_examples(x: SDVariable) -> bool:
    """Return whether `x` is a placeholder whose first size is open."""
    return x.variable_type is nd.VariableType.PLACEHOLDER and bool(x.ndim) and x._dims[0] < 0


def distinct_rows(arrays: Iterable[Any]) -> list[int]:
    """Return the places of a few examples that differ. Equal ones would hide that they are exchanged."""
    parts = [x[:SEARCHED] for x in arrays]
    ids = [nd.unique_with_counts(x, 0)[1].tolist() for x in parts]
    firsts: dict[Any, int] = {}
    for place, key in enumerate(zip(*ids, strict=True)):
        firsts.setdefault(key, place)
    return list(firsts.values())[:SAMPLE]


def _varied(x: Any, rng: Any) -> Any:
    """Zeros, as in a layer that has not learnt yet, would hide what comes before them."""
    if not x.dtype.is_fp_type or x.any():
        return x
    return rng.uniform(0.01, 0.1, x.shape).astype(x.dtype)


def _agree(a: Any, b: Any) -> bool:
    """Kernels may round otherwise for another number of rows."""
    if a.shape != b.shape or a.dtype.kind not in "fc":
        return bool(nd.array_equal(a, b))
    largest = nd.where(nd.isfinite(a), abs(a), 0).max().item() if a.size else 0
    room = math.sqrt(nd.finfo(a.dtype).eps) * largest
    return bool(nd.allclose(a, b, rtol=0, atol=room, equal_nan=True))


def _reached(node: Node, sources: set[SDVariable]) -> list[SDVariable]:
    """Return the outputs whose values depend on those of `sources`."""
    flags = [x in sources for x in node.inputs]
    found = flags[:1] if node.record in _CHECKS else node.record.reached(flags, len(node.outputs))
    return list(itertools.compress(node.outputs, found))


class Trial:
    """Runs `query` on examples from `sample`. `row_wise` has the variables that pass, with a value of each."""

    def __init__(self, caller: str, query: Query, sample: Mapping[str, Any]) -> None:
        rng = nd.random.default_rng(0)
        self.caller, self.query, self.key = caller, query, rng._next_key()
        arrays = fed_arrays(caller, sample, query.fed)
        self.given = dict(zip(query.fed, arrays, strict=True))
        places = distinct_rows(a for x, a in self.given.items() if has_examples(x))
        chosen = nd.asarray(places * SAMPLE)[:SAMPLE]
        for x, a in self.given.items():
            self.given[x] = _varied(nd.take(a, chosen, 0) if has_examples(x) else a, rng)
        rows = list(range(_COUNT))
        # Draws differ between the parts, so those run without dropout.
        whole, first, rest = (self._run(x, False) for x in (rows, rows[:_SPLIT], rows[_SPLIT:]))
        own = self._run(rows, True) if query.training else whole
        other_rest = self._run([*rows[:_SPLIT], *range(_COUNT + _SPLIT, SAMPLE)], query.training)
        other_first = self._run([*range(_COUNT, _COUNT + _SPLIT), *rows[_SPLIT:]], query.training)
        pooled = self._pooled(whole, first)
        self.row_wise = {
            x: value
            for x, value in whole.items()
            if x not in pooled
            and value.shape[:1] == (_COUNT,)
            and _agree(value[:_SPLIT], first[x])
            and _agree(value[_SPLIT:], rest[x])
            and nd.array_equal(own[x][:_SPLIT], other_rest[x][:_SPLIT], equal_nan=True)
            and nd.array_equal(own[x][_SPLIT:], other_first[x][_SPLIT:], equal_nan=True)
        }

    def _run(self, rows: list[int], training: bool) -> Values:
        values: Values = {
            x: nd.take(a, nd.asarray(rows), 0) if has_examples(x) else a
            for x, a in self.given.items()
        }
        for x in self.query.leaves:
            special = {"key": self.key, "training": nd.asarray(training)}
            values.setdefault(x, special.get(x._role, x._constant))
        try:
            replay(self.query.nodes, values)
        except (ValueError, IndexError) as error:
            raise GraphError(
                f"{self.caller}: the graph must take any number of examples, but with {len(rows)}: {error}"
            ) from error
        return values

    def _pooled(self, more: Values, fewer: Values) -> set[SDVariable]:
        """Return what depends on a summary of the examples, or on one draw for all of them.

        A trial would miss a summary that seldom matters, such as whether any value is too large.
        """
        varying = {x for x in self.query.leaves if has_examples(x) or x._role == "key"}
        pooled: set[SDVariable] = set()
        for node in self.query.nodes:
            found = _reached(node, varying)
            varying.update(found)
            pooled.update(_reached(node, pooled))
            pooled.update(x for x in found if more[x].shape == fewer[x].shape)
        return pooled
