# /// script
# requires-python = ">=3.15"
# dependencies = ["tomlkit>=0.15"]
# ///
"""Adds skillsd to every language in your Helix languages.toml, after its other servers.

Helix has no setting for all languages, and a list of servers replaces the default list. So this
script reads Helix's defaults and repeats them. Run it again after upgrading Helix.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import tomlkit

# Users' files contain these markers, so their text must not change.
BEGIN_MARKER = (
    "# Begin skillsd. Its install.py rewrites this part; your entries below override it.\n"
)
END_MARKER = "# End skillsd\n"
SERVER_TABLE = '[language-server.skillsd]\ncommand = "skillsd"\nargs = ["lsp"]\n'
# In source files skillsd only lists the active skills, so it displaces no other server's feature.
SOURCE_LANGUAGE_ENTRY = '{ name = "skillsd", only-features = ["code-action"] }'
# The default `except-features` by (language, server), which `hx --health` does not print.
EXCLUDED_FEATURES = {
    ("gjs", "typescript-language-server"): ["format", "diagnostics"],
    ("gts", "typescript-language-server"): ["format", "diagnostics"],
    ("pkgbuild", "bash-language-server"): ["diagnostics"],
}

ServersByLanguage = dict[str, list[str]]


def read_default_servers(executable: str) -> ServersByLanguage:
    """Return each language's default servers, as reported by the Helix `executable`."""
    with tempfile.TemporaryDirectory() as empty_directory:

        def run_health_check(category: str) -> str:
            # Without a terminal, Helix reads its width from COLUMNS. 500 truncates no name.
            overrides = {"XDG_CONFIG_HOME": empty_directory, "COLUMNS": "500", "TERM": "xterm"}
            result = subprocess.run(
                [executable, "--health", category],
                cwd=empty_directory,
                env=os.environ | overrides,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                start_new_session=True,
                check=True,
            )
            return re.sub(r"\x1b\[[\d;]*m", "", result.stdout)

        def list_servers(row: tuple[str, str]) -> list[str]:
            language, server_status = row
            if server_status == "None":
                return []
            section = run_health_check(language).partition("Configured debug adapter")[0]
            if names := re.findall(r"^ +[✓✘] ([^\s:]+): ", section, re.M):
                return names
            sys.exit(
                f"`hx --health {language}` lists no language server. "
                "Upgrade to Helix 25.07 or later."
            )

        rows = re.findall(r"^(\S+) +(None|[✓✘])", run_health_check("languages"), re.M)
        if not rows or any("…" in language for language, _ in rows):
            sys.exit(
                "Cannot parse the output of `hx --health languages`. "
                "Copy editors/helix/languages.toml manually."
            )
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return dict(zip((name for name, _ in rows), pool.map(list_servers, rows), strict=True))


def get_skillsd_entry(language: str) -> str:
    """Return the TOML value that adds skillsd to the `language-servers` of `language`."""
    return '"skillsd"' if language == "markdown" else SOURCE_LANGUAGE_ENTRY


def is_skillsd_entry(entry: Any) -> bool:
    return bool((entry if isinstance(entry, str) else entry.get("name")) == "skillsd")


def remove_skillsd_entries(text: str) -> str:
    """Return the TOML `text` without the generated block and without skillsd in any server list."""
    block_pattern = f"{re.escape(BEGIN_MARKER)}.*?{re.escape(END_MARKER)}\n?"
    document = tomlkit.parse(re.sub(block_pattern, "", text, flags=re.S))
    for language in document.get("language", []):
        servers = language.get("language-servers", [])
        for index in reversed(range(len(servers))):
            if is_skillsd_entry(servers[index]):
                del servers[index]
    return tomlkit.dumps(document)


def add_skillsd_entries(text: str, default_servers: ServersByLanguage) -> str:
    """Return the TOML `text` with skillsd appended to every language's server list.

    A language for which `text` lists no servers gets its `default_servers` in a generated block.
    """
    document = tomlkit.parse(text)
    remaining_defaults = dict(default_servers)
    for language in document.get("language", []):
        name = language["name"]
        if "language-servers" in language or name not in default_servers:
            entry = tomlkit.value(get_skillsd_entry(name))
            language.setdefault("language-servers", []).append(entry)
            remaining_defaults.pop(name, None)
    tables = [] if "skillsd" in document.get("language-server", {}) else [SERVER_TABLE]
    for name, servers in remaining_defaults.items():
        default_entries = [format_default_entry(name, server) for server in servers]
        entries = ", ".join([*default_entries, get_skillsd_entry(name)])
        tables.append(f'[[language]]\nname = "{name}"\nlanguage-servers = [{entries}]\n')
    text = tomlkit.dumps(document)
    # A later table overrides an earlier one for the same language, so the generated block precedes
    # the user's tables. TOML requires it to follow the top-level keys.
    first_table = re.search(r"^(?:#.*\n)*[ \t]*\[", text, re.M)
    offset = first_table.start() if first_table else len(text)
    return text[:offset] + BEGIN_MARKER + "\n".join(tables) + END_MARKER + "\n" + text[offset:]


def format_default_entry(language: str, server: str) -> str:
    """Return the TOML value that Helix's defaults have for `server` in `language`."""
    if features := EXCLUDED_FEATURES.get((language, server)):
        return f'{{ name = "{server}", except-features = {tomlkit.item(features).as_string()} }}'
    return f'"{server}"'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--remove", action="store_true", help="remove skillsd from languages.toml")
    should_remove = parser.parse_args().remove
    executable = shutil.which("hx") or shutil.which("helix")
    if not executable:
        sys.exit("Neither `hx` nor `helix` was found on PATH. Install Helix 25.07 or later.")
    if os.name == "nt":
        sys.exit("install.py does not support Windows. Copy editors/helix/languages.toml manually.")
    config_directory = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "helix")
    path = (config_directory / "languages.toml").resolve()
    try:
        text = path.read_text("utf-8-sig") if path.exists() else ""
        if text and not text.endswith("\n"):
            text += "\n"
        text = remove_skillsd_entries(text)
        if not should_remove:
            text = add_skillsd_entries(text, read_default_servers(executable))
        tomllib.loads(text)
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path = path.with_suffix(".toml.new")
        temporary_path.write_text(text, "utf-8")
        if path.exists():
            shutil.copymode(path, temporary_path)
        temporary_path.replace(path)
    except (ValueError, KeyError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"Cannot update {path}: {error}. The file is unchanged; fix the error and rerun.")
    print(f"{'Removed skillsd from' if should_remove else 'Added skillsd to'} {path}")


if __name__ == "__main__":
    main()
