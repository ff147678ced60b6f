"""deciban serve and deciban feedback"""

import os
from contextlib import closing
from pathlib import Path
from typing import Annotated

from deciban.cli.command import option, switch
from deciban.cli.options import ModelPath, TableOutput
from deciban.cli.terminal import note, showing_progress, write_rows
from deciban.errors import DecibanError, require
from deciban.estimators import load
from deciban.tables import as_source
from deciban.tables.atomic import check_output

Port = Annotated[int, option("N", "0 takes any free port.", min=0, max=65535)]
Host = Annotated[str, option("ADDRESS", "Any but a loopback address needs a token.")]
TokenFile = Annotated[
    Path | None, option("FILE", "The token that callers need.  [default: $DECIBAN_TOKEN]")
]


def read_token(file: Path | None) -> str | None:
    token = os.environ.get("DECIBAN_TOKEN") if file is None else file.read_text("utf-8-sig")
    if token is not None and not token.strip():
        raise DecibanError(f"{file or 'DECIBAN_TOKEN'} is empty. Put a long random token in it.")
    return token and token.strip()


def serve(
    model_path: ModelPath,
    host: Host = "127.0.0.1",
    port: Port = 8000,
    learn: bool = switch("Take feedback at /learn and /forget."),
    new_classes: bool = switch("Let an unknown label become a class."),
    save_every: float = option("SECONDS", "How often feedback is written to MODEL.", 60, min=0),
    keep_days: float = option("DAYS", "How long rows of feedback are kept.", 365, min=0),
    min_confidence: float = option("P", "Answer null below this probability.", 0, min=0, max=1),
    min_familiarity: float = option("F", "Answer null for a less familiar row.", 0, min=0, max=1),
    cut: str | None = option("CLASS=P", "Answer CLASS from this probability on."),
    token_file: TokenFile = None,
) -> None:
    """Answer over HTTP, with a page to try a row, and learn from feedback.

    Example:
      deciban serve tickets.deciban --learn
    """
    if new_classes and not learn:
        raise DecibanError("Only a server that learns can add classes. Add --learn.")
    for module in ("starlette", "uvicorn", "prometheus_client"):
        require(module, "serve")
    from deciban.serve import web
    from deciban.serve.answers import Policy, collect_warnings
    from deciban.serve.routes import model_application
    from deciban.serve.served import Served, Settings

    token = read_token(token_file)
    policy = Policy(min_confidence=min_confidence, min_familiarity=min_familiarity, cut=cut)
    settings = Settings(policy, learn, new_classes, save_every, keep_days, token is not None)
    listener, url = web.listen(host, port, token)
    collect_warnings()
    with listener, showing_progress(False):
        served = Served(model_path, settings, note)
        with served.watched():
            note(f"Serving {model_path} at {url}. Ctrl-C stops it.")
            web.run(model_application(served), listener, token)


def feedback(model_path: ModelPath, output: TableOutput = None) -> None:
    """Write the feedback that a server has kept, as a table to train on.

    Example:
      deciban feedback tickets.deciban -o feedback.csv
    """
    from deciban.serve.feedback import feedback_rows
    from deciban.serve.storage import Journal, journal_path

    model, path = load(model_path), journal_path(model_path)
    if not path.exists():
        raise DecibanError(f"There is no journal {path}. Only deciban serve --learn makes one.")
    check_output(output, model_path, path)
    with closing(Journal(path)) as journal:
        rows = feedback_rows(model, journal)
    if not rows:
        raise DecibanError(f"{path} holds no feedback. Send some to /learn.")
    write_rows(as_source(rows).to_arrow(), output, "row")
