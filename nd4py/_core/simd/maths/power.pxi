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


cdef inline double positive_power(double x, double y) noexcept nogil:
    cdef double low
    cdef double high = long_log(x, &low)
    high = high if 0 < x < math.INFINITY else -math.INFINITY if x == 0 else x
    cdef double exponent = y * high
    cdef double tail = product_error(y, high, exponent) + y * low
    return exp_of_sum(exponent, tail if math.fabs(exponent) < 750 else 0.0)


cdef inline bint is_whole(floating size) noexcept nogil:
    return op_rint(size) == size


cdef inline floating op_pow(floating x, floating y) noexcept nogil:  # cost 32, fast path
    cdef floating size = magnitude(x), result
    if floating is float32:
        result = <float32>op_exp(<float64>(y * op_log(<float64>size)))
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


cdef inline bint fast_path_pow(Size n, floating* out, floating* x, floating* y) noexcept nogil:
    cdef floating power = y[0], root
    cdef Size i
    if (power != 2 and power != 0.5 and power != -1) or not is_uniform[floating](y, n):
        return False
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


cdef inline bint fast_path_pow__integer(Size n, integer* out, integer* x, integer* y) noexcept nogil:
    """With one exponent, a whole block takes each step together."""
    cdef integer powers[BLOCK]
    cdef integer exponent = y[0]
    cdef Size i
    if exponent < 2 or not is_uniform[integer](y, n):
        return False
    cdef int bit = 63 - leading_zeros(exponent)
    cdef integer* source = x
    cdef integer* target
    while bit:
        bit -= 1
        target = &powers[0] if bit else out
        for i in range(n):
            target[i] = source[i] * source[i] * (x[i] if exponent >> bit & 1 else <integer>1)
        source = target
    return True


cdef inline integer op_pow__integer(integer x, integer y) noexcept nogil:  # cost 8, fast path
    cdef integer result = 1
    while y > 0:
        if y & 1:
            result *= x
        x *= x
        y >>= 1
    return result
