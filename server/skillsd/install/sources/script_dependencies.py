"""The files around a script that it appears to load, found by the names in its text."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from skillsd.install.sources.file_tree import FileTree, join_path

#: A comment line or a docstring.
_COMMENT_PATTERN = r'(?m)^[ \t]*+(?:(?:#|//|/?\*[ *]).*|r?"""(?s:.*?)(?:"""|\Z))'
_OWN_LOCATION_PATTERN = r"__file__|__dir(?:name|__)|import\.meta|BASH_SOURCE|\$\{?0|PSScriptRoot"
_PARENT_ACCESS_PATTERN = r"\.\.[/\"'\s)]|\.parent|dirname\((?:os\.path\.)?dirname"
_WORD_PATTERN = r"""([\"']?)([\w@+./-]++)([\"']?)"""
_PYTHON_IMPORT_PATTERN = r"(?m)^[ \t]*+(?:from \.*+(\w*+)[\w.]*+ )?import ([\w., ]++)"


def needs_plugin_variable(text: str) -> bool:
    """Return whether the script `text` reads `CLAUDE_PLUGIN_ROOT` and cannot locate itself."""
    code = re.sub(_COMMENT_PATTERN, "", text)
    return "PLUGIN_ROOT" in code and not re.search(_OWN_LOCATION_PATTERN, code)


def find_script_dependencies(tree: FileTree, path: str, text: str, root: str) -> list[str]:
    """Return the files and directories of `tree` that the script `path` names in its `text`.

    A name is looked up beside the script. If the script accesses a parent directory, it is then
    looked up in each ancestor up to `root`.
    """
    code = re.sub(r"\$\w+", "", re.sub(_COMMENT_PATTERN, "", text))
    directories = [directory := posixpath.dirname(path)]
    if re.search(_PARENT_ACCESS_PATTERN, code):
        while len(directory) > len(root):
            directories.append(directory := posixpath.dirname(directory))
    dependencies: set[str] = set()
    for word in set(_iter_path_words(code, is_python=path.endswith(".py"))):
        names = [name for name in word.split("/") if name.strip(".")]
        # A hidden name, such as `.env` or `.claude`, is in the user's project.
        if names and (not names[0].startswith(".") or names[0] == ".claude-plugin"):
            matches = (_match_names(tree, directory, names) for directory in directories)
            dependencies.update(next(filter(None, matches), ()))
    return sorted(dependencies - {path, *directories})


def _iter_path_words(code: str, *, is_python: bool) -> Iterator[str]:
    """Yield the words of `code` that are quoted, look like a path, or name a Python module."""
    for opening_quote, word, closing_quote in re.findall(_WORD_PATTERN, code):
        if (opening_quote and closing_quote) or "/" in word or "." in word.rstrip("."):
            yield word
    for package, names in re.findall(_PYTHON_IMPORT_PATTERN, code) if is_python else ():
        yield from [package] if package else re.findall(r"(?<![\w.])\w+", names)


def _match_names(tree: FileTree, directory: str, names: Sequence[str]) -> list[str]:
    """Return what the path `names` leads to from `directory`. An import omits the extension."""
    for depth, name in enumerate(names):
        entries = tree.list_entries(directory)
        if name not in entries:
            if depth and (name.startswith(".") or name.endswith(("-", "_"))):
                break  # the rest of the file's name was a variable
            stem = name.removesuffix(".js")  # TypeScript imports `a.ts` as `a.js`
            return [
                join_path(directory, other) for other in entries if other.rpartition(".")[0] == stem
            ]
        directory = join_path(directory, name)
        if entries[name].kind != "folder":
            break
    return [directory]
