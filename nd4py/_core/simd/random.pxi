# Random bits, and the distributions that follow from them without rejection.
#
# The bits are Threefry-4x64-20 (Salmon, Moraes, Dror and Shaw, 2011). Unlike Philox it only adds,
# rotates and XORs, which every instruction set does in full vectors.

cdef struct Lanes:
    uint64 a
    uint64 b
    uint64 c
    uint64 d


cdef inline Lanes mix_round(Lanes x, int first, int second) noexcept nogil:
    """One round, which ends by swapping b and d."""
    cdef uint64 a = x.a + x.b, c = x.c + x.d
    return Lanes(a, (x.d << second | x.d >> (64 - second)) ^ c, c, (x.b << first | x.b >> (64 - first)) ^ a)


cdef inline Lanes odd_rounds(Lanes x) noexcept nogil:
    return mix_round(mix_round(mix_round(mix_round(x, 14, 16), 52, 57), 23, 40), 5, 37)


cdef inline Lanes even_rounds(Lanes x) noexcept nogil:
    return mix_round(mix_round(mix_round(mix_round(x, 25, 33), 46, 12), 58, 22), 32, 32)


cdef inline Lanes inject_key(Lanes x, uint64 a, uint64 b, uint64 c, uint64 d) noexcept nogil:
    return Lanes(x.a + a, x.b + b, x.c + c, x.d + d)


cdef void loop_threefry(Size n, char* out, const char* key, const char* counter, const char* _c) noexcept nogil:
    """Write n blocks of four words. The counter's first word counts them."""
    cdef Lanes k = (<const Lanes*>key)[0], start = (<const Lanes*>counter)[0], x
    cdef uint64 parity = 0x1BD11BDAA9FC1A22ULL ^ k.a ^ k.b ^ k.c ^ k.d
    cdef uint64* words = <uint64*>out
    cdef Size i
    for i in range(n):
        x = inject_key(start, k.a + i, k.b, k.c, k.d)
        x = inject_key(odd_rounds(x), k.b, k.c, k.d, parity + 1)
        x = inject_key(even_rounds(x), k.c, k.d, parity, k.a + 2)
        x = inject_key(odd_rounds(x), k.d, parity, k.a, k.b + 3)
        x = inject_key(even_rounds(x), parity, k.a, k.b, k.c + 4)
        x = inject_key(odd_rounds(x), k.a, k.b, k.c, k.d + 5)
        words[4 * i], words[4 * i + 1], words[4 * i + 2], words[4 * i + 3] = x.a, x.b, x.c, x.d


cdef inline double fraction(uint64 word) noexcept nogil:
    """The top 52 bits, in [0, 1). Only AVX-512 could convert the integer."""
    return real64(word >> 12 | 0x3FF0000000000000ULL) - 1.0


cdef inline double neg_log_uniform(uint64 word) noexcept nogil:
    """-log((word + 1/2) / 2^64). With all the bits, the tail reaches 45."""
    cdef double low = real64((word & 0xFFFULL) << 40 | 0x3CB0008000000000ULL) - real64(0x3CB0000000000000ULL)
    return magnitude(op_log(<float64>(fraction(word) + low)))


# Each of these turns n random integers into n floats of the same width.

cdef void loop_uniform_float32(Size n, char* out, const char* bits, const char* _b, const char* _c) noexcept nogil:
    cdef Size i
    for i in range(n):
        (<float32*>out)[i] = <float32><int32>((<const uint32*>bits)[i] >> 8) * <float32>(1.0 / 16777216.0)


cdef void loop_uniform_float64(Size n, char* out, const char* bits, const char* _b, const char* _c) noexcept nogil:
    cdef uint64 word
    cdef Size i
    for i in range(n):
        word = (<const uint64*>bits)[i]
        (<float64*>out)[i] = fraction(word) + real64(<uint64>-<int64>(word >> 11 & 1ULL) & 0x3CA0000000000000ULL)


cdef void loop_exponential_float64(Size n, char* out, const char* bits, const char* _b, const char* _c) noexcept nogil:
    cdef Size i
    for i in range(n):
        (<float64*>out)[i] = neg_log_uniform((<const uint64*>bits)[i])


cdef inline void box_muller(floating* pair, floating energy, floating part, floating quarter) noexcept nogil:
    """The angle is a `part` of the quarter turn around 0, mirrored as the low two bits of `quarter` say."""
    cdef floating r = (part - <floating>0.5) * quarter_turn(part), zero = 0
    cdef floating radius = flip_sign(op_sqrt(<floating>(energy + energy)), zero, quarter, 1)
    cdef floating sine = near_sine(r) * radius, cosine = near_cosine(r) * radius
    pair[0], pair[1] = by_parity(quarter, cosine, sine), by_parity(quarter, sine, cosine)


cdef void loop_normal_float32(Size n, char* out, const char* bits, const char* _b, const char* _c) noexcept nogil:
    cdef uint32 first, second
    cdef float32 unit, part
    cdef Size i
    for i in range(n // 2):
        first, second = (<const uint32*>bits)[2 * i], (<const uint32*>bits)[2 * i + 1]
        # The radius takes 38 bits, so that the tail reaches 7.3 deviations.
        unit = <float32><int32>(second & 0xFCU | 2U) * <float32>(1.0 / 256.0)
        unit = (<float32><int32>(first & 0xFFU) + unit) * <float32>(1.0 / 256.0)
        unit = (<float32><int32>(first >> 8) + unit) * <float32>(1.0 / 16777216.0)
        part = <float32><int32>(second >> 8) * <float32>(1.0 / 16777216.0)
        box_muller(<float32*>out + 2 * i, magnitude(op_log(unit)), part, real32(second))


cdef void loop_normal_float64(Size n, char* out, const char* bits, const char* _b, const char* _c) noexcept nogil:
    cdef uint64 first, second
    cdef Size i
    for i in range(n // 2):
        first, second = (<const uint64*>bits)[2 * i], (<const uint64*>bits)[2 * i + 1]
        box_muller(<float64*>out + 2 * i, neg_log_uniform(first), fraction(second), real64(second))


define_function("threefry", 2, 4).variants[UINT64].loop = loop_threefry
define_function("uniform", 1, 4).variants[FLOAT32].loop = loop_uniform_float32
define_function("uniform", 1, 4).variants[FLOAT64].loop = loop_uniform_float64
define_function("exponential", 1, 10).variants[FLOAT64].loop = loop_exponential_float64
define_function("normal", 1, 12).variants[FLOAT32].loop = loop_normal_float32
define_function("normal", 1, 12).variants[FLOAT64].loop = loop_normal_float64
