"""Completion of a skill with the files outside its directory to which it refers.

A shared file is copied into the skill under `_shared/`, a script with the files that it loads, and
a reference to it is rewritten. A reference into another skill is rewritten to that skill's
installed name, and the skill is reported as a sibling. The result depends only on the source's
tree. Lock files record its digest, so a change to these rules, or to those of the modules that it
uses, must keep a way to reproduce the result of each release.
"""

import posixpath
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple
from urllib.parse import quote

from skillsd.bundle.files import Bundle, BundleFile, is_script
from skillsd.format.document import parse_document_bytes
from skillsd.format.names import is_skill_file_name
from skillsd.install.sources.candidates import choose_skill_name
from skillsd.install.sources.file_selection import FileSelection
from skillsd.install.sources.file_tree import (
    FileTree,
    TreeEntry,
    find_tree_entry,
    is_within,
    join_path,
    make_relative_path,
)
from skillsd.install.sources.link_resolution import PLUGIN_REASON, LinkResolver
from skillsd.install.sources.references import Reference, find_references, is_markdown
from skillsd.install.sources.shared_files import SharedFileQueue
lazy from skillsd.install.sources.script_dependencies import (
    find_script_dependencies,
    needs_plugin_variable,
)

_INDIRECT_REASON = "only a shared file links to it"
_PROJECT_REASON = "a script of the source's own project"
#: Documents that link to everything in a repository, so that their links are not followed.
_OVERVIEW_PATTERN = r"(?i)(?:.*/)?(?:readme|changelog|contributing|agents|claude)\.md"
_TEST_PATH_PATTERN = r"(?:^|[/._-])(?:tests?|spec|evals)[/._-]"
_HOOKS_ENTRY_PATTERN = r"(?ms)^hooks\s*:.*?(?=^[^\s#])"


class CompletedSkill(NamedTuple):
    files: Bundle
    #: The path in the source of each file that was added, by its path in the skill.
    shared_files: dict[str, str]
    #: The name that links use for each other skill, by its directory in the source.
    siblings: dict[str, str]
    #: The reason for each path that is referred to and will not be there.
    missing_files: dict[str, str]


class _Link(NamedTuple):
    reference: Reference
    #: The real path in the tree.
    target: str
    #: The directory of the other skill that contains `target`, if any.
    sibling: str | None


class SkillCompleter:
    """The completion of the skill `selection`, whose own files are `files`.

    `renamed_siblings` has the installed name of each sibling that does not have its default name,
    by the path from the skill to it in the source.
    """

    def __init__(
        self, selection: FileSelection, files: Bundle, renamed_siblings: Mapping[str, str]
    ) -> None:
        self._renamed_siblings = renamed_siblings
        self._selection, self._tree = selection, selection.tree
        self._directory = selection.directory
        self._resolver = LinkResolver(selection.tree, selection.directory)
        self.queue = SharedFileQueue(selection)
        self._missing_files = self.queue.missing_files
        self._files = dict(files)
        self._shared_files: dict[str, str] = {}
        self._sibling_names: dict[str, str] = {}
        self._links_by_path: dict[str, list[_Link]] = {}
        for path in files:
            self._scan_file(path, selection.real_paths[path])

    def add_file(self, real_path: str, file: BundleFile) -> None:
        """Take the content of a pending file: a shared file, or a sibling's SKILL.md."""
        directory, _, name = real_path.rpartition("/")
        if is_skill_file_name(name):
            name = choose_skill_name(parse_document_bytes(file.data), posixpath.basename(directory))
            relative_path = make_relative_path(directory, self._directory)
            self._sibling_names[directory] = self._renamed_siblings.get(relative_path, name)
        elif exclusion := self._selection.find_content_exclusion(file.data):
            self._missing_files[real_path] = exclusion[1]
        elif is_script(name, file) and not self._queue_script_dependencies(real_path, file):
            self._missing_files[real_path] = PLUGIN_REASON
        else:
            path = self.queue.get_shared_path(real_path)
            self._files[path], self._shared_files[path] = file, real_path
            if is_markdown(path) and not re.fullmatch(_OVERVIEW_PATTERN, real_path):
                self._scan_file(path, real_path)

    def _queue_script_dependencies(self, real_path: str, file: BundleFile) -> bool:
        """Queue the files that the shared script loads, or return False if a copy cannot work.

        A shared script is not edited, so each of them must keep its path relative to the script.
        """
        if not _is_runtime_script(make_relative_path(real_path, self._resolver.plugin_root), file):
            return True
        text, root = file.data.decode(errors="replace"), self._resolver.plugin_root
        if needs_plugin_variable(text):
            return False
        targets = []
        for path in find_script_dependencies(self._tree, real_path, text, root):
            if target := find_tree_entry(self._tree, path):
                if target[0] != path or not self._can_copy_beside(*target, real_path):
                    return False
                targets.append(target)
        for path, entry in targets:
            self.queue.queue_path(path, entry)
        return True

    def _can_copy_beside(self, path: str, entry: TreeEntry, script_path: str) -> bool:
        """Return whether copies of `path` and `script_path` would keep their relative positions."""
        if is_within(self._directory, path) or self._resolver.find_sibling(path, entry):
            return False
        copies = map(self.queue.get_shared_path, (path, script_path))
        return make_relative_path(*copies) == make_relative_path(path, script_path)

    def build_skill(self) -> CompletedSkill:
        """Return the skill with its references rewritten. No file may be pending."""
        for path, links in self._links_by_path.items():
            file = self._files[path]
            text, parts, end = file.data.decode(errors="surrogateescape"), [], 0
            for link in links:
                if (new_text := self._format_link(path, link)) is None:
                    continue
                if not (is_markdown(path) or self._is_rewritable(path, link, new_text)):
                    self._missing_files[link.target] = PLUGIN_REASON
                    continue
                parts += [text[end : link.reference.start], new_text]
                end = link.reference.end
            data = "".join([*parts, text[end:]]).encode(errors="surrogateescape")
            self._files[path] = file._replace(data=data)
        return CompletedSkill(
            self._files, self._shared_files, self._sibling_names, self._missing_files
        )

    def _is_rewritable(self, path: str, link: _Link, new_text: str) -> bool:
        """Return whether `link` in the script `path` is relative to it, and needs no quoting."""
        directory = posixpath.dirname(join_path(self._directory, path))
        return (
            link.reference.kind == "text"
            and posixpath.normpath(join_path(directory, link.reference.path)) == link.target
            and bool(re.fullmatch(r"[\w@+./-]+", new_text))
        )

    def _scan_file(self, path: str, real_path: str) -> None:
        """Record the references of the file `path`, and queue the files that they need."""
        file, is_document = self._files[path], is_markdown(path)
        if not is_document and not _is_runtime_script(path, file):
            return
        is_skill_file = is_skill_file_name(path)
        is_in_place = not is_skill_file and real_path == join_path(self._directory, path)
        if is_in_place and b"../" not in file.data and b"PLUGIN_ROOT" not in file.data:
            return
        text = file.data.decode(errors="surrogateescape")
        hooks = is_skill_file and "\nhooks" in text and re.search(_HOOKS_ENTRY_PATTERN, text)
        if is_skill_file:
            agent_paths = self._resolver.list_named_agents(text)
            self._missing_files |= dict.fromkeys(agent_paths, PLUGIN_REASON)
        is_shared = path in self._shared_files
        for reference in find_references(text, has_own_directory=is_skill_file or not is_document):
            is_in_hooks = bool(hooks and hooks.start() <= reference.start < hooks.end())
            if reference.kind == "PLUGIN_ROOT" and (is_in_hooks or not is_document):
                self._missing_files[text[reference.start : reference.end]] = PLUGIN_REASON
            elif target := self._resolver.resolve_reference(
                reference, path, real_path, is_shared=is_shared
            ):
                self._add_link(path, reference, *target)
            elif is_skill_file and (
                reason := self._resolver.explain_unresolved_reference(reference)
            ):
                self._missing_files[text[reference.start : reference.end]] = reason

    def _add_link(self, path: str, reference: Reference, target: str, entry: TreeEntry) -> None:
        """Record that `reference` in the file `path` leads to `target`, and queue what it needs."""
        sibling = None
        if not is_within(target, self._directory):
            sibling = self._resolver.find_sibling(target, entry)
            if not _is_dependency(reference, path, target, entry, is_in_skill=sibling is not None):
                return
            if path in self._shared_files and not self._is_followed(target, entry):
                if reference.kind == "link":
                    self._missing_files.setdefault(target, _INDIRECT_REASON)
                return
            if entry.kind == "folder" and sibling is None and is_within(self._directory, target):
                is_plugin = reference.is_anchored and target == self._resolver.plugin_root
                if (
                    is_plugin or reference.kind == "PLUGIN_ROOT"
                ) and self._resolver.has_plugin_files():
                    prefix = "" if is_plugin else "${CLAUDE_PLUGIN_ROOT}/"
                    self._missing_files[f"{prefix}{reference.path}"] = PLUGIN_REASON
                return
            if sibling is not None:
                self._queue_sibling(sibling)
            elif (reference.is_anchored or not is_markdown(path)) and not is_within(
                target, self._resolver.plugin_root
            ):
                # From `.claude/skills`, code that climbs this far may mean the user's project.
                if is_script(target, BundleFile(b"")):
                    self._missing_files[target] = _PROJECT_REASON
                return
            else:
                self.queue.queue_path(target, entry)
        elif reference.kind != "PLUGIN_ROOT" and self._is_internal_path(path, reference):
            return
        self._links_by_path.setdefault(path, []).append(_Link(reference, target, sibling))

    def _is_followed(self, target: str, entry: TreeEntry) -> bool:
        """Return whether a shared document's reference to `target` brings it too.

        Following every reference would copy most of some repositories into each skill.
        """
        return target in self.queue.seen_paths or (
            entry.kind == "file" and is_within(target, self._resolver.plugin_root)
        )

    def _is_internal_path(self, path: str, reference: Reference) -> bool:
        """Return whether `reference` in `path`, which leads into the skill, needs no rewriting."""
        directory = "" if reference.kind == "SKILL_DIR" else posixpath.dirname(path)
        leaves_skill = posixpath.normpath(join_path(directory, reference.path)).startswith("..")
        return not is_markdown(path) or not (leaves_skill or path in self._shared_files)

    def _queue_sibling(self, directory: str) -> None:
        real_path = join_path(directory, self._resolver.find_skill_file(directory) or "")
        if target := find_tree_entry(self._tree, real_path):
            self.queue.queue_skill_file(real_path, target[1])

    def _format_link(self, path: str, link: _Link) -> str | None:
        """Return the new text of `link` in the file `path`, or None if it stays as it is."""
        reference, target, sibling = link
        if is_within(target, self._directory):
            location = target[len(self._directory) :].lstrip("/")
        elif sibling is not None:
            if sibling not in self._sibling_names:
                return None
            location = f"../{self._sibling_names[sibling]}{target[len(sibling) :]}"
        elif target in self._missing_files:
            return None
        else:
            location = self.queue.get_shared_path(target)
        is_variable = reference.kind in ("PLUGIN_ROOT", "SKILL_DIR")
        # `?` stands for the skill's own directory, since no sibling can have that name.
        base_directory = "?" if is_variable else f"?/{posixpath.dirname(path)}"
        new_path = make_relative_path(f"?/{location}", base_directory)
        if reference.kind != "PLUGIN_ROOT" and new_path == posixpath.normpath(reference.path):
            return None
        new_path += "/" if reference.path.endswith("/") else ""
        if is_variable:
            return f"${{CLAUDE_SKILL_DIR}}/{new_path}".removesuffix("/.")
        return re.sub(r"[\s()%#?]", lambda match: quote(match[0]), new_path)


def _is_runtime_script(path: str, file: BundleFile) -> bool:
    """Return whether `file` is a script that is text and is not a test."""
    is_text_script = is_script(path, file) and b"\0" not in file.data
    return is_text_script and not re.search(_TEST_PATH_PATTERN, path)


def _is_dependency(
    reference: Reference, path: str, target: str, entry: TreeEntry, *, is_in_skill: bool
) -> bool:
    """Return whether `reference` in `path` means `target`, rather than matching it by chance.

    Code often has paths in the user's project, such as `../package.json` or `../src`.
    """
    is_code = reference.is_in_code or not is_markdown(path)
    is_explicit = reference.is_anchored or reference.kind in ("PLUGIN_ROOT", "SKILL_DIR")
    if is_explicit or (reference.kind == "link" and not is_code):
        return True
    if entry.kind == "folder":
        return is_in_skill or (not is_code and reference.path.endswith("/"))
    is_document_or_script = is_markdown(target) or is_script(target, BundleFile(b""))
    return is_in_skill or not is_code or is_document_or_script


def complete_skills(tree: FileTree, completers: Sequence[SkillCompleter]) -> list[CompletedSkill]:
    """Run `completers` together, so that each level of references takes one request to `tree`."""
    while pending_files := [
        entry for completer in completers for entry in completer.queue.pending_files.values()
    ]:
        tree.load_files(pending_files)
        requests = [
            (completer, real_path, entry)
            for completer in completers
            for real_path, entry in completer.queue.reserve_pending_files().items()
        ]
        entries = list({entry.key: entry for _, _, entry in requests}.values())
        contents = dict(
            zip((entry.key for entry in entries), tree.read_files(entries), strict=True)
        )
        for completer, real_path, entry in requests:
            completer.add_file(real_path, BundleFile(contents[entry.key], entry.executable))
    return [completer.build_skill() for completer in completers]
