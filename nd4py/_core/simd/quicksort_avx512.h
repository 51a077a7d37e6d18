/* The functions of quicksort_avx2.h, for vectors of 512 bits. */

#define BY_KEY(name, ...) (WORDS == 1 ? _mm512_##name##_epi32(__VA_ARGS__) : _mm512_##name##_epi64(__VA_ARGS__))
#define WORD_PLACES _mm512_set_epi32(15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)

INLINE void NAMED(exchange)(__m512i *low, __m512i *high)
{
    __m512i a = *low, b = *high;
    *low = BY_KEY(min, a, b);
    *high = BY_KEY(max, a, b);
}

INLINE __m512i NAMED(partners)(__m512i x, int mask)
{
    int words = mask * WORDS;
    if (words == 1) return _mm512_shuffle_epi32(x, 0xB1);
    if (words == 2) return _mm512_shuffle_epi32(x, 0x4E);
    if (words == 3) return _mm512_shuffle_epi32(x, 0x1B);
    return words ? _mm512_permutexvar_epi32(WORD_PLACES ^ _mm512_set1_epi32(words), x) : x;
}

INLINE __m512i NAMED(merge)(__m512i low, __m512i high, int mask)
{
    int words = mask * WORDS;
    return _mm512_mask_blend_epi32(words >= 8 ? 0xFF00 : words >= 4 ? 0xF0F0 : words >= 2 ? 0xCCCC : 0xAAAA, low, high);
}

/* A bit for each of the first n lanes. */
INLINE unsigned NAMED(first_lanes)(int n)
{
    return (1u << (n < 0 ? 0 : n < LANES ? n : LANES)) - 1;
}

INLINE __m512i NAMED(load_padded)(const KEY *keys, int n)
{
    return BY_KEY(mask_loadu, BY_KEY(set1, (KEY)KEY_MAX), NAMED(first_lanes)(n), keys);
}

INLINE void NAMED(store_columns)(KEY *keys, int n, __m512i *x, int levels)
{
    const int count = 1 << levels;
    const __m512i zip = WORDS == 1 ? _mm512_set_epi32(23, 7, 22, 6, 21, 5, 20, 4, 19, 3, 18, 2, 17, 1, 16, 0)
                                   : _mm512_set_epi32(23, 22, 7, 6, 21, 20, 5, 4, 19, 18, 3, 2, 17, 16, 1, 0);
    __m512i zipped[16];
#pragma GCC unroll 4
    for (int level = 0; level < levels; level++) { /* perfect shuffles */
#pragma GCC unroll 16
        for (int i = 0; i < count; i++)
            zipped[i] = _mm512_permutex2var_epi32(x[i / 2], zip | _mm512_set1_epi32(i % 2 * 8), x[i / 2 + count / 2]);
#pragma GCC unroll 16
        for (int i = 0; i < count; i++) x[i] = zipped[i];
    }
#pragma GCC unroll 16
    for (int i = 0; i < count; i++)
        BY_KEY(mask_storeu, keys + i * LANES, NAMED(first_lanes)(i < count / 2 ? LANES : n - i * LANES), x[i]);
}

/* It compresses in registers, since compressing stores are slow on AMD's CPUs. */
INLINE void NAMED(place_vectors)(const KEY *from, int count, KEY pivot, KEY **left, KEY **right)
{
    __m512i x[BLOCK / LANES];
#pragma GCC unroll 4
    for (int i = 0; i < count; i++) x[i] = _mm512_loadu_si512(from + i * LANES);
#pragma GCC unroll 4
    for (int i = 0; i < count; i++) {
        __m512i bound = BY_KEY(set1, pivot);
        unsigned lower = WORDS == 1 ? _mm512_cmplt_epi32_mask(x[i], bound) : _mm512_cmplt_epi64_mask(x[i], bound);
        int others = LANES - __builtin_popcount(lower);
        _mm512_storeu_si512(*left, BY_KEY(maskz_compress, lower, x[i]));
        *left += LANES - others;
        *right -= others;
        BY_KEY(mask_storeu, *right, (1u << others) - 1, BY_KEY(maskz_compress, ~lower, x[i]));
    }
}

#undef WORD_PLACES
#undef BY_KEY
