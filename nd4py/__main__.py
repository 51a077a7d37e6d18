"""`python -m nd4py` is the `nd4py` command."""

import sys

from nd4py.cli import main

if __name__ == "__main__":
    sys.exit(main())
