"""The methods of one `RandomState`, as the functions of `nd.random`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, ParamSpec

from nd4py.random._legacy import RandomState

P = ParamSpec("P")

_STATE = RandomState()


def _make_function(method: Callable[P, Any]) -> Callable[P, Any]:
    """Return a function that pickles by its name. The bound method would take a copy of the state along."""

    @functools.wraps(method)
    def call(*args: P.args, **kwargs: P.kwargs) -> Any:
        return method(*args, **kwargs)

    call.__qualname__ = call.__name__
    return call


beta = _make_function(_STATE.beta)
binomial = _make_function(_STATE.binomial)
bytes = _make_function(_STATE.bytes)
chisquare = _make_function(_STATE.chisquare)
choice = _make_function(_STATE.choice)
dirichlet = _make_function(_STATE.dirichlet)
exponential = _make_function(_STATE.exponential)
f = _make_function(_STATE.f)
gamma = _make_function(_STATE.gamma)
geometric = _make_function(_STATE.geometric)
get_state = _make_function(_STATE.get_state)
gumbel = _make_function(_STATE.gumbel)
hypergeometric = _make_function(_STATE.hypergeometric)
laplace = _make_function(_STATE.laplace)
logistic = _make_function(_STATE.logistic)
lognormal = _make_function(_STATE.lognormal)
logseries = _make_function(_STATE.logseries)
multinomial = _make_function(_STATE.multinomial)
multivariate_normal = _make_function(_STATE.multivariate_normal)
negative_binomial = _make_function(_STATE.negative_binomial)
noncentral_chisquare = _make_function(_STATE.noncentral_chisquare)
noncentral_f = _make_function(_STATE.noncentral_f)
normal = _make_function(_STATE.normal)
pareto = _make_function(_STATE.pareto)
permutation = _make_function(_STATE.permutation)
poisson = _make_function(_STATE.poisson)
power = _make_function(_STATE.power)
rand = _make_function(_STATE.rand)
randint = _make_function(_STATE.randint)
randn = _make_function(_STATE.randn)
random = _make_function(_STATE.random)
random_integers = _make_function(_STATE.random_integers)
random_sample = _make_function(_STATE.random_sample)
rayleigh = _make_function(_STATE.rayleigh)
seed = _make_function(_STATE.seed)
set_state = _make_function(_STATE.set_state)
shuffle = _make_function(_STATE.shuffle)
standard_cauchy = _make_function(_STATE.standard_cauchy)
standard_exponential = _make_function(_STATE.standard_exponential)
standard_gamma = _make_function(_STATE.standard_gamma)
standard_normal = _make_function(_STATE.standard_normal)
standard_t = _make_function(_STATE.standard_t)
triangular = _make_function(_STATE.triangular)
uniform = _make_function(_STATE.uniform)
vonmises = _make_function(_STATE.vonmises)
wald = _make_function(_STATE.wald)
weibull = _make_function(_STATE.weibull)
zipf = _make_function(_STATE.zipf)
ranf = sample = random_sample
