# Powers. exp(y log x) magnifies the error of log x up to 750 times, so the logarithm needs more
# digits than the result: float32 takes them from float64, and float64 from a pair of doubles.

cdef inline double product_error(double a, double b, double product) noexcept nogil:
    """a * b - product, exactly."""
    if HAS_FMA:
        return fma64(a, b, -product)
    cdef double a_high = real64((bits64(a) + 0x4000000ULL) & ~0x7FFFFFFULL), a_low = a - a_high
    cdef double b_high = real64((bits64(b) + 0x4000000ULL) & ~0x7FFFFFFULL), b_low = b - b_high
    return a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


cdef inline double long_log(double x, double* tail) noexcept nogil:
    """log(x) as the result plus `tail`, for a positive finite x."""
    cdef double k
    cdef double f = split_exponent(x, &k) - 1.0
    cdef double bottom = f + 2.0, inverse = 1.0 / bottom
    cdef double s = f * inverse, back = s * bottom
    cdef double s_low = (
        f - back - product_error(s, bottom, back) - s * (f - (bottom - 2.0))
    ) * inverse
    cdef double z = s * s, cube = z * s, term = cube * (2.0 / 3.0)
    cdef double cube_low = product_error(z, s, cube) + product_error(s, s, z) * s
    cdef double low = (
        product_error(cube, 2.0 / 3.0, term) + cube * 3.700743415417188e-17 + cube_low * (2.0 / 3.0)
        + 2.0 * s_low * (1.0 + z * (1.0 + z)) + cube * z * atanh_rest(z) + k * ln2_low(x)
    )
    cdef double series = 2.0 * s + term, whole = k * ln2_high(x), high = whole + series
    low += (2.0 * s - series + term) + (whole - high + series)
    tail[0] = high - (high + low) + low
    return high + low


cdef inline double short_power(double x, double y) noexcept nogil:
    """x ** y to 32 bits, for a positive finite x within the range of float32."""
    cdef double k, shifted
    cdef double m = split_normal(x, &k), s = (m - 1.0) / (m + 1.0), z = s * s
    cdef double series = quadratic(z, 2.0 / 15.0, 2.0 / 13.0, 2.0 / 11.0)
    series = quadratic(z, cubic(z, series, 2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0), 2.0 / 3.0, 2.0)
    cdef double r = reduce_exponent(clamp(y * madd(s, series, k * 0.6931471805599453), -110.0, 110.0), &shifted)
    series = cubic(r, quadratic(r, 1.0 / 40320.0, 1.0 / 5040.0, 1.0 / 720.0), 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0)
    return cubic(r, series, 0.5, 1.0, 1.0) * real64(bits64(shifted) - 1023 << 52)


cdef inline double positive_power(double x, double y) noexcept nogil:
    cdef double low
    cdef double high = long_log(x, &low)
    high = high if 0 < x < math.INFINITY else -math.INFINITY if x == 0 else x
    cdef double exponent = y * high
    cdef double tail = product_error(y, high, exponent) + y * low
    return exp_of_sum(exponent, tail if math.fabs(exponent) < 750 else 0.0)


cdef inline bint is_whole(floating size) noexcept nogil:
    return op_rint(size) == size


cdef inline floating op_pow(floating x, floating y) noexcept nogil:  # cost 32, uniform
    cdef floating size = magnitude(x), result
    if floating is float32:
        result = <float32>short_power(size, y)
        result = replace_if(result, (size == 0) | (size == <float32>math.INFINITY), 0.0)
        result = replace_if(result, size == (<float32>math.INFINITY if y > 0 else <float32>0), math.INFINITY)
        result = x if x != x else result
    else:
        result = positive_power(size, y)
    result = op_sqrt(size) if y == <floating>0.5 else result
    result = <floating>1 / size if y == -1 else result
    result = <floating>1 if size == 1 else result
    result = <floating>math.NAN if (y != y) & (x != 1) else result
    cdef bint whole = is_whole(magnitude(y))
    cdef bint odd = whole & (not is_whole(magnitude(<floating>(y * <floating>0.5))))
    result = with_sign(result, x) if odd else result
    result = <floating>math.NAN if (x < 0) & (size < <floating>math.INFINITY) & (not whole) else result
    # Exact, and the same bits as the cheaper ops that stand in for these exponents.
    result = x * x if y == 2 else result
    result = x if y == 1 else result
    return <floating>1 if y == 0 else result


cdef inline bint raise_positives(Size n, floating* out, const floating* x, floating power) noexcept nogil:
    """Without the tests for special values, if no base or exponent is one."""
    cdef int64 rare = 0
    cdef Size i
    for i in range(n):
        rare |= rarity_for_log[floating](x[i])
    if rare < 0 or power == 0 or power == 1 or not magnitude(power) < <floating>1e30:
        return False
    for i in range(n):
        if floating is float32:
            out[i] = <float32>short_power(x[i], power)
        else:
            out[i] = positive_power(x[i], power)
    return True


cdef inline bint uniform_pow(Size n, floating* out, floating* x, floating power) noexcept nogil:
    cdef floating root
    cdef Size i
    if power != 2 and power != 0.5 and power != -1:
        return raise_positives(n, out, x, power)
    if power == 2:
        for i in range(n):
            out[i] = x[i] * x[i]
    elif power == -1:
        for i in range(n):
            out[i] = <floating>1 / x[i]
    else:
        for i in range(n):
            root = op_sqrt(magnitude(x[i]))
            out[i] = <floating>math.NAN if (x[i] < 0) & (root < <floating>math.INFINITY) else root
    return True


cdef inline bint uniform_pow__integer(Size n, integer* out, integer* x, integer exponent) noexcept nogil:
    """With one exponent, a whole block takes each step together."""
    cdef integer powers[BLOCK]
    cdef integer* source
    cdef integer* target
    cdef Size i, count
    cdef int bit
    while n and exponent >= 2:
        count, source = n if exponent < 4 else min(n, BLOCK), x
        for bit in range(62 - leading_zeros(exponent), -1, -1):
            target = &powers[0] if bit else out
            for i in range(count):
                target[i] = source[i] * source[i] * (x[i] if exponent >> bit & 1 else <integer>1)
            source = target
        n, x, out = n - count, x + count, out + count
    return exponent >= 2


cdef inline integer op_pow__integer(integer x, integer y) noexcept nogil:  # cost 8, uniform
    cdef integer result = 1
    while y > 0:
        if y & 1:
            result *= x
        x *= x
        y >>= 1
    return result
