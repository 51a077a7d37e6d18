# The keys of random samples. In Python, making one would cost more than a small sample.

@cython.final
cdef class KeyCounter:
    """Gives the keys of a stream: the three words of its name, and the number of the sample.

    A step is atomic, so threads may share a counter.
    """

    cdef uint64 words[4]

    def __cinit__(self, name, uint64 draws):
        self.words[0], self.words[1], self.words[2] = name
        self.words[3] = draws

    @property
    def name(self):
        return [self.words[0], self.words[1], self.words[2]]

    @property
    def draws(self):
        return <uint64>atomic_load(<Size*>&self.words[3])

    @property
    def address(self):
        """That of the four words, for compiled code that takes keys itself."""
        return <size_t>&self.words[0]

    def copy_from(self, KeyCounter other not None):
        self.words[0], self.words[1], self.words[2] = other.name
        atomic_store(<Size*>&self.words[3], atomic_load(<Size*>&other.words[3]))

    cpdef NDArray next_key(self):
        cdef NDArray key = new_vector(4, UINT64, b"random")
        memcpy(key.tensor.data, self.words, 3 * sizeof(uint64))
        (<Size*>key.tensor.data)[3] = atomic_add(<Size*>&self.words[3], 1)
        return key

    def draw_float(self, OpFunction sampler not None):
        """One number of a sampler that takes a key, a shape and a dtype, as a Python float."""
        if sampler._opdef.kernel is None or sampler._opdef.attr_count != 1 or len(sampler._opdef.names) != 3:
            raise TypeError(f"draw_float: needs a sampler, got {sampler!r}")
        cdef tuple inputs = (self.next_key(), NO_SOURCE[0])
        cdef Attr dtype = Attr(FLOAT64, 0, NULL, 0, NULL)
        return float(execute(sampler._opdef, PySequence_Fast_ITEMS(inputs), 2, &dtype, None, AS_FUNCTION))
