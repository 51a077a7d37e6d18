# Rounding to whole numbers, by additions alone, since SSE2 has no instruction for it.

cdef inline floating op_rint(floating x) noexcept nogil:
    cdef floating shifter = <floating>(8388608.0 if floating is float32 else 4503599627370496.0)
    cdef floating size = magnitude(x)
    return with_sign(<floating>(size + shifter - shifter if size < shifter else size), x)


cdef inline floating op_floor(floating x) noexcept nogil:
    cdef floating near = op_rint(x)
    return near - <floating>1 if near > x else near


cdef inline floating op_ceil(floating x) noexcept nogil:
    return -op_floor(<floating>-x)


cdef inline floating op_trunc(floating x) noexcept nogil:
    return with_sign(op_floor(magnitude(x)), x)
