# Windows that slide over images: their sizes, and the padded copy in which they are read.
#
# The ops share their first attributes: name, stride, dilation, padding (before and after, for each
# axis; a negative one crops), the rule of padding, and channels_last.

from libc.math cimport INFINITY

cdef enum:
    MAX_SPATIAL = 8
    WINDOW_LIMIT = 1 << 30  # of an attribute, so that no arithmetic on them overflows

cdef enum:
    PAD_GIVEN, PAD_CEIL, PAD_SAME_UPPER, PAD_SAME_LOWER

cdef struct Window:
    int rank  # of the spatial axes
    int first  # the first spatial axis of an image
    int channel_axis
    int rule
    bint channels_last
    Size window[MAX_SPATIAL]
    Size stride[MAX_SPATIAL]
    Size dilation[MAX_SPATIAL]
    Size before[MAX_SPATIAL]
    Size after[MAX_SPATIAL]
    Size steps[MAX_SPATIAL]  # the number of windows

cdef enum:
    IMAGE, GROUP, MEMBER, SPACE  # the axes of `view_groups` images; filters have GROUP, OUTPUT, MEMBER, SPACE
    FILTER_GROUP = 0
    FILTER_OUTPUT = 1


cdef int check_settings(Call* call, const char* what, const Attr* attr, Size count, Size least) noexcept nogil:
    cdef Size index
    if attr.count != count:
        return fail(call, SHAPE_ERROR, "%s must have %d numbers, got %L", what, count, attr)
    for index in range(count):
        if not least <= attr.items[index] <= WINDOW_LIMIT:
            return fail(call, VALUE_ERROR, "%s must be from %d to %d, got %L", what, least, WINDOW_LIMIT, attr)
    return 0


cdef int begin_sliding(Call* call, Window* s, const Tensor* x) noexcept nogil:
    """Read the attributes; the caller sets the window."""
    cdef const Attr* attrs = call.attrs
    cdef int axis
    call.name = attrs[0].text
    s.rank, s.rule, s.channels_last = x.rank - 2, attrs[4].value, attrs[5].value
    s.first, s.channel_axis = 1 if s.channels_last else 2, x.rank - 1 if s.channels_last else 1
    if not 1 <= s.rank <= MAX_SPATIAL:
        return fail(call, SHAPE_ERROR, "x must have 3 to %d dimensions, got shape %S", MAX_SPATIAL + 2, x)
    if not is_float(x.dtype):
        return fail(call, DTYPE_ERROR, "x must be floats, got %D; cast with astype first", x.dtype)
    if (
        check_settings(call, "stride", &attrs[1], s.rank, 1) < 0
        or check_settings(call, "dilation", &attrs[2], s.rank, 1) < 0
        or check_settings(call, "padding", &attrs[3], 2 * s.rank, -WINDOW_LIMIT) < 0
    ):
        return -1
    for axis in range(s.rank):
        s.stride[axis], s.dilation[axis] = attrs[1].items[axis], attrs[2].items[axis]
        s.before[axis], s.after[axis] = attrs[3].items[2 * axis], attrs[3].items[2 * axis + 1]
    return 0


cdef inline Size span_of(const Window* s, int axis) noexcept nogil:
    return (s.window[axis] - 1) * s.dilation[axis] + 1


cdef int count_steps(Call* call, Window* s, const Tensor* x) noexcept nogil:
    """Set the number of windows in x, and the padding that the rule leaves open."""
    cdef Size size, padded, total
    cdef int axis
    for axis in range(s.rank):
        size = x.shape[s.first + axis]
        if size > LARGEST // 4:
            return fail(call, SHAPE_ERROR, "x is too large, with shape %S", x)
        if s.rule >= PAD_SAME_UPPER:
            s.steps[axis] = ceil_divide(size, s.stride[axis]) if size >= 0 else size if s.stride[axis] == 1 else UNKNOWN
            total = max((s.steps[axis] - 1) * s.stride[axis] + span_of(s, axis) - size, 0)
            s.before[axis] = (total + (s.rule == PAD_SAME_LOWER)) // 2
            continue
        total = s.before[axis] + s.after[axis] - span_of(s, axis)
        if size < 0 or s.window[axis] < 0:
            s.steps[axis] = size if s.window[axis] > 0 and s.stride[axis] == 1 and total == -1 else UNKNOWN
            if s.rule == PAD_CEIL and s.after[axis] >= span_of(s, axis):
                s.steps[axis] = UNKNOWN
            continue
        padded = size + total + (s.stride[axis] - 1 if s.rule == PAD_CEIL else 0)
        if padded < 0:
            return fail(
                call, SHAPE_ERROR, "the window must fit into the padded axis %d, got %d and %d for x of shape %S",
                s.first + axis, span_of(s, axis), size + s.before[axis] + s.after[axis], x
            )
        s.steps[axis] = padded // s.stride[axis] + 1
        if s.rule == PAD_CEIL and (s.steps[axis] - 1) * s.stride[axis] >= size + s.before[axis]:
            s.steps[axis] -= 1  # it would start behind the image
    return 0


cdef void set_steps(Tensor* out, const Window* s, const Tensor* x, Size channels, int dtype) noexcept nogil:
    """Give `out` the shape of a result for each window of x."""
    cdef int axis
    set_like(out, x, dtype)
    out.shape[s.channel_axis] = channels
    for axis in range(s.rank):
        out.shape[s.first + axis] = s.steps[axis]


cdef int check_steps(Call* call, const Window* s, const Tensor* y, const Tensor* x, Size channels) noexcept nogil:
    """Check that y has a value for each window of x."""
    cdef TensorStorage storage
    cdef Tensor* wanted = alias_shape(&storage)
    set_steps(wanted, s, x, channels, y.dtype)
    if y.rank != x.rank or not starts_with(y, wanted):
        return fail(call, SHAPE_ERROR, "needs a value for each window of shape %S, got shape %S", x, y)
    return 0


cdef inline Tensor* alias_shape(TensorStorage* storage) noexcept nogil:
    storage.tensor = Tensor(NULL, &storage.shape[0], &storage.strides[0], 0, BOOL)
    return &storage.tensor


cdef Tensor* view_groups(TensorStorage* storage, const Window* s, const Tensor* x, Size groups) noexcept nogil:
    """A view of images with the axes IMAGE, GROUP, MEMBER and then the spatial ones."""
    cdef int axis
    storage.tensor = Tensor(x.data, &storage.shape[0], &storage.strides[0], x.rank + 1, x.dtype)
    storage.shape[IMAGE], storage.strides[IMAGE] = x.shape[0], x.strides[0]
    storage.shape[MEMBER], storage.strides[MEMBER] = x.shape[s.channel_axis] // groups, x.strides[s.channel_axis]
    storage.shape[GROUP], storage.strides[GROUP] = groups, storage.shape[MEMBER] * storage.strides[MEMBER]
    for axis in range(s.rank):
        storage.shape[SPACE + axis], storage.strides[SPACE + axis] = x.shape[s.first + axis], x.strides[s.first + axis]
    return &storage.tensor


cdef int fill_margin(Call* call, const Tensor* x, int axis, Size first, Size last, double value) noexcept nogil:
    cdef TensorStorage storage
    cdef float32 narrow = value
    cdef Tensor source = Tensor(<char*>&value, NULL, NULL, 0, x.dtype)
    if x.dtype == FLOAT32:
        source.data = <char*>&narrow
    cdef Tensor* margin = alias(&storage, x)
    margin.data, margin.shape[axis] = x.data + first * x.strides[axis], last - first
    return copy_tensor(call, margin, &source) if last > first else 0


cdef Tensor* stage_images(
    Call* call, TensorStorage* storage, Tensor* x, const Size* before, const Size* extent, const ConvArgs* p
) noexcept nogil:
    """Grouped images with the channels innermost, padded to `extent`; NULL after `fail`. It spends x.

    Unless the mode is PATCH_MIXED the groups are innermost, and whole panels may be read from them.
    """
    cdef TensorStorage inside_storage
    cdef Tensor* to = alias(storage, x)
    cdef int axis, inner = MEMBER if p.mode == PATCH_MIXED else GROUP, outer = GROUP + MEMBER - inner
    cdef Size size = itemsize(p.dtype), pitch = x.shape[GROUP] * x.shape[MEMBER] * size, low, high
    cdef double padding = -INFINITY if p.mode >= PATCH_MAXIMUM else 0
    cdef bint serves = x.dtype == p.dtype and x.strides[inner] == size
    serves = serves and (inner == MEMBER or x.shape[GROUP] * size % PANEL_BYTES == 0)
    for axis in range(x.rank - SPACE):
        serves = serves and before[axis] == 0 and extent[axis] <= x.shape[SPACE + axis]
        to.shape[SPACE + axis] = extent[axis]
    if serves:
        return to
    to.dtype, to.strides[inner], to.strides[outer] = p.dtype, size, x.shape[inner] * size
    pitch += 64 if pitch % 512 == 0 else 0  # or neighbouring pixels would compete for a few sets of the cache
    for axis in range(x.rank - 1, -1, -1):
        if axis != GROUP and axis != MEMBER:
            to.strides[axis] = pitch
            if multiply_overflows(pitch, to.shape[axis], &pitch) or pitch > LARGEST // 2:
                fail(call, MEMORY_ERROR, "the padded images are too large")
                return NULL
    to.data = scratch_alloc(call, pitch + PANEL_BYTES, 1)
    if to.data == NULL:
        return NULL
    memset(to.data + pitch, 0, PANEL_BYTES)
    cdef Tensor* inside = alias(&inside_storage, to)
    for axis in range(SPACE, x.rank):
        low = min(max(before[axis - SPACE], 0), to.shape[axis])
        high = min(max(before[axis - SPACE] + x.shape[axis], low), to.shape[axis])
        fill_margin(call, inside, axis, 0, low, padding)
        fill_margin(call, inside, axis, high, to.shape[axis], padding)
        if call.error:
            return NULL
        if high == low:
            return to
        inside.data += low * to.strides[axis]
        x.data += (low - before[axis - SPACE]) * x.strides[axis]
        inside.shape[axis] = x.shape[axis] = high - low
    return NULL if copy_tensor(call, inside, x) < 0 else to


cdef Tensor* stage_windows(Call* call, TensorStorage* storage, Window* s, Tensor* x, const ConvArgs* p) noexcept nogil:
    """As `stage_images`, with all that the windows read. It skips pixels between windows of 1, changing `s`."""
    cdef Size extent[MAX_SPATIAL]
    cdef int axis
    for axis in range(s.rank):
        if s.window[axis] == 1 and s.before[axis] == 0:
            x.shape[SPACE + axis] = ceil_divide(x.shape[SPACE + axis], s.stride[axis])
            x.strides[SPACE + axis], s.stride[axis] = x.strides[SPACE + axis] * s.stride[axis], 1
        extent[axis] = (s.steps[axis] - 1) * s.stride[axis] + span_of(s, axis)
    return stage_images(call, storage, x, s.before, extent, p)
