# An op's attributes: checked Python values on one side, Attr structs on the other.

from cpython.number cimport PyIndex_Check, PyNumber_Index

cdef enum:
    ATTR_POOL = 8 * MAX_RANK + 4  # the longest key: an entry for each old and each new axis

cdef tuple KINDS = ("input", "inputs", "star", "int", "bool", "float", "dtype", "ints", "str", "choice")


cdef object make_traced_attribute_error(object value, str op_name, str name):
    return GraphError(
        f"{op_name}: {name} must be known while the graph is built, got {value!r}. Make it static with "
        "static_argnums; for a size, use -1 in reshape, or a function such as zeros_like"
    )


cdef inline int64 read_integer(object value, str op_name, str name, str expected) except? -1:
    cdef int overflow
    if type(value) is not int:
        try:
            value = PyNumber_Index(value)
        except GraphError:
            raise make_traced_attribute_error(value, op_name, name) from None
        except TypeError:
            hint = "; for an unknown size, see nd.size and zeros_like" if value is None and name == "shape" else ""
            raise TypeError(f"{op_name}: {name} must be {expected}, got {value!r}{hint}") from None
    cdef int64 number = PyLong_AsLongLongAndOverflow(value, &overflow)
    if overflow:
        error = ShapeError if name in ("shape", "axis", "axes") else ValueError
        raise error(f"{op_name}: {name} must fit 64 bits, got an integer of {value.bit_length()} bits")
    return number


cdef Size read_integers(object value, int64* to, Size capacity, str op_name, str name) except -1:
    """Read an integer or a sequence of them, and give how many there were."""
    cdef Size index
    cdef tuple items
    if type(value) is tuple:
        items = value
    elif is_sequence(value) or (type(value) is not int and getattr(value, "ndim", 0) == 1):
        items = tuple(value)
    else:
        items = (value,)
    if len(items) > capacity:
        raise ShapeError(f"{op_name}: {name} is too long for {MAX_RANK} dimensions, got {len(items)} items")
    for index in range(len(items)):
        to[index] = read_integer(items[index], op_name, name, "an integer or a sequence of integers")
    return len(items)


cdef inline bint is_real_number(object value) except -1:
    if type(value) is float:
        return True
    return hasattr(value, "__float__") and not isinstance(value, (str, complex)) and not getattr(value, "ndim", 0)


cdef int encode_attrs(Op op, PyObject** values, Attr* attrs, int64* pool, Size capacity) except -1:
    """Fill `attrs`. Their items go to `pool`; their texts point into `values`."""
    cdef Attr* attr
    cdef int index, place, kind
    for index in range(op.attr_count):
        attr, place, value = &attrs[index], op.attr_places[index], <object>values[index]
        kind = op.kinds[place] & ~OPTIONAL
        attr.count = 0
        if value is None and op.kinds[place] & OPTIONAL:
            attr.value = attr.count = -1
        elif kind == INTEGER:
            attr.value = read_integer(value, op.name, <str>op.names[place], "an integer")
        elif kind == INTEGERS:
            attr.items, attr.count = pool, read_integers(value, pool, capacity, op.name, <str>op.names[place])
            pool, capacity = pool + attr.count, capacity - attr.count
        elif kind == DATA_TYPE:
            attr.value = get_dtype_code(value, op.name)
        elif kind == CHOICE and value is (<tuple>op.choices[place])[0]:  # usually the default
            attr.value = 0
        elif type(value) is not NDArray and isinstance(value, Operand):
            raise make_traced_attribute_error(value, op.name, op.names[place])
        elif kind == FLAG and (type(value) is bool or (is_real_number(value) and value in (0, 1))):
            attr.value = bool(value)
        elif kind == REAL and is_real_number(value):
            attr.real = value
        elif kind == TEXT and type(value) is str and "\0" not in <str>value:
            attr.text = PyUnicode_AsUTF8(value)
        elif kind == CHOICE and not hasattr(value, "__array_ufunc__") and value in <tuple>op.choices[place]:
            attr.value = op.choices[place].index(value)
        elif kind == CHOICE:
            choices = ", ".join([repr(choice) for choice in op.choices[place]])
            raise ValueError(f"{op.name}: {op.names[place]} must be one of {choices}, got {value!r}")
        else:
            raise TypeError(f"{op.name}: {op.names[place]} must be a {KINDS[kind]}, got {value!r}")
    return 0


cdef tuple normalise_attrs(Op op, PyObject** values):
    """The attributes as plain, hashable values."""
    cdef Attr attrs[MAX_PARAMETERS]
    cdef int64 pool[ATTR_POOL]
    encode_attrs(op, values, attrs, pool, ATTR_POOL)
    return decode_attrs(op, attrs)


cdef tuple decode_attrs(Op op, const Attr* attrs):
    cdef list plain = []
    cdef int index, kind
    for index in range(op.attr_count):
        kind = op.kinds[op.attr_places[index]] & ~OPTIONAL
        if attrs[index].count < 0:
            plain.append(None)
        elif kind == TEXT:
            plain.append(attrs[index].text.decode())
        elif kind == INTEGERS:
            plain.append(tuple([attrs[index].items[item] for item in range(attrs[index].count)]))
        elif kind == DATA_TYPE:
            plain.append(DATA_TYPES[attrs[index].value])
        elif kind == CHOICE:
            plain.append(op.choices[op.attr_places[index]][attrs[index].value])
        elif kind == REAL:
            plain.append(attrs[index].real)
        elif kind == FLAG:
            plain.append(attrs[index].value != 0)
        else:
            plain.append(attrs[index].value)
    return tuple(plain)
