# Arithmetic on complex numbers. Their functions would gain little from wider vectors, so they are
# compiled once. The convention is that of simd/loops.pxi.

from libc cimport math

cdef extern from "<complex.h>" nogil:
    double cabs(complex128 z)
    complex128 cpow(complex128 z, complex128 power)


cdef inline complex128 widen_complex(complexes z) noexcept nogil:
    return make_complex128(z.real, z.imag)


cdef inline complexes narrow_complex(complex128 z, complexes _like) noexcept nogil:
    if complexes is complex64:
        return make_complex64(z.real, z.imag)
    else:
        return z


cdef inline complexes op_add(complexes a, complexes b) noexcept nogil:  # reduces, cost 2
    return a + b


cdef inline complexes op_subtract(complexes a, complexes b) noexcept nogil:
    return a - b


cdef inline bint fast_path_multiply(Size n, complexes* out, complexes* a, complexes* b) noexcept nogil:
    cdef complexes spare[BLOCK]
    cdef complexes* products = &spare[0] if out == a or out == b else out
    if not loops.multiply_pairs(<char*>products, <char*>a, <char*>b, n * sizeof(complexes), sizeof(complexes)):
        return False
    if products != out:
        memcpy(out, products, n * sizeof(complexes))
    return True


cdef inline complexes op_multiply(complexes a, complexes b) noexcept nogil:  # reduces, fast path
    return a * b


cdef inline complexes op_divide(complexes a, complexes b) noexcept nogil:
    cdef complexes z = a / b
    if z != z and b.imag == 0 and 0 < math.fabs(b.real) < 1 and math.isfinite(a.real) and math.isfinite(a.imag):
        # C's scaling overflows for a subnormal divisor.
        return narrow_complex[complexes](make_complex128(<double>a.real / b.real, <double>a.imag / b.real), z)
    return z


cdef inline complexes op_negative(complexes z) noexcept nogil:
    return -z


cdef inline complexes op_positive(complexes z) noexcept nogil:
    return z


cdef inline complexes op_reciprocal(complexes z) noexcept nogil:
    return narrow_complex[complexes](make_complex128(1, 0) / widen_complex(z), z)


cdef inline complexes op_rint(complexes z) noexcept nogil:
    return narrow_complex[complexes](make_complex128(math.rint(z.real), math.rint(z.imag)), z)


cdef inline complexes op_sign(complexes z) noexcept nogil:
    cdef double x = z.real, y = z.imag, size = max(math.fabs(x), math.fabs(y))
    if z != z or z == 0:
        x = y = 0 if z == 0 else math.NAN
        return narrow_complex[complexes](make_complex128(x, y), z)
    if math.isinf(x) != math.isinf(y):
        x, y = math.copysign(math.isinf(x) != 0, x), math.copysign(math.isinf(y) != 0, y)
    else:
        x, y = x / size, y / size  # the magnitude itself may overflow, or be subnormal
    size = math.hypot(x, y)
    return narrow_complex[complexes](make_complex128(x / size, y / size), z)


cdef inline complexes op_square(complexes z) noexcept nogil:
    return z * z


cdef inline bint uniform_pow(Size n, complexes* out, complexes* z, complexes power) noexcept nogil:
    if complexes is complex128:  # in single precision, the general form multiplies in double
        if power == 2:
            MULTIPLY.variants[COMPLEX128].loop(n, <char*>out, <char*>z, <char*>z, NULL)
            return True
    return False


cdef inline complexes op_pow(complexes z, complexes power) noexcept nogil:  # uniform
    cdef complex128 result = 1, factor = widen_complex(z)
    if power.imag != 0 or not math.fabs(power.real) < 100 or power.real != <int>power.real:
        return narrow_complex[complexes](cpow(factor, widen_complex(power)), z)
    cdef int remaining = <int>math.fabs(power.real)  # repeated squaring keeps 1j ** 2 exact
    while remaining:
        if remaining & 1:
            result = factor if result == 1 else result * factor  # 1 * (inf + 0j) has a NaN part
        factor = factor * factor
        remaining >>= 1
    return narrow_complex[complexes](1 / result if power.real < 0 else result, z)


cdef inline bool8 op_equal(complexes a, complexes b) noexcept nogil:
    return a == b


cdef inline bool8 op_not_equal(complexes a, complexes b) noexcept nogil:
    return a != b


cdef inline bool8 op_isnan(complexes z) noexcept nogil:
    return z != z


cdef inline bool8 op_isfinite(complexes z) noexcept nogil:
    return math.isfinite(z.real) and math.isfinite(z.imag)


cdef inline bool8 op_isinf(complexes z) noexcept nogil:
    return math.isinf(z.real) != 0 or math.isinf(z.imag) != 0


cdef inline complexes op_where(bool8 condition, complexes a, complexes b) noexcept nogil:
    return a if condition else b
