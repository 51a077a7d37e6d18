# Attention: shapes and the division of work. The arithmetic is in simd/attention.h. Only the compiler uses these.
#
# attention(query, key, value, mask, rng_key, like, rate) gives the result and each query's statistics. `like` has the
# shape of the scores, to which the rest broadcasts. attention_grad also takes those two and the result's gradient,
# and gives a gradient of query, key and value for each head. The attributes are `scale`, `causal` (0, or 1 for the
# upper left, or 2 for the lower right), `fill`, `has_mask` and `empty_is_nan`.

cdef enum:
    ATTENTION_MATRICES = 10  # that a `Head` begins with
    LEAST_HEADS = 8  # among which threads share a gradient; the queries of fewer are cut into pieces

cdef struct AttentionArgs:
    Head head
    StridedIter batches[ATTENTION_MATRICES]
    Attend run
    uint64 key[4]
    Size blocks  # of each head's queries
    Size pieces
    Size piece_bytes[2]  # of the gradients of all keys and of all values


cdef void set_heads(Tensor* out, const Tensor* like, int dtype, Size rows, Size columns) noexcept nogil:
    set_like(out, like, dtype)
    out.shape[out.rank - 2], out.shape[out.rank - 1] = rows, columns


cdef inline Size count_features(const Tensor* x) noexcept nogil:
    return x.shape[x.rank - 1]


cdef int check_heads(Call* call) noexcept nogil:
    cdef TensorStorage storage
    cdef Tensor* wanted = alias_shape(&storage)
    cdef const Tensor* like = call.inputs[5]
    cdef const Tensor* x
    cdef int place
    for place in range(3):
        x = call.inputs[place]
        set_heads(
            wanted, like, x.dtype, like.shape[like.rank - 1 - (place == 0)], count_features(call.inputs[place & 2])
        )
        if not (
            broadcasts_to(x, wanted) and unify(&wanted.shape[like.rank - 2], x.shape[x.rank - 2])
            and unify(&wanted.shape[like.rank - 1], count_features(x))
        ):
            return fail(call, SHAPE_ERROR, "%s must fit scores of shape %S, got %S", HEAD_PARTS[place], like, x)
    if not broadcasts_to(call.inputs[3], like):
        return fail(call, SHAPE_ERROR, "mask must broadcast to scores of shape %S, got %S", like, call.inputs[3])
    return 0


cdef const char* HEAD_PARTS[3]
HEAD_PARTS[:] = ["query", "key", "value"]


cdef int infer_attention(Call* call) noexcept nogil:
    cdef const Tensor* like = call.inputs[5]
    cdef int dtype = call.inputs[0].dtype
    set_heads(call.outputs[0], like, dtype, like.shape[like.rank - 2], count_features(call.inputs[2]))
    set_heads(call.outputs[1], like, dtype, like.shape[like.rank - 2], 2)
    return check_heads(call)


cdef int infer_attention_grad(Call* call) noexcept nogil:
    cdef TensorStorage storage
    cdef Tensor* wanted = alias_shape(&storage)
    cdef const Tensor* like = call.inputs[5]
    cdef const Tensor* x
    cdef int place
    for place in range(3):
        x = call.inputs[place]
        set_heads(call.outputs[place], like, x.dtype, like.shape[like.rank - 1 - (place == 0)], count_features(x))
    for place in range(7, 10):
        x = call.inputs[place]
        set_heads(wanted, like, x.dtype, like.shape[like.rank - 2], 2 if place == 8 else count_features(call.inputs[2]))
        if x.rank != like.rank or not starts_with(x, wanted):
            return fail(call, SHAPE_ERROR, "input %d must have shape %S, got %S", place, call.inputs[7], x)
    return check_heads(call)


cdef void draw_noise(const void* key, float32* to, Size first, Size count) noexcept nogil:
    """A part of what `random_uniform` gives. A block of words makes eight numbers."""
    cdef uint64 words[DRAW_WORDS]
    cdef Size skipped = first % 8
    make_words(words, ceil_divide(skipped + count, 2), <const uint64*>key, first // 8, 0, MAIN_WORDS)
    TO_UNIFORM(count, <char*>to, <char*>words + 4 * skipped, NULL, NULL)


cdef Loop TO_UNIFORM = find_function("uniform").variants[FLOAT32].loop


cdef inline void select_head(Head* head, const AttentionArgs* p, Size index) noexcept nogil:
    cdef int place
    head[0] = p.head
    head.first_score = index * head.queries * head.keys
    for place in range(ATTENTION_MATRICES):
        if head.matrices[place].data:
            head.matrices[place].data += iter_get_offset(&p.batches[place], index)


cdef void attend_blocks(void* job, Size first, Size last, char* scratch) noexcept nogil:
    cdef const AttentionArgs* p = <const AttentionArgs*>job
    cdef Head head
    cdef Size task
    for task in range(first, last):
        select_head(&head, p, task // p.blocks)
        p.run(&head, (p.blocks - 1 - task % p.blocks) * loops.attention.query_block, scratch)  # the longest first


cdef void attend_pieces_backward(void* job, Size first, Size last, char* scratch) noexcept nogil:
    cdef const AttentionArgs* p = <const AttentionArgs*>job
    cdef Head head
    cdef Matrix* grad
    cdef Size task, block
    cdef int place
    for task in range(first, last):
        select_head(&head, p, task // p.pieces)
        block = task % p.pieces
        for place in range(2):
            grad = &head.matrices[8 + place]
            grad.data += block * p.piece_bytes[place]
            memset(grad.data, 0, head.keys * grad.row_stride)
        while block < p.blocks:
            p.run(&head, block * loops.attention.query_block, scratch)
            block += p.pieces


cdef int add_matrix(Call* call, AttentionArgs* p, int place, const Tensor* x, int batch_rank) noexcept nogil:
    """With one batch axis fewer than the scores have, the last counts as the queries'."""
    cdef TensorStorage storages[2]
    cdef const Tensor* like = call.inputs[5]
    cdef int axis, rank = like.rank
    if place != 3 and x.strides[x.rank - 1] != itemsize(x.dtype):
        x = make_packed(call, &storages[0], x, x.dtype)
        if x == NULL:
            return -1
    cdef Size* strides = storages[1].strides
    for axis in range(rank):
        strides[axis] = broadcast_stride(x, rank, axis)
    cdef Tensor stack = Tensor(NULL, like.shape, strides, batch_rank, x.dtype)
    iter_add_axes(&p.batches[place], &stack, 0, batch_rank)
    p.head.matrices[place] = Matrix(x.data, strides[rank - 2 if place in (1, 2) else batch_rank], strides[rank - 1])
    if place != 3:
        p.head.matrices[place].column_stride = itemsize(x.dtype)
        if x.shape[x.rank - 2] == 1 and (place in (1, 2) or batch_rank == rank - 2):
            p.head.matrices[place].row_stride = count_features(x) * itemsize(x.dtype)
    return 0


cdef int begin_attention(Call* call, AttentionArgs* p, int batch_rank) noexcept nogil:
    cdef const Tensor* like = call.inputs[5]
    cdef Head* head = &p.head
    cdef int place, causal = call.attrs[1].value
    memset(head, 0, sizeof(Head))
    head.queries, head.keys = like.shape[batch_rank], like.shape[like.rank - 1]
    head.depth, head.width = count_features(call.inputs[0]), count_features(call.inputs[2])
    head.scale, head.fill, head.empty_is_nan = call.attrs[0].real, call.attrs[2].real, call.attrs[4].value
    head.rate = read_real(call.inputs[6])
    head.diagonal = head.keys - (head.keys if causal == 1 else like.shape[like.rank - 2] if causal == 2 else 0)
    head.mask_kind = call.attrs[3].value * (1 if call.inputs[3].dtype == BOOL else 2)
    head.draw, head.stream, p.blocks = draw_noise, p.key, ceil_divide(head.queries, loops.attention.query_block)
    if head.rate:
        if call.inputs[4].dtype != UINT64 or size_of(call.inputs[4]) != 4:
            return fail(call, SHAPE_ERROR, "the key must be 4 of uint64, got shape %S", call.inputs[4])
        if copy_key(call, call.inputs[4], p.key) < 0:
            return -1
    for place in range(4):
        if add_matrix(call, p, place, call.inputs[place], batch_rank) < 0:
            return -1
    return 0


cdef inline Size estimate_attention(const Head* head) noexcept nogil:
    """The cheap operations for a block of queries."""
    cdef double scores = (min(head.queries, loops.attention.query_block) + 4.0) * head.keys
    return <Size>min(scores * (head.depth + head.width + 32) / 16, 1e15) + 1


cdef int execute_attention(Call* call) noexcept nogil:
    cdef AttentionArgs p
    cdef const Tensor* like = call.inputs[5]
    cdef int rank = like.rank, batch_rank = rank - 2
    if size_of(call.outputs[1]) == 0:
        return 0
    if (
        rank > 2 and like.shape[rank - 2] == 1 and call.attrs[1].value != 1
        and broadcast_stride(call.inputs[1], rank, rank - 3) == broadcast_stride(call.inputs[2], rank, rank - 3) == 0
    ):  # the heads of a group read their keys once
        batch_rank -= 1
    if begin_attention(call, &p, batch_rank) < 0:
        return -1
    add_matrix(call, &p, 4, call.outputs[0], batch_rank)
    add_matrix(call, &p, 5, call.outputs[1], batch_rank)
    p.run = loops.attention.forward[call.outputs[0].dtype - FLOAT32]
    return parallel_for(
        call, attend_blocks, &p, count_between(like, 0, batch_rank) * p.blocks, estimate_attention(&p.head),
        loops.attention.scratch(p.head.depth, p.head.width)
    )


cdef int execute_attention_grad(Call* call) noexcept nogil:
    cdef AttentionArgs p
    cdef const Tensor* out
    cdef int place, dtype = call.outputs[0].dtype, batch_rank = call.inputs[5].rank - 2
    cdef Size heads = count_between(call.inputs[5], 0, batch_rank)
    if heads == 0:
        return 0
    if begin_attention(call, &p, batch_rank) < 0:
        return -1
    for place in range(3):
        if add_matrix(call, &p, 4 + place, call.inputs[7 + place], batch_rank) < 0:
            return -1
        add_matrix(call, &p, 7 + place, call.outputs[place], batch_rank)
    p.run, p.pieces = loops.attention.backward[dtype - FLOAT32], max(1, min(LEAST_HEADS // heads, p.blocks // 4))
    for place in range(2):
        p.piece_bytes[place] = size_of(call.outputs[1 + place]) * itemsize(dtype)
        if p.pieces > 1:
            p.head.matrices[8 + place].data = scratch_alloc(call, p.pieces, p.piece_bytes[place])
    cdef double work = 2.5 * estimate_attention(&p.head) * ceil_divide(p.blocks, p.pieces)
    if call.error or parallel_for(
        call, attend_pieces_backward, &p, heads * p.pieces, <Size>min(work, 1e15) + 1,
        loops.attention.scratch(p.head.depth, p.head.width)
    ) < 0:
        return -1
    for place in range(2 * (p.pieces > 1)):
        out = call.outputs[1 + place]
        if size_of(out) and fold_packed(
            call, &ADD.variants[dtype], p.head.matrices[8 + place].data, 1, p.pieces, size_of(out), out.data, NULL
        ) < 0:
            return -1
    return 0


define("attention", infer_attention, execute_attention).outputs = 2
define("attention_grad", infer_attention_grad, execute_attention_grad).outputs = 3
