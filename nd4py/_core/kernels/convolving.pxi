# convolve(x, taps) where the taps lie wholly inside x: a product with the matrix of x's shifts,
# which is only a view.

cdef int infer_convolve(Call* call) noexcept nogil:
    cdef Tensor* x = call.inputs[0]
    cdef Tensor* taps = call.inputs[1]
    cdef Tensor* out = call.outputs[0]
    out.dtype, out.rank = promote(x.dtype, taps.dtype), 1
    if out.dtype >= COMPLEX64:
        return fail(call, DTYPE_ERROR, "the values must be real, got %D", out.dtype)
    if x.rank != 1 or taps.rank != 1 or taps.shape[0] == 0 or 0 <= x.shape[0] < taps.shape[0]:
        return fail(call, SHAPE_ERROR, "needs two vectors that are not empty, got shapes %S and %S", x, taps)
    out.shape[0] = x.shape[0] - taps.shape[0] + 1 if min(x.shape[0], taps.shape[0]) > 0 else UNKNOWN
    return 0


cdef int execute_convolve(Call* call) noexcept nogil:
    cdef Owned rooms[3]
    cdef Tensor* out = call.outputs[0]
    cdef int dtype = product_dtype(out.dtype)
    cdef Tensor* shifts = packed(call, &rooms[0], call.inputs[0], dtype)
    cdef Tensor* taps = packed(call, &rooms[1], call.inputs[1], dtype)
    cdef Tensor* result = out if out.dtype == dtype else temporary(call, &rooms[2], out, dtype)
    if call.error:
        return -1
    shifts.data += (taps.shape[0] - 1) * itemsize(dtype)
    shifts.rank, shifts.shape[0], shifts.shape[1] = 2, taps.shape[0], out.shape[0]
    shifts.strides[0], shifts.strides[1] = -itemsize(dtype), itemsize(dtype)
    if multiply(call, taps, shifts, result, 0) < 0:
        return -1
    return 0 if result == out else copy_tensor(call, out, result)


define("convolve", infer_convolve, execute_convolve)
