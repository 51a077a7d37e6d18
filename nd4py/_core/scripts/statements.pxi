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
    cdef char* starts[MAX_OPERANDS]
    cdef Size places[MAX_RANK]
    cdef Size index, rows, column, rest = row
    cdef int axis, inner = n.rank - 1
    for index in range(n.count):
        operands[index] = n.operands[index]
        starts[index] = n.operands[index].data + first * n.operands[index].column_stride
    for axis in range(inner, -1, -1):
        places[axis], rest = (rest % n.shape[axis] if rest else 0), (rest // n.shape[axis] if rest else 0)
        for index in range(n.count if places[axis] else 0):
            starts[index] += places[axis] * n.strides[axis][index]
    if target:  # whose strides are all 0
        starts[0] = target
    while True:
        rows, column = min(end - row, n.shape[inner] - places[inner]), 0
        while first + column < last:
            for index in range(n.count):
                operands[index].data = starts[index] + column * operands[index].column_stride
            call_kernel(n, rows, min(n.call_columns, last - first - column), operands)
            column += n.call_columns
        row, axis = row + rows, inner
        if row >= end:
            return
        while axis == inner or places[axis] + 1 == n.shape[axis]:
            for index in range(n.count if places[axis] else 0):
                starts[index] -= places[axis] * n.strides[axis][index]
            places[axis] = 0
            axis -= 1
        places[axis] += 1
        for index in range(n.count):
            starts[index] += n.strides[axis][index]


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
    if n.rows * n.columns <= PIECE if is_total else <double>n.rows * n.columns * s.cost < 2 * TASK_WORK:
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


cdef inline bint is_harmless(const Matrix* target, const Matrix* x, Size rows, Size width, Size longer) noexcept nogil:
    """Whether an operand is the target itself, or another column of its matrix."""
    cdef Size gap = absolute(x.data - target.data)
    if longer or x.column_stride != target.column_stride or x.row_stride != target.row_stride:
        return False
    return gap == 0 or (rows == 1 and width <= gap <= absolute(x.column_stride) - width)


cdef inline bint run_small(const StatementData* s, RowKernel kernel, int64* words, int rank) noexcept nogil:
    """Run a short statement on vectors or matrices, with the least overhead. False if it is not so plain."""
    cdef Matrix operands[MAX_OPERANDS]
    cdef Matrix* x
    cdef Size rows = words[0] if rank == 2 else 1, columns = words[rank - 1], index, down, across
    cdef Size width = itemsize(s.operands[0].dtype)
    cdef char* low = NULL
    cdef char* high = NULL
    cdef char* first
    cdef char* last
    if rows > PIECE or columns > PIECE or rows * columns * s.cost >= 2 * TASK_WORK or (rows > 32 > 2 * columns):
        return False
    words += rank
    for index in range(s.count):
        x = &operands[index]
        x[0] = Matrix(<char*>words[0], words[1] if rank == 2 else 0, words[rank])
        words += rank + 1
        if x.column_stride == 0 and columns > 1 and s.operands[index].stride_kind == UNIT_STRIDE:
            return False
        if s.is_new:
            continue
        down, across = (rows - 1) * x.row_stride, (columns - 1) * x.column_stride
        first = x.data + min(down, 0) + min(across, 0)
        last = x.data + max(down, 0) + max(across, 0) + itemsize(s.operands[index].dtype)
        if index == 0:
            low, high = first, last
        elif first < high and low < last and not is_harmless(&operands[0], x, rows, width, last - first - (high - low)):
            return False
    if s.accumulates:
        down = absolute(operands[0].row_stride)
        across = width if s.reduces_last else absolute(operands[0].column_stride)
        if across < width or (s.kept and down < across * (1 if s.reduces_last else columns)):
            return False
    if kernel:
        kernel(rows, columns, operands, words)
    else:
        loops.copies[width](operands[0], operands[1], rows, columns)
    return True


cdef bint run_planes(const StatementData* s, RowKernel kernel, const int64* words, Size size) noexcept nogil:
    """As `run_small`, for a new array from three axes, such as a product of small matrices."""
    cdef Matrix operands[MAX_OPERANDS]
    cdef const int64* own = words + 3
    cdef Size index
    if size > SMALL_SIZE or not (kernel and s.is_new) or s.accumulates:
        return False
    for index in range(s.count):
        operands[index] = Matrix(<char*>own[4 * index], own[4 * index + 2], own[4 * index + 3])
        if own[4 * index + 3] == 0 and words[2] > 1 and s.operands[index].stride_kind == UNIT_STRIDE:
            return False
    for _ in range(words[0]):
        kernel(words[1], words[2], operands, own + 4 * s.count)
        for index in range(s.count):
            operands[index].data += own[4 * index + 1]
    return True


cdef int run_statement(Run* run, Size site, int64* inputs, int64* outputs) noexcept nogil:
    cdef const StatementData* s = <const StatementData*>run.sites[site].inputs
    cdef int64* words = inputs + 1 + s.rank
    cdef Size axis, size = 1
    if s.reduces and not words[0]:  # the result is a scalar
        memcpy(outputs, words + s.count * (s.rank + 1), 16)
        words[0] = <int64>outputs
    for axis in range(s.rank):
        size *= inputs[1 + axis]
    if size == 0:
        return 0
    if s.rank == 1 and run_small(s, <RowKernel>inputs[0], inputs + 1, 1):
        return count_work(run, site, size)
    if s.rank == 2 and run_small(s, <RowKernel>inputs[0], inputs + 1, 2):
        return count_work(run, site, size)
    if s.rank == 3 and run_planes(s, <RowKernel>inputs[0], inputs + 1, size):
        return count_work(run, site, size)
    return run_large(run, site, inputs, size)


cdef int run_large(Run* run, Size site, int64* inputs, Size size) noexcept nogil:
    cdef const StatementData* s = <const StatementData*>run.sites[site].inputs
    cdef int64* shape = inputs + 1
    cdef int64* words = shape + s.rank
    cdef Call* call = &run.call
    cdef Size index
    cdef bint overlaps = False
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
    elif s.accumulates:
        accumulate(call, s, <RowKernel>inputs[0], shape, words)
    else:
        run_nest(call, s, <RowKernel>inputs[0], shape, words)
    cdef int status = keep_error(run, site) if call.error else 0
    if call.scratch_blocks:
        end_call(call)
    return status or count_work(run, site, size)
