# The keys under which plans are cached.

def exact_signature(list leaves, str what):
    """Give the dtypes and shapes, or None if a leaf is a variable, and the leaves as arrays."""
    cdef bint traced = False
    cdef list arrays = [], key = []
    cdef const Tensor* x
    cdef int axis
    for leaf in leaves:
        array = resolve(leaf) if type(leaf) is NDArray else to_operand(leaf, -1, what)
        arrays.append(array)
        if type(array) is not NDArray:
            traced = True
            continue
        x = &(<NDArray>array).tensor
        key.append(-1 - x.dtype - (DTYPES if is_python_scalar(leaf) else 0))
        for axis in range(x.rank):
            key.append(x.shape[axis])
    return None if traced else tuple(key), arrays


def pattern_signature(list arrays, Size long) -> tuple:
    """The dtypes and shapes, with each size above 1 replaced by a number that equal sizes share.

    Those numbers start at 2, and are odd for sizes above `long`.
    """
    cdef list key = [], sizes = []
    cdef const Tensor* x
    cdef Size size
    cdef int axis
    for array in arrays:
        x = &(<NDArray?>array).tensor
        key.append(-1 - x.dtype)
        for axis in range(x.rank):
            size = x.shape[axis]
            if size > 1 and size not in sizes:
                sizes.append(size)
            key.append(2 * sizes.index(size) + 2 + (size > long) if size > 1 else size)
    return tuple(key)


cdef enum:
    MAX_KEY = 96  # entries


cdef Size describe_values(values, list key, list arrays) except -2:
    cdef Size total = 0, size
    cdef const Tensor* x
    cdef int axis
    for value in values:
        kind = type(value)
        key.append(kind)
        if len(key) > MAX_KEY:
            return -1
        if kind is NDArray:
            x = &(<NDArray>value).tensor
            if not is_contiguous(x):
                return -1
            key.append(x.dtype)
            for axis in range(x.rank):
                key.append(x.shape[axis])
            arrays.append(value)
            total += size_of(x)
        elif kind is tuple or kind is list or kind is slice:
            items = (value.start, value.stop, value.step) if kind is slice else value
            key.append(len(items))
            size = describe_values(items, key, arrays)
            if size < 0:
                return -1
            total += size
        elif kind is float:
            key.append(<int64>bits64(value))
        elif value is None or kind is int or kind is str or kind is bool or kind is DataType or value is Ellipsis:
            key.append(value)
        else:
            return -1
    return total


def call_signature(tuple args, dict kwargs) -> tuple:
    """Give a key, the arrays among the arguments, and their total size.

    The key is None unless the arguments are row-major arrays and a few plain values, outside any trace.
    """
    if has_mode():
        return None, [], 0
    cdef list key = list(kwargs), arrays = []
    cdef Size size = describe_values((*args, *kwargs.values()) if kwargs else args, key, arrays)
    return tuple(key) if size >= 0 else None, arrays, size
