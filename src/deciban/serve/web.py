"""What every server of ours shares: who may call it, and the bounds on what a call may cost."""

import asyncio
import base64
import hmac
import ipaddress
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import nullcontext, suppress
from typing import Any, Generic, TypeVar

import msgspec
import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from deciban.errors import DecibanError
from deciban.serve.answers import TooLargeError, encoded
from deciban.serve.storage import StorageError

MOST_BYTES = 4 << 20
#: A body under this size is not worth counting against the memory.
_SMALL_BYTES = 2048
#: What the server holds at once: connections, larger bodies on each route, and a request's headers.
_MOST_CONNECTIONS, _MOST_BODIES, _MOST_HEAD_BYTES = 1000, 16, 1 << 16
_CHUNK_BYTES = 1 << 18
#: How long a client may take to send its headers, to send its body, or to read its answer.
CLIENT_SECONDS = 15.0
_SECONDS_TO_FINISH = 10

Shape = TypeVar("Shape")


def json_response(value: Any, status: int = 200, headers: Any = None) -> Response:
    return Response(encoded(value), status, headers, "application/json")


def page_response(page: str) -> Response:
    return HTMLResponse(page.encode("utf-8", "replace"), headers={"X-Frame-Options": "DENY"})


def decoded(body: bytearray, shape: type[Shape]) -> Shape:
    try:
        return msgspec.json.decode(body, type=shape)
    except msgspec.ValidationError as error:
        raise DecibanError(f"The body has the wrong shape: {error}. See /openapi.json.") from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise HTTPException(400, f"The body is not JSON in UTF-8: {error}.") from None


class Endpoint(Generic[Shape]):
    """Answers a JSON body of some `shape`, on a thread unless the request `is_quick`.

    Requests wait their turn unread, and keep it until their answer is sent, so the memory in use
    does not grow with the clients.
    """

    def __init__(
        self,
        shape: type[Shape],
        work: Callable[[Shape, Request], Any],
        is_quick: Callable[[Shape], bool] = lambda _: False,
        most_bytes: int = MOST_BYTES,
    ) -> None:
        self._shape, self._work, self._is_quick, self._most = shape, work, is_quick, most_bytes
        # Threads share one core, but a second lets small requests pass a large one.
        self._bodies, self._threads = asyncio.Semaphore(_MOST_BODIES), asyncio.Semaphore(2)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        self._check_size(size := int(request.headers.get("content-length", self._most)))
        async with nullcontext() if size < _SMALL_BYTES else self._bodies:
            body = await self._body(request)
            if len(body) < _SMALL_BYTES and self._is_quick(asked := decoded(body, self._shape)):
                return await json_response(self._work(asked, request))(scope, receive, send)
            async with self._threads:
                answer = await run_in_threadpool(
                    lambda: json_response(self._work(decoded(body, self._shape), request))
                )
                await StreamingResponse(_chunks(answer), 200, answer.headers)(scope, receive, send)

    def _check_size(self, size: int) -> None:
        if size > self._most:
            raise TooLargeError(f"The body is over {self._most >> 20} MB.")

    async def _body(self, request: Request) -> bytearray:
        body = bytearray()
        try:
            async with asyncio.timeout(CLIENT_SECONDS):
                async for part in request.stream():
                    body += part
                    self._check_size(len(body))
        except TimeoutError:
            error = f"The body did not come within {CLIENT_SECONDS:g} seconds. Send it again."
            raise HTTPException(408, error, {"Connection": "close"}) from None
        return body


async def _chunks(answer: Response) -> AsyncIterator[bytes | memoryview]:
    """uvicorn waits for a slow reader only between chunks, and would buffer a whole answer."""
    for start in range(0, len(answer.body), _CHUNK_BYTES):
        yield answer.body[start : start + _CHUNK_BYTES]


async def _refusal(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return json_response({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, TooLargeError):
        return json_response({"error": f"{error} Send fewer rows at a time."}, 413)
    if isinstance(error, StorageError):
        return json_response({"error": f"That was not saved. {error}"}, 507)
    return json_response({"error": str(error)}, 422)


def application(*routes: Route) -> Starlette:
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


def _turned_away(scope: Scope, token: str | None) -> Response | None:
    """The refusal for other sites' pages and, if there is a token, for whoever lacks it.

    A page can reach loopback under its own name by rebinding DNS, so without a token the Host must
    be a loopback one.
    """
    headers = dict(scope["headers"])
    host, origin = headers.get(b"host", b"").lower(), headers.get(b"origin")
    if origin is not None and origin.lower().partition(b"://")[2] != host:
        return json_response({"error": "Pages of other sites may not call this server."}, 403)
    if token is None:
        name = host if host.endswith(b"]") else host.rsplit(b":", 1)[0]
        if name == b"127.0.0.1" or is_loopback(name.decode("latin-1")):
            return None
        error = "The Host is not this machine. Call it as localhost, or give the server a token."
        return json_response({"error": error}, 403)
    given = _credential(headers.get(b"authorization", b""))
    if scope["path"] == "/health" or hmac.compare_digest(given, token.encode()):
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


class _Protocol(HttpToolsProtocol):
    """Drops a client that stalls. uvicorn's only timer runs while a used connection is silent."""

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._head_bytes = 0
        self._timer = self.loop.call_later(CLIENT_SECONDS, self._look, self._waiting_since())

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        is_in_head = self.scope is not None and "method" not in self.scope
        self._head_bytes = self._head_bytes + len(data) if is_in_head else 0
        if self._head_bytes > _MOST_HEAD_BYTES:
            self.send_400_response("The headers are too long.")

    def _waiting_since(self) -> object:
        """The last request, if it is now the client's turn to send or to read."""
        cycle = self.cycle
        is_waiting = cycle is None or cycle.response_complete or self.flow.write_paused
        return cycle if is_waiting else object()

    def _look(self, before: object) -> None:
        if (now := self._waiting_since()) is before:
            self.transport.abort()
        else:
            self._timer = self.loop.call_later(CLIENT_SECONDS, self._look, now)


def run(app: ASGIApp, listener: socket.socket, token: str | None = None) -> None:
    """Serve until a signal asks to stop, and let the requests under way finish."""
    config = uvicorn.Config(
        lambda scope, *lines: (_turned_away(scope, token) or app)(scope, *lines),
        interface="asgi3",
        http=_Protocol,
        limit_concurrency=_MOST_CONNECTIONS,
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
