# Sorting, partial sorting and their permutations, along the last axis. Rows are sorted as integer
# keys (simd/quicksort.h), or by counting if they are long and of a narrow type.
# Attributes: descending, kth, and for argsort head.

cdef enum:
    LONG_SORT = 1 << 15  # keys that repay sharing one row among threads
    MAX_PIECES = 256
    KEYS_AT_ONCE = 4096
    FEW_KEYS = 8  # up to which comparing every pair is the quickest
    FEW_VALUES = 2048  # in the span of keys that are sorted by counting

cdef struct SortArgs:
    Call* call
    const Sorter* sorter
    const char* x
    int dtype
    int carrier  # the type whose bits become the keys
    int64 flip
    bint floats
    bint merges_zeros
    char* keys
    char* values  # the result, where it is narrower than the keys
    Size length
    const int64* kth  # ascending places to get right; NULL for the first `head`
    Size kth_count
    Size head
    int64* places

cdef struct Pieces:  # of one row, each with no key greater than any of the next
    const Sorter* sorter
    char* keys
    Size bounds[MAX_PIECES + 1]
    Size span  # bounds from a piece's start to its end


cdef void split_pieces(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    cdef Pieces* p = <Pieces*>job
    cdef Size piece, start, n
    cdef char* keys
    for piece in range(first, last):
        start = p.bounds[piece * p.span]
        keys, n = p.keys + start * p.sorter.size, p.bounds[(piece + 1) * p.span] - start
        if p.span == 1:
            p.sorter.order(keys, n, 0, n)
        else:
            start += p.sorter.partition(keys, n, p.sorter.middle_key(keys, n)) if n > KEYS_AT_ONCE else 0
            p.bounds[piece * p.span + p.span // 2] = start


cdef void order_keys(const SortArgs* s, char* keys, Size n, Size low, Size high) noexcept nogil:
    if n > KEYS_AT_ONCE and s.sorter.is_sorted(keys, n):
        return
    if high - low < max(n, LONG_SORT) or thread_count() == 1:
        s.sorter.order(keys, n, low, high)
        return
    cdef Pieces p
    cdef Size count = 2
    while count < min(8 * thread_count(), MAX_PIECES):
        count *= 2
    p.sorter, p.keys, p.span, p.bounds[0], p.bounds[count] = s.sorter, keys, count, 0, n
    while p.span:
        parallel_for(s.call, split_pieces, &p, count // p.span, TASK_WORK, 0)
        p.span //= 2


cdef void encode_keys(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    cdef const SortArgs* s = <const SortArgs*>job
    cdef const char* x
    cdef char* keys
    cdef Size n
    while first < last:
        n, x, keys = min(last - first, KEYS_AT_ONCE), s.x + first * itemsize(s.dtype), s.keys + first * s.sorter.size
        if s.dtype != s.carrier:
            loops.casts[s.dtype][s.carrier](n, keys, x, NULL, NULL)
            x = keys
        s.sorter.encode(keys, x, n, s.flip, s.floats, s.merges_zeros)
        first += n


cdef void decode_keys(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    cdef const SortArgs* s = <const SortArgs*>job
    s.sorter.decode(s.keys + first * s.sorter.size, last - first, s.flip, s.floats)


cdef inline int64 key_at(const SortArgs* s, const char* keys, Size place) noexcept nogil:
    return (<const int32*>keys)[place] if s.sorter.size == 4 else (<const int64*>keys)[place]


cdef Size keys_below(const SortArgs* s, const char* keys, int64 key) noexcept nogil:
    cdef Size low = 0, high = s.length
    while low < high:
        if key_at(s, keys, (low + high) // 2) < key:
            low = (low + high) // 2 + 1
        else:
            high = (low + high) // 2
    return low


cdef void restore_zeros(const SortArgs* s, char* keys, const char* x) noexcept nogil:
    """-0.0 and 0.0 have the keys -1 and 0, but are equal: give them back their first order."""
    cdef Size place = keys_below(s, keys, -1), end, i
    cdef int64 key
    cdef float64 value
    if place == s.length or key_at(s, keys, place) != -1:
        return
    end = keys_below(s, keys, 1)
    for i in range(s.length if key_at(s, keys, end - 1) == 0 else 0):
        loops.casts[s.dtype][FLOAT64](1, <char*>&value, x + i * itemsize(s.dtype), NULL, NULL)
        if value == 0 and place < end:
            key = (<int64>bits64(value) >> 63) ^ s.flip
            memcpy(keys + place * s.sorter.size, &key, s.sorter.size)  # all its bytes are alike
            place += 1


cdef void sort_rows(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    cdef const SortArgs* s = <const SortArgs*>job
    cdef Size row, index, done
    cdef char* keys
    for row in range(first, last):
        keys, done = s.keys + row * s.length * s.sorter.size, 0
        for index in range(s.kth_count):
            order_keys(s, keys + done * s.sorter.size, s.length - done, s.kth[index] - done, s.kth[index] - done + 1)
            done = s.kth[index] + 1
        if not s.kth:
            order_keys(s, keys, s.length, 0, s.length)
            if s.floats:
                restore_zeros(s, keys, s.x + row * s.length * itemsize(s.dtype))


cdef void sort_narrow_rows(void* job, Size first, Size last, char* scratch) noexcept nogil:
    """Widen a few rows at a time to keys in `scratch`, sort those, and narrow them again."""
    cdef const SortArgs* s = <const SortArgs*>job
    cdef SortArgs batch = s[0]
    cdef Size rows, size, start
    while first < last:
        rows = min(last - first, ceil_divide(KEYS_AT_ONCE, s.length))
        size, start = rows * s.length, first * s.length * itemsize(s.dtype)
        batch.x, batch.keys = s.x + start, scratch
        parallel_for(s.call, encode_keys, &batch, size, 1, 0)
        sort_rows(&batch, 0, rows, NULL)
        if s.floats or s.flip:
            parallel_for(s.call, decode_keys, &batch, size, 1, 0)
        loops.casts[s.carrier][s.dtype](size, s.values + start, scratch, NULL, NULL)
        first += rows


cdef void order_places(
    const SortArgs* s, const int64* keys, int64* places, Size n, Size low, Size high, bint unmoved=False
) noexcept nogil:
    """As `order`, but moves the places of keys. Each place is sorted with the top bits of its key
    above it, which makes the order stable. Places that tie on those are sorted again by the rest.
    If they are `unmoved`, the places stand for 0, 1, 2 and so on, and need not be written yet.
    """
    if n < 2 or not 0 <= low < high:
        return
    cdef int width = 64 - leading_zeros(s.length - 1)
    cdef int64 least = LARGEST, most = -LARGEST - 1, mask = ((<int64>1) << width) - 1
    cdef Size i, start
    if unmoved:
        MINIMUM.variants[INT64].reduce_rows(<char*>&least, <const char*>keys, 1, n, 0)
        MAXIMUM.variants[INT64].reduce_rows(<char*>&most, <const char*>keys, 1, n, 0)
    for i in range(0 if unmoved else n):
        least, most = min(least, keys[places[i]]), max(most, keys[places[i]])
    cdef int shift = max(0, 64 - leading_zeros(<uint64>(most - least) | 1) - (62 - width))
    if unmoved:
        for i in range(n):
            places[i] = i | <uint64>(keys[i] - least) >> shift << width
    else:
        for i in range(n):
            places[i] |= <uint64>(keys[places[i]] - least) >> shift << width
    order_keys(s, <char*>places, n, low, high)
    cdef Size first = low, last = high
    if s.floats and s.dtype != FLOAT64 and shift <= 29:  # the bits that were left out came from widening
        shift = 0
    if shift and high - low < n:  # ties at either end join the range
        first = s.sorter.partition(<char*>places, low, places[low] & ~mask)
        last += s.sorter.partition(<char*>(places + high), n - high, (places[high - 1] | mask) + 1)
    start = first
    for i in range(first + 1, last + 1 if shift else 0):
        if i == last or places[i] ^ places[start] > mask:
            if i - start > 1:
                keep_low_bits(places + start, i - start, mask)
                order_places(s, keys, places + start, i - start, max(low - start, 0), min(high, i) - start)
            start = i
    keep_low_bits(places, n, mask)


cdef inline void keep_low_bits(int64* places, Size n, int64 mask) noexcept nogil:
    cdef Size i
    for i in range(n):
        places[i] &= mask


cdef bint place_plain_keys(const int64* keys, int64* places, Size n, bint whole) noexcept nogil:
    """The stable order of keys that are few, in order already, or of a narrow span; false for others.

    Counting pays only if the `whole` order is wanted.
    """
    cdef Size starts[FEW_VALUES + 1]
    cdef Size i, j, rank
    cdef int64 least = keys[0], most = keys[0]
    if n <= FEW_KEYS:
        for i in range(n):
            rank = 0
            for j in range(n):
                rank += (keys[j] < keys[i]) | ((keys[j] == keys[i]) & (j < i))
            places[rank] = i
        return True
    if loops.sorters[1].is_sorted(<const char*>keys, n):
        count_up(0, 1, as_memoryview(<uint64*>places, n))
        return True
    for i in range(n):
        least, most = min(least, keys[i]), max(most, keys[i])
        if <uint64>(most - least) >= <uint64>min(n, FEW_VALUES) or not whole:
            return False
    memset(starts, 0, (most - least + 2) * sizeof(Size))
    for i in range(n):
        starts[keys[i] - least + 1] += 1
    for i in range(most - least):
        starts[i + 1] += starts[i]
    for i in range(n):
        j = keys[i] - least
        places[starts[j]] = i
        starts[j] += 1
    return True


cdef void argsort_rows(void* job, Size first, Size last, char* scratch) noexcept nogil:
    cdef const SortArgs* s = <const SortArgs*>job
    cdef SortArgs one = s[0]
    cdef Size row, index, done, low
    cdef const int64* keys = <const int64*>scratch
    cdef int64* places
    for row in range(first, last):
        one.x, one.keys, done = s.x + row * s.length * itemsize(s.dtype), scratch, 0
        parallel_for(s.call, encode_keys, &one, s.length, 1, 0)
        places = s.places + row * s.length if s.head == s.length else <int64*>scratch + s.length
        if not place_plain_keys(keys, places, s.length, s.kth == NULL and s.head == s.length):
            for index in range(s.kth_count):
                low = s.kth[index] - done
                order_places(s, keys, places + done, s.length - done, low, low + 1, index == 0)
                done = s.kth[index] + 1
            if not s.kth:
                order_places(s, keys, places, s.length, 0, s.head, True)
            elif not s.kth_count:
                count_up(0, 1, as_memoryview(<uint64*>places, s.length))
        if s.head < s.length:
            memcpy(s.places + row * s.head, places, s.head * 8)


cdef int infer_sort(Call* call) noexcept nogil:
    cdef Tensor* x = call.inputs[0]
    cdef const Attr* kth = &call.attrs[1]
    cdef Size index
    if check_axis(call, -1, x.rank) < 0:
        return -1
    if x.dtype >= COMPLEX64:
        return fail(call, DTYPE_ERROR, "x must be real, got %D", x.dtype)
    cdef Size length = x.shape[x.rank - 1]
    for index in range(kth.count if length > 0 else 0):
        if not -length <= kth.items[index] < length:
            return fail(call, VALUE_ERROR, "kth must be in [%d, %d), got %d", -length, length, kth.items[index])
    set_like(call.outputs[0], x, x.dtype)
    return 0


cdef int infer_argsort(Call* call) noexcept nogil:
    cdef Tensor* out = call.outputs[0]
    cdef const Attr* head = &call.attrs[2]
    if infer_sort(call) < 0:
        return -1
    out.dtype = INT64
    if head.count >= 0:
        if head.value < 0 or head.value > out.shape[out.rank - 1] >= 0:
            return fail(
                call, VALUE_ERROR, "k must be from 0 to the axis's size in shape %S, got %d", call.inputs[0], head.value
            )
        out.shape[out.rank - 1] = head.value
    return 0


cdef int begin_sorting(
    Call* call, SortArgs* s, const Tensor* x, bint descending, const Attr* kth, bint wide
) noexcept nogil:
    cdef int64* places = <int64*>scratch_alloc(call, kth.count, 8) if kth.count >= 0 else NULL
    cdef Size index
    s.call, s.sorter, s.dtype, s.floats = call, &loops.sorters[<int>wide], x.dtype, is_float(x.dtype)
    s.x, s.length, s.kth, s.kth_count = make_contiguous(call, x, x.dtype), x.shape[x.rank - 1], places, 0
    if call.error:
        return -1
    s.carrier, s.flip = (FLOAT32 + wide) if s.floats else INT64 if wide else INT32, -<int64>descending
    if x.dtype == s.carrier + 1 and not s.floats:
        s.carrier, s.flip = x.dtype, s.flip ^ (<int64>1) << (8 * s.sorter.size - 1)
    for index in range(kth.count):
        places[index] = (kth.items[index] + s.length) % s.length
    loops.sorters[1].order(<char*>places, kth.count, 0, kth.count)
    for index in range(kth.count):
        if index == 0 or places[index] != places[s.kth_count - 1]:
            places[s.kth_count] = places[index]
            s.kth_count += 1
    return 0


cdef int sort_tensor(
    Call* call, const Tensor* out, const Tensor* x, bint descending, const Attr* kth
) noexcept nogil:
    cdef SortArgs s
    cdef Size size = size_of(out), batch
    if size == 0:
        return 0
    if sorts_by_counting(x):
        return counting_sort(call, out, x, descending)
    if begin_sorting(call, &s, x, descending, kth, itemsize(x.dtype) == 8) < 0:
        return -1
    s.keys, s.values, s.merges_zeros = out.data, out.data, False
    if x.dtype != s.carrier:
        batch = min(size, ceil_divide(KEYS_AT_ONCE, s.length) * s.length)
        return parallel_for(call, sort_narrow_rows, &s, size // s.length, 16 * s.length, batch * s.sorter.size)
    parallel_for(call, encode_keys, &s, size, 1, 0)
    parallel_for(call, sort_rows, &s, size // s.length, 16 * s.length, 0)
    if s.floats or s.flip:
        parallel_for(call, decode_keys, &s, size, 1, 0)
    return 0


cdef int execute_sort(Call* call) noexcept nogil:
    return sort_tensor(call, call.outputs[0], call.inputs[0], call.attrs[0].value, &call.attrs[1])


cdef int execute_argsort(Call* call) noexcept nogil:
    cdef SortArgs s
    cdef Tensor* x = call.inputs[0]
    cdef Tensor* out = call.outputs[0]
    if size_of(out) == 0:
        return 0
    if sorts_by_counting(x):
        return counting_sort(call, out, x, call.attrs[0].value)
    if begin_sorting(call, &s, x, call.attrs[0].value, &call.attrs[1], True) < 0:
        return -1
    s.places, s.head, s.merges_zeros = <int64*>out.data, out.shape[out.rank - 1], True
    return parallel_for(
        call, argsort_rows, &s, size_of(out) // s.head, 32 * s.length, s.length * (8 if s.head == s.length else 16)
    )


define("sort", infer_sort, execute_sort)
define("argsort", infer_argsort, execute_argsort)
