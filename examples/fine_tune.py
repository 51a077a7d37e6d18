"""Fine-tune the imported MiniLM to tell praise from complaints, and export the result to ONNX.

It needs what sentence_search.py needs. The sentences are made up, and their labels model-labelled.
"""

from __future__ import annotations

import sys
from typing import Any

from sentence_search import load_encoder, tokenised

import nd4py as nd

THINGS = ["The soup", "This hotel", "My new phone", "The concert"]
VERDICTS = {"was wonderful": 1, "made my day": 1, "was a waste of money": 0, "let me down": 0}


def fine_tune(epochs: int = 4) -> tuple[nd.SameDiff, list[float]]:
    """Return the trained graph, whose output is "praise", and the mean loss of each epoch."""
    sd = load_encoder(trainable=True)
    sd.rng = nd.random.default_rng(0)
    sd.convert_to_constant("embeddings.word_embeddings.weight")  # half of all weights
    head = sd.var("head", nd.train.init.xavier_uniform, nd.float32, (384, 1))
    logits: Any = 10 * (sd.get_variable("embedding") @ head)[:, 0]
    praise: Any = nd.nn.sigmoid(logits)
    sd.set_outputs(praise.rename("praise"))
    sd.set_loss_variables(
        nd.loss.sigmoid_cross_entropy(sd.placeholder("label", nd.float32, (None,)), logits)
    )

    data = tokenised([f"{thing} {verdict}." for thing in THINGS for verdict in VERDICTS])
    data["label"] = nd.asarray([*VERDICTS.values()] * len(THINGS))
    history = sd.fit(data, updater=nd.train.AdamW(5e-5), epochs=epochs, batch_size=8)
    return sd, list(history.loss_curve)


if __name__ == "__main__":
    path = sys.argv[1] if sys.argv[1:] else "praise.onnx"
    graph, losses = fine_tune()
    print("loss by epoch:", ", ".join(f"{loss:.3f}" for loss in losses))
    unseen = ["The museum was a delight.", "The delivery was dreadful."]
    for sentence, chance in zip(
        unseen, graph.output(tokenised(unseen))["praise"].tolist(), strict=True
    ):
        print(f"{chance:.0%} praise: {sentence}")
    graph.to_onnx(path)
    print(f"wrote {path}")
