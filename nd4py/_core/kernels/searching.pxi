# searchsorted(table, values, side): binary search, in which NaN is greater than any number.

cdef enum:
    ABREAST = 8  # searches, whose places fit the registers

ctypedef fused searchable:
    int32
    int64
    uint64
    float32
    float64

cdef struct Searching:
    const Tensor* table
    const char* values
    int64* out
    bint right


cdef inline void search_batch(
    const Tensor* table, const searchable* values, int64* out, Size n, bint right
) noexcept nogil:
    """Several searches for numbers go in step, so that their cache misses overlap."""
    cdef Size found[ABREAST]
    cdef Size remaining = table.shape[0], stride = table.strides[0], step, i
    cdef const char* entries
    cdef searchable entry
    for i in range(n):
        found[i] = 0
    while remaining:
        step = (remaining + 1) // 2
        remaining -= step
        entries = table.data + (step - 1) * stride
        for i in range(n):
            entry = (<const searchable*>(entries + found[i] * stride))[0]
            found[i] += step & -<Size>(entry <= values[i] if right else entry < values[i])
    for i in range(n):
        out[i] = found[i]


cdef inline void search_range(const Searching* s, const searchable* values, Size first, Size last) noexcept nogil:
    cdef Size i = first
    cdef searchable greatest
    while i + ABREAST <= last:
        if s.right:
            search_batch(s.table, values + i, s.out + i, ABREAST, True)
        else:
            search_batch(s.table, values + i, s.out + i, ABREAST, False)
        i += ABREAST
    search_batch(s.table, values + i, s.out + i, last - i, s.right)
    if searchable is float32 or searchable is float64:
        greatest = math.INFINITY
        for i in range(first, last):
            if values[i] != values[i] and s.right:
                s.out[i] = s.table.shape[0]
            elif values[i] != values[i]:
                search_batch[searchable](s.table, &greatest, s.out + i, 1, True)


cdef void search_values(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    cdef const Searching* s = <const Searching*>job
    if s.table.dtype == INT32:
        search_range[int32](s, <const int32*>s.values, first, last)
    elif s.table.dtype == INT64:
        search_range[int64](s, <const int64*>s.values, first, last)
    elif s.table.dtype == UINT64:
        search_range[uint64](s, <const uint64*>s.values, first, last)
    elif s.table.dtype == FLOAT32:
        search_range[float32](s, <const float32*>s.values, first, last)
    else:
        search_range[float64](s, <const float64*>s.values, first, last)


cdef int infer_searchsorted(Call* call) noexcept nogil:
    cdef int dtype = promote(call.inputs[0].dtype, call.inputs[1].dtype)
    if dtype >= COMPLEX64:
        return fail(call, DTYPE_ERROR, "the values must be real, got %D", dtype)
    if call.inputs[0].rank != 1:
        return fail(call, SHAPE_ERROR, "the sorted array must have one dimension, got shape %S", call.inputs[0])
    set_like(call.outputs[0], call.inputs[1], INT64)
    return 0


cdef int execute_searchsorted(Call* call) noexcept nogil:
    cdef Owned room
    cdef Tensor* table = call.inputs[0]
    cdef int dtype = max(working_dtype(promote(table.dtype, call.inputs[1].dtype)), INT32)
    dtype = INT64 if dtype == UINT32 else dtype
    if table.dtype != dtype:
        table = packed(call, &room, table, dtype)
    cdef const char* values = dense(call, call.inputs[1], dtype)
    cdef Searching s = Searching(table, values, <int64*>call.outputs[0].data, call.attrs[0].value)
    return -1 if call.error else parallel_for(call, search_values, &s, size_of(call.outputs[0]), 32, 0)


define("searchsorted", infer_searchsorted, execute_searchsorted)
