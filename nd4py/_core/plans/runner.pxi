# Runs a flat list of steps without the GIL. Each value has a slot. A buffer counts the slots that
# view it and goes back to the allocator's cache after its last use, so the next step reuses it warm.

cdef struct Step:
    const Primitive* primitive
    const char* name
    Attr* attrs
    Size first  # in Schedule.references: the inputs, the outputs, then the slots that die here
    Size inputs
    Size outputs
    Size dying
    bint infers  # some size is known only at run time

cdef struct Schedule:
    Step* steps
    Size step_count
    Size* references
    Size reference_count
    Tensor* slots  # as far as they are known beforehand; constants have their data
    Size slot_count
    Size* dims
    Size dim_count

cdef struct Frame:  # the state of one run, so that threads can share a plan
    Frame* next
    Tensor* slots
    char** buffers
    Tensor** references


cdef Frame* new_frame(const Schedule* s) except NULL:
    cdef Frame* frame = <Frame*>PyMem_Calloc(
        1, sizeof(Frame) + s.slot_count * sizeof(Tensor) + (s.slot_count + s.reference_count + s.dim_count) * 8
    )
    cdef Size index
    if not frame:
        raise MemoryError(f"cannot allocate the state of a plan of {s.step_count} steps")
    frame.slots = <Tensor*>(frame + 1)
    frame.buffers = <char**>(frame.slots + s.slot_count)
    frame.references = <Tensor**>(frame.buffers + s.slot_count)
    cdef Size* dims = <Size*>(frame.references + s.reference_count)
    memcpy(dims, s.dims, s.dim_count * sizeof(Size))
    for index in range(s.slot_count):
        frame.slots[index] = s.slots[index]
        frame.slots[index].shape = dims + (s.slots[index].shape - s.dims)
        frame.slots[index].strides = frame.slots[index].shape + s.slots[index].rank
    for index in range(s.reference_count):
        frame.references[index] = &frame.slots[s.references[index]]
    return frame


cdef inline void drop(Frame* frame, Size slot) noexcept nogil:
    release(frame.buffers[slot])
    frame.buffers[slot] = NULL


cdef inline int run_step(const Step* step, const Size* slots, Frame* frame, Call* call) noexcept nogil:
    cdef const Primitive* primitive = step.primitive
    cdef char* buffer = NULL
    cdef Size index, size
    if step.infers and primitive.infer(call) < 0:
        return -1
    cdef int viewed = primitive.view(call) if primitive.view else 0
    if viewed < 0:
        return -1
    for index in range(step.outputs):
        if viewed:
            buffer = frame.buffers[slots[0]]
            if buffer:
                block_of(buffer).references += 1
        else:
            size = plan_output(call, call.outputs[index], NULL)
            buffer = call.outputs[index].data = allocate_output(call, call.outputs[index], size) if size >= 0 else NULL
            if not buffer:
                return -1
        frame.buffers[slots[step.inputs + index]] = buffer
    return 0 if viewed else primitive.execute(call)


cdef int run_steps(const Schedule* s, Frame* frame, Call* call) noexcept nogil:
    """On -1, `call` holds the error and the frame what was allocated."""
    cdef const Step* step
    cdef const Size* slots
    cdef Size position, index
    for position in range(s.step_count):
        step = &s.steps[position]
        slots = s.references + step.first
        begin_call(call, step.primitive, step.name)
        call.attrs, call.input_count, call.output_count = step.attrs, step.inputs, step.outputs
        call.inputs = frame.references + step.first
        call.outputs = call.inputs + step.inputs
        if run_step(step, slots, frame, call) < 0:
            return -1
        if call.borrowed:
            end_call(call)
        for index in range(step.dying):
            drop(frame, slots[step.inputs + step.outputs + index])
    return 0
