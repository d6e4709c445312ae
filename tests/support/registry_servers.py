"""PostgreSQL, registry, HTTP and git servers on loopback, for tests and benchmarks."""

import base64
import glob
import http.server
import itertools
import os
import re
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager

lazy import psycopg
lazy import uvicorn

_POSTGRES_START_TIMEOUT_SECONDS = 30


def find_postgres_programs():
    """Return the directory that contains `initdb` and `postgres`, or None."""
    debian_paths = glob.glob("/usr/lib/postgresql/*/bin/initdb")
    initdb_path = shutil.which("initdb") or max(debian_paths, default=None)
    return os.path.dirname(os.path.realpath(initdb_path)) if initdb_path else None


class PostgresServer:
    """A PostgreSQL server that listens on a loopback `port`."""

    def __init__(self, port):
        self._url = f"postgresql://skillsd@127.0.0.1:{port}/postgres"
        self._schema_numbers = itertools.count()

    def execute_statement(self, statement):
        with psycopg.connect(self._url, autocommit=True) as connection:
            connection.execute(statement)

    def create_schema_url(self):
        """Create an empty schema and return its URL. A new database is far slower to create."""
        name = f"registry{next(self._schema_numbers)}"
        self.execute_statement(f"CREATE SCHEMA {name}")
        return f"{self._url}?options=-csearch_path%3D{name}"


@contextmanager
def start_postgres_server():
    """Start PostgreSQL in a temporary directory and yield a `PostgresServer`."""
    bin_directory = find_postgres_programs()
    with tempfile.TemporaryDirectory(prefix="skillsd-postgres-", dir="/tmp") as directory:
        options = {"cwd": directory, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(directory, "nobody")
            options["user"] = "nobody"
        initdb_arguments = "-U skillsd -A trust -E UTF8 --no-sync --locale=C data".split()
        subprocess.run([f"{bin_directory}/initdb", *initdb_arguments], check=True, **options)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        command = [f"{bin_directory}/postgres", "-D", "data", "-F"]
        command += ["-h", "127.0.0.1", "-p", str(port), "-k", ""]
        process = subprocess.Popen(command, stderr=subprocess.DEVNULL, **options)
        try:
            server = PostgresServer(port)
            _wait_until_ready(server, process)
            yield server
        finally:
            process.send_signal(signal.SIGQUIT)
            process.wait()


def _wait_until_ready(server, process):
    deadline = time.monotonic() + _POSTGRES_START_TIMEOUT_SECONDS
    while True:
        try:
            server.execute_statement("SELECT 1")
            return
        except psycopg.OperationalError:
            if time.monotonic() > deadline or process.poll() is not None:
                raise
            time.sleep(0.05)


@contextmanager
def start_replica(database_location, *options):
    """Run `skillsd registry serve` in a new process and yield its URL."""
    command = [sys.executable, "-m", "skillsd", "registry", "serve", "--port", "0"]
    command += ["--database", database_location, *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            first_line = process.stderr.readline()
            match = re.search(r"http://127\.0\.0\.1:\d+", first_line)
            assert match, f"expected the server's URL on stderr; got {first_line!r}"
            yield match[0]
        finally:
            process.kill()


@contextmanager
def serve_asgi_app(app):
    """Serve `app` in a thread, which starts faster than `start_replica`, and yield its URL."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", ws="none"))
        thread = threading.Thread(target=server.run, args=[[listener]])
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = server.force_exit = True
            thread.join()


@contextmanager
def serve_http(responses, certificate_path=None):
    """Serve `responses` and yield the server's URL and a list of each request's headers.

    `responses` maps a path to a response, or is a function from a request to a response.
    A response is a body or a `(status, headers, body)` tuple. `certificate_path` enables TLS.
    """
    request_headers = []

    class RequestHandler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            request_headers.append(self.headers)
            if callable(responses):
                response = responses(self)
            else:
                response = responses.get(self.path, (404, {}, b""))
            status, headers, body = response if isinstance(response, tuple) else (200, {}, response)
            self.send_response(status)
            for name, value in {"content-length": len(body), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *arguments):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), RequestHandler) as server:
        scheme = "http"
        if certificate_path:
            scheme = "https"
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate_path)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            yield f"{scheme}://127.0.0.1:{server.server_port}", request_headers
        finally:
            server.shutdown()
            thread.join()


def write_certificate(path):
    """Write a private key and its self-signed loopback certificate to `path`, and return it."""
    key_options = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout -".split()
    subject_options = ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"]
    command = ["openssl", "req", "-x509", *key_options, *subject_options]
    path.write_bytes(subprocess.run(command, check=True, capture_output=True).stdout)
    return path


def create_git_http_handler(directory, credentials):
    """Return a `serve_http` handler that runs `git http-backend` for repositories in `directory`.

    The handler requires Basic authentication with `credentials`, given as `user:password`.
    """
    expected_authorization = f"Basic {base64.b64encode(credentials.encode()).decode()}"

    def handle_request(request):
        request_body = request.rfile.read(int(request.headers.get("content-length", 0)))
        if request.headers["authorization"] != expected_authorization:
            return 401, {"www-authenticate": 'Basic realm="git"'}, b""
        path, _, query = request.path.partition("?")
        variables = os.environ | {
            "GIT_PROJECT_ROOT": str(directory),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("git-protocol", ""),
            "REQUEST_METHOD": request.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": request.headers.get("content-type", ""),
        }
        result = subprocess.run(
            ["git", "http-backend"], input=request_body, env=variables, capture_output=True
        )
        header_block, _, body = result.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in header_block.decode().splitlines())
        return int(headers.pop("Status", "200")[:3]), headers, body

    return handle_request
