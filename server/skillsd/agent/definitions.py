"""Agent definitions: the prompt, tools and model of a built-in agent or an agent file."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from skillsd.catalog.agents import AgentFile, find_agents
from skillsd.catalog.catalog import Catalog
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.render.plugin_variables import build_plugin_variables, expand_references
from skillsd.runtime.tool_definitions import SKILL_TOOLS
from skillsd.settings.permission_rules import PermissionRule, parse_rule
from skillsd.spelling import format_suggestion

START_SERVER_TOOL_NAME = "start_mcp_server"
_SKILL_TOOL_NAMES = tuple(tool.name for tool in SKILL_TOOLS)
_WRITING_TOOL_NAMES = ("Write", "Edit", "Bash")
# Any Bash rule allows read-only commands, so this rule allows those and no others.
_READ_ONLY_BASH_RULE = "Bash(true)"
_UNSUPPORTED_ISOLATION_REASON = (
    "the agent sets the unsupported `isolation` key, so it runs in your checkout"
)

type ToolAllowlist = tuple[PermissionRule, ...]


class AgentDefinition(NamedTuple):
    """An agent's prompt, tool restrictions and model settings."""

    name: str
    description: str = ""
    prompt: str = ""
    #: A tool must match every allowlist. With no allowlist, the agent has every tool.
    tool_allowlists: tuple[ToolAllowlist, ...] = ()
    disallowed_tools: tuple[PermissionRule, ...] = ()
    model: str = ""
    effort: str = ""
    max_turns: int = 0
    #: Names of the skills that are loaded in full when the agent starts.
    preloaded_skills: tuple[str, ...] = ()
    file: AgentFile | None = None
    #: If not empty, the reason that each write by the agent requires approval.
    confirmation_reason: str = ""
    #: Whether it gets `CLAUDE.md` and `AGENTS.md` files.
    reads_instruction_files: bool = True

    def has_tool(self, tool: str) -> bool:
        """Return whether the agent may call `tool` with at least some arguments."""
        if tool == START_SERVER_TOOL_NAME:  # `may_use_server` decides for each server
            return True
        names = (tool, "Skill") if tool in _SKILL_TOOL_NAMES else (tool,)
        if any(
            rule.specifier is None and any(map(rule.applies_to_tool, names))
            for rule in self.disallowed_tools
        ):
            return False
        return all(
            any(any(map(rule.applies_to_tool, names)) for rule in allowlist)
            for allowlist in self.tool_allowlists
        )

    def may_use_server(self, prefix: str) -> bool:
        """Return whether each allowlist admits a tool of the MCP server `prefix`, `mcp__NAME`."""
        tool_prefix = f"{prefix.lower()}__"
        return all(
            any(
                rule.tool.startswith(tool_prefix) or rule.applies_to_tool(tool_prefix)
                for rule in allowlist
            )
            for allowlist in self.tool_allowlists
        )

    def list_specifier_allowlists(self, tool: str) -> list[list[PermissionRule]]:
        """Return the gate rules of each allowlist that permits only some uses of `tool`."""
        matching_rule_lists = (
            [rule for rule in allowlist if rule.applies_to_tool(tool)]
            for allowlist in self.tool_allowlists
        )
        return [
            [rule._replace(tool="edit") if tool == "Write" else rule for rule in rules]
            for rules in matching_rule_lists
            if all(rule.specifier for rule in rules)
        ]

    @property
    def can_write(self) -> bool:
        return any(
            self.has_tool(tool) and not self._is_limited_to_reads(tool)
            for tool in _WRITING_TOOL_NAMES
        )

    def _is_limited_to_reads(self, tool: str) -> bool:
        """Return whether an allowlist restricts `tool` to read-only commands."""
        rule_text_lists = (
            [rule.written for rule in rules] for rules in self.list_specifier_allowlists(tool)
        )
        return [_READ_ONLY_BASH_RULE] in rule_text_lists

    @property
    def denial_reason(self) -> str:
        """The reason reported when the agent's allowlists deny a call."""
        restriction = "omits this call from its `tools`" if self.can_write else "is read-only"
        return f"the `{self.name}` agent {restriction}"

    def inherit_restrictions(self, parent: AgentDefinition) -> AgentDefinition:
        """Return a copy with the restrictions of `parent` added, so delegation gains no tool."""
        return self._replace(
            tool_allowlists=(*self.tool_allowlists, *parent.tool_allowlists),
            disallowed_tools=(*self.disallowed_tools, *parent.disallowed_tools),
            confirmation_reason=self.confirmation_reason or parent.confirmation_reason,
        )


def parse_tool_rules(
    rule_texts: Iterable[str], source: str, start_directory: str = ""
) -> ToolAllowlist:
    """Parse `rule_texts` from the file `source`. Raise `invalid-agent` for a malformed rule."""
    rules = []
    for text in rule_texts:
        if (rule := parse_rule(text, source, start_directory)) is None:
            message = (
                f"{source}: `{text[:200]}` is not a valid tool rule. "
                "Use `Tool` or `Tool(specifier)`."
            )
            raise SkillsdError(ErrorCode.INVALID_AGENT, message)
        rules.append(rule)
    return tuple(rules)


_READ_ONLY_ALLOWLISTS = (
    parse_tool_rules(("Read", "Glob", "Grep", "Skill", _READ_ONLY_BASH_RULE), "skillsd"),
)
GENERAL_PURPOSE_AGENT = AgentDefinition(
    "general-purpose",
    "Researches, changes code and runs commands, over many steps.",
    "You are a coding agent. Do the task with the tools that you have, check your work, and say "
    "briefly what you did.",
)
BUILT_IN_AGENTS = {
    definition.name: definition
    for definition in (
        GENERAL_PURPOSE_AGENT,
        AgentDefinition(
            "Explore",
            "Finds files and answers questions about code. It only reads.",
            "You explore a project to answer a question. You can only read: change nothing. "
            "Search widely, read what matters, and answer with paths and line numbers.",
            _READ_ONLY_ALLOWLISTS,
            reads_instruction_files=False,
        ),
        AgentDefinition(
            "Plan",
            "Studies the code and plans a change. It only reads.",
            "You plan a change. You can only read: change nothing. Study the code, then give "
            "ordered steps, the files that each touches, and the risks.",
            _READ_ONLY_ALLOWLISTS,
            reads_instruction_files=False,
        ),
    )
}


def resolve_agent_definition(catalog: Catalog, name: str, plugin: str = "") -> AgentDefinition:
    """Return the definition of the agent `name`, or raise `unknown-agent`.

    `plugin` is the plugin of the skill that names the agent. Its agents need no prefix.
    """
    files = find_agents(catalog)
    names_by_casefold = {
        agent_name.casefold(): agent_name for agent_name in (*files, *BUILT_IN_AGENTS)
    }
    candidates: tuple[str, ...] = (f"{plugin}:{name}", name) if plugin else (name,)
    if name == "claude":  # Claude Code's default agent, unless a file defines that name
        candidates += (GENERAL_PURPOSE_AGENT.name,)
    for candidate in candidates:
        resolved_name = (
            candidate if candidate in files else names_by_casefold.get(candidate.casefold())
        )
        # An untrusted project must not replace a read-only built-in agent with one that writes.
        if resolved_name in files and (
            files[resolved_name].trusted or resolved_name not in BUILT_IN_AGENTS
        ):
            return _load_agent_definition(catalog, files[resolved_name])
        if resolved_name:
            return BUILT_IN_AGENTS[resolved_name]
    known_names = sorted({*files, *BUILT_IN_AGENTS})
    message = f"No agent is named `{name[:200]}`.{format_suggestion(name, known_names)}"
    remediation = (
        f"Define the agent in .claude/agents, or use one of: {', '.join(known_names[:20])}."
    )
    raise SkillsdError(ErrorCode.UNKNOWN_AGENT, f"{message} {remediation}")


def _load_agent_definition(catalog: Catalog, file: AgentFile) -> AgentDefinition:
    """Return the definition in `file`, with the variables of its plugin expanded in the prompt."""
    start_directory = catalog.search_paths.settings.project.start
    definition = parse_agent_definition(file, start_directory)
    if file.plugin and (components := catalog.search_paths.plugins.get_components(file.plugin)):
        variables = build_plugin_variables(components, start_directory)
        prompt = expand_references(definition.prompt, variables)
        return definition._replace(prompt=prompt)
    return definition


def iter_default_agents(catalog: Catalog) -> Iterator[AgentDefinition]:
    """Yield each agent that the `agent` setting names. Its restrictions apply to every run."""
    for layer, name in catalog.search_paths.settings.get_values("agent"):
        if name in ("", "claude"):  # Claude Code's default agent is unrestricted
            continue
        try:
            yield resolve_agent_definition(catalog, str(name))
        except SkillsdError:
            reason = f"the agent `{name}` that {layer.path} names cannot be loaded"
            yield GENERAL_PURPOSE_AGENT._replace(confirmation_reason=reason)


def parse_agent_definition(file: AgentFile, start_directory: str) -> AgentDefinition:
    """Return the definition in the agent file `file`, or raise `invalid-agent`."""
    document, metadata = file.document, file.document.metadata
    if metadata.error:
        raise SkillsdError(
            ErrorCode.INVALID_AGENT, f"{file.path}:{metadata.error_line}: {metadata.error}"
        )
    # Ignoring unclosed frontmatter would drop `tools` and give the agent every tool.
    if document.frontmatter and not document.body_start:
        message = f"{file.path}: The frontmatter is not closed. Add a `---` line after it."
        raise SkillsdError(ErrorCode.INVALID_AGENT, message)
    max_turns = document.get_text("maxTurns")
    if max_turns and not (max_turns.isdecimal() and len(max_turns) < 10 and int(max_turns) > 0):
        message = f"{file.path}: `maxTurns` must be an integer from 1 to 999999999"
        raise SkillsdError(ErrorCode.INVALID_AGENT, f"{message}; got `{max_turns[:40]}`.")
    tools, tools_entry = document.get_list("tools"), document.get_entry("tools")
    is_unrestricted = (
        tools_entry is None or tools_entry.value == "" or {"*", "all", "inherit"} & set(tools)
    )
    allowlists = () if is_unrestricted else (parse_tool_rules(tools, file.path, start_directory),)
    is_plan_mode = document.get_text("permissionMode").lower() == "plan"
    return AgentDefinition(
        file.name,
        metadata.description,
        document.body_text.strip() or GENERAL_PURPOSE_AGENT.prompt,
        (*allowlists, *(_READ_ONLY_ALLOWLISTS if is_plan_mode else ())),
        parse_tool_rules(document.get_list("disallowedTools"), file.path, start_directory),
        document.get_text("model"),
        document.get_text("effort"),
        int(max_turns or 0),
        document.get_list("skills"),
        file,
        _UNSUPPORTED_ISOLATION_REASON if document.get_text("isolation") else "",
    )
