"""One mail message as cells. Nothing is fetched, and no attachment is opened."""

import codecs
import re
from email.errors import MessageError
from email.header import decode_header
from email.message import Message
from email.parser import BytesParser
from functools import cached_property, lru_cache
from typing import Any

import webencodings

from deciban.tables import limits
from deciban.tables.arrays import regex

# Any header may hold another filter's verdict, which gives the class away and is wrong just where
# it matters. So only these are learned, which senders, lists and relays write.
_LEARNED = re.compile(
    r"(resent-)?(to|cc|sender)|reply-to|return-path|received|(delivered|errors)-to|comments"
    r"|organization|precedence|priority|importance|auto-submitted|user-agent|mime-version"
    r"|content-(type|transfer-encoding|disposition|language|class)|disposition-notification-to"
    r"|list-(id|post|help|owner|archive|subscribe|unsubscribe)|(x-)?mailing-list|mail-followup-to"
    r"|x-(mailer|mimeole|(msmail-)?priority|sender|originating-ip|original-to|accept-language"
    r"|loop|beenthere|mailman-version)"
)
_VERDICT = r"\b(?:spam|junk|bulk|phish(?:ing)?|suspicious|virus)(?![a-z-])"
#: Such as ***SPAM***, [Possible Spam 7.2], {Spam?} and a leading "SPAM:".
_SUBJECT_TAG = re.compile(
    r"(?i)(?:(?:[\[{]|(?<!\S)\(|[*+#]{2,9})[^][{}()*+#]{0,20}?VERDICT[^][{}*+#]{0,20}?[]})*+#]+"
    r"|^VERDICT(?: ?\(.{0,9}\))?:) ?".replace("VERDICT", _VERDICT)
)
_INLINE_REPORT = regex(r"\A\s*(?:SPAM:.*\n)+")
#: `email` takes the older form "To : x" for the start of the body.
_SPACED_NAME = regex(rb"(\n[!-9;-~]++)[ \t]++:")
_HEADER = re.compile(r"\n([!-9;-~]++)[ \t]*+:[ \t]*+(.*)")
_COMMENT = regex(r'("[^"]*"?)|\([^()]*\)')
_ENCODED_WORDS = regex(r"=\?[^?\s]+\?[bBqQ]\?[^?]*\?=(?:\s*=\?[^?\s]+\?[bBqQ]\?[^?]*\?=)*")
_SOFT_BREAK = regex(r" (?<!^-- )\n>* ?", re.MULTILINE)
_WITHIN_WORDS = {"a", "b", "i", "u", "em", "strong", "font", "span", "big", "small", "wbr"}
_LONGEST_HEADER = 10_000
_LONGEST_HEAD = 1 << 20
#: The time that HTML takes can grow with the square of its tags.
_MOST_TAGS = 50_000


class _PastLimit(Exception):
    """A message that would take too long to parse."""


class _Part(Message):
    """A part that stops the parser as soon as there are too many, or they lie too deep.

    Its headers stay text, since the modern policy parses each at ten times the cost.
    """

    depth = 0
    root: Any = None
    n_parts = 0

    @cached_property
    def fields(self) -> dict[str, list[str]]:
        """The values under each name in lower case. `email` searches them all for every one."""
        found: dict[str, list[str]] = {}
        for name, value in self.raw_items():
            found.setdefault(name.lower(), []).append(value)
        return found

    def __contains__(self, name: str) -> bool:
        return name.lower() in self.fields

    def get(self, name: str, failobj: Any = None) -> Any:
        if not (values := self.fields.get(name.lower())):
            return failobj
        # The time that it takes to split parameters grows with the square of their number.
        value = ";".join(values[0][:_LONGEST_HEADER].split(";")[:20])
        return (_COMMENT.sub(r"\1", value) if "(" in value else value).strip()

    def attach(self, payload: Any) -> None:
        payload.depth, payload.root = self.depth + 1, self if self.root is None else self.root
        payload.root.n_parts += 1
        if payload.depth > limits.MAX_MAIL_DEPTH:
            raise _PastLimit(f"parts nested more than {limits.MAX_MAIL_DEPTH} deep")
        if payload.root.n_parts > limits.MAX_MAIL_PARTS:
            raise _PastLimit(f"more than {limits.MAX_MAIL_PARTS:,} parts")
        super().attach(payload)


_PARSER = BytesParser(_Part)
_is_learned = lru_cache(1000)(_LEARNED.fullmatch)


class Mail:
    """A message's `faults`, and its `cells`: sender, subject, text, headers and attachments.

    `encoding` is for the parts that declare no charset. `delivered` has the headers as they came.
    """

    def __init__(self, data: bytes, encoding: str = "utf-8") -> None:
        self.faults: set[str] = set()
        self._encoding, self._n_tags = encoding, 0
        self._texts: list[str] = []
        self._attachments: list[str] = []
        text = data.removeprefix(codecs.BOM_UTF8).lstrip()
        if b"\r" in text:
            text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        head, _, body = text.partition(b"\n\n")
        is_long = len(head) > _LONGEST_HEAD
        head = b"\n" + head[:_LONGEST_HEAD].replace(b"\n\t", b" ").replace(b"\n ", b" ")
        message = self.delivered = _headers(head)
        if not len(message):
            self.faults.add("no headers")
        try:
            if len(data) > limits.MAX_MAIL_BYTES:
                raise _PastLimit(f"more than {limits.MAX_MAIL_BYTES:,} bytes")
            if is_long:
                raise _PastLimit(f"{_LONGEST_HEAD:,} bytes of headers")
            message = self._unwrapped(_with_body(message, head, body))
            self._read(message)
        except _PastLimit as limit:
            self.faults.add(f"{limit}, which is the limit, so only the headers were read")
        except (ValueError, TypeError, LookupError):  # As from filename*0 beside filename*.
            self.faults.add("a part that cannot be read")
        headers = [
            f"{name}: {self._decoded(value.rsplit(';', 1)[0] if name == 'received' else value)}"
            for spelled, value in message.raw_items()
            if _is_learned(name := spelled.lower())
        ]
        columns = map("\n".join, (self._texts, headers, self._attachments))
        self.cells = [cell.strip() or None for cell in (*self._title(message), *columns)]

    def header(self, name: str, message: Any = None) -> str:
        """The decoded text of the headers of a name, which is given in lower case."""
        return "\n".join(map(self._decoded, (message or self.delivered).fields.get(name, ())))

    def _title(self, message: Message) -> tuple[str, str]:
        """The sender, and the subject without the tag that a filter gave it."""
        return self.header("from", message), _SUBJECT_TAG.sub("", self.header("subject", message))

    def _unwrapped(self, message: Message) -> Message:
        """The message itself, where a filter has attached it to a report in its sender's name."""
        if not message.is_multipart():
            return message
        parts: Any = message.get_payload()
        report = f"{message['subject']} {parts and parts[0].get_payload()}"[:_LONGEST_HEADER]
        accused = re.search(_VERDICT, report.lower()) and self._title(message)
        for part in parts:
            marked = part.get_param("x-spam-type") == "original"
            if part.get_content_type() == "message/rfc822":
                if marked or self._title(part.get_payload(0)) == accused:
                    return self._unwrapped(part.get_payload(0))
            elif marked and not part.is_multipart():
                return _PARSER.parsebytes(part.get_payload(decode=True))
        return message

    def _decoded(self, value: str) -> str:
        value = value[:_LONGEST_HEADER]
        if not value.isascii():
            value = self._text(value.encode(errors="surrogateescape"), None)
        value = " ".join(value.split())
        return _ENCODED_WORDS.sub(self._words, value) if "=?" in value else value

    def _words(self, match: re.Match[str]) -> str:
        try:
            pieces = decode_header(match[0])
        except MessageError:
            self.faults.add("broken base64")
            return match[0]
        return "".join(self._text(p, c) if isinstance(p, bytes) else p for p, c in pieces)

    def _read(self, part: Message) -> None:
        main, _, sort = part.get_content_type().partition("/")
        is_text = main in ("text", "multipart", "message")
        if part.get_content_disposition() == "attachment" or not is_text:
            name = self._decoded(part.get_filename(""))
            self._attachments.append(f"{name} {main}/{sort}".lstrip())
        elif part.is_multipart():
            for inner in part.get_payload():
                self._read(inner)  # type: ignore[arg-type]
        else:
            payload: Any = part.get_payload(decode=True)
            text = self._text(payload, part.get_content_charset())
            text = text.replace("\r\n", "\n") if "\r" in text else text
            text = _INLINE_REPORT.sub("", text, 1) if "SPAM:" in text[:100] else text
            if sort == "html":
                text = self._shown(text)
            elif re.search(r';\s*format\s*=\s*"?flowed', part.get("content-type", "").lower()):
                is_added = str(part.get_param("delsp")).lower() == "yes"
                text = _SOFT_BREAK.sub("" if is_added else " ", text)
            self._texts.append(text)
        for defect in part.defects:
            self.faults.add("broken base64" if "Base64" in repr(defect) else "a broken structure")

    def _text(self, data: bytes, charset: str | None) -> str:
        try:
            text = _codec(charset.partition("*")[0]).decode(data, "replace")[0] if charset else None
        except (LookupError, ValueError):
            self.faults.add(f"an unknown charset, read as {self._encoding}")
            text = None
        text = data.decode(self._encoding, "replace") if text is None else text
        if "\ufffd" in text:
            self.faults.add("bytes that its charset does not have")
        return text

    def _shown(self, page: str) -> str:
        from lxml import etree

        room, self._n_tags = max(_MOST_TAGS - self._n_tags, 0), self._n_tags + page.count("<")
        if self._n_tags > _MOST_TAGS:
            self.faults.add(f"more than {_MOST_TAGS:,} HTML tags, of which the rest were not read")
            page = "<".join(page.split("<", room + 1)[: room + 1])
        parser = etree.HTMLParser(target=_Page(), encoding="utf-8", huge_tree=True)
        return str(etree.fromstring(b" " + page.encode(errors="replace"), parser))


def _headers(head: bytes) -> Any:
    """Unfolded lines, each after its line break. The parser is slow, and needed only for faults."""
    fields, top = _HEADER.findall(head.decode("ascii", "surrogateescape")), _Part()
    if len(fields) + bool(re.match(rb"\nFrom (?![ \t]*:)", head)) < head.count(b"\n"):
        return _PARSER.parsebytes(_SPACED_NAME.sub(rb"\1:", head)[1:] + b"\n\n", headersonly=True)
    for name, value in fields:
        top.set_raw(name, value)
    return top


def _with_body(top: Message, head: bytes, body: bytes) -> Message:
    """The whole message. The parser goes line by line, so it is spared a body of one part."""
    if top.get_content_maintype() not in ("multipart", "message") and not top.defects:
        top.set_payload(body.decode("ascii", "surrogateescape"))
        return top
    if body.count(b"\n") > limits.MAX_MAIL_LINES:
        raise _PastLimit(f"parts of more than {limits.MAX_MAIL_LINES:,} lines")
    body = re.sub(rb"(\nContent-[\w-]+) +:", rb"\1:", body)
    return _PARSER.parsebytes(_SPACED_NAME.sub(rb"\1:", head)[1:] + b"\n\n" + body)


def _codec(label: str) -> codecs.CodecInfo:
    """What mail programs take a label for: as the web does, and a few more such as UTF-7."""
    web = webencodings.lookup(label)
    if web and web.name != "replacement":
        # The web reads GBK as its superset, which Python keeps apart.
        return codecs.lookup("gb18030" if web.name == "gbk" else web.codec_info.name)
    "".encode(label)  # This refuses the codecs that are not for text, such as zlib.
    codec = codecs.lookup(label)
    if codec.name in ("punycode", "unicode-escape", "raw-unicode-escape"):  # These are no charsets.
        raise LookupError(label)
    return codec


class _Page:
    """Gathers from a parser the words that HTML shows, and then the addresses in it."""

    def __init__(self) -> None:
        self._words, self._links, self._start = list[str](), list[str](), 0
        self.data = self._words.append

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag not in _WITHIN_WORDS:
            self._words.append(" ")
            self._start = len(self._words)
        address = attributes and (attributes.get("href") or attributes.get("src"))
        if address and not address.lower().startswith(("data:", "cid:")):
            self._links.append(address)

    def end(self, tag: str) -> None:
        if tag in ("script", "style"):
            del self._words[self._start :]
        if tag not in _WITHIN_WORDS:
            self._words.append(" ")

    def close(self) -> str:
        return " ".join(" ".join(["".join(self._words), *self._links]).split())
