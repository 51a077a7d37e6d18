# The fast path for the commonest calls, whose cost is all overhead: an element-wise op on numbers,
# and on short vectors or contiguous arrays of one shape.

cdef struct Run:  # an operand as a vector
    char* data
    Size stride  # 0 for a number
    int dtype


cdef inline bint as_run(const Tensor* x, const Tensor* like, Run* run) noexcept:
    run[0] = Run(x.data, 0, x.dtype)
    if x.rank == 0:
        return True
    run.stride = x.strides[0] if x.rank == 1 else itemsize(x.dtype)
    return is_same_shape(x, like) and (x.rank == 1 or is_contiguous(x))


cdef inline int find_operand_dtype(PyObject* a, PyObject* b) noexcept:
    """The common type, or -1 for operands that need the general rules."""
    if not is_array(a):
        a, b = b, a
    if not is_array(a):
        if is_exact_float(a) or is_exact_float(b):
            return FLOAT64
        return INT64
    cdef int other, own = (<NDArray>a).tensor.dtype
    if not is_array(b):
        return own if is_inexact(own) else FLOAT64 if is_exact_float(b) else own if own != BOOL else -1
    other = (<NDArray>b).tensor.dtype
    if other == own:
        return own
    return -1 if max(own, other) == UINT64 else promote(own, other)


cdef inline const char* read_scalar(PyObject* x, int dtype, int wanted, complex128* spare) noexcept:
    """An array's only element or a weak number of `dtype`, as the type `wanted`; NULL for anything else."""
    cdef const char* data = <char*>&spare[1]
    if is_array(x):
        data, dtype = (<NDArray>x).tensor.data, (<NDArray>x).tensor.dtype
    elif not store_plain_number(x, dtype, <char*>&spare[1]):
        return NULL
    if dtype == wanted:
        return data
    loops.casts[dtype][wanted](1, <char*>spare, data, NULL, NULL)
    return <char*>spare


cdef inline const char* read_part(const Run* x, Size start, Size n, int wanted, bint copies, char* spare) noexcept:
    """n contiguous elements of the type `wanted`. `spare` has room for twice SMALL_SIZE of any type."""
    cdef Size size = itemsize(x.dtype)
    cdef char* data = x.data + start * x.stride
    if x.stride != size or copies:
        if x.stride or not start:  # the copies of a number are still there
            loops.copies[size](Matrix(spare, 0, size), Matrix(data, 0, x.stride), 1, n)
        data = spare
    if x.dtype == wanted:
        return data
    loops.casts[x.dtype][wanted](n, spare + SMALL_SIZE * MAX_ITEM, data, NULL, NULL)
    return spare + SMALL_SIZE * MAX_ITEM


cdef inline bint is_overwritten(const Run* x, const Run* out, Size n) noexcept:
    """Whether a write to `out` may change an element of x that is still to be read."""
    if x.stride == 0 or (x.data == out.data and x.stride == out.stride and x.dtype == out.dtype):
        return False
    cdef char* last = x.data + (n - 1) * x.stride
    cdef char* out_last = out.data + (n - 1) * out.stride
    return (
        min(x.data, last) < max(out.data, out_last) + itemsize(out.dtype)
        and min(out.data, out_last) < max(x.data, last) + itemsize(x.dtype)
    )


cdef NDArray apply_to_runs(
    Op op, const Variant* variant, int dtype, PyObject* a, PyObject* b, bint unary, const Tensor* like, NDArray out
):
    cdef complex128 numbers[2][2]
    cdef complex128 space[5 * SMALL_SIZE + 4]
    cdef char* spare = <char*>((<size_t>space + 63) & -64)
    cdef Run runs[2]
    cdef Run to = Run(NULL, 0, BOOL)
    cdef bint copies[2]
    cdef const char* parts[2]
    cdef Size strides[MAX_RANK]
    cdef Size n, start = 0, size = size_of(like), width = itemsize(variant.output)
    cdef bint is_direct = True
    cdef PyObject* x
    cdef int index
    if size > min(GIL_WORK, op.kernel.largest_serial) or size == 0:
        return None
    if out is not None and not (out.tensor.rank and as_run(&out.tensor, like, &to) and to.stride):
        return None
    for index in range(2 - unary):
        x = b if index else a
        if not is_array(x) or (<NDArray>x).tensor.rank == 0:
            runs[index] = Run(<char*>read_scalar(x, dtype, variant.inputs[0], numbers[index]), 0, variant.inputs[0])
            if not runs[index].data:
                return None
        elif not as_run(&(<NDArray>x).tensor, like, &runs[index]):
            return None
        copies[index] = out is not None and is_overwritten(&runs[index], &to, size)
        if copies[index] and size > SMALL_SIZE:
            return None
        is_direct &= runs[index].stride == itemsize(runs[index].dtype) and runs[index].dtype == variant.inputs[0]
    cdef Tensor result = Tensor(NULL, like.shape, &strides[0], like.rank, variant.output)
    cdef Call call
    if out is None:
        begin_call(&call, NULL, op.c_name)
        out = new_array(&call, &result, NULL)
        to = Run(out.tensor.data, width, variant.output)
    else:
        note_write(out)
    cdef char* results = spare + 4 * SMALL_SIZE * MAX_ITEM
    cdef const char* hint = <const char*><size_t>(UNIFORM if not unary and runs[1].stride == 0 else 0)
    while start < size:
        n = size if is_direct and to.stride == width else min(size - start, SMALL_SIZE)
        for index in range(2 - unary):
            parts[index] = read_part(
                &runs[index], start, n, variant.inputs[0], copies[index], spare + 2 * index * SMALL_SIZE * MAX_ITEM
            )
        if to.stride == width:
            variant.loop(n, to.data + start * width, parts[0], parts[1 - unary], hint)
        else:
            variant.loop(n, results, parts[0], parts[1 - unary], hint)
            loops.copies[width](Matrix(to.data + start * to.stride, 0, to.stride), Matrix(results, 0, width), 1, n)
        start += n
    return out


cdef inline NDArray apply_to_scalars(const Variant* variant, const char* a, const char* b):
    cdef NDArray result = new_object()
    result.tensor.dtype, result.state, result.read_only = variant.output, SCALAR, True
    variant.loop(1, result.tensor.data, a, b, <const char*><size_t>UNIFORM)
    return result


cdef inline NDArray run_fast_path(Op op, PyObject* a, PyObject* b, bint unary, PyObject* out):
    """op(a, b), where a unary op gets its operand twice and `out` may be NULL; None for another kind of call."""
    cdef complex128 spare
    cdef char* number = <char*>&spare
    cdef const Variant* variant
    cdef const Tensor* x
    cdef const Tensor* y
    if not out:  # scalars of the loop's own type, and Python numbers beside one, need no more questions
        x = &(<NDArray>a).tensor if is_array(a) else &(<NDArray>b).tensor if is_array(b) else NULL
        variant = op.kernel.exact[x.dtype] if x and x.rank == 0 else NULL
        if variant and variant.inputs[0] == x.dtype:
            if is_array(a) and is_array(b):
                y = &(<NDArray>b).tensor
                if y.rank == 0 and y.dtype == x.dtype:
                    return apply_to_scalars(variant, x.data, y.data)
            elif store_plain_number(b if is_array(a) else a, x.dtype, number):
                return apply_to_scalars(variant, x.data if is_array(a) else number, number if is_array(a) else x.data)
    return apply_to_operands(op, a, b, unary, out)


cdef NDArray apply_to_operands(Op op, PyObject* a, PyObject* b, bint unary, PyObject* out):
    cdef complex128 numbers[2][2]
    cdef int dtype = find_operand_dtype(a, b)
    cdef const Variant* variant = op.kernel.exact[dtype] if dtype >= 0 else NULL
    cdef PyObject* like = a if is_array(a) and (<NDArray>a).tensor.rank else b
    if not variant:
        return None
    if out and not (is_array(out) and (<NDArray>out).tensor.dtype == variant.output and not (<NDArray>out).read_only):
        return None
    if is_array(like) and (<NDArray>like).tensor.rank:
        return apply_to_runs(op, variant, dtype, a, b, unary, &(<NDArray>like).tensor, <NDArray>out if out else None)
    cdef const char* first = read_scalar(a, dtype, variant.inputs[0], numbers[0])
    cdef const char* second = first if unary else read_scalar(b, dtype, variant.inputs[0], numbers[1])
    return None if out or not first or not second else apply_to_scalars(variant, first, second)
