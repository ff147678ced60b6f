"""The slow work, on threads behind the page. A request only reads what they last published."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from deciban.display import pictures
from deciban.display.html import render
from deciban.display.wording import counted
from deciban.errors import DecibanError
from deciban.estimators import Estimator
from deciban.progress import listening
from deciban.serve.label.labels import Dataset, Labels, Work
from deciban.serve.label.learner import Accuracy, ActiveLearner, Suggestion
from deciban.store.locking import locked
from deciban.tables import read
from deciban.tables.atomic import adopt, check_output, is_untouched
from deciban.tables.output import table_writer

#: Rows are chosen from a pool that grows between these sizes, so that an encoder's first pass
#: over it does not hold up the first suggestions.
_FIRST_POOL, _MOST_POOL = 1_000, 20_000
#: How many chosen and random rows are made ready: enough to outlast the next fit.
_N_CHOSEN, _N_RANDOM = 40, 12
_MOST_STEPS_A_ROUND, _IDLE_SECONDS, _SECONDS_BETWEEN_LOOKS = 10, 5.0, 0.05
#: After measuring, rest this many times as long.
_REST = 2
_MOST_POINTS = 200

Say = Callable[[str], None]


class Round(NamedTuple):
    """A model of the work so far, the rows that it chose, and what it suggests."""

    work: Work
    model: Estimator | None
    chosen: Sequence[int]
    suggestions: dict[int, Suggestion]


class Measured(NamedTuple):
    """The accuracy and the suspect labels of the work so far. `curve` is HTML."""

    work: Work
    accuracy: Accuracy | None = None
    curve: str = ""
    suspects: Mapping[int, Suggestion] = {}


class _Stopped(BaseException):
    """Ends long work at its next report of progress."""


class Background:
    """One thread keeps `round` up with the labels, and another `measured` and the outputs."""

    def __init__(
        self, labels: Labels, learner: ActiveLearner, table: Path, model: Path, say: Say
    ) -> None:
        self.labels, self.learner, self.table_path, self.model_path = labels, learner, table, model
        nothing = Work({}, version=-_MOST_STEPS_A_ROUND)  # A round is due at once.
        self.round, self.measured = Round(nothing, None, (), {}), Measured(nothing)
        #: Why a job last failed, by its name.
        self.problems: dict[str, str] = {}
        self._say, self._stop, self._saving = say, threading.Event(), threading.Lock()
        self._pool, self._saved_version, self._round_time = _FIRST_POOL, -1, time.monotonic()

    @contextmanager
    def running(self) -> Iterator[None]:
        with ThreadPoolExecutor() as threads:
            for job in (self._learn, self._measure):
                threads.submit(self._repeat, job)
            try:
                yield
            finally:
                self._stop.set()

    def _repeat(self, job: Callable[[], None]) -> None:
        with suppress(_Stopped), listening(self._check_stop):
            while not self._stop.wait(_SECONDS_BETWEEN_LOOKS):
                job()

    def _check_stop(self, *_: object) -> None:
        if self._stop.is_set():
            raise _Stopped

    @contextmanager
    def _reported(self, job: str) -> Iterator[None]:
        """Whatever goes wrong here, labelling goes on and the user is told."""
        try:
            yield
        except Exception as error:
            cause = error if isinstance(error, DecibanError) else repr(error)
            if self.problems.get(job) != (message := f"{job} failed. {cause}"):
                self._say(message)
            self.problems = self.problems | {job: message}
        else:
            self.problems = {name: text for name, text in self.problems.items() if name != job}

    def _is_due(self, work: Work) -> bool:
        """Early labels each change the model much. Later, rows are best chosen several at once."""
        last, is_idle = self.round.work, time.monotonic() - self._round_time > _IDLE_SECONDS
        n_steps = min(1 + len(last.labels) // 20, _MOST_STEPS_A_ROUND)
        is_urgent = is_idle or last.described != work.described
        return work.version - last.version >= (1 if is_urgent else n_steps)

    def _learn(self) -> None:
        work, learner = self.labels.work, self.learner
        if self.round.model and self._pool < min(len(learner.dataset.keys), _MOST_POOL):
            self._pool = min(3 * self._pool, _MOST_POOL)
        elif not self._is_due(work):
            return
        found = Round(work, None, (), {})
        with self._reported("Training"):
            if learner.can_fit(work):
                model, pool = self._fitted(work), learner.unseen(self.labels.work, self._pool)
                chosen = learner.choose(model, pool, _N_CHOSEN)
                ready = list(dict.fromkeys([*chosen, *pool[:_N_RANDOM]]))
                found = Round(work, model, chosen, learner.suggest(model, ready) if ready else {})
        self.round, self._round_time = found, time.monotonic()

    def _fitted(self, work: Work) -> Estimator:
        last = self.round
        return (last.work is work and last.model) or self.learner.fit(work)

    def _measure(self) -> None:
        (work, model, *_), started = self.round, time.monotonic()
        if work is self.measured.work:
            return
        with self._reported("Saving"), self._saving:
            self._write_table()
            if model:
                self._write_model(work, model)
        found = Measured(work)
        with self._reported("Measuring"):
            if model and (accuracy := self.learner.accuracy(work)):
                found = Measured(work, accuracy, self._curve(accuracy))
                self.measured = self.measured._replace(accuracy=accuracy, curve=found.curve)
            found = found._replace(suspects=self.learner.suspects(work) if model else {})
        self.measured = found
        self._stop.wait(min(_REST * (time.monotonic() - started), 30))

    def _curve(self, now: Accuracy) -> str:
        """Add an estimate to those that were made with fewer labels, and draw them."""
        points = [x for x in self.labels.file.recalled("accuracies") or [] if x[0] < now.n_labels]
        points = points[:: 2 if len(points) > _MOST_POINTS else 1]
        points.append([now.n_labels, now.share, now.low, now.high])
        self.labels.file.keep("accuracies", points)
        if len(points) < 2:
            return ""
        n_labels, share, low, high = np.array(points).T
        band = pictures.Series(n_labels, high, style="area", base=low)
        said = f"Accuracy went from {share[0]:.0%} at {n_labels[0]:,.0f} labels to {now.share:.0%}."
        x, y = pictures.linear("Labels", n_labels[0], now.n_labels), pictures.shares("Accuracy")
        chart = pictures.Chart(said, x, y, [band, pictures.Series(n_labels, share)], height=8)
        return render("curve.html", "deciban.serve.label", chart=chart)

    def suggestion(self, row: int) -> Suggestion | None:
        """What the latest model makes of a row. Only one that was not made ready takes time."""
        last = self.round
        if last.model and row not in last.suggestions:
            with self._reported("Suggesting"):
                last.suggestions.update(self.learner.suggest(last.model, [row]))
        return last.suggestions.get(row)

    def take_in_edits(self) -> None:
        """Take in the labels that a person changed in the table. Other edits must not be lost."""
        if (path := self.table_path).exists() and not is_untouched(path):
            with suppress(DecibanError):
                n = self.labels.take_in(Dataset(read(path), self.labels.dataset.target, "category"))
                adopt(path)
                if n:
                    self._say(f"Took in {counted(n, 'label')} edited in {path}.")
        check_output(path)

    def _write_table(self) -> Work:
        self.take_in_edits()
        work = self.labels.work
        with table_writer(self.table_path) as writer:
            writer.write(self.learner.dataset.table(work.labels))
        self.labels.record_written(work.labels)
        return work

    def _write_model(self, work: Work, model: Estimator) -> None:
        """A round that began before `save` must not replace what that wrote."""
        if work.version > self._saved_version:
            with locked(self.model_path):
                model.snapshot().set_params(n_jobs=None).save(self.model_path)
            self._saved_version = work.version

    def save(self) -> str:
        """Write the table, and a model of every label so far. It gives a sentence on both."""
        with self._saving:
            work = self._write_table()
            wrote = f"Wrote {self.table_path}, with {counted(len(work.labels), 'label')}"
            if not self.learner.can_fit(work):
                return f"{wrote}. A model needs two classes."
            self._write_model(work, self._fitted(work))
            return f"{wrote}, and the model {self.model_path}."
