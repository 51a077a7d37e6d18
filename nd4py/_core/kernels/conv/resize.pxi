# resize_axis(x, like): each result is a weighted sum of a run of neighbours along one axis.
# The op in nn/_resizing.py describes the attributes.

from libc.math cimport ceil as round_up, fabs, floor as round_down

cdef enum:
    NEAREST, LINEAR, CUBIC, AREA

cdef enum:
    HALF_PIXEL, PYTORCH_HALF_PIXEL, HALF_PIXEL_SYMMETRIC, ALIGN_CORNERS, ASYMMETRIC, TF_HALF_PIXEL

cdef enum:
    ROUND_FLOOR, ROUND_CEIL, ROUND_PREFER_FLOOR, ROUND_PREFER_CEIL

cdef struct ResizeArgs:
    Size sources  # the sizes before and after resizing, whether or not this is the transpose
    Size targets
    Size inner
    Size taps  # the capacity for each target's weights
    Size* firsts
    Size* counts
    double* weights
    const char* x
    char* out
    bint wide
    bint picks  # every weight is 1


cdef int infer_resize_axis(Call* call) noexcept nogil:
    cdef Tensor* x = call.inputs[0]
    cdef Tensor* like = call.inputs[1]
    cdef const Attr* scale = &call.attrs[4]
    call.name = call.attrs[0].text
    cdef int axis = check_axis(call, call.attrs[1].value, x.rank)
    if axis < 0:
        return -1
    if not is_float(x.dtype):
        return fail(call, DTYPE_ERROR, "x must be floats, got %D; cast with astype first", x.dtype)
    if like.rank != 1:
        return fail(call, SHAPE_ERROR, "the new size must be that of a vector, got shape %S", like)
    if scale.count == 0 and not 1e-9 <= scale.real <= 1e9:
        return fail(call, VALUE_ERROR, "scale must be from 1e-9 to 1e9, got %g", (<const int64*>&scale.real)[0])
    if x.shape[axis] == 0 or like.shape[0] == 0:
        return fail(call, SHAPE_ERROR, "axis %d must not be empty, got shape %S and size %d", axis, x, like.shape[0])
    set_like(call.outputs[0], x, x.dtype)
    call.outputs[0].shape[axis] = like.shape[0]
    return 0


cdef double source_of(const ResizeArgs* r, const Attr* attrs, Size target) noexcept nogil:
    """Where a target lies among the sources. The one division comes last, so that ties stay exact."""
    cdef int coordinates = attrs[3].value
    cdef bint scaled = attrs[4].count == 0
    cdef double above = 1 if scaled else r.sources, below = attrs[4].real if scaled else r.targets
    cdef double length = r.sources * below if scaled else below  # of the result, before it was rounded
    if coordinates == ALIGN_CORNERS:
        return target * (r.sources - 1.0) / (r.targets - 1) if r.targets > 1 else 0
    if coordinates == ASYMMETRIC or coordinates == TF_HALF_PIXEL:
        return (target + (0.5 if coordinates == TF_HALF_PIXEL else 0)) * above / below
    if coordinates == PYTORCH_HALF_PIXEL and r.targets == 1:
        return 0
    cdef double shift = r.sources * (1 - r.targets / length) / 2 if coordinates == HALF_PIXEL_SYMMETRIC else 0
    return (target + 0.5) * above / below - 0.5 + shift


cdef inline double nearest_source(double place, int rounding) noexcept nogil:
    if rounding <= ROUND_CEIL:
        return round_down(place) if rounding == ROUND_FLOOR else round_up(place)
    return round_up(place - 0.5) if rounding == ROUND_PREFER_FLOOR else round_down(place + 0.5)


cdef inline double filter_weight(int mode, double distance, double a) noexcept nogil:
    if mode == LINEAR:
        return max(1 - distance, 0.0)
    if distance < 1:
        return ((a + 2) * distance - (a + 3)) * distance * distance + 1
    return ((distance - 5) * distance + 8) * distance * a - 4 * a if distance < 2 else 0


cdef inline Size source_within(const ResizeArgs* r, double place) noexcept nogil:
    return <Size>min(max(place, 0.0), r.sources - 1.0)


cdef void weigh_target(ResizeArgs* r, const Attr* attrs, Size target, double stretch) noexcept nogil:
    cdef int mode = attrs[2].value
    cdef double* weights = r.weights + target * r.taps
    cdef double place = source_of(r, attrs, target), total = 0, weight
    cdef Size first, last, low = 0, high = 0, source
    if mode == AREA:
        first = <Size>(<int128>target * r.sources // r.targets)
        last = <Size>(((<int128>target + 1) * r.sources - 1) // r.targets)
    elif mode == NEAREST:
        first = last = source_within(r, nearest_source(place, attrs[5].value))
    else:  # the mode's number is its filter's radius
        place = min(max(place, -4 * stretch), r.sources + 4 * stretch)
        low, high = <Size>round_down(place - mode * stretch) + 1, <Size>round_up(place + mode * stretch) - 1
        if stretch == 1 and place == round_down(place):  # an infinite neighbour must not be multiplied by 0
            low = high = <Size>place
        first, last = source_within(r, low), source_within(r, high)
    for source in range(last - first + 1):
        weights[source] = mode == AREA or mode == NEAREST
    if mode == LINEAR or mode == CUBIC:
        for source in range(low, high + 1):
            weight = filter_weight(mode, fabs(source - place) / stretch, attrs[6].real)
            if first <= source <= last or not attrs[8].value:
                weights[min(max(source, first), last) - first] += weight
    for source in range(last - first + 1):
        total += weights[source]
    for source in range(last - first + 1):
        weights[source] = weights[source] / total if total else 0
    r.firsts[target], r.counts[target] = first, last - first + 1


cdef inline void resize_line(ResizeArgs r, const floating* x, floating* out, Size first, Size last) noexcept nogil:
    """Some targets along the innermost axis."""
    cdef Size target, tap
    cdef const floating* source
    cdef const double* weights
    cdef double total
    if r.picks:
        for target in range(first, last):
            out[target] = x[r.firsts[target]]
        return
    for target in range(first, last):
        source, weights = x + r.firsts[target], r.weights + target * r.taps
        total = weights[0] * source[0]
        if r.counts[target] == 2:
            total += weights[1] * source[1]
        else:
            for tap in range(1, r.counts[target]):
                total += weights[tap] * source[tap]
        out[target] = <floating>total


cdef inline void mix_rows(
    floating* out, const floating* x, const double* weights, Size count, Size inner
) noexcept nogil:
    cdef floating weight = <floating>weights[0], other
    cdef Size tap, i
    if count == 1:
        for i in range(inner):
            out[i] = weight * x[i]
        return
    other = <floating>weights[1]
    for i in range(inner):
        out[i] = weight * x[i] + other * x[inner + i]
    for tap in range(2, count):
        weight = <floating>weights[tap]
        for i in range(inner):
            out[i] += weight * x[tap * inner + i]


cdef inline void resize_lines(
    const ResizeArgs* r, const floating* x, floating* out, Size first, Size last
) noexcept nogil:
    cdef Size slab, low, high, target, inner = r.inner
    cdef const floating* source
    cdef floating* to
    for slab in range(first // r.targets, ceil_divide(last, r.targets)):
        low, high = max(first - slab * r.targets, 0), min(last - slab * r.targets, r.targets)
        source, to = x + slab * r.sources * inner, out + slab * r.targets * inner
        if inner == 1:
            resize_line(r[0], source, to, low, high)
            continue
        for target in range(low, high):
            mix_rows(
                to + target * inner, source + r.firsts[target] * inner, r.weights + target * r.taps, r.counts[target],
                inner
            )


cdef inline void return_lines(const ResizeArgs* r, const floating* y, floating* out) noexcept nogil:
    """The transpose, for one slab."""
    cdef Size inner = r.inner, target, tap, i
    cdef floating weight
    cdef floating* to
    memset(out, 0, r.sources * inner * sizeof(floating))
    for target in range(r.targets):
        to = out + r.firsts[target] * inner
        for tap in range(r.counts[target]):
            weight = <floating>r.weights[target * r.taps + tap]
            if inner == 1:
                to[tap] += weight * y[target]
            else:
                for i in range(inner):
                    to[tap * inner + i] += weight * y[target * inner + i]


cdef void resize_task(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    cdef const ResizeArgs* r = <const ResizeArgs*>job
    if r.wide:
        resize_lines[float64](r, <const float64*>r.x, <float64*>r.out, first, last)
    else:
        resize_lines[float32](r, <const float32*>r.x, <float32*>r.out, first, last)


cdef void return_task(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    cdef const ResizeArgs* r = <const ResizeArgs*>job
    cdef Size slab, given = r.targets * r.inner, made = r.sources * r.inner
    for slab in range(first, last):
        if r.wide:
            return_lines[float64](r, <const float64*>r.x + slab * given, <float64*>r.out + slab * made)
        else:
            return_lines[float32](r, <const float32*>r.x + slab * given, <float32*>r.out + slab * made)


cdef int execute_resize_axis(Call* call) noexcept nogil:
    cdef TensorStorage storage
    cdef ResizeArgs r
    cdef const Attr* attrs = call.attrs
    cdef Tensor* x = call.inputs[0]
    cdef int axis = check_axis(call, attrs[1].value, x.rank), mode = attrs[2].value
    cdef bint transposed = attrs[9].value
    cdef Size target, outer = count_between(x, 0, axis)
    if size_of(x) == 0:
        return 0
    r.sources, r.targets, r.inner = x.shape[axis], call.outputs[0].shape[axis], count_between(x, axis + 1, x.rank)
    if transposed:
        r.sources, r.targets = r.targets, r.sources
    cdef double stretch = 1 / attrs[4].real if attrs[4].count == 0 else <double>r.sources / r.targets
    stretch = max(stretch, 1.0) if attrs[7].value else 1
    r.taps = 1 if mode == NEAREST else r.sources // r.targets + 2 if mode == AREA else <Size>(2 * mode * stretch) + 2
    r.taps = min(r.taps, r.sources)
    r.firsts = <Size*>scratch_alloc(call, r.targets, 2 * sizeof(Size))
    r.weights = <double*>scratch_alloc(call, r.targets, r.taps * sizeof(double))
    r.x = make_contiguous(call, x, get_working_dtype(x.dtype))
    cdef Tensor* out = working_output(call, &storage)
    if call.error:
        return -1
    r.counts, r.out, r.wide, r.picks = r.firsts + r.targets, out.data, out.dtype == FLOAT64, mode == NEAREST
    for target in range(r.targets):
        weigh_target(&r, attrs, target, stretch)
    if transposed:
        parallel_for(call, return_task, &r, outer, r.targets * r.inner * r.taps, 0)
    else:
        parallel_for(call, resize_task, &r, outer * r.targets, r.inner * r.taps, 0)
    return deliver(call, out)


define("resize_axis", infer_resize_axis, execute_resize_axis)
