# The array type.

cdef object get_only_item(NDArray array, str what):
    if watch_count:
        array = get_values(array, what, True)
    if size_of(&array.tensor) != 1:
        raise ValueError(f"{what}: needs an array of one element, got shape {array.shape}")
    return load_number(array.tensor.data, array.tensor.dtype)


cdef object get_item_at(NDArray array, tuple index):
    array = get_values(array, "item", True)
    cdef const Tensor* x = &array.tensor
    cdef int64 places[MAX_RANK]
    cdef Size count = read_integers(
        index[0] if len(index) == 1 and type(index[0]) is tuple else index, places, MAX_RANK, "item", "the index"
    )
    cdef Size size, offset = 0
    cdef StridedIter iterator
    cdef int axis
    if count != 1 and count != x.rank:
        raise ValueError(f"item: needs one flat index or one for each of {x.rank} axes, got {count}")
    for axis in range(count):
        size = size_of(x) if count == 1 else x.shape[axis]
        if not -size <= places[axis] < size:
            raise IndexError(f"item: index {places[axis]} is out of range for size {size}")
        places[axis] += size if places[axis] < 0 else 0
        if count > 1:
            offset += places[axis] * x.strides[axis]
    if count == 1:
        iter_add_axes(&iterator, x, 0, x.rank)
        offset = iter_get_offset(&iterator, places[0])
    return load_number(x.data + offset, x.dtype)


cdef object get_scalar_item(NDArray array, str what, bint drops_gradient=True):
    if watch_count:
        array = get_values(array, what, drops_gradient)
    if array.tensor.rank:
        raise TypeError(f"{what}: needs a 0-d array, got shape {array.shape}")
    return load_number(array.tensor.data, array.tensor.dtype)


def fill_array(Operand array not None, value) -> None:
    """The method `fill`, of arrays and of traced values."""
    filling = to_operand(value, get_operand_dtype(array), "fill")
    if filling.ndim:
        raise ShapeError(f"fill: value must be one number, got shape {filling.shape}")
    if type(array) is NDArray:
        set_item(<NDArray>array, Ellipsis, filling, "fill")
    else:
        array[...] = filling


@cython.final
@cython.internal
cdef class InstanceMethod:
    """A method that the class itself does not show, so that duck typing does not take it for an array."""

    cdef object function

    def __cinit__(self, function):
        self.function = function

    def __get__(self, instance, owner):
        if instance is None:
            raise AttributeError(f"only an instance of {owner.__name__} has {self.function.__name__}")
        return PyMethod_New(self.function, instance)


@cython.final
@cython.no_gc  # an owner is an array or a buffer, so arrays form no cycles
cdef class NDArray(Operand):
    """An n-dimensional array: a buffer, a data type, a shape and strides.

    Make one with `nd.asarray`, `nd.zeros` or any op. A call of the class does what `nd.empty` does.

    >>> a = nd.arange(6).reshape(2, 3)
    >>> a[:, 1] *= 10
    >>> a
    NDArray([[ 0, 10,  2],
             [ 3, 40,  5]])
    """

    def __cinit__(self):
        self.tensor = Tensor(<char*>self.inline_data, &self.dims[0], &self.dims[0], 0, BOOL)
        self.state, self.level = UNBUILT, last_level

    def __init__(self, shape, dtype=None, buffer=None, offset=0, strides=None, order=None):
        if buffer is not None or strides is not None or offset:
            got = "buffer" if buffer is not None else "offset" if strides is None else "strides"
            raise TypeError(
                f"NDArray: makes only new arrays, from shape, dtype and order, got {got}; "
                "use nd.frombuffer and nd.lib.stride_tricks.as_strided"
            )
        if get_state(self) != UNBUILT:
            raise TypeError("NDArray: the constructor needs a new object, got an array")
        cdef NDArray made = new_filled("NDArray", shape, None, float if dtype is None else dtype, order or ROW_MAJOR)
        set_header(self, &made.tensor)
        self.tensor.data, self.state = made.memory if made.memory else <char*>self.inline_data, 0
        self.memory, made.memory = made.memory, NULL

    def __dealloc__(self):
        if get_state(self) & ESCAPED:
            add_shared(&watch_count, -1)
        drop_owner(self)
        if self.memory:
            release(self.memory)
        if self.tensor.rank > INLINE_RANK:
            PyMem_Free(self.tensor.shape)

    @property
    def shape(self):
        """The size of each axis. Setting it reshapes the array in place, if that needs no copy."""
        return shape_of(lock_if_captured(self))

    @shape.setter
    def shape(self, shape):
        set_shape(self, shape)

    @property
    def _dims(self):
        return shape_of(lock_if_captured(self))

    @property
    def dtype(self):
        """The `DataType` of the elements."""
        return DATA_TYPES[self.tensor.dtype]

    @property
    def ndim(self):
        """The number of axes."""
        return lock_if_captured(self).rank

    @property
    def size(self):
        """The number of elements."""
        return size_of(lock_if_captured(self))

    @property
    def itemsize(self):
        """The bytes of one element."""
        return itemsize(self.tensor.dtype)

    @property
    def nbytes(self):
        """The bytes of all elements."""
        return size_of(lock_if_captured(self)) * itemsize(self.tensor.dtype)

    @property
    def strides(self):
        """The step along each axis in bytes, as in NumPy. The descriptor counts elements."""
        return tuple([self.tensor.strides[axis] for axis in range(lock_if_captured(self).rank)])

    @property
    def descriptor(self):
        """The array's `LongShapeDescriptor`."""
        cdef NDArray holder = get_base(self)
        offset = (self.tensor.data - extent(&holder.tensor, False)) // self.itemsize
        return LongShapeDescriptor._from_layout(
            self.shape, [stride // self.itemsize for stride in self.strides], offset, self.dtype
        )

    @property
    def flags(self):
        """NumPy's flags, such as `c_contiguous`, `owndata` and `writeable`. Only the last can be set.

        >>> nd.zeros((2, 3)).T.flags.f_contiguous
        True
        """
        return Flags(self)

    def setflags(self, write=None):
        """Set `flags.writeable`, unless `write` is None.

        >>> a = nd.zeros(2)
        >>> a.setflags(write=False)
        >>> a.flags.writeable
        False
        """
        if write is not None:
            Flags(self).writeable = write

    @property
    def base(self):
        """The object whose memory this array uses, or None if it has its own."""
        return self.owner.obj if type(self.owner) is memoryview else self.owner

    def __setitem__(self, key, value):
        set_item(self, key, value, "assignment")

    def __delitem__(self, key):
        raise TypeError("an array's elements cannot be deleted")

    def copy(self, order="C"):
        """Return a new array with the same values, in row-major ("C") or column-major ("F") order.

        "A" is "F" for a column-major array and else "C"; "K" keeps the order of the axes in memory.

        >>> nd.zeros((2, 3)).copy("F").strides
        (8, 16)
        """
        found = resolve_read(self)
        if found is not self:
            return found.copy(order)
        cdef NDArray copy = copy_in_order(self, self.tensor.dtype, order, "copy")
        return make_scalar(copy) if get_state(self) & SCALAR else copy

    def __copy__(self):
        return self if get_state(self) & SCALAR else asarray(self, copy=True)

    def __deepcopy__(self, _memo):
        return self.__copy__()

    def __reduce_ex__(self, protocol):
        return reduce_array(self, protocol)

    def view(self, dtype=None):
        """Return the same memory as another type. If its width differs, so does the last axis.

        >>> nd.asarray([1.0], nd.float32).view(nd.uint8).tolist()
        [0, 0, 128, 63]
        """
        return reinterpret(self, self.tensor.dtype if dtype is None else get_dtype_code(dtype, "view"))

    def tobytes(self, order="C"):
        """Return the elements' bytes, in row-major ("C") or column-major ("F") order.

        >>> nd.asarray([[65, 66], [67, 68]], nd.uint8).tobytes("F")
        b'ACBD'
        """
        return to_bytes(self, order)

    def fill(self, value):
        """Set every element to one number.

        >>> a = nd.empty(2)
        >>> a.fill(7)
        >>> a
        NDArray([7., 7.])
        """
        fill_array(self, value)

    def resize(self, *shape, refcheck=True):
        """Change the size in place: keep the first elements in memory, and fill up with zeros.

        A new size needs an array that owns its memory and has no view or exported buffer, whatever `refcheck` is.

        >>> a = nd.arange(3)
        >>> a.resize(2, 2)
        >>> a.tolist()
        [[0, 1], [2, 0]]
        """
        if shape and not (len(shape) == 1 and shape[0] is None):
            resize_in_place(self, shape[0] if len(shape) == 1 else shape)

    def item(self, *index):
        """Return an element as a Python number: the only one, or that at a flat or a full index.

        >>> a = nd.asarray([[1, 2], [3, 4]])
        >>> a.item(2), a.item(0, 1), a.sum().item()
        (3, 2, 10)
        """
        return get_item_at(self, index) if index else get_only_item(self, "item")

    def tolist(self):
        """Return the elements as nested lists of Python numbers.

        >>> nd.ones((2, 1), dtype=nd.int8).tolist()
        [[1], [1]]
        """
        cdef NDArray array = get_values(self, "tolist", True)
        return make_nested_lists(&array.tensor, array.tensor.data, 0)

    def is_integer(self):
        """Return whether a real scalar is a whole number.

        >>> nd.float32(2).is_integer()
        True
        """
        return float(get_scalar_item(self, "is_integer")).is_integer()

    def __bool__(self):
        cdef int64[2] bits = [0, 0]
        if self.tensor.rank == 0 and not is_inexact(self.tensor.dtype) and not watch_count:
            copy_item(<char*>bits, self.tensor.data, self.tensor.dtype)
            return bits[0] != 0
        return bool(get_only_item(self, "bool (use any() or all())"))

    def __int__(self):
        return int(get_scalar_item(self, "int"))

    def __float__(self):
        return float(get_scalar_item(self, "float", False))

    def __complex__(self):
        return complex(get_scalar_item(self, "complex", False))

    def __round__(self, digits=None):
        return round(get_scalar_item(self, "round", digits is None), digits)

    def __index__(self):
        if not is_integer(self.tensor.dtype):
            raise TypeError(f"index: needs an integer array, got {self.dtype}")
        return get_scalar_item(self, "index")

    def __repr__(self):
        found = resolve(self)
        return printing.format_repr(self) if found is self else repr(found)

    def __str__(self):
        found = resolve(self)
        return printing.format_str(self) if found is self else repr(found)

    def __format__(self, spec):
        return format(get_scalar_item(self, f"format {spec!r}"), spec) if spec else str(self)

    def __getbuffer__(self, Py_buffer* buffer, int flags):
        export_buffer(self, buffer, flags)

    def __releasebuffer__(self, Py_buffer* buffer):
        count_user(self, -1)
        PyMem_Free(buffer.internal)

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        return export_dlpack(self, stream, max_version, dl_device, copy)

    def __dlpack_device__(self):
        return <int>DL_CPU, 0

    def __array__(self, dtype=None, copy=None):
        cdef NDArray array = get_values(self, "numpy.asarray", False)
        cdef NDArray bits = new_view(array, &array.tensor)
        if bits.tensor.dtype == BFLOAT16:
            bits.tensor.dtype = UINT16
        return numpy_interop.to_numpy(bits, self.dtype, dtype, copy)


(<PyTypeObject*>NDArray).tp_name = "nd4py.NDArray"  # the public name, for messages and `__module__`
bind_method("__dlpack__", InstanceMethod(NDArray.__dlpack__), True)
