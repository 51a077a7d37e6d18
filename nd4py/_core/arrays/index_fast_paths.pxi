# The commonest keys, whose cost is all overhead. Other keys, and all errors, are left to indexing.pxi.

cdef extern from "Python.h":
    ctypedef struct PySliceObject:
        PyObject* start
        PyObject* stop
        PyObject* step
    PyTypeObject PySlice_Type
    bint is_exact_tuple "PyTuple_CheckExact"(PyObject* value)
    Size count_items "PyTuple_GET_SIZE"(PyObject* items)
    PyObject** get_items "PySequence_Fast_ITEMS"(PyObject* items)

cdef enum:
    OTHER_KEY, VIEW_KEY, COPY_KEY, ELEMENT_KEY

cdef struct SmallTensor:
    Tensor tensor
    Size shape[INLINE_RANK]
    Size strides[INLINE_RANK]


cdef inline bint read_int(PyObject* value, int64* to) noexcept:
    """Read a Python integer, or an integer array with no axes, if it fits."""
    cdef int overflow
    if is_exact_int(value):
        to[0] = as_integer(value, &overflow)
        return not overflow
    if not is_array(value) or watch_count:
        return False
    cdef const Tensor* x = &(<NDArray>value).tensor
    if x.rank or not is_integer(x.dtype):
        return False
    loops.casts[x.dtype][INT64](1, <char*>to, x.data, NULL, NULL)
    return x.dtype != UINT64 or to[0] >= 0


cdef inline bint read_bound(PyObject* bound, int64 missing, int64* to) noexcept:
    to[0] = missing
    return bound == <PyObject*>None or read_int(bound, to)


cdef inline bint read_plain_slice(PySliceObject* bounds, int64* to) noexcept:
    """Start, stop and step as PySlice_Unpack gives them, which is slow."""
    return (
        read_bound(bounds.step, 1, to + 2) and to[2] != 0 and to[2] >= -LARGEST
        and read_bound(bounds.start, 0 if to[2] > 0 else LARGEST, to)
        and read_bound(bounds.stop, LARGEST if to[2] > 0 else -LARGEST - 1, to + 1)
    )


cdef inline int apply_plain_key(const Tensor* x, PyObject* key, SmallTensor* part) noexcept:
    """Set the part of x at a key of integers, slices and None, and give the kind of that key."""
    cdef PyObject** entries = get_items(key) if is_exact_tuple(key) else &key
    cdef Size index, size, count = count_items(key) if is_exact_tuple(key) else 1
    cdef int64 bounds[3]
    cdef char* data = x.data
    cdef int axis = 0, rank = 0, kind = VIEW_KEY
    for index in range(count):
        if entries[index] == <PyObject*>None and rank < INLINE_RANK:
            part.shape[rank], part.strides[rank] = 1, 0
            rank += 1
            continue
        if axis == x.rank:
            return OTHER_KEY
        size = x.shape[axis]
        if type_of(entries[index]) == &PySlice_Type:
            if rank == INLINE_RANK or not read_plain_slice(<PySliceObject*>entries[index], bounds):
                return OTHER_KEY
            size = clip_slice(size, <Size*>bounds, bounds[1], bounds[2])
            part.shape[rank], part.strides[rank] = size, x.strides[axis] * (bounds[2] if size > 1 else 1)
            rank += 1
        elif read_int(entries[index], bounds) and -size <= bounds[0] < size:
            bounds[0] += size if bounds[0] < 0 else 0
            if is_array(entries[index]) and not get_state(<NDArray>entries[index]) & SCALAR:
                kind = COPY_KEY
        else:
            return OTHER_KEY
        data += bounds[0] * x.strides[axis] if size else 0
        axis += 1
    if rank + x.rank - axis > INLINE_RANK:
        return OTHER_KEY
    while axis < x.rank:
        part.shape[rank], part.strides[rank] = x.shape[axis], x.strides[axis]
        rank, axis = rank + 1, axis + 1
    part.tensor = Tensor(data, &part.shape[0], &part.strides[0], rank, x.dtype)
    return kind if rank else ELEMENT_KEY


cdef inline bint is_index_vector(NDArray x, object key, Size most) except -1:
    """Whether the key has at most so many contiguous int64 indices into a vector."""
    if not (is_eager(x) and is_eager(key) and x.tensor.rank == 1):
        return False
    cdef const Tensor* indices = &(<NDArray>key).tensor
    return indices.dtype == INT64 and indices.rank > 0 and size_of(indices) <= most and is_contiguous(indices)


cdef inline bint find_offset(Size index, Size size, Size stride, Size* offset) noexcept:
    index += size if index < 0 else 0
    offset[0] = index * stride
    return <size_t>index < <size_t>size


cdef NDArray try_take(NDArray x, object key):
    """In one pass, which checks each index as it uses it."""
    if not is_index_vector(x, key, 2 * TASK_WORK):
        return None
    cdef const int64* indices = <int64*>(<NDArray>key).tensor.data
    cdef Size i, offset, size = x.tensor.shape[0], stride = x.tensor.strides[0]
    cdef int dtype = x.tensor.dtype
    cdef NDArray out = new_empty(&(<NDArray>key).tensor, dtype, False, b"index")
    cdef const char* source = x.tensor.data
    cdef char* to = out.tensor.data
    for i in range(size_of(&out.tensor)):
        if not find_offset(indices[i], size, stride, &offset):
            return None
        copy_item(to + i * itemsize(dtype), source + offset, dtype)
    return out


cdef bint try_put(NDArray x, object key, NDArray values) except -1:
    cdef Size offsets[SMALL_SIZE]
    cdef Run run
    if values.tensor.dtype != x.tensor.dtype or not is_index_vector(x, key, SMALL_SIZE):
        return False
    if not as_run(&values.tensor, &(<NDArray>key).tensor, &run) or may_overlap(&values.tensor, &x.tensor):
        return False
    cdef const int64* indices = <int64*>(<NDArray>key).tensor.data
    cdef Size i, count = size_of(&(<NDArray>key).tensor)
    for i in range(count):
        if not find_offset(indices[i], x.tensor.shape[0], x.tensor.strides[0], &offsets[i]):
            return False
    note_write(x)
    for i in range(count):
        copy_item(x.tensor.data + offsets[i], run.data + i * run.stride, run.dtype)
    return True


cdef bint try_put_by_mask(NDArray x, object key, NDArray values) except -1:
    """`x[key] = values` for a mask of x's shape, in one or two ops."""
    if not (is_eager(x) and is_eager(key, BOOL) and is_same_shape(&x.tensor, &(<NDArray>key).tensor)):
        return False
    if values.tensor.rank == 0 and values.tensor.dtype == x.tensor.dtype:
        operators.where.apply((key, values, x), (), x)
        return True
    flat = try_ravel(x) if values.tensor.rank == 1 and x.tensor.rank else None
    if flat is not None:
        operators.scatter.apply((flat, values, apply_unary(operators.flatnonzero, key)), ("index", 0, "set"), flat)
    return flat is not None
