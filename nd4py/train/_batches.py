"""Users' data as batches: dicts from placeholders' names to arrays."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sized
from typing import TYPE_CHECKING, Any

from nd4py._core.arrays.lib import NDArray
from nd4py._core.errors import ShapeError
from nd4py._graph.feeds import as_concrete
from nd4py._graph.function import resolve_placeholder
from nd4py._prims.gather_scatter import take
from nd4py._prims.validation import check_integer
from nd4py.random._generator import default_rng
from nd4py.train._config import MAPPINGS
from nd4py.train._state import Position

if TYPE_CHECKING:
    from nd4py._samediff.samediff import SameDiff

Batch = dict[str, NDArray]


class Batches:
    """Data for any number of passes. `extra` are names, of labels, that need be no placeholders."""

    source: str
    count: int | None  # of a pass, if it is known
    is_one_shot = can_shuffle = False

    def __init__(self, sd: SameDiff, caller: str, extra: Collection[str]) -> None:
        self.sd, self.caller, self.extra = sd, caller, extra

    def iterate_from(self, position: Position | None = None) -> Iterator[tuple[Batch, int]]:
        """Yield the rest of a pass: each batch and its number of examples."""
        raise NotImplementedError

    def _name(self, batch: Any) -> Batch:
        if isinstance(batch, tuple | list):
            batch = self._map(batch)
        if not isinstance(batch, Mapping):
            raise TypeError(
                f"{self.caller}: a batch must be a dict of arrays by placeholder, got {type(batch).__name__}"
            )
        named: Batch = {}
        for key, value in batch.items():
            is_extra = isinstance(key, str) and key in self.extra
            name = key if is_extra else resolve_placeholder(self.sd, self.caller, key, named)
            named[name] = as_concrete(value, f"{self.caller}: placeholder {name!r}")
        return named

    def _map(self, parts: Any) -> dict[str, Any]:
        config = self.sd.get_training_config()
        batch: dict[str, Any] = {}
        if len(parts) > len(MAPPINGS):
            raise ValueError(
                f"{self.caller}: a batch that is a tuple must have at most 4 parts, got {len(parts)}"
            )
        for field, part in zip(MAPPINGS, parts, strict=False):
            if part is None:
                continue
            names = getattr(config, field, ())
            arrays = part if len(names) > 1 and isinstance(part, tuple | list) else [part]
            if len(arrays) != len(names):
                raise ValueError(
                    f"{self.caller}: a batch must be a dict, or a tuple whose arrays the TrainingConfig names, "
                    f"got {len(arrays)} for the {field} {list(names)}"
                )
            batch.update(zip(names, arrays, strict=True))
        return batch

    def _list_lengths(self, batch: Batch) -> dict[str, int]:
        """Return the lengths of the arrays that have a row for each example.

        The others are scalars, and those that fill a placeholder of fixed length beside another length.
        """
        lengths = {name: len(x) for name, x in batch.items() if x.ndim}
        free = {name: n for name, n in lengths.items() if self._find_fixed_length(name) != n}
        return free or (lengths if len(set(lengths.values())) == 1 else {})

    def _find_fixed_length(self, name: str) -> int | None:
        variable = self.sd._variables.get(name)
        dims = () if variable is None else variable._dims
        return dims[0] if dims and dims[0] >= 0 else None


class ArrayBatches(Batches):
    """A whole data set, which is cut along its first axis."""

    def __init__(
        self, sd: SameDiff, caller: str, extra: Collection[str], data: Any, size: int | None
    ) -> None:
        super().__init__(sd, caller, extra)
        arrays = self._name(data)
        lengths = self._list_lengths(arrays)
        if len(set(lengths.values())) > 1:
            raise ShapeError(
                f"{caller}: the placeholders' arrays must be equally long, got the lengths {lengths}"
            )
        self.length = max(lengths.values(), default=1)
        if not self.length:
            raise ValueError(f"{caller}: needs at least one example, got none for {list(lengths)}")
        self.size = min(
            self.length,
            check_integer(caller, "batch_size", self.length if size is None else size, 1),
        )
        self.count, self.source = -(-self.length // self.size), f"{self.length} examples"
        self.can_shuffle = self.count > 1
        self.cut = {name: arrays.pop(name) for name in lengths}
        self.shared = arrays
        for name in self.cut:
            fixed = self._find_fixed_length(name)
            if fixed is not None and (self.size != fixed or self.length % fixed):
                raise ShapeError(
                    f"{caller}: placeholder {name!r} needs every batch to have {fixed} examples, "
                    f"got {self.length} examples in batches of {self.size}"
                )

    def iterate_from(self, position: Position | None = None) -> Iterator[tuple[Batch, int]]:
        first, seed = (position["examples"], position["seed"]) if position else (0, None)
        order = None if seed is None else default_rng(seed).permutation(self.length)
        for start in range(first, self.length, self.size):
            stop = min(start + self.size, self.length)
            if order is None:
                batch: dict[str, Any] = {name: x[start:stop] for name, x in self.cut.items()}
            else:
                rows = order[start:stop]
                batch = {name: take(x, rows, axis=0) for name, x in self.cut.items()}
            yield batch | self.shared, stop - start


class BatchStream(Batches):
    """Batches that users have made: an iterable, or a function that gives one for each pass."""

    def __init__(self, sd: SameDiff, caller: str, extra: Collection[str], data: Any) -> None:
        super().__init__(sd, caller, extra)
        self.data = data
        self.is_one_shot = isinstance(data, Iterator)
        try:
            self.count = len(data) if isinstance(data, Sized) and not self.is_one_shot else None
        except TypeError:  # a loader has no length if its data set has none
            self.count = None
        self.source = "batches" if self.count is None else f"{self.count} batches"

    def iterate_from(self, position: Position | None = None) -> Iterator[tuple[Batch, int]]:
        source = self.data if isinstance(self.data, Iterable) else self.data()
        if isinstance(source, Mapping) or not isinstance(source, Iterable):
            raise TypeError(
                f"{self.caller}: a function as data must return an iterable of batches, got {type(source).__name__}"
            )
        batches = iter(source)
        done = position["batches"] if position else 0
        # The iterator that an epoch stopped in is past the batches that are done.
        if done and batches is not self.sd._unfinished:
            found = sum(1 for _ in itertools.islice(batches, done))
            if found < done:
                raise ValueError(
                    f"{self.caller}: needs more than the {done} batches that the unfinished epoch has "
                    f"had, got {found}; pass resume=False to begin a new one"
                )
        if position:
            self.sd._unfinished = batches if batches is self.data else None
        for given in batches:
            batch = self._name(given)
            done += 1
            yield batch, max(next(iter(self._list_lengths(batch).values()), 1), 1)
        if not done:
            raise ValueError(
                f"{self.caller}: needs at least one batch in each pass over the data, got none"
            )


def make_batches(
    sd: SameDiff, caller: str, data: Any, size: int | None, extra: Collection[str] = ()
) -> Batches:
    """Return the batches of what a user gave as data. `size` cuts only a whole data set."""
    is_pair = isinstance(data, tuple) and not any(isinstance(x, Mapping | tuple) for x in data)
    if isinstance(data, Mapping) or is_pair:
        return ArrayBatches(sd, caller, extra, data, size)
    if (
        isinstance(data, str)
        or hasattr(data, "shape")
        or not (isinstance(data, Iterable) or callable(data))
    ):
        raise TypeError(
            f"{caller}: data must be a dict of arrays by placeholder, or an iterable of them, "
            f"got {type(data).__name__}"
        )
    return BatchStream(sd, caller, extra, data)
