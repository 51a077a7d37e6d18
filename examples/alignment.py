"""Align two texts with the fewest edits, by dynamic programming in a script."""

from __future__ import annotations

from typing import Any

import nd4py as nd

GAP = ord("-")


@nd.script
def align(a: Any, b: Any) -> tuple[int, list[tuple[int, int]]]:
    """Return the edit distance of two vectors of character codes, and the pairs that attain it."""
    cost = nd.empty((len(a) + 1, len(b) + 1), nd.int64)
    cost[:, 0], cost[0] = nd.arange(len(a) + 1), nd.arange(len(b) + 1)
    for i in range(len(a)):
        for j in range(len(b)):
            cost[i + 1, j + 1] = min(
                cost[i, j] + (a[i] != b[j]), cost[i, j + 1] + 1, cost[i + 1, j] + 1
            )

    i, j, pairs = len(a), len(b), []
    while i or j:
        if i and j and cost[i, j] == cost[i - 1, j - 1] + (a[i - 1] != b[j - 1]):
            i, j = i - 1, j - 1
            pairs.append((int(a[i]), int(b[j])))
        elif i and cost[i, j] == cost[i - 1, j] + 1:
            i -= 1
            pairs.append((int(a[i]), GAP))
        else:
            j -= 1
            pairs.append((GAP, int(b[j])))
    return int(cost[-1, -1]), pairs[::-1]


def main() -> None:
    texts = "a kitten sat on the mat", "sitting on that mat"
    distance, pairs = align(*(nd.array(list(map(ord, text))) for text in texts))
    for codes in zip(*pairs, strict=True):
        print("".join(map(chr, codes)))
    print(distance, "edits")


if __name__ == "__main__":
    main()
