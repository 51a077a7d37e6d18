/* The loops of implicit_gemm.h for one type, ITEM. WORD is the integer of its size. */

typedef WORD NAMED(words) __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(ITEM)), may_alias));
#define VECTOR NAMED(vector)
#define WORDS NAMED(words)
#define LANES ((ptrdiff_t)(VECTOR_BYTES / sizeof(ITEM)))
#define WIDTH (TILE_VECTORS * LANES)

/* Copies the rows of B that start at `terms` into panels that are WIDTH wide and padded with zeros. */
static void NAMED(pack_terms)(
    char *to, const char *b, const ptrdiff_t *terms, ptrdiff_t depth, ptrdiff_t n, ptrdiff_t stride)
{
    const ptrdiff_t size = sizeof(ITEM);
    for (ptrdiff_t j = 0; j < n; j += WIDTH, b += WIDTH * stride) {
        ITEM *panel = (ITEM *)to + j * depth;
        ptrdiff_t columns = SMALLER(WIDTH, n - j);
        if (columns < WIDTH) memset(panel, 0, depth * WIDTH * size);
        for (ptrdiff_t p = 0, run; p < depth; p += run) {
            for (run = 1; stride != size && p + run < depth && terms[p + run] == terms[p] + run * size;) run++;
            if (stride == size && columns == WIDTH) memcpy(panel + p * WIDTH, b + terms[p], WIDTH * size);
            else NAMED(pack_lines)(panel + p * WIDTH, b + terms[p], stride, run, columns);
        }
    }
}

/* `depthwise` gives each column its own elements of A. It and `vectors` are constants after inlining. */
INLINE CONTRACTED void NAMED(sum_tile)(
    int count, int vectors, int depthwise, char *c, ptrdiff_t pitch, const char *start, ptrdiff_t start_pitch,
    const char *a, const ptrdiff_t *rows, const ptrdiff_t *terms, ptrdiff_t depth, const VECTOR *b)
{
    CONTRACT
    VECTOR sums[TILE_ROWS][TILE_VECTORS];
    const char *patches[TILE_ROWS];
    EACH(i, count) {
        patches[i] = a + rows[i];
        __asm__("" : "+r"(patches[i])); /* else the compiler adds `a` anew for each term */
        EACH(j, vectors) sums[i][j] = (VECTOR){0};
    }
#pragma GCC unroll 4
    for (ptrdiff_t p = 0; p < depth; p++, b += TILE_VECTORS) {
        VECTOR own[TILE_VECTORS];
        EACH(j, vectors) own[j] = b[j];
        EACH(i, count)
            EACH(j, vectors) {
                const char *x = patches[i] + terms[p];
                VECTOR factor = *(const ITEM *)x - (VECTOR){0};
                if (depthwise) factor = ((const VECTOR *)x)[j];
                NAMED(MULTIPLY_ADD)(sums[i][j], factor, own[j]);
            }
    }
    EACH(i, count)
        EACH(j, vectors)
            ((VECTOR *)(c + i * pitch))[j] = sums[i][j] + ((const VECTOR *)(start + i * start_pitch))[j];
}

/* Each form is a function of its own: inlined side by side, they lose registers to each other. */
#define TILE(count, vectors, depthwise, name)                                                              \
    static CONTRACTED void NAMED(name##count)(                                                         \
        char *c, ptrdiff_t pitch, const char *start, ptrdiff_t start_pitch, const char *a,             \
        const ptrdiff_t *rows, const ptrdiff_t *terms, ptrdiff_t depth, const VECTOR *b)               \
    {                                                                                                  \
        NAMED(sum_tile)(count, vectors, depthwise, c, pitch, start, start_pitch, a, rows, terms, depth, b); \
    }
#define WIDTHS(count, depthwise, name) \
    TILE(count, 1, depthwise, name##_one) TILE(count, 2, depthwise, name##_two) TILE(count, TILE_VECTORS, depthwise, name##_wide)
#define TILES(count) WIDTHS(count, 0, mixed) WIDTHS(count, 1, depthwise)
TILES(1) TILES(2) TILES(3) TILES(4) TILES(5) TILES(6)
#undef TILES
#undef WIDTHS
#undef TILE

/* C = start + A B, for a packed B. Rows of C are PATCH_PITCH apart, and are written in whole vectors.
 * If `out` is not NULL, the result goes there instead, and nothing beyond its columns is written. */
static void NAMED(sum_patches)(
    int mode, char *c, const char *start, ptrdiff_t start_pitch, const char *a, const ptrdiff_t *rows, ptrdiff_t m,
    const ptrdiff_t *terms, ptrdiff_t depth, const char *panels, ptrdiff_t n, char *out, ptrdiff_t out_pitch)
{
#define WIDTHS(count, name) {NAMED(name##_one##count), NAMED(name##_two##count), NAMED(name##_wide##count)}
#define TILES(count) {WIDTHS(count, mixed), WIDTHS(count, depthwise)}
    static __typeof__(NAMED(mixed_one1)) *const tiles[][2][3] = {TILES(1), TILES(2), TILES(3), TILES(4), TILES(5), TILES(6)};
#undef TILES
#undef WIDTHS
    const int depthwise = mode == PATCH_DEPTHWISE;
    for (ptrdiff_t i = 0, count; i < m; i += count) {
        /* Two last tiles of middling height beat a full one and a very low one. */
        count = m - i <= TILE_ROWS ? m - i : m - i < TILE_ROWS + 4 ? (m - i + 1) / 2 : TILE_ROWS;
        for (ptrdiff_t j = 0, at = 0; j < n; j += WIDTH, at += WIDTH * sizeof(ITEM)) {
            int direct = out && (n - j >= WIDTH || n - j == LANES || n - j == 2 * LANES);
            ptrdiff_t pitch = direct ? out_pitch : PATCH_PITCH;
            tiles[count - 1][depthwise][(n - j > LANES) + (n - j > 2 * LANES)](
                (direct ? out : c) + i * pitch + at, pitch, start + i * start_pitch + at, start_pitch, a + depthwise * at,
                rows + i, terms, depth, (const VECTOR *)(panels + at * depth));
            for (ptrdiff_t row = i; out && !direct && row < i + count; row++)
                memcpy(out + row * out_pitch + at, c + row * PATCH_PITCH + at, (n - j) * sizeof(ITEM));
        }
    }
}

/* Each window's maximum, or with `places` its term as a WORD: the first of equals, the last NaN, -1 if all are -inf. */
INLINE void NAMED(pick_tile)(int vectors, int places, char *c, const char *a, const ptrdiff_t *terms, ptrdiff_t depth)
{
    VECTOR best[4];
    WORDS found[4];
    EACH(j, vectors) best[j] = (VECTOR){0} - (ITEM)INFINITY, found[j] = (WORDS){0} - 1;
    for (ptrdiff_t p = 0; p < depth; p++)
        EACH(j, vectors) {
            VECTOR x = ((const VECTOR *)(a + terms[p]))[j];
            WORDS wins = (WORDS)(x > best[j]) | (WORDS)(x != x);
            best[j] = (VECTOR)((wins & (WORDS)x) | (~wins & (WORDS)best[j]));
            found[j] = (wins & (WORD)p) | (~wins & found[j]);
        }
    EACH(j, vectors) ((WORDS *)c)[j] = places ? found[j] : (WORDS)best[j];
}

static void NAMED(pick_patches)(
    int mode, char *c, const char *a, const ptrdiff_t *rows, ptrdiff_t m, const ptrdiff_t *terms, ptrdiff_t depth,
    ptrdiff_t n)
{
#define TILE(vectors, places) \
    NAMED(pick_tile)(vectors, places, c + i * PATCH_PITCH + j * sizeof(ITEM), a + rows[i] + j * sizeof(ITEM), terms, depth)
    for (ptrdiff_t i = 0; i < m; i++) {
        ptrdiff_t j = 0;
        for (; j + 4 * LANES <= n; j += 4 * LANES) mode == PATCH_PLACE ? TILE(4, 1) : TILE(4, 0);
        for (; j < n; j += LANES) mode == PATCH_PLACE ? TILE(1, 1) : TILE(1, 0);
    }
#undef TILE
}

#undef WIDTH
#undef LANES
#undef WORDS
#undef VECTOR
#undef NAMED
#undef WORD
#undef ITEM
