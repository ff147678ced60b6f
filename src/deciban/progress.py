"""Telling a listener, such as the command line's bar, how far long work has come."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str, float | None], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send the progress of the work inside the block to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def shown_if_unheard() -> Iterator[None]:
    """For work of minutes: without a listener, show a bar to whoever is at the terminal."""
    watched = (sys.stderr and sys.stderr.isatty()) or "ipykernel" in sys.modules
    if _listener.get() or not watched or threading.current_thread() != threading.main_thread():
        yield
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=1.0)
        with listening(lambda stage, done: bar.update(task, description=stage, completed=done)):
            yield


def announce(stage: str, done: float | None = None) -> None:
    """Say that a share of a stage is done, or None where the share is unknown."""
    if listener := _listener.get():
        listener(stage, done)
