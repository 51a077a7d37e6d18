"""The ops that NumPy lacks, written plainly in NumPy."""

import numpy as np


def in_double(formula, integers=np.float16):
    """Compute in float64 and round once, to the input's type promoted with `integers`."""

    def oracle(x, *others, **settings):
        dtype = x.dtype if x.dtype.kind == "f" else np.promote_types(x.dtype, integers)
        return formula(*(a.astype(float) for a in (x, *others)), **settings).astype(dtype)

    return oracle


def log_softmax(x, axis=-1):
    return x - np.log(np.exp(x).sum(axis, keepdims=True))


def sum_like(x, like):
    padded = (1,) * (x.ndim - like.ndim) + like.shape
    axes = tuple(axis for axis in range(x.ndim) if padded[axis] == 1)
    return x.sum(axes, dtype=x.dtype).reshape(like.shape)


def untake(values, indices, like, axis):
    result = np.zeros(like.size if axis is None else like.shape)
    np.add.at(result, (*[slice(None)] * ((axis or 0) % result.ndim), indices), values)
    return result.reshape(like.shape).astype(values.dtype)


def unique_with_counts(x, axis=None, index_dtype="int32"):
    keys = x.ravel().tolist() if axis is None else np.moveaxis(x, axis, 0).tolist()
    firsts = [place for place, key in enumerate(keys) if keys.index(key) == place]
    index = [firsts.index(keys.index(key)) for key in keys]
    counts = [index.count(number) for number in range(len(firsts))]
    return x.take(np.array(firsts, int), axis), *(np.array(a, index_dtype) for a in (index, counts))


def dynamic_partition(data, ids, num_partitions):
    return tuple(data[ids == k] for k in range(num_partitions))


def dynamic_partition_bp(data, ids, grads, num_partitions):
    result = np.zeros_like(data)
    for k in range(num_partitions):
        result[ids == k] = grads[k]
    return result, np.zeros_like(ids)


def dynamic_stitch(indices, data):
    rows = 1 + max(index.max(initial=-1) for index in indices)
    result = np.zeros((rows, *data[0].shape[indices[0].ndim :]), data[0].dtype)
    for index, part in zip(indices, data, strict=True):
        for place in np.ndindex(index.shape):
            result[index[place]] = part[place]
    return result
