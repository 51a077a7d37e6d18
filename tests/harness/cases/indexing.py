"""The rows of indexing, scattering, sorting and sets."""

import numpy as np
from rows import Call, Row, X, cast, unary
from support import INTEGERS, NUMBERS, REALS

IDS = np.array([2, 0, 2, 2, 0])
ROWS_AT, COLUMNS_AT = np.array([[1], [-1], [1]]), np.array([0, 2, 0, -2])
MASK = np.array([[True, False, True], [False, False, True]])
KEY = (1, 2, -(2**63), -2, 2, 0, 0, 0, 0, 1, 0, 0)  # [2::-2, None, 1], as the engine encodes it
UFUNCS = {"add": np.add, "multiply": np.multiply, "min": np.minimum, "max": np.maximum}
TIES = Call(cast([2, 0, 1, 2, 0, 0, 1]), smooth=False)


def changed(x, key, values, mode="set"):
    result = x.copy()
    if mode == "set":
        result[key] = values
    else:
        UFUNCS[mode].at(result, key, values)
    return result


def scatter(x, values, indices, name, axis, mode):
    return changed(x, (*[slice(None)] * axis, *indices), values, mode)


def scattered(mode):
    def oracle(x, indices, updates, axis=0):
        return scatter(x, updates, [indices], "", axis, mode)

    calls = Call(X(3, 2), IDS, X(5, 2)), Call(X(2, 3), IDS, X(5), axis=1)
    return Row(oracle, *calls)


def segmented(mode):
    def oracle(data, ids, num_segments=None):
        count = ids.max(initial=-1) + 1 if num_segments is None else num_segments
        kind = data.dtype.kind
        ends = (-np.inf, np.inf) if kind in "fc" else (0, 1) if kind == "b" else None
        low, high = ends or (np.iinfo(data.dtype).min, np.iinfo(data.dtype).max)
        first = {"add": 0, "multiply": 1, "min": high, "max": low}[mode]
        return changed(
            np.full((count, *data.shape[ids.ndim :]), first, data.dtype), ids, data, mode
        )

    full = np.array([1, 0, 1, 2, 0])  # no segment is empty, so that every result is finite
    gaps = Call(X(5), IDS, num_segments=4, smooth=mode in ("add", "multiply"))
    calls = Call(X(5, 2), full), Call(X(2, 3), MASK * 1), Call(X(0, 2), IDS[:0]), gaps
    return Row(oracle, *calls)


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


def partitioned(function, x, kth, axis=-1):
    """Only what any partition agrees on: the values at `kth`, and the sum before the first."""
    result = function(x, kth, axis)
    if function.__name__ == "argpartition":
        result = x.__array_namespace__().take_along_axis(x, result, axis)
    return result.take(kth, axis), result.take(range(min(np.ravel(kth), default=0)), axis).sum(axis)


def partition_row(function, takes):
    calls = Call(X(3, 9), kth=(5, 2)), Call(X(300, 2), kth=(150,), axis=0)
    return Row(
        lambda x, **kth: partitioned(function, x, **kth),
        *calls,
        through=partitioned,
        takes=takes,
        roundings=64,
    )


def unique(*flags):
    return Row(
        lambda x: np.unique(x, *flags, equal_nan=False), Call(X(2, 4)), TIES, Call(X(0)), Call(X())
    )


SORTS = (Call(X(3, 150)), Call(X(4, 3), axis=0, descending=True), Call(X(2, 3), axis=None), TIES,
         Call(X(0, 2)), Call(X(2, 0)))  # fmt: skip
EVERYTHING = {"return_index": True, "return_inverse": True, "return_counts": True}

# fmt: off
ROWS = {
    "index": Row(lambda x, key: x[2::-2, None, 1], Call(X(4, 3, 2), key=KEY)),
    "update_slice": Row(lambda x, values, key: changed(x, np.s_[2::-2, None, 1], values),
                        Call(X(4, 3, 2), X(2, 1, 2), key=KEY), Call(X(4, 3, 2), X(), key=KEY)),
    "pick": Row(lambda x, indices, name, axis: x[(*[slice(None)] * axis, *indices)],
                Call(X(2, 3, 4, 2), [ROWS_AT, COLUMNS_AT], name="op", axis=1), Call(X(3, 2), [IDS], name="op", axis=0),
                Call(X(3, 2), [IDS[:0], 1], name="op", axis=0)),
    "scatter": Row(scatter, *(call for mode in ("set", *UFUNCS) for call in (
        Call(X(2, 3, 4, 2), X(3, 4, 2), [ROWS_AT, COLUMNS_AT], name="op", axis=1, mode=mode),
        Call(X(3, 17), X(), [IDS], name="op", axis=0, mode=mode),
        Call(X(3), cast([0, 2, 3, 2, 0]), [IDS], name="op", axis=0, mode=mode, smooth=mode in ("set", "multiply")),
    ))),
    "flatnonzero": unary(np.flatnonzero),
    "masked": Row(lambda x, mask: x[mask], Call(X(2, 3), MASK), Call(X(), True), Call(X(0), MASK[0, :0])),
    "sort": Row(sort, Call(X(3, 150)), Call(X(7), descending=True), takes=REALS),
    "argsort": Row(lambda x, head=None, descending=False: argsort(x, -1, descending)[..., :head], Call(X(3, 150)),
                   Call(X(2, 99), descending=True, head=5), takes=REALS),
    "nd4py.isin": Row(np.isin, Call(cast([[0, 1], [2, 3]]), cast([3, 0, 3])), Call(X(3), X(0)), takes=REALS),
    "nd4py.histogram": Row(lambda edges, x, weights: np.histogram(x * 1, edges, weights=weights)[0],
                           Call(np.float32([-1.5, 0.5, 2.5]), X(4, 9), np.arange(36.0).reshape(4, 9)), takes=REALS),
    "searchsorted": Row(np.searchsorted, Call(cast([0, 1, 1, 2]), X(3, 7)), Call(cast([0, 1, 1]), X(9), side="right"),
                        Call(X(0), X()), takes=REALS),
}

FUNCTIONS = {
    "nonzero": Row(np.nonzero, Call(X(2, 3, 4)), Call(X(0, 2)), Call(X(5))),
    "argwhere": Row(np.argwhere, Call(X(2, 3, 4)), Call(X()), Call(X(0))),
    "count_nonzero": Row(np.count_nonzero, Call(X(3, 4)), Call(X(3, 4), axis=-1, keepdims=True)),
    "where": Row(np.where, Call(MASK, X(2, 3), X()), Call(X(2, 3))),
    "searchsorted": Row(lambda a, v, sorter: np.searchsorted(a, v, sorter=sorter),
                        Call(cast([2, 0, 1]), X(5), sorter=[1, 2, 0]), takes=REALS),
    "take_along_axis": Row(np.take_along_axis, Call(X(3, 3), abs(ROWS_AT), axis=0), Call(X(3, 4), ROWS_AT),
                           Call(X(2, 2), IDS, axis=None)),
    "scatter_add": scattered("add"),
    "scatter_mul": scattered("multiply"),
    "scatter_min": scattered("min"),
    "scatter_max": scattered("max"),
    "segment_sum": segmented("add"),
    "segment_prod": segmented("multiply"),
    "segment_min": segmented("min"),
    "segment_max": segmented("max"),
    "segment_mean": Row(segment_mean, Call(X(5, 2), IDS)),
    "bincount": Row(lambda x, weights=None, **least: np.bincount(x.astype(int), weights, **least),
                    Call(X(9, low=0), smooth=False), Call(X(0), minlength=2, smooth=False),
                    takes=(REALS[0], *INTEGERS)),
    "one_hot": Row(lambda x, num_classes, axis: np.moveaxis(np.eye(num_classes)[x], -1, axis),
                   Call(X(2, 3, low=0), num_classes=5, axis=1, smooth=False), takes=INTEGERS),
    "sort": Row(sort, *SORTS),
    "argsort": Row(argsort, *SORTS),
    "lexsort": Row(np.lexsort, Call([X(2, 20), X(2, 20)]), Call([X(9, 2)], axis=0)),
    "partition": partition_row(np.partition, (REALS[0], *NUMBERS)),
    "argpartition": partition_row(np.argpartition, (REALS[0], *NUMBERS)),
    "top_k": Row(top_k, Call(X(3, 200), k=4), Call(X(5, 2), k=5, axis=0, largest=False), Call(X(3), k=0), takes=REALS),
    "unique": Row(np.unique, Call(X(2, 4)), Call(X(2, 9), **EVERYTHING), Call(X(0), **EVERYTHING),
                  Call(X(9, 2, low=0, high=1), axis=0, needs_sizes=True, **EVERYTHING)),
    "unique_values": unique(),
    "unique_counts": unique(False, False, True),
    "unique_inverse": unique(False, True),
    "unique_all": unique(True, True, True),
    "isin": Row(np.isin, Call(cast([[0, 1], [2, 3]]), cast([3, 0, 3]), smooth=False), Call(X(3), X(0), invert=True)),
}
# fmt: on
