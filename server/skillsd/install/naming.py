"""The directory names of skills that are installed together and declare the same name."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import count

from skillsd.bundle.names import is_directory_name
from skillsd.format.names import normalize_skill_name
from skillsd.install.lockfile import LockEntry
from skillsd.install.sources.specifier import (
    format_source_origin,
    list_source_path_names,
    parse_source,
)
from skillsd.install.staging import StagedSkill


def resolve_name_conflicts(
    skills: Sequence[StagedSkill], lock_entries: Mapping[str, LockEntry]
) -> list[StagedSkill]:
    """Return `skills` without identical copies, and with a distinct name for each.

    Skills that share a name get their directory names, such as `setup`. Where those are equal too,
    a parent's name comes first, as in `sales-setup`. An installed skill keeps its name.
    """
    groups: dict[str, dict[str, StagedSkill]] = defaultdict(dict)
    for skill in skills:
        groups[skill.name.casefold()].setdefault(skill.entry.digest, skill)
    used_names = {name for name, group in groups.items() if len(group) == 1}
    new_names: dict[str, str] = {}
    for group in (list(group.values()) for group in groups.values() if len(group) > 1):
        locked_names = {get_entry_origin(entry): name for name, entry in lock_entries.items()}
        used_names |= {name.casefold() for name in lock_entries}
        paths = [list_source_path_names(parse_source(skill.entry.source)) for skill in group]
        for index, skill in enumerate(group):
            name = locked_names.get(get_entry_origin(skill.entry)) or next(
                name
                for name in _iter_names(
                    skill.name, paths[index], paths[:index] + paths[index + 1 :]
                )
                if name.casefold() not in used_names and is_directory_name(name)
            )
            new_names[skill.entry.source] = name
            used_names.add(name.casefold())
    return [
        skill._replace(name=new_names.get(skill.entry.source, skill.name))
        for skill in skills
        if groups[skill.name.casefold()][skill.entry.digest] is skill
    ]


def get_entry_origin(entry: LockEntry) -> str:
    """Return the source of `entry` without its ref or version."""
    return format_source_origin(parse_source(entry.source))


def _iter_names(
    name: str, path: Sequence[str], other_paths: Sequence[Sequence[str]]
) -> Iterator[str]:
    """Yield names for the skill `name` at `path`, by preference."""
    *parents, directory_name = map(normalize_skill_name, path or [name])
    distinct_parents = [
        parent.strip(".")
        for parent in reversed(parents)
        if parent != "skills" and not all(parent in other[:-1] for other in other_paths)
    ]
    qualified_names = [f"{parent}-{directory_name}" for parent in distinct_parents]
    is_shared = any(other[-1:] == path[-1:] for other in other_paths)
    yield from (
        [*qualified_names, directory_name] if is_shared else [directory_name, *qualified_names]
    )
    yield from (f"{name[:60]}-{number}" for number in count(2))
