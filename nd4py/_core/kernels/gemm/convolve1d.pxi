# convolve(x, taps, full). Where the shorter vector lies wholly inside the longer, this is a product
# with the matrix of the longer's shifts, which is only a view. With `full`, the partial overlaps
# come before and after. They are summed as they are: padding would turn an infinite tap into NaN.

cdef struct Convolve1dArgs:
    const Tensor* x
    char* backward  # the taps, reversed
    Size taps
    const Tensor* out


cdef int infer_convolve(Call* call) noexcept nogil:
    cdef Tensor* x = call.inputs[0]
    cdef Tensor* taps = call.inputs[1]
    cdef Tensor* out = call.outputs[0]
    out.dtype, out.rank, out.shape[0] = promote(x.dtype, taps.dtype), 1, UNKNOWN
    if out.dtype >= COMPLEX64:
        return fail(call, DTYPE_ERROR, "the values must be real, got %D", out.dtype)
    if x.rank != 1 or taps.rank != 1 or x.shape[0] == 0 or taps.shape[0] == 0:
        return fail(call, SHAPE_ERROR, "needs two vectors that are not empty, got shapes %S and %S", x, taps)
    cdef Size n = x.shape[0], m = taps.shape[0]
    if n > 0 and m > 0:
        out.shape[0] = n + m - 1 if call.attrs[0].value else absolute(n - m) + 1
    return 0


cdef void sum_overlaps(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    cdef const Convolve1dArgs* o = <const Convolve1dArgs*>job
    cdef Size size = itemsize(o.x.dtype), length
    for length in range(first + 1, last + 1):
        loops.dots[o.x.dtype](
            Matrix(o.out.data + (length - 1) * size, size, 0), Matrix(o.x.data, 0, size),
            Matrix(o.backward + (o.taps - length) * size, size, size), 1, 1, length, NULL, NULL
        )
        loops.dots[o.x.dtype](
            Matrix(o.out.data + (o.out.shape[0] - length) * size, size, 0),
            Matrix(o.x.data + (o.x.shape[0] - length) * size, 0, size),
            Matrix(o.backward, size, size), 1, 1, length, NULL, NULL
        )


cdef int execute_convolve(Call* call) noexcept nogil:
    cdef TensorStorage storages[4]
    cdef Tensor* out = call.outputs[0]
    cdef int dtype = product_dtype(out.dtype), longer = call.inputs[1].shape[0] > call.inputs[0].shape[0]
    cdef Tensor* x = make_packed(call, &storages[0], call.inputs[longer], dtype)
    cdef Tensor* taps = make_packed(call, &storages[1], call.inputs[1 - longer], dtype)
    cdef Tensor* result = out if out.dtype == dtype else new_temporary(call, &storages[2], out, dtype)
    cdef Size size = itemsize(dtype), count = call.inputs[1 - longer].shape[0]
    cdef Convolve1dArgs ends = Convolve1dArgs(x, scratch_alloc(call, count, size), count, result)
    if call.error:
        return -1
    cdef Tensor* inside = alias(&storages[3], result)
    if call.attrs[0].value:
        loops.copies[size](Matrix(ends.backward, 0, size), Matrix(taps.data + (count - 1) * size, 0, -size), 1, count)
        parallel_for(call, sum_overlaps, &ends, count - 1, count // 4 + 1, 0)
        inside.data, inside.shape[0] = inside.data + (count - 1) * size, x.shape[0] - count + 1
    x.data += (count - 1) * size
    x.rank, x.shape[0], x.shape[1], x.strides[0], x.strides[1] = 2, count, inside.shape[0], -size, size
    if multiply(call, taps, x, inside, 0) < 0:
        return -1
    return 0 if result == out else copy_tensor(call, out, result)


define("convolve", infer_convolve, execute_convolve)
