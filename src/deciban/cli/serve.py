"""deciban serve"""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from deciban.cli.options import ModelPath
from deciban.cli.terminal import note, showing_progress
from deciban.errors import DecibanError, require

Port = Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes any free port.")]
Host = Annotated[str, Option(metavar="ADDRESS", help="Any but a loopback address needs a token.")]
TokenFile = Annotated[
    Path | None,
    Option(metavar="FILE", help="The token that callers need.  [default: $DECIBAN_TOKEN]"),
]


def read_token(file: Path | None) -> str | None:
    token = os.environ.get("DECIBAN_TOKEN") if file is None else file.read_text("utf-8-sig")
    if token is not None and not token.strip():
        raise DecibanError(f"{file or 'DECIBAN_TOKEN'} is empty. Put a long random token in it.")
    return token and token.strip()


def serve(
    *,
    model_path: ModelPath,
    host: Host = "127.0.0.1",
    port: Port = 8000,
    learn: Annotated[bool, Option("--learn", help="Take feedback at /learn and /forget.")] = False,
    new_classes: Annotated[
        bool, Option("--new-classes", help="Let an unknown label become a class.")
    ] = False,
    save_every: Annotated[
        float, Option(metavar="SECONDS", min=0, help="How often feedback is written to MODEL.")
    ] = 60,
    min_confidence: Annotated[
        float, Option(metavar="P", min=0, max=1, help="Answer null below this probability.")
    ] = 0,
    min_familiarity: Annotated[
        float, Option(metavar="F", min=0, max=1, help="Answer null for a less familiar row.")
    ] = 0,
    token_file: TokenFile = None,
) -> None:
    """Answer over HTTP, with a page to try a row, and learn from feedback.

    \b
    Example:
      deciban serve tickets.deciban --learn
    """
    if new_classes and not learn:
        raise DecibanError("Only a server that learns can add classes. Add --learn.")
    for module in ("starlette", "uvicorn", "prometheus_client"):
        require(module, "serve")
    from deciban.serve import web
    from deciban.serve.answers import collect_warnings
    from deciban.serve.routes import Settings, model_application
    from deciban.serve.served import Served

    token = read_token(token_file)
    listener, url = web.listen(host, port, token)
    collect_warnings()
    with listener, showing_progress(False):
        served = Served(model_path, learn, note)
        settings = Settings(min_confidence, min_familiarity, new_classes, token is not None)
        with served.watched(save_every):
            note(f"Serving {model_path} at {url}. Ctrl-C stops it.")
            web.run(model_application(served, settings), listener, token)
