# Running a primitive into tensors that the caller gives, without the GIL. Each function gives a status.

cdef enum:
    FEW_OUTPUTS = 4


cdef inline bint run_directly(
    const Variant* variant, const Tensor* a, const Tensor* b, const Tensor* out
) noexcept nogil:
    """The commonest call is all overhead: a small element-wise op on contiguous, equal operands."""
    if not (variant and variant.inputs[0] == a.dtype and out and is_contiguous(a) and is_flat_like(b, a, a.dtype)):
        return False
    cdef Size size = size_of(a), width = itemsize(a.dtype), out_width = itemsize(out.dtype)
    if size > TILE or not is_flat_like(out, a, variant.output):
        return False
    if not (is_safe(a.data, width, out.data, out_width, size) and is_safe(b.data, width, out.data, out_width, size)):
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
    cdef Size index
    for index in range(count):
        out = outputs[index]
        if not out:
            continue
        if out.dtype != results[index].dtype:
            return fail(call, DTYPE_ERROR, "output %d must be %D, got %D", index, results[index].dtype, out.dtype)
        if not is_same_shape(out, results[index]):
            return fail(call, SHAPE_ERROR, "output %d must have shape %S, got %S", index, results[index], out)
    return check_disjoint(call, outputs, count) if count > 1 else 0


cdef int deliver(Call* call, Tensor** results, Tensor** outputs, Size count) noexcept nogil:
    """Copy checked results to the outputs, and make those that are NULL. A failure writes nothing."""
    cdef Tensor** made = <Tensor**>scratch_alloc(call, count, sizeof(Tensor*))
    cdef const Tensor* x
    cdef Size index, other, done = 0
    cdef bint needs_copy
    if status_of(call):
        return call.error
    while done < count and not call.error:
        x, made[done] = results[done], NULL
        needs_copy = outputs[done] == NULL
        for other in range(count):  # a result may be a view of an input that is also an output
            needs_copy = needs_copy or (outputs[other] != NULL and may_overlap(x, outputs[other]))
        if needs_copy:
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


cdef int infer_primitive(Call* call, TensorStorage* storages, Tensor** outputs, Size count) noexcept nogil:
    if prepare_outputs(call, storages, outputs, FEW_OUTPUTS) < 0:
        return -1
    return -1 if check_count(call, "outputs", call.output_count, count) < 0 else call.primitive.infer(call)


cdef inline int place_in_scratch(Call* call, Size index, bint is_view, void* _context) noexcept nogil:
    cdef Size size = 0 if is_view else plan_output(call, call.outputs[index], NULL)
    if not is_view and size >= 0:
        call.outputs[index].data = scratch_alloc(call, size, 1)
    return -1 if call.error else 0


cdef int execute_primitive(Call* call, Tensor** outputs) noexcept nogil:
    cdef const Primitive* primitive = call.primitive
    cdef Tensor** results = call.outputs
    cdef Size index, count = call.output_count
    cdef bint direct = True
    if check_outputs(call, results, outputs, count) < 0:
        return status_of(call)
    for index in range(count):
        direct = direct and outputs[index] != NULL and can_write_directly(call, outputs[index])
    if direct:
        call.outputs = outputs
        primitive.execute(call)
        return status_of(call)
    run_primitive(call, place_in_scratch, NULL, primitive.execute)
    return status_of(call) if call.error else deliver(call, results, outputs, count)


cdef void describe_results(Tensor** results, Spec* specs, Size count) noexcept nogil:
    cdef Size index
    cdef int axis
    for index in range(count):
        specs[index].dtype, specs[index].rank = results[index].dtype, results[index].rank
        for axis in range(results[index].rank):
            specs[index].shape[axis] = results[index].shape[axis]
