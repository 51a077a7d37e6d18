# Fills in the table of nd4py.h by name, so that the header alone decides its layout.

cdef Table table
table.version = API_VERSION
table.new_array = <void*>new_array
table.wrap = <void*>wrap
table.adopt = <void*>adopt
table.reading = <void*>reading
table.writing = <void*>writing
table.find_op = <void*>find_op
table.compile_function = <void*>compile_function
table.compile_graph = <void*>compile_graph
table.free_op = <void*>free_op
table.make_kernel = <void*>make_kernel
table.dtype_of = <void*>dtype_of
table.rank_of = <void*>rank_of
table.size_of = <void*>element_count
table.shape_of = <void*>sizes_of
table.strides_of = <void*>strides_of
table.data_of = <void*>data_of
table.free_tensor = <void*>free_tensor
table.message = <void*>message
table.thread_count = <void*>thread_count
table.context_of = <void*>context_of
table.state = <void*>state
table.new_tensor = <void*>new_tensor
table.infer = <void*>infer
table.run = <void*>run
table.check = <void*>check
table.parallel_for = <void*>share_out
table.contiguous_data = <void*>contiguous_data
table.require = <void*>require
table.set_output = <void*>set_output
table.integer_setting = <void*>integer_setting
table.real_setting = <void*>real_setting
table.integers_setting = <void*>integers_setting
table.text_setting = <void*>text_setting
table.scratch = <void*>scratch

VERSION = API_VERSION
TABLE = PyCapsule_New(&table, "nd4py.table", NULL)
