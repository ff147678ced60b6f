"""The `deciban` program."""

import gc
import os
import signal
import sys


def main() -> None:
    # As an exception, a termination removes temporary files on its way out.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # Nothing is written yet, and an interrupted import may end as any error.
    interrupt = signal.signal(signal.SIGINT, lambda number, _: os._exit(128 + number))
    gc.disable()  # Imports make many objects and no garbage.
    from deciban.cli import run

    gc.freeze()
    gc.enable()
    signal.signal(signal.SIGINT, interrupt)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    status = run()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.exit(status)


if __name__ == "__main__":
    main()
