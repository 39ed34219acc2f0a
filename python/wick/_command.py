"""The `wick` command as pip installs it. Its code is in the extension, beside the library."""

import os
import signal
import sys

from wick._C import _run_command


def main() -> int:
    # Python has changed these two, and the command handles only signals that have their default.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _run_command(*map(os.fsencode, sys.argv))
