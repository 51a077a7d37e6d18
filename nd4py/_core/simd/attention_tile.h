/* The loops of attention.h for one type, ITEM. WORD is the integer of its size.
 *
 * A panel has a lane for each of WIDTH queries, and a row for each key or feature. So the softmax needs no sums
 * across lanes, and keys and values are the left operands of products, which are not packed. */

typedef WORD NAMED(flags) __attribute__((vector_size(VECTOR_BYTES)));
#define VECTOR NAMED(vector)
#define FLAGS NAMED(flags)
#define SIZE ((ptrdiff_t)sizeof(ITEM))
#define LANES (VECTOR_BYTES / SIZE)
#define WIDTH (TILE_VECTORS * LANES)
#define AT(x, row, column) ((ITEM *)((x).data + (row) * (x).row_stride + (column) * (x).column_stride))
#define FROM(x, row, column) ((Strided){(char *)AT(x, row, column), (x).row_stride, (x).column_stride})
#define ROWS(data, length) ((Strided){(char *)(data), (length) * SIZE, SIZE})
#define SPLAT(x) ((ITEM)(x) - (VECTOR){0})
#define WHOLE_VECTORS(n) (((n) + LANES - 1) / LANES * LANES)

INLINE VECTOR NAMED(select)(FLAGS chosen, VECTOR a, VECTOR b) { return (VECTOR)((chosen & (FLAGS)a) | (~chosen & (FLAGS)b)); }

/* a > b ? a : b, which is one instruction that GCC does not find. */
INLINE VECTOR NAMED(greater)(VECTOR a, VECTOR b)
{
#ifdef __AVX2__
    __asm__("vmax" SUFFIX " %2, %1, %0" : "=v"(a) : "v"(a), "v"(b));
    return a;
#else
    return NAMED(select)(a > b, a, b);
#endif
}

/* What to take off the scores, given their maximum. A query that has seen no key yet takes off nothing. */
INLINE VECTOR NAMED(choose_shift)(VECTOR greatest) { return (VECTOR)((FLAGS)greatest & (greatest != SPLAT(-INFINITY))); }

/* exp(x) for an x of at most 0. A subnormal result is 0. */
INLINE CONTRACTED VECTOR NAMED(exponentiate)(VECTOR x)
{
    CONTRACT
    static const double inverse_factorials[] = {
        1, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040, 1. / 40320, 1. / 362880, 1. / 3628800,
        1. / 39916800, 1. / 479001600, 1. / 6227020800};
    const ITEM bias = (1 << (8 * SIZE - 2 - FRACTION_BITS)) - 1, rounder = 1.5 * ((WORD)1 << FRACTION_BITS) + bias;
    VECTOR exponent = x * (ITEM)1.4426950408889634 + rounder, whole = exponent - rounder;
    VECTOR rest = x - whole * (ITEM)LN2_HIGH - whole * (ITEM)LN2_LOW, power = SPLAT(inverse_factorials[TAYLOR_TERMS]);
#pragma GCC unroll 16
    for (int term = TAYLOR_TERMS - 1; term >= 0; term--) power = power * rest + (ITEM)inverse_factorials[term];
#if VECTOR_BYTES == 64
    return INTRINSIC(maskz_scalef,)(INTRINSIC(cmp, _mask)(x, SPLAT(LEAST_EXPONENT), _CMP_NLT_UQ), power, whole);
#else
    power *= (VECTOR)(((FLAGS)exponent & (2 * (WORD)bias + 1)) << FRACTION_BITS);
    return (VECTOR)((FLAGS)power & ~(x < SPLAT(LEAST_EXPONENT)));
#endif
}

/* exp(score - shift), where infinite scores share all the weight. */
INLINE CONTRACTED VECTOR NAMED(compute_power)(VECTOR score, VECTOR shift)
{
    return NAMED(exponentiate)((VECTOR)((FLAGS)(score - shift) & (score != SPLAT(INFINITY))));
}

/* C = A B, or C += A B. B's rows are contiguous and can be read in whole vectors. So are A's rows or its columns. */
static CONTRACTED void NAMED(multiply_tiles)(
    Strided c, Strided a, Strided b, ptrdiff_t m, ptrdiff_t n, ptrdiff_t depth, int accumulate)
{
    for (ptrdiff_t j = 0; j < n; j += WIDTH) {
        Strided right = {(char *)AT(b, 0, j), b.row_stride, SIZE};
        for (ptrdiff_t i = 0; i < m; i += TILE_ROWS) {
            Strided out = {(char *)AT(c, i, j), c.row_stride, SIZE};
            char *left = (char *)AT(a, i, 0);
            if (i + TILE_ROWS > m || j + WIDTH > n)
                NAMED(any_tile)(SMALLER(TILE_ROWS, m - i), SMALLER(WIDTH, n - j), out, FROM(a, i, 0), right, depth, accumulate, NULL, NULL, 0);
            else if (a.column_stride == SIZE)
                NAMED(tile)(TILE_ROWS, TILE_VECTORS, out, (Strided){left, a.row_stride, SIZE}, right, depth, accumulate, NULL, NULL, 0);
            else
                NAMED(tile)(TILE_ROWS, TILE_VECTORS, out, (Strided){left, SIZE, a.column_stride}, right, depth, accumulate, NULL, NULL, 0);
        }
    }
}

/* Copies rows times a factor, and fills each up to whole vectors with zeros. */
static Strided NAMED(copy_rows)(ITEM *to, Strided x, ptrdiff_t rows, ptrdiff_t columns, ITEM factor)
{
    ptrdiff_t length = WHOLE_VECTORS(columns);
    for (ptrdiff_t i = 0; i < rows; i++) {
        ptrdiff_t j = 0;
        for (; j + LANES <= columns; j += LANES) {
            *(VECTOR *)(to + i * length + j) = *(VECTOR *)(AT(x, i, 0) + j) * factor;
            AS_WRITTEN(j);
        }
        for (; j < length; j++) {
            to[i * length + j] = j < columns ? AT(x, i, 0)[j] * factor : 0;
            AS_WRITTEN(j);
        }
    }
    return ROWS(to, length);
}

/* Turns rows into the lanes of panels. The other lanes get zeros. */
static void NAMED(fill_panels)(ITEM *panels, Strided x, ptrdiff_t rows, ptrdiff_t columns)
{
    for (ptrdiff_t i = 0; i < rows; i += WIDTH) {
        if (i + WIDTH > rows) memset(panels + i * columns, 0, WIDTH * columns * SIZE);
        NAMED(pack_lines)(panels + i * columns, (char *)AT(x, i, 0), x.row_stride, columns, SMALLER(WIDTH, rows - i));
    }
}

/* The reverse, for one panel, whose lanes are first multiplied by `factors`. */
static void NAMED(store_panel)(Strided to, ITEM *panel, const ITEM *factors, ptrdiff_t rows, ptrdiff_t columns)
{
    for (ptrdiff_t p = 0; p < columns; p++)
        EACH(v, TILE_VECTORS) ((VECTOR *)(panel + p * WIDTH))[v] *= ((const VECTOR *)factors)[v];
    ptrdiff_t side = transpose_squares(to.data, to.row_stride, (char *)panel, WIDTH * SIZE, rows, columns, SIZE);
    for (ptrdiff_t i = 0; i < rows; i++)
        for (ptrdiff_t p = side && i < rows / side * side ? columns / side * side : 0; p < columns; p++)
            AT(to, i, 0)[p] = panel[p * WIDTH + i];
}

INLINE ITEM NAMED(mask_score)(const Head *h, ITEM score, const char *mask)
{
    return h->mask_kind == FLOAT_MASK ? score + *(const ITEM *)mask : *mask ? score : (ITEM)h->fill;
}

/* The scores of a panel of `rows` queries from `query` on, for `count` keys from `key` on. `spare` is a like panel. */
static void NAMED(compute_scores)(
    const Head *h, ITEM *scores, ITEM *queries, ptrdiff_t query, ptrdiff_t rows, Strided keys, ptrdiff_t key,
    ptrdiff_t count, ITEM *spare)
{
    const ptrdiff_t vectors = WHOLE_VECTORS(rows) / LANES;
    const Strided mask = h->mask_kind ? FROM(h->mask, query, key) : h->mask;
    NAMED(multiply_tiles)(ROWS(scores, WIDTH), keys, ROWS(queries, WIDTH), count, vectors * LANES, h->depth, 0);
    if (h->mask_kind && !mask.row_stride) {
        for (ptrdiff_t p = 0; p < count; p++) {
            if (h->mask_kind == FLOAT_MASK ? *AT(mask, 0, p) == 0 : *(char *)AT(mask, 0, p)) continue;
            for (ptrdiff_t v = 0; v < vectors; v++) {
                VECTOR *score = (VECTOR *)(scores + p * WIDTH) + v;
                *score = h->mask_kind == FLOAT_MASK ? *score + *AT(mask, 0, p) : SPLAT(h->fill);
            }
        }
    } else if (h->mask_kind == FLOAT_MASK && mask.column_stride == SIZE) {
        NAMED(fill_panels)(spare, mask, rows, count);
        for (ptrdiff_t p = 0; p < count; p++)
            for (ptrdiff_t v = 0; v < vectors; v++) ((VECTOR *)(scores + p * WIDTH))[v] += ((VECTOR *)(spare + p * WIDTH))[v];
    } else if (h->mask_kind) {
        for (ptrdiff_t i = 0; i < rows; i++)
            for (ptrdiff_t p = 0; p < count; p++)
                scores[p * WIDTH + i] = NAMED(mask_score)(h, scores[p * WIDTH + i], (char *)AT(mask, i, p));
    }
    ptrdiff_t seen = query + h->diagonal + 1 - key; /* by all of these queries */
    FLAGS lanes;
    for (int lane = 0; lane < LANES; lane++) lanes[lane] = lane;
    for (ptrdiff_t p = seen > 0 ? seen : 0; p < count; p++)
        for (ptrdiff_t i = 0; i < rows; i += LANES) {
            VECTOR *score = (VECTOR *)(scores + p * WIDTH + i);
            *score = NAMED(select)(lanes > (WORD)SMALLER(p - seen - i, LANES), *score, SPLAT(-INFINITY));
        }
}

/* Fills a panel with what dropout multiplies each weight by. */
static void NAMED(draw_factors)(const Head *h, ITEM *factors, ptrdiff_t query, ptrdiff_t rows, ptrdiff_t key, ptrdiff_t count)
{
    float noise[KEY_BLOCK];
    const ITEM kept = h->rate < 1 ? 1 / (1 - h->rate) : 0;
    memset(factors, 0, count * WIDTH * SIZE);
    for (ptrdiff_t i = 0; i < rows; i++) {
        h->draw(h->stream, noise, h->first_score + (query + i) * h->keys + key, count);
        for (ptrdiff_t p = 0; p < count; p++) factors[p * WIDTH + i] = noise[p] < (float)h->rate ? 0 : kept;
    }
}

/* Turns scores into powers, and scales the sums so far to the new maximum. */
static CONTRACTED void NAMED(advance_softmax)(
    ITEM *scores, ptrdiff_t count, ptrdiff_t rows, ITEM *greatest, ITEM *total, ITEM *sums, ptrdiff_t width)
{
    CONTRACT
    for (ptrdiff_t lane = 0; lane < rows; lane += LANES) {
        VECTOR *own = (VECTOR *)(scores + lane), before = *(VECTOR *)(greatest + lane), most[4] = {before, before, before, before};
        ptrdiff_t p = 0;
        for (; p + 4 <= count; p += 4) EACH(q, 4) most[q] = NAMED(greater)(own[(p + q) * TILE_VECTORS], most[q]);
        for (; p < count; p++) most[0] = NAMED(greater)(own[p * TILE_VECTORS], most[0]);
        VECTOR after = NAMED(greater)(NAMED(greater)(most[0], most[1]), NAMED(greater)(most[2], most[3]));
        VECTOR shift = NAMED(choose_shift)(after), sum = {0};
        FLAGS is_infinite = after == SPLAT(INFINITY);
        int are_finite = !memcmp(&is_infinite, &(FLAGS){0}, sizeof is_infinite);
        VECTOR decay = NAMED(compute_power)(before, shift);
        for (p = 0; are_finite && p + 4 <= count; p += 4)
            EACH(q, 4) sum += own[(p + q) * TILE_VECTORS] = NAMED(exponentiate)(own[(p + q) * TILE_VECTORS] - shift);
        for (; p < count; p++) sum += own[p * TILE_VECTORS] = NAMED(compute_power)(own[p * TILE_VECTORS], shift);
        *(VECTOR *)(greatest + lane) = after;
        *(VECTOR *)(total + lane) = *(VECTOR *)(total + lane) * decay + sum;
        for (p = 0; p < width; p++) *(VECTOR *)(sums + p * WIDTH + lane) *= decay;
    }
}

INLINE ITEM NAMED(invert_total)(const Head *h, ITEM total) { return total != 0 ? 1 / total : h->empty_is_nan && h->keys ? NAN : 0; }

INLINE ptrdiff_t NAMED(count_visible)(const Head *h, ptrdiff_t last_query) { return SMALLER(h->keys, last_query + h->diagonal + 1); }

static CONTRACTED void NAMED(attend_few)(const Head *h, ITEM *scratch)
{
    CONTRACT
    const ptrdiff_t rows = h->queries, width = h->width, keys = NAMED(count_visible)(h, rows - 1);
    ITEM *scores = scratch, *part = scores + FEW_QUERIES * LONG_KEY_BLOCK, *queries = part + FEW_QUERIES * WHOLE_VECTORS(width);
    char *spare = (char *)(queries + FEW_QUERIES * WHOLE_VECTORS(h->depth));
    Strided query = NAMED(copy_rows)(queries, h->query, rows, h->depth, h->scale);
    ITEM greatest[FEW_QUERIES], total[FEW_QUERIES], decay[FEW_QUERIES];
    for (ptrdiff_t i = 0; i < rows; i++) greatest[i] = -INFINITY, total[i] = 0, memset(AT(h->out, i, 0), 0, width * SIZE);
    for (ptrdiff_t key = 0; key < keys; key += LONG_KEY_BLOCK) {
        ptrdiff_t count = SMALLER(LONG_KEY_BLOCK, keys - key);
        NAMED(dots)(ROWS(scores, LONG_KEY_BLOCK), query, transposed(FROM(h->key, key, 0)), rows, count, h->depth, NULL, NULL);
        for (ptrdiff_t i = 0; i < rows; i++) {
            ITEM *own = scores + i * LONG_KEY_BLOCK, after = greatest[i];
            ptrdiff_t seen = SMALLER(count, i + h->diagonal + 1 - key);
            for (ptrdiff_t p = 0; h->mask_kind && p < seen; p++) own[p] = NAMED(mask_score)(h, own[p], (char *)AT(h->mask, i, key + p));
            for (ptrdiff_t p = seen > 0 ? seen : 0; p < WHOLE_VECTORS(count); p++) own[p] = -INFINITY;
            VECTOR most = SPLAT(after), sum = {0};
            for (ptrdiff_t p = 0; p < count; p += LANES) most = NAMED(greater)(*(VECTOR *)(own + p), most);
            for (int lane = 0; lane < LANES; lane++) after = most[lane] > after ? most[lane] : after;
            VECTOR shift = NAMED(choose_shift)(SPLAT(after));
            for (ptrdiff_t p = 0; p < count; p += LANES) sum += *(VECTOR *)(own + p) = NAMED(compute_power)(*(VECTOR *)(own + p), shift);
            decay[i] = NAMED(compute_power)(SPLAT(greatest[i]), shift)[0], greatest[i] = after, total[i] *= decay[i];
            for (int lane = 0; lane < LANES; lane++) total[i] += sum[lane];
        }
        NAMED(product)(ROWS(part, width), ROWS(scores, LONG_KEY_BLOCK), FROM(h->value, key, 0), rows, width, count, NULL, spare);
        for (ptrdiff_t i = 0; i < rows; i++)
            for (ptrdiff_t p = 0; p < width; p++) AT(h->out, i, 0)[p] = AT(h->out, i, 0)[p] * decay[i] + part[i * width + p];
    }
    for (ptrdiff_t i = 0; i < rows; i++) {
        ITEM inverse = NAMED(invert_total)(h, total[i]);
        for (ptrdiff_t p = 0; p < width; p++) AT(h->out, i, 0)[p] *= inverse;
        *AT(h->statistics, i, 0) = greatest[i], *AT(h->statistics, i, 1) = total[i];
    }
}

/* Fills `out` and `statistics` for the block of queries from `first` on. */
static void NAMED(attend)(const Head *h, ptrdiff_t first, char *scratch)
{
    if (h->queries <= FEW_QUERIES && !h->rate) return NAMED(attend_few)(h, (ITEM *)scratch);
    const ptrdiff_t queries = SMALLER(QUERY_BLOCK, h->queries - first), depth = h->depth, width = h->width;
    const ptrdiff_t keys = NAMED(count_visible)(h, first + queries - 1);
    ITEM *scores = (ITEM *)scratch, *spare = scores + KEY_BLOCK * WIDTH, *panels = spare + KEY_BLOCK * WIDTH;
    ITEM *sums = panels + QUERY_BLOCK * depth, *copy = sums + QUERY_BLOCK * width;
    ITEM greatest[QUERY_BLOCK], total[QUERY_BLOCK];
    NAMED(fill_panels)(panels, NAMED(copy_rows)(copy, FROM(h->query, first, 0), queries, depth, h->scale), queries, depth);
    memset(sums, 0, (queries + WIDTH - 1) / WIDTH * WIDTH * width * SIZE);
    for (ptrdiff_t i = 0; i < QUERY_BLOCK; i++) greatest[i] = -INFINITY, total[i] = 0;
    for (ptrdiff_t key = 0; key < keys; key += KEY_BLOCK) {
        Strided values = FROM(h->value, key, 0);
        if (values.row_stride != width * SIZE) /* rows that lie far apart would share a few sets of the cache */
            values = NAMED(copy_rows)(copy, values, SMALLER(KEY_BLOCK, keys - key), width, 1);
        for (ptrdiff_t i = 0; i < queries; i += WIDTH) {
            ptrdiff_t rows = SMALLER(WIDTH, queries - i);
            ptrdiff_t count = SMALLER(KEY_BLOCK, NAMED(count_visible)(h, first + i + rows - 1) - key);
            if (count <= 0) continue;
            NAMED(compute_scores)(h, scores, panels + i * depth, first + i, rows, FROM(h->key, key, 0), key, count, spare);
            NAMED(advance_softmax)(scores, count, rows, greatest + i, total + i, sums + i * width, key ? width : 0);
            if (h->rate) NAMED(draw_factors)(h, spare, first + i, rows, key, count);
            for (ptrdiff_t p = 0; h->rate && p < count * WIDTH; p++) scores[p] *= spare[p];
            NAMED(multiply_tiles)(ROWS(sums + i * width, WIDTH), transposed(values), ROWS(scores, WIDTH), width, WHOLE_VECTORS(rows), count, 1);
        }
    }
    for (ptrdiff_t i = 0; i < queries; i++) {
        *AT(h->statistics, first + i, 0) = greatest[i], *AT(h->statistics, first + i, 1) = total[i];
        total[i] = NAMED(invert_total)(h, total[i]);
    }
    for (ptrdiff_t i = 0; i < queries; i += WIDTH)
        NAMED(store_panel)(FROM(h->out, first + i, 0), sums + i * width, total + i, SMALLER(WIDTH, queries - i), width);
}

/* Fills `query_grad` for the block of queries from `first` on, and adds their share to `key_grad` and `value_grad`. */
static CONTRACTED void NAMED(attend_backward)(const Head *h, ptrdiff_t first, char *scratch)
{
    CONTRACT
    const ptrdiff_t queries = SMALLER(QUERY_BLOCK, h->queries - first), depth = h->depth, width = h->width;
    const ptrdiff_t keys = NAMED(count_visible)(h, first + queries - 1);
    ITEM *weights = (ITEM *)scratch, *slopes = weights + KEY_BLOCK * WIDTH, *factors = slopes + KEY_BLOCK * WIDTH;
    ITEM *query_panels = factors + KEY_BLOCK * WIDTH, *grad_panels = query_panels + QUERY_BLOCK * depth;
    ITEM *sums = grad_panels + QUERY_BLOCK * width, *query_rows = sums + QUERY_BLOCK * depth;
    ITEM *grad_rows = query_rows + QUERY_BLOCK * WHOLE_VECTORS(depth), *copy = grad_rows + QUERY_BLOCK * WHOLE_VECTORS(width);
    ITEM greatest[QUERY_BLOCK] = {0}, inverse[QUERY_BLOCK] = {0}, mean[QUERY_BLOCK] = {0};
    Strided query = NAMED(copy_rows)(query_rows, FROM(h->query, first, 0), queries, depth, h->scale);
    Strided grad = NAMED(copy_rows)(grad_rows, FROM(h->grad, first, 0), queries, width, 1);
    NAMED(fill_panels)(query_panels, query, queries, depth);
    NAMED(fill_panels)(grad_panels, grad, queries, width);
    memset(sums, 0, (queries + WIDTH - 1) / WIDTH * WIDTH * depth * SIZE);
    for (ptrdiff_t i = 0; i < queries; i++) {
        greatest[i] = *AT(h->statistics, first + i, 0), inverse[i] = NAMED(invert_total)(h, *AT(h->statistics, first + i, 1));
        NAMED(dot)(1, ROWS(mean + i, 1), FROM(grad, i, 0), AT(h->out, first + i, 0), width);
    }
    for (ptrdiff_t key = 0; key < keys; key += KEY_BLOCK) {
        Strided block = FROM(h->key, key, 0);
        if (block.row_stride != depth * SIZE) block = NAMED(copy_rows)(copy, block, SMALLER(KEY_BLOCK, keys - key), depth, 1);
        for (ptrdiff_t i = 0; i < queries; i += WIDTH) {
            ptrdiff_t rows = SMALLER(WIDTH, queries - i), lanes = WHOLE_VECTORS(rows);
            ptrdiff_t count = SMALLER(KEY_BLOCK, NAMED(count_visible)(h, first + i + rows - 1) - key);
            if (count <= 0) continue;
            NAMED(compute_scores)(h, weights, query_panels + i * depth, first + i, rows, block, key, count, slopes);
            NAMED(multiply_tiles)(ROWS(slopes, WIDTH), FROM(h->value, key, 0), ROWS(grad_panels + i * width, WIDTH), count, lanes, width, 0);
            if (h->rate) NAMED(draw_factors)(h, factors, first + i, rows, key, count);
            for (ptrdiff_t lane = 0; lane < rows; lane += LANES) {
                VECTOR shift = NAMED(choose_shift)(*(VECTOR *)(greatest + i + lane));
                VECTOR scale = *(VECTOR *)(inverse + i + lane), offset = *(VECTOR *)(mean + i + lane);
                const int drops = h->rate != 0;
                for (ptrdiff_t at = lane; at < count * WIDTH; at += WIDTH) {
                    VECTOR weight = NAMED(compute_power)(*(VECTOR *)(weights + at), shift) * scale;
                    VECTOR slope = *(VECTOR *)(slopes + at), kept = weight;
                    if (drops) slope *= *(VECTOR *)(factors + at), kept *= *(VECTOR *)(factors + at);
                    *(VECTOR *)(weights + at) = kept;
                    *(VECTOR *)(slopes + at) = weight * (slope - offset);
                }
            }
            NAMED(multiply_tiles)(FROM(h->value_grad, key, 0), ROWS(weights, WIDTH), FROM(grad, i, 0), count, width, rows, 1);
            NAMED(multiply_tiles)(FROM(h->key_grad, key, 0), ROWS(slopes, WIDTH), FROM(query, i, 0), count, depth, rows, 1);
            NAMED(multiply_tiles)(ROWS(sums + i * depth, WIDTH), transposed(block), ROWS(slopes, WIDTH), depth, lanes, count, 1);
        }
    }
    for (ptrdiff_t i = 0; i < WIDTH; i++) inverse[i] = h->scale;
    for (ptrdiff_t i = 0; i < queries; i += WIDTH)
        NAMED(store_panel)(FROM(h->query_grad, first + i, 0), sums + i * depth, inverse, SMALLER(WIDTH, queries - i), depth);
}

#undef WHOLE_VECTORS
#undef SPLAT
#undef ROWS
#undef FROM
#undef AT
#undef WIDTH
#undef LANES
#undef SIZE
#undef FLAGS
#undef VECTOR
#undef LN2_LOW
#undef LN2_HIGH
#undef LEAST_EXPONENT
#undef TAYLOR_TERMS
#undef FRACTION_BITS
#undef INTRINSIC
#undef SUFFIX
#undef NAMED
#undef WORD
#undef ITEM
