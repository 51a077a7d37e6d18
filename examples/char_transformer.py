"""Teach a small transformer to continue text, a character at a time, with `grad` and an updater.

The text is lines such as "3+4=seven.", so what the model writes is right or wrong.
"""

from __future__ import annotations

from typing import Any

from tqdm import trange

import nd4py as nd

WORDS = "zero one two three four five six seven eight nine".split()  # noqa: SIM905
LINES = [f"{a}+{b}={WORDS[a + b]}." for a in range(10) for b in range(10 - a)]
ALPHABET = sorted(set("".join(LINES)))
CONTEXT, WIDTH, HEADS, LAYERS = 10, 32, 4, 2
STEPS, BATCH = 600, 32

Params = dict[str, Any]


def encoded(line: str) -> list[int]:
    """Return the numbers of the characters, padded with full stops."""
    return [ALPHABET.index(c) for c in line.ljust(CONTEXT + 1, ".")]


def initial(rng: nd.random.Generator) -> Params:
    """Return random weights."""

    def matrix(*shape: int) -> nd.NDArray:
        return nd.train.init.xavier_normal(shape, nd.float32, rng)

    shapes = {"qkv": (1, 3), "mix": (1, 1), "up": (1, 4), "down": (4, 1)}
    return {
        "letters": matrix(len(ALPHABET), WIDTH),
        "places": matrix(CONTEXT, WIDTH),
        "layers": [
            {name: matrix(m * WIDTH, n * WIDTH) for name, (m, n) in shapes.items()}
            for _ in range(LAYERS)
        ],
        "out": matrix(WIDTH, len(ALPHABET)),
    }


@nd.jit
def next_logits(params: Params, text: Any) -> Any:
    """Return, at each place of each line, the logits of the character after it."""
    x = nd.nn.embedding(text, params["letters"]) + params["places"]
    for layer in params["layers"]:
        qkv = nd.nn.layer_norm(x, WIDTH) @ layer["qkv"]
        q, k, v = nd.unstack(
            qkv.reshape(-1, CONTEXT, 3, HEADS, WIDTH // HEADS).transpose(2, 0, 3, 1, 4)
        )
        heard = nd.nn.dot_product_attention(q, k, v, causal=True)
        x += heard.transpose(0, 2, 1, 3).reshape(x.shape) @ layer["mix"]
        x += nd.nn.gelu(nd.nn.layer_norm(x, WIDTH) @ layer["up"]) @ layer["down"]
    return nd.nn.layer_norm(x, WIDTH) @ params["out"]


def loss(params: Params, text: Any) -> Any:
    """Return how badly each character is foreseen."""
    return nd.loss.sparse_softmax_cross_entropy(text[:, 1:], next_logits(params, text[:, :-1]))


def continued(params: Params, prompts: list[str]) -> list[str]:
    """Return each of the equally long prompts with its likeliest characters after it."""
    text = nd.asarray([encoded(prompt) for prompt in prompts])
    for place in range(len(prompts[0]), CONTEXT + 1):
        text[:, place] = next_logits(params, text[:, :-1])[:, place - 1].argmax(axis=-1)
    return ["".join(ALPHABET[c] for c in line).rstrip(".") + "." for line in text.tolist()]


def main() -> None:
    """Train, and let the model finish every line."""
    rng, text = nd.random.default_rng(0), nd.asarray([encoded(line) for line in LINES])
    updater = nd.train.AdamW(nd.train.CosineSchedule(1e-2, STEPS, warmup=30), clip_global_norm=1)

    @nd.jit
    def step(params: Params, state: Any, batch: Any) -> Any:
        return updater.update(params, nd.grad(loss)(params, batch), state)

    params = initial(rng)
    state = updater.init(params)
    for _ in trange(STEPS, disable=None):
        params, state = step(params, state, rng.choice(text, BATCH))
    written = continued(params, [line[:4] for line in LINES])
    print(*written[::7])
    print(f"right lines: {sum(map(str.__eq__, written, LINES))} of {len(LINES)}")


if __name__ == "__main__":
    main()
