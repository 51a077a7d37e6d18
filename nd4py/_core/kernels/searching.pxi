# searchsorted(table, values, side): binary search, in which NaN is greater than any number.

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


cdef inline void search_batch(const Searching* s, const searchable* values, int64* out, Size n) noexcept nogil:
    """Several searches go in step, so that their cache misses overlap."""
    cdef Size found[BATCH]
    cdef Size remaining = s.table.shape[0], step, i
    cdef searchable entry, value
    cdef bint before
    for i in range(n):
        found[i] = 0
    while remaining:
        step = (remaining + 1) // 2
        remaining -= step
        for i in range(n):
            entry = (<const searchable*>(s.table.data + (found[i] + step - 1) * s.table.strides[0]))[0]
            value = values[i]
            if s.right:
                before = (entry <= value) | (value != value)
            else:
                before = (entry < value) | ((value != value) & (entry == entry))
            found[i] += step & -<Size>before
    for i in range(n):
        out[i] = found[i]


cdef inline void search_range(const Searching* s, const searchable* values, Size first, Size last) noexcept nogil:
    while first + BATCH <= last:
        search_batch(s, values + first, s.out + first, BATCH)
        first += BATCH
    search_batch(s, values + first, s.out + first, last - first)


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
