"""The `deciban` program."""

import gc
import io
import os
import signal
import sys

# The signals that ask a program to end. Each system has only some of them.
_NAMES = "SIGTERM", "SIGHUP", "SIGQUIT", "SIGXCPU", "SIGBREAK"
_ENDINGS = [number for number in signal.Signals if number.name in _NAMES]


def _end(number: int, frame: object) -> None:
    """Leave by an exception, which removes temporary files on its way out."""
    for other in _ENDINGS:  # A closing terminal hangs up twice.
        signal.signal(other, signal.SIG_IGN)
    sys.exit(128 + number)


def main() -> None:
    # Where a stream was closed, results fail to be written, and messages are dropped.
    sys.stdout = sys.stdout or os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    sys.stderr = sys.stderr or os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")
    for number in _ENDINGS:
        if signal.getsignal(number) is not signal.SIG_IGN:  # As under nohup.
            signal.signal(number, _end)
    # Nothing is written yet, and an interrupted import may end as any error.
    interrupt = signal.signal(signal.SIGINT, lambda number, _: os._exit(128 + number))
    gc.disable()  # Imports make many objects and no garbage.
    if is_filter := sys.argv[1:2] == ["filter"]:  # BLAS would reserve memory for every core.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        from deciban.cli import imported, run
        from deciban.cli.command import saved

        imported(sys.argv[1:])
    except Exception as error:  # As under a mail server's limit on memory. No message may be lost.
        if not is_filter:
            raise
        print(f"Error: The message was not judged. {error!r}", file=sys.stderr)
        sys.stdout.buffer.writelines(sys.stdin.buffer)
        sys.exit(3 if "--bogofilter-status" in sys.argv else 75)
    gc.freeze()
    gc.enable()
    signal.signal(signal.SIGINT, interrupt)
    if isinstance(raw := getattr(sys.stdout, "buffer", None), io.RawIOBase):
        # Under PYTHONUNBUFFERED, Python drops the rest of a write that the disk took only in part.
        buffer = io.BufferedWriter(raw)
        sys.stdout = io.TextIOWrapper(buffer, sys.stdout.encoding, line_buffering=True)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        status = run()
        for number in (signal.SIGINT, *_ENDINGS):
            signal.signal(number, signal.SIG_IGN)
    except (KeyboardInterrupt, SystemExit) as stop:
        status = 0 if saved.is_set() else getattr(stop, "code", 128 + signal.SIGINT)
    sys.exit(status)


if __name__ == "__main__":
    main()
