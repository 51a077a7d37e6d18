# Arrays and tensors. The handle of an array is the Tensor inside it.

ctypedef void (*Release)(void* context) noexcept

cdef struct OwnedTensor:  # a tensor without an array; its shape and strides follow
    Tensor tensor
    char* memory

cdef int64 nowhere  # where an empty array without an address points


cdef int check_spec(Call* call, int dtype, int rank, const Size* shape, Size least) noexcept nogil:
    cdef int axis
    if not 0 <= dtype < DTYPES:
        return fail(call, DTYPE_ERROR, "dtype must be a code from 0 to %d, got %d", DTYPES - 1, dtype)
    if not 0 <= rank <= MAX_RANK:
        return fail(call, SHAPE_ERROR, "rank must be from 0 to %d, got %d", MAX_RANK, rank)
    if rank and not shape:
        return fail(call, SHAPE_ERROR, "shape must have %d sizes, got NULL", rank)
    for axis in range(rank):
        if shape[axis] < least:
            return fail(call, SHAPE_ERROR, "axis %d must have a size of at least 0, got %d", axis, shape[axis])
    return 0


cdef int check_memory(Call* call, const Tensor* x) noexcept nogil:
    cdef Size size = itemsize(x.dtype)
    cdef int axis
    if <size_t>x.data % min(size, 8):
        return fail(call, VALUE_ERROR, "data must be aligned to %d bytes, got address %u", min(size, 8), x.data)
    for axis in range(x.rank):
        if x.shape[axis] > 1 and x.strides[axis] % size:
            return fail(call, VALUE_ERROR, "strides must be multiples of %d bytes, got %d", size, x.strides[axis])
    return 0


cdef Tensor* make_tensor(
    Call* call, int dtype, int rank, const Size* shape, void* data, const Size* strides
) noexcept nogil:
    """A tensor over `data`, or if that is NULL with memory of its own. On NULL, the failure is noted."""
    cdef OwnedTensor* made = NULL
    if check_spec(call, dtype, rank, shape, 0) == 0:
        made = <OwnedTensor*>malloc(sizeof(OwnedTensor) + 2 * rank * sizeof(Size))
        if not made:
            fail(call, MEMORY_ERROR, "cannot allocate a tensor")
    if status_of(call):
        return NULL
    cdef Tensor* x = &made.tensor
    made[0] = OwnedTensor(Tensor(<char*>data, <Size*>(made + 1), <Size*>(made + 1) + rank, rank, dtype), NULL)
    memcpy(x.shape, shape, rank * sizeof(Size))
    cdef Size size = plan_output(call, x, NULL)
    if size >= 0 and data:
        if strides:
            memcpy(x.strides, strides, rank * sizeof(Size))
        check_memory(call, x)
    elif size >= 0:
        x.data = made.memory = allocate_output(call, x, size)
    if status_of(call):
        free(made)
        return NULL
    return x


cdef void free_tensor(Tensor* x) noexcept nogil:
    if x:
        release((<OwnedTensor*>x).memory)
        free(x)


cdef int new_tensor(Tensor** x, int dtype, int rank, const Size* shape, void* data, const Size* strides) noexcept nogil:
    cdef Call call
    begin_call(&call, NULL, "new_tensor")
    if strides and not data:
        fail(&call, VALUE_ERROR, "strides must be NULL for new memory, which is row-major, got some")
    x[0] = make_tensor(&call, dtype, rank, shape, data, strides)
    return call.error


cdef object adopt(Tensor* x):
    cdef NDArray array
    try:
        if not x or not (<OwnedTensor*>x).memory:
            raise ValueError("adopt: needs a tensor whose memory nd4py allocated, got another; see wrap")
        array = new_header(x)
        array.memory, (<OwnedTensor*>x).memory = (<OwnedTensor*>x).memory, NULL
        return array
    finally:
        free_tensor(x)


cdef object new_array(int dtype, int rank, const Size* shape):
    cdef Call call
    begin_call(&call, NULL, "new_array")
    cdef Tensor* x = make_tensor(&call, dtype, rank, shape, NULL, NULL)
    check(call.error)
    return adopt(x)


@cython.final
cdef class ExternalOwner:
    """Gives foreign memory back when the last view of it goes."""

    cdef Release release
    cdef void* context

    def __dealloc__(self):
        if self.release:
            self.release(self.context)


cdef object wrap(
    void* data, int dtype, int rank, const Size* shape, const Size* strides, bint writable, Release release_memory,
    void* context
):
    cdef ExternalOwner owner = ExternalOwner()
    cdef Call call
    begin_call(&call, NULL, "wrap")
    cdef Tensor* x = make_tensor(&call, dtype, rank, shape, data if data else &nowhere, strides)
    check(call.error)
    cdef NDArray array
    try:
        if not data and size_of(x):
            raise ValueError(f"wrap: data must point to memory for shape {shape_of(x)}, got NULL")
        array = new_header(x)
    finally:
        free_tensor(x)
    owner.release, owner.context = release_memory, context
    array.owner, array.read_only = owner, not writable
    return array


cdef NDArray as_array(str name, object array):
    if type(array) is not NDArray:
        hint = "register_op, for code that graphs call" if isinstance(array, Operand) else "asarray"
        raise TypeError(f"{name}: needs an NDArray, got {type(array).__name__}; see nd.{hint}")
    return array


cdef inline Tensor* share_tensor(NDArray array) noexcept:
    fix_shape(array)  # the extension may read it at any time
    return &array.tensor


cdef const Tensor* reading(object array) except NULL:
    return share_tensor(as_array("reading", resolve_read(array)))


cdef Tensor* writing(object array) except NULL:
    if as_array("writing", resolve_write(array)).read_only:
        raise ValueError("writing: the array must be writable, got a read-only one")
    return share_tensor(export(<NDArray>array, "writing"))


cdef int dtype_of(const Tensor* x) noexcept nogil:
    return x.dtype


cdef int rank_of(const Tensor* x) noexcept nogil:
    return x.rank


cdef Size element_count(const Tensor* x) noexcept nogil:
    return size_of(x)


cdef const Size* sizes_of(const Tensor* x) noexcept nogil:
    return x.shape


cdef const Size* strides_of(const Tensor* x) noexcept nogil:
    return x.strides


cdef void* data_of(const Tensor* x) noexcept nogil:
    return x.data


cdef int check_kind(Call* call, const char* what, const Tensor* x, int dtype, int rank) noexcept nogil:
    """A `dtype` or a `rank` of -1 allows any."""
    if check_spec(call, max(dtype, 0), 0, NULL, 0) < 0:
        return -1
    if dtype >= 0 and x.dtype != dtype:
        return fail(call, DTYPE_ERROR, "%s must be %D, got %D", what, dtype, x.dtype)
    if rank >= 0 and x.rank != rank:
        return fail(call, SHAPE_ERROR, "%s must have %d dimensions, got shape %S", what, rank, x)
    return 0


cdef void* contiguous_data(const Tensor* x, int dtype, int rank) except NULL nogil:
    cdef Call call
    begin_call(&call, NULL, "a typed view")
    if not x:
        fail(&call, VALUE_ERROR, "needs a tensor, got NULL")
    elif check_kind(&call, "the tensor", x, dtype, rank) < 0:
        pass
    elif not x.data:
        fail(&call, VALUE_ERROR, "needs values, got a tensor without; a shape rule must first check data_of")
    elif not is_contiguous(x):
        fail(&call, VALUE_ERROR, "the tensor must be contiguous, got a strided one of shape %S", x)
    if call.error:
        raise_failure(&call)
    return x.data
