# Running sums and products along an axis, and the recurrence that their gradients need.
# They are computed in the widest type of their kind, so a float32 sum does not drift.

cdef enum:
    SCAN_PIECE = 512

ctypedef fused widest:
    int64
    float64
    complex128

cdef struct ScanArgs:
    const char* x
    const char* factors  # only for `recur`
    char* out
    int source
    int wide
    int target
    bint multiplies
    Size length
    Size inner


cdef inline void scan_piece(const ScanArgs* s, widest* total, const widest* x, widest* out, Size n) noexcept nogil:
    cdef widest running = total[0]
    cdef Size i
    for i in range(n):
        running = running * x[i] if s.multiplies else running + x[i]
        out[i] = running
    total[0] = running


cdef inline const char* widen_piece(const ScanArgs* s, Size start, Size n, char* spare) noexcept nogil:
    if s.source == s.wide:
        return s.x + start * itemsize(s.wide)
    loops.casts[s.source][s.wide](n, spare, s.x + start * itemsize(s.source), NULL, NULL)
    return spare


cdef void scan_rows(void* job, Size first, Size last, char* scratch) noexcept nogil:
    cdef const ScanArgs* s = <const ScanArgs*>job
    cdef complex128 total
    cdef Size row, start, n
    cdef const char* x
    cdef char* out
    for row in range(first, last):
        start = row * s.length
        loops.casts[s.source][s.wide](1, <char*>&total, s.x + start * itemsize(s.source), NULL, NULL)
        loops.casts[s.wide][s.target](1, s.out + start * itemsize(s.target), <char*>&total, NULL, NULL)
        start += 1
        while start < (row + 1) * s.length:
            n = min(SCAN_PIECE, (row + 1) * s.length - start)
            x, out = widen_piece(s, start, n, scratch), s.out + start * itemsize(s.target)
            out = out if s.target == s.wide else scratch
            if s.wide == INT64:
                scan_piece[int64](s, <int64*>&total, <const int64*>x, <int64*>out, n)
            elif s.wide == FLOAT64:
                scan_piece[float64](s, <float64*>&total, <const float64*>x, <float64*>out, n)
            else:
                scan_piece[complex128](s, &total, <const complex128*>x, <complex128*>out, n)
            if s.target != s.wide:
                loops.casts[s.wide][s.target](n, s.out + start * itemsize(s.target), out, NULL, NULL)
            start += n


cdef void scan_columns(void* job, Size first, Size last, char* scratch) noexcept nogil:
    cdef const ScanArgs* s = <const ScanArgs*>job
    cdef Loop combine = (MULTIPLY if s.multiplies else ADD).variants[s.wide].loop
    cdef Size size = itemsize(s.wide), across = ceil_divide(s.inner, SCAN_PIECE), task, step, start, n
    cdef char* totals = scratch + SCAN_PIECE * size
    for task in range(first, last):
        n = min(SCAN_PIECE, s.inner - task % across * SCAN_PIECE)
        start = task // across * s.length * s.inner + task % across * SCAN_PIECE
        for step in range(s.length):
            if step == 0:
                memcpy(totals, widen_piece(s, start, n, scratch), n * size)
            else:
                if s.factors:
                    MULTIPLY.variants[s.wide].loop(n, totals, totals, s.factors + start * size, NULL)
                combine(n, totals, totals, widen_piece(s, start, n, scratch), NULL)
            loops.casts[s.wide][s.target](n, s.out + start * itemsize(s.target), totals, NULL, NULL)
            start += s.inner


cdef int scan(Call* call, const Tensor* factors, bint multiplies) noexcept nogil:
    cdef ScanArgs s
    cdef Tensor* x = call.inputs[0]
    cdef Tensor* out = call.outputs[0]
    cdef int axis = check_axis(call, call.attrs[0].value, x.rank)
    if size_of(x) == 0:
        return 0
    s.out, s.target, s.multiplies = out.data, out.dtype, multiplies
    s.wide = COMPLEX128 if s.target >= COMPLEX64 else FLOAT64 if is_float(s.target) else INT64
    s.source = x.dtype if promote(x.dtype, s.target) == s.target else s.target
    s.x, s.factors = make_contiguous(call, x, s.source), make_contiguous(call, factors, s.wide) if factors else NULL
    s.length, s.inner = x.shape[axis], count_between(x, axis + 1, x.rank)
    return -1 if call.error else parallel_for(
        call, scan_rows if s.inner == 1 and not factors else scan_columns, &s,
        count_between(x, 0, axis) * ceil_divide(s.inner, SCAN_PIECE), 2 * s.length * min(s.inner, SCAN_PIECE),
        2 * SCAN_PIECE * MAX_ITEM
    )


cdef int infer_running(Call* call) noexcept nogil:
    """Attributes: axis and dtype."""
    cdef Tensor* x = call.inputs[0]
    cdef int dtype = get_reduced_dtype(&SUMMING, x.dtype, call.attrs[1].value)
    if check_axis(call, call.attrs[0].value, x.rank) < 0 or check_total(call, dtype) < 0:
        return -1
    set_like(call.outputs[0], x, dtype)
    return 0


cdef int execute_running_sum(Call* call) noexcept nogil:
    return scan(call, NULL, False)


cdef int execute_running_product(Call* call) noexcept nogil:
    return scan(call, NULL, True)


# recur(x, factors, axis) is y, where y[0] = x[0] and y[i] = x[i] + factors[i] * y[i - 1].

cdef int infer_recur(Call* call) noexcept nogil:
    cdef Tensor* x = call.inputs[0]
    cdef Tensor* factors = call.inputs[1]
    if x.rank != factors.rank or not starts_with(x, factors):
        return fail(call, SHAPE_ERROR, "the shapes must be equal, got %S and %S", x, factors)
    set_like(call.outputs[0], x, promote(x.dtype, factors.dtype))
    return min(0, check_axis(call, call.attrs[0].value, x.rank))


cdef int execute_recur(Call* call) noexcept nogil:
    return scan(call, call.inputs[1], False)


define("cumulative_sum", infer_running, execute_running_sum)
define("cumulative_prod", infer_running, execute_running_product)
define("recur", infer_recur, execute_recur)
