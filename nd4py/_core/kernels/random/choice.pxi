# random_choice(key, like, weights, replace) descends a tree of sums, in which node i has the children
# 2i and 2i + 1. Unlike running totals, it lets a weight be taken out without leaving rounding errors.

cdef struct SumTree:
    uint64 key[4]
    double* tree
    Size leaves
    int64* out
    Size count
    bint replace


cdef inline void find_leaves(const SumTree* c, const uint64* words, Size* nodes, Size n) noexcept nogil:
    """All n descend a level at a time, so that their loads overlap."""
    cdef const double* tree = c.tree
    cdef double rests[DRAW_WORDS]
    cdef Size i, node, leaves = c.leaves, reached = 1
    cdef int right
    for i in range(n):
        nodes[i], rests[i] = 1, <int64>(words[i] >> 11) * (1.0 / 9007199254740992.0) * tree[1]
    while reached < leaves:
        for i in range(n):
            node = nodes[i]
            if node < leaves:
                right = (rests[i] >= tree[2 * node]) & (tree[2 * node + 1] > 0)
                rests[i] -= real64(bits64(tree[2 * node]) & <uint64>-<int64>right)  # a branch would mispredict
                nodes[i] = 2 * node + right
        reached *= 2


cdef void draw_lots(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    cdef const SumTree* c = <const SumTree*>job
    cdef uint64 words[DRAW_WORDS]
    cdef Size nodes[DRAW_WORDS]
    cdef Size piece, start, count, node, i
    for piece in range(first, last):
        start = piece * DRAW_WORDS
        count = min(DRAW_WORDS, c.count - start)
        make_words(words, count, c.key, start // 4, 0, MAIN_WORDS)
        if c.replace:
            find_leaves(c, words, nodes, count)
        for i in range(count):
            if not c.replace:
                find_leaves(c, &words[i], &nodes[i], 1)
                node = nodes[i]
                c.tree[node] = 0
                while node > 1:
                    node >>= 1
                    c.tree[node] = c.tree[2 * node] + c.tree[2 * node + 1]
            c.out[start + i] = nodes[i] - c.leaves


cdef int infer_choice(Call* call) noexcept nogil:
    if call.inputs[2].dtype >= COMPLEX64:
        return fail(call, DTYPE_ERROR, "p must be real, got %D", call.inputs[2].dtype)
    return infer_draw(call, INT64)


cdef int execute_choice(Call* call) noexcept nogil:
    cdef const double* weights = <const double*>make_contiguous(call, call.inputs[2], FLOAT64)
    cdef SumTree c
    cdef Size i, possible = 0
    c.leaves, c.replace = size_of(call.inputs[2]), call.attrs[0].value
    c.out, c.count = <int64*>call.outputs[0].data, size_of(call.outputs[0])
    c.tree = <double*>scratch_alloc(call, c.leaves, 2 * sizeof(double))
    if call.error or read_key(call, c.key) < 0:
        return -1
    call.name = "choice"
    for i in range(c.leaves):
        c.tree[c.leaves + i] = weights[i]
        if not 0 <= weights[i] < math.INFINITY:
            return fail(call, VALUE_ERROR, "p must be finite and not negative, got %g", bits64(weights[i]))
        possible += weights[i] > 0
    cdef Size needed = min(c.count, 1) if c.replace else c.count
    if possible < needed:
        return fail(call, VALUE_ERROR, "p must have at least %d entries above 0, got %d", needed, possible)
    for i in range(c.leaves - 1, 0, -1):
        c.tree[i] = c.tree[2 * i] + c.tree[2 * i + 1]
    if c.replace:
        return parallel_for(call, draw_lots, &c, ceil_divide(c.count, DRAW_WORDS), 32 * DRAW_WORDS, 0)
    draw_lots(&c, 0, ceil_divide(c.count, DRAW_WORDS), NULL)
    return 0


define("random_choice", infer_choice, execute_choice)
