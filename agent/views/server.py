"""The agent's read-only HTTP server: the status page, its API, `/metrics` and `/healthz`."""

import errno
import ipaddress
import threading
import time
from collections.abc import Callable, Iterator
from http import HTTPStatus
from urllib.parse import parse_qsl

from steadywatch.agent.errors import UserError, as_user_error
from steadywatch.agent.fields import split_address
from steadywatch.agent.health import Health
from steadywatch.agent.views import assets
from steadywatch.agent.views.api import Api
from steadywatch.agent.views.board import Board
from steadywatch.agent.views.listener import HttpRequest, Listener, RefusedError, Reply

LONGEST_QUEUE_SECONDS = 5.0
# The API shares the interpreter with the pipeline. Resting three times as long as it worked keeps it to a quarter.
REST_RATIO = 3

_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


class PortInUseError(UserError):
    """Another program listens there already."""


class WebServer:
    """Serves on threads of its own. Port 0 takes a free port, which `address` and `url` give after `start()`."""

    def __init__(
        self, listen: str, board: Board, health: Callable[[], Health], metrics: Callable[[], Iterator[bytes]]
    ) -> None:
        with as_user_error(f"can't listen on {listen!r}"):
            self._host, self._port = split_address(listen)
        self.api = Api(board, health)
        self._health = health
        self._metrics = metrics
        self._pages = _read_pages()
        self._turn = threading.Lock()
        self._rested_at = 0.0
        self._local = True
        self._listener: Listener | None = None

    @property
    def address(self) -> str:
        """`HOST:PORT`."""
        return _address(self._host, self._port)

    @property
    def url(self) -> str:
        """Where a browser on this machine finds the page."""
        return f"http://localhost:{self._port}/" if self._host in ("0.0.0.0", "::") else f"http://{self.address}/"

    def start(self) -> None:
        how = "with `listen` under [agent] in the settings, or --listen for the demo"
        self._listener = listen(self._host, self._port, self._reply, how)
        bound, self._port = self._listener.socket.getsockname()[:2]
        self._local = ipaddress.ip_address(bound).is_loopback
        self._listener.start()

    def stop(self) -> None:
        if self._listener:
            self._listener.stop()
            self._listener = None

    def _reply(self, request: HttpRequest) -> Reply:
        path, _, query = request.target.partition("?")
        if path == "/healthz":
            problem = self._health().problem
            status = HTTPStatus.SERVICE_UNAVAILABLE if problem else HTTPStatus.OK
            return Reply(f"{problem or 'ok'}\n".encode(), "text/plain", status)
        if path in self._pages:
            return self._pages[path]
        if self._local:
            request.check_host(self._host, self.address)
        if path == "/metrics":
            return Reply(self._metrics(), "text/plain; version=0.0.4")
        return self._ask_api(path, dict(parse_qsl(query)))

    def _ask_api(self, path: str, query: dict[str, str]) -> Reply:
        if not self._turn.acquire(timeout=LONGEST_QUEUE_SECONDS):
            raise RefusedError("too many requests are waiting; ask less often", HTTPStatus.SERVICE_UNAVAILABLE)
        time.sleep(max(0.0, self._rested_at - time.monotonic()))
        began = time.thread_time()
        try:
            return Reply.of_json(self.api.answer(path, query))
        finally:
            self._rested_at = time.monotonic() + REST_RATIO * (time.thread_time() - began)
            self._turn.release()


def listen(host: str, port: int, reply: Callable[[HttpRequest], Reply], how: str, *, posts: bool = False) -> Listener:
    """`how` tells the user where another address is chosen."""
    try:
        return Listener((host, port), reply, posts=posts)
    except (OSError, UnicodeError) as error:
        raise _explain(_address(host, port), error, how) from None


def _address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _explain(address: str, error: Exception, how: str) -> UserError:
    failure = f"can't listen on {address}"
    code = getattr(error, "errno", None)
    if code == errno.EADDRINUSE:
        cause = "the port is in use, perhaps by another Steadywatch"
        return PortInUseError(f"{failure}: {cause}. Stop that program, or choose another port {how}")
    if code == errno.EACCES:
        return UserError(f"{failure}: this user may not open that port. Choose one above 1023 {how}")
    cause = getattr(error, "strerror", None) or str(error)
    return UserError(f"{failure}: {cause}. Choose an address of this machine, such as 127.0.0.1:8642, {how}")


def _read_pages() -> dict[str, Reply]:
    pages = {
        f"/{path}": Reply(assets.asset(path).encode(), _TYPES[suffix])
        for path in (*assets.listed("shared"), *assets.listed("status"))
        if (suffix := path.rpartition(".")[2]) in _TYPES
    }
    return pages | dict.fromkeys(("/", "/index.html"), Reply(assets.page("status/index.html").encode(), "text/html"))
