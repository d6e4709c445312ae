"""Zed. It has no hooks, so only the MCP server is added. This has not been run against Zed."""

import os
import sys
from collections.abc import Iterator

from skillsd.api.client_events import NativeSupport, get_xdg_config_home
from skillsd.clients.adapter import Adapter
from skillsd.clients.record import Entries
from skillsd.system.directories import get_home_directory
lazy from skillsd.clients.edits import Edit, JsonEdit
lazy from skillsd.clients.target import Target


class Zed(Adapter):
    name, title, program_names = "zed", "Zed", ("zed", "zeditor")
    user_step = project_step = "This follows Zed's documentation, and has not been run there."

    def get_directory(self) -> str:
        if sys.platform == "win32":
            return os.path.join(os.environ.get("APPDATA", get_home_directory()), "Zed")
        return os.path.join(get_xdg_config_home(), "zed")

    def get_support(self, entries: Entries) -> NativeSupport:
        return NativeSupport(
            self.name,
            user_directories=[os.path.join(get_home_directory(), ".agents", "skills")],
            project_directories=(".agents/skills",),
            reads_ancestors=False,
            reads_groups=False,
            rejected_irregularities=("no-frontmatter", "no-name"),
            hides_user_only=True,
        )

    def list_edits(self, target: Target) -> Iterator[Edit]:
        path = target.get_path(self.get_directory(), ".zed", "settings.json")
        servers = [target.build_server_definition()]
        key_path = ("context_servers", "skillsd")
        yield JsonEdit(path, key_path, servers, is_array=False, allows_comments=True)


ADAPTER = Zed()
