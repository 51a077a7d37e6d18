# dynamic_partition, its gradient, and dynamic_stitch.
# Inference counts the ids chunk by chunk; the kernel turns the counts into each chunk's cursors.

cdef enum:
    MAX_PARTITIONS = 1 << 20
    MAX_CHUNKS = 64
    # Where speculative store bypass is off, as on many cloud machines, a load waits until every
    # earlier store's address is known. So the loops below load a batch before they store any of it.
    BATCH = 8

ctypedef fused given_id:
    int32
    int64

ctypedef fused label:
    uint8
    uint32

ctypedef fused counter:
    uint32
    int64

cdef struct PartitionArgs:
    Size parts
    Size count  # of ids
    Size chunk
    Size chunks
    Size pitch  # cells per chunk: one per part, one for a bad id, and padding between threads
    int64* cells
    char* ids
    bint wide_ids
    char* labels  # a private copy of the ids, which no other thread can change once checked
    char* whole
    Size row_size
    bint backward


cdef Size copy_ids(const given_id[::1] ids, Size parts, label[::1] labels) noexcept nogil:
    """Give the place of the first id out of range, or -1."""
    cdef Size i
    cdef given_id part, bad = 0, last = <given_id>(parts - 1)
    for i in range(ids.shape[0]):
        part = ids[i]
        bad |= part | (last - part)
        labels[i] = <label>part
    if bad >= 0:
        return -1
    i = 0
    while i < ids.shape[0] - 1 and 0 <= ids[i] <= last:
        i += 1
    return i


cdef void count_ids(const label[::1] labels, counter[::1] counts) noexcept nogil:
    cdef label batch[BATCH]
    cdef Size n = labels.shape[0], start, i
    memset(&counts[0], 0, counts.shape[0] * sizeof(counter))
    for start in range(n // BATCH):
        for i in range(BATCH):
            batch[i] = labels[start * BATCH + i]
        for i in range(BATCH):
            counts[batch[i]] += 1
    for i in range(n - n % BATCH, n):
        counts[labels[i]] += 1


cdef inline Size count_chunk(const PartitionArgs* r, label* labels, Size start, Size n, int64* counts) noexcept nogil:
    cdef Size bad
    if r.wide_ids:
        bad = copy_ids[int64, label](as_memoryview(<int64*>r.ids + start, n), r.parts, as_memoryview(labels + start, n))
    else:
        bad = copy_ids[int32, label](as_memoryview(<int32*>r.ids + start, n), r.parts, as_memoryview(labels + start, n))
    if bad < 0:
        count_ids[label, int64](as_memoryview(labels + start, n), as_memoryview(counts, r.parts))
    return bad


cdef void count_chunks(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    cdef const PartitionArgs* r = <const PartitionArgs*>job
    cdef Size chunk, start, n
    cdef int64* counts
    for chunk in range(first, last):
        counts, start = r.cells + chunk * r.pitch, chunk * r.chunk
        n = min(r.chunk, r.count - start)
        if r.parts <= 256:
            counts[r.parts] = count_chunk(r, <uint8*>r.labels, start, n, counts)
        else:
            counts[r.parts] = count_chunk(r, <uint32*>r.labels, start, n, counts)


cdef int count_partitions(Call* call, const Tensor* ids, Size width) noexcept nogil:
    cdef PartitionArgs* r = <PartitionArgs*>scratch_alloc(call, 1, sizeof(PartitionArgs))
    cdef Size chunk, bad, bad_id
    if not r:
        return -1
    r.parts, r.count, r.wide_ids = call.attrs[0].value, size_of(ids), ids.dtype > INT32
    r.pitch = r.parts + 16
    r.chunk = max(ceil_divide(r.count, MAX_CHUNKS), ceil_divide(max(TASK_WORK, 8 * r.parts), max(width, 1)))
    r.chunks = ceil_divide(r.count, r.chunk)
    r.ids = make_contiguous(call, ids, INT64 if r.wide_ids else INT32)
    r.labels = scratch_alloc(call, r.count, 1 if r.parts <= 256 else 4)
    r.cells = <int64*>scratch_alloc(call, r.chunks * r.pitch, 8)
    if call.error or parallel_for(call, count_chunks, r, r.chunks, 2 * r.chunk, 0) < 0:
        return -1
    for chunk in range(r.chunks):
        bad = r.cells[chunk * r.pitch + r.parts]
        if bad >= 0:
            bad += chunk * r.chunk
            bad_id = (<int64*>r.ids)[bad] if r.wide_ids else (<int32*>r.ids)[bad]
            if ids.dtype == UINT64:
                return fail(
                    call, INDEX_ERROR, "partitions must be in [0, %d), got %u at position %d", r.parts, bad_id, bad
                )
            return fail(call, INDEX_ERROR, "partitions must be in [0, %d), got %d at position %d", r.parts, bad_id, bad)
    call.state = r
    return 0


cdef int count_of_parts(Call* call) noexcept nogil:
    cdef int64 parts = call.attrs[0].value
    if not 1 <= parts <= MAX_PARTITIONS:
        return fail(call, VALUE_ERROR, "num_partitions must be from 1 to %d, got %d", MAX_PARTITIONS, parts)
    return parts


cdef int check_partitions(Call* call) noexcept nogil:
    cdef Tensor* x = call.inputs[0]
    cdef Tensor* ids = call.inputs[1]
    if check_integers(call, ids, "partitions") < 0 or check_rank(call, x.rank - ids.rank + 1) < 0:
        return -1
    if not starts_with(x, ids):
        return fail(call, SHAPE_ERROR, "the shape of partitions must begin that of data, %S, got %S", x, ids)
    return count_partitions(call, ids, count_between(x, ids.rank, x.rank)) if ids.data else 0


cdef void shape_part(Call* call, Size part, Tensor* out) noexcept nogil:
    cdef const PartitionArgs* r = <const PartitionArgs*>call.state
    cdef Size chunk
    out.dtype, out.rank, out.shape[0] = call.inputs[0].dtype, 1, 0 if r else UNKNOWN
    for chunk in range(r.chunks if r else 0):
        out.shape[0] += r.cells[chunk * r.pitch + part]
    append_axes(out, call.inputs[0], call.inputs[1].rank, call.inputs[0].rank)


cdef int infer_partition(Call* call) noexcept nogil:
    cdef Size part
    if check_partitions(call) < 0:
        return -1
    for part in range(call.output_count):
        shape_part(call, part, call.outputs[part])
    return 0


cdef inline void route_batch(
    const label* labels, word** cursors, bint backward, word* whole, Size n
) noexcept nogil:
    cdef label parts[BATCH]
    cdef word* places[BATCH]
    cdef word values[BATCH]
    cdef Size i
    for i in range(n):
        parts[i] = labels[i]
    for i in range(n):
        places[i] = cursors[parts[i]]
        cursors[parts[i]] = places[i] + 1
    for i in range(n):
        values[i] = places[i][0] if backward else whole[i]
    for i in range(n):
        (&whole[i] if backward else places[i])[0] = values[i]


cdef void route_words(const label[::1] labels, word** cursors, bint backward, word[::1] whole) noexcept nogil:
    cdef Size n = labels.shape[0], i
    for i in range(n // BATCH):
        if backward:
            route_batch[label, word](&labels[i * BATCH], cursors, True, &whole[i * BATCH], BATCH)
        else:
            route_batch[label, word](&labels[i * BATCH], cursors, False, &whole[i * BATCH], BATCH)
    for i in range(n - n % BATCH, n):
        route_batch[label, word](&labels[i], cursors, backward, &whole[i], 1)


cdef void route_rows(const label[::1] labels, char** cursors, bint backward, char* whole, Size size) noexcept nogil:
    cdef Size i
    cdef char* place
    for i in range(labels.shape[0]):
        place = cursors[labels[i]]
        cursors[labels[i]] = place + size
        if backward:
            move_row(whole + i * size, place, size)
        else:
            move_row(place, whole + i * size, size)


cdef inline void route_chunk(const PartitionArgs* r, label* labels, Size chunk) noexcept nogil:
    cdef Size start = chunk * r.chunk, n = min(r.chunk, r.count - start)
    cdef void* cursors = r.cells + chunk * r.pitch
    cdef char* whole = r.whole + start * r.row_size
    labels += start
    if r.row_size == 1:
        route_words[label, uint8](
            as_memoryview(labels, n), <uint8**>cursors, r.backward, as_memoryview(<uint8*>whole, n)
        )
    elif r.row_size == 2:
        route_words[label, uint16](
            as_memoryview(labels, n), <uint16**>cursors, r.backward, as_memoryview(<uint16*>whole, n)
        )
    elif r.row_size == 4:
        route_words[label, uint32](
            as_memoryview(labels, n), <uint32**>cursors, r.backward, as_memoryview(<uint32*>whole, n)
        )
    elif r.row_size == 8:
        route_words[label, uint64](
            as_memoryview(labels, n), <uint64**>cursors, r.backward, as_memoryview(<uint64*>whole, n)
        )
    else:
        route_rows[label](as_memoryview(labels, n), <char**>cursors, r.backward, whole, r.row_size)


cdef void route_chunks(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    cdef const PartitionArgs* r = <const PartitionArgs*>job
    cdef Size chunk
    for chunk in range(first, last):
        if r.parts <= 256:
            route_chunk(r, <uint8*>r.labels, chunk)
        else:
            route_chunk(r, <uint32*>r.labels, chunk)


cdef int route(Call* call, const Tensor* whole, Tensor** parts, bint backward) noexcept nogil:
    cdef PartitionArgs* r = <PartitionArgs*>call.state
    cdef Size width = count_between(whole, call.inputs[1].rank, whole.rank), part, chunk, count
    cdef char* cursor
    r.whole, r.row_size, r.backward = make_contiguous(call, whole, whole.dtype), width * itemsize(whole.dtype), backward
    for part in range(r.parts):
        cursor = make_contiguous(call, parts[part], whole.dtype)
        for chunk in range(r.chunks):
            count = r.cells[chunk * r.pitch + part]
            r.cells[chunk * r.pitch + part] = <Size>cursor
            cursor += count * r.row_size
    return -1 if call.error else parallel_for(call, route_chunks, r, r.chunks, r.chunk * (width + 2), 0)


cdef int execute_partition(Call* call) noexcept nogil:
    return route(call, call.inputs[0], call.outputs, False)


cdef int infer_partition_bp(Call* call) noexcept nogil:
    cdef Tensor* wanted = call.outputs[0]
    cdef Tensor* given
    cdef Size part, parts = count_of_parts(call)
    if parts < 0 or check_partitions(call) < 0:
        return -1
    if call.input_count - 2 != parts:
        return fail(
            call, VALUE_ERROR, "needs a gradient for each of %d partitions, got %d", parts, call.input_count - 2
        )
    for part in range(parts):
        given = call.inputs[2 + part]
        shape_part(call, part, wanted)
        if given.rank != wanted.rank or not starts_with(given, wanted):
            return fail(call, SHAPE_ERROR, "gradient %d must have its part's shape %S, got %S", part, wanted, given)
        if given.dtype != wanted.dtype and not (is_float(wanted.dtype) and given.dtype < COMPLEX64):
            return fail(call, DTYPE_ERROR, "gradient %d must be %D like data, got %D", part, wanted.dtype, given.dtype)
    for part in range(2):
        set_like(call.outputs[part], call.inputs[part], call.inputs[part].dtype)
    return 0


cdef int execute_partition_bp(Call* call) noexcept nogil:
    return -1 if route(call, call.outputs[0], call.inputs + 2, True) < 0 else fill_zeros(call, call.outputs[1])


# dynamic_stitch takes N index arrays, then N data arrays.

cdef int infer_stitch(Call* call) noexcept nogil:
    cdef Size pairs = call.input_count // 2, pair
    cdef Tensor* out = call.outputs[0]
    cdef Tensor* indices = call.inputs[0]
    cdef Tensor* x = call.inputs[pairs]
    cdef int128 lowest, highest, rows = 0
    cdef bint fits
    cdef int axis
    if check_rank(call, x.rank - indices.rank + 1) < 0:
        return -1
    out.dtype, out.rank = x.dtype, 1
    append_axes(out, x, indices.rank, x.rank)
    for pair in range(pairs):
        indices, x = call.inputs[pair], call.inputs[pairs + pair]
        if check_integers(call, indices, "indices") < 0:
            return -1
        if not starts_with(x, indices):
            return fail(
                call, SHAPE_ERROR, "the shape of indices[%d] must begin that of its data, %S, got %S", pair, x, indices
            )
        fits = x.rank - indices.rank == out.rank - 1
        for axis in range(1, out.rank):
            fits = fits and unify(&out.shape[axis], x.shape[indices.rank + axis - 1])
        if not fits:
            return fail(
                call, SHAPE_ERROR, "the slices of data[%d] must be shaped like those of data[0], %S, got %S",
                pair, call.inputs[pairs], x
            )
        out.dtype = promote(out.dtype, x.dtype)
        if not indices.data:
            rows = UNKNOWN
            continue
        if integer_bounds(call, indices, &lowest, &highest) < 0:
            return -1
        if lowest < 0:
            return fail(call, INDEX_ERROR, "indices[%d] must be in [0, 2**63 - 1), got %d", pair, lowest)
        if highest >= LARGEST:
            return fail(call, INDEX_ERROR, "indices[%d] must be in [0, 2**63 - 1), got %u", pair, highest)
        rows = max(rows, highest + 1) if rows >= 0 else rows
    out.shape[0] = <Size>rows
    return 0


cdef void claim_rows(const int64[::1] indices, Size address, Size size, int64[::1] sources) noexcept nogil:
    cdef Size i
    cdef int64 row
    for i in range(indices.shape[0]):
        row = indices[i]
        if <uint64>row < <uint64>sources.shape[0]:  # another thread may have changed it
            sources[row] = address + i * size


cdef int execute_stitch(Call* call) noexcept nogil:
    """Find the last slice named for each row, then gather: rows are written once, in parallel."""
    cdef TensorStorage storage
    cdef Tensor* memory = alias(&storage, call.outputs[0])
    cdef Size pairs = call.input_count // 2, rows = memory.shape[0], index
    cdef Size size = count_between(memory, 1, memory.rank) * itemsize(memory.dtype)
    if size_of(memory) == 0:
        return 0
    cdef int64* sources = <int64*>scratch_alloc(call, rows, 8)
    cdef char* zeros = scratch_alloc(call, size, 1)
    cdef int64* indices
    cdef char* data
    if call.error:
        return -1
    memset(zeros, 0, size)
    memset(sources, 0, rows * 8)
    for index in range(pairs):
        indices = <int64*>make_contiguous(call, call.inputs[index], INT64)
        data = make_contiguous(call, call.inputs[pairs + index], memory.dtype)
        if call.error:
            return -1
        claim_rows(
            as_memoryview(indices, size_of(call.inputs[index])), data - zeros, size, as_memoryview(sources, rows)
        )
    memory.data, memory.strides[0] = zeros, 1  # a source is a distance from the row of zeros
    return gather(call, memory, 0, sources, rows, call.outputs[0].data)


define("dynamic_partition", infer_partition, execute_partition, NULL, READS_VALUES).count_outputs = count_of_parts
define("dynamic_partition_bp", infer_partition_bp, execute_partition_bp, NULL, READS_VALUES).outputs = 2
define("dynamic_stitch", infer_stitch, execute_stitch, NULL, READS_VALUES)
