# Runs a flat list of steps without the GIL. Each value has a slot. A buffer counts the slots that
# view it and goes back to the allocator's cache after its last use, so the next step reuses it warm.

cdef struct Schedule

cdef struct ControlFlow:  # a branch or a loop; see control.pxi
    Schedule* bodies[2]
    Size carried
    Size scanned
    bint reverse

cdef struct StepProfile:  # of one step, while a plan is profiled
    int64 calls
    int64 nanoseconds

cdef struct PlanStep:
    const Primitive* primitive
    const ControlFlow* control  # in place of a primitive
    void* subroutine  # likewise
    const char* name
    Attr* attrs
    Size first  # in Schedule.references: the inputs, the outputs, then the slots that die here
    Size inputs
    Size outputs
    Size last_uses
    Size early  # of the slots that die here, those that the step may let go of before it ends
    Size work
    Size first_profile  # of its bodies' steps, which follow those of its own plan
    bint infers  # some size is known only at run time

cdef struct IdleFrame:  # a frame that waits for the next run, on a cache line of its own
    void* frame
    char padding[56]

cdef struct Schedule:
    PlanStep* steps
    Size step_count
    Size* references
    Size reference_count
    Tensor* slots  # as far as they are known beforehand; constants have their data
    Size slot_count
    Size* dims
    Size dim_count
    Size most_inferred  # outputs of any step that infers
    Size feed_count
    Size* results  # their slots
    Size result_count
    Size profile_count
    void* plan
    IdleFrame idle[THREAD_CACHES]

cdef struct Frame:  # the state of one run, so that threads can share a plan
    const Schedule* schedule
    Frame* child  # of the body that is running
    const PlanStep* step  # the one that is running
    const PlanStep* failed
    Tensor* slots
    char** buffers
    Tensor** references
    Size* dims
    Size* shape_scratch  # a shape and strides of any rank, for each output of a step that infers


cdef inline void point_at_dims(const Schedule* s, Frame* frame, Size slot) noexcept nogil:
    frame.slots[slot].shape = frame.dims + (s.slots[slot].shape - s.dims)
    frame.slots[slot].strides = frame.slots[slot].shape + s.slots[slot].rank


cdef Frame* new_frame(const Schedule* s) noexcept nogil:
    cdef Size words = s.slot_count + s.reference_count + s.dim_count + s.most_inferred * 2 * MAX_RANK
    cdef Frame* frame = <Frame*>calloc(1, sizeof(Frame) + s.slot_count * sizeof(Tensor) + words * 8)
    cdef Size index
    if not frame:
        return NULL
    frame.schedule, frame.slots = s, <Tensor*>(frame + 1)
    frame.buffers = <char**>(frame.slots + s.slot_count)
    frame.references = <Tensor**>(frame.buffers + s.slot_count)
    frame.dims = <Size*>(frame.references + s.reference_count)
    frame.shape_scratch = frame.dims + s.dim_count
    memcpy(frame.dims, s.dims, s.dim_count * sizeof(Size))
    for index in range(s.slot_count):
        frame.slots[index] = s.slots[index]
        point_at_dims(s, frame, index)
    for index in range(s.reference_count):
        frame.references[index] = &frame.slots[s.references[index]]
    return frame


cdef Frame* take_frame(Schedule* s, Call* call) noexcept nogil:
    """Begin `call`, and give a frame for one run, or NULL after `fail`."""
    cdef Frame* frame = <Frame*>exchange(&s.idle[get_cache_index()].frame, NULL)
    begin_call(call, NULL, b"plan")
    frame = frame if frame else new_frame(s)
    if not frame:
        fail(call, MEMORY_ERROR, "cannot allocate the state of %d steps", s.step_count)
    return frame


cdef void give_frame(Schedule* s, Frame* frame) noexcept nogil:
    free(exchange(&s.idle[get_cache_index()].frame, frame))


cdef inline void drop(Frame* frame, Size slot) noexcept nogil:
    release(frame.buffers[slot])
    frame.buffers[slot] = NULL


cdef inline bint fits_slot(const Tensor* x, const Tensor* slot) noexcept nogil:
    return x.dtype == slot.dtype and x.rank == slot.rank and starts_with(x, slot)


cdef inline void place_tensor(Tensor* slot, const Tensor* x) noexcept nogil:
    cdef int axis
    slot.data = x.data
    for axis in range(slot.rank):
        slot.shape[axis], slot.strides[axis] = x.shape[axis], x.strides[axis]


cdef inline int infer_step(const Schedule* s, const Size* outputs, Frame* frame, Call* call) noexcept nogil:
    """A shape rule may write more axes than its result keeps, which a slot cannot hold."""
    cdef Tensor* out
    cdef Size index
    for index in range(call.output_count):
        out = call.outputs[index]
        out.shape = frame.shape_scratch + index * 2 * MAX_RANK
        out.strides = out.shape + MAX_RANK
    if call.primitive.infer(call) < 0:
        return -1  # the message may show a scratch shape
    for index in range(call.output_count):  # only a user's shape rule can contradict itself
        if not fits_slot(call.outputs[index], &s.slots[outputs[index]]):
            return fail(
                call, SHAPE_ERROR,
                "the shape rule gave %D of shape %S while the graph was built, and now %D of shape %S",
                s.slots[outputs[index]].dtype, &s.slots[outputs[index]], call.outputs[index].dtype, call.outputs[index]
            )
    for index in range(call.output_count):
        point_at_dims(s, frame, outputs[index])
        out = call.outputs[index]
        memcpy(out.shape, frame.shape_scratch + index * 2 * MAX_RANK, out.rank * sizeof(Size))
    return 0


cdef inline int place_in_slot(Call* call, Size index, bint is_view, void* context) noexcept nogil:
    cdef Frame* frame = <Frame*>context
    cdef const Size* slots = frame.schedule.references + frame.step.first
    cdef Size size, slot = slots[frame.step.inputs + index]
    cdef Tensor* out = call.outputs[index]
    if is_view:
        frame.buffers[slot] = frame.buffers[slots[0]]
        if frame.buffers[slot]:
            retain(frame.buffers[slot])
        return 0
    if frame.step.early and frame.buffers[slots[0]] != NULL and is_unique(frame.buffers[slots[0]]):
        if is_contiguous(call.inputs[0]):  # an update of what nothing else needs is made in place
            share(frame, slot, frame, slots[0])
            return -1 if plan_output(call, out, NULL) < 0 else 0
    size = plan_output(call, out, NULL)
    frame.buffers[slot] = out.data = allocate_output(call, out, size) if size >= 0 else NULL
    return 0 if out.data else -1


cdef inline int run_step(const PlanStep* step, const Size* slots, Frame* frame, Call* call) noexcept nogil:
    call.attrs, call.input_count, call.output_count = step.attrs, step.inputs, step.outputs
    call.inputs, frame.step = frame.references + step.first, step
    call.outputs = call.inputs + step.inputs
    if step.infers and infer_step(frame.schedule, slots + step.inputs, frame, call) < 0:
        return -1
    if run_primitive(call, place_in_slot, frame, step.primitive.execute) < 0:
        return -1
    if call.scratch_blocks:
        end_call(call)
    return 0


cdef int run_steps(
    const Schedule* s, Frame* frame, Call* call, InterruptPoll* poll, StepProfile* profiles
) noexcept nogil:
    """On -1, `call` holds the error and the frame what was allocated. `profiles` may be NULL."""
    cdef const PlanStep* step
    cdef const Size* slots
    cdef StepProfile* inner
    cdef Size position, index
    cdef int64 start = 0
    cdef int result
    for position in range(s.step_count):
        step = &s.steps[position]
        slots = s.references + step.first
        if profiles:
            start = read_clock()
        begin_call(call, step.primitive, step.name)
        if step.subroutine:
            result = run_subroutine(step, slots, frame, call, poll)
        elif not step.control:
            result = run_step(step, slots, frame, call)
        else:
            inner = profiles + step.first_profile if profiles else NULL
            if step.control.bodies[1]:
                result = run_branch(step, slots, frame, call, poll, inner)
            else:
                result = run_loop(step, slots, frame, call, poll, inner)
        if result < 0:
            frame.failed = step
            return -1
        for index in range(step.last_uses):
            drop(frame, slots[step.inputs + step.outputs + index])
        if profiles:
            profiles[position].calls += 1
            profiles[position].nanoseconds += read_clock() - start
        if tick(poll, step.work, call) < 0:
            return -1
    return 0
