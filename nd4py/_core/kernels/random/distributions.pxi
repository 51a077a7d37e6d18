# The distributions that are drawn by rejection or by search, an element at a time.
# `prepare_*` checks the parameters and derives what all elements that share them need.

cdef union Variate:
    double real
    int64 whole

cdef struct Envelope:  # of Hörmann's transformed rejection with a squeeze (1993)
    double a
    double b
    double sure  # heights up to this are accepted at once
    double scale

cdef enum:
    MEMO = 256

cdef struct Memo:  # the probabilities of recent counts, by their low bits
    int64 counts[MEMO]
    double masses[MEMO]

cdef struct Distribution:
    Variate first
    Variate second
    bint mirrored
    double mean
    double rate
    double mass
    double peak  # NaN until it is needed
    Envelope envelope
    Memo* memo  # NULL if each element has its own parameters


cdef int prepare_truncated(Call* call, Distribution* dist) noexcept nogil:
    cdef double lower = dist.first.real, upper = dist.second.real
    if not lower < upper:
        return fail(call, VALUE_ERROR, "lower must be less than upper, got %g and %g", bits64(lower), bits64(upper))
    dist.mirrored = -lower > upper
    if dist.mirrored:
        dist.first.real, dist.second.real = lower, upper = -upper, -lower
    if lower > 0:
        dist.rate = 0.5 * lower + math.hypot(0.5 * lower, 1)
        dist.mass = math.expm1(-dist.rate * (upper - lower))
    return 0


cdef Variate draw_truncated(Distribution* dist, ElementStream* source) noexcept nogil:
    """By Robert's three proposals (1995), of which the chosen one is accepted about half the time or more."""
    cdef double lower = dist.first.real, upper = dist.second.real, x, miss
    cdef Variate result
    while True:
        if lower > 0:
            x = -math.log1p(next_uniform(source) * dist.mass) / dist.rate
            x, miss = min(lower + x, upper), x - 1 / dist.rate
        elif upper - lower < 2.5:
            x = miss = min(lower + next_uniform(source) * (upper - lower), upper)
        else:
            x = next_normal(source)
            if lower <= x <= upper:
                break
            continue
        if next_uniform(source) <= math.exp(-0.5 * miss * miss):
            break
    result.real = -x if dist.mirrored else x
    return result


cdef int prepare_gamma(Call* call, Distribution* dist) noexcept nogil:
    cdef double shape = dist.first.real
    if not 0 <= shape < math.INFINITY:
        return fail(call, VALUE_ERROR, "shape must be finite and not negative, got %g", bits64(shape))
    dist.mean = shape + (shape < 1) - 1.0 / 3.0
    dist.rate = 1 / (3 * math.sqrt(dist.mean))
    return 0


cdef Variate draw_gamma(Distribution* dist, ElementStream* source) noexcept nogil:
    """By Marsaglia and Tsang's method (2000), arranged so that a huge shape loses no digits."""
    cdef double shape = dist.first.real, d = dist.mean, x, t, u, rest
    cdef Variate result
    while True:
        x = next_normal(source)
        t, u = x * dist.rate, next_uniform(source)
        if t <= -1:
            continue
        if u < 1 - 0.0331 * (x * x) * (x * x):
            break
        if math.fabs(t) < 1e-3:
            rest = -(t * t) * (t * t) * (0.25 - t * (0.2 - t * (1.0 / 6.0 - t / 7.0)))
        else:
            rest = math.log1p(t) - t * (1 - t * (0.5 - t / 3.0))
        if math.log(u) < 3 * rest * d:
            break
    result.real = d + d * t * (3 + t * (3 + t)) if shape > 1e6 else d * (1 + t) * (1 + t) * (1 + t)
    if shape < 1:
        result.real *= math.exp(math.log(next_uniform(source)) / shape) if shape > 0 else 0
    return result


cdef double log_poisson_mass(double k, double excess, double mean) noexcept nogil:
    """The log-probability of k = mean + excess, without the huge terms that would cancel."""
    cdef int sign
    if k < 16:
        return k * math.log(mean) - mean - lgamma_r(k + 1, &sign)
    cdef double z = 1 / (k * k)
    cdef double stirling = (1.0 / 12.0 - z * (1.0 / 360.0 - z * (1.0 / 1260.0 - z / 1680.0))) / k
    return excess - k * math.log1p(excess / mean) - 0.5 * math.log(2 * math.M_PI * k) - stirling


cdef inline int64 propose(const Distribution* dist, ElementStream* source, double shift, double* height) noexcept nogil:
    """A count, or a negative number. It stands if `height` is 0, or at most its probability."""
    cdef double u = next_uniform(source) - 0.5
    cdef double v = next_uniform(source), edge = 0.5 - math.fabs(u)
    cdef int64 base = <int64>dist.mean  # kept apart, since a double cannot count beyond 2^53
    cdef double step = math.floor((2 * dist.envelope.a / edge + dist.envelope.b) * u + (dist.mean - base + shift))
    height[0] = 0
    if edge < 0.07 or v > dist.envelope.sure:
        height[0] = v * dist.envelope.scale / (dist.envelope.a / (edge * edge) + dist.envelope.b)
    return base + <int64>step if math.fabs(step) < 1e15 else -1


cdef inline double excess_of(const Distribution* dist, int64 k) noexcept nogil:
    return (k - <int64>dist.mean) - (dist.mean - <int64>dist.mean)


cdef inline double mass_at(
    Distribution* dist, int64 k, double (*log_mass)(Distribution*, int64) noexcept nogil
) noexcept nogil:
    cdef Size slot = k & (MEMO - 1)
    if not dist.memo:
        return math.exp(log_mass(dist, k))
    if dist.memo.counts[slot] != k:
        dist.memo.counts[slot], dist.memo.masses[slot] = k, math.exp(log_mass(dist, k))
    return dist.memo.masses[slot]


cdef int64 invert_counts(const Distribution* dist, ElementStream* source, double slope) noexcept nogil:
    """Invert a distribution that starts at `mass`, where p(k) / p(k - 1) is rate / k - slope."""
    cdef double u, mass
    cdef int64 k
    while True:  # again only if rounding has left the total short of u
        u, mass, k = next_uniform(source), dist.mass, 0
        while u > mass > 0:
            k += 1
            u, mass = u - mass, mass * (dist.rate / k - slope)
        if mass > 0:
            return k


cdef int prepare_poisson(Call* call, Distribution* dist) noexcept nogil:
    cdef double mean = dist.first.real, b
    if not 0 <= mean <= 9.2e18:
        return fail(call, VALUE_ERROR, "lam must be from 0 to 9.2e18, got %g", bits64(mean))
    dist.mean = dist.rate = mean
    if mean < 10:
        dist.mass = math.exp(-mean)
    else:
        b = 0.931 + 2.53 * math.sqrt(mean)
        dist.envelope = Envelope(0.02483 * b - 0.059, b, 0.9277 - 3.6224 / (b - 2), 1.1239 + 1.1328 / (b - 3.4))
    return 0


cdef double log_poisson_at(Distribution* dist, int64 k) noexcept nogil:
    return log_poisson_mass(k, excess_of(dist, k), dist.mean)


cdef Variate draw_poisson(Distribution* dist, ElementStream* source) noexcept nogil:
    cdef Variate k
    cdef double height
    if dist.mean < 10:
        k.whole = invert_counts(dist, source, 0)
        return k
    while True:
        k.whole = propose(dist, source, 0.43, &height)
        if k.whole >= 0 and (height == 0 or height <= mass_at(dist, k.whole, log_poisson_at)):
            return k


cdef int prepare_binomial(Call* call, Distribution* dist) noexcept nogil:
    cdef double n = dist.first.whole, p = dist.second.real, deviation, b
    if n < 0:
        return fail(call, VALUE_ERROR, "n must be from 0 to 2**63 - 1, got %d", dist.first.whole)
    if not 0 <= p <= 1:
        return fail(call, VALUE_ERROR, "p must be from 0 to 1, got %g", bits64(p))
    dist.mirrored = p > 0.5
    dist.second.real = p = min(p, 1 - p)
    dist.mean, dist.peak = n * p, math.NAN
    if dist.mean < 10:
        dist.mass, dist.rate = math.exp(n * math.log1p(-p)), (n + 1) * p / (1 - p)
    else:
        deviation = math.sqrt(dist.mean * (1 - p))
        b = 1.15 + 2.53 * deviation
        dist.envelope = Envelope(0.0248 * b + 0.01 * p - 0.0873, b, 0.92 - 4.2 / b, (2.83 + 5.1 / b) * deviation)
    return 0


cdef inline double log_binomial_weight(const Distribution* dist, int64 k) noexcept nogil:
    """Up to a constant, it is that of independent Poisson counts of successes and failures."""
    cdef double excess = excess_of(dist, k), n = dist.first.whole
    return log_poisson_mass(k, excess, dist.mean) + log_poisson_mass(dist.first.whole - k, -excess, n - dist.mean)


cdef double log_binomial_at(Distribution* dist, int64 k) noexcept nogil:
    """Relative to the likeliest count."""
    if dist.peak != dist.peak:
        dist.peak = log_binomial_weight(dist, <int64>(dist.mean + dist.second.real))
    return log_binomial_weight(dist, k) - dist.peak


cdef Variate draw_binomial(Distribution* dist, ElementStream* source) noexcept nogil:
    cdef int64 n = dist.first.whole, k
    cdef double p = dist.second.real, height = 0
    cdef Variate result
    while True:
        k = invert_counts(dist, source, p / (1 - p)) if dist.mean < 10 else propose(dist, source, 0.5, &height)
        if 0 <= k <= n and (height == 0 or height <= mass_at(dist, k, log_binomial_at)):
            result.whole = n - k if dist.mirrored else k
            return result
