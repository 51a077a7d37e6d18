/* Conversions between float16 and float32 by the CPU's own instructions, where the build may use them. */
#ifndef ND_HALVES_H
#define ND_HALVES_H
#include "lanes.h"

#ifdef __F16C__
static void widen_halves(Py_ssize_t n, char *out, const char *x, const char *b, const char *c)
{
    Py_ssize_t i = 0;
    for (; i + 8 <= n; i += 8)
        _mm256_storeu_ps((float *)out + i, _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)(x + 2 * i))));
    for (; i < n; i++) ((float *)out)[i] = _cvtsh_ss(((const uint16_t *)x)[i]);
}

static void narrow_to_halves(Py_ssize_t n, char *out, const char *x, const char *b, const char *c)
{
    Py_ssize_t i = 0;
    for (; i + 8 <= n; i += 8)
        _mm_storeu_si128(
            (__m128i *)(out + 2 * i), _mm256_cvtps_ph(_mm256_loadu_ps((const float *)x + i), _MM_FROUND_TO_NEAREST_INT));
    for (; i < n; i++) ((uint16_t *)out)[i] = _cvtss_sh(((const float *)x)[i], _MM_FROUND_TO_NEAREST_INT);
}
#else
#define widen_halves NULL
#define narrow_to_halves NULL
#endif
#endif
