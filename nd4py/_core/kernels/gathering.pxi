# Taking slices by index, and adding them back.

cdef enum:
    FEW_REPEATS = 32  # additions into one float32 beyond which it is summed in float64

cdef struct Gathering:
    Walk outer  # the axes before and after the indexed one
    Walk inner
    Size stride
    Size width  # elements in a slice
    const int64* rows
    Size count
    char* out

cdef struct Scattering:
    const int64* rows
    Size count
    Size size  # of the indexed axis
    Size width
    Size shares
    const Tensor* values
    const Tensor* totals


cdef Size wrap_indices(const int64[::1] indices, Size lowest, Size size, int64[::1] out) noexcept nogil:
    """Count negative indices from the end. Give the place of the first out of range, or -1."""
    cdef Size i
    cdef int64 index
    for i in range(indices.shape[0]):
        index = indices[i]
        if index < lowest or index >= size:
            return i
        out[i] = index + size if index < 0 else index
    return -1


cdef int64* checked_indices(Call* call, const Tensor* indices, Size size) noexcept nogil:
    """A private copy, so that no other thread can change an index once it is checked."""
    cdef Size count = size_of(indices)
    cdef int64* given = <int64*>dense(call, indices, INT64)
    cdef int64* rows = <int64*>borrow(call, count, 8)
    if call.error:
        return NULL
    cdef Size bad = wrap_indices(lend(given, count), 0 if indices.dtype == UINT64 else -size, size, lend(rows, count))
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


cdef void gather_run(const Gathering* g, char* x, const int64* rows, Size n, char* out) noexcept nogil:
    cdef Size i, size = g.width * g.inner.itemsize
    if not walk_find(&g.inner, <char*>g, 0, g.width):
        for i in range(n):
            walk_copy(&g.inner, x + rows[i] * g.stride, 0, g.width, out + i * size, True)
    elif size == 1:
        gather_words[uint8](x, g.stride, lend(<int64*>rows, n), lend(<uint8*>out, n))
    elif size == 2:
        gather_words[uint16](x, g.stride, lend(<int64*>rows, n), lend(<uint16*>out, n))
    elif size == 4:
        gather_words[uint32](x, g.stride, lend(<int64*>rows, n), lend(<uint32*>out, n))
    elif size == 8:
        gather_words[uint64](x, g.stride, lend(<int64*>rows, n), lend(<uint64*>out, n))
    else:
        for i in range(n):
            prefetch(x + rows[min(i + 8, n - 1)] * g.stride)
            move_row(out + i * size, x + rows[i] * g.stride, size)


cdef void gather_slices(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    cdef const Gathering* g = <const Gathering*>job
    cdef Size n
    while first < last:
        n = min(last - first, g.count - first % g.count)
        gather_run(
            g, g.outer.data + walk_offset(&g.outer, first // g.count), g.rows + first % g.count, n,
            g.out + first * g.width * g.inner.itemsize
        )
        first += n


cdef int gather(Call* call, const Tensor* x, int axis, const int64* rows, Size count, char* out) noexcept nogil:
    """Copy the slices of x at valid `rows` along `axis` into contiguous memory."""
    cdef Gathering g
    walk_axes(&g.outer, x, 0, axis)
    walk_axes(&g.inner, x, axis + 1, x.rank)
    g.stride, g.width = x.strides[axis], size_between(x, axis + 1, x.rank)
    g.rows, g.count, g.out = rows, count, out
    if g.width == 0:
        return 0
    return parallel_for(call, gather_slices, &g, size_between(x, 0, axis) * count, g.width + 3, 0)


cdef int taken_shape(Call* call, const Tensor* x, Tensor* out) noexcept nogil:
    """Set the shape of take(x, input 1, axis); an axis of None flattens x."""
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


cdef int infer_take(Call* call) noexcept nogil:
    return taken_shape(call, call.inputs[0], call.outputs[0])


cdef inline int indexed_axis(Call* call, Owned* room, Tensor** x) noexcept nogil:
    """Give the axis that attribute 0 names, flattening x for None; -1 after `fail`."""
    if call.attrs[0].count >= 0:
        return check_axis(call, call.attrs[0].value, x[0].rank)
    x[0] = flattened(call, room, x[0])
    return 0 if x[0] else -1


cdef int execute_take(Call* call) noexcept nogil:
    cdef Owned room
    cdef Tensor* x = call.inputs[0]
    cdef int axis = indexed_axis(call, &room, &x)
    cdef int64* rows = checked_indices(call, call.inputs[1], x.shape[axis]) if axis >= 0 else NULL
    return gather(call, x, axis, rows, size_of(call.inputs[1]), call.outputs[0].data) if rows else -1


# untake(values, indices, like, axis) adds each slice into zeros of the shape of `like`, at the
# place that take would have read it from.

cdef int infer_untake(Call* call) noexcept nogil:
    cdef Tensor* values = call.inputs[0]
    cdef Tensor* out = call.outputs[0]
    if not is_float(values.dtype):
        return fail(call, DTYPE_ERROR, "values must be floats, got %D", values.dtype)
    if taken_shape(call, call.inputs[2], out) < 0:
        return -1
    if values.rank != out.rank or not starts_with(values, out):
        return fail(call, SHAPE_ERROR, "values must have shape %S, got %S", out, values)
    set_like(out, call.inputs[2], values.dtype)
    return 0


cdef void add_slices(
    const floating[::1] values, const int64[::1] rows, Size low, Size high, Size width, floating[::1] totals
) noexcept nogil:
    cdef Size i, j, row
    for i in range(rows.shape[0]):
        row = rows[i]
        if low <= row < high:
            for j in range(width):
                totals[row * width + j] += values[i * width + j]


cdef inline void add_share(floating* totals, const Scattering* s, Size task) noexcept nogil:
    cdef Size outer = task // s.shares, step = ceil_divide(s.size, s.shares), low = task % s.shares * step
    add_slices[floating](
        lend(<floating*>s.values.data + outer * s.count * s.width, s.count * s.width),
        lend(<int64*>s.rows, s.count), low, low + step, s.width,
        lend(totals + outer * s.size * s.width, s.size * s.width)
    )


cdef void add_shares(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    """A task owns a range of rows, so each row is summed in the order of the indices."""
    cdef const Scattering* s = <const Scattering*>job
    cdef Size task
    for task in range(first, last):
        if s.totals.dtype == FLOAT32:
            add_share(<float32*>s.totals.data, s, task)
        else:
            add_share(<float64*>s.totals.data, s, task)


cdef bint repeats_often(const int64[::1] rows, uint8[::1] counts) noexcept nogil:
    cdef Size i
    memset(&counts[0], 0, counts.shape[0])
    for i in range(rows.shape[0]):
        counts[rows[i]] += 1
        if counts[rows[i]] > FEW_REPEATS:
            return True
    return False


cdef int execute_untake(Call* call) noexcept nogil:
    cdef Owned flat, values, totals
    cdef Scattering s
    cdef Tensor* out = call.outputs[0]
    cdef int axis = indexed_axis(call, &flat, &out), dtype = working_dtype(call.outputs[0].dtype)
    s.size, s.count, s.width = out.shape[axis], size_of(call.inputs[1]), size_between(out, axis + 1, out.rank)
    s.rows = checked_indices(call, call.inputs[1], s.size)
    cdef uint8* counts = <uint8*>borrow(call, s.size, 1)
    if call.error or size_of(out) == 0:
        return -1 if call.error else 0
    if repeats_often(lend(<int64*>s.rows, s.count), lend(counts, s.size)):
        dtype = FLOAT64
    s.values = packed(call, &values, call.inputs[0], dtype)
    s.totals = out if out.dtype == dtype else temporary(call, &totals, out, dtype)
    s.shares = thread_count() if s.width >= 16 else 1
    if call.error or fill_zeros(call, s.totals) < 0 or parallel_for(
        call, add_shares, &s, size_between(out, 0, axis) * s.shares, s.count * s.width // s.shares + 1, 0
    ) < 0:
        return -1
    return 0 if s.totals == out else copy_tensor(call, out, s.totals)


define("take", infer_take, execute_take)
define("untake", infer_untake, execute_untake)
