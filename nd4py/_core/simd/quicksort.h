/* Sorts signed integers of one type, KEY. selection.h includes this file once per type. */

#define WORDS ((int)sizeof(KEY) / 4)
#ifdef __AVX512F__
#define LANES (16 / WORDS)
#define VECTOR __m512i
#else
#define LANES (8 / WORDS)
#define VECTOR __m256i
#endif

/* Maps numbers to keys of the same order. `flip` turns over the sign bit of unsigned integers,
 * and all bits for a descending order. Every NaN becomes the greatest key. */
static void NAMED(encode)(char *to, const char *from, ptrdiff_t n, int64_t flip, int floats, int merges_zeros)
{
    for (ptrdiff_t i = 0; i < n; i++) {
        KEY bits = ((const KEY *)from)[i], size = bits & KEY_MAX;
        KEY key = size > KEY_INFINITY ? KEY_MAX : bits < 0 ? (KEY)merges_zeros + ~size : size;
        ((KEY *)to)[i] = (floats ? key : bits) ^ (KEY)flip;
    }
}

static void NAMED(decode)(char *keys, ptrdiff_t n, int64_t flip, int floats)
{
    for (ptrdiff_t i = 0; i < n; i++) {
        KEY key = ((KEY *)keys)[i] ^ (KEY)flip;
        ((KEY *)keys)[i] = floats && key < 0 ? key ^ KEY_MAX : key;
    }
}

static int NAMED(is_sorted)(const char *memory, ptrdiff_t n)
{
    const KEY *keys = (const KEY *)memory;
    KEY falls = 0;
    for (ptrdiff_t start = 1; start < n && !falls; start += 128)
        for (ptrdiff_t i = start; i < (n < start + 128 ? n : start + 128); i++) falls |= keys[i] < keys[i - 1];
    return !falls;
}

/* Puts a key at one end of the gap between `left` and `right`, without a branch. */
INLINE void NAMED(place_key)(KEY key, KEY pivot, KEY **left, KEY **right)
{
    **left = (*right)[-1] = key;
    *left += key < pivot;
    *right -= key >= pivot;
}

#ifdef __AVX2__
#define FEW (16 * LANES)
#define BLOCK (64 / WORDS)

#ifdef __AVX512F__
#include "quicksort_avx512.h"
#else
#include "quicksort_avx2.h"
#endif

/* Orders each key i with key i ^ mask. Key i lies in lane i / count of vector i % count, so that
 * the commonest steps of the network, the short ones, need no shuffle. */
INLINE void NAMED(network_step)(VECTOR *x, int count, int mask)
{
    int lanes = mask / count;
#pragma GCC unroll 16
    for (int i = 0; i < count; i++) {
        int other = i ^ mask % count;
        if (other < i) continue;
        VECTOR low = x[i], high = NAMED(partners)(x[other], lanes);
        NAMED(exchange)(&low, &high);
        x[other] = lanes ? NAMED(partners)(NAMED(merge)(high, low, lanes), lanes) : high;
        x[i] = lanes ? NAMED(merge)(low, high, lanes) : low;
    }
}

/* A bitonic network over 2^levels vectors, which stay in registers. */
INLINE void NAMED(network)(KEY *keys, int n, int levels)
{
    const int count = 1 << levels;
    VECTOR x[16];
#pragma GCC unroll 16
    for (int i = 0; i < count; i++) x[i] = NAMED(load_padded)(keys + i * LANES, i < count / 2 ? LANES : n - i * LANES);
#pragma GCC unroll 8
    for (int level = 1; level <= levels + __builtin_ctz(LANES); level++) {
        NAMED(network_step)(x, count, (1 << level) - 1);
#pragma GCC unroll 8
        for (int step = 6; step >= 0; step--)
            if (step < level - 1) NAMED(network_step)(x, count, 1 << step);
    }
    NAMED(store_columns)(keys, n, x, levels);
}

static void NAMED(sort_few)(KEY *keys, int n)
{
    if (n <= LANES) NAMED(network)(keys, n, 0);
    else if (n <= 2 * LANES) NAMED(network)(keys, n, 1);
    else if (n <= 4 * LANES) NAMED(network)(keys, n, 2);
    else if (n <= 8 * LANES) NAMED(network)(keys, n, 3);
    else NAMED(network)(keys, n, 4);
}
#else
#define FEW 16
#define BLOCK 8

static void NAMED(sort_few)(KEY *keys, int n)
{
    for (int i = 1; i < n; i++) { /* insertion without a branch on the keys */
        KEY key = keys[i];
        for (int j = 0; j < i; j++) {
            KEY other = keys[j];
            keys[j] = other < key ? other : key;
            key = other < key ? key : other;
        }
        keys[i] = key;
    }
}

INLINE void NAMED(place_vectors)(const KEY *from, int count, KEY pivot, KEY **left, KEY **right)
{
    KEY held[BLOCK];
    memcpy(held, from, count * LANES * sizeof(KEY));
    for (int i = 0; i < count * LANES; i++) NAMED(place_key)(held[i], pivot, left, right);
}
#endif

/* Moves the keys below `pivot` to the front, and gives their number. Both ends are set aside
 * first, which leaves room to write on either side of what is still unread. */
static ptrdiff_t NAMED(partition)(char *memory, ptrdiff_t n, int64_t pivot)
{
    KEY aside[3 * BLOCK], *keys = (KEY *)memory, *left = keys, *right = keys + n;
    ptrdiff_t held = n < 2 * BLOCK ? n : 2 * BLOCK + n % BLOCK, front = n < 2 * BLOCK ? n : held - BLOCK;
    const KEY *first = keys + front, *last = right - (held - front);
    memcpy(aside, keys, front * sizeof(KEY));
    memcpy(aside + front, last, (held - front) * sizeof(KEY));
    while (first < last) {
        int forward = first - left <= right - last;
        const KEY *block = forward ? first : last - BLOCK;
        first += forward * BLOCK;
        last -= !forward * BLOCK;
        NAMED(place_vectors)(block, BLOCK / LANES, pivot, &left, &right);
    }
    while (held % LANES) NAMED(place_key)(aside[--held], pivot, &left, &right);
    while (held % BLOCK) NAMED(place_vectors)(aside + (held -= LANES), 1, pivot, &left, &right);
    while (held) NAMED(place_vectors)(aside + (held -= BLOCK), BLOCK / LANES, pivot, &left, &right);
    return left - keys;
}

/* The median of a sample of more than FEW keys. */
static int64_t NAMED(middle_key)(const char *keys, ptrdiff_t n)
{
    KEY sample[FEW];
    int count = n > 32 * FEW ? FEW / 2 : LANES;
    for (int i = 0; i < count; i++) sample[i] = ((const KEY *)keys)[n / count * i + n / count / 2];
    NAMED(sort_few)(sample, count);
    return sample[count / 2];
}

/* All keys lie from `least` to `most`. After an uneven split the pivot halves that range instead,
 * so no input takes more than a few passes per bit. */
static void NAMED(order_within)(KEY *keys, ptrdiff_t n, ptrdiff_t low, ptrdiff_t high, KEY least, KEY most)
{
    for (int uneven = 0; least < most && low < n && high > 0;) {
        if (n <= FEW) {
            NAMED(sort_few)(keys, n);
            return;
        }
        KEY pivot = uneven > 1 ? (least >> 1) + (most >> 1) + (least & 1) : NAMED(middle_key)((char *)keys, n);
        pivot += pivot == least;
        ptrdiff_t lower = NAMED(partition)((char *)keys, n, pivot);
        uneven = uneven < 2 && (lower < n / 32 || n - lower < n / 32) ? uneven + 1 : 0;
        if (lower < n - lower) {
            NAMED(order_within)(keys, lower, low, high, least, pivot - 1);
            keys += lower, n -= lower, low -= lower, high -= lower, least = pivot;
        } else {
            NAMED(order_within)(keys + lower, n - lower, low - lower, high - lower, pivot, most);
            n = lower, most = pivot - 1;
        }
    }
}

/* Gives places low to high - 1 the keys that a sort would, with none greater before them and
 * none less after. */
static void NAMED(order)(char *keys, ptrdiff_t n, ptrdiff_t low, ptrdiff_t high)
{
    if (n > 1) NAMED(order_within)((KEY *)keys, n, low, high, -KEY_MAX - 1, KEY_MAX);
}

#undef BLOCK
#undef FEW
#undef VECTOR
#undef LANES
#undef WORDS
#undef NAMED
#undef KEY_INFINITY
#undef KEY_MAX
#undef KEY
