"""`python -m rddql`: the shell."""

import sys

from ._rddql import shell


def main() -> int:
    return shell(sys.argv)


if __name__ == "__main__":
    sys.exit(main())
