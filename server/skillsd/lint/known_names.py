"""Known field, tool, agent, model and slash command names."""

from typing import Literal

from skillsd.format.fields import AGENT_FIELDS, AUTO_AGENT, SKILL_FIELDS, Field, fold_key

FileKind = Literal["skill", "command", "agent"]

_SKILL_FIELDS_BY_KEY = {fold_key(field.name): field for field in SKILL_FIELDS}
_AGENT_FIELDS_BY_KEY = {fold_key(field.name): field for field in AGENT_FIELDS}
FIELDS_BY_FILE_KIND: dict[FileKind, dict[str, Field]] = {
    "skill": _SKILL_FIELDS_BY_KEY,
    "command": _SKILL_FIELDS_BY_KEY,
    "agent": _AGENT_FIELDS_BY_KEY,
}
TOOL_FIELDS = ("allowed-tools", "disallowed-tools", "tools")
ARGUMENT_NAME_PATTERN = r"[^\W\d][\w-]{0,63}"
SHAPE_DESCRIPTIONS = {
    "text": "text",
    "prose": "text",
    "boolean": "`true`, `false`",
    "tools": "list of permission rules",
    "globs": "list of patterns",
    "names": "list of names",
    "map": "map",
}
TOOL_DESCRIPTIONS = {
    "Agent": "Starts a subagent. `Agent(Explore)` names one.",
    "AskUserQuestion": "Asks the user a question.",
    "Bash": "Runs a shell command. `Bash(git log *)` matches commands with that prefix.",
    "Edit": "Changes a file. `Edit(docs/**)` covers those paths, for every editing tool.",
    "Glob": "Finds files by name.",
    "Grep": "Searches inside files.",
    "NotebookEdit": "Changes a notebook's cell.",
    "PowerShell": "Runs a PowerShell command.",
    "Read": "Reads a file. `Read(~/notes/**)` covers those paths.",
    "Skill": "Loads a skill. `Skill(name *)` names one.",
    "TodoWrite": "Maintains a task list.",
    "WebFetch": "Fetches a page. `WebFetch(domain:example.com)` names a site.",
    "WebSearch": "Searches the web.",
    "Write": "Creates or replaces a file.",
}
#: Valid but omitted from completion: Claude Code's rare and legacy tools, and skillsd's tools.
UNLISTED_TOOL_NAMES = """
    AgentOutputTool Artifact BashOutput CodeHost CronCreate CronDelete CronList EndConversation
    EnterPlanMode EnterWorktree ExitPlanMode ExitWorktree KillBash KillShell ListAgents
    ListConnectors ListMcpResourcesTool ListPlugins ListSkills LS LSP McpEvents MCPSearch
    Monitor MultiEdit NotebookRead PushNotification ReadMcpResourceTool ReadNotifications
    RemoteTrigger REPL ReportFindings ScheduleWakeup SearchMcpRegistry SearchPlugins
    SearchSkills SendFeedback SendMessage SendUserFile ShareOnboardingGuide SlashCommand
    SubagentHandback SuggestConnectors SuggestPluginInstall SuggestSkills Task TaskCreate
    TaskGet TaskList TaskOutput TaskStop TaskUpdate TeamCreate TeamDelete TodoRead ToolSearch
    WaitForMcpServers Workflow create_skill install_skill load_skill read_skill_file
    remove_skill run_skill_script search_skills""".split()
AGENT_DESCRIPTIONS = {
    "general-purpose": "The built-in agent that has every tool.",
    "Explore": "A built-in agent that searches and reads, and changes nothing.",
    "Plan": "A built-in agent that studies the code to plan a change, and changes nothing.",
    "claude": "Claude Code's default agent, which has every tool.",
    AUTO_AGENT: "skillsd routes the task to the agent that suits it best.",
}
MODEL_ALIASES = ("inherit", "sonnet", "opus", "haiku")
#: Names after a `/` that are not skills: built-in client commands and top-level directories.
NON_SKILL_SLASH_NAMES = frozenset(
    """add-dir agents batch branch btw bug claude-api clear code-review compact config context copy
    cost debug diff doctor effort exit export fast feedback fork goal help hooks ide init insights
    install-github-app keybindings login logout loop mcp memory model output-style permissions plan
    plugin plugins pr-comments quit release-notes reload-plugins reload-skills remote-control rename
    resume review rewind run sandbox schedule security-review settings simplify skills stats status
    statusline tasks terminal-setup theme todos upgrade usage verify vim
    advisor artifacts autocompact autofix-pr background chrome color deep-research desktop
    fewer-permission-prompts focus heapdump install-slack-app list-agents mobile privacy-settings
    recap remote-env restart setup-bedrock setup-vertex skill-doctor stop team-onboarding teleport
    ultraplan ultrareview update-config voice web-setup workflows
    approvals auth chat compress delegate explain extensions fix lsp new tests tools undo
    api app bin boot data dev etc home lib media mnt opt proc root sbin src srv sys tmp usr var
    workspace command name skill""".split()
)
