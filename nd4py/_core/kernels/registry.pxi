# The table of primitives, and the small rules that their shape inference shares.

KERNELS = {}


cdef Primitive* define(
    str name, Stage infer, Stage execute, Stage view=NULL, int flags=0
) except NULL:
    cdef Kernel kernel = Kernel()
    kernel.primitive = Primitive(infer, view, execute, NULL, 1, flags, NULL)
    KERNELS[name] = kernel
    return &kernel.primitive


cdef inline bint broadcast_size(Size* size, Size other) noexcept nogil:
    if other == size[0] or other == 1:
        return True
    if size[0] == 1 or (size[0] < 0 and other >= 0):
        size[0] = other
    elif size[0] < 0:
        size[0] = UNKNOWN  # either may turn out to be 1
    elif other >= 0:
        return False
    return True


cdef inline bint broadcast_into(Size* shape, int rank, const Tensor* x, int x_rank) noexcept nogil:
    """Broadcast `shape` with the first `x_rank` axes of x."""
    cdef int axis
    for axis in range(x_rank):
        if not broadcast_size(&shape[rank - x_rank + axis], x.shape[axis]):
            return False
    return True


cdef int check_axis(Call* call, int64 axis, int rank) noexcept nogil:
    """The axis counted from the front, or -1 after `fail`."""
    if not -rank <= axis < rank:
        return fail(call, AXIS_ERROR, "axis %d is out of range for %d dimensions", axis, rank)
    return axis + rank if axis < 0 else axis


cdef int64 axis_mask(Call* call, const Attr* axes, int rank) noexcept nogil:
    """A bit for each of the axes, where None means all; -1 after `fail`."""
    cdef int64 mask = 0
    cdef Size index
    cdef int axis
    if axes.count < 0:
        return ((<int64>1) << rank) - 1
    for index in range(axes.count):
        axis = check_axis(call, axes.items[index], rank)
        if axis < 0:
            return -1
        if mask >> axis & 1:
            return fail(call, SHAPE_ERROR, "axis must not repeat an axis, got %L", axes)
        mask |= (<int64>1) << axis
    return mask


cdef int check_rank(Call* call, Size rank) noexcept nogil:
    if rank > MAX_RANK:
        return fail(call, SHAPE_ERROR, "an array has at most %d dimensions, got %d", MAX_RANK, rank)
    return 0


cdef int check_integers(Call* call, const Tensor* x, const char* what) noexcept nogil:
    if not is_integer(x.dtype) and not (x.dtype == FLOAT64 and size_of(x) == 0):  # [] is float64
        return fail(call, DTYPE_ERROR, "%s must be integers, got %D", what, x.dtype)
    return 0


cdef inline void append_axes(Tensor* out, const Tensor* x, int first, int last) noexcept nogil:
    cdef int axis
    for axis in range(first, last):
        out.shape[out.rank] = x.shape[axis]
        out.rank += 1


cdef inline int count_inputs(Call* call) noexcept nogil:
    return call.input_count


cdef int fill_zeros(Call* call, const Tensor* out) noexcept nogil:
    cdef complex128 zero = 0
    cdef Tensor source = Tensor(<char*>&zero, NULL, NULL, 0, out.dtype)
    return copy_tensor(call, out, &source)


cdef inline Tensor* alias(TensorStorage* storage, const Tensor* x) noexcept nogil:
    storage.tensor = Tensor(x.data, &storage.shape[0], &storage.strides[0], x.rank, x.dtype)
    memcpy(storage.shape, x.shape, x.rank * sizeof(Size))
    memcpy(storage.strides, x.strides, x.rank * sizeof(Size))
    return &storage.tensor


cdef Tensor* new_temporary(Call* call, TensorStorage* storage, const Tensor* like, int dtype) noexcept nogil:
    """An uninitialised contiguous tensor that lasts for the call, or NULL after `fail`."""
    cdef Tensor* result = alias(storage, like)
    result.dtype, result.data = dtype, scratch_alloc(call, size_of(like), itemsize(dtype))
    return result if result.data and plan_output(call, result, NULL) >= 0 else NULL


cdef Tensor* make_packed(Call* call, TensorStorage* storage, const Tensor* x, int dtype) noexcept nogil:
    """x as a contiguous tensor of `dtype`, or NULL after `fail`."""
    cdef Tensor* result = alias(storage, x)
    result.dtype, result.data = dtype, make_contiguous(call, x, dtype)
    return result if result.data and plan_output(call, result, NULL) >= 0 else NULL


cdef Tensor* make_flat(Call* call, TensorStorage* storage, const Tensor* x) noexcept nogil:
    """x as a vector, copied only if no single stride reaches its elements; NULL after `fail`."""
    cdef StridedIter iterator
    iter_add_axes(&iterator, x, 0, x.rank)
    storage.tensor = Tensor(x.data, &storage.shape[0], &storage.strides[0], 1, x.dtype)
    storage.shape[0], storage.strides[0] = size_of(x), iterator.strides[0]
    if iterator.rank > 1:
        storage.tensor.data, storage.strides[0] = make_contiguous(call, x, x.dtype), iterator.itemsize
    return &storage.tensor if storage.tensor.data else NULL
