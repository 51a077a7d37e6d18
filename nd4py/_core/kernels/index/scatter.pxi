# scatter(x, values, indices, name, axis, mode) is x with `values` put, or combined by
# arithmetic, at the places that `pick` would read. Repeated indices act in their order.

cdef enum:
    SCATTER_SET, SCATTER_ADD
    FEW_REPEATS = 32  # additions into one float32 beyond which it is summed in float64

ctypedef fused summable:
    int64
    float32
    float64

cdef struct ScatterArgs:
    StridedIter outer  # the axes before and after the indexed ones
    StridedIter inner
    const int64* offsets
    Size count
    Size width  # elements in a slice
    char* values
    Size value_step  # bytes from one slice's values to the next; 0 if all get the same
    int dtype
    int mode
    Loop combine
    Size shares
    Size share  # bytes of the target that a task owns, so that each slice is updated in order

cdef const ElementwiseFunction* COMBINING[6]
cdef const ElementwiseFunction* COMBINING_BOOLS[6]
COMBINING[:] = [NULL, ADD, MULTIPLY, MINIMUM, MAXIMUM, DIVIDE]
COMBINING_BOOLS[:] = [NULL, EITHER, BOTH, BOTH, EITHER, DIVIDE]


cdef inline Loop find_combine_loop(int mode, int dtype) noexcept nogil:
    return (COMBINING_BOOLS[mode] if dtype == BOOL else COMBINING[mode]).variants[get_working_dtype(dtype)].loop


cdef int infer_scatter(Call* call) noexcept nogil:
    cdef Tensor* x = call.inputs[0]
    cdef Tensor* values = call.inputs[1]
    cdef Tensor* out = call.outputs[0]
    if infer_gathered_shape(call, 2, out) < 0 or check_values(call, values, out) < 0:
        return -1
    if call.attrs[2].value != SCATTER_SET and not find_combine_loop(call.attrs[2].value, x.dtype):
        return fail(call, DTYPE_ERROR, "is not defined for %D", x.dtype)
    set_like(out, x, x.dtype)
    return 0


cdef void put_words(const word* values, Size step, const int64[::1] offsets, char* target) noexcept nogil:
    cdef Size i
    for i in range(offsets.shape[0]):
        (<word*>(target + offsets[i]))[0] = values[i * step]


cdef void add_numbers(const summable* values, Size step, const int64[::1] offsets, char* target) noexcept nogil:
    cdef Size i
    for i in range(offsets.shape[0]):
        (<summable*>(target + offsets[i]))[0] += values[i * step]


cdef inline bint scatter_numbers(const ScatterArgs* s, const char* values, char* target) noexcept nogil:
    """Do the common kinds of single elements without a call for each; false for other kinds."""
    cdef Size step = s.value_step != 0, size = s.inner.itemsize
    if s.mode == SCATTER_SET and size == 4:
        put_words[uint32](<const uint32*>values, step, as_memoryview(<int64*>s.offsets, s.count), target)
    elif s.mode == SCATTER_SET and size == 8:
        put_words[uint64](<const uint64*>values, step, as_memoryview(<int64*>s.offsets, s.count), target)
    elif s.mode == SCATTER_ADD and s.dtype == FLOAT32:
        add_numbers[float32](<const float32*>values, step, as_memoryview(<int64*>s.offsets, s.count), target)
    elif s.mode == SCATTER_ADD and s.dtype == FLOAT64:
        add_numbers[float64](<const float64*>values, step, as_memoryview(<int64*>s.offsets, s.count), target)
    elif s.mode == SCATTER_ADD and s.dtype == INT64:
        add_numbers[int64](<const int64*>values, step, as_memoryview(<int64*>s.offsets, s.count), target)
    else:
        return False
    return True


cdef void scatter_shares(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    cdef const ScatterArgs* s = <const ScatterArgs*>job
    cdef bint contiguous = iter_find_run(&s.inner, <char*>s, 0, s.width) != NULL
    cdef Size task, i
    cdef char* values
    cdef char* target
    cdef char* row
    for task in range(first, last):
        values = s.values + task // s.shares * s.count * s.value_step
        target = s.outer.data + iter_get_offset(&s.outer, task // s.shares)
        if s.width == 1 and scatter_numbers(s, values, target):
            continue
        for i in range(s.count):
            row = target + s.offsets[i]
            if s.shares > 1 and <size_t>(s.offsets[i] - task % s.shares * s.share) >= <size_t>s.share:
                continue
            if s.combine:
                s.combine(s.width, row, row, values + i * s.value_step, NULL)
            elif contiguous:
                move_row(row, values + i * s.value_step, s.width * s.inner.itemsize)
            else:
                iter_copy(&s.inner, row, 0, s.width, values + i * s.value_step, False)


cdef bint repeats_often(const int64[::1] rows, uint8[::1] counts) noexcept nogil:
    cdef Size i
    memset(&counts[0], 0, counts.shape[0])
    for i in range(rows.shape[0]):
        counts[rows[i]] += 1
        if counts[rows[i]] > FEW_REPEATS:
            return True
    return False


cdef int choose_sum_dtype(Call* call, const Tensor* block, int axis, int end) noexcept nogil:
    """The type in which to add: a wider one if many values meet in one narrow float."""
    cdef Tensor* x = call.inputs[0]
    cdef int dtype = get_working_dtype(x.dtype), place
    cdef Size scales[MAX_RANK]
    if (dtype != FLOAT32 and dtype != COMPLEX64) or size_of(block) <= FEW_REPEATS:
        return dtype
    for place in range(MAX_RANK):
        scales[place] = count_between(x, place + 1, end)
    cdef int64* rows = compute_offsets(call, 2, block, &scales[axis])
    cdef uint8* counts = <uint8*>scratch_alloc(call, count_between(x, axis, end), 1)
    if call.error:
        return dtype
    return dtype + repeats_often(
        as_memoryview(rows, size_of(block)), as_memoryview(counts, count_between(x, axis, end))
    )


cdef char* broadcast_values(Call* call, ScatterArgs* s, Tensor* picked, int inner_rank) noexcept nogil:
    """The values of each slice, or of just one if all are alike, contiguous and in the working type."""
    cdef TensorStorage storage
    cdef const Tensor* values = call.inputs[1]
    cdef int axis
    s.value_step = s.width * itemsize(s.dtype)
    if count_between(values, 0, values.rank - inner_rank) == 1:
        s.value_step = 0
        for axis in range(picked.rank - inner_rank):
            picked.shape[axis] = 1
    if size_of(values) == size_of(picked):
        return make_contiguous(call, values, s.dtype)
    cdef Tensor* repeated = new_temporary(call, &storage, picked, s.dtype)
    return repeated.data if repeated and copy_tensor(call, repeated, values) == 0 else NULL


cdef int add_in_blocks(Call* call) noexcept nogil:
    """Count or sum into a vector without widening all indices and values, as `bincount` needs.

    Give 1 when it is done, 0 for any other call or for an index that is out of range, and -1 after `fail`.
    """
    cdef int64 places[SEARCH_BLOCK]
    cdef StridedIter ids, values
    cdef Tensor* x = call.inputs[0]
    cdef Tensor* indices = call.inputs[2]
    cdef Tensor* out = call.outputs[0]
    cdef const int64* found
    cdef int128 lowest, highest
    cdef Size i, n, first = 0, count = size_of(indices)
    if not (
        call.attrs[2].value == SCATTER_ADD and x.rank == 1 and x.dtype in (INT64, FLOAT64) and is_contiguous(out)
        and count > TASK_WORK and is_integer(indices.dtype) and indices.rank >= call.inputs[1].rank
        and (itemsize(indices.dtype) < 8 or call.inputs[1].dtype != x.dtype)
    ):
        return 0
    if integer_bounds(call, indices, &lowest, &highest) < 0:
        return -1
    if lowest < 0 or highest >= x.shape[0]:
        return 0
    if out.data != x.data and copy_tensor(call, out, x) < 0:
        return -1
    iter_add_axes(&ids, indices, 0, indices.rank)
    iter_broadcast(&values, call.inputs[1], indices)
    while first < count:
        n = min(count - first, SEARCH_BLOCK)
        found = <const int64*>read_block(&ids, indices.dtype, INT64, first, n, <char*>places)
        for i in range(n):  # another thread may have changed an index since its check
            places[i] = min(<uint64>found[i], <uint64>highest)
        add_weights(out.data, x.dtype, places, &values, call.inputs[1].dtype, first, n)
        first += n
    return 1


cdef int execute_scatter(Call* call) noexcept nogil:
    cdef int done = add_in_blocks(call)
    if done:
        return min(done, 0)
    cdef TensorStorage shape, storage
    cdef ScatterArgs s
    cdef Tensor* x = call.inputs[0]
    cdef Tensor* out = call.outputs[0]
    cdef Tensor* picked = alias(&shape, x)
    cdef int axis = infer_gathered_shape(call, 2, picked), end = axis + call.input_count - 2
    cdef Tensor block = Tensor(NULL, picked.shape + axis, picked.strides, picked.rank - x.rank + end - axis, INT64)
    cdef Tensor* target = out
    s.mode, s.dtype, s.combine = call.attrs[2].value, x.dtype, NULL
    if s.mode != SCATTER_SET:
        s.dtype = choose_sum_dtype(call, &block, axis, end) if s.mode == SCATTER_ADD else get_working_dtype(x.dtype)
        s.combine = find_combine_loop(s.mode, s.dtype)
        if s.dtype != out.dtype or not is_contiguous(out):
            target = new_temporary(call, &storage, out, s.dtype)
    s.offsets = NULL if call.error else compute_offsets(call, 2, &block, target.strides + axis)
    s.count, s.width = size_of(&block), count_between(x, end, x.rank)
    cdef Size outer = count_between(x, 0, axis) if size_of(picked) else 0
    s.values = broadcast_values(call, &s, picked, x.rank - end) if outer and s.offsets else NULL
    if call.error or (target.data != x.data and copy_tensor(call, target, x) < 0):
        return -1
    iter_add_axes(&s.outer, target, 0, axis)
    iter_add_axes(&s.inner, target, end, x.rank)
    s.shares = thread_count() if s.width >= 16 and is_contiguous(target) else 1
    s.share = ceil_divide(count_between(x, axis, x.rank) * itemsize(s.dtype), s.shares)
    parallel_for(call, scatter_shares, &s, outer * s.shares, s.count * s.width // s.shares + 1, 0)
    return 0 if target == out else copy_tensor(call, out, target)


define("scatter", infer_scatter, execute_scatter, NULL, UPDATES)
