"""Data-parallel `fit`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import nd4py as nd
from nd4py._core.lazy_imports import import_lock
from nd4py._graph.builder import resolve_name
from nd4py._prims.validation import check_integer
from nd4py.distributed._chunks import chunk_by_rows, is_chunked
from nd4py.distributed._cluster import get_graph_client
from nd4py.distributed._examples import has_examples

if TYPE_CHECKING:
    from nd4py.train import History


class _Chunks:
    """Batches from Dask arrays, which are computed one at a time."""

    def __init__(self, sd: nd.SameDiff, data: Mapping[Any, Any], size: Any, client: Any) -> None:
        first = chunk_by_rows("fit: data", next(filter(is_chunked, data.values())))
        first = chunk_by_rows("fit: data", first, first.chunks[0])  # which must be known
        if size is not None:
            first = first.rechunk({0: check_integer("fit", "batch_size", size, 1)})
        lengths = first.chunks[0]

        def is_cut(key: Any) -> bool:
            """A name that the graph lacks is that of labels."""
            is_labels = isinstance(key, str) and not sd.has_variable(
                resolve_name(key, sd._variables)
            )
            return is_labels or is_chunked(data[key]) or has_examples(sd.get_variable(key))

        self.cut = {
            k: chunk_by_rows(f"fit: placeholder {k!r}", data[k], lengths)
            for k in filter(is_cut, data)
        }
        self.data, self.client = dict(data), client
        self.places = [place for place, length in enumerate(lengths) if length]

    def __len__(self) -> int:
        return len(self.places)

    def __iter__(self) -> Iterator[dict[Any, Any]]:
        for place in self.places:
            parts = self.client.compute([x.blocks[place] for x in self.cut.values()], sync=True)
            yield self.data | dict(zip(self.cut, parts, strict=True))


def _has_chunks(data: Any) -> bool:
    return isinstance(data, Mapping) and any(map(is_chunked, data.values()))


def _check_options(data: Any, options: Mapping[str, Any]) -> None:
    known = list(nd.SameDiff.fit.__kwdefaults__ or ())
    if unknown := [name for name in options if name not in known]:
        raise TypeError(f"fit: the options are {known}, got {unknown}")
    if _has_chunks(data) and options.get("batch_size") is None:
        raise ValueError(
            "fit: Dask arrays need a batch_size, since this process holds a batch, got None"
        )
    if _has_chunks(data) and options.get("shuffle"):
        raise ValueError(
            "fit: shuffle must be False for Dask arrays, which are read in order, got True"
        )


def fit(
    sd: nd.SameDiff, data: Any, epochs: int = 1, *, client: Any = None, **options: Any
) -> History:
    """Train as `sd.fit(data, epochs, **options)` does, with each batch shared out among the workers.

    The steps are those of `sd.fit` to rounding, but for dropout, which draws other numbers. A dict of Dask
    arrays needs a `batch_size`, and is read in order, as with `shuffle=False`.

    >>> sd = nd.SameDiff()
    >>> x, y = (sd.placeholder(name, nd.float32, (None,)) for name in "xy")
    >>> loss = nd.loss.mean_squared_error(y, sd.var("w", nd.float32, ()) * x)
    >>> nd.distributed.fit(sd, {"x": [1, -1], "y": [2, -2]}, 2, updater=nd.train.Sgd(0.25)).loss_curve
    [4.0, 1.0]
    """
    with import_lock:
        from nd4py.distributed._step import DistributedStep

    _check_options(data, options)
    client = get_graph_client("fit", sd, client)
    sets = [data, options.pop("validation", None)]
    for place, arrays in enumerate(sets):
        if _has_chunks(arrays):
            sets[place] = _Chunks(sd, arrays, options.get("batch_size"), client)
    if _Chunks in map(type, sets) and not any(isinstance(x, Mapping | tuple) for x in sets):
        options.pop("batch_size", None)  # it has served
    keys = set()

    def step_of(config: Any, shown: Any, shows_updates: bool) -> Any:
        """The graph's cache holds the step, since each edit clears that."""
        key = step_of, *DistributedStep.make_key(sd, config, shown, shows_updates)
        keys.add(key)
        return sd._functions.get(key) or sd._functions.put(
            key, DistributedStep(client, sd, config, shown, shows_updates)
        )

    before, sd._step_of = sd._step_of, step_of
    try:
        return sd.fit(sets[0], epochs, validation=sets[1], **options)
    finally:
        sd._step_of = before
        for key in keys:  # the workers may then forget the graph
            sd._functions.drop(key)
