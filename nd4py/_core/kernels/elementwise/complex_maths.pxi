# The elementary functions of complex numbers, on the C library, whose branch cuts and special values
# are nearly all the standard's.

cdef extern from "<complex.h>" nogil:
    complex128 csqrt(complex128 z)
    complex128 cexp(complex128 z)
    complex128 clog(complex128 z)
    complex128 csin(complex128 z)
    complex128 ccos(complex128 z)
    complex128 ctan(complex128 z)
    complex128 casin(complex128 z)
    complex128 cacos(complex128 z)
    complex128 catan(complex128 z)
    complex128 csinh(complex128 z)
    complex128 ccosh(complex128 z)
    complex128 ctanh(complex128 z)
    complex128 casinh(complex128 z)
    complex128 cacosh(complex128 z)
    complex128 catanh(complex128 z)


cdef inline complexes op_sqrt(complexes z) noexcept nogil:
    return narrow_complex[complexes](csqrt(widen_complex(z)), z)


cdef inline complexes op_exp(complexes z) noexcept nogil:
    return narrow_complex[complexes](cexp(widen_complex(z)), z)


cdef inline complexes op_log(complexes z) noexcept nogil:
    return narrow_complex[complexes](clog(widen_complex(z)), z)


cdef inline complexes op_sin(complexes z) noexcept nogil:
    return narrow_complex[complexes](csin(widen_complex(z)), z)


cdef inline complexes op_cos(complexes z) noexcept nogil:
    return narrow_complex[complexes](ccos(widen_complex(z)), z)


cdef inline complexes op_tan(complexes z) noexcept nogil:
    return narrow_complex[complexes](ctan(widen_complex(z)), z)


cdef inline complexes op_asin(complexes z) noexcept nogil:
    return narrow_complex[complexes](casin(widen_complex(z)), z)


cdef inline complexes op_acos(complexes z) noexcept nogil:
    return narrow_complex[complexes](cacos(widen_complex(z)), z)


cdef inline complexes op_atan(complexes z) noexcept nogil:
    return narrow_complex[complexes](catan(widen_complex(z)), z)


cdef inline complexes op_sinh(complexes z) noexcept nogil:
    return narrow_complex[complexes](csinh(widen_complex(z)), z)


cdef inline complexes op_cosh(complexes z) noexcept nogil:
    return narrow_complex[complexes](ccosh(widen_complex(z)), z)


cdef inline complexes op_tanh(complexes z) noexcept nogil:
    cdef complex128 result = ctanh(widen_complex(z))
    if math.isinf(z.real):  # the standard's zero has the sign of y, and C's that of sin(2y)
        result = make_complex128(result.real, math.copysign(0, z.imag))
    return narrow_complex[complexes](result, z)


cdef inline complexes op_asinh(complexes z) noexcept nogil:
    return narrow_complex[complexes](casinh(widen_complex(z)), z)


cdef inline complexes op_acosh(complexes z) noexcept nogil:
    return narrow_complex[complexes](cacosh(widen_complex(z)), z)


cdef inline complexes op_atanh(complexes z) noexcept nogil:
    return narrow_complex[complexes](catanh(widen_complex(z)), z)


cdef inline complex128 scale_complex(complex128 z, double factor) noexcept nogil:
    return make_complex128(z.real * factor, z.imag * factor)


cdef inline complexes op_log2(complexes z) noexcept nogil:
    return narrow_complex[complexes](scale_complex(clog(widen_complex(z)), math.M_LOG2E), z)


cdef inline complexes op_log10(complexes z) noexcept nogil:
    return narrow_complex[complexes](scale_complex(clog(widen_complex(z)), math.M_LOG10E), z)


cdef inline complexes op_exp2(complexes z) noexcept nogil:
    if math.fabs(z.real) < 1000:  # the product of a large real part with ln(2) would lose digits
        return narrow_complex[complexes](
            scale_complex(cexp(make_complex128(0, z.imag * math.M_LN2)), math.exp2(z.real)), z
        )
    return narrow_complex[complexes](cexp(scale_complex(widen_complex(z), math.M_LN2)), z)


cdef inline complexes op_log1p(complexes z) noexcept nogil:
    cdef double x = z.real, y = z.imag
    cdef complex128 result = clog(make_complex128(1 + x, y))
    if math.fabs(x) < 0.5 and math.fabs(y) < 0.5:  # 1 + x has lost digits of x
        result = make_complex128(0.5 * math.log1p(x * (2 + x) + y * y), result.imag)
    return narrow_complex[complexes](result, z)


cdef inline complexes op_expm1(complexes z) noexcept nogil:
    cdef complex128 power = cexp(widen_complex(z))
    cdef double x = power.real - 1, sine
    if math.fabs(z.real) < 1:
        sine = math.sin(0.5 * z.imag)
        x = math.expm1(z.real) * math.cos(z.imag) + (0.0 - 2 * sine * sine)
    return narrow_complex[complexes](make_complex128(x, power.imag), z)
