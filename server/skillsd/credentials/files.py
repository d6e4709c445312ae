"""Names of files that contain credentials. Patterns are compiled on first use."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Callable
from functools import cache
from typing import Literal, NamedTuple, cast

from skillsd.credentials import contents
from skillsd.credentials.formats import convert_utf16

#: For `secret` the name suffices. For the other kinds, `_CONTENT_CHECKS` decide. `settings` and
#: `source` are ordinary names, which are inconclusive without the content.
type FileKind = Literal["secret", "values", "key", "variables", "config", "settings", "source"]

_CONTENT_CHECKS: dict[FileKind, tuple[Callable[[bytes], bool], ...]] = {
    "values": (contents.contains_literal_value, contents.contains_generated_value),
    "key": (
        contents.is_opaque_value,
        contents.contains_configured_secret,
        contents.contains_generated_value,
    ),
    "variables": (contents.contains_configured_secret, contents.contains_generated_value),
    "config": (contents.contains_configured_secret,),
    "settings": (
        contents.contains_formatted_secret,
        contents.contains_secret_setting,
        contents.contains_generated_value,
    ),
    "source": (contents.contains_formatted_secret,),
}

#: Where well-known programs store credentials, as lower-case path suffixes in the syntax that `re`
#: and RE2 share. The scanner searches text for the same patterns.
CREDENTIAL_STORES: dict[FileKind, tuple[str, ...]] = {
    "secret": (
        r"\bid_(?:rsa|dsa|ecdsa|ed25519)",
        r"[._]netrc",
        r"\.(?:git-credentials|pgpass|htpasswd|vault-token|s3cfg|boto|dockercfg|databrickscfg)",
        r"\.(?:claude|credentials)\.json",
        r"(?:\.codex|opencode|composer|containers)/auth\.json",
        r"oauth_creds\.json",
        r"github-copilot/(?:apps|hosts)\.json",
        r"gh/hosts\.yml",
        r"\.docker/config\.json",
        r"\.kube/config",
        r"\.(?:aws|gem|cargo)/credentials(?:\.toml)?",
        r"(?:huggingface/(?:stored_tokens|token)|\.kaggle/kaggle\.json|rclone/rclone\.conf)",
        r"credentials\.tfrc\.json",
        r"wallet\.dat",
        r"etc/g?shadow",
        r"proc/\w+/(?:task/\d+/)?environ",
    ),
    "config": (
        r"\.(?:npmrc|pypirc|yarnrc(?:\.yml)?|my\.cnf|terraformrc|pg_service\.conf)",
        r"\.(?:bash|zsh|psql|mysql|python)_history",
        r"\.m2/settings\.xml",
        r"\.gradle/gradle\.properties",
        r"(?:glab-cli/config\.yml|skillsd/config\.toml)",
    ),
}
#: Directories in which any file may contain a credential, in the same syntax.
CREDENTIAL_DIRECTORIES = (r"\.ssh", r"\.aws", r"\.azure", r"\.gnupg", r"\.config/gcloud")

_DATA_SUFFIX_PATTERN = r"(?:\.(?:json|ya?ml|toml|ini|cfg|conf|properties|xml|csv))"
_SECRET_WORD_PATTERN = r"(?:api[_ -]?keys?|token|passwords?|secrets?|credentials|creds)"
#: Unlike `token.json` or `reset-password.json`, a data file with such a name has only secrets.
_SECRETS_WORD_PATTERN = r"(?:api[_ -]?keys?|passwords|secrets?|credentials|creds)"
_SHELL_SUFFIX_PATTERN = r"\.(?:sh|bash|zsh|fish|ps1|bat|cmd)"
#: Exact file names that identify credential files in any directory.
_FILE_NAMES: dict[FileKind, tuple[str, ...]] = {
    "secret": (
        r"\.env(?:[._-].*)?|\.dev\.vars(?:\.\w+)?",
        r"id_(?:rsa|dsa|ecdsa|ed25519)[\w.@-]*|ssh_host_\w+_key",
        r"kubeconfig|pgpass\.conf|credentials|token\.pickle|client_secret.*\.json|rootkey\.csv",
        rf"\.(?:.*[._-])?{_SECRET_WORD_PATTERN}",
    ),
    "values": (rf"\.?(?:secrets|credentials)\.[\w-]+{_DATA_SUFFIX_PATTERN}",),
    "variables": (r"\.envrc(?:\.\w+)?|\.flaskenv|env\.(?:local|dev|prod(?:uction)?|staging)",),
    "config": (r"settings\.local\.json|storage[_-]?state\.json",),
    "key": (r"keys?\.txt",),
}
#: Extensions, without their dot.
_EXTENSIONS: dict[FileKind, tuple[str, ...]] = {
    "secret": (
        r"env(?:\.(?:local|prod(?:uction)?|dev(?:elopment)?|staging))?",
        r"p12|pfx|jks|keystore|kdbx|ppk|keytab|keychain(?:-db)?|kubeconfig|secret|token",
    ),
    "config": (r"pem|p8|tfvars(?:\.json)?|tfstate",),
    "key": (r"key",),
}
#: Names that may follow a qualifier, as in `github-token.txt`.
_NAME_SUFFIXES: dict[FileKind, tuple[str, ...]] = {
    "secret": (
        rf"{_SECRET_WORD_PATTERN}\.txt|cookies\.(?:txt|json|sqlite|jar|pkl)|accesskeys\.csv",
    ),
    "values": (rf"{_SECRETS_WORD_PATTERN}{_DATA_SUFFIX_PATTERN}",),
    "variables": (rf"{_SECRET_WORD_PATTERN}{_DATA_SUFFIX_PATTERN}",),
    "config": (r"(?:service[_-]?account|adminsdk).*\.json",),
    "key": (rf"{_SECRET_WORD_PATTERN}|(?:secret|private|access)[_-]?key(?:\.txt)?",),
}
#: A hidden script that is named for secrets, such as `.env.prod.sh`, but not `.env.d.ts`.
_HIDDEN_SCRIPT_PATTERN = (
    rf"\.(?:env(?:rc)?|{_SECRET_WORD_PATTERN})(?!\.d\.)(?:[._-].*)?"
    rf"(?:{_SHELL_SUFFIX_PATTERN}|\.(?:py|[cm]?[jt]s|rb|php|lua))"
)
#: Ordinary names of files that often contain a credential.
_ORDINARY_NAMES: dict[FileKind, tuple[str, ...]] = {
    "settings": (
        r"(?:[\w.-]*[._-])?(?:mcp(?:[_-]?(?:config|servers))?|settings)\.(?:jsonc?|ya?ml|toml)",
        r"(?:claude_desktop_config|\.?opencode|\.?crush|gemini-extension)\.jsonc?",
        r"\.aider\.conf\.yml|\.(?:bashrc|zshrc|zshenv|z?profile|bash_profile)",
        rf"(?:[\w.-]*[._-]|set)?(?:env|{_SECRETS_WORD_PATTERN})(?:\.\w+)?{_SHELL_SUFFIX_PATTERN}",
    ),
    "source": (
        rf"(?:env|{_SECRETS_WORD_PATTERN})\.(?:py|[cm]?[jt]s|rb|php|lua|go|rs|java|kt|swift|cs|h)",
    ),
}
#: Agent clients' settings that only their directory identifies.
_AGENT_SETTINGS_PATTERN = (
    r"/\.?(?:codex|continue|goose|opencode|cursor|copilot|amazonq|kiro)/"
    r"(?:config|(?:mcpservers|agents)/[^/]+)\.(?:jsonc?|ya?ml|toml)\Z"
)
#: A file with a public extension matches `_HIDDEN_SCRIPT_PATTERN` or `_ORDINARY_NAMES` only if its
#: name has one of these. Testing them first keeps a search of a source tree fast.
_SOURCE_PREFIXES = (".", "env", "api", "passwords", "secret", "cred")
_SOURCE_SUFFIXES = ("sh", ".ps1", ".bat")
#: Directories of workflows, tasks, schemas and translations, whose files are about secrets.
_TOPIC_PARENT_PATTERN = (
    r"/(?:workflows|tasks|schemas?)/\Z|/(?:locales?|i18n|lang|translations)/(?:[\w-]+/)?\Z"
)
#: Directories whose immediate children are often one secret each, as in /run/secrets.
_SECRET_PARENTS = ("/secret/", "/secrets/", "/.secret/", "/.secrets/", "/credentials/")
_PUBLIC_NAME_PATTERN = (
    r"known_hosts\w*|authorized_keys2?|allowed_signers|(?:docker|container|make)file|readme|license"
    r"|\.git(?:keep|ignore|attributes)|package\.json|go\.(?:mod|sum)"
    r"|(?:.*[._-])?(?:example|sample|template|tmpl|dist)(?:\.(?!pem|key)\w+)?"
)
#: Source code, documents, images and public keys.
_PUBLIC_EXTENSIONS = frozenset(
    "py pyi pyc ipynb js mjs cjs jsx ts mts cts tsx vue svelte go rs java kt kts scala groovy rb "
    "php c h cc cpp hpp cs fs swift m dart ex exs erl hs ml clj lua pl r zig sol sh bash zsh fish "
    "ps1 bat tf nix proto graphql sql css scss html md mdx rst adoc pdf png jpg jpeg gif svg pub "
    "crt cer".split()
)
# Affixes that file managers, browsers and editors add to the name of a copy.
_COPY_WORD_PATTERN = r"(?:bak|backup|old|orig|save|tmp|sw[a-p])"
_COPY_AFFIX_PATTERN = (
    r"^(?:#|copy of )|(?:[ -]{1,3}copy| ?\(\d+\)| \d+)(?=[ .]|$)"
    rf"|(?:[._-]{_COPY_WORD_PATTERN}(?:[._-]?\d[\d._-]{{0,30}})?|[~#]){{1,3}}$"
)
#: Matches every name that `_COPY_AFFIX_PATTERN` does, and rejects most others much faster.
_COPY_PREFILTER_PATTERN = rf"[ (~#._-](?:(?<![._-])|copy|{_COPY_WORD_PATTERN})"
_MAX_NAME_LENGTH = 255
_MAX_CONTENT_BYTES = 1 << 20
#: A zip archive, such as a Keynote .key file, and ELF and Mach-O programs.
_PUBLIC_SIGNATURES = (b"PK\x03\x04", b"\x7fELF", b"\xcf\xfa\xed\xfe")


class _Patterns(NamedTuple):
    copy_prefilter: re.Pattern[str]
    copy_affix: re.Pattern[str]
    public_name: re.Pattern[str]
    directory: re.Pattern[str]
    agent_settings: re.Pattern[str]
    #: In the following, the name of the group that matches is a `FileKind`.
    store: re.Pattern[str]
    name: re.Pattern[str]
    extension: re.Pattern[str]
    name_suffix: re.Pattern[str]
    ordinary_name: re.Pattern[str]


@cache
def _compile_patterns() -> _Patterns:
    def compile_table(prefix: str, table: dict[FileKind, tuple[str, ...]]) -> re.Pattern[str]:
        groups = "|".join(rf"(?:{'|'.join(rows)})\Z(?P<{kind}>)" for kind, rows in table.items())
        return re.compile(f"{prefix}(?:{groups})")

    return _Patterns(
        re.compile(_COPY_PREFILTER_PATTERN),
        re.compile(_COPY_AFFIX_PATTERN),
        re.compile(_PUBLIC_NAME_PATTERN),
        re.compile(rf"/({'|'.join(CREDENTIAL_DIRECTORIES)})/"),
        re.compile(_AGENT_SETTINGS_PATTERN),
        compile_table("/", CREDENTIAL_STORES),
        compile_table("", _FILE_NAMES),
        compile_table(r"\.", _EXTENSIONS),
        compile_table("[._ -]", _NAME_SUFFIXES),
        compile_table("", _ORDINARY_NAMES),
    )


def _split_path(path: str) -> tuple[str, str]:
    """Return the case-folded directory, between slashes, and the name of `path`."""
    directory, _, name = path.casefold().replace("\\", "/").rpartition("/")
    return f"/{directory}/", name


def _classify_credential_name(directory: str, name: str) -> FileKind | None:
    """Return the kind of credential file that `name` in `directory` indicates, or None."""
    if len(name) > _MAX_NAME_LENGTH:
        return None
    original_name = name if _has_public_extension(name) else remove_copy_affixes(name)
    if _has_public_extension(original_name):
        is_script = original_name.startswith(".") and re.fullmatch(
            _HIDDEN_SCRIPT_PATTERN, original_name
        )
        return "variables" if is_script and not _is_public_name(original_name) else None
    kind = _classify_name(directory, original_name)
    if kind is None and original_name != name and ".sw" in name:
        # Vim prefixes a dot to the name of a swap file unless the name has one.
        return _classify_name(directory, original_name.removeprefix("."))
    return kind


def _classify_ordinary_name(directory: str, name: str) -> FileKind | None:
    """Return the kind of a settings or source file that often contains a credential, or None."""
    if len(name) > _MAX_NAME_LENGTH:
        return None
    patterns, original_name = _compile_patterns(), remove_copy_affixes(name)
    if match := patterns.ordinary_name.match(original_name):
        return None if _is_public_name(original_name) else cast(FileKind, match.lastgroup)
    return "settings" if patterns.agent_settings.search(directory + original_name) else None


def _classify_path(path: str) -> FileKind | None:
    directory, name = _split_path(path)
    is_candidate = name.startswith(_SOURCE_PREFIXES) or name.endswith(_SOURCE_SUFFIXES)
    if not is_candidate and _has_public_extension(name):
        return None
    return _classify_credential_name(directory, name) or _classify_ordinary_name(directory, name)


def _is_public_name(name: str) -> bool:
    return _compile_patterns().public_name.fullmatch(name) is not None


def remove_copy_affixes(name: str) -> str:
    """Return the name of the original of a backup copy, such as `.env` for `.env (1).bak`."""
    patterns = _compile_patterns()
    return patterns.copy_affix.sub("", name) if patterns.copy_prefilter.search(name) else name


def _has_public_extension(name: str) -> bool:
    return "." in name and name.rpartition(".")[2] in _PUBLIC_EXTENSIONS


def _classify_name(directory: str, name: str) -> FileKind | None:
    """Return the kind of the case-folded `name`, or None. `directory` is enclosed in slashes."""
    patterns = _compile_patterns()
    if "/.git/" in directory and name in ("config", "config.worktree"):
        return "config"
    if "/.git/refs/" in directory or "/.git/logs/" in directory:  # files named after branches
        return None
    match = (
        patterns.store.search(directory + name)
        or patterns.name.match(name)
        or patterns.extension.search(name)
        or patterns.name_suffix.search(f" {name}")
    )
    kind = cast(FileKind | None, match and match.lastgroup)
    if kind == "values" and re.search(_TOPIC_PARENT_PATTERN, directory):
        kind = "variables"
    if kind != "secret" and (match := patterns.directory.search(directory)):
        if match[1] not in (".ssh", ".gnupg"):
            kind = kind if kind == "values" else "key"
        elif not f"{directory[match.end() :]}{name}".startswith("config"):
            kind = "secret"
    elif kind not in ("secret", "values") and directory.endswith(_SECRET_PARENTS):
        kind = "key"
    return None if kind is None or _is_public_name(name) else kind


def has_credential_name(path: str) -> bool:
    """Return whether a file at `path`, absolute or relative, is named for credentials. No I/O."""
    return _classify_credential_name(*_split_path(path)) is not None


def may_contain_credentials(path: str) -> bool:
    """Return whether `is_credential_file` can be true for `path`, as for `.mcp.json`. No I/O."""
    return _classify_path(path) is not None


def is_credential_file(path: str) -> bool:
    """Return whether `path` is a regular file that contains credentials.

    Where the name is ambiguous, up to 1 MiB of content decides. Such a file counts as containing
    credentials if it is larger or unreadable.
    """
    kind = _classify_path(path)
    if kind is None or not os.path.isfile(path):
        return False
    if kind == "secret":
        return True
    try:
        with open(path, "rb") as file:
            data = file.read(_MAX_CONTENT_BYTES + 1)
    except OSError:
        return True
    if data.startswith(_PUBLIC_SIGNATURES):
        return False
    if len(data) > _MAX_CONTENT_BYTES:
        return True
    data = convert_utf16(data).removeprefix(BOM_UTF8)
    return b"\0" in data or any(check(data) for check in _CONTENT_CHECKS[kind])
