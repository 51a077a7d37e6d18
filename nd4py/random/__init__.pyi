# `make generate` writes this file from the source's annotations.
# mypy: disable-error-code="overload-overlap, overload-cannot-match"
import builtins as _builtins
import collections.abc as _abc
import typing as _typing

import nd4py as _nd
from nd4py._core import typing as _types

from nd4py.random._generator import Generator as Generator
from nd4py.random._generator import default_rng as default_rng
from nd4py.random._global import beta as beta
from nd4py.random._global import binomial as binomial
from nd4py.random._global import bytes as bytes
from nd4py.random._global import chisquare as chisquare
from nd4py.random._global import choice as choice
from nd4py.random._global import dirichlet as dirichlet
from nd4py.random._global import exponential as exponential
from nd4py.random._global import f as f
from nd4py.random._global import gamma as gamma
from nd4py.random._global import geometric as geometric
from nd4py.random._global import get_state as get_state
from nd4py.random._global import gumbel as gumbel
from nd4py.random._global import hypergeometric as hypergeometric
from nd4py.random._global import laplace as laplace
from nd4py.random._global import logistic as logistic
from nd4py.random._global import lognormal as lognormal
from nd4py.random._global import logseries as logseries
from nd4py.random._global import multinomial as multinomial
from nd4py.random._global import multivariate_normal as multivariate_normal
from nd4py.random._global import negative_binomial as negative_binomial
from nd4py.random._global import noncentral_chisquare as noncentral_chisquare
from nd4py.random._global import noncentral_f as noncentral_f
from nd4py.random._global import normal as normal
from nd4py.random._global import pareto as pareto
from nd4py.random._global import permutation as permutation
from nd4py.random._global import poisson as poisson
from nd4py.random._global import power as power
from nd4py.random._global import rand as rand
from nd4py.random._global import randint as randint
from nd4py.random._global import randn as randn
from nd4py.random._global import random as random
from nd4py.random._global import random_integers as random_integers
from nd4py.random._global import random_sample as random_sample
from nd4py.random._global import ranf as ranf
from nd4py.random._global import rayleigh as rayleigh
from nd4py.random._global import sample as sample
from nd4py.random._global import seed as seed
from nd4py.random._global import set_state as set_state
from nd4py.random._global import shuffle as shuffle
from nd4py.random._global import standard_cauchy as standard_cauchy
from nd4py.random._global import standard_exponential as standard_exponential
from nd4py.random._global import standard_gamma as standard_gamma
from nd4py.random._global import standard_normal as standard_normal
from nd4py.random._global import standard_t as standard_t
from nd4py.random._global import triangular as triangular
from nd4py.random._global import uniform as uniform
from nd4py.random._global import vonmises as vonmises
from nd4py.random._global import wald as wald
from nd4py.random._global import weibull as weibull
from nd4py.random._global import zipf as zipf
from nd4py.random._legacy import RandomState as RandomState

__all__ = ['Generator', 'RandomState', 'beta', 'binomial', 'bytes', 'chisquare', 'choice', 'default_rng', 'dirichlet', 'exponential', 'f', 'gamma', 'geometric', 'get_state', 'gumbel', 'hypergeometric', 'laplace', 'logistic', 'lognormal', 'logseries', 'multinomial', 'multivariate_normal', 'negative_binomial', 'noncentral_chisquare', 'noncentral_f', 'normal', 'pareto', 'permutation', 'poisson', 'power', 'rand', 'randint', 'randn', 'random', 'random_integers', 'random_sample', 'ranf', 'rayleigh', 'sample', 'seed', 'set_state', 'shuffle', 'standard_cauchy', 'standard_exponential', 'standard_gamma', 'standard_normal', 'standard_t', 'triangular', 'uniform', 'vonmises', 'wald', 'weibull', 'zipf']

