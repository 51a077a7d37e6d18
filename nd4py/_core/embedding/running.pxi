# Running a primitive into tensors that the caller gives, without the GIL. Each function gives a status.

cdef enum:
    FEW_OUTPUTS = 4


cdef inline bint run_directly(
    const Variant* variant, const Tensor* a, const Tensor* b, const Tensor* out
) noexcept nogil:
    """The commonest call is all overhead: a small element-wise op on contiguous, equal operands."""
    if not (variant and out and b.dtype == a.dtype and out.dtype == variant.output and a.rank == b.rank == out.rank):
        return False
    cdef Size size = 1, width = itemsize(a.dtype), out_width = itemsize(out.dtype), length
    cdef int axis
    for axis in range(a.rank - 1, -1, -1):
        length = a.shape[axis]
        if b.shape[axis] != length or out.shape[axis] != length or (length != 1 and not (
            a.strides[axis] == b.strides[axis] == size * width and out.strides[axis] == size * out_width
        )):
            return False
        size *= length
    if size > TILE or not (is_safe(a.data, width, out.data, out_width, size) and is_safe(
        b.data, width, out.data, out_width, size
    )):
        return False
    variant.loop(size, out.data, a.data, b.data, NULL)
    return True


cdef inline bint is_safe(const char* x, Size width, const char* out, Size out_width, Size size) noexcept nogil:
    return x + size * width <= out or out + size * out_width <= x or (x == out and width == out_width)


cdef int check_count(Call* call, const char* what, Size wanted, Size given) noexcept nogil:
    if wanted == given:
        return 0
    return fail(call, VALUE_ERROR, "the number of %s must be %d, got %d", what, wanted, given)


cdef int check_outputs(Call* call, Tensor** results, Tensor** outputs, Size count) noexcept nogil:
    cdef const Tensor* out
    cdef Size index, other
    for index in range(count):
        out = outputs[index]
        if not out:
            continue
        if out.dtype != results[index].dtype:
            return fail(call, DTYPE_ERROR, "output %d must be %D, got %D", index, results[index].dtype, out.dtype)
        if not same_shape(out, results[index]):
            return fail(call, SHAPE_ERROR, "output %d must have shape %S, got %S", index, results[index], out)
        for other in range(index):
            if outputs[other] != NULL and outputs[other].data == out.data and size_of(out) != 0:
                return fail(call, VALUE_ERROR, "output %d must have memory of its own, got that of %d", index, other)
    return 0


cdef int deliver(Call* call, Tensor** results, Tensor** outputs, Size count) noexcept nogil:
    """Copy checked results to the outputs, and make those that are NULL. A failure writes nothing."""
    cdef Tensor** made = <Tensor**>borrow(call, count, sizeof(Tensor*))
    cdef const Tensor* x
    cdef Size index, other, done = 0
    cdef bint apart
    if status_of(call):
        return call.error
    while done < count and not call.error:
        x, made[done] = results[done], NULL
        apart = outputs[done] == NULL
        for other in range(count):  # a result may be a view of an input that is also an output
            apart = apart or (outputs[other] != NULL and may_overlap(x, outputs[other]))
        if apart:
            made[done] = make_tensor(call, x.dtype, x.rank, x.shape, NULL, NULL)
        if made[done] and copy_tensor(call, made[done], x) < 0:
            status_of(call)
        done += 1
    for index in range(done):
        if not call.error and not outputs[index]:
            outputs[index] = made[index]
            continue
        if not call.error:
            copy_tensor(call, outputs[index], made[index] if made[index] else results[index])
        free_tensor(made[index])
    return call.error


cdef int infer_primitive(Call* call, Owned* few, Tensor** places, Size count) noexcept nogil:
    cdef const Primitive* primitive = call.primitive
    cdef Size index, wanted = primitive.count_outputs(call) if primitive.count_outputs else primitive.outputs
    if call.error or check_count(call, "outputs", wanted, count) < 0:
        return -1
    if count > FEW_OUTPUTS:
        few = <Owned*>borrow(call, count, sizeof(Owned) + sizeof(Tensor*))
        if not few:
            return -1
        places = <Tensor**>(few + count)
    call.outputs, call.output_count = places, count
    for index in range(count):
        few[index].tensor = Tensor(NULL, &few[index].shape[0], &few[index].strides[0], 0, BOOL)
        places[index] = &few[index].tensor
    return primitive.infer(call)


cdef int execute_primitive(Call* call, Tensor** outputs) noexcept nogil:
    cdef const Primitive* primitive = call.primitive
    cdef Tensor** results = call.outputs
    cdef Size index, size, count = call.output_count
    cdef bint direct = True
    if check_outputs(call, results, outputs, count) < 0:
        return status_of(call)
    for index in range(count):
        direct = direct and outputs[index] != NULL and can_write_directly(call, outputs[index])
    if direct:
        call.outputs = outputs
        primitive.execute(call)
        return status_of(call)
    if not (primitive.view and primitive.view(call)):
        for index in range(count):
            size = plan_output(call, results[index], NULL)
            results[index].data = borrow(call, size, 1) if size >= 0 else NULL
        if not call.error:
            primitive.execute(call)
    return status_of(call) if call.error else deliver(call, results, outputs, count)


cdef void describe_results(Tensor** results, Spec* specs, Size count) noexcept nogil:
    cdef Size index
    cdef int axis
    for index in range(count):
        specs[index].dtype, specs[index].rank = results[index].dtype, results[index].rank
        for axis in range(results[index].rank):
            specs[index].shape[axis] = results[index].shape[axis]
