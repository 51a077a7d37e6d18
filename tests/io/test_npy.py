""".npy and .npz files, against NumPy's."""

import gzip
import io
import os
import pickle
import stat
import tracemalloc
import zipfile

import numpy as np
import pytest
from support import ALL, IN_NUMPY, LAYOUTS, assert_same, copy_to_layout, random

import nd4py as nd
from nd4py._io.files import open_replacement

SHAPES = [(), (0,), (2, 0, 3), (5,), (3, 4, 2)]


def saved(save, *arguments, **keywords):
    file = io.BytesIO()
    save(file, *arguments, **keywords)
    return file.getvalue()


def with_header(text, data=b""):
    return b"\x93NUMPY\1\0" + len(text).to_bytes(2, "little") + text.encode() + data


def claiming(shape, data=b""):
    return with_header(f"{{'descr': '<f8', 'fortran_order': False, 'shape': {shape}}}", data)


def zipped(name, data, method=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        archive.writestr(name, data)
    return file.getvalue()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data.npy"


@pytest.mark.parametrize("dtype", ALL, ids=str)
def test_round_trips_and_numpy_reads_ours(dtype, rng):
    for shape in SHAPES:
        for layout in LAYOUTS:
            x = random(rng, shape, dtype)
            data = saved(nd.save, copy_to_layout(x, layout))
            assert (len(data) - x.nbytes) % 64 == 0
            assert_same(nd.load(io.BytesIO(data)), x)
            np.testing.assert_array_equal(np.load(io.BytesIO(data)).view(x.dtype), x, strict=True)
    assert_same(nd.load(io.BytesIO(saved(np.save, x))), x)


@pytest.mark.parametrize("dtype", IN_NUMPY, ids=str)
@pytest.mark.parametrize("version", [1, 2, 3])
def test_versions_byte_orders_and_layouts(dtype, version, rng, path):
    for shape in SHAPES:
        for byte_order, order in ["<C", "<F", ">C", ">F"]:
            x = random(rng, shape, dtype)
            stored = x.astype(x.dtype.newbyteorder(byte_order), order)
            data = saved(np.lib.format.write_array, stored, (version, 0))
            path.write_bytes(data)
            for file in (path, gzip.open(io.BytesIO(gzip.compress(data)))):  # noqa: SIM115
                got = nd.load(file)
                assert_same(got, x)
                assert got.flags.writeable
                assert got.flags[order]


def test_a_header_from_python_2():
    assert nd.load(io.BytesIO(claiming("(1L, 2L)", bytes(16)))).tolist() == [[0, 0]]


def test_arrays_follow_each_other_in_a_file_or_a_pipe(path):
    data = saved(nd.save, [1, 2]) + saved(nd.save, 3.5)
    path.write_bytes(data)
    reader, writer = os.pipe()
    os.write(writer, data)
    os.close(writer)
    for source in (path, reader):
        with open(source, "rb") as file:
            assert (nd.load(file).tolist(), nd.load(file).item()) == ([1, 2], 3.5)


def test_a_stream_that_takes_a_few_bytes_at_a_time():
    class Slow(io.BytesIO):
        def write(self, data):
            return super().write(data[:7])

    file = Slow()
    nd.save(file, nd.arange(9))
    assert file.getvalue() == saved(nd.save, nd.arange(9))


@pytest.mark.parametrize("save", [nd.savez, nd.savez_compressed, np.savez, np.savez_compressed])
def test_archives(save, tmp_path, rng):
    arrays = {"w": rng.random((300, 500)).T, "layer/é": np.int8([1]), "empty": np.ones((0, 2))}
    save(tmp_path / "many", np.float32(2), **arrays)
    arrays["arr_0"] = np.float32(2)
    with nd.load(tmp_path / "many.npz") as ours, np.load(tmp_path / "many.npz") as theirs:
        assert ours.files == list(ours) == theirs.files == list(arrays)
        for name, x in arrays.items():
            assert_same(ours[name], x)
            assert_same(ours[name], theirs[name])
        with pytest.raises(KeyError, match=r"many\.npz' has the arrays .* got 'v'"):
            ours["v"]
    with pytest.raises(ValueError, match="closed archive"):
        ours["w"]
    assert dict(nd.load(io.BytesIO(saved(save)))) == {}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "an empty file"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "Git LFS pointer"),
        (b"a,b\r\n1,2\r\n", "text that starts with 'a,b"),
        ("\ufeffa;b\n".encode(), "text that starts with 'a;b"),
        (bytes(range(99)), "data that starts with"),
        (pickle.dumps([1]), "a pickle"),
        (gzip.compress(b"1"), "gzip data"),
        (saved(np.save, np.array([None])), "pickled Python objects"),
        (saved(np.save, np.array(["a"])), "strings"),
        (saved(np.save, np.zeros(1, "M8[s]")), "dates"),
        (saved(np.save, np.zeros(1, "V2")), "raw bytes"),
        (saved(np.save, np.zeros(1, "i4,f4")), "structured records"),
        (saved(np.save, np.zeros((1,) * 33)), "at most 32 dimensions"),
        (b"\x93NUMPY\4\0", "version 1.0, 2.0 or 3.0, got 4.0"),
        (b"\x93NUMPY\2\0\xff\xff\xff\xff", "at most 10000 bytes"),
        (with_header("(" * 5000), "damaged header"),
        (with_header("{'descr': '<f8'}"), "damaged header"),
        (claiming((-1,)), "damaged header"),
        (claiming((0, 2**40, 2**40)), "overflows"),
        (claiming((2**50,), b"12"), f"cut off: .* needs {2**53} bytes, got 2"),
        (zipped("sheet.xml", b""), "a zip archive with 'sheet.xml'"),
        (zipped("a.npy", b"1,2"), "array 'a', must be in NumPy's format"),
        (zipped("a.npy", claiming((2**50,))), "array 'a', is cut off"),
        (zipped("a.npy", claiming((1,), bytes(16))), "more data than shape"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_its_cause(data, cause, path):
    path.write_bytes(data)
    for mode in (None, "r"):
        with pytest.raises(nd.FormatError, match=rf"^load: '.*data\.npy'.*{cause}"):
            dict(nd.load(path, mode, allow_pickle=True))


@pytest.mark.parametrize("save", [nd.save, nd.savez, nd.savez_compressed])
def test_every_cut_is_noticed(save):
    data = saved(save, nd.arange(5))
    for length in range(len(data)):
        with pytest.raises(nd.FormatError):
            nd.load(io.BytesIO(data[:length]))["arr_0"]


@pytest.mark.parametrize("save", [nd.savez, nd.savez_compressed])
def test_no_damaged_byte_of_an_archive_gives_wrong_values(save, path):
    data = saved(save, nd.arange(5))
    for place in range(len(data)):
        path.write_bytes(data[:place] + bytes([data[place] ^ 0x81]) + data[place + 1 :])
        try:
            with nd.load(path) as archive:
                assert all(x.tolist() == [0, 1, 2, 3, 4] for x in archive.values())
        except nd.FormatError:
            pass


def test_an_archive_that_lies_about_its_sizes_allocates_nothing():
    data = bytearray(zipped("a.npy", claiming((2**28,)), zipfile.ZIP_DEFLATED))
    place = data.index(b"PK\1\2") + 24
    data[place : place + 4] = (2**32 - 2).to_bytes(4, "little")
    tracemalloc.start()
    with pytest.raises(nd.FormatError, match="cut off"):
        nd.load(io.BytesIO(data))["a"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**23


def test_mapping(path):
    np.save(path, np.zeros((2, 3), order="F"))
    shown, shared, private = (nd.load(path, mode) for mode in ("r", "r+", "c"))
    private[0, 0], shared[0, 1] = 1, 2
    assert shown.tolist() == np.load(path).tolist() == [[0, 2, 0], [0, 0, 0]]
    with pytest.raises(ValueError, match="cannot become writeable"):
        shown.flags.writeable = True
    np.save(path, np.zeros(2, ">f4"))
    with pytest.raises(nd.FormatError, match="little-endian"):
        nd.load(path, "r+")
    nd.save(path, nd.zeros((0, 2)))
    assert nd.load(path, "r").shape == (0, 2)


def test_saving_over_a_mapped_file(path):
    nd.save(path, nd.arange(100_000))
    mapped = nd.load(path, "r")
    nd.save(path, mapped[:2])
    assert (mapped[-1].item(), nd.load(path).tolist()) == (99_999, [0, 1])


def test_saving_keeps_links_and_permissions(path, tmp_path):
    (tmp_path / "plain").touch()
    nd.save(str(path).removesuffix(".npy"), 1)
    assert path.stat().st_mode == (tmp_path / "plain").stat().st_mode
    path.chmod(0o640)
    link = tmp_path / "link.npy"
    link.symlink_to(path)
    nd.save(link, 2)
    assert link.is_symlink()
    assert (nd.load(path).item(), stat.S_IMODE(path.stat().st_mode)) == (2, 0o640)


def test_a_failed_save_leaves_the_old_file(path):
    def interrupted():
        with open_replacement(str(path)) as stream:
            stream.write(b"half")
            raise KeyboardInterrupt

    nd.save(path, 1)
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    with pytest.raises(nd.ShapeError, match=r"save: .*ragged"):
        nd.save(path, [[1], []])
    assert (nd.load(path).item(), list(path.parent.iterdir())) == (1, [path])


def test_bad_arguments(path):
    with pytest.raises(FileNotFoundError, match=r"missing/a\.npy"):
        nd.save(path.parent / "missing/a", 1)
    with pytest.raises(TypeError, match="save: file must be a path or a binary file, got NDArray"):
        nd.save(nd.ones(1), path)
    with pytest.raises(TypeError, match="binary file, got StringIO"):
        nd.load(io.StringIO())
    with pytest.raises(ValueError, match="mmap_mode must be"):
        nd.load(path, "w+")
    with pytest.raises(ValueError, match="mmap_mode needs a path"):
        nd.load(io.BytesIO(), "r")
    with pytest.raises(ValueError, match=r"savez: .*'arr_0'"):
        nd.savez(path, 1, arr_0=2)
    with pytest.raises(nd.GraphError, match="save: needs values"):
        nd.jit(lambda x: nd.save(path, x))(1.0)


def test_a_stream_of_arrays_ends_with_eof_error():
    file = io.BytesIO()
    for n in range(2):
        nd.save(file, [n])
    file.seek(0)
    assert [nd.load(file).tolist() for _ in range(2)] == [[0], [1]]
    with pytest.raises(EOFError, match="end of one"):
        nd.load(file)


def test_an_archive_takes_the_name_of_a_member_too():
    nd.savez(file := io.BytesIO(), **{"a": [1], "b": [2], "b.npy": [3]})
    archive = nd.load(io.BytesIO(file.getvalue()))
    assert [archive[name].item() for name in ("a.npy", "b.npy", "b.npy.npy")] == [1, 3, 3]
    assert "a.npy" in archive
    assert list(archive) == ["a", "b", "b.npy"]
