# The blocked interpreter: runs a short program of inner loops over one cache-sized tile at a time.
# It owns strides, broadcasting and threads for a single element-wise op and for a fused chain.

from nd4py._core.scalars cimport prefetch

cdef enum:
    MAX_STREAMS = 8
    NEARBY = 1 << 16  # bytes
    UNCACHED = 1 << 18  # elements from which operands are unlikely to be in the core's caches

cdef struct TileArgs:
    const Program* program
    const StridedIter* operands
    Size rows
    Size columns
    Size tile_rows
    Size tile_columns
    Size pieces  # tiles per row
    Size buffer_size
    bint is_nontemporal  # results go straight to memory
    int stream_count
    const StridedIter* streams[MAX_STREAMS]  # operands with contiguous tiles, which are fetched a tile ahead
    Size stream_step  # elements of each that are fetched before each instruction

cdef struct Value:
    char* data
    Size held_start  # of what a LOAD last gathered, so that a repeating operand is gathered once
    Size held_count


cdef inline bint is_stream(const Instruction* step, const StridedIter* operands) noexcept nogil:
    """Whether a step reads or writes whole tiles of an operand that lie in one piece."""
    if step.operand < 0 or step.per_row or step.code == REDUCE_ALL:
        return False
    cdef const StridedIter* iterator = &operands[step.operand]
    cdef int last = iterator.rank - 1
    return iterator.strides[last] == iterator.itemsize and (last == 0 or iterator.strides[last - 1] != 0)


cdef inline bint is_direct(const Program* program, const StridedIter* operands) noexcept nogil:
    """Whether one loop runs on the operands where they lie, so that no buffer has to fit a cache."""
    cdef const Instruction* step
    cdef int index
    for index in range(program.length):
        step = &program.code[index]
        if step.code != (APPLY if index == program.length - 1 else LOAD) or step.operand < 0 or step.per_row:
            return False
        if operands[step.operand].strides[operands[step.operand].rank - 1] != step.itemsize:
            return False
    return True


cdef inline void cut_tiles(
    TileArgs* tiling, const Program* program, const StridedIter* operands, Size rows, Size columns
) noexcept nogil:
    cdef Size tile = 4 * TILE // min(max(program.widest, 1), 8)
    cdef int index, flat = 0
    for index in range(program.length if rows * columns >= UNCACHED else 0):
        flat += is_stream(&program.code[index], operands) and operands[program.code[index].operand].rank == 1
    if flat >= 4:  # their tiles, and those that are fetched ahead, must all fit the L1 cache
        tile //= 2
    elif columns > tile and <double>rows * columns * program.widest < PAST_CACHES // 4 and is_direct(program, operands):
        tile = TASK_WORK
    tiling.program, tiling.operands, tiling.rows, tiling.columns = program, operands, rows, columns
    tiling.tile_rows, tiling.tile_columns, tiling.pieces = 1, columns, 1
    if columns <= tile:
        tiling.tile_rows = rows if rows * columns <= tile else tile // columns
        if 32 <= tiling.tile_rows < rows:
            tiling.tile_rows &= ~15  # so that each tile starts on a cache line
    elif not program.whole_rows:
        tiling.tile_columns, tiling.pieces = tile, ceil_divide(columns, tile)


cdef Size count_tiles(const Program* program, const StridedIter* operands, Size rows, Size columns) noexcept nogil:
    cdef TileArgs tiling
    cut_tiles(&tiling, program, operands, rows, columns)
    return ceil_divide(rows, tiling.tile_rows) * tiling.pieces


cdef Size find_shortest_run(const StridedIter* operands, Size count, Size size) noexcept nogil:
    """The row length at which tiles cross no operand's innermost axis needlessly."""
    cdef Size index
    for index in range(count):
        size = min(size, operands[index].shape[operands[index].rank - 1])
    return size


cdef inline char* load(
    const StridedIter* iterator, Value* value, Size start, Size count, char* buffer
) noexcept nogil:
    cdef char* found = iter_find_run(iterator, iterator.data, start, count)
    cdef Size period = 1
    cdef int axis
    if found:
        return found
    if iterator.strides[0] == 0:
        for axis in range(1, iterator.rank):
            period *= iterator.shape[axis]
        start = start % period if period > 1 else 0
    period = iterator.shape[iterator.rank - 1]
    if iterator.rank > 1 and iterator.strides[iterator.rank - 1] == 0 and start % period + count <= period:
        start -= start % period  # all tiles within a row of one value are alike
    if value.held_start != start or value.held_count < count:
        iter_copy(iterator, iterator.data, start, count, buffer, True)
        value.held_start, value.held_count = start, count
    return buffer


cdef inline void add_stream(TileArgs* tiling, const StridedIter* iterator) noexcept nogil:
    """Of shifted views of one array, only the foremost meets new memory."""
    cdef int index
    for index in range(tiling.stream_count):
        if absolute(iterator.data - tiling.streams[index].data) < NEARBY:
            if iterator.data > tiling.streams[index].data:
                tiling.streams[index] = iterator
            return
    if tiling.stream_count < MAX_STREAMS and (iterator.rank == 1 or tiling.tile_rows == 1):
        tiling.streams[tiling.stream_count] = iterator
        tiling.stream_count += 1


cdef void choose_streams(TileArgs* tiling) noexcept nogil:
    """A long program touches memory in bursts; fetching between its steps keeps the bus busy."""
    cdef const Instruction* code = tiling.program.code
    cdef int index, other, steps = 0
    cdef Size width = 0
    cdef bint in_place = False
    for index in range(tiling.program.length):
        steps += code[index].code != LOAD
        if is_stream(&code[index], tiling.operands):
            width += code[index].itemsize
            for other in range(index if code[index].code != LOAD else 0):
                if code[other].code == LOAD:
                    in_place |= tiling.operands[code[other].operand].data == tiling.operands[code[index].operand].data
    tiling.is_nontemporal = not in_place and prefers_nontemporal(<double>width * tiling.rows * tiling.columns)
    for index in range(tiling.program.length if steps > 1 else 0):
        if is_stream(&code[index], tiling.operands) and (code[index].code == LOAD or not tiling.is_nontemporal):
            add_stream(tiling, &tiling.operands[code[index].operand])
    tiling.stream_step = ceil_divide(min(tiling.tile_rows * tiling.tile_columns, TILE), 16 * steps) * 16


cdef inline void fetch_ahead(const TileArgs* tiling, char** coming, Size first, Size last) noexcept nogil:
    cdef Size offset, size
    cdef int index
    for index in range(tiling.stream_count):
        size = tiling.streams[index].itemsize
        offset = first * size
        while offset < last * size:
            prefetch(coming[index] + offset)
            offset += 64


cdef inline void run_tile(const TileArgs* tiling, Size tile, Value* values, char* buffers) noexcept nogil:
    cdef Size row = tile // tiling.pieces * tiling.tile_rows
    cdef Size column = tile % tiling.pieces * tiling.tile_columns
    cdef Size rows = min(tiling.tile_rows, tiling.rows - row)
    cdef Size columns = min(tiling.tile_columns, tiling.columns - column)
    cdef Size start = row * tiling.columns + column + rows * columns, count, size, ahead = 0
    cdef char* coming[MAX_STREAMS]
    cdef const Instruction* step
    cdef const StridedIter* iterator
    cdef char* result
    cdef char* in_place
    cdef char* first
    cdef int index
    for index in range(tiling.stream_count):
        coming[index] = tiling.streams[index].data + iter_get_offset(tiling.streams[index], start)
    for index in range(tiling.program.length):
        step = &tiling.program.code[index]
        iterator = &tiling.operands[max(step.operand, 0)]
        start = row if step.per_row else row * tiling.columns + column
        count = rows if step.per_row else rows * columns
        result, size = buffers + step.buffer * tiling.buffer_size, step.itemsize
        if step.code == LOAD:
            values[index].data = load(iterator, &values[index], start, count, result)
            continue
        fetch_ahead(tiling, coming, ahead, min(ahead + tiling.stream_step, rows * columns))
        ahead += tiling.stream_step
        first = values[step.a].data
        if step.code == REDUCE_ALL:  # the operand collects a partial result per tile
            (<ReduceLoop>step.function)(iterator.data + tile * size, first, 1, count, 0)
            continue
        in_place = iter_find_run(iterator, iterator.data, start, count) if step.operand >= 0 else NULL
        if in_place != NULL and (step.per_row or not tiling.is_nontemporal):
            result = in_place
        if step.code == APPLY:
            (<Loop>step.function)(count, result, first, values[step.b].data, values[step.c].data)
        elif step.code == APPLY_BY_ROW:
            (<RowLoop>step.function)(rows, columns, result, first, values[step.b].data)
        elif step.code == REDUCE_ROWS:
            (<ReduceLoop>step.function)(result, first, rows, columns, columns * size)
        else:
            loops.copies[size](
                Matrix(result, columns * size, size), Matrix(first, size, 0), rows, columns
            )
        if in_place != NULL and in_place != result:
            loops.store_nontemporal(in_place, result, count * size)
        elif step.operand >= 0 and not in_place:
            iter_copy(iterator, iterator.data, start, count, result, False)
        values[index].data = result


cdef void run_tiles(void* job, Size first, Size last, char* scratch) noexcept nogil:
    cdef const TileArgs* tiling = <const TileArgs*>job
    cdef Value* values = <Value*>(scratch + tiling.program.buffers * tiling.buffer_size)
    cdef Size index
    for index in range(tiling.program.length):
        values[index].held_start = -1
    for index in range(first, last):
        run_tile(tiling, index, values, scratch)
    if tiling.is_nontemporal:
        store_fence()


cdef int run_program(
    Call* call, const Program* program, const StridedIter* operands, Size rows, Size columns
) noexcept nogil:
    """Run `program` over `rows` x `columns` elements, both at least 1."""
    cdef TileArgs tiling
    cut_tiles(&tiling, program, operands, rows, columns)
    cdef Size elements = tiling.tile_rows * tiling.tile_columns
    tiling.is_nontemporal, tiling.stream_count, tiling.stream_step = False, 0, 0
    if rows * columns >= UNCACHED:
        choose_streams(&tiling)
    tiling.buffer_size = (elements * program.widest + 63) & ~63
    return parallel_for(
        call, run_tiles, &tiling, ceil_divide(rows, tiling.tile_rows) * tiling.pieces,
        elements * program.cost,
        program.buffers * tiling.buffer_size + program.length * sizeof(Value)
    )
