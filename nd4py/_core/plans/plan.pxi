# A compiled graph as Python holds it.

cdef void* zeroed(Size count, Size size) except NULL:
    cdef void* memory = PyMem_Calloc(count + 1, size)
    if not memory:
        raise MemoryError(f"cannot allocate {count} parts of a plan")
    return memory


cdef list dying_slots(list steps, list results):
    """For each step, the slots that no later step or result needs."""
    cdef set needed = set(results)
    cdef list dying = []
    for _, _, inputs, outputs in reversed(steps):
        dying.append({*inputs, *outputs} - needed)
        needed.update(inputs)
    dying.reverse()
    return dying


@cython.final
cdef class Plan:
    """A slot is an NDArray, for a constant, or a (dtype, shape) with negative sizes where unknown.
    The first `feed_count` slots are fed. A step is (op, attrs, input slots, output slots).
    """

    cdef Schedule schedule
    cdef Frame* idle
    cdef Size feed_count
    cdef bint large
    cdef list slots
    cdef readonly list steps
    cdef list results

    def __cinit__(self, list slots, Size feed_count, list steps, list results):
        self.slots, self.feed_count, self.steps = slots, feed_count, steps
        last = {slot: index for index, slot in enumerate(results)}
        self.results = [(slot, last[slot] == index) for index, slot in enumerate(results)]
        self.lay_out_slots()
        self.lay_out_steps(dying_slots(steps, results))

    cdef int lay_out_slots(self) except -1:
        cdef Schedule* s = &self.schedule
        cdef Tensor* x
        cdef Size index, work = 0
        cdef int axis
        specs = [(slot.dtype, slot.shape) if type(slot) is NDArray else slot for slot in self.slots]
        s.slots = <Tensor*>zeroed(len(specs), sizeof(Tensor))
        s.dims = <Size*>zeroed(sum([2 * len(shape) for _, shape in specs]), sizeof(Size))
        s.slot_count = len(specs)
        for index, (dtype, shape) in enumerate(specs):
            x = &s.slots[index]
            x[0] = Tensor(NULL, s.dims + s.dim_count, NULL, len(shape), dtype_code(dtype, "plan"))
            x.strides = x.shape + x.rank
            s.dim_count += 2 * x.rank
            for axis in range(x.rank):
                x.shape[axis] = shape[axis]
            if type(self.slots[index]) is NDArray:
                place(x, self.slots[index])
            work += min(max(size_of(x), 0), GIL_WORK + 1)
        self.large = work > GIL_WORK
        return 0

    cdef int lay_out_steps(self, list dying) except -1:
        cdef Schedule* s = &self.schedule
        cdef Step* step
        cdef Op op
        cdef Size index, slot, room
        s.steps = <Step*>zeroed(len(self.steps), sizeof(Step))
        s.references = <Size*>zeroed(sum([2 * (len(entry[2]) + len(entry[3])) for entry in self.steps]), sizeof(Size))
        s.step_count = len(self.steps)
        for index, (op, attrs, inputs, outputs) in enumerate(self.steps):
            room = sum([len(value) for value in attrs if type(value) is tuple])
            step = &s.steps[index]
            step[0] = Step(
                &op.kernel.primitive, op.c_name, <Attr*>zeroed(len(attrs) * sizeof(Attr) + room * 8, 1),
                s.reference_count, len(inputs), len(outputs), len(dying[index]),
                op.kernel.primitive.flags & READS_VALUES
            )
            encode_attrs(op, PySequence_Fast_ITEMS(attrs), step.attrs, <int64*>(step.attrs + len(attrs)), room)
            self.large |= step.infers
            for slot in (*inputs, *outputs, *dying[index]):
                s.references[s.reference_count] = slot
                s.reference_count += 1
                step.infers |= has_unknown_size(&s.slots[slot])
            if step.infers:
                s.most_inferred = max(s.most_inferred, step.outputs)
        return 0

    def __dealloc__(self):
        cdef Frame* frame
        cdef Size index
        while self.idle:
            frame, self.idle = self.idle, self.idle.next
            PyMem_Free(frame)
        for index in range(self.schedule.step_count):
            PyMem_Free(self.schedule.steps[index].attrs)
        PyMem_Free(self.schedule.steps)
        PyMem_Free(self.schedule.references)
        PyMem_Free(self.schedule.slots)
        PyMem_Free(self.schedule.dims)

    def run(self, list feeds) -> list:
        """Give new arrays for the results. The feeds must fit their slots."""
        cdef Frame* frame = self.idle if self.idle else new_frame(&self.schedule)
        cdef Call call
        cdef Size index
        self.idle = frame.next
        begin_call(&call, NULL, b"plan")
        try:
            if self.feed(frame, feeds):
                with nogil:
                    run_steps(&self.schedule, frame, &call)
            else:
                run_steps(&self.schedule, frame, &call)
            if call.error:
                raise_error(&call)
            return [hand_over(frame, slot, last) for slot, last in self.results]
        except BaseException:
            end_call(&call)
            for index in range(self.schedule.slot_count):
                drop(frame, index)
            raise
        finally:
            frame.next, self.idle = self.idle, frame

    cdef bint feed(self, Frame* frame, list feeds) except -1:
        """Point the first slots at the feeds; true if the run should release the GIL."""
        cdef bint large = self.large
        cdef const Tensor* x
        cdef Size index
        if len(feeds) != self.feed_count:
            raise ValueError(f"plan: needs {self.feed_count} feeds, got {len(feeds)}")
        for index in range(self.feed_count):
            x = &(<NDArray?>feeds[index]).tensor
            if not fits_slot(x, &self.schedule.slots[index]):
                raise ValueError(f"plan: feed {index} must be {self.slots[index]}, got {feeds[index].descriptor}")
            place(&frame.slots[index], <NDArray>feeds[index])
            large |= size_of(x) > GIL_WORK
        return large


cdef inline bint has_unknown_size(const Tensor* x) noexcept:
    cdef int axis
    for axis in range(x.rank):
        if x.shape[axis] < 0:
            return True
    return False


cdef inline bint fits_slot(const Tensor* x, const Tensor* slot) noexcept:
    return x.dtype == slot.dtype and x.rank == slot.rank and starts_with(x, slot)


cdef inline void place(Tensor* slot, NDArray array) noexcept:
    cdef int axis
    slot.data = array.tensor.data
    for axis in range(slot.rank):
        slot.shape[axis], slot.strides[axis] = array.tensor.shape[axis], array.tensor.strides[axis]


cdef NDArray hand_over(Frame* frame, Size slot, bint last):
    """A result takes its buffer along if nothing else needs it; any other is copied."""
    cdef const Tensor* x = &frame.slots[slot]
    cdef char* buffer = frame.buffers[slot]
    cdef NDArray array
    if (
        last and buffer and block_of(buffer).references == 1 and is_contiguous(x)
        and 2 * size_of(x) * itemsize(x.dtype) >= block_of(buffer).capacity
    ):
        array = shell(x)
        array.memory, frame.buffers[slot] = buffer, NULL
        return array
    array = copy_of(x, x.dtype, False, b"plan")
    if last:
        drop(frame, slot)
    return array
