"""The names of NumPy that nd4py leaves out on purpose, and what to use instead."""

_REASONS = {
    "nd4py has no arrays of strings or objects; keep them in NumPy or in lists": """
        bytes_ char character flexible frompyfunc fromregex object_ str_ strings void""",
    "nd4py has no dates or durations; use NumPy or pandas, and pass numbers in": """
        busday_count busday_offset busdaycalendar datetime64 datetime_as_string datetime_data
        is_busday isnat timedelta64""",
    "nd4py has no records; use one array for each field": "rec recarray record",
    "nd4py has no masked arrays; use NaN and the nan functions, or where=": "ma",
    "nd4py has no matrix type; use arrays and @, and nd.block": "asmatrix bmat matrix",
    "nd4py has no extended precision; use float64": "clongdouble complex256 float128 longdouble",
    "use nd.ndindex, nd.ndenumerate or nd.broadcast_arrays": "broadcast nditer nested_iters",
    "use nd.load(path, mmap_mode=...), or nd.asarray(numpy.memmap(...))": "memmap",
    "use nd.polyfit and its family, or NumPy's classes, which take our arrays": "polynomial",
    "cast to a complex type, and use the ordinary function": "emath",
    "nd.einsum chooses the order itself": "einsum_path",
    "use nd.min and nd.max": "minmax",
    "use nd.vstack": "row_stack",
    "use nd.show_config": "show_runtime",
    "it concerns NumPy's own machinery; import it from numpy": """
        ScalarType ctypeslib dtypes exceptions f2py getbufsize info mintypecode sctypeDict
        setbufsize typecodes typename typing""",
}
OMITTED = {name: reason for reason, names in _REASONS.items() for name in names.split()}
