# Installs the loops of attention.h.

cdef extern from "simd/attention.h" nogil:
    enum: QUERY_BLOCK
    Size attention_scratch(Size depth, Size width)
    # Their signature is `Attend`, with a struct of the same layout.
    void attend_float32()
    void attend_float64()
    void attend_backward_float32()
    void attend_backward_float64()

loops.attention.forward[0], loops.attention.forward[1] = <Attend>attend_float32, <Attend>attend_float64
loops.attention.backward[0] = <Attend>attend_backward_float32
loops.attention.backward[1] = <Attend>attend_backward_float64
loops.attention.scratch, loops.attention.query_block = attention_scratch, QUERY_BLOCK
