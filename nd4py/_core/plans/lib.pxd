from nd4py._core.runtime.lib cimport Call, Tensor
from nd4py._core.scalars cimport Size, int64


cdef struct InterruptPoll:
    Size budget
    int64 deadline  # 0 until the first look
    bint listens  # not for a caller from C, on whose thread taking the GIL could deadlock

cdef enum:
    MAX_ARGUMENTS = 256  # inputs and outputs of a subroutine

# Sets the outputs of a call. `buffers` has a reference, or NULL, for each input, which it takes over, and
# then a place for that of each output.
ctypedef int (*SubroutineEntry)(void* subroutine, Call* call, char** buffers, InterruptPoll* poll) noexcept nogil


cdef class Subroutine:
    cdef SubroutineEntry entry
    cdef bytes c_name
    cdef readonly str name


cpdef bint guards_hold(list guards) except -1

# Running a Plan without the GIL. The feeds must fit. A run that fails must be ended too.
cdef void* begin_run(void* plan, Tensor** feeds, Call* call, bint donates=*) noexcept nogil
cdef Tensor* result_of(void* plan, void* frame, Size index) noexcept nogil
cdef char* take_buffer(void* plan, void* frame, Size index) noexcept nogil
cdef void end_run(void* plan, void* frame, Call* call) noexcept nogil
