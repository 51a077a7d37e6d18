# Random streams. A sample's inputs are a key of four words, an array that gives only its shape, and
# any parameters. An element depends on the key and on its own place alone, so not on the threads.
# The counter is (place, block, purpose, 0).

cdef enum:
    MAIN_WORDS, NORMAL_WORDS, RETRY_WORDS, HALF_WORDS  # the purposes

cdef enum:
    DRAW_WORDS = 512  # that are made at a time

cdef Loop THREEFRY = find_function("threefry").variants[UINT64].loop
cdef Loop TO_NORMAL = find_function("normal").variants[FLOAT64].loop

cdef struct Stream:
    uint64 key[4]
    Loop transform  # from the words to as many bytes of results; NULL for the words themselves
    char* out
    Size count
    Size width

cdef struct ElementStream:  # the random numbers of one element
    const uint64* key
    const uint64* words  # its share of the main words, and then `spare`
    int left
    Size place
    uint64 block
    const double* normal  # its first normal number, until that is used
    uint64 spare[4]


cdef inline void make_words(
    uint64* words, Size count, const uint64* key, uint64 place, uint64 block, uint64 purpose
) noexcept nogil:
    """Write `count` words, rounded up to whole blocks."""
    cdef uint64 counter[4]
    counter[0], counter[1], counter[2], counter[3] = place, block, purpose, 0
    THREEFRY((count + 3) >> 2, <char*>words, <const char*>key, <const char*>counter, NULL)


cdef inline uint64 next_word(ElementStream* source) noexcept nogil:
    if source.left == 0:
        make_words(source.spare, 4, source.key, source.place, source.block, RETRY_WORDS)
        source.words, source.left, source.block = &source.spare[0], 4, source.block + 1
    cdef uint64 word = source.words[0]
    source.words, source.left = source.words + 1, source.left - 1
    return word


cdef inline double next_uniform(ElementStream* source) noexcept nogil:
    """Neither 0 nor 1."""
    return (<int64>(next_word(source) >> 12) + 0.5) * (1.0 / 4503599627370496.0)


cdef inline double next_normal(ElementStream* source) noexcept nogil:
    cdef uint64 words[2]
    cdef double pair[2]
    if source.normal:
        pair[0], source.normal = source.normal[0], NULL
    else:
        words[0] = next_word(source)
        words[1] = next_word(source)
        TO_NORMAL(2, <char*>pair, <char*>words, NULL, NULL)
    return pair[0]


cdef int infer_draw(Call* call, int dtype) noexcept nogil:
    cdef const Tensor* key = call.inputs[0]
    if key.dtype != UINT64:
        return fail(call, DTYPE_ERROR, "key must be uint64, got %D", key.dtype)
    if key.rank != 1 or (key.shape[0] >= 0 and key.shape[0] != 4):
        return fail(call, SHAPE_ERROR, "key must have shape (4,), got %S", key)
    set_like(call.outputs[0], call.inputs[1], dtype)
    return 0


cdef inline int read_key(Call* call, uint64* key) noexcept nogil:
    return copy_key(call, call.inputs[0], key)


cdef int copy_key(Call* call, const Tensor* x, uint64* key) noexcept nogil:
    cdef const char* words = make_contiguous(call, x, UINT64)
    if not words:
        return -1
    memcpy(key, words, 4 * sizeof(uint64))
    return 0


# random_bits(key, like), and the samples (key, like, dtype) whose primitive's data is a Function.

cdef int infer_bits(Call* call) noexcept nogil:
    return infer_draw(call, UINT64)


cdef int infer_stream(Call* call) noexcept nogil:
    cdef int dtype = call.attrs[0].value
    if dtype < 0 or not (<const ElementwiseFunction*>call.primitive.data).variants[dtype].loop:
        return fail(call, DTYPE_ERROR, "is not defined for %D", dtype)
    return infer_draw(call, dtype)


cdef void fill_stream(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    cdef const Stream* stream = <const Stream*>job
    cdef uint64 words[DRAW_WORDS]
    cdef Size piece, count, most = DRAW_WORDS * 8 // stream.width
    cdef char* out
    for piece in range(first, last):
        out, count = stream.out + piece * DRAW_WORDS * 8, min(most, stream.count - piece * most)
        make_words(words, ceil_divide(count * stream.width, 8), stream.key, piece * (DRAW_WORDS // 4), 0, MAIN_WORDS)
        if stream.transform and count % 2 == 0:
            stream.transform(count, out, <char*>words, NULL, NULL)
            continue
        if stream.transform:  # normal numbers come in pairs
            stream.transform(count + 1, <char*>words, <char*>words, NULL, NULL)
        memcpy(out, words, count * stream.width)


cdef int execute_stream(Call* call) noexcept nogil:
    cdef const ElementwiseFunction* function = <const ElementwiseFunction*>call.primitive.data
    cdef Tensor* out = call.outputs[0]
    cdef Stream stream
    if read_key(call, stream.key) < 0:
        return -1
    stream.transform = function.variants[out.dtype].loop if function else NULL
    stream.out, stream.count, stream.width = out.data, size_of(out), itemsize(out.dtype)
    cdef Size pieces = ceil_divide(stream.count * stream.width, DRAW_WORDS * 8)
    return parallel_for(call, fill_stream, &stream, pieces, DRAW_WORDS * (function.cost if function else 4), 0)


define("random_bits", infer_bits, execute_stream)
define("random_uniform", infer_stream, execute_stream).data = find_function("uniform")
define("random_normal", infer_stream, execute_stream).data = find_function("normal")
define("random_exponential", infer_stream, execute_stream).data = find_function("exponential")
