"""Telling a listener, such as the bar on a terminal, how far long work has come."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

Listener = Callable[[str, float | None], None]

# Work shorter than this ends before a bar could be read.
_PATIENCE_SECONDS = 0.5
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def announce(stage: str, done: float | None = None) -> None:
    """Say that a share of a stage is done, or None where the share is unknown."""
    if listener := _listener.get():
        listener(stage, done)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send the progress of the work inside the block to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


class _Bar:
    """A listener that draws on standard error, once work has gone on for a while."""

    _drawn: Any = None
    _stage, _since = "", time.monotonic()

    def __call__(self, stage: str, done: float | None) -> None:
        if self._drawn is None and time.monotonic() - self._since < _PATIENCE_SECONDS:
            return
        if stage != self._stage:
            from rich.console import Console
            from rich.progress import Progress

            self.clear()
            plain: Any = {"redirect_stdout": False, "redirect_stderr": False}
            self._drawn = Progress(console=Console(stderr=True), transient=True, **plain)
            self._stage, self._task = stage, self._drawn.add_task(stage, total=None)
            self._drawn.start()
        if done is not None:
            self._drawn.update(self._task, total=1.0, completed=done)

    def clear(self) -> None:
        if self._drawn is not None:
            self._drawn.stop()
        self._drawn, self._stage, self._since = None, "", time.monotonic()


bar = _Bar()


@contextmanager
def showing_progress(wanted: bool = True) -> Iterator[None]:
    """Show the progress of the block, if somebody is at the terminal or in a notebook."""
    is_watched = (sys.stderr and sys.stderr.isatty()) or "ipykernel" in sys.modules
    try:
        with listening(bar if wanted and is_watched else lambda stage, done: None):
            yield
    finally:
        bar.clear()


def shown_if_unheard() -> AbstractContextManager[None]:
    """For the library's work of minutes: show the bar, unless a listener is there already."""
    is_unheard = not _listener.get() and threading.current_thread() == threading.main_thread()
    return showing_progress() if is_unheard else nullcontext()
