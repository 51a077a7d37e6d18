# Reading and writing runs of a strided tensor as if it were flat.

from libc.string cimport memcpy


cdef void iter_begin(StridedIter* iterator, const Tensor* x) noexcept nogil:
    """Start with the single element at the origin of `x`."""
    iterator.data, iterator.itemsize = x.data, itemsize(x.dtype)
    iterator.rank, iterator.shape[0], iterator.strides[0] = 1, 1, 0


cdef void iter_add_axis(StridedIter* iterator, Size size, Size stride) noexcept nogil:
    """Add an axis inside those so far."""
    cdef int last = iterator.rank - 1
    if size == 1:
        return
    if iterator.shape[last] == 1 or iterator.strides[last] == size * stride:
        iterator.shape[last] *= size
        iterator.strides[last] = stride
    else:
        iterator.shape[last + 1], iterator.strides[last + 1] = size, stride
        iterator.rank += 1


cdef void iter_add_axes(StridedIter* iterator, const Tensor* x, int first, int last) noexcept nogil:
    cdef int axis
    iter_begin(iterator, x)
    for axis in range(first, last):
        iter_add_axis(iterator, x.shape[axis], x.strides[axis])


cdef void iter_broadcast(StridedIter* iterator, const Tensor* x, const Tensor* target) noexcept nogil:
    """Iterate over `x` as broadcast to the shape of `target`."""
    cdef int axis
    iter_begin(iterator, x)
    for axis in range(target.rank):
        iter_add_axis(iterator, target.shape[axis], broadcast_stride(x, target.rank, axis))


cdef Size iter_get_offset(const StridedIter* iterator, Size index) noexcept nogil:
    cdef Size offset = 0
    cdef int axis
    for axis in range(iterator.rank - 1, 0, -1):
        offset += index % iterator.shape[axis] * iterator.strides[axis]
        index //= iterator.shape[axis]
    return offset + index * iterator.strides[0]


cdef char* iter_find_run(const StridedIter* iterator, char* data, Size start, Size count) noexcept nogil:
    """The address of `count` elements from `start` if they are contiguous, else NULL."""
    cdef int last = iterator.rank - 1
    if count > 1 and (
        iterator.strides[last] != iterator.itemsize
        or (last and start % iterator.shape[last] + count > iterator.shape[last])
    ):
        return NULL
    return data + iter_get_offset(iterator, start)


cdef void iter_copy(
    const StridedIter* iterator, char* data, Size start, Size count, char* flat, bint gather
) noexcept nogil:
    """Copy `count` elements from `start` into `flat`, or, unless `gather`, out of it."""
    cdef Copy copy = loops.copies[iterator.itemsize]
    cdef int last = iterator.rank - 1
    cdef Size width = iterator.shape[last], rows, columns
    cdef Matrix spaced, packed
    spaced.row_stride, spaced.column_stride = iterator.strides[max(last - 1, 0)], iterator.strides[last]
    packed.data, packed.column_stride = flat, iterator.itemsize
    while count > 0:
        rows, columns = 1, count
        if last:
            columns = min(count, width - start % width)
            if columns == width:
                rows = min(count // width, iterator.shape[last - 1] - start // width % iterator.shape[last - 1])
        spaced.data = data + iter_get_offset(iterator, start)
        packed.row_stride = columns * iterator.itemsize
        if gather:
            copy(packed, spaced, rows, columns)
        else:
            copy(spaced, packed, rows, columns)
        packed.data += rows * packed.row_stride
        start += rows * columns
        count -= rows * columns
