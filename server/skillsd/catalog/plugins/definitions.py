"""The values that describe what a plugin runs."""

from typing import NamedTuple

from skillsd.system.json_store import JsonObject

type OptionValue = str | int | float | bool | list[str]


class McpServerDefinition(NamedTuple):
    name: str
    #: The file that declares the server.
    path: str
    #: The server's object in Claude Code's `.mcp.json` format. `type` is always set: `stdio`,
    #: `http`, `sse` or `ws`. A `stdio` server may have `cwd`.
    config: JsonObject
    #: True for an Agent Plugins server: its placeholders are already expanded, `env` has
    #: `PLUGIN_ROOT` and `PLUGIN_DATA`, and no other `${...}` text may be expanded.
    is_expanded: bool = False


class PortableHook(NamedTuple):
    """A handler in an Agent Plugins `hooks.json`, whose protocol is not Claude Code's.

    It runs without a shell, in the plugin root, with `PLUGIN_ROOT` and `PLUGIN_DATA` set.
    """

    event: str
    #: The file that declares the handler.
    path: str
    #: The executable, as a bare name or an absolute path, and its expanded arguments.
    arguments: tuple[str, ...]


class PluginOption(NamedTuple):
    """An option that the manifest declares under `userConfig`."""

    key: str
    #: The option's object in the manifest: `type`, `title`, `required`, `default` and others.
    schema: JsonObject
    #: The configured value, or else the default, or else None.
    value: OptionValue | None

    @property
    def is_sensitive(self) -> bool:
        """Whether the value must never be substituted into text that a model reads."""
        return bool(self.schema.get("sensitive"))

    @property
    def text(self) -> str:
        """The value as it is substituted for `${user_config.KEY}`. Empty if there is none."""
        if isinstance(self.value, bool):
            return str(self.value).lower()
        if isinstance(self.value, list):
            return ",".join(map(str, self.value))
        return "" if self.value is None else str(self.value)
