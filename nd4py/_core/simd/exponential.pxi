# exp, log and tanh without branches, so that their loops vectorise.
# Constants are cast to `floating` because Cython's literals are doubles.

cdef inline floating madd(floating a, double b, double c) noexcept nogil:
    if floating is float32:
        return fma32(a, <float32>b, <float32>c)
    else:
        return fma64(a, b, c)


cdef inline floating ln2_high(floating _like) noexcept nogil:
    """ln 2 with enough trailing zeros that its product with any exponent is exact."""
    return <floating>(0.693359375 if floating is float32 else 0.6931471803691238)


cdef inline floating ln2_low(floating _like) noexcept nogil:
    return <floating>(-2.1219444005469057e-4 if floating is float32 else 1.9082149292705877e-10)


cdef inline floating exp_of_sum(floating x, floating tail) noexcept nogil:
    """exp(x + tail), where `tail` is below the last digit of x."""
    cdef floating limit = <floating>(105.0 if floating is float32 else 750.0)
    # Adding this leaves a whole number, plus twice the exponent bias, in the low bits.
    cdef floating shifter = <floating>(12583166.0 if floating is float32 else 6755399441057790.0)
    x = limit if x > limit else x
    x = -limit if x < -limit else x
    cdef floating shifted = madd(x, 1.4426950408889634, shifter)
    cdef floating k = shifted - shifter
    cdef floating r = madd(k, -ln2_low(x), madd(k, -ln2_high(x), x)) + tail
    cdef floating p  # Taylor's series, on |r| <= ln(2) / 2
    if floating is float32:
        p = <floating>(1.0 / 5040.0)
    else:
        p = madd(madd(r, 1.0 / 6227020800.0, 1.0 / 479001600.0), r, 1.0 / 39916800.0)
        p = madd(madd(p, r, 1.0 / 3628800.0), r, 1.0 / 362880.0)
        p = madd(madd(p, r, 1.0 / 40320.0), r, 1.0 / 5040.0)
    p = madd(madd(madd(p, r, 1.0 / 720.0), r, 1.0 / 120.0), r, 1.0 / 24.0)
    p = madd(madd(p, r, 1.0 / 6.0), r, 0.5)
    p = madd(madd(p, r, 1.0), r, 1.0)
    # 2^k goes in as two halves, so that the result may overflow or be subnormal.
    if floating is float32:
        return p * real32(bits32(shifted) >> 1 << 23) * real32((bits32(shifted) + 1) >> 1 << 23)
    else:
        return p * real64(bits64(shifted) >> 1 << 52) * real64((bits64(shifted) + 1) >> 1 << 52)


cdef inline floating op_exp(floating x) noexcept nogil:  # cost 6
    return exp_of_sum(x, <floating>-0.0)  # the compiler drops an addition of -0, but not of +0


cdef inline floating split_exponent(floating x, floating* k) noexcept nogil:
    """Give m in [sqrt(1/2), sqrt(2)) and set k, such that a positive x is m * 2^k."""
    cdef uint32 narrow
    cdef uint64 wide
    cdef floating tiny = <floating>(1e-30 if floating is float32 else 1e-300)
    cdef floating lift = <floating>(64.0 if x < tiny else 0.0)
    x = x * <floating>18446744073709551616.0 if x < tiny else x
    if floating is float32:
        narrow = bits32(x) + (0x3F800000U - 0x3F3504F3U)
        k[0] = <float32>(<int32>(narrow >> 23) - 127) - lift
        return real32((narrow & 0x007FFFFFU) + 0x3F3504F3U)
    else:
        wide = bits64(x) + (0x3FF0000000000000ULL - 0x3FE6A09E667F3BCDULL)
        k[0] = real64(wide >> 52 | 0x4330000000000000ULL) - (4503599627370496.0 + 1023.0) - lift
        return real64((wide & 0x000FFFFFFFFFFFFFULL) + 0x3FE6A09E667F3BCDULL)


cdef inline floating atanh_rest(floating z) noexcept nogil:
    """(2 atanh(s) - 2s - 2s^3/3) / s^5 at z = s^2, for |s| < 0.172."""
    cdef floating p
    if floating is float32:
        p = <floating>(2.0 / 9.0)
    else:
        p = madd(madd(madd(z, 2.0 / 25.0, 2.0 / 23.0), z, 2.0 / 21.0), z, 2.0 / 19.0)
        p = madd(madd(madd(p, z, 2.0 / 17.0), z, 2.0 / 15.0), z, 2.0 / 13.0)
        p = madd(madd(p, z, 2.0 / 11.0), z, 2.0 / 9.0)
    return madd(madd(p, z, 2.0 / 7.0), z, 2.0 / 5.0)


cdef inline floating log_plus(floating x, floating correction) noexcept nogil:
    """log(x) + correction, through log(1 + f) = 2 atanh(s) with s = f / (2 + f)."""
    cdef floating k
    cdef floating f = split_exponent(x, &k) - <floating>1
    cdef floating s = f / (f + <floating>2)
    cdef floating z = s * s
    # 2s is f - sf. Keeping the exact f apart leaves the rounding errors in a small term.
    cdef floating small = madd(s, madd(madd(atanh_rest(z), z, 2.0 / 3.0), z, -f), correction)
    cdef floating result = madd(k, ln2_high(x), f + madd(k, ln2_low(x), small))
    result = result if x < <floating>math.INFINITY else x
    result = <floating>math.NAN if x < 0 else result
    return <floating>-math.INFINITY if x == 0 else result


cdef inline floating op_log(floating x) noexcept nogil:  # cost 6
    return log_plus(x, <floating>0)


cdef inline floating op_log1p(floating x) noexcept nogil:  # cost 8
    cdef floating rounded = x + <floating>1
    cdef floating result = log_plus(rounded, (x - (rounded - <floating>1)) / rounded)
    return x if rounded == 1 else result


cdef inline floating op_tanh(floating x) noexcept nogil:  # cost 8
    cdef floating size = magnitude(x), z = x * x, top, bottom
    # Near zero, a convergent of Lambert's continued fraction gives x - tanh(x).
    if floating is float32:
        top, bottom = madd(z, 14.0, 315.0), madd(madd(z, 15.0, 420.0), z, 945.0)
    else:
        top = madd(madd(z + 594.0, z, 45045.0), z, 675675.0)
        bottom = madd(madd(madd(z + 630.0, z, 51975.0), z, 945945.0), z, 2027025.0)
    cdef floating far = op_exp(size + size) + <floating>1
    cdef floating near = size * z * top
    cdef bint small = size < <floating>0.625
    top, bottom = near if small else <floating>2, bottom if small else far
    return with_sign(<floating>((size if small else <floating>1) - top / bottom), x)
