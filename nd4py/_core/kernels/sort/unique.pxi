# Distinct values in the order of their first appearance, by open addressing.
# Each thread numbers the values of one shard; the shards are then merged in order, so the
# result is that of a single pass. Attributes: axis, index dtype.

cdef enum:
    KEY_BATCH = 256  # keys are made, and their slots prefetched, a batch at a time
    MIN_SHARD = 1 << 15
    MAX_SHARD = 1 << 30  # so that a shard counts in 32 bits

cdef struct Slot:
    uint64 key
    int64 number  # the value's number plus one; 0 in a free slot

cdef struct Shard:
    Size start
    Size length
    Slot* slots
    int bits  # the table has 2^bits slots
    Size found
    int64* firsts  # where each value first stands
    int64* merged  # each value's number among all shards
    uint32* counts
    Size counted  # the values found before any merge
    bint failed

cdef struct UniqueState:
    const char* data
    Size width  # words per value; a key is the word itself if 1, else a hash
    Size word_size
    uint64 magnitude  # masks a float's sign
    uint64 infinity  # a greater magnitude is NaN
    uint32* numbers  # of each element, within its shard
    Shard* shards
    Size shard_count
    Tensor* indices
    bint counting


cdef inline uint64 scramble(uint64 key) noexcept nogil:
    key *= 0x9E3779B97F4A7C15ULL
    return (key ^ key >> 32) * 0xD1342543DE82EF95ULL


cdef inline uint64 word_at(const UniqueState* u, Size index) noexcept nogil:
    cdef uint64 bits
    if u.word_size == 8:
        bits = (<const uint64*>u.data)[index]
    elif u.word_size == 4:
        bits = (<const uint32*>u.data)[index]
    elif u.word_size == 2:
        bits = (<const uint16*>u.data)[index]
    else:
        bits = (<const uint8*>u.data)[index]
    return bits if bits & u.magnitude else 0  # -0.0 is 0.0


cdef uint64 slice_key(const UniqueState* u, Size place) noexcept nogil:
    """A hash that reads as NaN exactly if the slice holds one."""
    cdef uint64 key = 0, bits
    cdef Size i
    for i in range(place * u.width, (place + 1) * u.width):
        bits = word_at(u, i)
        if bits & u.magnitude > u.infinity:
            return bits
        key = scramble(key ^ bits ^ key >> 29)
    return key if key & u.magnitude <= u.infinity else key & ~u.infinity


cdef bint same_slices(const UniqueState* u, Size a, Size b) noexcept nogil:
    cdef Size i
    for i in range(u.width):
        if word_at(u, a * u.width + i) != word_at(u, b * u.width + i):
            return False
    return True


cdef bint make_storage(Shard* s, Size more, bint hurried) noexcept nogil:
    """Grow the table, by an extra step if `hurried`.

    It stays sparse while it is small, since every collision is mispredicted.
    """
    cdef Size needed = s.found + more, i
    cdef int bits = max(s.bits, 4)
    while needed << (3 if bits < 14 else 2 if bits < 19 else 1) > (<Size>1) << bits:
        bits += 1
    if bits == s.bits:
        return True
    bits += hurried
    cdef Slot* slots = <Slot*>allocate(sizeof(Slot) << bits)
    cdef uint64 place, mask = ((<uint64>1) << bits) - 1
    if not slots:
        s.failed = True
        return False
    memset(slots, 0, sizeof(Slot) << bits)
    for i in range((<Size>1) << s.bits if s.slots else 0):
        if s.slots[i].number:
            place = scramble(s.slots[i].key) >> (64 - bits)
            while slots[place].number:
                place = (place + 1) & mask
            slots[place] = s.slots[i]
    release(<char*>s.slots)
    s.slots, s.bits = slots, bits
    return True


ctypedef fused numeral:
    uint32
    int64


cdef inline void read_words(const word* data, uint64 magnitude, const int64[::1] places, uint64* keys) noexcept nogil:
    cdef Size i
    for i in range(places.shape[0]):
        keys[i] = data[places[i]] if data[places[i]] & magnitude else 0  # -0.0 is 0.0


cdef inline void read_keys(const UniqueState* u, const int64[::1] places, uint64* keys) noexcept nogil:
    cdef Size i
    if u.width != 1:
        for i in range(places.shape[0]):
            keys[i] = slice_key(u, places[i])
    elif u.word_size == 8:
        read_words[uint64](<const uint64*>u.data, u.magnitude, places, keys)
    elif u.word_size == 4:
        read_words[uint32](<const uint32*>u.data, u.magnitude, places, keys)
    else:
        for i in range(places.shape[0]):
            keys[i] = word_at(u, places[i])


cdef inline void find_homes(
    const UniqueState* u, const Shard* s, const int64[::1] places, uint64* keys, uint64* homes
) noexcept nogil:
    cdef const Slot* slots = s.slots
    cdef int shift = 64 - s.bits
    cdef Size i
    read_keys(u, places, keys)
    for i in range(places.shape[0]):
        homes[i] = scramble(keys[i]) >> shift
        prefetch(&slots[homes[i]])


cdef inline Slot* find_slot(const UniqueState* u, const Shard* s, uint64 key, uint64 home, int64 place) noexcept nogil:
    """The slot of the value at `place`, or the free one where it belongs."""
    cdef Slot* slot = &s.slots[home]
    while slot.number:
        if slot.key == key and (u.width == 1 or same_slices(u, s.firsts[slot.number - 1], place)):
            break
        home = (home + 1) & (((<uint64>1) << s.bits) - 1)
        slot = &s.slots[home]
    return slot


cdef inline Size probe(const UniqueState* u, Shard* s, uint64 key, uint64 home, int64 place) noexcept nogil:
    """The number of the value at `place`, which is added to the table if it is new."""
    cdef Slot* slot = find_slot(u, s, key, home, place)
    if slot.number:
        return slot.number - 1
    s.firsts[s.found] = place
    s.found += 1
    if key & u.magnitude <= u.infinity:  # NaN equals nothing, so it is never looked up
        slot[0] = Slot(key, s.found)
    return s.found - 1


cdef void number_batch(const UniqueState* u, Shard* s, const int64[::1] places, numeral[::1] numbers) noexcept nogil:
    """Number the values at `places`. Those in their home slots take a pass without branches."""
    cdef uint64 keys[KEY_BATCH]
    cdef uint64 homes[KEY_BATCH]
    cdef const Slot* slots = s.slots
    cdef Slot slot
    cdef uint64 missed
    cdef Size n = places.shape[0], group, first, last, i
    find_homes(u, s, places, keys, homes)
    for group in range(ceil_divide(n, 64)):
        first, last, missed = 64 * group, min(n, 64 * group + 64), 0
        for i in range(last - 1, first - 1, -1):
            slot = slots[homes[i]]
            numbers[i] = <numeral>(slot.number - 1)
            missed = 2 * missed + ((slot.key ^ keys[i]) | <uint64>(slot.number - 1) >> 63 != 0)
        if u.width != 1:  # equal hashes prove nothing
            missed = ~<uint64>0 >> (64 - (last - first))
        while missed:
            i = first + trailing_zeros(missed)
            numbers[i] = <numeral>probe(u, s, keys[i], homes[i], places[i])
            missed &= missed - 1


cdef void number_shards(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    cdef const UniqueState* u = <const UniqueState*>job
    cdef int64 places[KEY_BATCH]
    cdef Size index, batch, start, n
    cdef Shard s
    for index in range(first, last):
        s = u.shards[index]  # a copy, so that threads share no cache line
        for batch in range(ceil_divide(s.length, KEY_BATCH)):
            start = s.start + batch * KEY_BATCH
            n = min(KEY_BATCH, s.start + s.length - start)
            # Most values so far were new, and twice as many elements are to come.
            if not make_storage(&s, n, start - s.start < 2 * s.found < s.length - (start - s.start)):
                break
            count_up(start, 1, as_memoryview(<uint64*>places, n))
            number_batch[uint32](u, &s, as_memoryview(&places[0], n), as_memoryview(u.numbers + start, n))
        u.shards[index] = s


cdef void look_up_last(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    """Find values of the last shard among those of the first; -1 for the new ones."""
    cdef const UniqueState* u = <const UniqueState*>job
    cdef const Shard* s = &u.shards[u.shard_count - 1]
    cdef uint64 keys[KEY_BATCH]
    cdef uint64 homes[KEY_BATCH]
    cdef Size n, i
    while first < last:
        n = min(KEY_BATCH, last - first)
        find_homes(u, u.shards, as_memoryview(s.firsts + first, n), keys, homes)
        for i in range(n):
            s.merged[first + i] = find_slot(u, u.shards, keys[i], homes[i], s.firsts[first + i]).number - 1
        first += n


cdef int merge_last(Call* call, UniqueState* u) noexcept nogil:
    """Nothing is looked up after the last shard, so it only reads the table, on all threads."""
    cdef Shard* head = u.shards
    cdef const Shard* s = &u.shards[u.shard_count - 1]
    cdef Size i, found = head.found
    cdef bint fresh
    if parallel_for(call, look_up_last, u, s.found, 16, 0) < 0:
        return -1
    for i in range(s.found):
        fresh = s.merged[i] < 0
        head.firsts[found] = s.firsts[i]  # kept only if `found` moves on
        s.merged[i] = found if fresh else s.merged[i]
        found += fresh
    head.found = found
    return 0


cdef int merge_shardes(Call* call, UniqueState* u) noexcept nogil:
    """Add the other shards' values to the first's. Its `firsts` grow over those already read."""
    cdef Shard* head = u.shards
    cdef Shard* s
    cdef Size index, batch, start, n
    for index in range(u.shard_count):
        s = &u.shards[index]
        s.counted, s.counts = s.found, <uint32*>scratch_alloc(call, s.found, 4)
        s.merged = <int64*>scratch_alloc(call, s.found, 8) if index else NULL
        if call.error:
            return -1
        for batch in range(ceil_divide(s.found, KEY_BATCH) if 0 < index < u.shard_count - 1 else 0):
            start = batch * KEY_BATCH
            n = min(KEY_BATCH, s.found - start)
            if not make_storage(head, n, False):
                break
            number_batch[int64](u, head, as_memoryview(s.firsts + start, n), as_memoryview(s.merged + start, n))
        if s.failed or head.failed:
            return fail(call, MEMORY_ERROR, "cannot allocate a table for over %d distinct values", head.found)
    return merge_last(call, u) if u.shard_count > 1 else 0


cdef int describe_words(Call* call, UniqueState* u, const Tensor* x, int axis) noexcept nogil:
    """Lay the values out one after another; with an axis, a value is a slice along it."""
    cdef TensorStorage storage
    cdef Tensor* moved = alias(&storage, x)
    cdef int other, part = x.dtype - 2 if x.dtype >= COMPLEX64 else x.dtype
    for other in range(axis + 1):
        moved.shape[(other + 1) % (axis + 1)] = x.shape[other]
        moved.strides[(other + 1) % (axis + 1)] = x.strides[other]
    # The cast makes every true byte 1.
    u.data, u.word_size = make_contiguous(call, moved, UINT8 if x.dtype == BOOL else x.dtype), itemsize(part)
    u.width = (count_between(moved, 1, moved.rank) if axis >= 0 else 1) * itemsize(x.dtype) // u.word_size
    u.magnitude = u.infinity = ~<uint64>0
    if is_float(part):
        u.magnitude >>= 65 - 8 * u.word_size
        u.infinity = (
            0x7C00ULL if part == FLOAT16 else 0x7F80ULL if part == BFLOAT16
            else 0x7F800000ULL if part == FLOAT32 else 0x7FF0000000000000ULL
        )
    return 0 if u.data else -1


cdef Size number_values(Call* call, const Tensor* x, int axis, Size count) noexcept nogil:
    """Give the number of distinct values, and leave the Numbering as the call's state."""
    cdef Size shards = max(min(thread_count(), count // MIN_SHARD), count // MAX_SHARD + 1)
    cdef UniqueState* u = <UniqueState*>scratch_alloc(call, 1, sizeof(UniqueState) + shards * sizeof(Shard))
    cdef int64* firsts = <int64*>scratch_alloc(call, count, 8)
    cdef Size index, start, length = ceil_divide(count, shards)
    if call.error or describe_words(call, u, x, axis) < 0:
        return -1
    u.numbers, u.shards, u.shard_count = <uint32*>scratch_alloc(call, count, 4), <Shard*>(u + 1), shards
    for index in range(shards):
        start = index * length
        u.shards[index] = Shard(
            start, min(length, count - start), NULL, 0, 0, firsts + start, NULL, NULL, 0, False
        )
    if not call.error and parallel_for(call, number_shards, u, shards, 8 * length + 1, 0) == 0:
        merge_shardes(call, u)
    for index in range(shards):
        release(<char*>u.shards[index].slots)
    call.state = u
    return -1 if call.error else u.shards[0].found


cdef int infer_unique(Call* call) noexcept nogil:
    cdef Tensor* x = call.inputs[0]
    cdef Tensor* values = call.outputs[0]
    cdef bint flat = call.attrs[0].count < 0
    cdef int index, dtype = call.attrs[1].value
    cdef int axis = -1 if flat else check_axis(call, call.attrs[0].value, x.rank)
    if call.error:
        return -1
    if dtype != INT32 and dtype != INT64:
        return fail(call, DTYPE_ERROR, "index_dtype must be int32 or int64, got %D", dtype)
    cdef Size count = size_of(x) if flat and x.rank != 1 else x.shape[max(axis, 0)], found = UNKNOWN
    if dtype == INT32 and count > 0x7FFFFFFF:
        return fail(call, OVERFLOW_ERROR, "index_dtype must be int64 to count %d values, got int32", count)
    if x.data:
        found = number_values(call, x, axis, count)
    set_like(values, x, x.dtype)
    values.rank, values.shape[max(axis, 0)] = 1 if flat else x.rank, found
    for index in range(1, call.output_count):
        call.outputs[index].dtype, call.outputs[index].rank = dtype, 1
        call.outputs[index].shape[0] = count if index == 1 else found
    return -1 if call.error else 0


ctypedef fused index_type:
    int32
    int64


cdef void renumber(const uint32[::1] numbers, const int64* merged, index_type[::1] out) noexcept nogil:
    cdef Size i
    for i in range(numbers.shape[0]):
        out[i] = <index_type>(merged[numbers[i]] if merged else numbers[i])


cdef inline void renumber_shard(const UniqueState* u, const Shard* s, index_type* out) noexcept nogil:
    renumber[index_type](as_memoryview(u.numbers + s.start, s.length), s.merged, as_memoryview(out + s.start, s.length))
    if u.counting:
        count_ids[uint32, uint32](as_memoryview(u.numbers + s.start, s.length), as_memoryview(s.counts, s.counted))


cdef void renumber_shardes(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    cdef const UniqueState* u = <const UniqueState*>job
    cdef Size index
    for index in range(first, last):
        if u.indices.dtype == INT32:
            renumber_shard(u, &u.shards[index], <int32*>u.indices.data)
        else:
            renumber_shard(u, &u.shards[index], <int64*>u.indices.data)


cdef void add_counts(const UniqueState* u, index_type[::1] totals) noexcept nogil:
    cdef const Shard* s
    cdef Size index, number
    memset(&totals[0], 0, totals.shape[0] * sizeof(index_type))
    for index in range(u.shard_count):
        s = &u.shards[index]
        for number in range(s.counted):
            totals[s.merged[number] if s.merged else number] += s.counts[number]


cdef int execute_unique(Call* call) noexcept nogil:
    cdef UniqueState* u = <UniqueState*>call.state
    cdef TensorStorage storage
    cdef Tensor* x = call.inputs[0]
    cdef Tensor* last = call.outputs[call.output_count - 1]
    cdef Size found = u.shards[0].found
    cdef int axis = find_indexed_axis(call, &storage, &x)
    u.indices, u.counting = call.outputs[1], call.output_count == 3
    if (
        axis < 0 or gather(call, x, axis, u.shards[0].firsts, found, call.outputs[0].data) < 0
        or parallel_for(call, renumber_shardes, u, u.shard_count, 2 * u.shards[0].length + 1, 0) < 0
    ):
        return -1
    if u.counting and last.dtype == INT32:
        add_counts[int32](u, as_memoryview(<int32*>last.data, found))
    elif u.counting:
        add_counts[int64](u, as_memoryview(<int64*>last.data, found))
    return 0


# first_places(indices) gives where each value of unique's index output first stands.

cdef int infer_first_places(Call* call) noexcept nogil:
    cdef Tensor* x = call.inputs[0]
    cdef Tensor* out = call.outputs[0]
    out.dtype, out.rank = INT64, 1
    out.shape[0] = number_values(call, x, -1, size_of(x)) if x.data else UNKNOWN
    return -1 if call.error else 0


cdef int execute_first_places(Call* call) noexcept nogil:
    memcpy(call.outputs[0].data, (<UniqueState*>call.state).shards[0].firsts, call.outputs[0].shape[0] * 8)
    return 0


define("unique", infer_unique, execute_unique, NULL, READS_VALUES).outputs = 2
define("unique_with_counts", infer_unique, execute_unique, NULL, READS_VALUES).outputs = 3
define("first_places", infer_first_places, execute_first_places, NULL, READS_VALUES)
