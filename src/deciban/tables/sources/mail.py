"""Mail: .eml files, mbox files and Maildirs, alone or in a folder for each class."""

import codecs
import io
import re
from collections.abc import Iterator
from functools import cache
from itertools import chain, groupby, islice
from pathlib import Path
from types import MappingProxyType
from typing import Any, BinaryIO

from deciban.errors import DecibanError, listing
from deciban.tables import limits
from deciban.tables.arrays import regex
from deciban.tables.source import Options
from deciban.tables.sources.file import BLOCK, File, suffix
from deciban.tables.sources.spool import SpooledSource, string_tables

_MBOXES = (".mbox", ".mbx")
SUFFIXES = (".eml", *_MBOXES)
#: What is learned of a message.
COLUMNS = ("sender", "subject", "text", "headers", "attachments")
_NAMES = (*COLUMNS, "label", "file")
_DATED = r"From .{0,300} (?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? .{0,20}\d:\d\d"
_BARE = r"From(?: \S{0,300}(?<!:)| .{0,300}\d:\d\d.{0,20})?[ \t]{0,9}\n[!-9;-~]{1,80} ?:(?!//)"
#: The line before each message of an mbox. Not every program marks a line of text that begins with
#: From, so it must have a date, or else be short and have a header after it.
_ENVELOPE = regex(f"{_DATED}|{_BARE}")
_BETWEEN = regex(f"\n(?={_DATED}|{_BARE})")
_LONGEST_ENVELOPE = 1000
#: What Thunderbird and Apple Mail keep beside their mailboxes.
_INDEX = regex(
    r".*\.msf|table_of_contents|Info\.plist|(msgFilterRules|popstate)\.dat|(filter|junk)log\.html"
)
_HEADERS = regex(rb"(?:\xef\xbb\xbf)?\s*(?:From .*\n)?((?:[\w-]+ ?:.*\n(?:[ \t].*\n)*+)*+)")
_DELIVERED = regex(rb"(?im)^(?:received: +(?:from|by|\()|(?:return-path|delivered-to):)")
_WRITTEN = regex(rb"(?im)^(?:(?:from|to):.*@|subject:|message-id:|mime-version:)")


def looks_like_mail(head: bytes, delivered: bool = False) -> bool:
    """Whether a file begins as a message does, or even as one that went through a mail server."""
    headers = _HEADERS.match(head)[1]  # type: ignore[index]
    start = head[:_LONGEST_ENVELOPE].removeprefix(codecs.BOM_UTF8).decode("latin-1")
    if _DELIVERED.search(headers) or _ENVELOPE.match(re.sub(r"\r\n?", "\n", start)):
        return True
    return not delivered and len(_WRITTEN.findall(headers)) > 1


def are_mail(paths: list[Path]) -> bool:
    """Whether most of these files are mail. Texts that merely begin with "Subject:" are not."""
    if any(is_maildir(folder.parent) for folder in {path.parent for path in paths}):
        return True
    paths = [path for path in paths if not _INDEX.fullmatch(path.name) and path.stat().st_size]
    some = paths[:: len(paths) // 20 + 1]
    found = (
        suffix(path.name) in SUFFIXES
        or (suffix(path.name) != ".txt" and looks_like_mail(File(path).first_bytes(), True))
        for path in some
    )
    return 2 * sum(found) >= len(some) > 0


def is_maildir(folder: Path) -> bool:
    return sum((folder / name).is_dir() for name in ("cur", "new", "tmp")) > 1


class MailSource(SpooledSource):
    """A row for each message. It is parsed once, since that takes longer than learning it."""

    untyped = True
    kinds = MappingProxyType(dict.fromkeys(COLUMNS, "text") | {"file": "ignore"})
    hint = " The label of a message is the name of its subfolder, or of its mbox in a folder."

    def __init__(self, given: File | Path, options: Options, paths: list[Path] | None = None):
        """`given` is one file, or the folder that `paths` lie in."""
        super().__init__(given.name if isinstance(given, File) else str(given), options)
        self._is_alone = isinstance(given, File)
        files = [(given, None, given.name)] if isinstance(given, File) else self._in(given, paths)
        rows = (row for found in files for row in self._rows(*found))
        self._keep(string_tables(rows, _NAMES))
        if not self.n_rows:
            raise DecibanError(f"There are no messages in {self.name}. Give a mailbox with some.")

    def _in(self, root: Path, paths: list[Path] | None) -> Iterator[tuple[File, str | None, str]]:
        """Each file of a folder, with its label and its name there."""
        holds_maildir, folders = cache(is_maildir), dict[Path, Any]()
        for folder, files in groupby(paths or (), lambda path: path.parent):
            # A Maildir also holds indexes, and in tmp the messages that are still arriving.
            is_in_maildir = holds_maildir(folder) or holds_maildir(folder.parent)
            if folder.name in ("cur", "new") or not is_in_maildir:
                above = folder.relative_to(root).parts
                folders |= {path: above for path in files if not _INDEX.fullmatch(path.name)}
        # Thunderbird keeps the mailboxes that lie within another in a folder named .sbd.
        classes = {p: [n for n in above if not n.endswith(".sbd")] for p, above in folders.items()}
        boxes = _mailboxes([path for path, above in classes.items() if not above])
        labels = {
            path: re.sub(r"(?i)\.(mbox|mbx)(\.\w+)?$", "", [*above, path.name][0])
            for path, above in classes.items()
            if (above or path in boxes) and not holds_maildir(root)
        }
        if labels and (loose := folders.keys() - labels.keys()):
            skipped = listing(sorted(path.name for path in loose))
            self.notes.add(f"Skipped {skipped} in {root}, for being in no subfolder.", lost=True)
        for path in labels or folders:
            yield File(path), labels.get(path), "/".join([*folders[path], path.name])

    def _rows(self, file: File, label: str | None, name: str) -> Iterator[list[str | None]]:
        from deciban.tables.sources.message import Mail  # Most runs need no mail parser.

        with file.open() as (stream, _):
            is_mbox = _is_mbox(file.name, stream.peek(8))  # type: ignore[attr-defined]
            messages = split_mbox(stream) if is_mbox else [read_message(stream)]
            for number, data in enumerate(messages, 1):
                mail, place = Mail(data, self.options.encoding), f"#{number}" * is_mbox
                if (is_mbox or not self._is_alone) and _is_deleted(name, mail.delivered):
                    note = "Left out {n} deleted message{s}."
                    self.notes.count(("deleted", self.name), 1, note, lost=False)
                    continue
                for fault in sorted(mail.faults):
                    note = f"Found {{n}} message{{s}}, such as {file.name}{place}, with {fault}."
                    self.notes.count(("mail", self.name, fault), 1, note)
                found = label or _gmail_labels(mail.header("x-gmail-labels"))
                yield [*mail.cells, found, name + place]


def is_trashed(name: str) -> bool:
    """Whether a Maildir's file has the flag of a deleted message."""
    return bool(re.search(r"[:;!]2,[A-Za-z]*T[A-Za-z]*$", name))


def _is_deleted(name: str, headers: Any) -> bool:
    """Mail programs mark a message, and remove it only when they tidy the mailbox."""
    return bool(
        is_trashed(name)
        or re.fullmatch(r"(?i)[0-9a-f]{3}[89a-f]", headers.get("x-mozilla-status", ""))
        or re.fullmatch(r"[A-Z]*D[A-Z]*", headers.get("x-status", ""))
    )


def _gmail_labels(header: str) -> str | None:
    """The labels in a Google Takeout, apart from whether the message has been read."""
    labels = map(str.strip, header.split(","))
    return ",".join(label for label in labels if label not in ("Opened", "Unread")) or None


def _mailboxes(paths: list[Path]) -> set[Path]:
    """Those of some files that are mailboxes, and not single messages that begin as one does."""
    named = {path for path in paths if suffix(path.name) in _MBOXES}
    unnamed = [path for path in paths if path not in named and suffix(path.name) != ".eml"]

    def is_evident(path: Path) -> bool:
        with File(path).open() as (stream, _):
            return Path(f"{path}.msf").exists() or len(list(islice(split_mbox(stream), 2))) > 1

    if not any(map(is_evident, unnamed[:20])):
        return named
    heads = {path: File(path).first_bytes()[:8] for path in unnamed}
    return named | {path for path, head in heads.items() if not head or _is_mbox(str(path), head)}


def _is_mbox(path: str, head: bytes) -> bool:
    """A message that is a file of its own may still begin with the line that an mbox has."""
    if (ending := suffix(path)) == ".eml" or Path(path).parent.name in ("cur", "new"):
        return False
    return ending in _MBOXES or bool(re.match(rb"(\xef\xbb\xbf)?(From\s(?!:)|\Z)", head))


def read_message(stream: BinaryIO) -> bytes:
    """A stream's bytes, up to a little past the limit of a message."""
    data = stream.read(1 << 16)  # A read takes all the memory that it is asked for.
    return data + stream.read(limits.MAX_MAIL_BYTES) if len(data) == 1 << 16 else data


def split_mbox(stream: BinaryIO) -> Iterator[bytes]:
    """The messages of an mbox.

    `mailbox` reads no pipe or packed file, bounds no size, and cuts at every line with From.
    """
    text = io.TextIOWrapper(stream, "latin-1")  # It keeps every byte, and knows every line ending.
    kept, tail = "", ""
    for block in chain(iter(lambda: text.read(BLOCK), ""), [""]):
        pieces = _BETWEEN.split(tail + block)
        # The end of a block may be the start of an envelope.
        last = pieces.pop() if block else ""
        for piece in pieces:
            message, kept = re.sub(r"\n>(>*From )", r"\n\1", kept + piece), ""
            message = re.sub(r"\A(\xef\xbb\xbf)?From\b(?! ?:).*", "", message, count=1)
            if message.strip():
                yield message.encode("latin-1")
        if len(kept) <= limits.MAX_MAIL_BYTES:
            kept += last[:-_LONGEST_ENVELOPE]
        tail = last[-_LONGEST_ENVELOPE:]
    text.detach()
