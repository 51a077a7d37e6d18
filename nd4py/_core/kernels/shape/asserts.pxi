# Checks that a composite op needs while sizes or values are unknown. Each passes input 0 through,
# and speaks for that op: attribute 0 is its name, and attribute 1 says what is required.

cdef int infer_require_shape(Call* call) noexcept nogil:
    """Attribute 2 also allows a scalar, and sizes of 1."""
    cdef Tensor* x = call.inputs[0]
    cdef Tensor* like = call.inputs[1]
    cdef Tensor* out = call.outputs[0]
    cdef bint loose = call.attrs[2].value
    cdef bint fits = x.rank == like.rank or (loose and x.rank == 0)
    cdef int axis
    set_like(out, x if loose else like, x.dtype)
    if loose:
        fits = fits and broadcasts_to(x, like)
    else:
        for axis in range(x.rank):
            fits = fits and unify(&out.shape[axis], x.shape[axis])
    if not fits:
        call.name = call.attrs[0].text
        return fail(call, SHAPE_ERROR, "%s %S, got %S", call.attrs[1].text, like, x)
    return 0


cdef int infer_require_index(Call* call) noexcept nogil:
    """Every value of input 0 must index the last axis of input 1."""
    cdef Tensor* x = call.inputs[0]
    cdef Size size = call.inputs[1].shape[call.inputs[1].rank - 1]
    cdef int128 lowest, highest
    call.name = call.attrs[0].text
    set_like(call.outputs[0], x, x.dtype)
    if check_integers(call, x, call.attrs[1].text) < 0:
        return -1
    if not x.data or size < 0:
        return 0
    if integer_bounds(call, x, &lowest, &highest) < 0:
        return -1
    if lowest < 0:
        return fail(call, INDEX_ERROR, "%s must be in [0, %d), got %d", call.attrs[1].text, size, lowest)
    if highest >= size:
        return fail(call, INDEX_ERROR, "%s must be in [0, %d), got %u", call.attrs[1].text, size, highest)
    return 0


cdef int infer_require_fit(Call* call) noexcept nogil:
    """Input 0, a traced Python integer, must fit the dtype that is attribute 1."""
    cdef Tensor* x = call.inputs[0]
    set_like(call.outputs[0], x, x.dtype)
    if x.dtype != BOOL and check_integers(call, x, "x") < 0:
        return -1
    if x.data and not integer_fits(read_integer(x.data, x.dtype), call.attrs[1].value):
        call.name = call.attrs[0].text
        return fail(
            call, OVERFLOW_ERROR, "the Python integer must fit %D, got %d", call.attrs[1].value,
            read_integer(x.data, x.dtype)
        )
    return 0


cdef int infer_require(Call* call) noexcept nogil:
    """Input 1 is one truth value, which must hold. Input 2 is the number to show if it does not."""
    cdef Tensor* holds = call.inputs[1]
    cdef Tensor* shown = call.inputs[2]
    cdef int64 bits
    set_like(call.outputs[0], call.inputs[0], call.inputs[0].dtype)
    if holds.rank or shown.rank or holds.dtype != BOOL:
        return fail(call, SHAPE_ERROR, "needs one truth value and one number, got shapes %S and %S", holds, shown)
    if not holds.data or not shown.data or holds.data[0]:
        return 0
    call.name = call.attrs[0].text
    loops.casts[shown.dtype][INT64 if shown.dtype <= UINT64 else FLOAT64](1, <char*>&bits, shown.data, NULL, NULL)
    if shown.dtype <= UINT64:
        return fail(call, VALUE_ERROR, "%s, got %d", call.attrs[1].text, bits)
    return fail(call, VALUE_ERROR, "%s, got %g", call.attrs[1].text, bits)


cdef int infer_require_exact(Call* call) noexcept nogil:
    """Input 0 is what an operator gave for traced Python integers, and input 1 what it gives in float64.

    An int64 result that wrapped is off by a multiple of 2^64.
    """
    cdef Tensor* x = call.inputs[0]
    cdef Tensor* estimate = call.inputs[1]
    set_like(call.outputs[0], x, x.dtype)
    if x.rank or estimate.rank or not is_integer(x.dtype) or estimate.dtype != FLOAT64:
        return fail(call, DTYPE_ERROR, "needs an integer and a float64, got %D and %D", x.dtype, estimate.dtype)
    if not x.data or not estimate.data:
        return 0
    cdef double error = (<double*>estimate.data)[0] - <double>read_integer(x.data, x.dtype)
    if -1e19 < error < 1e19:
        return 0
    call.name = call.attrs[0].text
    return fail(
        call, OVERFLOW_ERROR, "a traced Python integer must fit %D, got %g; make it static with static_argnums",
        x.dtype, (<int64*>estimate.data)[0]
    )


cdef int infer_after(Call* call) noexcept nogil:
    set_like(call.outputs[0], call.inputs[0], call.inputs[0].dtype)
    return 0


define("after", infer_after, NULL, view_same)
define("require", infer_require, NULL, view_same, READS_VALUES)
define("require_shape", infer_require_shape, NULL, view_same)
define("require_index", infer_require_index, NULL, view_same, READS_VALUES)
define("require_exact", infer_require_exact, NULL, view_same, READS_VALUES)
define("require_fit", infer_require_fit, NULL, view_same, READS_VALUES)
