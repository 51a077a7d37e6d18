# Steps that run machine code. They allocate their outputs, and may write to an input that nothing else needs.

cdef class Subroutine:
    """A subclass sets `entry` and the names."""


cdef int run_subroutine(
    const PlanStep* step, const Size* slots, Frame* frame, Call* call, InterruptPoll* poll
) noexcept nogil:
    cdef char* buffers[MAX_ARGUMENTS]
    cdef Size index
    call.inputs, call.input_count = frame.references + step.first, step.inputs
    call.outputs, call.output_count = call.inputs + step.inputs, step.outputs
    for index in range(step.inputs + step.outputs):
        buffers[index] = frame.buffers[slots[index]] if index < step.inputs else NULL
        if buffers[index]:
            retain(buffers[index])
    drop_early(step, slots, frame)
    cdef int status = (<Subroutine>step.subroutine).entry(step.subroutine, call, buffers, poll)
    for index in range(step.inputs, step.inputs + step.outputs):
        frame.buffers[slots[index]] = buffers[index]
    return status
