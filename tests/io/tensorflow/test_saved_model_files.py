"""SavedModels that the tests write themselves, without TensorFlow."""

import numpy as np
import pytest
from google.protobuf import text_format
from graph_defs import DENSE, node
from saved_models import DATA, GRAPH, INDEX, SUFFIX, crc32c, version_1, version_2, write

import nd4py as nd
from nd4py._io.tensorflow.saved_model.checksum import compute_crc32c
from nd4py.cli import main

X = {"x": [[1, 1], [0, 1]]}
Y = [[28, 52], [26, 48]]


def list_trainable(sd):
    return sorted(x.name for x in sd.variables() if x.variable_type is nd.VariableType.VARIABLE)


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path / "model", version_2().files())


@pytest.mark.parametrize("length", [0, 1, 3, 4, 5, 28, 61, 65533, 65536, 131075])
def test_the_checksum(length):
    data = np.random.default_rng(length).bytes(length)
    assert compute_crc32c(data) == crc32c(data)
    assert compute_crc32c(b"123456789") == 0xE3069283


def test_a_folder_or_its_file_gives_the_default_signature(folder):
    for source in folder, str(folder), folder / GRAPH:
        sd = nd.import_tensorflow(source)
        assert (sd.inputs(), sd.outputs()) == (["x"], ["y"])
        assert sd.output(X)["y"].tolist() == Y
    assert sd.get_variable("layer/b").get_arr().tolist() == [10, 20]
    fixed = nd.import_tensorflow(folder, input_shapes={"x": (5, 2)})
    assert fixed.get_variable("y").shape == (5, 2)


def test_a_model_in_text(folder):
    (folder / GRAPH).unlink()
    (folder / "saved_model.pbtxt").write_text(text_format.MessageToString(version_2().message))
    assert nd.import_tensorflow(folder).output(X)["y"].tolist() == Y


def test_a_signature_is_chosen_by_name(folder):
    sd = nd.import_tensorflow(folder, signature="linear", trainable=True)
    assert sd.output(X)["x_1"].tolist() == [[4, 6], [3, 4]]
    assert list_trainable(sd) == ["w"]
    with pytest.raises(nd.GraphError, match=r"(?s)got 'other'.*'linear'.*float32\[None, 2\]"):
        nd.import_tensorflow(folder, signature="other")
    with pytest.raises(TypeError, match="signature must be a name, got int"):
        nd.import_tensorflow(folder, signature=0)
    with pytest.raises(nd.GraphError, match="has no signatures"):
        nd.import_tensorflow(DENSE.encode(), signature="linear")


def test_without_signatures_the_object_is_called(tmp_path):
    sd = nd.import_tensorflow(write(tmp_path, version_2(signatures=False).files()))
    assert sd.outputs() == ["output_0", "output_1"]
    assert sd.output(X)["output_0"].tolist() == Y


def test_the_file_says_what_trains(folder):
    assert list_trainable(nd.import_tensorflow(folder)) == []
    sd = nd.import_tensorflow(folder, trainable=True)
    assert list_trainable(sd) == ["scale", "w"]
    sd.set_loss_variables(sd.get_variable("y").sum())
    sd.fit(X, updater=nd.train.Sgd(1.0))
    found = [sd.get_variable(name).get_arr().tolist() for name in ("w", "scale", "layer/b")]
    assert found == [[[-1, 0], [-1, 0]], -75, [10, 20]]


def test_tensorflow_1(tmp_path):
    sd = nd.import_tensorflow(write(tmp_path, version_1().files()), trainable=True)
    assert sd.output(X)["y"].tolist() == [[14, 26], [13, 24]]
    assert list_trainable(sd) == ["b"]
    with pytest.raises(nd.UnsupportedOpError, match=r"an initializer sets \(in 'b'\)"):
        nd.import_tensorflow(write(tmp_path, version_1(main_op="reset").files()))


def test_an_assignment_is_refused_if_an_output_could_show_it(tmp_path):
    write(tmp_path, version_2(node("effect", "AssignAddVariableOp", "b", "read_b:value:0")).files())
    with pytest.raises(nd.UnsupportedOpError, match=r"AssignAddVariableOp: .* got 'layer/b'"):
        nd.import_tensorflow(tmp_path)
    sd = nd.import_tensorflow(tmp_path, signature="linear")
    assert not sd.has_variable("layer/b")


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        (GRAPH, lambda data: data[:-9], "must be a SavedModel, got .* cut off"),
        (GRAPH, lambda _: b"", "an empty file"),
        (GRAPH, None, r"without saved_model\.pb"),
        (INDEX, None, r"needs the file 'variables/variables\.index'"),
        (INDEX, lambda data: data[:-1], "the index of a checkpoint, got .* cut off"),
        (INDEX, lambda data: data[:9] + b"?" + data[10:], "block at byte 0 must have the checksum"),
        (DATA, None, r"needs the file 'variables/variables\.data"),
        (DATA, lambda data: data[:-1], "is cut off: .* needs 4 bytes, got 3"),
        (DATA, lambda data: b"?" + data[1:], "'w/.* is damaged: it must have the checksum"),
        (DATA, lambda _: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    ],
)
def test_a_damaged_file_is_named(folder, name, change, message):
    data = (folder / name).read_bytes()
    (folder / name).unlink()
    if change:
        (folder / name).write_bytes(change(data))
    with pytest.raises(nd.FormatError, match=message):
        nd.import_tensorflow(folder)


def test_no_memory_is_taken_for_data_that_is_not_there(tmp_path):
    model = version_2()
    entry = model.entries[f"w{SUFFIX}".encode()]
    entry.shape.dim[0].size, entry.size = 2**40, 2**43
    with pytest.raises(nd.FormatError, match="is cut off"):
        nd.import_tensorflow(write(tmp_path, model.files()))
    model = version_1()
    model.entries[b"w"].shape.dim[0].size = 2**40
    with pytest.raises(nd.FormatError, match="slices that make up 'w'"):
        nd.import_tensorflow(write(tmp_path, model.files()))


def test_variables_must_lie_in_the_folder(folder, tmp_path):
    with pytest.raises(nd.FormatError, match="must be given by its path"):
        nd.import_tensorflow((folder / GRAPH).read_bytes())
    (blobs := tmp_path / "blobs").mkdir()
    for number, name in enumerate([DATA, INDEX, GRAPH]):
        (folder / name).symlink_to((folder / name).rename(blobs / str(number)))
        if name != GRAPH:
            with pytest.raises(nd.FormatError, match="inside the model's folder"):
                nd.import_tensorflow(folder)
    assert nd.import_tensorflow(folder).output(X)["y"].tolist() == Y  # as in a hub's cache


def test_the_command_takes_a_folder(folder, tmp_path):
    assert main(["convert", str(folder), str(tmp_path / "model.ndg")]) == 0
    sd = nd.SameDiff.load(tmp_path / "model.ndg")
    assert sd.output(X)["y"].tolist() == Y


def test_the_command_runs_a_chosen_signature(folder, tmp_path, capsys):
    np.save(x := tmp_path / "x.npy", np.array(X["x"], np.float32))
    out = str(tmp_path / "y.npy")
    assert main(["run", str(folder), f"x={x}", "--signature", "linear", "-o", out]) == 0
    assert np.load(out).tolist() == [[4, 6], [3, 4]]
    nd.import_tensorflow(folder).save(graph := tmp_path / "model.ndg")
    assert main(["inspect", str(graph), "--signature", "linear"]) == 1
    assert "--signature needs a SavedModel" in capsys.readouterr().err
