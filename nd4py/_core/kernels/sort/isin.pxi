# isin(values, members). Integers whose members span few enough values are looked up in a bit set.
# Anything else is searched for among the sorted members.

cdef struct BitSet:
    StridedIter values
    int dtype
    uint64 lowest
    uint64 span  # bits in use; the bit after them stands for all other values
    uint8* bits
    char* out


cdef void look_up_bits(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    cdef const BitSet* s = <const BitSet*>job
    cdef uint64 buffer[SEARCH_BLOCK]
    cdef const uint64* values
    cdef const uint8* bits = s.bits
    cdef char* out = s.out
    cdef uint64 place, lowest = s.lowest, span = s.span
    cdef Size i, n
    while first < last:
        n = min(last - first, SEARCH_BLOCK)
        values = <const uint64*>read_block(&s.values, s.dtype, INT64, first, n, <char*>buffer)
        for i in range(n):
            place = min(values[i] - lowest, span)
            out[first + i] = bits[place >> 3] >> (place & 7) & 1
        first += n


cdef int find_in_bit_set(Call* call, const Tensor* x, const Tensor* members) noexcept nogil:
    """Give 1 when it is done, 0 if the set would be too large, and -1 after `fail`."""
    cdef BitSet s
    cdef uint64 buffer[SEARCH_BLOCK]
    cdef const uint64* values
    cdef int128 lowest, highest, limit = (<int128>1) << (8 * itemsize(x.dtype) - 1)
    cdef uint64 place
    cdef Size i, n, first = 0, count = size_of(members)
    if integer_bounds(call, members, &lowest, &highest) < 0:
        return -1
    # Within the range that both sides share, 64 bits tell all their values apart.
    lowest = max(lowest, 0 if is_unsigned(x.dtype) else -limit)
    highest = max(lowest - 1, min(highest, (2 * limit if is_unsigned(x.dtype) else limit) - 1))
    if highest - lowest > 8 * <int128>max(size_of(x), 512):
        return 0
    s.lowest, s.span = <uint64>lowest, <uint64>(highest - lowest + 1)
    s.bits = <uint8*>scratch_alloc(call, s.span // 8 + 1, 1)
    if not s.bits:
        return -1
    memset(s.bits, 0, s.span // 8 + 1)
    iter_add_axes(&s.values, members, 0, members.rank)
    while first < count:
        n = min(count - first, SEARCH_BLOCK)
        values = <const uint64*>read_block(&s.values, members.dtype, INT64, first, n, <char*>buffer)
        for i in range(n):
            place = values[i] - s.lowest
            if place < s.span:
                s.bits[place >> 3] |= 1 << (place & 7)
        first += n
    iter_add_axes(&s.values, x, 0, x.rank)
    s.dtype, s.out = x.dtype, call.outputs[0].data
    return -1 if parallel_for(call, look_up_bits, &s, size_of(x), 2, 0) < 0 else 1


cdef int infer_isin(Call* call) noexcept nogil:
    set_like(call.outputs[0], call.inputs[0], BOOL)
    return check_searchable(call)


cdef int execute_isin(Call* call) noexcept nogil:
    cdef TensorStorage flat, ordered, converted
    cdef SearchArgs s
    cdef Tensor* x = call.inputs[0]
    cdef Tensor* members = call.inputs[1]
    cdef Attr everywhere = Attr(0, 0, NULL, -1, NULL)
    cdef int done = 0
    if size_of(x) == 0 or size_of(members) == 0:
        return fill_zeros(call, call.outputs[0])
    if x.dtype <= UINT64 and members.dtype <= UINT64:
        done = find_in_bit_set(call, x, members)
    if done:
        return min(done, 0)
    members = make_flat(call, &flat, members)
    cdef Tensor* table = new_temporary(call, &ordered, members, members.dtype) if members else NULL
    if not table or sort_tensor(call, table, members, False, &everywhere) < 0:
        return -1
    if begin_searching(call, &s, &converted, table, x) < 0:
        return -1
    s.goal, s.right, s.out = FIND_MEMBER, False, call.outputs[0].data
    return parallel_for(call, search_values, &s, size_of(x), 32, 0)


define("isin", infer_isin, execute_isin, NULL, COMPARES)
