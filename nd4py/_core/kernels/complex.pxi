# Element-wise functions of complex numbers, on the C library. They would gain little from wider
# vectors, so they are compiled once. The convention is that of simd/loops.pxi.

from libc cimport math

cdef extern from "<complex.h>" nogil:
    double cabs(complex128 z)
    complex128 cexp(complex128 z)
    complex128 clog(complex128 z)
    complex128 csqrt(complex128 z)
    complex128 ctanh(complex128 z)
    complex128 cpow(complex128 z, complex128 power)


cdef inline complexes op_add(complexes a, complexes b) noexcept nogil:  # reduces, cost 2
    return a + b


cdef inline complexes op_subtract(complexes a, complexes b) noexcept nogil:
    return a - b


cdef inline complexes op_multiply(complexes a, complexes b) noexcept nogil:
    return a * b


cdef inline complexes op_divide(complexes a, complexes b) noexcept nogil:
    return a / b


cdef inline complexes op_negative(complexes z) noexcept nogil:
    return -z


cdef inline complexes op_square(complexes z) noexcept nogil:
    return z * z


cdef inline float32 op_abs__single(complex64 z) noexcept nogil:
    return <float32>cabs(z)


cdef inline float64 op_abs__double(complex128 z) noexcept nogil:
    return cabs(z)


cdef inline complexes op_sqrt(complexes z) noexcept nogil:
    return <complexes>csqrt(z)


cdef inline complexes op_exp(complexes z) noexcept nogil:
    return <complexes>cexp(z)


cdef inline complexes op_log(complexes z) noexcept nogil:
    return <complexes>clog(z)


cdef inline complexes op_tanh(complexes z) noexcept nogil:
    return <complexes>ctanh(z)


cdef inline complexes op_pow(complexes z, complexes power) noexcept nogil:
    cdef complex128 result = 1, factor = z
    if power.imag != 0 or not math.fabs(power.real) < 100 or power.real != <int>power.real:
        return <complexes>cpow(z, power)
    cdef int remaining = <int>math.fabs(power.real)  # repeated squaring keeps 1j ** 2 exact
    while remaining:
        if remaining & 1:
            result = result * factor
        factor = factor * factor
        remaining >>= 1
    return <complexes>(1 / result if power.real < 0 else result)


cdef inline bool8 op_equal(complexes a, complexes b) noexcept nogil:
    return a == b


cdef inline bool8 op_not_equal(complexes a, complexes b) noexcept nogil:
    return a != b


cdef inline bool8 op_isnan(complexes z) noexcept nogil:
    return z != z


cdef inline bool8 op_isfinite(complexes z) noexcept nogil:
    return math.isfinite(z.real) and math.isfinite(z.imag)


cdef inline complexes op_where(bool8 condition, complexes a, complexes b) noexcept nogil:
    return a if condition else b
