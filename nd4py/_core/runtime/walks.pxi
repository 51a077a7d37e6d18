# Reading and writing runs of a strided tensor as if it were flat.

from libc.string cimport memcpy


cdef void walk_begin(Walk* walk, const Tensor* x) noexcept nogil:
    """Start with the single element at the origin of `x`."""
    walk.data, walk.itemsize = x.data, itemsize(x.dtype)
    walk.rank, walk.shape[0], walk.strides[0] = 1, 1, 0


cdef void walk_add(Walk* walk, Size size, Size stride) noexcept nogil:
    """Add an axis inside those so far."""
    cdef int last = walk.rank - 1
    if size == 1:
        return
    if walk.shape[last] == 1 or walk.strides[last] == size * stride:
        walk.shape[last] *= size
        walk.strides[last] = stride
    else:
        walk.shape[last + 1], walk.strides[last + 1] = size, stride
        walk.rank += 1


cdef void walk_axes(Walk* walk, const Tensor* x, int first, int last) noexcept nogil:
    cdef int axis
    walk_begin(walk, x)
    for axis in range(first, last):
        walk_add(walk, x.shape[axis], x.strides[axis])


cdef void walk_broadcast(Walk* walk, const Tensor* x, const Tensor* target) noexcept nogil:
    """Walk `x` as broadcast to the shape of `target`."""
    cdef int axis
    walk_begin(walk, x)
    for axis in range(target.rank):
        walk_add(walk, target.shape[axis], broadcast_stride(x, target.rank, axis))


cdef Size walk_offset(const Walk* walk, Size index) noexcept nogil:
    cdef Size offset = 0
    cdef int axis
    for axis in range(walk.rank - 1, 0, -1):
        offset += index % walk.shape[axis] * walk.strides[axis]
        index //= walk.shape[axis]
    return offset + index * walk.strides[0]


cdef char* walk_find(const Walk* walk, char* data, Size start, Size count) noexcept nogil:
    """The address of `count` elements from `start` if they are contiguous, else NULL."""
    cdef int last = walk.rank - 1
    if count > 1 and (
        walk.strides[last] != walk.itemsize
        or (last and start % walk.shape[last] + count > walk.shape[last])
    ):
        return NULL
    return data + walk_offset(walk, start)


cdef void walk_copy(
    const Walk* walk, char* data, Size start, Size count, char* flat, bint gather
) noexcept nogil:
    """Copy `count` elements from `start` into `flat`, or, unless `gather`, out of it."""
    cdef Copy copy = loops.copies[walk.itemsize]
    cdef int last = walk.rank - 1
    cdef Size width = walk.shape[last], rows, columns
    cdef Matrix spaced, packed
    spaced.row_stride, spaced.column_stride = walk.strides[max(last - 1, 0)], walk.strides[last]
    packed.data, packed.column_stride = flat, walk.itemsize
    while count > 0:
        rows, columns = 1, count
        if last:
            columns = min(count, width - start % width)
            if columns == width:
                rows = min(count // width, walk.shape[last - 1] - start // width % walk.shape[last - 1])
        spaced.data = data + walk_offset(walk, start)
        packed.row_stride = columns * walk.itemsize
        if gather:
            copy(packed, spaced, rows, columns)
        else:
            copy(spaced, packed, rows, columns)
        packed.data += rows * packed.row_stride
        start += rows * columns
        count -= rows * columns
