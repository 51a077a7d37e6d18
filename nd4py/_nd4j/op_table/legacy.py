"""ND4J's legacy ops, which a file names by a family and a number, as calls of the table's entries."""

from __future__ import annotations

_ARITHMETIC = "0 add, 1 subtract, 2 multiply, 3 divide, 4 reversedivide, 5 reversesubtract"
_COMPARISONS = """0 equals, 1 greater, 2 less, 4 greater_equal, 6 not_equals, 7 boolean_and,
    8 boolean_or, 9 boolean_xor, 11 less_equal"""
# By the schema's OpType: the family's name, and the entry for each number.
_FAMILIES = {
    0: ("TRANSFORM_FLOAT", "1 sqrt, 3 rsqrt"),
    1: (
        "TRANSFORM_SAME",
        """0 abs, 1 sign, 2 ones_as, 3 neg, 4 round, 5 timesoneminus, 6 cube, 7 oneminus,
        11 Reciprocal, 12 square, 13 cas, 15 identity, 17 ceil, 18 floor, 19 clipbyvalue""",
    ),
    2: (
        "TRANSFORM_BOOL",
        "1 isinf, 2 isnan, 3 isfinite, 5 match_condition_transform, 7 boolean_not",
    ),
    3: (
        "TRANSFORM_STRICT",
        """4 tanhderivative, 5 hardtanhderivative, 6 sigmoidderivative, 7 softsignderivative,
        22 cos, 23 exp, 24 log, 26 sigmoid, 27 sin, 28 softplus, 29 tanh, 30 acos, 31 asin, 32 atan,
        33 hardtanh, 34 softsign, 36 hard_sigmoid, 37 rational_tanh, 38 rectified_tanh, 39 sinh,
        40 cosh, 41 tan, 42 selu, 43 swish, 44 log1p, 45 erf, 46 acosh, 47 asinh, 48 rint,
        49 logsigmoid, 50 erfc, 51 expm1, 52 atanh, 53 gelu, 55 precise_gelu, 57 mish""",
    ),
    5: (
        "REDUCE_FLOAT",
        """0 reduce_mean, 1 amean, 2 reduce_norm1, 3 reduce_norm2, 4 reduce_norm_max,
        7 reduce_sqnorm, 8 entropy, 9 logentropy, 10 shannonentropy""",
    ),
    6: (
        "REDUCE_SAME",
        "0 reduce_sum, 1 reduce_max, 2 reduce_min, 3 reduce_prod, 4 asum, 5 amax, 6 amin",
    ),
    7: ("REDUCE_LONG", "0 countNonZero, 1 countZero, 2 match_condition"),
    8: ("REDUCE_BOOL", "0 any, 1 all"),
    9: ("INDEX_REDUCE", "0 argmax, 1 argmin, 2 argamax, 3 argamin, 4 first_index, 5 last_index"),
    10: (
        "SCALAR",
        f"""{_ARITHMETIC}, 6 maximum, 7 elu, 13 minimum, 14 assign, 15 mod, 18 fmod, 20 floordiv,
        21 floormod, 22 squaredsubtract, 23 divide_no_nan, 31 Pow, 35 lrelu, 36 leakyreluderivative,
        37 replace_nans, 38 log_x, 39 relu, 40 relu6, 41 step, 46 divide_no_nan""",
    ),
    11: ("SCALAR_BOOL", _COMPARISONS),
    14: (
        "PAIRWISE",
        """0 add, 1 assign, 2 divide, 3 multiply, 4 Pow, 5 reversesubtract, 6 subtract, 7 maximum,
        8 minimum, 11 reversedivide, 13 car, 15 fmod, 18 floordiv, 19 floormod, 20 squaredsubtract,
        22 divide_no_nan, 23 mod, 37 replace_nans, 38 divide_no_nan""",
    ),
    15: ("PAIRWISE_BOOL", _COMPARISONS),
    16: (
        "REDUCE_3",
        """0 manhattan, 1 euclidean, 2 cosinesimilarity, 3 reduce_dot, 5 cosinedistance,
        6 jaccarddistance, 7 hammingdistance""",
    ),
    17: ("SUMMARYSTATS", "0 reduce_variance, 1 reduce_stdev"),
    20: (
        "RANDOM",
        """0 distribution_uniform, 1 dropout_unscaled, 2 dropout, 4 lin_space,
        6 distribution_gaussian, 7 distribution_bernoulli, 8 distribution_binomial,
        10 distribution_lognormal, 11 distribution_truncated""",
    ),
}
FAMILY_NAMES = {code: name for code, (name, _) in _FAMILIES.items()}
LEGACY_OPS = {
    (family, int(number)): name
    for family, members in _FAMILIES.values()
    for number, name in map(str.split, members.split(","))
}
