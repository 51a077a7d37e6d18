# The element-wise parts of neural networks and their losses.

cdef inline real op_relu(real x) noexcept nogil:
    return <real>0 if x <= 0 else x


cdef inline floating op_decay(floating x) noexcept nogil:  # cost 6
    return op_exp(<floating>-magnitude(x))  # cannot overflow


cdef inline floating op_sigmoid_from_decay(floating x, floating decay) noexcept nogil:  # cost 2
    return (<floating>1 if x >= 0 else decay) / (decay + <floating>1)


cdef inline floating op_sigmoid(floating x) noexcept nogil:  # cost 8
    return op_sigmoid_from_decay(x, op_decay(x))


cdef inline floating log1p_of_decay(floating e) noexcept nogil:
    # log(1 + e) for e in (0, 1] is 2 atanh(s), with s kept small by halving the larger arguments.
    cdef bint halve = e > <floating>0.41421356237309503
    cdef floating f = madd(e, 0.5, -0.5) if halve else e
    cdef floating s = f / (f + <floating>2)
    cdef floating z = s * s
    cdef floating rest = madd(s, madd(madd(atanh_rest(z), z, 2.0 / 3.0), z, -f), f)
    return rest + (<floating>0.6931471805599453 if halve else <floating>0)


cdef inline floating op_softplus(floating x) noexcept nogil:  # cost 12
    return op_relu(x) + log1p_of_decay(op_decay(x))


cdef inline floating op_logaddexp(floating a, floating b) noexcept nogil:  # cost 12
    cdef floating gap = <floating>0 if a == b else a - b  # equal infinities have no difference
    return op_maximum(a, b) + log1p_of_decay(op_decay(gap))


cdef inline floating op_weigh(floating weight, floating x) noexcept nogil:  # by rows
    # A weight of 0 leaves out even an infinity or a NaN.
    return <floating>0 if weight == 0 else weight * x


cdef inline floating op_shift_logit(floating x, floating greatest) noexcept nogil:  # by rows
    # An infinite logit is the greatest, and does not differ from it.
    return <floating>0 if x == <floating>math.INFINITY else x - greatest


cdef inline floating op_logistic_loss(floating x, floating y, floating decay) noexcept nogil:  # cost 6
    # softplus(x) - x y, with the large terms cancelled first.
    return op_weigh((<floating>1 if x >= 0 else <floating>0) - y, x) + log1p_of_decay(decay)


cdef inline floating op_gate(floating x, floating share) noexcept nogil:
    # x * share, where an infinity that the gate shuts out gives 0.
    return <floating>0 if (share == 0) & (x == x) else x * share
