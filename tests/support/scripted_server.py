"""A loopback HTTP(S) server that gives scripted answers, for tests of the clients."""

import json
import os
import ssl
import threading
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Seen:
    method: str
    path: str
    headers: Message
    body: bytes
    client_port: int

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def bearer(self):
        return self.headers.get("Authorization", "").removeprefix("Bearer ")


def google_error(code, status, message, reason=None):
    details = [{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": reason}] if reason else []
    return code, {"error": {"code": code, "status": status, "message": message, "details": details}}


class ScriptedServer(ThreadingHTTPServer):
    """An answer is (status, body), a function of the request that gives one, or an iterable of raw bytes.

    Answers are used in turn, and the last one repeats.
    """

    request_queue_size = 512

    def __init__(self, *answers, certificate=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answers = list(answers) or [(200, {})]
        self.seen = []
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            certificate.configure_cert(context)
            self.socket = context.wrap_socket(self.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        seen = Seen(self.command, self.path, self.headers, body, self.client_address[1])
        self.server.seen.append(seen)
        answers = self.server.answers
        answer = answers.pop(0) if len(answers) > 1 else answers[0]
        answer = answer(seen) if callable(answer) else answer
        if not isinstance(answer, tuple):
            self.close_connection = True
            with suppress(OSError):
                for chunk in answer:
                    self.wfile.write(chunk)
            return
        status, content = answer
        data = (content if isinstance(content, str) else json.dumps(content)).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_CONNECT = _answer

    def log_message(self, *_):
        pass


def isolate(monkeypatch):
    """Takes the machine's own proxies, trust and Google settings out of the environment."""
    prefixes = ("GOOGLE_", "GCLOUD_", "CLOUDSDK_", "USER_PROJECT_", "SSL_CERT_")
    for name in list(os.environ):
        if name.startswith(prefixes) or name.upper().endswith(("_PROXY", "_CA_BUNDLE")):
            monkeypatch.delenv(name)
