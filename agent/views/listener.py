"""A small HTTP server that slow clients can't wedge."""

import ipaddress
import json
import logging
import socket
import socketserver
import sys
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from email.message import Message
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any, NamedTuple, Self

log = logging.getLogger(__name__)

MOST_CONNECTIONS = 128
IDLE_SECONDS = 10.0
LARGEST_BODY = 1_000_000

_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class RefusedError(Exception):
    """A request that can't be answered. The message says what to ask instead."""

    def __init__(self, message: str, status: HTTPStatus = HTTPStatus.BAD_REQUEST) -> None:
        super().__init__(message)
        self.status = status


class HttpRequest(NamedTuple):
    """Only a POST has a `body`."""

    target: str
    headers: Message
    body: bytes | None

    def check_host(self, host: str, address: str) -> None:
        """A web site that points its own name at 127.0.0.1 must not read the plant through a user's browser."""
        header = self.headers.get("Host", "")
        name = (header.partition("]")[0][1:] if header.startswith("[") else header.partition(":")[0]).lower()
        if name not in ("", "localhost", host.lower()):
            try:
                ipaddress.ip_address(name)
            except ValueError:
                message = f"this server answers only as {address}; have a proxy send that as the Host header"
                raise RefusedError(message, HTTPStatus.FORBIDDEN) from None


class Reply(NamedTuple):
    """A body in pieces is sent as it is made, and ends with the connection."""

    body: bytes | Iterator[bytes]
    kind: str
    status: HTTPStatus = HTTPStatus.OK
    policy: str = "default-src 'self'; base-uri 'none'; form-action 'none'"

    @classmethod
    def of_json(cls, document: object, status: HTTPStatus = HTTPStatus.OK) -> Self:
        return cls(json.dumps(document, separators=(",", ":")).encode(), "application/json", status)


class Listener(socketserver.ThreadingTCPServer):
    """Not http.server's own, which looks up its name at the start: slow in a plant without DNS."""

    allow_reuse_address = sys.platform != "win32"  # there it would let two programs share the port
    daemon_threads = True
    request_queue_size = MOST_CONNECTIONS

    def __init__(self, address: tuple[str, int], reply: Callable[[HttpRequest], Reply], *, posts: bool = False) -> None:
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        self.reply = reply
        self._connections: dict[socket.socket, None] = {}  # oldest first
        super().__init__(address, _PostHandler if posts else _Handler)

    def start(self) -> None:
        threading.Thread(target=self.serve_forever, args=(0.1,), name="web", daemon=True).start()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()

    def verify_request(self, request: Any, client_address: Any) -> bool:
        """A new client takes the place of the one that has been here longest. A sound one is done in a moment."""
        self._connections[request] = None
        for oldest in list(self._connections)[:-MOST_CONNECTIONS]:
            self._connections.pop(oldest, None)
            with suppress(OSError):
                oldest.shutdown(socket.SHUT_RDWR)
        return True

    def shutdown_request(self, request: Any) -> None:
        self._connections.pop(request, None)
        super().shutdown_request(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError | TimeoutError):
            log.exception("A request to the web server failed")


def _gzipped(pieces: Iterable[bytes]) -> Iterator[bytes]:
    packer = zlib.compressobj(1, wbits=31)
    yield from map(packer.compress, pieces)
    yield packer.flush()


class _Handler(BaseHTTPRequestHandler):
    server: Listener
    timeout = IDLE_SECONDS
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        self.wfile.writelines(self._send_head())

    def do_HEAD(self) -> None:
        self._send_head()

    def _body(self) -> bytes | None:
        return None

    def _send_head(self) -> Iterable[bytes]:
        try:
            reply = self.server.reply(HttpRequest(self.path, self.headers, self._body()))
        except RefusedError as refusal:
            reply = Reply.of_json({"error": str(refusal)}, refusal.status)
        self.send_response(reply.status)
        self.send_header("Content-Type", f"{reply.kind}; charset=utf-8")
        body: Iterable[bytes] = [reply.body] if isinstance(reply.body, bytes) else reply.body
        if "gzip" in map(str.strip, self.headers.get("Accept-Encoding", "").split(",")):
            body = _gzipped(body)
            self.send_header("Content-Encoding", "gzip")
        if isinstance(reply.body, bytes):
            body = list(body)
            self.send_header("Content-Length", str(sum(map(len, body))))
        for name, value in {**_HEADERS, "Content-Security-Policy": reply.policy}.items():
            self.send_header(name, value)
        self.end_headers()
        return body

    def version_string(self) -> str:
        return "steadywatch"

    def log_message(self, format: str, *args: Any) -> None:
        """A line for each poll would bury the agent's own log."""


class _PostHandler(_Handler):
    def do_POST(self) -> None:
        self.do_GET()

    def _body(self) -> bytes | None:
        if self.command != "POST":
            return None
        length = self.headers.get("Content-Length", "")
        if not (length.isdecimal() and len(length) < 10 and int(length) <= LARGEST_BODY):
            raise RefusedError(f"give a Content-Length of at most {LARGEST_BODY}", HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        return self.rfile.read(int(length))
