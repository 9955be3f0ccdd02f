"""Servers that a test scripts, on loopback."""

import json
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def dead_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def http_server(answer):
    """Yields its host and port. `answer(request, body)` gives a status and JSON, or None."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            if reply := answer(self, body.decode(errors="replace")):
                text = json.dumps(reply[1]).encode()
                self.send_response(reply[0])
                self.send_header("content-length", str(len(text)))
                self.end_headers()
                self.wfile.write(text)

        do_POST = do_GET
        protocol_version = "HTTP/1.1"

        def handle(self):
            self.handle_one_request()

        def end_headers(self):
            self.send_header("connection", "close")
            super().end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()
