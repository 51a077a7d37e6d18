# Reductions over any axes. Attributes: axis, then dtype for sums and means, then keepdims.

from libc.string cimport memchr

cdef enum:
    TOTAL, MEAN, EXTREME, PLACE, ANY, ALL

cdef struct ReduceArgs:
    const ElementwiseFunction* function
    int kind

cdef const ElementwiseFunction* DIVIDE = find_function("divide")


cdef int get_reduced_dtype(const ReduceArgs* rule, int dtype, int wanted) noexcept nogil:
    """The type of the folded values."""
    if rule.kind >= ANY:
        return BOOL
    if rule.kind <= MEAN and wanted >= 0:
        return wanted
    if rule.kind <= MEAN and dtype <= UINT64:
        return FLOAT64 if rule.kind == MEAN else UINT64 if is_unsigned(dtype) else INT64
    return dtype


cdef inline const Variant* find_reduce_variant(const ReduceArgs* rule, int dtype) noexcept nogil:
    if dtype == BOOL and rule.kind < ANY:
        dtype = INT8 if rule.kind > MEAN else INT64
    return &rule.function.variants[get_working_dtype(dtype)]


cdef int check_total(Call* call, int dtype) noexcept nogil:
    if dtype == BOOL or call.inputs[0].dtype >= COMPLEX64 > dtype:
        return fail(call, DTYPE_ERROR, "dtype must be able to hold a sum of %D, got %D", call.inputs[0].dtype, dtype)
    return 0


cdef int infer_reduction(Call* call) noexcept nogil:
    cdef const ReduceArgs* rule = <const ReduceArgs*>call.primitive.data
    cdef Tensor* x = call.inputs[0]
    cdef Tensor* out = call.outputs[0]
    cdef int64 mask = axis_mask(call, &call.attrs[0], x.rank)
    cdef bint keep = call.attrs[2 if rule.kind <= MEAN else 1].value
    cdef int axis, dtype = get_reduced_dtype(rule, x.dtype, call.attrs[1].value)
    if mask < 0:
        return -1
    if not find_reduce_variant(rule, dtype).reduce_rows:
        return fail(call, DTYPE_ERROR, "is not defined for %D; cast with astype first", dtype)
    if rule.kind <= MEAN and check_total(call, dtype) < 0:
        return -1
    if rule.kind == MEAN and is_integer(dtype):
        return fail(call, DTYPE_ERROR, "dtype must be a float or complex type, got %D", dtype)
    out.dtype, out.rank = INT64 if rule.kind == PLACE else dtype, 0
    for axis in range(x.rank):
        if mask >> axis & 1 and x.shape[axis] == 0 and EXTREME <= rule.kind <= PLACE:
            return fail(call, SHAPE_ERROR, "axis %d must not be empty, got shape %S", axis, x)
        if keep or not mask >> axis & 1:
            out.shape[out.rank] = 1 if mask >> axis & 1 else x.shape[axis]
            out.rank += 1
    return 0


cdef void arrange_fold(
    FoldArgs* f, StridedIter* iterator, const Tensor* x, int64 mask, Size* strides
) noexcept nogil:
    """Order the axes as memory does, with the reduced ones together, and lay out the results.

    `strides` gets the stride of each axis of x among the results, in elements.
    """
    cdef int order[MAX_RANK]
    cdef int place, axis, split = x.rank
    cdef StridedIter middle
    for axis in range(x.rank):
        order[axis] = axis
    if not f.places:  # a place counts in row-major order
        sort_axes(x, order)
        while split and (x.shape[order[split - 1]] == 1 or not mask >> order[split - 1] & 1):
            split -= 1
    f.outer = f.length = f.inner = 1
    iter_begin(iterator, x)
    iter_begin(&middle, x)
    for place in range(split):
        axis = order[place]
        if not mask >> axis & 1:
            iter_add_axis(iterator, x.shape[axis], x.strides[axis])
            f.outer *= x.shape[axis]
    for place in range(x.rank):
        axis = order[place]
        if place >= split:
            f.inner *= x.shape[axis]
        elif mask >> axis & 1:
            iter_add_axis(&middle, x.shape[axis], x.strides[axis])
            f.length *= x.shape[axis]
        else:
            continue
        iter_add_axis(iterator, x.shape[axis], x.strides[axis])
    f.iterator, f.dtype, f.stride = iterator, x.dtype, middle.strides[0] if middle.rank == 1 else UNKNOWN
    cdef Size stride = 1
    for place in range(x.rank - 1, -1, -1):
        strides[order[place]] = stride
        if not mask >> order[place] & 1:
            stride *= x.shape[order[place]]


cdef int divide_by_count(Call* call, Tensor* totals, int64 count) noexcept nogil:
    cdef complex128 value
    cdef Tensor divisor = Tensor(<char*>&value, NULL, NULL, 0, totals.dtype)
    cdef Tensor* pair[2]
    pair[0], pair[1] = totals, &divisor
    loops.casts[INT64][totals.dtype](1, divisor.data, <char*>&count, NULL, NULL)
    return apply_variant(call, &DIVIDE.variants[totals.dtype], 2, 1, pair, totals)


cdef inline Size find_truth(const uint8* x, Size n, bint truth) noexcept nogil:
    """The first place of a truth value, or n."""
    cdef const uint8* found
    cdef uint8 seen = 0
    cdef Size i, start = 0
    if not truth:
        found = <const uint8*>memchr(x, 0, n)
        return found - x if found else n
    while start + 128 <= n and not x[start]:
        for i in range(128):
            seen |= x[start + i]
        if seen:
            break
        start += 128
    while start + 8 <= n and not read_word(x + start):
        start += 8
    while start < n and not x[start]:
        start += 1
    return start


cdef inline uint64 read_word(const uint8* x) noexcept nogil:
    cdef uint64 word
    memcpy(&word, x, 8)
    return word


cdef bint search_truths(const ReduceArgs* rule, const Tensor* x, int64 mask, const Tensor* out) noexcept nogil:
    """Stop at the first element that decides a row of bools; false unless the rows are long and contiguous."""
    cdef int first = x.rank
    while first and mask >> (first - 1) & 1:
        first -= 1
    cdef Size row, place, length = count_between(x, first, x.rank)
    cdef bint decisive = rule.function == EITHER or rule.function == MAXIMUM
    if mask & (((<int64>1) << first) - 1) or length < 16 or not is_contiguous(x):
        return False
    for row in range(size_of(out)):
        place = find_truth(<const uint8*>x.data + row * length, length, decisive)
        if rule.kind == PLACE:
            (<int64*>out.data)[row] = place if place < length else 0
        else:
            out.data[row] = (place < length) == decisive
    return True


cdef int reduce_tensor(
    Call* call, const ReduceArgs* rule, const Tensor* x, int64 mask, const Tensor* out
) noexcept nogil:
    cdef FoldArgs f
    cdef StridedIter iterator
    cdef TensorStorage storage
    cdef Size size = size_of(out)
    cdef float64 identity[2]
    cdef Tensor* results = &storage.tensor
    cdef int axis
    if size_of(x) == 0:
        identity[0] = math.NAN if rule.kind == MEAN else rule.kind == ALL or rule.function == MULTIPLY
        identity[1] = 0 * identity[0]
        results[0] = Tensor(<char*>identity, NULL, NULL, 0, COMPLEX128 if out.dtype >= COMPLEX64 else FLOAT64)
        return copy_tensor(call, out, results)
    if x.dtype == BOOL and rule.kind > MEAN and search_truths(rule, x, mask, out):
        return 0
    f.variant = find_reduce_variant(rule, x.dtype if rule.kind == PLACE else out.dtype)
    f.places = <int64*>out.data if rule.kind == PLACE else NULL
    if rule.kind != MEAN and x.dtype == out.dtype == f.variant.output and size == 1 and not f.places:
        if size_of(x) <= ROW_PIECE and is_contiguous(x):  # one piece, whose cost is all overhead
            f.variant.reduce_rows(out.data, x.data, 1, size_of(x), 0)
            return 0
    if x.dtype == BOOL and f.variant == &ADD.variants[INT64] and size == 1 and size_of(x) <= ROW_PIECE:
        if is_contiguous(x):
            (<int64*>out.data)[0] = count_true(<const uint8*>x.data, size_of(x))
            return 0
    arrange_fold(&f, &iterator, x, mask, storage.strides)
    results[0] = Tensor(out.data, &storage.shape[0], &storage.strides[0], x.rank, f.variant.output)
    for axis in range(x.rank):
        storage.shape[axis] = 1 if mask >> axis & 1 else x.shape[axis]
        storage.strides[axis] *= itemsize(results.dtype)
    cdef bint direct = not f.places and results.dtype == out.dtype and is_contiguous(results)
    if not direct:
        results.data = scratch_alloc(call, size, itemsize(results.dtype))
    f.out = results.data
    if not f.out or fold(call, f) < 0:
        return -1
    if rule.kind == MEAN and divide_by_count(call, results, f.length) < 0:
        return -1
    return 0 if direct or f.places else copy_flat(call, out, results)


cdef int execute_reduction(Call* call) noexcept nogil:
    cdef Tensor* x = call.inputs[0]
    return reduce_tensor(
        call, <const ReduceArgs*>call.primitive.data, x, axis_mask(call, &call.attrs[0], x.rank), call.outputs[0]
    )


cdef class Reduction(Kernel):
    """The primitive that folds by the scalar function `op_<name>`."""

    cdef ReduceArgs rule

    def __init__(self, str name, str kind):
        self.rule = ReduceArgs(find_function(name), ("total", "mean", "extreme", "place", "any", "all").index(kind))
        self.primitive = Primitive(infer_reduction, NULL, execute_reduction, NULL, 1, 0, &self.rule)

    def find_reduce_loop(self, dtype):
        """(fold, working type) for a fused kernel that gives `dtype`, or None."""
        cdef const Variant* variant = find_reduce_variant(&self.rule, CODES[dtype])
        if self.rule.kind == MEAN or self.rule.kind == PLACE:
            return None
        return <size_t>variant.reduce_rows, BY_CODE[variant.output]


# sum_like(x, like) undoes the broadcasting of `like` to the shape of x.

cdef ReduceArgs SUMMING = ReduceArgs(ADD, TOTAL)


cdef int infer_sum_like(Call* call) noexcept nogil:
    if call.inputs[0].dtype == BOOL:
        return fail(call, DTYPE_ERROR, "x must be numbers, got bool")
    if not broadcasts_to(call.inputs[1], call.inputs[0]):
        return fail(call, SHAPE_ERROR, "like must broadcast to shape %S, got %S", call.inputs[0], call.inputs[1])
    set_like(call.outputs[0], call.inputs[1], call.inputs[0].dtype)
    return 0


cdef int view_sum_like(Call* call) noexcept nogil:
    return is_same_shape(call.inputs[0], call.outputs[0]) and view_same(call)


cdef int execute_sum_like(Call* call) noexcept nogil:
    cdef Tensor* x = call.inputs[0]
    cdef Tensor* out = call.outputs[0]
    cdef int axis, added = x.rank - out.rank
    cdef int64 mask = 0
    for axis in range(x.rank):
        if axis < added or out.shape[axis - added] != x.shape[axis]:
            mask |= (<int64>1) << axis
    return reduce_tensor(call, &SUMMING, x, mask, out)


define("sum_like", infer_sum_like, execute_sum_like, view_sum_like)
