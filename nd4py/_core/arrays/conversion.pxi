# asarray: scalars, nested sequences and foreign arrays become NDArrays.

cdef inline bint is_sequence(object value) noexcept:
    return isinstance(value, (list, tuple, range))


cdef object as_leaf(object value, str op_name):
    """A Python scalar or an NDArray."""
    if is_python_scalar(value) or type(value) is NDArray:
        return value
    if isinstance(value, Operand):
        raise GraphError(f"{op_name}: needs values, got a graph variable; join variables with nd.stack")
    if isinstance(value, int):
        return int(value)
    if isinstance(value, (float, complex)):
        # A subclass, such as NumPy's float64, is not weak.
        value = float(value) if isinstance(value, float) else complex(value)
        return scalar_array(value, default_dtype(value), op_name)
    return import_foreign(value, op_name)


cdef int collect(object value, Tensor* found, int depth, list leaves, str op_name) except -1:
    """Append the leaves in order. The first leaf fixes the shape; until then found.dtype is -1."""
    cdef const Tensor* x = NULL
    cdef Size size
    cdef int axis, rank = 1
    cdef bint sequence = is_sequence(value)
    if sequence:
        value = tuple(value)  # the leaves' own code cannot change it under us
    else:
        value = as_leaf(value, op_name)
        x = &(<NDArray>value).tensor if type(value) is NDArray else NULL
        rank = x.rank if x else 0
    if found.dtype < 0:
        found.rank = depth + rank
        if found.rank > MAX_RANK:
            raise ShapeError(f"{op_name}: an array has at most {MAX_RANK} dimensions, got deeper nesting")
    cdef bint ragged = depth + rank > found.rank or (not (sequence and value) and depth + rank != found.rank)
    for axis in range(0 if ragged else rank):
        size = len(value) if sequence else x.shape[axis]
        if found.dtype < 0:
            found.shape[depth + axis] = size
        ragged = ragged or found.shape[depth + axis] != size
    if ragged:
        got = f"{len(value)} items" if sequence else f"shape {shape_of(x) if x else ()}"
        raise ShapeError(
            f"{op_name}: nested sequences must not be ragged: "
            f"expected shape {shape_of(found)[depth:]} at depth {depth}, got {got}"
        )
    if sequence and value:
        for item in <tuple>value:
            collect(item, found, depth + 1, leaves, op_name)
    elif sequence:
        found.dtype = FLOAT64
    else:
        found.dtype = promote(max(found.dtype, BOOL), x.dtype if x else default_dtype(value))
        leaves.append(value)
    return 0


cdef NDArray from_nested(object value, int dtype, str op_name):
    cdef Size shape[MAX_RANK]
    cdef Tensor found = Tensor(NULL, &shape[0], NULL, 0, -1)
    cdef list leaves = []
    cdef bytes name = op_name.encode()
    collect(value, &found, 0, leaves, op_name)
    cdef NDArray array = blank(&found, found.dtype if dtype < 0 else dtype, False, name)
    cdef Tensor part = array.tensor
    cdef const Tensor* x
    for leaf in leaves:
        if type(leaf) is NDArray:
            x = &(<NDArray>leaf).tensor
            check_cast(x.dtype, part.dtype, op_name)
            part.rank, part.shape, part.strides = x.rank, x.shape, array.tensor.strides + found.rank - x.rank
            copy_into(&part, x, name)
            part.data += size_of(x) * itemsize(part.dtype)
        else:
            store_number(leaf, part.dtype, part.data, op_name)
            part.data += itemsize(part.dtype)
    return array


cdef int check_cast(int source, int target, str op_name) except -1:
    if source >= COMPLEX64 and BOOL < target < COMPLEX64:
        raise DataTypeError(
            f"{op_name}: a cast from {DATA_TYPES[source]} to {DATA_TYPES[target]} would lose the imaginary part"
        )
    return 0


cdef NDArray to_array(object value, int dtype, str op_name):
    """Python numbers take `dtype` unless it is -1; arrays keep their own type and their memory."""
    if is_sequence(value):
        return from_nested(value, dtype, op_name)
    value = as_leaf(value, op_name)
    if type(value) is NDArray:
        return value
    return scalar_array(value, default_dtype(value) if dtype < 0 else dtype, op_name)


def asarray(obj, /, dtype=None, order=None, *, device=None, copy=None):
    """Return `obj` as an array, sharing its memory where that is possible.

    `obj` is a number, nested lists or tuples, a buffer such as a NumPy array, or an object with
    `__array__`. `order` is "C" or "F". `copy=True` always copies; `copy=False` raises a
    `ValueError` rather than copy.

    >>> nd.asarray([[1, 2], [3, 4]], dtype=nd.float32)
    NDArray([[1., 2.],
             [3., 4.]], dtype=float32)
    """
    cdef int code = -1 if dtype is None else dtype_code(dtype, "asarray")
    if device is not None:
        check_device("asarray", device)
    if type(obj) is not NDArray and isinstance(obj, Operand):
        return operators.astype.apply([obj], (obj.dtype if code < 0 else dtype, False))
    cdef NDArray array = to_array(obj, code, "asarray")
    cdef Tensor* x = &array.tensor
    cdef bint fresh = array is not obj and array.owner is None
    cdef bint fortran = is_fortran(x) and not is_contiguous(x) if order is None else is_fortran_order(order, "asarray")
    code = x.dtype if code < 0 else code
    cdef bint suits = code == x.dtype and (order is None or (is_fortran(x) if fortran else is_contiguous(x)))
    if copy is not None and not copy and (fresh or not suits):
        raise ValueError(f"asarray: copy is False, but this {type(obj).__name__} cannot be used without a copy")
    if suits and (fresh or not copy):
        return array
    check_cast(x.dtype, code, "asarray")
    return copy_of(x, code, fortran, b"asarray")


def as_operand(value, str what, dtype=None):
    """`value` as an array or a variable; `what` begins any error. Only Python numbers take `dtype`."""
    if isinstance(value, Operand):
        return value
    return to_array(value, -1 if dtype is None else dtype_code(dtype, what), what)
