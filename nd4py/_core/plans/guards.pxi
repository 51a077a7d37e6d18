# The checks that tell whether a cached plan still computes what its function would.

cdef inline bint is_same_value(object a, object b) except -1:
    if a is b:
        return True
    if type(a) is not type(b):
        return False
    return bits64(a) == bits64(b) if type(a) is float else (type(a) is int or type(a) is str) and a == b


@cython.final
cdef class AttributeGetter:
    """`functools.partial(getattr, owner)`, in a form that a guard checks without a call."""

    cdef object owner

    def __cinit__(self, owner):
        self.owner = owner

    def __call__(self, str name):
        return getattr(self.owner, name)


@cython.final
cdef class ItemGetter:
    """`items.get` for a dict, likewise. A key that is missing gives the getter itself."""

    cdef dict items

    def __cinit__(self, dict items not None):
        self.items = items

    def __call__(self, key):
        return self.get(key)

    cdef inline object get(self, object key):
        if FREE_THREADED:  # Cython's own `get` borrows the value, which another thread may replace
            return (<object>self.items).get(key, self)
        return self.items.get(key, self)


cpdef bint guards_hold(list guards) except -1:
    """Whether `function(argument)` still gives `value`, for each (function, argument, value)."""
    cdef tuple guard
    try:
        for guard in guards:
            function, argument, value = guard
            if type(function) is AttributeGetter:
                found = getattr((<AttributeGetter>function).owner, argument)
            elif type(function) is ItemGetter:
                found = (<ItemGetter>function).get(argument)
            else:
                found = function(argument)
            if not is_same_value(found, value):
                return False
    except (AttributeError, LookupError, ValueError):  # the name, the item or the cell is gone
        return False
    return True


def has_items(tuple items, iterable) -> bool:
    """Whether `iterable` gives just these values, in this order."""
    cdef Size count = 0
    for item in iterable:
        if count == len(items) or not is_same_value(item, items[count]):
            return False
        count += 1
    return count == len(items)


def make_layout_key(list arrays) -> list:
    """What the meaning of a write depends on besides types and shapes: strides, flags and overlaps."""
    cdef list key = [], spans = []
    cdef const Tensor* x
    cdef size_t low, high, address, reached = 0, first = 0
    cdef Size index
    cdef int axis
    for index in range(len(arrays)):
        x = &(<NDArray?>arrays[index]).tensor
        key.append((<NDArray>arrays[index]).read_only + 2 * (get_state(<NDArray>arrays[index]) & SCALAR))
        if not is_contiguous(x):
            key.append([x.strides[axis] for axis in range(x.rank)])
        if size_of(x):
            spans.append((<size_t>extent(x, False), index, <size_t>extent(x, True), <size_t>x.data))
    spans.sort()
    leader = None
    for low, index, high, address in spans:
        if low < reached:
            key.append((leader, index, <Size>(address - first)))
        else:
            leader, first = index, address
        reached = max(reached, high)
    return key
