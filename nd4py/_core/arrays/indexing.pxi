# Reading and assigning by integers, slices, None and the ellipsis. Keys with arrays go to ops.

from cpython.slice cimport PySlice_Unpack

cdef enum:
    HAS_ARRAYS = -2


cdef inline bint is_variable(object value) noexcept:
    return type(value) is not NDArray and isinstance(value, Operand)


cdef inline int read_slice(object entry, int64* to) except -1:
    """Read start, stop and step; give 1 if one is traced."""
    if not read_plain_slice(<PySliceObject*>entry, to):
        if has_variable((entry.start, entry.stop, entry.step)):
            return 1
        PySlice_Unpack(entry, <Size*>to, <Size*>to + 1, <Size*>to + 2)
    return 0


cdef Size write_key(object key, int64* to, bint* only_integers) except -1:
    """Write the key as the slice primitive takes it, and give the count of numbers, or HAS_ARRAYS."""
    cdef PyObject* only = <PyObject*>key
    cdef PyObject** entries = PySequence_Fast_ITEMS(key) if type(key) is tuple else &only
    cdef Size index, count = len(<tuple>key) if type(key) is tuple else 1
    cdef int overflow
    if 4 * count > ATTR_POOL:
        raise IndexError(f"index: an array has at most {MAX_RANK} dimensions, got {count} indices")
    only_integers[0] = True
    for index in range(count):
        entry = <object>entries[index]
        to[1] = to[2] = to[3] = 0
        if type(entry) is slice:
            to[0] = KEY_SLICE
            if read_slice(entry, to + 1):
                return HAS_ARRAYS
        elif read_int(entries[index], to + 1):
            to[0] = KEY_INDEX
        elif entry is None or entry is Ellipsis:
            to[0] = KEY_NEW_AXIS if entry is None else KEY_ELLIPSIS
        elif PyIndex_Check(entry) and type(entry) is not bool and is_one_integer(entry):
            to[0], to[1] = KEY_INDEX, PyLong_AsLongLongAndOverflow(PyNumber_Index(entry), &overflow)
            if overflow:
                raise IndexError("index: an integer must fit 64 bits, got a larger one")
        else:
            return HAS_ARRAYS
        only_integers[0] &= to[0] == KEY_INDEX
        to += 4
    return 4 * count


cdef bint is_one_integer(object entry) except -1:
    entry = resolve(entry)
    if type(entry) is NDArray:
        return (<NDArray>entry).tensor.rank == 0 and is_integer((<NDArray>entry).tensor.dtype)
    if isinstance(entry, Operand) or getattr(entry, "ndim", 0):
        return False
    return not hasattr(entry, "dtype") or is_integer(to_array(entry, -1, "index").tensor.dtype)


def encode_key(key):
    """A key as the slice primitive takes it, or None if it has arrays."""
    cdef int64 pool[ATTR_POOL]
    cdef bint only_integers
    cdef Size index, count = write_key(key, pool, &only_integers)
    return None if count == HAS_ARRAYS else tuple([pool[index] for index in range(count)])


cdef bint has_array_entry(object key) except -1:
    """Whether a key has an array that is no scalar. Even one with no axes asks for a copy, as in NumPy."""
    for entry in <tuple>key if type(key) is tuple else (key,):
        if type(entry) is NDArray:
            if not get_state(<NDArray>entry) & SCALAR:
                return True
        elif isinstance(entry, Operand):
            if not entry._scalar:
                return True
        elif not (type(entry) is int or type(entry) is slice or entry is None or entry is Ellipsis):
            if hasattr(entry, "__setitem__"):
                return True
    return False


cdef inline object read_index_list(object entry):
    """An array for a list of Python integers; anything else as it is."""
    cdef NDArray array = from_plain_lists(entry, -1, b"index") if type(entry) is list else None
    return array if array is not None and array.tensor.dtype == INT64 else entry


cdef tuple list_index_arrays(object key):
    """The entries of a key that has only integer NDArrays, the commonest kind with arrays; else None."""
    cdef tuple entries = tuple([read_index_list(entry) for entry in <tuple>key]) if type(key) is tuple else (key,)
    for entry in entries:
        if type(entry) is not NDArray or not is_integer((<NDArray>entry).tensor.dtype):
            return None
    return entries


cdef object get_by_arrays(NDArray x, object key):
    if has_mode():
        view = call_mode("view_at", (x, key))
        if view is not None:
            return view.copy() if has_array_entry(key) else view
    found = try_take(x, key)
    if found is not None:
        return found
    cdef tuple entries = list_index_arrays(key)
    if entries is not None and len(entries) <= x.tensor.rank:
        return operators.pick.apply((x, *entries), ("index", 0))
    if type(key) is NDArray and (<NDArray>key).tensor.dtype == BOOL and (<NDArray>key).tensor.rank == x.tensor.rank:
        return operators.masked.apply((x, key), ())
    try:
        found = gather_adjacent(x, tuple(key) if isinstance(key, tuple) else (key,)) if is_eager(x) else None
    except (IndexError, TypeError, ValueError, OverflowError):
        found = None  # the general path words the error
    return x._get_by_arrays(key) if found is None else found


cdef object gather_adjacent(NDArray x, tuple key):
    """x[key] if its integers, index arrays and 1-d masks stand together, as a view and one gather; else None."""
    cdef list plain = list(key), inputs = [None], masks = []
    cdef Size place, axis, first = -1
    cdef bint only_integers, after_ellipsis = False
    for place, entry in enumerate(key):
        if entry is None or entry is Ellipsis or type(entry) is slice:
            after_ellipsis |= entry is Ellipsis and first < 0
            continue
        first = place if first < 0 else first
        entry = to_operand(entry, -1, "index")
        if not is_eager(entry, UINT64) or place != first + len(inputs) - 1:
            return None
        if (<NDArray>entry).tensor.dtype == BOOL:
            masks.append((place - first, entry.shape))
            entry = apply_unary(operators.flatnonzero, entry)
        inputs.append(entry)
        plain[place] = slice(None)
    cdef NDArray view = select(x, tuple(plain), &only_integers)
    if view is None or first < 0:
        return None
    axis = first + view.tensor.rank - len(key) if after_ellipsis else first
    for place, shape in masks:
        if shape != (view.tensor.shape[axis + place],):
            return None
    inputs[0] = view
    return operators.pick.apply(inputs, ("index", axis))


cdef NDArray select(NDArray x, object key, bint* only_integers):
    """The view x[key], or None if the key has arrays."""
    cdef int64 pool[ATTR_POOL]
    cdef Attr attr = Attr(0, 0, &pool[0], write_key(key, &pool[0], only_integers), NULL)
    cdef Size dims[2][MAX_RANK]
    cdef Tensor part = Tensor(NULL, &dims[0][0], &dims[1][0], 0, BOOL)
    cdef Tensor* tensors[2]
    cdef Call call
    if attr.count == HAS_ARRAYS:
        return None
    tensors[0], tensors[1] = &x.tensor, &part
    begin_call(&call, &operators.index.kernel.primitive, b"index")
    call.attrs, call.inputs, call.outputs = &attr, &tensors[0], &tensors[1]
    run_stage(call.primitive.view, &call, False)  # which checks the key and sets the shape too
    return new_view(x, &part)


cdef inline NDArray read_element(NDArray x, const char* address):
    """One element is a scalar, as in NumPy, not a view."""
    if watch_count:
        resolve_read(x)
    return copy_element(address, x.tensor.dtype, SCALAR)


cdef inline bint is_index_array(object key) noexcept:
    return type(key) is NDArray and (<NDArray>key).tensor.rank > 0


cdef object get_traced_item(object x, object key):
    encoded = encode_key(key)
    if encoded is not None:
        view = operators.index.apply([x], (encoded,))
    else:
        view = call_mode("view_at", (x, key)) if has_mode() else None
    if view is None:
        return x._get_by_arrays(key)
    return view.copy() if has_mode() and has_array_entry(key) else view


cdef object get_item(object x, object key):
    cdef bint only_integers
    cdef NDArray view
    if watch_count:  # a view of a scalar is one of a copy
        x = resolve_read(x) if type(x) is NDArray and get_state(<NDArray>x) & SCALAR else resolve(x)
    if type(x) is not NDArray:
        return get_traced_item(x, key)
    cdef SmallTensor part
    cdef int kind = apply_plain_key(&(<NDArray>x).tensor, <PyObject*>key, &part)
    if kind == VIEW_KEY:
        return new_view(<NDArray>x, &part.tensor)
    if kind == ELEMENT_KEY:
        return read_element(<NDArray>x, part.tensor.data)
    key = read_index_list(key)
    view = None if is_index_array(key) else select(<NDArray>x, key, &only_integers)
    if view is None:
        return get_by_arrays(<NDArray>x, key)
    if only_integers and view.tensor.rank == 0:
        return read_element(view, view.tensor.data)
    return view.copy() if has_array_entry(key) else view


cdef int set_scalar(NDArray x, object key, object value, str name) except -1:
    """Only a mask can set a scalar. Libraries of the array API, such as SciPy, do so to their own results."""
    if get_state(x) & CONSTANT or type(key) is not NDArray or (<NDArray>key).tensor.dtype != BOOL:
        raise make_scalar_error(name, "the array")
    cdef NDArray copy = copy_element(x.tensor.data, x.tensor.dtype, 0)
    set_item(copy, key, value, name)
    copy = get_values(copy, name, False)
    note_write(x)
    memcpy(x.tensor.data, copy.tensor.data, itemsize(x.tensor.dtype))
    return 0


cdef inline int check_finite(NDArray x, NDArray value, str name) except -1:
    """As in NumPy, integers refuse a scalar that is not finite, as they refuse such a Python float."""
    cdef int64 spare
    if get_state(value) & SCALAR and is_float(value.tensor.dtype) and is_integer(x.tensor.dtype):
        number = load_number(value.tensor.data, value.tensor.dtype)
        if number - number != 0:
            store_number(number, x.tensor.dtype, <char*>&spare, name)  # which words the error
    return 0


cdef int set_item(NDArray x, object key, object value, str name) except -1:
    cdef bint only_integers
    target = resolve_write(x) if watch_count else x
    if target is not x:
        target[key] = value
        return 0
    cdef SmallTensor part
    cdef int kind = OTHER_KEY if x.read_only else apply_plain_key(&x.tensor, <PyObject*>key, &part)
    if kind == ELEMENT_KEY and is_python_scalar(value):
        note_write(x)
        return store_number(value, x.tensor.dtype, part.tensor.data, name)
    if kind != OTHER_KEY and type(value) is NDArray and not watch_count:
        check_finite(x, <NDArray>value, name)
        return assign_part(x, &part.tensor, <NDArray>value, name)
    if get_state(x) & SCALAR:
        return set_scalar(x, key, value, name)
    value = resolve_read(to_operand(value, x.tensor.dtype, name))
    if type(value) is not NDArray:
        if not has_mode():
            raise GraphError(f"{name}: an array cannot hold a variable of a SameDiff graph; use x.at[i].set(v)")
        call_mode("trace", (x,))[key] = value
        return 0
    cdef NDArray values = <NDArray>value
    check_finite(x, values, name)
    # The key is applied again, since the value's own code may have resized x.
    if kind != OTHER_KEY and apply_plain_key(&x.tensor, <PyObject*>key, &part) != OTHER_KEY:
        return assign_part(x, &part.tensor, values, name)
    key = read_index_list(key)
    cdef NDArray view = None if is_index_array(key) else select(x, key, &only_integers)
    if view is not None or x.read_only:
        return assign(x if view is None else view, values, name)
    if try_put(x, key, values) or try_put_by_mask(x, key, values):
        return 0
    cdef tuple entries = list_index_arrays(key)
    if entries and len(entries) <= x.tensor.rank and values.tensor.rank <= max(
        1, x.tensor.rank - len(entries) + (<NDArray>entries[0]).tensor.rank
    ):
        operators.scatter.apply((x, values, *entries), ("index", 0, "set"), x)
    else:
        x._set_by_arrays(key, values)
    return 0


cdef int assign(NDArray array, NDArray value, str op_name) except -1:
    """Copy `value`, broadcast and cast, into `array`, even if they overlap."""
    if array.read_only:
        raise ValueError(f"{op_name}: the array must be writable, got a read-only one")
    return assign_part(array, &array.tensor, value, op_name)


cdef int assign_part(NDArray array, const Tensor* part, NDArray value, str op_name) except -1:
    cdef TensorStorage kept
    cdef const Tensor* to = part
    cdef Tensor source = value.tensor
    check_cast(source.dtype, to.dtype, op_name)
    note_write(array)
    if to.rank == source.rank == 0 and to.dtype == source.dtype:
        if to.data != source.data:
            copy_item(to.data, source.data, to.dtype)
        return 0
    while source.rank > to.rank and source.shape[0] == 1:
        source = Tensor(source.data, source.shape + 1, source.strides + 1, source.rank - 1, source.dtype)
    if not broadcasts_to(&source, to):
        raise ShapeError(f"{op_name}: the value must broadcast to shape {shape_of(to)}, got {value.shape}")
    if source.dtype == to.dtype and has_same_elements(&source, to):
        return 0
    cdef const char* name = PyUnicode_AsUTF8(op_name)
    if may_overlap(&source, to):
        to = keep_header(&kept, to)
        value = new_copy(&source, source.dtype, False, name)
        source = value.tensor
    return copy_into(to, &source, name)
