# A compiled graph as Python holds it.

cdef void* allocate_zeroed(Size count, Size size) except NULL:
    cdef void* memory = PyMem_Calloc(count + 1, size)
    if not memory:
        raise MemoryError(f"cannot allocate {count} parts of a plan")
    return memory


cdef list find_last_uses(list steps, list results):
    """For each step, the slots that no later step or result needs."""
    cdef set needed = set(results)
    cdef list last_uses = []
    for _, _, inputs, outputs, _ in reversed(steps):
        last_uses.append({*inputs, *outputs} - needed)
        needed.update(inputs)
    last_uses.reverse()
    return last_uses


@cython.final
cdef class Plan:
    """A slot is an NDArray, for a constant, or a (dtype, shape) with negative sizes where unknown.
    The first `feed_count` slots are fed. A step is (op, attrs, input slots, output slots, location),
    where the op may be a `Control` or a `Subroutine`, and `location.explain(error)` tells users of the step's node.
    The last feeds are not the caller's: each run gets them from the functions in `key_sources`.
    """

    cdef Schedule schedule
    cdef bint large
    cdef readonly list slots
    cdef readonly list key_sources
    cdef readonly list steps
    cdef list results

    def __cinit__(self, list slots, Size feed_count, list steps, list results, list key_sources):
        self.schedule.plan, self.key_sources = <void*>self, key_sources
        self.slots, self.schedule.feed_count, self.steps = slots, feed_count, steps
        last = {slot: index for index, slot in enumerate(results)}
        self.results = [(slot, last[slot] == index) for index, slot in enumerate(results)]
        self.schedule.result_count = len(results)
        self.schedule.results = <Size*>allocate_zeroed(len(results), sizeof(Size))
        for index, slot in enumerate(results):
            self.schedule.results[index] = slot
        self.lay_out_slots()
        self.lay_out_steps(find_last_uses(steps, results))

    cdef int lay_out_slots(self) except -1:
        cdef Schedule* s = &self.schedule
        cdef Tensor* x
        cdef Size index, work = 0
        cdef int axis
        specs = [(slot.dtype, slot.shape) if type(slot) is NDArray else slot for slot in self.slots]
        s.slots = <Tensor*>allocate_zeroed(len(specs), sizeof(Tensor))
        s.dims = <Size*>allocate_zeroed(sum([2 * len(shape) for _, shape in specs]), sizeof(Size))
        s.slot_count = len(specs)
        for index, (dtype, shape) in enumerate(specs):
            x = &s.slots[index]
            x[0] = Tensor(NULL, s.dims + s.dim_count, NULL, len(shape), get_dtype_code(dtype, "plan"))
            x.strides = x.shape + x.rank
            s.dim_count += 2 * x.rank
            for axis in range(x.rank):
                x.shape[axis] = shape[axis]
            if type(self.slots[index]) is NDArray:
                place_tensor(x, &(<NDArray>self.slots[index]).tensor)
            work += min(max(size_of(x), 0), GIL_WORK + 1)
        self.large = work > GIL_WORK
        return 0

    cdef int lay_out_steps(self, list last_uses) except -1:
        cdef Schedule* s = &self.schedule
        cdef PlanStep* step
        cdef Size index, slot
        s.steps = <PlanStep*>allocate_zeroed(len(self.steps), sizeof(PlanStep))
        s.references = <Size*>allocate_zeroed(
            sum([2 * (len(entry[2]) + len(entry[3])) for entry in self.steps]), sizeof(Size)
        )
        s.step_count = s.profile_count = len(self.steps)
        for index, (op, attrs, inputs, outputs, _) in enumerate(self.steps):
            step = &s.steps[index]
            step.first, step.inputs, step.outputs = s.reference_count, len(inputs), len(outputs)
            if type(op) is Control:
                early = self.lay_out_control(step, op, inputs) & last_uses[index]
            elif isinstance(op, Subroutine):
                if len(inputs) + len(outputs) > MAX_ARGUMENTS:
                    raise ValueError(f"{op.name}: a plan passes at most {MAX_ARGUMENTS} values, got more")
                step.subroutine, step.name, self.large = <void*>op, (<Subroutine>op).c_name, True
                early = {*inputs} & last_uses[index]
            else:
                early = self.lay_out_primitive(step, op, attrs, inputs) & last_uses[index]
            step.last_uses, step.early, step.work = len(last_uses[index]), len(early), STEP_WORK
            for slot in (*inputs, *outputs, *early, *(last_uses[index] - early)):
                s.references[s.reference_count] = slot
                s.reference_count += 1
                step.infers |= not is_known(&s.slots[slot])
                step.work += CLOCK_WORK if step.infers else min(max(size_of(&s.slots[slot]), 0), CLOCK_WORK)
            if step.infers:
                s.most_inferred = max(s.most_inferred, step.outputs)
        return 0

    cdef set lay_out_primitive(self, PlanStep* step, Op op, tuple attrs, list inputs):
        """Give the input that the step could update in place, if any."""
        cdef Size storage = sum([len(value) for value in attrs if type(value) is tuple])
        step.primitive, step.name = &op.kernel.primitive, op.c_name
        step.attrs = <Attr*>allocate_zeroed(len(attrs) * sizeof(Attr) + storage * 8, 1)
        encode_attrs(op, PySequence_Fast_ITEMS(attrs), step.attrs, <int64*>(step.attrs + len(attrs)), storage)
        step.infers = step.primitive.flags & READS_VALUES
        self.large |= step.infers
        return {inputs[0]} - {*inputs[1:]} if step.primitive.flags & UPDATES else set()

    cdef set lay_out_control(self, PlanStep* step, Control op, list inputs):
        """Give the inputs that the step reads only at its start."""
        step.control, step.name, step.first_profile = &op.flow, op.c_name, self.schedule.profile_count
        self.schedule.profile_count += sum([(<Plan>body).schedule.profile_count for body in op.bodies])
        self.large = True
        return {*inputs} if len(op.bodies) > 1 else {*inputs} - {*inputs[op.flow.carried:]}

    def __dealloc__(self):
        cdef Size index
        for index in range(THREAD_CACHES):
            free(self.schedule.idle[index].frame)
        for index in range(self.schedule.step_count):
            PyMem_Free(self.schedule.steps[index].attrs)
        PyMem_Free(self.schedule.steps)
        PyMem_Free(self.schedule.references)
        PyMem_Free(self.schedule.slots)
        PyMem_Free(self.schedule.dims)
        PyMem_Free(self.schedule.results)

    def result_specs(self) -> list:
        """The (dtype, shape) of each result."""
        results = [self.slots[slot] for slot, _ in self.results]
        return [(x.dtype, x.shape) if type(x) is NDArray else x for x in results]

    def result_slots(self) -> list:
        return [slot for slot, _ in self.results]

    def is_native(self) -> bool:
        """Whether all steps are the engine's own kernels, none of which takes the GIL."""
        for op, *_ in self.steps:
            if not isinstance(op, Op) or isinstance((<Op>op).kernel, PythonKernel) or getattr(op, "pickle_spec", None):
                return False
        return True

    def run(self, list feeds, dict donated=None) -> list:
        """Give new arrays for the results. The feeds must fit their slots.

        `donated` has the feeds that steps may update in place, each with a result. If that result ends up
        as the feed's own elements, it is the feed.
        """
        return self.run_profiled(feeds, NULL, donated)

    def profile(self, list feeds) -> list:
        """Run, and give (calls, nanoseconds) for each step, and then likewise for each body in turn."""
        cdef StepProfile* profiles = <StepProfile*>allocate_zeroed(self.schedule.profile_count, sizeof(StepProfile))
        try:
            self.run_profiled(feeds, profiles, None)
            return [
                (profiles[index].calls, profiles[index].nanoseconds) for index in range(self.schedule.profile_count)
            ]
        finally:
            PyMem_Free(profiles)

    cdef list run_profiled(self, list feeds, StepProfile* profiles, dict donated):
        cdef Call call
        cdef InterruptPoll poll = InterruptPoll(CLOCK_WORK, 0, True)
        if has_mode():
            feeds = [get_values(<NDArray?>x, "plan", False) for x in feeds]
        if self.key_sources:
            feeds = feeds + [supply() for supply in self.key_sources]
        cdef Frame* frame = take_frame(&self.schedule, &call)
        if not frame:
            raise_error(&call)
        try:
            if self.feed(frame, feeds, donated):
                with nogil:
                    run_steps(&self.schedule, frame, &call, &poll, profiles)
            else:
                run_steps(&self.schedule, frame, &call, &poll, profiles)
            if call.error:
                raise_error(&call)
            if donated:
                return self.take_results(frame, feeds, donated)
            return [take_result(frame, slot, last) for slot, last in self.results]
        except BaseException as error:
            locations = list_failed_locations(frame)
            abandon(frame, &call)
            frame = NULL
            for location in locations:
                location.explain(error)
            raise
        finally:
            if frame:
                give_frame(&self.schedule, frame)

    cdef list take_results(self, Frame* frame, list feeds, dict donated):
        cdef list results = [None] * len(self.results)
        cdef Size slot
        for index, place in donated.items():
            slot = self.results[place][0]
            if frame.slots[slot].data == (<NDArray>feeds[index]).tensor.data and frame.buffers[slot]:
                results[place] = feeds[index]
        for place, (slot, last) in enumerate(self.results):
            if results[place] is None:
                results[place] = take_result(frame, slot, last)
            elif last:
                drop(frame, slot)
        return results

    cdef bint feed(self, Frame* frame, list feeds, dict donated) except -1:
        """Point the first slots at the feeds; true if the run should release the GIL."""
        cdef bint large = self.large
        cdef const Tensor* x
        cdef Size index
        if len(feeds) != self.schedule.feed_count:
            raise ValueError(f"plan: needs {self.schedule.feed_count} feeds, got {len(feeds)}")
        for index in donated or ():
            if is_sole_view(feeds, index):
                note_write(feeds[index])
                donate(frame, index)
        for index in range(self.schedule.feed_count):
            x = &(<NDArray?>feeds[index]).tensor
            if not fits_slot(x, &self.schedule.slots[index]):
                raise ValueError(f"plan: feed {index} must be {self.slots[index]}, got {feeds[index].descriptor}")
            place_tensor(&frame.slots[index], x)
            large |= size_of(x) > GIL_WORK
        return large


cdef bint is_sole_view(list feeds, Size index) except -1:
    """Whether a feed is writable, and no other has any of its memory."""
    cdef NDArray x = feeds[index]
    cdef Size other
    for other in range(len(feeds)):
        if other != index and may_overlap(&x.tensor, &(<NDArray?>feeds[other]).tensor):
            return False
    return not x.read_only


cdef inline void donate(Frame* frame, Size slot) noexcept nogil:
    """The runner updates only what has a buffer of its own, so an empty one stands in."""
    frame.buffers[slot] = allocate(1)


cdef inline bint can_take(char* buffer, const Tensor* x) noexcept nogil:
    return (
        buffer != NULL and buffer <= x.data <= buffer + block_of(buffer).capacity
        and is_unique(buffer) and is_contiguous(x)
        and 2 * size_of(x) * itemsize(x.dtype) >= block_of(buffer).capacity
    )


cdef NDArray take_result(Frame* frame, Size slot, bint last):
    """A result takes its buffer along if nothing else needs it; any other is copied."""
    cdef const Tensor* x = &frame.slots[slot]
    cdef char* buffer = frame.buffers[slot]
    cdef NDArray array
    if x.rank and last and can_take(buffer, x):
        array = new_header(x)
        array.memory, frame.buffers[slot] = buffer, NULL
        return array
    array = new_copy(x, x.dtype, False, b"plan") if x.rank else copy_element(x.data, x.dtype, SCALAR)
    if last:
        drop(frame, slot)
    return array


cdef list list_failed_locations(Frame* frame):
    """The locations of the step that failed and of those around it, from the inside out."""
    if frame == NULL or frame.failed == NULL:
        return []
    step = (<Plan>frame.schedule.plan).steps[frame.failed - frame.schedule.steps]
    return [*list_failed_locations(frame.child), step[4]]


cdef void abandon(Frame* frame, Call* call) noexcept nogil:
    """Free all of a run that failed. Its frame may hold scratch shapes, and so is not used again."""
    cdef Size slot
    end_call(call)
    if frame.child:
        abandon(frame.child, call)
    for slot in range(frame.schedule.slot_count):
        drop(frame, slot)
    free(frame)


cdef void* begin_run(void* plan, Tensor** feeds, Call* call, bint donates=False) noexcept nogil:
    """If the caller `donates` the first feed, a step may update that in place."""
    cdef Schedule* s = &(<Plan>plan).schedule
    cdef Frame* frame = take_frame(s, call)
    cdef InterruptPoll poll = InterruptPoll(CLOCK_WORK, 0, False)
    cdef Size index
    if frame:
        for index in range(s.feed_count):
            place_tensor(&frame.slots[index], feeds[index])
        if donates:
            donate(frame, 0)
        run_steps(s, frame, call, &poll, NULL)
    return frame


cdef Tensor* result_of(void* plan, void* frame, Size index) noexcept nogil:
    return &(<Frame*>frame).slots[(<Plan>plan).schedule.results[index]]


cdef char* take_buffer(void* plan, void* frame, Size index) noexcept nogil:
    """The buffer of a contiguous result that fills most of it and shares it with nothing; else NULL."""
    cdef Size slot = (<Plan>plan).schedule.results[index]
    cdef char* buffer = (<Frame*>frame).buffers[slot]
    if not can_take(buffer, &(<Frame*>frame).slots[slot]):
        return NULL
    (<Frame*>frame).buffers[slot] = NULL
    return buffer


cdef void end_run(void* plan, void* frame, Call* call) noexcept nogil:
    cdef Schedule* s = &(<Plan>plan).schedule
    cdef Size index
    if frame and call.error:
        abandon(<Frame*>frame, call)
    elif frame:
        for index in range(s.result_count):
            drop(<Frame*>frame, s.results[index])
        give_frame(s, <Frame*>frame)
