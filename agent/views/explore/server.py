"""Serves a session on loopback, to its own page only."""

import ipaddress
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, validate_call

from steadywatch.agent.errors import UserError
from steadywatch.agent.fields import split_address
from steadywatch.agent.views.explore.session import Session
from steadywatch.agent.views.listener import HttpRequest, RefusedError, Reply
from steadywatch.agent.views.server import listen

_ARGUMENTS = TypeAdapter(Annotated[dict[str, Any], Field(max_length=10)])
_CHECKED = validate_call(config=ConfigDict(allow_inf_nan=False, str_max_length=10_000))
_POLICY = "frame-ancestors 'none'"  # the page brings the rest


class ExploreServer:
    """Listens from the start, so that a port in use is known before the long work."""

    def __init__(self, address: str) -> None:
        try:
            self._host, port = split_address(address)
            local = self._host == "localhost" or ipaddress.ip_address(self._host).is_loopback
        except ValueError:
            local = False
        if not local:
            raise UserError(
                f"--listen: explore has no login, so it serves this machine only: write 127.0.0.1:PORT, not {address!r}"
            )
        self._listener = listen(self._host, port, self._reply, "with --listen", posts=True)
        port = self._listener.socket.getsockname()[1]
        self.url = f"http://[{self._host}]:{port}/" if ":" in self._host else f"http://{self._host}:{port}/"

    @contextmanager
    def serving(self, session: Session) -> Iterator[Self]:
        self._session = session
        changes = (session.change, session.undo, session.make_steady)
        asks = (*changes, session.choose, session.catch_up, session.trends, session.units, session.shares)
        self._asks: dict[str, Callable[..., object]] = {f"/api/{ask.__name__}": _CHECKED(ask) for ask in asks}
        self._listener.start()
        try:
            yield self
        finally:
            self._listener.stop()

    def _reply(self, request: HttpRequest) -> Reply:
        request.check_host(self._host, self.url)
        if request.body is None and request.target == "/":
            return Reply(self._session.page().encode(errors="replace"), "text/html", policy=_POLICY)
        if request.body is None or request.target not in self._asks:
            raise RefusedError(f"there is no such address: open {self.url}", HTTPStatus.NOT_FOUND)
        # A browser names the site that a POST comes from, and no site can hide that.
        if request.headers.get("Origin") != f"http://{request.headers.get('Host')}":
            raise RefusedError(f"only the page at {self.url} may ask this", HTTPStatus.FORBIDDEN)
        try:
            return Reply.of_json(self._asks[request.target](**_ARGUMENTS.validate_json(request.body)))
        except ValidationError:
            raise RefusedError("this is not what the page sends: load it again") from None
        except (UserError, ValueError) as error:
            raise RefusedError(str(error).removeprefix("the settings: ")) from None
