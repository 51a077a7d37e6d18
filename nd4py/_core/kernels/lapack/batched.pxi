# Runs a LAPACK method over a stack of matrices. Attribute 0 of each such primitive is the name of
# the function that it speaks for.

cdef enum:
    STACK_PIECES = 32  # OpenBLAS has buffers for only so many callers at once
    SMALL_MATRIX = 48  # for larger ones LAPACK has threads of its own
    NOTHING_FACTORED = 1  # no matrix has this offset
    LAPACK_LIMIT = 0x7FFF_FFFF

cdef enum:
    SOLVED, SINGULAR, INDEFINITE, NOT_FINITE, NO_CONVERGENCE

cdef tuple COMPLAINTS = (
    None,
    "must be invertible, got a singular one",
    "must be positive definite, got one that is not",
    "must be finite, got NaN or infinity",
    "made LAPACK's iteration fail to converge",
)

cdef struct MatrixBatch
ctypedef int (*Method)(const MatrixBatch* s, LapackArgs* p, Size index) noexcept nogil  # gives SOLVED or a complaint
ctypedef int (*Routine)(LapackArgs* p) noexcept nogil

cdef struct MatrixBatch:
    const Call* call
    Method method
    LapackArgs problem  # without memory
    Size count
    Size pieces
    StridedIter batches[2]
    Matrix inputs[2]
    Size failed[STACK_PIECES]  # the first failure of each piece, so that threads do not change the message
    int complaints[STACK_PIECES]


cdef inline complex128 number_at(const char* x, Size index, int dtype) noexcept nogil:
    if dtype == FLOAT64:
        return make_complex128((<const double*>x)[index], 0)
    if dtype == FLOAT32:
        return make_complex128((<const float*>x)[index], 0)
    if dtype == COMPLEX64:
        return make_complex128((<const float*>x)[2 * index], (<const float*>x)[2 * index + 1])
    return (<const complex128*>x)[index]


cdef inline void put_number(char* x, Size index, int dtype, complex128 value) noexcept nogil:
    if dtype == FLOAT64:
        (<double*>x)[index] = value.real
    elif dtype == FLOAT32:
        (<float*>x)[index] = value.real
    elif dtype == COMPLEX64:
        (<complex64*>x)[index] = make_complex64(value.real, value.imag)
    else:
        (<complex128*>x)[index] = value


cdef bint all_finite(const char* x, Size count, int dtype) noexcept nogil:
    cdef Size index, parts = count * (2 if dtype >= COMPLEX64 else 1)
    cdef int bad = 0
    if part_dtype(dtype) == FLOAT32:
        for index in range(parts):
            bad |= (<const float*>x)[index] - (<const float*>x)[index] != 0
    else:
        for index in range(parts):
            bad |= (<const double*>x)[index] - (<const double*>x)[index] != 0
    return not bad


cdef void set_identity(char* x, Size n, int dtype) noexcept nogil:
    cdef Size index
    memset(x, 0, n * n * itemsize(dtype))
    for index in range(n):
        put_number(x, index * (n + 1), dtype, make_complex128(1, 0))


cdef inline void load_matrix(
    const MatrixBatch* s, int place, Size index, char* to, Size rows, Size columns
) noexcept nogil:
    """Copy a matrix of an input to column-major order."""
    cdef Size size = itemsize(s.problem.dtype)
    cdef const Matrix* x = &s.inputs[place]
    cdef Matrix source = Matrix(x.data + iter_get_offset(&s.batches[place], index), x.column_stride, x.row_stride)
    copy_matrix(Matrix(to, rows * size, size), source, columns, rows, size)


cdef inline void copy_matrix(Matrix to, Matrix source, Size rows, Size columns, Size size) noexcept nogil:
    """In strips, so that a transposing copy stays in the cache."""
    cdef Size strip
    for strip in range(ceil_divide(columns, 64) if rows else 0):
        loops.copies[size](to, source, rows, min(64, columns - 64 * strip))
        to.data, source.data = to.data + 64 * to.column_stride, source.data + 64 * source.column_stride


cdef inline char* result_at(const MatrixBatch* s, int place, Size index, Size count) noexcept nogil:
    """Where an output's `count` elements for a matrix go."""
    return s.call.outputs[place].data + index * count * itemsize(s.call.outputs[place].dtype)


cdef inline char* deliver_matrix(const MatrixBatch* s, int place, Size index, char* x, Size stride) noexcept nogil:
    """Fill a matrix of an output from columns that are `stride` elements apart, and give its address."""
    cdef const Tensor* out = s.call.outputs[place]
    cdef Size size = itemsize(out.dtype), rows = out.shape[out.rank - 2], columns = out.shape[out.rank - 1]
    cdef char* to = result_at(s, place, index, rows * columns)
    copy_matrix(Matrix(to, columns * size, size), Matrix(x, size, stride * size), rows, columns, size)
    return to


cdef Size lay_out(LapackArgs* p, char* memory) noexcept nogil:
    """Point into `memory`, and give the bytes needed. Equal alignment gives equal bits in every thread."""
    cdef Size size = itemsize(p.dtype), total = 0
    cdef char** storages[7]
    cdef Size sizes[7]
    cdef int index
    storages[:] = [&p.a, &p.b, &p.c, &p.values, &p.work, &p.reals, <char**>&p.integers]
    sizes[:] = [
        size * p.m * p.n, size * p.m * p.width, size * p.height * p.n, size * p.k, size * p.work_size,
        <Size>8 * p.real_size, <Size>4 * p.integer_size,
    ]
    for index in range(7):
        storages[index][0] = memory + total
        total += (sizes[index] + 127) & ~63  # with slack, since vector loops read ahead
    return total


cdef void run_pieces(void* job, Size first, Size last, char* scratch) noexcept nogil:
    cdef MatrixBatch* s = <MatrixBatch*>job
    cdef LapackArgs p = s.problem
    cdef Size piece, index, length = ceil_divide(s.count, s.pieces)
    cdef int complaint
    lay_out(&p, scratch)
    p.factored = NOTHING_FACTORED
    for piece in range(first, last):
        for index in range(piece * length, min(s.count, (piece + 1) * length)):
            complaint = s.method(s, &p, index)
            if complaint:
                s.failed[piece], s.complaints[piece] = index, complaint
                return


cdef int complain(Call* call, int complaint, Size index) noexcept with gil:
    cdef const Tensor* a = call.inputs[0]
    cdef int axis
    try:
        place = ()
        for axis in range(a.rank - 3, -1, -1):
            place, index = (index % a.shape[axis], *place), index // a.shape[axis]
        which = f"matrix {list(place)} of the stack" if place else "the matrix"
        with delay_exit, import_lock:
            from nd4py._core.linalg_error import LinAlgError

        raise LinAlgError(f"{call.name.decode()}: {which} {COMPLAINTS[complaint]}")
    except BaseException as error:
        return fail_with(call, error)


cdef bint begin_stack(MatrixBatch* s, Call* call, Method method) noexcept nogil:
    """Describe the inputs; false if there is nothing to compute, or after `fail`."""
    cdef const Tensor* a = call.inputs[0]
    cdef const Tensor* x
    cdef Tensor batch, whole = Tensor(NULL, call.outputs[0].shape, NULL, a.rank - 2, BOOL)
    cdef Size place
    cdef bint wanted = False
    call.name = call.attrs[0].text
    for place in range(call.output_count):
        wanted |= size_of(call.outputs[place]) != 0
    if not wanted or (not atomic_load(&lapack_loaded) and load_lapack(call) < 0):
        return False
    memset(s, 0, sizeof(MatrixBatch))
    whole.rank = max(a.rank, call.inputs[call.input_count - 1].rank) - 2
    for place in range(call.input_count):
        x = call.inputs[place]
        batch = Tensor(NULL, x.shape, x.strides, x.rank - 2, x.dtype)
        iter_broadcast(&s.batches[place], &batch, &whole)
        s.inputs[place] = Matrix(x.data, x.strides[x.rank - 2], x.strides[x.rank - 1])
    s.call, s.method, s.count = call, method, size_of(&whole)
    s.problem.dtype, s.problem.m, s.problem.n = a.dtype, a.shape[a.rank - 2], a.shape[a.rank - 1]
    s.problem.integer_size = s.problem.k = min(s.problem.m, s.problem.n)
    return True


cdef void ask_for_work(LapackArgs* p, Routine routine) noexcept nogil:
    """Raise the work size to what a routine would like."""
    cdef complex128 answers[4]
    cdef LapackArgs query = p[0]
    if not p.k:
        return
    answers[0], query.work_size, query.work = 0, -1, <char*>&answers[0]
    query.reals, query.integers = <char*>&answers[1], <int*>&answers[2]
    query.a = query.b = query.c = query.values = <char*>&answers[3]
    routine(&query)
    cdef double wish = number_at(query.work, 0, p.dtype).real * (1 + 2.0 ** -22)  # a float32 may have rounded down
    p.work_size = <int>min(max(wish, <double>max(p.work_size, 1)), <double>LAPACK_LIMIT)


cdef int run_stack(MatrixBatch* s, Call* call) noexcept nogil:
    cdef LapackArgs* p = &s.problem
    cdef Size piece
    s.pieces = min(s.count, STACK_PIECES) if max(p.m, p.n, p.width) <= SMALL_MATRIX else 1
    cdef double work = (500.0 + (8.0 if p.work_size else 1.0) * p.m * p.n * (p.k + p.width)) * s.count / s.pieces
    if not enter_scipy():
        return fail_to_enter(call)
    cdef int status = parallel_for(call, run_pieces, s, s.pieces, <Size>min(work, 1e15), lay_out(p, NULL))
    leave_scipy()
    if status < 0:
        return -1
    for piece in range(s.pieces):
        if s.complaints[piece]:
            return complain(call, s.complaints[piece], own_index(call, s.failed[piece]))
    return 0


cdef Size own_index(const Call* call, Size index) noexcept nogil:
    """Count through the first input's stack instead of the broadcast one."""
    cdef const Tensor* a = call.inputs[0]
    cdef const Size* shape = call.outputs[0].shape + max(call.inputs[call.input_count - 1].rank - a.rank, 0)
    cdef Size own = 0, step = 1
    cdef int axis
    for axis in range(a.rank - 3, -1, -1):
        own += index % shape[axis] % a.shape[axis] * step
        index, step = index // shape[axis], step * a.shape[axis]
    return own


cdef int check_entries(Call* call, const Tensor* x, double entries) noexcept nogil:
    if entries > LAPACK_LIMIT:
        return fail(
            call, SHAPE_ERROR, "a matrix and its work space must fit LAPACK's 32-bit sizes, got shape %S", x
        )
    return 0


cdef int check_matrices(Call* call, const Tensor* x, Size* sizes, bint square) noexcept nogil:
    """Give the rows, the columns and the lesser of them in `sizes`."""
    call.name = call.attrs[0].text
    if x.dtype < FLOAT32:
        return fail(call, DTYPE_ERROR, "needs float32, float64 or a complex type, got %D", x.dtype)
    if x.rank < 2:
        return fail(call, SHAPE_ERROR, "needs a matrix or a stack of them, got shape %S", x)
    cdef Size m = x.shape[x.rank - 2], n = x.shape[x.rank - 1]
    if square:
        if not unify(&m, n):
            return fail(call, SHAPE_ERROR, "needs square matrices, got shape %S", x)
        n = m
    sizes[0], sizes[1], sizes[2] = m, n, min(m, n) if m == n or min(m, n) >= 0 else UNKNOWN
    return check_entries(call, x, <double>max(m, 1) * max(n, 1))


cdef inline void set_stacked(Tensor* out, const Tensor* x, int dtype, int axes, Size first, Size second) noexcept nogil:
    """Give `out` the stack of x, and then up to two axes."""
    out.dtype, out.rank = dtype, 0
    append_axes(out, x, 0, x.rank - 2)
    out.shape[out.rank], out.shape[out.rank + 1] = first, second
    out.rank += axes
