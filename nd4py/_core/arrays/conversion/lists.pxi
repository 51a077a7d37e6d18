# The quick way through nested lists and tuples that hold only Python's bools, ints and floats.
# No Python code runs during a walk. Without a GIL, other threads do, so a list is read only in its critical section.
# One section may suspend another, so none spans the walk of an inner list.

cdef extern from "Python.h":
    bint is_exact_float "PyFloat_CheckExact"(PyObject* value)
    bint is_exact_list "PyList_CheckExact"(PyObject* value)
    bint is_exact_tuple "PyTuple_CheckExact"(PyObject* value)
    double float_value "PyFloat_AS_DOUBLE"(PyObject* value)
    Size item_count "Py_SIZE"(PyObject* list_or_tuple)
    PyObject** items_of "PySequence_Fast_ITEMS"(PyObject* list_or_tuple)


cdef inline bint is_plain_list(PyObject* value) noexcept:
    return is_exact_list(value) or is_exact_tuple(value)


cdef inline int classify_number(PyObject* value, int64* number) noexcept:
    """FLOAT64, or BOOL or INT64 with the value in `number`; -1 for anything else."""
    if is_exact_float(value):
        return FLOAT64
    if read_int(value, number):
        return INT64
    number[0] = value == <PyObject*>True
    return BOOL if number[0] or value == <PyObject*>False else -1


cdef inline object get_plain_item(object items, Size index):
    """An item of a list or a tuple, or None if it has become too short."""
    with cython.critical_section(items):
        return <object>items_of(<PyObject*>items)[index] if index < item_count(<PyObject*>items) else None


cdef int read_plain(object value, const Tensor* x, int axis, char* to, int target) except -2:
    """Fill x, which is BOOL, INT64 or FLOAT64, and give its dtype. Stop with a wider one if an item
    needs it, and with -1 if the lists are not plain or an integer does not fit `target`.
    """
    cdef Size index
    cdef int found
    if not is_plain_list(<PyObject*>value):
        return -1
    if axis + 1 == x.rank:
        with cython.critical_section(value):
            return read_numbers(<PyObject*>value, x.shape[axis], x.dtype, to, target)
    if item_count(<PyObject*>value) != x.shape[axis]:
        return -1
    for index in range(x.shape[axis]):
        found = read_plain(get_plain_item(value, index), x, axis + 1, to + index * x.strides[axis], target)
        if found != x.dtype:
            return found
    return x.dtype


cdef inline int read_numbers(PyObject* value, Size count, int dtype, char* to, int target) noexcept:
    """As `read_plain`, for an innermost list."""
    cdef PyObject** items = items_of(value)
    cdef Size index
    cdef int64 number = 0
    cdef int found
    if item_count(value) != count:
        return -1
    for index in range(count):
        found = classify_number(items[index], &number)
        if found < 0 or found > dtype:
            return found
        if dtype == FLOAT64:
            (<double*>to)[index] = float_value(items[index]) if found == FLOAT64 else <double>number
        elif dtype == BOOL:
            to[index] = number
        elif target == INT64 or integer_fits(number, target):
            (<int64*>to)[index] = number
        else:
            return -1
    return dtype


cdef NDArray from_plain_lists(object value, int dtype, const char* name):
    """None if the general walk must do it, which also words the errors."""
    cdef Size shape[MAX_RANK]
    cdef Tensor like = Tensor(NULL, &shape[0], NULL, 0, BOOL)
    cdef NDArray array
    cdef int64 number
    first = value
    while is_plain_list(<PyObject*>first) and like.rank < MAX_RANK:
        shape[like.rank], first = item_count(<PyObject*>first), get_plain_item(first, 0)
        like.rank += 1
    cdef int found = classify_number(<PyObject*>first, &number)
    if found >= 0 and is_inexact(dtype):
        found = FLOAT64
    while found >= 0 and not (found == FLOAT64 and is_integer(dtype)):
        try:
            array = new_empty(&like, found, False, name)
        except (MemoryError, ShapeError):  # the first items of ragged lists can promise any size
            return None
        found = read_plain(value, &array.tensor, 0, array.tensor.data, dtype if is_integer(dtype) else INT64)
        if found == array.tensor.dtype:
            return array if dtype < 0 or dtype == found else new_copy(&array.tensor, dtype, False, name)
    return None
