# What this module needs of nd4py.h. To it, each function in the table is just an address.

cdef extern from "../nd4py.h":
    const int API_VERSION "ND4PY_API_VERSION"
    const int RULE_READS_VALUES "ND4PY_READS_VALUES"

    ctypedef struct Spec "nd4py_spec":
        int dtype
        int rank
        Size shape[MAX_RANK]

    ctypedef struct Table "nd4py_table":
        int version
        void* new_array
        void* wrap
        void* adopt
        void* reading
        void* writing
        void* find_op
        void* compile_function
        void* compile_graph
        void* free_op
        void* make_kernel
        void* dtype_of
        void* rank_of
        void* size_of
        void* shape_of
        void* strides_of
        void* data_of
        void* free_tensor
        void* message
        void* thread_count
        void* context_of
        void* state
        void* new_tensor
        void* infer
        void* run
        void* check
        void* parallel_for
        void* contiguous_data
        void* require
        void* set_output
        void* integer_setting
        void* real_setting
        void* integers_setting
        void* text_setting
        void* scratch
