# quantized_matmul(x, w, scales, biases) multiplies float32 rows by the rows of a matrix of grouped weights. Only the
# compiler uses it, which has checked the weights. The attributes are `bits`, `centre` and `has_biases`; see
# simd/grouped_weights.h.

cdef enum:
    GROUPED_ROWS = 6  # up to which decoding the weights for each row costs less than storing them as floats
    GROUPED_COLUMNS = 32  # of a task with so few rows

cdef struct GroupedArgs:
    Grouped w
    Matrix x
    Matrix c
    Size m
    Size n
    Size k
    Size block_rows
    Size block_columns


cdef int infer_quantized_matmul(Call* call) noexcept nogil:
    cdef const Tensor* x = call.inputs[0]
    cdef Tensor* out = call.outputs[0]
    cdef Size k = call.inputs[1].shape[1] * 8 // call.attrs[0].value
    if not unify(&k, x.shape[x.rank - 1]):
        return fail(call, SHAPE_ERROR, "x must have the %d columns of the weights, got shape %S", k, x)
    set_like(out, x, FLOAT32)
    out.shape[out.rank - 1] = call.inputs[1].shape[0]
    return 0


cdef void dot_grouped_blocks(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    cdef const GroupedArgs* p = <const GroupedArgs*>job
    cdef Matrix c = p.c
    first, last = first * GROUPED_COLUMNS, min(last * GROUPED_COLUMNS, p.n)
    c.data += 4 * first
    loops.grouped.dots(c, p.x, &p.w, first, last - first, p.m)


cdef void multiply_grouped_blocks(void* job, Size first, Size last, char* scratch) noexcept nogil:
    cdef const GroupedArgs* p = <const GroupedArgs*>job
    cdef Size task, row, column, columns, across = ceil_divide(p.n, p.block_columns)
    cdef Matrix x = p.x, c = p.c
    for task in range(first, last):
        row, column = task // across * p.block_rows, task % across * p.block_columns
        columns = min(p.block_columns, p.n - column)
        x.data, c.data = p.x.data + row * x.row_stride, p.c.data + row * c.row_stride + 4 * column
        loops.grouped.dequantize(<float32*>scratch, &p.w, column, columns)
        loops.products[FLOAT32](
            c, x, Matrix(scratch, 4, 4 * p.k), min(p.block_rows, p.m - row), columns, p.k, NULL,
            scratch + 4 * p.block_columns * p.k
        )


cdef int spread_rows(Call* call, GroupedArgs* p) noexcept nogil:
    """Lay out few rows for dot products with the codes. Give 1 if that serves, and -1 after `fail`."""
    cdef Size row, length = loops.grouped.measure_row(p.k) // 16 * 16 + 16
    if p.m > GROUPED_ROWS or p.w.bits < 4 or p.w.group_size * p.w.bits % 128:
        return 0
    cdef float32* spread = <float32*>scratch_alloc(call, p.m * length, 4)
    if not spread:
        return -1
    for row in range(p.m):
        if not loops.grouped.spread(spread + row * length, <const float32*>p.x.data + row * p.k, p.k, p.w.bits):
            return 0
    p.x = Matrix(<char*>spread, 4 * length, 4)
    return 1


cdef int execute_quantized_matmul(Call* call) noexcept nogil:
    cdef GroupedArgs p
    cdef const Tensor* x = call.inputs[0]
    cdef const Tensor* w = call.inputs[1]
    if size_of(call.outputs[0]) == 0:
        return 0
    p.m, p.n, p.k = count_between(x, 0, x.rank - 1), w.shape[0], x.shape[x.rank - 1]
    p.x, p.c = Matrix(make_contiguous(call, x, FLOAT32), 4 * p.k, 4), Matrix(call.outputs[0].data, 4 * p.n, 4)
    p.w = Grouped(
        make_contiguous(call, w, w.dtype), <const float32*>make_contiguous(call, call.inputs[2], FLOAT32), NULL,
        w.shape[1], call.inputs[2].shape[1], p.k // call.inputs[2].shape[1], call.attrs[0].value,
        call.attrs[1].value, 128 * (w.dtype == INT8)
    )
    if call.attrs[2].value:
        p.w.biases = <const float32*>make_contiguous(call, call.inputs[3], FLOAT32)
    cdef int is_spread = -1 if call.error else spread_rows(call, &p)
    if is_spread:
        return -1 if is_spread < 0 else parallel_for(
            call, dot_grouped_blocks, &p, ceil_divide(p.n, GROUPED_COLUMNS), p.m * GROUPED_COLUMNS * p.k // 4, 0
        )
    p.block_rows, p.block_columns = even_block(p.m, 384, 6), MIN_BLOCK_COLUMNS
    return parallel_for(
        call, multiply_grouped_blocks, &p, ceil_divide(p.m, p.block_rows) * ceil_divide(p.n, p.block_columns),
        (min(p.m, p.block_rows) + 16) * p.block_columns * p.k // 16,
        4 * p.block_columns * p.k + loops.product_scratch(p.k, 4 * p.block_columns)
    )


define("quantized_matmul", infer_quantized_matmul, execute_quantized_matmul)
