/* Weights of 2, 4 or 8 bits, of which each group has a scale and a bias. The first weight of a byte is in its low bits. */
#ifndef ND_GROUPED_WEIGHTS_H
#define ND_GROUPED_WEIGHTS_H
#include "gemm.h"

/* A weight is (code - centre) * scale + bias, where the code is its bits ^ flip. runtime/lib.pxd has the same struct. */
typedef struct {
    const char *codes;
    const float *scales, *biases; /* the latter may be NULL */
    ptrdiff_t stride, groups, group_size;
    int bits, centre, flip;
} Grouped;

/* Memory sets the pace with wider vectors, and in 32 bytes each half has one scale. */
typedef float Floats __attribute__((vector_size(32), aligned(4), may_alias));
typedef int32_t Codes __attribute__((vector_size(32), aligned(1), may_alias));
#define ROW_COLUMNS 4

INLINE CONTRACTED void dequantize_group(int bits, float *to, const uint8_t *codes, const Grouped *w, float scale, float bias)
{
    const int each = 8 / bits, most = (1 << bits) - 1;
    const Codes shifts = (Codes){0, 1, 2, 3, 4, 5, 6, 7} * bits;
    ptrdiff_t p = 0;
    for (; bits < 8 && p + 8 <= w->group_size; p += 8) {
        int32_t word = 0;
        memcpy(&word, codes + p / each, SMALLER(bits, 4));
        Floats steps = __builtin_convertvector((((Codes){0} + word) >> shifts & most) - w->centre, Floats);
        *(Floats *)(to + p) = steps * scale + bias;
    }
    const int flip = w->flip, centre = w->centre;
    for (ptrdiff_t end = w->group_size; p < end; p++)
        to[p] = (((codes[p / each] ^ flip) >> p % each * bits & most) - centre) * scale + bias;
}

/* Writes `count` rows from `first` on as floats. */
static CONTRACTED void dequantize_rows(float *to, const Grouped *given, ptrdiff_t first, ptrdiff_t count)
{
    const Grouped own = *given, *w = &own;
    for (ptrdiff_t row = first; row < first + count; row++)
        for (ptrdiff_t group = 0; group < w->groups; group++, to += w->group_size) {
            const uint8_t *codes = (const uint8_t *)w->codes + row * w->stride + group * w->group_size * w->bits / 8;
            float scale = w->scales[row * w->groups + group], bias = w->biases ? w->biases[row * w->groups + group] : 0;
            if (w->bits == 4) dequantize_group(4, to, codes, w, scale, bias);
            else if (w->bits == 8) dequantize_group(8, to, codes, w, scale, bias);
            else dequantize_group(2, to, codes, w, scale, bias);
        }
}

/* For a product with few rows, a lane holds a word of codes, which are masked where they lie. So a row of x is spread
 * to match: for each vector of codes come the terms of each place in a word, divided by that place's weight, and then
 * their sums. False if x has values for which this would lose digits, or turn an infinity into NaN. */
static int spread_row(float *to, const float *x, ptrdiff_t k, int bits)
{
    const int each = 32 / bits;
    float largest = 0, factors[16], check = 0;
    for (int place = 0; place < each; place++) factors[place] = 1.0f / (1 << place % (each / 2) * bits);
    for (ptrdiff_t first = 0; first < k; first += 8 * each, to += 8 * (each + 1))
        for (int lane = 0; lane < 8; lane++) {
            float sum = 0, most = 0;
            for (int place = 0; place < each; place++) {
                float value = first + lane * each < k ? x[first + lane * each + place] : 0;
                to[8 * place + lane] = value * factors[place];
                sum += value, most = fabsf(value) > most ? fabsf(value) : most;
            }
            to[8 * each + lane] = sum, check += sum, largest = most > largest ? most : largest;
        }
    return check == check && largest < 0x1p60f && (largest > 0x1p-60f || largest == 0);
}

static ptrdiff_t measure_spread_row(ptrdiff_t k) { return k + k / 4 + 8 * 17; }

/* The number of each half's group. A function cannot return these vectors where the CPU's are narrower. */
#if defined(__AVX2__)
#define LOAD_HALVES(x, low, high) ((Floats)_mm256_blend_ps(_mm256_broadcast_ss((x) + (low)), _mm256_broadcast_ss((x) + (high)), 0xF0))
#else
#define LOAD_HALVES(x, low, high) ((Floats){(x)[low], (x)[low], (x)[low], (x)[low], (x)[high], (x)[high], (x)[high], (x)[high]})
#endif

/* The first three arguments are constants after inlining. */
INLINE CONTRACTED void dot_grouped(int bits, int has_biases, int columns, float *out, const float *x, const Grouped *w, ptrdiff_t row)
{
    CONTRACT
    const int each = 32 / bits;
    const ptrdiff_t group_bytes = w->group_size * bits / 8, bytes = w->groups * group_bytes;
    const char *codes = w->codes + row * w->stride;
    const Floats *terms = (const Floats *)x;
    Floats totals[ROW_COLUMNS] = {{0}};
    ptrdiff_t low = 0, left = group_bytes; /* the group of a vector's first half, and its bytes from there on */
    for (ptrdiff_t at = 0; at < bytes; at += 32, terms += each + 1) {
        int is_whole = at + 32 <= bytes;
        ptrdiff_t high = low + (left == 16 && is_whole);
        Floats start = terms[each] * (float)-w->centre;
        EACH(line, (columns + 1) / 2) __builtin_prefetch(codes + 3 * columns * w->stride + at * columns + 64 * line, 0, 2);
        EACH(j, columns) {
            Codes word = {0};
            Floats sum = start, other = {0};
            if (is_whole) word = *(const Codes *)(codes + j * w->stride + at);
            else EACH(lane, 4) word[lane] = ((const int32_t __attribute__((aligned(1))) *)(codes + j * w->stride + at))[lane];
            if (bits == 8) word ^= w->flip * 0x01010101;
            EACH(place, each / 2) {
                const int32_t mask = ((1 << bits) - 1) << place * bits;
                sum += __builtin_convertvector(word & mask, Floats) * terms[place];
                Floats part = __builtin_convertvector(word >> 16 & mask, Floats);
                other = place ? other + part * terms[each / 2 + place] : part * terms[each / 2];
            }
            totals[j] += (sum + other) * LOAD_HALVES(w->scales + (row + j) * w->groups, low, high);
            if (has_biases) totals[j] += terms[each] * LOAD_HALVES(w->biases + (row + j) * w->groups, low, high);
        }
        EACH(half, 2) if (!(left -= 16)) low++, left = group_bytes;
    }
    EACH(j, columns) {
        Floats t = totals[j];
        out[j] = ((t[0] + t[4]) + (t[1] + t[5])) + ((t[2] + t[6]) + (t[3] + t[7]));
    }
}

/* The products of `m` spread rows with `count` rows of weights from `first` on. They have 4 or 8 bits, in groups of a multiple of 16 bytes. */
static CONTRACTED void dots_grouped(Strided c, Strided x, const Grouped *given, ptrdiff_t first, ptrdiff_t count, ptrdiff_t m)
{
    const Grouped own = *given, *w = &own;
#define DOTS(bits, has_biases)                                                                     \
    (columns == ROW_COLUMNS ? dot_grouped(bits, has_biases, ROW_COLUMNS, out, terms, w, first + j) \
                            : dot_grouped(bits, has_biases, 1, out, terms, w, first + j))
    for (ptrdiff_t j = 0, columns; j < count; j += columns) {
        columns = j + ROW_COLUMNS <= count ? ROW_COLUMNS : 1;
        for (ptrdiff_t i = 0; i < m; i++) {
            float *out = (float *)(c.data + i * c.row_stride) + j;
            const float *terms = (const float *)(x.data + i * x.row_stride);
            if (w->bits == 4) w->biases ? DOTS(4, 1) : DOTS(4, 0);
            else w->biases ? DOTS(8, 1) : DOTS(8, 0);
        }
    }
#undef DOTS
}
#endif
