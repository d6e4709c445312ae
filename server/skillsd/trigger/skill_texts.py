"""The text that is indexed for each skill of a catalog."""

import os

from skillsd.catalog.catalog import Catalog
from skillsd.catalog.snapshot import Snapshot
from skillsd.format.metadata import MODEL_DESCRIPTION_LIMIT
from skillsd.format.values import to_list
from skillsd.trigger.examples import read_examples
from skillsd.trigger.index import REBUILD_FRACTION
from skillsd.trigger.segment import SkillText
lazy from skillsd.format.document import Document

_KEYWORD_KEYS = ("trigger", "triggers", "tags", "keywords")
#: Values with which Windsurf and Devin state who invokes a skill, and not what it is for.
_INVOCATION_MODES = frozenset({"always_on", "glob", "manual", "model", "model_decision", "user"})


class SkillTexts:
    """The skills whose frontmatter allows model invocation, with their versions and texts."""

    def __init__(self, catalog: Catalog, example_versions: dict[str, int]) -> None:
        catalog.load_metadata()
        snapshot, skills = Snapshot(catalog, ()), catalog.skills
        self._skills, self.example_versions = skills, example_versions
        #: By skill name, a number that changes whenever the skill's text does.
        self.versions = {
            name: skill.fingerprint
            for name, skill in skills.items()
            if skill.metadata.model_invocable
        }
        for name in example_versions.keys() & self.versions.keys():
            self.versions[name] = hash((self.versions[name], example_versions[name]))
        self._name_only_skills = set()
        if any(override.value == "name-only" for override in snapshot.settings.overrides.values()):
            self._name_only_skills = {
                name for name in self.versions if not snapshot.get_model_description(skills[name])
            }
            self.versions |= dict.fromkeys(self._name_only_skills, 0)
        large_scans = (
            scan for scan in catalog.scans if len(scan.skills) > len(skills) * REBUILD_FRACTION / 2
        )
        #: A cache key that projects share if they have most of their skills in common.
        self.library_key = os.pathsep.join(scan.location.path for scan in large_scans)

    def read_text(self, name: str) -> SkillText:
        """Read the text of the skill `name` from its files."""
        if name in self._name_only_skills:
            return SkillText(name)
        skill = self._skills[name]
        document = skill.load_document()
        # The full stop ends a "not for" clause that would otherwise extend into `when_to_use`.
        description = f"{skill.metadata.description}. {skill.metadata.when_to_use}"
        return SkillText(
            name,
            description[:MODEL_DESCRIPTION_LIMIT],
            document.body_text,
            _read_keywords(document),
            read_examples(skill) if name in self.example_versions else (),
        )


def _read_keywords(document: Document) -> tuple[str, ...]:
    """Return the strings under `_KEYWORD_KEYS`, at the top level or in `metadata`."""
    values = [entry.value for key in _KEYWORD_KEYS if (entry := document.get_entry(key))]
    metadata = document.get_entry("metadata")
    if metadata and isinstance(metadata.value, dict):
        values += (
            value for key, value in metadata.value.items() if str(key).lower() in _KEYWORD_KEYS
        )
    keywords, remaining_length = [], MODEL_DESCRIPTION_LIMIT
    for value in values:
        # Some authors group their triggers, as in `triggers: {keywords: […], phrases: […]}`.
        for group in value.values() if isinstance(value, dict) else [value]:
            for item in to_list(group):
                if isinstance(item, str) and item not in _INVOCATION_MODES and remaining_length > 0:
                    keywords.append(item[:remaining_length])
                    remaining_length -= len(item) + 1
    return tuple(keywords)
