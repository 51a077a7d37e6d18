# Cutting an array, or extending it with zeros, to the shape of another.

cdef int infer_pad_or_crop(Call* call) noexcept nogil:
    if call.inputs[0].rank != call.inputs[1].rank:
        return fail(call, SHAPE_ERROR, "needs equally many axes, got shapes %S and %S", call.inputs[0], call.inputs[1])
    set_like(call.outputs[0], call.inputs[1], call.inputs[0].dtype)
    return 0


cdef int execute_pad_or_crop(Call* call) noexcept nogil:
    cdef TensorStorage storages[2]
    cdef Tensor* source = alias(&storages[0], call.inputs[0])
    cdef Tensor* to = alias(&storages[1], call.outputs[0])
    cdef int axis
    for axis in range(to.rank):
        to.shape[axis] = source.shape[axis] = min(to.shape[axis], source.shape[axis])
    if not is_same_shape(to, call.outputs[0]) and fill_zeros(call, call.outputs[0]) < 0:
        return -1
    return copy_tensor(call, to, source)


define("pad_or_crop", infer_pad_or_crop, execute_pad_or_crop)
