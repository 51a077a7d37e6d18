"""The rows of indexing, scattering, sorting and sets."""

import numpy as np
from opinfo import Call, OpInfo, RandomInput, cast, unary
from support import INTEGERS, NUMBERS, REALS

IDS = np.array([2, 0, 2, 2, 0])
ROWS_AT, COLUMNS_AT = np.array([[1], [-1], [1]]), np.array([0, 2, 0, -2])
MASK = np.array([[True, False, True], [False, False, True]])
KEY = (1, 2, -(2**63), -2, 2, 0, 0, 0, 0, 1, 0, 0)  # [2::-2, None, 1], as the engine encodes it
UFUNCS = {"add": np.add, "multiply": np.multiply, "min": np.minimum, "max": np.maximum}
TIES = Call(cast([2, 0, 1, 2, 0, 0, 1]), smooth=False)


def update_at(x, key, values, mode="set"):
    result = x.copy()
    if mode == "set":
        result[key] = values
    else:
        UFUNCS[mode].at(result, key, values)
    return result


def scatter(x, values, indices, name, axis, mode):
    return update_at(x, (*[slice(None)] * axis, *indices), values, mode)


def make_scatter_oracle(mode):
    def oracle(x, indices, updates, axis=0):
        return scatter(x, updates, [indices], "", axis, mode)

    calls = (
        Call(RandomInput(3, 2), IDS, RandomInput(5, 2)),
        Call(RandomInput(2, 3), IDS, RandomInput(5), axis=1),
    )
    return OpInfo(oracle, *calls)


def make_segment_oracle(mode):
    def oracle(data, ids, num_segments=None):
        count = ids.max(initial=-1) + 1 if num_segments is None else num_segments
        kind = data.dtype.kind
        ends = (-np.inf, np.inf) if kind in "fc" else (0, 1) if kind == "b" else None
        low, high = ends or (np.iinfo(data.dtype).min, np.iinfo(data.dtype).max)
        first = {"add": 0, "multiply": 1, "min": high, "max": low}[mode]
        return update_at(
            np.full((count, *data.shape[ids.ndim :]), first, data.dtype), ids, data, mode
        )

    full = np.array([1, 0, 1, 2, 0])  # no segment is empty, so that every result is finite
    gaps = Call(RandomInput(5), IDS, num_segments=4, smooth=mode in ("add", "multiply"))
    calls = (
        Call(RandomInput(5, 2), full),
        Call(RandomInput(2, 3), MASK * 1),
        Call(RandomInput(0, 2), IDS[:0]),
        gaps,
    )
    return OpInfo(oracle, *calls)


def segment_mean(data, ids):
    return np.stack(
        [data[ids == k].mean(0) if k in ids else 0 * data[:1].mean(0) for k in range(3)]
    )


def argsort(x, axis=-1, descending=False):
    if not descending:
        return np.argsort(x, axis, stable=True)
    return x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, stable=True), axis)


def sort(x, axis=-1, descending=False):
    return np.take_along_axis(
        x if axis is not None else x.ravel(), argsort(x, axis, descending), axis or 0
    )


def top_k(x, k, axis=-1, largest=True):
    order = argsort(x, axis, largest).take(range(k), axis)
    return np.take_along_axis(x, order, axis), order


def summarise_partition(function, x, kth, axis=-1):
    """Only what any partition agrees on: the values at `kth`, and the sum before the first."""
    result = function(x, kth, axis)
    if function.__name__ == "argpartition":
        result = x.__array_namespace__().take_along_axis(x, result, axis)
    return result.take(kth, axis), result.take(range(min(np.ravel(kth), default=0)), axis).sum(axis)


def partition_row(function, takes):
    calls = Call(RandomInput(3, 9), kth=(5, 2)), Call(RandomInput(300, 2), kth=(150,), axis=0)
    return OpInfo(
        lambda x, **kth: summarise_partition(function, x, **kth),
        *calls,
        through=summarise_partition,
        takes=takes,
        roundings=64,
    )


def unique(*flags):
    return OpInfo(
        lambda x: np.unique(x, *flags, equal_nan=False),
        Call(RandomInput(2, 4)),
        TIES,
        Call(RandomInput(0)),
        Call(RandomInput()),
    )


SORTS = (
    Call(RandomInput(3, 150)),
    Call(RandomInput(4, 3), axis=0, descending=True),
    Call(RandomInput(2, 3), axis=None),
    TIES,
    Call(RandomInput(0, 2)),
    Call(RandomInput(2, 0)),
)
EVERYTHING = {"return_index": True, "return_inverse": True, "return_counts": True}

OPS = {
    "index": OpInfo(lambda x, key: x[2::-2, None, 1], Call(RandomInput(4, 3, 2), key=KEY)),
    "update_slice": OpInfo(
        lambda x, values, key: update_at(x, np.s_[2::-2, None, 1], values),
        Call(RandomInput(4, 3, 2), RandomInput(2, 1, 2), key=KEY),
        Call(RandomInput(4, 3, 2), RandomInput(), key=KEY),
    ),
    "pick": OpInfo(
        lambda x, indices, name, axis: x[(*[slice(None)] * axis, *indices)],
        Call(RandomInput(2, 3, 4, 2), [ROWS_AT, COLUMNS_AT], name="op", axis=1),
        Call(RandomInput(3, 2), [IDS], name="op", axis=0),
        Call(RandomInput(3, 2), [IDS[:0], 1], name="op", axis=0),
    ),
    "scatter": OpInfo(
        scatter,
        *(
            call
            for mode in ("set", *UFUNCS)
            for call in (
                Call(
                    RandomInput(2, 3, 4, 2),
                    RandomInput(3, 4, 2),
                    [ROWS_AT, COLUMNS_AT],
                    name="op",
                    axis=1,
                    mode=mode,
                ),
                Call(RandomInput(3, 17), RandomInput(), [IDS], name="op", axis=0, mode=mode),
                Call(
                    RandomInput(3),
                    cast([0, 2, 3, 2, 0]),
                    [IDS],
                    name="op",
                    axis=0,
                    mode=mode,
                    smooth=mode in ("set", "multiply"),
                ),
            )
        ),
    ),
    "flatnonzero": unary(np.flatnonzero),
    "masked": OpInfo(
        lambda x, mask: x[mask],
        Call(RandomInput(2, 3), MASK),
        Call(RandomInput(), True),
        Call(RandomInput(0), MASK[0, :0]),
    ),
    "sort": OpInfo(
        sort, Call(RandomInput(3, 150)), Call(RandomInput(7), descending=True), takes=REALS
    ),
    "argsort": OpInfo(
        lambda x, head=None, descending=False: argsort(x, -1, descending)[..., :head],
        Call(RandomInput(3, 150)),
        Call(RandomInput(2, 99), descending=True, head=5),
        takes=REALS,
    ),
    "nd4py.isin": OpInfo(
        np.isin,
        Call(cast([[0, 1], [2, 3]]), cast([3, 0, 3])),
        Call(RandomInput(3), RandomInput(0)),
        takes=REALS,
    ),
    "nd4py.histogram": OpInfo(
        lambda edges, x, weights: np.histogram(x * 1, edges, weights=weights)[0],
        Call(np.float32([-1.5, 0.5, 2.5]), RandomInput(4, 9), np.arange(36.0).reshape(4, 9)),
        takes=REALS,
    ),
    "searchsorted": OpInfo(
        np.searchsorted,
        Call(cast([0, 1, 1, 2]), RandomInput(3, 7)),
        Call(cast([0, 1, 1]), RandomInput(9), side="right"),
        Call(RandomInput(0), RandomInput()),
        takes=REALS,
    ),
}

FUNCTIONS = {
    "nonzero": OpInfo(
        np.nonzero, Call(RandomInput(2, 3, 4)), Call(RandomInput(0, 2)), Call(RandomInput(5))
    ),
    "argwhere": OpInfo(
        np.argwhere, Call(RandomInput(2, 3, 4)), Call(RandomInput()), Call(RandomInput(0))
    ),
    "count_nonzero": OpInfo(
        np.count_nonzero, Call(RandomInput(3, 4)), Call(RandomInput(3, 4), axis=-1, keepdims=True)
    ),
    "where": OpInfo(
        np.where, Call(MASK, RandomInput(2, 3), RandomInput()), Call(RandomInput(2, 3))
    ),
    "searchsorted": OpInfo(
        lambda a, v, sorter: np.searchsorted(a, v, sorter=sorter),
        Call(cast([2, 0, 1]), RandomInput(5), sorter=[1, 2, 0]),
        takes=REALS,
    ),
    "take_along_axis": OpInfo(
        np.take_along_axis,
        Call(RandomInput(3, 3), abs(ROWS_AT), axis=0),
        Call(RandomInput(3, 4), ROWS_AT),
        Call(RandomInput(2, 2), IDS, axis=None),
    ),
    "scatter_add": make_scatter_oracle("add"),
    "scatter_mul": make_scatter_oracle("multiply"),
    "scatter_min": make_scatter_oracle("min"),
    "scatter_max": make_scatter_oracle("max"),
    "segment_sum": make_segment_oracle("add"),
    "segment_prod": make_segment_oracle("multiply"),
    "segment_min": make_segment_oracle("min"),
    "segment_max": make_segment_oracle("max"),
    "segment_mean": OpInfo(segment_mean, Call(RandomInput(5, 2), IDS)),
    "bincount": OpInfo(
        lambda x, weights=None, **least: np.bincount(x.astype(int), weights, **least),
        Call(RandomInput(9, low=0), smooth=False),
        Call(RandomInput(0), minlength=2, smooth=False),
        takes=(REALS[0], *INTEGERS),
    ),
    "one_hot": OpInfo(
        lambda x, num_classes, axis: np.moveaxis(np.eye(num_classes)[x], -1, axis),
        Call(RandomInput(2, 3, low=0), num_classes=5, axis=1, smooth=False),
        takes=INTEGERS,
    ),
    "sort": OpInfo(sort, *SORTS),
    "argsort": OpInfo(argsort, *SORTS),
    "lexsort": OpInfo(
        np.lexsort,
        Call([RandomInput(2, 20), RandomInput(2, 20)]),
        Call([RandomInput(9, 2)], axis=0),
    ),
    "partition": partition_row(np.partition, (REALS[0], *NUMBERS)),
    "argpartition": partition_row(np.argpartition, (REALS[0], *NUMBERS)),
    "top_k": OpInfo(
        top_k,
        Call(RandomInput(3, 200), k=4),
        Call(RandomInput(5, 2), k=5, axis=0, largest=False),
        Call(RandomInput(3), k=0),
        takes=REALS,
    ),
    "unique": OpInfo(
        np.unique,
        Call(RandomInput(2, 4)),
        Call(RandomInput(2, 9), **EVERYTHING),
        Call(RandomInput(0), **EVERYTHING),
        Call(RandomInput(9, 2, low=0, high=1), axis=0, needs_sizes=True, **EVERYTHING),
    ),
    "unique_values": unique(),
    "unique_counts": unique(False, False, True),
    "unique_inverse": unique(False, True),
    "unique_all": unique(True, True, True),
    "isin": OpInfo(
        np.isin,
        Call(cast([[0, 1], [2, 3]]), cast([3, 0, 3]), smooth=False),
        Call(RandomInput(3), RandomInput(0), invert=True),
    ),
}
