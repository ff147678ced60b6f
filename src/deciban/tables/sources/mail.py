"""Mail: .eml files, mbox files and Maildirs, alone or in a folder for each class."""

import io
import re
from collections.abc import Iterator
from functools import cache
from itertools import groupby
from pathlib import Path
from types import MappingProxyType
from typing import BinaryIO

from deciban.errors import DecibanError, listing
from deciban.tables import arrays, limits
from deciban.tables.source import Options, table
from deciban.tables.sources.file import File, suffix
from deciban.tables.sources.spool import SpooledSource, groups

_MBOXES = (".mbox", ".mbx")
SUFFIXES = (".eml", *_MBOXES)
_NAMES = ("sender", "subject", "text", "headers", "attachments", "label", "file")
_ENVELOPE = re.compile(rb"From .{0,300} (Mon|Tue|Wed|Thu|Fri|Sat|Sun),? .{0,20}\d:\d\d")
_HEADERS = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:From .*\n)?((?:[\w-]+:.*\n(?:[ \t].*\n)*+)*+)")
_DELIVERED = re.compile(rb"(?im)^(?:received: +(?:from|by|\()|(?:return-path|delivered-to):)")
_WRITTEN = re.compile(rb"(?im)^(?:(?:from|to):.*@|subject:|message-id:|mime-version:)")


def looks_like_mail(head: bytes, delivered: bool = False) -> bool:
    """Whether a file begins as a message does, or even as one that went through a mail server."""
    headers = _HEADERS.match(head)[1]  # type: ignore[index]
    if _ENVELOPE.match(head) or _DELIVERED.search(headers):
        return True
    return not delivered and len(_WRITTEN.findall(headers)) > 1


def are_mail(paths: list[Path]) -> bool:
    """Whether most of these files are mail. Texts that merely begin with "Subject:" are not."""
    if any(_is_maildir(folder.parent) for folder in {path.parent for path in paths}):
        return True
    some = paths[:: len(paths) // 20 + 1]
    found = (
        suffix(path.name) in SUFFIXES
        or (suffix(path.name) != ".txt" and looks_like_mail(File(path).first_bytes(), True))
        for path in some
    )
    return 2 * sum(found) >= len(some) > 0


def _is_maildir(folder: Path) -> bool:
    return sum((folder / name).is_dir() for name in ("cur", "new", "tmp")) > 1


class MailSource(SpooledSource):
    """A row for each message. It is parsed once, since that takes longer than learning it."""

    untyped = True
    kinds = MappingProxyType(dict.fromkeys(_NAMES[:5], "text") | {"file": "ignore"})
    hint = " The label of a message is the name of its subfolder, or of its mbox in a folder."

    def __init__(self, given: File | Path, options: Options, paths: list[Path] | None = None):
        """`given` is one file, or the folder that `paths` lie in."""
        super().__init__(given.name if isinstance(given, File) else str(given), options)
        files = [(given, None, given.name)] if isinstance(given, File) else self._in(given, paths)
        rows = (row for found in files for row in self._rows(*found))
        parts = groups(rows, lambda row: 800 + 4 * sum(len(cell or "") for cell in row))
        self._keep(table(map(arrays.from_strings, zip(*p, strict=True)), _NAMES) for p in parts)
        if not self.n_rows:
            raise DecibanError(f"There are no messages in {self.name}. Give a mailbox with some.")

    def _in(self, root: Path, paths: list[Path] | None) -> Iterator[tuple[File, str | None, str]]:
        """Each file of a folder, with its label and its name there."""
        is_maildir, labels, places = cache(_is_maildir), {}, {}
        for folder, files in groupby(paths or (), lambda path: path.parent):
            # A Maildir also holds indexes, and in tmp the messages that are still arriving.
            if folder.name in ("cur", "new") or not (
                is_maildir(folder) or is_maildir(folder.parent)
            ):
                above = folder.relative_to(root).parts
                for path in files:
                    places[path] = "/".join([*above, path.name])
                    labels[path] = None if is_maildir(root) else _label(path, above)
        loose = {path for path in labels if not labels[path]} if any(labels.values()) else set()
        if loose:
            skipped = listing(sorted(path.name for path in loose))
            self.notes.add(f"Skipped {skipped} in {root}, for being in no subfolder.", lost=True)
        for path, place in places.items():
            if path not in loose:
                yield File(path), labels[path], place

    def _rows(self, file: File, label: str | None, name: str) -> Iterator[list[str | None]]:
        from deciban.tables.sources.message import Mail  # Most runs need no mail parser.

        with file.open() as (stream, _):
            is_mbox = _is_mbox(Path(file.name), stream.peek(5))  # type: ignore[attr-defined]
            for number, data in enumerate(_split(stream) if is_mbox else [_whole(stream)], 1):
                mail, place = Mail(data, self.options.encoding), f"#{number}" * is_mbox
                for fault in sorted(mail.faults):
                    note = f"Found {{n}} message{{s}}, such as {file.name}{place}, with {fault}."
                    self.notes.count(("mail", self.name, fault), 1, note)
                yield [*mail.cells, label, name + place]


def _label(path: Path, folders: tuple[str, ...]) -> str | None:
    if folders:
        return folders[0].removesuffix(".mbox")  # Apple Mail exports Junk.mbox/mbox.
    return re.sub(r"(?i)\.(mbox|mbx)(\.\w+)?$", "", path.name) if _is_named_mbox(path) else None


def _is_named_mbox(path: Path) -> bool:
    return suffix(path.name) in _MBOXES


def _is_mbox(path: Path, head: bytes) -> bool:
    """A message that is a file of its own may still begin with the line that an mbox has."""
    single = suffix(path.name) == ".eml" or path.parent.name in ("cur", "new")
    return _is_named_mbox(path) or (head.startswith(b"From ") and not single)


def _whole(stream: BinaryIO) -> bytes:
    data = stream.read(1 << 20)  # A read takes all the memory that it is asked for.
    return data + stream.read(limits.MAX_MAIL_BYTES) if len(data) == 1 << 20 else data


def _split(stream: BinaryIO) -> Iterator[bytes]:
    """The messages of an mbox. `mailbox` can read no pipe or packed file, and bounds no size."""
    message, dated, whole = bytearray(), None, True
    lines = io.TextIOWrapper(stream, "latin-1")  # It keeps every byte, and knows every line ending.
    while line := lines.readline(1 << 20).encode("latin-1"):
        begins = whole and line.startswith((b"From ", b"\xef\xbb\xbfFrom "))
        whole = line.endswith(b"\n")
        if begins and dated is None:
            dated = bool(_ENVELOPE.search(line))
        # Not every program marks a line of text that begins with From, but only text lacks a date.
        if begins and (not dated or _ENVELOPE.search(line)):
            if message.strip():
                yield bytes(message)
            message = bytearray()
        elif len(message) <= limits.MAX_MAIL_BYTES:
            message += line[1:] if line.startswith(b">From ") else line
    lines.detach()
    if message.strip():
        yield bytes(message)
