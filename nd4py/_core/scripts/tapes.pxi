# A tape holds what the forward pass of a gradient leaves for its backward pass: records, arrays, and shadows.
#
# Its memory never moves, and all that it holds is on one list, so that it can be cut back to an earlier *mark*.
# A *shadow* has the adjoints of a buffer, and is allocated when the backward pass first needs it. Compiled code
# passes it around as a handle with the bit ARGUMENT, which is therefore not counted.

cdef enum:
    LEAST_CHUNK = 1 << 14
    LARGEST_CHUNK = 1 << 20

cdef enum:  # in place of a `Held`'s size
    NO_SHADOW = -1
    CHECKPOINTS = -2

cdef struct Held:
    Held* next
    int64 handle  # a buffer, or a shadow's own
    Size size  # of a shadow
    char* base  # the memory that it shadows
    Size generation

cdef struct Mark:
    Size bytes  # that the tape holds; compiled code knows this field
    Held* held
    char* cursor
    char* end

cdef struct Tape:
    List head  # a handle of a list without items keeps it alive
    Mark now
    Size generation  # counts the marks that have been made and gone back to
    Size lock


cdef inline Tape* lock_tape(const Run* run, int64 handle) noexcept nogil:
    cdef Tape* tape = <Tape*>(handle & ~KIND_BITS)
    while run.loop_end and not try_lock(&tape.lock):
        pass
    return tape


cdef inline int unlock_tape(Run* run, Size site, Tape* tape, const void* made, Size size) noexcept nogil:
    if run.loop_end:
        unlock(&tape.lock)
    return 0 if made else fail_to_allocate(run, site, size)


cdef void cut_tape(Tape* tape, Mark mark) noexcept nogil:
    cdef Held* held
    while tape.now.held != mark.held:
        held = tape.now.held
        tape.now.held = held.next  # a chunk holds its own entry
        if held.size == CHECKPOINTS:
            free_checkpoints(<Checkpoints*>held)
        else:
            release_handle(held.handle)
    tape.now = mark
    tape.generation += 1


cdef inline void add_held(Tape* tape, Held* held, int64 handle, Size size) noexcept nogil:
    held[0] = Held(tape.now.held, handle, size, NULL, tape.generation)
    tape.now.held = held


cdef char* reserve_bytes(Tape* tape, Size size) noexcept nogil:
    cdef char* memory = tape.now.cursor
    cdef Size capacity = min(max(tape.now.bytes // 4, LEAST_CHUNK), LARGEST_CHUNK)
    size = (size + 7) & ~7
    if memory and size <= tape.now.end - memory:
        tape.now.cursor += size
        return memory
    cdef bint is_large = size > capacity // 4
    capacity = size + 64 if is_large else capacity
    memory = allocate(capacity) if size < 1LL << 60 else NULL
    if not memory:
        return NULL
    add_held(tape, <Held*>memory, <int64>memory, NO_SHADOW)
    tape.now.bytes += capacity
    if not is_large:
        tape.now.cursor, tape.now.end = memory + 64 + size, memory + capacity
    return memory + 64


cdef int64 make_tape() noexcept nogil:
    cdef Tape* tape = <Tape*>allocate(sizeof(Tape))
    if not tape:
        return 0
    memset(tape, 0, sizeof(Tape))
    tape.head.width = TAPE_WIDTH
    return <int64>tape | ITEMS


cdef int new_tape(Run* run, Size site, int64* _inputs, int64* outputs) noexcept nogil:
    outputs[0] = make_tape()
    return 0 if outputs[0] else fail_to_allocate(run, site, sizeof(Tape))


cdef int reserve_record(Run* run, Size site, int64* inputs, int64* outputs) noexcept nogil:
    """The words are the tape and a number of bytes."""
    cdef Tape* tape = lock_tape(run, inputs[0])
    outputs[0] = <int64>reserve_bytes(tape, inputs[1])
    return unlock_tape(run, site, tape, <void*>outputs[0], inputs[1])


cdef int keep_handle(Run* run, Size site, int64* inputs, int64* _outputs) noexcept nogil:
    """Let a tape keep an array alive."""
    if not get_memory(inputs[1]):
        return 0
    cdef Tape* tape = lock_tape(run, inputs[0])
    cdef Held* held = <Held*>reserve_bytes(tape, sizeof(Held))
    if held:
        retain_handle(inputs[1])
        add_held(tape, held, inputs[1], NO_SHADOW)
        tape.now.bytes += block_of(get_memory(inputs[1])).capacity
    return unlock_tape(run, site, tape, held, sizeof(Held))


cdef int new_shadow(Run* run, Size site, int64* inputs, int64* outputs) noexcept nogil:
    """The words are the tape, and the address and the size of memory, or a buffer and -1."""
    cdef Tape* tape = lock_tape(run, inputs[0])
    cdef Held* held = <Held*>reserve_bytes(tape, sizeof(Held))
    if held:
        add_held(tape, held, 0, inputs[2] if inputs[2] >= 0 else block_of(<char*>inputs[1]).capacity)
        held.base, outputs[0] = <char*>inputs[1], <int64>held | ARGUMENT
    return unlock_tape(run, site, tape, held, sizeof(Held))


cdef void clear_bytes(void* memory, Size first, Size last, char* _scratch) noexcept nogil:
    memset(<char*>memory + first, 0, last - first)


cdef int open_shadow(Run* run, Size site, int64* inputs, int64* outputs) noexcept nogil:
    """Give the distance from the memory to its shadow, and that's buffer."""
    cdef Held* held = <Held*>(inputs[0] & ~KIND_BITS)
    outputs[0] = outputs[1] = 0
    if not held:  # a member of a union that is not in use
        return 0
    if not held.handle:
        held.handle = <int64>allocate(held.size)
        if not held.handle:
            return fail_to_allocate(run, site, held.size)
        if held.size < 32 * TASK_WORK:
            memset(<char*>held.handle, 0, held.size)
        else:
            parallel_for(&run.call, clear_bytes, <char*>held.handle, held.size, 1, 0)
    outputs[0], outputs[1] = <char*>held.handle - held.base, held.handle
    return 0


cdef int close_shadow(Run* _run, Size _site, int64* inputs, int64* _outputs) noexcept nogil:
    move_handle(&(<Held*>(inputs[0] & ~KIND_BITS)).handle, 0)
    return 0


@cython.final
cdef class TapeOwner:
    """Keeps a tape from a forward pass to its backward pass, which get its `handle`."""

    cdef readonly int64 handle

    def __cinit__(self):
        self.handle = make_tape()
        if not self.handle:
            raise MemoryError("script: cannot allocate a tape")

    def __dealloc__(self):
        release_handle(self.handle)
