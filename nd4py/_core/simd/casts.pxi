# The conversions that a C cast does not give, or leaves undefined.

cdef extern from "simd/halves.h" nogil:
    const Loop widen_halves
    const Loop narrow_to_halves


cdef void use_half_instructions() noexcept:
    cdef Loop widen = widen_halves
    if widen != NULL:
        loops.casts[FLOAT16][FLOAT32], loops.casts[FLOAT32][FLOAT16] = widen, narrow_to_halves


cdef inline float32 from_float16(float16 x) noexcept nogil:
    cdef uint32 size = <uint32>(x & 0x7FFF) << 13
    # Subtracting 2^-14 scales subnormals without ever holding one, which is slow on some CPUs.
    cdef uint32 small = bits32(real32(size + 0x38800000U) - real32(0x38800000U))
    cdef uint32 bits = size + (0x70000000U if size >= 0x0F800000U else 0x38000000U)
    return real32((small if size < 0x00800000U else bits) | <uint32>(x & 0x8000) << 16)


cdef inline float16 to_float16(float32 x) noexcept nogil:
    cdef uint32 size = bits32(x) & 0x7FFFFFFFU
    cdef uint32 small = bits32(real32(size) + <float32>0.5) - 0x3F000000U  # the addition rounds
    cdef uint32 bits = (size - 0x38000000U + 0xFFFU + (size >> 13 & 1)) >> 13
    cdef uint32 is_small = <uint32>(<int32>(size - 0x38800000U) >> 31)  # GCC would branch on an `if`
    bits = small & is_small | bits & ~is_small
    bits = 0x7C00U if size >= 0x47800000U else bits
    bits = 0x7E00U if size > 0x7F800000U else bits
    return <float16>(bits | bits32(x) >> 16 & 0x8000U)


cdef inline float32 from_bfloat16(bfloat16 x) noexcept nogil:
    return real32(<uint32>x << 16)


cdef inline bfloat16 to_bfloat16(float32 x) noexcept nogil:
    cdef uint32 bits = bits32(x)
    return <bfloat16>((bits | 0x400000U if x != x else bits + 0x7FFFU + (bits >> 16 & 1)) >> 16)


cdef inline float32 round_to_odd(float64 x) noexcept nogil:
    """Narrow so that rounding again to 16 bits gives what a single rounding would."""
    cdef float32 near = <float32>x
    cdef uint32 toward_zero = bits32(near) - <uint32>(math.fabs(near) > math.fabs(x))
    return real32(toward_zero | <uint32>(near != x))


cdef inline float64 integer_to_odd(integer x) noexcept nogil:
    """Likewise for a long integer: the digits that float64 would round away become one odd bit."""
    cdef integer odd = <integer>((x >> 11 | (x & 0x7FF != 0)) << 11)
    return <float64>(x if math.fabs(<float64>x) < 9007199254740992.0 else odd)


# NaN and floats out of range become the smallest integer on every CPU, as x86's instructions make them.

cdef inline int32 to_int32(floating x) noexcept nogil:
    return <int32>(x if IS_X86 or magnitude(x) < <floating>2147483648.0 else <floating>-2147483648.0)


cdef inline int64 to_int64(float64 x) noexcept nogil:
    return <int64>(x if IS_X86 or math.fabs(x) < 9223372036854775808.0 else -9223372036854775808.0)


cdef inline uint64 to_uint64(float64 x) noexcept nogil:
    return <uint64>x if 0 <= x < 18446744073709551616.0 else <uint64>to_int64(x)
