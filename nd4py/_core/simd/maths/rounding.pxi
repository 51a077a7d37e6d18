# Rounding to whole numbers. Every CPU with FMA has an instruction for it; SSE2 needs additions.

cdef inline floating op_rint(floating x) noexcept nogil:
    if HAS_FMA:
        if floating is float32:
            return math.rintf(x)
        else:
            return math.rint(x)
    cdef floating shifter = <floating>(8388608.0 if floating is float32 else 4503599627370496.0)
    cdef floating size = magnitude(x)
    return with_sign(<floating>(size + shifter - shifter if size < shifter else size), x)


cdef inline floating op_floor(floating x) noexcept nogil:
    if HAS_FMA:
        if floating is float32:
            return math.floorf(x)
        else:
            return math.floor(x)
    cdef floating near = op_rint(x)
    return near - <floating>1 if near > x else near


cdef inline floating op_ceil(floating x) noexcept nogil:
    return -op_floor(<floating>-x)


cdef inline floating op_trunc(floating x) noexcept nogil:
    return with_sign(op_floor(magnitude(x)), x)
