# Arithmetic on real numbers. Integers wrap, and dividing one by zero gives zero, as in NumPy.

from libc cimport math

cdef extern from "<math.h>" nogil:
    bint is_unordered "isunordered"(...)


cdef inline floating magnitude(floating x) noexcept nogil:
    if floating is float32:
        return math.fabsf(x)
    else:
        return math.fabs(x)


cdef inline floating with_sign(floating x, floating sign) noexcept nogil:
    if floating is float32:
        return math.copysignf(x, sign)
    else:
        return math.copysign(x, sign)


cdef inline int64 headroom(floating x, floating limit) noexcept nogil:
    """Negative if |x| is above the limit, or NaN. Unlike comparisons, these can be ORed in any vector."""
    if floating is float32:
        return <int32>(bits32(limit) - bits32(magnitude(x)))
    else:
        return <int64>(bits64(limit) - bits64(magnitude(x)))


cdef inline real op_add(real a, real b) noexcept nogil:  # reduces, by rows
    return a + b


cdef inline real op_subtract(real a, real b) noexcept nogil:  # by rows
    return a - b


cdef inline real op_multiply(real a, real b) noexcept nogil:  # reduces, by rows
    return a * b


cdef inline floating op_divide(floating a, floating b) noexcept nogil:  # by rows
    return a / b


cdef inline real op_negative(real x) noexcept nogil:
    return -x


cdef inline real op_positive(real x) noexcept nogil:
    return x


cdef inline floating op_copysign(floating x, floating sign) noexcept nogil:
    return with_sign(x, sign)


cdef inline real op_reciprocal(real x) noexcept nogil:
    if real in floating:
        return <real>1 / x
    else:
        return x if x == 1 or (x < 0 and x == <real>-1) else 0


cdef inline real op_square(real x) noexcept nogil:
    return x * x


cdef inline floating op_sqrt(floating x) noexcept nogil:  # cost 2
    if floating is float32:
        return math.sqrtf(x)
    else:
        return math.sqrt(x)


cdef inline real op_abs(real x) noexcept nogil:
    if real in floating:
        return magnitude(x)
    else:
        return x if <real>-1 > 0 else op_maximum[real](x, <real>-x)


cdef inline bool8 op_abs__bool(bool8 x) noexcept nogil:
    return x != 0


cdef inline float16 op_abs__float16(float16 x) noexcept nogil:
    return x & 0x7FFF


cdef inline bfloat16 op_abs__bfloat16(bfloat16 x) noexcept nogil:
    return x & 0x7FFF


cdef inline float32 op_abs__complex64(complex64 z) noexcept nogil:  # cost 2
    cdef double x = z.real, y = z.imag  # in which the squares are exact
    cdef float32 size = <float32>math.sqrt(x * x + y * y), endless = math.INFINITY
    return replace_if(size, (math.fabsf(z.real) == endless) | (math.fabsf(z.imag) == endless), endless)


cdef inline float64 op_abs__complex128(complex128 z) noexcept nogil:  # cost 4
    cdef double x = math.fabs(z.real), y = math.fabs(z.imag), large = x if x > y else y, small = y if x > y else x
    # An exact scale keeps the squares in range. Beside an infinity, NaN does not count.
    cdef uint64 shift = (-<uint64>(large < 1e-120) & 600ULL << 52) - (-<uint64>(large > 1e120) & 600ULL << 52)
    cdef double scale = real64(bits64(1.0) + shift)
    large, small = large * scale, small * scale
    cdef double size = math.sqrt(fma64(large, large, small * small)) * real64(bits64(1.0) - shift)
    return replace_if(size, (x == math.INFINITY) | (y == math.INFINITY), math.INFINITY)


cdef inline real op_sign(real x) noexcept nogil:
    return <real>1 if x > 0 else <real>-1 if x < 0 else <real>0 if x == 0 else x


cdef inline real op_maximum(real a, real b) noexcept nogil:  # reduces, screened
    cdef real larger = a if a > b else b
    return a if a != a else larger


cdef inline real op_minimum(real a, real b) noexcept nogil:  # reduces, screened
    cdef real smaller = a if a < b else b
    return a if a != a else smaller


cdef inline floating pick_further(floating a, floating b, bint upward) noexcept nogil:
    return (a if a > b else b) if upward else (a if a < b else b)


cdef inline bint screened_extreme(const floating* x, Size n, floating* result, bint upward) noexcept nogil:
    """Compare without a thought for NaN, which a sum on the side reveals more cheaply; false if it does."""
    cdef floating best[32]
    cdef floating sums[32]
    cdef Size lanes = 32, done = 0, j  # GCC would unroll fewer before it tries vectors
    cdef const floating* part
    cdef floating a, b, c, d
    if n < 4 * lanes:
        return False
    for j in range(lanes):
        best[j], sums[j] = x[j], 0
    while done < n:
        part = x + min(done, n - 4 * lanes)  # the last step may overlap the one before
        for j in range(lanes):
            a, b, c, d = part[j], part[lanes + j], part[2 * lanes + j], part[3 * lanes + j]
            best[j] = pick_further[floating](
                best[j], pick_further(pick_further(a, b, upward), pick_further(c, d, upward), upward), upward
            )
            sums[j] += (a + b) + (c + d)
        done += 4 * lanes
    for _ in range(5):
        lanes //= 2
        for j in range(lanes):
            best[j], sums[j] = pick_further(best[j], best[lanes + j], upward), sums[j] + sums[lanes + j]
    if sums[0] == sums[0]:
        result[0] = best[0]
    return sums[0] == sums[0]


cdef inline bint screened_maximum(const floating* x, Size n, floating* result) noexcept nogil:
    return screened_extreme(x, n, result, True)


cdef inline bint screened_minimum(const floating* x, Size n, floating* result) noexcept nogil:
    return screened_extreme(x, n, result, False)


cdef inline floating op_fmax(floating a, floating b) noexcept nogil:  # reduces
    cdef floating larger = a if a > b else b
    return a if b != b else larger


cdef inline floating op_fmin(floating a, floating b) noexcept nogil:  # reduces
    cdef floating smaller = a if a < b else b
    return a if b != b else smaller


cdef inline real op_clip(real x, real low, real high) noexcept nogil:
    cdef real raised = x if x > low else low
    cdef real result = raised if raised < high else high
    if real in floating:  # one selection, since GCC would turn two into branches
        return x + low if is_unordered(x, low) else result
    else:
        return result
