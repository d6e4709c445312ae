"""Converts between a scratch directory of stored files and a portable fixture directory.

It imports nothing from skillsd, so a change of file location or path hash there fails the tests.
"""

import re
import sqlite3
from contextlib import closing
from hashlib import sha256
from pathlib import Path

FIXTURES_DIRECTORY = Path(__file__).parent / "fixtures"
DATA_DIRECTORY = "home/.local/share/skillsd"
CONFIG_FILE = "home/.config/skillsd/config.toml"

#: Each placeholder in a file name, and the path whose hash it replaces.
_HASHED_PATHS = {
    "@PROJECT@": "repo",
    "@PROJECT_SKILLS@": "repo/.claude/skills",
    "@PERSONAL_SKILLS@": "home/.claude/skills",
    "@AGENT_SKILLS@": f"{DATA_DIRECTORY}/skills",
    "@LOCAL_SETTINGS@": "repo/.claude/settings.local.json",
}
#: Caches, install sources, git directories and empty mutex files are not stored formats.
_EXCLUDED_PATH_PATTERN = re.compile(
    r"^(home/\.cache|sources)/|/(\.git|locks)/|\.(json|sqlite)\.lock$"
)


def hash_path(path):
    """Return the hash that version 1 of each format puts in the file name for `path`."""
    return sha256(bytes(path)).hexdigest()[:24]


def save_fixture(root, fixture_directory, placeholders=frozendict()):
    """Copy the stored files in `root` to `fixture_directory`.

    `placeholders` maps a placeholder to the value that it replaces in the files' text.
    """
    for path in sorted(root.rglob("*")):
        name = path.relative_to(root).as_posix()
        if not path.is_file() or _EXCLUDED_PATH_PATTERN.search(name):
            continue
        if path.suffix == ".sqlite":
            name, text = f"{name}.sql", _dump_database(path)
        else:
            text = path.read_bytes().decode()
        for placeholder, hashed_path in _HASHED_PATHS.items():
            name = name.replace(hash_path(root / hashed_path), placeholder)
        for placeholder, value in {"@ROOT@": str(root), **placeholders}.items():
            text = text.replace(value, placeholder)
        _write_file(fixture_directory / name.replace("/.", "/dot-"), text, mode_source=path)


def restore_fixture(fixture_directory, root):
    """Copy `fixture_directory` into `root`, filling in `@ROOT@` and the path hashes."""
    for path in filter(Path.is_file, fixture_directory.rglob("*")):
        name = path.relative_to(fixture_directory).as_posix().replace("/dot-", "/.")
        for placeholder, hashed_path in _HASHED_PATHS.items():
            name = name.replace(placeholder, hash_path(root / hashed_path))
        text = path.read_bytes().decode().replace("@ROOT@", str(root))
        if path.suffix == ".sql":
            _load_database(root / name.removesuffix(".sql"), text)
        else:
            _write_file(root / name, text, mode_source=path)


def fill_placeholder(root, placeholder, value):
    """Replace `placeholder` with `value` in every restored file that contains it."""
    for path in filter(Path.is_file, root.rglob("*")):
        if placeholder.encode() in (content := path.read_bytes()):
            path.write_bytes(content.replace(placeholder.encode(), value.encode()))


def _write_file(path, text, *, mode_source):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    path.chmod(0o755 if mode_source.stat().st_mode & 0o100 else 0o644)


def _dump_database(path):
    with closing(sqlite3.connect(path)) as database:
        # `iterdump` omits the settings in the file header.
        pragmas = [
            f"PRAGMA {name} = {database.execute(f'PRAGMA {name}').fetchone()[0]};"
            for name in ("user_version", "journal_mode")
        ]
        return "\n".join([*pragmas, *database.iterdump(), ""])


def _load_database(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)
