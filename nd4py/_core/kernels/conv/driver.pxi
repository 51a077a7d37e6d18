# The three sums that images x, filters w and a value y for each window give, as work for conv/implicit_gemm.pxi.
# All take grouped tensors, none of which is empty. Vectors run along the channels of the result, or
# along the groups if each has only a few.

cdef enum:
    SLAB_SIZE = 1 << 18  # elements of the images that are staged at a time, which then are in the cache
    SLAB_ROWS = 2048  # the fewest windows that repay a pass over the filters
    SLIDE_BACK = -1
    SLIDE_TO_FILTERS = -2


cdef inline int mode_for(Size groups, Size columns) noexcept nogil:
    return PATCH_DEPTHWISE if groups > columns and (columns < 4 or (columns < 8 and groups >= 8)) else PATCH_MIXED


cdef void set_columns(ConvArgs* p, WorkAxis groups, WorkAxis members) noexcept nogil:
    if p.mode == PATCH_MIXED:
        p.stack, p.columns = groups, members
    else:
        p.stack, p.columns = members, groups


cdef int slide_slab(
    Call* call, Window s, Tensor* x, const Tensor* w, const Tensor* bias, Tensor* y, int mode
) noexcept nogil:
    cdef TensorStorage storage
    cdef ConvArgs p
    cdef int axis
    cdef Size outputs = y.shape[MEMBER], bias_stride = 0
    p.mode, p.dtype, p.bias = mode, w.dtype, NULL
    if bias != NULL:
        p.bias, bias_stride = bias.data, bias.strides[0]
    x = stage_windows(call, &storage, &s, x, &p)
    if x == NULL:
        return -1
    p.a, p.b, p.c = x.data, w.data, y.data
    set_columns(
        &p,
        WorkAxis(y.shape[GROUP], x.strides[GROUP], w.strides[FILTER_GROUP], y.strides[GROUP], outputs * bias_stride),
        WorkAxis(outputs, 0, w.strides[FILTER_OUTPUT], y.strides[MEMBER], bias_stride)
    )
    begin_patches(&p)
    add_rows(&p, y.shape[IMAGE], x.strides[IMAGE], y.strides[IMAGE])
    if not s.channels_last:  # the terms follow the filters' memory
        add_terms(&p, x.shape[MEMBER], x.strides[MEMBER], w.strides[MEMBER])
    for axis in range(s.rank):
        add_rows(&p, s.steps[axis], s.stride[axis] * x.strides[SPACE + axis], y.strides[SPACE + axis])
        add_terms(&p, s.window[axis], s.dilation[axis] * x.strides[SPACE + axis], w.strides[SPACE + axis])
    if s.channels_last:
        add_terms(&p, x.shape[MEMBER], x.strides[MEMBER], w.strides[MEMBER])
    return run_patches(call, &p)


cdef int slide_slab_to_filters(Call* call, Window s, Tensor* x, Tensor* w, const Tensor* y) noexcept nogil:
    """Fill w, which is contiguous. This is `slide_slab` with rows and terms exchanged."""
    cdef TensorStorage storage
    cdef ConvArgs p
    cdef int axis
    p.mode, p.dtype, p.bias = mode_for(y.shape[GROUP], y.shape[MEMBER]), w.dtype, NULL
    x = stage_windows(call, &storage, &s, x, &p)
    if x == NULL:
        return -1
    p.a, p.b, p.c = x.data, y.data, w.data
    set_columns(
        &p, WorkAxis(y.shape[GROUP], x.strides[GROUP], y.strides[GROUP], w.strides[FILTER_GROUP], 0),
        WorkAxis(y.shape[MEMBER], 0, y.strides[MEMBER], w.strides[FILTER_OUTPUT], 0)
    )
    begin_patches(&p)
    add_terms(&p, y.shape[IMAGE], x.strides[IMAGE], y.strides[IMAGE])
    if not s.channels_last:
        add_rows(&p, x.shape[MEMBER], x.strides[MEMBER], w.strides[MEMBER])
    for axis in range(s.rank):
        add_terms(&p, s.steps[axis], s.stride[axis] * x.strides[SPACE + axis], y.strides[SPACE + axis])
        add_rows(&p, s.window[axis], s.dilation[axis] * x.strides[SPACE + axis], w.strides[SPACE + axis])
    if s.channels_last:
        add_rows(&p, x.shape[MEMBER], x.strides[MEMBER], w.strides[MEMBER])
    return run_deep_patches(call, &p, size_of(w))


cdef inline Size floor_quotient(Size a, Size b) noexcept nogil:
    return a // b - (a % b < 0)


cdef inline Size common_divisor(Size a, Size b) noexcept nogil:
    while b:
        a, b = b, a % b
    return a


cdef int slide_phase(
    Call* call, ConvArgs* p, const Window* s, Size phase, const Size* before, Tensor* x, const Tensor* w,
    const Tensor* y
) noexcept nogil:
    """Fill the pixels of x at one offset within the strides. The same taps reach them all."""
    cdef Size stride, dilation, offset, tap, period
    cdef int axis
    p.a, p.b, p.c = y.data, w.data, x.data
    begin_patches(p)
    add_rows(p, x.shape[IMAGE], y.strides[IMAGE], x.strides[IMAGE])
    if not s.channels_last:
        add_terms(p, y.shape[MEMBER], y.strides[MEMBER], w.strides[FILTER_OUTPUT])
    for axis in range(SPACE, x.rank):
        stride, dilation = s.stride[axis - SPACE], s.dilation[axis - SPACE]
        offset, phase = phase % min(stride, x.shape[axis]), phase // min(stride, x.shape[axis])
        p.c += offset * x.strides[axis]
        add_rows(p, ceil_divide(x.shape[axis] - offset, stride), y.strides[axis], stride * x.strides[axis])
        offset, tap, period = offset + s.before[axis - SPACE], 0, stride // common_divisor(stride, dilation)
        while tap < w.shape[axis] and (offset - tap * dilation) % stride:
            tap += 1
        if tap == w.shape[axis]:
            return 0
        p.a += ((offset - tap * dilation) // stride + before[axis - SPACE]) * y.strides[axis]
        p.b += tap * w.strides[axis]
        add_terms(
            p, ceil_divide(w.shape[axis] - tap, period), -(period * dilation // stride) * y.strides[axis],
            period * w.strides[axis]
        )
    if s.channels_last:
        add_terms(p, y.shape[MEMBER], y.strides[MEMBER], w.strides[FILTER_OUTPUT])
    return run_patches(call, p)


cdef int slide_slab_back(Call* call, const Window* s, Tensor* x, const Tensor* w, Tensor* y) noexcept nogil:
    """The transpose of `slide_slab`, without multiplying by the zeros between the strides."""
    cdef TensorStorage storage
    cdef ConvArgs p
    cdef Size before[MAX_SPATIAL]
    cdef Size extent[MAX_SPATIAL]
    cdef Size phase, phases = 1, stride
    before[0] = extent[0] = 0
    cdef int axis
    cdef bint has_gaps = False
    p.mode, p.dtype, p.bias = mode_for(x.shape[GROUP], x.shape[MEMBER]), w.dtype, NULL
    for axis in range(s.rank):
        stride = s.stride[axis]
        before[axis] = floor_quotient(span_of(s, axis) - 1 - s.before[axis], stride)
        extent[axis] = max(1, floor_quotient(x.shape[SPACE + axis] - 1 + s.before[axis], stride) + 1 + before[axis])
        phases *= min(stride, x.shape[SPACE + axis])
        has_gaps = has_gaps or s.window[axis] < stride or common_divisor(stride, s.dilation[axis]) > 1
    y = stage_images(call, &storage, y, before, extent, &p)
    if y == NULL or (has_gaps and fill_zeros(call, x) < 0):
        return -1
    set_columns(
        &p, WorkAxis(x.shape[GROUP], y.strides[GROUP], w.strides[FILTER_GROUP], x.strides[GROUP], 0),
        WorkAxis(x.shape[MEMBER], 0, w.strides[MEMBER], x.strides[MEMBER], 0)
    )
    for phase in range(phases):
        if slide_phase(call, &p, s, phase, before, x, w, y) < 0:
            return -1
    return 0


cdef int slide(
    Call* call, const Window* s, const Tensor* x, const Tensor* w, const Tensor* bias, const Tensor* y, int mode
) noexcept nogil:
    """Fill y, or x for SLIDE_BACK, or w for SLIDE_TO_FILTERS, a few images at a time. `bias` may be NULL."""
    cdef TensorStorage storages[3]
    cdef Tensor* xs
    cdef Tensor* ys
    cdef Tensor* part = alias(&storages[2], w)
    cdef Size pixels = count_between(y, SPACE, y.rank), first = 0
    cdef Size step = max(SLAB_SIZE // max(count_between(x, 1, x.rank), 1), ceil_divide(SLAB_ROWS, pixels))
    if mode == SLIDE_TO_FILTERS:
        step = max(step, ceil_divide(x.shape[IMAGE], ceil_divide(PIECES_ROOM, size_of(w))))
    step = even_block(x.shape[IMAGE], step, 1)
    cdef Size slabs = ceil_divide(x.shape[IMAGE], step)
    cdef char* parts = NULL
    if mode == SLIDE_TO_FILTERS and slabs > 1:
        parts = part.data = scratch_alloc(call, slabs * size_of(w), itemsize(w.dtype))
    cdef Block* scratch_blocks = call.scratch_blocks
    call.scratch_blocks = NULL
    while first < x.shape[IMAGE] and not call.error:
        xs, ys = alias(&storages[0], x), alias(&storages[1], y)
        xs.data, ys.data = x.data + first * x.strides[IMAGE], y.data + first * y.strides[IMAGE]
        xs.shape[IMAGE] = ys.shape[IMAGE] = min(step, x.shape[IMAGE] - first)
        if mode == SLIDE_BACK:
            slide_slab_back(call, s, xs, w, ys)
        elif mode == SLIDE_TO_FILTERS:
            slide_slab_to_filters(call, s[0], xs, part, ys)
            part.data += size_of(w) * itemsize(w.dtype)
        else:
            slide_slab(call, s[0], xs, w, bias, ys, mode)
        end_call(call)  # returns the slab's memory
        first += step
    call.scratch_blocks = scratch_blocks
    if call.error or parts == NULL:
        return -1 if call.error else 0
    return fold_packed(call, &ADD.variants[w.dtype], parts, 1, slabs, size_of(w), w.data, NULL)
