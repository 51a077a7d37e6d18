# unfold(x, width) views each run of `width` neighbours along the last axis, as a new last axis.

cdef int infer_unfold(Call* call) noexcept nogil:
    cdef const Tensor* x = call.inputs[0]
    cdef Tensor* out = call.outputs[0]
    cdef Size width = call.attrs[0].value
    if not x.rank or width < 0 or 0 <= x.shape[x.rank - 1] < width:
        return fail(call, SHAPE_ERROR, "a window must fit the last axis of %S, got the width %d", x, width)
    if check_rank(call, x.rank + 1) < 0:
        return -1
    set_like(out, x, x.dtype)
    out.rank, out.shape[x.rank] = x.rank + 1, width
    out.shape[x.rank - 1] = x.shape[x.rank - 1] - width + 1 if x.shape[x.rank - 1] >= 0 else UNKNOWN
    return 0


cdef int view_unfold(Call* call) noexcept nogil:
    cdef const Tensor* x = call.inputs[0]
    cdef Tensor* out = call.outputs[0]
    out.data = x.data
    memcpy(out.strides, x.strides, x.rank * sizeof(Size))
    out.strides[x.rank] = x.strides[x.rank - 1]
    return 1


define("unfold", infer_unfold, NULL, view_unfold, READ_ONLY_VIEW)
