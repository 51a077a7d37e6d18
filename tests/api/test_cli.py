"""The `nd4py` command."""

import subprocess
import sys

import numpy as np
import pytest
from onnx_models import parse_model
from support import ROOT

from nd4py.cli import main

MODEL = "g (float[N, 2] x) => (float[N, 2] y) <float[2] w = {2, 3}> { h = Mul(x, w)  y = Neg(h) }"
GRAPH_DEF = """node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }
    attr { key: "shape" value { shape { unknown_rank: true } } } }
node { name: "y" op: "Neg" input: "x" }"""


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m é.onnx").write_bytes(parse_model(MODEL).SerializeToString())
    (tmp_path / "odd.onnx").write_bytes(
        parse_model(MODEL.replace("Neg", "local.Odd")).SerializeToString()
    )
    (tmp_path / "g.pbtxt").write_text(GRAPH_DEF)
    np.save("x.npy", np.ones((3, 2)))


def words(capsys):
    return " ".join(capsys.readouterr().out.split())


def test_inspect(capsys):
    assert main(["inspect", "m é.onnx"]) == 0
    shown = "Inputs x float32 (None, 2) Outputs y float32 (None, 2) Parameters 2 in 1 array, 0.0 MB Ops Mul 1 Neg 1"
    assert words(capsys) == f"{shown} Unsupported none"
    assert main(["inspect", "odd.onnx"]) == 1
    assert words(capsys).endswith(
        "Ops Mul 1 local::Odd 1 Unsupported local::Odd 1 node, such as 'y'"
    )
    assert main(["inspect", "g.pbtxt", "--shape", "x=?,5"]) == 0
    assert "y float32 (None, 5)" in words(capsys)


def test_convert_and_run_in_every_format():
    assert main(["convert", "m é.onnx", "m.ndg"]) == main(["convert", "m.ndg", "again.onnx"]) == 0
    for model, row in (
        ("m é.onnx", [-2, -3]),
        ("m.ndg", [-2, -3]),
        ("again.onnx", [-2, -3]),
        ("g.pbtxt", [-1, -1]),
    ):
        assert main(["run", model, "-o", "out.npz", "x=x.npy"]) == 0
        assert np.load("out.npz")["y"].tolist() == [row] * 3


def test_run_prints_chosen_outputs(capsys):
    assert main(["run", "m é.onnx", "x=x.npy", "--output", "h"]) == 0
    assert words(capsys).startswith("'h': float32 (3, 2) [[2. 3.]")


def test_bench(capsys):
    assert main(["bench", "m é.onnx", "--shape", "x=64,2", "--repeat", "2", "--profile"]) == 0
    shown = words(capsys)
    assert all(
        part in shown for part in ("x float32 (64, 2)", "median", "fused[multiply, negative]")
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["inspect", "gone.onnx"], "No such file"),
        (["inspect", "x.npy"], "'x.npy' must be an .onnx, .pb, .pbtxt or .ndg model"),
        (["run", "m é.onnx", "-o", "out.npz"], "needs a value for the placeholders ['x']"),
        (["run", "m é.onnx", "z=x.npy"], "['x'], got"),
        (["run", "m é.onnx", "x=three.npy"], "placeholder 'x' must have shape (None, 2), got (3,)"),
        (["convert", "odd.onnx", "out.ndg"], "local::Odd"),
    ],
)
def test_failures_are_one_message(arguments, message, capsys, tmp_path):
    np.save("three.npy", np.ones(3))
    assert main(arguments) == 1
    assert message in capsys.readouterr().err
    assert not list(tmp_path.glob("out*"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["convert", "m é.onnx", "out.pb"], "must end in .ndg or .onnx"),
        (["run", "m é.onnx", "x=x.npy", "-o", "out.csv"], "must end in .npz or .npy"),
        (["run", "m é.onnx", "x=x.npy", "x=x.npy"], "got 'x' twice"),
    ],
)
def test_wrong_usage(arguments, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    assert message in capsys.readouterr().err


def test_as_a_program():
    done = subprocess.run(
        [sys.executable, "-m", "nd4py", "run"],
        capture_output=True,
        text=True,
        cwd=ROOT,
        check=False,
    )
    assert (done.returncode, done.stderr.split()[:3]) == (2, ["usage:", "nd4py", "run"])


def test_inspect_names_a_graph_def_s_ops_and_an_output_that_is_out_of_reach(capsys):
    assert main(["inspect", "g.pbtxt", "--shape", "x:0=4,2"]) == 0
    assert "Ops Placeholder 1 Neg 1" in words(capsys)
    main(["inspect", "odd.onnx"])
    assert "Outputs y needs what is unsupported" in words(capsys)


def test_a_shape_is_honoured_or_refused(capsys, tmp_path):
    main(["convert", "m é.onnx", "m.ndg"])
    (tmp_path / "two.pbtxt").write_text(
        GRAPH_DEF.replace("unknown_rank: true", "dim { size: -1 } dim { size: 2 }")
    )
    for command in (["inspect", "m.ndg"], ["convert", "m.ndg", "n.onnx"]):
        assert main([*command, "--shape", "x=4,2"]) == 1
        assert "--shape cannot change" in capsys.readouterr().err
    for model in ("m é.onnx", "two.pbtxt", "m.ndg"):
        assert main(["bench", model, "--shape", "x:0=4,2", "--repeat", "1"]) == 0
        assert "x float32 (4, 2)" in words(capsys)
        for shape in ("x=1", "x=1,5"):
            assert main(["bench", model, "--shape", shape]) == 1
            assert "contradicts the model, which declares (None, 2)" in capsys.readouterr().err


@pytest.mark.parametrize(("own", "typed"), [("x", "x:0"), ("x:0", "x:0")])
def test_a_name_may_end_in_zero(own, typed, capsys, tmp_path):
    model = parse_model(MODEL.replace("Neg", "local.Odd"))
    model.graph.input[0].name = model.graph.node[0].input[0] = own
    model.graph.node[0].output[0] = model.graph.node[1].input[0] = own.replace("x", "h")
    (tmp_path / "z.onnx").write_bytes(model.SerializeToString())
    for given in ([f"{typed}=x.npy"], ["--shape", f"{typed}=3,2"]):
        assert main(["bench", "z.onnx", *given, "--output", "h:0", "--repeat", "1"]) == 0
        assert "(3, 2) First run" in words(capsys)


def test_one_output_needs_only_its_own_ops_and_fits_an_npy_file(capsys):
    assert main(["run", "odd.onnx", "x=x.npy", "--output", "h", "-o", "h.npy"]) == 0
    assert np.load("h.npy").tolist() == [[2, 3]] * 3
    assert main(["run", "odd.onnx", "x=x.npy", "--output", "y"]) == 1
    assert main(["run", "m é.onnx", "x=x.npy", "--output=h", "--output=y", "-o", "h.npy"]) == 1
    assert "holds one output" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "hint"), [("m.pt", "torch.onnx.export"), ("m.keras", "model.export")]
)
def test_a_framework_s_own_file_gets_a_hint(name, hint, tmp_path, capsys):
    (tmp_path / name).write_bytes(b"PK\x03\x04" + bytes(40))
    assert main(["inspect", name]) == 1
    assert hint in capsys.readouterr().err
