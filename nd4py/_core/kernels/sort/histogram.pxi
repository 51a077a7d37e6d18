# histogram(edges, x, weights): the sum of the weights of the values in each bin. The weights are a
# scalar or have the shape of x. Threads find the bins of a batch of values, and then one thread
# adds the weights in order, so that the sums do not depend on the number of threads.

cdef enum:
    BINNING_BATCH = 1 << 17


cdef inline void add_at(summable* totals, const int64* places, const summable* amounts, Size n) noexcept nogil:
    cdef Size i
    for i in range(n):
        totals[places[i]] += amounts[i]


cdef void add_weights(
    char* totals, int total_dtype, const int64* places, const StridedIter* weights, int dtype, Size start, Size count
) noexcept nogil:
    """Add `count` weights from `start` at their places in totals of int64, float64 or complex128."""
    cdef complex128 buffer[SEARCH_BLOCK]
    cdef const char* amounts = NULL
    cdef bint is_scalar = weights.rank == 1 and weights.strides[0] == 0
    cdef Size i, n, first = 0
    while first < count:
        n = min(count - first, SEARCH_BLOCK)
        if not (is_scalar and amounts):
            amounts = read_block(weights, dtype, total_dtype, start + first, n, <char*>buffer)
        if total_dtype == INT64:
            add_at[int64](<int64*>totals, places + first, <const int64*>amounts, n)
        elif total_dtype == FLOAT64:
            add_at[float64](<float64*>totals, places + first, <const float64*>amounts, n)
        else:
            for i in range(2 * n):
                (<float64*>totals)[2 * places[first + i // 2] + i % 2] += (<const float64*>amounts)[i]
        first += n


cdef int infer_histogram(Call* call) noexcept nogil:
    cdef Tensor* edges = call.inputs[0]
    cdef Tensor* weights = call.inputs[2]
    cdef Tensor* out = call.outputs[0]
    if check_searchable(call) < 0:
        return -1
    if edges.rank != 1 or edges.shape[0] == 0:
        return fail(call, SHAPE_ERROR, "bins must be a vector of at least one edge, got shape %S", edges)
    if not broadcasts_to(weights, call.inputs[1]):
        return fail(call, SHAPE_ERROR, "weights must have the shape %S, got %S", call.inputs[1], weights)
    out.dtype, out.rank, out.shape[0] = weights.dtype, 1, edges.shape[0] - 1 if edges.shape[0] > 0 else UNKNOWN
    return 0


cdef int execute_histogram(Call* call) noexcept nogil:
    cdef TensorStorage converted, wide
    cdef SearchArgs s
    cdef StridedIter weights
    cdef Tensor* x = call.inputs[1]
    cdef Tensor* out = call.outputs[0]
    cdef int dtype = INT64 if out.dtype <= UINT64 else FLOAT64 if is_float(out.dtype) else COMPLEX128
    cdef Size n, count = size_of(x), cells = out.shape[0] + 2  # the first and the last collect what lies outside
    cdef char* totals = scratch_alloc(call, cells, itemsize(dtype))
    s.goal, s.right, s.out = FIND_BIN, True, scratch_alloc(call, min(count, BINNING_BATCH), sizeof(int64))
    if call.error or begin_searching(call, &s, &converted, call.inputs[0], x) < 0:
        return -1
    memset(totals, 0, cells * itemsize(dtype))
    iter_broadcast(&weights, call.inputs[2], x)
    while s.start < count:
        n = min(count - s.start, BINNING_BATCH)
        parallel_for(call, search_values, &s, n, 32, 0)
        add_weights(totals, dtype, <const int64*>s.out, &weights, out.dtype, s.start, n)
        s.start += n
    cdef Tensor* inside = alias(&wide, out)
    inside.data, inside.dtype, inside.strides[0] = totals + itemsize(dtype), dtype, itemsize(dtype)
    return copy_tensor(call, out, inside)


define("histogram", infer_histogram, execute_histogram)
