# Joining arrays along an axis, and taking them apart again.

cdef int infer_joined_shape(Call* call, Size first, Tensor* out) noexcept nogil:
    """Set the shape of the inputs from `first` on, joined, and give the axis; None flattens."""
    cdef const Tensor* head = call.inputs[first]
    cdef const Tensor* x
    cdef bint flat = call.attrs[0].count < 0, fits
    cdef Size index, size, total = 0
    cdef int other, axis = 0 if flat else check_axis(call, call.attrs[0].value, head.rank)
    if axis < 0:
        return -1
    set_like(out, head, head.dtype)
    for index in range(first, call.input_count):
        x = call.inputs[index]
        fits = flat or x.rank == head.rank
        for other in range(0 if flat else x.rank):
            fits = fits and (other == axis or unify(&out.shape[other], x.shape[other]))
        if not fits:
            return fail(call, SHAPE_ERROR, "the shapes must be equal apart from axis %d, got %S and %S", axis, head, x)
        size = size_of(x) if flat else x.shape[axis]
        if size < 0 or total < 0:
            total = UNKNOWN
        elif add_overflows(total, size, &total):
            return fail(call, SHAPE_ERROR, "the joined size of axis %d overflows 64 bits", axis)
        out.dtype = promote(out.dtype, x.dtype)
    out.rank, out.shape[axis] = 1 if flat else head.rank, total
    return axis


cdef int infer_concat(Call* call) noexcept nogil:
    return min(0, infer_joined_shape(call, 0, call.outputs[0]))


cdef int execute_concat(Call* call) noexcept nogil:
    cdef TensorStorage storage
    cdef Tensor* part = alias(&storage, call.outputs[0])
    cdef Tensor* x
    cdef bint flat = call.attrs[0].count < 0
    cdef int axis = 0 if flat else check_axis(call, call.attrs[0].value, part.rank)
    cdef Size index
    for index in range(call.input_count):
        x = call.inputs[index]
        part.shape[axis] = size_of(x) if flat else x.shape[axis]
        if (copy_flat(call, part, x) if flat else copy_tensor(call, part, x)) < 0:
            return -1
        part.data += part.shape[axis] * part.strides[axis]
    return 0


# split_like(x, likes, axis) gives the parts of x that concat(likes, axis) would have filled.

cdef int count_parts(Call* call) noexcept nogil:
    return call.input_count - 1


cdef int infer_split_like(Call* call) noexcept nogil:
    cdef Tensor* whole = call.outputs[0]
    cdef Tensor* x = call.inputs[0]
    cdef Size index
    if infer_joined_shape(call, 1, whole) < 0:
        return -1
    if x.rank != whole.rank or not starts_with(x, whole):
        return fail(call, SHAPE_ERROR, "x must have the joined shape %S, got %S", whole, x)
    for index in range(call.output_count):
        set_like(call.outputs[index], call.inputs[index + 1], x.dtype)
    return 0


cdef int view_split_like(Call* call) noexcept nogil:
    cdef Tensor* x = call.inputs[0]
    cdef Tensor* part
    cdef int axis = check_axis(call, call.attrs[0].value, x.rank)
    cdef Size index, offset = 0
    for index in range(call.output_count):
        part = call.outputs[index]
        part.data = x.data + offset * x.strides[axis]
        memcpy(part.strides, x.strides, x.rank * sizeof(Size))
        offset += part.shape[axis]
    return 1


define("concat", infer_concat, execute_concat)
define("split_like", infer_split_like, NULL, view_split_like).count_outputs = count_parts
