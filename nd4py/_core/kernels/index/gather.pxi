# Taking slices by index.

cdef struct GatherArgs:
    StridedIter outer  # the axes before and after the indexed one
    StridedIter inner
    Size stride
    Size width  # elements in a slice
    const int64* rows
    Size count
    char* out


cdef Size wrap_indices(const int64[::1] indices, Size lowest, Size size, Size scale, int64[::1] out) noexcept nogil:
    """Count negative indices from the end, and scale them. Give the place of the first out of range, or -1."""
    cdef Size i
    cdef int64 index
    for i in range(indices.shape[0]):
        index = indices[i]
        index -= lowest & index >> 63
        if <uint64>index >= <uint64>size:
            return i
        out[i] = index * scale
    return -1


cdef int64* check_indices(Call* call, const Tensor* indices, Size size, Size scale=1) noexcept nogil:
    """A private copy, so that no other thread can change an index once it is checked."""
    cdef Size count = size_of(indices)
    cdef int64* given = <int64*>make_contiguous(call, indices, INT64)
    cdef int64* rows = <int64*>scratch_alloc(call, count, 8)
    if call.error:
        return NULL
    cdef Size lowest = 0 if indices.dtype == UINT64 else -size
    cdef Size bad = wrap_indices(as_memoryview(given, count), lowest, size, scale, as_memoryview(rows, count))
    if bad >= 0 and indices.dtype == UINT64:
        fail(call, INDEX_ERROR, "indices must be in [%d, %d), got %u", -size, size, given[bad])
    elif bad >= 0:
        fail(call, INDEX_ERROR, "indices must be in [%d, %d), got %d", -size, size, given[bad])
    return rows if bad < 0 else NULL


cdef void gather_words(const char* x, Size stride, const int64[::1] rows, word[::1] out) noexcept nogil:
    cdef Size i
    cdef word value
    for i in range(rows.shape[0]):
        memcpy(&value, x + rows[i] * stride, sizeof(word))
        out[i] = value


cdef inline void move_row(char* to, const char* source, Size size) noexcept nogil:
    """Short rows move inline, in steps that may overlap, since a call would cost more."""
    cdef Size done = 0
    if size < 16 or size > 256:
        memcpy(to, source, size)
        return
    while done < size - 16:
        memcpy(to + done, source + done, 16)
        done += 16
    memcpy(to + size - 16, source + size - 16, 16)


cdef void gather_run(const GatherArgs* g, char* x, const int64* rows, Size n, char* out) noexcept nogil:
    cdef Size i, size = g.width * g.inner.itemsize
    if not iter_find_run(&g.inner, <char*>g, 0, g.width):
        for i in range(n):
            iter_copy(&g.inner, x + rows[i] * g.stride, 0, g.width, out + i * size, True)
    elif size == 1:
        gather_words[uint8](x, g.stride, as_memoryview(<int64*>rows, n), as_memoryview(<uint8*>out, n))
    elif size == 2:
        gather_words[uint16](x, g.stride, as_memoryview(<int64*>rows, n), as_memoryview(<uint16*>out, n))
    elif size == 4:
        gather_words[uint32](x, g.stride, as_memoryview(<int64*>rows, n), as_memoryview(<uint32*>out, n))
    elif size == 8:
        gather_words[uint64](x, g.stride, as_memoryview(<int64*>rows, n), as_memoryview(<uint64*>out, n))
    else:
        for i in range(n):
            prefetch(x + rows[min(i + 8, n - 1)] * g.stride)
            move_row(out + i * size, x + rows[i] * g.stride, size)


cdef void gather_slices(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    cdef const GatherArgs* g = <const GatherArgs*>job
    cdef Size n
    while first < last:
        n = min(last - first, g.count - first % g.count)
        gather_run(
            g, g.outer.data + iter_get_offset(&g.outer, first // g.count), g.rows + first % g.count, n,
            g.out + first * g.width * g.inner.itemsize
        )
        first += n


cdef int gather_between(
    Call* call, const Tensor* x, int axis, int end, Size stride, const int64* rows, Size count, char* out
) noexcept nogil:
    """Copy the slices of x at valid `rows`, `stride` apart in axes axis..end-1, into contiguous memory."""
    cdef GatherArgs g
    iter_add_axes(&g.outer, x, 0, axis)
    iter_add_axes(&g.inner, x, end, x.rank)
    g.stride, g.width = stride, count_between(x, end, x.rank)
    g.rows, g.count, g.out = rows, count, out
    if g.width == 0:
        return 0
    return parallel_for(call, gather_slices, &g, count_between(x, 0, axis) * count, g.width + 3, 0)


cdef int gather(Call* call, const Tensor* x, int axis, const int64* rows, Size count, char* out) noexcept nogil:
    return gather_between(call, x, axis, axis + 1, x.strides[axis], rows, count, out)


cdef int infer_take(Call* call) noexcept nogil:
    """An axis of None flattens x."""
    cdef const Tensor* x = call.inputs[0]
    cdef Tensor* out = call.outputs[0]
    cdef const Tensor* indices = call.inputs[1]
    cdef bint flat = call.attrs[0].count < 0
    cdef int axis = 0 if flat else check_axis(call, call.attrs[0].value, x.rank)
    if axis < 0 or check_integers(call, indices, "indices") < 0:
        return -1
    if check_rank(call, indices.rank + (0 if flat else x.rank - 1)) < 0:
        return -1
    out.dtype, out.rank = x.dtype, 0
    append_axes(out, x, 0, axis)
    append_axes(out, indices, 0, indices.rank)
    append_axes(out, x, x.rank if flat else axis + 1, x.rank)
    return 0


cdef inline int find_indexed_axis(Call* call, TensorStorage* storage, Tensor** x) noexcept nogil:
    """Give the axis that attribute 0 names, flattening x for None; -1 after `fail`."""
    if call.attrs[0].count >= 0:
        return check_axis(call, call.attrs[0].value, x[0].rank)
    x[0] = make_flat(call, storage, x[0])
    return 0 if x[0] else -1


cdef int execute_take(Call* call) noexcept nogil:
    cdef TensorStorage storage
    cdef Tensor* x = call.inputs[0]
    cdef int axis = find_indexed_axis(call, &storage, &x)
    cdef int64* rows = check_indices(call, call.inputs[1], x.shape[axis]) if axis >= 0 else NULL
    return gather(call, x, axis, rows, size_of(call.inputs[1]), call.outputs[0].data) if rows else -1


cdef int view_take(Call* call) noexcept nogil:
    """Evenly spaced indices make a slice. Only the compiler asks for this, where nobody can tell a view from a copy."""
    cdef const Tensor* x = call.inputs[0]
    cdef const Tensor* indices = call.inputs[1]
    cdef Tensor* out = call.outputs[0]
    cdef const int64* rows = <const int64*>indices.data
    cdef Size index, count = indices.shape[0], axis = call.attrs[0].value
    if count == 0 or indices.dtype != INT64 or not is_contiguous(indices):
        return 0
    cdef Size first = rows[0], step = rows[1] - first if count > 1 else 1
    for index in range(count):
        if rows[index] != first + index * step or not 0 <= rows[index] < x.shape[axis]:
            return 0
    memcpy(out.strides, x.strides, x.rank * sizeof(Size))
    out.data, out.strides[axis] = x.data + first * x.strides[axis], step * x.strides[axis]
    return 1


define("take_range", infer_take, execute_take, view_take)


# pick(x, indices, name, axis) indexes neighbouring axes, from `axis` on, with arrays that broadcast
# together. Its errors speak for the function `name`.

cdef int infer_gathered_shape(Call* call, Size first, Tensor* out) noexcept nogil:
    """Set the shape that the inputs from `first` on pick from input 0, and give the axis."""
    cdef const Tensor* x = call.inputs[0]
    cdef const Tensor* indices
    cdef Size index, count = call.input_count - first
    call.name = call.attrs[0].text
    cdef int rank = 0, axis = check_axis(call, call.attrs[1].value, x.rank)
    if axis < 0:
        return -1
    if axis + count > x.rank:
        return fail(call, INDEX_ERROR, "shape %S takes at most %d indices, got %d", x, x.rank, axis + count)
    for index in range(first, call.input_count):
        rank = max(rank, call.inputs[index].rank)
    if check_rank(call, x.rank - count + rank) < 0:
        return -1
    out.dtype, out.rank = x.dtype, 0
    append_axes(out, x, 0, axis)
    for index in range(rank):
        out.shape[axis + index] = 1
    for index in range(first, call.input_count):
        indices = call.inputs[index]
        if check_integers(call, indices, "indices") < 0:
            return -1
        if not broadcast_into(out.shape + axis, rank, indices, indices.rank):
            return fail(
                call, INDEX_ERROR, "the index arrays must broadcast together, got shape %S after %S", indices,
                call.inputs[index - 1]
            )
    out.rank += rank
    append_axes(out, x, axis + count, x.rank)
    return axis


cdef int64* compute_offsets(Call* call, Size first, const Tensor* block, const Size* scales) noexcept nogil:
    """The sum of the checked indices, each times its scale, in the shape of `block`; NULL after `fail`."""
    cdef TensorStorage storages[3]
    cdef Tensor* x = call.inputs[0]
    cdef Tensor* pair[2]
    cdef Tensor* term
    cdef Tensor* total
    cdef Size index, axis = check_axis(call, call.attrs[1].value, x.rank)
    pair[0] = x  # the first term takes its place
    for index in range(call.input_count - first):
        term = pair[1] = alias(&storages[1], call.inputs[first + index])
        term.data, term.dtype = <char*>check_indices(call, term, x.shape[axis + index], scales[index]), INT64
        if not term.data or plan_output(call, term, NULL) < 0:
            return NULL
        if index == 0:
            pair[0] = alias(&storages[0], term)
            continue
        total = pair[0]
        if not is_same_shape(total, block):
            storage = &storages[2]
            total = alias(storage, term) if is_same_shape(term, block) else new_temporary(call, storage, block, INT64)
        if not total or apply_variant(call, &ADD.variants[INT64], 2, 1, pair, total) < 0:
            return NULL
        pair[0] = total
    return <int64*>pair[0].data


cdef int infer_pick(Call* call) noexcept nogil:
    return min(0, infer_gathered_shape(call, 1, call.outputs[0]))


cdef int execute_pick(Call* call) noexcept nogil:
    cdef Tensor* x = call.inputs[0]
    cdef Tensor* out = call.outputs[0]
    cdef int axis = check_axis(call, call.attrs[1].value, x.rank), end = axis + call.input_count - 1
    cdef Tensor block = Tensor(NULL, out.shape + axis, out.strides, out.rank - x.rank + end - axis, INT64)
    cdef Size one = 1
    cdef bint single = end == axis + 1
    call.name = call.attrs[0].text
    cdef int64* rows = compute_offsets(call, 1, &block, &one if single else x.strides + axis)
    if not rows:
        return -1
    return gather_between(call, x, axis, end, x.strides[axis] if single else 1, rows, size_of(&block), out.data)


define("take", infer_take, execute_take)
define("pick", infer_pick, execute_pick)
