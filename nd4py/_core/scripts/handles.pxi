# A handle keeps the memory of an array or a list alive. Compiled code holds each in a slot of its
# frame, and clears all slots when it ends, so an error needs no other cleaning up.

cdef enum:  # the low bits of a handle
    BUFFER = 0  # the rest is the address from `allocate`
    ITEMS = 1  # the same, of a `List`
    ARGUMENT = 2  # the rest is a place in `Exchange.held`; the caller keeps that alive
    KIND_BITS = 3

cdef enum:
    KEPT_BYTES = 1 << 16  # up to which a dead buffer stays in its slot, for the next iteration
    TAPE_WIDTH = -1  # says that a list is the head of a `Tape`

cdef struct List:  # compiled code knows the first two fields
    Size length
    int64* items
    Size capacity
    Size width  # words in an item
    uint64 handles  # a bit for each of those that is a handle


cdef inline char* get_memory(int64 handle) noexcept nogil:
    return NULL if handle & ARGUMENT else <char*>(handle & ~KIND_BITS)


cdef inline void retain_handle(int64 handle) noexcept nogil:
    if get_memory(handle):
        retain(get_memory(handle))


cdef void release_handle(int64 handle) noexcept nogil:
    cdef List* items = <List*>get_memory(handle)
    if handle & ITEMS and is_unique(<char*>items):
        release_items(items, 0, items.length)
        free(items.items)
        if items.width == TAPE_WIDTH:
            cut_tape(<Tape*>items, Mark(0, NULL, NULL, NULL))
    release(<char*>items)


cdef void release_items(const List* items, Size first, Size last) noexcept nogil:
    cdef Size index, word
    for index in range(first, last if items.handles else first):
        for word in range(items.width):
            if items.handles >> word & 1:
                release_handle(items.items[index * items.width + word])


cdef void move_handle(int64* slot, int64 handle) noexcept nogil:
    """Give a slot the caller's reference."""
    cdef int64 before = slot[0]
    slot[0] = handle
    release_handle(before)


cdef void hold_handle(int64* slot, int64 handle) noexcept nogil:
    retain_handle(handle)
    move_handle(slot, handle)


cdef void drop_handle(int64* slot) noexcept nogil:
    """After the last use of a new array."""
    cdef char* memory = get_memory(slot[0])
    if memory and (not is_unique(memory) or block_of(memory).capacity > KEPT_BYTES):
        move_handle(slot, 0)


cdef void clear_slots(int64* slots, Size count) noexcept nogil:
    cdef Size index
    for index in range(count):
        if slots[index]:
            release_handle(slots[index])


cdef int fail_to_allocate(Run* run, Size site, Size size) noexcept nogil:
    begin_call(&run.call, NULL, b"script")
    fail(&run.call, MEMORY_ERROR, "cannot allocate %d bytes", size)
    return keep_error(run, site)


cdef int allocate_slot(Run* run, Size site, int64* slot, Size size) noexcept nogil:
    """Fill a slot with a buffer: its last one, if that is large enough and nothing else holds it."""
    cdef char* memory = get_memory(slot[0])
    if memory and is_unique(memory) and size <= block_of(memory).capacity <= 2 * size + 1024:
        return 0
    move_handle(slot, 0)
    slot[0] = <int64>allocate(size)
    return 0 if slot[0] else fail_to_allocate(run, site, size)


cdef int64 make_list(Size width, uint64 handles) noexcept nogil:
    """Give its handle, or 0."""
    cdef List* items = <List*>allocate(sizeof(List))
    if items:
        items[0] = List(0, NULL, 0, width, handles)
    return <int64>items | ITEMS if items else 0


cdef inline void store_item(List* items, Size index, const int64* words) noexcept nogil:
    cdef Size word
    for word in range(items.width):
        items.items[index * items.width + word] = words[word]


cdef bint push_item(List* items, const int64* words) noexcept nogil:
    """Add an item, with the caller's references; false if there is no memory."""
    cdef int64* grown
    if items.length == items.capacity:
        grown = <int64*>realloc(items.items, (2 * items.capacity + 8) * items.width * 8 + 8)
        if not grown:
            return False
        items.items, items.capacity = grown, 2 * items.capacity + 8
    store_item(items, items.length, words)
    items.length += 1
    return True


cdef inline void retain_item(const List* items, const int64* words) noexcept nogil:
    cdef Size word
    for word in range(items.width if items.handles else 0):
        if items.handles >> word & 1:
            retain_handle(words[word])


cdef int new_list(Run* run, Size site, int64* inputs, int64* outputs) noexcept nogil:
    outputs[0] = make_list(inputs[0], inputs[1])
    return 0 if outputs[0] else fail_to_allocate(run, site, sizeof(List))


cdef int append_item(Run* run, Size site, int64* inputs, int64* _outputs) noexcept nogil:
    cdef List* items = <List*>get_memory(inputs[0])
    if not push_item(items, inputs + 1):
        return fail_to_allocate(run, site, 16 * items.capacity * items.width)
    retain_item(items, inputs + 1)
    return 0


cdef int replace_item(Run* _run, Size _site, int64* inputs, int64* _outputs) noexcept nogil:
    cdef List* items = <List*>get_memory(inputs[0])
    retain_item(items, inputs + 2)
    release_items(items, inputs[1], inputs[1] + 1)
    store_item(items, inputs[1], inputs + 2)
    return 0


cdef int remove_item(Run* _run, Size _site, int64* inputs, int64* _outputs) noexcept nogil:
    cdef List* items = <List*>get_memory(inputs[0])
    cdef int64* item = items.items + inputs[1] * items.width
    release_items(items, inputs[1], inputs[1] + 1)
    items.length -= 1
    memmove(item, item + items.width, (items.length - inputs[1]) * items.width * 8)
    return 0
