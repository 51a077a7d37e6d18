# Real functions that work an element at a time, mostly in the C library, and so are compiled once.

cdef extern from "<math.h>" nogil:
    double lgamma_r(double x, int* sign)  # lgamma itself writes a global


cdef inline floating op_cbrt(floating x) noexcept nogil:  # cost 32
    cdef double root = math.cbrt(x)
    if floating is float64:
        if root != 0 and math.isfinite(root):  # a Newton step, since glibc's may be 3 ULP off
            root -= (root - x / (root * root)) / 3
    return <floating>root


cdef inline floating op_hypot(floating a, floating b) noexcept nogil:  # cost 16
    return <floating>math.hypot(a, b)


cdef inline floating op_lgamma(floating x) noexcept nogil:  # cost 64
    cdef int sign
    return <floating>lgamma_r(x, &sign)


cdef inline floating op_fmod(floating a, floating b) noexcept nogil:  # cost 32
    return <floating>math.fmod(a, b)


cdef inline integer op_fmod__integer(integer a, integer b) noexcept nogil:  # cost 8
    return 0 if b == 0 or (b < 0 and b == <integer>-1) else a % b  # the smallest integer over -1 would trap


cdef inline floating op_nextafter(floating a, floating b) noexcept nogil:  # cost 8
    if floating is float32:
        return math.nextafterf(a, b)
    else:
        return math.nextafter(a, b)


cdef inline uint16 next_half(uint16 a, uint16 b, int infinity) noexcept nogil:
    cdef int size = a & 0x7FFF, other = b & 0x7FFF
    if size > infinity:
        return a
    if other > infinity or a == b or size + other == 0:
        return b
    if size == 0:
        return b & 0x8000 | 1
    return a + 1 if other > size and a >> 15 == b >> 15 else a - 1


cdef inline float16 op_nextafter__half(float16 a, float16 b) noexcept nogil:
    return next_half(a, b, 0x7C00)


cdef inline bfloat16 op_nextafter__brain(bfloat16 a, bfloat16 b) noexcept nogil:
    return next_half(a, b, 0x7F80)
