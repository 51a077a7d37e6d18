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


cdef inline bool8 op_isnan(floating x) noexcept nogil:
    return x != x


cdef inline bool8 op_isfinite(floating x) noexcept nogil:
    return magnitude(x) < <floating>math.INFINITY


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
