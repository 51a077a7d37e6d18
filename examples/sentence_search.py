"""Find sentences by their meaning, with MiniLM imported from ONNX.

It needs `pip install '.[onnx]' huggingface_hub "tokenizers>=1"` in a clone, and downloads 90 MB once.
"""

from __future__ import annotations

import sys
from typing import Any

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import nd4py as nd

MODEL = "Xenova/all-MiniLM-L6-v2"
PADDING = 0  # the token that fills a row up
SENTENCES = [
    "Knead the dough until it is smooth, and let it rise for an hour.",
    "The night train to the coast leaves from platform four.",
    "A fever that lasts three days should be seen by a doctor.",
    "Our team scored twice in the last five minutes.",
    "Prices rose faster than wages this year.",
    "The kitten fell asleep in a patch of sunlight.",
]


def load_encoder(trainable: bool = False) -> nd.SameDiff:
    """Import the model, and add the variable "embedding": the mean of its tokens, of length 1."""
    sd = nd.import_onnx(hf_hub_download(MODEL, "onnx/model.onnx"), trainable=trainable)
    is_token = sd.get_variable("attention_mask").astype(nd.float32)[..., None]
    total = nd.sum(sd.get_variable("last_hidden_state") * is_token, axis=1)
    embedding: Any = total / nd.linalg.vector_norm(total, axis=1, keepdims=True)
    embedding.rename("embedding")
    return sd


def tokenised(sentences: list[str]) -> dict[str, nd.NDArray]:
    """Return the model's inputs, padded to the longest sentence."""
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
    rows = [
        [token for token in tokenizer.encode(sentence).ids if token != PADDING]
        for sentence in sentences
    ]
    length = max(map(len, rows))
    ids = nd.asarray([row + [PADDING] * (length - len(row)) for row in rows])
    return {
        "input_ids": ids,
        "attention_mask": nd.asarray(ids != PADDING, nd.int64),
        "token_type_ids": ids * 0,
    }


def search(questions: list[str]) -> list[str]:
    """Return the closest of the sentences for each question."""
    sd = load_encoder()
    known, asked = (
        sd.output_single(tokenised(texts), "embedding") for texts in (SENTENCES, questions)
    )
    return [SENTENCES[place] for place in nd.argmax(asked @ known.T, axis=1).tolist()]


if __name__ == "__main__":
    questions = sys.argv[1:] or ["How do I bake bread?", "inflation", "Who won the match?"]
    for question, answer in zip(questions, search(questions), strict=True):
        print(f"{question}\n    {answer}")
