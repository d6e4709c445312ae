"""One event's view of a conversation: its skills, its client and its stored state."""

import os
import sys
from functools import cached_property

from skillsd.catalog.skill import Skill
from skillsd.catalog.snapshot import Snapshot
from skillsd.catalog.workspace import Workspace
from skillsd.integration.events import ClientEvent, NativeSupport, ToolCall
from skillsd.integration.native import NativeSkills
from skillsd.integration.state import (
    ConversationState,
    make_state_key,
    read_state,
    to_permission_rules,
)
from skillsd.settings.permission_rules import PermissionRule
from skillsd.settings.trust import read_trust_time
from skillsd.system.directories import iter_ancestors
from skillsd.system.paths import is_inside
lazy from skillsd.integration.call_files import CallFiles
lazy from skillsd.integration.call_log import was_call_running


class ClientSession:
    def __init__(
        self,
        workspace: Workspace,
        support: NativeSupport,
        event: ClientEvent,
        state: ConversationState,
    ) -> None:
        self.workspace, self.support, self.event, self.state = workspace, support, event, state
        #: The messages for the user that the event has produced.
        self.notices: list[str] = []

    @cached_property
    def native(self) -> NativeSkills:
        return NativeSkills(self.workspace.get_snapshot(self.state.files), self.support)

    @property
    def snapshot(self) -> Snapshot:
        return self.native.snapshot

    def find_skill(self, name: str) -> Skill | None:
        return self.snapshot.catalog.find_skill(name)

    @cached_property
    def states(self) -> list[ConversationState]:
        """The conversation's state and, in a subagent, that of its parent."""
        if not self.event.agent_id:
            return [self.state]
        return [self.state, read_state(make_state_key(self.event.session_id))]

    @cached_property
    def files_by_call(self) -> dict[ToolCall, CallFiles]:
        return {call: CallFiles(self.workspace, self.event.cwd, call) for call in self.event.calls}

    def list_removals(self) -> list[PermissionRule]:
        """Return the `disallowed-tools` in force. A subagent inherits those of its parent."""
        return to_permission_rules([row for state in self.states for row in state.removals])

    def is_unreviewed(self, path: str) -> bool:
        """Return whether a model may have written `path` since the user last gave trust.

        That is any change during this conversation, or during a tool call of an earlier one.
        """
        try:
            status = os.stat(path)
        except OSError:  # a command that a manifest declares has no file
            return False
        change_time = status.st_mtime if sys.platform == "win32" else status.st_ctime
        project = self.snapshot.project
        if change_time <= read_trust_time(project.root):
            return False
        # Claude Code rewrites its settings during tool calls, and runs their hooks itself.
        if path in self.snapshot.settings.files and (
            self.support.renders or not is_inside(path, project.root)
        ):
            return False
        roots = {project.root, *iter_ancestors(os.path.dirname(os.path.realpath(path)))}
        return any(0 < state.start_time < change_time for state in self.states) or any(
            was_call_running(root, change_time) for root in roots
        )

    def is_read_only(self) -> bool:
        return any(state.is_plan_turn for state in self.states) or self.event.is_read_only()
