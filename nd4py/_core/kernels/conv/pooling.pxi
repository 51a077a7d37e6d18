# Sums, maxima and their places over the windows of each channel. Attribute 6 is the window.
# To conv/implicit_gemm.pxi a sum is a convolution with a group for each channel, and filters of ones.

cdef struct ArgmaxPoolArgs:
    const Window* s
    const Tensor* x
    const Size* taps  # the offset of each term in a channel's pixels
    const char* terms
    int64* places
    Size windows  # of one image
    Size inner  # the channels, if they are last
    bint wide  # the terms have 8 bytes


cdef int begin_pool(Call* call, Window* s, const Tensor* x, const Tensor* images) noexcept nogil:
    cdef Size taps = 1
    cdef int axis
    if begin_sliding(call, s, x) < 0 or check_settings(call, "the window", &call.attrs[6], s.rank, 1) < 0:
        return -1
    if images.rank != x.rank:
        return fail(call, SHAPE_ERROR, "needs equally many dimensions, got shapes %S and %S", x, images)
    for axis in range(s.rank):
        s.window[axis] = call.attrs[6].items[axis]
        taps *= s.window[axis]
        if taps > WINDOW_LIMIT:
            return fail(call, VALUE_ERROR, "a window has at most %d elements, got %L", WINDOW_LIMIT, &call.attrs[6])
        if images.shape[s.first + axis] == 0:
            return fail(call, SHAPE_ERROR, "the spatial axes must not be empty, got shape %S", images)
    return count_steps(call, s, images)


cdef int infer_pool(Call* call) noexcept nogil:
    cdef Window s
    cdef Tensor* x = call.inputs[0]
    if begin_pool(call, &s, x, x) < 0:
        return -1
    set_steps(call.outputs[0], &s, x, x.shape[s.channel_axis], x.dtype)
    return 0


cdef int infer_window_argmax(Call* call) noexcept nogil:
    if infer_pool(call) < 0:
        return -1
    call.outputs[0].dtype = INT64
    return 0


cdef int infer_window_spread(Call* call) noexcept nogil:
    cdef Window s
    cdef Tensor* y = call.inputs[0]
    cdef Tensor* like = call.inputs[1]
    if begin_pool(call, &s, y, like) < 0:
        return -1
    set_like(call.outputs[0], like, y.dtype)
    return check_steps(call, &s, y, like, like.shape[s.channel_axis])


cdef Tensor* unit_filters(TensorStorage* storage, const Window* s, float64* one, int dtype) noexcept nogil:
    cdef int axis
    one[0] = 1
    if dtype == FLOAT32:
        (<float32*>one)[0] = 1
    storage.tensor = Tensor(<char*>one, &storage.shape[0], &storage.strides[0], SPACE + s.rank, dtype)
    for axis in range(SPACE + s.rank):
        storage.shape[axis], storage.strides[axis] = s.window[axis - SPACE] if axis >= SPACE else 1, 0
    return &storage.tensor


cdef int pool_into(Call* call, Window* s, Tensor* y, int mode) noexcept nogil:
    cdef TensorStorage storages[3]
    cdef float64 one
    cdef Tensor* x = call.inputs[0]
    if y == NULL or begin_pool(call, s, x, x) < 0:
        return -1
    cdef Size channels = x.shape[s.channel_axis]
    return slide(
        call, s, view_groups(&storages[0], s, x, channels), unit_filters(&storages[1], s, &one, y.dtype), NULL,
        view_groups(&storages[2], s, y, channels), mode
    )


cdef int execute_pool(Call* call, int mode) noexcept nogil:
    cdef TensorStorage storage
    cdef Window s
    if size_of(call.outputs[0]) == 0:
        return 0
    cdef Tensor* y = working_output(call, &storage)
    pool_into(call, &s, y, mode)
    return deliver(call, y)


cdef int execute_window_sum(Call* call) noexcept nogil:
    return execute_pool(call, PATCH_DEPTHWISE)


cdef int execute_window_max(Call* call) noexcept nogil:
    return execute_pool(call, PATCH_MAXIMUM)


cdef int execute_window_spread(Call* call) noexcept nogil:
    cdef TensorStorage storages[4]
    cdef Window s
    cdef float64 one
    cdef Tensor* y = call.inputs[0]
    if size_of(call.outputs[0]) == 0 or size_of(y) == 0:
        return fill_zeros(call, call.outputs[0])
    cdef Tensor* x = working_output(call, &storages[0])
    if x == NULL or begin_pool(call, &s, y, x) < 0:
        return -1
    cdef Size channels = x.shape[s.channel_axis]
    slide(
        call, &s, view_groups(&storages[1], &s, x, channels), unit_filters(&storages[2], &s, &one, x.dtype), NULL,
        view_groups(&storages[3], &s, y, channels), SLIDE_BACK
    )
    return deliver(call, x)


cdef Size window_corner(const ArgmaxPoolArgs* p, Size window, bint inside) noexcept nogil:
    """The place of a window's first tap, or with `inside` of its first that is no padding; -1 if all are."""
    cdef const Window* s = p.s
    cdef Size place = 0, stride = 1, start, skipped, size
    cdef int axis
    for axis in range(s.rank - 1, -1, -1):
        size = p.x.shape[s.first + axis]
        start, window = window % s.steps[axis] * s.stride[axis] - s.before[axis], window // s.steps[axis]
        if inside:
            skipped = ceil_divide(-start, s.dilation[axis])
            start += skipped * s.dilation[axis]
            if skipped >= s.window[axis] or start >= size:
                return -1
        place, stride = place + start * stride, stride * size
    return place


cdef void place_terms(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    """Turn the terms of lines of windows into places."""
    cdef const ArgmaxPoolArgs* p = <const ArgmaxPoolArgs*>job
    cdef Size length = p.s.steps[p.s.rank - 1], stride = p.s.stride[p.s.rank - 1]
    cdef Size line, step, corner, term, i
    for line in range(first, last):
        corner = window_corner(p, line * length % p.windows, False)
        for step in range(line * length, (line + 1) * length):
            for i in range(step * p.inner, (step + 1) * p.inner):
                term = (<const int64*>p.terms)[i] if p.wide else (<const int32*>p.terms)[i]
                p.places[i] = corner + p.taps[term] if term >= 0 else window_corner(p, step % p.windows, True)
            corner += stride


cdef int execute_window_argmax(Call* call) noexcept nogil:
    cdef TensorStorage storage
    cdef Window s
    cdef StridedIter iterator
    cdef int axis
    cdef Size count = 1
    cdef Tensor* x = call.inputs[0]
    cdef Tensor* out = call.outputs[0]
    if size_of(out) == 0:
        return 0
    cdef Tensor* terms = new_temporary(call, &storage, out, get_working_dtype(x.dtype))
    if pool_into(call, &s, terms, PATCH_PLACE) < 0:
        return -1
    iter_begin(&iterator, x)
    for axis in range(s.rank):
        iter_add_axis(
            &iterator, s.window[axis], s.dilation[axis] * count_between(x, s.first + axis + 1, s.first + s.rank)
        )
        count *= s.window[axis]
    cdef Size* taps = <Size*>scratch_alloc(call, count, sizeof(Size))
    if taps == NULL:
        return -1
    list_offsets(&iterator, 0, count, taps)
    cdef ArgmaxPoolArgs p = ArgmaxPoolArgs(
        &s, x, taps, terms.data, <int64*>out.data, count_between(out, s.first, s.first + s.rank),
        count_between(out, s.first + s.rank, out.rank), terms.dtype == FLOAT64
    )
    cdef Size line = s.steps[s.rank - 1] * p.inner
    return parallel_for(call, place_terms, &p, size_of(out) // line, 4 * line, 0)


define("window_sum", infer_pool, execute_window_sum)
define("window_spread", infer_window_spread, execute_window_spread)
define("window_max", infer_pool, execute_window_max)
define("window_argmax", infer_window_argmax, execute_window_argmax)
