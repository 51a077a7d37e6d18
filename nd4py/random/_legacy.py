"""`RandomState`: NumPy's older interface, on top of a generator's methods."""

from __future__ import annotations

import functools
import inspect
import numbers
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec

from nd4py._core.arrays.lib import NDArray, Operand, next_level
from nd4py._core.dtypes import DataType
from nd4py._core.errors import GraphError
from nd4py._ir.trace_stack import traces
from nd4py._prims.logic import isfinite
from nd4py._prims.opdef import ArrayLike, DType, Ints
from nd4py._prims.shape import cast
from nd4py.random import _samplers
from nd4py.random._arguments import check_parameter, require
from nd4py.random._generator import Generator
from nd4py.random._sampling import scale_and_shift
from nd4py.random._stream import KeyStream, check_state, make_state

P = ParamSpec("P")
_DOUBLE = DataType.DOUBLE


def _unwrap_scalar(x: Any, size: Any) -> Any:
    """Return a Python number for a lone number that has a value."""
    return x.item() if size is None and type(x) is NDArray and not x.ndim else x


def _call_as(name: str, method: Callable[..., Any], *args: Any) -> Any:
    """Call a generator's method, and make its errors name the function that the user called."""
    try:
        return method(*args)
    except (TypeError, ValueError) as error:
        own, _, rest = str(error).partition(": ")
        if own == method.__name__:
            error.args = (f"{name}: {rest}",)
        raise


def _adapt(
    method: Callable[Concatenate[Generator, P], Any],
) -> Callable[Concatenate[RandomState, P], Any]:
    """Return a generator's method as one of `RandomState`."""
    names = list(inspect.signature(method).parameters)[1:]
    place = names.index("size") if "size" in names else len(names)

    @functools.wraps(method)
    def call(self: RandomState, /, *args: P.args, **kwargs: P.kwargs) -> Any:
        x = method(self._generator, *args, **kwargs)
        if "dtype" in kwargs or "out" in kwargs:
            return x
        return _unwrap_scalar(x, args[place] if place < len(args) else kwargs.get("size"))

    call.__qualname__ = f"RandomState.{method.__name__}"
    call.__doc__ = (method.__doc__ or "").replace("default_rng(0)", "RandomState(0)")
    return call


class _Borrower(Generator):
    """A generator that takes its keys from another stream."""

    def __init__(self, owner: KeyStream) -> None:
        self._next_traced_key = owner._next_traced_key  # type: ignore[method-assign]


class RandomState(KeyStream):
    """A generator with the methods of NumPy's `RandomState`. Its numbers are not NumPy's.

    Without `size`, a lone number comes as a Python number, unless it is traced.

    >>> type(nd.random.RandomState(0).randint(10))
    <class 'int'>
    """

    _CALLER = "RandomState"

    def __init__(self, seed: Any = None) -> None:
        super().__init__(seed)
        self._generator = _Borrower(self)

    def __repr__(self) -> str:
        return f"<nd4py.random.RandomState after {self._keys.draws} draws>"

    def _restart(self, name: str, state: dict[str, Any]) -> None:
        """Take on a state, at this point among the samples of any function that is being traced."""
        if traces.body is not None:
            raise GraphError(
                f"{name}: must be called outside the functions of nd.cond and of loops, which are traced "
                "once however often they run, got a call inside one"
            )
        earlier = KeyStream(0)
        earlier._keys = self._keys
        self.state = state
        # Outside a trace, no trace repeats this call, not even one that another thread has open.
        self._level = next_level() if traces.open else 0
        if captures := getattr(traces.mode, "captures", None):
            # A plan cannot set a state, so nd.jit must run the function again for the next call.
            captures._foreign.is_unrepeatable = True
            # The samples so far are made later, but belong to the state that has just ended.
            sources = captures._graph.key_sources
            sources.update(
                {k: earlier._next_key for k, x in sources.items() if x == self._next_key}
            )

    def seed(self, seed: Any = None) -> None:
        """Start the stream of a seed: an integer from 0 up, a sequence of them, or None for a fresh one.

        >>> nd.random.seed(1)
        >>> nd.random.rand() == nd.random.RandomState(1).rand()
        True
        """
        self._restart("seed", make_state("seed", seed))

    def get_state(self, legacy: bool = True) -> dict[str, Any]:
        """Return the state for `set_state`. It is a dict that JSON can hold, whatever `legacy` says.

        >>> nd.random.get_state()["algorithm"]
        'threefry4x64-20'
        """
        return self.state

    def set_state(self, state: dict[str, Any]) -> None:
        """Go back to a state that `get_state` gave.

        >>> saved, x = nd.random.get_state(), nd.random.rand()
        >>> nd.random.set_state(saved)
        >>> nd.random.rand() == x
        True
        """
        check_state("set_state", state)
        self._restart("set_state", state)

    def random_sample(self, size: Ints | None = None) -> Any:
        """Return numbers from 0 up to, but not including, 1.

        >>> 0 <= nd.random.random_sample() < 1
        True
        """
        if size is None and not traces.open:
            return self._keys.draw_float(_samplers.random_uniform)
        return _unwrap_scalar(_call_as("random_sample", self._generator.random, size), size)

    def rand(self, *sizes: int) -> Any:
        """Return numbers from 0 up to 1, in an array whose shape is the arguments.

        >>> nd.random.rand(2, 3).shape
        (2, 3)
        """
        if not (sizes or traces.open):
            return self._keys.draw_float(_samplers.random_uniform)
        size = sizes or None
        return _unwrap_scalar(_call_as("rand", self._generator.random, size), size)

    def randn(self, *sizes: int) -> Any:
        """Return standard normal numbers, in an array whose shape is the arguments.

        >>> nd.random.randn(2, 3).shape
        (2, 3)
        """
        if not (sizes or traces.open):
            return self._keys.draw_float(_samplers.random_normal)
        size = sizes or None
        return _unwrap_scalar(_call_as("randn", self._generator.standard_normal, size), size)

    def randint(
        self,
        low: ArrayLike,
        high: ArrayLike | None = None,
        size: Ints | None = None,
        dtype: DType = int,
    ) -> Any:
        """Return integers from `low` up to, but not including, `high`; or from 0 up to `low`.

        >>> nd.random.randint(3, 4)
        3
        """
        wanted = DataType.INT64 if dtype is int else dtype
        x = _call_as("randint", self._generator.integers, low, high, size, wanted)
        return _unwrap_scalar(x, size) if dtype is int or dtype is bool else x

    def random_integers(
        self, low: ArrayLike, high: ArrayLike | None = None, size: Ints | None = None
    ) -> Any:
        """Return integers from `low` to `high`, both included; or from 1 to `low`.

        >>> nd.random.random_integers(1)
        1
        """
        low, high = (1, low) if high is None else (low, high)
        x = _call_as(
            "random_integers", self._generator.integers, low, high, size, DataType.INT64, True
        )
        return _unwrap_scalar(x, size)

    def uniform(self, low: ArrayLike = 0.0, high: ArrayLike = 1.0, size: Ints | None = None) -> Any:
        """Return numbers between `low` and `high`, which may come in either order.

        >>> 1 <= nd.random.uniform(2, 1) <= 2
        True
        """
        if type(low) in (float, int) and type(high) in (float, int) and low <= high:
            return _unwrap_scalar(self._generator.uniform(low, high, size), size)
        name = "uniform"
        low, high = check_parameter(name, "low", low), check_parameter(name, "high", high)
        key, like = self._generator._start_sample(name, size, low, high)
        width = cast(high, _DOUBLE) - low
        width = require(name, "high - low must be finite", width, isfinite(width))
        noise = _samplers.random_uniform(key, like, _DOUBLE)
        return _unwrap_scalar(scale_and_shift(noise, width, low), size)

    def choice(
        self, a: Any, size: Ints | None = None, replace: bool = True, p: ArrayLike | None = None
    ) -> Any:
        """Return elements of `a`, or numbers below an integer `a`, with probabilities `p`.

        Without `size`, `a` may be a sequence of anything, such as strings.

        >>> nd.random.choice(["heads", "tails"], p=[0, 1])
        'tails'
        """
        is_list = size is None and isinstance(a, list | tuple)
        if is_list and not all(isinstance(x, numbers.Number | Operand | list | tuple) for x in a):
            return a[self._generator.choice(len(a), None, replace, p)]
        x = self._generator.choice(a, size, replace, p)
        return _unwrap_scalar(x, size) if is_list or isinstance(a, numbers.Integral | range) else x

    beta = _adapt(Generator.beta)
    binomial = _adapt(Generator.binomial)
    bytes = _adapt(Generator.bytes)
    chisquare = _adapt(Generator.chisquare)
    dirichlet = _adapt(Generator.dirichlet)
    exponential = _adapt(Generator.exponential)
    f = _adapt(Generator.f)
    gamma = _adapt(Generator.gamma)
    geometric = _adapt(Generator.geometric)
    gumbel = _adapt(Generator.gumbel)
    hypergeometric = _adapt(Generator.hypergeometric)
    laplace = _adapt(Generator.laplace)
    logistic = _adapt(Generator.logistic)
    lognormal = _adapt(Generator.lognormal)
    logseries = _adapt(Generator.logseries)
    multinomial = _adapt(Generator.multinomial)
    multivariate_normal = _adapt(Generator.multivariate_normal)
    negative_binomial = _adapt(Generator.negative_binomial)
    noncentral_chisquare = _adapt(Generator.noncentral_chisquare)
    noncentral_f = _adapt(Generator.noncentral_f)
    normal = _adapt(Generator.normal)
    pareto = _adapt(Generator.pareto)
    permutation = _adapt(Generator.permutation)
    poisson = _adapt(Generator.poisson)
    power = _adapt(Generator.power)
    random = _adapt(Generator.random)
    rayleigh = _adapt(Generator.rayleigh)
    shuffle = _adapt(Generator.shuffle)
    standard_cauchy = _adapt(Generator.standard_cauchy)
    standard_exponential = _adapt(Generator.standard_exponential)
    standard_gamma = _adapt(Generator.standard_gamma)
    standard_normal = _adapt(Generator.standard_normal)
    standard_t = _adapt(Generator.standard_t)
    triangular = _adapt(Generator.triangular)
    vonmises = _adapt(Generator.vonmises)
    wald = _adapt(Generator.wald)
    weibull = _adapt(Generator.weibull)
    zipf = _adapt(Generator.zipf)
