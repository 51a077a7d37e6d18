# Folds an [outer, length, inner] iterator along its middle axis. Pieces of a fixed size give partial
# results, which are folded in turn: sums are pairwise, and the same for any number of threads.

cdef enum:
    ROW_PIECE = 4096
    COLUMN_PIECE = 64
    NARROW = 64  # columns up to which several rows are folded side by side

cdef struct FoldArgs:
    const Variant* variant
    const StridedIter* iterator
    int dtype  # of the iterator; the fold works in variant.output
    Size outer
    Size length
    Size inner
    Size stride  # along the middle axis, or UNKNOWN if it has several
    char* out
    int64* places  # if set, gets the place of each extreme along the middle axis
    Size piece
    Size pieces
    Size width  # rows, or columns, that a task takes at a time
    Size capacity  # elements that a task fetches at a time


cdef inline char* spare_of(const FoldArgs* f, char* scratch) noexcept nogil:
    """The second half of a task's scratch, aligned for both types."""
    return scratch + f.capacity * max(itemsize(f.variant.output), f.iterator.itemsize)


cdef inline char* fetch(const FoldArgs* f, Size start, Size count, char* to, char* spare) noexcept nogil:
    """Contiguous elements in the working type: where they lie, or else in `to`."""
    cdef char* found = iter_find_run(f.iterator, f.iterator.data, start, count)
    cdef bint cast = f.dtype != f.variant.output
    if not found:
        found = spare if cast else to
        iter_copy(f.iterator, f.iterator.data, start, count, found, True)
    if cast:
        loops.casts[f.dtype][f.variant.output](count, to, found, NULL, NULL)
    return to if cast else found


cdef int64 count_true(const uint8* x, Size n) noexcept nogil:
    """In bytes while they cannot overflow, rather than after a cast to 64 bits."""
    cdef int64 total = 0
    cdef uint8 part
    cdef Size i, count
    while n:
        part, count = 0, min(n, 240)
        for i in range(count):
            part += x[i] != 0
        total, x, n = total + part, x + count, n - count
    return total


cdef void reduce_rows(void* job, Size first, Size last, char* scratch) noexcept nogil:
    cdef const FoldArgs* f = <const FoldArgs*>job
    cdef Size size = itemsize(f.variant.output), task, row, start, rows, count, slot, index
    cdef bint counts = f.dtype == BOOL and f.variant == &ADD.variants[INT64] and f.length >= 16
    cdef char* x
    for task in range(first, last):
        row, start = task // f.pieces * f.width, task % f.pieces * f.piece
        rows, count = min(f.width, f.outer - row), min(f.piece, f.length - start)
        slot = row * f.pieces + task % f.pieces
        x = iter_find_run(f.iterator, f.iterator.data, row * f.length + start, rows * count) if counts else NULL
        if x:
            for index in range(rows):
                (<int64*>f.out)[slot + index] = count_true(<uint8*>x + index * count, count)
            continue
        x = fetch(f, row * f.length + start, rows * count, scratch, spare_of(f, scratch))
        f.variant.reduce_rows(f.out + slot * size, x, rows, count, count * size)
        for index in range(rows if f.places else 0):
            f.places[slot + index] = start + loops.searches[f.variant.output](
                x + index * count * size, count, f.out + (slot + index) * size
            )


cdef void place_in_pieces(void* job, Size first, Size last, char* scratch) noexcept nogil:
    """Turn the number of the piece that holds each row's extreme into the place of that extreme."""
    cdef const FoldArgs* f = <const FoldArgs*>job
    cdef Size size = itemsize(f.variant.output), row, start, count
    cdef char* x
    for row in range(first, last):
        start = f.places[row] * f.piece
        count = min(f.piece, f.length - start)
        x = fetch(f, row * f.length + start, count, scratch, spare_of(f, scratch))
        f.places[row] = start + loops.searches[f.variant.output](x, count, f.out + row * size)


cdef void fold_narrow(const FoldArgs* f, char* out, char* x, Size rows, char* spare) noexcept nogil:
    cdef Size size = f.inner * itemsize(f.variant.output), abreast = NARROW // f.inner
    cdef Size left = rows % abreast
    if abreast > 1 and rows >= 2 * abreast:
        f.variant.reduce_columns(spare, x, rows // abreast, abreast * f.inner, abreast * size)
        memcpy(spare + abreast * size, x + (rows - left) * size, left * size)
        x, rows = spare, abreast + left
    f.variant.reduce_columns(out, x, rows, f.inner, size)


cdef void reduce_columns(void* job, Size first, Size last, char* scratch) noexcept nogil:
    cdef const FoldArgs* f = <const FoldArgs*>job
    cdef Size size = itemsize(f.variant.output), across = ceil_divide(f.inner, f.width)
    cdef Size task, slot, row, column, rows, columns, start, index
    cdef char* spare = spare_of(f, scratch)
    cdef char* out
    cdef char* x
    for task in range(first, last):
        slot, column = task // across, task % across * f.width
        row = slot % f.pieces * f.piece
        rows, columns = min(f.piece, f.length - row), min(f.width, f.inner - column)
        start = (slot // f.pieces * f.length + row) * f.inner + column
        out = f.out + (slot * f.inner + column) * size
        if f.inner <= NARROW:
            fold_narrow(f, out, fetch(f, start, rows * columns, scratch, spare), rows, spare)
        elif f.capacity == 0:
            f.variant.reduce_columns(out, f.iterator.data + iter_get_offset(f.iterator, start), rows, columns, f.stride)
        else:
            for index in range(rows):
                x = fetch(f, start + index * f.inner, columns, scratch + index * columns * size, spare)
                if x != scratch + index * columns * size:
                    memcpy(scratch + index * columns * size, x, columns * size)
            f.variant.reduce_columns(out, scratch, rows, columns, columns * size)


cdef Size cut_pieces(FoldArgs* f) noexcept nogil:
    """Choose the piece sizes and give the number of tasks."""
    if f.inner == 1:
        f.piece = min(f.length, ROW_PIECE)
        f.width = min(f.outer, ROW_PIECE // f.piece)
        f.pieces, f.capacity = ceil_divide(f.length, f.piece), f.piece * f.width
        return ceil_divide(f.outer, f.width) * f.pieces
    cdef bint direct = (
        f.inner > NARROW and f.stride != UNKNOWN and f.dtype == f.variant.output
        and iter_find_run(f.iterator, f.iterator.data, 0, f.inner) != NULL
    )
    f.piece = min(f.length, COLUMN_PIECE * max(1, NARROW // f.inner))
    f.width = min(f.inner, TILE if direct else 4 * NARROW)
    f.pieces, f.capacity = ceil_divide(f.length, f.piece), 0 if direct else f.piece * f.width
    return f.outer * f.pieces * ceil_divide(f.inner, f.width)


cdef int fold(Call* call, FoldArgs f) noexcept nogil:
    """Fold into f.out, and f.places if set. No axis is empty."""
    cdef Size size = itemsize(f.variant.output), tasks = cut_pieces(&f)
    cdef Size scratch = 2 * f.capacity * max(size, f.iterator.itemsize)
    cdef FoldArgs parts = f
    if f.pieces > 1:
        parts.out, parts.places = scratch_alloc(call, f.outer * f.pieces * f.inner, size), NULL
        if call.error:
            return -1
    if parallel_for(
        call, reduce_rows if f.inner == 1 else reduce_columns, &parts, tasks, f.piece * f.width, scratch
    ) < 0:
        return -1
    if f.pieces == 1:
        return 0
    if fold_packed(call, f.variant, parts.out, f.outer, f.pieces, f.inner, f.out, f.places) < 0:
        return -1
    return parallel_for(call, place_in_pieces, &f, f.outer, f.piece, scratch) if f.places else 0


cdef int fold_packed(
    Call* call, const Variant* variant, char* data, Size outer, Size length, Size inner, char* out,
    int64* places
) noexcept nogil:
    """Fold contiguous data that is already of the working type."""
    cdef StridedIter iterator
    cdef Tensor x = Tensor(data, NULL, NULL, 0, variant.output)
    iter_begin(&iterator, &x)
    iter_add_axis(&iterator, outer * length * inner, iterator.itemsize)
    return fold(
        call,
        FoldArgs(variant, &iterator, x.dtype, outer, length, inner, inner * iterator.itemsize, out, places, 0, 0, 0, 0)
    )


cdef const ElementwiseFunction* ADD = find_function("add")
cdef const ElementwiseFunction* MULTIPLY = find_function("multiply")
cdef const ElementwiseFunction* EITHER = find_function("logical_or")
cdef const ElementwiseFunction* BOTH = find_function("logical_and")
cdef const ElementwiseFunction* MINIMUM = find_function("minimum")
cdef const ElementwiseFunction* MAXIMUM = find_function("maximum")


cdef int128 read_integer(const char* x, int dtype) noexcept nogil:
    cdef int64 value
    if dtype == UINT64:
        return (<const uint64*>x)[0]
    loops.casts[dtype][INT64](1, <char*>&value, x, NULL, NULL)
    return value


cdef int integer_bounds(Call* call, const Tensor* x, int128* lowest, int128* highest) noexcept nogil:
    """The least and the greatest value of an integer or bool tensor; 0 and -1 if it is empty."""
    cdef int dtype = max(x.dtype, INT8)
    cdef int64 found[2]
    cdef Size size = size_of(x)
    lowest[0], highest[0] = 0, -1
    if size == 0:
        return 0
    cdef char* data = make_contiguous(call, x, dtype)
    if (
        not data
        or fold_packed(call, &MINIMUM.variants[dtype], data, 1, size, 1, <char*>&found[0], NULL) < 0
        or fold_packed(call, &MAXIMUM.variants[dtype], data, 1, size, 1, <char*>&found[1], NULL) < 0
    ):
        return -1
    lowest[0], highest[0] = read_integer(<char*>&found[0], dtype), read_integer(<char*>&found[1], dtype)
    return 0
