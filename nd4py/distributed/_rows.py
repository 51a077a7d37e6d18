"""Finds the variables of a graph that can be computed for a few examples at a time.

Such a variable has a row for each example, which depends on no other example and not on their number. `_mixing`
judges each op. The whole graph is then run on a few examples, for what draws and the training mode add.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import nd4py as nd
from nd4py._core.errors import GraphError
from nd4py.distributed._mixing import COUNT, PARTS, SPLIT, Mixing, Values, agree
from nd4py.samediff._bodies import replay
from nd4py.samediff._feeds import fed_arrays
from nd4py.samediff._graph import SDVariable
from nd4py.samediff._queries import Query

SEARCHED = 256  # examples among which the trial looks for distinct ones
SAMPLE = 10  # and how many it can use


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
        rows = list(range(COUNT))
        # Draws differ between the parts, so those run without dropout.
        whole, first, rest = runs = [self._run(rows[part], False) for part in PARTS]
        own = self._run(rows, True) if query.training else whole
        other_rest = self._run([*rows[:SPLIT], *range(COUNT + SPLIT, SAMPLE)], query.training)
        other_first = self._run([*range(COUNT, COUNT + SPLIT), *rows[SPLIT:]], query.training)
        apart = Mixing(query.nodes, runs, filter(has_examples, query.fed), query.training).apart
        self.row_wise = {
            x: value
            for x, value in whole.items()
            if x in apart
            and value.shape[:1] == (COUNT,)
            and agree(value[:SPLIT], first[x])
            and agree(value[SPLIT:], rest[x])
            and nd.array_equal(own[x][:SPLIT], other_rest[x][:SPLIT], equal_nan=True)
            and nd.array_equal(own[x][SPLIT:], other_first[x][SPLIT:], equal_nan=True)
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
