"""Random numbers whose streams do not depend on the number of threads."""

from nd4py._core.publishing import publish as _publish
from nd4py.random._generator import Generator, default_rng
from nd4py.random._global import (
    beta,
    binomial,
    bytes,
    chisquare,
    choice,
    dirichlet,
    exponential,
    f,
    gamma,
    geometric,
    get_state,
    gumbel,
    hypergeometric,
    laplace,
    logistic,
    lognormal,
    logseries,
    multinomial,
    multivariate_normal,
    negative_binomial,
    noncentral_chisquare,
    noncentral_f,
    normal,
    pareto,
    permutation,
    poisson,
    power,
    rand,
    randint,
    randn,
    random,
    random_integers,
    random_sample,
    ranf,
    rayleigh,
    sample,
    seed,
    set_state,
    shuffle,
    standard_cauchy,
    standard_exponential,
    standard_gamma,
    standard_normal,
    standard_t,
    triangular,
    uniform,
    vonmises,
    wald,
    weibull,
    zipf,
)
from nd4py.random._legacy import RandomState


_ALTERNATIVES = {
    **dict.fromkeys(
        ("BitGenerator", "MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64", "bit_generator"),
        "every generator uses Threefry; use nd.random.default_rng(seed)",
    ),
    **dict.fromkeys(
        ("get_bit_generator", "set_bit_generator"),
        "every generator uses Threefry; use nd.random.get_state and nd.random.set_state",
    ),
    "SeedSequence": "seeds are always hashed; use nd.random.default_rng(seed).spawn(n)",
}
__all__ = _publish(globals(), omitted=_ALTERNATIVES)
