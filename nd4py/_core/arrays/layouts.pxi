# The layouts that eager calls would give, for values that are traced and have no memory.
# Whether a reshape is a view depends on them, and so does the meaning of a write to it.

cdef tuple get_strides(const Tensor* x):
    return None if is_contiguous(x) else tuple([x.strides[axis] for axis in range(x.rank)])


cdef tuple infer_layouts(Op op, list inputs, list strides, const Attr* attrs):
    """Whether the outputs are views, whether those are read-only, and the strides of each output.

    An input is a (dtype, shape) with all its sizes. Strides are None for row-major order.
    """
    cdef Execution e
    cdef Call* call = &e.call
    cdef const Primitive* primitive = &op.kernel.primitive
    cdef complex128 unread
    cdef Tensor* x
    cdef Size index
    cdef int axis
    cdef bint viewed
    try:
        begin_execution(&e, op, len(inputs), attrs)
        describe_inputs(op, call, inputs)
        for index in range(len(inputs)):
            x = call.inputs[index]
            x.data = NULL if primitive.flags & READS_VALUES else <char*>&unread
            if strides[index] is None and plan_output(call, x, NULL) < 0:
                raise_error(call)
            for axis in range(0 if strides[index] is None else x.rank):
                x.strides[axis] = strides[index][axis]
        run_stage(primitive.infer, call, False)
        viewed = primitive.view != NULL and run_stage(primitive.view, call, False)
        for index in range(0 if viewed else call.output_count):
            if plan_output(call, call.outputs[index], call.layout) < 0:
                raise_error(call)
        return (
            viewed, viewed and primitive.flags & READ_ONLY_VIEW != 0,
            [get_strides(call.outputs[index]) for index in range(call.output_count)]
        )
    finally:
        end_call(call)
