# The fast path for the commonest call, whose cost is all overhead: an element-wise op on small,
# contiguous operands of one type and shape, or on one such and a Python number.

cdef inline char* broadcast_number(object number, int dtype, Size count, char* to, str op_name) except NULL:
    cdef complex128 item
    cdef Size size = itemsize(dtype)
    store_number(number, dtype, <char*>&item, op_name)
    loops.copies[size](Matrix(to, 0, size), Matrix(<char*>&item, 0, 0), 1, count)
    return to


cdef inline bint takes_type(object number, int dtype) except -1:
    if type(number) is float:
        return dtype > UINT64
    return type(number) is int and (dtype > UINT64 or (dtype != BOOL and fits(number, dtype)))


cdef NDArray run_fast_path(Op op, object a, object b):
    """op(a, b), where a unary op gets its operand twice; None if the call is not of that kind."""
    cdef complex128 repeated[SMALL_SIZE]
    cdef bint flipped = type(a) is not NDArray
    if flipped:
        a, b = b, a
        if type(a) is not NDArray:
            return None
    cdef const Tensor* x = &(<NDArray>a).tensor
    cdef const Variant* variant = op.kernel.exact[x.dtype]
    cdef const Tensor* y
    cdef Size size = size_of(x)
    cdef char* other
    if not variant or size > SMALL_SIZE or not is_contiguous(x):
        return None
    if type(b) is NDArray:
        y = &(<NDArray>b).tensor
        if not is_flat_like(y, x, x.dtype):
            return None
        other = y.data
    elif takes_type(b, x.dtype):
        other = broadcast_number(b, x.dtype, size, <char*>repeated, op.name)
    else:
        return None
    cdef Call call
    cdef Size strides[MAX_RANK]
    cdef Tensor like = Tensor(NULL, x.shape, &strides[0], x.rank, variant.output)
    begin_call(&call, NULL, op.c_name)
    cdef NDArray out = new_array(&call, &like, NULL)
    variant.loop(size, out.tensor.data, other if flipped else x.data, x.data if flipped else other, NULL)
    return out if x.rank else make_scalar(out)
