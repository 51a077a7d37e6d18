"""Real models against onnxruntime and PyTorch. Each test is skipped without its source."""

import io

import numpy as np
import pytest
from onnx_models import export_model, run_onnxruntime
from support import ROOT, import_peer

import nd4py as nd


@pytest.fixture
def minilm(monkeypatch):
    hub = pytest.importorskip("huggingface_hub")
    pytest.importorskip("tokenizers", "1")
    monkeypatch.syspath_prepend(ROOT / "examples")
    try:
        hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "tokenizer.json")
        return hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    except OSError as error:
        pytest.skip(f"the model hub cannot be reached: {error}")


def assert_matches(sd, model, feeds):
    for got, want in zip(sd.output(feeds).values(), run_onnxruntime(model, feeds), strict=True):
        np.testing.assert_allclose(got, want, rtol=0, atol=1e-4)


def test_minilm_at_several_sizes(minilm, rng):
    sd = nd.import_onnx(minilm)
    for batch, length in ((1, 1), (1, 16), (3, 7), (4, 45)):
        mask = (np.arange(length) < rng.integers(1, length + 1, (batch, 1))).astype(np.int64)
        ids = rng.integers(1000, 20000, mask.shape) * mask
        assert_matches(
            sd, minilm, {"input_ids": ids, "attention_mask": mask, "token_type_ids": ids % 2}
        )


def test_sentence_search(minilm):
    from sentence_search import SENTENCES, search

    assert search(["How do I bake bread?", "inflation"]) == [SENTENCES[0], SENTENCES[4]]


def test_fine_tuning_lowers_the_loss_and_exports(minilm):
    from fine_tune import fine_tune, tokenised

    sd, losses = fine_tune(epochs=3)
    assert losses[-1] < losses[0] / 2
    assert_matches(sd, export_model(sd), tokenised(["A delight.", "The long wait was dreadful."]))


def torch_models():
    torch = import_peer("torch")
    nn = torch.nn

    class Block(nn.Module):
        def __init__(self, inputs, outputs, stride):
            super().__init__()
            self.main = nn.Sequential(
                *(
                    nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False),
                    nn.BatchNorm2d(outputs),
                    nn.ReLU(),
                ),
                *(nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False), nn.BatchNorm2d(outputs)),
            )
            self.short = nn.Conv2d(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

        def forward(self, x):
            return torch.relu(self.main(x) + self.short(x))

    class Decoder(nn.Module):
        def __init__(self):
            super().__init__()
            self.words, self.places, self.norm = (
                nn.Embedding(50, 32),
                nn.Embedding(64, 32),
                nn.LayerNorm(32),
            )
            self.mixes = nn.ModuleList(nn.Linear(32, 96) for _ in range(2))
            self.feeds = nn.ModuleList(
                nn.Sequential(
                    nn.LayerNorm(32), nn.Linear(32, 64), nn.GELU("tanh"), nn.Linear(64, 32)
                )
                for _ in range(2)
            )
            self.register_buffer("causal", torch.ones(64, 64, dtype=torch.bool).tril())

        def forward(self, ids):
            batch, length = ids.shape
            x = self.words(ids) + self.places(torch.arange(length))
            for mix, feed in zip(self.mixes, self.feeds, strict=True):
                q, k, v = (
                    p.view(batch, length, 4, 8).transpose(1, 2)
                    for p in mix(self.norm(x)).split(32, 2)
                )
                scores = (q @ k.transpose(2, 3) / 8**0.5).masked_fill(
                    ~self.causal[:length, :length], -torch.inf
                )
                x = x + (scores.softmax(-1) @ v).transpose(1, 2).reshape(batch, length, -1)
                x = x + feed(x)
            return self.norm(x) @ self.words.weight.T / 8

    class Recurrent(nn.Module):
        def __init__(self):
            super().__init__()
            self.lstm, self.gru = (
                nn.LSTM(3, 5, 2, bidirectional=True, batch_first=True),
                nn.GRU(10, 4, batch_first=True),
            )

        def forward(self, x):
            return self.gru(self.lstm(x)[0])[0]

    resnet = nn.Sequential(
        *(nn.Conv2d(3, 16, 7, 2, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(3, 2, 1)),
        *(Block(16, 16, 1), Block(16, 32, 2), nn.Upsample(scale_factor=1.5, mode="bilinear")),
        *(
            nn.AvgPool2d(2, ceil_mode=True),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
            nn.Linear(32, 10),
        ),
    )
    return torch, {
        "resnet": (
            resnet,
            [torch.randn(n, 3, h, w) for n, h, w in ((2, 40, 40), (1, 33, 57))],
            (0, 2, 3),
        ),
        "decoder": (
            Decoder(),
            [torch.randint(50, shape) for shape in ((2, 9), (1, 1), (3, 30))],
            (0, 1),
        ),
        "recurrent": (Recurrent(), [torch.randn(n, t, 3) for n, t in ((1, 4), (3, 9))], (0, 1)),
    }


@pytest.mark.peer
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("opset", [11, 14, 18])
@pytest.mark.parametrize("name", ["resnet", "decoder", "recurrent"])
def test_models_from_pytorch(name, opset):
    torch, models = torch_models()
    (model, inputs, axes), file = models[name], io.BytesIO()
    sizes = {"x": {axis: f"n{axis}" for axis in axes}}
    torch.onnx.export(
        model.eval(),
        inputs[0],
        file,
        input_names=["x"],
        dynamic_axes=sizes,
        opset_version=opset,
        dynamo=False,
    )
    sd = nd.import_onnx(file.getvalue(), trainable=True)
    again = export_model(sd)
    for x in inputs:
        (got,) = sd.output({"x": x.numpy()}).values()
        np.testing.assert_allclose(got, model(x).detach(), rtol=0, atol=1e-4)
        for source in (file.getvalue(), again):
            assert_matches(sd, source, {"x": x.numpy()})
    if x.is_floating_point():
        sd.set_loss_variables(sd.outputs())
        (want,) = torch.autograd.grad(model(x.requires_grad_()).sum(), x)
        np.testing.assert_allclose(
            sd.calculate_gradients({"x": x.detach().numpy()}, "x")["x"], want, rtol=0, atol=1e-4
        )
