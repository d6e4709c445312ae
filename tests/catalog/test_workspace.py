"""Tests that `Workspace` searches only the configured locations and frees replaced catalogs."""

import gc
import weakref

import pytest

from skillsd.catalog.snapshot import Snapshot
from skillsd.catalog.workspace import Workspace
from skillsd.settings.layers import Settings, SkillsOptions
from skillsd.settings.trust import Project
from skillsd.trigger.catalog_search import CatalogSearch


@pytest.fixture
def disabled_collector():
    gc.disable()
    yield
    gc.enable()


def create_empty_snapshot(catalog):
    return Snapshot(catalog, ())


def test_workspace_only_directory_excludes_other_locations(environment):
    pinned_path = environment.write_skill("deploy", under="~/pinned")
    environment.write_skill("deploy")
    environment.write_skill("nested", under="package/.claude/skills")
    workspace = Workspace(environment.repo, only_directory=environment.home / "pinned")
    skills = workspace.get_snapshot(["package/main.py"]).catalog.skills
    assert {name: skill.path for name, skill in skills.items()} == {"deploy": str(pinned_path)}


def test_settings_from_project_reads_no_file(environment):
    environment.write_layer("project", {"permissions": {"deny": ["Bash"]}})
    environment.write_config("[skills]\ndisabled = ['a']")
    root = str(environment.repo)
    settings = Settings.from_project(Project(root, root, in_git=True, trusted=True))
    assert (settings.files, settings.deny, settings.project.root) == ([], [], root)
    assert settings.config.get_section("skills", SkillsOptions) == SkillsOptions()


def test_catalog_replaced_is_freed_without_collection(environment, disabled_collector):
    environment.write_skill("deploy", frontmatter="description: Deploy the service")
    workspace = Workspace(environment.repo)
    catalog = workspace.get_snapshot().catalog
    derived_snapshot = catalog.get_derived_value(create_empty_snapshot)
    assert derived_snapshot.catalog.skills_by_path is catalog.skills_by_path
    index, _ = catalog.get_derived_value(CatalogSearch).get_indexes(None)
    segment = index._segments[0][0].segment
    references = list(map(weakref.ref, (catalog, derived_snapshot, index, segment)))
    del catalog, derived_snapshot, index, segment

    environment.write_skill("deploy", frontmatter="description: Release the service")
    workspace.get_snapshot().catalog.get_derived_value(CatalogSearch).get_indexes(None)
    assert [reference() for reference in references] == [None] * 4
