"""An LSP client that writes raw JSON-RPC, including messages that a library refuses to send."""

import json
import subprocess
from contextlib import contextmanager

from tests.support.environment import SKILLSD


class RawLspClient:
    """A blocking JSON-RPC connection to the stdin and stdout of `process`."""

    def __init__(self, process):
        self.process = process
        #: The text of each `window/showMessage` notification read so far.
        self.displayed_messages = []
        self._last_request_id = 0

    def initialize(self, root):
        """Perform the LSP handshake for the workspace `root` and return the server's response."""
        response = self.call_method("initialize", {"rootUri": root.as_uri(), "capabilities": {}})
        self.send_notification("initialized", {})
        return response

    def call_method(self, method, params=None):
        """Send a request and return the next response."""
        self.send_request(method, params)
        return self.read_response()

    def send_request(self, method, params=None):
        """Send a request without waiting for its response, and return its id."""
        self._last_request_id += 1
        request = {"jsonrpc": "2.0", "id": self._last_request_id, "method": method}
        if params is not None:
            request["params"] = params
        self.write_frame(json.dumps(request).encode())
        return self._last_request_id

    def send_notification(self, method, params):
        notification = {"jsonrpc": "2.0", "method": method, "params": params}
        self.write_frame(json.dumps(notification).encode())

    def write_frame(self, body):
        """Write the bytes `body` after a `Content-Length` header."""
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def read_response(self):
        """Return the next response, skipping the server's notifications and requests."""
        while "method" in (message := self.read_message()):
            if message["method"] == "window/showMessage":
                self.displayed_messages.append(message["params"]["message"])
        return message

    def read_message(self):
        headers = list(iter(lambda: self.process.stdout.readline().strip(), b""))
        assert headers, "the server closed stdout before sending a message"
        return json.loads(self.process.stdout.read(int(headers[0].split(b":")[1])))


def make_command_request(command, *arguments):
    """Return the `(method, params)` of a request that executes `command` with `arguments`."""
    return "workspace/executeCommand", {"command": command, "arguments": arguments}


@contextmanager
def start_raw_lsp_client(directory, argv=(*SKILLSD, "lsp")):
    """Run the server `argv` in `directory`, yield a `RawLspClient`, and terminate it on exit."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(argv, cwd=directory, **pipes) as process:
        try:
            yield RawLspClient(process)
        finally:
            process.terminate()
