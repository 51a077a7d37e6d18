# Comparisons, selection, and operations on truth values and bits.

cdef inline bool8 op_equal(real a, real b) noexcept nogil:
    return a == b


cdef inline bool8 op_not_equal(real a, real b) noexcept nogil:
    return a != b


cdef inline bool8 op_less(real a, real b) noexcept nogil:
    return a < b


cdef inline bool8 op_less_equal(real a, real b) noexcept nogil:
    return a <= b


cdef inline bool8 op_greater(real a, real b) noexcept nogil:
    return a > b


cdef inline bool8 op_greater_equal(real a, real b) noexcept nogil:
    return a >= b


cdef inline bool8 op_equal__bool(bool8 a, bool8 b) noexcept nogil:
    return (a == 0) == (b == 0)


cdef inline bool8 op_not_equal__bool(bool8 a, bool8 b) noexcept nogil:
    return (a == 0) != (b == 0)


cdef inline bool8 op_less__bool(bool8 a, bool8 b) noexcept nogil:
    return (a == 0) & (b != 0)


cdef inline bool8 op_less_equal__bool(bool8 a, bool8 b) noexcept nogil:
    return (a == 0) | (b != 0)


cdef inline bool8 op_greater__bool(bool8 a, bool8 b) noexcept nogil:
    return (a != 0) & (b == 0)


cdef inline bool8 op_greater_equal__bool(bool8 a, bool8 b) noexcept nogil:
    return (a != 0) | (b == 0)


cdef inline bool8 op_isnan(floating x) noexcept nogil:
    return x != x


cdef inline bool8 op_isfinite(floating x) noexcept nogil:
    return magnitude(x) < <floating>math.INFINITY


cdef inline bool8 op_isinf(floating x) noexcept nogil:
    return magnitude(x) == <floating>math.INFINITY


cdef inline bool8 op_signbit(floating x) noexcept nogil:
    if floating is float32:
        return bits32(x) >> 31
    else:
        return bits64(x) >> 63


cdef inline real op_where(bool8 condition, real a, real b) noexcept nogil:
    return a if condition else b


cdef inline bool8 op_logical_and(bool8 a, bool8 b) noexcept nogil:  # reduces
    return (a != 0) & (b != 0)


cdef inline bool8 op_logical_or(bool8 a, bool8 b) noexcept nogil:  # reduces
    return (a | b) != 0


cdef inline bool8 op_logical_xor(bool8 a, bool8 b) noexcept nogil:
    return (a != 0) != (b != 0)


cdef inline bool8 op_logical_not(bool8 x) noexcept nogil:
    return x == 0


cdef inline integer op_bitwise_and(integer a, integer b) noexcept nogil:
    return a & b


cdef inline integer op_bitwise_or(integer a, integer b) noexcept nogil:
    return a | b


cdef inline integer op_bitwise_xor(integer a, integer b) noexcept nogil:
    return a ^ b


cdef inline integer op_bitwise_invert(integer x) noexcept nogil:
    return ~x


# A count that is negative or at least the width shifts every bit out, as in NumPy.

cdef inline integer op_bitwise_left_shift(integer a, integer b) noexcept nogil:  # uniform
    return a << b if 0 <= b < <integer>(8 * sizeof(integer)) else 0


cdef inline integer op_bitwise_right_shift(integer a, integer b) noexcept nogil:  # uniform
    return a >> b if 0 <= b < <integer>(8 * sizeof(integer)) else <integer>-1 if a < 0 else 0


cdef inline bint shift_all(Size n, integer* out, const integer* a, integer b, bint left) noexcept nogil:
    """Vectors of narrow integers can shift only by one count."""
    cdef int count = b & (8 * sizeof(integer) - 1)
    cdef Size i
    if <integer>count != b:
        return False
    for i in range(n):
        out[i] = a[i] << count if left else a[i] >> count
    return True


cdef inline bint uniform_bitwise_left_shift(Size n, integer* out, integer* a, integer b) noexcept nogil:
    return shift_all(n, out, a, b, True)


cdef inline bint uniform_bitwise_right_shift(Size n, integer* out, integer* a, integer b) noexcept nogil:
    return shift_all(n, out, a, b, False)
