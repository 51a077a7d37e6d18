# The keys under which plans are cached.

def make_signature_key(list leaves, str what):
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


def make_pattern_key(list arrays, Size long) -> tuple:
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


def make_attrs_key(tuple attrs not None) -> tuple:
    """The attributes of an op, with each float as its bits."""
    return tuple([(bits64(x),) if type(x) is float else x for x in attrs])
