"""One mail message as cells. Nothing is fetched, and no attachment is opened."""

import codecs
import html
import re
from email.errors import MessageError
from email.header import decode_header
from email.message import Message
from email.parser import Parser
from email.policy import Compat32
from functools import lru_cache
from typing import Any

from deciban.tables import limits

# Filters and mail programs write these after delivery. They give the class away, and they change
# between learning a message and forgetting it.
_LOCAL = re.compile(
    r"(x-)?(status|keywords|uid|label|imap|imapbase)$|content-length|lines"
    r"|x-(spam|bogo|dspam|rspam|deciban|mozilla|evolution|gmail-labels|gm-|folder)"
)
# No later message repeats a date, an id or a signature.
_UNIQUE = re.compile(r".*date$|message-id|in-reply-to|references|.*-(signature|seal)$")
_FIELD = re.compile(r"([!-9;-~]++):[ \t]*+(.*+(?:\n[ \t].*+)*+)\n?")
_HEAD = re.compile(
    r"(?:From .*\n)?(?P<fields>(?:[!-9;-~]++:.*+(?:\n[ \t].*+)*+\n?)*+)(?P<end>\n|\Z)?"
)
_ENCODED_WORDS = re.compile(r"=\?[^?\s]+\?[bBqQ]\?[^?]*\?=(?:\s*=\?[^?\s]+\?[bBqQ]\?[^?]*\?=)*")
# Each of these ends at the end of the text if at nothing sooner, so that none is searched twice.
_UNSHOWN = re.compile(r"(?is)&#\d{99,};?|<!--.*?(?:-->|\Z)|<(script|style)\b.*?(?:</\1[^>]*>?|\Z)")
_INLINE_TAG = re.compile(r"(?i)</?(?:a|b|i|u|em|strong|font|span|big|small|wbr)\b[^<>]*+>?")
_TAG = re.compile(r"<[a-zA-Z/!?][^<>]*+>?")
_LINK = re.compile(r"""(?i)\s(?:href|src)\s*+=\s*+["']?(?!data:|cid:)([^\s"'<>]+)""")
_LONGEST_HEADER = 10_000
_LONGEST_HEAD = 1 << 20


class _PastLimit(Exception):
    """A message that would take too long to parse."""


class _Policy(Compat32):  # type: ignore[type-arg,unused-ignore]
    """Leaves headers as text. The default policy parses each, at ten times the cost."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        # The time that it takes to split parameters grows with the square of their number.
        return ";".join(value[:_LONGEST_HEADER].split(";")[:20]).strip()


class _Part(Message):
    """A part that stops the parser as soon as there are too many, or they lie too deep."""

    depth = 0
    root: Any = None
    n_parts = 0

    def attach(self, payload: Any) -> None:
        payload.depth, payload.root = self.depth + 1, self if self.root is None else self.root
        payload.root.n_parts += 1
        if payload.depth > limits.MAX_MAIL_DEPTH:
            raise _PastLimit(f"parts nested more than {limits.MAX_MAIL_DEPTH} deep")
        if payload.root.n_parts > limits.MAX_MAIL_PARTS:
            raise _PastLimit(f"more than {limits.MAX_MAIL_PARTS:,} parts")
        super().attach(payload)


_POLICY = _Policy()


class Mail:
    """A message's `faults`, and its `cells`: sender, subject, text, headers and attachments.

    `encoding` is for the parts that declare no charset.
    """

    def __init__(self, data: bytes, encoding: str = "utf-8") -> None:
        self.faults: set[str] = set()
        self._encoding = encoding
        self._texts: list[str] = []
        self._attachments: list[str] = []
        text = data.removeprefix(codecs.BOM_UTF8).lstrip().decode("ascii", "surrogateescape")
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        head: Any = _HEAD.match(text, 0, _LONGEST_HEAD)
        fields = [(n.lower(), v[:_LONGEST_HEADER]) for n, v in _FIELD.findall(head["fields"])]
        if not fields or head["end"] is None:
            self.faults.add("a broken structure" if fields else "no headers")
        try:
            if len(data) > limits.MAX_MAIL_BYTES:
                raise _PastLimit(f"more than {limits.MAX_MAIL_BYTES:,} bytes")
            if head.end() == _LONGEST_HEAD:
                raise _PastLimit(f"{_LONGEST_HEAD:,} bytes of headers")
            self._read(_parsed(fields, text[head.end() :]))
        except _PastLimit as limit:
            self.faults.add(f"{limit}, which is the limit, so only the headers were read")
        except (ValueError, TypeError, LookupError):  # As from filename*0 beside filename*.
            self.faults.add("a part that cannot be read")
        sender, subject, headers = list[str](), list[str](), list[str]()
        for name, value in fields:
            if name in ("from", "subject"):
                (sender if name == "from" else subject).append(self._header(value))
            elif _is_evidence(name):
                undated = value.rsplit(";", 1)[0] if name == "received" else value
                headers.append(f"{name}: {self._header(undated)}")
        columns = sender, subject, self._texts, headers, self._attachments
        self.cells = ["\n".join(column).strip() or None for column in columns]

    def _header(self, value: str) -> str:
        if not value.isascii():
            value = self._decode(value.encode(errors="surrogateescape"), None)
        value = " ".join(value.split())
        return _ENCODED_WORDS.sub(self._words, value) if "=?" in value else value

    def _words(self, match: re.Match[str]) -> str:
        try:
            pieces = decode_header(match[0])
        except MessageError:
            self.faults.add("broken base64")
            return match[0]
        return "".join(self._decode(p, c) if isinstance(p, bytes) else p for p, c in pieces)

    def _read(self, part: Message) -> None:
        is_text = part.get_content_maintype() in ("text", "multipart", "message")
        if part.get_content_disposition() == "attachment" or not is_text:
            name = self._header(part.get_filename(""))
            self._attachments.append(f"{name} {part.get_content_type()}".lstrip())
        elif part.is_multipart():
            for inner in part.get_payload():
                self._read(inner)  # type: ignore[arg-type]
        else:
            payload: Any = part.get_payload(decode=True)
            text = self._decode(payload, part.get_content_charset()).replace("\r\n", "\n")
            self._texts.append(_shown(text) if part.get_content_subtype() == "html" else text)
        for defect in part.defects:
            self.faults.add("broken base64" if "Base64" in repr(defect) else "a broken structure")

    def _decode(self, data: bytes, charset: str | None) -> str:
        # Python knows Windows' charsets by its own names. Punycode is none, and takes minutes.
        name = re.sub(r"^windows-(?=\d)", "cp", re.sub(r"\*.*|-i$", "", charset or self._encoding))
        try:
            if codecs.lookup(name).name in ("punycode", "unicode-escape", "raw-unicode-escape"):
                raise LookupError(name)
            text = data.decode(name, "replace")
        except (LookupError, ValueError):
            self.faults.add(f"an unknown charset, read as {self._encoding}")
            text = data.decode(self._encoding, "replace")
        if "\ufffd" in text:
            self.faults.add("bytes that its charset does not have")
        return text


def _parsed(fields: list[tuple[str, str]], body: str) -> Message:
    """The parser goes line by line, so it is spared other headers, and a body of one part."""
    top = _Part(_POLICY)
    for name, value in fields:
        if name.startswith("content-"):
            top.set_raw(name, value)
    if top.get_content_maintype() in ("multipart", "message"):
        if body.count("\n") > limits.MAX_MAIL_LINES:
            raise _PastLimit(f"parts of more than {limits.MAX_MAIL_LINES:,} lines")
        head = "".join(f"{name}: {value}\n" for name, value in top.items())
        return Parser(_Part, policy=_POLICY).parsestr(f"{head}\n{body}")
    top.set_payload(body)
    return top


@lru_cache(1000)
def _is_evidence(header: str) -> bool:
    return not (_LOCAL.match(header) or _UNIQUE.match(header))


def _shown(page: str) -> str:
    """The words that HTML shows, and then the addresses of its links and images.

    >>> _shown("<p>Fr<b>ee</b> &amp; easy<!-- no --></p><a href='http://example.org/a'>now</a>")
    'Free & easy now http://example.org/a'
    """
    page = _UNSHOWN.sub("", page)
    pieces = [_TAG.sub(" ", _INLINE_TAG.sub("", page)), *_LINK.findall(page)]
    return " ".join(html.unescape(" ".join(pieces)).split())
