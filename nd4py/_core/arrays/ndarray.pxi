# The array type.

cdef object only_item(NDArray array, str what):
    if size_of(&array.tensor) != 1:
        raise ValueError(f"{what}: needs an array of one element, got shape {array.shape}")
    return load_number(array.tensor.data, array.tensor.dtype)


cdef object scalar_item(NDArray array, str what):
    if array.tensor.rank:
        raise TypeError(f"{what}: needs a 0-d array, got shape {array.shape}")
    return load_number(array.tensor.data, array.tensor.dtype)


@cython.final
@cython.no_gc  # an owner is an array or a buffer, so arrays form no cycles
cdef class NDArray(Operand):
    """An n-dimensional array: a buffer, a data type, a shape and strides.

    Make one with `nd.asarray`, `nd.zeros` or any op.

    >>> a = nd.arange(6).reshape(2, 3)
    >>> a[:, 1] *= 10
    >>> a
    NDArray([[ 0, 10,  2],
             [ 3, 40,  5]])
    """

    def __cinit__(self):
        self.tensor = Tensor(<char*>self.inline_data, &self.dims[0], &self.dims[0], 0, BOOL)

    def __init__(self, *_arguments, **_keywords):
        raise TypeError("NDArray has no constructor: use nd.asarray, nd.zeros or nd.empty")

    def __dealloc__(self):
        if self.memory:
            release(self.memory)
        if self.tensor.rank > INLINE_RANK:
            PyMem_Free(self.tensor.shape)

    @property
    def shape(self):
        """The size of each axis."""
        return shape_of(&self.tensor)

    @property
    def _dims(self):
        return shape_of(&self.tensor)

    @property
    def dtype(self):
        """The `DataType` of the elements."""
        return DATA_TYPES[self.tensor.dtype]

    @property
    def ndim(self):
        """The number of axes."""
        return self.tensor.rank

    @property
    def size(self):
        """The number of elements."""
        return size_of(&self.tensor)

    @property
    def itemsize(self):
        """The bytes of one element."""
        return itemsize(self.tensor.dtype)

    @property
    def nbytes(self):
        """The bytes of all elements."""
        return size_of(&self.tensor) * itemsize(self.tensor.dtype)

    @property
    def strides(self):
        """The step along each axis in bytes, as in NumPy. The descriptor counts elements."""
        return tuple([self.tensor.strides[axis] for axis in range(self.tensor.rank)])

    @property
    def descriptor(self):
        """The array's `LongShapeDescriptor`."""
        cdef NDArray holder = holder_of(self)
        offset = (self.tensor.data - extent(&holder.tensor, False)) // self.itemsize
        return LongShapeDescriptor._of_layout(
            self.shape, [stride // self.itemsize for stride in self.strides], offset, self.dtype
        )

    def __setitem__(self, key, value):
        set_item(self, key, value)

    def __delitem__(self, key):
        raise TypeError("an array's elements cannot be deleted")

    def __contains__(self, value):
        return can_be_array(value) and bool((self == value).any())

    def copy(self, order="C"):
        """Return a new array with the same values, in row-major ("C") or column-major ("F") order.

        >>> nd.zeros((2, 3)).copy("F").strides
        (8, 16)
        """
        return copy_of(&self.tensor, self.tensor.dtype, is_fortran_order(order, "copy"), b"copy")

    def __copy__(self):
        return asarray(self, copy=True)

    def __deepcopy__(self, _memo):
        return asarray(self, copy=True)

    def item(self):
        """Return the only element as a Python number.

        >>> nd.asarray([2.5]).item()
        2.5
        """
        return only_item(self, "item")

    def tolist(self):
        """Return the elements as nested lists of Python numbers.

        >>> nd.ones((2, 1), dtype=nd.int8).tolist()
        [[1], [1]]
        """
        return nested_lists(&self.tensor, self.tensor.data, 0)

    def __bool__(self):
        return bool(only_item(self, "bool (use any() or all())"))

    def __int__(self):
        return int(scalar_item(self, "int"))

    def __float__(self):
        return float(scalar_item(self, "float"))

    def __complex__(self):
        return complex(scalar_item(self, "complex"))

    def __round__(self, digits=None):
        return round(scalar_item(self, "round"), digits)

    def __index__(self):
        if not is_integer(self.tensor.dtype):
            raise TypeError(f"index: needs an integer array, got {self.dtype}")
        return scalar_item(self, "index")

    def __repr__(self):
        return printing.array_repr(self)

    def __str__(self):
        return printing.array_str(self)

    def __format__(self, spec):
        return format(scalar_item(self, f"format {spec!r}"), spec) if spec else str(self)

    def __getbuffer__(self, Py_buffer* buffer, int flags):
        export_buffer(self, buffer, flags)

    def __array__(self, dtype=None, copy=None):
        cdef NDArray bits = view_of(self, &self.tensor)
        if bits.tensor.dtype == BFLOAT16:
            bits.tensor.dtype = UINT16
        return foreign.to_numpy(bits, self.dtype, dtype, copy)

    def __array_ufunc__(self, ufunc, method, *inputs, **keywords):
        op = getattr(operators, foreign.ufunc_name(ufunc), None) if method == "__call__" and not keywords else None
        if op is not None:
            return op.apply(inputs, ())
        return foreign.call_ufunc(getattr(ufunc, method), inputs, keywords, NDArray)


(<PyTypeObject*>NDArray).tp_name = "nd4py.NDArray"  # the public name, for messages and `__module__`
