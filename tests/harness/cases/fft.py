"""The rows of nd.fft and of the op behind it."""

import numpy as np
from opinfo import Call, OpInfo, RandomInput
from support import ALL, COMPLEXES, REALS

import nd4py as nd


def fourier(x, name, axes, real, inverse, norm, n=None):
    """From NumPy's transforms of one axis."""
    *others, last = axes
    whole = np.fft.ifftn if inverse else np.fft.fftn
    if real == "output":
        half = np.fft.irfft if inverse else np.fft.hfft
        return half(whole(x, axes=others, norm=norm), n, last, norm)
    if real == "input":
        return whole(
            (np.fft.ihfft if inverse else np.fft.rfft)(x, None, last, norm), None, others, norm
        )
    return whole(x, axes=axes, norm=norm)


def primitive(real, inverse, **more):
    only = REALS if real == "input" else ALL
    settings = {"name": "fft", "axes": (2, 1), "norm": "backward"} | more
    return Call(RandomInput(2, 4, 3), only=only, real=real, inverse=inverse, **settings)


OPS = {
    "fourier": OpInfo(
        fourier,
        *(
            primitive(real, inverse)
            for real in ("neither", "input", "output")
            for inverse in (0, 1)
        ),
        primitive("output", True, n=7, norm="ortho"),
        takes=(nd.float32, nd.float64, *COMPLEXES),
        roundings=32,
    )
}


def row(name, *calls):
    def oracle(x, **settings):
        return getattr(np.fft, name)(x if x.dtype.kind in "fc" else x.astype(float), **settings)

    return OpInfo(
        oracle, *calls, takes=REALS if name.startswith(("r", "ih")) else ALL, roundings=32
    )


def one_axis():
    return (
        Call(RandomInput(2, 6)),
        Call(RandomInput(5, 2), n=8, axis=0, norm="ortho"),
        Call(RandomInput(7), n=3, norm="forward"),
        Call(RandomInput(0, 3)),
    )


def several_axes():
    return (
        Call(RandomInput(2, 3, 4)),
        Call(RandomInput(3, 2, 4), s=(3, 5), axes=(-1, 0), norm="ortho"),
    )


def shifts():
    return (Call(RandomInput(4, 5)), Call(RandomInput(3, 5), axes=-1), Call(RandomInput(1, 0)))


def frequencies(oracle):
    """The array gives only the count, which a graph may not know."""
    return OpInfo(
        lambda x, **settings: oracle(len(x), **settings),
        *(Call(RandomInput(n), d=0.3, smooth=False, only=[nd.float64]) for n in (1, 6, 7)),
        through=lambda function, x, **settings: function(nd.size(x), **settings),
    )


FUNCTIONS = {
    f"fft.{name}": row(name, *calls())
    for names, calls in [
        ("fft ifft rfft irfft hfft ihfft", one_axis),
        ("fftn ifftn rfftn irfftn fft2 ifft2 rfft2 irfft2", several_axes),
    ]
    for name in names.split()
} | {
    "fft.fftshift": OpInfo(np.fft.fftshift, *shifts()),
    "fft.ifftshift": OpInfo(np.fft.ifftshift, *shifts()),
    "fft.fftfreq": frequencies(np.fft.fftfreq),
    "fft.rfftfreq": frequencies(np.fft.rfftfreq),
}

# Each coefficient is a sum over all inputs.
CANCELS = "fourier fft.*fft fft.*fft[2n]"
