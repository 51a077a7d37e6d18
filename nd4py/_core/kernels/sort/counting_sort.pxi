# Counting sort, for long rows of 8-bit and 16-bit types. It is stable, and needs no wider keys.
# A row is cut into pieces for the threads, and each piece has a counter for each key.

cdef enum:
    MAX_COUNTED_PIECES = 16

ctypedef fused narrow_word:
    uint8
    uint16

cdef struct CountingSort:
    Call* call
    const char* x
    int dtype
    Size length
    Size keys  # how many there are
    uint16 flip  # the sign bit of a signed integer; all other bits for a descending order
    uint16 infinity  # its bits, or 0 for integers
    Size pieces
    Size* counters  # first the counts, then where each key's next element goes
    bint is_counted
    char* values  # the sorted rows, or NULL for their permutations
    int64* places
    Size head  # results to give for each row


cdef inline Size get_counting_threshold(int dtype) noexcept nogil:
    """The elements that repay a pass over a counter for each key."""
    return 16 << 8 * itemsize(dtype)


cdef inline bint sorts_by_counting(const Tensor* x) noexcept nogil:
    return itemsize(x.dtype) <= 2 and x.shape[x.rank - 1] >= get_counting_threshold(x.dtype)


cdef inline narrow_word make_key(narrow_word bits, uint16 flip, uint16 infinity) noexcept nogil:
    """Keys have the order of the numbers. Both zeros share a key, as do all NaNs."""
    cdef int size = bits & 0x7FFF, sign = -(bits >> 15)
    if not infinity:
        return bits ^ flip
    return (0xFFFF if size > infinity else 0x8000 + ((size ^ sign) - sign)) ^ flip


cdef void count_or_place(const CountingSort* s, const narrow_word* x, Size piece) noexcept nogil:
    """Count the keys of a piece, or once all are counted, put its elements in their places."""
    cdef Size* counters = s.counters + piece * s.keys
    cdef Size first = s.length // s.pieces * piece, head = s.head, i, key, place
    cdef Size last = s.length if piece == s.pieces - 1 else first + s.length // s.pieces
    cdef uint16 flip = s.flip, infinity = s.infinity
    cdef narrow_word* values = <narrow_word*>s.values
    cdef int64* places = s.places
    if not s.is_counted:
        memset(counters, 0, s.keys * sizeof(Size))
        for i in range(first, last):
            counters[make_key[narrow_word](x[i], flip, infinity)] += 1
        return
    for i in range(first, last):
        key = make_key[narrow_word](x[i], flip, infinity)
        place = counters[key]
        counters[key] = place + 1
        if place >= head:  # not wanted, or another thread has changed x since the count
            continue
        if values:
            values[place] = x[i]
        else:
            places[place] = i


cdef void count_or_place_pieces(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    cdef const CountingSort* s = <const CountingSort*>job
    cdef Size piece
    for piece in range(first, last):
        if s.keys == 256:
            count_or_place[uint8](s, <const uint8*>s.x, piece)
        else:
            count_or_place[uint16](s, <const uint16*>s.x, piece)


cdef void repeat_integers(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    """An integer follows from its key, so the sorted row follows from the counts."""
    cdef const CountingSort* s = <const CountingSort*>job
    cdef uint16* values = <uint16*>s.values
    cdef uint16 value
    cdef Size key, start, end, i
    for key in range(first, last):
        start, end, value = s.counters[key], s.counters[key + 1] if key + 1 < s.keys else s.length, key ^ s.flip
        if s.keys == 256:
            memset(s.values + start, value & 0xFF, end - start)
        else:
            for i in range(start, end):
                values[i] = value


cdef void counting_sort_rows(void* job, Size first, Size last, char* scratch) noexcept nogil:
    cdef const CountingSort* s = <const CountingSort*>job
    cdef CountingSort one = s[0]
    cdef Size row, key, piece, count, total, size = s.length * itemsize(s.dtype)
    one.counters = <Size*>scratch
    for row in range(first, last):
        one.x, one.is_counted, total = s.x + row * size, False, 0
        if s.values:
            one.values = s.values + row * size
        else:
            one.places = s.places + row * s.head
        parallel_for(s.call, count_or_place_pieces, &one, s.pieces, 2 * s.length // s.pieces, 0)
        for key in range(s.keys):
            for piece in range(s.pieces):
                count = one.counters[piece * s.keys + key]
                one.counters[piece * s.keys + key] = total
                total += count
        one.is_counted = True
        if s.values and not s.infinity:
            parallel_for(s.call, repeat_integers, &one, s.keys, s.length // s.keys, 0)
        else:
            parallel_for(s.call, count_or_place_pieces, &one, s.pieces, 4 * s.length // s.pieces, 0)


cdef int counting_sort(Call* call, const Tensor* out, const Tensor* x, bint descending) noexcept nogil:
    """Fill `out` with the sorted rows if it has the type of `x`, else with the start of their permutations."""
    cdef CountingSort s
    s.call, s.x, s.dtype, s.keys = call, make_contiguous(call, x, x.dtype), x.dtype, 1 << 8 * itemsize(x.dtype)
    if not s.x:
        return -1
    s.length, s.head = x.shape[x.rank - 1], out.shape[out.rank - 1]
    s.values, s.places = out.data if out.dtype == x.dtype else NULL, <int64*>out.data
    s.flip = (s.keys // 2 if x.dtype in (INT8, INT16) else 0) ^ -<Size>descending
    s.infinity = 0x7C00 if x.dtype == FLOAT16 else 0x7F80 if x.dtype == BFLOAT16 else 0
    cdef Size rows = size_of(x) // s.length
    s.pieces = 1 if rows > 1 else min(
        thread_count(), MAX_COUNTED_PIECES, 4 * s.length // get_counting_threshold(x.dtype)
    )
    return parallel_for(call, counting_sort_rows, &s, rows, 4 * s.length, s.pieces * s.keys * sizeof(Size))
