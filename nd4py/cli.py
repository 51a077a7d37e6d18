"""The `nd4py` command: look at, run, convert and time models."""

from __future__ import annotations

import argparse
import collections
import functools
import os
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

from nd4py._core.arrays.lib import NDArray, asarray
from nd4py._core.cpu import get_num_threads, set_num_threads
from nd4py._core.errors import FormatError, GraphError, UnsupportedOpError
from nd4py._graph.builder import resolve_name
from nd4py._graph.summary import format_table
from nd4py._io.arrays import load
from nd4py._io.files import ND4J_ARRAY_SIGNATURES, is_dl4j_model, is_nd4j_graph, open_replacement
from nd4py._io.importer.driver import merge_shape
from nd4py._io.importer.source import UNEXPORTED
from nd4py._io.nd4j_arrays import load_nd4j
from nd4py._io.npy import write_array
from nd4py._io.npz import write_archive
from nd4py._prims.creation import ones
from nd4py._prims.opdef import get_public_shape
from nd4py._samediff.importing import import_nd4j, import_onnx, import_tensorflow
from nd4py._samediff.samediff import SameDiff
from nd4py.random import default_rng

_READERS: dict[str, Any] = {
    **dict.fromkeys((".onnx", *UNEXPORTED), import_onnx),
    ".fb": import_nd4j,
    ".pb": import_tensorflow,
    ".pbtxt": import_tensorflow,
}


def _parse_named(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"must be NAME=VALUE, got {text!r}")
    return name, value


def _parse_named_shape(text: str) -> tuple[str, tuple[int | None, ...]]:
    name, value = _parse_named(text)
    sizes = value.strip("()[] ").replace("x", ",").replace(",", " ").split()
    if not all(size.isdecimal() or size in ("?", "-1", "None") for size in sizes):
        raise argparse.ArgumentTypeError(
            f"must be like x=1,3,224,224, with ? for any size, got {text!r}"
        )
    return name, tuple(int(size) if size.isdecimal() else None for size in sizes)


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"must be a positive integer, got {text!r}")
    return int(text)


def _require_suffix(*endings: str) -> Callable[[str], str]:
    def path(text: str) -> str:
        if not text.lower().endswith(endings):
            raise argparse.ArgumentTypeError(f"must end in {' or '.join(endings)}, got {text!r}")
        return text

    return path


def _import(reader: Any, options: Any, shapes: dict[str, Any]) -> SameDiff:
    """What is unsupported does not matter if the chosen outputs can do without it."""
    try:
        graph: SameDiff = reader(options.model, input_shapes=shapes)
    except UnsupportedOpError as error:
        graph = vars(error).get("_graph", SameDiff())
        names = [resolve_name(name, graph._variables) for name in options.outputs or ()]
        if not names or not all(map(graph.has_variable, names)):
            raise
    return graph


def _read_head(path: str) -> bytes:
    """Return the first bytes of a file. Those of a pipe are left to its reader."""
    if not os.path.isfile(path):
        return b""
    with open(path, "rb") as stream:
        return stream.read(64)


def _get_reader(path: str) -> Any:
    """Return an importer, or None for an .ndg file.

    ND4J's graphs, and files without a known ending, go by their first bytes.
    """
    head, ending = _read_head(path), os.path.splitext(path)[1].lower()
    if is_nd4j_graph(head) or is_dl4j_model(head):  # the importer says why it refuses the latter
        return import_nd4j
    if os.path.isdir(path):
        return import_tensorflow
    if ending in _READERS:
        return _READERS[ending]
    if head.startswith(b"PK") or ending == ".ndg":
        return None
    if head.startswith((b"\x93N", *ND4J_ARRAY_SIGNATURES)):
        kind = "an .npy array" if head.startswith(b"\x93N") else "an array of ND4J"
        raise FormatError(
            f"{path!r} must be an .onnx, .pb, .pbtxt or .ndg model, or a graph of ND4J, got {kind}"
        )
    return import_onnx if head.startswith(b"\x08") else import_tensorflow


def _read_feeds(pairs: Sequence[tuple[str, str]]) -> dict[str, NDArray]:
    feeds = {}
    for name, path in pairs:
        file = os.path.expanduser(path)  # shells leave a ~ after = alone
        array = (
            load_nd4j(file) if _read_head(file).startswith(ND4J_ARRAY_SIGNATURES) else load(file)
        )
        if not isinstance(array, NDArray):
            with array as archive:
                if name not in archive:
                    raise FormatError(f"{path!r} must have the array {name!r}, got {archive.files}")
                array = archive[name]
        feeds[name] = array
    return feeds


def _load_model(options: Any, feeds: dict[str, NDArray]) -> SameDiff:
    """The feeds' shapes serve only where the model's own do not, so that a wrong feed is named as such."""
    reader, shapes = _get_reader(options.model), dict(options.shape)
    if options.signature is not None:
        if reader is not import_tensorflow:
            raise GraphError(f"--signature needs a SavedModel, got {options.model!r}")
        reader = functools.partial(reader, signature=options.signature)
    if reader is None:
        if shapes and options.action is not _bench:
            raise GraphError(
                "--shape cannot change the inputs of an .ndg file; only bench takes it"
            )
        return SameDiff.load(options.model)
    try:
        return _import(reader, options, shapes)
    except (GraphError, UnsupportedOpError):
        if not feeds:
            raise
    return _import(reader, options, {name: x.shape for name, x in feeds.items()} | shapes)


def _print_table(title: str, rows: Sequence[Sequence[Any]]) -> None:
    print(title, *(f"  {line}" for line in format_table(rows)), sep="\n")


def _format_count(things: Sequence[Any], noun: str) -> str:
    return f"{len(things)} {noun}{'s' * (len(things) != 1)}"


def _inspect(options: Any) -> int:
    reasons: dict[str, list[str]] = {}
    try:
        graph = _load_model(options, {})
        outputs = graph.outputs()
    except UnsupportedOpError as error:
        if not hasattr(error, "_graph"):
            raise
        graph, outputs, reasons = (vars(error)[name] for name in ("_graph", "_outputs", "ops"))

    def row(name: str) -> tuple[Any, ...]:
        x = graph.get_variable(name) if graph.has_variable(name) else None
        return (
            (name, "needs what is unsupported", "")
            if x is None
            else (name, x.dtype, get_public_shape(x))
        )

    for title, names in (("Inputs", graph.inputs()), ("Outputs", outputs)):
        _print_table(title, list(map(row, names)))
    stored = [
        x._value if x._constant is None else x._constant
        for x in graph.variables()
        if x._node is None
    ]
    weights = [
        x for x in stored if x is not None and x.ndim and x.dtype.is_fp_type and all(x.strides)
    ]
    count, size = sum(x.size for x in weights), sum(x.nbytes for x in weights)
    print(f"Parameters\n  {count:,} in {_format_count(weights, 'array')}, {size / 1e6:.1f} MB")
    counts = graph._foreign_ops or collections.Counter(op.op_name() for op in graph.ops())
    _print_table("Ops", counts.most_common())
    rows = [
        (reason, f"{_format_count(nodes, 'node')}, such as {nodes[0]!r}")
        for reason, nodes in reasons.items()
    ]
    _print_table("Unsupported", rows or [("none", "")])
    return 1 if reasons else 0


def _run(options: Any) -> int:
    feeds = _read_feeds(options.feeds)
    graph = _load_model(options, feeds)
    results = graph.output(feeds, options.outputs or graph.outputs())
    if options.out is None:
        for name, array in results.items():
            print(f"{name!r}: {array.dtype} {array.shape}\n{array}")
        return 0
    is_single = options.out.lower().endswith(".npy")
    if is_single and len(results) != 1:
        raise FormatError(
            f"an .npy file holds one output, got {list(results)}; choose one with --output, or write an .npz file"
        )
    with open_replacement(options.out) as stream:
        if is_single:
            write_array(stream, *results.values())
        else:
            write_archive(stream, results, compress=False)
    _print_table(f"Wrote {options.out}", [(name, x.dtype, x.shape) for name, x in results.items()])
    return 0


def _convert(options: Any) -> int:
    graph = _load_model(options, {})
    graph.set_outputs(options.outputs or graph.outputs())
    (graph.save if options.out.lower().endswith(".ndg") else graph.to_onnx)(options.out)
    print(f"Wrote {options.out}")
    return 0


def _bench(options: Any) -> int:
    feeds, shapes, rng = _read_feeds(options.feeds), dict(options.shape), default_rng(0)
    graph = _load_model(options, feeds)
    shapes = {resolve_name(name, graph.inputs()): shape for name, shape in shapes.items()}
    fed = {resolve_name(name, graph.inputs()) for name in feeds}
    if unknown := shapes.keys() - set(graph.inputs()):
        raise GraphError(f"--shape may name the inputs {graph.inputs()}, got {sorted(unknown)}")
    for x in map(graph.get_variable, graph.inputs()):
        sizes = merge_shape(x.name, shapes.get(x.name, get_public_shape(x)), get_public_shape(x))
        if x.name in fed:
            continue
        shape = [1 if size is None else size for size in sizes]
        feeds[x.name] = (
            asarray(rng.normal(size=shape), x.dtype) if x.dtype.is_fp_type else ones(shape, x.dtype)
        )
    _print_table("Inputs", [(name, x.dtype, x.shape) for name, x in feeds.items()])
    names, times = options.outputs or graph.outputs(), []
    for _ in range(options.repeat + 1):
        start = time.perf_counter()
        graph.output(feeds, names)
        times.append(1e3 * (time.perf_counter() - start))
    print(f"First run, with compiling: {times[0]:.3f} ms")
    median, least = statistics.median(times[1:]), min(times[1:])
    print(
        f"{options.repeat} runs on {get_num_threads()} threads: median {median:.3f} ms, least {least:.3f} ms"
    )
    if options.profile:
        print(graph.plan(feeds, names).profile(options.repeat))
    return 0


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="nd4py", description="Work with ONNX, TensorFlow, ND4J and .ndg models."
    )
    parser.add_argument(
        "--version", action="version", version=f"nd4py {sys.modules['nd4py'].__version__}"
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(
        name: str, action: Any, summary: str, model: str = "MODEL"
    ) -> argparse.ArgumentParser:
        own = commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        own.set_defaults(action=action, threads=None, outputs=None)
        own.add_argument(
            "model",
            metavar=model,
            help="an .onnx, .pb, .pbtxt, .fb or .ndg file, or a SavedModel's folder",
        )
        own.add_argument("--signature", metavar="NAME", help="a SavedModel's signature or function")
        own.add_argument(
            "--shape",
            type=_parse_named_shape,
            action="append",
            default=[],
            metavar="NAME=1,3,?",
            help="an input's shape",
        )
        if action is not _inspect:
            own.add_argument(
                "--output",
                dest="outputs",
                action="append",
                metavar="NAME",
                help="a tensor to compute, in place of the model's outputs",
            )
        if action in (_run, _bench):
            own.add_argument(
                "feeds",
                type=_parse_named,
                nargs="*",
                metavar="NAME=FILE.npy",
                help="an input's values: an .npy or .npz file, or an array of ND4J",
            )
            own.add_argument("--threads", type=_count, help="how many threads to use")
        return own

    command("inspect", _inspect, "show inputs, outputs, parameters, ops and what is unsupported")
    command("run", _run, "compute the outputs").add_argument(
        "-o",
        "--out",
        type=_require_suffix(".npz", ".npy"),
        metavar="OUT.npz",
        help="an .npz file, or .npy for one output; else they are printed",
    )
    command("convert", _convert, "write a model in another format", "IN").add_argument(
        "out", type=_require_suffix(".ndg", ".onnx"), metavar="OUT", help="an .ndg or .onnx file"
    )
    bench = command(
        "bench", _bench, "time a model; other inputs are noise or ones, and open sizes are 1"
    )
    bench.add_argument("--repeat", type=_count, default=20, help="how many runs (default: 20)")
    bench.add_argument("--profile", action="store_true", help="also print the time of each step")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status: 0, 1 for a model or data that fails, or 2 for wrong usage."""
    parser = _build_parser()
    options, rest = parser.parse_known_args(arguments)
    if rest and (
        not hasattr(options, "feeds")
        or not all("=" in text[1:] and text[0] != "-" for text in rest)
    ):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if rest:  # argparse leaves those that follow an option
        options.feeds += map(_parse_named, rest)
    names = [name for name, _ in getattr(options, "feeds", ())]
    if repeated := [name for name in names if names.count(name) > 1]:
        parser.error(f"each input needs one file, got {repeated[0]!r} twice")
    try:
        if options.threads:
            set_num_threads(options.threads)
        return int(options.action(options))
    except BrokenPipeError:
        # Python would complain of the pipe again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except KeyboardInterrupt:
        return 130
    except (
        OSError,
        ValueError,
        TypeError,
        LookupError,
        ArithmeticError,
        ImportError,
        MemoryError,
        NotImplementedError,
    ) as error:
        print(f"nd4py: {error}", file=sys.stderr)
        return 1
