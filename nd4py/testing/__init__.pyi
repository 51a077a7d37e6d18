# `make generate` writes this file from the source's annotations.
# mypy: disable-error-code="overload-overlap, overload-cannot-match"
import builtins as _builtins
import collections.abc as _abc
import typing as _typing

import nd4py as _nd
from nd4py._core import typing as _types

from nd4py.testing._assertions import assert_ as assert_
from nd4py.testing._assertions import assert_almost_equal as assert_almost_equal
from nd4py.testing._assertions import assert_approx_equal as assert_approx_equal
from nd4py.testing._assertions import assert_array_almost_equal as assert_array_almost_equal
from nd4py.testing._assertions import assert_array_almost_equal_nulp as assert_array_almost_equal_nulp
from nd4py.testing._assertions import assert_array_equal as assert_array_equal
from nd4py.testing._assertions import assert_array_less as assert_array_less
from nd4py.testing._assertions import assert_array_max_ulp as assert_array_max_ulp
from nd4py.testing._assertions import assert_equal as assert_equal
from nd4py.testing._assertions import assert_raises as assert_raises
from nd4py.testing._assertions import assert_raises_regex as assert_raises_regex
from nd4py.testing._checks import assert_allclose as assert_allclose
from nd4py.testing._checks import check_gradients as check_gradients
from nd4py.testing._checks import check_op as check_op

__all__ = ['assert_', 'assert_allclose', 'assert_almost_equal', 'assert_approx_equal', 'assert_array_almost_equal', 'assert_array_almost_equal_nulp', 'assert_array_equal', 'assert_array_less', 'assert_array_max_ulp', 'assert_equal', 'assert_raises', 'assert_raises_regex', 'check_gradients', 'check_op']

