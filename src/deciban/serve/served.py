"""The model that a server answers with: its file, and then the changes in its journal.

The file records the last change that it holds. So whoever saved it last, and wherever a crash
came, each change is in the model exactly once. A file without that mark is a new model, and is
taught all the feedback that it lacks.
"""

import hashlib
import os
import shutil
import threading
import time
import timeit
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

import filelock
import msgspec

from deciban.errors import DecibanError
from deciban.estimators import Estimator, load
from deciban.estimators.tuned import Tuned
from deciban.serve import answers
from deciban.serve.feedback import Feedback, changing, class_rows, held, may_hold, withdrawn
from deciban.serve.storage import ANOTHER_LEARNER, Action, Entry, Journal, journal_path
from deciban.store.locking import locked

_SECONDS_BETWEEN_LOOKS, _SECONDS_AFTER_FAILURE = 0.25, 600
#: The file is written early after this many changes, so that a restart has little to redo.
_MOST_PENDING = 1000
#: A model that takes longer over a row, as one with an encoder does, always answers on a thread.
_QUICK_SECONDS = 0.001


@dataclass(frozen=True)
class Settings:
    """What the operator chose."""

    policy: answers.Policy = field(default_factory=answers.Policy)
    learns: bool = False
    new_classes: bool = False
    save_every: float = 60
    keep_days: float = 365
    has_token: bool = False


class Served:
    """`model` is only ever replaced whole, so a request reads it once and takes no lock."""

    model: Estimator

    def __init__(self, path: Path, settings: Settings, say: Callable[[str], None]) -> None:
        self.path, self.settings, self._say, self._lock = path, settings, say, threading.Lock()
        self.journal: Journal | None = None
        #: What is wrong with the file, and with the feedback that the model could not take.
        self.problem = self.refusal = ""
        #: The last change that is in the file, and how many it lacks.
        self._saved = self.n_pending = 0
        #: While the model is refitted aside, the changes that have come since.
        self._since_refit: list[list[Entry]] | None = None
        self._has_forgotten = False
        self._take_up()  # A wrong path must fail before it gets a journal.
        with ExitStack() as stack:
            if settings.learns:
                stack.enter_context(_only_learner(path))
                self.journal = stack.enter_context(closing(Journal(journal_path(path))))
                self.model = self._caught_up(self.model, self.journal)
            elif (kept := journal_path(path)).exists() and (
                not _marks(self.model) or Path(f"{kept}-wal").exists()
            ):
                say(f"{path} may lack feedback in {kept}. A server with --learn teaches it that.")
            self.close = stack.pop_all().close

    def _take_up(self) -> None:
        """Serve the model in the file, with the changes that it lacks."""
        self._stamp = _stamp(self.path)
        model = load(self.path)
        n_jobs, model = model.n_jobs, model.set_params(n_jobs=1)
        if isinstance(model, Tuned):
            model._refits = False
        tries = timeit.repeat(lambda: answers.trial(model, self.settings.policy), number=1)
        self.model = self._caught_up(model, self.journal) if self.journal else model
        self._since_refit = None
        self.is_quick, self._saved_jobs, self.problem = min(tries) < _QUICK_SECONDS, n_jobs, ""

    def _caught_up(self, model: Estimator, journal: Journal) -> Estimator:
        mark = _marks(model).get(journal.name)
        entries, errors, n_taught = list(journal.entries(after=mark or 0)), [], 0
        # Rows that another program added to a marked file say nothing about the feedback.
        trained = journal.trained if mark is None else {}
        for action, run in groupby(entries, lambda entry: entry.action):
            same = list(run)
            has = held(model, same, trained) if action == "learn" else [False] * len(same)
            lacking = [entry for entry, is_held in zip(same, has, strict=True) if not is_held]
            for after, _, _, error in changing(model, lacking):
                model, n_taught = after, n_taught + (action == "learn" and not error)
                errors += [error] if error and action == "learn" else []
        answers.trial(model, self.settings.policy)
        journal.record_trained(class_rows(model, less=journal.net_rows()))
        self._saved, journal.position = mark or 0, max(mark or 0, journal.position)
        self.n_pending, self.refusal = len({entry.position for entry in entries}), ""
        if entries:
            self._say(f"Taught {self.path} the rows of feedback that it lacked: {n_taught:,}.")
        if errors:
            self.refusal = f"Rows of feedback that suit only an earlier model: {len(errors):,}."
            self._say(f"{self.refusal} They stay in {journal.path}. {errors[0]}")
        return model

    def _refresh(self) -> None:
        if _stamp(self.path) in (self._stamp, None):
            return
        try:
            self._take_up()
        except Exception as error:  # Whatever the file holds, the old model goes on answering.
            self.problem = str(error) or repr(error)
            self._say(f"Still serving the previous model. {self.problem}")
        else:
            self._say(f"Took up the new {self.path}.")

    def change(self, action: Action, feedback: Feedback, key: str | None) -> dict[str, Any]:
        """Make a change once. It is on disk before any answer shows it."""
        assert self.journal is not None
        if len(feedback.rows) != len(feedback.labels):
            raise DecibanError(
                f"There are {len(feedback.rows):,} rows and {len(feedback.labels):,} labels. "
                "Give each row one label."
            )
        body = msgspec.json.encode(feedback, order="sorted")
        digest, notes = hashlib.sha256(action.encode() + body).digest(), list[str]()
        with self._lock:
            if before := key and self.journal.recalled(key):
                if before[0] != digest:
                    raise DecibanError(
                        f"The Idempotency-Key {key!r} was used for another request. Give each "
                        "change a key of its own."
                    )
            else:
                model, entries, notes = self._changed(action, feedback)
                self.journal.append(entries, key, digest)
                self.model, self.n_pending = model, self.n_pending + 1
                if self._since_refit is not None:
                    self._since_refit.append(entries)
                # Only a refit takes the last of a row out of a model that keeps its rows.
                self._has_forgotten |= action == "forget"
            position = before[1] if before else self.journal.position
        # Only once the model's file lacks a row can the journal do without it.
        if action == "forget" and (problem := self._tried_saving()):
            notes.append(f"The rows are erased from the files at the next save. {problem}")
        return {"position": position, "repeated": bool(before), "notes": notes}

    def _changed(self, action: Action, feedback: Feedback) -> tuple[Estimator, list[Entry], Any]:
        """The model after all of a change, made aside, with the change's entries and notes."""
        assert self.journal is not None
        model, notes, pairs = self.model, [], zip(feedback.rows, feedback.labels, strict=True)
        entries = [Entry(self.journal.position + 1, action, row, label) for row, label in pairs]
        outcomes = changing(model, entries, self.settings.new_classes)
        for number, (after, entry, lost, error) in enumerate(outcomes, 1):
            # A row that only an earlier model learned can still be erased.
            if error and (action == "learn" or not [*withdrawn(model, self.journal, [entry])]):
                raise DecibanError(f"Row {number:,}: {error}")
            model = after
            notes += [f"Row {number:,}: {message}" for message in lost]
        if action == "learn":
            known = zip(entries, may_hold(self.model, entries), strict=True)
            entries = [entry._replace(is_novel=not is_known) for entry, is_known in known]
        answers.trial(model, self.settings.policy)
        # The last row's notes also say what the whole model now calls for.
        notes += [note for note in model.notes_ if not any(note in x for x in lost)]
        return model, entries, notes

    def save(self) -> None:
        """Write the model, on top of whatever another program saved, and tidy the journal."""
        if not self.journal:
            return
        with locked(self.path), self._lock:
            self._refresh()
            while self.n_pending:
                if self.problem:
                    raise DecibanError(self.problem)
                self._write(self.journal)
                self._refresh()
            forgotten = list(self.journal.entries(action="forget"))
            erased = [*forgotten, *withdrawn(self.model, self.journal, forgotten)]
            self.journal.erase(erased, self._saved, self.settings.keep_days)

    def _write(self, journal: Journal) -> None:
        """Replace the file, unless a program that takes no lock has just done so."""
        model = self.model.snapshot().set_params(n_jobs=self._saved_jobs)
        own = {} if model.metadata_ is None else model.metadata_
        others = own if isinstance(own, dict) else {"metadata": own}
        model.metadata_ = others | {"journals": {journal.name: journal.position}, **_origin(model)}
        target = Path(os.path.realpath(self.path))
        # In a folder of its own, whatever a kill leaves of a file is found and removed next time.
        folder = target.with_name(f".{target.name[:200]}.saving")
        try:
            folder.mkdir(mode=0o700, exist_ok=True)
            model.save(staged := folder / target.name)
            with suppress(OSError):  # The old file is gone, or the disk has no permissions.
                shutil.copymode(target, staged)
            if _stamp(target) in (self._stamp, None):
                stamp = _stamp(staged)
                staged.replace(target)
                _sync(target.parent)
                self._stamp, self._saved, self.n_pending = stamp, journal.position, 0
        except OSError as error:
            raise DecibanError(f"Cannot write {self.path}: {error.strerror}.") from error
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _tried_saving(self) -> str:
        """Why saving failed, if it did."""
        try:
            self.save()
        except DecibanError as error:
            self._say(f"The feedback is safe in the journal, but not yet in the model. {error}")
            return str(error)
        return ""

    def refit(self) -> None:
        """Refit a model that keeps its rows, if that is due, while the present one answers."""
        with self._lock:
            model, since = self.model.snapshot(), list[list[Entry]]()
            is_due = self._has_forgotten or model.model_.is_refit_due
            if not (is_due and self.journal and isinstance(model, Tuned) and model.keep_rows):
                return
            self._since_refit, self._has_forgotten = since, False
        model._refit()
        with self._lock:
            if self._since_refit is not since:  # Another file has been taken up.
                return
            self._since_refit = None
            for entries in since:
                *_, (model, *_) = changing(model, entries)
            answers.trial(model, self.settings.policy)
            self.model, self.n_pending = model, self.n_pending + 1

    def _keep_refitting(self, stop: threading.Event) -> None:
        while not stop.wait(_SECONDS_BETWEEN_LOOKS):
            try:
                self.refit()
            except DecibanError as error:
                self._since_refit = None
                self._say(f"The model goes on learning, but could not be refitted. {error}")
                stop.wait(_SECONDS_AFTER_FAILURE)

    def _watch(self, stop: threading.Event) -> None:
        tried, problem = time.monotonic(), ""
        while not stop.wait(_SECONDS_BETWEEN_LOOKS):
            with self._lock:
                stamp = self._stamp
                self._refresh()
            # Readers of a new file should not go long without the feedback.
            is_urgent = stamp != self._stamp or (self.n_pending >= _MOST_PENDING and not problem)
            if is_urgent or time.monotonic() - tried >= self.settings.save_every:
                problem, tried = self._tried_saving(), time.monotonic()

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Follow the file and save to it from time to time, and once more at the end."""
        stop = threading.Event()
        thread = threading.Thread(target=self._watch, args=[stop], daemon=True)
        thread.start()
        # Stopping does not wait for a refit, which is due again at the next start.
        threading.Thread(target=self._keep_refitting, args=[stop], daemon=True).start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
            self._tried_saving()
            self.close()


def _only_learner(path: Path) -> AbstractContextManager[object]:
    journal = journal_path(path)
    try:
        return filelock.FileLock(journal.with_name(f".{journal.name}.lock")).acquire(timeout=2)
    except filelock.Timeout:
        raise DecibanError(ANOTHER_LEARNER) from None
    except OSError as error:
        raise DecibanError(f"Cannot keep a journal beside {path}: {error.strerror}.") from None


def _sync(folder: Path) -> None:
    """Put a new name on disk, or a power cut could undo a save after the journal was erased."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_ino, found.st_mtime_ns, found.st_size


def _origin(model: Estimator) -> dict[str, str | None]:
    """What tells a model from one that was fitted anew in the same object, with its metadata."""
    return {"journals_trained": model.trained_.isoformat() if model.trained_ else None}


def _marks(model: Estimator) -> dict[str, int]:
    """The position up to which the model holds a journal, by that journal's name."""
    own = model.metadata_ if isinstance(model.metadata_, dict) else {}
    is_same = all(own.get(name) == value for name, value in _origin(model).items())
    return own.get("journals", {}) if is_same else {}
