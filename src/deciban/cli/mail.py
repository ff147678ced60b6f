"""deciban filter, correct and sort: the commands of a mail filter."""

import shutil
import sys
import warnings
from pathlib import Path
from typing import Annotated

from typer import Typer

from deciban import filtering
from deciban.cli.command import Flags, Many, argument, option, register, save, switch
from deciban.cli.options import ModelPath, assignments
from deciban.cli.terminal import complain, discard, note, say, say_tables
from deciban.display.wording import counted
from deciban.errors import listing
from deciban.estimators import load
from deciban.filtering import CUTOFF, SPAM_CUTOFF, UNSURE, Filter, moves, stamped
from deciban.store.locking import locked
from deciban.tables.output import Table
from deciban.tables.sources.file import File
from deciban.tables.sources.mail import read_message
from deciban.tables.sources.message import Mail

#: EX_TEMPFAIL, which tells a mail server to keep the message and try again.
_TRY_AGAIN = 75
_SPAM, _GOOD, _UNSURE, _FAILED = range(4)  # The statuses of bogofilter.


class Band(Flags):
    """When it is sure. Otherwise a message is "unsure"."""

    spam: Many = option("CLASS", "A class of spam.  [default: any named spam, junk or bulk]")
    spam_cutoff: float = option("P", "Call a message spam from this probability.", SPAM_CUTOFF)
    cutoff: float = option("P", "Give it any other class from this probability.", CUTOFF)

    def around(self, model_path: Path) -> Filter:
        return Filter(load(model_path), self.spam or (), self.spam_cutoff, self.cutoff)


def filter_(
    model_path: ModelPath,
    band: Band,
    bogofilter_status: bool = switch("Exit with 0 for spam, 1 good, 2 unsure and 3 error."),
) -> int:
    """Pass one message through, and add the header X-Deciban with its class.

    If anything fails, the message comes out as it went in, and the status is 75.

    Example:
      deciban filter mail.deciban < message.eml
    """
    judge, data = band.around(model_path), read_message(sys.stdin.buffer)
    try:
        (verdict,) = judge.verdicts([Mail(data)])
        data = stamped(data, verdict)
    finally:
        sys.stdout.buffer.write(data)
    status = _SPAM if verdict.is_spam else _UNSURE if verdict.label == UNSURE else _GOOD
    return status if bogofilter_status else 0


def deliver(arguments: list[str]) -> int:
    """Run `filter`, and hand on whatever it left unread. Even a mistyped flag loses no mail."""
    failed = _FAILED if "--bogofilter-status" in arguments else _TRY_AGAIN
    register(app := Typer(add_completion=False, pretty_exceptions_enable=False), filter_, "filter")
    try:
        with warnings.catch_warnings(action="ignore"):
            status = app(arguments, prog_name="deciban filter", standalone_mode=False)
    except BaseException as error:
        reason = getattr(error, "format_message", error.__str__)()
        complain(f"The message was not judged. {reason if ' ' in reason else repr(error)}")
        status = failed
    try:
        if not sys.stdin.isatty():
            shutil.copyfileobj(sys.stdin.buffer, sys.stdout.buffer)
        sys.stdout.flush()
    except BaseException as error:
        complain(f"The message could not be passed on: {error!r}.")
        discard(sys.stdout)
        status = failed
    return status if status in (_SPAM, _GOOD, _UNSURE) else failed


def correct(
    model_path: ModelPath,
    label: str = argument("CLASS", "The message's true class."),
    message: str = argument("MESSAGE", "Its file, or - for standard input.", "-"),
    new_class: bool = switch("Allow a class that is new."),
) -> None:
    """Teach a model one message's true class, whatever it has learned of the message before.

    Example:
      deciban correct mail.deciban spam < message.eml
    """
    with File(None if message == "-" else Path(message)).open() as (stream, _):
        data = read_message(stream)
    with locked(model_path):
        model = load(model_path)
        forgotten = filtering.correct(model, data, label, new_class)
        if forgotten is not None:
            save(model, model_path)
    if forgotten is None:
        return say(f"The model has learned this message as {label!r} already.")
    before = f", and no longer as {listing(dict.fromkeys(forgotten))}" if forgotten else ""
    say(f"The model has now learned this message as {label!r}{before}.")


def sort(
    model_path: ModelPath,
    maildir: Annotated[Path, argument("MAILDIR", "The Maildir to sort.")],
    band: Band,
    move: bool = switch("Move them, and not only show them."),
    to: Many = option(
        "CLASS=FOLDER", "A class's folder, from MAILDIR on.  [default: .Junk for spam]"
    ),
) -> None:
    """Show which messages of a Maildir belong in another folder, or move them there.

    Examples:
      deciban sort mail.deciban ~/Maildir
      deciban sort mail.deciban ~/Maildir --to unsure=.Unsure --move
    """
    folders = assignments(to, "--to", "CLASS=FOLDER")
    found = list(moves(band.around(model_path), maildir, folders))
    found = [one for one in found if not move or one.make()]
    rows = [[x.verdict.shown, x.folder.name, x.sender[:40], x.subject[:70]] for x in found]
    say_tables([Table("", ["p", "To", "From", "Subject"], rows, right=[0])] if rows else [])
    say(f"{'Moved' if move else 'Would move'} {counted(len(found), 'message')}.")
    if found and not move:
        note("Nothing was moved. Add --move for that.")
