"""Every writer leaves the earlier file whole when it is killed or the disk fills, and takes any path."""

import errno
import io
import os
import resource
import signal
import warnings

import pytest

import nd4py as nd


def graph(x):
    sd = nd.SameDiff()
    (sd.var("w", x) * 1).rename("y")
    return sd


def weights(sd):
    return sd.output({}, "y")["y"]


FORMATS = {
    ".npy": (nd.save, nd.load),
    ".npz": (lambda file, x: nd.savez(file, x=x), lambda file: nd.load(file)["x"]),
    ".safetensors": (
        lambda file, x: nd.save_safetensors(file, {"x": x}),
        lambda file: nd.load_safetensors(file)["x"],
    ),
    ".ndg": (lambda file, x: graph(x).save(file), lambda file: weights(nd.SameDiff.load(file))),
    ".onnx": (
        lambda file, x: graph(x).to_onnx(file, "y"),
        lambda file: weights(nd.import_onnx(file)),
    ),
}
SMALL, LARGE = nd.arange(3.0), nd.arange(100_000.0)


@pytest.fixture(params=FORMATS)
def suffix(request):
    if request.param == ".safetensors":
        pytest.importorskip("safetensors")
    return request.param


def with_little_room(write, killed):
    """Return how a process ends that may write 100 KB to a file. Past that it is killed, or gets an error."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if not child:
        try:
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL if killed else signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
            write()
        except OSError as error:
            os._exit(error.errno)
        finally:
            os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


@pytest.mark.parametrize("killed", [False, True])
def test_the_earlier_file_stays_whole(suffix, killed, tmp_path):
    (save, load), path = FORMATS[suffix], tmp_path / f"a{suffix}"
    save(path, SMALL)
    end = with_little_room(lambda: save(path, LARGE), killed)
    assert end == (-signal.SIGXFSZ if killed else errno.EFBIG)
    assert load(path).tolist() == SMALL.tolist()
    assert killed or list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("killed", [False, True])
def test_the_last_checkpoint_stays_whole(killed, tmp_path):
    listener = nd.train.CheckpointListener(tmp_path, every_epochs=1, keep_last=1)

    def fit(x):
        sd = graph(x)
        (sd.get_variable("y") * sd.placeholder("x", nd.float64, (1,))).sum().mark_as_loss()
        sd.fit([{"x": [0.0]}], updater=nd.train.Sgd(0.1), listeners=listener)

    fit(SMALL)
    assert with_little_room(lambda: fit(LARGE), killed) == (
        -signal.SIGXFSZ if killed else errno.EFBIG
    )
    assert [weights(nd.SameDiff.load(path)).size for path in listener.checkpoints()] == [3]


def test_any_path_and_file_objects(suffix, tmp_path):
    (save, load), path = FORMATS[suffix], tmp_path / f"a b é 数据 🙂{suffix}"
    for name in (path, str(path), os.fsencode(path)):
        save(name, SMALL)
        with open(path, "rb") as file:
            assert (
                load(path).tolist()
                == load(str(path)).tolist()
                == load(file).tolist()
                == SMALL.tolist()
            )
        path.unlink()
    save(file := io.BytesIO(), SMALL)
    assert load(io.BytesIO(file.getvalue())).tolist() == SMALL.tolist()
