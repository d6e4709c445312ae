"""The permission gate for commands, paths and tools. Precedence is deny, then ask, then allow."""

from collections.abc import Mapping, Sequence

from skillsd.permissions.approval import Decision
from skillsd.permissions.path_gate import PathGate
from skillsd.settings.permission_rules import PermissionRule, find_skill_rule
lazy from skillsd.permissions.commands import decide_script, find_mode_restriction
lazy from skillsd.permissions.file_access import find_file_access
lazy from skillsd.permissions.git_output import filter_output
lazy from skillsd.permissions.hidden_file_reads import find_hidden_file_read
lazy from skillsd.permissions.shell.parser import Script
lazy from skillsd.settings.restriction_rules import matches_parameter


class Gate(PathGate):
    """The permission gate: decides on tools and shell commands as well as on paths."""

    def is_tool_removed(self, tool: str) -> bool:
        """Return whether a deny rule without a specifier disables `tool` entirely."""
        return any(
            rule.applies_to_tool(tool) and rule.specifier is None for rule in self.deny_rules
        )

    def tool(self, tool: str, specifier: str = "", *, requires_rule: bool = True) -> Decision:
        """Return the decision on calling `tool`, for tools that have no dedicated method.

        Rules are matched against `specifier`. If `requires_rule` is false, the call is allowed
        unless a deny or ask rule matches.
        """

        def covers_call(rule: PermissionRule) -> bool:
            if tool == "Agent" and rule.specifier:  # agent lookup is case-insensitive
                return rule.matches_text(specifier.lower(), rule.specifier.lower())
            return rule.matches_text(specifier)

        if restriction := self.find_restriction([tool], covers_call):
            return restriction
        if not requires_rule:
            return Decision("allow", f"the tool `{tool}` requires no permission")
        grant = self.find_grant([tool], lambda rule: rule.matches_text(specifier))
        return self.finalize_decision(
            grant or Decision("ask", f"no rule allows this call of `{tool}`"),
            f"{tool}({specifier})",
        )

    def decide_skill_load(self, names: Sequence[str], arguments: str) -> Decision:
        """Return the decision on the model loading the skill with `names`, given `arguments`."""
        restriction = self.find_restriction(
            ["Skill"], lambda rule: bool(find_skill_rule([rule], names, arguments))
        )
        decision = restriction or Decision("allow", "loading a skill requires no permission")
        return self.restrict_by_parameters(decision, "Skill", {"args": arguments or None})

    def restrict_by_parameters(
        self, decision: Decision, tool: str, arguments: Mapping[str, object]
    ) -> Decision:
        """Return `decision`, or that of a `Tool(parameter:value)` rule that `arguments` match."""
        if decision.verdict == "deny":
            return decision
        restriction = self.find_restriction([tool], lambda rule: matches_parameter(rule, arguments))
        return restriction or decision

    def command(
        self, command: str | Script, display_text: str = "", confirmation_reason: str | None = None
    ) -> Decision:
        """Return the decision on running the shell script `command`.

        `display_text` is the text of a parsed `Script` as the user and the rules see it. With
        `confirmation_reason`, the verdict is ask even if an allow rule matches.
        """
        script, display_text = (
            (Script(command), command) if isinstance(command, str) else (command, display_text)
        )
        access = find_file_access(script, self.project.start)
        decision = decide_script(self, script, display_text, confirmation_reason, access)
        if decision.verdict != "deny" and self.enforces_safeguards:
            decision = find_mode_restriction(self, script, display_text, access) or decision
        if self.hidden_files is None or decision.verdict == "deny":
            return decision
        return find_hidden_file_read(access, self.hidden_files) or decision

    def filter_output(self, command: str | Script, output: str) -> str:
        """Return the `output` of `command` without the restricted files that git has printed."""
        script = Script(command) if isinstance(command, str) else command
        if "git" not in script.source and "diff --" not in output:
            return output
        return filter_output(output, script, self.project.start, self.find_output_exclusion)
