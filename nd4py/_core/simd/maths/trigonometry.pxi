# The circular functions and their inverses, without branches.

cdef inline floating quarter_turn(floating _like) noexcept nogil:
    return <floating>1.5707963267948966


cdef inline floating quarter_turn_low(floating _like) noexcept nogil:
    """What `quarter_turn` lacks of pi / 2."""
    return <floating>(-4.371138828673793e-08 if floating is float32 else 6.123233995736766e-17)


cdef inline floating angle_limit(floating _like) noexcept nogil:
    """Beyond this, `reduce_angle` has too few digits of pi."""
    return <floating>(131072.0 if floating is float32 else 1048576.0)


cdef inline floating reduce_angle(floating x, floating* turns) noexcept nogil:
    """Give x - k pi / 2 in about [-pi / 4, pi / 4], rounded once; k is in the low bits of `turns`."""
    cdef floating shifter = <floating>(12582912.0 if floating is float32 else 6755399441055744.0)
    turns[0] = madd(x, 0.6366197723675814, shifter)
    cdef floating k = turns[0] - shifter
    if HAS_FMA:
        x = madd(k, -quarter_turn_low(x), madd(k, -quarter_turn(x), x))
        return madd(k, 1.7151245100058819e-15 if floating is float32 else 1.4973849048591698e-33, x)
    # Pieces of 33 bits have exact products with k; what each subtraction rounds away is added last.
    cdef double first = x - k * 1.5707963267341256
    cdef double piece = k * 6.077100506303966e-11, second = first - piece
    cdef double last = k * 2.0222662487111665e-21, third = second - last
    if floating is float32:
        return <float32>(first - k * 6.077100506506192e-11)
    else:
        return third + ((first - second - piece) + (second - third - last) - k * 8.4784276603689e-32)


cdef inline floating near_sine(floating r) noexcept nogil:
    cdef floating z = r * r, p  # fitted to (sin(r) - r) / r^3
    if floating is float32:
        p = quadratic(z, -0.0001950837, 0.008332109, -0.16666654)
    else:
        p = quadratic(z, 1.5893258609351785e-10, -2.505069818108593e-08, 2.755731331649385e-06)
        p = cubic(z, p, -0.00019841269828747575, 0.008333333333321116, -0.16666666666666627)
    return madd(p, r * z, r)


cdef inline floating near_cosine(floating r) noexcept nogil:
    cdef floating z = r * r, p  # fitted to (cos(r) - 1 + r^2 / 2) / r^4
    if floating is float32:
        p = quadratic(z, 2.4430665e-05, -0.0013887301, 0.041666646)
    else:
        p = quadratic(z, -1.1357032721750906e-11, 2.0875673312699215e-09, -2.755731398867444e-07)
        p = cubic(z, p, 2.4801587288235308e-05, -0.001388888888887214, 0.04166666666666659)
    return quadratic(z, p, -0.5, 1.0)


cdef inline floating by_parity(floating turns, floating even, floating odd) noexcept nogil:
    # By masks, since SSE2 cannot compare 64-bit integers.
    if floating is float32:
        return real32(bits32(even) ^ (bits32(even) ^ bits32(odd)) & <uint32>-<int32>(bits32(turns) & 1U))
    else:
        return real64(bits64(even) ^ (bits64(even) ^ bits64(odd)) & <uint64>-<int64>(bits64(turns) & 1ULL))


cdef inline floating flip_sign(floating x, floating sign, floating turns, int bit) noexcept nogil:
    """x, negated if `sign` is negative, and again if that bit of `turns` is set."""
    if floating is float32:
        return real32(bits32(x) ^ (bits32(sign) ^ bits32(turns) << (31 - bit)) & 0x80000000U)
    else:
        return real64(bits64(x) ^ (bits64(sign) ^ bits64(turns) << (63 - bit)) & 0x8000000000000000ULL)


cdef inline floating op_sin(floating x) noexcept nogil:  # cost 8, libm beyond angle_limit
    cdef floating turns
    cdef floating r = reduce_angle(magnitude(x), &turns)
    return flip_sign(by_parity(turns, near_sine(r), near_cosine(r)), x, turns, 1)


cdef inline floating op_cos(floating x) noexcept nogil:  # cost 8, libm beyond angle_limit
    cdef floating turns
    cdef floating r = reduce_angle(magnitude(x), &turns)
    turns += <floating>1
    return flip_sign(by_parity(turns, near_sine(r), near_cosine(r)), <floating>0, turns, 1)


cdef inline floating op_tan(floating x) noexcept nogil:  # cost 10, libm beyond angle_limit
    cdef floating turns
    cdef floating r = reduce_angle(magnitude(x), &turns)
    cdef floating sine = near_sine(r), cosine = near_cosine(r)
    return flip_sign(<floating>(by_parity(turns, sine, cosine) / by_parity(turns, cosine, sine)), x, turns, 0)


cdef inline floating angle_of(floating rise, floating run, bint backward) noexcept nogil:
    """The angle of the point (run, rise), or (-run, rise) if `backward`. Both are at least 0."""
    cdef floating zero = 0, half = 0.5
    cdef bint flat = rise + rise < run, steep = run + run < rise
    # Between the two, the difference is exact, and the angle is measured from the diagonal.
    cdef floating top = rise if flat else -run if steep else rise - run
    cdef floating bottom = run if flat else rise if steep else rise + run
    cdef floating base = zero if flat else <floating>1 if steep else half
    cdef floating t = top / bottom
    t = zero if rise == run else t
    cdef floating z = t * t, p  # fitted to (atan(t) - t) / t^3 for |t| <= 1/2
    if floating is float32:
        p = cubic(z, madd(z, -0.051217962, 0.101530984), -0.14173456, 0.19994085, -0.3333323)
    else:
        p = quadratic(z, 0.010101927317969262, -0.027412249848442764, 0.041849904597902145)
        p = cubic(z, p, -0.05121424455084457, 0.05858156937432103, -0.06663787631657701)
        p = cubic(z, p, 0.07692071418988398, -0.09090896065646017, 0.11111110651424826)
        p = cubic(z, p, -0.1428571427616201, 0.19999999999899948, -0.33333333333332965)
    t = madd(p, t * z, t)
    base = <floating>2 - base if backward else base
    t = -t if backward else t
    return madd(base, quarter_turn(t), madd(base, quarter_turn_low(t), t))


cdef inline floating op_atan(floating x) noexcept nogil:  # cost 10
    return with_sign(angle_of(magnitude(x), <floating>1, False), x)


cdef inline floating op_atan2(floating y, floating x) noexcept nogil:  # cost 12
    cdef floating rise = magnitude(y), run = magnitude(x), one = 1
    cdef floating scale = <floating>0.25 if rise > <floating>1e30 else one  # so that no sum overflows
    run = one if rise + run == 0 else run
    return with_sign(angle_of(<floating>(rise * scale), <floating>(run * scale), with_sign(one, x) < 0), y)


cdef inline floating reduce_arcsine(floating size) noexcept nogil:
    """asin(size) up to 1/2, and acos(size) / 2 above."""
    cdef floating half = 0.5, far = half - half * size, root = op_sqrt(far)
    cdef floating z = far if size > half else size * size
    cdef floating s = root if size > half else size, p  # fitted to (asin(s) - s) / s^3 for s <= 1/2
    if floating is float32:
        p = cubic(z, madd(z, 0.0421625, 0.024178796), 0.045471452, 0.07495277, 0.16666754)
    else:
        p = quadratic(z, 0.03185833708891584, -0.016145358394133603, 0.019478022070293)
        p = cubic(z, p, 0.006546235643823274, 0.01216504090053214, 0.013885856581683516)
        p = cubic(z, p, 0.01735964424884176, 0.0223717618113127, 0.03038195899692208)
        p = cubic(z, p, 0.04464285683105815, 0.07500000000335101, 0.16666666666665406)
    return madd(p, s * z, s)


cdef inline floating op_asin(floating x) noexcept nogil:  # cost 10
    cdef floating near = reduce_arcsine(magnitude(x))
    cdef floating far = madd(near, -2.0, quarter_turn(x)) + quarter_turn_low(x)
    return with_sign(<floating>(far if magnitude(x) > <floating>0.5 else near), x)


cdef inline floating op_acos(floating x) noexcept nogil:  # cost 10
    cdef floating angle = with_sign(reduce_arcsine(magnitude(x)), x), half = 0.5
    cdef floating base = <floating>0 if x > half else <floating>2 if x < -half else <floating>1
    angle = angle + angle if magnitude(x) > half else -angle
    return madd(base, quarter_turn(x), madd(base, quarter_turn_low(x), angle))
