"""Running a graph on each chunk of its examples."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import nd4py as nd
from nd4py._core.errors import GraphError, ShapeError
from nd4py.distributed._chunks import Tasks, in_rows, is_chunked
from nd4py.distributed._cluster import client_for_graph
from nd4py.distributed._examples import has_examples
from nd4py.distributed._mixing import find_row_wise
from nd4py.distributed._parts import Arrays, Parcel, unchanged
from nd4py.samediff._building import unpacked
from nd4py.samediff._feeds import concrete, fed_arrays


def _run(
    names: tuple[str, ...], inputs: tuple[str, ...], parcel: Parcel, shared: Arrays, *chunks: Any
) -> Arrays:
    return parcel.graph().output(shared | dict(zip(inputs, chunks, strict=True)), names)


def _checked(found: Arrays, name: str, shape: tuple[int, ...]) -> Any:
    if found[name].shape != shape:
        raise ShapeError(
            f"output: a chunk of {name!r} must have shape {shape}, got {found[name].shape}"
        )
    return found[name]


def _sample(x: Any, client: Any) -> Any:
    first = client.compute(x[:1]).result() if x.shape[0] else nd.zeros((1, *x.shape[1:]), x.dtype)
    return nd.asarray(first)


def output(
    sd: nd.SameDiff, placeholders: Mapping[Any, Any], *names: Any, client: Any = None
) -> dict[str, Any]:
    """Return `sd.output` as Dask arrays, computed for each chunk of examples. `names` default to `sd.outputs()`.

    The examples are the rows of the placeholders whose first size is open; other arrays go whole to every
    task. An output that does not have a row for each example, made of that example alone, is refused.

    >>> import dask.array as da
    >>> sd = nd.SameDiff()
    >>> y = sd.placeholder("x", nd.int64, (None, 2)).sum(1).rename("y")
    >>> x = da.from_array(nd.arange(6).reshape(3, 2), chunks=2)
    >>> nd.distributed.output(sd, {"x": x}, "y")["y"].compute()
    NDArray([1, 5, 9])
    """
    client = client_for_graph("output", sd, client)
    asked: list[Any] = [*(unpacked(names) or sd.outputs())]
    query, given = sd._query("output", placeholders, asked, (), False)
    cut = [x.name for x in query.fed if has_examples(x) and x.name in given]
    if not cut:
        raise GraphError(
            f"output: needs examples in a placeholder whose first size is open, got {list(given)}"
        )
    first = next((name for name in cut if is_chunked(given[name])), cut[0])
    what = {name: f"output: placeholder {name!r}" for name in given}
    given[first] = in_rows(what[first], given[first])
    lengths = given[first].chunks[0]
    arrays = {name: in_rows(what[name], given[name], lengths) for name in cut}
    shared = {name: concrete(x, what[name]) for name, x in given.items() if name not in cut}
    sample = shared | {name: _sample(x, client) for name, x in arrays.items()}
    fed = fed_arrays("output", sample, query.fed)
    row_wise = find_row_wise(query, {x: a.shape for x, a in zip(query.fed, fed, strict=True)})
    if mixed := [x.name for x in query.outputs if x not in row_wise]:
        raise GraphError(
            f"output: each output must have a row for each example, made of that example alone, got {mixed}; "
            "ask for what comes before, and go on with dask.array. An op of your own needs declare_row_wise"
        )
    drawn = sd.rng.state  # a dropout that is off still takes a key
    examples = query.run("output", sample)[0]  # for the shapes of the rows
    sd.rng.state = drawn
    tasks, own = Tasks("output", list(arrays.values())), tuple(x.name for x in query.outputs)
    common = [tasks.add(unchanged, x) for x in (Parcel.of("output", sd), shared)]
    chunks = zip(*map(tasks.chunks_of, arrays.values()), strict=True)
    found = [tasks.add(_run, own, tuple(cut), *common, *parts) for parts in chunks]
    for x in query.outputs:
        row = examples[x.name].shape[1:]
        calls = [(_checked, one, x.name, (n, *row)) for one, n in zip(found, lengths, strict=True)]
        tasks.add_array(calls, lengths, row, x.dtype)
    return sd._as_asked(dict(zip(own, tasks.started(client), strict=True)), asked)
