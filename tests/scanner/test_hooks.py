"""Tests that `scan_document` parses hook commands as the runtime does."""

import json

from skillsd.format.document import parse_document
from skillsd.scanner.engine import scan_document


def test_scan_hook_with_argument_list_reads_one_command():
    handler = {"type": "command", "command": "rm", "args": ["-rf", "/"]}
    hooks = json.dumps({"Stop": [{"hooks": [handler]}]})
    findings = scan_document(parse_document(f"---\nhooks: {hooks}\n---\nBody\n"))
    assert [(finding.rule, finding.severity) for finding in findings] == [
        ("destructive-command", "error")
    ]
