# QR, eigenvalues and singular values. Each has a second primitive, of one output, without vectors.

cdef int infer_qr(Call* call) noexcept nogil:
    """With two outputs, attribute 1 asks for a square Q."""
    cdef const Tensor* x = call.inputs[0]
    cdef Size sizes[3]
    if check_matrices(call, x, sizes, False) < 0:
        return -1
    cdef Size inner = sizes[0] if call.output_count == 2 and call.attrs[1].value else sizes[2]
    set_stacked(call.outputs[0], x, x.dtype, 2, sizes[0], inner)
    set_stacked(call.outputs[call.output_count - 1], x, x.dtype, 2, inner, sizes[1])
    return check_entries(call, x, <double>max(sizes[0], 0) * max(inner, 0))


cdef int factor_qr(const MatrixBatch* s, LapackArgs* p, Size index) noexcept nogil:
    cdef Size row, size = itemsize(p.dtype)
    if not p.k:
        set_identity(result_at(s, 0, index, <Size>p.m * p.m), p.m, p.dtype)
        return SOLVED
    load_matrix(s, 0, index, p.a, p.m, p.n)
    geqrf(p)
    cdef char* r = deliver_matrix(s, s.call.output_count - 1, index, p.a, p.m)
    for row in range(max(p.k, p.width)):
        memset(r + row * p.n * size, 0, min(row, p.n) * size)
    if p.width:
        memcpy(p.b, p.a, size * p.m * p.k)
        orgqr(p)
        deliver_matrix(s, 0, index, p.b, p.m)
    return SOLVED


cdef int execute_qr(Call* call) noexcept nogil:
    cdef MatrixBatch s
    if not begin_stack(&s, call, factor_qr):
        return -1 if call.error else 0
    ask_for_work(&s.problem, geqrf)
    if call.output_count == 2:
        s.problem.width = call.outputs[0].shape[call.outputs[0].rank - 1]
        ask_for_work(&s.problem, orgqr)
    return run_stack(&s, call)


cdef complex128 fix_phase(char* x, Size count, Size step, int dtype) noexcept nogil:
    """Turn a complex vector so that its largest element is positive, and give the factor.

    LAPACK's own choice of phase has no derivative that could be stated.
    """
    cdef Size place, pivot = 0
    cdef double size, largest = 0
    cdef complex128 z
    for place in range(count):
        z = number_at(x, place * step, dtype)
        size = z.real * z.real + z.imag * z.imag
        if size > largest:
            pivot, largest = place, size
    z = number_at(x, pivot * step, dtype)
    size = cabs(z)
    z = make_complex128(z.real / size, -z.imag / size)
    turn(x, count, step, dtype, z)
    put_number(x, pivot * step, dtype, make_complex128(size, 0))
    return z


cdef void turn(char* x, Size count, Size step, int dtype, complex128 factor) noexcept nogil:
    cdef Size place
    for place in range(count):
        put_number(x, place * step, dtype, number_at(x, place * step, dtype) * factor)


cdef int infer_eigen(Call* call, bint hermitian) noexcept nogil:
    cdef const Tensor* x = call.inputs[0]
    cdef Size sizes[3]
    if check_matrices(call, x, sizes, True) < 0:
        return -1
    cdef Size n = sizes[0]
    cdef int dtype = x.dtype if hermitian else promote(x.dtype, COMPLEX64)
    set_stacked(call.outputs[0], x, part_dtype(dtype) if hermitian else dtype, 1, n, 0)
    if call.output_count == 1:
        return 0
    set_stacked(call.outputs[1], x, dtype, 2, n, n)
    return check_entries(call, x, (2.0 * n + 6) * n + 1 if hermitian and n > 0 else 0)


cdef int infer_eigh(Call* call) noexcept nogil:
    return infer_eigen(call, True)


cdef int infer_eig(Call* call) noexcept nogil:
    return infer_eigen(call, False)


cdef int solve_eigh(const MatrixBatch* s, LapackArgs* p, Size index) noexcept nogil:
    cdef Size column
    if not load_lower(s, p, index):
        return NOT_FINITE
    if syevd(p):
        return NO_CONVERGENCE
    memcpy(result_at(s, 0, index, p.n), p.values, p.n * itemsize(part_dtype(p.dtype)))
    for column in range(p.width if p.dtype >= COMPLEX64 else 0):
        fix_phase(p.a + column * p.n * itemsize(p.dtype), p.n, 1, p.dtype)
    if p.width:
        deliver_matrix(s, 1, index, p.a, p.n)
    return SOLVED


cdef int execute_eigh(Call* call) noexcept nogil:
    cdef MatrixBatch s
    cdef LapackArgs* p = &s.problem
    if not begin_stack(&s, call, solve_eigh):
        return -1 if call.error else 0
    p.width = p.n if call.output_count == 2 else 0
    p.integer_size = 3 + 5 * p.n
    p.real_size = 1 + (5 + 2 * p.width) * p.n if p.dtype >= COMPLEX64 else 0
    ask_for_work(p, syevd)
    return run_stack(&s, call)


cdef void unpack_pairs(const MatrixBatch* s, const LapackArgs* p, Size index) noexcept nogil:
    """For a real matrix, LAPACK keeps the two parts of a conjugate pair's vector in its two columns."""
    cdef char* values = result_at(s, 0, index, p.n)
    cdef char* vectors = result_at(s, 1, index, <Size>p.n * p.n) if p.width else NULL
    cdef Size row, column, first
    cdef double height, other
    for column in range(p.n):
        height = number_at(p.reals, column, p.dtype).real
        put_number(values, column, p.dtype + 2, make_complex128(number_at(p.values, column, p.dtype).real, height))
        first = (column - 1 if height < 0 else column) * p.n
        for row in range(p.width):
            other = math.copysign(1, height) * number_at(p.b, first + p.n + row, p.dtype).real if height else 0
            put_number(
                vectors, row * p.n + column, p.dtype + 2,
                make_complex128(number_at(p.b, first + row, p.dtype).real, other)
            )


cdef void rescale(char* x, Size count, int dtype, int exponent) noexcept nogil:
    cdef Size place
    for place in range(count if exponent else 0):
        put_number(x, place, dtype, times_power_of_2(number_at(x, place, dtype), exponent))


cdef int excess_exponent(const LapackArgs* p) noexcept nogil:
    """The power of 2 that brings a matrix into the range in which geev does not scale it.

    The geev of some SciPy releases does not undo its own scaling, and so gives wrong eigenvalues.
    """
    cdef int exponent, dtype = part_dtype(p.dtype), limit = 36 if dtype == FLOAT32 else 450
    cdef Size place
    cdef double largest = 0
    for place in range(<Size>p.n * p.n * (itemsize(p.dtype) // itemsize(dtype))):
        largest = max(largest, math.fabs(number_at(p.a, place, dtype).real))
    math.frexp(largest, &exponent)
    return exponent - limit if exponent > limit else exponent if exponent < -limit else 0


cdef int solve_eig(const MatrixBatch* s, LapackArgs* p, Size index) noexcept nogil:
    cdef char* values = result_at(s, 0, index, p.n)
    load_matrix(s, 0, index, p.a, p.n, p.n)
    if not all_finite(p.a, <Size>p.n * p.n, p.dtype):
        return NOT_FINITE
    cdef int exponent = excess_exponent(p)
    rescale(p.a, <Size>p.n * p.n, p.dtype, -exponent)
    if geev(p):
        return NO_CONVERGENCE
    if p.dtype < COMPLEX64:
        unpack_pairs(s, p, index)
    else:
        memcpy(values, p.values, p.n * itemsize(p.dtype))
        if p.width:
            deliver_matrix(s, 1, index, p.b, p.n)
    rescale(values, p.n, s.call.outputs[0].dtype, exponent)
    return SOLVED


cdef int execute_eig(Call* call) noexcept nogil:
    cdef MatrixBatch s
    if not begin_stack(&s, call, solve_eig):
        return -1 if call.error else 0
    s.problem.width, s.problem.real_size = s.problem.n if call.output_count == 2 else 0, 2 * s.problem.n
    ask_for_work(&s.problem, geev)
    return run_stack(&s, call)


cdef inline double svd_reals(double m, double n, bint vectors) noexcept nogil:
    """The real work space that LAPACK prescribes for complex matrices; real ones need less in all."""
    cdef double k = min(m, n)
    return k * max(5 * k + 7, 2 * max(m, n) + 2 * k + 1) if vectors else 7 * k


cdef int infer_svd(Call* call) noexcept nogil:
    """With three outputs, attribute 1 asks for square U and Vh."""
    cdef const Tensor* x = call.inputs[0]
    cdef Size sizes[3]
    if check_matrices(call, x, sizes, False) < 0:
        return -1
    set_stacked(call.outputs[call.output_count // 2], x, part_dtype(x.dtype), 1, sizes[2], 0)
    if call.output_count == 1:
        return 0
    cdef bint full = call.attrs[1].value
    cdef double m = max(sizes[0], 0), n = max(sizes[1], 0), k = min(m, n)
    set_stacked(call.outputs[0], x, x.dtype, 2, sizes[0], sizes[0] if full else sizes[2])
    set_stacked(call.outputs[2], x, x.dtype, 2, sizes[1] if full else sizes[2], sizes[1])
    cdef double work = svd_reals(m, n, True) if x.dtype >= COMPLEX64 else (4 * k + 7) * k + max(m, n)
    return check_entries(call, x, max(work, max(m, n) * max(m, n) if full else 0))


cdef int factor_svd(const MatrixBatch* s, LapackArgs* p, Size index) noexcept nogil:
    cdef Size place, size = itemsize(p.dtype)
    cdef complex128 factor
    load_matrix(s, 0, index, p.a, p.m, p.n)
    if not all_finite(p.a, <Size>p.m * p.n, p.dtype):
        return NOT_FINITE
    if not p.k:
        set_identity(p.b, p.width, p.dtype)
        set_identity(p.c, p.height, p.dtype)
    elif gesdd(p):
        return NO_CONVERGENCE
    memcpy(result_at(s, s.call.output_count // 2, index, p.k), p.values, p.k * itemsize(part_dtype(p.dtype)))
    if s.call.output_count == 1:
        return SOLVED
    for place in range(p.k if p.dtype >= COMPLEX64 else 0):
        factor = fix_phase(p.c + place * size, p.n, p.height, p.dtype)
        turn(p.b + place * p.m * size, p.m, 1, p.dtype, make_complex128(factor.real, -factor.imag))
    deliver_matrix(s, 0, index, p.b, p.m)
    deliver_matrix(s, 2, index, p.c, p.height)
    return SOLVED


cdef int execute_svd(Call* call) noexcept nogil:
    cdef MatrixBatch s
    cdef LapackArgs* p = &s.problem
    cdef int rank = call.inputs[0].rank
    if not begin_stack(&s, call, factor_svd):
        return -1 if call.error else 0
    if call.output_count == 3:
        p.width, p.height = call.outputs[0].shape[rank - 1], call.outputs[2].shape[rank - 2]
    p.integer_size = 8 * p.k
    p.real_size = <int>svd_reals(p.m, p.n, p.width > 0) if p.dtype >= COMPLEX64 else 0
    ask_for_work(p, gesdd)
    return run_stack(&s, call)


define("qr", infer_qr, execute_qr).outputs = 2
define("qr_r", infer_qr, execute_qr)
define("eigh", infer_eigh, execute_eigh).outputs = 2
define("eigvalsh", infer_eigh, execute_eigh)
define("eig", infer_eig, execute_eig).outputs = 2
define("eigvals", infer_eig, execute_eig)
define("svd", infer_svd, execute_svd).outputs = 3
define("svdvals", infer_svd, execute_svd)
