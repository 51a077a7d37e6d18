# Gaussian elimination in the layout of LAPACK's getrf, getrs and trtrs. On tiny matrices it costs less
# than a call to them, and it divides where OpenBLAS takes reciprocals, which subnormal pivots spoil.

cdef enum:
    TINY_MATRIX = 8

ctypedef fused field:
    float32
    float64
    complex64
    complex128


cdef inline double pivot_size(field z) noexcept nogil:
    if field is float32 or field is float64:
        return math.fabs(z)
    else:
        return math.fabs(z.real) + math.fabs(z.imag)


cdef int eliminate(field* a, Size n, int* pivots) noexcept nogil:
    cdef Size step, row, column, best
    for step in range(n):
        best = step
        for row in range(step + 1, n):
            if pivot_size(a[step * n + row]) > pivot_size(a[step * n + best]):
                best = row
        pivots[step] = best + 1
        if pivot_size(a[step * n + best]) == 0:
            return step + 1
        for column in range(n):
            a[column * n + step], a[column * n + best] = a[column * n + best], a[column * n + step]
        for row in range(step + 1, n):
            a[step * n + row] = a[step * n + row] / a[step * n + step]
        for column in range(step + 1, n):
            for row in range(step + 1, n):
                a[column * n + row] = a[column * n + row] - a[step * n + row] * a[column * n + step]
    return 0


cdef void substitute(field* a, Size n, field* b, Size width, bint lower, bint unit) noexcept nogil:
    cdef Size count, step, row, column
    cdef field* x
    for column in range(width):
        x = b + column * n
        for count in range(n):
            step = count if lower else n - 1 - count
            if not unit:
                x[step] = x[step] / a[step * n + step]
            for row in range(step + 1 if lower else 0, n if lower else step):
                x[row] = x[row] - a[step * n + row] * x[step]


cdef void solve_factored(field* a, Size n, const int* pivots, field* b, Size width) noexcept nogil:
    cdef Size step, column
    cdef field* x
    for column in range(width):
        x = b + column * n
        for step in range(n):
            x[step], x[pivots[step] - 1] = x[pivots[step] - 1], x[step]
    substitute(a, n, b, width, True, True)
    substitute(a, n, b, width, False, False)


cdef int small_getrf(LapackArgs* p) noexcept nogil:
    if p.dtype == FLOAT32:
        return eliminate(<float32*>p.a, p.n, p.integers)
    if p.dtype == FLOAT64:
        return eliminate(<float64*>p.a, p.n, p.integers)
    if p.dtype == COMPLEX64:
        return eliminate(<complex64*>p.a, p.n, p.integers)
    return eliminate(<complex128*>p.a, p.n, p.integers)


cdef void small_getrs(LapackArgs* p) noexcept nogil:
    if p.dtype == FLOAT32:
        solve_factored(<float32*>p.a, p.n, p.integers, <float32*>p.b, p.width)
    elif p.dtype == FLOAT64:
        solve_factored(<float64*>p.a, p.n, p.integers, <float64*>p.b, p.width)
    elif p.dtype == COMPLEX64:
        solve_factored(<complex64*>p.a, p.n, p.integers, <complex64*>p.b, p.width)
    else:
        solve_factored(<complex128*>p.a, p.n, p.integers, <complex128*>p.b, p.width)


cdef void small_trtrs(LapackArgs* p, bint lower, bint unit) noexcept nogil:
    if p.dtype == FLOAT32:
        substitute(<float32*>p.a, p.n, <float32*>p.b, p.width, lower, unit)
    elif p.dtype == FLOAT64:
        substitute(<float64*>p.a, p.n, <float64*>p.b, p.width, lower, unit)
    elif p.dtype == COMPLEX64:
        substitute(<complex64*>p.a, p.n, <complex64*>p.b, p.width, lower, unit)
    else:
        substitute(<complex128*>p.a, p.n, <complex128*>p.b, p.width, lower, unit)


cdef bint has_subnormal_pivot(const LapackArgs* p) noexcept nogil:
    cdef double least = 2.0 ** -125 if part_dtype(p.dtype) == FLOAT32 else 2.0 ** -1021
    cdef Size place
    for place in range(p.n):
        if 0 < pivot_size(number_at(p.a, place * (p.n + 1), p.dtype)) < least:
            return True
    return False
