"""A real mail server and a real web server, which keep what they are sent."""

import json
import threading
import time
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from aiosmtpd.controller import Controller

from tests.support.servers import HOST, free_port

SECRET = "s3cr3t-t0ken"


class Mailbox:
    def __init__(self):
        self.mails, self._server = [], Controller(self, hostname=HOST, port=free_port())
        self.url = f"mailto://{HOST}:{self._server.port}?from=agent@example.com&to=operator@example.com"

    async def handle_DATA(self, _server, _session, envelope):
        self.mails.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *_error):
        self._server.stop()


class Webhook:
    """It keeps only what it answers with 200. `tries` counts every request. It answers after `delay` seconds."""

    def __init__(self):
        hook = self
        self.posts, self.gets, self.tries, self.status, self.delay = [], [], 0, 200, 0

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                self.answer(hook.posts, json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

            def do_GET(self):
                self.answer(hook.gets, self.path)

            def answer(self, kept, content):
                status, hook.tries = hook.status, hook.tries + 1
                kept += [content] * (status == 200)
                time.sleep(hook.delay)
                self.send_response(status)
                self.send_header("Content-Length", "0")
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer((HOST, 0), Handler)
        self.address = f"{HOST}:{self._server.server_port}/{SECRET}"
        self.url = f"json://{self.address}"

    @property
    def titles(self):
        return [post["title"] for post in self.posts]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_error):
        self._server.shutdown()
        self._server.server_close()


@pytest.fixture
def webhook():
    with Webhook() as hook:
        yield hook


@pytest.fixture
def mailbox():
    with Mailbox() as box:
        yield box
