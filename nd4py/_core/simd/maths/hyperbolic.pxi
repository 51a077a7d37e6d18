# The hyperbolic functions and their inverses, without branches.

cdef inline floating half_exp(floating x) noexcept nogil:
    return exp_with_scale(x, <floating>-0.0, -1)  # finite for a little longer than exp(x)


cdef inline floating op_cosh(floating x) noexcept nogil:  # cost 8
    cdef floating half = half_exp(magnitude(x))
    return half + <floating>0.25 / half


cdef inline floating op_sinh(floating x) noexcept nogil:  # cost 10
    cdef floating size = magnitude(x), half = half_exp(size), z = x * x, p  # Taylor's series, below 1
    if floating is float32:
        p = <floating>(1.0 / 39916800.0)
    else:
        p = cubic(z, 1.0 / 355687428096000.0, 1.0 / 1307674368000.0, 1.0 / 6227020800.0, 1.0 / 39916800.0)
    p = cubic(z, madd(p, z, 1.0 / 362880.0), 1.0 / 5040.0, 1.0 / 120.0, 1.0 / 6.0)
    cdef floating near = madd(p, size * z, size), far = half - <floating>0.25 / half
    return with_sign(<floating>(near if size < <floating>1 else far), x)


cdef inline floating op_tanh(floating x) noexcept nogil:  # cost 6
    cdef floating half = half_expm1(<floating>(magnitude(x) * 2)), lead = cap(half, 1.0)
    # This is half / (half + 1), with the quotient's rounding kept in the smaller of two terms.
    return with_sign(madd(lead / (half + <floating>1), -lead, lead), x)


cdef inline floating op_asinh(floating x) noexcept nogil:  # cost 14
    cdef floating size = magnitude(x), z = x * x, one = 1
    cdef floating near = size + z / (one + op_sqrt(<floating>(one + z)))
    cdef bint huge = size > <floating>1e18  # where it is log(2x), and the square may overflow
    cdef floating result = op_log1p(<floating>(size if huge else near))
    return with_sign(<floating>(result + <floating>0.6931471805599453 if huge else result), x)


cdef inline floating op_acosh(floating x) noexcept nogil:  # cost 12
    cdef floating t = x - <floating>1
    cdef floating near = t + op_sqrt(madd(t, t, t + t))
    cdef bint huge = x > <floating>1e18
    cdef floating result = op_log1p(<floating>(x if huge else near))
    result = result + <floating>0.6931471805599453 if huge else result
    return <floating>math.NAN if t < 0 else result


cdef inline floating op_atanh(floating x) noexcept nogil:  # cost 12
    cdef floating size = magnitude(x), twice = size + size
    cdef floating ratio = twice / (<floating>1 - size)
    ratio = madd(ratio, size, twice) if size < <floating>0.5 else ratio  # the same, with less rounding
    cdef floating result = with_sign(<floating>(op_log1p(ratio) * <floating>0.5), x)
    return <floating>math.NAN if size > <floating>1 else result
