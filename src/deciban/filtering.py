"""Filtering mail: a verdict on each message, the header that tells it, corrections, and sorting."""

import base64
import io
import math
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path
from typing import Any

import numpy as np

from deciban.errors import DecibanError, listing, suggestion
from deciban.tables.arrays import from_strings
from deciban.tables.source import table
from deciban.tables.sources.mail import COLUMNS, is_maildir, is_trashed, read_message, split_mbox
from deciban.tables.sources.message import Mail

UNSURE = "unsure"
#: Losing a good message costs far more than seeing a spam, so spam needs the higher probability.
SPAM_CUTOFF, CUTOFF = 0.995, 0.9
_SPAM_NAME = re.compile(r"(?i)(?<![a-z])(?<!no[nt].)(?<!no.)(spam|junk|bulk)")
_ENVELOPE = re.compile(rb"From (?! *:).*\n")
_OUR_HEADER = re.compile(rb"(?im)(?:^|(?<=\r))x-deciban\s*:.*(?:\n[ \t].*)*\n?")
#: After a line that ends in LF alone, some delivery agents take CR LF for one more header.
_END_OF_HEADERS = re.compile(rb"\A\r?\n|(?<=\n)\n|(?<=\r\n)\r\n")
_MESSAGES_AT_ONCE = 200


@dataclass(frozen=True)
class Verdict:
    """A class and its probability. Where the `label` is unsure, that is the probability of spam."""

    label: str
    probability: float
    is_spam: bool = False

    @property
    def shown(self) -> str:
        """The probability, rounded down so that it never seems to reach a cutoff that it missed."""
        return f"{math.floor(self.probability * 1000) / 1000:.3f}"


class Filter:
    """A model of classes, with a band of "unsure" between them.

    `spam` names the classes of spam, if their names do not. Where none is known, any class may be
    one, and so each needs `spam_cutoff`.
    """

    def __init__(
        self,
        model: Any,
        spam: Sequence[str] = (),
        spam_cutoff: float = SPAM_CUTOFF,
        cutoff: float = CUTOFF,
    ) -> None:
        self.model, self.classes = model, list(classes_of(model))
        for name in spam:
            check_class(name, self.classes)
        if not (0.5 <= spam_cutoff <= 1 and 0 <= cutoff <= 1):
            raise DecibanError("Give --spam-cutoff from 0.5 to 1, and --cutoff from 0 to 1.")
        self.spam = list(spam) or list(filter(_SPAM_NAME.search, self.classes))
        self._spam_cutoff, self._cutoff = spam_cutoff, cutoff if self.spam else spam_cutoff

    def verdicts(self, messages: Sequence[Mail]) -> list[Verdict]:
        return list(map(self._verdict, self.model.predict_proba(as_rows(messages))))

    def _verdict(self, probabilities: Any) -> Verdict:
        label, highest = self.classes[np.argmax(probabilities)], float(probabilities.max())
        of_spam = float(probabilities[np.isin(self.classes, self.spam)].sum())
        if label in self.spam and of_spam >= self._spam_cutoff:
            return Verdict(label, of_spam, is_spam=True)
        if label not in self.spam and highest >= self._cutoff:
            return Verdict(label, highest)
        return Verdict(UNSURE, of_spam if self.spam else highest)


def classes_of(model: Any) -> dict[str, Any]:
    """A model's classes by their names."""
    if not hasattr(model, "decide"):
        raise DecibanError(
            "This model predicts tags or amounts, and mail is sorted into classes. "
            "Train one on a folder with a mailbox for each class."
        )
    return {str(label): label for label in model.classes_.tolist()}


def check_class(name: str, classes: Sequence[str], hint: str = "") -> None:
    if name not in classes:
        raise DecibanError(f"The model has no class {name!r}. {suggestion(name, classes)}{hint}")


def as_rows(messages: Sequence[Mail]) -> Any:
    columns = zip(*(mail.cells for mail in messages), strict=True)
    return table(map(from_strings, columns), COLUMNS)


def stamped(data: bytes, verdict: Verdict) -> bytes:
    r"""A message with the verdict as its first header, and without any other header of that name.

    >>> stamped(b"To: al\r\nx-deciban: good\r\n\r\nHi", Verdict("spam", 0.9999))
    b'X-Deciban: spam; p=0.999\r\nTo: al\r\n\r\nHi'
    """
    start = envelope.end() if (envelope := _ENVELOPE.match(data)) else 0
    rest = data[start:]
    end = blank.start() if (blank := _END_OF_HEADERS.search(rest)) else len(rest)
    ending = b"\r\n" if re.match(rb".*\r\n", rest) else b"\n"
    label = verdict.label
    if not re.fullmatch(r"[ -:<-~]+", label):
        label = f"=?utf-8?b?{base64.b64encode(label.encode()).decode()}?="
    head = _OUR_HEADER.sub(b"", rest[:end])
    # An indented line would become a part of our header, if that stood before it.
    indented = re.match(rb"(?:[ \t].*\n)*", head)[0]  # type: ignore[index]
    ours = f"X-Deciban: {label}; p={verdict.shown}".encode() + ending
    return b"".join([data[:start], indented, ours, head[len(indented) :], rest[end:]])


def correct(model: Any, data: bytes, name: str, is_new: bool = False) -> list[str] | None:
    """Make a model hold a message under the class `name`, and under no other.

    It gives the classes under which the message was forgotten, or None if nothing had to change.
    """
    classes = classes_of(model)
    if not hasattr(model, "has_learned"):
        raise DecibanError(
            "A textbook model cannot tell whether it has learned a message. Train without --plain."
        )
    if not is_new:
        check_class(name, list(classes), " For a new class, add --new-class.")
    # A message that comes from an mbox has an envelope, but so may one that never was in one.
    unpacked = list(islice(split_mbox(io.BytesIO(data)), 2)) if _ENVELOPE.match(data) else []
    messages = [Mail(one) for one in (data, *unpacked)]
    if len(unpacked) > 1 and messages[2].header("from"):
        raise DecibanError("This is an mbox of several messages. Give one, or use deciban update.")
    if not any(messages[0].cells):
        raise DecibanError("The message is empty. Name its file, or send it to standard input.")
    forms, forgotten = [as_rows([mail]) for mail in messages[:2]], []
    for rows, (other, label) in product(forms, classes.items()):
        while other != name and model.has_learned(rows, [label])[0]:
            model.forget(rows, [label])
            forgotten.append(other)
    labels = [classes.get(name, name)]
    if name in classes and any(model.has_learned(rows, labels)[0] for rows in forms):
        return forgotten or None
    model.partial_fit(forms[0], labels)
    return forgotten


@dataclass(frozen=True)
class Move:
    """A message of a Maildir, and the Maildir that it belongs in."""

    path: Path
    folder: Path
    verdict: Verdict
    sender: str
    subject: str

    def make(self) -> bool:
        """Move it in one step, so that it is always in one place. False if it has gone already."""
        for name in "", "cur", "new", "tmp":
            (self.folder / name).mkdir(0o700, exist_ok=True)
        # mbsync keeps in a file's name a number that holds only in its own folder.
        target = self.folder / self.path.parent.name / re.sub(r",U=\d+", "", self.path.name)
        if os.path.lexists(target):
            target = target.with_name(os.urandom(8).hex() + target.name)
        try:
            self.path.rename(target)
        except FileNotFoundError:  # A mail program has flagged or moved it since.
            return False
        return True


def moves(judge: Filter, maildir: Path, folders: dict[str, str]) -> Iterator[Move]:
    """The messages of a Maildir whose class has a folder. By default, that of spam is .Junk."""
    if not is_maildir(maildir):
        raise DecibanError(f"{maildir} is no Maildir. Name a folder that holds cur, new and tmp.")
    if not folders and not judge.spam:
        raise DecibanError(
            f"None of the classes {listing(judge.classes)} is known to be spam. "
            "Name it with --spam CLASS, or give a class a folder with --to CLASS=FOLDER."
        )
    for name in folders:
        check_class(name, [*judge.classes, UNSURE])
    named = dict.fromkeys(judge.spam, ".Junk") | folders
    places = {label: maildir / Path(folder).expanduser() for label, folder in named.items()}
    for place in places.values():
        is_taken = place.exists() or place.resolve().name in ("cur", "new", "tmp")
        if is_taken and not is_maildir(place):
            raise DecibanError(f"{place} is no Maildir. Name one, or a folder to make.")
    places = {label: at for label, at in places.items() if at.resolve() != maildir.resolve()}
    paths = sorted(path for name in ("new", "cur") for path in maildir.glob(f"{name}/[!.]*"))
    for start in range(0, len(paths), _MESSAGES_AT_ONCE):
        found = dict(_messages(paths[start : start + _MESSAGES_AT_ONCE]))
        verdicts = judge.verdicts(list(found.values())) if found else []
        for (path, mail), verdict in zip(found.items(), verdicts, strict=True):
            if verdict.label in places:
                sender, subject = (cell or "" for cell in mail.cells[:2])
                yield Move(path, places[verdict.label], verdict, sender, subject)


def _messages(paths: Sequence[Path]) -> Iterator[tuple[Path, Mail]]:
    for path in paths:
        if path.is_file() and not is_trashed(path.name):
            with suppress(FileNotFoundError), path.open("rb") as file:
                yield path, Mail(read_message(file))
