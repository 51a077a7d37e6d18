# Copying between any two layouts and data types.

cdef enum:
    TRANSPOSE_TILE = 32

cdef struct CopyArgs:
    StridedIter to  # the axes outside the matrix that the inner loop copies
    StridedIter source
    Matrix to_matrix
    Matrix source_matrix
    Size rows
    Size columns
    Size tile_rows
    Size tile_columns


cdef void sort_axes(const Tensor* x, int* order) noexcept nogil:
    """List the axes from the largest stride to the smallest; ties keep their order."""
    cdef int axis, place
    for axis in range(x.rank):
        place = axis
        while place and absolute(x.strides[order[place - 1]]) < absolute(x.strides[axis]):
            order[place] = order[place - 1]
            place -= 1
        order[place] = axis


cdef void copy_tiles(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    cdef const CopyArgs* c = <const CopyArgs*>job
    cdef Size across = ceil_divide(c.columns, c.tile_columns), down = ceil_divide(c.rows, c.tile_rows)
    cdef Size tile, outer, row, column
    cdef Matrix to = c.to_matrix, source = c.source_matrix
    for tile in range(first, last):
        outer = tile // (across * down)
        row, column = tile // across % down * c.tile_rows, tile % across * c.tile_columns
        to.data = c.to.data + iter_get_offset(&c.to, outer) + row * to.row_stride + column * to.column_stride
        source.data = (
            c.source.data + iter_get_offset(&c.source, outer)
            + row * source.row_stride + column * source.column_stride
        )
        loops.copies[c.to.itemsize](
            to, source, min(c.tile_rows, c.rows - row), min(c.tile_columns, c.columns - column)
        )


cdef int copy_items(Call* call, const Tensor* to, const Tensor* source) noexcept nogil:
    cdef int order[MAX_RANK]
    cdef Size shape[MAX_RANK + 2]
    cdef Size steps[2][MAX_RANK + 2]
    cdef Size size, stride, outer = 1
    cdef int place, axis, last = 1
    cdef CopyArgs c
    # Merge the axes that are adjacent on both sides, after two of size 1 that stand in for none.
    shape[0] = shape[1] = 1
    steps[0][0] = steps[0][1] = steps[1][0] = steps[1][1] = 0
    sort_axes(to, order)
    for place in range(to.rank):
        axis = order[place]
        size, stride = to.shape[axis], broadcast_stride(source, to.rank, axis)
        if size == 1:
            continue
        if last > 1 and steps[0][last] == size * to.strides[axis] and steps[1][last] == size * stride:
            size *= shape[last]
        else:
            last += 1
        shape[last], steps[0][last], steps[1][last] = size, to.strides[axis], stride
    # Rows run along the source's fastest axis, so that a transposing copy stays in the cache.
    cdef int down = last - 1
    cdef bint transposing = False
    for axis in range(2, last):
        if 0 < absolute(steps[1][axis]) < absolute(steps[1][down if transposing else last]):
            down, transposing = axis, True
    iter_begin(&c.to, to)
    iter_begin(&c.source, source)
    for axis in range(2, last):
        if axis != down:
            iter_add_axis(&c.to, shape[axis], steps[0][axis])
            iter_add_axis(&c.source, shape[axis], steps[1][axis])
            outer *= shape[axis]
    c.rows, c.columns = shape[down], shape[last]
    c.to_matrix = Matrix(NULL, steps[0][down], steps[0][last])
    c.source_matrix = Matrix(NULL, steps[1][down], steps[1][last])
    c.tile_columns = min(c.columns, TILE // min(c.rows, TRANSPOSE_TILE) if transposing else TASK_WORK)
    c.tile_rows = min(c.rows, (TILE if transposing else TASK_WORK) // c.tile_columns)
    return parallel_for(
        call, copy_tiles, &c,
        outer * ceil_divide(c.rows, c.tile_rows) * ceil_divide(c.columns, c.tile_columns),
        c.tile_rows * c.tile_columns, 0
    )


cdef int cast_items(Call* call, const Tensor* to, const Tensor* source, Size size) noexcept nogil:
    cdef StridedIter operands[2]
    cdef Instruction code[2]
    cdef int order[MAX_RANK]
    cdef int place, axis
    iter_begin(&operands[0], source)
    iter_begin(&operands[1], to)
    sort_axes(to, order)
    for place in range(to.rank):
        axis = order[place]
        iter_add_axis(&operands[0], to.shape[axis], broadcast_stride(source, to.rank, axis))
        iter_add_axis(&operands[1], to.shape[axis], to.strides[axis])
    code[0] = Instruction(LOAD, False, 0, 0, 0, 0, 0, itemsize(source.dtype), NULL)
    code[1] = Instruction(
        APPLY, False, 0, 0, 0, 1, 1, itemsize(to.dtype), <void*>loops.casts[source.dtype][to.dtype]
    )
    cdef Program program = Program(&code[0], 2, 2, max(code[0].itemsize, code[1].itemsize), 1, False)
    cdef Size columns = find_shortest_run(operands, 2, size)
    return run_program(call, &program, operands, size // columns, columns)


cdef inline Matrix as_matrix(const Tensor* x, int rank, int along) noexcept nogil:
    """A tensor, broadcast to at most two axes, with its rows along one of them."""
    return Matrix(
        x.data, broadcast_stride(x, 2, 1 - along) if rank == 2 else 0, broadcast_stride(x, rank, along) if rank else 0
    )


cdef int copy_tensor(Call* call, const Tensor* to, const Tensor* source) noexcept nogil:
    """Copy `source`, broadcast and cast, into `to`. They must not overlap."""
    cdef Size size = size_of(to)
    if size == 0:
        return 0
    if size < TASK_WORK and is_same_shape(to, source) and is_contiguous(to) and is_contiguous(source):
        if to.dtype == source.dtype:
            memcpy(to.data, source.data, size * itemsize(to.dtype))
        else:
            loops.casts[source.dtype][to.dtype](size, to.data, source.data, NULL, NULL)
        return 0
    if to.dtype != source.dtype:
        return cast_items(call, to, source, size)
    if size >= TASK_WORK or to.rank > 2:
        return copy_items(call, to, source)
    # One call of the inner loop, along the target's fastest axis.
    cdef int along = to.rank == 2 and (to.shape[0] == 1 or 0 < absolute(to.strides[1]) <= absolute(to.strides[0]))
    cdef Size columns = to.shape[along] if to.rank else 1
    loops.copies[itemsize(to.dtype)](
        as_matrix(to, to.rank, along), as_matrix(source, to.rank, along), to.shape[1 - along] if to.rank == 2 else 1,
        columns
    )
    return 0


cdef char* make_contiguous(Call* call, const Tensor* x, int dtype) noexcept nogil:
    """The values of `x` as contiguous `dtype`, copied only if need be; NULL after `fail`."""
    cdef Size strides[MAX_RANK]
    if x.dtype == dtype and is_contiguous(x):
        return x.data
    cdef Tensor copy = Tensor(scratch_alloc(call, size_of(x), itemsize(dtype)), x.shape, &strides[0], x.rank, dtype)
    if not copy.data or plan_output(call, &copy, NULL) < 0 or copy_tensor(call, &copy, x) < 0:
        return NULL
    return copy.data
