# The one driver of primitives, for eager calls, plans and the C interface. These differ only in where
# the outputs go. Each of the three extensions includes this file, so that its hooks inline.

from libc.stdlib cimport qsort

# Gives output `index` its memory, or for a view a share in that of input 0. It gives -1 after `fail`.
ctypedef int (*PlaceOutput)(Call* call, Size index, bint is_view, void* context) noexcept nogil

cdef struct Span:  # the addresses of an output
    size_t low
    size_t high
    Size index


cdef inline int prepare_outputs(Call* call, TensorStorage* storages, Tensor** outputs, Size capacity) noexcept nogil:
    """Give the shape rule tensors to fill: the caller's, or scratch ones if it has too few."""
    cdef const Primitive* primitive = call.primitive
    cdef Size index, count = primitive.count_outputs(call) if primitive.count_outputs else primitive.outputs
    if count > capacity and not call.error:
        storages = <TensorStorage*>scratch_alloc(call, count, sizeof(TensorStorage) + sizeof(Tensor*))
        outputs = <Tensor**>(storages + count) if storages else NULL
    if call.error:
        return -1
    call.outputs, call.output_count = outputs, count
    for index in range(count):
        storages[index].tensor = Tensor(NULL, &storages[index].shape[0], &storages[index].strides[0], 0, BOOL)
        outputs[index] = &storages[index].tensor
    return 0


cdef inline int run_primitive(Call* call, PlaceOutput place, void* context, Stage execute) noexcept nogil:
    """Finish a call whose outputs have been inferred: make them views, or else allocate them and execute."""
    cdef int is_view = call.primitive.view(call) if call.primitive.view else 0
    cdef Size index
    if is_view < 0:
        return -1
    for index in range(call.output_count):
        if place(call, index, is_view, context) < 0:
            return -1
    return 0 if is_view else execute(call)


cdef int compare_spans(const void* first, const void* second) noexcept nogil:
    cdef const Span* a = <const Span*>first
    cdef const Span* b = <const Span*>second
    return (a.low > b.low) - (a.low < b.low) or (a.index > b.index) - (a.index < b.index)


cdef int check_disjoint(Call* call, Tensor** outputs, Size count) noexcept nogil:
    """Refuse a caller's outputs if they share memory. NULL ones are skipped.

    Outputs with gaps may interleave, so of those only the lowest element counts. They get a copy.
    """
    cdef Span* spans = <Span*>scratch_alloc(call, count, sizeof(Span))
    cdef const Tensor* x
    cdef Size index, used = 0
    if not spans:
        return -1
    for index in range(count):
        x = outputs[index]
        if x and size_of(x):
            spans[used] = Span(<size_t>extent(x, False), <size_t>extent(x, True), index)
            if spans[used].high - spans[used].low != <size_t>(size_of(x) * itemsize(x.dtype)):
                spans[used].high = spans[used].low + 1
            used += 1
    qsort(spans, used, sizeof(Span), compare_spans)
    for index in range(1, used):
        if spans[index].low < spans[index - 1].high:
            return fail(
                call, VALUE_ERROR, "output %d must have memory of its own, got that of output %d",
                spans[index].index, spans[index - 1].index
            )
    return 0


cdef inline bint is_flat_like(const Tensor* x, const Tensor* like, int dtype) noexcept nogil:
    """Whether one call of an element-wise loop can take `x` beside `like`, as the fast paths do."""
    return x.dtype == dtype and is_same_shape(x, like) and is_contiguous(x)
