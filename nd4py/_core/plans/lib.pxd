from nd4py._core.runtime.lib cimport Call, Tensor
from nd4py._core.scalars cimport Size


# Running a Plan without the GIL. The feeds must fit. A run that fails must be ended too.
cdef void* begin_run(void* plan, Tensor** feeds, Call* call, bint donates=*) noexcept nogil
cdef Tensor* result_of(void* plan, void* frame, Size index) noexcept nogil
cdef char* take_buffer(void* plan, void* frame, Size index) noexcept nogil
cdef void end_run(void* plan, void* frame, Call* call) noexcept nogil
