/* Attention for one head on one thread. It holds the scores of a few queries and keys at a time, and keeps a
 * running maximum and sum for each query (Milakov and Gimelshein, 2018; Dao et al., 2022). */
#ifndef ND_ATTENTION_H
#define ND_ATTENTION_H
#include "gemm.h"

#define KEY_BLOCK 96
#define QUERY_BLOCK 64  /* a whole number of panels; they share a copy of the keys' block */
#define FEW_QUERIES 4   /* which would leave most lanes idle, so that vectors run along the features instead */
#define LONG_KEY_BLOCK 256

enum { NO_MASK, BOOL_MASK, FLOAT_MASK };

/* The rows of all matrices but the mask are contiguous. runtime/lib.pxd has the same struct. */
typedef struct Head {
    Strided query, key, value, mask, out;
    Strided statistics; /* for each query, the greatest score and the sum of the powers */
    Strided grad, query_grad, key_grad, value_grad;
    ptrdiff_t queries, keys, depth, width; /* the last two are the features of a key and of a value */
    ptrdiff_t diagonal;                    /* query i sees the keys up to i + diagonal */
    int mask_kind, empty_is_nan;
    double scale, fill, rate; /* the score where a mask of bools is false, and the rate of dropout */
    /* Writes the uniform numbers for `count` scores from place `first` on, where this head's begin at `first_score`. */
    void (*draw)(const void *stream, float *to, ptrdiff_t first, ptrdiff_t count);
    const void *stream;
    ptrdiff_t first_score;
} Head;

static ptrdiff_t attention_scratch(ptrdiff_t depth, ptrdiff_t width)
{
    ptrdiff_t features = depth + width + PANEL_BYTES;
    return 8 * ((3 * QUERY_BLOCK + KEY_BLOCK) * features + FEW_QUERIES * LONG_KEY_BLOCK) + 4 * KEY_BLOCK * PANEL_BYTES
        + product_scratch(LONG_KEY_BLOCK, 8 * width);
}

#define ITEM float
#define WORD int32_t
#define NAMED(name) name##_float32
#define SUFFIX "ps"
#define INTRINSIC(name, ending) _mm512_##name##_ps##ending
#define FRACTION_BITS 23
#define TAYLOR_TERMS 7
#define LEAST_EXPONENT -87
#define LN2_HIGH 0.693359375
#define LN2_LOW -2.1219444005469057e-4
#include "attention_tile.h"

#define ITEM double
#define WORD int64_t
#define NAMED(name) name##_float64
#define SUFFIX "pd"
#define INTRINSIC(name, ending) _mm512_##name##_pd##ending
#define FRACTION_BITS 52
#define TAYLOR_TERMS 13
#define LEAST_EXPONENT -708
#define LN2_HIGH 0.6931471803691238
#define LN2_LOW 1.9082149292705877e-10
#include "attention_tile.h"
#endif
