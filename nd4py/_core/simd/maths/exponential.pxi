# Exponentials and logarithms without branches, so that their loops vectorise.

cdef inline floating ln2_high(floating _like) noexcept nogil:
    """ln 2 with enough trailing zeros that its product with any exponent is exact."""
    return <floating>(0.693359375 if floating is float32 else 0.6931471803691238)


cdef inline floating ln2_low(floating _like) noexcept nogil:
    return <floating>(-2.1219444005469057e-4 if floating is float32 else 1.9082149292705877e-10)


cdef inline floating replace_if(floating x, bint condition, double value) noexcept nogil:
    """`value if condition else x`. On a branch to a constant, GCC would work out all that follows twice."""
    cdef uint32 narrow = -<uint32>condition
    cdef uint64 wide = -<uint64>condition
    if floating is float32:
        return real32(bits32(<float32>value) & narrow | bits32(x) & ~narrow)
    else:
        return real64(bits64(value) & wide | bits64(x) & ~wide)


cdef inline floating at_most(floating x, double limit) noexcept nogil:
    return replace_if(x, x > <floating>limit, limit)


cdef inline floating clamp(floating x, double low, double high) noexcept nogil:
    return replace_if(at_most(x, high), x < <floating>low, low)


cdef inline floating cap(floating x, double limit) noexcept nogil:
    """A cheaper `at_most` for x >= 0, which need not keep a NaN."""
    if floating is float32:
        return real32(min(bits32(x), bits32(<float32>limit)))
    else:
        return at_most(x, limit)


cdef inline floating exponent_shifter(floating _like) noexcept nogil:
    """Adding this leaves a whole number, plus twice the exponent bias, in the low bits."""
    return <floating>(12583166.0 if floating is float32 else 6755399441057790.0)


cdef inline floating times_power_of_2(floating p, floating shifted, int more) noexcept nogil:
    """p * 2^(k + more), for a shifted k. It goes in as two halves, so it may overflow or be subnormal."""
    cdef uint32 narrow
    cdef uint64 wide
    if floating is float32:
        narrow = bits32(shifted) + more
        return p * real32(narrow >> 1 << 23) * real32((narrow + 1) >> 1 << 23)
    else:
        wide = bits64(shifted) + more
        return p * real64(wide >> 1 << 52) * real64((wide + 1) >> 1 << 52)


cdef inline floating exp_rest(floating r) noexcept nogil:
    """Fitted to (exp(r) - 1 - r) / r^2, for |r| <= ln(2) / 2."""
    cdef floating p
    if floating is float32:
        return quadratic(r, quadratic(r, 0.0013862157, 0.008366693, 0.04166753), 0.16666542, 0.49999997)
    else:
        p = quadratic(r, 2.0886684693563505e-09, 2.5109185938735996e-08, 2.755736178023577e-07)
        p = cubic(r, p, 2.7557243776384498e-06, 2.4801587227621047e-05, 0.00019841269886570426)
        p = cubic(r, p, 0.0013888888888928337, 0.008333333333321443, 0.0416666666666666)
        return quadratic(r, p, 0.16666666666666677, 0.5)


cdef inline floating reduce_exponent(floating x, floating* shifted) noexcept nogil:
    """Give x - k ln(2) for the nearest whole k, and set k, shifted."""
    shifted[0] = madd(x, 1.4426950408889634, exponent_shifter(x))
    cdef floating k = shifted[0] - exponent_shifter(x)
    return madd(k, -ln2_low(x), madd(k, -ln2_high(x), x))


cdef inline floating exp_with_scale(floating x, floating tail, int doublings) noexcept nogil:
    cdef double limit = 105.0 if floating is float32 else 750.0
    cdef floating shifted
    cdef floating r = reduce_exponent(clamp(x, -limit, limit), &shifted) + tail
    # Intel's CPUs take a hundred cycles to underflow, as they would for each masked score of a softmax.
    cdef floating p = replace_if(quadratic(r, exp_rest(r), 1.0, 1.0), x < <floating>-limit, 0.0)
    return times_power_of_2(p, shifted, doublings)


cdef inline floating exp_of_sum(floating x, floating tail) noexcept nogil:
    """exp(x + tail), where `tail` is below the last digit of x."""
    return exp_with_scale(x, tail, 0)


cdef inline int64 rarity_for_exp(floating x) noexcept nogil:
    return headroom(x, <floating>(86.0 if floating is float32 else 700.0))


cdef inline floating quick_exp(floating x) noexcept nogil:
    cdef floating shifted
    cdef floating r = reduce_exponent(x, &shifted), p = quadratic(r, exp_rest(r), 1.0, 1.0)
    if floating is float32:
        return real32(bits32(p) + (bits32(shifted) - 254 << 23))
    else:
        return real64(bits64(p) + (bits64(shifted) - 2046 << 52))


cdef inline floating op_exp(floating x) noexcept nogil:  # cost 6, quick
    return exp_of_sum(x, <floating>-0.0)  # the compiler drops an addition of -0, but not of +0


cdef inline floating op_exp2(floating x) noexcept nogil:  # cost 6
    cdef double limit = 152.0 if floating is float32 else 1080.0
    x = clamp(x, -limit, limit)
    cdef floating shifted = x + exponent_shifter(x)
    cdef floating r = (x - (shifted - exponent_shifter(x))) * <floating>0.6931471805599453
    return times_power_of_2(quadratic(r, exp_rest(r), 1.0, 1.0), shifted, 0)


cdef inline floating half_expm1(floating x) noexcept nogil:
    """(exp(x) - 1) / 2 for x > -50. Far from 0 it is only as good as tanh and erf need; past 40, merely huge."""
    cdef floating shifter = <floating>(12583038.0 if floating is float32 else 6755399441056766.0)  # the bias, less 1
    cdef floating shifted = cap(madd(x, 1.4426950408889634, shifter), shifter + 60.0), k = shifted - shifter
    cdef floating r = madd(k, -0.6931471805599453, x), scale, lost
    if floating is float32:
        scale, lost = real32(bits32(shifted) << 23), k * <floating>1.9046542e-09
    else:
        scale, lost = real64(bits64(shifted) << 52), k * -2.3190468138462996e-17
    if floating is float32 and HAS_FMA:
        return madd(scale, madd(exp_rest(r), r * r, r), scale - <floating>0.5)
    return madd(scale, madd(exp_rest(r), r * r, lost), madd(scale, r, scale - <floating>0.5))


cdef inline floating op_expm1(floating x) noexcept nogil:  # cost 8
    cdef floating shifted
    cdef floating r = reduce_exponent(clamp(x, -40.0, 89.0 if floating is float32 else 710.0), &shifted)
    cdef floating scale = times_power_of_2(<floating>1, shifted, -1)  # 2^k itself may overflow
    cdef floating half = madd(scale, madd(exp_rest(r), r * r, r), scale - <floating>0.5)
    return x if magnitude(x) < <floating>1e-30 else half + half


cdef inline floating split_normal(floating x, floating* k) noexcept nogil:
    """Give m in [sqrt(1/2), sqrt(2)) and set k, such that a positive x that is not subnormal is m * 2^k."""
    cdef uint32 narrow
    cdef uint64 wide
    if floating is float32:
        narrow = bits32(x) + (0x3F800000U - 0x3F3504F3U)
        k[0] = <float32>(<int32>(narrow >> 23) - 127)
        return real32((narrow & 0x007FFFFFU) + 0x3F3504F3U)
    else:
        wide = bits64(x) + (0x3FF0000000000000ULL - 0x3FE6A09E667F3BCDULL)
        k[0] = real64(wide >> 52 | 0x4330000000000000ULL) - (4503599627370496.0 + 1023.0)
        return real64((wide & 0x000FFFFFFFFFFFFFULL) + 0x3FE6A09E667F3BCDULL)


cdef inline floating split_exponent(floating x, floating* k) noexcept nogil:
    cdef floating least = <floating>(1e-30 if floating is float32 else 1e-300)
    cdef bint tiny = x < least
    x = split_normal(<floating>(x * <floating>18446744073709551616.0 if tiny else x), k)
    k[0] -= <floating>(64.0 if tiny else 0.0)
    return x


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


cdef inline floating log_rest(floating f, floating correction) noexcept nogil:
    """log(1 + f) - f + correction, through log(1 + f) = 2 atanh(s) with s = f / (2 + f)."""
    cdef floating s = f / (f + <floating>2)
    cdef floating z = s * s
    # 2s is f - sf. Keeping the exact f apart leaves the rounding errors in a small term.
    return madd(s, madd(madd(atanh_rest(z), z, 2.0 / 3.0), z, -f), correction)


cdef inline floating with_log_limits(floating result, floating x) noexcept nogil:
    result = result if x < <floating>math.INFINITY else x
    result = <floating>math.NAN if x < 0 else result
    return <floating>-math.INFINITY if x == 0 else result


cdef inline floating log_of_parts(floating m, floating k, floating correction) noexcept nogil:
    cdef floating f = m - <floating>1
    return madd(k, ln2_high(m), f + madd(k, ln2_low(m), log_rest(f, correction)))


cdef inline floating log_plus(floating x, floating correction) noexcept nogil:
    cdef floating k
    cdef floating m = split_exponent(x, &k)
    return with_log_limits(log_of_parts(m, k, correction), x)


cdef inline int64 rarity_for_log(floating x) noexcept nogil:
    """Negative unless x is positive, finite and not subnormal."""
    if floating is float32:
        return <int32>((bits32(x) - 0x00800000U) | (bits32(x) + 0x00800000U))
    else:
        return <int64>((bits64(x) - 0x0010000000000000ULL) | (bits64(x) + 0x0010000000000000ULL))


cdef inline floating quick_log(floating x) noexcept nogil:
    cdef floating k
    cdef floating m = split_normal(x, &k)
    return log_of_parts(m, k, <floating>0)


cdef inline floating op_log(floating x) noexcept nogil:  # cost 6, quick
    return log_plus(x, <floating>0)


cdef inline floating op_log1p(floating x) noexcept nogil:  # cost 8
    cdef floating rounded = x + <floating>1
    cdef floating result = log_plus(rounded, (x - (rounded - <floating>1)) / rounded)
    return x if rounded == 1 else result


cdef inline floating op_log2(floating x) noexcept nogil:  # cost 6
    cdef floating k
    cdef floating f = split_exponent(x, &k) - <floating>1
    cdef floating small = f * <floating>(1.925963033500011e-08 if floating is float32 else 2.0355273740931033e-17)
    small = madd(log_rest(f, <floating>0), 1.4426950408889634, small)
    return with_log_limits(<floating>(k + madd(f, 1.4426950408889634, small)), x)


cdef inline floating op_log10(floating x) noexcept nogil:  # cost 6
    cdef floating k
    cdef floating f = split_exponent(x, &k) - <floating>1
    # log10(2) is in two parts, of which the first has exact products with k.
    cdef floating whole = k * <floating>(0.301025390625 if floating is float32 else 0.3010299956640665)
    cdef floating small = k * <floating>(4.605039066518657e-06 if floating is float32 else -8.532344317057107e-14)
    small = madd(f, -1.0103049952192578e-08 if floating is float32 else 1.098319650216765e-17, small)
    small = madd(log_rest(f, <floating>0), 0.4342944819032518, small)
    return with_log_limits(<floating>(whole + madd(f, 0.4342944819032518, small)), x)
