"""The `[check]` settings, which select the reported rules and their severities."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.format.diagnostics import Severity
from skillsd.settings.config import Config, read_table
from skillsd.spelling import format_suggestion
lazy from skillsd.lint.engine import RULES_BY_GROUP, RULES_BY_NAME

PortabilityTarget = Literal["claude-code", "spec"]
_CLAUDE_CODE_RULES = ("crlf-line-ends", "leftover-arguments")
_CLAUDE_CODE_PREFIXES = ("loose-", "unportable-")


class CheckConfig(NamedTuple):
    """The `[check]` table of the settings."""

    ignore: tuple[str, ...] = ()
    target: tuple[PortabilityTarget, ...] | PortabilityTarget = ()
    #: Gitignore patterns, relative to the project root.
    exclude: tuple[str, ...] = ()


def get_rule_target(rule: str) -> PortabilityTarget | None:
    """Return the target that enables the full severity of the portability rule `rule`, or None.

    The target is derived from the rule's name, so that no rule module is imported.
    """
    if rule.startswith(_CLAUDE_CODE_PREFIXES) or rule in _CLAUDE_CODE_RULES:
        return "claude-code"
    return "spec" if rule.startswith("spec-") else None


def get_default_severity(rule: str, severity: Severity) -> Severity:
    """Return the severity of a `rule` diagnostic when no portability target is selected."""
    # Legitimate skills grant unrestricted `Bash`. Users assess that on install.
    return "info" if rule == "blanket-grant" or get_rule_target(rule) else severity


class SeverityPolicy:
    """The effective severity of each rule, from the settings and the caller's overrides."""

    def __init__(
        self, config: Config, ignore: Iterable[str] = (), targets: Iterable[str] = ()
    ) -> None:
        """Read `[check]` from `config`. `ignore` extends, and `targets` overrides, its values."""
        user_table, project_table = (
            read_table(config_file, "check", CheckConfig)
            for config_file in (config.user, config.project)
        )
        options = CheckConfig(**(user_table | project_table))
        configured_targets = (
            (options.target,) if isinstance(options.target, str) else options.target
        )
        self.targets = frozenset(targets) or frozenset(configured_targets)
        self.has_scan_exceptions = config.trusted and "scan" in config.project.tables
        self.exclude_patterns = options.exclude
        self.ignored_rules = {
            *ignore,
            *user_table.get("ignore", ()),
            *project_table.get("ignore", ()),
        }
        if self.ignored_rules:
            for name in sorted(self.ignored_rules - RULES_BY_NAME.keys()):
                hint = format_suggestion(name, RULES_BY_NAME) or " Remove it from `ignore`."
                message = f"`ignore` names the unknown rule `{name}`.{hint}"
                raise SkillsdError(
                    ErrorCode.INVALID_ARGUMENT if name in ignore else ErrorCode.INVALID_SETTINGS,
                    message,
                )
            if not config.trusted:  # An untrusted project cannot disable the safety rules.
                user_ignored_rules = {*ignore, *user_table.get("ignore", ())}
                self.ignored_rules -= {
                    rule.name for rule in RULES_BY_GROUP["Safety"]
                } - user_ignored_rules
        self._severity_cache: dict[tuple[str, Severity], Severity | None] = {}

    def resolve_severity(self, rule: str, rule_severity: Severity) -> Severity | None:
        """Return the effective severity of a `rule` diagnostic, or None if `rule` is ignored."""
        if (rule, rule_severity) not in self._severity_cache:
            is_targeted = get_rule_target(rule) in self.targets
            severity = rule_severity if is_targeted else get_default_severity(rule, rule_severity)
            self._severity_cache[rule, rule_severity] = (
                None if rule in self.ignored_rules else severity
            )
        return self._severity_cache[rule, rule_severity]
