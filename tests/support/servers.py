"""Real servers on free loopback ports.

For other settings, use a class as a context manager: `with Mosquitto(tmp_path, users={"plant": "pw"}) as broker`.
"""

import http.client
import json
import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest

HOST = "127.0.0.1"
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def require(program):
    """The program's path. Without it the test is skipped, or fails under CI=true."""
    if found := shutil.which(program) or shutil.which(program, path="/usr/sbin:/usr/local/sbin"):
        return found
    if os.environ.get("CI") == "true":
        pytest.fail(f"{program} is not installed, and CI must not skip tests")
    pytest.skip(f"{program} is not installed")


def free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


def wait_for(condition, what="the condition", timeout=120.0):
    """Return the condition's first true result. `what` may be a function, to describe things as they ended."""
    deadline = time.monotonic() + timeout
    pause = 0.01
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout:g} s for {what() if callable(what) else what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)
    return result


def fetch(url, form=None):
    """The status and body of a GET, or of a POST if there is a form. The status is 0 if nothing answers."""
    try:
        with _DIRECT.open(url, urlencode(form).encode() if form else None, timeout=60) as answer:
            return answer.status, answer.read()
    except urllib.error.HTTPError as error:
        with error:
            return error.code, error.read()
    except (OSError, http.client.HTTPException):
        return 0, b""


class Server:
    """A program that keeps its port and its files across restarts."""

    def __init__(self, folder, program):
        self.program = require(program)
        self.folder = Path(tempfile.mkdtemp(prefix=f"{program}-", dir=folder))
        self.host, self.port = HOST, free_port()
        self.arguments, self.env = [], {}
        self.process = None

    @property
    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def ready(self):
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0

    def start(self):
        with (self.folder / "log").open("ab") as log:
            command, env = [self.program, *self.arguments], os.environ | self.env
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log, env=env)
        try:
            wait_for(lambda: self.process.poll() is not None or self.ready(), f"{self.program} to start")
            assert self.process.poll() is None, f"{self.program} ended at once:\n{self.log}"
        except BaseException:
            self.stop(kill=True)
            raise
        return self

    def stop(self, kill=False):
        """Stop cleanly, or with `kill` as a crash would."""
        if self.process:
            (self.process.kill if kill else self.process.terminate)()
            self.process.wait()
            self.process = None

    def restart(self, kill=False):
        self.stop(kill)
        self.start()

    @contextmanager
    def outage(self, kill=False):
        self.stop(kill)
        yield
        self.start()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_error):
        self.stop(kill=True)


class Certificates(NamedTuple):
    """PEM files. The server's certificate is for 127.0.0.1 and localhost."""

    ca: Path
    server_cert: Path
    server_key: Path
    client_cert: Path
    client_key: Path


def make_certificates(folder):
    def make(name, *options):
        cert, key = folder / f"{name}.crt", folder / f"{name}.key"
        new = ["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-days", "2"]
        command = [require("openssl"), *new, "-subj", f"/CN={name}", "-out", cert, "-keyout", key, *options]
        subprocess.run(command, check=True, capture_output=True)
        return cert, key

    ca, ca_key = make("ca", "-addext", "keyUsage=critical,keyCertSign")
    signed = ["-CA", ca, "-CAkey", ca_key, "-addext", "basicConstraints=critical,CA:FALSE"]
    server = make("server", *signed, "-addext", f"subjectAltName=IP:{HOST},DNS:localhost")
    return Certificates(ca, *server, *make("client", *signed))


class Mosquitto(Server):
    """Keeps sessions across a clean restart and drops no queued message. `extra` holds more lines of settings."""

    def __init__(self, folder, *, users=None, tls=None, client_certificates=False, extra=""):
        super().__init__(folder, "mosquitto")
        self.url = f"{'mqtts' if tls else 'mqtt'}://{HOST}:{self.port}"
        lines = [f"listener {self.port} {HOST}", f"allow_anonymous {'false' if users else 'true'}"]
        lines += ["persistence true", f"persistence_location {self.folder}/", "max_queued_messages 0"]
        lines += ["set_tcp_nodelay true", "log_dest stderr"]
        if os.geteuid() == 0:
            lines.append("user root")
        if users:
            passwords = self.folder / "passwords"
            passwords.write_text("".join(f"{user}:{password}\n" for user, password in users.items()))
            subprocess.run([require("mosquitto_passwd"), "-U", passwords], check=True, capture_output=True)
            lines.append(f"password_file {passwords}")
        if tls:
            lines += [f"cafile {tls.ca}", f"certfile {tls.server_cert}", f"keyfile {tls.server_key}"]
            lines.append(f"require_certificate {'true' if client_certificates else 'false'}")
        (self.folder / "mosquitto.conf").write_text("\n".join([*lines, extra, ""]))
        self.arguments = ["-c", "mosquitto.conf"]


class _PathProxy(BaseHTTPRequestHandler):
    """InfluxDB 1.6 has /write and not /api/v2/write. Every other path passes unchanged."""

    def forward(self):
        influxdb, target = self.server.influxdb, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if influxdb.token and target.path != "/ping" and self.headers["Authorization"] != f"Token {influxdb.token}":
            return self.answer(401, [], b'{"code":"unauthorized","message":"unauthorized access"}')
        path = self.path
        if target.path == "/api/v2/write":
            given = dict(parse_qsl(target.query))
            precision = given.get("precision", "ns")
            path = "/write?" + urlencode({"db": given["bucket"], "precision": precision.replace("us", "u")})
        headers = {name: value for name, value in self.headers.items() if name.lower() != "authorization"}
        upstream = http.client.HTTPConnection(HOST, influxdb.direct_port, timeout=60)
        try:
            upstream.request(self.command, path, body, headers)
            reply = upstream.getresponse()
            kept = [(k, v) for k, v in reply.getheaders() if k.lower() not in ("content-length", "transfer-encoding")]
            return self.answer(reply.status, kept, reply.read())
        except (OSError, http.client.HTTPException):
            return None  # The client sees the broken connection too.
        finally:
            upstream.close()

    def answer(self, status, headers, body):
        self.send_response_only(status)
        for name, value in [*headers, ("Content-Length", str(len(body)))]:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_HEAD = do_POST = forward


class InfluxDB(Server):
    """`url` takes the version 2 write API and InfluxQL. With `token`, any other token gets 401.

    `extra` holds more lines for the [http] section, such as `max-body-size = 1000`.
    """

    org = "plant"

    def __init__(self, folder, *, bucket="steadywatch", token=None, extra=""):
        super().__init__(folder, "influxd")
        self.bucket, self.token, self.direct_port = bucket, token, free_port()
        self.url, self.direct_url = f"http://{HOST}:{self.port}", f"http://{HOST}:{self.direct_port}"
        self.proxy = None
        (self.folder / "influxdb.conf").write_text(
            f'reporting-enabled = false\nreporting-disabled = true\nbind-address = "{HOST}:0"\n'
            f'[meta]\ndir = "{self.folder}/meta"\n'
            f'[data]\ndir = "{self.folder}/data"\nwal-dir = "{self.folder}/wal"\nquery-log-enabled = false\n'
            "[monitor]\nstore-enabled = false\n"
            f'[http]\nbind-address = "{HOST}:{self.direct_port}"\nlog-enabled = false\n{extra}\n'
        )
        self.arguments = ["run", "-config", "influxdb.conf"]

    def ready(self):
        return fetch(f"{self.direct_url}/ping")[0] == 204

    def start(self):
        super().start()
        self.query(f'CREATE DATABASE "{self.bucket}"')
        self.proxy = ThreadingHTTPServer((HOST, self.port), _PathProxy)
        self.proxy.influxdb = self
        threading.Thread(target=self.proxy.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def stop(self, kill=False):
        if self.proxy:
            self.proxy.shutdown()
            self.proxy.server_close()
            self.proxy = None
        super().stop(kill)

    def query(self, influxql):
        """The rows as dictionaries, with the tags that they are grouped by. Times are microseconds."""
        status, body = fetch(f"{self.direct_url}/query", {"db": self.bucket, "epoch": "u", "q": influxql})
        assert status == 200, f"{influxql}: {status} {body!r}"
        rows = []
        for result in json.loads(body)["results"]:
            assert "error" not in result, f"{influxql}: {result['error']}"
            for series in result.get("series", []):
                for values in series.get("values", []):
                    rows.append(series.get("tags", {}) | dict(zip(series["columns"], values, strict=True)))
        return rows


class Alertmanager(Server):
    """Posts each alert, and its end, to a URL."""

    def __init__(self, folder, url):
        super().__init__(folder, "prometheus-alertmanager")
        route = {"receiver": "hook", "group_by": ["alertname"], "group_wait": "0s", "group_interval": "1s"}
        settings = {"route": route, "receivers": [{"name": "hook", "webhook_configs": [{"url": url}]}]}
        (self.folder / "settings.yml").write_text(json.dumps(settings))
        self.arguments = [
            "--config.file=settings.yml",
            "--storage.path=data",
            "--cluster.listen-address=",
            f"--web.listen-address={HOST}:{self.port}",
        ]


class Prometheus(Server):
    """Scrapes each HOST:PORT of `targets` as the job `steadywatch`, and evaluates `rule_files`."""

    def __init__(self, folder, targets, *, rule_files=(), interval="250ms", manager=None):
        super().__init__(folder, "prometheus")
        self.url = f"http://{HOST}:{self.port}"
        settings = {
            "global": {"scrape_interval": interval, "evaluation_interval": interval},
            "rule_files": [str(Path(file).resolve()) for file in rule_files],
            "scrape_configs": [{"job_name": "steadywatch", "static_configs": [{"targets": list(targets)}]}],
        }
        if manager:
            settings["alerting"] = {"alertmanagers": [{"static_configs": [{"targets": [f"{HOST}:{manager.port}"]}]}]}
        (self.folder / "prometheus.yml").write_text(json.dumps(settings))
        self.arguments = [
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            f"--web.listen-address={HOST}:{self.port}",
        ]

    def ready(self):
        return fetch(f"{self.url}/-/ready")[0] == 200

    def query(self, promql):
        """An instant query's result, as (labels, value) pairs."""
        status, body = fetch(f"{self.url}/api/v1/query", {"query": promql})
        assert status == 200, f"{promql}: {status} {body!r}"
        return [(series["metric"], float(series["value"][1])) for series in json.loads(body)["data"]["result"]]

    def firing(self):
        """The labels of each alert that is firing."""
        return [labels for labels, _ in self.query('ALERTS{alertstate="firing"}')]


@pytest.fixture
def mosquitto(tmp_path):
    with Mosquitto(tmp_path) as server:
        yield server


@pytest.fixture
def influxdb(tmp_path):
    with InfluxDB(tmp_path) as server:
        yield server


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    return make_certificates(tmp_path_factory.mktemp("certificates"))
