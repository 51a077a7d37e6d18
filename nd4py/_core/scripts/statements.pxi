# Runs an array statement: a compiled kernel over the last two axes of its operands.
#
# All that depends on the actual shapes and addresses is decided here, so that the compiled code stays
# short: which axes merge, whether the target overlaps an operand, and how the threads share the work.
#
# The words are the kernel, the shape, the data and strides of each operand, and the scalars. The first
# operand is the target. A reduction has its reduced axes after its kept ones, but for the last axis,
# which may be either. Its target has stride 0 along them, and its first two scalars hold the identity.

cdef enum:
    MAX_OPERANDS = 64
    PIECE = 4096  # elements of a reduced row that one call of the kernel sums

cdef enum:  # what a kernel assumes of an operand's stride along the last axis
    ANY_STRIDE, UNIT_STRIDE, ZERO_STRIDE

ctypedef void (*RowKernel)(Size rows, Size columns, const Matrix* operands, const int64* scalars) noexcept nogil

cdef struct OperandData:
    int64 dtype
    int64 stride_kind

cdef struct StatementData:
    int64 rank
    int64 count  # of operands
    int64 cost
    int64 is_new  # nothing else can see the target
    int64 reduces
    int64 kept  # axes before the reduced ones
    int64 reduces_last
    int64 accumulates  # onto a target that is no new array, and whose elements may coincide
    int64 fold  # the `ReduceLoop` that combines partial results
    OperandData operands[MAX_OPERANDS]

cdef struct Nest:
    RowKernel kernel
    const int64* scalars
    Size count
    Size width  # of the target's items
    int rank  # of the axes outside a row; at least 1
    Size shape[MAX_RANK]
    Size strides[MAX_RANK][MAX_OPERANDS]
    Matrix operands[MAX_OPERANDS]
    Size rows
    Size columns
    Size task_rows
    Size task_columns
    Size pieces  # tasks in a row
    Size call_columns
    char* partials  # of a sum of everything, for each task


cdef inline void call_kernel(const Nest* n, Size rows, Size columns, const Matrix* operands) noexcept nogil:
    if n.kernel:
        n.kernel(rows, columns, operands, n.scalars)
    else:
        loops.copies[n.width](operands[0], operands[1], rows, columns)


cdef void run_block(const Nest* n, Size row, Size end, Size first, Size last, char* target) noexcept nogil:
    cdef Matrix operands[MAX_OPERANDS]
    cdef Size index, rest, place, rows, column
    cdef int axis, inner = n.rank - 1
    while row < end:
        for index in range(n.count):
            operands[index] = n.operands[index]
            operands[index].data += first * operands[index].column_stride
        if target:
            operands[0].data = target
        rest, rows = row, min(end - row, n.shape[inner] - (row % n.shape[inner] if row else 0))
        for axis in range(inner if row else -1, -1, -1):
            place, rest = rest % n.shape[axis], rest // n.shape[axis]
            for index in range(n.count):
                operands[index].data += place * n.strides[axis][index]
        column = first
        while column < last:
            call_kernel(n, rows, min(n.call_columns, last - column), operands)
            column += n.call_columns
            for index in range(n.count if column < last else 0):
                operands[index].data += n.call_columns * operands[index].column_stride
        row += rows


cdef void run_tasks(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    cdef const Nest* n = <const Nest*>job
    cdef Size task, row, column
    if n.pieces == 1 and not n.partials:
        run_block(n, first * n.task_rows, last * n.task_rows, 0, n.columns, NULL)
        return
    for task in range(first, last):
        row, column = task // n.pieces * n.task_rows, task % n.pieces * n.task_columns
        if n.partials:
            memcpy(n.partials + task * n.width, n.scalars, n.width)
        run_block(
            n, row, min(row + n.task_rows, n.rows), column, min(column + n.task_columns, n.columns),
            n.partials + task * n.width if n.partials else NULL
        )


cdef bint merges(const int64* words, Size count, Size rank, int axis, const Size* inner, Size size) noexcept nogil:
    """Whether each operand's stride along an axis continues those of the axes inside it."""
    cdef Size index
    for index in range(count):
        if words[index * (rank + 1) + 1 + axis] != size * inner[index]:
            return False
    return True


cdef Size arrange_axes(Nest* n, const StatementData* s, const int64* shape, const int64* words) noexcept nogil:
    """Drop the axes of size 1 and merge the others where that is possible. Give the rows that each result reduces."""
    cdef Size steps[MAX_OPERANDS]
    cdef Size index, reduced = 1, step = s.rank + 1
    cdef int axis = s.rank - 2, place = MAX_RANK
    n.columns, n.rows = shape[s.rank - 1], 1
    for index in range(n.count):
        steps[index] = words[index * step + s.rank]
        n.operands[index] = Matrix(<char*>words[index * step], 0, steps[index])
    while axis >= 0 and (shape[axis] == 1 or merges(words, n.count, s.rank, axis, steps, n.columns)):
        n.columns *= shape[axis]
        axis -= 1
    while axis >= 0:  # from the inside out, into the end of the arrays
        if shape[axis] > 1:
            if place < MAX_RANK and merges(words, n.count, s.rank, axis, n.strides[place], n.shape[place]):
                n.shape[place] *= shape[axis]
            else:
                place -= 1
                n.shape[place] = shape[axis]
                for index in range(n.count):
                    n.strides[place][index] = words[index * step + 1 + axis]
            n.rows *= shape[axis]
            reduced *= shape[axis] if s.reduces and axis >= s.kept else 1
        axis -= 1
    n.rank = max(MAX_RANK - place, 1)
    if place == MAX_RANK:
        n.shape[0] = 1
        return 1
    for axis in range(n.rank):
        n.shape[axis] = n.shape[place + axis]
        memmove(n.strides[axis], n.strides[place + axis], n.count * sizeof(Size))
    for index in range(n.count):
        n.operands[index].row_stride = n.strides[n.rank - 1][index]
    return reduced


cdef int run_nest(Call* call, const StatementData* s, RowKernel kernel, int64* shape, int64* words) noexcept nogil:
    cdef Nest n
    cdef complex128 total
    n.kernel, n.count, n.width, n.partials = kernel, s.count, itemsize(s.operands[0].dtype), NULL
    n.scalars = words + s.count * (s.rank + 1)
    n.task_rows = arrange_axes(&n, s, shape, words)
    n.call_columns = PIECE if s.reduces_last else n.columns
    cdef bint is_total = s.reduces_last and n.task_rows == n.rows
    if n.rows * n.columns <= PIECE or (not is_total and <double>n.rows * n.columns * s.cost < 2 * TASK_WORK):
        run_block(&n, 0, n.rows, 0, n.columns, NULL)
        return 0
    n.task_columns = n.columns if s.reduces_last else min(n.columns, PIECE // (4 if n.task_rows > 1 else 1))
    if is_total:
        n.task_columns = min(n.columns, PIECE)
        n.task_rows = PIECE // n.task_columns
    n.pieces = ceil_divide(n.columns, n.task_columns)
    cdef Size tasks = ceil_divide(n.rows, n.task_rows) * n.pieces
    if is_total:
        n.partials = scratch_alloc(call, tasks + 1, n.width)
    if call.error or parallel_for(call, run_tasks, &n, tasks, n.task_rows * n.task_columns * s.cost, 0) < 0:
        return -1
    if is_total:
        memcpy(n.partials + tasks * n.width, n.operands[0].data, n.width)
        (<ReduceLoop>s.fold)(<char*>&total, n.partials, 1, tasks + s.accumulates, 0)
        memcpy(n.operands[0].data, &total, n.width)
    return 0


cdef inline Tensor view_operand(const StatementData* s, int64* shape, int64* words, Size index) noexcept nogil:
    words += index * (s.rank + 1)
    return Tensor(<char*>words[0], <Size*>shape, <Size*>words + 1, s.rank, s.operands[index].dtype)


cdef bint conflicts(const Tensor* target, const Tensor* x) noexcept nogil:
    """For operands whose extents overlap: whether a write may change another element of x than its own."""
    cdef Size period = 0, gap, other
    cdef bint is_same = target.data == x.data and itemsize(target.dtype) == itemsize(x.dtype)
    cdef int place, axis
    for axis in range(x.rank):
        is_same &= x.shape[axis] == 1 or x.strides[axis] == target.strides[axis]
    if is_same:
        return False
    for place in range(2 * x.rank):  # columns of one matrix interleave, at a distance within all strides
        other = absolute((x if place % 2 else target).strides[place // 2]) if x.shape[place // 2] > 1 else 0
        while other:
            period, other = other, period % other
    gap = (x.data - target.data) % period if period else 0
    gap += period if gap < 0 else 0
    return not itemsize(target.dtype) <= gap <= period - itemsize(x.dtype)


cdef int replace_operand(Call* call, const Tensor* x, int64* words, bint copies) noexcept nogil:
    """Point an operand's words at contiguous scratch memory."""
    cdef Size strides[MAX_RANK]
    cdef Tensor copy = Tensor(NULL, x.shape, &strides[0], x.rank, x.dtype)
    cdef Size size = plan_output(call, &copy, NULL)
    copy.data = scratch_alloc(call, size, 1) if size >= 0 else NULL
    if not copy.data or (copies and copy_tensor(call, &copy, x) < 0):
        return -1
    words[0] = <int64>copy.data
    memcpy(words + 1, strides, x.rank * sizeof(Size))
    return 0


cdef int run_apart(Call* call, const StatementData* s, RowKernel kernel, int64* shape, int64* words) noexcept nogil:
    """Compute into scratch memory, and then copy to the target."""
    cdef Size strides[MAX_RANK]
    cdef Tensor target = view_operand(s, shape, words, 0), result
    target.strides = <Size*>memcpy(strides, target.strides, s.rank * sizeof(Size))
    if replace_operand(call, &target, words, False) < 0 or run_nest(call, s, kernel, shape, words) < 0:
        return -1
    result = view_operand(s, shape, words, 0)
    return copy_tensor(call, &target, &result)


cdef void add_elements(const Tensor* to, const Tensor* x, int axis, char* target, const char* source) noexcept nogil:
    cdef Size index, parts = 2 if x.dtype >= COMPLEX64 else 1
    if axis < x.rank:
        for index in range(x.shape[axis]):
            add_elements(to, x, axis + 1, target + index * to.strides[axis], source + index * x.strides[axis])
    elif itemsize(x.dtype) == 4 * parts:
        for index in range(parts):
            (<float*>target)[index] += (<const float*>source)[index]
    else:
        for index in range(parts):
            (<double*>target)[index] += (<const double*>source)[index]


cdef int accumulate(Call* call, const StatementData* s, RowKernel kernel, int64* shape, int64* words) noexcept nogil:
    """If elements of the target coincide, as when it has turned out to broadcast, they get their terms one by one."""
    cdef Size kept[MAX_RANK]
    cdef Size strides[MAX_RANK]
    cdef Tensor target = view_operand(s, shape, words, 0), terms
    cdef int axis
    for axis in range(s.rank):
        kept[axis] = shape[axis] if axis < s.kept or (axis == s.rank - 1 and not s.reduces_last) else 1
    target.shape, target.strides = &kept[0], <Size*>memcpy(strides, target.strides, s.rank * sizeof(Size))
    if not may_overlap_itself(&target):
        return run_nest(call, s, kernel, shape, words)
    if replace_operand(call, &target, words, False) < 0:
        return -1
    terms = Tensor(<char*>words[0], &kept[0], <Size*>words + 1, s.rank, target.dtype)
    memset(terms.data, 0, size_of(&terms) * itemsize(terms.dtype))
    for axis in range(s.rank):
        terms.strides[axis] *= kept[axis] == shape[axis]
    if run_nest(call, s, kernel, shape, words) < 0:
        return -1
    add_elements(&target, &terms, 0, target.data, terms.data)
    return 0


cdef int run_statement(Run* run, Size site, int64* inputs, int64* outputs) noexcept nogil:
    cdef const StatementData* s = <const StatementData*>run.sites[site].inputs
    cdef int64* shape = inputs + 1
    cdef int64* words = shape + s.rank
    cdef Call* call = &run.call
    cdef Matrix operands[MAX_OPERANDS]
    cdef Size index, size = 1
    cdef bint overlaps = False
    if s.reduces and not words[0]:  # the result is a scalar
        memcpy(outputs, words + s.count * (s.rank + 1), 16)
        words[0] = <int64>outputs
    for index in range(s.rank):
        size *= shape[index]
    if size == 0:
        return 0
    if size > PIECE:
        release_gil(run)
    begin_call(call, NULL, b"script")
    cdef Tensor x, target = view_operand(s, shape, words, 0)
    cdef char* low = extent(&target, False)
    cdef char* high = extent(&target, True)
    for index in range(1, s.count):
        x = view_operand(s, shape, words, index)
        if s.operands[index].stride_kind == UNIT_STRIDE and x.strides[s.rank - 1] == 0:
            if shape[s.rank - 1] == 1:
                x.strides[s.rank - 1] = itemsize(x.dtype)
            elif replace_operand(call, &x, words + index * (s.rank + 1), True) == 0:  # it has turned out to broadcast
                continue
        if not s.is_new:
            overlaps |= extent(&x, False) < high and low < extent(&x, True) and conflicts(&target, &x)
    if call.error:
        pass
    elif overlaps:
        run_apart(call, s, <RowKernel>inputs[0], shape, words)
    elif s.accumulates and not (s.rank == 1 and (s.reduces_last or absolute(words[1]) >= itemsize(target.dtype))):
        accumulate(call, s, <RowKernel>inputs[0], shape, words)
    elif s.rank == 1 and size <= PIECE and inputs[0]:
        for index in range(s.count):
            operands[index] = Matrix(<char*>words[2 * index], 0, words[2 * index + 1])
        (<RowKernel>inputs[0])(1, size, operands, words + 2 * s.count)
    else:
        run_nest(call, s, <RowKernel>inputs[0], shape, words)
    cdef int status = keep_error(run, site) if call.error else 0
    if call.scratch_blocks:
        end_call(call)
    return status or count_work(run, site, size)
