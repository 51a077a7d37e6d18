# Finds the compiled code for a call's arguments, and runs it.

cdef extern from "Python.h":
    int Py_GetRecursionLimit()

ROUTINES = {
    "allocate": <size_t>allocate_slot, "append": <size_t>append_item, "clear": <size_t>clear_slots,
    "draw": <size_t>draw_number, "drop": <size_t>drop_handle, "fail": <size_t>fail_check,
    "function": <size_t>call_function, "hold": <size_t>hold_handle, "list": <size_t>new_list,
    "move": <size_t>move_handle, "plan": <size_t>run_plan, "poll": <size_t>poll_run,
    "parallel": <size_t>run_parallel, "python": <size_t>call_python,
    "remove": <size_t>remove_item, "replace": <size_t>replace_item,
    "retain": <size_t>retain_handle, "statement": <size_t>run_statement,
    "tape": <size_t>new_tape, "reserve": <size_t>reserve_record, "keep": <size_t>keep_handle,
    "shadow": <size_t>new_shadow, "open": <size_t>open_shadow, "close": <size_t>close_shadow,
    "checkpoints": <size_t>begin_checkpoints, "snapshot": <size_t>end_segment, "segment": <size_t>find_segment,
    "rewind": <size_t>rewind_loop, "join": <size_t>join_segments,
}
LIMITS = {
    "operands": <int>MAX_OPERANDS, "feeds": <int>MAX_FEEDS, "words": <int>MAX_WORDS, "arguments": <int>MAX_ARGUMENTS
}
ARGUMENT_HANDLE = <int>ARGUMENT
# Where compiled code finds some fields, from the address of a tape, of its checkpoints, and of a buffer.
OFFSETS = {
    "bytes": <size_t>&(<Tape*>NULL).now.bytes, "limit": <size_t>&(<Checkpoints*>NULL).limit,
    "capacity": <Size>&(<Block*>NULL).capacity - BLOCK_HEADER,
}


cdef dict ERROR_KINDS = {get_exception_type(kind): kind for kind in range(SHAPE_ERROR, PYTHON_ERROR)}


cdef int64* copy_codes(object codes) except? NULL:
    if codes is None:
        return NULL
    cdef int64* copy = <int64*>PyMem_Calloc(len(codes) + 1, 8)
    if not copy:
        raise MemoryError("script: cannot allocate a layout")
    for index, code in enumerate(codes):
        copy[index] = code
    return copy


cdef class Executable:
    """Machine code, with its sites.

    A site has `inputs` and `outputs`, which are lists of codes or None, a `plan`, a `function` with the flag `shows`,
    an `error` and `encode_message()`. A subclass gives `make_error(site, exception, details)`.
    """

    cdef Routine entry
    cdef SiteData* sites
    cdef Size site_count
    cdef list kept, functions
    cdef Size stack_bytes
    cdef object convert  # as in `Exchange`

    def __init__(self, size_t address, list sites, Size stack_bytes=0, convert=None):
        cdef SiteData* data
        cdef Size index
        self.entry, self.stack_bytes, self.convert = <Routine>address, stack_bytes, convert
        self.kept, self.functions = [], [(site.function, site.shows) for site in sites]
        self.sites = <SiteData*>PyMem_Calloc(len(sites) + 1, sizeof(SiteData))
        if not self.sites:
            raise MemoryError("script: cannot allocate its sites")
        self.site_count = len(sites)
        for index, site in enumerate(sites):
            data, (text, shown) = &self.sites[index], site.encode_message()
            data.shown = shown
            self.kept += site.plan, text
            data.inputs, data.outputs = copy_codes(site.inputs), copy_codes(site.outputs)
            data.plan, data.format, data.error = <void*>site.plan, <bytes>text, ERROR_KINDS.get(site.error, VALUE_ERROR)

    def __dealloc__(self):
        cdef Size index
        for index in range(self.site_count):
            PyMem_Free(self.sites[index].inputs)
            PyMem_Free(self.sites[index].outputs)
        PyMem_Free(self.sites)

    cdef void begin(self, Run* run, const int64* hidden, Size depth) noexcept nogil:
        run.hidden, run.sites, run.executable, run.exchange = hidden, self.sites, <PyObject*>self, NULL
        run.depth, run.stack_limit, run.loop_end = depth, <char*>(<size_t>run - self.stack_bytes), NULL
        run.has_gil = False
        begin_call(&run.call, NULL, b"script")


cdef class ScriptExecutable(Executable):
    """Machine code for one layout of Python's arguments.

    `hidden` has a (function, argument) for each global that the code reads anew at each call, and `key` the
    layout of the arguments and then of those.
    """

    cdef int64* key
    cdef Size key_length
    cdef Size argument_codes
    cdef int64* result_layout
    cdef list result_handles
    cdef readonly list hidden, guards
    cdef bint writes

    def set_interface(
        self, list key, Size argument_codes, list hidden, list guards, list result_layout, list result_handles,
        bint writes
    ):
        self.hidden, self.guards, self.writes = hidden, guards, writes
        self.key, self.key_length, self.argument_codes = copy_codes(key), len(key), argument_codes
        self.result_layout, self.result_handles = copy_codes(result_layout), result_handles

    def __dealloc__(self):
        PyMem_Free(self.key)
        PyMem_Free(self.result_layout)

    cdef bint accepts(self, Packed* p, Exchange e, object make_sample) except -1:
        """Add the globals to arguments that fit; false if these or those do not."""
        if p.code_count != self.argument_codes or memcmp(p.codes, self.key, 8 * p.code_count):
            return False
        if self.guards and not guards_hold(self.guards):
            return False
        cdef Size word_count = p.word_count
        cdef bint has_ours = e.has_ours
        preparations = e.preparations
        try:
            for function, argument in self.hidden:
                pack(p, e, function(argument) if make_sample is None else make_sample(function(argument)))
        except (AttributeError, LookupError):  # the name is gone
            pass
        e.has_ours = has_ours
        if p.code_count == self.key_length and memcmp(p.codes, self.key, 8 * p.code_count) == 0:
            return True
        p.code_count, p.word_count, e.preparations = self.argument_codes, word_count, preparations
        return False

    cdef object run(self, Packed* p, Size argument_words, Exchange e):
        cdef int64 results[MAX_WORDS]
        cdef Run run
        cdef int status
        cdef Size word
        self.begin(&run, p.words + argument_words, Py_GetRecursionLimit())
        run.exchange, run.poll = <PyObject*>e, InterruptPoll(CLOCK_WORK, 0, True)
        if e.preparations is not None:
            for prepare in e.preparations:
                prepare()
        for word in range(len(e.held) if self.writes else 0):
            value = e.held[word]
            if type(value) is NDArray and not (<NDArray>value).read_only:
                note_write(<NDArray>value)
        run.has_gil = True
        status = self.entry(&run, 0, p.words, results)
        if not run.has_gil:
            PyEval_RestoreThread(run.thread)
        if status:
            e.held.clear()
            raise take_exception(&run)
        try:
            return unpack(e, self.result_layout, results, not e.has_ours)
        finally:
            for word in self.result_handles:
                release_handle(results[word])


cdef class Dispatcher:
    """A subclass gives `_bind(args, kwargs)`, `_compile(layout, objects)`, `_convert` and `_call_traced(args)`."""

    cdef list executables  # replaced as a whole, and never changed
    cdef Size lock  # of that field
    cdef public Size _arity  # -1 if every call needs `_bind`
    cdef public tuple _names  # of the parameters, with None for one that comes only by position
    cdef public object _convert, _function

    @property
    def _executables(self):
        return self.get_executables()

    @_executables.setter
    def _executables(self, list executables not None):
        acquire_spin_lock(&self.lock)
        _replaced, self.executables = self.executables, executables  # they must not be freed under the lock
        release_spin_lock(&self.lock)

    cdef inline list get_executables(self):
        acquire_spin_lock(&self.lock)
        cdef list executables = self.executables
        release_spin_lock(&self.lock)
        return executables

    cdef tuple complete_arguments(self, tuple args, dict kwargs):
        """Add keywords and defaults in the plainest cases. None leaves the rest, and all errors, to `_bind`."""
        cdef Size place, used = 0
        cdef list values = list(args)
        defaults = self._function.__defaults__ or ()
        for place in range(len(args), self._arity):
            if self._names[place] in kwargs:
                values.append(kwargs[self._names[place]])
                used += 1
            elif self._arity - place <= len(defaults):
                values.append(defaults[len(defaults) + place - self._arity])
        return tuple(values) if len(values) == self._arity and used == len(kwargs) else None

    def __call__(self, *args, **kwargs):
        cdef Packed p
        cdef Exchange e = Exchange.__new__(Exchange)
        cdef Size argument_words
        cdef ScriptExecutable executable
        if kwargs or len(args) != self._arity:
            args = self.complete_arguments(args, kwargs) or self._bind(args, kwargs)
        try:
            executable = None if has_mode() else self.find_executable(&p, e, args, &argument_words)
        except TracedArgumentError:
            executable = None
        return self._call_traced(args) if executable is None else executable.run(&p, argument_words, e)

    def _run(self, tuple args):
        """The result of the compiled code, whatever is being traced."""
        cdef Packed p
        cdef Exchange e = Exchange.__new__(Exchange)
        cdef Size argument_words
        cdef ScriptExecutable executable = self.find_executable(&p, e, args, &argument_words)
        return executable.run(&p, argument_words, e)

    def _find(self, tuple args, make_sample=None):
        """The executable for arguments that are bound already. `make_sample` replaces the globals that are traced."""
        cdef Packed p
        cdef Size argument_words
        return self.find_executable(&p, Exchange.__new__(Exchange), args, &argument_words, make_sample)

    cdef ScriptExecutable find_executable(
        self, Packed* p, Exchange e, tuple args, Size* argument_words, object make_sample=None
    ):
        cdef Size index
        e.held, e.convert, p.code_count, p.word_count = [], self._convert, 0, 0
        for value in args:
            pack(p, e, value)
        argument_words[0] = p.word_count
        for executable in self.get_executables():
            if (<ScriptExecutable?>executable).accepts(p, e, make_sample):
                return executable
        executable = self._compile([p.codes[index] for index in range(p.code_count)], e.held)
        if not (<ScriptExecutable?>executable).accepts(p, e, make_sample):
            raise RuntimeError("script: the globals that a script reads must not change while it compiles")
        return executable


def describe(value, convert) -> tuple:
    """The layout of a value, and the objects that it names."""
    cdef Packed p
    cdef Exchange e = Exchange.__new__(Exchange)
    cdef Size index
    e.held, e.convert, p.code_count, p.word_count = [], convert, 0, 0
    pack(&p, e, value)
    return [p.codes[index] for index in range(p.code_count)], e.held
