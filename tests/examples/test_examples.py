"""The examples give the right answers."""

import re
import runpy

import pytest
from support import ROOT

pytestmark = pytest.mark.slow


def run_example(name, capsys):
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    return capsys.readouterr().out


def test_digits_cnn(capsys):
    assert float(re.search(r"accuracy: ([\d.]+)", run_example("digits_cnn", capsys))[1]) >= 0.96


def test_char_transformer(capsys):
    assert "right lines: 55 of 55" in run_example("char_transformer", capsys)


def test_fit_ode(capsys):
    true, fitted = re.findall(r"[(\[](.*?)[)\]]", run_example("fit_ode", capsys))
    assert eval(fitted) == pytest.approx(eval(true), rel=0.03)


def test_wave_inversion(capsys, monkeypatch, tmp_path):
    pytest.importorskip("matplotlib")
    monkeypatch.setattr("sys.argv", ["", str(tmp_path / "speeds.png")])
    assert float(re.search(r"([\d.]+)%", run_example("wave_inversion", capsys))[1]) < 15
    assert (tmp_path / "speeds.png").read_bytes().startswith(b"\x89PNG")


def test_ising(capsys):
    pairs = re.findall(r"magnetisation (.*), exactly (.*)", run_example("ising", capsys))
    found, exact = ([float(x) for x in column] for column in zip(*pairs, strict=True))
    assert found[:2] == pytest.approx(exact[:2], abs=0.01)
    assert found[-1] < 0.06


def test_alignment(capsys):
    first, second, count = run_example("alignment", capsys).splitlines()
    assert (first.replace("-", ""), second.replace("-", "")) == (
        "a kitten sat on the mat",
        "sitting on that mat",
    )
    assert count == f"{sum(a != b for a, b in zip(first, second, strict=True))} edits" == "10 edits"


@pytest.mark.parametrize("bits", ["16", "4"])
def test_chat(bits, capsys, monkeypatch):
    hub = pytest.importorskip("huggingface_hub")
    try:
        hub.hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", "model.safetensors")
    except OSError as error:
        pytest.skip(f"the model cannot be downloaded: {error}")
    monkeypatch.setattr(
        "sys.argv",
        ["", "What is the capital of France?", "--temperature=0", "--tokens=12", "--bits", bits],
    )
    assert "Paris" in run_example("chat", capsys)
