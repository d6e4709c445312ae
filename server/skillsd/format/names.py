"""The syntax of names: skills, their files and directories, and permission rules."""

lazy from unicodedata import normalize

SKILL_FILE_NAME = "SKILL.md"
CLAUDE_DIRECTORY_NAME = ".claude"
#: The directories that contain a `skills` directory, in order of precedence.
CLIENT_DIRECTORY_NAMES = (CLAUDE_DIRECTORY_NAME, ".agents")
#: Matches `Tool` or `Tool(specifier)`, with a group for each. A string, to be compiled on use.
PERMISSION_RULE_PATTERN = r"(?s)([\w*.:-]+)\s*+(?:\((.*)\))?"


def is_skill_file_name(name: str) -> bool:
    """Return whether the file name `name` is SKILL.md in any letter case."""
    return name.lower() == "skill.md"


def is_usable_name(name: str) -> bool:
    """Return whether `name` is printable, without angle brackets or surplus spaces."""
    is_plain = name.isprintable() and "<" not in name and ">" not in name
    return is_plain and "  " not in name and name == name.strip() != ""


def normalize_skill_name(name: str) -> str:
    """Return `name` in Unicode NFC, because macOS can return file names in NFD."""
    return name if name.isascii() else normalize("NFC", name)


def parse_skill_name(text: str) -> str:
    """Return the skill name in user input, without surrounding whitespace or a leading slash."""
    return normalize_skill_name(text.strip().removeprefix("/"))
