"""What every server of ours shares: who may call it, how JSON goes in and out, and how it runs."""

import base64
import hmac
import ipaddress
import socket
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from deciban.errors import DecibanError

MOST_BYTES = 4 << 20
_SECONDS_TO_FINISH = 10

Shape = TypeVar("Shape")
Handler = Callable[[Request], Awaitable[Response]]

_encode = msgspec.json.Encoder(enc_hook=lambda x: x.item() if hasattr(x, "item") else str(x)).encode


def json_response(value: Any, status: int = 200, headers: Any = None) -> Response:
    return Response(_encode(value), status, headers, "application/json")


def page_response(page: str) -> Response:
    return HTMLResponse(page.encode("utf-8", "replace"), headers={"X-Frame-Options": "DENY"})


async def body_of(request: Request) -> bytes:
    """The body, which is refused as soon as it is known to pass the limit."""
    parts, size = [], 0
    if int(request.headers.get("content-length", 0)) <= MOST_BYTES:
        async for part in request.stream():
            parts.append(part)
            if (size := size + len(part)) > MOST_BYTES:
                break
        else:
            return b"".join(parts)
    raise HTTPException(413, f"The body is over {MOST_BYTES >> 20} MB. Send fewer rows at a time.")


def decoded(body: bytes, shape: type[Shape]) -> Shape:
    try:
        return msgspec.json.decode(body, type=shape)
    except msgspec.ValidationError as error:
        raise DecibanError(f"The body has the wrong shape: {error}. See /openapi.json.") from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise HTTPException(400, f"The body is not JSON in UTF-8: {error}.") from None


async def _refusal(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return json_response({"error": error.detail}, error.status_code, error.headers)
    return json_response({"error": str(error)}, 422)


def application(routes: Sequence[Route]) -> Starlette:
    """An application in which a user's mistake is a 4xx with {"error": the cause}."""
    mistakes = (HTTPException, DecibanError, ClientDisconnect)
    return Starlette(routes=routes, exception_handlers=dict.fromkeys(mistakes, _refusal))


def is_loopback(host: str) -> bool:
    """
    >>> [is_loopback(host) for host in ("localhost", "[::1]", "127.0.0.1.example.org")]
    [True, True, False]
    """
    with suppress(ValueError):
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    return host.lower() == "localhost"


class Guard:
    """Turns away other sites' pages and, if there is a token, whoever lacks it.

    A page can reach loopback under its own name by rebinding DNS, so without a token the Host must
    be a loopback one.
    """

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope["path"], dict(scope["headers"]))
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, path: str, headers: dict[bytes, bytes]) -> Response | None:
        host, origin = headers.get(b"host", b"").lower(), headers.get(b"origin")
        if origin is not None and origin.lower().partition(b"://")[2] != host:
            return json_response({"error": "Pages of other sites may not call this server."}, 403)
        if self._token is None:
            name = host if host.endswith(b"]") else host.rsplit(b":", 1)[0]
            if name == b"127.0.0.1" or is_loopback(name.decode("latin-1")):
                return None
            error = (
                "The Host is not this machine. Call it as localhost, or give the server a token."
            )
            return json_response({"error": error}, 403)
        given = _credential(headers.get(b"authorization", b""))
        if path == "/health" or hmac.compare_digest(given, self._token.encode()):
            return None
        error = "The token is missing or wrong. Send the header Authorization: Bearer TOKEN."
        return json_response({"error": error}, 401, {"WWW-Authenticate": 'Basic realm="deciban"'})


def _credential(header: bytes) -> bytes:
    """A bearer's token, or the password that a browser asked its user for."""
    scheme, _, value = header.partition(b" ")
    if scheme.lower() == b"basic":
        with suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return value.strip()


def listen(host: str, port: int, token: str | None) -> tuple[socket.socket, str]:
    """A listening socket, and its URL. Port 0 takes any that is free."""
    if token is None and not is_loopback(host):
        raise DecibanError(
            f"Other machines could reach {host!r}, so it needs a token. Put a long random one in "
            "the environment as DECIBAN_TOKEN, or in a file named by --token-file."
        )
    name, family = (f"[{host}]", socket.AF_INET6) if ":" in host else (host, socket.AF_INET)
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise DecibanError(
            f"Cannot listen on {name}:{port}: {error.strerror}. Give another --port or --host."
        ) from None
    # Connections inherit this. Without it, a small answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener, f"http://{name}:{listener.getsockname()[1]}"


def run(app: ASGIApp, listener: socket.socket, token: str | None = None) -> None:
    """Serve until a signal asks to stop, and let the requests under way finish."""
    config = uvicorn.Config(
        Guard(app, token),
        ws="none",
        lifespan="off",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_SECONDS_TO_FINISH,
    )
    # uvicorn raises the signal again once it has stopped, and stopping is no failure.
    with suppress(KeyboardInterrupt, SystemExit):
        uvicorn.Server(config).run([listener])
