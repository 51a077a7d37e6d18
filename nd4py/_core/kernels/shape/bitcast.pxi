# bitcast(x, dtype): the same bytes as another type. A last axis holds the parts of the wider type.

cdef int infer_bitcast(Call* call) noexcept nogil:
    cdef Tensor* x = call.inputs[0]
    cdef Tensor* out = call.outputs[0]
    cdef int dtype = call.attrs[0].value
    cdef Size before = itemsize(x.dtype), width = itemsize(dtype), parts = width // before
    if dtype == BOOL and x.dtype != BOOL:
        return fail(call, DTYPE_ERROR, "only bools can be read as bools, got %D", x.dtype)
    set_like(out, x, dtype)
    if width < before:
        if check_rank(call, x.rank + 1) < 0:
            return -1
        out.shape[out.rank] = before // width
        out.rank += 1
    elif width > before:
        if x.rank == 0 or not unify(&parts, x.shape[x.rank - 1]):
            return fail(call, SHAPE_ERROR, "the last axis must have size %d to give %D, got shape %S", parts, dtype, x)
        out.rank -= 1
    return 0


cdef int execute_bitcast(Call* call) noexcept nogil:
    cdef Tensor out = call.outputs[0][0]
    out.dtype = call.inputs[0].dtype
    return copy_flat(call, &out, call.inputs[0])


define("bitcast", infer_bitcast, execute_bitcast)
