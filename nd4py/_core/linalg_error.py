"""The exception of `nd.linalg`. It is apart from the others because its base class imports NumPy."""

import numpy


class LinAlgError(numpy.linalg.LinAlgError):
    """A matrix that is singular, not positive definite or not finite, where that rules out a result.

    It is a `ValueError`, and code that catches `numpy.linalg.LinAlgError` catches it too.
    """
