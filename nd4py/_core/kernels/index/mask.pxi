# The places, and the elements, that a mask selects. Inference packs the mask into bits of its
# own, which no other thread can change, and counts them chunk by chunk.

cdef enum:
    MASK_CHUNK = 16384

cdef struct MaskArgs:
    const char* mask
    Size size
    Size chunks
    uint64* bits
    Size* starts  # in the result, for each chunk and for the end
    const char* x  # NULL to give places
    Size itemsize
    char* out


cdef void pack_chunks(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    cdef const MaskArgs* m = <const MaskArgs*>job
    cdef Size chunk, start
    for chunk in range(first, last):
        start = chunk * MASK_CHUNK
        m.starts[chunk + 1] = loops.pack_bits(m.bits + start // 64, m.mask + start, min(MASK_CHUNK, m.size - start))


cdef int count_selected(Call* call, const Tensor* mask, int dtype) noexcept nogil:
    cdef Tensor* out = call.outputs[0]
    cdef Size chunk, size = size_of(mask), chunks = ceil_divide(size, MASK_CHUNK)
    out.dtype, out.rank, out.shape[0] = dtype, 1, UNKNOWN
    if not mask.data:
        return 0
    cdef MaskArgs* m = <MaskArgs*>scratch_alloc(call, sizeof(MaskArgs) // 8 + chunks + size // 64 + 2, 8)
    cdef const char* values = make_contiguous(call, mask, BOOL)
    if call.error:
        return -1
    m[0] = MaskArgs(values, size, chunks, <uint64*>(m + 1) + chunks + 1, <Size*>(m + 1), NULL, 8, NULL)
    parallel_for(call, pack_chunks, m, chunks, MASK_CHUNK // 8, 0)
    m.starts[0] = 0
    for chunk in range(chunks):
        m.starts[chunk + 1] += m.starts[chunk]
    out.shape[0], call.state = m.starts[chunks], m
    return 0


cdef void list_places(const uint64* bits, int64 place, int64[::1] out) noexcept nogil:
    cdef Size done = 0
    cdef uint64 word
    while done < out.shape[0]:
        word = bits[place // 64]
        while word:
            out[done] = place + trailing_zeros(word)
            word &= word - 1
            done += 1
        place += 64


cdef void select_chunks(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    cdef const MaskArgs* m = <const MaskArgs*>job
    cdef Size start = first * MASK_CHUNK, count = m.starts[last] - m.starts[first]
    cdef char* out = m.out + m.starts[first] * m.itemsize
    if m.x:
        loops.compress(out, m.x + start * m.itemsize, m.bits + start // 64, count, m.itemsize)
    else:
        list_places(m.bits, start, as_memoryview(<int64*>out, count))


cdef int infer_flatnonzero(Call* call) noexcept nogil:
    return count_selected(call, call.inputs[0], INT64)


cdef int infer_masked(Call* call) noexcept nogil:
    cdef Tensor* x = call.inputs[0]
    cdef Tensor* mask = call.inputs[1]
    cdef bint fits = x.rank == mask.rank
    cdef Size size
    cdef int axis
    for axis in range(x.rank if fits else 0):
        size = mask.shape[axis]
        fits = fits and (size == 0 or unify(&size, x.shape[axis]))  # the standard allows a size of 0
    if not fits:
        call.name = b"index"
        return fail(call, INDEX_ERROR, "a mask must have the shape of the axes that it indexes, %S, got %S", x, mask)
    return count_selected(call, mask, x.dtype)


cdef int execute_selection(Call* call) noexcept nogil:
    cdef MaskArgs* m = <MaskArgs*>call.state
    m.out, m.itemsize = call.outputs[0].data, itemsize(call.outputs[0].dtype)
    if call.input_count == 2:
        m.x = make_contiguous(call, call.inputs[0], call.inputs[0].dtype)
    return -1 if call.error else parallel_for(call, select_chunks, m, m.chunks, MASK_CHUNK, 0)


define("flatnonzero", infer_flatnonzero, execute_selection, NULL, READS_VALUES)
define("masked", infer_masked, execute_selection, NULL, READS_VALUES)
