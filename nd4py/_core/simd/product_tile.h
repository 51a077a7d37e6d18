/* C = A B for one type, ITEM. product.h includes this file once per type.
 *
 * An element of C is summed in the order of k, DEPTH terms at a time, wherever its tile lies.
 * So the bits do not depend on how callers divide C among threads. */

typedef ITEM NAMED(vector) __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(ITEM)), may_alias));
#define VECTOR NAMED(vector)
#define LANES ((ptrdiff_t)(VECTOR_BYTES / sizeof(ITEM)))
#define WIDTH (TILE_VECTORS * LANES)
#define AT(x, row, column) ((ITEM *)((x).data + (row) * (x).row_stride + (column) * (x).column_stride))

/* `rows` and `vectors` are constants after inlining, which puts `sums` in registers. */
static inline __attribute__((always_inline)) CONTRACTED void NAMED(tile)(
    int rows, int vectors, Strided c, Strided a, Strided b, ptrdiff_t depth, int accumulate)
{
    CONTRACT
    VECTOR sums[TILE_ROWS][TILE_VECTORS];
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < vectors; j++) sums[i][j] = (VECTOR){0};
#pragma GCC unroll 4
    for (ptrdiff_t p = 0; p < depth; p++) {
        const VECTOR *terms = (const VECTOR *)AT(b, p, 0);
        for (int i = 0; i < rows; i++)
            for (int j = 0; j < vectors; j++) sums[i][j] += *AT(a, i, p) * terms[j];
    }
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < vectors; j++) {
            VECTOR *out = (VECTOR *)AT(c, i, 0) + j;
            if (accumulate) sums[i][j] += *out;
            *out = sums[i][j];
        }
}

static CONTRACTED void NAMED(any_tile)(
    ptrdiff_t rows, ptrdiff_t columns, Strided c, Strided a, Strided b, ptrdiff_t depth, int accumulate)
{
    ITEM edge[TILE_ROWS][WIDTH];
    int narrow = columns <= LANES, whole = columns == (narrow ? LANES : WIDTH);
    Strided to = whole ? c : (Strided){(char *)edge, sizeof edge[0], sizeof(ITEM)};
#define ROWS(count)                                                                 \
    case count:                                                                     \
        if (narrow) NAMED(tile)(count, 1, to, a, b, depth, accumulate && whole);    \
        else NAMED(tile)(count, TILE_VECTORS, to, a, b, depth, accumulate && whole); \
        break;
    switch (rows) { ROWS(1) ROWS(2) ROWS(3) ROWS(4) ROWS(5) ROWS(6) }
#undef ROWS
    for (ptrdiff_t i = 0; !whole && i < rows; i++)
        for (ptrdiff_t j = 0; j < columns; j++) {
            ITEM *out = AT(c, i, 0) + j;
            *out = accumulate ? *out + edge[i][j] : edge[i][j];
        }
}

/* Fills `depth` terms of a panel from lines of B, each of which holds a column's terms side by side. */
INLINE void NAMED(pack_lines)(ITEM *panel, const char *b, ptrdiff_t line_stride, ptrdiff_t depth, ptrdiff_t columns)
{
    ptrdiff_t side = transpose_squares((char *)panel, WIDTH * sizeof(ITEM), b, line_stride, depth, columns, sizeof(ITEM));
    ptrdiff_t deep = side ? depth / side * side : 0, wide = side ? columns / side * side : 0;
    for (ptrdiff_t p = wide < columns ? 0 : deep; p < depth; p++)
        for (ptrdiff_t q = p < deep ? wide : 0; q < columns; q++)
            panel[p * WIDTH + q] = ((const ITEM *)(b + q * line_stride))[p];
}

/* Copies B into panels that are WIDTH wide and padded with zeros. */
static void NAMED(pack)(ITEM *panels, Strided b, ptrdiff_t depth, ptrdiff_t n)
{
    ptrdiff_t whole = b.column_stride == sizeof(ITEM) ? n / WIDTH * WIDTH : 0;
    for (ptrdiff_t p = 0; p < depth; p++)
        for (ptrdiff_t j = 0; j < whole; j += WIDTH)
            memcpy(panels + j * depth + p * WIDTH, AT(b, p, j), WIDTH * sizeof(ITEM));
    for (ptrdiff_t j = whole; j < n; j += WIDTH) {
        ITEM *panel = panels + j * depth;
        ptrdiff_t columns = SMALLER(WIDTH, n - j);
        if (columns < WIDTH) memset(panel, 0, depth * WIDTH * sizeof(ITEM));
        if (b.row_stride == sizeof(ITEM)) NAMED(pack_lines)(panel, (char *)AT(b, 0, j), b.column_stride, depth, columns);
        else
            for (ptrdiff_t q = 0; q < columns; q++)
                for (ptrdiff_t p = 0; p < depth; p++) panel[p * WIDTH + q] = *AT(b, p, j + q);
    }
}

/* C = A x, where x and the rows of A are contiguous. */
static CONTRACTED void NAMED(dots)(Strided c, Strided a, const ITEM *x, ptrdiff_t m, ptrdiff_t k)
{
    CONTRACT
    for (ptrdiff_t i = 0; i < m; i++) {
        const ITEM *row = AT(a, i, 0);
        VECTOR total = {0};
        ptrdiff_t p = 0;
        while (p + 4 * LANES <= k) {
            VECTOR sums[4] = {{0}};
            for (int turn = 0; turn < DEPTH / 4 && p + 4 * LANES <= k; turn++, p += 4 * LANES)
                for (int j = 0; j < 4; j++)
                    sums[j] += ((const VECTOR *)(row + p))[j] * ((const VECTOR *)(x + p))[j];
            total += (sums[0] + sums[1]) + (sums[2] + sums[3]);
        }
        for (; p + LANES <= k; p += LANES) total += *(const VECTOR *)(row + p) * *(const VECTOR *)(x + p);
        ITEM sum = 0;
        for (int lane = 0; k >= LANES && lane < LANES; lane++) sum += total[lane];
        for (; p < k; p++) sum += row[p] * x[p];
        *AT(c, i, 0) = sum;
    }
}

/* The rows of C are contiguous; a column stride of 0 asks for `dots`. k is at least 1. */
static void NAMED(product)(
    Strided c, Strided a, Strided b, ptrdiff_t m, ptrdiff_t n, ptrdiff_t k, char *scratch)
{
    if (c.column_stride == 0) {
        NAMED(dots)(c, a, (const ITEM *)b.data, m, k);
        return;
    }
    const ptrdiff_t span = PANELS_BYTES / sizeof(ITEM);
    ITEM *strip = (ITEM *)scratch, *panels = (ITEM *)(scratch + SMALLER(k, DEPTH) * STRIP_BYTES);
    /* Packing does not pay for a B that is read once. */
    int in_place = m <= TILE_ROWS && b.column_stride == sizeof(ITEM);
    for (ptrdiff_t first = 0; first < n; first += span) {
        ptrdiff_t columns = SMALLER(span, n - first), direct = in_place ? columns / WIDTH * WIDTH : 0;
        int pack_a = a.column_stride != sizeof(ITEM) && columns > 2 * WIDTH;
        for (ptrdiff_t p = 0; p < k; p += DEPTH) {
            ptrdiff_t depth = SMALLER(DEPTH, k - p);
            Strided rest = {(char *)AT(b, p, first + direct), b.row_stride, b.column_stride};
            NAMED(pack)(panels, rest, depth, columns - direct);
            for (ptrdiff_t i = 0; i < m; i += TILE_ROWS) {
                ptrdiff_t rows = SMALLER(TILE_ROWS, m - i);
                Strided left = {(char *)AT(a, i, p), a.row_stride, a.column_stride};
                if (pack_a) {
                    for (ptrdiff_t q = 0; q < depth; q++)
                        for (ptrdiff_t r = 0; r < rows; r++) strip[q * TILE_ROWS + r] = *AT(left, r, q);
                    left = (Strided){(char *)strip, sizeof(ITEM), TILE_ROWS * sizeof(ITEM)};
                }
                for (ptrdiff_t j = 0; j < columns; j += WIDTH) {
                    Strided out = {(char *)AT(c, i, first + j), c.row_stride, sizeof(ITEM)};
                    Strided right = {(char *)AT(b, p, first + j), b.row_stride, sizeof(ITEM)};
                    if (j >= direct) {
                        right.data = (char *)(panels + (j - direct) * depth);
                        right.row_stride = WIDTH * sizeof(ITEM);
                    }
                    NAMED(any_tile)(rows, SMALLER(WIDTH, columns - j), out, left, right, depth, p > 0);
                }
            }
        }
    }
}

#undef AT
#undef WIDTH
#undef LANES
#undef VECTOR
#undef NAMED
#undef ITEM
