# The engine of convolution and pooling: a stack of products C = A B, in which the rows and the
# terms are strided iterators over several axes. So A can be all the patches of an image without being copied.

cdef enum:
    PATCH_ROWS = 288  # of a block, whose sums and packed B stay in the L2 cache
    PATCH_BYTES = PATCH_PITCH - 64  # of a block's columns
    PATCH_DEPTH = 256
    PANEL_BYTES = 256  # the widest panel of any instruction set
    PATCH_PIECE = 1024  # terms from which a sum may be cut into pieces, which are added pairwise
    SHARED_ROWS = 96  # of a block that need not pack B
    SHARED_PANELS = 1 << 20  # bytes up to which B is packed once for all blocks
    PIECES_ROOM = 1 << 20  # elements that the results of all pieces may take

cdef struct WorkAxis:  # an axis of the work, and its strides
    Size count
    Size a
    Size b
    Size c
    Size bias

cdef struct ConvArgs:
    int mode
    int dtype
    char* a
    char* b
    char* c
    char* bias  # or NULL
    StridedIter a_rows
    StridedIter c_rows
    StridedIter a_terms
    StridedIter b_terms
    Size m
    Size k
    WorkAxis columns  # along which A has a stride only if the mode is not PATCH_MIXED
    WorkAxis stack
    Size pieces
    Size piece_stride
    Size depth
    Size block_rows
    Size block_columns
    char* panels  # all of B, or NULL if each block packs its part
    Size panels_stride  # from one part to the next


cdef void begin_patches(ConvArgs* p) noexcept nogil:
    cdef Tensor item = Tensor(NULL, NULL, NULL, 0, p.dtype)
    iter_begin(&p.a_rows, &item)
    p.c_rows = p.a_terms = p.b_terms = p.a_rows
    p.m = p.k = p.pieces = 1
    p.piece_stride = 0


cdef void add_rows(ConvArgs* p, Size count, Size a_stride, Size c_stride) noexcept nogil:
    iter_add_axis(&p.a_rows, count, a_stride)
    iter_add_axis(&p.c_rows, count, c_stride)
    p.m *= count


cdef void add_terms(ConvArgs* p, Size count, Size a_stride, Size b_stride) noexcept nogil:
    iter_add_axis(&p.a_terms, count, a_stride)
    iter_add_axis(&p.b_terms, count, b_stride)
    p.k *= count


cdef void list_offsets(const StridedIter* iterator, Size first, Size count, Size* offsets) noexcept nogil:
    """`iter_get_offset` of many neighbours, without its divisions."""
    cdef Size index[MAX_RANK]
    cdef int axis, inner = iterator.rank - 1
    cdef Size offset = 0, stride = iterator.strides[inner], i, run
    for axis in range(inner, -1, -1):
        index[axis], first = first % iterator.shape[axis], first // iterator.shape[axis]
        offset += index[axis] * iterator.strides[axis]
    while count:
        run = min(count, iterator.shape[inner] - index[inner])
        for i in range(run):
            offsets[i] = offset + i * stride
        offsets, count, offset, index[inner] = offsets + run, count - run, offset - index[inner] * stride, 0
        for axis in range(inner - 1, -1, -1):
            index[axis] += 1
            offset += iterator.strides[axis]
            if index[axis] < iterator.shape[axis]:
                break
            offset -= index[axis] * iterator.strides[axis]
            index[axis] = 0


cdef void store_block(const ConvArgs* p, char* c, char* sums, Size first, Size m, Size n) noexcept nogil:
    cdef Size size = itemsize(p.dtype), row = 0, run
    cdef Size length = p.c_rows.shape[p.c_rows.rank - 1], stride = p.c_rows.strides[p.c_rows.rank - 1]
    cdef char* to
    while row < m:
        run, to = min(m - row, length - (first + row) % length), c + iter_get_offset(&p.c_rows, first + row)
        if p.columns.c == size:
            loops.copies[size](Matrix(to, stride, size), Matrix(sums + row * PATCH_PITCH, PATCH_PITCH, size), run, n)
        else:
            loops.copies[size](
                Matrix(to, p.columns.c, stride), Matrix(sums + row * PATCH_PITCH, size, PATCH_PITCH), n, run
            )
        row += run


cdef inline void pack_part(const ConvArgs* p, char* to, Size layer, Size column, Size term, Size depth) noexcept nogil:
    cdef Size terms[PATCH_DEPTH]
    list_offsets(&p.b_terms, term, depth, terms)
    loops.patches[p.dtype - FLOAT32].pack(
        to, p.b + layer * p.stack.b + column * p.columns.b, terms, depth,
        min(p.block_columns, p.columns.count - column), p.columns.b
    )


cdef void pack_parts(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    cdef const ConvArgs* p = <const ConvArgs*>job
    cdef Size deep = ceil_divide(p.k, p.depth), across = ceil_divide(p.columns.count, p.block_columns), part, term
    for part in range(first, last):
        term = part % deep * p.depth
        pack_part(
            p, p.panels + part * p.panels_stride, part // deep // across, part // deep % across * p.block_columns, term,
            min(p.depth, p.k - term)
        )


cdef void run_patch_blocks(void* job, Size first, Size last, char* scratch) noexcept nogil:
    cdef const ConvArgs* p = <const ConvArgs*>job
    cdef const PatchLoops* run = &loops.patches[p.dtype - FLOAT32]
    cdef Size down = ceil_divide(p.m, p.block_rows), across = ceil_divide(p.columns.count, p.block_columns)
    cdef Size size = itemsize(p.dtype), length = ceil_divide(p.k, p.pieces)
    cdef Size task, layer, piece, row, column, term, end, m, n, depth, start_pitch, part
    cdef char* bias = scratch
    cdef char* sums = bias + PATCH_PITCH
    cdef char* panels = sums + p.block_rows * PATCH_PITCH
    cdef Size* rows = <Size*>(panels + min(p.depth, PATCH_DEPTH) * PATCH_BYTES)
    cdef Size* terms = rows + p.block_rows
    cdef const char* a
    cdef char* c
    cdef char* out
    cdef bint direct = p.mode < PATCH_MAXIMUM and p.columns.c == size and p.c_rows.rank == 1
    memset(bias, 0, PATCH_PITCH)
    for task in range(first, last):
        layer, piece = task // (down * across) % p.stack.count, task // (down * across * p.stack.count)
        row, column = task // across % down * p.block_rows, task % across * p.block_columns
        m, n = min(p.block_rows, p.m - row), min(p.block_columns, p.columns.count - column)
        a = p.a + layer * p.stack.a + column * p.columns.a
        c = p.c + piece * p.piece_stride + layer * p.stack.c + column * p.columns.c
        list_offsets(&p.a_rows, row, m, rows)
        if p.bias != NULL:
            loops.copies[size](
                Matrix(bias, 0, size),
                Matrix(p.bias + layer * p.stack.bias + column * p.columns.bias, 0, p.columns.bias), 1, n
            )
        term, end, start_pitch = piece * length, min(p.k, (piece + 1) * length), 0
        if p.mode >= PATCH_MAXIMUM:
            list_offsets(&p.a_terms, 0, p.k, terms)
            run.pick(p.mode, sums, a, rows, m, terms, p.k, n)
            term = end
        while term < end:
            depth = min(p.depth, end - term)
            if p.panels:
                part = (layer * across + task % across) * ceil_divide(p.k, p.depth) + term // p.depth
                panels = p.panels + part * p.panels_stride
            else:
                pack_part(p, panels, layer, column, term, depth)
            list_offsets(&p.a_terms, term, depth, terms)
            out = NULL
            if direct and term + depth == end:
                out = c + row * p.c_rows.strides[0]
            run.sum(
                p.mode, sums, sums if start_pitch else bias, start_pitch, a, rows, m, terms, depth, panels, n, out,
                p.c_rows.strides[0]
            )
            term, start_pitch = term + depth, PATCH_PITCH
        if not direct:
            store_block(p, c, sums, row, m, n)


cdef inline Size even_block(Size count, Size most, Size multiple) noexcept nogil:
    """The length, a multiple of `multiple`, of the fewest equal blocks that are at most `most` long."""
    return ceil_divide(ceil_divide(count, ceil_divide(count, most)), multiple) * multiple


cdef int run_patches(Call* call, ConvArgs* p) noexcept nogil:
    """No size is 0. An element's terms are added in the same order however the blocks are cut."""
    cdef Size size = itemsize(p.dtype), n = p.columns.count, panel = PANEL_BYTES // size, blocks
    cdef Size threads = thread_count()
    p.depth = p.k if p.mode >= PATCH_MAXIMUM else even_block(ceil_divide(p.k, p.pieces), PATCH_DEPTH, 8)
    p.block_rows, p.block_columns = even_block(p.m, PATCH_ROWS, 24), PATCH_BYTES // size
    cdef Size parts = p.stack.count * ceil_divide(n, p.block_columns) * ceil_divide(p.k, p.depth)
    p.panels, p.panels_stride = NULL, p.depth * ceil_divide(min(n, p.block_columns), panel) * PANEL_BYTES
    if p.mode < PATCH_MAXIMUM and p.pieces == 1 and p.m > 2 * PATCH_ROWS and parts * p.panels_stride <= SHARED_PANELS:
        p.panels, p.block_rows = scratch_alloc(call, parts, p.panels_stride), SHARED_ROWS
        if not p.panels or parallel_for(call, pack_parts, p, parts, p.panels_stride // size, 0) < 0:
            return -1
    while True:
        blocks = p.pieces * p.stack.count * ceil_divide(p.m, p.block_rows) * ceil_divide(n, p.block_columns)
        if threads == 1 or blocks >= 4 * threads or p.panels != NULL:
            break
        if min(n, p.block_columns) > panel:
            p.block_columns = panel
        elif p.block_rows >= 96:
            p.block_rows = ceil_divide(p.block_rows, 48) * 24
        else:
            break
    cdef double terms = <double>p.k / p.pieces / (16 if p.mode == PATCH_MIXED else 4)
    cdef double work = (min(p.m, p.block_rows) + 8.0) * (min(n, p.block_columns) + 4.0) * (terms + 1)
    cdef Size scratch = (
        (p.block_rows + 1) * PATCH_PITCH + min(p.depth, PATCH_DEPTH) * PATCH_BYTES
        + (p.block_rows + p.depth) * sizeof(Size)
    )
    return parallel_for(call, run_patch_blocks, p, blocks, <Size>min(work, 1e15), scratch)


cdef int run_deep_patches(Call* call, ConvArgs* p, Size results) noexcept nogil:
    """As `run_patches`, for long sums into a contiguous C of `results` elements."""
    cdef char* out = p.c
    p.pieces = max(1, min(p.k // PATCH_PIECE, PIECES_ROOM // results))
    p.pieces = ceil_divide(p.k, ceil_divide(p.k, p.pieces))  # so that none is empty
    if p.pieces == 1:
        return run_patches(call, p)
    p.c, p.piece_stride = scratch_alloc(call, p.pieces * results, itemsize(p.dtype)), results * itemsize(p.dtype)
    if p.c == NULL or run_patches(call, p) < 0:
        return -1
    return fold_packed(call, &ADD.variants[p.dtype], p.c, 1, p.pieces, results, out, NULL)
