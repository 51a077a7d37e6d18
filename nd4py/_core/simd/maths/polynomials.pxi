# Horner's rule. Constants are cast to `floating` because Cython's literals are doubles.
#
# A polynomial that is called "fitted" is a least-squares fit at 90 Chebyshev nodes in 500-bit
# arithmetic, weighted by its effect on the result. Its coefficients were rounded from the lowest
# up, and after each the rest were fitted again to make up for it.

cdef inline floating madd(floating a, double b, double c) noexcept nogil:
    if floating is float32:
        return fma32(a, <float32>b, <float32>c)
    else:
        return fma64(a, b, c)


cdef inline floating quadratic(floating z, double a, double b, double c) noexcept nogil:
    return madd(madd(z, a, b), z, c)


cdef inline floating cubic(floating z, double a, double b, double c, double d) noexcept nogil:
    """a z^3 + b z^2 + c z + d. With an earlier result as `a`, it continues a longer polynomial."""
    return madd(quadratic(z, a, b, c), z, d)
