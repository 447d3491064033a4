"""Requests to InfluxDB through influxdb-client: one at a time, never batched or retried behind our back."""

from collections.abc import Callable
from typing import Any, NamedTuple

from pydantic_core import from_json

from steadywatch.agent.connectors.influx.settings import InfluxSettings
from steadywatch.agent.errors import UserError
from steadywatch.agent.words import printable

NO_ANSWER, RESET = 0, -1
LONGEST_WAIT = 3600.0
_CURES = {
    NO_ANSWER: "check that InfluxDB runs there, and whether the port is for http:// or https://",
    RESET: "check whether the port is for http:// or https://, and whether it needs a client certificate",
    400: "see its log, and check influxdb.url and influxdb.org",
    401: "check the token; for InfluxDB 1.8 it is user:password",
    403: "give the token access to the bucket",
    404: "create the bucket, and check influxdb.org; writing needs InfluxDB 1.8 or later",
}


class Answer(NamedTuple):
    """`status` is HTTP's, or NO_ANSWER or RESET. `message` says what failed, and holds no secret."""

    status: int
    message: str = ""
    retry_after: float = 0.0
    body: bytes = b""

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300


def quoted(text: str, quote: str = '"') -> str:
    """An identifier, or with single quotes a string. InfluxDB 3 ignores bound parameters before 3.7."""
    return quote + text.replace("\\", "\\\\").replace(quote, f"\\{quote}").replace("\n", "\\n") + quote


class InfluxHttp:
    def __init__(self, settings: InfluxSettings) -> None:
        self._settings = settings
        self._token, self._tls = settings.token(), settings.tls_context()
        self.database, _, self._policy = settings.bucket.partition("/")
        self._client: Any = None

    def write(self, lines: bytes) -> Answer:
        from influxdb_client import WriteService

        def post(api: Any) -> Any:
            # Only InfluxDB 2 has organisations, but the others want the parameter too.
            org, plain = self._settings.org or "-", "text/plain; charset=utf-8"
            return WriteService(api).post_write(
                org, self._settings.bucket, lines, precision="ns", content_type=plain, _preload_content=False
            )

        answer = self._ask(post)
        # InfluxDB 2 answers a wrong path with 200 and its own web page.
        return Answer(NO_ANSWER, "a web page answered, not the API") if answer.body.lstrip()[:1] == b"<" else answer

    def series(self, influxql: str) -> list[dict[str, Any]]:
        """The answer to one statement, asked for in chunks to get past the server's limit on rows. Raises UserError."""
        query = {"db": self.database, "q": influxql, "epoch": "ns", "chunked": "true"}
        pairs = [*query.items(), *([("rp", self._policy)] if self._policy else [])]
        options = {"query_params": pairs, "_preload_content": False, "_return_http_data_only": True}
        method = "POST" if influxql.startswith("DELETE") else "GET"
        if not (answer := self._ask(lambda api: api.call_api("/query", method, **options))).ok:
            raise UserError(self.explain(answer))
        try:
            results = [result for line in answer.body.splitlines() if line for result in from_json(line)["results"]]
        except (ValueError, KeyError, TypeError):
            raise UserError("the server's answer is not InfluxQL's: check influxdb.url") from None
        for result in results:
            if "error" in result:
                raise UserError(f"InfluxDB could not answer ({self._clean(result['error'])}): check influxdb.bucket")
        if results and results[-1].get("partial"):
            raise UserError("InfluxDB cut its answer short: see its log, and try a shorter range")
        return [series for result in results for series in result.get("series", [])]

    def rows(self, influxql: str) -> list[list[Any]]:
        return [row for series in self.series(influxql) for row in series.get("values", [])]

    def explain(self, answer: Answer) -> str:
        """The cause and the cure."""
        url = self._settings.url
        cause = f"{url} answered {answer.status}" if answer.status > 0 else f"cannot reach {url}"
        cure = _CURES.get(answer.status, "see its log")
        if "CERTIFICATE_VERIFY_FAILED" in answer.message:
            cure = "set ca_file to the authority that signed its certificate, and use the host name in it"
        return f"{cause} ({answer.message}): {cure}"

    def reload_secrets(self) -> None:
        """A token or a certificate may have been renewed. Raises UserError."""
        self._token, self._tls = self._settings.token(), self._settings.tls_context()
        self.close()

    def close(self) -> None:
        if self._client:
            self._client.api_client.rest_client.pool_manager.clear()
            self._client.close()
            self._client = None

    def _ask(self, request: Callable[[Any], Any]) -> Answer:
        from influxdb_client import InfluxDBClient
        from influxdb_client.rest import ApiException
        from urllib3.exceptions import HTTPError, ProtocolError

        if not self._client:
            timeout = max(1, self._settings.timeout // 1000)
            self._client = InfluxDBClient(self._settings.url, self._token, timeout=timeout, ssl_context=self._tls)
        try:
            response = request(self._client.api_client)
            return Answer(response.status, body=response.data)
        except ApiException as error:
            message = self._clean(_message(error.body) or error.reason)
            return Answer(error.status, message, _seconds((error.headers or {}).get("Retry-After", "0")))
        except ProtocolError:
            return Answer(RESET, "the connection broke")
        except (HTTPError, OSError) as error:
            return Answer(NO_ANSWER, self._clean(getattr(error.__cause__, "strerror", None) or str(error)))

    def _clean(self, message: object) -> str:
        """A proxy's error page may quote our request."""
        text = str(message)
        for secret in filter(None, [self._token, (self._token or "").partition(":")[2]]):
            text = text.replace(secret, "***")
        return printable(text[:300]).strip()


def _message(body: bytes | None) -> object:
    text = (body or b"").decode(errors="replace")
    try:
        told = from_json(text)
        return told.get("message") or told["error"]
    except (ValueError, AttributeError, KeyError):
        return text


def _seconds(retry_after: str) -> float:
    from urllib3 import Retry
    from urllib3.exceptions import InvalidHeader

    try:
        return min(Retry().parse_retry_after(retry_after), LONGEST_WAIT)
    except InvalidHeader:
        return 0.0
