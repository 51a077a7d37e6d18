/* Moving the chosen lanes of a vector to its front: masks and sorting are built on that. */
#include "lanes.h"

/* For each choice among eight 32-bit words: the chosen ones in order, then the others. */
static _Alignas(64) int32_t chosen_first[256][8];

static void list_choices(void)
{
    for (int choice = 0; choice < 256; choice++)
        for (int step = 0, place = 0; step < 16; step++)
            if ((choice >> step % 8 & 1) == (step < 8)) chosen_first[choice][place++] = step % 8;
}

#ifdef __AVX2__
INLINE __m256i move_chosen(__m256i words, unsigned choice)
{
    return _mm256_permutevar8x32_epi32(words, LOAD_LANES(chosen_first[choice]));
}
#endif

/* Writes a bit for each of n truth values, and gives the number of true ones. */
static ptrdiff_t pack_bits(uint64_t *bits, const char *mask, ptrdiff_t n)
{
    ptrdiff_t count = 0;
    for (ptrdiff_t start = 0; start < n; start += 64) {
        uint64_t word = 0;
        int i = 0;
#ifdef __AVX2__
        for (; i < 64 && start + i + 32 <= n; i += 32) {
            __m256i zeros = _mm256_cmpeq_epi8(LOAD_LANES(mask + start + i), _mm256_setzero_si256());
            word |= (uint64_t)(uint32_t)~_mm256_movemask_epi8(zeros) << i;
        }
#endif
        for (; i < 64 && start + i < n; i++) word |= (uint64_t)(mask[start + i] != 0) << i;
        bits[start / 64] = word;
        count += __builtin_popcountll(word);
    }
    return count;
}

INLINE void compress_items(char *out, const char *x, const uint64_t *bits, ptrdiff_t count, int size)
{
    for (char *end = out + count * size; out < end; x += 64 * size) {
        uint64_t word = *bits++;
        if (!~word) {
            memcpy(out, x, 64 * size);
            out += 64 * size, word = 0;
        }
#ifdef __AVX2__
        /* With 64 items still to come, whole vectors stay inside both arrays. */
        if ((size == 4 || size == 8) && end - out >= 64 * size && __builtin_popcountll(word) > 6) {
            static const uint8_t doubled[16] = {0, 3, 12, 15, 48, 51, 60, 63, 192, 195, 204, 207, 240, 243, 252, 255};
            for (int part = 0; part < 2 * size; part++, word >>= 32 / size) {
                unsigned choice = size == 4 ? word & 255 : doubled[word & 15];
                STORE_LANES(out, move_chosen(LOAD_LANES(x + 32 * part), choice));
                out += 4 * __builtin_popcount(choice);
            }
        }
#endif
        for (; word; word &= word - 1, out += size) memcpy(out, x + __builtin_ctzll(word) * size, size);
    }
}

/* Copies the first `count` items of x whose bits are set. */
static void compress(char *out, const char *x, const uint64_t *bits, ptrdiff_t count, ptrdiff_t size)
{
#define SIZE(bytes) case bytes: compress_items(out, x, bits, count, bytes); break;
    switch (size) { SIZE(1) SIZE(2) SIZE(4) SIZE(8) SIZE(16) }
#undef SIZE
}

#define KEY int32_t
#define KEY_MAX INT32_MAX
#define KEY_INFINITY 0x7F800000
#define NAMED(name) name##_32
#include "quicksort.h"

#define KEY int64_t
#define KEY_MAX INT64_MAX
#define KEY_INFINITY 0x7FF0000000000000
#define NAMED(name) name##_64
#include "quicksort.h"
