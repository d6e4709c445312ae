"""Tests that `skillsd import` takes over the skills of `skills`, `gh skill` and apm."""

import json
import os
import shutil
import subprocess
from hashlib import sha256

import pytest

from skillsd.bundle.files import BundleFile
from skillsd.install.importing.vercel import has_content_hash
from skillsd.system import directories
from tests.support.builders import (
    DANGEROUS_BODY,
    Repository,
    assert_refused,
    get_statuses,
    make_skill_files,
    make_skill_text,
    read_files,
    read_lock_file,
    write_files,
)
from tests.support.environment import require_program

TEA_TEXT = make_skill_text("tea", "Boil.\n\nWait.\n\nPour.", version="1.0")
SOURCE_FILES = {
    "skills/tea/SKILL.md": TEA_TEXT,
    "skills/tea/brew.sh": "#!/bin/sh\n",
    "skills/tea/metadata.json": "{}",
    "skills/beans/SKILL.md": make_skill_text("coffee", "Read [the guide](../../GUIDE.md)."),
    "GUIDE.md": "Grind.",
}
LATER_TEA_TEXT = TEA_TEXT.replace("Pour.", "Serve.")


@pytest.fixture
def origin(source_directory):
    return Repository(source_directory, SOURCE_FILES)


def read_tree_state(directory):
    """Return the inode, mode and modification time of everything under the client directories."""
    return {
        path: (status.st_ino, status.st_mode, status.st_mtime_ns)
        for parent in (".agents", ".claude", ".github")
        for path in (directory / parent).rglob("*")
        if (status := path.lstat())
    }


def import_unchanged(environment, cli, *arguments):
    """Run `import`, assert that it touched no skill file, and return its JSON output."""
    original_state = read_tree_state(environment.repo)
    result = cli.run_json("import", *arguments)
    assert read_tree_state(environment.repo) == original_state
    return result


def run_skills_command(environment, *arguments):
    """Run the npm package `skills` in the project, with a scratch home and no telemetry."""
    variables = {"PATH": os.environ["PATH"], "HOME": str(environment.home)}
    subprocess.run(
        [require_program("skills"), *arguments, "--yes"],
        cwd=environment.repo,
        env=variables | {"DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=True,
        timeout=120,
    )


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--copy"]], ids=["links", "copies"])
def test_import_project_of_real_skills_command_passes_sync_check(environment, cli, origin, options):
    agents = ["--agent", "claude-code", "--agent", "cursor"]
    run_skills_command(
        environment, "add", f"file://{origin.path}", "--skill", "*", *agents, *options
    )
    origin.commit_files({"skills/tea/SKILL.md": LATER_TEA_TEXT})
    result = import_unchanged(environment, cli)
    assert get_statuses(result) == {"coffee": "imported", "tea": "imported"}
    assert [skill.get("notice") for skill in result["skills"]] == [None, None]
    expected_statuses = {"coffee": "unchanged", "tea": "unchanged"}
    assert get_statuses(cli.run_json("sync", "--check")) == expected_statuses
    shutil.rmtree(directories.get_data_directory())
    assert get_statuses(cli.run_json("sync", "--check")) == expected_statuses
    assert get_statuses(cli.run_json("import")) == expected_statuses

    parents = [environment.repo / name for name in (".agents", ".claude")]
    assert get_statuses(cli.run_json("update", "tea")) == {"tea": "updated"}
    assert {(parent / "skills/tea/SKILL.md").read_text() for parent in parents} == {LATER_TEA_TEXT}
    for parent in parents:
        shutil.rmtree(parent)
    assert get_statuses(cli.run_json("sync")) == {"coffee": "restored", "tea": "restored"}
    assert (parents[1] / "skills/tea").is_symlink() == (not options)
    assert get_statuses(cli.run_json("sync", "--check")) == expected_statuses
    cli.run_json("remove", "tea", "coffee")
    assert [os.listdir(parent / "skills") for parent in parents] == [[], []]
    assert read_lock_file(environment) == {"version": 1, "skills": {}}


def write_vercel_lock(environment, origin, path="skills-lock.json", version=2, **fields):
    entry = {
        "source": f"file://{origin.path}",
        "sourceType": "git",
        "skillPath": "skills/tea/SKILL.md",
    }
    return environment.write_file(path, {"version": version, "skills": {"tea": entry | fields}})


def write_tea(parent, text=TEA_TEXT):
    return write_files(parent / "skills/tea", {"SKILL.md": text, "brew.sh": "#!/bin/sh\n"})


def test_has_content_hash_published_vector_matches():
    expected_hash = "93c36952d8843b33e68ae970ebabcc03e1687c9bb0dd1ecaf357060318952f55"
    assert has_content_hash({"SKILL.md": BundleFile(b"# hi\r\n")}, expected_hash)
    assert not has_content_hash({"SKILL.md": BundleFile(b"# ho\n")}, expected_hash)


@pytest.mark.slow
def test_import_edited_skill_keeps_edit_through_update(environment, cli, origin):
    write_vercel_lock(environment, origin, commit=origin.first_commit, computedHash="0" * 64)
    directory = write_tea(environment.repo / ".agents", TEA_TEXT.replace("Boil.", "Heat."))
    assert "local edit" in import_unchanged(environment, cli)["skills"][0]["notice"]
    assert get_statuses(cli.run_failing("sync", "--check")) == {"tea": "different"}
    origin.commit_files({"skills/tea/SKILL.md": LATER_TEA_TEXT})
    cli.run_json("update")
    assert read_files(directory)["SKILL.md"] == LATER_TEA_TEXT.replace("Boil.", "Heat.")


@pytest.mark.slow
def test_import_version_1_lock_and_changed_source_updates_cleanly(environment, cli, origin):
    content_hash = sha256(f"brew.sh#!/bin/sh\nSKILL.md{TEA_TEXT}".encode()).hexdigest()
    write_vercel_lock(environment, origin, version=1, computedHash=content_hash)
    directory = write_tea(environment.repo / ".claude")
    origin.commit_files({"skills/tea/SKILL.md": LATER_TEA_TEXT})
    assert "skillsd update tea" in import_unchanged(environment, cli)["skills"][0]["notice"]
    cli.run_json("sync", "--check")
    assert get_statuses(cli.run_json("update")) == {"tea": "updated"}
    assert read_files(directory)["SKILL.md"] == LATER_TEA_TEXT


@pytest.mark.slow
def test_import_personal_lock_finds_commit_by_tree_id(environment, cli, origin):
    tree_id = origin.run_git("rev-parse", "HEAD:skills/tea")
    path = write_vercel_lock(
        environment, origin, "~/.agents/.skill-lock.json", 3, skillFolderHash=tree_id
    )
    assert cli.run_json("import", "--global") == {"skills": []}
    write_tea(environment.home / ".agents")
    origin.commit_files({"skills/tea/SKILL.md": LATER_TEA_TEXT})
    [skill] = cli.run_json("import", path)["skills"]
    assert (skill["commit"], skill.get("notice")) == (origin.first_commit, None)
    assert get_statuses(cli.run_json("sync", "--check", "--global")) == {"tea": "unchanged"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ref", "pinned_line", "expected_status"),
    [
        ("refs/heads/main", "", "updated"),
        ("refs/tags/v1.0.0", "", "updated"),
        ("refs/tags/v1.0.0", "    github-pinned: v1.0.0\n", "unchanged"),
    ],
)
def test_import_gh_skill_provenance_follows_its_ref(
    environment, cli, ref, pinned_line, expected_status
):
    origin = Repository(environment.root / "tools.git", SOURCE_FILES)
    origin.run_git("tag", "v1.0.0")
    text = (
        f"---\ndescription: About tea\nmetadata:\n    github-path: skills/tea\n{pinned_line}"
        f"    github-ref: {ref}\n    github-repo: file://{environment.root}/tools\n"
        f"    github-tree-sha: {origin.run_git('rev-parse', 'HEAD:skills/tea')}\n"
        "name: tea\nversion: 1\n---\nBoil.\n\nWait.\n\nPour.\n"
    )
    directory = write_tea(environment.repo / ".github", text)
    (directory / "brew.sh").chmod(0o644)
    environment.write_file(".claude/skills/own/SKILL.md", make_skill_text("own"))
    origin.commit_files({"skills/tea/SKILL.md": LATER_TEA_TEXT})
    origin.run_git("tag", "v2.0.0")
    assert get_statuses(import_unchanged(environment, cli)) == {"tea": "imported"}
    cli.run_json("sync", "--check")
    assert get_statuses(cli.run_json("update")) == {"tea": expected_status}
    expected_text = LATER_TEA_TEXT if expected_status == "updated" else text
    assert read_files(directory)["SKILL.md"] == expected_text


@pytest.mark.slow
def test_import_apm_lock_keeps_copies_current_unless_edited(environment, cli, origin):
    origin.run_git("tag", "v1.0.0")
    paths = [f"{parent}/skills/tea" for parent in (".agents", ".claude", ".cursor")]
    rewritten_text = TEA_TEXT.replace("Wait.", "Wait, as apm rewrote it.")
    for path in paths:
        write_files(environment.repo / path, {"SKILL.md": rewritten_text})
    file_hash = f"sha256:{sha256(rewritten_text.encode()).hexdigest()}"
    dependency = {
        "repo_url": f"file://{origin.path}",
        "resolved_commit": origin.first_commit,
        "resolved_tag": "v1.0.0",
        "constraint": "^1.0.0",
        "deployed_files": [".github/instructions/a.instructions.md", *paths],
        "deployed_file_hashes": {f"{path}/SKILL.md": file_hash for path in paths},
    }
    private = {"repo_url": "a/b", "source": "registry", "deployed_files": [".agents/skills/b/"]}
    lock = {"lockfile_version": "4", "dependencies": [dependency, private]}
    environment.write_file(
        "apm.lock.yaml", "\ufeff" + json.dumps(lock, indent=1).replace("\n", "\r\n")
    )
    result = cli.run_failing("import")
    assert get_statuses(result) == {"b": "refused", "tea": "imported"}
    cli.run_json("sync", "--check")
    write_files(environment.repo / paths[2], {"SKILL.md": "Mine."})
    origin.commit_files({"skills/tea/SKILL.md": LATER_TEA_TEXT})
    origin.run_git("tag", "v1.1.0")
    cli.run_json("update")
    texts = [read_files(environment.repo / path)["SKILL.md"] for path in paths]
    assert texts == [LATER_TEA_TEXT, LATER_TEA_TEXT, "Mine."]
    assert_refused(cli.run_failing("sync", "--check"), "local-edit", paths[2])


def test_import_dry_run_or_dangerous_skill_writes_no_lock_file(environment, cli, source_directory):
    files = make_skill_files(body=DANGEROUS_BODY)
    write_files(source_directory, files)
    write_files(environment.repo / ".claude/skills/notes", files)
    entry = {"source": "../source", "sourceType": "local"}
    environment.write_file("skills-lock.json", {"version": 2, "skills": {"notes": entry}})
    assert_refused(cli.run_failing("import"), "dangerous-skill", "--allow-dangerous")
    cli.run_json("import", "--allow-dangerous", "--dry-run")
    assert not (environment.repo / "skillsd.lock").exists()
    cli.run_json("import", "--allow-dangerous")
    assert read_lock_file(environment)["version"] == 1


@pytest.mark.parametrize(
    ("name", "content", "code", "expected_fragment"),
    [
        ("other.txt", "", "no-lock", "skills-lock.json"),
        ("skills-lock.json", "{\n<<<<<<< HEAD", "invalid-lock", "line 2"),
        ("skills-lock.json", {"version": 2, "skills": []}, "invalid-lock", "$.skills"),
        ("skills-lock.json", {"version": 9, "skills": {}}, "newer-format", "version 9"),
        (
            "skills-lock.json",
            {"version": 2, "skills": {"..": {"source": "a/b"}}},
            "invalid-name",
            "..",
        ),
        (
            "skills-lock.json",
            {"version": 2, "skills": {"a": {"source": "ext::sh"}}},
            "invalid-source",
            "transport",
        ),
        ("apm.lock.yaml", "dependencies: [", "invalid-lock", "YAML"),
        ("apm.lock.yaml", "", "invalid-lock", "apm.lock.yaml"),
        ("apm.lock.yaml", b"\xff\xfe", "invalid-lock", "apm.lock.yaml"),
    ],
)
def test_import_invalid_lock_data_is_refused(
    environment, cli, name, content, code, expected_fragment
):
    environment.write_file(name, content)
    assert_refused(cli.run_failing("import"), code, expected_fragment)
    assert not (environment.repo / "skillsd.lock").exists()


@pytest.mark.parametrize(
    ("layout", "code"),
    [
        ({"directory": "../outside"}, "invalid-lock"),
        ({"copies": [".git/hooks"]}, "invalid-lock"),
        ({"directory": ".cursor/skills"}, "unsafe-link"),
    ],
)
def test_sync_import_directory_outside_client_directories_is_refused(
    environment, cli, source_directory, layout, code
):
    cli.run_json("install", write_files(source_directory, make_skill_files()))
    lock = read_lock_file(environment) | {"version": 2, "imports": {"notes": layout}}
    environment.write_file("skillsd.lock", lock)
    outside_directory = write_files(environment.root / "outside", {})
    (environment.repo / ".cursor").symlink_to(outside_directory)
    assert_refused(cli.run_failing("sync"), code)
    assert os.listdir(outside_directory) == []
