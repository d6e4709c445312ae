"""The process that `git_pipeline` inserts after git. Its argument is the gate's state, as JSON."""

import json
import signal
import sys
from typing import Any

from skillsd.permissions.gate import Gate
from skillsd.permissions.git_output import OutputFormat, filter_lines
from skillsd.settings.layers import Settings
from skillsd.settings.permission_rules import PermissionRule
from skillsd.system.files import FileDependencies
lazy from skillsd.catalog.hidden_files import HiddenSkillFiles
lazy from skillsd.catalog.workspace import Workspace


def _create_gate(state: dict[str, Any]) -> Gate:
    grants, removals = ([PermissionRule(*fields) for fields in rules] for rules in state["rules"])
    if state["loaded"] is None:  # no skill is hidden, so the catalog is not needed
        return Gate(Settings(state["workspace"][0], FileDependencies()), grants, removals)
    snapshot = Workspace(*state["workspace"]).get_snapshot()
    return Gate(
        snapshot.settings,
        grants,
        removals,
        hidden_files=HiddenSkillFiles(snapshot, state["loaded"]),
    )


def main() -> None:
    """Filter git's output from stdin to stdout, replacing each restricted patch with a notice.

    `sys.argv[1]` is the gate's state as JSON, which determines the restricted files.
    """
    if sys.platform != "win32":
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    state = json.loads(sys.argv[1])
    find_exclusion = _create_gate(state).find_output_exclusion
    lines = (line.decode(errors="surrogateescape") for line in sys.stdin.buffer)
    for line in filter_lines(lines, OutputFormat(*state["format"]), find_exclusion):
        sys.stdout.buffer.write(line.encode(errors="surrogateescape"))


if __name__ == "__main__":
    main()
