# Words as Python's values.

cdef tuple DATA_TYPES = BY_CODE


cdef Size count_codes(const int64* codes) noexcept nogil:
    cdef Size total = 3 if codes[0] == TUPLE else 2
    if codes[0] == TUPLE or codes[0] == UNION:
        for _ in range(codes[1]):
            total += count_codes(codes + total)
        return total
    return 3 if codes[0] == NUMBER else 5 if codes[0] == ARRAY else 3 + codes[1] if codes[0] == LIST else 2


cdef Size count_words(const int64* codes) noexcept nogil:
    cdef Size total = codes[0] == UNION, place = 3 if codes[0] == TUPLE else 2
    if codes[0] == TUPLE or codes[0] == UNION:
        for _ in range(codes[1]):
            total, place = total + count_words(codes + place), place + count_codes(codes + place)
        return total
    if codes[0] == NUMBER:
        return 1 + (codes[1] == COMPLEX128)
    return 2 + 2 * codes[2] if codes[0] == ARRAY else 1 if codes[0] == LIST else 2 if codes[0] == SOURCE else 0


cdef object unpack_number(const int64* word, int dtype, bint weak, bint as_numpy):
    if weak and dtype == FLOAT64:
        return (<const double*>word)[0]
    if weak and dtype == INT64:
        return word[0]
    if as_numpy and not weak and dtype != BFLOAT16:
        return make_numpy_scalar(word, dtype)
    scalar = copy_element(<const char*>word, dtype, SCALAR)
    return scalar.item() if weak else scalar.__array__()[()] if as_numpy else scalar


cdef bint is_same_view(const Tensor* a, const Tensor* b) noexcept:
    cdef int axis
    if a.data != b.data or a.dtype != b.dtype or not is_same_shape(a, b):
        return False
    for axis in range(a.rank):
        if a.shape[axis] > 1 and a.strides[axis] != b.strides[axis]:
            return False
    return True


cdef NDArray make_holder(int64 handle, const Tensor* x):
    """An array that shares in a buffer: x itself if that fills most of it, and else a vector of all of it."""
    cdef char* memory = get_memory(handle)
    cdef Size step = itemsize(x.dtype), length = block_of(memory).capacity // step
    cdef Tensor whole = Tensor(memory, &length, &step, 1, x.dtype)
    cdef NDArray holder = new_header(x if x.data == memory and is_contiguous(x) and x.rank else &whole)
    retain_handle(handle)
    holder.memory = memory
    return holder


cdef object unpack_numpy_array(Exchange e, const Tensor* x, int64 handle, bint writable):
    cdef HandleOwner owner
    cdef const NumpyFields* fields
    cdef Tensor own
    if not handle & ARGUMENT:
        owner = HandleOwner.__new__(HandleOwner)
        retain_handle(handle)
        owner.handle = handle
        return make_numpy_array(x, writable, owner)
    origin = e.held[handle >> 2]
    fields = <const NumpyFields*>get_fields(origin)
    own = Tensor(fields.data, fields.shape, fields.strides, fields.rank, find_numpy_code(fields.dtype, numpy_dtypes))
    if is_same_view(&own, x) and (fields.flags & NUMPY_WRITEABLE != 0) == writable:
        return origin
    return make_numpy_array(x, writable, origin)


cdef object unpack_array(Exchange e, const Tensor* x, int64 handle, bint writable, bint as_numpy):
    cdef NDArray holder, array
    if as_numpy and x.dtype != BFLOAT16 and (not handle & ARGUMENT or is_numpy_array(e.held[handle >> 2])):
        return unpack_numpy_array(e, x, handle, writable)
    if e.holders is None:
        e.holders = {}
    if handle & ARGUMENT:
        origin = e.held[handle >> 2]
        array = asarray(origin)
        holder = e.holders.setdefault(handle, get_base_array(array))
        if is_same_view(&array.tensor, x) and array.read_only != writable and (as_numpy or array is origin):
            return origin
    else:
        holder = e.holders.get(handle)
        if holder is None or (size_of(x) and extent(x, True) > extent(&holder.tensor, True)):
            holder = e.holders[handle] = make_holder(handle, x)
    array = holder
    if not (is_same_view(&holder.tensor, x) and holder.read_only != writable):
        array = new_header(x)
        set_owner(array, holder)
        array.read_only = not writable
    return array.__array__() if as_numpy else array


cdef object unpack(Exchange e, const int64* codes, int64* words, bint as_numpy):
    cdef const int64* part = codes
    cdef const List* items
    cdef Tensor x
    cdef Size index
    cdef list values
    if codes[0] == NUMBER:
        return unpack_number(words, codes[1], codes[2], as_numpy)
    if codes[0] == OBJECT:
        return <object><void*>codes[1]
    if codes[0] == SOURCE:
        return e.held[words[0]]
    if codes[0] == ARRAY:
        index = words[0]
        x = read_tensor(&part, &words)
        return unpack_array(e, &x, index, codes[4], as_numpy)
    if codes[0] == LIST:
        items = <const List*>get_memory(words[0])
        return [unpack(e, codes + 3, items.items + index * items.width, as_numpy) for index in range(items.length)]
    if codes[0] == UNION:
        index, part, words = words[0], codes + 2, words + 1
        for _ in range(index):
            part, words = part + count_codes(part), words + count_words(part)
        return unpack(e, part, words, as_numpy)
    values, part = [], codes + 3
    for _ in range(codes[1]):
        values.append(unpack(e, part, words, as_numpy))
        part, words = part + count_codes(part), words + count_words(part)
    kind = <object><void*>codes[2]
    return tuple(values) if kind is tuple else tuple.__new__(kind, values)
