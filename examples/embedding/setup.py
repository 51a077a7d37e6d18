"""Builds the extensions. There is nothing to link: nd4py's header is all that they need."""

from Cython.Build import cythonize
from setuptools import Extension, setup

import nd4py as nd

extensions = [Extension("*", ["particles/*.pyx"], include_dirs=[nd.get_include()])]
directives = {"freethreading_compatible": True}  # or an import would turn the GIL on
setup(ext_modules=cythonize(extensions, build_dir="build", compiler_directives=directives))
