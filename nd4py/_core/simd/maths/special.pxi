# The error function and its complement, without branches.

cdef inline floating near_erf(floating x) noexcept nogil:
    cdef floating z = x * x, p  # fitted to erf(x) / x - 1 for |x| <= 1
    if floating is float32:
        p = cubic(z, 7.919902e-05, -0.0008030654, 0.005190726, -0.026855124)
        p = cubic(z, p, 0.11283618, -0.3761263, 0.12837917)
    else:
        p = quadratic(z, -7.783072047256754e-10, 1.3712628814674872e-08, -1.6206608356867929e-07)
        p = cubic(z, p, 1.6447154868122808e-06, -1.4924712509522804e-05, 0.0001205529346521502)
        p = cubic(z, p, -0.000854832591965114, 0.005223977605729029, -0.026866170643026575)
        p = cubic(z, p, 0.11283791670943219, -0.3761263890318347, 0.12837916709551256)
    return madd(p, x, x)


cdef inline floating op_erf(floating x) noexcept nogil:  # cost 10
    cdef floating size = magnitude(x), one = 1
    cdef double limit = 4.0 if floating is float32 else 6.0  # from which the result is 1
    cdef floating u = at_most(size, limit) - one, p  # fitted to log(erfc(1 + u))
    if floating is float32:
        p = cubic(u, 0.00016385497, -0.0017459433, 0.009784384, -0.041437797)
        p = cubic(u, p, -0.8431349, -2.6389651, -1.8496056)
    else:
        p = cubic(u, 5.561331151746828e-13, -1.7391096487940673e-11, 2.466945796687815e-10, -2.093518323848364e-09)
        p = cubic(u, p, 1.166239936947306e-08, -4.2401330572433326e-08, 7.681740211207824e-08)
        p = cubic(u, p, 1.7574837127723086e-07, -2.0984467471872205e-06, 9.642609236106627e-06)
        p = cubic(u, p, -2.7180689874887103e-05, 2.628785191545967e-05, 0.00023731923611838488)
        p = cubic(u, p, -0.0019779018543252297, 0.010033825274668118, -0.041561098033795055)
        p = cubic(u, p, -0.8431072563589825, -2.638967514234785, -1.8496055099332482)
    cdef floating near = near_erf(size), far = half_expm1(p) * <floating>-2
    return with_sign(<floating>(near if size < one else far), x)


cdef inline floating op_erfc(floating x) noexcept nogil:  # cost 20
    cdef floating size = at_most(magnitude(x), 28.0), half = 0.5, three = 3, lost
    cdef floating square = size * size
    cdef floating t = (size - three) / (size + three), p  # fitted to (x + 1/2) exp(x^2) erfc(x) - 1/2
    if floating is float32:
        lost = fma32(size, size, -square) if HAS_FMA else <float32>(<float64>size * size - square)
        p = cubic(t, -0.0003185395, 0.00087497267, 0.0012332285, -0.0118517)
        p = cubic(t, p, 0.03416002, -0.05964375, 0.06482212)
        p = cubic(t, p, -0.023780601, -0.06781054, 0.12650402)
    else:
        lost = product_error(size, size, square)
        p = cubic(t, -7.585517696181926e-09, 1.1309492182343051e-08, 5.565021466171383e-08, -6.050326478045363e-08)
        p = cubic(t, p, -3.147766550498254e-07, 1.720987081424336e-07, 1.7407843120628966e-06)
        p = cubic(t, p, -3.633833137146133e-07, -1.0052224240859029e-05, 2.4741923799019935e-06)
        p = cubic(t, p, 6.255018998114711e-05, -5.257982398786635e-05, -0.000389916220933066)
        p = cubic(t, p, 0.000944345174086474, 0.0012646959164451718, -0.011885257459210402)
        p = cubic(t, p, 0.03415401367153158, -0.059636831707645215, 0.06482257935139168)
        p = cubic(t, p, -0.023781147176725883, -0.06781055306229067, 0.12650402913486483)
    cdef floating far = (p + half) / (size + half) * exp_of_sum(<floating>-square, <floating>-lost)
    cdef floating near = <floating>1 - near_erf(x)
    far = <floating>2 - far if x < 0 else far
    return near if size < half else far
