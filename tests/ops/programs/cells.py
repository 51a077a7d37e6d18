"""Counts and measures the bright cells in a micrograph."""

from collections import deque

import numpy as np

height, width = 48, 64
yy, xx = np.mgrid[:height, :width]
rgb = np.zeros((height, width, 3), np.uint8)
rgb[...] = (20 + xx // 4 + (xx * 7 + yy * 13) % 9)[..., np.newaxis]
for cy, cx, r in [(10, 12, 5), (30, 20, 8), (14, 45, 6), (38, 52, 4)]:
    rgb[(yy - cy) ** 2 + (xx - cx) ** 2 <= r**2] += np.array([90, 170, 60], dtype=np.uint8)
with open("cells.ppm", "wb") as f:
    f.write(b"P6\n%d %d\n255\n" % (width, height))
    rgb.tofile(f)
with open("cells.ppm", "rb") as f:
    size = [f.readline() for _ in range(3)][1]
    image = np.fromfile(f, dtype=np.uint8).reshape(*map(int, size.split()[::-1]), -1)

gray = np.dot(image[..., :3], [0.299, 0.587, 0.114])
kernel = np.outer(*2 * [np.array([1, 2, 1]) / 4])
padded = np.pad(array=gray, pad_width=1, mode="reflect")
smooth = sum(w * padded[i : i + height, j : j + width] for (i, j), w in np.ndenumerate(kernel))
smooth = np.clip(smooth, a_min=0, a_max=255).round().astype("uint8")

counts, _ = np.histogram(smooth.ravel(), bins=256, range=(0, 256))
p = counts / counts.sum()
below, moment = np.cumsum(p), np.cumsum(p * np.arange(256))
with np.errstate(divide="ignore", invalid="ignore"):
    between = (moment[-1] * below - moment) ** 2 / (below * (1 - below))
level = np.nanargmax(np.where((below > 0.01) & (below < 0.99), between, np.nan).round(6))
mask = smooth > level
print("Otsu level %d, %.1f%% foreground" % (level, 100 * mask.mean()))  # noqa: UP031

labels = np.zeros_like(mask, dtype=np.int32)
for seed in map(tuple, np.argwhere(mask)):
    if labels[seed]:
        continue
    labels[seed] = label = labels.max() + 1
    queue = deque([seed])
    while queue:
        y, x = queue.popleft()
        for v, u in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)):
            if 0 <= v < height and 0 <= u < width and mask[v, u] and not labels[v, u]:
                labels[v, u] = label
                queue.append((v, u))

inner = np.logical_and.reduce([np.roll(mask, s, axis=a) for s in (1, -1) for a in (0, 1)])
for label in range(1, labels.max() + 1):
    points = np.transpose(np.nonzero(labels == label))
    axes = 4 * np.sqrt(np.linalg.eigvalsh(np.cov(points.T)))
    rim = np.sum((labels == label) & ~inner)
    print(label, len(points), rim, points.mean(axis=0).round(1), axes.round(2), points.min(0))
print(dict(zip(*(part.tolist() for part in np.unique(labels, return_counts=True)), strict=True)))

gy, gx = np.gradient(smooth.astype(np.float32))
edges = np.hypot(gx, gy)
print(edges.dtype, f"{edges.max():.2f}", *np.unravel_index(smooth.argmax(), smooth.shape))
equalised = (255 * below).astype(np.uint8)[smooth]
print(smooth.reshape(6, 8, 8, 8).max(axis=(1, 3)), np.rot90(labels)[::16, ::12], sep="\n")
np.savez(
    "cells.npz",
    labels=labels,
    bits=np.packbits(mask),
    flat=equalised // 8,
    tint=np.dstack([mask] * 3) * image,
)
