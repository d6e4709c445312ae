"""The skills that a source offers, and the reasons to skip those that are not meant for users."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

from skillsd.bundle.names import is_published_name
from skillsd.format.document import Document, parse_document_bytes
from skillsd.format.findings import FILE_LIMIT
from skillsd.format.values import parse_boolean
from skillsd.install.sources.discovery import find_skills
from skillsd.install.sources.file_tree import (
    FileTree,
    TreeEntry,
    find_tree_entry,
    is_within,
    join_path,
)

_EXAMPLE_REASON = "an example"
_SUBMODULE_REASON = "a submodule, which is not fetched; install it from its own repository"
#: Directory names that give the reason to skip every skill below them.
_REASON_BY_ANCESTOR = {
    **dict.fromkeys(("fixture", "fixtures", "testdata", "snapshots", "mocks"), "a test fixture"),
    **dict.fromkeys(("archive", "archived", "deprecated", "trash"), "archived"),
}
#: The same, for names that inside a `skills` directory may be a category of real skills.
_REASON_BY_OUTER_ANCESTOR = {
    **dict.fromkeys(("test", "tests", "e2e", "eval", "evals"), "a test fixture"),
    **dict.fromkeys(("template", "templates"), "a template"),
    **dict.fromkeys(("example", "examples", "sample", "samples"), _EXAMPLE_REASON),
}
_TEMPLATE_NAME_PATTERN = (
    r"(?i)[_.]*(?:template|skill[-_]template|template[-_]skill|(?:your|my)-skill-name|skill-name)_*"
    r"|.*(?:\{\{|<\w).*"
)
_TEMPLATE_DESCRIPTION_PATTERN = (
    r"(?i:replace (?:this )?with (?:a |the |your )?(?:\w+ )?description)|\[?TODO(?::|\]|$)|\{\{"
)
#: Where a repository keeps the original of a skill, in order of preference.
_PREFERRED_PREFIXES = ("skills/", ".claude/skills/", ".agents/skills/")
#: A directory that holds the copy for one agent client. Without the dot, it may be a plugin's name.
_CLIENT_DIRECTORY_PATTERN = (
    r"\.?(?:claude(?:-code)?|agents|codex|cursor|gemini|copilot|github|opencode|windsurf|kiro)"
)
#: Any client's project directory, since new clients keep appearing.
_HIDDEN_CLIENT_PATH_PATTERN = r"^\.[^/]+/skills/[^/]+$"
_LOCALE_DIRECTORY_PATTERN = r"(?:zh|ja|ko|es|fr|de|pt|ru|tr|vi)(?:[-_][A-Za-z]{2,4})?"


class SkillDirectory(NamedTuple):
    #: The path in the source's tree.
    path: str
    name: str
    description: str
    skip_reason: str | None
    #: Whether it is also a plugin, so that a client loads the skills inside it.
    loads_other_skills: bool = False


def choose_skill_name(document: Document, directory_name: str) -> str:
    """Return the name under which a skill is installed: its `name` if valid, or its directory's."""
    name = unicodedata.normalize("NFC", document.metadata.name)
    # macOS can return file names in NFD.
    return name if is_published_name(name) else unicodedata.normalize("NFC", directory_name)


def read_skill_documents(
    tree: FileTree, skill_files: Mapping[str, TreeEntry]
) -> dict[str, Document]:
    """Parse each of `skill_files`, read in one request. One that cannot be a skill is empty."""
    files = {path: entry for path, entry in skill_files.items() if entry.kind == "file"}
    loaded_files = zip(files, tree.load_files(list(files.values())), strict=True)
    files = {path: entry for path, entry in loaded_files if entry.size <= FILE_LIMIT}
    contents = dict(zip(files, tree.read_files(list(files.values())), strict=True))
    return {path: parse_document_bytes(contents.get(path, b"")) for path in skill_files}


def classify_skills(tree: FileTree, root: str, root_name: str, source: str) -> list[SkillDirectory]:
    """Return the skills of `tree` at or below `root`, each with the reason to skip it, if any.

    `root` itself is never skipped, because the user named it. `root_name` names the tree's root.
    """
    skill_files, submodules = find_skills(tree, root, source)
    documents = read_skill_documents(tree, skill_files)
    relative_paths = {
        path: path[len(root) :].lstrip("/") if is_within(path, root) else path for path in documents
    }
    reasons = {
        path: None if path == root else _find_skip_reason(relative_paths[path], document)
        for path, document in documents.items()
    }
    if all(reasons.values()):  # the examples are all that the source offers
        reasons |= {path: None for path, reason in reasons.items() if reason == _EXAMPLE_REASON}
    names = {
        path: choose_skill_name(document, posixpath.basename(path) or root_name)
        for path, document in documents.items()
    }
    keys = {
        path: names[path] if path == root else posixpath.basename(path)
        for path in documents
        if not reasons[path]
    }
    for paths in _group_copies(keys, relative_paths, documents):
        original = root if root in paths else _choose_original(tree, paths, documents)
        mirror_reason = f"a mirror of {original or 'the root skill'}"
        reasons |= {path: mirror_reason for path in paths if path != original}
    plugin_roots = {_find_plugin_root(tree, path) for path in documents if not reasons[path]}
    return [
        *(
            SkillDirectory(
                path,
                names[path],
                document.metadata.description,
                reasons[path],
                path in plugin_roots,
            )
            for path, document in documents.items()
        ),
        *(
            SkillDirectory(path, posixpath.basename(path), "", _SUBMODULE_REASON)
            for path in submodules
        ),
    ]


def _group_copies(
    keys: Mapping[str, str], relative_paths: Mapping[str, str], documents: Mapping[str, Document]
) -> list[list[str]]:
    """Group the paths in `keys` that are copies of one skill, with the preferred location first."""
    groups_by_key: dict[str, list[list[str]]] = defaultdict(list)
    for path in sorted(keys, key=lambda path: _rank_location(relative_paths[path])):
        for group in (groups := groups_by_key[keys[path]]):
            first = group[0]
            if _is_mirror(
                relative_paths[path], relative_paths[first], documents[path], documents[first]
            ):
                group.append(path)
                break
        else:
            groups.append([path])
    return [group for groups in groups_by_key.values() for group in groups]


def _choose_original(tree: FileTree, paths: list[str], documents: Mapping[str, Document]) -> str:
    """Return the first of `paths` or, if it needs a plugin's files, its copy in a plugin."""
    bodies = {path: documents[path].text[documents[path].body_start :] for path in paths}
    if "CLAUDE_PLUGIN_ROOT" not in bodies[paths[0]]:
        return paths[0]
    # A generated copy often lacks the frontmatter fields that only Claude Code reads.
    copies = (path for path in paths if bodies[path] == bodies[paths[0]])
    return next((path for path in copies if _find_plugin_root(tree, path) is not None), paths[0])


def _find_plugin_root(tree: FileTree, path: str) -> str | None:
    """Return the Claude Code plugin whose `skills` directory has the skill at `path`, if any."""
    root, parent_name = posixpath.split(posixpath.dirname(path))
    manifest_path = join_path(root, ".claude-plugin/plugin.json")
    return root if parent_name == "skills" and find_tree_entry(tree, manifest_path) else None


def _find_skip_reason(path: str, document: Document) -> str | None:
    *ancestors, directory_name = path.lower().split("/")
    is_in_collection = False
    for parent, ancestor in pairwise(["", *ancestors]):
        name = "" if parent == "plugins" else ancestor.strip("._")  # a plugin may be about tests
        is_category = is_in_collection and name == ancestor and name not in ("tests", "templates")
        if reason := _REASON_BY_ANCESTOR.get(name.removeprefix("test-")) or (
            not is_category and _REASON_BY_OUTER_ANCESTOR.get(name)
        ):
            return reason
        is_in_collection = is_in_collection or ancestor == "skills"
    metadata = document.metadata
    if any(
        re.fullmatch(_TEMPLATE_NAME_PATTERN, name[:100]) for name in (directory_name, metadata.name)
    ) or (re.match(_TEMPLATE_DESCRIPTION_PATTERN, metadata.description)):
        return "a template"
    entry = document.get_entry("metadata")
    if entry and isinstance(entry.value, dict) and parse_boolean(str(entry.value.get("internal"))):
        return "marked internal"
    return None


def _rank_location(path: str) -> tuple[int, bool, int, bool]:
    """Return a sort key that puts the original of a skill before its mirrors."""
    prefixes = enumerate(_PREFERRED_PREFIXES)
    rank = next(
        (rank for rank, prefix in prefixes if path.startswith(prefix)), len(_PREFERRED_PREFIXES)
    )
    return rank if path else -1, path.startswith("."), path.count("/"), "claude" not in path


def _is_mirror(path: str, original_path: str, document: Document, original: Document) -> bool:
    """Return whether the skill at `path` repeats the preferred one with the same directory name."""
    if document.text == original.text:
        return True
    parents, original_parents = (set(text.split("/")[:-1]) for text in (path, original_path))
    distinct_names = parents ^ original_parents
    clients = [name for name in distinct_names if re.fullmatch(_CLIENT_DIRECTORY_PATTERN, name)]
    if len(clients) > 1 or any(name.startswith(".") for name in clients):
        return True
    if re.search(_HIDDEN_CLIENT_PATH_PATTERN, path):
        return True
    if any(re.fullmatch(_LOCALE_DIRECTORY_PATTERN, name) for name in distinct_names):
        return True
    is_preferred = not original_path or original_path.startswith(_PREFERRED_PREFIXES)
    return (
        is_preferred
        and _rank_location(path)[0] > _rank_location(original_path)[0]
        and document.metadata.description == original.metadata.description
    )
