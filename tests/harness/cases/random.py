"""The rows of the draws, with Threefry written again from its paper. `test_random.py` has the statistics."""

import numpy as np
from opinfo import Call, OpInfo, RandomInput

import nd4py as nd

KEY = np.array([1, 2**64 - 2, 3**40, 4], np.uint64)
ROTATIONS = [(14, 16), (52, 57), (23, 40), (5, 37), (25, 33), (46, 12), (58, 22), (32, 32)]
MASK = 2**64 - 1


def threefry(counter, key):
    keys = [*key, 0x1BD11BDAA9FC1A22 ^ key[0] ^ key[1] ^ key[2] ^ key[3]]
    x = [(a + b) & MASK for a, b in zip(counter, key, strict=True)]
    for turn in range(20):
        partners = (3, 1) if turn % 2 else (1, 3)
        for i, j, bits in zip((0, 2), partners, ROTATIONS[turn % 8], strict=True):
            x[i] = (x[i] + x[j]) & MASK
            x[j] = (x[j] << bits & MASK | x[j] >> 64 - bits) ^ x[i]
        if turn % 4 == 3:
            step = turn // 4 + 1
            x = [(x[i] + keys[(step + i) % 5] + step * (i == 3)) & MASK for i in range(4)]
    return x


def words(key, count, purpose=0):
    blocks = [threefry([place, 0, purpose, 0], key.tolist()) for place in range(count // 4 + 1)]
    return np.array(blocks, np.uint64).ravel()[:count]


def bits(key, like):
    return words(key, like.size).reshape(like.shape)


def uniform(key, like, dtype):
    if dtype is nd.float64:
        return (bits(key, like) >> 11) * 2.0**-53
    halves = words(key, like.size).view(np.uint32)[: like.size].reshape(like.shape)
    return ((halves >> 8) * 2.0**-24).astype(np.float32)


def normal(key, like, dtype):
    drawn = words(key, like.size + 1).view(f"u{dtype.width}")
    first, second = drawn[: like.size + like.size % 2].reshape(-1, 2).T
    if dtype is nd.float64:
        unit, part = (first + 0.5) / 2.0**64, (second >> 12) / 2.0**52
    else:
        unit, part = (first + (second & 0xFC | 2) / 256) / 2.0**32, (second >> 8) / 2.0**24
    angle = (part - 0.5) * np.pi / 2
    angle = np.where(second & 1, np.pi / 2 - angle, angle) + (second & 2) * np.pi / 2
    pairs = np.sqrt(-2 * np.log(unit)) * np.exp(1j * angle)
    return pairs.view(float)[: like.size].reshape(like.shape).astype(dtype.dtype)


def integers(key, like, least, most, dtype):
    """None of the rows' words is among the few that are refused."""
    count = np.asarray(most - least + 1, object)
    halves = words(key, like.size, 3).view(np.uint32)[: like.size].reshape(like.shape)
    short, long = halves.astype(object) * count >> 32, bits(key, like).astype(object) * count >> 64
    return (np.where(count <= 2**26, short, long).astype(np.int64) + least).astype(dtype.dtype)


def permutation(key, like):
    order, places = [], np.arange(like.size)
    for place, other in enumerate(integers(key, places, 0, places, nd.int64)):
        order.append(place)
        order[place], order[other] = order[other], place
    return np.array(order, np.int64).reshape(like.shape)


def choice(key, like, p, replace):
    left, chosen = p.copy(), []
    for u in uniform(key, like, nd.float64).ravel():
        chosen.append(np.searchsorted(left.cumsum(), u * left.sum(), "right"))
        left[chosen[-1]] *= replace
    return np.array(chosen, np.int64).reshape(like.shape)


def certain(function):
    """The oracle for parameters that leave nothing to chance."""
    return lambda _key, like, *rest, dtype: np.full(like.shape, function(*rest), dtype.dtype)


def draws(oracle, *parameters, settings=({},), shapes=((3, 3), (0, 3), (211, 3))):
    calls = (
        Call(KEY, RandomInput(*shape), *parameters, only=(nd.int8,), **chosen)
        for shape in shapes
        for chosen in settings
    )
    return OpInfo(oracle, *calls)


FLOATS = [{"dtype": nd.float32}, {"dtype": nd.float64}]
COUNTS = [{"dtype": nd.int64}]

# fmt: off
OPS = {
    "random_bits": draws(bits),
    "random_uniform": draws(uniform, settings=FLOATS),
    "random_normal": draws(normal, settings=FLOATS),
    "random_exponential": draws(lambda *x, dtype: -np.log((bits(*x) + 0.5) / 2.0**64), settings=FLOATS[1:]),
    "random_integers": draws(integers, (-5, -(10**9), 7), 100, settings=[*COUNTS, {"dtype": nd.int32}]),
    "random_permutation": draws(permutation),
    "random_choice": draws(choice, np.arange(16.0), settings=[{"replace": True}, {"replace": False}], shapes=[(3, 4)]),
    "random_truncated_normal": draws(certain(np.minimum), 1e20, np.inf, settings=FLOATS),
    "random_gamma": draws(certain(np.positive), (0, 1e100, 0), settings=FLOATS[1:]),
    "random_poisson": draws(certain(np.positive), 0.0, settings=COUNTS),
    "random_binomial": draws(certain(np.multiply), (3, 4, 50), (1.0, 0.0, 1.0), settings=COUNTS),
}
# fmt: on

# A cosine near its zero has the error of its angle.
CANCELS = "random_normal"
