# Copies, fills, searches and ramps.

from libc.string cimport memcpy

cdef extern from "simd/lanes.h" nogil:
    Size transpose_squares(char* to, Size row_stride, const char* x, Size line_stride, Size rows, Size lines, int size)
    void copy_bytes(char* to, const char* x, Size size)
    bint multiply_pairs(char* out, const char* a, const char* b, Size size, int item) noexcept
    const bint CAN_BYPASS
    void store_nontemporal(char* to, const char* x, Size size) noexcept

cdef enum:
    SHORT_ROW = 8  # below this a vector loop costs more to start than it saves


cdef inline void copy_lines(
    word* _like, Matrix to, Matrix source, Size rows, Size columns
) noexcept nogil:
    cdef Size row, column, size = sizeof(word)
    cdef word value
    cdef char* out
    cdef const char* x
    if columns < SHORT_ROW <= rows:
        rows, columns = columns, rows
        to = Matrix(to.data, to.column_stride, to.row_stride)
        source = Matrix(source.data, source.column_stride, source.row_stride)
    for row in range(rows):
        out, x = to.data + row * to.row_stride, source.data + row * source.row_stride
        if to.column_stride == size and source.column_stride == size:
            copy_bytes(out, x, columns * size)
        elif to.column_stride == size and source.column_stride == 0:
            value = (<const word*>x)[0]
            for column in range(columns):
                (<word*>out)[column] = value
        elif to.column_stride == size and source.column_stride == 2 * size:  # constant steps vectorise
            for column in range(columns):
                (<word*>out)[column] = (<const word*>x)[2 * column]
        elif to.column_stride == size and source.column_stride == -size:
            for column in range(columns):
                (<word*>out)[column] = (<const word*>x)[-column]
        else:
            for _ in range(columns // 4):
                for column in range(4):
                    memcpy(out + column * to.column_stride, x + column * source.column_stride, size)
                out, x = out + 4 * to.column_stride, x + 4 * source.column_stride
            for column in range(columns % 4):
                memcpy(out + column * to.column_stride, x + column * source.column_stride, size)


cdef inline void copy_words(
    word* like, Matrix to, Matrix source, Size rows, Size columns
) noexcept nogil:
    cdef Size size = sizeof(word), side = 0
    if to.column_stride == size == source.row_stride and min(rows, columns) >= 4:
        side = transpose_squares(to.data, to.row_stride, source.data, source.column_stride, rows, columns, size)
    cdef Size whole_rows = rows // side * side if side else 0, whole_columns = columns // side * side if side else 0
    if whole_rows and whole_columns < columns:
        copy_lines(
            like, Matrix(to.data + whole_columns * size, to.row_stride, size),
            Matrix(source.data + whole_columns * source.column_stride, size, source.column_stride), whole_rows,
            columns - whole_columns
        )
    to.data += whole_rows * to.row_stride
    source.data += whole_rows * source.row_stride
    copy_lines(like, to, source, rows - whole_rows, columns)


cdef void copy_8(Matrix to, Matrix source, Size rows, Size columns) noexcept nogil:
    copy_words(<uint8*>NULL, to, source, rows, columns)


cdef void copy_16(Matrix to, Matrix source, Size rows, Size columns) noexcept nogil:
    copy_words(<uint16*>NULL, to, source, rows, columns)


cdef void copy_32(Matrix to, Matrix source, Size rows, Size columns) noexcept nogil:
    copy_words(<uint32*>NULL, to, source, rows, columns)


cdef void copy_64(Matrix to, Matrix source, Size rows, Size columns) noexcept nogil:
    copy_words(<uint64*>NULL, to, source, rows, columns)


cdef void copy_128(Matrix to, Matrix source, Size rows, Size columns) noexcept nogil:
    cdef Size row, column
    cdef char* out
    cdef const char* x
    for row in range(rows):
        out, x = to.data + row * to.row_stride, source.data + row * source.row_stride
        if to.column_stride == 16 == source.column_stride and columns >= SHORT_ROW:
            copy_bytes(out, x, 16 * columns)
            continue
        for column in range(columns):
            memcpy(out + column * to.column_stride, x + column * source.column_stride, 16)


cdef inline bint matches(real x, real value) noexcept nogil:
    return (x == value) | (x != x)


cdef inline Size search(const real* x, Size n, real value) noexcept nogil:
    """The first place of an extreme `value`, which is NaN if x has any; the last place if none."""
    cdef Size start = 0
    cdef Size i, count
    cdef uint32 found, place
    while start < n:
        count, found, place = min(n - start, 128), 128, 0
        for i in range(count):
            found = min(found, place | <uint32>(matches(<real>x[start + i], value) - 1))
            place += 1
        if found < count:
            return start + found
        start += count
    return n - 1


cdef void ramp(double* out, Size first, Size n, double start, double step) noexcept nogil:
    cdef int32 i  # converts to double in a vector, which int64 does not
    cdef double base = <double>first
    for i in range(<int32>n):
        out[i] = start + (base + i) * step


loops.copies[1], loops.copies[2], loops.copies[4] = copy_8, copy_16, copy_32
loops.copies[8], loops.copies[16] = copy_64, copy_128
loops.ramp, loops.multiply_pairs = ramp, multiply_pairs
if CAN_BYPASS:
    loops.store_nontemporal = store_nontemporal
