"""The warning about the files and skills to which a skill refers, and which will not be there."""

import posixpath
from collections import defaultdict
from contextlib import suppress

from skillsd.errors import SkillsdError
from skillsd.format.values import to_list
from skillsd.install.sources.fetch_types import TreeLocation
from skillsd.install.sources.fetcher import Fetcher
from skillsd.install.sources.file_tree import find_tree_entry, is_within, join_path
from skillsd.install.sources.link_resolution import (
    NOT_DOWNLOADED_REASON,
    OUTSIDE_REASON,
    PLUGIN_REASON,
    LinkResolver,
)
from skillsd.install.staging import StagedSkill
from skillsd.install.targets import InstallTarget
from skillsd.system.text import collapse_to_line
lazy from skillsd.catalog.plugins.marketplace import resolve_relative_source
lazy from skillsd.install.plugins.marketplace import open_marketplace

_MAX_LISTED_PATHS = 5


def format_missing_files(skill: StagedSkill, target: InstallTarget, fetcher: Fetcher) -> str:
    """Describe the paths that `skill` will lack in `target`, and how to get them."""
    paths_by_reason: dict[str, list[str]] = defaultdict(list)
    for path, reason in skill.dependencies.missing_files.items():
        paths_by_reason[reason].append(collapse_to_line(path, 200))
    sentences = [f"{skill.name} refers to files that will be missing."]
    for reason, paths in paths_by_reason.items():
        omitted_count = len(paths) - _MAX_LISTED_PATHS
        suffix = f" and {omitted_count} more" if omitted_count > 0 else ""
        sentence = f"{', '.join(paths[:_MAX_LISTED_PATHS])}{suffix}: {reason}."
        if reason == OUTSIDE_REASON:
            sentence += (
                f" Pass the repository or directory that contains them, with --skill {skill.name}."
            )
        elif reason == NOT_DOWNLOADED_REASON:
            sentence += " Install the skill from its repository or from an archive."
        elif (
            reason == PLUGIN_REASON
            and skill.source
            and (location := fetcher.open_tree(skill.source))
        ):
            command = target.format_command("plugin install", *_find_plugin(location, fetcher))
            sentence += (
                f" To get the whole plugin instead, run `{command}` and "
                f"`{target.format_remove_command(skill.name)}`."
            )
        sentences.append(sentence)
    return "\n  ".join(sentences)


def _find_plugin(location: TreeLocation, fetcher: Fetcher) -> list[object]:
    """Return the arguments of `plugin install` for the plugin that has the skill at `location`.

    A marketplace's entry is preferred to the directory, since it may declare further components.
    """
    root_source, tree, directory = location.build_source(""), location.tree, location.directory
    with suppress(SkillsdError):
        marketplace = open_marketplace(root_source, fetcher)
        ranks = {}
        for name, entry in marketplace.entries.items():
            path = resolve_relative_source(marketplace.document, entry.get("source"))
            if path is None:
                continue
            if is_within(directory, path := "" if path == "." else path):
                items = (str(item).removeprefix("./") for item in to_list(entry.get("skills")))
                paths = (join_path(path, item).rstrip("/") for item in items)
                ranks[name] = len(path), any(is_within(directory, other) for other in paths)
            elif find_tree_entry(tree, f"{path}/skills/{posixpath.basename(directory)}"):
                ranks[name] = -1, False  # the skill is a mirror of this plugin's
        if ranks:
            return [root_source, max(ranks, key=ranks.__getitem__)]
    return [location.build_source(LinkResolver(tree, directory).plugin_root)]
