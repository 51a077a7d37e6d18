# Python's values as words, and the layout of those.

cdef enum:
    MAX_WORDS = 2048

cdef struct Packed:
    Size code_count
    Size word_count
    int64 codes[MAX_WORDS]
    int64 words[MAX_WORDS]


class TracedArgumentError(Exception):
    """An argument is a variable of a trace."""


@cython.final
@cython.no_gc
@cython.freelist(8)
cdef class Exchange:
    """What the values that pass between Python and one run have in common."""

    cdef list held  # the arguments behind the handles, and whatever else must outlive the run
    cdef dict holders  # the array that stands for each handle that has gone to Python
    cdef object convert  # gives a kind, a value, and for an ARRAY whether it shares memory; see `pack_other`
    cdef tuple preparations  # what to call just before the run, or None
    cdef bint has_ours  # whether any argument is an NDArray
    cdef bint adopts  # the arrays are results of a call, and their handles new references


cdef inline int reserve(Packed* p, Size count) except -1:
    if max(p.code_count, p.word_count) + count > MAX_WORDS:
        raise ValueError(f"script: the arguments must fit {MAX_WORDS} words, got more; pass arrays for long tuples")
    return 0


cdef inline int64* add_codes(Packed* p, Size count) noexcept:
    p.code_count += count
    return p.codes + p.code_count - count


cdef inline void pack_number(Packed* p, const void* number, int dtype, bint weak) noexcept:
    cdef int64* codes = add_codes(p, 3)
    codes[0], codes[1], codes[2] = NUMBER, dtype, weak
    p.words[p.word_count] = 0
    memcpy(p.words + p.word_count, number, itemsize(dtype))
    p.word_count += 1 + (dtype == COMPLEX128)


cdef int find_order(const Tensor* x) noexcept:
    cdef int axis
    if is_contiguous(x):
        return ROW_MAJOR
    for axis in range(x.rank - 1, -1, -1):
        if x.strides[axis] == itemsize(x.dtype) and x.shape[axis] > 1:
            return axis
    return ANY_ORDER


cdef void pack_tensor(Packed* p, const Tensor* x, int64 handle, bint writable) noexcept:
    cdef int64* codes = add_codes(p, 5)
    cdef int64* words = p.words + p.word_count
    cdef int axis
    codes[0], codes[1], codes[2], codes[3], codes[4] = ARRAY, x.dtype, x.rank, find_order(x), writable
    words[0], words[1] = handle, <int64>x.data
    for axis in range(x.rank):
        words[2 + axis], words[2 + x.rank + axis] = x.shape[axis], x.strides[axis]
    p.word_count += 2 + 2 * x.rank


cdef inline int64 hold_argument(Exchange e, object value) except -1:
    e.held.append(value)
    return (len(e.held) - 1) << 2 | ARGUMENT


cdef int adopt_array(Packed* p, Exchange e, NDArray x) except -1:
    """Pack the result of a call, with a new reference to its memory or to a copy."""
    cdef NDArray holder = get_base_array(x)
    cdef int64* words = p.words + p.word_count
    cdef int64 handle = <int64>holder.memory
    cdef char* ends[2]
    for known, other in (e.holders or {}).items():
        handle = known if other is holder else handle
    retain_handle(handle)
    pack_tensor(p, &x.tensor, handle, not x.read_only)
    if handle:
        return 0
    ends[0] = ends[1] = x.tensor.data
    if size_of(&x.tensor):
        ends[0], ends[1] = extent(&x.tensor, False), extent(&x.tensor, True)
    cdef char* copy = allocate(ends[1] - ends[0] + 1)  # with the same strides, which decide what is a view later
    if not copy:
        raise MemoryError(f"script: cannot allocate {ends[1] - ends[0]} bytes")
    memcpy(copy, ends[0], ends[1] - ends[0])
    words[0], words[1] = <int64>copy, <int64>(copy + (x.tensor.data - ends[0]))
    return 0


cdef int pack_ours(Packed* p, Exchange e, NDArray x, object origin) except -1:
    if resolve_write(x) is not x:
        raise TracedArgumentError
    if get_state(x) & SCALAR:
        pack_number(p, x.tensor.data, x.tensor.dtype, False)
    elif e.adopts:
        adopt_array(p, e, x)
    else:
        pack_tensor(p, &x.tensor, hold_argument(e, origin), not x.read_only)
    return 0


cdef bint pack_numpy(Packed* p, Exchange e, object value) except -1:
    """False for an array or a scalar that has to be converted first."""
    cdef const NumpyFields* fields = <const NumpyFields*>get_fields(value)
    cdef Tensor x
    cdef int axis, code
    if not is_numpy_array(value):
        code = find_numpy_code(<PyObject*>Py_TYPE(value), numpy_scalar_types)
        if code >= 0:
            pack_number(p, fields, code, False)
        return code >= 0
    code = find_numpy_code(fields.dtype, numpy_dtypes)
    x = Tensor(fields.data, fields.shape, fields.strides, fields.rank, code)
    cdef size_t address = <size_t>x.data % 8
    for axis in range(x.rank):
        address |= x.strides[axis] if x.shape[axis] > 1 else 0
    if code < 0 or x.rank > MAX_RANK or address & (itemsize(code) - 1):
        return False
    pack_tensor(p, &x, hold_argument(e, value), fields.flags > 0 and fields.flags & NUMPY_WRITEABLE != 0)
    return True


cdef uint64 find_handles(const int64* codes, Size count) noexcept:
    """A bit for each word of a layout without unions that is a handle."""
    cdef uint64 bits = 0
    cdef Size word = 0
    cdef const int64* end = codes + count
    while codes < end and word < 64:
        bits |= <uint64>(codes[0] == ARRAY or codes[0] == LIST) << word
        word += count_words(codes) if codes[0] != TUPLE else 0
        codes += 3 if codes[0] == TUPLE else count_codes(codes)
    return bits


cdef bint merge_layouts(int64* known, Size length, Size new_length) noexcept:
    """Let a layout hold the one that follows it, if both describe the same words."""
    cdef int64* other = known + length
    if known[0] == other[0] == ARRAY and known[3] != other[3]:
        known[3] = other[3] = ANY_ORDER
    if known[0] == other[0] == LIST and not (known[1] and other[1]):  # an empty list has no type of item
        memmove(known, other, 8 * new_length if other[1] else 0)
        return True
    return length == new_length and memcmp(known, other, 8 * length) == 0


cdef int pack_list(Packed* p, Exchange e, tuple items) except -1:
    """The list is copied. Its items must have one layout."""
    cdef int64* codes = add_codes(p, 3)
    cdef int64* words = p.words + p.word_count
    cdef Size length = 0, start = p.code_count, first_word = p.word_count
    cdef List* made = NULL
    cdef HandleOwner owner = HandleOwner.__new__(HandleOwner)
    e.held.append(owner)
    codes[0], codes[1], codes[2] = LIST, 0, 0
    for item in items:
        pack(p, e, item)
        if not made:
            length = codes[1] = p.code_count - start
            codes[2] = p.word_count - first_word
            if codes[2] > 64:
                raise ValueError(f"script: a list's item must fit 64 words, got {codes[2]}; use an array")
            owner.handle = make_list(codes[2], find_handles(codes + 3, length))
            made = <List*>get_memory(owner.handle)
        elif merge_layouts(codes + 3, length, p.code_count - start - length):
            length = codes[1] = count_codes(codes + 3)
        else:
            raise TypeError(
                f"script: the items of a list must have one type, got {items[0]!r:.40} and {item!r:.40}; "
                "pass an array or a tuple"
            )
        if not made or not push_item(made, words):
            raise MemoryError(f"script: cannot allocate a list of {len(items)} items")
        if not e.adopts:
            retain_item(made, words)
        p.code_count, p.word_count = start + length, first_word
    words[0] = owner.handle = owner.handle or make_list(0, 0)
    if not owner.handle:
        raise MemoryError("script: cannot allocate a list")
    if e.adopts:
        owner.handle = 0
    p.word_count += 1
    return 0


@cython.final
@cython.internal
@cython.freelist(8)
cdef class HandleOwner:
    cdef int64 handle

    def __dealloc__(self):
        release_handle(self.handle)


cdef int pack(Packed* p, Exchange e, object value) except -1:
    cdef int64 whole
    cdef double real
    cdef complex128 number
    cdef int64* codes
    reserve(p, 8 + 2 * MAX_RANK)
    if type(value) is NDArray:
        e.has_ours = True
        return pack_ours(p, e, <NDArray>value, value)
    if type(value) is float:
        real = value
        pack_number(p, &real, FLOAT64, True)
    elif type(value) is int or type(value) is bool:
        try:
            whole = value
        except OverflowError:
            raise OverflowError(f"script: a Python integer must fit int64, got {value.bit_length()} bits") from None
        pack_number(p, &whole, INT64 if type(value) is int else BOOL, True)
    elif type(value) is complex:
        number = make_complex128(value.real, value.imag)
        pack_number(p, &number, COMPLEX128, True)
    elif isinstance(value, tuple):
        codes = add_codes(p, 3)
        codes[0], codes[1], codes[2] = TUPLE, len(<tuple>value), <int64>Py_TYPE(value)
        if type(value) is not tuple:
            e.held.append(type(value))
        for item in <tuple>value:
            pack(p, e, item)
    elif type(value) is list:
        pack_list(p, e, tuple(<list>value))
    elif isinstance(value, Operand):
        raise TracedArgumentError
    elif value is None or not pack_numpy(p, e, value):
        pack_other(p, e, value)
    return 0


cdef int pack_other(Packed* p, Exchange e, object value) except -1:
    cdef int64* codes
    kind, converted, detail = (OBJECT, None, 0) if value is None else e.convert(value)
    if kind == NUMBER:
        return pack(p, e, converted)
    if kind == ARRAY:
        return pack_ours(p, e, converted, value if detail else converted)
    codes = add_codes(p, 2)
    e.held.append(converted)
    codes[0], codes[1] = kind, <int64><void*>converted
    if kind == SOURCE:
        codes[1], prepare = detail
        if prepare is not None:
            e.preparations = (*(e.preparations or ()), prepare)
        p.words[p.word_count], p.words[p.word_count + 1] = len(e.held) - 1, converted._keys.address
        p.word_count += 2
        e.held.append(converted._keys)
    return 0
