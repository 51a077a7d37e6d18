# Matrix products: shapes, types and the division of work. The arithmetic is in simd/gemm.h.

cdef enum:
    DEEP_PIECE = 4096  # a long sum into a small result is cut into pieces, which are added pairwise
    SMALL_RESULT = 16384
    MIN_BLOCK_ROWS = 48
    MIN_BLOCK_COLUMNS = 64
    THIN = 4  # rows or columns that would leave most of a register tile idle
    PAIRED_SIDE = 48  # rows and columns that repay a look at each element beforehand
    LONG_SUM = 64  # terms that repay adding up a vector's lanes
    WIDENED_BYTES = 1 << 19  # of the block of an operand that a task casts to the working type
    THIN_WIDENED_BYTES = 1 << 14  # the same for dot products, which read each element once

cdef struct GemmArgs:
    Gemm product
    StridedIter a_batch
    StridedIter b_batch
    Matrix a
    Matrix b
    Matrix c
    GemmEpilogue weights
    int dtype  # of the sums
    int a_dtype
    int b_dtype
    bint paired  # both operands are bfloat16, and are multiplied two terms at a time
    bint symmetric  # b is the transpose of a, so the lower triangle gives all
    Size m
    Size n
    Size k
    Size result_bytes
    Size piece
    Size pieces
    Size block_rows
    Size block_columns


cdef int infer_matmul(Call* call) noexcept nogil:
    cdef Tensor* a = call.inputs[0]
    cdef Tensor* b = call.inputs[1]
    cdef Tensor* out = call.outputs[0]
    cdef int axis
    if a.rank == 0 or b.rank == 0:
        return fail(call, SHAPE_ERROR, "both operands need a dimension, got shapes %S and %S", a, b)
    cdef Size k = a.shape[a.rank - 1]
    if not unify(&k, b.shape[max(b.rank - 2, 0)]):
        return fail(call, SHAPE_ERROR, "columns of x1 must equal rows of x2, got shapes %S and %S", a, b)
    out.dtype, out.rank = promote(a.dtype, b.dtype), max(a.rank, b.rank, 2) - 2
    for axis in range(out.rank):
        out.shape[axis] = 1
    if not (
        broadcast_into(out.shape, out.rank, a, max(a.rank - 2, 0))
        and broadcast_into(out.shape, out.rank, b, max(b.rank - 2, 0))
    ):
        return fail(call, SHAPE_ERROR, "the batch axes must broadcast together, got shapes %S and %S", a, b)
    if a.rank > 1:
        append_axes(out, a, a.rank - 2, a.rank - 1)
    if b.rank > 1:
        append_axes(out, b, b.rank - 1, b.rank)
    return 0


cdef inline Matrix transpose_matrix(Matrix x) noexcept nogil:
    return Matrix(x.data, x.column_stride, x.row_stride)


cdef inline Size count_widened_bytes(const GemmArgs* p, int dtype, Size lines) noexcept nogil:
    return 0 if dtype == p.dtype else (lines * p.piece * itemsize(p.dtype) + 63) & ~63


cdef Matrix widen_block(Matrix x, Size rows, Size columns, int source, int target, char* to) noexcept nogil:
    """Cast a block whose rows, or else whose columns, are contiguous, and keep them so."""
    cdef Size row, size = itemsize(target)
    if x.column_stride != itemsize(source):
        return transpose_matrix(widen_block(transpose_matrix(x), columns, rows, source, target, to))
    if x.row_stride == columns * x.column_stride:
        loops.casts[source][target](rows * columns, to, x.data, NULL, NULL)
    else:
        for row in range(rows):
            loops.casts[source][target](columns, to + row * columns * size, x.data + row * x.row_stride, NULL, NULL)
    return Matrix(to, columns * size, size)


cdef void mirror_block(Matrix c, Size row, Size column, Size rows, Size columns) noexcept nogil:
    """Copy what lies below the diagonal of a block to its place above."""
    cdef Size first = max(row, column + columns), count
    cdef Matrix to = c, source = transpose_matrix(c)
    while first < row + rows:
        count = min(row + rows - first, 32)
        to.data = c.data + column * c.row_stride + first * c.column_stride
        source.data = c.data + first * c.row_stride + column * c.column_stride
        loops.copies[c.column_stride](to, source, columns, count)
        first += count


cdef void multiply_blocks(void* job, Size first, Size last, char* scratch) noexcept nogil:
    cdef const GemmArgs* p = <const GemmArgs*>job
    cdef Size down = ceil_divide(p.m, p.block_rows), across = ceil_divide(p.n, p.block_columns)
    cdef Size task, result, matrix, rows, columns, terms, row = 0, column = 0, term = 0
    cdef Size a_bytes = count_widened_bytes(p, p.a_dtype, p.block_rows)
    cdef Size b_bytes = count_widened_bytes(p, p.b_dtype, p.block_columns)
    cdef bint is_cut = down * across * p.pieces > 1
    cdef Matrix a = p.a, b = p.b, c = p.c, left, right
    cdef GemmEpilogue weights = p.weights
    for task in range(first, last):
        result = matrix = task
        if is_cut:  # divisions would take longer than a tiny product
            result = task // (down * across)
            row, column = task // across % down * p.block_rows, task % across * p.block_columns
            matrix, term = result // p.pieces, result % p.pieces * p.piece
        rows, columns = min(p.block_rows, p.m - row), min(p.block_columns, p.n - column)
        terms = min(p.piece, p.k - term)
        if p.symmetric and row < column:
            rows, row = rows - (column - row), column
            if rows <= 0:
                continue
        a.data = p.a.data + iter_get_offset(&p.a_batch, matrix) + row * a.row_stride + term * a.column_stride
        b.data = p.b.data + iter_get_offset(&p.b_batch, matrix) + term * b.row_stride + column * b.column_stride
        c.data = p.c.data + result * p.result_bytes + row * c.row_stride + column * c.column_stride
        if weights.packed:
            b.data, weights.first_column = p.b.data, column
            if weights.bias:
                weights.bias = p.weights.bias + column * c.column_stride
        if p.paired:
            left = loops.bfloat16.pair_terms(scratch, a, rows, terms)
            right = transpose_matrix(loops.bfloat16.pair_terms(scratch + a_bytes, transpose_matrix(b), columns, terms))
            terms = ceil_divide(terms, 2)
        else:
            left = widen_block(a, rows, terms, p.a_dtype, p.dtype, scratch) if a_bytes else a
            right = b if not b_bytes else transpose_matrix(
                widen_block(transpose_matrix(b), columns, terms, p.b_dtype, p.dtype, scratch + a_bytes)
            )
        p.product(c, left, right, rows, columns, terms, &weights, scratch + a_bytes + b_bytes)
        if p.symmetric:
            c.data = p.c.data + result * p.result_bytes
            mirror_block(c, row, column, rows, columns)


cdef inline bint reads_halves(const GemmArgs* p) noexcept nogil:
    return (
        p.dtype == FLOAT32 and p.b_dtype in (FLOAT16, BFLOAT16) and loops.dots[p.b_dtype] != NULL
        and p.m <= THIN < p.n and p.k % 16 == 0
    )


cdef bint has_tiny_elements(Matrix x, const StridedIter* stack, Size batch, Size rows, Size columns) noexcept nogil:
    """Whether the dot products of bfloat16 could lose something of these matrices."""
    cdef Size matrix, row
    if x.column_stride != 2:
        x, rows, columns = transpose_matrix(x), columns, rows
    if x.row_stride == 2 * columns:
        rows, columns = 1, rows * columns
    for matrix in range(batch):
        for row in range(rows):
            if loops.bfloat16.has_tiny(
                <const uint16*>(x.data + iter_get_offset(stack, matrix) + row * x.row_stride), columns
            ):
                return True
    return False


cdef inline bint can_pair_terms(const GemmArgs* p, Size batch) noexcept nogil:
    return (
        p.a_dtype == p.b_dtype == BFLOAT16 and loops.bfloat16.product != NULL and min(p.m, p.n, p.k) >= PAIRED_SIDE
        and not has_tiny_elements(p.a, &p.a_batch, batch, p.m, p.k)
        and not has_tiny_elements(p.b, &p.b_batch, batch, p.k, p.n)
    )


cdef inline void orient(GemmArgs* p) noexcept nogil:
    """Choose the loop. A thin product reads its large operand along its memory, transposed if need be."""
    cdef Size size = itemsize(p.dtype), side = min(p.m, p.n)
    p.product, p.c, p.result_bytes = loops.products[p.dtype], Matrix(NULL, p.n * size, size), p.m * p.n * size
    if p.weights.packed or side > THIN:
        return
    if p.a.column_stride == itemsize(p.a_dtype):
        if p.b.row_stride == itemsize(p.b_dtype) and (side == 1 or p.k >= LONG_SUM):
            p.product = loops.dots[p.dtype]
            if reads_halves(p):  # so b needs no widened block
                p.product, p.b_dtype = loops.dots[p.b_dtype], p.dtype
    elif p.a.row_stride == itemsize(p.a_dtype) and p.m > (1 if p.n == 1 else 4 * THIN):
        p.m, p.n = p.n, p.m
        p.a_batch, p.b_batch, p.a_dtype, p.b_dtype = p.b_batch, p.a_batch, p.b_dtype, p.a_dtype
        p.a, p.b, p.c = transpose_matrix(p.b), transpose_matrix(p.a), transpose_matrix(p.c)


cdef inline Size cut_blocks(GemmArgs* p, Size results) noexcept nogil:
    """Halve the longer side until each thread has a few blocks; give their number."""
    cdef Size blocks = results, threads = thread_count()
    cdef bint dots = p.product != loops.products[p.dtype]
    cdef Size lines = (THIN_WIDENED_BYTES if dots else WIDENED_BYTES) // (p.piece * itemsize(p.dtype)) << p.paired
    p.block_rows, p.block_columns = p.m, p.n
    if p.a_dtype != p.dtype:
        p.block_rows = min(p.m, max(lines // 6 * 6, THIN if dots else 4 * MIN_BLOCK_ROWS))
    if p.b_dtype != p.dtype:
        p.block_columns = min(p.n, max(lines & -MIN_BLOCK_COLUMNS, THIN if dots else 2 * MIN_BLOCK_COLUMNS))
    if p.symmetric:
        p.block_columns = min(p.block_columns, max(p.n // 8 & -MIN_BLOCK_COLUMNS, MIN_BLOCK_COLUMNS))
    blocks *= ceil_divide(p.m, p.block_rows) * ceil_divide(p.n, p.block_columns)
    cdef Size wanted = threads * (12 if p.weights.packed else 4)  # otherwise each block packs anew
    cdef double weight = 1
    if p.weights.packed and p.m <= MIN_BLOCK_ROWS:  # memory limits it, and wide blocks read longer runs
        wanted = threads * 3
    if p.m == 1 and not (dots or p.weights.packed):  # likewise
        wanted, weight = threads, 8
    while threads > 1 and blocks < wanted and weight * p.block_rows * p.block_columns * p.piece > 32 * TASK_WORK:
        if p.block_columns >= 2 * MIN_BLOCK_COLUMNS and (
            p.block_columns > 256 or p.block_columns >= p.block_rows * (4 if p.weights.packed else 1)
        ):
            p.block_columns = ceil_divide(p.block_columns, 2 * MIN_BLOCK_COLUMNS) * MIN_BLOCK_COLUMNS
        elif p.block_rows >= 2 * MIN_BLOCK_ROWS:
            p.block_rows = ceil_divide(p.block_rows, 12) * 6
        else:
            break
        blocks = results * ceil_divide(p.m, p.block_rows) * ceil_divide(p.n, p.block_columns)
    return blocks


cdef int multiply(
    Call* call, const Tensor* a, const Tensor* b, const Tensor* out, int batch_rank, const GemmEpilogue* weights=NULL
) noexcept nogil:
    """Multiply stacks of real matrices; neither they nor `out` are empty.

    The sums have the type of `out`, or of its parts. An operand of another type has contiguous rows or columns.
    """
    cdef GemmArgs p
    p.dtype, p.a_dtype, p.b_dtype = out.dtype - 2 * (out.dtype >= COMPLEX64), a.dtype, b.dtype
    p.weights = weights[0] if weights else GemmEpilogue(False, 0, NULL)
    cdef Size size = itemsize(p.dtype), batch = count_between(out, 0, batch_rank)
    cdef Tensor stack = Tensor(NULL, out.shape, NULL, batch_rank, BOOL)
    cdef Tensor a_stack = Tensor(NULL, a.shape, a.strides, max(a.rank - 2, 0), a.dtype)
    cdef Tensor b_stack = Tensor(NULL, b.shape, b.strides, max(b.rank - 2, 0), b.dtype)
    iter_broadcast(&p.a_batch, &a_stack, &stack)
    iter_broadcast(&p.b_batch, &b_stack, &stack)
    p.m, p.k = a.shape[a.rank - 2] if a.rank > 1 else 1, a.shape[a.rank - 1]
    p.n = b.shape[b.rank - 1] if b.rank > 1 else 1
    p.a = Matrix(a.data, a.strides[a_stack.rank], a.strides[a.rank - 1])
    p.b = Matrix(b.data, b.strides[b_stack.rank], b.strides[b.rank - 1])
    if (
        batch > 1 and p.a_batch.rank == p.b_batch.rank == 1 and p.b_batch.strides[0] == 0
        and p.a_batch.strides[0] == p.m * p.a.row_stride
    ):  # one tall product packs the shared matrix once
        p.m, batch = p.m * batch, 1
    p.symmetric = (
        batch == 1 and p.m == p.n >= 2 * MIN_BLOCK_COLUMNS and a.data == b.data and a.dtype == b.dtype and not weights
        and p.a.row_stride == p.b.column_stride and p.a.column_stride == p.b.row_stride
    )
    orient(&p)
    p.piece = DEEP_PIECE if p.k > 2 * DEEP_PIECE and p.m * p.n <= SMALL_RESULT and not weights else p.k
    p.pieces = ceil_divide(p.k, p.piece)
    p.c.data = scratch_alloc(call, batch * p.pieces * p.m * p.n, size) if p.pieces > 1 else out.data
    p.paired = can_pair_terms(&p, batch)
    cdef Size blocks = cut_blocks(&p, batch * p.pieces)
    if p.paired:
        p.product = loops.bfloat16.product
    cdef double work = (p.block_rows + 8.0) * (p.block_columns + 4.0) * p.piece / 16
    cdef Size scratch = (
        loops.product_scratch(p.k, p.n * size) + count_widened_bytes(&p, p.a_dtype, p.block_rows)
        + count_widened_bytes(&p, p.b_dtype, p.block_columns)
    )
    if not p.c.data or parallel_for(call, multiply_blocks, &p, blocks, <Size>min(work, 1e15) + 1, scratch) < 0:
        return -1
    if p.pieces > 1:
        return fold_packed(call, &ADD.variants[p.dtype], p.c.data, batch, p.pieces, p.m * p.n, out.data, NULL)
    return 0


cdef void rotate_rows(const floating[::1] b, Size width, floating[::1] out) noexcept nogil:
    """Follow each row of complex numbers, `width` parts long, with itself times i."""
    cdef Size row, j
    for row in range(b.shape[0] // width):
        memcpy(&out[2 * row * width], &b[row * width], width * sizeof(floating))
        for j in range(width // 2):
            out[(2 * row + 1) * width + 2 * j] = -b[row * width + 2 * j + 1]
            out[(2 * row + 1) * width + 2 * j + 1] = b[row * width + 2 * j]


cdef void add_rotated(const floating[::1] x, floating[::1] out) noexcept nogil:
    """Add i times each complex number of x."""
    cdef Size j
    for j in range(x.shape[0] // 2):
        out[2 * j] -= x[2 * j + 1]
        out[2 * j + 1] += x[2 * j]


cdef int multiply_by_parts(Call* call, Tensor* a, Tensor* b, const Tensor* out, int batch_rank) noexcept nogil:
    """Re(a) b + i Im(a) b, which needs no copy of b."""
    cdef TensorStorage storage
    cdef Size parts = 2 * size_of(out)
    cdef Tensor* second = new_temporary(call, &storage, out, out.dtype)
    if second == NULL or multiply(call, a, b, out, batch_rank) < 0:
        return -1
    a.data += itemsize(a.dtype)
    if multiply(call, a, b, second, batch_rank) < 0:
        return -1
    if a.dtype == FLOAT32:
        add_rotated[float32](as_memoryview(<float32*>second.data, parts), as_memoryview(<float32*>out.data, parts))
    else:
        add_rotated[float64](as_memoryview(<float64*>second.data, parts), as_memoryview(<float64*>out.data, parts))
    return 0


cdef int multiply_complex(Call* call, const Tensor* out, int batch_rank) noexcept nogil:
    """By real products, in which the two parts of each number of b are neighbouring columns."""
    cdef TensorStorage a_storage, b_storage, columns_storage
    cdef Tensor* a = make_packed(call, &a_storage, call.inputs[0], out.dtype)
    cdef Tensor* b = make_packed(call, &b_storage, call.inputs[1], out.dtype)
    cdef Size parts = 2 * size_of(call.inputs[1])
    if call.error:
        return -1
    if b.rank == 1:
        b.rank, b.shape[1] = 2, 1
    a.dtype = b.dtype = out.dtype - 2
    b.shape[b.rank - 1] *= 2
    if 8 * size_of(out) < parts and b.shape[b.rank - 1] > THIN:
        plan_output(call, b, NULL)
        return multiply_by_parts(call, a, b, out, batch_rank)
    cdef char* rotated = scratch_alloc(call, parts, itemsize(out.dtype))
    if call.error:
        return -1
    a.shape[a.rank - 1] *= 2
    b.shape[b.rank - 2] *= 2
    if a.dtype == FLOAT32:
        rotate_rows[float32](
            as_memoryview(<float32*>b.data, parts), b.shape[b.rank - 1], as_memoryview(<float32*>rotated, 2 * parts)
        )
    else:
        rotate_rows[float64](
            as_memoryview(<float64*>b.data, parts), b.shape[b.rank - 1], as_memoryview(<float64*>rotated, 2 * parts)
        )
    b.data = rotated
    plan_output(call, a, NULL)
    plan_output(call, b, NULL)
    if has_spaced_columns(b, a):
        b = pack_by_columns(call, &columns_storage, b, b.dtype)
    return multiply(call, a, b, out, batch_rank) if b else -1


cdef inline int product_dtype(int dtype) noexcept nogil:
    """Bools count in floats, whose sum of ones never returns to 0."""
    return FLOAT32 if dtype == BOOL else max(get_working_dtype(dtype), INT32)


cdef inline bint has_spaced_columns(const Tensor* b, const Tensor* a) noexcept nogil:
    """Whether b has few columns, with gaps, whose copy would let the rows of a take dot products."""
    cdef Size n = b.shape[b.rank - 1] if b.rank > 1 else 1, k = a.shape[a.rank - 1]
    if a.rank == 1 or b.strides[max(b.rank - 2, 0)] == itemsize(b.dtype):
        return False
    if n == 1:
        return min(a.shape[a.rank - 2], k) >= 8
    return n <= THIN and k >= LONG_SUM and a.shape[a.rank - 2] >= n and a.strides[a.rank - 1] == itemsize(a.dtype)


cdef Tensor* pack_by_columns(Call* call, TensorStorage* storage, const Tensor* x, int dtype) noexcept nogil:
    """A copy whose columns are contiguous, or NULL after `fail`."""
    cdef Tensor* result = new_temporary(call, storage, x, dtype)
    if result == NULL:
        return NULL
    if x.rank > 1:
        storage.strides[x.rank - 2] = itemsize(dtype)
        storage.strides[x.rank - 1] = x.shape[x.rank - 2] * itemsize(dtype)
    return result if copy_tensor(call, result, x) == 0 else NULL


cdef inline bint has_contiguous_lines(const Tensor* x) noexcept nogil:
    return itemsize(x.dtype) in (x.strides[x.rank - 1], x.strides[max(x.rank - 2, 0)])


cdef int multiply_vectors(Call* call, const Tensor* a, const Tensor* b, const Tensor* out) noexcept nogil:
    """A dot product of one piece, whose cost would be all overhead. Its bits do not depend on the strides."""
    cdef double spare[2][SMALL_SIZE]
    cdef Matrix pair[2]
    cdef const Tensor* x
    cdef Size index, size = itemsize(out.dtype), k = a.shape[0]
    for index in range(2):
        x = b if index else a
        pair[index] = Matrix(x.data, size, size)
        if x.strides[0] != size:
            pair[index].data = <char*>spare[index] if k <= SMALL_SIZE else scratch_alloc(call, k, size)
            if call.error:
                return -1
            loops.copies[size](pair[index], Matrix(x.data, 0, x.strides[0]), 1, k)
    loops.dots[out.dtype](Matrix(out.data, size, size), pair[0], pair[1], 1, 1, k, NULL, NULL)
    return 0


cdef bint multiply_bools(const Tensor* a, const Tensor* b, const Tensor* out) noexcept nogil:
    """A contiguous matrix and a vector, without counting what is true; false for other operands."""
    cdef const uint8* left = <const uint8*>a.data
    cdef const uint8* right = <const uint8*>b.data
    cdef Size i, p, start, k = b.shape[0], count = size_of(out)
    cdef uint8 found
    if a.rank + b.rank > 3 or not (is_contiguous(a) and is_contiguous(b)):
        return False
    if b.rank == 2:
        memset(out.data, 0, count)
        for p in range(k):
            if left[p]:
                EITHER.variants[BOOL].loop(count, out.data, out.data, b.data + p * count, NULL)
        return True
    for i in range(count):
        found, start = 0, 0
        while start < k and not found:
            for p in range(start, min(start + 64, k)):
                found |= min(left[i * k + p], right[p])
            start += 64
        out.data[i] = found != 0
    return True


cdef int execute_matmul(Call* call) noexcept nogil:
    cdef TensorStorage storages[3]
    cdef Tensor* a = call.inputs[0]
    cdef Tensor* b = call.inputs[1]
    cdef Tensor* out = call.outputs[0]
    cdef int dtype = product_dtype(out.dtype)
    cdef int batch_rank = max(a.rank, b.rank, 2) - 2
    if size_of(out) == 0 or a.shape[a.rank - 1] == 0:
        return fill_zeros(call, out)
    if dtype >= COMPLEX64:
        return multiply_complex(call, out, batch_rank)
    if out.rank == 0 and a.dtype == b.dtype == dtype and a.shape[0] <= 2 * DEEP_PIECE:
        return multiply_vectors(call, a, b, out)
    if out.dtype == BOOL and multiply_bools(a, b, out):
        return 0
    a = a if a.dtype == dtype or has_contiguous_lines(a) else make_packed(call, &storages[0], a, a.dtype)
    if a != NULL and has_spaced_columns(b, a):
        b = pack_by_columns(call, &storages[1], b, dtype)
    elif b.dtype != dtype and not has_contiguous_lines(b):
        b = make_packed(call, &storages[1], b, b.dtype)
    cdef Tensor* c = out if out.dtype == dtype else new_temporary(call, &storages[2], out, dtype)
    if call.error or multiply(call, a, b, c, batch_rank) < 0:
        return -1
    return 0 if c == out else copy_tensor(call, out, c)


define("matmul", infer_matmul, execute_matmul)
