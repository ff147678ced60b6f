"""The model that a server answers with: its file, and then the changes in its journal.

The file records the last change that it holds. So whoever saved it last, and wherever a crash
came, each change is in the model exactly once.
"""

import hashlib
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from deciban.errors import DecibanError
from deciban.estimators import Estimator, load
from deciban.serve.feedback import Action, Feedback, changed
from deciban.serve.journal import Journal, journal_path
from deciban.store.locking import locked

_SECONDS_BETWEEN_LOOKS = 0.25
#: The file is written early after this many changes, so that a restart has little to redo.
_MOST_PENDING = 1000


class KeyReused(DecibanError):
    """An idempotency key came again with another request."""


class Served:
    """`model` is only ever replaced whole, so a request reads it once and takes no lock."""

    model: Estimator

    def __init__(self, path: Path, learn: bool, say: Callable[[str], None]) -> None:
        self.path, self._say, self._lock = path, say, threading.Lock()
        self.journal: Journal | None = None
        #: The changes that the file lacks, and what is wrong with the file, if anything.
        self.n_pending, self.problem = 0, ""
        self._position = 0
        self._take_up()  # A wrong path must fail before it gets a journal.
        if learn:
            self.journal = Journal(journal_path(path))
            self._catch_up(self.model)
        elif journal_path(path).with_suffix(".journal-wal").exists():
            say(
                f"A server is learning for {path}, and this one sees its feedback only once it is "
                "saved. If that server was killed, start it again."
            )

    def _stamped(self) -> tuple[int, ...] | None:
        try:
            found = self.path.stat()
        except OSError:
            return None
        return found.st_ino, found.st_mtime_ns, found.st_size

    def _take_up(self) -> None:
        self._stamp = self._stamped()
        model = load(self.path)
        _, n_jobs = model.scorer_, model.n_jobs
        self._catch_up(model.set_params(n_jobs=1))
        self._saved_jobs = n_jobs

    def _catch_up(self, model: Estimator) -> None:
        """Serve a model from the file, with the changes that it lacks."""
        position = n_pending = 0
        if self.journal:
            position = _marks(model).get(self.journal.name, 0)
            self.journal.erase_through(position)
            for at, action, body in self.journal.after(position):
                try:
                    model = changed(model, action, msgspec.json.decode(body, type=Feedback), True)
                except DecibanError as error:
                    self.journal.set_aside(at)
                    self._say(f"Change {at} is set aside in {self.journal.path}. {error}")
                position, n_pending = at, n_pending + 1
        self.model, self._position, self.n_pending, self.problem = model, position, n_pending, ""

    def _refresh(self) -> None:
        if self._stamped() in (self._stamp, None):
            return
        try:
            self._take_up()
        except DecibanError as error:
            self.problem = str(error)
            self._say(f"Still serving the previous model. {error}")
        else:
            self._say(f"Took up the new {self.path}.")

    def change(
        self, action: Action, feedback: Feedback, key: str | None, new_classes: bool
    ) -> dict[str, Any]:
        """Make a change once. It is on disk before any answer shows it."""
        assert self.journal is not None
        body = msgspec.json.encode(feedback, order="sorted")
        digest = hashlib.sha256(action.encode() + body).digest()
        answer = {"action": action, "rows": len(feedback.rows)}
        with self._lock:
            if key is not None and (before := self.journal.recalled(key)):
                if before[0] != digest:
                    raise KeyReused(
                        f"The Idempotency-Key {key!r} was used for another request. Give each "
                        "change a key of its own."
                    )
                return answer | {"position": before[1], "repeated": True, "notes": []}
            model = changed(self.model, action, feedback, new_classes)
            self._position = self.journal.append(action, body, key, digest)
            self.model, self.n_pending = model, self.n_pending + 1
            return answer | {"position": self._position, "repeated": False, "notes": model.notes_}

    def save(self) -> None:
        """Fold the journal into the file, on top of whatever another program saved there."""
        if not (self.journal and self.n_pending):
            return
        with locked(self.path), self._lock:
            self._refresh()
            if self.problem:
                raise DecibanError(self.problem)
            model = self.model.snapshot().set_params(n_jobs=self._saved_jobs)
            own = {} if model.metadata_ is None else model.metadata_
            others = own if isinstance(own, dict) else {"metadata": own}
            model.metadata_ = others | {"journals": {self.journal.name: self._position}}
            model.save(self.path)
            self._stamp, self.n_pending = self._stamped(), 0
            self.journal.erase_through(self._position)

    def _tried_saving(self) -> None:
        try:
            self.save()
        except DecibanError as error:
            self._say(f"The feedback is safe in the journal, but not yet in the model. {error}")

    def _watch(self, stop: threading.Event, save_every: float) -> None:
        tried, has_failed = time.monotonic(), False
        while not stop.wait(_SECONDS_BETWEEN_LOOKS):
            with self._lock:
                self._refresh()
            is_full = self.n_pending >= _MOST_PENDING and not has_failed
            if is_full or time.monotonic() - tried >= save_every:
                before = self._stamp
                self._tried_saving()
                tried, has_failed = time.monotonic(), self.n_pending > 0 and self._stamp == before

    @contextmanager
    def watched(self, save_every: float) -> Iterator[None]:
        """Follow the file and save to it from time to time, and once more at the end."""
        stop = threading.Event()
        thread = threading.Thread(target=self._watch, args=(stop, save_every), daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
            self._tried_saving()
            if self.journal:
                self.journal.close()


def _marks(model: Estimator) -> dict[str, int]:
    """The position up to which the model holds a journal, by that journal's name."""
    return model.metadata_.get("journals", {}) if isinstance(model.metadata_, dict) else {}
