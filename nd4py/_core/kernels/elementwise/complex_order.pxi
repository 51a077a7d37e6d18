# Complex numbers in NumPy's order: by real part, then by imaginary part. A NaN in either is a NaN.

cdef inline bool8 op_less(complexes a, complexes b) noexcept nogil:
    return a == a and b == b and (a.real < b.real or (a.real == b.real and a.imag < b.imag))


cdef inline bool8 op_less_equal(complexes a, complexes b) noexcept nogil:
    return a == b or op_less(a, b)


cdef inline bool8 op_greater(complexes a, complexes b) noexcept nogil:
    return op_less(b, a)


cdef inline bool8 op_greater_equal(complexes a, complexes b) noexcept nogil:
    return op_less_equal(b, a)


cdef inline complexes op_maximum(complexes a, complexes b) noexcept nogil:  # reduces
    return a if a != a or op_less_equal(b, a) else b


cdef inline complexes op_minimum(complexes a, complexes b) noexcept nogil:  # reduces
    return a if a != a or op_less_equal(a, b) else b


cdef inline complexes op_fmax(complexes a, complexes b) noexcept nogil:
    return a if b != b or op_less_equal(b, a) else b


cdef inline complexes op_fmin(complexes a, complexes b) noexcept nogil:
    return a if b != b or op_less_equal(a, b) else b


cdef inline complexes op_clip(complexes z, complexes low, complexes high) noexcept nogil:
    return op_minimum(op_maximum(z, low), high)


cdef inline Size search_complex(const complexes* x, Size n, complexes value) noexcept nogil:
    """The first place of a value that x holds."""
    cdef Size i = 0
    while i < n - 1 and x[i] != value and x[i] == x[i]:
        i += 1
    return i
