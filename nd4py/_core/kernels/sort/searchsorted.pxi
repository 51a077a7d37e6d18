# searchsorted(table, values, side): binary search, in which NaN is greater than any number.
# The table and the values are compared as keys of one type. Neither is converted whole: the values
# are converted a block at a time, and the entries of a long table as the searches reach them.

cdef enum:
    ABREAST = 8  # searches, whose places fit the registers
    SEARCH_BLOCK = 256  # values that are converted at a time
    SHORT_TABLE = 1 << 16  # entries up to which a converted copy of the table costs little

ctypedef fused searchable:
    int32
    int64
    uint64
    float32
    float64

cdef enum:  # what a search gives for each value
    FIND_PLACE, FIND_BIN, FIND_MEMBER

cdef struct SearchArgs:
    const Tensor* table
    int key_dtype
    StridedIter values
    int value_dtype
    bint mixed_signs  # one side is uint64 and the other is signed, so no type holds both
    bint right
    int goal
    Size start  # the value whose result is the first of `out`
    char* out


cdef const char* read_block(
    const StridedIter* iterator, int source, int target, Size start, Size count, char* buffer
) noexcept nogil:
    """Up to SEARCH_BLOCK elements as contiguous `target`, in `buffer` if they need a copy."""
    cdef complex128 gathered[SEARCH_BLOCK]
    cdef char* found = iter_find_run(iterator, iterator.data, start, count)
    if found and source == target:
        return found
    if not found:
        iter_copy(iterator, iterator.data, start, count, buffer if source == target else <char*>gathered, True)
    if source != target:
        loops.casts[source][target](count, buffer, found if found else <char*>gathered, NULL, NULL)
    return buffer


cdef inline void gather_entries(word* to, const char* data, Size stride, const int64* places, Size n) noexcept nogil:
    cdef Size i
    for i in range(n):
        to[i] = (<const word*>(data + places[i] * stride))[0]


cdef void read_entries(const SearchArgs* s, char* keys, Size offset, const int64* places, Size n) noexcept nogil:
    """Write the table's entries at `offset + places` as keys."""
    cdef uint64 gathered[SEARCH_BLOCK]
    cdef char* to = keys if s.table.dtype == s.key_dtype else <char*>gathered
    cdef Size stride = s.table.strides[0], size = itemsize(s.table.dtype)
    cdef const char* data = s.table.data + offset * stride
    if size == 1:
        gather_entries(<uint8*>to, data, stride, places, n)
    elif size == 2:
        gather_entries(<uint16*>to, data, stride, places, n)
    elif size == 4:
        gather_entries(<uint32*>to, data, stride, places, n)
    else:
        gather_entries(<uint64*>to, data, stride, places, n)
    if to != keys:
        loops.casts[s.table.dtype][s.key_dtype](n, keys, to, NULL, NULL)


cdef inline void search_batch(
    const Tensor* table, const searchable* values, int64* out, Size n, bint right
) noexcept nogil:
    """Several searches for numbers go in step, so that their cache misses overlap."""
    cdef Size found[ABREAST]
    cdef Size remaining = table.shape[0], stride = table.strides[0], step, i
    cdef const char* entries
    cdef searchable entry
    for i in range(n):
        found[i] = 0
    while remaining:
        step = (remaining + 1) // 2
        remaining -= step
        entries = table.data + (step - 1) * stride
        for i in range(n):
            entry = (<const searchable*>(entries + found[i] * stride))[0]
            found[i] += step & -<Size>(entry <= values[i] if right else entry < values[i])
    for i in range(n):
        out[i] = found[i]


cdef void search_converting(
    const SearchArgs* s, const searchable* values, int64* out, Size n, bint right
) noexcept nogil:
    """As `search_batch`, for a block of values and a table that is not of the keys' type."""
    cdef searchable entries[SEARCH_BLOCK]
    cdef Size remaining = s.table.shape[0], step, i
    memset(out, 0, n * sizeof(int64))
    while remaining:
        step = (remaining + 1) // 2
        remaining -= step
        read_entries(s, <char*>entries, step - 1, out, n)
        for i in range(n):
            out[i] += step & -<Size>(entries[i] <= values[i] if right else entries[i] < values[i])


cdef bint search_even_table(const Tensor* table, const floating* values, int64* out, Size n) noexcept nogil:
    """Compute the places after equal entries, and check each. False for a table that does not look evenly spaced."""
    cdef const floating* entries = <const floating*>table.data
    cdef Size i, place, last = table.shape[0] - 1
    if last < 16 or table.strides[0] != sizeof(floating):
        return False
    cdef double first = entries[0], scale = last / (entries[last] - first), guess
    for i in range(1, 8):
        if not math.fabs((entries[i * last // 8] - first) * scale - i * last // 8) < 0.01:
            return False
    for i in range(n):
        guess = (values[i] - first) * scale
        place = <Size>guess if 0 <= guess < last else 0
        if entries[place] <= values[i] < entries[place + 1]:
            out[i] = place + 1
        else:
            search_batch[floating](table, values + i, out + i, 1, True)
    return True


cdef void search_numbers(const SearchArgs* s, const searchable* values, int64* out, Size n, bint right) noexcept nogil:
    cdef Size i = 0
    if s.table.dtype != s.key_dtype:
        search_converting[searchable](s, values, out, n, right)
        return
    if searchable is float32 or searchable is float64:
        if right and n >= 32 and search_even_table[searchable](s.table, values, out, n):
            return
    while i + ABREAST <= n:
        if right:
            search_batch(s.table, values + i, out + i, ABREAST, True)
        else:
            search_batch(s.table, values + i, out + i, ABREAST, False)
        i += ABREAST
    search_batch(s.table, values + i, out + i, n - i, right)


cdef inline bint is_beyond_keys(const SearchArgs* s, searchable value) noexcept nogil:
    """Whether the bits of a key are those of an int64 or uint64 that the other type cannot hold."""
    if searchable is int64 or searchable is uint64:
        return s.mixed_signs and <int64>value < 0
    else:
        return False


cdef void find_places(const SearchArgs* s, const searchable* values, int64* out, Size n) noexcept nogil:
    cdef Size i
    cdef searchable greatest
    search_numbers[searchable](s, values, out, n, s.right)
    if searchable is float32 or searchable is float64:
        greatest = math.INFINITY
        for i in range(n):
            if values[i] != values[i] and s.right:
                out[i] = s.table.shape[0]
            elif values[i] != values[i]:
                search_numbers[searchable](s, &greatest, out + i, 1, True)
    else:
        for i in range(n if s.mixed_signs else 0):
            if is_beyond_keys[searchable](s, values[i]):
                out[i] = s.table.shape[0] if s.key_dtype == INT64 else 0


cdef void search_block(const SearchArgs* s, const searchable* values, Size first, Size n) noexcept nogil:
    cdef int64 places[SEARCH_BLOCK]
    cdef searchable entries[SEARCH_BLOCK]
    cdef int64* out = &places[0] if s.goal == FIND_MEMBER else <int64*>s.out + first
    cdef int64 last = s.table.shape[0] - 1
    cdef Size i
    find_places[searchable](s, values, out, n)
    if s.goal == FIND_BIN:  # the last bin holds its right edge
        read_entries(s, <char*>entries, 0, &last, 1)
        for i in range(n):
            out[i] -= (values[i] == entries[0]) & (not is_beyond_keys[searchable](s, values[i]))
    elif s.goal == FIND_MEMBER:
        for i in range(n):
            out[i] = min(out[i], last)
        read_entries(s, <char*>entries, 0, out, n)
        for i in range(n):
            s.out[first + i] = (values[i] == entries[i]) & (not is_beyond_keys[searchable](s, values[i]))


cdef void search_values(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    cdef const SearchArgs* s = <const SearchArgs*>job
    cdef uint64 buffer[SEARCH_BLOCK]
    cdef const char* values
    cdef Size n
    while first < last:
        n = min(last - first, SEARCH_BLOCK)
        values = read_block(&s.values, s.value_dtype, s.key_dtype, s.start + first, n, <char*>buffer)
        if s.key_dtype == INT32:
            search_block[int32](s, <const int32*>values, first, n)
        elif s.key_dtype == INT64:
            search_block[int64](s, <const int64*>values, first, n)
        elif s.key_dtype == UINT64:
            search_block[uint64](s, <const uint64*>values, first, n)
        elif s.key_dtype == FLOAT32:
            search_block[float32](s, <const float32*>values, first, n)
        else:
            search_block[float64](s, <const float64*>values, first, n)
        first += n


cdef int begin_searching(
    Call* call, SearchArgs* s, TensorStorage* converted, const Tensor* table, const Tensor* values
) noexcept nogil:
    """Set up all but the goal, the side and the output. `converted` must last as long as `s`."""
    cdef int dtype = max(get_working_dtype(promote(table.dtype, values.dtype)), INT32)
    s.mixed_signs = dtype == FLOAT64 and is_integer(table.dtype) and is_integer(values.dtype)
    if s.mixed_signs:
        dtype = UINT64 if table.dtype == UINT64 else INT64
    s.key_dtype = INT64 if dtype == UINT32 else dtype
    s.table, s.value_dtype, s.start = table, values.dtype, 0
    iter_add_axes(&s.values, values, 0, values.rank)
    if table.dtype != s.key_dtype and table.shape[0] <= SHORT_TABLE:
        s.table = make_packed(call, converted, table, s.key_dtype)
    return 0 if s.table else -1


cdef int check_searchable(Call* call) noexcept nogil:
    cdef int dtype = promote(call.inputs[0].dtype, call.inputs[1].dtype)
    return fail(call, DTYPE_ERROR, "the values must be real, got %D", dtype) if dtype >= COMPLEX64 else 0


cdef int infer_searchsorted(Call* call) noexcept nogil:
    if check_searchable(call) < 0:
        return -1
    if call.inputs[0].rank != 1:
        return fail(call, SHAPE_ERROR, "the sorted array must have one dimension, got shape %S", call.inputs[0])
    set_like(call.outputs[0], call.inputs[1], INT64)
    return 0


cdef int execute_searchsorted(Call* call) noexcept nogil:
    cdef TensorStorage converted
    cdef SearchArgs s
    if begin_searching(call, &s, &converted, call.inputs[0], call.inputs[1]) < 0:
        return -1
    s.goal, s.right, s.out = FIND_PLACE, call.attrs[0].value, call.outputs[0].data
    return parallel_for(call, search_values, &s, size_of(call.outputs[0]), 32, 0)


define("searchsorted", infer_searchsorted, execute_searchsorted, NULL, COMPARES)
