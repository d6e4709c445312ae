"""The conditions that select which lint rules run. A rule runs if any that it lists is true."""

from enum import StrEnum


class FileFeature(StrEnum):
    """A property of a file that is cheap to compute. See `engine.compute_file_features`."""

    SKILL_FILE = "skill-file"
    DOLLAR_SIGN = "dollar-sign"
    COMMAND_MARKER = "command-marker"
    SUPPRESSION_COMMENT = "suppression-comment"
    CRLF = "crlf"
    FRONTMATTER = "frontmatter"
    NO_FRONTMATTER = "no-frontmatter"
    LONG_FRONTMATTER = "long-frontmatter"
    NONSTANDARD_DELIMITER = "nonstandard-delimiter"
    NO_DESCRIPTION = "no-description"
    NO_BODY = "no-body"
    NONSTANDARD_KEY = "nonstandard-key"
    POSSIBLE_DUPLICATE_KEY = "possible-duplicate-key"
    NAME_MISMATCH = "name-mismatch"
    NONSTANDARD_FILE_NAME = "nonstandard-file-name"

    # The parser reported a finding. Each value is a `FindingKind`.
    FINDING_NOT_UTF8 = "not-utf8"
    FINDING_UNREADABLE = "unreadable"
    FINDING_LIMIT_EXCEEDED = "limit-exceeded"
    FINDING_LINK_AS_TEXT = "link-as-text"
    FINDING_UNCLOSED_FRONTMATTER = "unclosed-frontmatter"
    FINDING_YAML_RECOVERED = "yaml-recovered"
    FINDING_HASH_IN_TEXT = "hash-in-text"
    FINDING_BAD_VALUE = "bad-value"

    # The frontmatter has a field. Each value is a `Field.name`.
    FIELD_AGENT = "agent"
    FIELD_ALLOWED_TOOLS = "allowed-tools"
    FIELD_ARGUMENT_HINT = "argument-hint"
    FIELD_ARGUMENTS = "arguments"
    FIELD_BACKGROUND = "background"
    FIELD_CONTEXT = "context"
    FIELD_DISALLOWED_TOOLS = "disallowed-tools"
    FIELD_EFFORT = "effort"
    FIELD_HOOKS = "hooks"
    FIELD_MAX_TURNS = "maxTurns"
    FIELD_MODEL = "model"
    FIELD_PATHS = "paths"
    FIELD_SHELL = "shell"
    FIELD_TOOLS = "tools"
    FIELD_USER_INVOCABLE = "user-invocable"


class ReferenceKind(StrEnum):
    """What a reference in a file points to. It selects the workspace rules that check it."""

    AGENT = "agent"
    #: An entry in an agent's `skills`.
    PRELOAD = "preload"
    GLOB = "glob"
    SKILL = "skill"
    #: A `/name` after a word such as "with", which also introduces routes.
    PROBABLE_SKILL = "probable-skill"
    #: A `/name` that may also be a path or a route.
    MAYBE_SKILL = "maybe-skill"
    LINK = "link"
    #: A path that the model is instructed to read or run.
    FILE = "file"
    #: A path that is only mentioned.
    NAMED_FILE = "named-file"
    #: A path that may be an example.
    MAYBE_FILE = "maybe-file"
    #: A relative path in a command or after `@`, which resolves from the project.
    PROJECT_FILE = "project-file"
    #: An `@path` that has the form of a file path.
    ATTACHMENT = "attachment"
    #: A script that is run as a program, without an interpreter.
    PROGRAM = "program"
    #: A path that the skill creates.
    NEW_FILE = "new-file"
    # A hook's script. The prefix is its `Launch` value.
    DIRECT_HOOK_SCRIPT = "direct-hook-script"
    SHELL_HOOK_SCRIPT = "shell-hook-script"
    INTERPRETER_HOOK_SCRIPT = "interpreter-hook-script"
    # The file's frontmatter fields, which are compared with those of other skills.
    NAME = "name"
    DESCRIPTION = "description"
