/* The products of integer_gemm.h for many rows of A, on CPUs with a dot product of bytes.
 *
 * A panel has a lane for each of PANEL_ROWS rows of A, and a vector for each word of their packed form. Words of B are
 * broadcast from where they lie. So the weights need no packing, and the sums no adding across lanes. */
#ifndef ND_INTEGER_PANELS_H
#define ND_INTEGER_PANELS_H
#include "integer_gemm.h"

#define PANEL_ROWS (VECTOR_BYTES / 4)
#define TILE_PANELS (TILE_VECTORS / 2)
#define TILE_COLUMNS 8
#define HEADER_WORDS (ROW_HEADER / 4)

typedef int32_t Word __attribute__((aligned(1), may_alias));

static void transpose_words(char *to, ptrdiff_t row_stride, const char *from, ptrdiff_t line_stride, ptrdiff_t rows, ptrdiff_t lines)
{
    ptrdiff_t side = transpose_squares(to, row_stride, from, line_stride, rows, lines, 4);
    ptrdiff_t deep = side ? rows / side * side : 0, wide = side ? lines / side * side : 0;
    for (ptrdiff_t i = wide < lines ? 0 : deep; i < rows; i++)
        for (ptrdiff_t j = i < deep ? wide : 0; j < lines; j++) {
            ((Word *)(to + i * row_stride))[j] = ((const Word *)(from + j * line_stride))[i];
            AS_WRITTEN(j);
        }
}

/* Turns PANEL_ROWS packed rows into a panel, which takes their space. */
static void fill_integer_panel(char *panel, const char *rows, ptrdiff_t k)
{
    ptrdiff_t words = HEADER_WORDS + (k + VECTOR_BYTES - 1) / VECTOR_BYTES * PANEL_ROWS;
    transpose_words(panel, VECTOR_BYTES, rows, measure_integer_row(k), words, PANEL_ROWS);
}

/* Fills `panels` vectors of `out` for each column. The first two arguments are constants after inlining. */
INLINE void integer_panel_tile(
    int is_signed, int panels, Sums out[][TILE_PANELS], const char *a, const char *const *b, ptrdiff_t k,
    const int32_t *zeros, const int32_t *column_sums, const char *ahead)
{
    const ptrdiff_t panel_bytes = PANEL_ROWS * measure_integer_row(k), whole = k / VECTOR_BYTES * VECTOR_BYTES;
    const char *words = a + HEADER_WORDS * VECTOR_BYTES;
    Sums sums[TILE_COLUMNS][TILE_PANELS];
    EACH(j, TILE_COLUMNS) EACH(i, panels) sums[j][i] = (Sums){0};
#define TERMS(at)                                                                  \
    EACH(j, TILE_COLUMNS) {                                                        \
        Sums column = (Sums){0} + *(const Word *)(b[j] + (at));                    \
        if (!is_signed) column ^= (int32_t)0x80808080;                             \
        EACH(i, panels) {                                                          \
            sums[j][i] = add_quads(sums[j][i], *(const Sums *)(words + i * panel_bytes), column); \
            IN_REGISTER(sums[j][i]);                                               \
        }                                                                          \
    }
    for (ptrdiff_t p = 0; p < whole; p += 4, words += VECTOR_BYTES) {
        __builtin_prefetch(ahead + TILE_COLUMNS * p, 0, 2);
        TERMS(p)
    }
    for (ptrdiff_t p = k - VECTOR_BYTES; whole < k && p < k; p += 4, words += VECTOR_BYTES) TERMS(p)
#undef TERMS
    EACH(i, panels) {
        const Sums *header = (const Sums *)(a + i * panel_bytes);
        EACH(j, TILE_COLUMNS) out[j][i] = sums[j][i] - header[0] * (zeros[j] - (is_signed ? 0 : 128)) - header[1] * column_sums[j];
    }
}

/* As `multiply_integers`, where A is in panels. */
INLINE void multiply_integer_panels(
    int is_signed, Strided c, const char *a, const char *ones, const char *b, ptrdiff_t stride, const int32_t *zeros,
    ptrdiff_t m, ptrdiff_t n, ptrdiff_t k)
{
    for (ptrdiff_t first = 0; first < n; first += CHUNK_COLUMNS) {
        const ptrdiff_t count = SMALLER(CHUNK_COLUMNS, n - first);
        const char *columns[CHUNK_COLUMNS];
        FourSums column_sums[CHUNK_COLUMNS / 4];
        Sums found[CHUNK_COLUMNS][TILE_PANELS];
        for (ptrdiff_t j = 0; j < CHUNK_COLUMNS; j++) columns[j] = b + (first + SMALLER(j, count - 1)) * stride;
        for (ptrdiff_t j = 0; j < CHUNK_COLUMNS; j += 4)
            integer_tile(1, is_signed, 1, column_sums + j / 4, ones + ROW_HEADER, 0, columns + j, k, columns[j]);
        for (ptrdiff_t i = 0; i < m; i += TILE_PANELS * PANEL_ROWS) {
            const char *own = a + i * measure_integer_row(k);
            for (ptrdiff_t j = 0; j < count; j += TILE_COLUMNS) {
                const int32_t *sums = (const int32_t *)column_sums + j;
                const char *ahead = columns[j] + (i ? 0 : CHUNK_COLUMNS * stride);
                if (m - i > PANEL_ROWS) integer_panel_tile(is_signed, TILE_PANELS, found + j, own, columns + j, k, zeros + first + j, sums, ahead);
                else integer_panel_tile(is_signed, 1, found + j, own, columns + j, k, zeros + first + j, sums, ahead);
            }
            transpose_words(
                c.data + i * c.row_stride + 4 * first, c.row_stride, (const char *)found, sizeof found[0],
                SMALLER(TILE_PANELS * PANEL_ROWS, m - i), count);
        }
    }
}

static void multiply_byte_panels(
    Strided c, const char *a, const char *ones, const char *b, ptrdiff_t stride, int is_signed, const int32_t *zeros,
    ptrdiff_t m, ptrdiff_t n, ptrdiff_t k)
{
    if (is_signed) multiply_integer_panels(1, c, a, ones, b, stride, zeros, m, n, k);
    else multiply_integer_panels(0, c, a, ones, b, stride, zeros, m, n, k);
}
#endif
