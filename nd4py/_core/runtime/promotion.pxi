# NumPy 2's promotion between data types.

cdef int promote(int a, int b) noexcept nogil:
    if a > b:
        a, b = b, a
    if a == b or a == BOOL:
        return b
    if is_integer(b):
        if is_unsigned(a) == is_unsigned(b) or not is_unsigned(b):
            return b
        return FLOAT64 if b == UINT64 else b + 1  # the next signed type holds both
    if a == FLOAT64 or (is_integer(a) and itemsize(a) >= 4):
        return FLOAT64 if is_float(b) else COMPLEX128
    if itemsize(a) == 2:
        return max(b, FLOAT32)
    return b
