# Division that rounds down, and its remainder. Dividing an integer by zero gives zero, as in NumPy.

cdef extern from "simd/division.h" nogil:
    Size divide_vectors(
        void* out, const void* a, Size n, int size, bint is_signed, uint32 divisor, uint32 factor, int shift,
        bint remainder
    )


cdef inline integer op_floor_divide__integer(integer a, integer b) noexcept nogil:  # cost 4, uniform
    # Vectors divide only floats, whose quotient truncates to the right integer if they have digits to spare.
    cdef bint trivial = (b == 0) | (b == 1) | ((b < 0) & (b == <integer>-1))  # these could trap or overflow
    cdef integer divisor = <integer>2 if trivial else b, whole
    if sizeof(integer) <= 2:
        whole = <integer><int32>(<float32>a / <float32>divisor)
    elif sizeof(integer) == 4:
        whole = <integer><int32>(<float64>a / <float64>divisor)
    else:
        whole = a // divisor
    whole -= <integer>((<integer>(whole * divisor) != a) & (<integer>(a ^ b) < 0))
    return <integer>(a * b) if trivial else whole


cdef inline integer op_remainder__integer(integer a, integer b) noexcept nogil:  # cost 4, uniform
    cdef integer rest = a - op_floor_divide__integer(a, b) * b
    return <integer>0 if b == 0 else rest


cdef inline bint divide_by_one_number(
    Size n, integer* out, const integer* a, integer divisor, bint remainder
) noexcept nogil:
    """Multiply by the scaled reciprocal, whose top bit is left out and added back (Granlund and Montgomery)."""
    cdef integer sign, size, high, whole
    if divisor < 2:
        return False
    cdef int bits = 8 * sizeof(integer), shift = (63 - leading_zeros(divisor - 1)) & (bits - 1)
    cdef integer factor = <integer>(((((<uint128>2) << shift) - <uint64>divisor) << bits) // <uint64>divisor)
    factor += 1
    cdef Size i, done = divide_vectors(out, a, n, sizeof(integer), <integer>-1 < 0, divisor, factor, shift, remainder)
    for i in range(done, n):
        sign = -<integer>(a[i] < 0)  # floor(a / d) is ~(~a / d) for a negative a
        size = a[i] ^ sign
        if sizeof(integer) == 1:
            high = <integer>(<uint16>(<uint8>size * <uint8>factor) >> 8)
        elif sizeof(integer) == 2:
            high = <integer>(<uint32><uint16>size * <uint16>factor >> 16)
        elif sizeof(integer) == 4:
            high = <integer>(<uint64><uint32>size * <uint32>factor >> 32)
        else:
            high = <integer>(<uint128><uint64>size * <uint64>factor >> 64)
        whole = <integer>(<integer>(high + (<integer>(size - high) >> 1)) >> shift) ^ sign
        out[i] = a[i] - whole * divisor if remainder else whole
    return True


cdef inline bint uniform_floor_divide__integer(Size n, integer* out, integer* a, integer b) noexcept nogil:
    return divide_by_one_number(n, out, a, b, False)


cdef inline bint uniform_remainder__integer(Size n, integer* out, integer* a, integer b) noexcept nogil:
    return divide_by_one_number(n, out, a, b, True)


cdef inline floating floor_remainder(floating rest, floating b) noexcept nogil:
    """Python's remainder from C's."""
    cdef floating moved = rest + b if (rest < 0) != (b < 0) else rest
    return with_sign(rest, b) if rest == 0 else moved


cdef inline floating floor_quotient(floating a, floating b, floating rest) noexcept nogil:
    # Dividing what the remainder leaves keeps a == b * (a // b) + a % b, which floor(a / b) breaks.
    cdef floating near = (a - rest) / b - (<floating>1 if (rest != 0) & ((rest < 0) != (b < 0)) else <floating>0)
    cdef floating whole = op_floor(near)
    whole += <floating>1 if near - whole > <floating>0.5 else <floating>0
    return with_sign(near, <floating>(a * b)) if near == 0 else whole


cdef inline floating op_remainder(floating a, floating b) noexcept nogil:  # cost 8, fast path
    return floor_remainder(<floating>math.fmod(a, b), b)


cdef inline floating op_floor_divide(floating a, floating b) noexcept nogil:  # cost 8, fast path
    if b == 0 or math.isinf(a) or math.isinf(b):  # the standard's results, where Python's differ
        return a / b
    return floor_quotient(a, b, <floating>math.fmod(a, b))


cdef inline floating near_fmod(floating a, floating b) noexcept nogil:
    """Exact, since the truncated quotient is at most one too large, and an FMA does not round the rest."""
    cdef floating size = magnitude(b), whole = op_floor(<floating>(magnitude(a) / size)), rest
    if floating is float32:
        rest = fma32(-whole, size, magnitude(a))
    else:
        rest = fma64(-whole, size, magnitude(a))
    return with_sign(<floating>(rest + size if rest < 0 else rest), a)


cdef inline bint are_near(Size n, const floating* a, const floating* b) noexcept nogil:
    """Whether a block is finite, with quotients whose whole parts a float holds."""
    cdef floating limit = <floating>(4194304.0 if floating is float32 else 2251799813685248.0)
    cdef int32 far = not HAS_FMA
    cdef Size i
    for i in range(n if HAS_FMA else 0):
        far |= (not magnitude[floating](a[i]) < magnitude[floating](b[i]) * limit) | op_isinf[floating](b[i])
    return not far


cdef inline bint fast_path_remainder(Size n, floating* out, floating* a, floating* b) noexcept nogil:
    cdef Size i
    if not are_near(n, a, b):
        return False
    for i in range(n):
        out[i] = floor_remainder(near_fmod(a[i], b[i]), b[i])
    return True


cdef inline bint fast_path_floor_divide(Size n, floating* out, floating* a, floating* b) noexcept nogil:
    cdef Size i
    if not are_near(n, a, b):
        return False
    for i in range(n):
        out[i] = floor_quotient(a[i], b[i], near_fmod(a[i], b[i]))
    return True
