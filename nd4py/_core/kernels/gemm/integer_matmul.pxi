# integer_matmul(a, b, a_zero, b_zero) is (a - a_zero) @ (b - b_zero) in int32, for 8-bit integers. Only the compiler
# uses it. b is a matrix of at least 64 rows. A zero point has one element, or one for each row of a or column of b.

cdef enum:
    INTEGER_BLOCK_BYTES = 1 << 17  # of the packed rows that stay in the L2 cache
    INTEGER_COLUMNS = 16  # of which blocks have a multiple

cdef struct IntegerGemmArgs:
    const char* a
    const int32* a_zeros
    Size a_zero_step
    bint a_signed
    IntegerGemm multiply
    char* packed  # the rows of a, or panels of them
    char* ones
    Size pitch
    Matrix b
    const int32* b_zeros
    bint b_signed
    char* c
    Size m
    Size n
    Size k
    Size block_rows
    Size block_columns


cdef int infer_integer_matmul(Call* call) noexcept nogil:
    cdef Tensor* out = call.outputs[0]
    if infer_matmul(call) < 0:
        return -1
    out.dtype = INT32
    cdef Size count = size_of(call.inputs[2])
    if count != 1 and not unify(&count, count_between(out, 0, out.rank - 1)):
        return fail(call, SHAPE_ERROR, "needs a zero point for all or each row of %S, got %d", call.inputs[0], count)
    count = size_of(call.inputs[3])
    if count != 1 and not unify(&count, out.shape[out.rank - 1]):
        return fail(call, SHAPE_ERROR, "needs a zero point for all or each column of %S, got %d", call.inputs[1], count)
    return 0


cdef void pack_integer_rows(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    cdef const IntegerGemmArgs* p = <const IntegerGemmArgs*>job
    cdef Size row
    for row in range(first, last):
        loops.integers.pack(p.packed + row * p.pitch, p.a + row * p.k, p.k, p.a_signed, p.a_zeros[row * p.a_zero_step])


cdef void pack_integer_panels(void* job, Size first, Size last, char* scratch) noexcept nogil:
    cdef IntegerGemmArgs own = (<const IntegerGemmArgs*>job)[0]
    cdef const IntegerGemmArgs* p = <const IntegerGemmArgs*>job
    cdef Size panel, row, rows, height = loops.integers.panel_rows
    for panel in range(first, last):
        row, rows = panel * height, min(height, p.m - panel * height)
        own.a, own.a_zeros, own.packed = p.a + row * p.k, p.a_zeros + row * p.a_zero_step, scratch
        pack_integer_rows(&own, 0, rows, NULL)
        memset(scratch + rows * p.pitch, 0, (height - rows) * p.pitch)
        loops.integers.fill_panel(p.packed + row * p.pitch, scratch, p.k)


cdef int pack_integers(Call* call, IntegerGemmArgs* p) noexcept nogil:
    """Choose the loop, and lay out a for it. Panels pay once most of their lanes have a row."""
    cdef bint uses_panels = 0 < loops.integers.panel_rows < 2 * p.m
    cdef Size height = loops.integers.panel_rows if uses_panels else 1, count = ceil_divide(p.m, height)
    p.multiply = loops.integers.multiply_panels if uses_panels else loops.integers.multiply
    p.pitch = loops.integers.measure_row(p.k)
    p.packed = scratch_alloc(call, count * height + 1, p.pitch)
    if not p.packed:
        return -1
    p.ones = p.packed + count * height * p.pitch
    loops.integers.pack_ones(p.ones, p.k)
    if uses_panels:  # these leave half of their space unused
        p.block_rows = even_block(p.m, max(4 * INTEGER_BLOCK_BYTES // p.pitch, 64), 2 * height)
        return parallel_for(call, pack_integer_panels, p, count, height * p.k // 4, height * p.pitch)
    p.block_rows = even_block(p.m, max(INTEGER_BLOCK_BYTES // p.pitch, 24), 6)
    return parallel_for(call, pack_integer_rows, p, p.m, p.k // 4, 0)


cdef void multiply_integer_blocks(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    cdef const IntegerGemmArgs* p = <const IntegerGemmArgs*>job
    cdef Size task, row, column, across = ceil_divide(p.n, p.block_columns)
    for task in range(first, last):
        row, column = task // across * p.block_rows, task % across * p.block_columns
        p.multiply(
            Matrix(p.c + 4 * (row * p.n + column), 4 * p.n, 4), p.packed + row * p.pitch, p.ones,
            p.b.data + column * p.b.column_stride, p.b.column_stride, p.b_signed, p.b_zeros + column,
            min(p.block_rows, p.m - row), min(p.block_columns, p.n - column), p.k
        )


cdef int execute_integer_matmul(Call* call) noexcept nogil:
    cdef IntegerGemmArgs p
    cdef TensorStorage storage
    cdef const Tensor* a = call.inputs[0]
    cdef const Tensor* b = call.inputs[1]
    cdef Size column
    if size_of(call.outputs[0]) == 0:
        return 0
    p.k, p.n, p.m, p.c = b.shape[0], b.shape[1], count_between(a, 0, a.rank - 1), call.outputs[0].data
    p.a, p.a_signed, p.b_signed = make_contiguous(call, a, a.dtype), a.dtype == INT8, b.dtype == INT8
    p.a_zeros, p.a_zero_step = <const int32*>make_contiguous(call, call.inputs[2], INT32), size_of(call.inputs[2]) > 1
    cdef const int32* given = <const int32*>make_contiguous(call, call.inputs[3], INT32)
    cdef int32* zeros = <int32*>scratch_alloc(call, p.n + INTEGER_COLUMNS, 4)
    if b.strides[0] != 1:
        b = pack_by_columns(call, &storage, b, b.dtype)
    if call.error:
        return -1
    if size_of(call.inputs[3]) > 1:
        memcpy(zeros, given, 4 * p.n)
    else:
        for column in range(p.n):
            zeros[column] = given[0]
    memset(zeros + p.n, 0, 4 * INTEGER_COLUMNS)
    p.b, p.b_zeros = Matrix(b.data, 1, b.strides[1]), zeros
    if pack_integers(call, &p) < 0:
        return -1
    p.block_columns = INTEGER_COLUMNS * (1 if p.m > THIN else 2)
    cdef Size blocks = ceil_divide(p.m, p.block_rows) * ceil_divide(p.n, p.block_columns)
    return parallel_for(
        call, multiply_integer_blocks, &p, blocks, (min(p.m, p.block_rows) + 4) * p.block_columns * p.k // 16, 0
    )


define("integer_matmul", infer_integer_matmul, execute_integer_matmul)
