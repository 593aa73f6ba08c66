"""The command line: the only code that prints or exits.

Commands import the library inside their bodies, so that `surefit --help` answers at once.
"""

import sys
from collections.abc import Sequence


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. The exit status is 0 if done, 1 if unmet or alarmed, 2 on bad input."""
    try:
        from surefit.cli.app import run  # here, as Ctrl-C may come while it loads

        return run(arguments)
    except KeyboardInterrupt:
        print("Error: Interrupted.", file=sys.stderr)
        return 130
