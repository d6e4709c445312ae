"""Tests that the links in Markdown files, and the pages that source files name, exist."""

import re
from collections import Counter
from functools import cache
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from tests.support.environment import REPOSITORY_ROOT

PAGE_PATTERNS = (
    *("*.md", "docs/**/*.md", "skills/**/*.md", "plugin/**/*.md"),
    *("editors/*.md", "editors/*/*.md"),
)
SOURCE_PATTERNS = (
    *("*.toml", ".ci/**/*", "server/**/*.py", "scripts/**/*.py", "benchmarks/*.py"),
    *("tests/**/*.py", "editors/*/*.*", "editors/*/src/**/*.ts", *PAGE_PATTERNS),
)
#: Other paths below docs/ are examples, such as the paths in test input.
PAGE_PATH_PATTERN = re.compile(
    r"\bdocs/(?:(?:guides|reference|concepts|development)/)?([\w-]+\.md)(?:#[\w-]+)?"
)
PARSER = MarkdownIt().enable("table")


def list_files(patterns):
    paths = {path for pattern in patterns for path in REPOSITORY_ROOT.glob(pattern)}
    return sorted(path for path in paths if path.is_file())


@cache
def parse_page(path):
    """Return the link targets of the page `path`, and the anchors that GitHub gives it."""
    tokens = PARSER.parse(path.read_text(encoding="utf-8"))
    targets, heading_counts = [], Counter()
    for index, token in enumerate(tokens):
        children = token.children or []
        targets += filter(None, (item.attrGet("href") or item.attrGet("src") for item in children))
        if index and tokens[index - 1].type == "heading_open":
            text = "".join(child.content for child in children).lower()
            heading_counts[re.sub(r"[^\w -]", "", text).replace(" ", "-")] += 1
    anchors = {
        f"{slug}-{index}" if index else slug
        for slug, count in heading_counts.items()
        for index in range(count)
    }
    return targets, anchors


def resolve_link(page_path, target):
    """Return the path that the relative link `target` leads to, or None if it is dead."""
    url = urlsplit(target)
    path = (page_path.parent / unquote(url.path)).resolve() if url.path else page_path
    if not path.exists():
        return None
    is_valid = not url.fragment or unquote(url.fragment) in parse_page(path)[1]
    return path if is_valid else None


def list_relative_links(page_path):
    return [target for target in parse_page(page_path)[0] if not urlsplit(target).scheme]


@pytest.mark.parametrize(
    ("target", "is_valid"),
    [
        ("b.md#the-lock-file", True),
        ("b.md#the-lock-file-1", True),
        ("b.md#the-lock-file-2", False),
        ("b.md#comment", False),
        ("absent.md", False),
    ],
)
def test_resolve_link_checks_file_and_anchor(tmp_path, target, is_valid):
    (tmp_path / "b.md").write_text("# The `lock` file\n## The lock file!\n```\n# comment\n```\n")
    assert bool(resolve_link(tmp_path / "a.md", target)) == is_valid


def test_every_relative_link_resolves():
    dead_links = [
        f"{path.relative_to(REPOSITORY_ROOT)}: {target}"
        for path in list_files(PAGE_PATTERNS)
        for target in list_relative_links(path)
        if not resolve_link(path, target)
    ]
    assert not dead_links, "\n".join(dead_links)


def test_every_page_is_reachable_from_readme():
    reached_paths, queue = set(), [REPOSITORY_ROOT / "README.md"]
    while queue:
        if (path := queue.pop()) and path.suffix == ".md" and path not in reached_paths:
            reached_paths.add(path)
            queue += (resolve_link(path, target) for target in list_relative_links(path))
    assert set(list_files(["*.md", "docs/**/*.md"])) - reached_paths == set()


def test_every_page_named_in_source_exists():
    page_names = {path.name for path in list_files(["docs/**/*.md"])}
    dead_paths = [
        f"{path.relative_to(REPOSITORY_ROOT)}: {match[0]}"
        for path in list_files(SOURCE_PATTERNS)
        for match in PAGE_PATH_PATTERN.finditer(path.read_text(encoding="utf-8", errors="replace"))
        if (match[0].count("/") == 2 or match[1] in page_names)
        and not resolve_link(REPOSITORY_ROOT / "README.md", match[0])
    ]
    assert not dead_paths, "\n".join(dead_paths)
