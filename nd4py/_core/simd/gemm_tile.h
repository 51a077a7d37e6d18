/* C = A B for one type, ITEM. gemm.h includes this file once per type.
 *
 * An element of C is summed in the order of k, DEPTH terms at a time, wherever its tile lies.
 * So the bits do not depend on how callers divide C among threads. */

typedef ITEM NAMED(vector) __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(ITEM)), may_alias));
#define VECTOR NAMED(vector)
#define LANES ((ptrdiff_t)(VECTOR_BYTES / sizeof(ITEM)))
#define WIDTH (TILE_VECTORS * LANES)
#define AT(x, row, column) ((ITEM *)((x).data + (row) * (x).row_stride + (column) * (x).column_stride))

INLINE CONTRACTED void NAMED(term)(
    int rows, int vectors, VECTOR sums[][TILE_VECTORS], Strided a, Strided b, ptrdiff_t p)
{
    CONTRACT
    const VECTOR *terms = (const VECTOR *)AT(b, p, 0);
    VECTOR own[TILE_VECTORS];
    EACH(j, vectors) own[j] = terms[j];
    EACH(i, rows) {
        VECTOR factor = *AT(a, i, p) - (VECTOR){0};
        EACH(j, vectors) NAMED(MULTIPLY_ADD)(sums[i][j], factor, own[j]);
    }
}

/* `rows` and `vectors` are constants after inlining, which puts `sums` in registers. */
INLINE CONTRACTED void NAMED(tile)(
    int rows, int vectors, Strided c, Strided a, Strided b, ptrdiff_t depth, int accumulate, const ITEM *bias,
    const char *ahead, ptrdiff_t step)
{
    CONTRACT
    VECTOR sums[TILE_ROWS][TILE_VECTORS];
    ptrdiff_t p = 0;
    EACH(i, rows) {
        EACH(j, vectors) sums[i][j] = (VECTOR){0};
        EACH(j, (vectors * VECTOR_BYTES + 63) / 64) __builtin_prefetch((char *)AT(c, i, 0) + 64 * j, 1);
    }
    for (; p + 4 <= depth; p += 4) {
        if (step) {
            __builtin_prefetch(ahead, 0, 2);
            __builtin_prefetch(ahead + step, 0, 2);
            ahead += 2 * step;
        }
        EACH(q, 4) NAMED(term)(rows, vectors, sums, a, b, p + q);
    }
    for (; p < depth; p++) NAMED(term)(rows, vectors, sums, a, b, p);
    if (accumulate)
        EACH(i, rows)
            EACH(j, vectors) sums[i][j] += ((VECTOR *)AT(c, i, 0))[j];
    if (bias)
        EACH(i, rows)
            EACH(j, vectors) sums[i][j] += ((const VECTOR *)bias)[j];
    EACH(i, rows)
        EACH(j, vectors) ((VECTOR *)AT(c, i, 0))[j] = sums[i][j];
}

/* A tile of any size, on a B whose rows may be any distance apart. It may fetch what follows. */
static CONTRACTED void NAMED(any_tile)(
    ptrdiff_t rows, ptrdiff_t columns, Strided c, Strided a, Strided b, ptrdiff_t depth, int accumulate,
    const ITEM *bias, const char *ahead, ptrdiff_t step)
{
    ITEM edge[TILE_ROWS][WIDTH];
    int vectors = (columns + LANES - 1) / LANES, whole = columns % LANES == 0 && c.column_stride == sizeof(ITEM);
    Strided to = whole ? c : (Strided){(char *)edge, sizeof edge[0], sizeof(ITEM)};
    const ITEM *tile_bias = whole ? bias : NULL;
#define ROWS(count)                                                                                           \
    case count:                                                                                               \
        if (vectors == TILE_VECTORS)                                                                          \
            NAMED(tile)(count, TILE_VECTORS, to, a, b, depth, accumulate && whole, tile_bias, ahead, step);   \
        NARROW(count, 1) NARROW(count, 2) NARROW(count, 3)                                                    \
        break;
#define NARROW(count, width)                                                                                  \
    else if (width < TILE_VECTORS && vectors == width)                                                        \
        NAMED(tile)(count, SMALLER(width, TILE_VECTORS), to, a, b, depth, accumulate && whole, tile_bias, NULL, 0);
    switch (rows) { ROWS(1) ROWS(2) ROWS(3) ROWS(4) ROWS(5) ROWS(6) }
#undef NARROW
#undef ROWS
    for (ptrdiff_t i = 0; !whole && i < rows; i++)
        for (ptrdiff_t j = 0; j < columns; j++) {
            ITEM *out = AT(c, i, j), sum = accumulate ? *out + edge[i][j] : edge[i][j];
            *out = bias ? sum + bias[j] : sum;
            AS_WRITTEN(j);
        }
}

/* A full strip of rows times whole panels. Meanwhile it fetches the strip `next`, if there is one. */
static CONTRACTED void NAMED(strip)(
    Strided c, Strided a, const ITEM *panels, ptrdiff_t count, ptrdiff_t depth, int accumulate, const ITEM *bias,
    const char *next)
{
    ptrdiff_t share = next ? (depth * sizeof(ITEM) + 64 * count - 1) / (64 * count) : 0;
    for (ptrdiff_t j = 0; j < count; j++) {
        Strided out = {(char *)AT(c, 0, j * WIDTH), c.row_stride, sizeof(ITEM)};
        Strided panel = {(char *)(panels + j * WIDTH * depth), WIDTH * sizeof(ITEM), sizeof(ITEM)};
        const ITEM *own = bias ? bias + j * WIDTH : NULL;
        for (ptrdiff_t line = 0; line < share; line++, next += 64)
            EACH(i, TILE_ROWS) __builtin_prefetch(next + i * a.row_stride, 0, 2);
        if (a.column_stride == sizeof(ITEM))
            NAMED(tile)(TILE_ROWS, TILE_VECTORS, out, (Strided){a.data, a.row_stride, sizeof(ITEM)}, panel, depth, accumulate, own, NULL, 0);
        else
            NAMED(tile)(TILE_ROWS, TILE_VECTORS, out, (Strided){a.data, sizeof(ITEM), a.column_stride}, panel, depth, accumulate, own, NULL, 0);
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

/* Copies B into panels that are WIDTH wide. The last has zeros up to a whole vector, which is all that a tile reads. */
static void NAMED(pack)(ITEM *panels, Strided b, ptrdiff_t depth, ptrdiff_t n)
{
    ptrdiff_t whole = b.column_stride == sizeof(ITEM) ? n / WIDTH * WIDTH : 0;
    for (ptrdiff_t first = 0; first < depth; first += 8)  /* panels lie a power of 2 apart, and share cache sets */
        for (ptrdiff_t j = 0; j < whole; j += WIDTH)
            for (ptrdiff_t p = first; p < SMALLER(first + 8, depth); p++) {
                __builtin_prefetch(AT(b, p + 8, j));
                memcpy(panels + j * depth + p * WIDTH, AT(b, p, j), WIDTH * sizeof(ITEM));
            }
    for (ptrdiff_t j = whole; j < n; j += WIDTH) {
        ITEM *panel = panels + j * depth;
        ptrdiff_t columns = SMALLER(WIDTH, n - j);
        int by_lines = b.row_stride == sizeof(ITEM);
        for (ptrdiff_t p = 0; p < depth; p++) {
            ITEM *row = panel + p * WIDTH;
            ptrdiff_t q = 0;
            if (columns % LANES) ((VECTOR *)row)[columns / LANES] = (VECTOR){0};
            if (by_lines) continue;
            for (; b.column_stride == sizeof(ITEM) && q + LANES <= columns; q += LANES) {
                *(VECTOR *)(row + q) = *(VECTOR *)AT(b, p, j + q);
                AS_WRITTEN(q);
            }
            for (; q < columns; q++) {
                row[q] = *AT(b, p, j + q);
                AS_WRITTEN(q);
            }
        }
        if (by_lines) NAMED(pack_lines)(panel, (char *)AT(b, 0, j), b.column_stride, depth, columns);
    }
}

/* The dot products of `count` rows with y. Their streams from memory overlap, and each has the bits that it has alone. */
INLINE CONTRACTED void NAMED(dot)(int count, Strided c, Strided x, const ITEM *y, ptrdiff_t k)
{
    CONTRACT
    VECTOR totals[3] = {{0}};
    ptrdiff_t p = 0;
    while (p + 4 * LANES <= k) {
        VECTOR sums[3][4] = {{{0}}};
        for (int turn = 0; turn < DEPTH / 4 && p + 4 * LANES <= k; turn++, p += 4 * LANES)
            EACH(j, 4)
                EACH(i, count) {
                    sums[i][j] += ((const VECTOR *)(AT(x, i, 0) + p))[j] * ((const VECTOR *)(y + p))[j];
                    IN_REGISTER(sums[i][j]);
                }
        EACH(i, count) totals[i] += (sums[i][0] + sums[i][1]) + (sums[i][2] + sums[i][3]);
    }
    for (; p + LANES <= k; p += LANES)
        EACH(i, count) totals[i] += *(const VECTOR *)(AT(x, i, 0) + p) * *(const VECTOR *)(y + p);
    EACH(i, count) {
        ITEM sum = 0;
        if (k >= LANES) {
            typedef ITEM Quarter __attribute__((vector_size(16)));
            union { VECTOR whole; Quarter parts[VECTOR_BYTES / 16]; } lanes = {totals[i]};
            Quarter few = lanes.parts[0];
            EACH(part, VECTOR_BYTES / 16 - 1) few += lanes.parts[part + 1];
            EACH(lane, (int)(16 / sizeof(ITEM))) sum += few[lane];
        }
        for (ptrdiff_t q = p; q < k; q++) {
            sum += AT(x, i, 0)[q] * y[q];
            AS_WRITTEN(q);
        }
        *AT(c, i, 0) = sum;
    }
}

/* A product whose rows of A and columns of B are contiguous, and of which one side has few. */
static CONTRACTED void NAMED(dots)(
    Strided c, Strided a, Strided b, ptrdiff_t m, ptrdiff_t n, ptrdiff_t k, const Weights *unused, char *scratch)
{
    if (n > m) return NAMED(dots)(transposed(c), transposed(b), transposed(a), n, m, k, unused, scratch);
    for (ptrdiff_t i = 0; i < m; i += i + 3 <= m ? 3 : 1)
        for (ptrdiff_t j = 0; j < n; j++) {
            Strided out = {(char *)AT(c, i, j), c.row_stride, 0}, rows = {(char *)AT(a, i, 0), a.row_stride, 0};
            if (i + 3 <= m) NAMED(dot)(3, out, rows, AT(b, 0, j), k);
            else NAMED(dot)(1, out, rows, AT(b, 0, j), k);
        }
}

/* A product with at most four columns and FEW_TERMS terms, for which even one vector of a tile is too wide. */
static CONTRACTED void NAMED(slim)(Strided c, Strided a, Strided b, ptrdiff_t m, ptrdiff_t n, ptrdiff_t k)
{
    CONTRACT
    typedef ITEM Row __attribute__((vector_size(4 * sizeof(ITEM))));
    Row rows[FEW_TERMS];
    for (ptrdiff_t p = 0; p < k; p++)
        rows[p] = (Row){*AT(b, p, 0), n > 1 ? *AT(b, p, 1) : 0, n > 2 ? *AT(b, p, 2) : 0, n > 3 ? *AT(b, p, 3) : 0};
    for (ptrdiff_t i = 0; i < m; i++) {
        Row sums = {0};
        EACH(p, FEW_TERMS) if (p < k) sums += *AT(a, i, p) * rows[p];
        EACH(j, 4) if (j < n) *AT(c, i, j) = sums[j];
    }
}

/* C = x B for `n` columns, a multiple of 4 vectors. B is read along its rows, a few at a time. */
static CONTRACTED void NAMED(one_row)(ITEM *c, Strided x, Strided b, ptrdiff_t n, ptrdiff_t k)
{
    CONTRACT
    VECTOR partial[ROW_BYTES / VECTOR_BYTES];
    for (ptrdiff_t p = 0; p < k; p += 8) {
        ptrdiff_t end = SMALLER(p + 8, k);
        int begins = p % DEPTH == 0, ends = end == k || end % DEPTH == 0;
        VECTOR *to = ends ? (VECTOR *)c : partial;
        for (ptrdiff_t j = 0; j < n / LANES; j += 4) {
            VECTOR sums[4];
            EACH(v, 4) sums[v] = begins ? (VECTOR){0} : partial[j + v];
            for (ptrdiff_t q = p; q < end; q++) { /* as a tile rounds, however the compiler optimises */
                VECTOR factor = *AT(x, 0, q) - (VECTOR){0};
                EACH(v, 4) NAMED(MULTIPLY_ADD)(sums[v], factor, ((const VECTOR *)AT(b, q, 0))[j + v]);
            }
            if (ends && p >= DEPTH) EACH(v, 4) sums[v] += to[j + v];
            EACH(v, 4) to[j + v] = sums[v];
        }
    }
}

/* Packs all of B, as `product` reads it: DEPTH terms of every panel, and then the next. */
static void NAMED(pack_all)(char *panels, Strided b, ptrdiff_t n, ptrdiff_t k)
{
    for (ptrdiff_t p = 0; p < k; p += DEPTH) {
        Strided rest = {(char *)AT(b, p, 0), b.row_stride, b.column_stride};
        NAMED(pack)((ITEM *)panels + p * ((n + WIDTH - 1) / WIDTH * WIDTH), rest, SMALLER(DEPTH, k - p), n);
    }
}

/* Each panel of a packed B serves all rows while the next arrives from memory. */
static void NAMED(packed_tiles)(Strided c, Strided a, Strided b, ptrdiff_t m, ptrdiff_t n, ptrdiff_t k, Weights w)
{
    ptrdiff_t strips = (m + TILE_ROWS - 1) / TILE_ROWS, step = 2 * WIDTH * sizeof(ITEM) / strips;
    for (ptrdiff_t p = 0; p < k; p += DEPTH) {
        ptrdiff_t depth = SMALLER(DEPTH, k - p);
        for (ptrdiff_t j = 0; j < n; j += WIDTH) {
            ITEM *panel = AT(b, p, 0) + (w.first_column + j) * depth, *next = panel + WIDTH * depth;
            if (j + WIDTH >= n && p + depth < k) next = AT(b, p + depth, 0) + w.first_column * SMALLER(DEPTH, k - p - depth);
            else if (j + WIDTH >= n) next = AT(b, 0, 0) + (w.first_column + n) * SMALLER(DEPTH, k); /* the next block's */
            const ITEM *bias = w.bias && p + depth == k ? (const ITEM *)w.bias + j : NULL;
            for (ptrdiff_t strip = 0, i = 0, rows; strip < strips; strip++, i += rows) {
                rows = (m - i) / (strips - strip);
                NAMED(any_tile)(
                    rows, SMALLER(WIDTH, n - j), (Strided){(char *)AT(c, i, j), c.row_stride, sizeof(ITEM)},
                    (Strided){(char *)AT(a, i, p), a.row_stride, a.column_stride},
                    (Strided){(char *)panel, WIDTH * sizeof(ITEM), sizeof(ITEM)}, depth, p > 0, bias,
                    (char *)next + strip * (depth / 2) * step, step);
            }
        }
    }
}

/* Few rows times packed panels. Meanwhile the part `next` of an unpacked B arrives from memory. */
static void NAMED(fetching_tiles)(
    Strided c, Strided a, ITEM *panels, Strided next, ptrdiff_t m, ptrdiff_t n, ptrdiff_t depth, int accumulate)
{
    AS_WRITTEN(depth); /* or GCC copies every tile for this one depth */
    ptrdiff_t strips = (m + TILE_ROWS - 1) / TILE_ROWS;
    for (ptrdiff_t j = 0; j < n; j += WIDTH)
        for (ptrdiff_t strip = 0, i = 0, rows; strip < strips; strip++, i += rows) {
            int fetches = strip / 2 * 64 < PANEL_BYTES; /* a tile fetches a line from each of depth / 2 rows */
            rows = (m - i) / (strips - strip);
            NAMED(any_tile)(
                rows, SMALLER(WIDTH, n - j), (Strided){(char *)AT(c, i, j), c.row_stride, c.column_stride},
                (Strided){(char *)AT(a, i, 0), a.row_stride, a.column_stride},
                (Strided){(char *)(panels + j * depth), WIDTH * sizeof(ITEM), sizeof(ITEM)}, depth, accumulate, NULL,
                (char *)AT(next, strip % 2 * (depth / 2), j) + strip / 2 * 64, fetches ? next.row_stride : 0);
        }
}

/* The rows of C are contiguous, unless it has from 2 to TILE_ROWS - 1 of them. k is at least 1. */
static void NAMED(product)(
    Strided c, Strided a, Strided b, ptrdiff_t m, ptrdiff_t n, ptrdiff_t k, const Weights *given, char *scratch)
{
    const Weights w = given ? *given : (Weights){0};
    int has_all_columns = c.row_stride == n * c.column_stride;
    if (n <= 4 && k <= FEW_TERMS && has_all_columns && !w.packed) return NAMED(slim)(c, a, b, m, n, k);
    if (w.packed && m <= SOME_ROWS) return NAMED(packed_tiles)(c, a, b, m, n, k, w);
    while (m == 1 && !w.packed && !w.bias && b.column_stride == sizeof(ITEM) && n >= 4 * LANES) {
        ptrdiff_t columns = SMALLER(n / (4 * LANES) * 4 * LANES, ROW_BYTES / (ptrdiff_t)sizeof(ITEM));
        NAMED(one_row)((ITEM *)c.data, a, b, columns, k);
        c.data += columns * sizeof(ITEM), b.data += columns * sizeof(ITEM), n -= columns;
    }
    const ptrdiff_t span = PANELS_BYTES / sizeof(ITEM);
    ITEM *strip = (ITEM *)scratch, *panels = (ITEM *)(scratch + SMALLER(k, DEPTH) * STRIP_BYTES);
    /* Packing does not pay for a B that is read once. */
    int in_place = m <= TILE_ROWS && b.column_stride == sizeof(ITEM), by_rows = a.column_stride == sizeof(ITEM);
    for (ptrdiff_t first = 0; first < n; first += span) {
        ptrdiff_t columns = SMALLER(span, n - first), direct = in_place ? columns / WIDTH * WIDTH : 0;
        int pack_a = !by_rows && columns > 2 * WIDTH;
        for (ptrdiff_t p = 0; p < k; p += DEPTH) {
            ptrdiff_t depth = SMALLER(DEPTH, k - p);
            const ITEM *bias = w.bias && p + depth == k ? (const ITEM *)w.bias + first : NULL;
            if (w.packed) panels = AT(b, p, 0) + (w.first_column + first) * depth;
            else NAMED(pack)(panels, (Strided){(char *)AT(b, p, first + direct), b.row_stride, b.column_stride}, depth, columns - direct);
            /* The last rows fetch what is packed next, unless packing hardly counts or that would crowd the L2 cache. */
            int fetches = m <= (2 * columns <= span ? SOME_ROWS : FETCHING_ROWS) && by_rows && !direct && !w.packed
                && b.column_stride == sizeof(ITEM) && p + depth < k;
            ptrdiff_t plain = !fetches ? m : m > FETCHING_ROWS ? (m - FETCHING_ROWS) / TILE_ROWS * TILE_ROWS : 0;
            for (ptrdiff_t i = 0; i < plain; i += TILE_ROWS) {
                ptrdiff_t rows = SMALLER(TILE_ROWS, m - i), j = 0;
                Strided left = {(char *)AT(a, i, p), a.row_stride, a.column_stride};
                if (pack_a) {
                    if (rows == TILE_ROWS && a.row_stride == sizeof(ITEM))
                        for (ptrdiff_t q = 0; q < depth; q++) memcpy(strip + q * TILE_ROWS, AT(left, 0, q), TILE_ROWS * sizeof(ITEM));
                    else
                        for (ptrdiff_t q = 0; q < depth; q++)
                            for (ptrdiff_t r = 0; r < rows; r++) strip[q * TILE_ROWS + r] = *AT(left, r, q);
                    left = (Strided){(char *)strip, sizeof(ITEM), TILE_ROWS * sizeof(ITEM)};
                }
                if (rows == TILE_ROWS && !direct && columns >= WIDTH && (by_rows || left.row_stride == sizeof(ITEM))) {
                    Strided out = {(char *)AT(c, i, first), c.row_stride, sizeof(ITEM)};
                    const char *next = by_rows && i + rows < m ? (char *)AT(left, TILE_ROWS, 0) : NULL;
                    NAMED(strip)(out, left, panels, columns / WIDTH, depth, p > 0, bias, next);
                    j = columns / WIDTH * WIDTH;
                }
                for (; j < columns; j += WIDTH) {
                    Strided out = {(char *)AT(c, i, first + j), c.row_stride, c.column_stride};
                    Strided right = {(char *)AT(b, p, first + j), b.row_stride, sizeof(ITEM)};
                    if (j >= direct) {
                        right.data = (char *)(panels + (j - direct) * depth);
                        right.row_stride = WIDTH * sizeof(ITEM);
                    }
                    NAMED(any_tile)(rows, SMALLER(WIDTH, columns - j), out, left, right, depth, p > 0, bias ? bias + j : NULL, NULL, 0);
                }
            }
            if (plain < m) {
                Strided out = {(char *)AT(c, plain, first), c.row_stride, c.column_stride};
                Strided left = {(char *)AT(a, plain, p), a.row_stride, a.column_stride};
                Strided next = {(char *)AT(b, p + depth, first), b.row_stride, b.column_stride};
                NAMED(fetching_tiles)(out, left, panels, next, m - plain, columns, depth, p > 0);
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
