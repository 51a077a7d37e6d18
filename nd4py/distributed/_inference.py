"""Running a graph on each chunk of its examples."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import nd4py as nd
from nd4py._core.errors import GraphError, ShapeError
from nd4py._graph.builder import unpack_arguments
from nd4py._graph.feeds import as_concrete, collect_feeds
from nd4py._graph.function import find_function, rename_results
from nd4py.distributed._batch_independence import find_row_wise
from nd4py.distributed._chunks import Tasks, chunk_by_rows, is_chunked
from nd4py.distributed._cluster import get_graph_client
from nd4py.distributed._examples import has_examples
from nd4py.distributed._parts import Arrays, SerializedGraph, pass_through


def _run(
    names: tuple[str, ...],
    inputs: tuple[str, ...],
    serialized: SerializedGraph,
    shared: Arrays,
    *chunks: Any,
) -> Arrays:
    return serialized.load_graph().output(shared | dict(zip(inputs, chunks, strict=True)), names)


def _check_outputs(found: Arrays, name: str, shape: tuple[int, ...]) -> Any:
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
    client = get_graph_client("output", sd, client)
    asked: list[Any] = [*(unpack_arguments(names) or sd.outputs())]
    function, given = find_function(sd, "output", placeholders, asked, (), False)
    cut = [x.name for x in function.fed if has_examples(x) and x.name in given]
    if not cut:
        raise GraphError(
            f"output: needs examples in a placeholder whose first size is open, got {list(given)}"
        )
    first = next((name for name in cut if is_chunked(given[name])), cut[0])
    what = {name: f"output: placeholder {name!r}" for name in given}
    given[first] = chunk_by_rows(what[first], given[first])
    lengths = given[first].chunks[0]
    arrays = {name: chunk_by_rows(what[name], given[name], lengths) for name in cut}
    shared = {name: as_concrete(x, what[name]) for name, x in given.items() if name not in cut}
    sample = shared | {name: _sample(x, client) for name, x in arrays.items()}
    fed = collect_feeds("output", sample, function.fed)
    row_wise = find_row_wise(function, {x: a.shape for x, a in zip(function.fed, fed, strict=True)})
    if mixed := [x.name for x in function.outputs if x not in row_wise]:
        raise GraphError(
            f"output: each output must have a row for each example, made of that example alone, got {mixed}; "
            "ask for what comes before, and go on with dask.array. An op of your own needs declare_row_wise"
        )
    drawn = sd.rng.state  # a dropout that is off still takes a key
    examples = function.run("output", sample)[0]  # for the shapes of the rows
    sd.rng.state = drawn
    tasks, own = Tasks("output", list(arrays.values())), tuple(x.name for x in function.outputs)
    common = [
        tasks.add(pass_through, x) for x in (SerializedGraph.from_graph("output", sd), shared)
    ]
    chunks = zip(*map(tasks.get_chunks, arrays.values()), strict=True)
    found = [tasks.add(_run, own, tuple(cut), *common, *parts) for parts in chunks]
    for x in function.outputs:
        row = examples[x.name].shape[1:]
        calls = [
            (_check_outputs, one, x.name, (n, *row)) for one, n in zip(found, lengths, strict=True)
        ]
        tasks.add_array(calls, lengths, row, x.dtype)
    return rename_results(sd, dict(zip(own, tasks.start(client), strict=True)), asked)
