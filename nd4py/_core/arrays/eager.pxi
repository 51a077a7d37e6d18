# Single loops for functions whose compositions take many passes. Each gives the composition's
# very bits, or else None, which leaves traces, other types and all errors to the composition.

from libc.math cimport isfinite


cdef inline NDArray as_packed(NDArray x, int dtype):
    """A view or a copy, whose shape no other thread can set."""
    if x.tensor.dtype == dtype and is_contiguous(&x.tensor):
        return new_view(x, &x.tensor)
    return new_copy(&x.tensor, dtype, False, b"copy")


cdef inline NDArray new_vector(Size length, int dtype, const char* name):
    cdef Tensor like = Tensor(NULL, &length, NULL, 1, dtype)
    return new_empty(&like, dtype, False, name)


cdef int run_task(Task task, void* job, Size count, Size work, const char* name) except -1:
    cdef Call call
    begin_call(&call, NULL, name)
    if count > GIL_WORK:
        with nogil:
            parallel_for(&call, task, job, count, work, 0)
    else:
        task(job, 0, count, NULL)
    return raise_error(&call) if call.error else 0


# These two read their integers twice, and another thread may change one in between. So they limit each as they use it.

cdef struct CountArgs:
    const uint64* ids
    const double* weights
    char* out
    uint64 highest


cdef void find_highest(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    cdef CountArgs* s = <CountArgs*>job
    cdef uint64 highest = 0
    cdef Size i
    for i in range(first, last):
        highest = max(highest, s.ids[i])
    s.highest = highest


cdef void count_ids(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    cdef CountArgs s = (<CountArgs*>job)[0]
    cdef Size i
    for i in range(first, last):
        if s.weights:
            (<double*>s.out)[min(s.ids[i], s.highest)] += s.weights[i]
        else:
            (<int64*>s.out)[min(s.ids[i], s.highest)] += 1


cdef void run_serially(Task task, void* job, Size count) noexcept:
    if count > GIL_WORK:
        with nogil:
            task(job, 0, count, NULL)
    else:
        task(job, 0, count, NULL)


cdef inline bint is_cheap_as(object x, int dtype) except -1:
    """Whether x is short, or needs no copy to be contiguous in a type."""
    cdef const Tensor* tensor = &(<NDArray>x).tensor
    return size_of(tensor) <= GIL_WORK or (tensor.dtype == dtype and is_contiguous(tensor))


def try_bincount(x, weights, minlength):
    if not (is_eager(x, UINT64) and x.ndim == 1 and type(minlength) is int and 0 <= minlength <= LARGEST):
        return None
    if not is_cheap_as(x, INT64) or not (
        weights is None or (is_eager(weights, FLOAT64) and weights.shape == x.shape and is_cheap_as(weights, FLOAT64))
    ):
        return None
    cdef NDArray ids = as_packed(x, INT64), amounts = None if weights is None else as_packed(weights, FLOAT64)
    cdef Size n = ids.tensor.shape[0], length = minlength
    cdef const double* added = NULL if amounts is None else <double*>amounts.tensor.data
    cdef CountArgs s = CountArgs(<uint64*>ids.tensor.data, added, NULL, 0)
    run_serially(find_highest, &s, n)
    if s.highest >= <uint64>LARGEST:
        return None
    length = max(length, <Size>s.highest + (n > 0))
    cdef NDArray out = new_vector(length, INT64 if weights is None else FLOAT64, b"bincount")
    s.out = <char*>memset(out.tensor.data, 0, length * sizeof(int64))
    run_serially(count_ids, &s, n)
    return out


cdef struct RepeatArgs:
    const uint64* counts
    Size step  # 0 if there is one count
    uint64 total  # more than LARGEST if a count is negative or huge
    int64* sources  # has room for four more


cdef void add_counts(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    cdef RepeatArgs* s = <RepeatArgs*>job
    cdef uint64 total = 0, bits = 0
    cdef Size i
    for i in range(first, last):
        total, bits = total + s.counts[i * s.step], bits | s.counts[i * s.step]
    s.total = total if bits < 1 << 20 and last < 1LL << 40 else <uint64>-1


cdef void list_sources(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    """Four places are written whatever the count, since a branch on a small one would be mispredicted."""
    cdef RepeatArgs s = (<RepeatArgs*>job)[0]
    cdef uint64 count, turn
    cdef Size i
    for i in range(first, last):
        count = min(s.counts[i * s.step], s.total)
        s.sources[0] = s.sources[1] = s.sources[2] = s.sources[3] = i
        for turn in range(4, count):
            s.sources[turn] = i
        s.sources, s.total = s.sources + count, s.total - count


def try_repeat(x, repeats, int axis):
    if not (is_eager(x) and is_eager(repeats, UINT64) and is_cheap_as(repeats, INT64)):
        return None
    cdef Size n = (<NDArray>x).tensor.shape[axis], step = size_of(&(<NDArray>repeats).tensor) != 1
    if step and size_of(&(<NDArray>repeats).tensor) != n or not step and size_of(&(<NDArray>x).tensor) > GIL_WORK:
        return None
    cdef NDArray counts = as_packed(repeats, INT64)
    cdef RepeatArgs s = RepeatArgs(<uint64*>counts.tensor.data, step, 0, NULL)
    if step or n <= GIL_WORK:
        run_serially(add_counts, &s, n)
    if not 0 < s.total <= <uint64>(LARGEST if step else GIL_WORK):
        return None
    cdef NDArray sources = new_vector(s.total + 4, INT64, b"repeat")
    s.sources, sources.tensor.shape[0] = <int64*>sources.tensor.data, s.total
    run_serially(list_sources, &s, n)
    return operators.pick.apply((x, sources), ("repeat", axis))


cdef struct InterpArgs:
    const double* x
    const double* xp
    const double* fp
    Size points
    char* out  # holds the place after each x, until its result replaces that


cdef void interpolate(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    cdef InterpArgs s = (<InterpArgs*>job)[0]
    cdef Size i, lower, upper
    cdef double x, f0, f1, slope, line
    for i in range(first, last):
        lower, upper = max((<int64*>s.out)[i] - 1, 0), min((<int64*>s.out)[i], s.points - 1)
        x, f0, f1 = s.x[i], s.fp[lower], s.fp[upper]
        slope = (f1 - f0) / (1 if lower == upper else s.xp[upper] - s.xp[lower])
        line = f0 + slope * (0 if lower == upper else x - s.xp[lower])
        if line != line:
            line = f1 + slope * (0 if lower == upper else x - s.xp[upper])
        if (line != line and (lower == upper or x == s.xp[lower] or f0 == f1)) or (
            x == s.xp[lower] and not isfinite(slope)
        ):
            line = f0
        (<double*>s.out)[i] = line if x == x else x


def try_interp(x, xp, fp):
    if not (is_eager(x, FLOAT64) and is_eager(xp, FLOAT64) and is_eager(fp, FLOAT64)):
        return None
    cdef NDArray at = as_packed(x, FLOAT64), knots = as_packed(xp, FLOAT64), values = as_packed(fp, FLOAT64)
    if knots.tensor.rank != 1 or not knots.tensor.shape[0] or not is_same_shape(&knots.tensor, &values.tensor):
        return None
    cdef NDArray out = operators.searchsorted.apply((knots, at), ("right",))
    cdef InterpArgs s = InterpArgs(
        <double*>at.tensor.data, <double*>knots.tensor.data, <double*>values.tensor.data, knots.tensor.shape[0],
        out.tensor.data
    )
    run_task(interpolate, &s, size_of(&out.tensor), 16, b"interp")
    out.tensor.dtype = FLOAT64
    return out


cdef struct CloseArgs:
    const Tensor* operands[4]  # a, b, rtol and atol
    const Tensor* out

cdef enum:
    SUBTRACT, ABS, MULTIPLY, ADD, LESS_EQUAL, EQUAL, ISFINITE, AND, OR

cdef const Variant* close_steps[OR + 1]  # each by dtype
for step, step_name in enumerate("subtract abs multiply add less_equal equal isfinite logical_and logical_or".split()):
    close_steps[step] = &find_function(step_name).variants[0]


cdef char* read_run(StridedIter* x, int source, int target, Size start, Size n, char* to, char* spare) noexcept nogil:
    """n contiguous elements as `target`, in `to` if they need a copy."""
    cdef char* found = iter_find_run(x, x.data, start, n)
    if not found:
        found = to if source == target else spare
        iter_copy(x, x.data, start, n, found, True)
    if source != target:
        loops.casts[source][target](n, to, found, NULL, NULL)
    return found if source == target else to


cdef void compare_closely(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    """The composition's own vector loops, on blocks that stay in the L1 cache."""
    cdef const CloseArgs* s = <CloseArgs*>job
    cdef double space[7 * BLOCK + 8]
    cdef double* blocks = <double*>((<size_t>space + 63) & -64)  # a vector across cache lines costs double
    cdef StridedIter iterators[4]
    cdef char* x[4]
    cdef int i, dtype = s.operands[2].dtype
    cdef Size n, start = first
    gap, limit, finite = <char*>&blocks[4 * BLOCK], <char*>&blocks[5 * BLOCK], <char*>&blocks[6 * BLOCK]
    for i in range(4):
        iter_broadcast(&iterators[i], s.operands[i], s.out)
    while start < last:
        n, out = min(last - start, BLOCK), s.out.data + start
        for i in range(4):
            if s.operands[i].rank or start == first:
                x[i] = read_run(&iterators[i], s.operands[i].dtype, dtype, start, n, <char*>&blocks[i * BLOCK], gap)
        close_steps[SUBTRACT][dtype].loop(n, gap, x[0], x[1], NULL)
        if s.operands[1].rank or start == first:
            close_steps[ISFINITE][dtype].loop(n, finite, x[1], NULL, NULL)
            close_steps[ABS][dtype].loop(n, limit, x[1], NULL, NULL)
            close_steps[MULTIPLY][dtype].loop(n, limit, limit, x[2], NULL)
            close_steps[ADD][dtype].loop(n, limit, limit, x[3], NULL)
        close_steps[ABS][dtype].loop(n, gap, gap, NULL, NULL)
        close_steps[LESS_EQUAL][dtype].loop(n, out, gap, limit, NULL)
        close_steps[AND][BOOL].loop(n, out, out, finite, NULL)
        close_steps[EQUAL][dtype].loop(n, gap, x[0], x[1], NULL)
        close_steps[OR][BOOL].loop(n, out, out, gap, NULL)
        start += n


def try_isclose(a, b, rtol, atol):
    if not (is_eager(a, FLOAT64) and is_eager(b, FLOAT64) and {type(rtol), type(atol)} <= {int, float}):
        return None
    cdef TensorStorage kept[2]
    cdef const Tensor* x = keep_header(&kept[0], &(<NDArray>a).tensor)
    cdef const Tensor* y = keep_header(&kept[1], &(<NDArray>b).tensor)
    if not (is_contiguous(x) and is_contiguous(y) and (broadcasts_to(x, y) or broadcasts_to(y, x))):
        return None
    cdef int dtype = get_working_dtype(x.dtype) if is_float(x.dtype) else FLOAT64  # a and b have one dtype
    cdef NDArray relative = to_array(rtol, dtype, "isclose"), least = to_array(atol, dtype, "isclose")
    cdef NDArray out = new_empty(x if broadcasts_to(y, x) else y, BOOL, False, b"isclose")
    cdef CloseArgs s
    s.operands, s.out = [x, y, &relative.tensor, &least.tensor], &out.tensor
    run_task(compare_closely, &s, size_of(&out.tensor), 8, b"isclose")
    return out if out.tensor.rank else make_scalar(out)
