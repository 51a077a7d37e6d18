/* The steps of quicksort.h that depend on the instruction set, for vectors of 256 bits. */

INLINE __m256i NAMED(broadcast)(KEY key)
{
    return WORDS == 1 ? _mm256_set1_epi32(key) : _mm256_set1_epi64x(key);
}

INLINE __m256i NAMED(greater)(__m256i a, __m256i b)
{
    return WORDS == 1 ? _mm256_cmpgt_epi32(a, b) : _mm256_cmpgt_epi64(a, b);
}

INLINE void NAMED(exchange)(__m256i *low, __m256i *high)
{
    __m256i a = *low, b = *high, change = (a ^ b) & NAMED(greater)(a, b);
    *low = WORDS == 1 ? _mm256_min_epi32(a, b) : _mm256_xor_si256(a, change);
    *high = WORDS == 1 ? _mm256_max_epi32(a, b) : _mm256_xor_si256(b, change);
}

/* Lane i gets lane i ^ mask. */
INLINE __m256i NAMED(partners)(__m256i x, int mask)
{
    int words = mask * WORDS;
    if (words & 4) x = _mm256_permute2x128_si256(x, x, 1);
    if (words % 4 == 1) return _mm256_shuffle_epi32(x, 0xB1);
    if (words % 4 == 2) return _mm256_shuffle_epi32(x, 0x4E);
    return words % 4 == 3 ? _mm256_shuffle_epi32(x, 0x1B) : x;
}

/* Takes `high` in the lanes that have the top bit of `mask`. */
INLINE __m256i NAMED(merge)(__m256i low, __m256i high, int mask)
{
    if (mask * WORDS >= 4) return _mm256_blend_epi32(low, high, 0xF0);
    return mask * WORDS >= 2 ? _mm256_blend_epi32(low, high, 0xCC) : _mm256_blend_epi32(low, high, 0xAA);
}

/* Reads at most n keys, and fills the vector with the greatest key. */
INLINE __m256i NAMED(load_padded)(const KEY *keys, int n)
{
    if (__builtin_constant_p(n) && n == LANES) return LOAD_LANES(keys);
    __m256i inside = _mm256_cmpgt_epi32(_mm256_set1_epi32(n * WORDS), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
    return _mm256_maskload_epi32((const int *)keys, inside) | (~inside & NAMED(broadcast)(KEY_MAX));
}

/* Writes n keys from 2^levels vectors, column by column. They fill more than half of them. */
INLINE void NAMED(store_columns)(KEY *keys, int n, __m256i *x, int levels)
{
    const int count = 1 << levels;
    _Alignas(32) KEY sorted[FEW]; /* masked stores are slow on AMD's CPUs */
    transpose_vectors(x, levels, sizeof(KEY));
#pragma GCC unroll 16
    for (int i = 0; i < count; i++) STORE_LANES((i < count / 2 ? keys : sorted) + i * LANES, x[i]);
    memcpy(keys + count / 2 * LANES, sorted + count / 2 * LANES, (n - count / 2 * LANES) * sizeof(KEY));
}

/* As `place_key`, for whole vectors. Every load comes before any store, which might overwrite its keys. */
INLINE void NAMED(place_vectors)(const KEY *from, int count, KEY pivot, KEY **left, KEY **right)
{
    __m256i moved[BLOCK / LANES];
    ptrdiff_t lower[BLOCK / LANES];
#pragma GCC unroll 8
    for (int i = 0; i < count; i++) {
        __m256i x = LOAD_LANES(from + i * LANES);
        unsigned choice = _mm256_movemask_ps((__m256)NAMED(greater)(NAMED(broadcast)(pivot), x));
        moved[i] = move_chosen(x, choice);
        lower[i] = __builtin_popcount(choice);
    }
#pragma GCC unroll 8
    for (int i = 0; i < count; i++) {
        STORE_LANES(*left, moved[i]);
        STORE_LANES(*right - LANES, moved[i]);
        *left = (KEY *)((int32_t *)*left + lower[i]);
        *right = (KEY *)((int32_t *)*right + lower[i] - 8);
    }
}
