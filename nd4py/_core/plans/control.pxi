# Branches and loops. Their bodies are plans, which share buffers with the plan around them.

cdef inline void share(Frame* to, Size slot, Frame* source, Size source_slot) noexcept nogil:
    cdef char* buffer = source.buffers[source_slot]
    place_tensor(&to.slots[slot], &source.slots[source_slot])
    to.buffers[slot] = buffer
    if buffer:
        retain(buffer)


cdef inline void share_row(Frame* to, Size slot, Frame* source, Size source_slot, Size index) noexcept nogil:
    cdef Tensor row = row_of(&source.slots[source_slot], index)
    cdef char* buffer = source.buffers[source_slot]
    place_tensor(&to.slots[slot], &row)
    to.buffers[slot] = buffer
    if buffer:
        retain(buffer)


cdef inline Tensor row_of(const Tensor* x, Size index) noexcept nogil:
    return Tensor(x.data + index * x.strides[0], x.shape + 1, x.strides + 1, x.rank - 1, x.dtype)


cdef inline void clear_body(const Schedule* body, Frame* child) noexcept nogil:
    cdef Size index
    for index in range(body.feed_count):
        drop(child, index)
    for index in range(body.result_count):
        drop(child, body.results[index])


cdef inline void drop_early(const PlanStep* step, const Size* slots, Frame* frame) noexcept nogil:
    """Let go of the inputs that were handed on, so that the body may update them in place."""
    cdef Size index
    for index in range(step.early):
        drop(frame, slots[step.inputs + step.outputs + index])


cdef inline void leave_body(Schedule* body, Frame* frame) noexcept nogil:
    give_frame(body, frame.child)
    frame.child = NULL


cdef int run_branch(
    const PlanStep* step, const Size* slots, Frame* frame, Call* call, InterruptPoll* poll, StepProfile* profiles
) noexcept nogil:
    """Input 0 chooses the body, and the others feed it."""
    cdef int chosen = frame.slots[slots[0]].data[0] != 0
    cdef Schedule* body = step.control.bodies[chosen]
    cdef Frame* child = take_frame(body, call)
    cdef Size index
    if not child:
        return -1
    frame.child = child
    for index in range(body.feed_count):
        share(child, index, frame, slots[1 + index])
    drop_early(step, slots, frame)
    if profiles and chosen:
        profiles += step.control.bodies[0].profile_count
    if run_steps(body, child, call, poll, profiles) < 0:
        return -1
    for index in range(step.outputs):
        share(frame, slots[step.inputs + index], child, body.results[index])
    clear_body(body, child)
    leave_body(body, frame)
    return 0


cdef int stack_row(
    Frame* frame, Size slot, const Tensor* row, Size done, Size index, Size length, Call* call
) noexcept nogil:
    """Write `row` at `index` of a stack that has `done` rows so far, and `length` or UNKNOWN in the end."""
    cdef Tensor* stack = &frame.slots[slot]
    cdef Tensor part = row_of(stack, 0)
    cdef char* grown
    cdef Size size
    if not done:
        memcpy(part.shape, row.shape, row.rank * sizeof(Size))
    elif not is_same_shape(&part, row):
        return fail(
            call, SHAPE_ERROR, "each step must give rows of one shape, got %S after a stack of shape %S", row, stack
        )
    if not done or (length < 0 and (done + 1) * stack.strides[0] > block_of(frame.buffers[slot]).capacity):
        stack.shape[0] = length if length >= 0 else 2 * done + 1
        size = plan_output(call, stack, NULL)
        grown = allocate_output(call, stack, size) if size >= 0 else NULL
        if not grown:
            return -1
        if done and size:
            memcpy(grown, stack.data, done * stack.strides[0])
        drop(frame, slot)
        stack.data = frame.buffers[slot] = grown
    if length < 0:
        stack.shape[0] = done + 1
    part = row_of(stack, index)
    return copy_tensor(call, &part, row)


cdef int stack_nothing(
    const PlanStep* step, const Size* slots, Size slot, const Tensor* row, Frame* frame, Call* call
) noexcept nogil:
    """The stack of a loop without steps. A size that the graph took from an input is still that input's."""
    cdef const Schedule* s = frame.schedule
    cdef const Tensor* planned
    cdef Tensor* stack = &frame.slots[slot]
    cdef Size index
    cdef int axis, other
    stack.shape[0] = 0
    for axis in range(1, stack.rank):
        stack.shape[axis] = max(row.shape[axis - 1], 0)
        for index in range(step.inputs):
            planned = &s.slots[slots[index]]
            for other in range(planned.rank):
                if planned.shape[other] == row.shape[axis - 1]:
                    stack.shape[axis] = frame.slots[slots[index]].shape[other]
    if plan_output(call, stack, NULL) < 0:
        return -1
    stack.data = frame.buffers[slot] = allocate_output(call, stack, 0)
    return 0 if stack.data else -1


cdef int run_loop(
    const PlanStep* step, const Size* slots, Frame* frame, Call* call, InterruptPoll* poll, StepProfile* profiles
) noexcept nogil:
    """The inputs are carried, then scanned, then fixed; the outputs are carried, then stacked.

    A loop that scans nothing goes on while its first carried value is true.
    """
    cdef const ControlFlow* loop = step.control
    cdef const Size* outputs = slots + step.inputs
    cdef Schedule* body = loop.bodies[0]
    cdef Size index, row, done = 0, length = UNKNOWN, fixed = loop.carried + loop.scanned
    for index in range(loop.carried, fixed):
        if not unify(&length, frame.slots[slots[index]].shape[0]):
            return fail(
                call, SHAPE_ERROR, "each scanned array must have %d rows, got shape %S", length,
                &frame.slots[slots[index]]
            )
    cdef Frame* child = take_frame(body, call)
    if not child:
        return -1
    frame.child = child
    for index in range(loop.carried):
        share(frame, outputs[index], frame, slots[index])
    drop_early(step, slots, frame)
    while done < length or (not loop.scanned and frame.slots[outputs[0]].data[0] != 0):
        row = length - 1 - done if loop.reverse else done
        for index in range(loop.carried):
            share(child, index, frame, outputs[index])
            drop(frame, outputs[index])
        for index in range(loop.carried, fixed):
            share_row(child, index, frame, slots[index], row)
        for index in range(fixed, step.inputs):
            share(child, index, frame, slots[index])
        if run_steps(body, child, call, poll, profiles) < 0 or tick(poll, STEP_WORK, call) < 0:
            return -1
        call.name = step.name
        for index in range(loop.carried):
            share(frame, outputs[index], child, body.results[index])
        for index in range(loop.carried, step.outputs):
            if stack_row(frame, outputs[index], &child.slots[body.results[index]], done, row, length, call) < 0:
                return -1
        clear_body(body, child)
        done += 1
    for index in range(loop.carried, 0 if done else step.outputs):
        if stack_nothing(step, slots, outputs[index], &body.slots[body.results[index]], frame, call) < 0:
            return -1
    leave_body(body, frame)
    return 0


@cython.final
cdef class Control:
    """The step of a branch, which has the bodies for false and true, or of a loop, which has one."""

    cdef ControlFlow flow
    cdef bytes c_name
    cdef readonly str name
    cdef readonly tuple bodies

    def __cinit__(self, str name, tuple bodies, Size carried=0, Size scanned=0, bint reverse=False):
        self.name, self.c_name, self.bodies = name, name.encode(), bodies
        self.flow.carried, self.flow.scanned, self.flow.reverse = carried, scanned, reverse
        self.flow.bodies[0] = &(<Plan?>bodies[0]).schedule
        self.flow.bodies[1] = &(<Plan?>bodies[1]).schedule if len(bodies) > 1 else NULL
