"""A loopback web server with one page and several redirects."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest


class PageHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        location = {
            "/same": "/page",
            "/loop": "/loop",
            "/other": f"http://localhost:{self.server.server_port}/page",
            "/file": "file:///absent",
        }.get(self.path)
        self.send_response(302 if location else 200)
        self.send_header("location", location)
        self.send_header("content-type", "text/html; charset=latin-1")
        self.end_headers()
        self.wfile.write("<h1>Café</h1><script>hidden()</script>".encode("latin-1"))

    def log_message(self, *_):
        pass


@pytest.fixture
def web_server():
    with HTTPServer(("127.0.0.1", 0), PageHandler) as server:
        server.paths, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
