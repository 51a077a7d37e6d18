# The text of what `fail` recorded. It is written in C, since other extensions read it without the GIL.

from libc.stdio cimport snprintf
from libc.stdlib cimport strtod
from libc.string cimport strlen, strpbrk

from nd4py._core.scalars cimport real64

from nd4py._core.dtypes import BY_CODE

cdef struct Text:
    char* end
    Size capacity

cdef list dtype_texts = [dtype.value.encode() for dtype in BY_CODE]
cdef const char* DTYPE_NAMES[DTYPES]
for _code in range(DTYPES):
    DTYPE_NAMES[<int>_code] = <bytes>dtype_texts[_code]


cdef void write(Text* text, const char* part, Size length=-1) noexcept nogil:
    length = min(<Size>strlen(part) if length < 0 else length, text.capacity - 1)
    memcpy(text.end, part, length)
    text.end, text.capacity = text.end + length, text.capacity - length
    text.end[0] = 0


cdef void write_integer(Text* text, const char* format, int64 value) noexcept nogil:
    cdef char digits[24]
    snprintf(digits, sizeof(digits), format, <long long>value)
    write(text, digits)


cdef void write_real(Text* text, double value) noexcept nogil:
    """With the fewest digits that identify it, and a point, as Python shows a float."""
    cdef char digits[32]
    cdef int precision
    for precision in range(15, 18):
        snprintf(digits, sizeof(digits), "%.*g", precision, value)
        if strtod(digits, NULL) == value:
            break
    write(text, <char*>"nan" if value != value else &digits[0])
    if not strpbrk(digits, ".,en"):
        write(text, ".0")


cdef void write_tuple(Text* text, const int64* items, Size count, bint are_sizes) noexcept nogil:
    cdef Size index
    write(text, "(")
    for index in range(count):
        if index:
            write(text, ", ")
        write_integer(text, <char*>"None" if are_sizes and items[index] < 0 else <char*>"%lld", items[index])
    write(text, <char*>",)" if count == 1 else <char*>")")


cdef void describe_error(const Call* call, char* to, Size capacity) noexcept nogil:
    """Write the message, cut short if need be. The call's tensors must still be alive."""
    cdef Text text = Text(to, capacity)
    cdef const char* format = call.format
    cdef const Size* detail = &call.details[0]
    write(&text, call.name)
    write(&text, ": ")
    while format[0]:
        if format[0] != b"%":
            write(&text, format, 1)
            format += 1
            continue
        if format[1] == b"S":
            write_tuple(&text, <const int64*>(<Tensor*>detail[0]).shape, (<Tensor*>detail[0]).rank, True)
        elif format[1] == b"L":
            write_tuple(&text, (<Attr*>detail[0]).items, (<Attr*>detail[0]).count, False)
        elif format[1] == b"D":
            write(&text, <char*>DTYPE_NAMES[detail[0]] if detail[0] >= 0 else <char*>"None")
        elif format[1] == b"s":
            write(&text, <const char*>detail[0])
        elif format[1] == b"g":
            write_real(&text, real64(detail[0]))
        else:
            write_integer(&text, <char*>"%llu" if format[1] == b"u" else <char*>"%lld", detail[0])
        format, detail = format + 2, detail + 1
