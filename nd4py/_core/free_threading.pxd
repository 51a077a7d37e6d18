# What stands in for the GIL on free-threaded Python. With a GIL, none of it costs anything.

from cpython.object cimport PyObject

from nd4py._core.scalars cimport Size

cdef extern from "free_threading.h" nogil:
    const bint FREE_THREADED "ND_FREE_THREADED"

    # Atomic operations on an integer of any width. A global that is declared ND_ATOMIC can simply be read.
    Size load_shared "nd_load_shared"(const void* cell)
    Size add_shared "nd_add_shared"(void* cell, Size amount)  # gives the sum
    void set_bits "nd_set_bits"(void* cell, int bits)
    void clear_bits "nd_clear_bits"(void* cell, int bits)

    void acquire_spin_lock "nd_acquire_spin_lock"(Size* lock)
    void release_spin_lock "nd_release_spin_lock"(Size* lock)

cdef extern from "free_threading.h":
    # Other threads stop where they could have lost the GIL: in Python code, in `with nogil`, or waiting for a lock.
    # They may hold Python's own locks, so the code between these two calls must not call Python.
    void stop_the_world "nd_stop_the_world"()
    void start_the_world "nd_start_the_world"()
    bint can_wait_for_threads "nd_can_wait_for_threads"()  # not during the exit, when they never run again

    bint is_uniquely_referenced "nd_is_uniquely_referenced"(PyObject* x)
    void set_immortal "nd_set_immortal"(object x)
