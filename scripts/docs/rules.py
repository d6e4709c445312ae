"""Renders the rule reference from the docstrings of the rules."""

from scripts.docs.markdown import format_page, format_table
from skillsd.lint.config import get_default_severity, get_rule_target
from skillsd.lint.engine import RULES_BY_GROUP, RULES_BY_NAME, get_rule_documentation


def _format_severity(name: str) -> str:
    severity, target = RULES_BY_NAME[name].severity, get_rule_target(name)
    default = get_default_severity(name, severity)
    return f"{default}; {severity} with `--target {target}`" if target else default


def render_rules_page() -> str:
    blocks = [
        "`skillsd check` and the editor's diagnostics apply these rules. An error means that the "
        "skill will not do what its author wrote, or is dangerous. "
        "[Writing skills](../guides/authoring.md) says how to run, suppress and fix them. A "
        "directory is *not installed* if it is outside the "
        "[locations that skillsd searches](../concepts/skills.md#where-skills-are-found), such as "
        "a repository's `skills/`."
    ]
    for group, rules in RULES_BY_GROUP.items():
        rows, sections = [], []
        for rule in rules:
            summary, details = get_rule_documentation(rule.name)
            rows.append((f"[`{rule.name}`](#{rule.name})", _format_severity(rule.name), summary))
            sections += [f"### {rule.name}", summary, details]
        blocks += [f"## {group}", format_table(("Rule", "Severity", "Purpose"), rows), *sections]
    return format_page("Rules", blocks)
