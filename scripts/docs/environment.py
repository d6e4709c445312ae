"""Renders the environment variable reference, and checks it against the source."""

import tomllib
from pathlib import Path

from scripts.docs.markdown import format_page, format_table
from scripts.docs.source import find_in_source

_DESCRIPTIONS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
#: Matches a variable that is read by a literal name, and any literal in skillsd's namespace.
_VARIABLE_PATTERN = (
    r'(?:(?:environ\.get\(|environ\[|envvar=|_VARIABLE = )\s*"|"(?=SKILLSD_))([A-Z][A-Z_]+)"'
)


def render_environment_page() -> str:
    sections = _DESCRIPTIONS["sections"]
    documented_names = {name for section in sections.values() for name in section}
    listed_names = documented_names | set(_DESCRIPTIONS["internal"])
    if missing_names := find_in_source(_VARIABLE_PATTERN) - listed_names:
        raise ValueError(f"Describe {sorted(missing_names)} in scripts/docs/environment.toml.")
    if unused_names := listed_names - find_in_source(r"\b([A-Z][A-Z_]+)\b"):
        raise ValueError(f"Remove {sorted(unused_names)} from scripts/docs/environment.toml.")
    blocks = [
        "None of these is required. Model keys are "
        "[removed](../concepts/security.md#secrets-in-the-environment) from the environment of "
        "commands and hooks."
    ]
    for title, section in sections.items():
        rows = ((f"`{name}`", meaning) for name, meaning in section.items())
        blocks += [f"## {title}", format_table(("Variable", "Meaning"), rows)]
    return format_page("Environment variables", blocks)
