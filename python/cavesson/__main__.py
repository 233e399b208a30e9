"""`python -m cavesson` runs the cavesson program."""

import os
import signal
import sys

from cavesson import _binary


def main() -> None:
    # Python ignores these, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    try:
        program = _binary.find()
        os.execv(program, [program, *sys.argv[1:]])
    except OSError as error:
        print(f"cavesson: {error}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
