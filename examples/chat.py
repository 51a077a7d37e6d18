"""Chat with SmolLM2-135M-Instruct, a Llama-style decoder, straight from its safetensors.

    python examples/chat.py "Why is the sky blue?" [--bits 4] [--temperature 0]

Without a question it reads one from each line of the input. It needs
`pip install huggingface_hub "tokenizers>=1"`, and downloads 270 MB once.
"""

from __future__ import annotations

import argparse
import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import nd4py as nd

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONTEXT = 2048  # tokens that the cache holds


class Decoder:
    """The model, and the keys and values of the tokens that it has read."""

    def __init__(self, bits: int) -> None:
        self.config = json.loads(Path(hf_hub_download(REPOSITORY, "config.json")).read_text())
        self.weights: dict[str, Any] = {}
        stored: dict[str, Any] = nd.load_safetensors(
            hf_hub_download(REPOSITORY, "model.safetensors")
        )
        for name, w in stored.items():
            if name == "model.embed_tokens.weight":
                self.table = w
            if bits < 16 and w.ndim == 2:  # the table, which also gives the logits, keeps 8 bits
                own = 8 if "embed" in name else bits
                w = (*nd.quantize(w, own, 32), own)
            elif bits == 32 or w.ndim == 1:
                w = w.astype(nd.float32)
            self.weights[name.removeprefix("model.").removesuffix(".weight")] = w
        self.size = self.config["hidden_size"] // self.config["num_attention_heads"]
        shape = (2, self.config["num_key_value_heads"], CONTEXT, self.size)
        self.caches = [nd.zeros(shape, nd.float32) for _ in range(self.config["num_hidden_layers"])]
        self.length, self.step = 0, nd.jit(self._step, static_argnames="temperature")

    def _project(self, x: Any, name: str) -> Any:
        """Multiply by a matrix, or by the codes, scales, biases and bits of one."""
        w = self.weights[name]
        return nd.quantized_matmul(x, *w) if isinstance(w, tuple) else x @ w.T

    def _normalise(self, x: Any, name: str) -> Any:
        mean = (x * x).mean(-1, keepdims=True)
        return x / nd.sqrt(mean + self.config["rms_norm_eps"]) * self.weights[name]

    def _attend(self, x: Any, layer: str, cache: Any, places: Any) -> Any:
        half, shared = self.size // 2, self.config["num_key_value_heads"]
        heads = {"q": self.config["num_attention_heads"], "k": shared, "v": shared}
        angles = places[:, None, None, None] * self.config["rope_theta"] ** (
            -nd.arange(half) / half
        )
        cos, sin = nd.cos(angles).astype(nd.float32), nd.sin(angles).astype(nd.float32)
        q, k, v = (self._project(x, f"{layer}self_attn.{n}_proj") for n in "qkv")
        q, k = q.reshape(-1, heads["q"], 2, half), k.reshape(-1, shared, 2, half)
        q, k = (y * cos + y[:, :, ::-1] * nd.concat([-sin, sin], 2) for y in (q, k))
        q, k, v = (
            y.reshape(-1, heads[n], self.size).swapaxes(0, 1)
            for y, n in zip((q, k, v), "qkv", strict=True)
        )
        cache[:, :, places] = nd.stack([k, v])  # in place, also under jit
        keys, values = (cache[part, :, : places[-1] + 1] for part in (0, 1))
        y = nd.nn.dot_product_attention(q, keys, values, causal="lower_right")
        return self._project(
            y.swapaxes(0, 1).reshape(-1, heads["q"] * self.size), f"{layer}self_attn.o_proj"
        )

    def _step(self, ids: Any, start: Any, caches: list[Any], rng: Any, temperature: float) -> Any:
        """Read some tokens, and draw the next. It reads no shape, so one plan serves all lengths."""
        places = start + nd.cumsum(nd.ones_like(ids)) - 1
        x = self.table[ids].astype(nd.float32)
        for number, cache in enumerate(caches):
            layer = f"layers.{number}."
            x = x + self._attend(
                self._normalise(x, f"{layer}input_layernorm"), layer, cache, places
            )
            h = self._normalise(x, f"{layer}post_attention_layernorm")
            gate, up = (self._project(h, f"{layer}mlp.{n}_proj") for n in ("gate", "up"))
            x = x + self._project(nd.nn.silu(gate) * up, f"{layer}mlp.down_proj")
        logits = self._project(self._normalise(x[-1], "norm"), "embed_tokens")
        if temperature:  # the greatest of these follows the softmax
            logits = logits / temperature - nd.log(
                rng.standard_exponential(nd.size(logits), nd.float32)
            )
        return nd.argmax(logits)

    def generate(self, ids: list[int], most: int, temperature: float, rng: Any) -> Iterator[int]:
        """Yield the tokens that follow. The last of them is not in the cache yet."""
        for _ in range(min(most, CONTEXT - self.length - len(ids) + 1)):
            token = int(self.step(nd.asarray(ids), self.length, self.caches, rng, temperature))
            self.length, ids = self.length + len(ids), [token]
            yield token
            if token == self.config["eos_token_id"]:
                return


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("questions", nargs="*")
    parser.add_argument("--bits", type=int, choices=(4, 8, 16, 32), default=16)
    parser.add_argument(
        "--temperature", type=float, default=0.3, help="0 takes the likeliest token"
    )
    parser.add_argument("--tokens", type=int, default=200, help="the most in one answer")
    parser.add_argument("--seed", type=int)
    options = parser.parse_args()
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json")).compile()
    decoder, rng = Decoder(options.bits), nd.random.default_rng(options.seed)
    unread: list[int] = []

    def encode(text: str, is_plain: bool = False) -> list[int]:
        """Nothing in plain text counts as a special token."""
        return list(tokenizer.encode(text, encode_special_tokens=is_plain).ids)

    for question in options.questions or map(str.strip, sys.stdin):
        turn = encode("<|im_start|>user\n") + encode(question, True)
        turn += encode("<|im_end|>\n<|im_start|>assistant\n")
        stream, times = tokenizer.decode_stream(skip_special_tokens=True), []
        for token in decoder.generate(unread + turn, options.tokens, options.temperature, rng):
            print(stream.step(token) or "", end="", flush=True)
            times.append(time.perf_counter())
        if not times:
            sys.exit(f"The conversation is longer than {CONTEXT} tokens.")
        unread = [token, *encode("<|im_end|>" * (token != decoder.config["eos_token_id"]) + "\n")]
        print()
        if len(times) > 2:  # the first two wait for the prompt and for compiling
            print(
                f"({(len(times) - 2) / (times[-1] - times[1]):.0f} tokens a second)",
                file=sys.stderr,
            )


if __name__ == "__main__":
    main()
