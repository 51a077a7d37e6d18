# A primitive that runs a tile program written by the graph compiler.
# Input 0 gives only the shape that the program runs over: its domain.

from cpython.mem cimport PyMem_Calloc, PyMem_Free

cdef tuple OPCODES = ("load", "apply", "apply_by_row", "broadcast", "reduce_rows", "reduce_all")

cdef enum:
    PER_ELEMENT, PER_ROW, OVERALL

cdef struct FusedOperand:  # an operand of the program: the inputs after the first, then the outputs
    int extent
    int rank  # of the node that reads or writes it; axes beyond its extent have size 1
    int dtype
    int input  # which of the call's inputs; 0 for an output

cdef struct FusedArgs:
    Program program
    FusedOperand* args
    int input_ports


cdef inline void shape_operand(Tensor* out, const FusedOperand* arg, const Tensor* domain) noexcept nogil:
    cdef int axis, covered = 0 if arg.extent == OVERALL else domain.rank - arg.extent
    out.rank, out.dtype = arg.rank, arg.dtype
    for axis in range(arg.rank):
        out.shape[axis] = domain.shape[axis] if axis < covered else 1


cdef int infer_fused(Call* call) noexcept nogil:
    cdef const FusedArgs* fusion = <const FusedArgs*>call.primitive.data
    cdef Size index
    for index in range(call.output_count):
        shape_operand(call.outputs[index], &fusion.args[fusion.input_ports + index], call.inputs[0])
    return 0


cdef int execute_fused(Call* call) noexcept nogil:
    cdef const FusedArgs* fusion = <const FusedArgs*>call.primitive.data
    cdef const Tensor* domain = call.inputs[0]
    cdef const FusedOperand* args = fusion.args
    cdef Size size = size_of(domain), count = fusion.input_ports + call.output_count, index
    cdef Size shape[MAX_RANK]
    cdef Tensor target = Tensor(NULL, &shape[0], NULL, 0, BOOL)
    cdef Tensor* out
    if size < 0:
        return fail(call, SHAPE_ERROR, "shape %S is too large: its size overflows 64 bits", domain)
    if size == 0:  # rows are never empty, so only overall sums have anything to write
        for index in range(call.output_count):
            out = call.outputs[index]
            memset(out.data, 0, size_of(out) * itemsize(out.dtype))
        return 0
    cdef StridedIter* operands = <StridedIter*>scratch_alloc(call, count, sizeof(StridedIter))
    if not operands:
        return -1
    for index in range(count):
        if index < fusion.input_ports:
            shape_operand(&target, &args[index], domain)
            iter_broadcast(&operands[index], call.inputs[args[index].input], &target)
        else:
            iter_begin(&operands[index], call.outputs[index - fusion.input_ports])
            iter_add_axis(&operands[index], size, operands[index].itemsize)
    cdef Size columns = (
        domain.shape[domain.rank - 1] if fusion.program.whole_rows else find_shortest_run(operands, count, size)
    )
    cdef Size tiles = count_tiles(&fusion.program, operands, size // columns, columns)
    for index in range(fusion.input_ports, count):
        if args[index].extent == OVERALL and tiles > 1:
            operands[index].data = scratch_alloc(call, tiles, operands[index].itemsize)
    if call.error or run_program(call, &fusion.program, operands, size // columns, columns) < 0:
        return -1
    for index in range(fusion.input_ports, count):
        out = call.outputs[index - fusion.input_ports]
        if operands[index].data != out.data and fold_packed(
            call, &ADD.variants[out.dtype], operands[index].data, 1, tiles, 1, out.data, NULL
        ) < 0:
            return -1
    return 0


cdef int count_fused(Call* call) noexcept nogil:
    return call.primitive.outputs


cdef class Fused(Kernel):
    """`code` holds (opcode, per_row, arguments, operand, buffer, dtype, function) for each
    instruction, and `args` (extent, rank, dtype, input) for each operand."""

    cdef FusedArgs fusion

    def __init__(self, list code, list args, int cost):
        cdef Instruction* steps = <Instruction*>PyMem_Calloc(len(code), sizeof(Instruction))
        cdef Program* program = &self.fusion.program
        cdef int index
        program[0] = Program(steps, len(code), 0, 1, cost, False)
        self.fusion.args = <FusedOperand*>PyMem_Calloc(len(args), sizeof(FusedOperand))
        if not steps or not self.fusion.args:
            raise MemoryError("cannot allocate a fused kernel")
        for index, (opcode, per_row, arguments, operand, buffer, dtype, function) in enumerate(code):
            a, b, c = (*arguments, 0, 0, 0)[:3]
            steps[index] = Instruction(
                OPCODES.index(opcode), per_row, a, b, c, operand, buffer, itemsize(CODES[dtype]),
                <void*><size_t>function
            )
            program.buffers = max(program.buffers, steps[index].buffer + 1)
            program.widest = max(program.widest, steps[index].itemsize)
            program.whole_rows |= steps[index].per_row
        for index, (extent, rank, dtype, source) in enumerate(args):
            self.fusion.args[index] = FusedOperand(
                ("element", "row", "overall").index(extent), rank, CODES[dtype], source
            )
            self.fusion.input_ports += source > 0
        self.primitive = Primitive(
            infer_fused, NULL, execute_fused, count_fused, len(args) - self.fusion.input_ports, 0, &self.fusion
        )

    def __dealloc__(self):
        PyMem_Free(<void*>self.fusion.program.code)
        PyMem_Free(self.fusion.args)


def cast_loop(source, target) -> int:
    """The loop that converts between two data types, for a fused kernel."""
    return <size_t>loops.casts[<int>CODES[source]][<int>CODES[target]]
