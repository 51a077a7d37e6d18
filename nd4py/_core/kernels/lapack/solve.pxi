# Linear systems, inverses, determinants and Cholesky's factor.

cdef int infer_square(Call* call) noexcept nogil:
    cdef Size sizes[3]
    if check_matrices(call, call.inputs[0], sizes, True) < 0:
        return -1
    set_stacked(call.outputs[0], call.inputs[0], call.inputs[0].dtype, 2, sizes[0], sizes[0])
    return 0


cdef int infer_solve(Call* call) noexcept nogil:
    cdef const Tensor* a = call.inputs[0]
    cdef const Tensor* b = call.inputs[1]
    cdef Tensor* out = call.outputs[0]
    cdef Size left[3]
    cdef Size right[3]
    cdef int axis
    if check_matrices(call, a, left, True) < 0 or check_matrices(call, b, right, False) < 0:
        return -1
    if a.dtype != b.dtype:
        return fail(call, DTYPE_ERROR, "both sides must have one type, got %D and %D", a.dtype, b.dtype)
    if not unify(&left[0], right[0]):
        return fail(call, SHAPE_ERROR, "both sides must have equally many rows, got shapes %S and %S", a, b)
    out.dtype, out.rank = a.dtype, max(a.rank, b.rank)
    for axis in range(out.rank):
        out.shape[axis] = 1
    if not (
        broadcast_into(out.shape, out.rank - 2, a, a.rank - 2)
        and broadcast_into(out.shape, out.rank - 2, b, b.rank - 2)
    ):
        return fail(call, SHAPE_ERROR, "the stacks must broadcast together, got shapes %S and %S", a, b)
    out.shape[out.rank - 2], out.shape[out.rank - 1] = left[0], right[1]
    return 0


cdef inline bint avoids_lapack(const LapackArgs* p) noexcept nogil:
    return p.n <= TINY_MATRIX or has_subnormal_pivot(p)


cdef inline bint substitutes_itself(const LapackArgs* p) noexcept nogil:
    """OpenBLAS wakes its threads for a substitution of any size, which takes milliseconds on a busy machine."""
    return max(p.n, p.width) <= SMALL_MATRIX or avoids_lapack(p)


cdef int factor_lu(const MatrixBatch* s, LapackArgs* p, Size index) noexcept nogil:
    """SOLVED or SINGULAR; NOT_FINITE if NaN may have misled the search for pivots."""
    cdef int info = 0
    if p.n > TINY_MATRIX:
        load_matrix(s, 0, index, p.a, p.n, p.n)
        info = getrf(p)
    if avoids_lapack(p):
        load_matrix(s, 0, index, p.a, p.n, p.n)
        info = small_getrf(p)
    if not info:
        return SOLVED
    return SINGULAR if all_finite(p.a, <Size>p.n * p.n, p.dtype) else NOT_FINITE


cdef int solve_one(const MatrixBatch* s, LapackArgs* p, Size index) noexcept nogil:
    """Without a second input it inverts."""
    cdef Size place, offset = iter_get_offset(&s.batches[0], index)
    cdef int state = SOLVED
    if offset != p.factored:  # a broadcast matrix is factored once
        state = factor_lu(s, p, index)
        p.factored = offset if state == SOLVED else NOTHING_FACTORED
    if state == SINGULAR:
        return SINGULAR
    if s.call.input_count == 2:
        load_matrix(s, 1, index, p.b, p.n, p.width)
    else:
        set_identity(p.b, p.n, p.dtype)
    if state == SOLVED and substitutes_itself(p):
        small_getrs(p)
    elif state == SOLVED:
        getrs(p)
    else:
        for place in range(<Size>p.n * p.width):
            put_number(p.b, place, p.dtype, make_complex128(math.NAN, math.NAN))
    deliver_matrix(s, 0, index, p.b, p.n)
    return SOLVED


cdef int solve_triangle(const MatrixBatch* s, LapackArgs* p, Size index) noexcept nogil:
    """Attributes 1 and 2 say that the triangle is the lower one, and that its diagonal is ones."""
    cdef Size place
    cdef bint unit = s.call.attrs[2].value
    load_matrix(s, 0, index, p.a, p.n, p.n)
    load_matrix(s, 1, index, p.b, p.n, p.width)
    for place in range(0 if unit else p.n):
        if number_at(p.a, place * (p.n + 1), p.dtype) == 0:
            return SINGULAR
    if substitutes_itself(p):
        small_trtrs(p, s.call.attrs[1].value, unit)
    else:
        trtrs(p, s.call.attrs[1].value, unit)
    deliver_matrix(s, 0, index, p.b, p.n)
    return SOLVED


cdef int execute_system(Call* call, Method method) noexcept nogil:
    cdef MatrixBatch s
    if not begin_stack(&s, call, method):
        return -1 if call.error else 0
    s.problem.width = call.outputs[0].shape[call.outputs[0].rank - 1]
    return run_stack(&s, call)


cdef int execute_solve(Call* call) noexcept nogil:
    return execute_system(call, solve_one)


cdef int execute_solve_triangular(Call* call) noexcept nogil:
    return execute_system(call, solve_triangle)


cdef int infer_determinant(Call* call) noexcept nogil:
    """With two outputs, these are the sign and the logarithm of the magnitude."""
    cdef const Tensor* x = call.inputs[0]
    cdef Size place
    cdef Size sizes[3]
    if check_matrices(call, x, sizes, True) < 0:
        return -1
    for place in range(call.output_count):
        set_stacked(call.outputs[place], x, part_dtype(x.dtype) if place else x.dtype, 0, 0, 0)
    return 0


cdef inline complex128 times_power_of_2(complex128 z, int exponent) noexcept nogil:
    return make_complex128(math.ldexp(z.real, exponent), math.ldexp(z.imag, exponent))


cdef inline complex128 rescale_factor(complex128 z, int* exponent) noexcept nogil:
    """Move a power of 2 to `exponent`, if a product of two such numbers could leave the range."""
    cdef double size = math.fmax(math.fabs(z.real), math.fabs(z.imag))
    cdef int own = 0
    if 1e-100 < size < 1e100 or not math.isfinite(size):
        return z
    math.frexp(size, &own)
    exponent[0] += own
    return times_power_of_2(z, -own)


cdef int compute_determinant(const MatrixBatch* s, LapackArgs* p, Size index) noexcept nogil:
    cdef int place, exponent = 0, state = factor_lu(s, p, index)
    cdef double size, start = 1 if state == SOLVED else 0 if state == SINGULAR else math.NAN
    cdef complex128 pivot, product = make_complex128(start, 0)
    for place in range(p.n if state == SOLVED else 0):
        pivot = rescale_factor(number_at(p.a, <Size>place * (p.n + 1), p.dtype), &exponent)
        pivot = pivot if p.integers[place] == place + 1 else -pivot
        product = product * pivot if p.dtype >= COMPLEX64 else make_complex128(product.real * pivot.real, 0)
        product = rescale_factor(product, &exponent)
    if s.call.output_count == 1:
        put_number(s.call.outputs[0].data, index, p.dtype, times_power_of_2(product, exponent) if exponent else product)
        return SOLVED
    size = cabs(product)
    if p.dtype < COMPLEX64 and size > 0:
        product = make_complex128(math.copysign(1, product.real), 0)
    elif size != 0:
        product = make_complex128(product.real / size, product.imag / size)
    put_number(s.call.outputs[0].data, index, p.dtype, product)
    size = math.log(size) + exponent * math.M_LN2
    put_number(s.call.outputs[1].data, index, part_dtype(p.dtype), make_complex128(size, 0))
    return SOLVED


cdef int execute_determinant(Call* call) noexcept nogil:
    cdef MatrixBatch s
    return run_stack(&s, call) if begin_stack(&s, call, compute_determinant) else -1 if call.error else 0


cdef bint load_lower(const MatrixBatch* s, LapackArgs* p, Size index) noexcept nogil:
    """Load the lower triangle, with zeros above it; false if it is not finite."""
    cdef Size column, size = itemsize(p.dtype)
    load_matrix(s, 0, index, p.a, p.n, p.n)
    for column in range(p.n):
        memset(p.a + column * p.n * size, 0, column * size)
    return all_finite(p.a, <Size>p.n * p.n, p.dtype)


cdef int factor_cholesky(const MatrixBatch* s, LapackArgs* p, Size index) noexcept nogil:
    if not load_lower(s, p, index):
        return NOT_FINITE
    if potrf(p) or not all_finite(p.a, <Size>p.n * p.n, p.dtype):  # an overflow can hide a negative pivot
        return INDEFINITE
    deliver_matrix(s, 0, index, p.a, p.n)
    return SOLVED


cdef int execute_cholesky(Call* call) noexcept nogil:
    cdef MatrixBatch s
    return run_stack(&s, call) if begin_stack(&s, call, factor_cholesky) else -1 if call.error else 0


define("solve", infer_solve, execute_solve)
define("inv", infer_square, execute_solve)
define("solve_triangular", infer_solve, execute_solve_triangular)
define("det", infer_determinant, execute_determinant)
define("slogdet", infer_determinant, execute_determinant).outputs = 2
define("cholesky", infer_square, execute_cholesky)
