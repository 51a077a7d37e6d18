# Checkpoints of a long loop. When its records have filled a *segment*, they are dropped, and a *snapshot* of
# its state is taken. The backward pass runs each segment again from the snapshot before it.
#
# The first segment is kept, so a short loop pays nothing. Once the snapshots are large, every second one is
# emptied, and running the longer stretch again takes new snapshots. So memory grows as the logarithm of the steps.

cdef enum:  # what a word of the state is
    PLAIN_WORD
    KEPT_ARRAY  # a handle
    SAVED_ARRAY  # one whose memory may change before it is read again
    WRITTEN_ARRAY  # one that the loop only writes
    SHADOW
    KEY_COUNTER  # the address of a random generator's four words

cdef enum:  # what `rewind_loop` gives
    DONE, FIRST_SEGMENT, REPLAY

cdef enum:
    LEAST_SNAPSHOTS = 8  # of a pass, before any is emptied

cdef Size segment_bytes = 48 << 20

cdef struct Snapshot:
    Snapshot* before
    Size iteration
    Size bytes
    bint is_full
    bint holds  # the arrays
    int64* words
    char** copies
    Held* shadows  # the tape is cut, and these must last

cdef struct Checkpoints:
    Held held
    Size limit  # of the tape's bytes; compiled code knows this field
    Size start
    const int64* kinds  # their number, and then that of each word
    Mark mark
    Size generation
    Size first_count  # the iterations of the first segment, and its last record
    int64 first_record
    Snapshot* top
    Snapshot* base  # the one that this pass began with
    Snapshot* spent
    Snapshot* end  # where this pass stops
    Size segments  # of this pass
    Size stride  # between its full snapshots


def set_segment_bytes(Size count) -> int:
    """For tests: make loops checkpoint early, or at each iteration if it is negative. Give the setting before."""
    global segment_bytes
    before, segment_bytes = segment_bytes, count
    return before


cdef void empty_snapshot(const Checkpoints* c, Snapshot* s) noexcept nogil:
    cdef Size word
    for word in range(c.kinds[0]):
        release(s.copies[word])
        s.copies[word] = NULL
        if s.holds and KEPT_ARRAY <= c.kinds[1 + word] <= WRITTEN_ARRAY:
            release_handle(s.words[word])
    s.is_full = s.holds = False
    s.bytes = 0


cdef Snapshot* pop_snapshot(Checkpoints* c) noexcept nogil:
    cdef Snapshot* s = c.top
    empty_snapshot(c, s)
    c.top = s.before
    s.before, c.spent = c.spent, s
    return s


cdef void free_checkpoints(Checkpoints* c) noexcept nogil:
    cdef Snapshot* s
    cdef Size word
    while c.top:
        pop_snapshot(c)
    while c.spent:
        s, c.spent = c.spent, c.spent.before
        for word in range(c.kinds[0]):
            release_handle(s.shadows[word].handle)
        free(s)


cdef char* find_saved(const Checkpoints* c, const int64* words, Size word, bint is_first, Size* size) noexcept nogil:
    """The memory behind a word that a snapshot copies, or NULL."""
    cdef int64 kind = c.kinds[1 + word]
    cdef Size other
    for other in range(word):
        if words[other] == words[word] and c.kinds[1 + other] == kind:
            return NULL
    if kind == KEY_COUNTER:
        size[0] = 32
        return <char*>words[word]
    if not (kind == SAVED_ARRAY or (kind == WRITTEN_ARRAY and is_first)) or not get_memory(words[word]):
        return NULL
    size[0] = block_of(get_memory(words[word])).capacity
    return get_memory(words[word])


cdef int64 move_shadow(const Checkpoints* c, int64 word, Held* to) noexcept nogil:
    cdef Held* held = <Held*>(word & ~KIND_BITS)
    if not held or held.generation < c.generation:
        return word
    if held.size != NO_SHADOW:  # or else another word has moved it, and left the new address
        to[0] = Held(NULL, 0, held.size, held.base, -1)
        held.size, held.base = NO_SHADOW, <char*>to
    return <int64>held.base | ARGUMENT


cdef bint take_snapshot(Checkpoints* c, Size iteration, const int64* words, bint is_full) noexcept nogil:
    cdef Size word, size, count = c.kinds[0]
    cdef char* memory
    cdef Snapshot* s = <Snapshot*>calloc(1, sizeof(Snapshot) + count * (16 + sizeof(Held)))
    if not s:
        return False
    s.before, s.iteration, s.is_full, s.holds, s.words = c.top, iteration, is_full, True, <int64*>(s + 1)
    s.copies, s.shadows, c.top = <char**>(s.words + count), <Held*>(s.words + 2 * count), s
    for word in range(count):
        s.words[word] = move_shadow(c, words[word], &s.shadows[word]) if c.kinds[1 + word] == SHADOW else words[word]
        if KEPT_ARRAY <= c.kinds[1 + word] <= WRITTEN_ARRAY:
            retain_handle(words[word])
            if get_memory(words[word]) and s.before and s.before.words[word] != words[word]:
                s.bytes += block_of(get_memory(words[word])).capacity
    for word in range(count if is_full else 0):
        memory = find_saved(c, words, word, s.before == NULL, &size)
        s.copies[word] = allocate(size) if memory else NULL
        if memory and not s.copies[word]:
            return False
        if memory:
            memcpy(s.copies[word], memory, size)
            s.bytes += size
    return True


cdef void thin_snapshots(Checkpoints* c) noexcept nogil:
    """The newest of this pass is full, and stays so."""
    cdef Snapshot* s = c.top
    cdef Size count = 0, total = 0
    while s != c.base:
        count, total, s = count + s.is_full, total + s.bytes, s.before
    if count < LEAST_SNAPSHOTS or count % 2 or total < 4 * segment_bytes:
        return
    s, c.stride = c.top, 2 * c.stride
    while s != c.base:
        if s.is_full:
            if count % 2:
                empty_snapshot(c, s)
            count -= 1
        s = s.before


cdef void begin_segment(Tape* tape, Checkpoints* c) noexcept nogil:
    cut_tape(tape, c.mark)
    c.generation = tape.generation
    c.limit = -1 if segment_bytes < 0 else c.mark.bytes + max(segment_bytes, c.top.bytes)


cdef int begin_checkpoints(Run* run, Size site, int64* inputs, int64* outputs) noexcept nogil:
    """The site's inputs are the kinds of the state's words."""
    cdef Tape* tape = <Tape*>(inputs[0] & ~KIND_BITS)
    cdef Checkpoints* c = <Checkpoints*>reserve_bytes(tape, sizeof(Checkpoints))
    cdef const int64* kinds = run.sites[site].inputs
    cdef char* own = reserve_bytes(tape, 8 + 8 * kinds[0])  # the tape may outlive this code
    if not (c and own):
        return fail_to_allocate(run, site, sizeof(Checkpoints))
    memset(c, 0, sizeof(Checkpoints))
    add_held(tape, &c.held, 0, CHECKPOINTS)
    c.kinds, c.start, c.stride = <int64*>memcpy(own, kinds, 8 + 8 * kinds[0]), tape.now.bytes, 1
    c.limit, outputs[0] = c.start + segment_bytes, <int64>c
    return 0


cdef int end_segment(Run* run, Size site, int64* inputs, int64* outputs) noexcept nogil:
    """The words are the tape, the checkpoints, the iteration, the last record, and the state, which it gives back."""
    cdef Tape* tape = <Tape*>(inputs[0] & ~KIND_BITS)
    cdef Checkpoints* c = <Checkpoints*>inputs[1]
    cdef Snapshot* before = c.top
    cdef Size word, size, total = 0
    if not before and segment_bytes >= 0:
        for word in range(c.kinds[0]):
            total += size if find_saved(c, inputs + 4, word, True, &size) else 0
        c.limit = c.start + 2 * total  # until the records outweigh a snapshot, there is nothing to gain
    if tape.now.bytes <= c.limit or inputs[2] == (before.iteration if before else 0):
        memcpy(outputs, inputs + 4, 8 * c.kinds[0])
        return 0
    if not before:
        tape.generation += 1
        c.mark, c.generation, c.first_count, c.first_record = tape.now, tape.generation, inputs[2], inputs[3]
    c.segments += before != NULL
    if not take_snapshot(c, inputs[2], inputs + 4, c.segments % c.stride == 0):
        return fail_to_allocate(run, site, c.top.bytes if c.top else 0)
    if not before:
        c.base = c.top
    elif not before.is_full:
        empty_snapshot(c, before)
    if c.top.is_full:
        thin_snapshots(c)
    begin_segment(tape, c)
    memcpy(outputs, c.top.words, 8 * c.kinds[0])
    return count_work(run, site, c.top.bytes)


cdef int find_segment(Run* _run, Size _site, int64* inputs, int64* outputs) noexcept nogil:
    """Give the first iteration whose record is on the tape."""
    cdef const Checkpoints* c = <const Checkpoints*>inputs[0]
    outputs[0] = c.top.iteration if c.top else 0
    return 0


cdef int rewind_loop(Run* _run, Size _site, int64* inputs, int64* outputs) noexcept nogil:
    """Give what comes next, the iteration at its end, and its last record or else its first iteration and state."""
    cdef Checkpoints* c = <Checkpoints*>inputs[1]
    cdef Size word, size
    cdef char* memory
    outputs[0] = DONE
    if not c.top:
        return 0
    c.end = pop_snapshot(c)
    while c.top and not c.top.is_full:
        pop_snapshot(c)
    outputs[0], outputs[1] = REPLAY if c.top else FIRST_SEGMENT, c.end.iteration
    outputs[2] = c.top.iteration if c.top else c.first_record
    if not c.top:
        return 0
    for word in range(c.kinds[0]):
        if c.top.copies[word]:
            memory = find_saved(c, c.top.words, word, True, &size)
            memcpy(memory, c.top.copies[word], size)
    c.base, c.segments, c.stride, outputs[3] = c.top, 0, 1, <int64>c.top.words
    begin_segment(<Tape*>(inputs[0] & ~KIND_BITS), c)
    return 0


cdef int join_segments(Run* _run, Size _site, int64* inputs, int64* _outputs) noexcept nogil:
    """After running again, the arrays in the state take over the shadows of those that the first run made."""
    cdef const Checkpoints* c = <const Checkpoints*>inputs[0]
    cdef Held* old
    cdef Held* new
    cdef Size word
    for word in range(c.kinds[0]):
        old, new = <Held*>(c.end.words[word] & ~KIND_BITS), <Held*>(inputs[1 + word] & ~KIND_BITS)
        if c.kinds[1 + word] == SHADOW and old != new and old.handle:
            new.handle, old.handle = old.handle, 0
    return 0
