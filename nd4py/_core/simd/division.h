/* Division of many integers by one. Compilers widen and narrow the lanes for the high half of a product, and this does not. */
#include "lanes.h"

/* The vector part of `divide_by_one_number` in maths/division.pxi, for items of 1 or 4 bytes. Gives the number done. */
INLINE ptrdiff_t divide_vectors(
    void *out, const void *a, ptrdiff_t n, int size, int is_signed, uint32_t divisor, uint32_t factor, int shift, int remainder)
{
#ifdef __AVX2__
    if (size != 1 && size != 4) return 0;
    const __m256i zero = _mm256_setzero_si256(), low_bytes = _mm256_set1_epi16(0xFF);
    const __m256i by = size == 1 ? _mm256_set1_epi16(divisor) : _mm256_set1_epi32(divisor);
    const __m256i scale = size == 1 ? _mm256_set1_epi16(65535 / divisor + 1) : _mm256_set1_epi32(factor);
    for (ptrdiff_t i = 0; i < n * size / 32; i++) {
        __m256i x = LOAD_LANES((const __m256i *)a + i), whole, rest;
        __m256i sign = !is_signed ? zero : size == 1 ? _mm256_cmpgt_epi8(zero, x) : _mm256_srai_epi32(x, 31), y = x ^ sign;
        if (size == 1) {
            __m256i even = _mm256_mulhi_epu16(y & low_bytes, scale), odd = _mm256_mulhi_epu16(_mm256_srli_epi16(y, 8), scale);
            whole = (even | _mm256_slli_epi16(odd, 8)) ^ sign;
            rest = _mm256_sub_epi8(x, (_mm256_mullo_epi16(whole, by) & low_bytes) | _mm256_mullo_epi16(whole & ~low_bytes, by));
        } else {
            __m256i even = _mm256_srli_epi64(_mm256_mul_epu32(y, scale), 32);
            __m256i high = _mm256_blend_epi32(even, _mm256_mul_epu32(_mm256_srli_epi64(y, 32), scale), 0xAA);
            high = _mm256_add_epi32(high, _mm256_srli_epi32(_mm256_sub_epi32(y, high), 1));
            whole = _mm256_srlv_epi32(high, _mm256_set1_epi32(shift)) ^ sign;
            rest = _mm256_sub_epi32(x, _mm256_mullo_epi32(whole, by));
        }
        STORE_LANES((__m256i *)out + i, remainder ? rest : whole);
    }
    return n * size / 32 * 32 / size;
#else
    return 0;
#endif
}
